"""Sorting and searching part of an array inside a kernel, without allocating."""

from basketd.numeric.arrays import Array, Int64s
from basketd.numeric.jit import at, step


@step
def sort_range(values: Int64s, first: int, end: int) -> None:
    """Ascending, by Shell's sort, which is plain insertion for the short ranges that are usual."""
    gap = 1
    while 9 * gap < end - first:
        gap = 3 * gap + 1
    while gap:
        for unsorted in range(first + gap, end):
            value = values[at(unsorted)]
            place = unsorted
            while place - gap >= first and values[at(place - gap)] > value:
                values[at(place)] = values[at(place - gap)]
                place -= gap
            values[at(place)] = value
        gap //= 3


@step
def first_reaching(values: Array, low: int, high: int, wanted: int) -> int:
    """The first place in `low:high` whose value is not below the wanted one, else `high`. Those values ascend."""
    while low < high:
        middle = (low + high) >> 1
        if values[at(middle)] < wanted:
            low = middle + 1
        else:
            high = middle
    return low
