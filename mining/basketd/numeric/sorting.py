"""Sorting part of an array inside a kernel, without allocating."""

from basketd.numeric.arrays import Int64s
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
