"""Blocks are independent, so several are read at once."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

from basketd.threads import CORES

Block = TypeVar("Block")
Result = TypeVar("Result")

WORKERS = min(CORES, 4)  # one thread decodes for them all, and cannot feed more


def in_parallel(job: Callable[[Block], Result], blocks: Iterable[Block]) -> Iterator[Result]:
    """`map(job, blocks)`, with only a few blocks in memory at a time. A lone block needs no thread."""
    blocks = iter(blocks)
    first = list(islice(blocks, 2))
    if len(first) < 2:
        yield from map(job, first)
        return
    with ThreadPoolExecutor(WORKERS, thread_name_prefix="reader") as pool:
        running: deque[Future[Result]] = deque()
        for block in chain(first, blocks):
            running.append(pool.submit(job, block))
            if len(running) > WORKERS:
                yield running.popleft().result()
        yield from (future.result() for future in running)
