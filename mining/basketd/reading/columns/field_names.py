"""The names of columns, as the readers of nested records need them."""

from basketd.reading.columns.roles import ITEM_LISTS, VALUES, candidates, is_known, key_of
from basketd.reading.formats.field_names import FieldNames

FIELD_NAMES = FieldNames(
    is_item_list=lambda name: key_of(name) in ITEM_LISTS,
    is_figure=lambda name: any(candidates(role, [name]) for role in VALUES),
    has_role=is_known,
    name_a_basket=lambda names: bool(candidates("basket", names)),
    name_an_item=lambda names: bool(candidates("item", names)),
)
