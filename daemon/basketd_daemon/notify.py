"""Telling systemd how the daemon is doing: sd_notify(3)."""

import os
import socket
from contextlib import suppress

from basketd.output.inert import inert


def notify(**assignments: object) -> None:
    """Does nothing outside systemd."""
    if not (address := os.environ.get("NOTIFY_SOCKET")):
        return
    message = "\n".join(f"{name}={inert(str(value))[:1000]}" for name, value in assignments.items())
    with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as channel:
        channel.sendto(message.encode(), "\0" + address[1:] if address.startswith("@") else address)


def reporting_interval() -> float:
    """Seconds between reports: often enough for the status text, and three to each period of the watchdog."""
    return min(2.0, int(os.environ.get("WATCHDOG_USEC") or 10**9) / 3e6)
