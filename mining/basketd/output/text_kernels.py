"""The two kernels that write columns as text, so that no row ever becomes a Python object.

Both return cells: the bytes of all rows end to end, with the offsets that part them.
"""

import numpy as np

from basketd.numeric.arrays import Array, Int64s
from basketd.numeric.jit import kernel, step

MISSING = np.iinfo(np.int64).min
NUMBER_BYTES = 28
MINUS, POINT, ZERO, EXPONENT = b"-.0e"


@step
def write_digits(value: int, places: int, text: Array, end: int) -> int:
    """Write value / 10^places at `end`, and return the new end."""
    if value < 0:
        text[end] = MINUS
        end += 1
        value = -value
    digits = 1
    rest = value // 10
    while rest or digits <= places:
        digits += 1
        rest //= 10
    end += digits + (places > 0)
    at = end
    for digit in range(digits):
        if digit == places and places:
            at -= 1
            text[at] = POINT
        at -= 1
        text[at] = ZERO + value % 10
        value //= 10
    return end


@kernel
def write_numbers(values: Int64s, places: Int64s, missing: Array, offsets: Int64s, text: Array) -> None:
    """Write each value / 10^places exactly, without trailing zeros. `text` has NUMBER_BYTES for each."""
    end = 0
    for row in range(len(values)):
        value = values[row]
        shift = places[row]
        if value == MISSING:
            for byte in missing:
                text[end] = byte
                end += 1
        else:
            while shift > 0 and value % 10 == 0:
                value //= 10
                shift -= 1
            plain = 0 <= shift <= 15
            end = write_digits(value, shift if plain else 0, text, end)
            if not plain:
                text[end] = EXPONENT
                end = write_digits(-shift, np.int64(0), text, end + 1)  # type: ignore[arg-type]
        offsets[row + 1] = end


@kernel
def join_words(
    rows: Int64s, words: Int64s, spans: Int64s, spelling: Array, separator: Array, offsets: Int64s, text: Array
) -> None:
    """Row `r` joins `words[rows[r]:rows[r + 1]]`, where word `w` is `spelling[spans[w]:spans[w + 1]]`."""
    end = np.uint64(0)  # unsigned positions spare the test for a negative index
    for row in range(len(rows) - 1):
        for cell in range(rows[row], rows[row + 1]):
            if cell > rows[row]:
                for byte in separator:
                    text[end] = byte
                    end += np.uint64(1)
            start = np.uint64(spans[words[cell]])
            size = np.uint64(spans[words[cell] + 1]) - start
            for at in range(size):
                text[end + at] = spelling[start + at]
            end += size
        offsets[row + 1] = end
