"""A delivery as it is handed in, and the receipt that it earns."""

from __future__ import annotations

import hashlib
import logging
import time
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from basketd import reading as readers
from basketd.errors import BadInput, TooLarge
from basketd.ledger.file_identity import Recognised, Taken, recognise
from basketd.numeric.threads import run_both
from basketd.reading.parallel import on_threads
from basketd.sales.baskets import Delivery
from basketd.settings.reading import Reading
from basketd_daemon.engine.options import EngineOptions

logger = logging.getLogger("basketd.engine")


@dataclass(frozen=True)
class Receipt:
    seq: int  # its last batch; for a delivery that made none, the last batch before it
    duplicate: bool
    delivery: int  # its number in the ledger
    batches: int
    baskets: int
    size: int  # how many of the source's bytes were taken
    repeats: int = 0  # baskets that had been counted before
    notes: tuple[str, ...] = ()


def name_bytes(name: str) -> bytes:
    """A file's name need not be UTF-8."""
    try:
        return name.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return name.encode(errors="replace")


@dataclass
class Submission:
    """Hashing and reading are remembered, so that they can be done ahead of the transaction that needs them."""

    source: bytes | Path
    name: str
    origin: str
    key: str | None = None
    as_file: bool = False
    content_type: str | None = None
    replace: str | None = None
    modified: float | None = None
    backfill: bool = False
    subfolder: str = ""  # of the watched directory, such as "north/till3"; `name` then begins with it
    refusal: str | None = None  # the sender could not even hand it over, and asks that this is recorded

    arrival: float = field(default_factory=lambda: time.time())
    future: Future[Receipt] = field(default_factory=Future)
    size: int = 0
    room: int = 0  # the memory that reading it may take
    failures_before: int = 0  # how often storage had failed when it was handed in
    _recognised: tuple[object, Recognised] | None = None
    _read: tuple[object, Delivery | BadInput] | None = None

    @property
    def is_file(self) -> bool:
        return self.as_file and self.key is None

    @cached_property
    def identity(self) -> bytes | None:
        if self.key is None and not self.as_file:
            return None
        label = f"file:{self.name}" if self.key is None else f"key:{self.key}"
        return hashlib.sha256(name_bytes(label)).digest()[:16]

    @property
    def digest(self) -> bytes:
        """Of its content. One that has no identity, or was never looked at, needs none."""
        return self._recognised[1].taken.digest if self._recognised else b""

    def recognise(self, earlier: Taken | None) -> Recognised:
        if self._recognised is None or self._recognised[0] != earlier:
            self._recognised = earlier, recognise(self.source, [earlier] if earlier else [])
        return self._recognised[1]

    def read(self, reading: Reading, layout: dict[str, str], skip: int, options: EngineOptions) -> Delivery:
        """If nothing has needed its hash yet, that is taken meanwhile."""
        terms, threads = (reading, layout, skip), options.threads

        def read() -> None:
            with on_threads(threads):
                self._read = terms, self._read_now(*terms, self.room)

        def take_digest() -> None:
            if self.identity and not self._recognised:
                self.recognise(None)

        if self._read is None or self._read[0] != terms:
            self._read = None  # or its memory would count against the new reading
            run_both(read, take_digest, self.size, threads)
        take_digest()  # it may have failed beside a reading that succeeded
        assert self._read is not None
        if isinstance(self._read[1], BadInput):
            raise self._read[1]
        return self._read[1]

    def _read_now(self, reading: Reading, layout: dict[str, str], skip: int, room: int) -> Delivery | BadInput:
        try:
            return readers.read(
                self.source,
                self.name,
                reading,
                content_type=self.content_type,
                layout=layout,
                skip=skip,
                room=room,
            )
        except BadInput as error:
            return type(error)(*error.args)  # without its traceback, which holds all that was read
        except MemoryError:
            return TooLarge(f"{self.name} does not fit in memory. Nothing from it was counted. Send it in parts.")
        except OSError:
            raise
        except Exception as error:  # it would fail again at every try, and hold up the files behind it
            logger.exception("Reading %s failed.", self.name)
            return BadInput(f"{self.name} could not be read ({error!r}). Nothing from it was counted. Report this bug.")
