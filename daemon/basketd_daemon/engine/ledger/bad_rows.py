"""The rows that --bad-rows let a delivery leave out: a file for each delivery, kept as long as its ledger row."""

from collections.abc import Callable
from pathlib import Path

from basketd import durable
from basketd.output.inert import inert
from basketd_store.backups import BAD_ROWS


def keep(state: Path, delivery: int, rows: list[str]) -> Path:
    path = state / BAD_ROWS / f"{delivery}.txt"
    if not path.parent.exists():
        path.parent.mkdir(0o750)
        durable.sync(state)
    with durable.replacing(path) as draft, draft.open("w", encoding="utf-8", errors="backslashreplace") as file:
        file.writelines(inert(row) + "\n" for row in rows)
    return path


def drop(state: Path, is_gone: Callable[[int], bool]) -> None:
    for path in (state / BAD_ROWS).glob("*.txt"):
        if path.stem.isdecimal() and is_gone(int(path.stem)):
            path.unlink()
