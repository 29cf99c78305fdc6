"""`suggest`: add-ons for the basket at the till, and how well they would have done."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NotRequired, TypedDict

import numpy as np

from basketd.analysis.purchases import Purchases
from basketd.analysis.suggestions import Partnership, Source, Suggester, Suggestion, latest, run_backtest
from basketd.dataset.catalog import Catalog
from basketd.errors import BadSetting
from basketd.numeric.budget import Budget
from basketd.output.answer import Answer
from basketd.output.columns import Column, Ratios, Rows, Words
from basketd.output.documents import AnswerMetadata, Span
from basketd.output.text import counted
from basketd.output.text_kernels import MISSING
from basketd.queries.parts.item_lookup import code_if_known, normalised
from basketd.queries.parts.metadata import NO_BASKETS, answer_metadata, span_of, within, without_analyses
from basketd.queries.questions import Suggest

if TYPE_CHECKING:
    from basketd.stream.snapshot import Snapshot

PREPARED_FOR = 100  # snapshots after the last suggestion
PRODUCT_CODE = re.compile(r"\S*\d{3}\S*")


class Suggested(TypedDict):
    """One add-on. Its `source` is `products`, `groups` or `best_sellers`.

    From products, `because` is the basket's item that points to it most. `together` baskets of the span hold both,
    which is `share` of that item's, and `times_chance` what baskets of like size would give. From groups, `because` is
    an item whose group at `level` points to it. Texts that do not apply are empty, and figures null.
    """

    item: str
    name: str
    source: str
    because: str
    because_name: str
    level: str
    together: int | None
    share: float | None
    times_chance: float | None


class BacktestResult(TypedDict):
    """One product was hidden in each of `trials` baskets of `held_out`. A hit has it among `limit` suggestions.

    These were learnt from `learnt_from` alone. `best_sellers_hit_rate` is what suggesting only those would have done.
    """

    learnt_from: Span
    held_out: Span
    limit: int
    trials: int
    hits_by_source: dict[str, int]
    hit_rate: float
    best_sellers_hit_rate: float


class SuggestAnswer(AnswerMetadata):
    """Add-ons for a basket, the likeliest first, from the baskets of `span`. `unknown` lists the items ignored."""

    span: Span
    unknown: list[str]
    backtest: NotRequired[BacktestResult]
    suggestions: list[Suggested]


def suggest(snapshot: Snapshot, question: Suggest, budget: Budget) -> Answer:
    catalog = snapshot.catalog
    baskets = snapshot.window if question.from_ else snapshot.kept
    codes = {text: _code_of(catalog, text) for text in map(normalised, question.item)}
    known = {code for code in codes.values() if code is not None}
    unsold = [text for text, code in codes.items() if code is None and _has_a_group(catalog, text)]
    suggester = Suggester(Purchases.of(baskets), catalog) if question.from_ else _suggester_of(snapshot)
    if not question.is_scoped:
        snapshot.sources.demand[question.query] = PREPARED_FOR
    head = SuggestAnswer(
        **answer_metadata("suggest", snapshot),  # type: ignore[typeddict-item]
        span=span_of(suggester.purchases.times),
        unknown=[text for text, code in codes.items() if code is None and text not in unsold],
        suggestions=[],
    )
    without_analyses(head, {})
    found = []
    if not baskets.baskets:
        head["notes"].append(NO_BASKETS)
    elif question.item or not question.backtest:
        basket = np.array(sorted(known, key=catalog.ids.__getitem__), np.int32)
        found = suggester.suggest(basket, question.count, unsold)[question.offset : question.end]
    if question.backtest:
        result = head["backtest"] = _backtest(Purchases.of(baskets), catalog, question.count, budget)
        head["notes"].append(
            f"One product was hidden in each of {counted(result['trials'], 'basket')}. It was among the top "
            f"{question.count} of the suggestions in {result['hit_rate']:.1%} of them, and of the best sellers in "
            f"{result['best_sellers_hit_rate']:.1%}."
        )
    return Answer.of(head, "suggestions", _rows(catalog, suggester, found))


def prepare(snapshot: Snapshot) -> None:
    """Do ahead what the first suggestion from this snapshot would wait for."""
    _suggester_of(snapshot).index_all()


def _suggester_of(snapshot: Snapshot) -> Suggester:
    return snapshot.derived.get(Suggester, lambda: Suggester(latest(Purchases.of(snapshot.kept)), snapshot.catalog))


def _code_of(catalog: Catalog, text: str) -> int | None:
    """A till sends the codes of new products all day, and must not wait for a search among the names."""
    return catalog.code(text) if PRODUCT_CODE.fullmatch(text) else code_if_known(catalog, text)


def _has_a_group(catalog: Catalog, item: str) -> bool:
    return any(item in groups for groups in catalog.products.groups.values())


def _rows(catalog: Catalog, suggester: Suggester, found: list[Suggestion]) -> Rows:
    figures = [_partnership(catalog, suggester, each) for each in found]
    return {
        "item": Words.each([catalog.ids[each.code] for each in found]),
        "name": Words.each([catalog.name(each.code) for each in found]),
        "source": Words.each([each.source.value for each in found]),
        "because": Words.each([each.because or "" for each in found]),
        "because_name": Words.each([_name(catalog, each.because or "") for each in found]),
        "level": Words.each([each.level or "" for each in found]),
        "together": Column(np.array([each.together for each in figures], np.int64)),
        "share": Ratios(np.array([each.share for each in figures])),
        "times_chance": Ratios(np.array([each.times_chance for each in figures])),
    }


def _name(catalog: Catalog, item: str) -> str:
    code = catalog.code(item)
    return catalog.products.names.get(item, item) if code is None else catalog.name(code)


def _partnership(catalog: Catalog, suggester: Suggester, suggestion: Suggestion) -> Partnership:
    because = catalog.code(suggestion.because or "") if suggestion.source is Source.PRODUCTS else None
    if because is None:
        return Partnership(together=MISSING, share=np.nan, times_chance=np.nan)
    return suggester.partnership(because, suggestion.code)


def _backtest(kept: Purchases, catalog: Catalog, count: int, budget: Budget) -> BacktestResult:
    with within(budget, "Ask for fewer suggestions with --limit."):
        result = run_backtest(kept, catalog, count, budget)
    if result is None:
        raise BadSetting("There is nothing to test on: the latest baskets have no two products. Deliver more sales.")
    return BacktestResult(
        learnt_from=span_of(result.learnt_from.times),
        held_out=span_of(result.held_out.times),
        limit=count,
        trials=result.trials,
        hits_by_source={source.value: result.hits[source] for source in Source},
        hit_rate=result.hits.total() / result.trials,
        best_sellers_hit_rate=result.best_seller_hits / result.trials,
    )
