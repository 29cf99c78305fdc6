"""The options of `basketd alerts` and its calls. Only a daemon has alerts, so they are no question for a snapshot."""

from dataclasses import dataclass

from basketd.queries.questions import Page
from basketd.settings.amounts import Duration
from basketd.settings.fields import Group, setting, switch, whole_number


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
    item: tuple[str, ...] = setting((), str, "ITEM", "An item of the set, by id or name. May be repeated.", many=True)
