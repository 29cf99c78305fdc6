"""The one way in: HTTP, `mine` and Python all put their questions here."""

from __future__ import annotations

from typing import TYPE_CHECKING

from basketd.numeric.budget import Budget
from basketd.output.answer import Answer
from basketd.queries.inspect import ch_list
from basketd.queries.itemsets import listing
from basketd.queries.products import products
from basketd.queries.questions import History, Inspect, Listing, Products, Question, Rules, Sales, Support, Top, Trends
from basketd.queries.rules import rules
from basketd.queries.support import support
from basketd.queries.timeline import sales, timeline
from basketd.queries.top import top
from basketd.queries.trends import trends

if TYPE_CHECKING:
    from basketd.stream.snapshot import Snapshot


def ask(snapshot: Snapshot, question: Question, budget: Budget | None = None) -> Answer:
    """Raises BadSetting for a question that cannot be asked, and OverBudget for one that is too large."""
    budget = budget or Budget()
    match question:
        case Top():
            return top(snapshot, question, budget)
        case Listing():
            return listing(snapshot, question, budget)
        case Rules():
            return rules(snapshot, question, budget)
        case Trends():
            return trends(snapshot, question, budget)
        case Support():
            return support(snapshot, question, budget)
        case History():
            return timeline(snapshot, question)
        case Sales():
            return sales(snapshot, question)
        case Products():
            return products(snapshot, question)
        case Inspect():
            return ch_list(snapshot, question)
    raise TypeError(f"A snapshot cannot answer {type(question).__name__}.")


def warm_up(snapshot: Snapshot) -> None:
    """Compile or load the queries' kernels, given any snapshot with CHUIs."""
    for question in (Top(), Trends(), Support(item=tuple(snapshot.catalog.ids[:1]))):
        ask(snapshot, question).document()
