"""The engine's refusals that are no fault of the delivery."""

from basketd.errors import BasketdError


class Busy(BasketdError):
    """The backlog is full, or the file changed while it was read. Trying again later is safe."""


class Stopped(BasketdError):
    """The engine is shutting down."""


class NoSuchDelivery(BasketdError):
    """The ledger has no counted delivery under that number or name."""


class NeedsConsent(BasketdError):
    """A change would discard stored data, and --yes was not given."""
