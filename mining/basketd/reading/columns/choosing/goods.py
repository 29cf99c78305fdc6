"""Choosing the columns that say what was sold: the item, its name and its categories."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketd.numeric.arrays import Array, Bools
from basketd.reading.columns.choosing.identifying import first_rows
from basketd.reading.columns.choosing.options import Choice, Options
from basketd.reading.columns.roles import Roles, rank_of
from basketd.reading.formats.cells import Column, joined, normalised, rewritten
from basketd.reading.formats.tables import LoadedTable

ID_RANKS = (0, 1, 2)  # those ranks of an item's header that promise a code, and not a name
NAMES_PER_ITEM = 1.5  # with more than this, the names belong to something finer than the item
LEAST_EXAMPLES = 3


def choose_goods(rows: LoadedTable, options: Options, basket: Choice | None) -> Roles:
    names = options.filled("name", rows)
    item = _item(rows, options, names, basket)
    roles = {"item": item}
    names = [name for name in names if name != item]
    if names and ("name" in options.settled or _names_the_item(rows, item, names[0])):
        roles["name"] = options.as_earlier("name", names) or names[0]
    categories = [header for choice in options.filled("category", rows) for header in choice if (header,) != item]
    return roles | ({"category": tuple(categories)} if categories else {})


def _item(rows: LoadedTable, options: Options, names: list[Choice], basket: Choice | None) -> Choice:
    choices = options.filled("item", rows)
    if "item" in options.settled or len({*choices, *names}) < 2:
        return (choices or names or options["item"])[0]
    sample = first_rows(rows)
    name = rows.columns[names[0][0]] if names else None
    receipts = rows.columns[basket[0]].codes[sample] if basket else None
    choices = [each for each in choices if not _numbers_lines(rows.columns[each[0]], name, receipts, sample)]
    if earlier := options.as_earlier("item", choices):
        return earlier
    ids = [choice for choice in choices if rank_of("item", choice[0]) in ID_RANKS]
    whole = [choice for choice in ids if (rows.columns[choice[0]].sizes() > 0).all()]
    return (whole or choices or names or options["item"])[0]


def _numbers_lines(column: Column, name: Column | None, receipts: Array | None, sample: Array) -> bool:
    """Whether an `Item ID` is new on every line while the names recur, or an `Item #` counts each basket's lines."""
    if name is None or name is column or rank_of("item", column.header) in (0, 2):  # a SKU or a barcode never does
        return False
    codes = column.codes[sample]
    distinct = len(np.unique(codes))
    distinct_names = len(np.unique(name.codes[sample]))
    if distinct == len(sample):
        return len(sample) - distinct_names >= max(LEAST_EXAMPLES, len(sample) // 3)
    if receipts is None or column.text(sample[0]) not in ("0", "1", "10"):
        return False
    opens = np.append(True, receipts[1:] != receipts[:-1])
    return bool(((codes == codes[0]) == opens).all()) and len(np.unique(name.codes[sample[opens]])) > 1


def _names_the_item(rows: LoadedTable, item: Choice, name: Choice) -> bool:
    """With --columns item=Category, the products' names are not the items' names."""
    if "item" not in rows.context.reading.named or all(rank_of("item", header) is not None for header in item):
        return True
    if any(rank_of("category", header) is not None for header in item):
        return False
    sample = first_rows(rows)
    items, names = (joined([rows.columns[header].take(sample) for header in each], " ") for each in (item, name))
    return len(np.unique(names.codes)) <= NAMES_PER_ITEM * len(np.unique(items.codes))


def name_column(rows: LoadedTable, roles: Roles) -> Column | None:
    return normalised(joined([rows.columns[header] for header in roles["name"]], " ")) if "name" in roles else None


def with_names_for_blanks(item: Column, name: Column | None, keep: Bools) -> tuple[Column, Array]:
    """A line without a code is known by its name: as the one item that has that name elsewhere, else as the name.

    Also returns the rows that are now known by their name alone.
    """
    has_id = item.sizes() > 0
    blank = item.rows_with(~has_id)
    blank = blank[keep[blank]]
    if name is None or not len(blank):
        return item, blank[:0]
    coded = has_id[item.codes] & keep
    names_of_coded = name.codes[coded]
    ids_of_coded = item.codes[coded]
    own_places = np.arange(len(name.values), dtype=np.int32) + len(item.values)
    id_of_name = own_places.copy()
    id_of_name[names_of_coded] = ids_of_coded
    unclear = name.sizes() == 0
    unclear[names_of_coded[id_of_name[names_of_coded] != ids_of_coded]] = True
    id_of_name[unclear] = own_places[unclear]
    codes = item.codes.astype(np.int32)
    codes[blank] = id_of_name[name.codes[blank]]
    by_name = blank[codes[blank] >= len(item.values)]
    used_names = np.zeros(len(name.values), bool)
    used_names[name.codes[by_name]] = True
    texts = pc.if_else(pa.array(used_names), name.values, "")
    return rewritten(replace(item, codes=codes), pa.concat_arrays([item.values, texts])), by_name
