"""The product file and the price list on disk. Each is read again when it changes."""

import threading
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from basketd import durable
from basketd.errors import BadInput
from basketd.reading.columns.product_table import ProductTable, read_product_table
from basketd.reading.context import NOTHING_COUNTED, ReadContext
from basketd.settings.reading import Reading


class WatchedTable:
    """The last version of a table that could be read, and what is wrong with the file if that is not its latest."""

    def __init__(self, path: Path, reading: Reading, *, as_price_list: bool) -> None:
        self.path = path
        self._reading = reading
        self._as_price_list = as_price_list
        self._lock = threading.Lock()
        self._stamp: object = None  # of the version that was last looked at
        self._table: ProductTable | None = None
        self._problem: str | None = None
        self._copy: Path | None = None
        self._uncopied: bytes | None = None

    def keep_copy_in(self, folder: Path) -> None:
        """So that the last good version also outlasts a restart."""
        with self._lock:
            copy = folder / f"last-good-products{self.path.suffix}"
            if copy != self._copy:
                self._copy = copy
                self._stamp = None

    def current(self) -> tuple[ProductTable | None, str | None]:
        """The table, unless no version could ever be read, and the problem."""
        with self._lock:
            try:
                status = self.path.stat()
                stamp: object = status.st_ino, status.st_ctime_ns, status.st_size
            except OSError as error:
                stamp = error.errno
            if stamp != self._stamp:
                self._read()
                self._stamp = stamp
            if self._copy and self._uncopied:
                with suppress(OSError):  # the folder may be missing or full. Then the next look tries again
                    with durable.replacing(self._copy) as draft:
                        draft.write_bytes(self._uncopied)
                    self._uncopied = None
            return self._table, self._problem

    def _read(self) -> None:
        try:
            content = self.path.read_bytes()
            self._table = self._parsed(content)
        except OSError as error:
            flag = "--prices" if self._as_price_list else "--products"
            self._refuse(f"{self.path} cannot be opened: {error.strerror}. Correct {flag}.")
        except BadInput as error:
            self._refuse(str(error) if self._as_price_list else str(error).replace(f" {NOTHING_COUNTED}", ""))
        else:
            self._problem = None
            self._uncopied = content if self._copy else None

    def _parsed(self, content: bytes) -> ProductTable:
        return read_product_table(
            content, ReadContext(self.path.name, self._reading), as_price_list=self._as_price_list
        )

    def _refuse(self, problem: str) -> None:
        self._problem = problem
        if self._table is None and self._copy:
            with suppress(OSError, BadInput):
                self._table = self._parsed(self._copy.read_bytes())
        if self._table:
            self._table = self._table._replace(products=replace(self._table.products, problem=problem))


def watched(path: Path, reading: Reading, *, as_price_list: bool = False) -> WatchedTable:
    """The same object for the same file, as long as the settings that bear on reading it stay."""
    settings = Reading(
        columns=reading.columns,
        decimal_mark=reading.decimal_mark,
        date_order=reading.date_order,
        time_zone=reading.time_zone,
        encoding=reading.encoding,
    )
    return _watched(path, settings, as_price_list)


@lru_cache(16)
def _watched(path: Path, reading: Reading, as_price_list: bool) -> WatchedTable:
    return WatchedTable(path, reading, as_price_list=as_price_list)
