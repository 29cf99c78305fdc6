"""Notice work that gets the process killed, so that a restart does not simply try it again for ever."""

from contextlib import suppress
from pathlib import Path

DEATHS_ALLOWED = 3
HELD_SECONDS = 900  # before a load, a search or a checkpoint that has killed the process too often is tried again
_KILLED = (
    "The last starts were killed {}, perhaps for want of memory. It is tried again in "
    f"{HELD_SECONDS // 60} minutes, or on `basketd {{}}`. {{}}"
)
KILLED_SEARCHING = _KILLED.format(
    "during their first search", "resume", "Raise the thresholds, or lower --search-memory."
)
KILLED_LOADING = _KILLED.format(
    "while they loaded the stream", "resume", "Narrow --window, or retract a huge delivery."
)
KILLED_SAVING = _KILLED.format(
    "while they wrote a checkpoint", "checkpoint", "No batch is lost. Raise the thresholds, or narrow --window."
)


class Attempt:
    """Counts the starts in a row that died in one step. Its file has a byte for each, and goes when the step ends."""

    def __init__(self, state: Path, step: str) -> None:
        self._path = state / f"attempt-{step}"

    @property
    def deaths(self) -> int:
        """Ask before `begin`, which counts the step as a death until it ends."""
        with suppress(OSError):
            return self._path.stat().st_size
        return 0

    def begin(self) -> bool:
        """False if the step has killed the process too often."""
        with suppress(OSError), self._path.open("ab") as file:
            file.write(b".")
            return file.tell() <= DEATHS_ALLOWED
        return True

    def end(self) -> None:
        with suppress(OSError):
            self._path.unlink()


def forget_attempts(state: Path) -> None:
    """At a clean stop: whatever was under way did not kill the process."""
    with suppress(OSError):
        for path in state.glob("attempt-*"):
            path.unlink()
