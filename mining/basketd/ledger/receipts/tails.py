"""A receipt that ends one delivery of a till may go on in the next, and so may others that were still open."""

import numpy as np

from basketd.ledger.receipts.matching import SAME_VISIT, are_of_one_till
from basketd.ledger.receipts.verdicts import Sifting, Verdict
from basketd.ledger.records.receipts import Tail, ends_of, tills_of
from basketd.output.text import counted
from basketd.sales.baskets import NO_TIME
from basketd.settings.mining import DAY


def continue_tails(sifting: Sifting) -> None:
    """A receipt that ends one delivery of a till and begins its next, which repeats no other, continues."""
    if not sifting.is_arriving:
        _continue_as_settled(sifting)
        return
    tails = {row: tail for row in sifting.first_rows if (tail := _tail_before(sifting, row))}
    if not tails:
        return
    repeats_others = sifting.repeats_others_than(list(tails))
    for row, tail in tails.items():
        receipt = _now(sifting, tail)
        if receipt is not None and _goes_on(sifting, row, tail, receipt, repeats_others):
            sifting.go_on(row, receipt)
            sifting.notes.append(
                f"{sifting.name} completes {sifting.in_words(row)} of the delivery before: one basket."
            )


def continue_open_receipts(sifting: Sifting) -> None:
    """Tabs, or a list sorted by item, may be cut in many receipts at once. The next delivery then repeats none."""
    changes = sifting.changes().tolist()
    if not sifting.is_arriving or not changes or sifting.repeats_others_than(changes):
        return
    rows = [row for row in changes if not sifting.is_doubtful[row] or _is_soon_after(sifting, row)]
    is_later = [sifting.is_later(row) for row in rows]
    if len(rows) < 2 and not any(is_later):
        return
    is_unlike = []
    for row, later in zip(rows, is_later, strict=True):
        lines, earlier = sifting.both_lines(row)
        if not (lines and earlier) or (earlier.items() <= lines.items() and not later):
            return  # the delivery holds whole receipts
        is_unlike.append(lines.keys().isdisjoint(earlier))
    if not any(is_unlike + is_later):
        return
    sifting.is_doubtful[rows] = False
    is_plain = all(is_unlike) and (all(is_later) or all(_is_of_last_delivery(sifting, row) for row in rows))
    receipts = f"{counted(len(rows), 'receipt')} of earlier deliveries, such as {sifting.in_words(rows[0])}"
    if is_plain or sifting.ask_whether_to_add(f"it repeats nothing, and has other lines for {receipts}."):
        for row in rows:
            sifting.go_on(row, sifting.known[row])
        sifting.notes.append(f"{sifting.name} completes {receipts}.")


def _is_soon_after(sifting: Sifting, row: int) -> bool:
    """A named till does not use a number twice within minutes. But an answer about times has the last word."""
    stated = sifting.stated.rows[row]
    known = sifting.known[row]
    is_answered = any(answer.is_about_time for answer in sifting.settled.answers)
    is_soon = sifting.is_later(row) and stated["time"] - ends_of(known) <= SAME_VISIT
    return bool(is_soon and are_of_one_till(stated, known) and not is_answered)


def _is_of_last_delivery(sifting: Sifting, row: int) -> bool:
    tail = sifting.receipts.tail(int(tills_of(sifting.stated.rows[row])))
    return tail is not None and bool(tail.receipt["rank"] == sifting.known["rank"][row])


def _continue_as_settled(sifting: Sifting) -> None:
    copies = [row for row in sifting.settled.copies if sifting.verdicts[row] == Verdict.RESTATES]
    for row in [*(sifting.settled.parts or ()), *copies]:
        if sifting.verdicts[row] == Verdict.ADDS:
            continue
        if sifting.known["rank"][row]:
            sifting.go_on(row, sifting.known[row])
        elif not sifting.stated.is_dated[row] and (tail := _tail_before(sifting, row)):
            sifting.go_on(row, tail.receipt)


def _tail_before(sifting: Sifting, row: int) -> Tail | None:
    """The till's last receipt, if this statement is about it or has its number, and is of the same visit."""
    stated = sifting.stated
    if not stated.numbers[row] or int(sifting.verdicts[row]) in (Verdict.ADDS, Verdict.COPIES, Verdict.TOO_OLD):
        return None
    till = int(tills_of(stated.rows[row]))
    tail = sifting.receipts.tail(till) or (sifting.receipts.tail(0) if till else None)
    if tail is None or (tail.number != stated.numbers[row] and tail.receipt["id"] != sifting.known["id"][row]):
        return None
    begins = int(stated.rows["time"][row])
    first, last = int(tail.receipt["time"]), int(ends_of(tail.receipt))
    return tail if begins // DAY == first // DAY and first - SAME_VISIT <= begins <= last + SAME_VISIT else None


def _now(sifting: Sifting, tail: Tail) -> np.void | None:
    """The latest row of the tail's receipt, if that is kept in full."""
    receipt = tail.receipt
    if receipt["time"] != NO_TIME:
        rows = sifting.receipts.find(int(receipt["day"]), np.array([receipt["key"]]))
        receipt = next(reversed(rows[rows["id"] == receipt["id"]]), receipt)
    return receipt if receipt["address"] >= sifting.receipts.kept_from else None


def _goes_on(sifting: Sifting, row: int, tail: Tail, receipt: np.void, repeats_others: bool) -> bool:
    lines = sifting.statements.lines(row)
    earlier = sifting.lines_at(receipt["address"])
    is_alone = len(sifting.statements) == 1
    holds_all_again = earlier.items() <= lines.items()
    if not sifting.stated.is_dated[row]:  # only a list that was plainly cut shows that the number is not reused
        rank = int(receipt["rank"])
        is_own = rank in sifting.grew_from or bool(sifting.appended_to and sifting.appended_to(rank))
        return is_own or not (is_alone or tail.is_alone or holds_all_again)
    is_sure = bool(sifting.known["rank"][row]) and not sifting.is_doubtful[row]
    is_another = sifting.known["id"] == receipt["id"]
    is_another[row] = is_sure and sifting.known["id"][row] != receipt["id"]
    if not lines or not earlier or repeats_others or is_another.any() or (is_sure and sifting.is_unchanged[row]):
        return False
    if is_alone and earlier.keys() & lines.keys():
        sifting.is_doubtful[row] = False
        return sifting.ask_whether_to_add(
            f"it holds only {sifting.in_words(row)}, which ended the delivery before, and repeats one of its items."
        )
    return not (is_sure and holds_all_again)
