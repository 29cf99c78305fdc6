"""The one way in: HTTP, `mine` and Python all put their questions here."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from basketd.analysis.significance import zelen_tests
from basketd.dataset.levels import GroupedWindow
from basketd.limits import IDLE_SCOPE_SECONDS
from basketd.numeric.budget import Budget
from basketd.output.answer import Answer
from basketd.queries.bundles import BundlesAnswer, bundles
from basketd.queries.history import HistoryAnswer, SalesAnswer, history, sales
from basketd.queries.inspect import InspectAnswer, inspect
from basketd.queries.itemsets import ItemsetsAnswer, listing
from basketd.queries.options import Question, Scoped
from basketd.queries.outline import OutlineAnswer, outline
from basketd.queries.parts.scoping import in_scope
from basketd.queries.products import ProductsAnswer, products
from basketd.queries.profiles import ProfilesAnswer, profiles
from basketd.queries.questions import (
    Bundles,
    History,
    Inspect,
    Listing,
    Outline,
    Products,
    Profiles,
    Rules,
    Sales,
    Suggest,
    Support,
    Top,
    Trends,
)
from basketd.queries.rules import RulesAnswer, rules
from basketd.queries.suggest import SuggestAnswer, prepare, suggest
from basketd.queries.support import SupportAnswer, support
from basketd.queries.top import TopAnswer, top
from basketd.queries.trends import TrendsAnswer, trends
from basketd.settings.scope import Slice
from basketd.stream.scopes import scoped

if TYPE_CHECKING:
    from basketd.stream.snapshot import Snapshot


class Answering(NamedTuple):
    """How a kind of question is answered, and the TypedDict that describes the answer."""

    function: Callable[[Snapshot, Any, Budget], Answer]
    document: type


ANSWERING: dict[type[Question], Answering] = {
    Bundles: Answering(bundles, BundlesAnswer),
    Suggest: Answering(suggest, SuggestAnswer),
    Top: Answering(top, TopAnswer),
    Listing: Answering(listing, ItemsetsAnswer),
    Support: Answering(support, SupportAnswer),
    Rules: Answering(rules, RulesAnswer),
    Trends: Answering(trends, TrendsAnswer),
    History: Answering(history, HistoryAnswer),
    Sales: Answering(sales, SalesAnswer),
    Products: Answering(products, ProductsAnswer),
    Profiles: Answering(profiles, ProfilesAnswer),
    Outline: Answering(outline, OutlineAnswer),
    Inspect: Answering(inspect, InspectAnswer),
}


def ask(snapshot: Snapshot, question: Question, budget: Budget | None = None) -> Answer:
    """Raises BadSetting for a question that cannot be asked, and OverBudget for one that is too large."""
    assert isinstance(question, Scoped)
    budget = budget or Budget()
    answering = ANSWERING[type(question)].function
    return in_scope(snapshot, question, budget, lambda seen: answering(seen, question, budget))


def get_ready(snapshot: Snapshot) -> None:
    """Work ahead for the questions that a till waits on. It costs nothing unless they are being asked.

    Levels and slices that are no longer asked about give their memory back.
    """
    snapshot.sources.followed.forget_idle(IDLE_SCOPE_SECONDS)
    demand = snapshot.sources.demand
    if demand[Suggest.query]:
        demand[Suggest.query] -= 1
        prepare(scoped(snapshot, None, Slice(), (), Budget()))


def warm_up(snapshot: Snapshot) -> None:
    """Compile or load the queries' kernels, given any snapshot with CHUIs and a set in DIS."""
    item = tuple(snapshot.catalog.ids[:1])
    closed = Listing(set="frequent", closed=True)
    for question in (
        Top(),
        Top(min_size=2, max_size=2, expand=True),
        Trends(),
        Support(item=item),
        Bundles(),
        Suggest(item=item),
        Profiles(),
        Rules(),
        Rules(if_=item),
        closed,
    ):
        answer = ask(snapshot, question)
        answer.document()
        list(answer.chunks())
    no_rows = np.zeros((0, 4), np.int64)
    zelen_tests(no_rows, no_rows, np.zeros(0))  # `trends` reaches it only once a set has changed
    GroupedWindow().follow(snapshot.window, snapshot.catalog.grouping(None, complete=True))
