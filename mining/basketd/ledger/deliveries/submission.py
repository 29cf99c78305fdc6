"""A delivery as it is handed in, by any route."""

from __future__ import annotations

import hashlib
import io
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from basketd import reading as readers
from basketd.errors import BadInput, TooLarge
from basketd.ledger.records.entries import Entry, name_bytes
from basketd.limits import MIB
from basketd.numeric.threads import run_both
from basketd.reading.context import Part
from basketd.reading.parallel import on_threads
from basketd.sales.baskets import Delivery
from basketd.settings.reading import Reading, SameNumber

if TYPE_CHECKING:
    import pyarrow as pa

Lists = list[Iterable[Any] | Mapping[Any, Any]]


@dataclass
class Submission:
    """A file, a request's body, a table or lists, with what its sender says about it.

    It remembers its hash and what was read, so that both can be done before the ledger is locked.
    """

    source: bytes | Path | pa.Table | Lists
    name: str
    origin: str
    key: str | None = None  # the sender's own id for it
    as_file: bool = False  # without a key, it is known by its name and content
    content_type: str | None = None
    modified: float | None = None  # when the file was last written
    backfill: bool = False  # the sender vouches that receipts of forgotten days are new
    till: str | None = None  # of all its baskets
    own_till_only: bool = False  # the sender may change no receipt but those of that till
    subfolder: str = ""  # of the watched directory, such as "north/till3"; `name` then begins with it
    inode: int = 0  # of a file in the watched directory
    usual_name: str = ""  # of a file that was renamed when it was put away
    journal: int | None = None  # for lines of a followed journal: the delivery that began it, or 0 if these do
    same_number: tuple[SameNumber, ...] = ()  # answers that the ledger is to remember
    arrival: float = field(default_factory=lambda: time.time())
    size: int = 0  # in bytes
    room: int | None = None  # the memory that reading it may take
    digest: bytes = b""  # of its content, once `beginning_among` has looked at that
    _digests: dict[int, bytes] = field(default_factory=dict)  # of its first so many bytes
    _read: tuple[object, Delivery | BadInput] | None = None

    @property
    def is_file(self) -> bool:
        return self.as_file and self.key is None

    @cached_property
    def identity(self) -> bytes | None:
        if self.key is None and not self.as_file:
            return None
        return self._hashed(f"file:{self.name}" if self.key is None else f"key:{self.key}")

    @property
    def usual_identity(self) -> bytes | None:
        return self._hashed(f"file:{self.usual_name}") if self.usual_name else self.identity

    def _hashed(self, label: str) -> bytes:
        if self.till:  # two tills may use the same names and keys
            label += f"\0till:{self.till}"
        return hashlib.sha256(name_bytes(label)).digest()[:16]

    def beginning_among(self, versions: list[Entry]) -> Entry | None:
        """The longest of these deliveries with all of which it begins."""
        assert isinstance(self.source, bytes | Path), "only a file or a body has an identity"
        sizes = {version.size for version in versions}
        if not (self.digest and sizes <= self._digests.keys()):
            self.digest, self._digests = digests_of(self.source, sizes)
        beginnings = [each for each in versions if each.size and self._digests[each.size] == each.digest]
        return max(beginnings, key=lambda version: version.size, default=None)

    def read(
        self, reading: Reading, layout: dict[str, str], skip: int, threads: int | None, header: str = ""
    ) -> Delivery:
        """All but the first `skip` bytes. If nothing has needed its hash yet, that is taken meanwhile."""
        terms = (reading, layout, skip, header)

        def read() -> None:
            try:
                with on_threads(threads):
                    self._read = terms, self.read_afresh(reading, layout, skip, header)
            except BadInput as error:
                self._read = terms, type(error)(*error.args)  # without its traceback, which holds all that was read
            except MemoryError:
                cause = f"{self.name} does not fit in memory. Nothing from it was counted. Send it in parts."
                self._read = terms, TooLarge(cause)

        def take_digest() -> None:
            if self.identity and not self.digest:
                self.beginning_among([])

        if self._read is None or self._read[0] != terms:
            self._read = None  # or its memory would count against the new reading
            run_both(read, take_digest, self.size, threads)
        take_digest()  # it may have failed beside a reading that succeeded
        assert self._read is not None
        if isinstance(self._read[1], BadInput):
            raise self._read[1]
        return self._read[1]

    def check_rounds(self, reading: Reading, layout: dict[str, str], threads: int | None) -> None:
        """Raise the question that the whole file raises if its numbers go round again. No other fault matters here."""
        if "basket" in reading.named:
            return
        from basketd.reading.columns.baskets.rounds import SECOND_ROUND

        try:
            with on_threads(threads), suppress(MemoryError):
                self.read_afresh(reading, layout)
        except BadInput as error:
            if SECOND_ROUND in str(error):
                raise

    def read_afresh(self, reading: Reading, layout: dict[str, str], skip: int = 0, header: str = "") -> Delivery:
        source = self.source
        if isinstance(source, bytes | Path):
            return readers.read(
                source,
                self.name,
                reading,
                content_type=self.content_type,
                layout=layout,
                skip=skip,
                room=self.room,
                header=header,
                part={None: Part.WHOLE, 0: Part.FIRST}.get(self.journal, Part.LATER),
            )
        if isinstance(source, list):
            return readers.read_lists(source, self.name, reading)
        return readers.read_table(source, self.name, reading, layout=layout)


def digests_of(source: bytes | Path, sizes: set[int]) -> tuple[bytes, dict[int, bytes]]:
    """The SHA-256 of all of it, and of its beginnings of these sizes, in one pass."""
    digest = hashlib.sha256()
    beginnings = {}
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        for size in sorted(sizes):
            while chunk := file.read(min(MIB, size - file.tell())):
                digest.update(chunk)
            beginnings[size] = digest.digest()
        while chunk := file.read(MIB):
            digest.update(chunk)
    return digest.digest(), beginnings
