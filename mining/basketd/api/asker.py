"""The questions as Python methods, written once for `Miner` and `Client`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Generic, Protocol, TypeVar, cast

from basketd.queries import questions
from basketd.queries.questions import Question

Result = TypeVar("Result")


class _Method(Protocol):
    def __get__(self, asker: Asker[Result], owner: type | None = None) -> Callable[..., Result]: ...


def _method(kind: type[Question]) -> _Method:
    def method(self: Asker[Result], /, *arguments: object, **options: object) -> Result:
        if arguments:
            if kind.argument is None or kind.argument in options:
                raise TypeError(f"{kind.query}() cannot take {arguments[0]!r} by position. Give options as keywords.")
            options[kind.argument] = arguments[0] if len(arguments) == 1 else arguments
        return self._answer(kind, options)

    method.__name__ = method.__qualname__ = kind.query
    method.__doc__ = f"{kind.summary()}\n\nKeywords: {', '.join(kind.names())}."
    return cast(_Method, method)


class Asker(ABC, Generic[Result]):
    """Has a method for each question. Its keywords are the options of the command of the same name."""

    @abstractmethod
    def _answer(self, kind: type[Question], options: Mapping[str, object]) -> Result: ...

    top = _method(questions.Top)
    itemsets = _method(questions.Listing)
    support = _method(questions.Support)
    rules = _method(questions.Rules)
    trends = _method(questions.Trends)
    history = _method(questions.History)
    sales = _method(questions.Sales)
    products = _method(questions.Products)
    inspect = _method(questions.Inspect)
