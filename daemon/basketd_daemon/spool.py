"""A delivery's bytes on their way to the engine: in memory while there is room, else in a file without a name."""

import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO

from basketd import limits
from basketd.errors import TooLarge, os_errors_as
from basketd_daemon.engine.errors import Busy
from basketd_store.errors import StorageFailed

LARGEST_IN_MEMORY = limits.UPLOADS_IN_MEMORY_BYTES // 4


def check_size(name: str, size: int) -> None:
    if size > limits.DELIVERY_BYTES:
        limit = limits.DELIVERY_BYTES // limits.MIB
        raise TooLarge(f"{name} is larger than {limit} MiB. Nothing from it was counted. Send it in parts.")


class Allowance:
    """Bytes that all spools share."""

    def __init__(self, size: int) -> None:
        self._left = size
        self._lock = threading.Lock()

    def take(self, size: int) -> bool:
        with self._lock:
            if granted := size <= self._left:
                self._left -= size
            return granted

    def give_back(self, size: int) -> None:
        with self._lock:
            self._left += size


class Spools:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.memory = Allowance(limits.UPLOADS_IN_MEMORY_BYTES)
        self.disk = Allowance(limits.UPLOADS_ON_DISK_BYTES)


class Spool:
    """Offer each chunk to `hold`, which never blocks, and `write` the ones that it declines."""

    def __init__(self, spools: Spools, name: str) -> None:
        self._spools = spools
        self._name = name
        self._chunks: list[bytes] = []
        self._file: IO[bytes] | None = None
        self._held = self._written = 0

    @property
    def size(self) -> int:
        return self._held + self._written

    @property
    def source(self) -> bytes | Path:
        """Valid until `close`."""
        if self._file is not None:
            return Path(f"/proc/self/fd/{self._file.fileno()}")
        self._chunks = [b"".join(self._chunks)]
        return self._chunks[0]

    def hold(self, chunk: bytes) -> bool:
        if self._file or self._held + len(chunk) > LARGEST_IN_MEMORY or not self._spools.memory.take(len(chunk)):
            return False
        self._chunks.append(chunk)
        self._held += len(chunk)
        return True

    def write(self, chunk: bytes) -> None:
        check_size(self._name, self.size + len(chunk))
        if not self._spools.disk.take(self._held + len(chunk)):
            raise Busy("Too many large deliveries are arriving at once. Try again shortly.")
        self._written += self._held + len(chunk)
        failure = f"{self._name} cannot be held in {self._spools.directory}"
        with os_errors_as(StorageFailed, failure, "Nothing was counted. Free some space there."):
            self._file = self._file or tempfile.TemporaryFile(dir=self._spools.directory)  # noqa: SIM115
            self._file.writelines([*self._chunks, chunk])
            self._file.flush()
        self._release_memory()

    def close(self) -> None:
        self._release_memory()
        self._spools.disk.give_back(self._written)
        self._written = 0
        if self._file is not None:
            with suppress(OSError):  # it would write again what the disk just refused
                self._file.close()

    def _release_memory(self) -> None:
        self._spools.memory.give_back(self._held)
        self._chunks = []
        self._held = 0
