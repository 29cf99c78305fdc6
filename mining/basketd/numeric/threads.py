"""Running kernels side by side. They release the GIL, so plain threads do."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
STEPS_WORTH_A_THREAD = 400_000  # waking a thread costs about as much as this many inner-loop steps


@cache
def _pool() -> ThreadPoolExecutor:
    """Threads start on demand. There is room for a query's search beside the miner's."""
    return ThreadPoolExecutor(8 * CORES, thread_name_prefix="kernel")


os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of its parent's threads


def threads_for(steps: int, at_most: int | None) -> int:
    return max(1, min(at_most or CORES, CORES, steps // STEPS_WORTH_A_THREAD))


def run_all(job: Callable[[int], Result], threads: int) -> list[Result]:
    """Call `job(0)` to `job(threads - 1)` at once, the first on this thread.

    So does one that no other thread has taken up by then, as waking one can take longer than a small job.
    """
    if threads <= 1:
        return [job(0)]
    others = [_pool().submit(job, number) for number in range(1, threads)]
    try:
        first = job(0)
        return [first, *(job(number) if other.cancel() else other.result() for number, other in enumerate(others, 1))]
    finally:
        if running := [other for other in others if not (other.cancel() or other.done())]:
            wait(running)


def run_both(first: Callable[[], object], second: Callable[[], object], steps: int, at_most: int | None) -> None:
    """Two jobs that share nothing: side by side if their steps are worth it, else in turn."""
    if threads_for(steps, at_most) > 1:
        run_all(lambda number: (first, second)[number](), 2)
    else:
        first()
        second()
