"""The questions as Python methods, written once for `Miner` and `Client`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, overload

from basketd.errors import BadSetting
from basketd.queries import questions
from basketd.queries.options import Question

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from basketd.queries.bundles import BundlesAnswer
    from basketd.queries.history import HistoryAnswer, SalesAnswer
    from basketd.queries.inspect import InspectAnswer
    from basketd.queries.itemsets import ItemsetsAnswer
    from basketd.queries.outline import OutlineAnswer
    from basketd.queries.products import ProductsAnswer
    from basketd.queries.profiles import ProfilesAnswer
    from basketd.queries.rules import RulesAnswer
    from basketd.queries.suggest import SuggestAnswer
    from basketd.queries.support import SupportAnswer
    from basketd.queries.top import TopAnswer
    from basketd.queries.trends import TrendsAnswer

Declared = TypeVar("Declared", covariant=True)


class _Remote(Protocol):
    address: str


class _Method(Protocol[Declared]):
    """For type checkers: a question gives a client the document that it declares, and a miner a table."""

    @overload
    def __get__(self, asker: _Remote, owner: type | None = None) -> Callable[..., Declared]: ...

    @overload
    def __get__(self, asker: Asker, owner: type | None = None) -> Callable[..., pa.Table]: ...


def _as_options(kind: type[Question], arguments: tuple[object, ...], options: dict[str, object]) -> dict[str, object]:
    if not arguments:
        return options
    if kind.argument is None or kind.argument in options:
        raise TypeError(f"{kind.query}() cannot take {arguments[0]!r} by position. Give options as keywords.")
    return options | {kind.argument: arguments[0] if len(arguments) == 1 else arguments}


def _method(kind: type[Question]) -> Any:
    def method(self: Asker, /, *arguments: object, **options: object) -> object:
        return self._answer(kind, _as_options(kind, arguments, options))

    method.__name__ = method.__qualname__ = kind.query
    method.__doc__ = f"{kind.summary()}\n\nKeywords: {', '.join(kind.names())}."
    return method


class Asker(ABC):
    """Has a method for each question. Its keywords are the options of the command of the same name."""

    @abstractmethod
    def _answer(self, kind: type[Question], options: Mapping[str, object]) -> object: ...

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

    bundles: _Method[BundlesAnswer] = _method(questions.Bundles)
    suggest: _Method[SuggestAnswer] = _method(questions.Suggest)
    top: _Method[TopAnswer] = _method(questions.Top)
    itemsets: _Method[ItemsetsAnswer] = _method(questions.Listing)
    support: _Method[SupportAnswer] = _method(questions.Support)
    rules: _Method[RulesAnswer] = _method(questions.Rules)
    trends: _Method[TrendsAnswer] = _method(questions.Trends)
    history: _Method[HistoryAnswer] = _method(questions.History)
    sales: _Method[SalesAnswer] = _method(questions.Sales)
    products: _Method[ProductsAnswer] = _method(questions.Products)
    profiles: _Method[ProfilesAnswer] = _method(questions.Profiles)
    outline: _Method[OutlineAnswer] = _method(questions.Outline)
    inspect: _Method[InspectAnswer] = _method(questions.Inspect)
