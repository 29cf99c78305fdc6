"""Statements that are only a part of their receipt: they add to it, or repeat a part that came before."""

import numpy as np

from basketd.ledger.receipts.doubts import question_of_doubt
from basketd.ledger.receipts.matching import FEW_EDITS, has_time_of_day
from basketd.ledger.receipts.verdicts import Sifting, Verdict, holds_all
from basketd.ledger.records.receipts import ends_of, tills_of
from basketd.ledger.records.statements import Sessions
from basketd.numeric.arrays import Int64s
from basketd.sales.baskets import LONGEST_CHECKOUT, is_new_visit
from basketd.settings.reading import SameNumber


def add_new_bytes(sifting: Sifting) -> None:
    """The new bytes of a file that grew add to what that file has said of a receipt, whatever they repeat."""
    if sifting.place.appended_to:
        sifting.grew_from += filter(sifting.place.appended_to, np.unique(sifting.history["rank"]).tolist())
    if not sifting.grew_from:
        return
    own = sifting.history[np.isin(sifting.history["rank"], sifting.grew_from)]
    bases = dict(zip(own["id"].tolist(), own["address"].tolist(), strict=True))
    rows = np.flatnonzero(np.isin(sifting.known["id"], own["id"]))
    stated = sifting.stated.rows[rows]
    known = sifting.known[rows]
    is_timed = has_time_of_day(stated) & has_time_of_day(known)
    is_another = is_timed & is_new_visit(ends_of(known), stated["time"])  # as if the file had come whole
    is_late = is_timed & sifting.is_doubtful[rows] & (stated["time"] - ends_of(known) > LONGEST_CHECKOUT)
    if SameNumber.ANOTHER_SALE in sifting.settled.answers and not sifting.settled.sessions:
        is_another |= is_late
    if sifting.is_arriving and not sifting.settled.sessions:
        _check_one_round(sifting, rows[~is_another], rows[is_late & ~is_another])
    sifting.decide(rows[is_another], Verdict.NEW)
    sifting.known[rows[is_another]] = 0
    for row in rows[~is_another].tolist():
        sifting.add_to(row, bases[sifting.known["id"][row]])


def _check_one_round(sifting: Sifting, rows: Int64s, late: Int64s) -> None:
    """Numbers that come back are open tabs, or a second shift's. Only the latter come in their first order."""
    if any(answer in sifting.settled.answers for answer in (SameNumber.OPEN_TAB, SameNumber.SAME_SALE)):
        return
    if sifting.place.check_whole_file:
        if len(late) or not all(_ended_last_delivery(sifting, row) for row in rows.tolist()):
            sifting.place.check_whole_file()
    elif len(late) > FEW_EDITS:  # the earlier lines of a journal are gone
        for till in np.unique(tills := tills_of(sifting.stated.rows[late])):
            own = late[tills == till]
            if len(own) > FEW_EDITS and (np.diff(sifting.known["time"][own]) >= 0).all():
                raise question_of_doubt(sifting, own)


def _ended_last_delivery(sifting: Sifting, row: int) -> bool:
    tail = sifting.receipts.tail(int(tills_of(sifting.stated.rows[row])))
    return tail is not None and bool(tail.receipt["id"] == sifting.known["id"][row])


def continue_sessions(sifting: Sifting, sessions: Sessions) -> None:
    """Events have no ids, so they add to their session. But a log that is exported again repeats whole ones."""
    rows = sifting.rows(Verdict.RESTATES, Verdict.REPEATS)
    sifting.is_doubtful[rows] = False
    is_from_start = (sifting.stated.rows["time"] == sifting.known["time"])[rows] & ~np.isin(rows, sessions.joined)
    is_new_text = sifting.place.appended_to is not None or bool(sifting.grew_from)
    from_start = [] if is_new_text else rows[is_from_start].tolist()
    earlier = {row: sifting.both_lines(row)[1] for row in from_start}
    again = {row for row in from_start if holds_all(sifting.statements.lines(row), earlier[row])}
    is_exported_again = len(again) > FEW_EDITS or any(len(earlier[row]) != 1 for row in again)
    for row in rows.tolist():
        if not (is_exported_again and row in earlier):
            sifting.go_on(row)
        elif row not in again:  # an earlier export, which ended within the session
            sifting.verdicts[row] = Verdict.REPEATS


def pass_over_copies(sifting: Sifting) -> None:
    """A copy of a file that began or ended in mid-receipt does not cut that receipt short."""
    changes = sifting.changes()
    changes = changes[sifting.known["part"][changes] != 0].tolist()
    parts = [row for row in changes if not sifting.is_later(row) and _is_a_part(sifting, row)]
    if not sifting.is_arriving:
        parts = [row for row in parts if row in sifting.settled.copies]
    elif len(parts) + sifting.repeats < len(sifting.statements):  # it is no plain copy, so it may hold edits
        edges = {*sifting.first_rows, *sifting.last_rows} if sifting.repeats_others_than(changes) else set()
        parts = [row for row in parts if row in edges or _has_only_refunds(sifting, row)]
    sifting.decide(parts, Verdict.COPIES)


def _is_a_part(sifting: Sifting, row: int) -> bool:
    stated = sifting.stated.rows[row]
    for earlier in sifting.history[sifting.history["id"] == sifting.known["id"][row]][::-1]:
        part = earlier["part"] or earlier["lines"] ^ earlier["counts"]
        if (part ^ stated["lines"] ^ stated["counts"]) & sifting.compared == 0:
            return True
        if not earlier["part"]:
            break
    return False


def add_refunds_of_own_number(sifting: Sifting) -> None:
    """Some tills book a refund under the number of its sale."""
    for row in sifting.changes().tolist() if sifting.is_arriving else ():
        if _has_only_refunds(sifting, row):
            lines, earlier = sifting.both_lines(row)
            sold = {item for item, line in earlier.items() if line.quantity > 0}
            if sold and (_names_itself(sifting, row) or lines.keys() <= sold):
                sifting.go_on(row)


def _names_itself(sifting: Sifting, row: int) -> bool:
    named = sifting.statements.named
    numbers = sifting.statements.baskets.receipts
    return named is not None and numbers is not None and named[row].as_py() == numbers[row].as_py()


def _has_only_refunds(sifting: Sifting, row: int) -> bool:
    baskets = sifting.statements.baskets
    start, stop = baskets.offsets[row : row + 2]
    return baskets.quantities is not None and stop > start and baskets.quantities.steps[start:stop].max() < 0
