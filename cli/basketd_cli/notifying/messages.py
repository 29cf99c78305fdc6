"""What is sent, and how its words are kept from being taken for markup."""

import re
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

import msgspec

from basketd.output.alerts import AlertEvent
from basketd.output.inert import inert

TITLE_CHARACTERS = 200
FULL_WIDTH = 0xFEE0  # from an ASCII sign to its look-alike

_MARKUP = re.compile(
    r"""
      (?<!\w) [@_] (?=\S)    # @everyone, _emphasis_
    | [*~|] (?=\S)           # *bold*, ~struck~, ||hidden||
    | < (?=[^\s\d])          # <!channel>, <@U1>, <b>, <https://link|label>
    | \] (?=[(\[])           # [label](link)
    | : (?=//)               # a bare link
    """,
    re.VERBOSE,
)


class Event(StrEnum):
    """Why a message is sent."""

    OPENED = "opened"
    CLOSED = "closed"
    DOWN = "down"
    UP = "up"
    MISSED = "missed"
    DIGEST = "digest"
    TEST = "test"


class Message(msgspec.Struct, frozen=True):
    """One notification. However often it is sent, it has the same `id`. `alert` is the daemon's own document."""

    id: str
    event: Event
    shop: str
    time: str
    title: str
    text: str
    alert: dict[str, Any] | None = None

    def for_chat(self) -> "Message":
        """The same, with look-alikes for the signs that a chat service would take for a mention, a link or a style."""
        return msgspec.structs.replace(self, title=_without_markup(self.title), text=_without_markup(self.text))

    def as_json(self) -> bytes:
        return msgspec.json.encode(self)


def compose(id: str, event: Event, shop: str, title: str, *lines: str) -> Message:
    """A line break or a control character in the title, or within a line, is spelled out."""
    return Message(
        id=id,
        event=event,
        shop=shop,
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        title=inert(f"{shop}: {title}")[:TITLE_CHARACTERS],
        text="\n".join(map(inert, lines)),
    )


def about_alert(event: AlertEvent, shop: str) -> Message:
    alert = event["alert"]
    kind = Event(event["event"])
    if kind is Event.OPENED:
        message = compose(event["uid"], kind, shop, alert["title"], alert["text"])
    else:
        message = compose(event["uid"], kind, shop, f"Ended: {alert['title']}", alert["outcome"] or "It has ended.")
    return msgspec.structs.replace(message, time=event["time"], alert=dict(alert))


def _without_markup(text: str) -> str:
    return _MARKUP.sub(lambda sign: chr(ord(sign[0]) + FULL_WIDTH), text.replace("`", "'"))
