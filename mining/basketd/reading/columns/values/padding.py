"""Baskets that a program has padded to one length, so that they fit a frame: pandas' `nan`, R's `NA`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketd.reading.context import listed
from basketd.reading.formats.cells import Column, flags, rewritten
from basketd.reading.formats.missing import MISSING_WORDS
from basketd.reading.formats.tables import LoadedTable


def without_padding(rows: LoadedTable, item: Column) -> Column:
    """Strike padding from `rows`, which has a row for each item of a basket a line. Returns the items.

    `nan` may also be a bread. It is taken for one if another item follows it somewhere, and no basket has it twice.
    """
    is_missing = flags(pc.is_in(item.values, pa.array(MISSING_WORDS)))
    if is_missing.any():
        kept = np.flatnonzero(rows.keep)
        codes = item.codes[kept]
        lines = rows.lines[kept]
        precedes_an_item = (lines[:-1] == lines[1:]) & ~is_missing[codes[1:]]
        for code in np.flatnonzero(is_missing):
            here = codes == code
            is_repeated = np.any(np.diff(lines[here]) == 0)
            is_missing[code] = here.any() and (is_repeated or not precedes_an_item[here[:-1]].any())
        rows.keep &= ~is_missing[item.codes]
        if is_missing.any():
            rows.context.note(f"Left out as padding: {listed(item.values.filter(pa.array(is_missing)).to_pylist())}.")
    return _without_float_endings(rows, item)


def _without_float_endings(rows: LoadedTable, item: Column) -> Column:
    """Padding turns a column of whole numbers into floats, so that the first column has `7` and the next `7.0`."""
    if not item.matching(r"^\d+\.0$").any() or not item.matching(r"^\d+(\.0)?$")[item.used(rows.keep)].all():
        return item
    return rewritten(item, pc.replace_substring_regex(item.values, r"\.0$", ""))
