"""Where a daemon keeps its state and its socket."""

import os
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
