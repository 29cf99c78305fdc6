"""Sales apart from what was returned or cancelled, and the tally of refunds."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from basketd.ledger.records.statements import Lines, Statements, without_lines
from basketd.numeric.arrays import Array, Bools, Int64s, offsets_of
from basketd.sales.baskets import NO_TIME, RETURN, Baskets, Delivery
from basketd.sales.joining import joined_tables


def _unsold(baskets: Baskets) -> tuple[Int64s, Int64s]:
    """The lines with a quantity of zero or less, and the basket of each."""
    lines = np.zeros(0, np.int64) if baskets.quantities is None else np.flatnonzero(baskets.quantities.steps <= 0)
    return lines, baskets.offsets.searchsorted(lines, "right") - 1


def sold_lines(baskets: Baskets) -> Int64s:
    """How many of each basket's lines are sales."""
    sizes = np.diff(baskets.offsets)
    np.subtract.at(sizes, _unsold(baskets)[1], 1)
    return sizes


def sales_in(baskets: Baskets, rows: Int64s) -> Baskets:
    """The sold lines of these baskets, which are in rising order. If that is all of them, nothing is copied."""
    unsold = _unsold(baskets)[0]
    if len(rows) == len(baskets) and not len(unsold):
        return baskets
    is_chosen = np.zeros(len(baskets), np.bool_)
    is_chosen[rows] = True
    is_sold = np.repeat(is_chosen, np.diff(baskets.offsets))
    is_sold[unsold] = False
    return replace(
        without_lines(baskets, rows),
        offsets=offsets_of(sold_lines(baskets)[rows]),
        items=baskets.items[is_sold],
        utilities=baskets.utilities[is_sold],
        quantities=None if baskets.quantities is None else baskets.quantities.take(is_sold),
    )


def _is_return(quantities: Array | int, utilities: Array | int) -> Bools:
    """Money that was paid on a line of quantity 0 is no sale, but nothing came back either."""
    return np.asarray((quantities < 0) | ((quantities == 0) & (utilities <= 0)))


def _returns_in(baskets: Baskets, given_back: Int64s | None) -> tuple[Array, Int64s]:
    """A RETURN row for each line that gives something back, and the basket of each.

    A refund line has yet to find its sale. Money that was `given_back` on a sale's own row is off that sale already.
    """
    lines, owners = _unsold(baskets)
    if baskets.quantities is not None and len(lines):
        is_return = _is_return(baskets.quantities.steps[lines], baskets.utilities[lines])
        lines = lines[is_return]
        owners = owners[is_return]
    unmatched = utilities = baskets.utilities[lines]
    if given_back is not None:
        refund_lines = lines
        lines = np.union1d(refund_lines, np.flatnonzero(given_back))
        owners = baskets.offsets.searchsorted(lines, "right") - 1
        unmatched = baskets.utilities[lines] * np.isin(lines, refund_lines)
        utilities = unmatched - given_back[lines]
    returns = np.zeros(len(lines), RETURN)
    returns["item"] = baskets.items[lines]
    returns["utility"] = utilities
    returns["unmatched"] = unmatched
    returns["lines"] = 1
    for name, labels in (("store", baskets.stores), ("till", baskets.tills)):
        returns[name] = labels.take(owners).hashes() if labels and len(lines) else 0
    return returns, owners


def set_returns_aside(delivery: Delivery) -> Delivery:
    """Move lines with a quantity of zero or less to `returns`, and drop the baskets that are then empty."""
    baskets = delivery.baskets
    if (
        baskets.quantities is None
        and delivery.given_back is None
        and (baskets.offsets[1:] > baskets.offsets[:-1]).all()
    ):
        return delivery
    returns, owners = _returns_in(baskets, delivery.given_back)
    returns["time"] = NO_TIME if baskets.times is None else baskets.times[owners]
    kept = np.flatnonzero(sold_lines(baskets))
    return replace(
        delivery,
        baskets=sales_in(baskets, kept),
        returns=returns,
        emptied=int(np.count_nonzero(np.diff(baskets.offsets))) - len(kept),
        customers=delivery.customers and delivery.customers.take(kept),
        refunded_receipts=None,
        given_back=None,
        joined_ids=None,
        guessed_times=None if delivery.guessed_times is None else delivery.guessed_times[kept],
    )


class Origin(NamedTuple):
    """When and where a refund was made."""

    time: int
    home: int
    store: int
    till: int


class RefundTally:
    """What one delivery changes in the tally of refunds. Its `ids` are the given ones, and any others that it needs."""

    def __init__(self, ids: list[str]) -> None:
        self.ids = ids
        self._stated = np.zeros(0, RETURN)
        self._corrections: list[tuple[str, int, int, int, Origin]] = []  # item, utility, unmatched, lines

    def add(self, statements: Statements, rows: Int64s, homes: Int64s, times: Int64s) -> None:
        """The refund lines of these statements, which are in rising order and each have a home and a time."""
        returns, owners = _returns_in(statements.baskets, statements.given_back)
        if len(returns):
            is_chosen = np.isin(owners, rows)
            chosen = rows.searchsorted(owners[is_chosen])
            self._stated = returns[is_chosen]
            self._stated["home"] = homes[chosen]
            self._stated["time"] = times[chosen]

    def withdraw(self, lines: Lines, given_back: Counter[str], origin: Origin) -> None:
        """The refund lines of a statement that no longer stands."""
        for item, (quantity, utility) in lines.items():
            if _is_return(quantity, utility):
                self._corrections.append((item, given_back[item] - utility, -utility, -1, origin))
            elif given_back[item]:
                self._corrections.append((item, given_back[item], 0, -1, origin))

    def match(self, item: str, money: int, origin: Origin) -> None:
        """So much of a refund has found its sale."""
        self._corrections.append((item, 0, -money, 0, origin))

    def rows(self) -> Array:
        """One for each item and origin whose figures change."""
        if not self._corrections:
            return self._stated
        positions = {item: position for position, item in enumerate(self.ids)}
        corrections = [
            (positions.setdefault(item, len(positions)), utility, time, unmatched, lines, *place)
            for item, utility, unmatched, lines, (time, *place) in self._corrections
        ]
        self.ids = list(positions)
        rows = joined_tables([self._stated, np.array(corrections, RETURN)], RETURN)
        rows = rows[np.lexsort([rows[name] for name in ("item", *Origin._fields)])]
        is_next = np.any([np.diff(rows[name]) for name in ("item", *Origin._fields)], axis=0)
        starts = np.flatnonzero(np.concatenate([[True], is_next]))
        sums = rows[starts]
        for name in ("utility", "unmatched", "lines"):
            sums[name] = np.add.reduceat(rows[name], starts)
        changes: Array = sums[(sums["utility"] != 0) | (sums["unmatched"] != 0) | (sums["lines"] != 0)]
        return changes
