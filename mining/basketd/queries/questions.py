"""What can be asked. Query commands import this module, so it imports no NumPy.

A question in QUESTIONS is served as `GET /v1/QUERY`. If its docstring has examples, it is also the command
`basketd QUERY`, with that docstring as its help. Each field is a query parameter, a flag and a Python keyword of the
same name. A line in `asking.py` names the function that answers it, and one in `api/asker.py` makes it a method.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from basketd.errors import BadSetting
from basketd.limits import MOST_SUGGESTIONS
from basketd.queries.options import Filtered, Paged, Question, choice, item_list, parse_limit
from basketd.settings.baseline import Against, baseline_of
from basketd.settings.fields import one_of, setting, switch, whole_number
from basketd.settings.mining import Span, parse_span
from basketd.settings.scope import Slice


def _number(highest: float, examples: str) -> Callable[[str], float]:
    def parse(text: str) -> float:
        with suppress(ValueError):
            value = float(text[:-1] + "e-2" if text.endswith("%") else text)
            if 0 <= value <= highest:
                return value
        raise ValueError(f"write it like {examples}")

    return parse


def _days(text: str) -> Span:
    if not re.fullmatch(r"[1-9]\d{0,4}[dw]|all", text, re.ASCII):
        raise ValueError("write it like 84d, 12w or all")
    return parse_span(text)


@dataclass(frozen=True)
class Bundles(Filtered):
    """Show the products that are bought together more than chance, by what that is worth.

    Chance allows for the size of baskets. The worth is an association, not a promised gain. The baskets are those of
    the window, or of a longer span if the window shows too little.

    \b
    Examples:
      basketd bundles
      basketd bundles --with spaghetti
      basketd bundles --across category --span 12w
      basketd bundles --store north --elsewhere
    """

    query = "bundles"
    searches = True
    of_baskets_alone = True
    about_history = False

    across: str | None = setting(
        None, str, "NAME", "Only bundles whose items are all in different groups of this level."
    )
    span: Span | None = setting(None, _days, "SPAN", "Look at the last 84d, 12w or all, in place of the window.")
    elsewhere: bool = switch("With --store: the bundles that work in the other stores and not in this one.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.span and self.from_:
            raise BadSetting("--span and --from both say where to start. Leave one of them out.")
        if self.elsewhere and not self.store:
            raise BadSetting("--elsewhere compares one store with the others. Name it with --store.")

    @property
    def slice(self) -> Slice:
        """A comparison needs the other stores' baskets too."""
        return replace(super().slice, store=()) if self.elsewhere else super().slice


@dataclass(frozen=True)
class Suggest(Paged):
    """Suggest add-ons for a basket, or the partners of one product.

    They come from what is bought with its items, then with their groups, then from the best sellers. Items that are
    not known are ignored.

    \b
    Examples:
      basketd suggest spaghetti "minced beef"
      basketd suggest --backtest
    """

    query = "suggest"
    of_baskets_alone = True
    argument = "item"
    about_history = False

    item: tuple[str, ...] = item_list("An item in the basket, by id or name.")
    limit: int | Literal["all"] = setting(5, parse_limit, "N", f"Give N of the best {MOST_SUGGESTIONS:,}. Default: 5.")
    backtest: bool = switch("Try the suggestions on the last four weeks, beside the best sellers.")

    @property
    def count(self) -> int:
        """How many suggestions must be ranked to fill the page."""
        return MOST_SUGGESTIONS if self.end is None else min(max(self.end, 1), MOST_SUGGESTIONS)

    @property
    def searches(self) -> bool:
        return self.backtest


@dataclass(frozen=True)
class Top(Filtered):
    """Show what earns most in the window: the closed high-utility itemsets (CHUIs).

    Lift compares the set's share of baskets with the product of its items' shares. Large baskets alone raise it
    well above 1, so it is no proof of a link. A filter applies before the cut, so it finds sets that are not in
    the overall top.

    \b
    Examples:
      basketd top
      basketd top --with milk --min-size 2
      basketd top --all --format csv > top.csv
    """

    query = "top"
    needs = ("chui",)
    about_history = False

    sort: str = choice("Highest first, but smallest size first.", "utility", "support", "lift", "size")
    expand: bool = switch("List every high-utility itemset, closed or not.")

    @property
    def searches(self) -> bool:
        return self.expand or self.is_narrowed


@dataclass(frozen=True)
class Listing(Filtered):
    """Show what sells together in all of history.

    ndis holds the frequent sets whose support does not follow from their subsets, dis the smallest whose support
    does, and ifs the sets that just fail to be frequent. frequent is every frequent set, worked out from those.

    \b
    Examples:
      basketd itemsets --min-size 2 --sort lift
      basketd itemsets --set frequent --maximal
      basketd itemsets --set frequent --all --format spmf
    """

    query = "itemsets"
    needs = ("ndi",)
    argument = "set"

    set: str = choice("Which itemsets.", "ndis", "dis", "ifs", "frequent")
    sort: str | None = setting(
        None,
        one_of("support", "lift", "size"),
        "support|lift|size",
        "Highest first, but smallest size first. Default: support. --set frequent streams unless it is sorted.",
    )
    closed: bool = switch("Only frequent sets that have no superset with the same support.")
    maximal: bool = switch("Only frequent sets that have no frequent superset.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.closed or self.maximal) and self.set != "frequent":
            raise BadSetting("--closed and --maximal choose among frequent itemsets. Add --set frequent.")

    @property
    def searches(self) -> bool:
        return self.set in ("frequent", "ifs")

    def can_skip_mining(self, min_support: object) -> bool:
        """Frequent sets can be counted in the baskets alone, unless only mining can tell the threshold."""
        return self.set == "frequent" and min_support not in ("auto", "off")


@dataclass(frozen=True)
class Rules(Filtered):
    """Show what goes with what: association rules over all of history.

    A rule is left out when one with fewer conditions holds at least as often. Filters and sizes count the items on
    both of its sides.

    \b
    Examples:
      basketd rules
      basketd rules --if pasta --sort confidence
      basketd rules --then wine --min-confidence 30%
    """

    query = "rules"
    searches = True
    needs = ("ndi",)

    if_: tuple[str, ...] = item_list("Only rules that start from this item: what goes with it?")
    then: tuple[str, ...] = item_list("Only rules that lead to this item, or to one of these.")
    min_confidence: float = setting(0.0, _number(1, "0.6 or 60%"), "P%", "Only rules that hold this often: 60% or 0.6.")
    min_lift: float = setting(0.0, _number(1e18, "1.5"), "X", "Only rules with this lift or more.")
    sort: str = choice("Highest first.", "lift", "confidence", "leverage", "support")
    max_then: int = setting(1, whole_number(1), "N", "Let a rule lead to up to N items together. Default: 1.")
    redundant: bool = switch("Keep rules that a simpler rule already gives.")


@dataclass(frozen=True)
class Trends(Filtered):
    """Show what is bought more or less in the window than before it, or in one slice than in another.

    Expected is the number of the window's baskets that would hold the set at its earlier rate. A combination
    is listed only for what the changes of its parts do not explain. q is the lowest false discovery rate at which
    a row is listed.

    A slice is compared with its own earlier baskets, unless --against says otherwise. Without dates, it lies in the
    window.

    \b
    Examples:
      basketd trends
      basketd trends --direction down --max-size 1
      basketd trends --store 3 --against rest
      basketd trends --weekdays sat,sun --against weekdays=mon-fri
      basketd trends --product Prosecco --from 2025-05-05 --to 2025-05-11 --against 28d
    """

    query = "trends"
    searches = True
    needs = ("ndi",)
    takes_whole = True

    against: tuple[str, ...] = setting(
        (),
        str,
        "WHAT",
        "Compare with: before (the default), the 28d before, the rest of the baskets of the same dates, or the slice "
        "with a condition changed, such as store=4 or from=2024-03-01. Conditions may be repeated.",
        many=True,
    )
    product: str | None = setting(
        None, str, "ITEM", "Show this product, the partners that moved with it, and those of its group that gave way."
    )
    direction: str = choice("Which changes.", "both", "up", "down")
    fdr: float = setting(
        0.05, _number(0.5, "5% or 0.01, at most 50%"), "P%", "The false discovery rate to stay under. Default: 5%."
    )
    sort: str = choice("Strongest first: by p-value, by ratio, or by extra baskets.", "evidence", "ratio", "extra")

    def __post_init__(self) -> None:
        super().__post_init__()
        baseline_of(self.slice, self.against)

    @property
    def has_slices(self) -> bool:
        """Whether it compares anything but the whole window with all history before it."""
        return not self.is_whole or self.against not in ((), (Against.BEFORE,))

    @property
    def candidates_from(self) -> tuple[str, ...]:
        """Single items need no mining."""
        return () if self.product or self.max_size == 1 else self.needs

    @property
    def reads(self) -> tuple[str, ...]:
        """Two slices are mined by themselves."""
        return () if self.has_slices else self.candidates_from


@dataclass(frozen=True)
class AboutItems(Paged):
    """A question about one itemset."""

    argument = "item"

    item: tuple[str, ...] = item_list("An item of the set, by id or name.")


@dataclass(frozen=True)
class Support(AboutItems):
    """Show any itemset's support in history, and its support and utility in the window.

    \b
    Examples:
      basketd support bread butter
      basketd support bread butter --explain
      basketd support "double cream" --baskets
    """

    query = "support"

    explain: bool = switch("Show the border, the bounds and their rules, the closure, and each item's share.")
    baskets: bool = switch("List the window's baskets that hold the set, with their lines, the most valuable first.")

    @property
    def reads(self) -> tuple[str, ...]:
        return ("ndi", "chui") if self.explain else ()


@dataclass(frozen=True)
class Sales(Paged):
    """Show all baskets and their utility over time."""

    query = "sales"

    by: str = choice("What a row covers. The latest comes first.", "batch", "day", "week", "month")


@dataclass(frozen=True)
class History(Sales, AboutItems):
    """Show an itemset's support and utility over time.

    \b
    Examples:
      basketd history strawberries "double cream"
      basketd history prosecco --by week --all --format csv
    """

    query = "history"


@dataclass(frozen=True)
class Products(Paged):
    """Find items by words of their name, id or groups.

    \b
    Examples:
      basketd products --match "whole milk"
      basketd products --level category
    """

    query = "products"

    item: tuple[str, ...] = item_list("Only this item, by id or name.")
    match: str = setting(
        "", str, "WORDS", "Only items that have all these words. Letter case, accents and quotes make no difference."
    )


@dataclass(frozen=True)
class Profiles(Products):
    """Show products with their partners and their sales by day: some of them, or all in one call."""

    query = "profiles"
    searches = True
    argument = "item"
    of_baskets_alone = True
    about_history = False


@dataclass(frozen=True)
class Outline(Paged):
    """Show the levels, dates and stores that other questions can be asked about."""

    query = "outline"
    of_baskets_alone = True
    about_history = False


@dataclass(frozen=True)
class Inspect(AboutItems):
    """Show an item's CH-List."""

    query = "inspect"
    needs = ("chui",)
    about_history = False


QUESTIONS: dict[str, type[Question]] = {
    kind.query: kind
    for kind in (
        Bundles,
        Suggest,
        Top,
        Listing,
        Support,
        Rules,
        Trends,
        History,
        Sales,
        Products,
        Profiles,
        Outline,
        Inspect,
    )
}
