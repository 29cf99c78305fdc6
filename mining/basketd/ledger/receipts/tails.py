"""A receipt that ends one delivery of a till may go on in the next, and so may others that were still open."""

from basketd.ledger.receipts.matching import SAME_VISIT, are_of_one_till
from basketd.ledger.receipts.overlaps import repeats_the_end
from basketd.ledger.receipts.verdicts import Sifting, Verdict
from basketd.ledger.records.receipts import Tail, ends_of, tills_of
from basketd.output.text import counted
from basketd.settings.mining import DAY


def continue_tails(sifting: Sifting) -> None:
    """A receipt that ends one delivery of a till and begins its next, which repeats no other, continues."""
    if not sifting.is_arriving:
        _continue_as_settled(sifting)
        return
    tails = {row: tail for row in sifting.first_rows if (tail := _tail_before(sifting, row))}
    if len(sifting.history):
        oldest = sifting.last_rows if sifting.is_newest_first or sifting.first_rows == sifting.last_rows else []
        tails |= {row: tail for row in oldest if (tail := _tail_before(sifting, row, at_the_top=True))}
    repeats_others = bool(tails) and sifting.repeats_others_than(list(tails))
    for row, tail in tails.items():
        if not sifting.stated.is_dated[row] and _undated_goes_on(sifting, row, tail):
            sifting.known[row] = tail.receipt
        elif repeats_others or not _goes_on(sifting, row):
            continue
        elif len(sifting.statements) > 1 and repeats_the_end(sifting, row):
            sifting.decide(row, Verdict.COPIES)
            continue
        sifting.go_on(row)
        sifting.notes.append(
            f"{sifting.place.name} completes {sifting.in_words(row)} of the delivery before: one basket."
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
            sifting.go_on(row)
        sifting.notes.append(f"{sifting.place.name} completes {receipts}.")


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
        if not sifting.stated.is_dated[row] and (tail := _tail_before(sifting, row)):
            sifting.known[row] = tail.receipt
        if sifting.known["rank"][row] and sifting.verdicts[row] != Verdict.ADDS:
            sifting.go_on(row)


def _top_of_last_delivery(sifting: Sifting, till: int, tail: Tail | None) -> Tail | None:
    """The receipt that began the till's last delivery, if that listed the newest first or held no other."""
    top = sifting.receipts.tail(~till)
    if top and (tail is None or top.receipt["rank"] >= tail.receipt["rank"]):
        return top
    return tail if tail and tail.is_alone else None


def _tail_before(sifting: Sifting, row: int, *, at_the_top: bool = False) -> Tail | None:
    """The till's last receipt, if this statement is about it and of the same visit. Undated ones go by number."""
    stated = sifting.stated
    if not stated.numbers[row] or int(sifting.verdicts[row]) in (Verdict.ADDS, Verdict.COPIES, Verdict.TOO_OLD):
        return None
    till = int(tills_of(stated.rows[row]))
    tail = sifting.receipts.tail(till) or (sifting.receipts.tail(0) if till else None)
    if at_the_top:
        tail = _top_of_last_delivery(sifting, till, tail) if stated.is_dated[row] else None
    if tail is None:
        return None
    is_same = (
        tail.receipt["id"] == sifting.known["id"][row] if stated.is_dated[row] else tail.number == stated.numbers[row]
    )
    begins = int(stated.rows["time"][row])
    first, last = int(tail.receipt["time"]), int(ends_of(tail.receipt))
    is_same_visit = begins // DAY == first // DAY and first - SAME_VISIT <= begins <= last + SAME_VISIT
    return tail if is_same and is_same_visit else None


def _undated_goes_on(sifting: Sifting, row: int, tail: Tail) -> bool:
    """Only a list that was plainly cut shows that the number is not used again."""
    address = int(tail.receipt["address"])
    if address < sifting.receipts.kept_from:
        return False
    rank = int(tail.receipt["rank"])
    is_own = rank in sifting.grew_from or bool(sifting.place.appended_to and sifting.place.appended_to(rank))
    page = sifting.receipts.page(address)
    holds_all_again = page.statements.lines(address - page.first).items() <= sifting.statements.lines(row).items()
    return is_own or not (len(sifting.statements) == 1 or tail.is_alone or holds_all_again)


def _goes_on(sifting: Sifting, row: int) -> bool:
    lines, earlier = sifting.both_lines(row)
    is_sure = not sifting.is_doubtful[row]
    if not lines or not earlier or (is_sure and sifting.is_unchanged[row]):
        return False
    if len(sifting.statements) == 1 and earlier.keys() & lines.keys():
        sifting.is_doubtful[row] = False
        return sifting.ask_whether_to_add(
            f"it holds only {sifting.in_words(row)}, which ended the delivery before, and repeats one of its items."
        )
    return not (is_sure and earlier.items() <= lines.items())
