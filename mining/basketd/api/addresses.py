"""Where a daemon keeps its state and its socket."""

import os
import socket
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SOCKET_NAME = "basketd.sock"
SYSTEM_STATE = Path("/var/lib/basketd")
LONGEST_ADDRESS = 107


def own_state() -> Path:
    """The state directory of a daemon that its user starts without --state."""
    home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111, never raises
    return Path(home) / "basketd"


def daemon_state(setting: Path | None) -> Path:
    """The state directory of a daemon that has this `state` setting."""
    return setting or Path(os.environ.get("BASKETD_STATE") or own_state()).absolute()


@contextmanager
def announcing(state: Path) -> Iterator[None]:
    """Let clients see that a daemon is on its way, before it has a socket or even a state directory."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sign:
        sign.bind(_sign_name(state))
        yield


def is_announced(state: Path) -> bool:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        return probe.connect_ex(_sign_name(state)) == 0


def _sign_name(state: Path) -> str:
    """An abstract socket's name: it leaves no file, and goes with its process. Nothing is ever read from it."""
    return f"\0basketd-{zlib.crc32(os.fsencode(os.path.realpath(state)))}"


@contextmanager
def socket_address(state: Path) -> Iterator[str]:
    """What to bind or connect to. A path too long for a socket address is reached through its open directory."""
    path = state / SOCKET_NAME
    if len(bytes(path)) <= LONGEST_ADDRESS:
        yield str(path)
        return
    directory = os.open(state, os.O_PATH)
    try:
        yield f"/proc/self/fd/{directory}/{SOCKET_NAME}"
    finally:
        os.close(directory)
