"""Blank cells that stand for a neighbour's value: an order's fields on its first line only, or a date that was lost."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from basketd.numeric.arrays import Array, Bools
from basketd.numeric.stretches import slices
from basketd.reading.formats.cells import Column


class Gaps(NamedTuple):
    """Blank rows, each with the nearest filled row on either side. Where a side has none, it is the row itself."""

    rows: Array
    above: Array
    below: Array


def gaps_in(column: Column, is_filled: Bools) -> Iterator[Gaps]:
    """The rows whose value is not one of the filled ones, a stretch at a time."""
    if is_filled.all() or not is_filled.any():
        return
    filled = is_filled[column.codes]
    last_before_gap = np.flatnonzero(filled[:-1] & ~filled[1:])
    first_after_gap = np.flatnonzero(~filled[:-1] & filled[1:]) + 1
    for some in slices(len(filled)):
        rows = np.flatnonzero(~filled[some]) + some.start
        above = _picked(last_before_gap, np.searchsorted(last_before_gap, rows) - 1, otherwise=rows)
        below = _picked(first_after_gap, np.searchsorted(first_after_gap, rows), otherwise=rows)
        yield Gaps(rows, above, below)


def _picked(values: Array, places: Array, otherwise: Array) -> Array:
    picked = otherwise.copy()
    exists = (places >= 0) & (places < len(values))
    picked[exists] = values[places[exists]]
    return picked


def carried_down(column: Column, onto: Bools) -> Column:
    """The column with the value from above in the blanks of the marked rows."""
    codes = column.codes.copy()
    for gaps in gaps_in(column, column.sizes() > 0):
        marked = onto[gaps.rows]
        codes[gaps.rows[marked]] = column.codes[gaps.above[marked]]
    return replace(column, codes=codes)


def shared_in_receipts(column: Column, receipts: Array, sources: Bools | None = None) -> Column:
    """The column with each blank filled from a neighbouring line with the same number, if that is one of `sources`."""
    codes = column.codes
    for gaps in gaps_in(column, column.sizes() > 0):
        codes = codes.copy() if codes is column.codes else codes
        for neighbours in (gaps.below, gaps.above):  # the line above has the last word
            same = (receipts[neighbours] == receipts[gaps.rows]) & (neighbours != gaps.rows)
            if sources is not None:
                same &= sources[neighbours]
            codes[gaps.rows[same]] = column.codes[neighbours[same]]
    return replace(column, codes=codes)
