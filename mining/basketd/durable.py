"""Files that are whole and on disk, or not there at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def draft_of(target: Path) -> Path:
    return target.with_name(f".{target.name}.part")


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Write to the empty file that is given. It takes the target's place once it is on disk."""
    draft = draft_of(target)
    draft.unlink(missing_ok=True)
    draft.touch(0o640, exist_ok=False)
    try:
        yield draft
        sync(draft)
        draft.replace(target)
        sync(target.parent)
    finally:
        draft.unlink(missing_ok=True)
