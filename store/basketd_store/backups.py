"""A backup is a whole state in one file. It can be made while the daemon runs, and restored while it does not."""

import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from basketd.errors import BasketdError
from basketd_store import durable, ledger
from basketd_store.database import FILE_NAME, Reader, explained
from basketd_store.errors import Damaged, UnknownFormat
from basketd_store.formats import format_of
from basketd_store.integrity import problems_in
from basketd_store.lock import lock_state

BAD_ROWS = "bad-rows"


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


def back_up(state: Path, target: Path) -> CutOff:
    """An earlier backup of that name is replaced only by a copy that has passed every check."""
    source = open_existing(state / FILE_NAME)
    with explained(target):
        if target.exists():
            _check_replaceable(target, source.path)
        with durable.replacing(target) as draft:
            source.copy_to(draft)
            _check(Reader(draft), f"The state in {state} is damaged, so no backup was written")
    return cut_off(Reader(target))


def restore(backup: Path, state: Path) -> tuple[CutOff, Path | None]:
    """Also returns where the state that was there has gone."""
    source, target = open_existing(backup), state / FILE_NAME
    with lock_state(state), explained(target):
        _check(source, f"{backup} is damaged, so nothing was restored")
        with durable.replacing(target) as draft:  # while this draft exists, no daemon starts on the state
            source.copy_to(draft)
            durable.sync(state)
            kept = _set_aside(state)
    return cut_off(Reader(target)), kept


def cut_off(reader: Reader) -> CutOff:
    with reader.reading() as connection:
        last = ledger.last(connection)
        return CutOff(last.last_seq if last else 0, ledger.last_taken(connection))


def _check(reader: Reader, consequence: str) -> None:
    if problems := problems_in(reader):
        raise Damaged(f"{consequence}: {problems[0]}. `basketd verify` tells more.")


def _check_replaceable(target: Path, source: Path) -> None:
    if target.name != FILE_NAME and not target.samefile(source) and target.is_file():
        with suppress(Damaged, UnknownFormat):
            format_of(Reader(target))
            return
    raise BasketdError(f"{target} exists and is not a backup, so it was left alone. Choose another name.")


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
