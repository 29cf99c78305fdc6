"""Emptying one target's queue."""

import logging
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


def keep_sending(name: str, target: Target, outbox: Outbox) -> None:
    """Send a target its messages in order, for ever. Only one that it objects to is overtaken by later ones.

    Run it on a thread of its own, so that it delays no other target.
    """
    pause = FIRST_PAUSE_SECONDS
    last_complaint = ""
    while True:
        is_all_sent = True
        for message in outbox.wait_for_messages(name):
            failure = try_to_send(target, message)
            if failure is None:
                outbox.note_sent(name, message)
                log.info("Sent to %s: %s", name, message.title)
                continue
            is_all_sent = False
            if str(failure) != last_complaint:
                last_complaint = str(failure)
                log.warning("Not sent to %s: %s. It will be tried again.", name, failure)
            if not isinstance(failure, NotWanted):
                break
        if is_all_sent:
            pause = FIRST_PAUSE_SECONDS
            last_complaint = ""
        else:
            outbox.note_failure(name)
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
