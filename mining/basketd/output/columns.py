"""An answer's columns. Each kind knows how it is written as text, as plain values and as Arrow."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from basketd.numeric.arrays import Array, Int64s, offsets_of_each
from basketd.output.inert import inert
from basketd.output.text import safe_cell
from basketd.output.text_kernels import MISSING, NUMBER_BYTES, join_words, write_numbers
from basketd.sales import money

if TYPE_CHECKING:
    import pyarrow as pa

NOT_KNOWN = 2
SIGNIFICANT_DIGITS = 6
SEPARATORS = {"json": b",", "csv": b" + ", "spmf": b" "}
ESCAPES: dict[str, Callable[[str], str]] = {
    "json": json.encoder.encode_basestring_ascii,
    "csv": lambda text: safe_cell(text).replace('"', '""'),
    "spmf": lambda text: inert(text).replace(" ", "_").replace("#", "\\#"),
}


class Cells(NamedTuple):
    """Pieces of text: piece `n` is `text[offsets[n]:offsets[n + 1]]`."""

    offsets: Int64s
    text: Array

    @classmethod
    def of(cls, pieces: Sequence[bytes]) -> Cells:
        return cls(offsets_of_each(pieces), _array(b"".join(pieces)))

    def joined(self, rows: Int64s, words: Int64s, separator: bytes = b"") -> Cells:
        """For each row, the pieces `words[rows[r]:rows[r + 1]]` as one."""
        size = int(np.diff(self.offsets)[words].sum()) + len(separator) * len(words)
        offsets = np.zeros(len(rows), np.int64)
        text = np.empty(size, np.uint8)
        join_words(rows, words, self.offsets, self.text, _array(separator), offsets, text)
        return Cells(offsets, text[: offsets[-1]])


def _array(text: bytes) -> Array:
    return np.frombuffer(bytearray(text), np.uint8)


def number_cells(values: Array, places: Array, format: str) -> Cells:
    offsets = np.zeros(len(values) + 1, np.int64)
    text = np.empty(NUMBER_BYTES * len(values), np.uint8)
    missing = _array(b"null" if format == "json" else b"")
    write_numbers(values.astype(np.int64), places, missing, offsets, text)
    return Cells(offsets, text[: offsets[-1]])


def lists_in(values: Array, offsets: Int64s | None, rows: slice) -> tuple[Int64s, Int64s]:
    """The offsets that part these rows, and their values end to end. Without `offsets`, each row has one value."""
    start, stop, _ = rows.indices(len(values) if offsets is None else len(offsets) - 1)
    offsets = np.arange(start, stop + 1) if offsets is None else offsets[start : stop + 1]
    return offsets - offsets[0], values[offsets[0] : offsets[-1]].astype(np.int64)


def _decimal(digits: int, places: int) -> Decimal | None:
    if digits == MISSING:
        return None
    return Decimal(digits) / 10**places if places > 0 else Decimal(digits).scaleb(-places)


@dataclass(frozen=True)
class Column:
    """Whole numbers, and the base of the other kinds. MISSING stands for none."""

    values: Array

    def __len__(self) -> int:
        return len(self.values)

    def brackets(self, format: str) -> tuple[str, str]:
        """What stands before and after each cell."""
        return "", ""

    def cells(self, rows: slice, format: str) -> Cells:
        return number_cells(self.values[rows], np.zeros(len(self.values[rows]), np.int64), format)

    def plain(self, rows: slice) -> list[Any]:
        return [None if value == MISSING else int(value) for value in self.values[rows].tolist()]

    def arrow(self) -> pa.Array:
        import pyarrow as pa

        return pa.array(self.values.astype(np.int64), mask=self.values == MISSING)


class Money(Column):
    """Amounts in the units of `basketd.sales.money`."""

    def cells(self, rows: slice, format: str) -> Cells:
        return number_cells(self.values[rows], np.full(len(self.values[rows]), money.PLACES), format)

    def plain(self, rows: slice) -> list[Any]:
        return [_decimal(value, money.PLACES) for value in self.values[rows].tolist()]

    def arrow(self) -> pa.Array:
        import pyarrow as pa

        return super().arrow().cast(pa.decimal128(19, 0)).view(pa.decimal128(19, money.PLACES))


class Ratios(Column):
    """Floats, written to SIGNIFICANT_DIGITS. NaN stands for none."""

    def cells(self, rows: slice, format: str) -> Cells:
        return number_cells(*self._rounded(rows), format)

    def plain(self, rows: slice) -> list[Any]:
        digits, places = self._rounded(rows)
        return list(map(_decimal, digits.tolist(), places.tolist()))

    def _rounded(self, rows: slice) -> tuple[Array, Array]:
        """Each value's significant digits, and how many of them stand after the point."""
        values = np.nan_to_num(self.values[rows]).clip(-1e300, 1e300)
        places = SIGNIFICANT_DIGITS - 1 - np.floor(np.log10(np.abs(values).clip(1e-300))).astype(np.int64)
        places[values == 0] = 0
        digits = np.rint(values * 10.0**places).astype(np.int64)
        return np.where(np.isnan(self.values[rows]), MISSING, digits), places

    def arrow(self) -> pa.Array:
        import pyarrow as pa

        return pa.array(self.values, pa.float64(), from_pandas=True)


class Flags(Column):
    """NOT_KNOWN stands for none."""

    def cells(self, rows: slice, format: str) -> Cells:
        flags = self.values[rows].astype(np.int64)
        none = b"null" if format == "json" else b""
        return Cells.of([b"false", b"true", none]).joined(np.arange(len(flags) + 1), flags)

    def plain(self, rows: slice) -> list[Any]:
        return [None if flag == NOT_KNOWN else bool(flag) for flag in self.values[rows].tolist()]

    def arrow(self) -> pa.Array:
        import pyarrow as pa

        return pa.array(self.values == 1, pa.bool_(), mask=self.values == NOT_KNOWN)


@dataclass(frozen=True)
class Words(Column):
    """Text: `values` are positions in `words`. With `offsets`, each row is a list of them."""

    words: Sequence[str]
    offsets: Int64s | None = None
    _spellings: dict[str, Cells] = field(default_factory=dict)

    @classmethod
    def each(cls, words: Sequence[str]) -> Words:
        return cls(np.arange(len(words)), words)

    @classmethod
    def of_times(cls, seconds: Int64s) -> Words:
        """Times on the shop's wall clock, in ISO form."""
        distinct, which = np.unique(seconds, return_inverse=True)
        return cls(which, np.datetime_as_string(distinct.astype("datetime64[s]")).tolist())

    def __len__(self) -> int:
        return len(self.values) if self.offsets is None else len(self.offsets) - 1

    def brackets(self, format: str) -> tuple[str, str]:
        if format == "csv":
            return '"', '"'
        return ("[", "]") if format == "json" and self.offsets is not None else ("", "")

    def cells(self, rows: slice, format: str) -> Cells:
        if format not in self._spellings:
            self._spellings[format] = Cells.of([ESCAPES[format](word).encode() for word in self.words])
        return self._spellings[format].joined(*lists_in(self.values, self.offsets, rows), SEPARATORS[format])

    def plain(self, rows: slice) -> list[Any]:
        offsets, positions = lists_in(self.values, self.offsets, rows)
        texts = [self.words[position] for position in positions.tolist()]
        return texts if self.offsets is None else [texts[start:end] for start, end in pairwise(offsets.tolist())]

    def arrow(self) -> pa.Array:
        return self._as_arrow

    @cached_property
    def _as_arrow(self) -> pa.Array:
        """Where items have no names, one column serves as both."""
        import pyarrow as pa

        texts = pa.array(self.words, pa.large_string()).take(self.values)
        return texts if self.offsets is None else pa.LargeListArray.from_arrays(self.offsets, texts)


Rows = dict[str, Column]
"""Columns of one length, by field name."""
