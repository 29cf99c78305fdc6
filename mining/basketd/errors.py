"""Errors whose message is written for the operator: the place, the cause and the next step."""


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
