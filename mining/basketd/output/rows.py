"""From columns to rows: as text, with no row ever a Python object, or as plain values."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from basketd.output.columns import Cells, Rows

SLICE_ROWS = 8192
SPMF_LABELS = {
    "items": "",
    "if": "",
    "then": " ==> ",
    "support": " #SUP: ",
    "utility": " #UTIL: ",
    "confidence": " #CONF: ",
}
# What stands before and after a row. A row of a JSON list brings its comma, which the first must lose.
AROUND_A_ROW = {"json": (",\n{", "}"), "jsonl": ("{", "}\n"), "csv": ("", "\n"), "spmf": ("", "\n")}


def records(rows: Rows) -> Iterator[Any]:
    """A dict for each row, with the values that its JSON has."""
    for chosen in _slices(rows):
        columns = [column.plain(chosen) for column in rows.values()]
        for values in zip(*columns, strict=True):
            yield dict(zip(rows, values, strict=True))


def lines_of(rows: Rows, format: str) -> Iterator[bytes]:
    """The rows as text, many at a time."""
    if format == "spmf":
        misleading = "utility" if "window_support" in rows else None  # the window's, beside the `support` of history
        rows = {name: column for name, column in rows.items() if name in SPMF_LABELS and name != misleading}
    cell_format = "json" if format == "jsonl" else format
    between = _text_between_cells(rows, cell_format, *AROUND_A_ROW[format])
    for chosen in _slices(rows):
        yield _interleaved(between, [column.cells(chosen, cell_format) for column in rows.values()])


def _slices(rows: Rows) -> list[slice]:
    count = len(next(iter(rows.values())))
    return [slice(start, start + SLICE_ROWS) for start in range(0, count, SLICE_ROWS)]


def _text_between_cells(rows: Rows, format: str, before: str, after: str) -> Cells:
    texts = [before]
    for place, (name, column) in enumerate(rows.items()):
        opening, closing = column.brackets(format)
        comma = "," if place else ""
        labels = {"json": f'{comma}"{name}":', "csv": comma, "spmf": SPMF_LABELS.get(name, "")}
        texts[-1] += labels[format] + opening
        texts.append(closing)
    texts[-1] += after
    return Cells.of([text.encode() for text in texts])


def _interleaved(between: Cells, columns: list[Cells]) -> bytes:
    """Put all pieces of text in one pool, and join them in the order between, cell, between, ... for each row."""
    parts = [between, *columns]
    starts = np.cumsum([0, *(len(part.text) for part in parts)])
    offsets = [part.offsets[:-1] + start for part, start in zip(parts, starts, strict=False)]
    pool = Cells(offsets=np.concatenate([*offsets, starts[-1:]]), text=np.concatenate([part.text for part in parts]))

    count = len(columns[0].offsets) - 1
    first_cell = len(columns) + 1
    order = np.empty((count, 2 * len(columns) + 1), np.int64)
    order[:, ::2] = np.arange(first_cell)
    order[:, 1::2] = first_cell + np.arange(count)[:, None] + count * np.arange(len(columns))
    return pool.joined(rows=np.array([0, order.size]), words=order.ravel()).text.tobytes()
