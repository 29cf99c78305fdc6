"""An answer to a question, and the forms in which it can be had."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeVar

from basketd.errors import BadSetting, OverBudget
from basketd.limits import MIB
from basketd.output.columns import Rows
from basketd.output.documents import AnswerMetadata
from basketd.output.files import FILE_FORMATS, file_of
from basketd.output.inert import inert
from basketd.output.rows import lines_of, records
from basketd.output.text import BROKE_OFF, dumps

if TYPE_CHECKING:
    import pyarrow as pa

BYTES_A_RECORD = 500  # roughly, as Python objects

Part = TypeVar("Part")


@dataclass(frozen=True)
class Answer:
    """A document whose one long list stays in columns until it is written.

    `head` is the document with that list, the field `key`, left empty. `pages()` gives its rows, in at least one page.
    """

    head: AnswerMetadata
    key: str
    pages: Callable[[], Iterable[Rows]]
    memory: int | None = None  # for a list that may be endless: the most that `document` and `arrow` gather

    @classmethod
    def of(cls, head: AnswerMetadata, key: str, rows: Rows) -> Answer:
        return cls(head, key, pages=lambda: [rows])

    def chunks(self, format: str = "json") -> Iterator[bytes]:
        """The answer as json, jsonl, csv, spmf or a binary file. If a text's budget runs out, its last line says so."""
        if format in FILE_FORMATS:
            answer = replace(self, pages=self._pages_of_a_sheet) if format == "xlsx" else self
            return iter([file_of(answer.arrow(), format)])
        if format == "spmf" and self.key not in ("itemsets", "rules"):
            raise BadSetting("--format spmf is for lists of itemsets or rules. Choose table, json or csv.")
        return self._ending_in_any_error(format)

    def records(self) -> Iterator[dict[str, Any]]:
        """The rows as plain values, one after another."""
        return chain.from_iterable(map(records, self.pages()))

    def document(self) -> dict[str, Any]:
        """What the HTTP API answers, as plain values."""
        return {**self.head, self.key: self._gathered(self.records(), size_of=lambda _: BYTES_A_RECORD)}

    def arrow(self) -> pa.Table:
        """The rows. The head is JSON in the schema's metadata, under `basketd`."""
        import pyarrow as pa

        tables = (pa.table({name: column.arrow() for name, column in rows.items()}) for rows in self.pages())
        whole = pa.concat_tables(self._gathered(tables, size_of=lambda table: table.nbytes))
        return whole.replace_schema_metadata({"basketd": self._head_as_json()})

    def _pages_of_a_sheet(self) -> Iterator[Rows]:
        """The pages, refused as soon as they have more rows than a sheet. The list may be endless."""
        from basketd.output.spreadsheet import check_rows

        count = 0
        for rows in self.pages():
            count += len(next(iter(rows.values())))
            check_rows(count)
            yield rows

    def _head_as_json(self, **more: str) -> str:
        return dumps({name: value for name, value in self.head.items() if name != self.key} | more)

    def _gathered(self, parts: Iterable[Part], size_of: Callable[[Part], int]) -> list[Part]:
        gathered = []
        size = 0
        for part in parts:
            gathered.append(part)
            size += size_of(part)
            if self.memory is not None and size > self.memory:
                raise OverBudget(f"The list needs more than {self.memory // MIB} MiB. Give a limit, or stream it.")
        return gathered

    def _ending_in_any_error(self, format: str) -> Iterator[bytes]:
        try:
            yield from self._json() if format == "json" else self._line_by_line(format)
        except OverBudget as error:
            reason = f"{dumps(str(error))}}}" if format in ("json", "jsonl") else inert(str(error))
            end_of_rows = "\n],\n" if format == "json" else ""
            yield f"{end_of_rows}{BROKE_OFF[format]}{reason}\n".encode()

    def _json(self) -> Iterator[bytes]:
        yield f'{self._head_as_json().removesuffix("}")},"{self.key}":['.encode()
        slices = chain.from_iterable(lines_of(rows, "json") for rows in self.pages())
        yield next(slices, b"").removeprefix(b",")
        yield from slices
        yield b"\n]}\n"

    def _line_by_line(self, format: str) -> Iterator[bytes]:
        if format == "jsonl":
            yield f"{self._head_as_json(rows=self.key)}\n".encode()
        for number, rows in enumerate(self.pages()):
            if format == "csv" and number == 0:
                yield f"{','.join(rows)}\n".encode()
            yield from lines_of(rows, format)
