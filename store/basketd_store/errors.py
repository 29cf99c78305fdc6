"""What can go wrong with the state on disk. Importing this is cheap."""

from collections.abc import Iterator
from contextlib import contextmanager

from basketd.errors import BasketdError


class StorageFailed(BasketdError):
    """The disk is full or reports an error. Nothing was applied, and trying again later is safe."""


class Damaged(BasketdError):
    """Stored bytes are not what was written."""


class UnknownFormat(BasketdError):
    """The file was written by a newer version, or by another program."""


class Locked(BasketdError):
    """Another process has the state."""


@contextmanager
def naming_damage(what: str) -> Iterator[None]:
    """Damage that is met in the block is said to be in `what`."""
    try:
        yield
    except Damaged as error:
        raise Damaged(f"{what}: {error}") from None


@contextmanager
def noting_damage(found: list[str]) -> Iterator[None]:
    """Damage ends the block, and is added to what was `found`."""
    try:
        yield
    except Damaged as error:
        found.append(str(error))
