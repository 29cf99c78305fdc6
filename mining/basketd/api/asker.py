"""The questions as Python methods, written once for `Miner` and `Client`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar, cast

from basketd.errors import BadSetting
from basketd.queries import questions
from basketd.queries.options import Question

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

Result = TypeVar("Result")


class _Method(Protocol):
    def __get__(self, asker: Asker[Result], owner: type | None = None) -> Callable[..., Result]: ...


def _as_options(kind: type[Question], arguments: tuple[object, ...], options: dict[str, object]) -> dict[str, object]:
    if not arguments:
        return options
    if kind.argument is None or kind.argument in options:
        raise TypeError(f"{kind.query}() cannot take {arguments[0]!r} by position. Give options as keywords.")
    return options | {kind.argument: arguments[0] if len(arguments) == 1 else arguments}


def _method(kind: type[Question]) -> _Method:
    def method(self: Asker[Result], /, *arguments: object, **options: object) -> Result:
        return self._answer(kind, _as_options(kind, arguments, options))

    method.__name__ = method.__qualname__ = kind.query
    method.__doc__ = f"{kind.summary()}\n\nKeywords: {', '.join(kind.names())}."
    return cast(_Method, method)


class Asker(ABC, Generic[Result]):
    """Has a method for each question. Its keywords are the options of the command of the same name."""

    @abstractmethod
    def _answer(self, kind: type[Question], options: Mapping[str, object]) -> Result: ...

    def _table(self, kind: type[Question], options: Mapping[str, object]) -> pa.Table:
        """The answer's rows. An asker whose answers are not Arrow tables overrides this."""
        return self._answer(kind, options)

    def frame(self, question: str, /, *arguments: object, **options: object) -> pd.DataFrame:
        """The rows that the method of this name gives, as a pandas frame: `frame("top", min_size=2, all=True)`.

        Money is float, names are one text like "Tea + Bun", and the rest of the answer is in the frame's `attrs`.
        """
        from basketd.output.frames import frame_of

        if question not in questions.QUESTIONS:
            raise BadSetting(f"There is no question {question!r}. Choose from {', '.join(questions.QUESTIONS)}.")
        kind = questions.QUESTIONS[question]
        return frame_of(self._table(kind, _as_options(kind, arguments, options)))

    bundles = _method(questions.Bundles)
    suggest = _method(questions.Suggest)
    top = _method(questions.Top)
    itemsets = _method(questions.Listing)
    support = _method(questions.Support)
    rules = _method(questions.Rules)
    trends = _method(questions.Trends)
    history = _method(questions.History)
    sales = _method(questions.Sales)
    products = _method(questions.Products)
    profiles = _method(questions.Profiles)
    outline = _method(questions.Outline)
    inspect = _method(questions.Inspect)
