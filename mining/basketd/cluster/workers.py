"""Running a function on each part of the data, where that part lies.

Tasks change nothing and depend only on their arguments. So Dask can make up for a lost worker by running them again.
"""

from __future__ import annotations

import pickle
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from itertools import count
from operator import getitem
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import numpy as np
from distributed import Client, Future, KilledWorker, get_worker
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError

from basketd.errors import ClusterFailed
from basketd.numeric.budget import Budget

Result = TypeVar("Result")

LOOK_SECONDS = 0.1  # between two looks at whether the work is still wanted


class Workers:
    """A cluster, as the driver uses it. What a task returns stays on its worker for as long as its future lives."""

    def __init__(self, client: Client) -> None:
        self.budget = Budget()  # of the question in hand. Waiting heeds it, and shows its progress there
        found = client.scheduler_info(n_workers=-1)["workers"].values()
        self.count = max(1, sum(worker["nthreads"] for worker in found))  # tasks that can run at once
        limits = [worker["memory_limit"] // worker["nthreads"] for worker in found if worker["memory_limit"]]
        self.memory: int = min(
            limits, default=self.budget.memory
        )  # bytes for each of those, with its share of the data
        self._client = client
        self._turns = count()

    def start(self, function: Callable[..., object], /, *columns: Collection[Any], **common: Any) -> list[Future]:
        """Call `function(*row, **common)` for each row of the columns. A future in a row stands for its result.

        `common` travels to each worker once. Later calls go first, so that they find their arguments still in memory.
        """
        if not len(columns[0]):
            return []
        options = {"pure": False, "priority": next(self._turns)}
        with _reporting_failure():
            call = self._client.submit(_Held, partial(function, **common), **options)
            name = function.__name__.strip("_")
            futures: list[Future] = self._client.map(
                _run, [call] * len(columns[0]), *map(list, columns), key=name, **options
            )
        return futures

    def as_they_end(self, step: str, futures: list[Future]) -> Iterator[tuple[int, Any]]:
        """Each future's place and result. The list is emptied, so that workers forget what has been fetched."""
        for place, future in self._ending(step, futures):
            with _reporting_failure():
                result = future.result().value
            yield place, result

    def results(self, step: str, futures: list[Future]) -> list[Any]:
        """The same in their order, and fetched together."""
        self._wait_for(step, futures)
        with _reporting_failure():
            return [held.value for held in self._client.gather(futures)]

    def each(
        self, step: str, function: Callable[..., Result], /, *columns: Collection[Any], **common: Any
    ) -> list[Result]:
        """`start`, and the results in the order of the rows."""
        return self.results(step, self.start(function, *columns, **common))

    def stream(
        self, step: str, function: Callable[..., Result], /, *columns: Collection[Any], **common: Any
    ) -> Iterator[Result]:
        """The same one at a time and in any order, for results that are too large to hold together."""
        return (result for _, result in self.as_they_end(step, self.start(function, *columns, **common)))

    def neighbours(self, step: str, futures: list[Future], at_most: int) -> list[list[Future]]:
        """The futures in groups that each lie on one worker. A task for a group sends back one result, not several."""
        self._wait_for(step, futures)
        with _reporting_failure():
            holders = self._client.who_has(futures)
        by_worker = defaultdict(list)
        for future in futures:
            by_worker[min(holders.get(future.key, ()), default=None)].append(future)
        size = min(at_most, max(1, len(futures) // (2 * self.count)))
        groups = []
        for own in by_worker.values():
            number = -(-len(own) // size)
            groups += [own[first::number] for first in range(number)]
        return groups

    def exchange(self, dealt: list[Future], count: int) -> list[list[Future]]:
        """Each of these results is a list of `count` pieces. Returns all first pieces, all second ones, and so on."""
        pieces = self.start(getitem, dealt * count, [number for number in range(count) for _ in dealt])
        return [pieces[number * len(dealt) : (number + 1) * len(dealt)] for number in range(count)]

    def _wait_for(self, step: str, futures: list[Future]) -> None:
        """The first task that fails ends the wait."""
        for _, future in self._ending(step, list(futures)):
            if future.status in ("error", "cancelled"):
                with _reporting_failure():
                    future.result()

    def _ending(self, step: str, futures: list[Future]) -> Iterator[tuple[int, Future]]:
        ended: SimpleQueue[int] = SimpleQueue()
        waiting = dict(enumerate(futures))
        futures.clear()
        for place in waiting:
            waiting[place].add_done_callback(partial(_put, ended, place))
        tickets = np.ones(1, np.int64)
        self.budget.follow(step, tickets, len(waiting))
        while waiting:
            self.budget.check()
            try:
                place = ended.get(timeout=LOOK_SECONDS)
            except Empty:
                continue
            tickets += 1
            yield place, waiting.pop(place)


def _put(ended: SimpleQueue[int], place: int, _: Future) -> None:
    ended.put(place)


@contextmanager
def _reporting_failure() -> Iterator[None]:
    try:
        yield
    except KilledWorker as error:
        raise ClusterFailed(
            f"{error.allowed_failures + 1} workers in turn ended during one task, most likely for lack of memory. Give "
            "them more (for local ones, with --worker-memory), or raise the thresholds."
        ) from None
    except (CancelledError, ClosedClientError, CommClosedError):
        raise ClusterFailed("The cluster's scheduler has gone, or has cancelled the work. Try it again.") from None


class _Held:
    """A task's result, with the size by which Dask decides what to move between workers, and what to disk."""

    def __init__(self, value: object) -> None:
        self.value = value
        arrays: list[pickle.PickleBuffer] = []
        self._size = len(pickle.dumps(value, protocol=5, buffer_callback=arrays.append))
        self._size += sum(memoryview(array).nbytes for array in arrays)

    def __sizeof__(self) -> int:
        return self._size


def _run(call: _Held, *row: object) -> _Held:
    assert callable(call.value)
    return _Held(call.value(*map(_opened, row)))


def _opened(argument: object) -> object:
    if isinstance(argument, list):
        return list(map(_opened, argument))
    return argument.value if isinstance(argument, _Held) else argument


@contextmanager
def budget_of_task(memory: int) -> Iterator[Budget]:
    """For a search on a worker, which may have half of that one's memory. It stops once nobody waits for it."""
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    if limit := worker.memory_manager.memory_limit:
        memory = min(memory, limit // 2 // worker.state.nthreads)
    budget = Budget(memory, threads=1)
    is_over = threading.Event()

    def watch() -> None:
        while not is_over.wait(LOOK_SECONDS):
            if task.state == "cancelled":
                budget.cancel()

    threading.Thread(target=watch, name="cancelling", daemon=True).start()
    try:
        yield budget
    finally:
        is_over.set()
