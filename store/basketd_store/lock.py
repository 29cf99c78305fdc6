"""The lock that keeps a second daemon, or a restore, away from a state that is in use."""

import fcntl
from pathlib import Path
from typing import BinaryIO

from basketd.errors import os_errors_as
from basketd_store.errors import Locked, StorageFailed

LOCK_NAME = "basketd.lock"


def lock_state(state: Path) -> BinaryIO:
    """Make the state directory if need be, and hold it until the result is closed or the process ends."""
    with os_errors_as(StorageFailed, f"{state} cannot hold the state", "Choose another --state."):
        state.mkdir(mode=0o750, parents=True, exist_ok=True)
        file = (state / LOCK_NAME).open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise Locked(
            f"Another basketd is already running on {state}. Stop it with `basketd stop`, or choose another --state."
        ) from None
    return file
