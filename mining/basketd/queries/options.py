"""The options that questions share: a level and a slice, a page, and filters. It imports no NumPy."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from basketd.errors import BadSetting
from basketd.settings.fields import Group, one_of, setting, switch, whole_number
from basketd.settings.scope import Scope


def parse_limit(text: str) -> int | str:
    try:
        return text if text == "all" else whole_number(0)(text)
    except ValueError:
        raise ValueError("give a whole number, or all") from None


def choice(help: str, *choices: str) -> Any:
    return setting(choices[0], one_of(*choices), "|".join(choices), f"{help} Default: {choices[0]}.")


def item_list(help: str) -> Any:
    return setting((), str, "ITEM", f"{help} May be repeated.", many=True)


@dataclass(frozen=True)
class Question(Group):
    """The options of one question."""

    query: ClassVar[str]  # its name
    argument: ClassVar[str | None] = None  # the field that Python takes by position. So does a command, if it is `item`
    heading: ClassVar[str] = "Question"  # of its flags in --help
    needs: ClassVar[tuple[str, ...]] = ()  # the analyses whose results it reads, by name

    @classmethod
    def summary(cls) -> str:
        return (cls.__doc__ or "").partition("\n")[0]

    @classmethod
    def is_command(cls) -> bool:
        return "Examples:" in (cls.__doc__ or "")

    @property
    def searches(self) -> bool:
        """Whether it may have to search or enumerate, and so take its whole budget."""
        return False

    @property
    def is_scoped(self) -> bool:
        """Whether it has a level or a slice, whose baskets must be gathered and mined."""
        return False


@dataclass(frozen=True)
class Scoped(Scope, Question):
    """A question that can be put at a level and to a slice. It is given a snapshot of just that."""

    about_history: ClassVar[bool] = True  # whether it looks at more than the window, unless dates are given
    of_baskets_alone: ClassVar[bool] = False  # whether its answer is the same before the analyses have mined
    takes_whole: ClassVar[bool] = False  # whether it applies the slice itself

    @property
    def is_scoped(self) -> bool:
        return bool(self.level) or not self.is_whole

    @property
    def reads(self) -> tuple[str, ...]:
        """The analyses that must mine its level or slice: those that it needs, and any that add to its answer."""
        return self.needs


@dataclass(frozen=True)
class Page(Question):
    """Which rows of a list are wanted."""

    limit: int | Literal["all"] = setting(20, parse_limit, "N", "Show at most N rows. Default: 20.")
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
class Paged(Page, Scoped):
    """A question about baskets whose answer is a list."""


@dataclass(frozen=True)
class Filters(Question):
    with_: tuple[str, ...] = item_list("Only sets that hold this item, by id or name.")
    without: tuple[str, ...] = item_list("Only sets that do not hold this item.")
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

    def __post_init__(self) -> None:
        Filters.__post_init__(self)
        Paged.__post_init__(self)
