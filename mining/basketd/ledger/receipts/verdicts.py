"""What each statement of a delivery does to its receipt."""

from enum import IntEnum

import numpy as np

from basketd.errors import Conflict
from basketd.ledger.receipts.format_1_ids import old_ids
from basketd.ledger.receipts.matching import SAME_MOMENT, match
from basketd.ledger.records import fingerprints
from basketd.ledger.records.receipts import describe, ends_of, tills_of
from basketd.ledger.records.statements import Lines, Settled, Statements, StreamPlace
from basketd.ledger.records.storage import Receipts
from basketd.numeric.arrays import Bools, Int64s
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
    """A delivery's statements, each with its verdict so far and the row of the known receipt that it is about.

    The steps of `sifting.sift` change these. They look at statements one by one only where a receipt is known.
    """

    def __init__(
        self,
        statements: Statements,
        receipts: Receipts,
        settled: Settled,
        place: StreamPlace,
    ) -> None:
        self.stated = stated = describe(statements)
        self.notes: list[str] = []
        self.bases: dict[int, int] = {}  # for each statement that adds lines, the address of those that it adds to
        self.parts: list[int] = []  # those among them that continue a receipt of another file
        self.grew_from = list(settled.grew_from)  # with those earlier parts of a journal that matter here
        self.statements = statements
        self.receipts = receipts
        self.settled = settled
        self.place = place
        self.compared = fingerprints.ITEMS_HALF if settled.repriced else -1
        self.is_arriving = settled.parts is None
        self.known, self.is_doubtful, self.history = match(
            stated,
            receipts,
            self.compared,
            old_ids(statements, stated, receipts.format_1_until),
            numbers_are_shared=SameNumber.ANOTHER_SALE in settled.answers,
        )
        self.verdicts = np.full(len(statements), Verdict.NEW, np.int8)
        self.is_unchanged = np.zeros(len(statements), np.bool_)
        self.first_rows, self.last_rows = _edges(tills_of(stated.rows))
        self.is_newest_first = any(map(self._runs_back, self.first_rows, self.last_rows))

    def _runs_back(self, first: int, last: int) -> bool:
        """Whether a till's receipts go back in time, or by their numbers if they all have one time."""
        rows = self.stated.rows
        numbers = self.statements.baskets.receipts
        if first == last or numbers is None or rows["time"][first] < rows["time"][last]:
            return False
        if not (self.stated.is_dated[first] and self.stated.is_dated[last]):
            return False
        if rows["time"][first] > rows["time"][last]:
            return True
        top, bottom = numbers[first].as_py(), numbers[last].as_py()
        return (len(top), top) > (len(bottom), bottom)

    def rows(self, *verdicts: Verdict) -> Int64s:
        is_wanted = np.zeros(len(Verdict), np.bool_)
        is_wanted[list(verdicts)] = True
        return np.flatnonzero(is_wanted[self.verdicts])

    @property
    def repeats(self) -> int:
        restated = self.rows(Verdict.RESTATES)
        unchanged = int(np.count_nonzero(self.is_unchanged[restated]))
        return len(self.rows(Verdict.REPEATS, Verdict.COPIES, Verdict.TOO_OLD)) + unchanged

    def says_more(self) -> Bools:
        """Which statements have a store, till or time that their receipt lacked."""
        rows = self.stated.rows
        lacks_time = (self.known["time"] == NO_TIME) | (self.known["is_guessed"] & ~rows["is_guessed"])
        return np.asarray(self.has_new("store") | self.has_new("till") | lacks_time)

    def has_new(self, column: str) -> Bools:
        return np.asarray((self.stated.rows[column] != 0) & (self.known[column] == 0))

    def changes(self) -> Int64s:
        """The statements that are still taken to change a known receipt, or that may be another sale."""
        is_open = (self.verdicts == Verdict.RESTATES) | (self.verdicts == Verdict.REPEATS)
        return np.flatnonzero(is_open & (self.is_doubtful | ~self.is_unchanged))

    def is_later(self, row: int) -> bool:
        """Whether it begins after its receipt's last line. A spreadsheet may have dropped that one's seconds."""
        stated = self.stated.rows[row]
        known = self.known[row]
        if stated["is_guessed"] or known["is_guessed"] or known["time"] == NO_TIME:
            return False
        end = int(ends_of(known))
        return bool(stated["time"] > (end if end % SAME_MOMENT else end + SAME_MOMENT - 1))

    def both_lines(self, row: int) -> tuple[Lines, Lines]:
        """Those of a statement, and those that its receipt has so far, if they are still kept."""
        address = int(self.known["address"][row])
        if address < self.receipts.kept_from:
            return self.statements.lines(row), {}
        page = self.receipts.page(address)
        return self.statements.lines(row), page.statements.lines(address - page.first)

    def decide(self, rows: int | Int64s | list[int], verdict: Verdict) -> None:
        self.verdicts[rows] = verdict
        self.is_doubtful[rows] = False

    def ask_whether_to_add(self, cause: str, case: str = "such lines are the rest of the receipt") -> bool:
        """The operator's answer. Nobody can be asked about a delivery that is counted again."""
        answers = self.settled.answers
        if self.is_arriving and answers.isdisjoint([SameNumber.MORE_LINES, SameNumber.ALL_LINES]):
            raise self.question(
                cause,
                (SameNumber.MORE_LINES, case),
                (SameNumber.ALL_LINES, "they are the whole receipt, sent again"),
            )
        return SameNumber.MORE_LINES in answers

    def add_to(self, row: int, base: int) -> None:
        self.decide(row, Verdict.ADDS)
        self.bases[row] = base

    def go_on(self, row: int) -> None:
        self.add_to(row, int(self.known["address"][row]))
        self.parts.append(row)

    def repeats_others_than(self, rows: list[int]) -> bool:
        is_repeated = (self.known["rank"] != 0) & ~self.is_doubtful & (self.verdicts != Verdict.ADDS)
        is_repeated[rows] = False
        return bool(is_repeated.any())

    def question(self, cause: str, *choices: tuple[SameNumber, str]) -> Conflict:
        ways = " ".join(f"If {case}, give --same-number {answer}." for answer, case in choices)
        return Conflict(
            f"{self.place.name}: {cause} Nothing from this delivery was counted. {ways} `mine` and `push` take that "
            "option, and the daemon remembers the answer."
        )

    def in_words(self, row: int) -> str:
        numbers = self.statements.baskets.receipts
        assert numbers is not None
        date = f" of {np.datetime64(int(self.stated.rows['day'][row]), 'D')}" if self.stated.is_dated[row] else ""
        return f"receipt {numbers[int(row)].as_py()!r}{date}"


def share_no_item(lines: Lines, earlier: Lines) -> bool:
    return bool(lines and earlier) and lines.keys().isdisjoint(earlier)


def holds_all(lines: Lines, earlier: Lines) -> bool:
    return all(item in lines and lines[item].quantity >= line.quantity for item, line in earlier.items())


def _edges(tills: Int64s) -> tuple[list[int], list[int]]:
    """Each till's first statement, and each till's last."""
    if not tills.any():
        return [0], [len(tills) - 1]
    order = np.argsort(tills)
    ordered = tills[order]
    starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))
    return np.minimum.reduceat(order, starts).tolist(), np.maximum.reduceat(order, starts).tolist()
