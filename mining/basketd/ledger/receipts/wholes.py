"""A receipt that came in parts is also written down whole, so that one statement always holds all its lines."""

from dataclasses import replace

import numpy as np

from basketd.ledger.records.statements import Statements, added_up, baskets_of
from basketd.sales.baskets import NO_TIME


def wholes_of(bases: Statements, parts: Statements) -> Statements:
    """Each of the parts, added to the base in the same row."""
    both = Statements.joined([bases, parts])
    first = np.arange(len(parts))
    second = first + len(parts)
    lines = baskets_of([added_up(bases.lines(row), parts.lines(row)) for row in range(len(parts))])
    times = both.baskets.times
    spans = None
    if times is not None:
        ends = times if both.spans is None else times + both.spans
        times = np.minimum(times[first], times[second])
        spans = np.where(times == NO_TIME, 0, np.maximum(ends[first], ends[second]) - times).astype(np.int32)
    customers = both.baskets.customers
    has_quantities = both.baskets.quantities is not None or len(lines.items) < len(both.baskets.items)
    baskets = replace(
        parts.baskets,
        ids=lines.ids,
        offsets=lines.offsets,
        items=lines.items,
        utilities=lines.utilities,
        quantities=lines.quantities if has_quantities else None,
        times=times,
        customers=None if customers is None else np.where(customers[second], customers[second], customers[first]),
    )
    given_back = None
    if both.given_back is not None:
        sums = []
        for row in range(len(parts)):
            earlier = bases.given_back_by_item(row)
            later = parts.given_back_by_item(row)
            sums += [earlier[item] + later[item] for item in bases.lines(row) | parts.lines(row)]
        given_back = np.array(sums, np.int64)
    named = both.named and both.named.take(second).fill_null(both.named.take(first))
    return replace(parts, baskets=baskets, named=named, given_back=given_back, spans=spans)
