"""What is known and what is found out while one delivery is read."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date
from enum import Enum, auto
from fractions import Fraction

import numpy as np

from basketd import limits
from basketd.errors import BadInput, TooLarge
from basketd.numeric.arrays import Array
from basketd.output.text import first_few
from basketd.sales.baskets import Delivery, weight_of
from basketd.settings.fields import flag_of
from basketd.settings.mining import Threshold
from basketd.settings.reading import Reading

NOTHING_COUNTED = "Nothing from this file was counted."
FIX_OR_LEAVE_OUT = "Fix it and deliver it again, or let a share of rows be left out with --bad-rows."


def quoted(text: object) -> str:
    """A user's text for a message: short, and with its control characters spelled out."""
    text = str(text)
    shown = "".join(each if each.isprintable() else repr(each)[1:-1] for each in text[:60])
    return f'"{shown}…"' if len(text) > 60 else f'"{shown}"'


def listed(texts: Collection[str], most: int = 8) -> str:
    return first_few(texts, most, quoted)


class Part(Enum):
    """How much of its file a delivery is. A journal that is followed comes a few lines at a time."""

    WHOLE = auto()
    FIRST = auto()
    LATER = auto()


# Chance decides which lines of a journal come together, so a bad one must not take the others with it. But if most of
# its first lines are bad, it is the settings that are wrong.
_BAD_ROWS_OF = {
    Part.FIRST: Threshold("50%", Fraction(1, 2), is_share=True),
    Part.LATER: Threshold("100%", Fraction(1), is_share=True),
}


@dataclass
class ReadContext:
    """Goes along with one delivery through every step of reading.

    It holds what the steps need to know (the settings, what earlier files showed, the memory that is free), and
    gathers what they find (the layout, notes and bad rows). `finish` hands the findings to the delivery.
    """

    name: str
    reading: Reading
    remembered: Mapping[str, str] = field(default_factory=dict)  # the `layout` of the stream's earlier files
    room: int | None = None  # bytes of memory that the delivery may take
    taken_lines: int = 0  # these were counted when the file was shorter
    header: str = ""  # this file's, or until that is found the one that its name had last
    part: Part = Part.WHOLE
    unit: str = "line"  # what a position in this file is called
    day_zero: date = date(1899, 12, 30)  # from which a spreadsheet's day numbers count
    layout: dict[str, str] = field(default_factory=dict)  # how this file is written: its delimiter, columns and so on
    notes: list[str] = field(default_factory=list)
    bad_rows: list[str] = field(default_factory=list)
    left_out: dict[str, int] = field(default_factory=dict)  # rows that are no sales, counted by reason
    repriced: bool = False  # its money comes from a price list
    _reserved: int = 0
    _rejected: list[tuple[Array, Callable[[int], str]]] = field(default_factory=list)

    def error(self, cause: str, remedy: str, line: int | None = None, kind: type[BadInput] = BadInput) -> BadInput:
        place = self.name if line is None else f"{self.name} {self.unit} {line}"
        return kind(f"{place}: {cause}. {NOTHING_COUNTED} {remedy}")

    @contextmanager
    def refusing(self, errors: tuple[type[Exception], ...], cause: str, remedy: str) -> Iterator[None]:
        """Turn a library's errors into a refusal of the file, which quotes them after the cause."""
        try:
            yield
        except BadInput:
            raise
        except errors as error:
            raise self.error(f"{cause} ({quoted(error)})", remedy) from None

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def check_room(self, size: int) -> None:
        """Refuse the delivery unless so many bytes are free, beside those that it has reserved."""
        if self.room is not None and size + self._reserved > self.room:
            cause = f"it needs more than the {self.room // limits.MIB:,} MiB of memory that the daemon has free"
            raise self.error(cause, "Split it into smaller files, or give the daemon more memory.", kind=TooLarge)

    def reserve(self, size: int) -> None:
        """Set memory aside until the delivery has been read, or refuse it."""
        self.check_room(size)
        self._reserved += size

    def check_cells(self, *, rows: int, columns: int, cell_memory: int = 1) -> None:
        """Refuse a table that is too wide, or whose cells would not fit at `cell_memory` bytes each."""
        for count, limit, unit in (
            (columns, limits.TABLE_COLUMNS, "columns"),
            (rows * columns, limits.TABLE_CELLS, "cells"),
        ):
            if count > limit:
                remedy = "Check that it has line ends, or export it with a line for each item that was sold."
                raise self.error(f"it has more than {limit:,} {unit}", remedy, kind=TooLarge)
        self.check_room(rows * columns * cell_memory)

    def check_lines(self, count: int, *, reserve: int = 0) -> None:
        """Refuse a delivery of too many lines. `reserve` is memory that it needs from here on, beside theirs."""
        self.reserve(reserve)
        self.check_room(count * limits.LINE_MEMORY)
        if count > limits.DELIVERY_LINES:
            cause = f"it holds more than {limits.DELIVERY_LINES:,} lines of items"
            raise self.error(cause, "Split it into smaller files.", kind=TooLarge)

    def check_total(self, utilities: Array) -> None:
        if weight_of(utilities) >= limits.TOTAL_UTILITY:
            raise self.error("its values are too large to add up exactly", "Check the prices and the quantities.")

    def decided(self, setting: str) -> str | None:
        """What the operator set, else what the stream's earlier files showed."""
        return getattr(self.reading, setting) or self.remembered.get(setting)

    def earlier(self, key: str) -> str | None:
        """The layout or the columns of the stream's last file in this format. A till may also post JSON."""
        return self.remembered.get(f"{self.layout.get('format')} {key}")

    def source_of(self, setting: str) -> str:
        given = getattr(self.reading, setting)
        return f"{flag_of(setting)} is {given}" if given else f"this stream's earlier files use {self.decided(setting)}"

    def reject(self, lines: Array, reason: Callable[[int], str]) -> None:
        """Mark rows as unreadable. `reason(n)` explains `lines[n]`, and is only asked if somebody will read it."""
        if len(lines) and lines.max() > self.taken_lines:
            self._rejected.append((lines, reason))

    def reject_malformed(self, faults: Sequence[tuple[int, str]]) -> None:
        """The same for lines that each come with their reason."""
        self.reject(np.array([line for line, _ in faults]), lambda n: faults[n][1])

    def settle(self, rows: int, text_of: Callable[[list[int]], list[str]], remedy: str = FIX_OR_LEAVE_OUT) -> Array:
        """The lines to leave out, if a file of this many rows may have so many. Else the first is an error."""
        if not self._rejected:
            return np.zeros(0, np.int64)
        lines, firsts = np.unique(np.concatenate([lines for lines, _ in self._rejected]), return_index=True)
        is_new = lines > self.taken_lines
        lines = lines[is_new]
        firsts = firsts[is_new]
        share = _BAD_ROWS_OF.get(self.part, self.reading.bad_rows)
        if share is not None and len(lines) <= share.value * rows:
            found = zip(lines.tolist(), firsts.tolist(), text_of(lines.tolist()), strict=True)
            self.bad_rows = [f"{self.unit} {line}: {self._reason(first)}: {text}" for line, first, text in found]
            self.note(f"Unreadable rows left out: {len(lines):,}. The first is {self.unit} {lines[0]}.")
            return lines
        if len(lines) > 1 or share is not None:
            allowed = "" if share is None or self.part is not Part.WHOLE else f", and --bad-rows allows {share}"
            remedy = f"{len(lines):,} of its {max(rows, len(lines)):,} rows cannot be read{allowed}. {remedy}"
        raise self.error(self._reason(int(firsts[0])), remedy, int(lines[0]))

    def _reason(self, position: int) -> str:
        for lines, reason in self._rejected:
            if position < len(lines):
                return reason(position)
            position -= len(lines)
        raise IndexError(position)

    def finish(self, delivery: Delivery) -> Delivery:
        layout = {key: value for key, value in self.remembered.items() if key != "system"} | self.layout
        if "format" in self.layout and len(delivery.baskets):
            layout |= {f"{layout['format']} {key}": self.layout.get(key, "") for key in ("layout", "columns")}
        return replace(
            delivery,
            layout=layout,
            bad_rows=self.bad_rows,
            notes=self.notes,
            left_out=self.left_out,
            repriced=self.repriced,
            header=self.header,
        )
