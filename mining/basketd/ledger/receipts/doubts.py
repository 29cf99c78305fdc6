"""A known number may be another sale's. The operator's answer decides, and without one the delivery is refused."""

import numpy as np

from basketd.errors import Conflict
from basketd.ledger.receipts import overlaps
from basketd.ledger.receipts.matching import are_of_one_till, has_time_of_day
from basketd.ledger.receipts.verdicts import Sifting, Verdict, share_no_item
from basketd.numeric.arrays import Int64s
from basketd.output.text import date_of
from basketd.sales.baskets import NO_TIME
from basketd.settings.reading import SameNumber


def doubt_unlike_edits(sifting: Sifting) -> None:
    """With no till and no time to go by, edits that keep none of the items may be other sales, unless more repeat."""
    changes = sifting.changes()
    if not sifting.is_arriving or not len(changes):
        return
    rows = sifting.stated.rows[changes]
    known = sifting.known[changes]
    is_told_apart = (has_time_of_day(rows) & has_time_of_day(known)) | are_of_one_till(rows, known)
    edits = changes[~is_told_apart & ~sifting.is_doubtful[changes]].tolist()
    unlike = [row for row in edits if share_no_item(*sifting.both_lines(row))]
    sifting.is_doubtful[unlike] = len(unlike) >= np.count_nonzero(sifting.is_unchanged & ~sifting.is_doubtful)


def settle_doubts(sifting: Sifting) -> None:
    """Nobody can be asked about a delivery that is counted again. Another till is then taken for another sale."""
    doubtful = np.flatnonzero(sifting.is_doubtful)
    answers = sifting.settled.answers
    if not len(doubtful) or SameNumber.SAME_SALE in answers:
        return
    if SameNumber.OPEN_TAB in answers:
        overlaps.fit_in(sifting, doubtful)
        return
    if SameNumber.ANOTHER_SALE not in answers:
        if sifting.is_arriving:
            raise question_of_doubt(sifting, doubtful)
        rows = sifting.stated.rows[doubtful]
        known = sifting.known[doubtful]
        doubtful = doubtful[(rows["store"] != known["store"]) | (rows["till"] != known["till"])]
    sifting.verdicts[doubtful] = Verdict.NEW
    sifting.known[doubtful] = 0


def question_of_doubt(sifting: Sifting, doubtful: Int64s) -> Conflict:
    row = int(doubtful[0])
    then, now = int(sifting.known["time"][row]), int(sifting.stated.rows["time"][row])
    how = "other lines" if then in (now, NO_TIME) else f"the time {date_of(then)}, and now has {date_of(now)}"
    others = f" So it is with {len(doubtful) - 1:,} more." if len(doubtful) > 1 else ""
    return sifting.question(
        f"{sifting.in_words(row)} was counted with {how}.{others}",
        (SameNumber.ANOTHER_SALE, "several tills share these numbers (better still, name each with push --till)"),
        (SameNumber.SAME_SALE, "it is the same sale, corrected"),
        (SameNumber.OPEN_TAB, "receipts stay open, and get more lines later"),
    )


def refuse_changes_beyond_own_till(sifting: Sifting) -> None:
    """A receipt that names no till may be anybody's, so a sender that speaks for one till may only repeat it."""
    rows = np.union1d(sifting.changes(), sifting.rows(Verdict.ADDS))
    if len(rows := rows[sifting.known["till"][rows] == 0]):
        raise Conflict(
            f"{sifting.place.name} would change {sifting.in_words(rows[0])}, which was counted without a till. The "
            "token of a till changes only its own receipts. Nothing from this delivery was counted. Send it once on "
            "the daemon's own machine, with basketd push FILE --till NAME."
        )
