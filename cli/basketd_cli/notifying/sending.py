"""Emptying one target's queue."""

import logging
import threading
import time

from basketd_cli.notifying.messages import Message
from basketd_cli.notifying.outbox import Outbox
from basketd_cli.notifying.targets import NotSent, NotWanted, Target

FIRST_PAUSE_SECONDS = 1
LONGEST_PAUSE_SECONDS = 120

log = logging.getLogger("basketd.notify")


def try_to_send(target: Target, message: Message) -> NotSent | None:
    """A library's own error is named by its kind alone, since its text may quote the address."""
    try:
        target.send(message)
    except NotSent as failure:
        return failure
    except Exception as error:
        return NotSent(f"sending failed with {type(error).__name__}")
    return None


class Sender(threading.Thread):
    """Sends a target its messages in order, and never gives up. As a thread of its own, it delays no other target."""

    def __init__(self, name: str, target: Target, outbox: Outbox) -> None:
        super().__init__(name=name, daemon=True)
        self._destination = target
        self._outbox = outbox
        self._last_complaint = ""

    def run(self) -> None:
        pause = FIRST_PAUSE_SECONDS
        while True:
            if self._send_all(self._outbox.wait_for_messages(self.name)):
                pause = FIRST_PAUSE_SECONDS
                self._last_complaint = ""
            else:
                self._outbox.note_failure(self.name)
                time.sleep(pause)
                pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    def _send_all(self, messages: list[Message]) -> bool:
        """False if any is left. Only one that the target objects to is overtaken by later ones."""
        is_all_sent = True
        for message in messages:
            failure = try_to_send(self._destination, message)
            if failure is None:
                self._outbox.note_sent(self.name, message)
                log.info("Sent to %s: %s", self.name, message.title)
                continue
            is_all_sent = False
            if str(failure) != self._last_complaint:
                self._last_complaint = str(failure)
                log.warning("Not sent to %s: %s. It will be tried again.", self.name, failure)
            if not isinstance(failure, NotWanted):
                break
        return is_all_sent
