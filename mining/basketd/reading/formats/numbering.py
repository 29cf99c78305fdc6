"""The distinct values of a column of numbers or times. Arrow finds them too, but takes over twice as long."""

import numpy as np
import pyarrow as pa

from basketd.numeric.arrays import Int32s, Int64s
from basketd.numeric.jit import at, kernel, scramble


def holds_numbers(cells: pa.Array) -> bool:
    """Or times, and in every cell."""
    kind = cells.type
    return not cells.null_count and (pa.types.is_integer(kind) or pa.types.is_timestamp(kind) or kind == pa.float64())


def distinct_numbers(cells: pa.Array) -> tuple[pa.Array, Int32s]:
    """The distinct values in order of appearance, and each cell's position among them."""
    bits = cells.view(pa.type_for_alias(f"int{cells.type.bit_width}")).to_numpy()
    values = bits.astype(np.int64, copy=False)
    values.flags.writeable = False  # as Arrow's own are, so that the kernel is compiled once
    table = np.zeros(2 << (len(cells) - 1).bit_length(), np.int32)
    found = np.empty(len(cells), np.int64)
    codes = np.empty(len(cells), np.int32)
    count = number_values(values, table, found, codes)
    return pa.array(found[:count].astype(bits.dtype)).view(cells.type), codes


@kernel
def number_values(values: Int64s, table: Int32s, found: Int64s, codes: Int32s) -> int:
    """Returns how many distinct ones were `found`. `table` is a hash table of their positions there, plus 1.

    The lines of a receipt share its number, time and store, so most values are like the one before.
    """
    mask = np.uint64(len(table) - 1)
    count = 0
    code = 0
    for row, value in enumerate(values):
        if row == 0 or value != values[at(row - 1)]:
            place = scramble(value) & mask
            while table[place] and found[at(table[place] - 1)] != value:
                place = (place + np.uint64(1)) & mask
            if not table[place]:
                found[at(count)] = value
                count += 1
                table[place] = count
            code = table[place] - 1
        codes[at(row)] = code
    return count
