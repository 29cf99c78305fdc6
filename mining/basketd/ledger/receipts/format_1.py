"""Knowing again what format 1 counted. It had no stores or tills, and knew a refund by its line alone."""

from itertools import permutations

import numpy as np

from basketd.ledger.receipts.matching import Probes, look_up
from basketd.ledger.records import fingerprints
from basketd.ledger.records.receipts import NO_DAY, Described
from basketd.ledger.records.statements import Statements
from basketd.ledger.records.storage import Receipts
from basketd.numeric.arrays import Bools, Int64s, owners_of


def old_ids(statements: Statements, stated: Described, until: int) -> list[Probes]:
    """The ids that --columns basket=A+B made: as it is set now, and the number with its store or till in any order.

    A blank date stayed blank then, so such a receipt is also looked for among those of no day.
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    baskets = statements.baskets
    rows = np.flatnonzero(stated.is_dated & (stated.rows["day"] <= until))
    if not len(rows) or baskets.receipts is None:
        return []
    places = [
        pa.array([*labels.texts, ""]).take(labels.codes[rows] % (len(labels.texts) + 1))
        for labels in (baskets.stores, baskets.tills)
        if labels
    ]
    numbers = baskets.receipts.take(rows).cast(pa.string())
    choices = [[place] for place in places] + [places] * (len(places) > 1)
    ids = [pc.binary_join_element_wise(*parts, "+") for each in choices for parts in permutations([numbers, *each])]
    if pc.any(pc.starts_with(numbers, "0")).as_py():  # its numbers kept their leading zeros
        ids.append(numbers)
    if statements.joined_ids is not None:
        ids.append(statements.joined_ids.take(rows))
    days = stated.rows["day"][rows]
    hashes = [fingerprints.of_numbers(each, len(rows)) for each in ids]
    probes = [Probes(rows, days, fingerprints.combine(days, each)) for each in hashes]
    if len(blank := np.flatnonzero(stated.rows["is_guessed"][rows])):
        no_days = np.full(len(blank), NO_DAY)
        for each in (stated.numbers[rows], *hashes):
            probes.append(Probes(rows[blank], no_days, fingerprints.combine(no_days, each[blank])))
    return probes


def are_among_old(stated: Described, rows: Int64s, is_old: Bools) -> Bools:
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


def are_old_refunds(statements: Statements, stated: Described, rows: Int64s, receipts: Receipts) -> Bools:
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


def are_old_parts(stated: Described, rows: Int64s, known_keys: Int64s, receipts: Receipts) -> Bools:
    """Which of these statements are one part of a receipt that came in several files."""
    keys = fingerprints.combine(known_keys, stated.rows["lines"][rows])
    return np.isin(keys, look_up(receipts, stated.rows["day"][rows], keys)["key"])
