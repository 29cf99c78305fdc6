"""`rules`: if a basket holds these items, how often does it hold those?"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, reduce
from typing import TYPE_CHECKING, NamedTuple, TypedDict

import numpy as np

from basketd.analysis.frequent.rules import Roles, RuleLattice, RuleRows
from basketd.analysis.frequent.stored import frequent_rows, rows_that_go_with
from basketd.analysis.frequent.wanted import ANY_SIZE
from basketd.analysis.itemsets import Itemsets
from basketd.analysis.ranking import contenders
from basketd.dataset.catalog import Catalog
from basketd.errors import OverBudget
from basketd.numeric.arrays import Array, Int32s, Int64s
from basketd.numeric.budget import Budget
from basketd.output.answer import Answer
from basketd.output.columns import Column, Ratios, Rows
from basketd.output.documents import AdvisedPage
from basketd.output.text import counted
from basketd.queries.itemsets import why_none_frequent
from basketd.queries.parts.crowding import note_crowding
from basketd.queries.parts.item_lookup import codes_of, label
from basketd.queries.parts.itemset_lists import ROWS_AT_ONCE, Sieve, in_order, item_columns, page_of, steady
from basketd.queries.parts.metadata import borders_of, countable_borders, page_metadata, within
from basketd.queries.questions import Rules

if TYPE_CHECKING:
    from basketd.analysis.ndi import Borders
    from basketd.analysis.ndi.lattice import Lattice
    from basketd.stream.snapshot import Snapshot

BYTES_A_RULE = 160  # while a list is put in order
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
    `suggested_exclusion` names an item that is the outcome of most rows and looks like a charge.
    """

    rules: list[Rule]


class Asked(NamedTuple):
    """A question's filters, by code."""

    sieve: Sieve
    conditions: Int32s  # a rule has all of these
    outcomes: Int32s  # and one of these, if there are any

    def rows_in(self, borders: Borders) -> Lattice:
        """The stored sets that such a rule may hold, or be compared with."""
        chosen = rows_that_go_with(borders, np.r_[self.sieve.required, self.conditions])
        if len(self.outcomes):
            chosen &= reduce(np.logical_or, (rows_that_go_with(borders, code[None]) for code in self.outcomes))
        return frequent_rows(borders, chosen, self.sieve.banned)

    def roles_of(self, sets: Itemsets, max_size: int) -> Roles:
        conditions = sets.holding(self.conditions) == len(self.conditions)
        outcomes = sets.holding(self.outcomes) >= min(1, len(self.outcomes))
        whole = conditions & outcomes & self.sieve.passes(sets) & (sets.sizes <= max_size)
        return Roles(whole=whole, conditions=conditions, outcomes=outcomes)


@dataclass(frozen=True)
class Measured:
    """Rules with their measures, each of which is worked out when it is first read."""

    sets: Itemsets  # by row, beginning with the empty set
    rows: RuleRows

    def __len__(self) -> int:
        return len(self.rows.whole)

    def take(self, chosen: Array) -> Measured:
        return Measured(self.sets, self.rows.take(chosen))

    @cached_property
    def support(self) -> Int64s:
        return self.sets.support[self.rows.whole]

    @property
    def confidence(self) -> Array:
        return self.support / self.sets.support[self.rows.conditions]

    @property
    def lift(self) -> Array:
        return self.support * self._baskets / self._product_of_sides

    @property
    def leverage(self) -> Array:
        return (self.support * self._baskets - self._product_of_sides) / self._baskets**2

    def keys(self, sort: str) -> list[Array]:
        """Ties go to the higher support, and then to the shorter rule."""
        sizes = self.sets.offsets[self.rows.whole + 1] - self.sets.offsets[self.rows.whole]
        return [steady(getattr(self, sort)), self.support, -sizes]

    @property
    def _baskets(self) -> int:
        return int(self.sets.support[0])

    @property
    def _product_of_sides(self) -> Int64s:
        return self.sets.support[self.rows.conditions] * self.sets.support[self.rows.outcomes]


def rules(snapshot: Snapshot, question: Rules, budget: Budget) -> Answer:
    catalog = snapshot.catalog
    borders = countable_borders(snapshot)
    asked = Asked(Sieve.of(catalog, question), codes_of(catalog, question.if_), codes_of(catalog, question.then))
    head = RulesAnswer(
        **page_metadata("rules", snapshot, borders=borders),  # type: ignore[typeddict-item]
        rules=[],
    )
    head["thresholds"] |= {"min_confidence": question.min_confidence, "min_lift": question.min_lift}
    most_outcomes = min(question.max_then, ANY_SIZE)
    lattice = RuleLattice(borders, asked.rows_in(borders), most_outcomes, redundant=question.redundant)
    _grow(lattice, question, budget, head)
    with within(budget, REMEDY):
        found, total = _leading(lattice, asked, question, budget)
    order = _in_order(catalog, found, question)
    named = np.r_[asked.outcomes, asked.sieve.required]
    if not total:
        head["notes"].append(_why_none(snapshot, question, np.r_[asked.conditions, named]))
    page = found.take(order[page_of(question, len(order), total, head)])
    note_crowding(head, snapshot, [page.sets.take(page.rows.outcomes)], named, "is the outcome of", "rules")
    return Answer(head, "rules", lambda: _rows(catalog, page))


def _grow(lattice: RuleLattice, question: Rules, budget: Budget, head: RulesAnswer) -> None:
    """On dense data, a page makes do with the sizes that fit."""
    try:
        with within(budget, REMEDY):
            lattice.grow(min(question.max_size or ANY_SIZE, ANY_SIZE), budget)
    except OverBudget:
        largest = lattice.complete_size
        if question.end is None or question.max_size or largest < max(2, question.min_size):
            raise
        head["thresholds"]["max_size"] = largest
        head["notes"].append(
            f"These are the rules of at most {largest} items, as with --max-size {largest}. Longer ones are too many "
            "to search; raise --min-support to reach them."
        )


def _leading(lattice: RuleLattice, asked: Asked, question: Rules, budget: Budget) -> tuple[Measured, int]:
    """The rules that may be on the page, and the number of all."""
    sets = lattice.itemsets
    parts = [RuleRows(*np.zeros((3, 0), np.int32))]
    total = 0
    held = 0
    for rows in lattice.rules(asked.roles_of(sets, lattice.complete_size), budget):
        found = Measured(sets, rows)
        if question.min_confidence or question.min_lift:
            passes = (found.confidence >= question.min_confidence) & (found.lift >= question.min_lift)
            found = found.take(np.flatnonzero(passes))
        total += len(found)
        parts.append(rows_of_page := found.rows.take(contenders(found.keys(question.sort), question.rows_needed)))
        held += len(rows_of_page.whole)
        budget.afford(BYTES_A_RULE * held)
    return Measured(sets, RuleRows._make(map(np.concatenate, zip(*parts, strict=True)))), total


def _in_order(catalog: Catalog, found: Measured, question: Rules) -> Int64s:
    """The last ties go by the outcomes' ids, and then by the conditions' ids."""
    distinct, which = np.unique(found.rows.outcomes, return_inverse=True)
    by_ids = in_order(catalog, found.sets.take(distinct), [np.zeros(len(distinct))], None)
    keys = [*found.keys(question.sort), -np.argsort(by_ids)[which]]
    return in_order(catalog, found.sets.take(found.rows.conditions), keys, question.rows_needed)


def _rows(catalog: Catalog, page: Measured) -> Iterator[Rows]:
    for start in range(0, len(page) or 1, ROWS_AT_ONCE):
        part = page.take(np.arange(start, min(start + ROWS_AT_ONCE, len(page))))
        yield {
            **item_columns(catalog, part.sets.take(part.rows.conditions), "if", "if_names"),
            **item_columns(catalog, part.sets.take(part.rows.outcomes), "then", "then_names"),
            "support": Column(part.support),
            **{name: Ratios(getattr(part, name)) for name in ("confidence", "lift", "leverage")},
        }


def _why_none(snapshot: Snapshot, question: Rules, asked: Array) -> str:
    catalog = snapshot.catalog
    borders = borders_of(snapshot)
    if reason := why_none_frequent(snapshot, borders.history, borders.min_support):
        return reason
    needed = borders.min_support
    supports = borders.history.item_support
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
