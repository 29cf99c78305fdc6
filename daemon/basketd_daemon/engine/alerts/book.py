"""The alerts that are open or were lately, with the numbered events that a notifier follows."""

from __future__ import annotations

import json
import threading
import time
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

import msgspec

from basketd.errors import BadSetting
from basketd.limits import CLOSED_ALERTS, WATCHED_SETS
from basketd.output.alerts import Alert, AlertEvent
from basketd.output.text import instant_of
from basketd.sales import money
from basketd_store import alerts, facts
from basketd_store.alerts import Part, Saved
from basketd_store.database import Database


@dataclass(frozen=True, kw_only=True)
class Description:
    """What an alert says. It is brought up to date for as long as the alert is open."""

    kind: str
    title: str
    text: str
    items: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    store: str | None = None
    till: str | None = None
    since: str | None = None
    until: str | None = None
    expected: float | None = None
    seen: int | None = None
    money: int | None = None  # in units of 0.0001


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One alert as it is stored. Times are in seconds of this machine's clock."""

    id: int
    key: str  # its kind and what it is about. No two open alerts have the same
    description: Description
    opened: int
    opened_event: int | None  # None if it was over by the time that its sales were delivered
    closed: int | None = None
    closed_event: int | None = None
    outcome: str | None = None
    muted: bool = False
    muted_until: int = 0  # later alerts with this key are muted too, if they open before then

    def document(self) -> Alert:
        said = self.description
        return Alert(
            id=self.id,
            kind=said.kind,
            state="open" if self.closed is None else "closed",
            muted=self.muted,
            title=said.title,
            text=said.text,
            items=said.items,
            names=said.names,
            store=said.store,
            till=said.till,
            since=said.since,
            until=said.until,
            expected=said.expected,
            seen=said.seen,
            money=None if said.money is None else money.to_decimal(said.money),
            opened=instant_of(self.opened),
            closed=None if self.closed is None else instant_of(self.closed),
            outcome=self.outcome,
        )


@dataclass(frozen=True)
class Contents:
    """The book at one moment. It never changes, so any thread may read it."""

    stream: str = ""
    entries: tuple[Entry, ...] = ()  # oldest first
    seq: int = 0  # the last batch that was judged
    last_event: int = 0
    last_dropped_event: int = 0
    watched: tuple[tuple[str, ...], ...] = ()

    @property
    def calling(self) -> list[Entry]:
        """Those that are open and not muted."""
        return [entry for entry in self.entries if entry.closed is None and not entry.muted]

    def events_after(self, cursor: int) -> list[AlertEvent]:
        events = []
        for entry in self.entries:
            if not entry.muted and entry.opened_event and entry.opened_event > cursor:
                events.append(self._event(entry.opened_event, "opened", entry.opened, entry))
            if not entry.muted and entry.closed_event and entry.closed_event > cursor:
                events.append(self._event(entry.closed_event, "closed", entry.closed or 0, entry))
        return sorted(events, key=lambda event: event["id"])

    def _event(self, number: int, what: Literal["opened", "closed"], seconds: int, entry: Entry) -> AlertEvent:
        uid = f"{self.stream[:12]}-{number}"
        return AlertEvent(id=number, uid=uid, event=what, time=instant_of(seconds), alert=entry.document())


class Book:
    """Opens, updates and closes alerts. Readers see none of that in `contents` until the next `commit`.

    Whoever changes it holds `lock` from the first change until the commit.
    """

    def __init__(self, database: Database) -> None:
        self.lock = threading.RLock()
        self._database = database
        with database.reading() as connection:
            stream = facts.read(connection).stream or ""
            self._entries = {entry.id: entry for entry in msgspec.convert(alerts.read(connection), list[Entry])}
            saved = alerts.load(connection, Part.BOOK)
        counters = json.loads(saved.data) if saved else {}
        self.seq = saved.seq if saved else 0
        self._last_id: int = counters.get("last_id", 0)
        self._last_event: int = counters.get("last_event", 0)
        self._last_dropped_event: int = counters.get("last_dropped_event", 0)
        self._watched = tuple(tuple(items) for items in counters.get("watched", ()))
        self._unsaved: set[int] = set()  # the ids of alerts that have changed or were dropped
        self._must_save = False
        self.contents = Contents(stream)
        self._publish()

    def open_entries(self) -> dict[str, Entry]:
        return {entry.key: entry for entry in self._entries.values() if entry.closed is None}

    def report(self, key: str, description: Description) -> None:
        """Open an alert or, if one with this key is open, bring it up to date."""
        if entry := self.open_entries().get(key):
            self._change(entry.id, description=description)
        else:
            self._add(key, description, self._next_event())

    def close(self, key: str, outcome: str, description: Description | None = None) -> None:
        if entry := self.open_entries().get(key):
            description = description or entry.description
            event = self._next_event()
            self._change(entry.id, description=description, closed=_now(), closed_event=event, outcome=outcome)
            self._must_save = True

    def add_closed(self, key: str, outcome: str, description: Description) -> None:
        """Keep something that began and ended within one delivery. It makes no event, as nobody can act on it."""
        self._change(self._add(key, description, None), closed=_now(), outcome=outcome)

    def mute(self, number: int, seconds: int) -> Entry:
        """For `seconds`, that also goes for later alerts about the same thing."""
        self._change(self._numbered(number).id, muted=True, muted_until=_now() + seconds if seconds else 0)
        self._must_save = True
        return self._entries[number]

    def unmute(self, number: int) -> Entry:
        """Followers have moved past the opening of a muted alert, so one that is still open gets a new event."""
        for entry in self._with_key(self._numbered(number).key):
            if entry.muted and entry.closed is None:
                self._change(entry.id, opened_event=self._next_event())
            self._change(entry.id, muted=entry.muted and entry.closed is not None and entry.id != number, muted_until=0)
        self._must_save = True
        return self._entries[number]

    def watch(self, items: tuple[str, ...]) -> None:
        if items in self._watched:
            return
        if len(self._watched) >= WATCHED_SETS:
            raise BadSetting(f"{WATCHED_SETS} sets are watched, which is the limit. Take one off with --unwatch.")
        self._watched += (items,)
        self._must_save = True

    def unwatch(self, items: tuple[str, ...]) -> None:
        if items not in self._watched:
            raise BadSetting("That set is not one that you watch. `basketd alerts` lists those.")
        self._watched = tuple(each for each in self._watched if each != items)
        self._must_save = True

    def commit(self, detector: Saved | None = None) -> None:
        """Store what has opened, closed or been chosen, and then show it. New figures alone wait for the next write.

        If the disk fails, it is shown all the same, and the next commit tries again.
        """
        try:
            if self._must_save or detector:
                self._drop_oldest()
                self._save(detector)
        finally:
            self._publish()

    def _save(self, detector: Saved | None) -> None:
        changed = {number: asdict(self._entries[number]) for number in self._unsaved if number in self._entries}
        counters = {
            "last_id": self._last_id,
            "last_event": self._last_event,
            "last_dropped_event": self._last_dropped_event,
            "watched": self._watched,
        }
        with self._database.writing() as connection:
            alerts.write(connection, changed, dropped=self._unsaved - changed.keys())
            alerts.save(connection, Part.BOOK, Saved(self.seq, json.dumps(counters).encode()))
            if detector:
                alerts.save(connection, Part.DETECTOR, detector)
        self._unsaved.clear()
        self._must_save = False

    def _publish(self) -> None:
        self.contents = Contents(
            stream=self.contents.stream,
            entries=tuple(self._entries.values()),
            seq=self.seq,
            last_event=self._last_event,
            last_dropped_event=self._last_dropped_event,
            watched=self._watched,
        )

    def _add(self, key: str, description: Description, event: int | None) -> int:
        self._last_id += 1
        self._entries[self._last_id] = Entry(
            id=self._last_id,
            key=key,
            description=description,
            opened=_now(),
            opened_event=event,
            muted=any(entry.muted_until > _now() for entry in self._with_key(key)),
        )
        self._unsaved.add(self._last_id)
        self._must_save = True
        return self._last_id

    def _change(self, number: int, **changes: Any) -> None:
        self._entries[number] = replace(self._entries[number], **changes)
        self._unsaved.add(number)

    def _next_event(self) -> int:
        """Events are numbered by the millisecond, so that a restored backup does not use a number again."""
        self._last_event = max(self._last_event + 1, time.time_ns() // 10**6)
        return self._last_event

    def _with_key(self, key: str) -> list[Entry]:
        return [entry for entry in self._entries.values() if entry.key == key]

    def _numbered(self, number: int) -> Entry:
        if number not in self._entries:
            raise BadSetting(f"No alert has the id {number}. `basketd alerts` lists them.")
        return self._entries[number]

    def _drop_oldest(self) -> None:
        now = _now()
        ended = [entry for entry in self._entries.values() if entry.closed is not None and entry.muted_until <= now]
        for entry in sorted(ended, key=lambda entry: entry.closed or 0)[:-CLOSED_ALERTS]:
            self._last_dropped_event = max(self._last_dropped_event, entry.closed_event or 0)
            self._unsaved.add(entry.id)
            del self._entries[entry.id]


def _now() -> int:
    return int(time.time())
