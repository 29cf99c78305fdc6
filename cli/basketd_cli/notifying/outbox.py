"""What has been read from the daemon, and what each target has yet to take."""

import logging
import secrets
import threading
from collections.abc import Collection, Iterable
from pathlib import Path

import msgspec

from basketd.durable import replacing
from basketd.errors import BasketdError
from basketd.limits import WAITING_MESSAGES
from basketd_cli.notifying.messages import Message
from basketd_store.errors import Locked, StorageFailed
from basketd_store.lock import lock_state

FILE_NAME = "outbox.json"

log = logging.getLogger("basketd.notify")


class Progress(msgspec.Struct, frozen=True):
    """How far the collector is. It is stored in one write with the messages that it made on the way."""

    id: str = msgspec.field(default_factory=lambda: secrets.token_hex(6))  # begins the ids of its own messages
    cursor: int | None = None  # the last alert event that was read
    told: frozenset[str] = frozenset()  # the targets that have been sent the alerts that were open when they came
    down_since: int | None = None  # once that has been reported
    digest_day: str = ""
    digest_baskets: int | None = None  # the daemon's count at that digest


class _Contents(msgspec.Struct):
    progress: Progress = msgspec.field(default_factory=Progress)
    waiting: dict[str, dict[str, Message]] = {}  # by target and id, oldest first


class Outbox:
    """A queue for each target, safe for threads, and kept in one file that is replaced whole.

    A failed write is no error. The queues go on in memory, since a full disk is just what must be reported. An older
    file only means that messages are read and sent again.
    """

    def __init__(self, folder: Path, targets: Collection[str]) -> None:
        try:
            self._lock_file = lock_state(folder)
        except Locked:
            raise BasketdError(f"Another `basketd notify` is using {folder}. Stop it, or give --outbox.") from None
        except StorageFailed as error:
            raise BasketdError(str(error).replace("--state", "--outbox")) from None
        self._path = folder / FILE_NAME
        self._changed = threading.Condition()
        self._has_warned = False
        self._failing: set[str] = set()
        stored = self._read()
        for name, messages in stored.waiting.items():
            if messages and name not in targets:
                log.warning("%s is no longer a target. The %d messages that waited for it go.", name, len(messages))
        self._contents = _Contents(stored.progress, {name: stored.waiting.get(name, {}) for name in targets})
        self._saved = msgspec.json.encode(self._contents)

    @property
    def progress(self) -> Progress:
        return self._contents.progress

    def add(self, messages: Iterable[Message], to: Iterable[str] | None = None, **progress: object) -> None:
        """Queue messages, for all targets unless `to` names some, and change these fields of the progress."""
        by_id = {message.id: message for message in messages}
        with self._changed:
            for name in self._contents.waiting if to is None else to:
                queue = self._contents.waiting[name]
                queue.update(by_id)
                for dropped in list(queue)[:-WAITING_MESSAGES]:
                    log.error("Too much is waiting for %s. It will not get: %s", name, queue.pop(dropped).title)
            self._contents.progress = msgspec.structs.replace(self.progress, **progress)
            self.save()
            self._changed.notify_all()

    def wait_for_messages(self, target: str) -> list[Message]:
        with self._changed:
            return list(self._changed.wait_for(lambda: self._contents.waiting[target]).values())

    def note_sent(self, target: str, message: Message) -> None:
        """This is stored by the next `save`."""
        with self._changed:
            self._contents.waiting[target].pop(message.id, None)
            self._failing.discard(target)

    def note_failure(self, target: str) -> None:
        with self._changed:
            self._failing.add(target)

    def backlogs(self) -> dict[str, int]:
        """How many messages wait for each target that failed at its last try."""
        with self._changed:
            return {name: len(self._contents.waiting[name]) for name in sorted(self._failing)}

    def save(self) -> None:
        with self._changed:
            if (encoded := msgspec.json.encode(self._contents)) == self._saved:
                return
            try:
                with replacing(self._path) as draft:
                    draft.write_bytes(encoded)
                self._saved = encoded
            except OSError as error:
                if not self._has_warned:
                    log.error("%s cannot be written: %s. Messages are still sent.", self._path, error.strerror)
            self._has_warned = encoded != self._saved

    def _read(self) -> _Contents:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=_Contents)
        except FileNotFoundError:
            return _Contents()
        except (msgspec.DecodeError, UnicodeDecodeError):
            log.error("%s is damaged. Every alert that the daemon still keeps is sent again.", self._path)
            return _Contents(Progress(cursor=0))
