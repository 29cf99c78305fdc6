"""The steps that all tables share: passing over rows that are not sales, checking ids, pricing, and settling."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketd import limits
from basketd.numeric.arrays import Array, Bools
from basketd.numeric.stretches import slices
from basketd.reading.columns.dates import read_times, time_column
from basketd.reading.columns.gathering import Gathered, Lines, gather
from basketd.reading.columns.numbers import Decimals
from basketd.reading.columns.prices import with_prices
from basketd.reading.columns.roles import Roles, find_roles, key_of
from basketd.reading.columns.tally import tally
from basketd.reading.formats.cells import Column, buffers_of, flags, joined, normalised, rewritten
from basketd.reading.formats.grids import Grid, Rows
from basketd.reading.report import Report
from basketd.sales import money
from basketd.sales.baskets import Delivery

TOTALS = (
    r"^[\s*=-]*(?:(?:grand|sub|day|daily|overall|report)[ -]?)?"
    r"(?:totals?|sum|summe|gesamt(?:summe|ergebnis)?|totaal|totale|total général|合計)[\s*=:-]*(?:[:(].*)?$"
)
LEAST_SUBTOTALS = 3
UNROLLED_MEMORY = 24  # bytes a line
THOUSANDS = ",.' \xa0\u202f’"
DAMAGED = r"\d[.,]\d+E\+\d\d|#(?:N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|#{4,})"
MISSING = r"nan|n/?a|null|none|\\N"  # these may be items, but as an id they would make one basket of many


def pass_over(rows: Rows, keys: Sequence[Column]) -> None:
    """Drop blank rows, repeated headers and totals. `keys` are the basket's and the item's columns, in that order."""
    columns = list(rows.columns.values())
    for column in keys[:1]:
        again = column.rows_with(flags(pc.equal(column.values, column.header)))
        for other in columns if len(again) else ():
            again = again[flags(pc.equal(other.values, other.header))[other.codes[again]]]
        rows.keep[again] = False
    labels = [column.matching(TOTALS) for column in keys]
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
    reject_faults(rows)


def _subtotals(rows: Rows, basket: Column, item: Column, is_total: Bools) -> Array:
    """Rows with a label and no item, like `1001 Total`. An item called Total is one only if it ends each basket."""
    itemless = item.rows_with(item.sizes() == 0)
    labelled = np.zeros(len(itemless), bool)
    for column in rows.columns.values() if len(itemless) else ():
        label = rf"{TOTALS}|\S (?:total|ergebnis)$" if column is basket else TOTALS
        labelled |= column.matching(label)[column.codes[itemless]]
    named = item.rows_with(is_total)
    if len(named):
        sales = np.flatnonzero((basket.sizes() > 0)[basket.codes] & (item.sizes() > 0)[item.codes] & rows.keep)
        ends = sales[np.flatnonzero(np.diff(basket.codes[sales].astype(np.int64), append=-1))]
        whole = is_total[item.codes[ends]]
        named = named if whole[:-1].all() and whole.sum() >= LEAST_SUBTOTALS else named[:0]  # the last may be cut
    return np.union1d(itemless[labelled], named)


def _leave_out_totals(rows: Rows, totals: Array) -> None:
    rows.keep[totals] = False
    if len(lines := rows.lines[totals][rows.lines[totals] > rows.report.taken_lines]):
        rows.report.note(f"Rows of totals left out: {len(lines):,}. The first is {rows.report.unit} {lines[0]}.")


def reject_faults(rows: Rows) -> None:
    """Reject the malformed lines, but for those that were passed over."""
    if rows.faults:
        passed = set(rows.lines[~rows.keep].tolist())
        faults = [fault for fault in rows.faults if fault[0] not in passed]
        rows.report.reject(np.array([line for line, _ in faults]), lambda n: faults[n][1])


def id_column(rows: Rows, columns: Sequence[Column], *, receipts: bool = False) -> Column:
    """The ids that one or more columns make. A row is rejected if a part is missing or plainly damaged."""
    columns = [_without_fractions(rows, normalised(column)) for column in columns]
    columns = [_without_thousands(column) if receipts else column for column in columns]
    for column in columns:
        sizes = column.sizes()
        if receipts or len(columns) == 1:
            rows.reject(column, sizes == 0, "is blank")
        damaged = column.matching(f"^(?:{DAMAGED}|{MISSING})$" if receipts else f"^(?:{DAMAGED})$")
        rows.reject(column, damaged, "is not an id, but what a spreadsheet or a database made of one")
        if sizes.max(initial=0) > limits.NAME_CHARACTERS:
            long = pc.utf8_length(column.values).to_numpy() > limits.NAME_CHARACTERS
            rows.reject(column, long, f"is over {limits.NAME_CHARACTERS} characters long")
    column = joined(columns, "+" if receipts else " ")
    if len(columns) > 1:
        rows.reject(column, column.sizes() == 0, "is blank")
    return column


def _without_fractions(rows: Rows, column: Column) -> Column:
    """Ids that have been through a column of floats all end in .0."""
    if not len(column.codes) or not column.text(0).endswith(".0"):
        return column
    if not column.matching(r"^(\d+\.0)?$")[column.used(rows.keep)].all():
        return column
    rows.report.note(f"Every {column.header} ends in .0, which was left off.")
    return rewritten(column, pc.replace_substring_regex(column.values, r"\.0$", ""))


def _without_thousands(column: Column) -> Column:
    """A spreadsheet may save receipt 1001 as 1,001. That copy must still be a repeat."""
    data = buffers_of(column.values)[0]
    if not any((data == mark.encode()[-1]).any() for mark in THOUSANDS):
        return column
    grouped = pa.array(column.matching(rf"^[1-9]\d{{0,2}}(?:[{THOUSANDS}]\d{{3}})+$"))
    if not grouped.true_count:
        return column
    digits = pc.replace_substring_regex(column.values, f"[{THOUSANDS}]", "")
    return rewritten(column, pc.if_else(grouped, digits, column.values))


def about_baskets(rows: Rows, roles: Roles, item: Column) -> Lines:
    """The rows with their receipts, times and tills. Without an id, each line of the file is a basket."""
    columns = {role: [rows.columns[header] for header in headers] for role, headers in roles.items()}
    lines = Lines(
        rows.lines, id_column(rows, columns["basket"], receipts=True) if "basket" in roles else rows.lines, item
    )
    if "time" in roles:
        time = time_column(columns["time"])
        lines = replace(lines, time=time, seconds=read_times(rows, time))
    return replace(lines, till=joined(columns["till"], "+")) if "till" in roles else lines


def check_unrolled(report: Report, count: int) -> None:
    """Before rows that are whole baskets become so many lines, each of which is then held with its row."""
    report.check_lines(count, reserve=UNROLLED_MEMORY * count)


def spread(lines: Lines, rows: Array, item: Column, quantity: Decimals | None = None) -> Lines:
    """Rows that are whole baskets, each repeated for every one of its items."""
    basket = lines.basket.take(rows) if isinstance(lines.basket, Column) else lines.basket[rows]
    time, till = lines.time and lines.time.take(rows), lines.till and lines.till.take(rows)
    return Lines(lines.numbers[rows], basket, item, quantity, time=time, seconds=lines.seconds, till=till)


def settle(report: Report, lines: Lines, keep: Bools, rows: int, text_of: Callable[[list[int]], list[str]]) -> Gathered:
    """Price the lines, leave out those that are bad or were taken before, and gather the rest by basket."""
    if report.taken_lines:
        keep = keep & (lines.numbers > report.taken_lines)
    if report.reading.prices:
        lines = with_prices(report, lines, keep, report.reading.prices)
    if len(bad := report.settle(rows, text_of)):
        keep = keep & ~np.isin(lines.numbers, bad)
    return gather(report, lines, keep)


def count_rows(rows: Rows) -> int:
    """How many lines of the file hold new sales, or were meant to."""
    taken, count, last = rows.report.taken_lines, 0, 0
    for some in slices(len(rows.lines)):
        lines = rows.lines[some][rows.keep[some] & (rows.lines[some] > taken)]
        count += int(np.count_nonzero(np.diff(lines, prepend=last)))
        last = int(lines.max(initial=last))
    faults = np.array([line for line, _ in rows.faults if line > taken], np.int32)
    return int(count + (np.count_nonzero(~np.isin(faults, rows.lines)) if len(faults) else 0))


def reprice(
    report: Report, delivery: Delivery, numbers: Array, rows: int, text_of: Callable[[list[int]], list[str]]
) -> Delivery:
    """Apply --prices to baskets that were read whole, taking their utilities for quantities."""
    baskets = delivery.baskets
    check_unrolled(report, len(baskets.items))
    owners = np.repeat(np.arange(len(baskets), dtype=np.int32), np.diff(baskets.offsets))
    item = Column("item", pa.array(baskets.ids, pa.string()), baskets.items)
    units, codes = np.unique(baskets.utilities, return_inverse=True)
    names = np.full(len(baskets.ids), "", object)
    names[delivery.names.votes["item"]] = delivery.names.texts
    name = Column("name", pa.array(names, pa.string()), baskets.items)
    lines = Lines(numbers[owners], owners, item, Decimals(units, np.full(len(units), -money.PLACES), codes), name=name)
    if baskets.times is not None:
        lines = replace(lines, time=Column("timestamp", pa.array([""]), owners), seconds=baskets.times)
    return tally(report, settle(report, lines, np.ones(len(owners), bool), rows, text_of))


def roles_in(report: Report, grid: Grid, wanted: list[str], rows_are_baskets: bool) -> Roles:
    """The columns to read. Tills are a safeguard for an id that was found by name. A bare `id` names a row."""
    given = report.reading.named
    roles = find_roles(report, grid.header, wanted + ["till"] * ("basket" not in given), grid.nested)
    if rows_are_baskets and "basket" not in roles and "basket" not in given:
        ids = tuple(header for header in grid.header if key_of(header) == "id")
        roles |= {"basket": ids[:1]} if ids else {}
    return {role: headers for role, headers in roles.items() if role != "till" or "basket" in roles}
