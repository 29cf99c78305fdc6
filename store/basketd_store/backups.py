"""A backup is a whole state in one file. It can be made while the daemon runs, and restored while it does not."""

import logging
import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from basketd import durable
from basketd.errors import BasketdError
from basketd_store import facts, ledger
from basketd_store.database import FILE_NAME, Reader, explained
from basketd_store.errors import Damaged, UnknownFormat
from basketd_store.formats import format_of, known_formats, open_current
from basketd_store.integrity import problems_in
from basketd_store.lock import lock_state

BAD_ROWS = "bad-rows"

logger = logging.getLogger("basketd.store")


@dataclass(frozen=True)
class CutOff:
    """The last thing that a backup holds."""

    seq: int
    delivery: ledger.Entry | None


def open_existing(path: Path) -> Reader:
    with explained(path):
        if not path.is_file():
            raise BasketdError(f"{path} is not there. Give the daemon's --state, or a file made by `basketd backup`.")
    reader = Reader(path)
    try:
        found = format_of(reader)
    except Damaged as error:
        raise Damaged(f"{error}. It is damaged, or not a basketd state.") from None
    if found is None:
        raise UnknownFormat(f"{path} is empty.")
    return reader


@contextmanager
def in_current_format(reader: Reader) -> Iterator[Reader]:
    """The file itself or, if an earlier release wrote it, a migrated copy. So the file is read, and never changed."""
    if format_of(reader) == known_formats()[0]:
        yield reader
        return
    with tempfile.TemporaryDirectory(prefix="basketd-") as scratch:
        copy = Path(scratch) / FILE_NAME
        reader.copy_to(copy)
        open_current(copy).close()
        yield Reader(copy)


def back_up(state: Path, target: Path) -> CutOff:
    """An earlier backup of that name is replaced only by one of the same stream that has passed every check."""
    source = open_existing(state / FILE_NAME)
    with explained(target):
        earlier = _open_earlier(target, source.path) if target.exists() else None
        with durable.replacing(target) as draft:
            source.copy_to(draft)
            with in_current_format(Reader(draft)) as copy:
                _check(copy, f"The state in {state} is damaged, so no backup was written")
                if earlier:
                    _check_supersedes(copy, earlier)
                ending = cut_off(copy)
                with copy.reading() as connection:
                    reading = facts.read(connection).reading
                    prices = reading.get("prices") or reading.get("products")
            _include_price_list(draft, prices and Path(prices))
    return ending


def restore(backup: Path, state: Path) -> tuple[CutOff, Path | None]:
    """Also returns where the state that was there has gone."""
    source = open_existing(backup)
    target = state / FILE_NAME
    with lock_state(state), explained(target):
        with in_current_format(source) as current:
            _check(current, f"{backup} is damaged, so nothing was restored")
            ending = cut_off(current)
        with durable.replacing(target) as draft:  # while this draft exists, no daemon starts on the state
            source.copy_to(draft)
            durable.sync(state)
            kept = _set_aside(state)
    return ending, kept


def extract_price_list(reader: Reader, folder: Path) -> Path | None:
    """Write the price list that a backup holds into a folder, under its own name."""
    with reader.reading() as connection:
        if not sa.inspect(connection).has_table("price_list"):
            return None
        name, content = connection.exec_driver_sql("SELECT name, content FROM price_list").one()
    path = folder / Path(os.fsdecode(name)).name
    path.write_bytes(content)
    return path


def cut_off(reader: Reader) -> CutOff:
    with reader.reading() as connection:
        return CutOff(ledger.last_seq(connection), ledger.last_taken(connection))


def _check(reader: Reader, consequence: str) -> None:
    if problems := problems_in(reader):
        raise Damaged(f"{consequence}: {problems[0]}. `basketd verify` tells more.")


def _open_earlier(target: Path, source: Path) -> Reader | None:
    """None for a file that holds nothing."""
    if target.name != FILE_NAME and not target.samefile(source) and target.is_file():
        with suppress(Damaged, UnknownFormat):
            earlier = Reader(target)
            return earlier if format_of(earlier) else None
    raise BasketdError(f"{target} exists and is not a backup, so it was left alone. Choose another name.")


def _check_supersedes(new: Reader, earlier: Reader) -> None:
    """A mistyped --state, or a daemon that lost its state and began again, must not cost a good backup."""
    try:
        with in_current_format(earlier) as old:
            old_stream, old_has_sales = _contents(old)
    except Damaged:  # it is no good backup
        return
    stream, has_sales = _contents(new)
    if old_has_sales and not (has_sales and stream == old_stream):
        cause = "is a backup of another stream" if stream != old_stream else "holds sales, and this state has none"
        advice = "Check --state. To go ahead, move that file away or choose another name."
        raise BasketdError(f"{earlier.path} {cause}, so it was left alone. {advice}")


def _contents(reader: Reader) -> tuple[str | None, bool]:
    """Which stream it is, and whether that has ever had a batch."""
    with reader.reading() as connection:
        return facts.read(connection).stream, cut_off(reader).seq > 0


def _include_price_list(backup: Path, prices: Path | None) -> None:
    """A replay needs the list as it is now. One that cannot be read is no reason to go without a backup."""
    with closing(sqlite3.connect(backup)) as connection, connection:
        connection.execute("DROP TABLE IF EXISTS price_list")  # a restored state still has its backup's
        if prices and os.access(prices, os.R_OK):
            connection.execute("CREATE TABLE price_list (name BLOB NOT NULL, content BLOB NOT NULL)")
            connection.execute("INSERT INTO price_list VALUES (?, ?)", (os.fsencode(prices.name), prices.read_bytes()))
        elif prices:
            logger.warning("The price list %s cannot be read, so the backup does not hold it.", prices)


def _set_aside(state: Path) -> Path | None:
    names = [FILE_NAME + "-wal", FILE_NAME + "-shm", FILE_NAME + "-journal", BAD_ROWS, FILE_NAME]
    if not (present := [state / name for name in names if (state / name).exists()]):
        return None
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    kept = state / f"replaced-{stamp}-{len(list(state.glob('replaced-*'))) + 1}"
    kept.mkdir(0o750)
    for path in present:
        shutil.move(path, kept)
    durable.sync(kept)
    return kept
