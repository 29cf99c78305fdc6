"""The ids under which format 1 may have counted a receipt. It had no stores or tills."""

from itertools import permutations

import numpy as np

from basketd.ledger.receipts.matching import Probes
from basketd.ledger.records import fingerprints
from basketd.ledger.records.receipts import NO_DAY, Described
from basketd.ledger.records.statements import Statements


def old_ids(statements: Statements, stated: Described, until: int | None) -> list[Probes]:
    """The ids that --columns basket=A+B made: as it is set now, and the number with its store or till in any order.

    A blank date stayed blank then, so such a receipt is also looked for among those of no day.
    """
    if until is None:
        return []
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
