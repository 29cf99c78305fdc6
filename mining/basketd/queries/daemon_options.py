"""The options of what only a daemon has: its ledger, changes and alerts. They are no questions for a snapshot."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from basketd.errors import BadSetting
from basketd.queries.options import Filters, Page, choice, item_list, parse_limit
from basketd.settings.amounts import Duration
from basketd.settings.fields import Group, setting, switch, whole_number
from basketd.settings.scope import Scope


@dataclass(frozen=True)
class Deliveries(Page):
    """A page of the daemon's ledger."""

    before: int | None = setting(None, whole_number(1), "DELIVERY", "List those before this one: the next page.")
    rejected: bool = switch("List only rejections.")


@dataclass(frozen=True)
class Changes(Filters):
    """A page of the daemon's record of what entered and left the results."""

    after: int | None = setting(
        None, whole_number(0), "ID", "Start after the change with this id. Default: the latest."
    )
    limit: int | Literal["all"] = setting(
        5, parse_limit, "N", "Show at most N changes, before any that are followed. Default: 5."
    )
    all: bool = switch("Show every change that is kept.")
    follow: bool = switch("Keep listening, and show each change as it happens.")
    set: str = choice("Whose changes.", "both", "chui", "ndis")
    rows: int | Literal["all"] = setting(
        1000, parse_limit, "N", "Show at most N sets in each list of a change, or all. Default: 1000, and 5 in a table."
    )
    offset: int = setting(0, whole_number(0), "N", "Skip the first N sets of each list.")
    sort: str = choice("Highest first, but smallest size first. NDIS has no utility.", "utility", "support", "size")

    @property
    def count(self) -> int | None:
        """How many changes are wanted, unless it is all of them."""
        return None if self.all or self.limit == "all" else self.limit


@dataclass(frozen=True)
class Unscoped(Scope):
    """The options that `changes` alone lacks. It knows them only to say why."""

    is_hidden: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.level or not self.is_whole:
            raise BadSetting(
                "`changes` records what happened to the whole shop's lists as batches came, so it takes no level or "
                "slice. `basketd trends` takes both, and shows what is bought more or less."
            )


@dataclass(frozen=True)
class Wire(Group):
    """The form of an answer over HTTP."""

    format: str = choice("How the answer is written.", "json", "jsonl", "csv", "spmf", "xlsx", "parquet")


@dataclass(frozen=True)
class Alerts(Page):
    """A page of the alerts, or of their openings and closings."""

    open: bool = switch("Show only those that are open and not muted.")
    after: int | None = setting(
        None, whole_number(0), "ID", "List what has opened or closed since the event with this id. 0 is before all."
    )


@dataclass(frozen=True)
class ChosenAlert(Group):
    alert: int | None = setting(None, whole_number(1), "ID", "The alert's id.")


@dataclass(frozen=True)
class MutedSpan(Group):
    for_: Duration | None = setting(
        None, Duration.parse, "TIME", "Mute later alerts about the same thing too, for this long: 30d."
    )


@dataclass(frozen=True)
class WatchedSet(Group):
    item: tuple[str, ...] = item_list("An item of the set, by id or name.")
