"""What each statement of a delivery does to its receipt. docs/counting.md states the rule."""

from collections.abc import Callable
from enum import IntEnum

import numpy as np

from basketd.errors import Conflict
from basketd.ledger.receipts import format_1
from basketd.ledger.receipts.matching import FEW_EDITS, SAME_VISIT, begun_the_day_before, has_time_of_day, match
from basketd.ledger.records import fingerprints
from basketd.ledger.records.receipts import NOT_PLACED, Tail, describe, tills_of
from basketd.ledger.records.statements import Lines, Sessions, Settled, Statements
from basketd.ledger.records.storage import Receipts
from basketd.ledger.refunds.returns import sold_lines
from basketd.numeric.arrays import Bools, Int64s
from basketd.output.text import counted, date_of
from basketd.sales.baskets import NO_TIME
from basketd.settings.reading import SameNumber


class Verdict(IntEnum):
    NEW = 0
    REPEATS = 1
    RESTATES = 2  # these are now all its lines
    ADDS = 3  # "and these lines too"
    COPIES = 4  # it repeats one part of a receipt that came in several
    TOO_OLD = 5  # its receipt is no longer kept in full, or no longer remembered, so it changes nothing


class Sifting:
    """Gives each statement a verdict, and the row of the receipt that it is about. Raises Conflict to ask a question.

    Only statements about known receipts, and each till's first, are looked at one by one.
    """

    def __init__(
        self,
        statements: Statements,
        receipts: Receipts,
        settled: Settled,
        name: str,
        appended_to: Callable[[int], bool] | None = None,
    ) -> None:
        self.stated = stated = describe(statements)
        self.notes: list[str] = []
        self.bases: dict[int, int] = {}  # for each statement that adds lines, the address of those that it adds to
        self.parts: list[int] = []  # those among them that continue a receipt of another file
        self.grew_from = list(settled.grew_from)  # with those earlier parts of a journal that matter here
        self._appended_to = appended_to
        self._statements = statements
        self._receipts = receipts
        self._settled = settled
        self._name = name
        self._compared = fingerprints.ITEMS_HALF if settled.repriced else -1
        self._is_arriving = settled.parts is None
        until = receipts.format_1_until
        old_ids = [] if until is None else format_1.old_ids(statements, stated, until)
        is_shared = SameNumber.ANOTHER_SALE in settled.answers
        self.known, self._is_doubtful, self._history = match(
            stated, receipts, self._compared, old_ids, numbers_are_shared=is_shared
        )
        self.verdicts = np.full(len(statements), Verdict.NEW, np.int8)
        self._is_unchanged = np.zeros(len(statements), np.bool_)
        self.first_rows, self.last_rows = _edges(tills_of(stated.rows))

    def sift(self, *, backfill: bool, corrections: Bools | None) -> None:
        """`corrections` marks the statements that are known to be about receipts which came before."""
        if len(self._history):
            self._compare()
            self._add_new_bytes()
        if self._receipts.format_1_until is not None:
            self._pass_over_format_1(self._receipts.format_1_until)
        if self._settled.sessions and self._is_arriving:
            self._continue_sessions(self._settled.sessions)
        else:
            if len(self._history):
                self._pass_over_copies()
                self._add_refunds_of_own_number()
            if len(self._history) or self._settled.copies:
                self._pass_over_copies_from_midnight()
            self._continue_tails()
        if len(self._history):
            self._doubt_unlike_edits()
            self._settle_doubts()
            self._leave_what_is_not_kept()
        if corrections is not None:
            self._leave_as_counted(np.intersect1d(self._new_on_forgotten_days(), np.flatnonzero(corrections)))
        if self._is_arriving and not backfill:
            self._leave_forgotten_days()

    def rows(self, *verdicts: Verdict) -> Int64s:
        is_wanted = np.zeros(len(Verdict), np.bool_)
        is_wanted[list(verdicts)] = True
        return np.flatnonzero(is_wanted[self.verdicts])

    @property
    def knows_any(self) -> bool:
        return bool(self.known["rank"].any())

    @property
    def repeats(self) -> int:
        restated = self.rows(Verdict.RESTATES)
        unchanged = int(np.count_nonzero(self._is_unchanged[restated]))
        return len(self.rows(Verdict.REPEATS, Verdict.COPIES, Verdict.TOO_OLD)) + unchanged

    def says_more(self) -> Bools:
        """Which statements have a store, till or time that their receipt lacked."""
        rows = self.stated.rows
        lacks_time = (self.known["time"] == NO_TIME) | (self.known["is_guessed"] & ~rows["is_guessed"])
        return np.asarray(self._has_new("store") | self._has_new("till") | lacks_time)

    def _has_new(self, column: str) -> Bools:
        is_new: Bools = (self.stated.rows[column] != 0) & (self.known[column] == 0)
        return is_new

    def _compare(self) -> None:
        """A column that an export lacks is no edit. One that it gains restates the receipt, with the same lines."""
        rows = self.stated.rows
        known = self.known
        is_known = known["rank"] != 0
        self._is_unchanged = is_known & ((rows["lines"] ^ known["lines"]) & self._compared == 0)
        for column, bits in (("counts", self._compared), ("customer", -1)):
            is_unknown = (rows[column] == 0) | (known[column] == 0)
            self._is_unchanged &= is_unknown | ((rows[column] ^ known[column]) & bits == 0)
        says_more = self.says_more() | self._has_new("counts") | self._has_new("customer")
        self.verdicts[is_known] = Verdict.RESTATES
        self.verdicts[self._is_unchanged & ~says_more] = Verdict.REPEATS

    def _changes(self) -> Int64s:
        """The statements that are still taken to change a known receipt, or that may be another sale."""
        is_open = (self.verdicts == Verdict.RESTATES) | (self.verdicts == Verdict.REPEATS)
        return np.flatnonzero(is_open & (self._is_doubtful | ~self._is_unchanged))

    def _add(self, row: int, base: int) -> None:
        self.verdicts[row] = Verdict.ADDS
        self.bases[row] = base
        self._is_doubtful[row] = False

    def _add_new_bytes(self) -> None:
        """The new bytes of a file that grew add to what that file has said of a receipt, whatever they repeat."""
        if self._appended_to:
            self.grew_from += filter(self._appended_to, np.unique(self._history["rank"]).tolist())
        if not self.grew_from:
            return
        own = self._history[np.isin(self._history["rank"], self.grew_from)]
        bases = dict(zip(own["id"].tolist(), own["address"].tolist(), strict=True))
        for row in np.flatnonzero(np.isin(self.known["id"], own["id"])).tolist():
            self._add(row, bases[self.known["id"][row]])

    def _continue_sessions(self, sessions: Sessions) -> None:
        """Events have no ids, so they add to their session. But a log that is exported again repeats whole ones."""
        rows = self.rows(Verdict.RESTATES, Verdict.REPEATS)
        self._is_doubtful[rows] = False
        is_from_start = (self.stated.rows["time"] == self.known["time"])[rows] & ~np.isin(rows, sessions.joined)
        is_new_text = self._appended_to is not None or bool(self.grew_from)
        from_start = [] if is_new_text else rows[is_from_start].tolist()
        earlier = {row: self._lines_at(self.known["address"][row]) for row in from_start}
        again = {row for row in from_start if _holds_all(self._statements.lines(row), earlier[row])}
        is_exported_again = len(again) > FEW_EDITS or any(len(earlier[row]) != 1 for row in again)
        for row in rows.tolist():
            if not (is_exported_again and row in earlier):
                self._continue(row, self.known[row])
            elif row not in again:  # an earlier export, which ended within the session
                self.verdicts[row] = Verdict.REPEATS

    def _pass_over_copies(self) -> None:
        """A copy of a file that began or ended in mid-receipt does not cut that receipt short."""
        changes = self._changes()
        changes = changes[self.known["part"][changes] != 0].tolist()
        if self._is_arriving:
            is_copied_file = len(self._statements) == 1 or self._repeats_others_than(changes)
            edges = {*self.first_rows, *self.last_rows} if is_copied_file else set()
            candidates = [row for row in changes if row in edges or self._has_only_refunds(row)]
        else:
            candidates = [row for row in changes if row in self._settled.copies]
        for row in candidates:
            if self._is_a_part(row):
                self.verdicts[row] = Verdict.COPIES
                self._is_doubtful[row] = False

    def _pass_over_copies_from_midnight(self) -> None:
        """An overlapping export that starts at midnight repeats the ends of receipts that have the day before."""
        if not self._is_arriving:
            rows = np.intersect1d(self.rows(Verdict.NEW), np.array(self._settled.copies, np.int64))
        elif self._repeats_others_than(self.first_rows):
            rows = self.rows(Verdict.NEW)
        else:
            return
        for row, receipt in begun_the_day_before(self.stated, rows, self._receipts):
            is_kept = receipt["address"] >= self._receipts.kept_from
            if receipt["id"] in self.known["id"]:  # the delivery has its beginning too, so this is another sale
                continue
            lines = self._statements.lines(row)
            if lines and (not is_kept or _holds_all(self._lines_at(receipt["address"]), lines)):
                self.verdicts[row] = Verdict.COPIES
                self.known[row] = receipt
                self.known["time"][row] = self.stated.rows["time"][row]  # for when it is counted again, alone

    def _is_a_part(self, row: int) -> bool:
        stated = self.stated.rows[row]
        for earlier in self._history[self._history["id"] == self.known["id"][row]][::-1]:
            part = earlier["part"] or earlier["lines"] ^ earlier["counts"]
            if (part ^ stated["lines"] ^ stated["counts"]) & self._compared == 0:
                return True
            if not earlier["part"]:
                break
        return False

    def _add_refunds_of_own_number(self) -> None:
        """Some tills book a refund under the number of its sale."""
        for row in self._changes().tolist() if self._is_arriving else ():
            if self._has_only_refunds(row) and (earlier := self._lines_at(self.known["address"][row])):
                sold = {item for item, line in earlier.items() if line.quantity > 0}
                if sold and (self._names_itself(row) or self._statements.lines(row).keys() <= sold):
                    self._continue(row, self.known[row])

    def _names_itself(self, row: int) -> bool:
        named = self._statements.named
        numbers = self._statements.baskets.receipts
        return named is not None and numbers is not None and named[row].as_py() == numbers[row].as_py()

    def _has_only_refunds(self, row: int) -> bool:
        baskets = self._statements.baskets
        start, stop = baskets.offsets[row : row + 2]
        return baskets.quantities is not None and stop > start and baskets.quantities.steps[start:stop].max() < 0

    def _continue_tails(self) -> None:
        """A receipt that ends one delivery of a till and begins its next, which repeats no other, continues."""
        if not self._is_arriving:
            self._continue_as_settled()
            return
        tails = {row: tail for row in self.first_rows if (tail := self._tail_before(row))}
        if not tails:
            return
        repeats_others = self._repeats_others_than(list(tails))
        for row, tail in tails.items():
            receipt = self._now(tail)
            if receipt is not None and self._goes_on(row, tail, receipt, repeats_others):
                self._continue(row, receipt)
                self.notes.append(f"{self._name} completes {self._describe(row)} of the delivery before: one basket.")

    def _continue_as_settled(self) -> None:
        copies = [row for row in self._settled.copies if self.verdicts[row] == Verdict.RESTATES]
        for row in [*(self._settled.parts or ()), *copies]:
            if self.verdicts[row] == Verdict.ADDS:
                continue
            if self.known["rank"][row]:
                self._continue(row, self.known[row])
            elif not self.stated.is_dated[row] and (tail := self._tail_before(row)):
                self._continue(row, tail.receipt)

    def _continue(self, row: int, receipt: np.void) -> None:
        self.known[row] = receipt
        self._add(row, int(receipt["address"]))
        self.parts.append(row)

    def _tail_before(self, row: int) -> Tail | None:
        """The till's last receipt, if this statement is about it or has its number, and is of the same visit."""
        stated = self.stated
        if not stated.numbers[row] or self.verdicts[row] in (Verdict.ADDS, Verdict.COPIES, Verdict.TOO_OLD):
            return None
        till = int(tills_of(stated.rows[row]))
        tail = self._receipts.tail(till) or (self._receipts.tail(0) if till else None)
        if tail is None or (tail.number != stated.numbers[row] and tail.receipt["id"] != self.known["id"][row]):
            return None
        return tail if abs(int(tail.receipt["time"]) - int(stated.rows["time"][row])) <= SAME_VISIT else None

    def _now(self, tail: Tail) -> np.void | None:
        """The latest row of the tail's receipt, if that is kept in full."""
        receipt = tail.receipt
        if receipt["time"] != NO_TIME:
            rows = self._receipts.find(int(receipt["day"]), np.array([receipt["key"]]))
            receipt = next(reversed(rows[rows["id"] == receipt["id"]]), receipt)
        return receipt if receipt["address"] >= self._receipts.kept_from else None

    def _goes_on(self, row: int, tail: Tail, receipt: np.void, repeats_others: bool) -> bool:
        lines = self._statements.lines(row)
        earlier = self._lines_at(receipt["address"])
        is_alone = len(self._statements) == 1
        holds_all_again = earlier.items() <= lines.items()
        if not self.stated.is_dated[row]:  # only a list that was plainly cut shows that the number is not reused
            rank = int(receipt["rank"])
            is_own = rank in self.grew_from or bool(self._appended_to and self._appended_to(rank))
            return is_own or not (is_alone or tail.is_alone or holds_all_again)
        is_sure = bool(self.known["rank"][row]) and not self._is_doubtful[row]
        is_another = self.known["id"] == receipt["id"]
        is_another[row] = is_sure and self.known["id"][row] != receipt["id"]
        if not lines or not earlier or repeats_others or is_another.any() or (is_sure and self._is_unchanged[row]):
            return False
        if is_alone and earlier.keys() & lines.keys():
            return self._is_answered_to_add(row)
        return not (is_sure and holds_all_again)

    def _is_answered_to_add(self, row: int) -> bool:
        answers = self._settled.answers
        if SameNumber.MORE_LINES in answers:
            return True
        if SameNumber.ALL_LINES in answers:
            self._is_doubtful[row] = False
            return False
        raise self._question(
            f"it holds only {self._describe(row)}, which ended the delivery before, and repeats one of its items.",
            (SameNumber.MORE_LINES, "such lines are the rest of the receipt"),
            (SameNumber.ALL_LINES, "they are the whole receipt, sent again"),
        )

    def _repeats_others_than(self, rows: list[int]) -> bool:
        is_repeated = (self.known["rank"] != 0) & ~self._is_doubtful & (self.verdicts != Verdict.ADDS)
        is_repeated[rows] = False
        return bool(is_repeated.any())

    def _doubt_unlike_edits(self) -> None:
        """With no till, no time and no repeat to go by, an edit that keeps none of the items may be another sale."""
        changes = self._changes()
        if not self._is_arriving or not len(changes) or self._repeats_others_than(changes.tolist()):
            return
        rows, known = self.stated.rows[changes], self.known[changes]
        is_told_apart = (has_time_of_day(rows) & has_time_of_day(known)) | ((rows["till"] != 0) & (known["till"] != 0))
        for row in changes[~is_told_apart & ~self._is_doubtful[changes]].tolist():
            lines, earlier = self._statements.lines(row), self._lines_at(self.known["address"][row])
            self._is_doubtful[row] = bool(lines and earlier) and lines.keys().isdisjoint(earlier)

    def _settle_doubts(self) -> None:
        """Nobody can be asked about a delivery that is counted again. Another till is then taken for another sale."""
        doubtful = np.flatnonzero(self._is_doubtful)
        answers = self._settled.answers
        if not len(doubtful) or SameNumber.SAME_SALE in answers:
            return
        if SameNumber.ANOTHER_SALE not in answers:
            if self._is_arriving:
                raise self._question_of_doubt(doubtful)
            rows = self.stated.rows[doubtful]
            known = self.known[doubtful]
            doubtful = doubtful[(rows["store"] != known["store"]) | (rows["till"] != known["till"])]
        self.verdicts[doubtful] = Verdict.NEW
        self.known[doubtful] = 0

    def _question_of_doubt(self, doubtful: Int64s) -> Conflict:
        row = int(doubtful[0])
        then, now = int(self.known["time"][row]), int(self.stated.rows["time"][row])
        how = "other lines" if then in (now, NO_TIME) else f"the time {date_of(then)}, and now has {date_of(now)}"
        others = f" So it is with {len(doubtful) - 1:,} more." if len(doubtful) > 1 else ""
        return self._question(
            f"{self._describe(row)} was counted with {how}.{others}",
            (SameNumber.ANOTHER_SALE, "several tills share these numbers (better still, name each with push --till)"),
            (SameNumber.SAME_SALE, "it is the same sale, corrected"),
        )

    def _question(self, cause: str, *choices: tuple[SameNumber, str]) -> Conflict:
        ways = " ".join(f"If {case}, give --same-number {answer}." for answer, case in choices)
        return Conflict(
            f"{self._name}: {cause} Nothing from this delivery was counted. {ways} `mine` and `push` take that "
            "option, and the daemon remembers the answer."
        )

    def _leave_what_is_not_kept(self) -> None:
        rows = self.rows(Verdict.RESTATES, Verdict.ADDS)
        addresses = self.known["address"].copy()
        addresses[list(self.bases)] = list(self.bases.values())
        rows = rows[addresses[rows] < self._receipts.kept_from]
        if not len(rows):
            return
        is_restated = self.verdicts[rows] == Verdict.RESTATES
        sells = sold_lines(self._statements.baskets)[rows] > 0
        is_first_sale = is_restated & sells & (self.known["position"][rows] == NOT_PLACED)
        is_repeat = is_restated & self._is_unchanged[rows]
        self.verdicts[rows[is_repeat]] = Verdict.REPEATS
        self._leave_as_counted(rows[~is_repeat & ~is_first_sale])

    def _leave_as_counted(self, rows: Int64s) -> None:
        self.verdicts[rows] = Verdict.TOO_OLD
        if len(rows):
            self.notes.append(
                f"{self._name} changes {counted(len(rows), 'receipt')}, such as {self._describe(rows[0])}, whose "
                "baskets are no longer kept in full. Those stay as they were counted."
            )

    def _pass_over_format_1(self, until: int) -> None:
        stated = self.stated
        receipts = self._receipts
        is_old = stated.is_dated & (stated.rows["day"] <= until)
        if len(new := np.flatnonzero(is_old & (self.verdicts == Verdict.NEW))):
            self.verdicts[new[format_1.are_old_refunds(self._statements, stated, new, receipts)]] = Verdict.TOO_OLD
        if len(blank := np.flatnonzero(is_old & stated.rows["is_guessed"] & (self.verdicts == Verdict.NEW))):
            has_left_log = (self._is_unchanged & (self.known["address"] == 0)) | (self.verdicts == Verdict.TOO_OLD)
            self.verdicts[blank[format_1.are_among_old(stated, blank, has_left_log)]] = Verdict.TOO_OLD
        if len(changes := np.intersect1d(self._changes(), np.flatnonzero(is_old))):
            copies = changes[format_1.are_old_parts(stated, changes, self.known["key"][changes], receipts)]
            self.verdicts[copies] = Verdict.TOO_OLD
            self._is_doubtful[copies] = False

    def _new_on_forgotten_days(self) -> Int64s:
        if (span := self._receipts.forgotten_days) is None:
            return np.zeros(0, np.int64)
        days = self.stated.rows["day"]
        return np.flatnonzero(
            (self.verdicts == Verdict.NEW) & self.stated.is_dated & (span[0] <= days) & (days <= span[1])
        )

    def _leave_forgotten_days(self) -> None:
        """Old receipts that cannot be checked are skipped in a cumulative export, and refused in any other."""
        if not len(old := self._new_on_forgotten_days()):
            return
        cause = (
            f"{self._name}: {len(old):,} of its baskets, such as {self._describe(old[0])}, are older than the "
            "receipts that are still remembered, and may have been counted before."
        )
        remedy = "If they are new, send them with basketd push FILE --backfill."
        if not self.repeats:
            raise Conflict(f"{cause} Nothing from this delivery was counted. {remedy}")
        self.verdicts[old] = Verdict.TOO_OLD
        self.notes.append(f"{cause} They were skipped, as the delivery repeats other receipts too. {remedy}")

    def _lines_at(self, address: int) -> Lines:
        """None of them, if they are no longer kept."""
        if address < self._receipts.kept_from:
            return {}
        page = self._receipts.page(int(address))
        return page.statements.lines(address - page.first)

    def _describe(self, row: int) -> str:
        numbers = self._statements.baskets.receipts
        assert numbers is not None
        date = f" of {np.datetime64(int(self.stated.rows['day'][row]), 'D')}" if self.stated.is_dated[row] else ""
        return f"receipt {numbers[int(row)].as_py()!r}{date}"


def _holds_all(lines: Lines, earlier: Lines) -> bool:
    return all(item in lines and lines[item].quantity >= line.quantity for item, line in earlier.items())


def _edges(tills: Int64s) -> tuple[list[int], list[int]]:
    """Each till's first statement, and each till's last."""
    if not tills.any():
        return [0], [len(tills) - 1]
    firsts = np.unique(tills, return_index=True)[1]
    lasts = len(tills) - 1 - np.unique(tills[::-1], return_index=True)[1]
    return firsts.tolist(), lasts.tolist()
