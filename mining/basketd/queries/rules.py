"""`rules`: if a basket holds these items, how often does it hold that one?"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import TYPE_CHECKING, NamedTuple, TypedDict

import numpy as np

from basketd.analysis.frequent.by_level import Lattice, Level
from basketd.analysis.itemsets import Itemsets
from basketd.analysis.ranking import contenders
from basketd.dataset.catalog import Catalog
from basketd.errors import OverBudget
from basketd.numeric.arrays import Array, Bools, Int32s, Int64s, offsets_of, take_rows
from basketd.numeric.budget import Budget
from basketd.output.answer import Answer
from basketd.output.columns import Column, Ratios, Rows
from basketd.output.documents import AdvisedPage
from basketd.output.text import counted
from basketd.queries.itemsets import why_empty
from basketd.queries.parts.crowding import note_crowding
from basketd.queries.parts.item_lookup import codes_of, label
from basketd.queries.parts.itemset_lists import Sieve, in_order, item_columns, page_of, steady
from basketd.queries.parts.metadata import borders_of, countable_borders, page_metadata, within
from basketd.queries.questions import Rules

if TYPE_CHECKING:
    from basketd.stream.snapshot import Snapshot

REMEDY = "Ask for shorter rules with --max-size 3, or raise --min-support."


Sides = TypedDict("Sides", {"if": list[str], "if_names": list[str], "then": list[str], "then_names": list[str]})


class Rule(Sides):
    """Of the baskets that hold all of `if`, the share `confidence` holds `then` too."""

    support: int
    confidence: Decimal
    lift: Decimal
    leverage: Decimal


class RulesAnswer(AdvisedPage):
    """The rules, best first.

    Where longer rules are too many to search, a limited page ranks those of up to `thresholds.max_size` items.
    `suggested_exclusion` names an item that is the outcome of most rows and is seldom bought alone.
    """

    rules: list[Rule]


class Found(NamedTuple):
    """Rules, whose conditions lie end to end in `items`."""

    items: Int32s
    sizes: Int64s
    then: Int32s
    support: Int64s
    confidence: Array
    lift: Array
    leverage: Array

    def take(self, rows: Array) -> Found:
        cells = take_rows(offsets_of(self.sizes), rows)[1]
        return Found._make([self.items[cells], *(column[rows] for column in self[1:])])

    def keys(self, sort: str) -> list[Array]:
        return [steady(getattr(self, sort)), self.support, -self.sizes]


def rules(snapshot: Snapshot, question: Rules, budget: Budget) -> Answer:
    catalog, borders = snapshot.catalog, countable_borders(snapshot)
    sieve = Sieve.of(catalog, question)
    conditions, outcomes = codes_of(catalog, question.if_), codes_of(catalog, question.then)
    head = RulesAnswer(
        **page_metadata("rules", snapshot, borders=borders),  # type: ignore[typeddict-item]
        rules=[],
    )
    head["thresholds"] |= {"min_confidence": question.min_confidence, "min_lift": question.min_lift}
    with within(budget, "Raise --min-support."):
        lattice = Lattice(catalog, borders, budget, sieve.banned, for_rules=not question.redundant)
    found, total = _leading(lattice, question, lambda part: _asked(lattice, part, sieve, conditions, outcomes), head)
    order = _in_order(catalog, found, question)
    if not total:
        head["notes"].append(_why_none(snapshot, question, np.r_[conditions, outcomes, sieve.required]))
    page = found.take(order[page_of(question, len(order), total, head)])
    outcomes_shown = Itemsets(np.arange(len(page.then) + 1), page.then, page.support)
    note_crowding(head, snapshot, [outcomes_shown], np.r_[outcomes, sieve.required], "is the outcome of", "rules")
    return Answer.of(head, "rules", _rows(catalog, page))


def _leading(
    lattice: Lattice, question: Rules, asked: Callable[[Level], Bools], head: RulesAnswer
) -> tuple[Found, int]:
    """Enough rules to fill the page, and the number of all. On dense data a page makes do with the shorter ones."""
    parts = [Found._make(np.zeros(0, np.int32) for _ in Found._fields)]
    counts = [(0, 0)]  # for each of the parts, its rules' size and how many it was chosen from
    try:
        with within(lattice.budget, REMEDY):
            for part, chosen in _rules(lattice, question):
                found = _measured(lattice, part, chosen & asked(part), question)
                counts.append((part.size, len(found.then)))
                parts.append(found.take(contenders(found.keys(question.sort)[0], question.rows_needed)))
                lattice.hold(*parts[-1], *parts[-1])  # ordering them copies them again
    except OverBudget:
        largest = len(lattice.levels) - 1
        if question.end is None or question.max_size or largest < max(2, question.min_size):
            raise
        counts = [each for each in counts if each[0] <= largest]
        del parts[len(counts) :]
        head["thresholds"]["max_size"] = largest
        head["notes"].append(
            f"These are the rules of at most {largest} items, as with --max-size {largest}. Longer ones are too many "
            "to search; raise --min-support to reach them."
        )
    return Found(*map(np.concatenate, zip(*parts, strict=True))), sum(count for _, count in counts)


def _asked(lattice: Lattice, part: Level, sieve: Sieve, conditions: Int32s, outcomes: Int32s) -> Bools:
    """For each item of each set, whether the rule that leads to it passes the filters."""
    codes = lattice.codes[part.slots]
    is_condition = np.isin(codes, conditions)
    passes = sieve.passes(lattice.itemsets(part)) & (is_condition.sum(axis=1) == len(conditions))
    asked: Bools = passes[:, None] & ~is_condition & (np.isin(codes, outcomes) | (not len(outcomes)))
    return asked


def _rules(lattice: Lattice, question: Rules) -> Iterator[tuple[Level, Array]]:
    """Frequent sets, with a flag for each item: is the rule that leads to it from the others worth listing?

    It is when its confidence beats that of every rule with fewer conditions, the one with none included.
    """
    best = np.zeros((1, 0))  # for each set of the level below and each item, the best confidence so far
    while lattice.can_grow(question.max_size):
        lower, bests = lattice.levels[-1], []
        for part in lattice.grow():
            confidence = part.support[:, None] / lower.support[part.below]
            simpler = np.zeros(confidence.shape)
            for dropped in range(part.size):
                others = np.arange(part.size) != dropped
                simpler[:, others] = np.maximum(simpler[:, others], best[part.below[:, dropped]])
            bests.append(np.maximum(confidence, simpler))
            lattice.hold(bests[-1])
            if part.size > 1:
                yield part, (confidence > simpler) | question.redundant
        best = np.concatenate(bests)


def _measured(lattice: Lattice, part: Level, chosen: Array, question: Rules) -> Found:
    rows, places = np.nonzero(chosen)
    baskets, support, then = lattice.levels[0].support[0], part.support[rows], part.slots[rows, places]
    of_conditions = lattice.levels[part.size - 1].support[part.below[rows, places]]
    expected = of_conditions * lattice.levels[1].support[then]
    confidence, lift = support / of_conditions, support * baskets / expected
    leverage = (support * baskets - expected) / baskets**2
    conditions = lattice.codes[part.slots[rows][np.arange(part.size) != places[:, None]]]
    found = Found(
        conditions, np.full(len(rows), part.size - 1), lattice.codes[then], support, confidence, lift, leverage
    )
    return found.take(np.flatnonzero((confidence >= question.min_confidence) & (lift >= question.min_lift)))


def _in_order(catalog: Catalog, found: Found, question: Rules) -> Int64s:
    """Ties go to the higher support, the shorter rule, the outcome's id and then the conditions' ids."""
    outcomes, which = np.unique(found.then, return_inverse=True)
    keys = [*found.keys(question.sort), -catalog.order_among(outcomes)[which]]
    return in_order(catalog, Itemsets(offsets_of(found.sizes), found.items, found.support), keys, question.rows_needed)


def _rows(catalog: Catalog, page: Found) -> Rows:
    conditions = Itemsets(offsets_of(page.sizes), page.items, page.support)
    outcomes = Itemsets(np.arange(len(page.then) + 1), page.then, page.support)
    return {
        **item_columns(catalog, conditions, "if", "if_names"),
        **item_columns(catalog, outcomes, "then", "then_names"),
        "support": Column(page.support),
        **{name: Ratios(getattr(page, name)) for name in ("confidence", "lift", "leverage")},
    }


def _why_none(snapshot: Snapshot, question: Rules, asked: Array) -> str:
    catalog, borders = snapshot.catalog, borders_of(snapshot)
    if not borders.counts["ndis"] + borders.counts["dis"]:
        return why_empty(snapshot, "frequent")
    needed, supports = borders.min_support, borders.history.item_support
    for code in asked.tolist():
        if (support := supports[code] if code < len(supports) else 0) < needed:
            rare = f"{label(catalog, code)} is in {support:,} baskets, and a rule needs {needed:,}."
            return f"{rare} Lower --min-support, or ask the window: basketd top --with ITEM --min-size 2"
    is_narrowed = len(asked) or question.is_narrowed or question.min_confidence or question.min_lift
    advice = "fewer filters, " if is_narrowed else ""
    return (
        f"No rule holds in {counted(needed, 'basket')} or more and says more than a simpler one. "
        f"Try {advice}a lower --min-support, or --redundant."
    )
