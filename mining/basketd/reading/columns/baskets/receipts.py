"""One number may stand for several receipts: at other stores or tills, or on other days. This tells them apart."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketd.numeric.arrays import Array, Bools, Int64s, owners_of
from basketd.reading.columns.sale_lines import Lines
from basketd.reading.columns.values.blanks import gaps_in
from basketd.reading.formats.cells import Column, flags
from basketd.sales.baskets import NO_TIME, is_new_visit
from basketd.settings.mining import DAY

NUMBER_WIDTH = 40  # receipts' numbers are compared as texts, padded to this
LARGEST_STEP = 10  # from one receipt's number to the next: some are void, or went to another till
LEAST_STEPS = 10


def neighbours_times(lines: Lines) -> Column | None:
    """The time column, with each blank filled from the nearest dated line.

    That is the line above, unless the receipts' numbers start again between it and the blank, as on a new day.
    """
    if lines.time is None or lines.seconds is None:
        return None
    codes = lines.time.codes
    for gaps in gaps_in(lines.time, lines.seconds != NO_TIME):
        codes = codes.copy() if codes is lines.time.codes else codes
        use_below = gaps.above == gaps.rows
        if isinstance(lines.basket, Column):
            own, above, below = (_padded(lines.basket, rows) for rows in gaps)
            starts_again = flags(pc.and_(pc.greater(above, own), pc.greater_equal(below, own)))
            use_below |= starts_again & (gaps.below != gaps.rows)
        codes[gaps.rows] = lines.time.codes[np.where(use_below, gaps.below, gaps.above)]
    return replace(lines.time, codes=codes)


def _padded(numbers: Column, rows: Array) -> pa.Array:
    return pc.utf8_lpad(numbers.values.take(numbers.codes[rows]), NUMBER_WIDTH)


def may_be_several(lines: Lines, offsets: Int64s, rows: Array, first: Int64s, last: Int64s) -> bool:
    """A quick test of some numbers' lines, whose earliest and latest times are given. If it fails, none is split."""
    spanning = first != last
    if spanning.any() and (lines.each_time_is_a_basket or is_new_visit(first[spanning], last[spanning]).any()):
        return True
    for place in (lines.store, lines.till):
        if place is not None and len(place.values) > 1:
            codes = place.codes[rows]
            if (codes != np.repeat(codes[offsets[:-1]], np.diff(offsets))).any():
                return True
    return False


def split(lines: Lines, times: Column | None, offsets: Int64s, rows: Array) -> tuple[Array, Bools, Bools]:
    """Sort some numbers' rows by store, till and time.

    Returns the rows, and marks on those that open a receipt, and on those that open a later one at the same till.
    """
    keys: list[Array] = [owners_of(offsets, np.int32)]
    keys += [place.codes[rows] for place in (lines.store, lines.till) if place is not None]
    seconds: Array = np.zeros(len(rows), np.int64)
    if times is not None and lines.seconds is not None:
        seconds = lines.seconds[times.codes[rows]]
    order = np.lexsort([seconds, *reversed(keys)])
    seconds = seconds[order]
    opens = np.ones(len(rows), bool)
    opens[1:] = np.any([np.diff(key[order]) != 0 for key in keys], axis=0)
    later = np.zeros(len(rows), bool)
    later[1:] = np.diff(seconds) != 0 if lines.each_time_is_a_basket else is_new_visit(seconds[:-1], seconds[1:])
    return rows[order], opens | later, later & ~opens


def share_counted_up(
    lines: Lines, rows: Array, times: Int64s, *, least_steps: int = LEAST_STEPS, by_row: bool = False
) -> float | None:
    """How often a till's next basket of the day has a slightly higher number. None if there are too few to tell.

    Each of the `rows` stands for a basket, with the time that is given for it. Those of one time go by their numbers,
    or else `by_row`.
    """
    assert isinstance(lines.basket, Column)
    digits = pc.extract_regex(lines.basket.values, r"(?P<digits>\d{1,15})\D*$").flatten()[0]
    numbers = digits.fill_null("0").cast(pa.int64()).to_numpy()[lines.basket.codes[rows]]
    keys = [times // DAY, *(place.codes[rows] for place in (lines.store, lines.till) if place is not None)]
    order = np.lexsort([rows if by_row else numbers, times, *keys])
    same_day = np.all([np.diff(key[order]) == 0 for key in keys], axis=0)
    steps = np.diff(numbers[order])[same_day]
    return float(np.mean((steps > 0) & (steps <= LARGEST_STEP))) if len(steps) >= least_steps else None
