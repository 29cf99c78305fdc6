"""Array types, and the few operations on ragged rows that every part needs."""

import mmap
from collections.abc import Collection, Iterator, Sized
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

MAPPED_BYTES = 4 << 20
CLEARED_BYTES = 1 << 20  # so many are cleared in the time that it takes to map some pages and touch a few
LINE_WORDS = 8  # of 64 bits, in a cache line
VECTOR_WORDS = 32  # in one turn of the widest vector loop. Any rest is done a word at a time

Array = NDArray[Any]
Cells = Any
"""One record of a structured array, inside a kernel."""
Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
Bools = NDArray[np.bool_]
Bits = NDArray[np.uint64]

Record = dict[str, Any]
"""State as the store saves it: arrays, integers, strings and None. Arrays mostly keep their order between saves."""


def offsets_of(sizes: Array) -> Int64s:
    """Where each row starts, and the last one ends, when rows of these sizes lie end to end."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, dtype=np.int64, out=offsets[1:])
    return offsets


def offsets_of_each(rows: Collection[Sized]) -> Int64s:
    """The same for the rows themselves."""
    return offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))


def for_kernel(array: Array, dtype: DTypeLike) -> Array:
    """The array itself if it can be, but always of one kind, since a kernel is compiled again for each other."""
    return np.require(array, dtype, ["C", "A", "W"])


def take_rows(offsets: Array, rows: Array) -> tuple[Int64s, Int64s]:
    """The offsets of the chosen rows laid end to end, and where each of their cells comes from."""
    starts = offsets[rows]
    return joined_ranges(starts, offsets[rows + 1] - starts)


def joined_ranges(starts: Array, sizes: Array) -> tuple[Int64s, Int64s]:
    """Ranges of numbers laid end to end: their offsets, and the numbers.

    >>> joined_ranges(np.array([7, 2]), np.array([2, 3]))
    (array([0, 2, 5]), array([7, 8, 2, 3, 4]))
    """
    offsets = offsets_of(sizes)
    return offsets, (starts - offsets[:-1]).repeat(sizes) + np.arange(offsets[-1])


def places_in_rows(sizes: Array) -> Int64s:
    """For each cell of rows of these sizes, its place in its own row."""
    return joined_ranges(np.zeros(len(sizes), np.int64), sizes)[1]


def owners_of(offsets: Array, dtype: DTypeLike = np.int64) -> Array:
    """For each cell, the row that it is in."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=dtype), np.diff(offsets))


def roomy_zeros(size: int, dtype: DTypeLike, *, filled: int | None = None) -> Array:
    """A `roomy_empty` array that is cleared."""
    is_mapped = int(size) * np.dtype(dtype).itemsize >= MAPPED_BYTES  # fresh pages come cleared
    return roomy_empty(size, dtype, filled=filled) if is_mapped else np.zeros(size, dtype)


def roomy_empty(size: int, dtype: DTypeLike, *, filled: int | None = None) -> Array:
    """For a large array that is seldom full. Its pages cost nothing until written, and go straight back when freed.

    From the C library's heap it would take the place of freed memory, all of it resident, and leave holes behind.
    Only the cells that are about to be `filled` get huge pages: in the rest, a small write would pay for a whole one.
    """
    nbytes = int(size) * np.dtype(dtype).itemsize
    if nbytes < MAPPED_BYTES:
        return np.empty(size, dtype)
    pages = mmap.mmap(-1, nbytes, flags=mmap.MAP_PRIVATE)
    with suppress(AttributeError, OSError):  # a kernel without huge pages
        pages.madvise(mmap.MADV_NOHUGEPAGE)
        pages.madvise(mmap.MADV_HUGEPAGE, 0, nbytes if filled is None else int(filled) * np.dtype(dtype).itemsize)
    return np.frombuffer(pages, dtype)


def sparse_zeros(size: int, dtype: DTypeLike) -> Array:
    """For a cell for each code, of which few are touched. Fresh pages need no clearing until they are."""
    nbytes = int(size) * np.dtype(dtype).itemsize
    return (
        np.zeros(size, dtype)
        if nbytes < CLEARED_BYTES
        else np.frombuffer(mmap.mmap(-1, nbytes, mmap.MAP_PRIVATE), dtype)
    )


def aligned_bitmaps(rows: int, words: int) -> Bits:
    """Scratch whose rows begin on a cache line and are whole turns of a vector loop, so they may have more words."""
    words += -words % (VECTOR_WORDS if words >= VECTOR_WORDS else 1)
    room = np.empty(rows * words + LINE_WORDS, np.uint64)
    first = -room.__array_interface__["data"][0] // room.itemsize % LINE_WORDS
    return room[first : first + rows * words].reshape(rows, words)


def with_room(array: Array, size: int, *, cleared: bool = True) -> Array:
    """The array itself if it has `size` cells, else a longer copy."""
    return array if size <= len(array) else joined(array, [slice(0, len(array))], size, cleared=cleared)


def joined(array: Array, runs: list[slice], at_least: int = 0, *, cleared: bool = True) -> Array:
    """These parts of the array end to end, with room after them. Room that is not `cleared` costs nothing unused."""
    taken = sum(run.stop - run.start for run in runs)
    size = max(taken, at_least)
    longer = (roomy_zeros if cleared else roomy_empty)(size + size // 2, array.dtype, filled=size)
    np.concatenate([array[:0], *(array[run] for run in runs)], out=longer[:taken])
    return longer


def union_of(*arrays: Array) -> Array:
    """Their distinct numbers, ascending. `np.union1d` hashes, which takes many times longer for a few thousand."""
    numbers = np.concatenate(arrays)
    numbers.sort()
    is_last = np.ones(len(numbers), np.bool_)
    is_last[:-1] = numbers[1:] != numbers[:-1]
    return numbers[is_last]


def lowest_leaving(count: int, supports: Array) -> int:
    """The lowest threshold, from 1 up, that no more than `count` of these supports reach."""
    return int(np.partition(supports, -count - 1)[-count - 1]) + 1 if len(supports) > count else 1


def summed(places: Array, amounts: Array | int, size: int) -> Int64s:
    """The sum of the amounts at each of `size` places. It is exact, which `bincount` with weights is not."""
    sums = np.zeros(size, np.int64)
    np.add.at(sums, places, amounts)
    return sums


def by_value(values: Array) -> Iterator[tuple[int, Int64s]]:
    """Each distinct number, ascending, with the places at which it occurs."""
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    edges = [0, *(np.flatnonzero(ordered[1:] != ordered[:-1]) + 1).tolist(), len(values)]
    return ((int(ordered[start]), order[start:stop]) for start, stop in pairwise(edges) if stop)
