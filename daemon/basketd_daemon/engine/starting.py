"""What keeps a start from failing the same way for ever: a damaged kernel cache, or a search that gets us killed."""

import logging
import shutil
from contextlib import suppress
from pathlib import Path

from basketd import jit, readers, warmup
from basketd_store.database import explained

logger = logging.getLogger("basketd.engine")

DEATHS_ALLOWED = 3


class Attempt:
    """Counts the starts in a row that died in one step. Its file has a byte for each, and goes when the step ends."""

    def __init__(self, state: Path, step: str) -> None:
        self._path = state / f"basketd.{step}"

    def begin(self) -> bool:
        """False if the step has killed the process too often."""
        with suppress(OSError), self._path.open("ab") as file:
            file.write(b".")
            return file.tell() <= DEATHS_ALLOWED
        return True

    def end(self) -> None:
        with suppress(OSError):
            self._path.unlink()


def warm_up(attempt: Attempt) -> None:
    """Load or compile every kernel. Numba does not sync its cache, so a power cut can leave anything in it."""
    if not attempt.begin():
        attempt.end()
        attempt.begin()
        _clear_cache("loading them ended the last starts")
    try:
        with explained(jit.cache_root()):
            try:
                _load_kernels()
            except Exception as error:
                if isinstance(error, OSError) and error.errno:
                    raise
                _clear_cache(repr(error))
                _load_kernels()
    finally:
        attempt.end()


def _load_kernels() -> None:
    readers.warm_up()
    warmup.warm_up()


def _clear_cache(cause: str) -> None:
    logger.warning("The compiled kernels in %s are damaged (%s), and are compiled again.", jit.cache_root(), cause)
    for folder in jit.cache_root().iterdir():
        shutil.rmtree(folder, ignore_errors=True)
