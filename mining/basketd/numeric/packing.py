"""Lists of texts and numbers as arrays of bytes, since a `Record` holds no lists."""

from collections.abc import Sequence
from typing import Any

import msgpack
import numpy as np

from basketd.numeric.arrays import Array


def packed_list(values: Sequence[object]) -> Array:
    return np.frombuffer(msgpack.packb(values), np.uint8)


def unpacked_list(packed: Array) -> list[Any]:
    values: list[Any] = msgpack.unpackb(packed)
    return values
