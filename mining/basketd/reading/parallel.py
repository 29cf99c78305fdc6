"""Blocks are independent, so several are read at once."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain, islice
from typing import TypeVar

from basketd.numeric.threads import CORES

Block = TypeVar("Block")
Result = TypeVar("Result")

MOST_WORKERS = min(CORES, 4)  # one thread decodes for them all, and cannot feed more
_workers = ContextVar("workers", default=MOST_WORKERS)


@contextmanager
def on_threads(at_most: int | None) -> Iterator[None]:
    """Hold what this thread reads meanwhile to --threads."""
    token = _workers.set(min(at_most or MOST_WORKERS, MOST_WORKERS))
    try:
        yield
    finally:
        _workers.reset(token)


def in_parallel(job: Callable[[Block], Result], blocks: Iterable[Block]) -> Iterator[Result]:
    """`map(job, blocks)`, with only a few blocks in memory at a time. A lone block needs no thread."""
    blocks = iter(blocks)
    workers = _workers.get()
    first = list(islice(blocks, 2))
    if len(first) < 2 or workers == 1:
        yield from map(job, chain(first, blocks))
        return
    with ThreadPoolExecutor(workers, thread_name_prefix="reader") as pool:
        running: deque[Future[Result]] = deque()
        for block in chain(first, blocks):
            running.append(pool.submit(job, block))
            if len(running) > workers:
                yield running.popleft().result()
        yield from (future.result() for future in running)
