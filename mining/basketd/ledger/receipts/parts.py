"""Statements that are only a part of their receipt: they add to it, or repeat a part that came before."""

import numpy as np

from basketd.ledger.receipts.matching import FEW_EDITS, has_time_of_day
from basketd.ledger.receipts.verdicts import Sifting, Verdict, holds_all
from basketd.ledger.records.receipts import ends_of
from basketd.ledger.records.statements import Sessions
from basketd.sales.baskets import is_new_visit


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
    is_next_night = has_time_of_day(stated) & has_time_of_day(known) & is_new_visit(ends_of(known), stated["time"])
    sifting.decide(rows[is_next_night], Verdict.NEW)  # as if the file had come whole
    sifting.known[rows[is_next_night]] = 0
    for row in rows[~is_next_night].tolist():
        sifting.add_to(row, bases[sifting.known["id"][row]])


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
