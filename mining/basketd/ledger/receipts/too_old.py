"""Statements about receipts that are no longer kept in full, or no longer remembered, change nothing."""

import numpy as np

from basketd.errors import Conflict
from basketd.ledger.receipts.verdicts import Sifting, Verdict
from basketd.ledger.records.receipts import NOT_PLACED
from basketd.ledger.refunds.returns import sold_lines
from basketd.numeric.arrays import Int64s
from basketd.output.text import counted


def leave_what_is_not_kept(sifting: Sifting) -> None:
    rows = sifting.rows(Verdict.RESTATES, Verdict.ADDS)
    addresses = sifting.known["address"].copy()
    addresses[list(sifting.bases)] = list(sifting.bases.values())
    rows = rows[addresses[rows] < sifting.receipts.kept_from]
    if not len(rows):
        return
    is_restated = sifting.verdicts[rows] == Verdict.RESTATES
    sells = sold_lines(sifting.statements.baskets)[rows] > 0
    is_first_sale = is_restated & sells & (sifting.known["position"][rows] == NOT_PLACED)
    is_repeat = is_restated & sifting.is_unchanged[rows]
    sifting.verdicts[rows[is_repeat]] = Verdict.REPEATS
    leave_as_counted(sifting, rows[~is_repeat & ~is_first_sale])


def leave_as_counted(sifting: Sifting, rows: Int64s) -> None:
    sifting.verdicts[rows] = Verdict.TOO_OLD
    if len(rows):
        sifting.notes.append(
            f"{sifting.place.name} changes {counted(len(rows), 'receipt')}, such as {sifting.in_words(rows[0])}, whose "
            "baskets are no longer kept in full. Those stay as they were counted."
        )


def new_on_forgotten_days(sifting: Sifting) -> Int64s:
    if (span := sifting.receipts.forgotten_days) is None:
        return np.zeros(0, np.int64)
    days = sifting.stated.rows["day"]
    return np.flatnonzero(
        (sifting.verdicts == Verdict.NEW) & sifting.stated.is_dated & (span[0] <= days) & (days <= span[1])
    )


def leave_forgotten_days(sifting: Sifting) -> None:
    """Old receipts that cannot be checked are skipped in a cumulative export, and refused in any other."""
    if not len(old := new_on_forgotten_days(sifting)):
        return
    cause = (
        f"{sifting.place.name}: {len(old):,} of its baskets, such as {sifting.in_words(old[0])}, are older than the "
        "receipts that are still remembered, and may have been counted before."
    )
    remedy = "If they are new, send them with basketd push FILE --backfill."
    if not sifting.repeats:
        raise Conflict(f"{cause} Nothing from this delivery was counted. {remedy}")
    sifting.verdicts[old] = Verdict.TOO_OLD
    sifting.notes.append(f"{cause} They were skipped, as the delivery repeats other receipts too. {remedy}")
