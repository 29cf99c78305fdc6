"""An answer: a head of plain values, and rows that are written a slice at a time."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from basketd.errors import BadSetting, OverBudget
from basketd.limits import MIB
from basketd.output.columns import Cells, Rows
from basketd.output.inert import inert
from basketd.output.text import BROKE_OFF, dumps

if TYPE_CHECKING:
    import pyarrow as pa

SLICE_ROWS = 8192
SPMF_LABELS = {
    "items": "",
    "if": "",
    "then": " ==> ",
    "support": " #SUP: ",
    "utility": " #UTIL: ",
    "confidence": " #CONF: ",
}

Head = dict[str, Any]
Part = TypeVar("Part")


@dataclass(frozen=True)
class Answer:
    """`pages()` gives at least one page, perhaps empty, of the rows that the document lists under `key`."""

    head: Head
    key: str
    pages: Callable[[], Iterable[Rows]]
    memory: int | None = None  # for a list that may be endless: the most that `document` and `arrow` gather

    @classmethod
    def of(cls, head: Head, key: str, rows: Rows) -> Answer:
        return cls(head, key, lambda: [rows])

    def chunks(self, format: str = "json") -> Iterator[bytes]:
        """The answer as json, csv or spmf. If its budget runs out on the way, the last line says so."""
        if format == "spmf" and self.key not in ("itemsets", "rules"):
            raise BadSetting("--format spmf is for lists of itemsets or rules. Choose table, json or csv.")
        return self._ending_in_any_error(format)

    def document(self) -> dict[str, Any]:
        """What the HTTP API answers, with numbers that have a fraction as Decimal."""
        chunks = self._gathered(self._written("json"), len)
        document: dict[str, Any] = json.loads(b"".join(chunks), parse_float=Decimal)
        return document

    def arrow(self) -> pa.Table:
        """The rows. The head is JSON in the schema's metadata, under `basketd`."""
        import pyarrow as pa

        tables = (pa.table({name: column.arrow() for name, column in rows.items()}) for rows in self.pages())
        whole = pa.concat_tables(self._gathered(tables, lambda table: table.nbytes))
        return whole.replace_schema_metadata({"basketd": dumps(self.head)})

    def _gathered(self, parts: Iterable[Part], size_of: Callable[[Part], int]) -> list[Part]:
        gathered, size = [], 0
        for part in parts:
            gathered.append(part)
            size += size_of(part)
            if self.memory is not None and size > self.memory:
                raise OverBudget(f"The list needs more than {self.memory // MIB} MiB. Give a limit, or stream it.")
        return gathered

    def _ending_in_any_error(self, format: str) -> Iterator[bytes]:
        try:
            yield from self._written(format)
        except OverBudget as error:
            if format == "json":
                yield f"\n],\n{BROKE_OFF[format]}{dumps(str(error))}}}\n".encode()
            else:
                yield f"{BROKE_OFF[format]}{inert(str(error))}\n".encode()

    def _written(self, format: str) -> Iterator[bytes]:
        skip = 1 if format == "json" else 0  # the first row's comma
        if format == "json":
            yield f'{dumps(self.head)[:-1]},"{self.key}":['.encode()
        for number, rows in enumerate(self.pages()):
            if format == "csv" and number == 0:
                yield f"{','.join(rows)}\n".encode()
            for lines in _lines(rows, format):
                yield lines[skip:]
                skip = 0
        if format == "json":
            yield b"\n]}\n"


def records(rows: Rows) -> list[dict[str, Any]]:
    """A few rows as plain values, for an answer's head."""
    listed: list[dict[str, Any]] = json.loads(json_of(rows), parse_float=Decimal)
    return listed


def json_of(rows: Rows) -> bytes:
    return b"[%b]" % b"".join(_lines(rows, "json"))[1:]


def _lines(rows: Rows, format: str) -> Iterator[bytes]:
    if format == "spmf":
        labelled = SPMF_LABELS.keys() - {"utility"} if "window_support" in rows else SPMF_LABELS  # not history's
        rows = {name: column for name, column in rows.items() if name in labelled}
    between = Cells.of([text.encode() for text in _between(rows, format)])
    for start in range(0, len(next(iter(rows.values()))), SLICE_ROWS):
        yield _interleave(between, [column.cells(slice(start, start + SLICE_ROWS), format) for column in rows.values()])


def _between(rows: Rows, format: str) -> list[str]:
    """The text before, between and after a row's cells."""
    texts = [""]
    for place, (name, column) in enumerate(rows.items()):
        opening, closing = column.brackets(format)
        comma = "," if place else ""
        labels = {"json": (comma or ",\n{") + f'"{name}":', "csv": comma, "spmf": SPMF_LABELS.get(name, "")}
        texts[-1] += labels[format] + opening
        texts.append(closing)
    texts[-1] += "}" if format == "json" else "\n"
    return texts


def _interleave(between: Cells, columns: list[Cells]) -> bytes:
    parts, count = [between, *columns], len(columns[0].offsets) - 1
    starts = np.cumsum([0, *(len(part.text) for part in parts)])
    offsets = np.concatenate([*(part.offsets[:-1] + at for part, at in zip(parts, starts, strict=False)), starts[-1:]])
    pieces = np.empty((count, 2 * len(columns) + 1), np.int64)
    pieces[:, ::2] = np.arange(len(columns) + 1)
    pieces[:, 1::2] = len(columns) + 1 + np.arange(count)[:, None] + count * np.arange(len(columns))
    every = Cells(offsets, np.concatenate([part.text for part in parts]))
    return every.joined(np.array([0, pieces.size]), pieces.ravel()).text.tobytes()
