"""A file is known by its name and its content's hash: the same file counts once, and a grown one only for the rest."""

from __future__ import annotations

import hashlib
import io
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from basketd.limits import MIB

if TYPE_CHECKING:
    from basketd.sales.baskets import Delivery


class Taken(NamedTuple):
    """The whole content of a file at the time that it was counted."""

    size: int
    digest: bytes  # SHA-256


class Recognised(NamedTuple):
    taken: Taken
    duplicate: bool
    skip: int  # bytes at the start that were counted before


def recognise(source: bytes | Path, earlier: Iterable[Taken]) -> Recognised:
    """Compare a file with all that were taken under its name, in one pass over it."""
    known = set(earlier)
    digest, size, skip = hashlib.sha256(), 0, 0
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        for stop in sorted({taken.size for taken in known}):
            while size < stop and (chunk := file.read(min(MIB, stop - size))):
                digest.update(chunk)
                size += len(chunk)
            if Taken(size, digest.digest()) in known:
                skip = size
        while chunk := file.read(MIB):
            digest.update(chunk)
            size += len(chunk)
    taken = Taken(size, digest.digest())
    return Recognised(taken, taken in known, skip)


def copy_note(name: str, other_name: str, delivery: Delivery) -> str | None:
    """What to say of a file with the same content as another, unless its receipts settle what is new."""
    baskets = delivery.baskets
    if not len(baskets) or (baskets.receipts is not None and baskets.times is not None):
        return None
    return (
        f"{name} has exactly the content of {other_name}, and no receipt ids with dates to go by, so both were "
        "counted. If it is a copy, take it back."
    )
