"""An export that begins or ends while a receipt is open holds only a stretch of it. Their times show which."""

import numpy as np

from basketd.ledger.receipts.matching import has_time_of_day
from basketd.ledger.receipts.verdicts import Sifting, Verdict, holds_all, share_no_item
from basketd.ledger.records.receipts import ends_of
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
