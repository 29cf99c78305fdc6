"""Asking the daemon what there is to tell."""

import logging
import time
from collections.abc import Collection
from datetime import datetime

from basketd.api.client import Client
from basketd.errors import BasketdError
from basketd.output.text import counted
from basketd.settings.amounts import roughly
from basketd_cli.notifying import digest
from basketd_cli.notifying.configuration import Notifying
from basketd_cli.notifying.messages import Event, Message, about_alert, compose
from basketd_cli.notifying.outbox import Outbox

EVENTS_AT_ONCE = 500
NO_ANSWER = (BasketdError, OSError, ValueError)  # the last for what is not JSON, as from a proxy

log = logging.getLogger("basketd.notify")


class Collector:
    """Follows the daemon's alert events into the outbox, and adds the messages that the daemon cannot make itself."""

    def __init__(self, client: Client, settings: Notifying, targets: Collection[str], outbox: Outbox) -> None:
        self._client = client
        self._settings = settings
        self._targets = frozenset(targets)
        self._outbox = outbox
        self._silent_since: float | None = None  # by the monotonic clock

    def collect(self) -> None:
        asked = time.monotonic()
        try:
            self._follow_events()
            self._note_answer()
            if day := self._digest_due():
                self._add_digest(day)
        except NO_ANSWER as error:
            self._note_silence(asked, cause=str(error))

    def _follow_events(self) -> None:
        outbox = self._outbox
        if outbox.progress.cursor is None:
            outbox.add([], cursor=self._client.alerts(limit=1)["last"])
        has_more = True
        while has_more:
            cursor = outbox.progress.cursor
            page = self._client.alerts(after=cursor, limit=EVENTS_AT_ONCE)
            messages = [about_alert(event, self._settings.shop) for event in page["events"]]
            if page["missed"] and cursor:
                outbox.add([self._about_gap(cursor), *messages], cursor=page["last"], told=frozenset())
            else:
                outbox.add(messages, cursor=page["last"])
            has_more = page["more"]
        if outbox.progress.told != self._targets:
            outbox.add(self._about_open_alerts(), to=self._targets - outbox.progress.told, told=self._targets)

    def _about_open_alerts(self) -> list[Message]:
        """For a target that is new, or has missed some. Those that opened after the cursor are yet to be followed."""
        return [
            about_alert(event, self._settings.shop)
            for event in self._client.alerts(after=0, limit="all")["events"]
            if event["alert"]["state"] == "open" and event["id"] <= (self._outbox.progress.cursor or 0)
        ]

    def _about_gap(self, cursor: int) -> Message:
        return self._compose(
            Event.MISSED,
            cursor,
            "Some alerts may have been missed",
            "The daemon no longer keeps them, or its state was restored. Those that are still open follow.",
        )

    def _note_silence(self, asked: float, cause: str) -> None:
        if self._silent_since is None:
            self._silent_since = asked
            log.warning("%s This is reported if it lasts for %s.", cause, self._settings.down_after)
        seconds = time.monotonic() - self._silent_since
        if seconds < self._settings.down_after:
            return
        text = f"basketd has not answered for {roughly(seconds)}, so no alerts can be sent. {cause}"
        if self._outbox.progress.down_since is None:
            since = int(time.time() - seconds)
            self._outbox.add([self._compose(Event.DOWN, since, "basketd does not answer", text)], down_since=since)
        elif day := self._digest_due():
            message = self._compose(Event.DIGEST, day, "Daily digest: basketd does not answer", text)
            self._outbox.add([message], digest_day=day)

    def _note_answer(self) -> None:
        if self._silent_since is not None:
            self._silent_since = None
            log.info("The daemon answers.")
        if (since := self._outbox.progress.down_since) is not None:
            text = f"It was away for {roughly(max(time.time() - since, 0))}."
            self._outbox.add([self._compose(Event.UP, since, "basketd answers again", text)], down_since=None)

    def _digest_due(self) -> str | None:
        """Today's date, once its time has come and until it is made."""
        now = datetime.now()
        today = now.date().isoformat()
        has_come = self._settings.digest is not None and now.time() >= self._settings.digest
        return today if has_come and today != self._outbox.progress.digest_day else None

    def _add_digest(self, day: str) -> None:
        status = self._client.status()
        alerts = self._client.alerts(limit="all")["alerts"]
        lines = list(digest.lines(status, alerts, self._outbox.progress.digest_baskets))
        for target, count in self._outbox.backlogs().items():
            lines += ["", f"{target} has not taken {counted(count, 'message')}. Try `basketd notify --test`."]
        message = self._compose(Event.DIGEST, day, f"Daily digest: {digest.headline(alerts)}", *lines)
        self._outbox.add([message], digest_day=day, digest_baskets=status["baskets"])

    def _compose(self, event: Event, occasion: object, title: str, *lines: str) -> Message:
        return compose(f"{self._outbox.progress.id}-{event}-{occasion}", event, self._settings.shop, title, *lines)
