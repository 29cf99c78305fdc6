"""Records as msgpack, in an envelope with a format version and a checksum."""

import math
import zlib
from functools import cache
from typing import Any

import msgpack
import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from basketd.numeric.arrays import Array, Record
from basketd_store.columns import decode_column, encode_column
from basketd_store.errors import Damaged

VERSION = 1
PLAIN_BYTES = 4096  # a page of the database: up to here, compressing costs more time than it saves space


def seal(document: object) -> bytes:
    payload = msgpack.packb(document, unicode_errors="surrogatepass")
    del document  # each of the three is as large as a delivery
    sealed: bytes = msgpack.packb((VERSION, zlib.crc32(payload), payload))
    return sealed


def unseal(sealed: bytes) -> Any:
    try:
        version, checksum, payload = msgpack.unpackb(sealed)
        intact = version == VERSION and zlib.crc32(payload) == checksum
    except (ValueError, TypeError):
        intact = False
    if not intact:
        raise Damaged("its checksum does not match")
    return msgpack.unpackb(payload, unicode_errors="surrogatepass")


def encode(record: Record, before: Record | None = None) -> bytes:
    """With `before`, only the difference from it is kept, and `decode` needs it too."""
    earlier = before or {}
    return seal({name: _encode_value(value, earlier.get(name)) for name, value in record.items()})


def decode(sealed: bytes, before: Record | None = None) -> Record:
    earlier = before or {}
    return {name: _decode_value(value, earlier.get(name)) for name, value in unseal(sealed).items()}


def are_equal(one: Record, other: Record) -> bool:
    def same(left: object, right: object) -> bool:
        if isinstance(left, np.ndarray) and isinstance(right, np.ndarray):
            return left.dtype == right.dtype and np.array_equal(left, right)
        return type(left) is type(right) and left == right

    return one.keys() == other.keys() and all(same(value, other[name]) for name, value in one.items())


def _encode_value(value: Array | int | str | None, before: object) -> object:
    if isinstance(value, str) and len(value) > PLAIN_BYTES:
        return {"text": _encode_value(_utf8(value), _utf8(before) if isinstance(before, str) else None)}
    if not isinstance(value, np.ndarray):
        return value
    if value.nbytes <= PLAIN_BYTES:
        return _description(value.dtype), value.shape, value.tobytes()
    pairs = zip(_columns(value), _earlier_columns(before, value.dtype), strict=True)
    return _description(value.dtype), value.shape, [encode_column(*pair) for pair in pairs]


def _decode_value(value: Any, before: object) -> Any:
    if isinstance(value, dict):
        text = _decode_value(value["text"], _utf8(before) if isinstance(before, str) else None)
        return text.tobytes().decode(errors="surrogatepass")
    if not isinstance(value, list):
        return value
    description, shape, data = value
    dtype = descr_to_dtype(description)
    if isinstance(data, bytes):
        return np.frombuffer(data, dtype).reshape(shape).copy()
    fields = [
        decode_column(blocks, math.prod(shape), _integers(field), earlier).view(field).reshape(shape)
        for blocks, field, earlier in zip(data, _fields(dtype), _earlier_columns(before, dtype), strict=True)
    ]
    if dtype.names is None:
        return fields[0]
    table = np.zeros(shape, dtype)
    for name, field in zip(dtype.names, fields, strict=True):
        table[name] = field
    return table


_description = cache(dtype_to_descr)


def _utf8(text: str) -> Array:
    return np.frombuffer(text.encode(errors="surrogatepass"), np.uint8)


def _fields(dtype: np.dtype[Any]) -> list[np.dtype[Any]]:
    return [dtype] if dtype.names is None else [dtype[name] for name in dtype.names]


def _integers(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(f"<i{dtype.itemsize}")


def _columns(array: Array) -> list[Array]:
    fields = [array] if array.dtype.names is None else [array[name] for name in array.dtype.names]
    return [field.ravel().view(_integers(field.dtype)) for field in fields]


def _earlier_columns(before: object, dtype: np.dtype[Any]) -> list[Array] | list[None]:
    if isinstance(before, np.ndarray) and before.dtype == dtype:
        return _columns(before)
    return [None] * len(_fields(dtype))
