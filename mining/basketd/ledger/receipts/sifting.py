"""The steps that give each statement of a delivery its verdict. docs/counting.md states the rule."""

import numpy as np

from basketd.ledger.receipts import doubts, format_1, overlaps, parts, tails, too_old
from basketd.ledger.receipts.verdicts import Sifting, Verdict
from basketd.numeric.arrays import Bools


def sift(sifting: Sifting, corrections: Bools | None) -> None:
    """`corrections` marks the statements that are known to be about receipts which came before."""
    if len(sifting.history):
        _compare(sifting)
        parts.add_new_bytes(sifting)
    if sifting.receipts.format_1_until is not None:
        format_1.pass_over_repeats(sifting, sifting.receipts.format_1_until)
    if sifting.settled.sessions and sifting.is_arriving:
        parts.continue_sessions(sifting, sifting.settled.sessions)
    else:
        if len(sifting.history):
            parts.pass_over_copies(sifting)
            parts.add_refunds_of_own_number(sifting)
            overlaps.fit_in(sifting, overlaps.cut_at_midnight(sifting))
            overlaps.fit_in(sifting, overlaps.cut_at_the_start(sifting))
            overlaps.pass_over_cut_receipts(sifting)
        tails.continue_tails(sifting)
    if len(sifting.history):
        doubts.doubt_unlike_edits(sifting)
        tails.continue_open_receipts(sifting)
        doubts.settle_doubts(sifting)
        too_old.leave_what_is_not_kept(sifting)
    if sifting.place.own_till_only:
        doubts.refuse_changes_beyond_own_till(sifting)
    if corrections is not None:
        too_old.leave_as_counted(
            sifting, np.intersect1d(too_old.new_on_forgotten_days(sifting), np.flatnonzero(corrections))
        )
    if sifting.is_arriving and not sifting.place.backfill:
        too_old.leave_forgotten_days(sifting)


def _compare(sifting: Sifting) -> None:
    """A column that an export lacks is no edit. One that it gains restates the receipt, with the same lines."""
    rows = sifting.stated.rows
    known = sifting.known
    is_known = known["rank"] != 0
    sifting.is_unchanged = is_known & ((rows["lines"] ^ known["lines"]) & sifting.compared == 0)
    for column, bits in (("counts", sifting.compared), ("customer", -1)):
        is_unknown = (rows[column] == 0) | (known[column] == 0)
        sifting.is_unchanged &= is_unknown | ((rows[column] ^ known[column]) & bits == 0)
    says_more = sifting.says_more() | sifting.has_new("counts") | sifting.has_new("customer")
    sifting.verdicts[is_known] = Verdict.RESTATES
    sifting.verdicts[sifting.is_unchanged & ~says_more] = Verdict.REPEATS
