"""Kernels that scan bytes: FIMI and SPMF lines, decimal numbers, and the quotes of a CSV file.

The scanner looks at eight bytes at a time. A token shorter than that is its own hash key, so the usual item costs one
load, one multiplication and one probe, and no branch depends on its length.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from basketd.limits import BASKET_ITEMS
from basketd.numeric.arrays import Array, Bits, Int32s, Int64s
from basketd.numeric.jit import kernel, step
from basketd.sales.baskets import NO_TIME
from basketd.sales.money import PLACES, UNIT

u64 = np.uint64
i64 = cast(Callable[[Any], int], np.int64)  # a constant or a narrower integer would compile a step a second time
NEWLINE, SPACE, TAB, QUOTE, COLON, POINT, PLUS, MINUS, ZERO, LETTER_E = b'\n \t":.+-0e'
HASH, PERCENT, AT = b"#%@"
ONES = u64(0x0101010101010101)
HIGH_BITS = u64(0x8080808080808080)
GOLDEN = u64(0x9E3779B97F4A7C15)
LARGEST_MANTISSA = 10**18

NOT_A_NUMBER = -(2**15)  # in place of an exponent
# The verdicts on a line. spmf.py has each in words.
FINE, COMMENT, CONTROL, BAD_TOTAL, BAD_UTILITY, MISCOUNT, BAD_TIME, HUGE_UTILITY, HUGE_BASKET, NO_ITEMS = range(10)


class Text(NamedTuple):
    """The same memory, as bytes and as words of eight."""

    bytes: Array  # ends with a newline and seven more bytes, so that a word can be read anywhere on a line
    words: Bits  # words[n] is bytes[n : n + 8]


class Tokens(NamedTuple):
    """The distinct items so far, as an open hash table that is never more than half full."""

    slots: Int32s  # code + 1, or 0
    keys: Bits  # by code, like the rest
    starts: Int32s
    ends: Int32s
    places: Int32s  # 1 + the item's latest position in Scanned.items


class Scanned(NamedTuple):
    """Where the scanner writes: the arrays of `Baskets`, and two of its own."""

    offsets: Int64s
    items: Int32s
    utilities: Int64s
    times: Int64s
    places: Int32s  # for each token of the current line, its position in `items`
    skipped: Int32s  # a row (line, first byte, verdict) for each line that is neither blank nor a basket


@step
def read_decimal(data: Array, start: int, end: int) -> tuple[int, int]:
    """The number as (mantissa, exponent of ten). Digits past the 18th only mark it as inexact, for rounding."""
    at = start + (start < end and (data[start] == MINUS or data[start] == PLUS))
    mantissa = exponent = digits = points = 0
    while at < end and (data[at] == POINT or ZERO <= data[at] <= ZERO + 9):
        if data[at] == POINT:
            points += 1
        elif mantissa < LARGEST_MANTISSA // 10:
            mantissa = mantissa * 10 + (data[at] - ZERO)
            exponent = exponent - points
            digits += 1
        else:
            mantissa = mantissa + (data[at] != ZERO and mantissa % 5 == 0)
            exponent = exponent + 1 - points
        at += 1
    if at + 1 < end and data[at] | 32 == LETTER_E:
        sign = -1 if data[at + 1] == MINUS else 1
        power = 0
        at += 1 + (at + 2 < end and (data[at + 1] == MINUS or data[at + 1] == PLUS))
        while at < end and ZERO <= data[at] <= ZERO + 9 and power < 100:
            power = power * 10 + (data[at] - ZERO)
            at += 1
        exponent += sign * power
    if at < end or digits == 0 or points > 1 or abs(exponent) > 400:
        return 0, NOT_A_NUMBER
    return -mantissa if data[start] == MINUS else mantissa, exponent


@step
def shift(mantissa: int, exponent: int) -> int:
    """mantissa × 10^exponent, rounded half to even, and clipped to LARGEST_MANTISSA."""
    size = abs(mantissa)
    rest = 0
    sticky = False
    for _ in range(exponent):
        size = min(size, LARGEST_MANTISSA // 10) * 10
    for _ in range(-exponent):
        sticky = sticky or rest != 0  # whether a digit that was dropped before `rest` was not 0
        rest = size % 10
        size //= 10
    size += rest > 5 or (rest == 5 and (sticky or size % 2 == 1))
    return -size if mantissa < 0 else size


@kernel
def read_decimals(data: Array, offsets: Int32s, mantissas: Int64s, exponents: Int64s) -> None:
    """`read_decimal` for each text `data[offsets[n]:offsets[n + 1]]`."""
    for n in range(len(mantissas)):
        mantissas[n], exponents[n] = read_decimal(data, i64(offsets[n]), i64(offsets[n + 1]))


@step
def token_bytes(word: np.uint64) -> int:
    """How many bytes of the word come before a colon, a space or a control character."""
    colons = word ^ (ONES * u64(COLON))
    stops = (((word - ONES * u64(SPACE + 1)) & ~word) | ((colons - ONES) & ~colons)) & HIGH_BITS
    return i64(trailing_zeros(stops) >> u64(3))


@step
def read_token(words: Bits, at: int) -> tuple[np.uint64, int]:
    """The token's key and its end. Only a token of eight bytes or more has the top bit set, and may share its key."""
    key = u64(0)
    size = token_bytes(words[u64(at)])
    while size == 8:
        key = ((key ^ (key >> u64(29)) ^ words[u64(at)]) * GOLDEN) | u64(1 << 63)
        at = at + 8
        size = token_bytes(words[u64(at)])
    return key ^ (words[u64(at)] & ((u64(1) << u64(8 * size)) - u64(1))), at + size


@step
def same_token(data: Array, start: int, end: int, other: int, other_end: int) -> bool:
    same = end - start == other_end - other
    for n in range(end - start if same else 0):
        same &= data[u64(start + n)] == data[u64(other + n)]
    return same


@step
def skip_blanks(data: Array, at: int) -> int:
    while data[u64(at)] == SPACE or data[u64(at)] == TAB:
        at += 1
    return at


@step
def scan_items(text: Text, at: int, tokens: Tokens, known: int, out: Scanned, first: int) -> tuple[int, int, int, int]:
    """Read a line's items, merging repeats. Returns (position, items known, tokens read, end in out.items)."""
    data = text.bytes
    mask = u64(len(tokens.slots) - 1)
    count = 0
    filled = first
    while data[u64(at)] > SPACE and data[u64(at)] != COLON and known < len(tokens.keys):
        key, end = read_token(text.words, at)
        slot = ((key ^ (key >> u64(32))) * GOLDEN >> u64(36)) & mask
        code = tokens.slots[slot] - 1
        while code >= 0 and not (
            tokens.keys[u64(code)] == key
            and (end - at < 8 or same_token(data, at, end, tokens.starts[code], tokens.ends[code]))
        ):
            slot = (slot + u64(1)) & mask
            code = tokens.slots[slot] - 1
        if code < 0:
            code = known
            known += 1
            tokens.slots[slot] = known
            tokens.keys[code] = key
            tokens.places[code] = 0
            tokens.starts[code] = at
            tokens.ends[code] = end
        place = tokens.places[u64(code)] - 1
        if place < first:
            place = filled
            filled += 1
            tokens.places[u64(code)] = filled
            out.items[u64(place)] = code
            out.utilities[u64(place)] = UNIT
        else:
            out.utilities[place] += UNIT
        out.places[u64(count)] = place
        count += 1
        at = skip_blanks(data, end)
    return at, known, count, filled


@step
def scan_number(text: Text, at: int, places: int) -> tuple[int, bool, int]:
    """The next token in units of 10^-places, whether it is a number, and where the token after it starts."""
    word = text.words[u64(at)]
    size = token_bytes(word)
    digits = (word ^ (ONES * u64(ZERO))) << u64((64 - 8 * size) & 63)
    if 0 < size < 8 and not (digits | (digits + ONES * u64(128 - 10))) & HIGH_BITS:
        digits = (digits * u64(10) + (digits >> u64(8))) & u64(0x00FF00FF00FF00FF)
        digits = (digits * u64(100) + (digits >> u64(16))) & u64(0x0000FFFF0000FFFF)
        whole = i64((digits * u64(10_000) + (digits >> u64(32))) & u64(0xFFFFFFFF))
        value = whole * (UNIT if places else 1)
        valid = True
        end = at + size
    else:
        end = read_token(text.words, at)[1]
        mantissa, exponent = read_decimal(text.bytes, at, end)
        valid = exponent != NOT_A_NUMBER
        value = shift(mantissa, exponent + places) if valid else 0
    return value, valid, skip_blanks(text.bytes, end)


@step
def scan_utilities(text: Text, at: int, out: Scanned, count: int, basket: int) -> tuple[int, int]:
    """Read `:total:utilities[:time]` for a line of `count` tokens. Returns (position, verdict)."""
    data = text.bytes
    places = i64(PLACES)
    _, valid, at = scan_number(text, skip_blanks(data, at + 1), places)
    if not valid or data[at] != COLON:
        return at, BAD_TOTAL
    at = skip_blanks(data, at + 1)
    unseen = out.offsets[basket]
    for token in range(count):
        if data[u64(at)] == NEWLINE or data[u64(at)] == COLON:
            return at, MISCOUNT
        utility, valid, at = scan_number(text, at, places)
        place = out.places[token]
        if place < unseen:
            utility += out.utilities[place]
        if not valid or abs(utility) >= LARGEST_MANTISSA:
            return at, HUGE_UTILITY if valid else BAD_UTILITY
        out.utilities[u64(place)] = utility
        unseen = max(unseen, place + 1)
    if data[at] != COLON:
        return at, FINE if data[at] <= SPACE else MISCOUNT
    out.times[basket], valid, at = scan_number(text, skip_blanks(data, at + 1), places - PLACES)
    return at, FINE if valid and data[at] <= SPACE else BAD_TIME


@kernel
def scan_baskets(text: Text, tokens: Tokens, out: Scanned, lines: Int32s, priced: Array) -> tuple[int, int, int]:
    """Read every line. Returns (baskets, distinct items, skipped lines), or -1 baskets if `tokens` is too small.

    For each basket, `lines` gets its line and `priced` whether it came with utilities.
    """
    data = text.bytes
    at = line = baskets = known = skipped = out.offsets[0] = i64(0)
    while at < len(data) - 7:
        start = at
        first = out.offsets[baskets]
        verdict = FINE
        at = skip_blanks(data, at)
        filled = first
        if data[at] == HASH or data[at] == PERCENT or data[at] == AT:
            verdict = COMMENT
        elif data[at] != NEWLINE:
            at, known, count, filled = scan_items(text, at, tokens, known, out, first)
            if known == len(tokens.keys):
                return -1, 0, 0
            out.times[baskets] = NO_TIME
            lines[baskets] = line
            priced[baskets] = data[at] == COLON
            if priced[baskets]:
                at, verdict = scan_utilities(text, at, out, count, baskets) if count else (at, NO_ITEMS)
            if verdict == FINE and data[at] != NEWLINE:
                verdict = CONTROL
            if filled - first > BASKET_ITEMS:
                verdict = HUGE_BASKET
        if verdict != FINE:
            out.skipped[skipped, 0] = line
            out.skipped[skipped, 1] = start
            out.skipped[skipped, 2] = verdict
            skipped += 1
            for place in range(first, filled):
                tokens.places[out.items[place]] = 0
        elif filled > first:
            baskets += 1
            out.offsets[baskets] = filled
        while data[at] != NEWLINE:
            at += 1
        at += 1
        line += 1
    return baskets, known, skipped


@kernel
def find_quoted(data: Array, quotes: Int64s, delimiter: int, edges: Int64s) -> int:
    """Of a CSV text's quotes, put in `edges` those that open or close a cell. One inside a bare cell is a letter."""
    count = 0
    for at in quotes:
        opens = at == 0 or data[at - 1] == delimiter or data[at - 1] == NEWLINE
        if count % 2 == 1 or opens or (count > 0 and edges[count - 1] == at - 1):
            edges[count] = at
            count += 1
    return count


@kernel
def shift_all(mantissas: Int64s, exponents: Int64s) -> None:
    """`shift` for each pair, in place of the mantissas."""
    for n in range(len(mantissas)):
        mantissas[n] = shift(mantissas[n], exponents[n])
