"""Rows that a report adds to its sales: blank ones, repeated headers, totals and subtotals."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from basketd.numeric.arrays import Array, Bools
from basketd.reading.formats.cells import Column, flags
from basketd.reading.formats.tables import LoadedTable

TOTALS = (
    r"^[\s*=-]*(?:(?:grand|sub|day|daily|overall|report)[ -]?)?"
    r"(?:totals?|sum|summe|gesamt(?:summe|ergebnis)?|totaal|totale|total général|合計)[\s*=:-]*(?:[:(].*)?$"
)
LEAST_SUBTOTALS = 3


def pass_over(rows: LoadedTable, keys: Sequence[Column]) -> None:
    """Drop blank rows, repeated headers and totals. `keys` are the basket's and the item's columns, in that order."""
    columns = list(rows.columns.values())
    for column in keys[:1]:
        again = column.rows_with(flags(pc.equal(column.values, column.header)))
        for other in columns if len(again) else ():
            again = again[flags(pc.equal(other.values, other.header))[other.codes[again]]]
        rows.keep[again] = False
    labels = [column.matching_words(TOTALS) for column in keys]
    if len(keys) > 1:
        _leave_out_totals(rows, _subtotals(rows, keys[0], keys[1], labels[1]))
    suspects = keys[0].rows_with(labels[0] | (keys[0].sizes() == 0))
    if len(suspects):
        blank = np.all([(column.sizes() == 0)[column.codes[suspects]] for column in columns], axis=0)
        rows.keep[suspects[blank]] = False
        suspects = suspects[~blank]
        keyless = [(label | (key.sizes() == 0))[key.codes[suspects]] for key, label in zip(keys, labels, strict=True)]
        labelled = np.any([column.matching(TOTALS)[column.codes[suspects]] for column in columns], axis=0)
        last = suspects == len(rows.keep) - 1 - np.argmax(rows.keep[::-1])
        totals = labels[0][keys[0].codes[suspects]] | (np.all(keyless, axis=0) & (labelled | last))
        _leave_out_totals(rows, suspects[totals & rows.keep[suspects]])


def _subtotals(rows: LoadedTable, basket: Column, item: Column, is_total: Bools) -> Array:
    """Rows with a label and no item, like `1001 Total`. An item called Total is one only if it ends each basket."""
    itemless = item.rows_with(item.sizes() == 0)
    labelled = np.zeros(len(itemless), bool)
    for column in rows.columns.values() if len(itemless) else ():
        label = rf"{TOTALS}|\S (?:total|ergebnis)$" if column is basket else TOTALS
        labelled |= column.matching(label)[column.codes[itemless]]
    named = item.rows_with(is_total)
    if len(named):
        sales = np.flatnonzero(basket.filled_rows() & item.filled_rows() & rows.keep)
        ends = sales[np.flatnonzero(np.diff(basket.codes[sales].astype(np.int64), append=-1))]
        whole = is_total[item.codes[ends]]
        summed = np.intersect1d(basket.codes[ends[whole]], basket.codes[sales[~is_total[item.codes[sales]]]])
        named = named if whole[:-1].all() and len(summed) >= LEAST_SUBTOTALS else named[:0]  # the last may be cut
    return np.union1d(itemless[labelled], named)


def _leave_out_totals(rows: LoadedTable, totals: Array) -> None:
    rows.keep[totals] = False
    if len(lines := rows.lines[totals][rows.lines[totals] > rows.context.taken_lines]):
        rows.context.note(f"Rows of totals left out: {len(lines):,}. The first is {rows.context.unit} {lines[0]}.")
