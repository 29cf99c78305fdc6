"""What can go wrong with the state on disk. Importing this is cheap."""

from basketd.errors import BasketdError


class StorageFailed(BasketdError):
    """The disk is full or reports an error. Nothing was applied, and trying again later is safe."""


class Damaged(BasketdError):
    """Stored bytes are not what was written."""


class UnknownFormat(BasketdError):
    """The file was written by a newer version, or by another program."""


class Locked(BasketdError):
    """Another process has the state."""
