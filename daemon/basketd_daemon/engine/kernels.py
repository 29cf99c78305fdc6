"""Load the kernels at a start, healing their cache if it is damaged."""

import logging
import shutil

from basketd import jit, readers
from basketd.stream import warmup
from basketd_daemon.engine.attempts import Attempt
from basketd_store.database import explained

logger = logging.getLogger("basketd.engine")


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
