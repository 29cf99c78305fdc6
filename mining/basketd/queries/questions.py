"""What can be asked. Each field is a flag, a query parameter and a Python keyword of the same name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from basketd.errors import BadSetting
from basketd.settings.fields import Group, one_of, setting, switch, whole_number


def _limit(text: str) -> int | str:
    try:
        return text if text == "all" else whole_number(0)(text)
    except ValueError:
        raise ValueError("give a whole number, or all") from None


def _number(highest: float, examples: str) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            value = float(text[:-1] + "e-2" if text.endswith("%") else text)
        except ValueError:
            value = -1
        if not 0 <= value <= highest:
            raise ValueError(f"write it like {examples}")
        return value

    return parse


def _choice(help: str, *choices: str) -> Any:
    return setting(choices[0], one_of(*choices), "|".join(choices), f"{help} Default: {choices[0]}.")


def _items(help: str) -> Any:
    return setting((), str, "ITEM", f"{help} May be repeated.", many=True)


@dataclass(frozen=True)
class Question(Group):
    heading: ClassVar[str] = "Question"

    @property
    def searches(self) -> bool:
        """Whether it may have to search or enumerate, and so take its whole budget."""
        return False


@dataclass(frozen=True)
class Paged(Question):
    limit: int | Literal["all"] = setting(20, _limit, "N", "Show at most N rows. Default: 20.")
    all: bool = switch("Show every row.")
    offset: int = setting(0, whole_number(0), "N", "Skip the first N rows.")

    @property
    def end(self) -> int | None:
        """The row after the page's last."""
        return None if self.all or self.limit == "all" else self.offset + self.limit

    @property
    def rows_needed(self) -> int | None:
        """One row past the page tells whether there are more."""
        return None if self.end is None else self.end + 1


@dataclass(frozen=True)
class Filters(Question):
    with_: tuple[str, ...] = _items("Only sets that hold this item, by id or name.")
    without: tuple[str, ...] = _items("Only sets that do not hold this item.")
    min_size: int = setting(1, whole_number(1), "N", "Only sets of N items or more.")
    max_size: int | None = setting(None, whole_number(1), "N", "Only sets of at most N items.")

    def __post_init__(self) -> None:
        if self.max_size is not None and self.max_size < self.min_size:
            raise BadSetting(f"--min-size {self.min_size} is above --max-size {self.max_size}. Change one of them.")

    @property
    def is_narrowed(self) -> bool:
        return bool(self.with_ or self.without or self.min_size > 1 or self.max_size)


@dataclass(frozen=True)
class Filtered(Filters, Paged):
    """A list of itemsets."""


@dataclass(frozen=True)
class Top(Filtered):
    sort: str = _choice("Highest first, but smallest size first.", "utility", "support", "lift", "size")
    expand: bool = switch("List every high-utility itemset, closed or not.")

    @property
    def searches(self) -> bool:
        return self.expand or self.is_narrowed


@dataclass(frozen=True)
class Listing(Filtered):
    set: str = _choice("Which itemsets.", "ndis", "dis", "ifs", "frequent")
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


@dataclass(frozen=True)
class Rules(Filtered):
    if_: tuple[str, ...] = _items("Only rules that start from this item: what goes with it?")
    then: tuple[str, ...] = _items("Only rules that lead to this item, or to one of these.")
    min_confidence: float = setting(0.0, _number(1, "0.6 or 60%"), "P%", "Only rules that hold this often: 60% or 0.6.")
    min_lift: float = setting(0.0, _number(1e18, "1.5"), "X", "Only rules with this lift or more.")
    sort: str = _choice("Highest first.", "lift", "confidence", "leverage", "support")
    redundant: bool = switch("Keep rules that a simpler rule already gives.")

    @property
    def searches(self) -> bool:
        return True


@dataclass(frozen=True)
class Trends(Filtered):
    direction: str = _choice("Which changes.", "both", "up", "down")
    fdr: float = setting(
        0.05, _number(0.5, "5% or 0.01, at most 50%"), "P%", "The false discovery rate to stay under. Default: 5%."
    )
    sort: str = _choice("Strongest first: by p-value, by ratio, or by extra baskets.", "evidence", "ratio", "extra")

    @property
    def searches(self) -> bool:
        return True


@dataclass(frozen=True)
class AboutItems(Paged):
    """On the command line the items are arguments."""

    item: tuple[str, ...] = _items("An item of the set, by id or name.")


@dataclass(frozen=True)
class Support(AboutItems):
    explain: bool = switch("Show the border, the bounds and their rules, the closure, and each item's share.")
    baskets: bool = switch("List the window's baskets that hold the set, the most valuable first.")


@dataclass(frozen=True)
class Sales(Paged):
    by: str = _choice("What a row covers. The latest comes first.", "batch", "day", "week", "month")


@dataclass(frozen=True)
class History(Sales, AboutItems):
    """The sales of one itemset."""


@dataclass(frozen=True)
class Products(Paged):
    match: str = setting("", str, "WORDS", "Only items whose name or id holds all these words, in any letter case.")


@dataclass(frozen=True)
class Inspect(AboutItems):
    """One item's CH-List."""


@dataclass(frozen=True)
class Changes(Filters):
    after: int | None = setting(
        None, whole_number(0), "ID", "Start after the change with this id. Default: the latest."
    )
    limit: int = setting(5, whole_number(0), "N", "Show at most N changes, before any that are followed. Default: 5.")
    follow: bool = switch("Keep listening, and show each change as it happens.")
    set: str = _choice("Whose changes.", "both", "chui", "ndis")
    rows: int | Literal["all"] = setting(
        1000, _limit, "N", "Show at most N sets in each list of a change, or all. Default: 1000, and 5 in a table."
    )
    offset: int = setting(0, whole_number(0), "N", "Skip the first N sets of each list.")
    sort: str = _choice("Highest first, but smallest size first. NDIS has no utility.", "utility", "support", "size")


@dataclass(frozen=True)
class Wire(Group):
    format: str = _choice("How the answer is written.", "json", "csv", "spmf")
