"""Array types, and the few operations on ragged rows that every part needs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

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
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def take_rows(offsets: Array, rows: Array) -> tuple[Int64s, Int64s]:
    """The offsets of the chosen rows laid end to end, and where each of their cells comes from."""
    sizes = offsets[rows + 1] - offsets[rows]
    taken = offsets_of(sizes)
    return taken, np.repeat(offsets[rows] - taken[:-1], sizes) + np.arange(taken[-1])


def with_room(array: Array, size: int, fill: int = 0) -> Array:
    """The array itself if it has `size` rows, else a longer copy. Spare zeros cost no memory until written."""
    if size <= len(array):
        return array
    longer = np.zeros((size + size // 2, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    if fill:
        longer[len(array) :] = fill
    return longer
