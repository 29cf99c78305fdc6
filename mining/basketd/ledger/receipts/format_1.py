"""Repeats of what format 1 counted, where it kept no receipt to match: refunds, parts and blank dates."""

import numpy as np

from basketd.ledger.receipts.matching import look_up
from basketd.ledger.receipts.verdicts import Sifting, Verdict
from basketd.ledger.records import fingerprints
from basketd.ledger.records.receipts import Described
from basketd.ledger.records.statements import Statements
from basketd.ledger.records.storage import Receipts
from basketd.numeric.arrays import Bools, Int64s, owners_of


def pass_over_repeats(sifting: Sifting, until: int) -> None:
    stated = sifting.stated
    receipts = sifting.receipts
    is_old = stated.is_dated & (stated.rows["day"] <= until)
    if len(new := np.flatnonzero(is_old & (sifting.verdicts == Verdict.NEW))):
        sifting.verdicts[new[_are_old_refunds(sifting.statements, stated, new, receipts)]] = Verdict.TOO_OLD
    if len(blank := np.flatnonzero(is_old & stated.rows["is_guessed"] & (sifting.verdicts == Verdict.NEW))):
        has_left_log = (sifting.is_unchanged & (sifting.known["address"] == 0)) | (sifting.verdicts == Verdict.TOO_OLD)
        sifting.verdicts[blank[_are_among_old(stated, blank, has_left_log)]] = Verdict.TOO_OLD
    if len(changes := np.intersect1d(sifting.changes(), np.flatnonzero(is_old))):
        copies = changes[_are_old_parts(stated, changes, sifting.known["key"][changes], receipts)]
        sifting.decide(copies, Verdict.TOO_OLD)


def _are_among_old(stated: Described, rows: Int64s, is_old: Bools) -> Bools:
    """Which of these statements with blank dates have only old ones for their nearest dated neighbours.

    Format 1 remembered such a receipt in its log alone. Beyond that, the receipts that it came with show it.
    """
    dated = np.flatnonzero(~stated.rows["is_guessed"])
    if not len(dated):
        return np.zeros(len(rows), np.bool_)
    following = dated.searchsorted(rows)
    before = dated.take(following - 1, mode="clip")
    after = dated.take(following, mode="clip")
    return np.asarray(is_old[before] & is_old[after])


def _are_old_refunds(statements: Statements, stated: Described, rows: Int64s, receipts: Receipts) -> Bools:
    """Which of these statements hold only refund lines that were tallied then."""
    baskets = statements.baskets.take(rows)
    sizes = np.diff(baskets.offsets)
    if baskets.quantities is None:
        return np.zeros(len(rows), np.bool_)
    lines = np.flatnonzero(baskets.quantities.steps <= 0)
    owners = owners_of(baskets.offsets)[lines]
    what = fingerprints.combine(statements.id_hashes[baskets.items[lines]], baskets.utilities[lines])
    keys = fingerprints.combine(what, stated.rows["time"][rows[owners]])
    is_old = np.isin(keys, look_up(receipts, stated.rows["day"][rows[owners]], keys)["key"])
    return np.asarray((np.bincount(owners[is_old], minlength=len(rows)) == sizes) & (sizes > 0))


def _are_old_parts(stated: Described, rows: Int64s, known_keys: Int64s, receipts: Receipts) -> Bools:
    """Which of these statements are one part of a receipt that came in several files."""
    keys = fingerprints.combine(known_keys, stated.rows["lines"][rows])
    return np.isin(keys, look_up(receipts, stated.rows["day"][rows], keys)["key"])
