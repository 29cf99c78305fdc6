"""The table of watched products and bundles. Every array has a column for each of them.

Time is measured in *exposure*: baskets, each weighted by how likely its size, hour and weekday make a sale. An average
basket weighs 1, so a subject's sales for each unit of exposure, its *level*, is its share of baskets.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from basketd.limits import WATCHED_SET_ITEMS
from basketd.numeric.arrays import Array, Int32s

SIZES = 11  # classes of baskets by their items: 0, 1, 2, up to 4, up to 8 and so on, and more than 256
HOURS = 24
WEEKDAYS = 7
WEEKS = 9  # the present one, and eight before it
NONE = -1


class State(IntEnum):
    USUAL = 0
    FALLEN = 1
    SURGING = 2


SUBJECT = np.dtype(
    [
        ("state", "<i4"),
        ("weeks_in_state", "<i4"),
        ("watched_since", "<i8"),
        ("is_ready", "<i4"),  # it has been watched for long enough
        ("is_chosen", "<i4"),  # by the operator
        ("pair_slot", "<i4"),  # its row in the counts of pairs
        ("next_set", "<i4"),  # from a product, a chain of the sets that begin with it
        ("last_basket", "<i8"),
        ("last_sale", "<i8"),
        ("calm_since", "<i8"),  # the end of its last fall or surge
        ("till", "<i4"),  # of its last sale
        ("sales_at_till", "<i4"),  # in a row
        ("values", "<i4"),  # how many lines `value` is the mean of
        ("value", "<f8"),
        ("usual_level", "<f8"),
        ("low_level", "<f8"),
        ("high_level", "<f8"),
        ("evidence_needed", "<f8"),  # for a fall or a surge. It is infinite while too little is known
        ("longest_gap", "<f8"),  # the gap that gives that much
        # A CUSUM of the evidence for leaving the state: for a surge, for a recovery, or for the end of a surge.
        ("score", "<f8"),
        ("per_sale", "<f8"),
        ("per_exposure", "<f8"),
        ("threshold", "<f8"),
        # The fall or surge that is open, or the surge that the score suggests. The gap is not in it yet.
        ("run_since", "<i8"),
        ("run_sales", "<i8"),
        ("run_exposure", "<f8"),
    ]
)


class Subjects(NamedTuple):
    rows: Array  # SUBJECT
    members: Int32s  # its items, and then NONE
    gap: Array  # exposure since the last sale
    longest_gap: Array  # that of its row, or infinite while it is fallen
    learning: Array  # 1, or 0 while it is fallen: an empty shelf says nothing about demand
    step_sales: Int32s

    size_weight: Array
    hour_weight: Array
    weekday_weight: Array

    size_sales: Array  # by the class of the rest of the basket
    size_baskets: Array
    hour_sales: Array
    hour_exposure: Array
    weekday_sales: Array
    weekday_exposure: Array
    week_sales: Array  # the present week comes first
    week_exposure: Array


def new_subjects(members: list[tuple[int, ...]], now: int) -> Subjects:
    count = len(members)

    def filled(value: float, *cells: int) -> Array:
        return np.full((*cells, count), value, np.float32)

    rows = np.zeros(count, SUBJECT)
    rows["watched_since"] = rows["last_sale"] = rows["calm_since"] = now
    rows["pair_slot"] = rows["last_basket"] = NONE
    rows["threshold"] = np.inf
    table = np.full((WATCHED_SET_ITEMS, count), NONE, np.int32)
    for column, items in enumerate(members):
        table[: len(items), column] = items
    return Subjects(
        rows=rows,
        members=table,
        gap=filled(0),
        longest_gap=filled(np.inf),
        learning=filled(1),
        step_sales=np.zeros(count, np.int32),
        size_weight=filled(1, SIZES),
        hour_weight=filled(1, HOURS),
        weekday_weight=filled(1, WEEKDAYS),
        size_sales=filled(0, SIZES),
        size_baskets=filled(0, SIZES),
        hour_sales=filled(0, HOURS),
        hour_exposure=filled(0, HOURS),
        weekday_sales=filled(0, WEEKDAYS),
        weekday_exposure=filled(0, WEEKDAYS),
        week_sales=filled(0, WEEKS),
        week_exposure=filled(0, WEEKS),
    )


def regrouped(subjects: Subjects, keep: Array, added: Subjects) -> Subjects:
    """The subjects to keep, and then the added ones."""
    pairs = zip(subjects, added, strict=True)
    return Subjects(*(np.concatenate([old.compress(keep, axis=-1), new], axis=-1) for old, new in pairs))
