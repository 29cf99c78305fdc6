"""The kernel that weighs baskets against every watched product and bundle.

Baskets are judged in *steps*: up to 16 of them, of one hour. A line then costs a few additions, and the exposure of
all subjects is added once for the step, in loops that vectorise. Steps take no notice of where batches end.
"""

from typing import NamedTuple

import numpy as np

from basketd.analysis.alerts.findings import EARLIEST_REAL_TIME
from basketd.analysis.alerts.order import Sales
from basketd.analysis.alerts.subjects import HOURS, NONE, SIZES, WEEKDAYS, State, Subjects
from basketd.numeric.arrays import Array, Cells, Int32s, Int64s
from basketd.numeric.jit import kernel, step
from basketd.settings.mining import HOUR

STEP_BASKETS = 16
LARGEST_PAIRED = 32  # items of a basket whose pairs are counted
REMEMBERED_VALUES = 64
USUAL = int(State.USUAL)

PROGRESS = np.dtype(
    [
        ("baskets", "<i8"),
        ("time", "<i8"),  # of the last basket
        ("step_baskets", "<i8"),
        ("paired_lines", "<i8"),  # of the baskets whose pairs were counted
        ("paired_pairs", "<i8"),  # ordered pairs of those lines
    ]
)


class Tallies(NamedTuple):
    """What is counted of the baskets themselves."""

    progress: Array  # one PROGRESS
    step_sizes: Int64s  # the baskets of this step, by class
    new_sizes: Int64s  # those since the last fit
    pairs: Int32s  # this week's baskets for each two `pair_slot`s, in either order


class Scratch(NamedTuple):
    """By item code. Between calls, every item has the row NONE."""

    row_of: Int32s
    utility: Int64s  # in the present basket


@kernel
def judge(subjects: Subjects, tallies: Tallies, scratch: Scratch, sales: Sales, baskets: Int64s, start: int) -> int:
    """Take `baskets` from `start` on, and stop before one if a subject must change state. Returns how far it got."""
    progress = tallies.progress[0]
    exposure = np.empty(len(subjects.gap), np.float32)
    slots = np.empty(LARGEST_PAIRED, np.int32)
    _index_products(subjects.members, scratch.row_of, True)
    position = start
    while position < len(baskets):
        time = sales.times[baskets[position]]
        is_full = progress.step_baskets == STEP_BASKETS
        if is_full or (progress.step_baskets > 0 and _hour_of(time) != _hour_of(progress.time)):
            _expose(subjects, tallies.step_sizes, progress.time, exposure)
            progress.step_baskets = 0
            if _weigh_step(subjects, progress.time, exposure):
                break
        _count_basket(subjects, tallies, scratch, sales, baskets[position], slots)
        position += 1
    _index_products(subjects.members, scratch.row_of, False)
    return position


@step
def _index_products(members: Int32s, row_of: Int32s, is_on: bool) -> None:
    for row in range(members.shape[1]):
        if members[1, row] == NONE:
            row_of[members[0, row]] = row if is_on else NONE


@step
def _hour_of(time: int) -> int:
    """Since 1970. Made-up times have no hours or weekdays."""
    return time // HOUR if time >= EARLIEST_REAL_TIME else 0


@step
def _size_class(items: int) -> int:
    size_class = min(items, 1)
    while size_class < SIZES - 1 and 2 * items > 1 << size_class:
        size_class += 1
    return size_class


@step
def _count_basket(
    subjects: Subjects, tallies: Tallies, scratch: Scratch, sales: Sales, basket: int, slots: Int32s
) -> None:
    progress = tallies.progress[0]
    first = sales.offsets[basket]
    size = sales.offsets[basket + 1] - first
    progress.baskets += 1
    progress.step_baskets += 1
    progress.time = sales.times[basket]
    tallies.step_sizes[_size_class(size)] += 1
    tallies.new_sizes[_size_class(size)] += 1
    rest = _size_class(size - 1)
    till = sales.tills[basket]
    paired = 0
    may_hold_sets = False
    for line in range(first, first + size):
        row = scratch.row_of[sales.items[line]]
        if row != NONE:
            subject = subjects.rows[row]
            subject.last_basket = progress.baskets
            scratch.utility[sales.items[line]] = sales.utilities[line]
            _count_sale(subjects, row, rest, till, sales.utilities[line])
            may_hold_sets |= subject.next_set != NONE
            if size <= LARGEST_PAIRED and subject.pair_slot != NONE:
                slots[paired] = subject.pair_slot
                paired += 1
    if may_hold_sets:
        for line in range(first, first + size):
            row = scratch.row_of[sales.items[line]]
            while row != NONE and subjects.rows[row].next_set != NONE:
                row = subjects.rows[row].next_set
                _count_set(subjects, scratch, row, progress.baskets, rest, till)
    if size <= LARGEST_PAIRED:
        progress.paired_lines += size
        progress.paired_pairs += size * (size - 1)
        for one in range(paired):
            for other in range(one + 1):
                tallies.pairs[slots[one], slots[other]] += 1


@step
def _count_set(subjects: Subjects, scratch: Scratch, row: int, basket: int, rest: int, till: int) -> None:
    utility = 0
    for member in range(len(subjects.members)):
        item = subjects.members[member, row]
        if item == NONE:
            break
        if subjects.rows[scratch.row_of[item]].last_basket != basket:
            return
        utility += scratch.utility[item]
    _count_sale(subjects, row, rest, till, utility)


@step
def _count_sale(subjects: Subjects, row: int, rest: int, till: int, utility: int) -> None:
    subject = subjects.rows[row]
    subjects.step_sales[row] += 1
    subjects.size_sales[rest, row] += 1
    subject.sales_at_till = min(subject.sales_at_till + 1, 1000) if till == subject.till else 1
    subject.till = till
    believed = min(utility, 4 * subject.value) if subject.value > 0 else utility  # one huge order is not usual
    subject.values = min(subject.values + 1, REMEMBERED_VALUES)
    subject.value += (believed - subject.value) / subject.values


@step
def _expose(subjects: Subjects, step_sizes: Int64s, time: int, exposure: Array) -> None:
    """Work out each subject's `exposure` to the step's baskets, and add it to the gaps and to what is learned."""
    count = len(exposure)
    for row in range(count):
        exposure[row] = 0
    for size_class in range(SIZES):
        baskets = np.float32(step_sizes[size_class])
        step_sizes[size_class] = 0
        if baskets > 0:
            size_weight = subjects.size_weight[size_class]
            for row in range(count):
                exposure[row] += baskets * size_weight[row]
    hour = _hour_of(time) % HOURS
    weekday = _hour_of(time) // HOURS % WEEKDAYS
    _apply(subjects.hour_weight[hour], subjects.hour_exposure[hour], subjects.learning, exposure)
    _apply(subjects.weekday_weight[weekday], subjects.weekday_exposure[weekday], subjects.learning, exposure)
    gap = subjects.gap
    for row in range(count):
        gap[row] += exposure[row]


@step
def _apply(weight: Array, learned: Array, learning: Array, exposure: Array) -> None:
    for row in range(len(exposure)):
        learned[row] += learning[row] * exposure[row]
        exposure[row] *= weight[row]


@step
def _weigh_step(subjects: Subjects, time: int, exposure: Array) -> bool:
    """End the gap of each subject that has sold. Returns whether any has crossed a threshold."""
    hour = _hour_of(time) % HOURS
    weekday = _hour_of(time) // HOURS % WEEKDAYS
    step_sales = subjects.step_sales
    gap = subjects.gap
    crossed = 0
    for row in range(len(exposure)):
        sold = step_sales[row]
        if sold:
            subject = subjects.rows[row]
            _score(subject, sold, gap[row] - exposure[row], exposure[row], time)
            crossed += subject.score >= subject.threshold
            if subjects.learning[row]:  # only now, so that a gap cannot lower the level that it is judged by
                subjects.week_exposure[0, row] += gap[row]
                subjects.week_sales[0, row] += sold
                subjects.hour_sales[hour, row] += sold
                subjects.weekday_sales[weekday, row] += sold
            subject.last_sale = time
            gap[row] = 0
            step_sales[row] = 0
    longest_gap = subjects.longest_gap
    for row in range(len(exposure)):
        crossed += gap[row] >= longest_gap[row]
    return crossed > 0


@step
def _score(subject: Cells, sold: int, exposure_before: float, exposure: float, time: int) -> None:
    score = max(subject.score + subject.per_exposure * exposure_before, 0)
    if score == 0 and subject.state == USUAL:
        subject.run_since = time
        subject.run_sales = sold
        subject.run_exposure = exposure
    else:
        subject.run_sales += sold
        subject.run_exposure += exposure_before + exposure
    subject.score = max(score + subject.per_sale * sold + subject.per_exposure * exposure, 0)
