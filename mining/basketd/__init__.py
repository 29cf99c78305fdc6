"""Mine shopping baskets: what sells together, and what earns most.

    import basketd

    miner = basketd.mine("monday.csv", "tuesday.csv", min_support="1%")
    miner.add("wednesday.csv")
    miner.top(limit=5)    # an Arrow table

`Client` speaks to a running daemon instead. Nothing heavy is imported until it is used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from basketd.errors import BadInput, BadSetting, BasketdError, Conflict, OverBudget, TooLarge

if TYPE_CHECKING:
    from basketd.api.client import Client, NoDaemon, Refused
    from basketd.api.miner import Added, Miner, mine

__all__ = [
    "Added",
    "BadInput",
    "BadSetting",
    "BasketdError",
    "Client",
    "Conflict",
    "Miner",
    "NoDaemon",
    "OverBudget",
    "Refused",
    "TooLarge",
    "mine",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'basketd' has no attribute {name!r}")
    module = "client" if name in ("Client", "NoDaemon", "Refused") else "miner"
    return getattr(import_module(f"basketd.api.{module}"), name)


def __dir__() -> list[str]:
    return __all__
