"""A file is known by its name and its content's hash: the same file counts once, and a grown one only for the rest."""

import hashlib
import io
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from basketd.limits import MIB


class Taken(NamedTuple):
    """The whole content of a file at the time that it was counted."""

    size: int
    digest: bytes  # SHA-256


class Recognised(NamedTuple):
    taken: Taken
    duplicate: bool
    beginning: Taken | None  # the longest earlier content that it starts with


def recognise(source: bytes | Path, earlier: Iterable[Taken]) -> Recognised:
    """Compare a file with all that were taken under its name, in one pass over it."""
    known = set(earlier)
    digest = hashlib.sha256()
    size = 0
    beginning = None
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        for stop in sorted({taken.size for taken in known if taken.size}):
            while size < stop and (chunk := file.read(min(MIB, stop - size))):
                digest.update(chunk)
                size += len(chunk)
            if (so_far := Taken(size, digest.digest())) in known:
                beginning = so_far
        while chunk := file.read(MIB):
            digest.update(chunk)
            size += len(chunk)
    taken = Taken(size, digest.digest())
    return Recognised(taken, taken in known, beginning)
