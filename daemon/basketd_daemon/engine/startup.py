"""The steps of a start that come before the engine's threads: loading the kernels, then the stream."""

import logging

from basketd import reading as readers
from basketd.analysis.alerts import warmup as alerts_warmup
from basketd.api import warmup
from basketd.errors import BasketdError
from basketd.numeric.kernel_cache import delete_kernels
from basketd.reading.formats.cells import release_memory
from basketd_daemon.engine.mining import MiningLoop
from basketd_daemon.engine.shared.context import Context
from basketd_daemon.engine.shared.crash_guard import CrashGuard, Step
from basketd_daemon.engine.shared.publisher import PublishedView
from basketd_daemon.engine.storage.loading import Loader, Progress
from basketd_daemon.memory import let_go_of_library_code
from basketd_store import facts
from basketd_store.integrity import problems_in

logger = logging.getLogger("basketd.engine")


def load_kernels(guard: CrashGuard) -> None:
    if guard.is_deadly(Step.KERNELS):
        logger.warning("The last starts were killed while they loaded the kernels, so these are compiled again.")
        delete_kernels()
    with guard.watching(Step.KERNELS):
        _use_kernels()
    let_go_of_library_code()
    _use_kernels()  # which brings back the code that deliveries and questions need
    release_memory()


def _use_kernels() -> None:
    readers.warm_up()
    warmup.warm_up()
    alerts_warmup.warm_up()


def load_stream(context: Context, mining: MiningLoop, progress: Progress) -> None:
    """Publish the first view, under the stored settings, so that there are answers while new ones are applied.

    If a rebuild was cut short, the view has the last checkpoint's answers, and the mining thread does the rebuild.
    """
    with context.database.reading() as connection:
        known = facts.read(connection)
    if known.mining is None:
        with context.database.writing() as connection:
            facts.write(connection, mining=context.settings.mining.written())
    superseded = None
    try:
        superseded = _superseded(context, progress)
        if superseded is None and not context.crash_guard.is_deadly(Step.LOAD):
            mining.load(progress)
    except BasketdError:
        raise
    except Exception:  # the mining thread tries again, and meanwhile the cause can be retracted or retuned
        logger.exception("The stream could not be loaded.")
    mining.publish_first(known.generation, superseded)


def _superseded(context: Context, progress: Progress) -> PublishedView | None:
    """None if anything is damaged, since only a load can tell whether that must stop the start."""
    guard = context.crash_guard
    if guard.deaths(Step.LOAD) or guard.deaths(Step.SEARCH):
        return None  # old answers take memory beside the new ones, and that may be what ended the last start
    with guard.watching(Step.LOAD), context.database.reading() as connection:
        old = Loader(connection, progress, context.state).superseded()
    return None if old is None or problems_in(context.database) else PublishedView(*old)
