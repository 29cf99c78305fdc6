"""Ids as text, spelled the same whatever program the file has been through."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketd import limits
from basketd.reading.formats.cells import Column, buffers_of, joined, normalised, rewritten
from basketd.reading.formats.tables import LoadedTable

THOUSANDS = ",.' \xa0\u202f’"
DAMAGED = r"\d[.,]\d+E\+\d\d|#(?:N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|#{4,})"
MISSING = r"nan|n/?a|null|none|\\N"  # these may be items, but as an id they would make one basket of many
ZERO_FRACTION = r"\.(?:0|00|0000+)"  # not .000, which may be a thousand


def id_column(rows: LoadedTable, columns: Sequence[Column], *, receipts: bool = False) -> Column:
    """The ids that one or more columns make. A row is rejected if a part is missing or plainly damaged."""
    columns = [_without_fractions(rows, normalised(column)) for column in columns]
    columns = [without_thousands(column) if receipts else column for column in columns]
    for column in columns:
        sizes = column.sizes()
        if receipts or len(columns) == 1:
            rows.reject(column, sizes == 0, "is blank")
        damaged = column.matching_words(f"^(?:{DAMAGED}|{MISSING})$" if receipts else f"^(?:{DAMAGED})$")
        rows.reject(column, damaged, "is not an id, but what a spreadsheet or a database made of one")
        if sizes.max(initial=0) > limits.NAME_CHARACTERS:
            long = pc.utf8_length(column.values).to_numpy() > limits.NAME_CHARACTERS
            rows.reject(column, long, f"is over {limits.NAME_CHARACTERS} characters long")
    column = joined(columns, "+" if receipts else " ")
    if len(columns) > 1:
        rows.reject(column, column.sizes() == 0, "is blank")
    return column


def label_column(columns: Sequence[Column], placeholders: str | None = None) -> Column:
    """Stores, tills or customers, spelled alike in every file. What stands for nothing is blank."""
    nothing = f"(?i)^(?:{MISSING}|{DAMAGED}" + (f"|{placeholders})$" if placeholders else ")$")
    parts = []
    for column in columns:
        column = without_thousands(normalised(column))
        values = pc.replace_substring_regex(column.values, rf"^(\d+){ZERO_FRACTION}$", r"\1")
        values = pc.replace_substring_regex(values, nothing, "")
        values = pc.utf8_slice_codeunits(values, 0, limits.NAME_CHARACTERS)
        parts.append(column if values.equals(column.values) else rewritten(column, values))
    return joined(parts, " ")


def _without_fractions(rows: LoadedTable, column: Column) -> Column:
    """Ids that have been through a column of floats or decimals all end in .0, or in more zeros."""
    if not len(column.codes) or not re.search(ZERO_FRACTION + "$", column.text(int(np.argmax(rows.keep)))):
        return column
    if not column.matching(rf"^(\d+{ZERO_FRACTION})?$")[column.used(rows.keep)].all():
        return column
    rows.context.note(f"Every {column.header} ends in .0, which was left off.")
    return rewritten(column, pc.replace_substring_regex(column.values, ZERO_FRACTION + "$", ""))


def without_thousands(column: Column) -> Column:
    """A spreadsheet may save receipt 1001 as 1,001. That copy must still be a repeat."""
    data = buffers_of(column.values)[0]
    if not any((data == mark.encode()[-1]).any() for mark in THOUSANDS):
        return column
    grouped = pa.array(column.matching(rf"^[1-9]\d{{0,2}}(?:[{THOUSANDS}]\d{{3}})+$"))
    if not grouped.true_count:
        return column
    digits = pc.replace_substring_regex(column.values, f"[{THOUSANDS}]", "")
    return rewritten(column, pc.if_else(grouped, digits, column.values))
