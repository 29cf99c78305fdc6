"""The seam between the questions and a cluster.

On a cluster, a view has its totals here and its baskets on the workers. Each function that reads baskets is marked as
a `basket_pass`, and `basketd.cluster` gives it a counterpart that runs it on the workers and combines what they find.
All other code runs unchanged, in the process that asks.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_COUNTERPARTS: dict[Callable[..., Any], Callable[..., Any]] = {}


class Spread:
    """Marks a view whose baskets lie on the workers of a cluster."""


def basket_pass(function: Function) -> Function:
    """If one of its positional arguments is `Spread`, its counterpart is called in its place."""

    @wraps(function)
    def choose(*arguments: Any, **keywords: Any) -> Any:
        if _COUNTERPARTS and any(isinstance(argument, Spread) for argument in arguments):
            return _COUNTERPARTS[choose](*arguments, **keywords)
        return function(*arguments, **keywords)

    return cast(Function, choose)


def counterpart_of(marked: Callable[..., Any]) -> Callable[[Function], Function]:
    """The decorated function takes the same arguments as this `basket_pass`, and gives the same result."""

    def register(function: Function) -> Function:
        _COUNTERPARTS[marked] = function
        return function

    return register
