"""An answer's Arrow table, made ready for people: real times, float money, and names in one piece."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from basketd.errors import BasketdError

if TYPE_CHECKING:
    import pandas as pd

TIME_FIELDS = ("time", "from", "to")
BETWEEN_ITEMS = " + "


def frame_of(table: pa.Table) -> pd.DataFrame:
    """Names come first, as one text. Other lists become tuples, by which pandas can group and join."""
    try:
        import pandas as pd
    except ImportError:
        raise BasketdError("A frame needs pandas, which is not installed: pip install pandas") from None
    columns = {}
    for name, column in readable_columns(table).items():
        if not is_list(column):
            columns[name] = column.to_pandas()
        elif holds_names(name):
            columns[name] = as_one_text(column).to_pandas()
        else:
            columns[name] = pd.Series([tuple(each or ()) for each in column.to_pylist()], dtype=object)
    frame = pd.DataFrame(columns)
    frame.attrs = head_of(table)
    return frame


def head_of(table: pa.Table) -> dict[str, Any]:
    """What the answer says about itself: its dates, thresholds and notes."""
    head: dict[str, Any] = json.loads((table.schema.metadata or {}).get(b"basketd", "{}"))
    return head


def readable_columns(table: pa.Table) -> dict[str, pa.Array]:
    """With the names first, times as times, and floats for decimals."""
    table = with_times(table)
    names = sorted(table.column_names, key=lambda name: not holds_names(name))
    return {name: _with_floats(table[name].combine_chunks()) for name in names}


def with_times(table: pa.Table) -> pa.Table:
    """An answer has its times as ISO text. They are the shop's wall clock, so they get no zone."""
    for place, field in enumerate(table.schema):
        if field.name in TIME_FIELDS and field.type in (pa.string(), pa.large_string()):
            texts = table[place]
            times = pc.if_else(pc.equal(texts, ""), None, texts).cast(pa.timestamp("ms"))
            table = table.set_column(place, field.name, times)
    return table


def holds_names(field: str) -> bool:
    return field.rpartition("_")[2] in ("name", "names")


def is_list(column: pa.Array) -> bool:
    return bool(pa.types.is_list(column.type) or pa.types.is_large_list(column.type))


def as_one_text(lists: pa.Array) -> pa.Array:
    return pc.binary_join(lists.cast(pa.large_list(pa.string())), BETWEEN_ITEMS)


def _with_floats(column: pa.Array) -> pa.Array:
    """By way of text, which gives the float nearest to 0.07. Arrow's own cast may be one step off."""
    if pa.types.is_decimal(column.type):
        return column.cast(pa.string()).cast(pa.float64())
    if is_list(column) and pa.types.is_decimal(column.type.value_type):
        return column.cast(pa.large_list(pa.string())).cast(pa.large_list(pa.float64()))
    return column
