"""An export that begins or ends while a receipt is open holds only a stretch of it. Their times show which."""

import numpy as np

from basketd.ledger.receipts.matching import has_time_of_day
from basketd.ledger.receipts.verdicts import Sifting, Verdict, holds_all, share_no_item
from basketd.ledger.records.receipts import IDS_OF_A_DELIVERY, ends_of
from basketd.numeric.arrays import Int64s
from basketd.output.text import date_of
from basketd.sales.baskets import NO_TIME
from basketd.settings.mining import DAY


def cut_at_midnight(sifting: Sifting) -> Int64s:
    """The statements that begin on another day than their receipt, or whose whole delivery ends before it does."""
    rows = sifting.rows(Verdict.RESTATES, Verdict.REPEATS)
    stated = sifting.stated.rows[rows]
    known = sifting.known[rows]
    is_dated = ~stated["is_guessed"] & ~known["is_guessed"] & (known["time"] != NO_TIME)
    last_day = ends_of(sifting.stated.rows).max() // DAY
    is_cut = (known["time"] // DAY != stated["day"]) | (
        (ends_of(known) // DAY > last_day) & ~sifting.is_unchanged[rows]
    )
    return np.asarray(rows[is_dated & is_cut & ~sifting.is_doubtful[rows]])


def cut_at_the_start(sifting: Sifting) -> Int64s:
    """An export of "the last hour" repeats receipts, but lacks the first lines of those that were open as it begins."""
    rows = sifting.changes()
    stated = sifting.stated.rows[rows]
    known = sifting.known[rows]
    is_timed = has_time_of_day(stated) & has_time_of_day(known)
    begins_inside = is_timed & (known["time"] < stated["time"]) & (stated["time"] <= ends_of(known))
    if not sifting.is_arriving:
        return np.asarray(rows[begins_inside & np.isin(rows, sifting.settled.copies)])
    if not begins_inside.any() or not sifting.repeats_others_than(rows.tolist()):
        return rows[:0]
    was_open = known["time"] < sifting.stated.rows["time"][sifting.stated.is_dated].min()
    return np.asarray(rows[begins_inside & was_open & ~sifting.is_doubtful[rows]])


def pass_over_cut_receipts(sifting: Sifting) -> None:
    """An export of "the last 500 lines" may hold only the end of its oldest receipt, under the time of all of it.

    An edit that took the first lines off looks just the same, so the operator is asked. But an export that begins
    with the same receipt as an earlier one is cumulative, and is not cut.
    """
    changes = set(sifting.changes().tolist())
    if not sifting.is_arriving:
        oldest = list(sifting.settled.copies)
    elif sifting.is_newest_first:
        oldest = sifting.last_rows
    else:
        oldest = [row for row in sifting.first_rows if sifting.known["id"][row] % IDS_OF_A_DELIVERY]
    rows = [row for row in oldest if row in changes]
    rows = [row for row in rows if not sifting.is_doubtful[row] and _lacks_only_its_start(sifting, row)]
    if not rows:
        return
    completed = (row for row in changes.difference(rows) if _holds_all_again(sifting, row))
    if sifting.is_arriving and not sifting.repeats and next(completed, None) is None:
        return
    cause = f"it overlaps an earlier delivery, and has only the last lines of {sifting.in_words(rows[0])}."
    if not sifting.is_arriving or sifting.ask_whether_to_add(cause, "the export is cut there, and the rest stands"):
        sifting.decide(rows, Verdict.COPIES)


def _holds_all_again(sifting: Sifting, row: int) -> bool:
    lines, earlier = sifting.both_lines(row)
    return bool(earlier) and not sifting.is_doubtful[row] and holds_all(lines, earlier)


def _lacks_only_its_start(sifting: Sifting, row: int) -> bool:
    """Items are kept in the order of their first lines. A list with the newest first is cut at the bottom."""
    lines, earlier = sifting.both_lines(row)
    if not lines or not holds_all(earlier, lines) or sifting.stated.rows["time"][row] < sifting.known["time"][row]:
        return False
    for item, line in lines.items():
        if line.quantity <= 0 or (line.quantity == earlier[item].quantity and line != earlier[item]):
            return False
    if sifting.is_newest_first:
        return lines != earlier and list(lines) == list(earlier)[: len(lines)]
    is_short = [lines.get(item) != line for item, line in earlier.items()]
    return is_short[0] and is_short == sorted(is_short, reverse=True)


def repeats_the_end(sifting: Sifting, row: int) -> bool:
    """Whether it has only lines that its receipt has, from inside that one's time up to its last line."""
    stated = sifting.stated.rows[row]
    known = sifting.known[row]
    lines, earlier = sifting.both_lines(row)
    return bool(known["time"] < stated["time"] < ends_of(stated) == ends_of(known)) and holds_all(earlier, lines)


def fit_in(sifting: Sifting, rows: Int64s) -> None:
    """Each of these statements is all of its receipt, repeats a stretch of it, or adds one."""
    for row in rows.tolist():
        lines, earlier = sifting.both_lines(row)
        stated = sifting.stated.rows[row]
        known = sifting.known[row]
        is_apart = sifting.is_later(row) or ends_of(stated) < known["time"]
        is_around = stated["time"] <= known["time"] and ends_of(known) <= ends_of(stated)
        is_within = known["time"] <= stated["time"] and ends_of(stated) <= ends_of(known)
        sifting.is_doubtful[row] = False
        if is_apart or share_no_item(lines, earlier):
            sifting.go_on(row)
        elif is_around:
            continue
        elif is_within and (holds_all(earlier, lines) or not earlier):
            sifting.decide(row, Verdict.COPIES)
        elif sifting.ask_whether_to_add(
            f"it holds {sifting.in_words(row)} from {date_of(int(stated['time']))} to {date_of(int(ends_of(stated)))}, "
            "and some of those lines may be counted already. An export that holds all of it would settle that."
        ):
            sifting.go_on(row)
