"""Errors whose message is written for the operator: the place, the cause and the next step."""

from collections.abc import Iterator
from contextlib import contextmanager


class BasketdError(Exception):
    """Anything that is reported as a message, without a traceback."""


class BadSetting(BasketdError, ValueError):
    """A setting or a query's option cannot be used."""


class BadInput(BasketdError, ValueError):
    """A delivery cannot be read or counted. Nothing of it was applied."""


class TooLarge(BadInput):
    """A delivery is past a stated limit."""


class Conflict(BadInput):
    """A delivery contradicts one that was already counted."""


class BadArchive(BadInput):
    """A chain's archive holds a damaged or foreign file, or lacks one."""


class ArchiveUnreachable(BasketdError):
    """A chain's archive cannot be listed, read or written just now."""


class ClusterFailed(BasketdError):
    """A cluster cannot be reached, or cannot finish its work."""


class OverBudget(BasketdError):
    """A search needs more memory or time than it may have."""


class Cancelled(BasketdError):
    """A search was told to stop."""


@contextmanager
def os_errors_as(kind: type[BasketdError], what: str, advice: str = "") -> Iterator[None]:
    """If the system refuses something in the block, say `what` has failed, the system's reason, and the `advice`."""
    try:
        yield
    except OSError as error:
        raise kind(f"{what}: {error.strerror or error}. {advice}".rstrip()) from None
