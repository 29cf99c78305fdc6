"""The SQLite file: one connection that writes, and as many as are wanted that read."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import cast

import sqlalchemy as sa

from basketd.limits import MIB
from basketd_store.errors import Damaged, StorageFailed

FILE_NAME = "basketd.db"

PRAGMAS = {
    "journal_mode": "WAL",
    "synchronous": "FULL",  # in WAL mode, nothing less survives a power cut
    "journal_size_limit": 8 * MIB,
    "secure_delete": "OFF",  # some builds would write every freed page again
    "temp_store": "MEMORY",
}
_FAILURES = {
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_BUSY,
}
_DAMAGE = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB}
_SPARE_PAGES = 4096  # free pages that are kept for reuse
_SHRINK_STEP = 512
_WAL_BYTES = 4 * MIB  # SQLite starts it afresh after 1,000 pages


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn what SQLite and the system say about the disk into the store's errors."""
    try:
        yield
    except (sa.exc.DBAPIError, sqlite3.Error) as error:
        cause = getattr(error, "orig", error)
        code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
        if code in _FAILURES:
            raise StorageFailed(f"{path}: {cause}. Free some space, or check the disk and its permissions.") from error
        if code in _DAMAGE:
            raise Damaged(f"{path}: {cause}") from error
        raise
    except OSError as error:
        place = error.filename or path
        raise StorageFailed(
            f"{place}: {error.strerror}. Free some space, or check the disk and its permissions."
        ) from error


def _engine(path: Path, mode: str, *, keeps_one_open: bool = False) -> sa.Engine:
    def connect() -> sqlite3.Connection:
        uri = f"{path.absolute().as_uri()}?mode={mode}"
        return sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)

    if keeps_one_open:
        return sa.create_engine("sqlite://", creator=connect, poolclass=sa.QueuePool, pool_size=1, max_overflow=-1)
    return sa.create_engine("sqlite://", creator=connect, poolclass=sa.NullPool)


class Reader:
    """Reads a state or a backup without ever changing it, whether or not a daemon has it open."""

    def __init__(self, path: Path, *, keeps_one_open: bool = False) -> None:
        """A connection that is kept is quicker for small reads, but its cached pages could hide damage on the disk."""
        self.path = path
        self._readers = _engine(path, "ro", keeps_one_open=keeps_one_open)

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """Everything read inside is from one moment. Writers do not wait for it."""
        with explained(self.path), self._readers.connect() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    def copy_to(self, target: Path) -> None:
        with explained(target), self._readers.connect() as connection:
            connection.execute(sa.text("VACUUM INTO CAST(:target AS TEXT)"), {"target": bytes(target)})

    def close(self) -> None:
        self._readers.dispose()


class Database(Reader):
    """Writing and checkpointing the WAL stay on one connection: across two, SQLite up to 3.51.2 can corrupt it."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.for_questions = Reader(path, keeps_one_open=True)
        self._lock = threading.Lock()
        self._next_in_line = threading.Lock()
        with explained(path):
            self._writer = _engine(path, "rwc").connect()
            self._driver = cast(sqlite3.Connection, self._writer.connection.driver_connection)
            try:
                if not path.stat().st_size:
                    self._driver.execute("PRAGMA auto_vacuum = INCREMENTAL")  # takes effect only before WAL
                for name, value in PRAGMAS.items():
                    self._driver.execute(f"PRAGMA {name} = {value}")
            except BaseException:
                self._writer.close()
                raise

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """With one lock, a checkpoint that lets go and takes it again could keep a push waiting throughout."""
        with self._next_in_line:
            self._lock.acquire()
        try:
            yield
        finally:
            self._lock.release()

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """One transaction, which is on disk when the block ends."""
        with self._turn(), explained(self.path):
            try:
                with self._writer.begin():
                    self._driver.execute("BEGIN IMMEDIATE")  # Python's driver would send none before DDL
                    yield self._writer
            finally:
                self._driver.rollback()  # a failed COMMIT can leave the transaction open

    def probe(self) -> None:
        """Write a page and change nothing. This also overwrites whatever a failed commit left in the WAL."""
        with self.writing():
            self._driver.execute("PRAGMA user_version = 0")

    def reserve_wal(self) -> None:
        """Give the WAL the length at which it is reused. A commit that has to lengthen it syncs the inode too.

        SQLite reads a WAL only as far as its frames are valid, and holds no lock on that file.
        """
        with self._turn(), suppress(OSError), Path(f"{self.path}-wal").open("r+b") as wal:
            if (missing := _WAL_BYTES - wal.seek(0, os.SEEK_END)) > 0:
                wal.write(bytes(missing))
                wal.flush()
                os.fsync(wal.fileno())

    def shrink(self) -> None:
        """Give free pages back to the file system, a few at a time so that pushes get their turn."""
        while True:
            with self._turn(), explained(self.path):
                if self._driver.execute("PRAGMA freelist_count").fetchone()[0] <= _SPARE_PAGES:
                    return
                self._driver.executescript(f"PRAGMA incremental_vacuum({_SHRINK_STEP})")

    def close(self) -> None:
        """Empty WAL files are left behind. Without them, a user who may not write here could not read the database."""
        self.for_questions.close()
        with self._turn():
            self._writer.close()
        with suppress(OSError):
            for suffix in ("-wal", "-shm"):
                Path(f"{self.path}{suffix}").touch(self.path.stat().st_mode & 0o777)
