"""A delivery that somebody waits for is mined while it is written. Nothing of it shows until it is on disk."""

import random
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from basketd.stream.stream import Stream
from basketd_daemon.engine import intake
from basketd_daemon.engine.errors import NoSuchDelivery
from basketd_store.errors import StorageFailed
from tests.disk import Disk, mounted
from tests.engines import answers, answers_in, expected, push, random_baskets, spmf, started

BATCHES = [random_baskets(random.Random(seed)) for seed in range(4)]


class SlowDisk(Disk):
    """After `hold`, the next sync waits until it is told how to end."""

    def __init__(self, folder):
        super().__init__(folder)
        self.is_syncing, self._is_held, self._released = threading.Event(), False, threading.Event()

    def hold(self):
        self.is_syncing.clear()
        self._released.clear()
        self._is_held = True

    def release(self, code=sqlite3.SQLITE_OK):
        self._code = code
        self._released.set()

    def sync(self, path):
        if not self._is_held:
            return super().sync(path)
        self._is_held = False
        self.is_syncing.set()
        self._released.wait(30)
        return self._code or super().sync(path)


@pytest.fixture(params=["few lines", "many lines"])
def disk(tmp_path, request, monkeypatch):
    if request.param == "many lines":
        monkeypatch.setattr(intake, "MANY_LINES", 0)
    with mounted(SlowDisk(tmp_path)) as disk:
        yield disk


@pytest.fixture
def mined(monkeypatch):
    """Set whenever a search has ended."""
    event, mine = threading.Event(), Stream.mine

    def noting(*given, **named):
        snapshot = mine(*given, **named)
        event.set()
        return snapshot

    monkeypatch.setattr(Stream, "mine", noting)
    return event


def submit_and_hold(engine, disk, mined, baskets):
    disk.hold()
    mined.clear()
    stored = engine.submit(spmf(baskets), "held.txt", origin="test", is_awaited=True)
    assert disk.is_syncing.wait(30)
    return stored


def test_it_is_mined_during_the_sync_and_shown_after_it(tmp_path, disk, mined):
    with started(tmp_path) as engine:
        push(engine, BATCHES[0])
        with pytest.raises(NoSuchDelivery):  # a transaction that fails for no fault of the disk's
            push(engine, BATCHES[1], replace="999")
        stored = submit_and_hold(engine, disk, mined, BATCHES[1])
        assert mined.wait(30)
        with pytest.raises(TimeoutError):
            engine.reflected(2).result(0.05)
        assert answers_in(engine.view.snapshot) == expected(BATCHES[:1])

        disk.release()
        assert engine.reflected(stored.result(30).seq).result(30).seq == 2
        assert answers(engine) == expected(BATCHES[:2])
        assert engine.health().backlog_batches == 0


@pytest.mark.parametrize("is_paused", [False, True])
def test_after_a_failed_sync_no_answer_or_checkpoint_holds_it(tmp_path, disk, mined, is_paused):
    with started(tmp_path) as engine, ThreadPoolExecutor() as pool:
        push(engine, BATCHES[0])
        stored = submit_and_hold(engine, disk, mined, BATCHES[1])
        assert mined.wait(30)
        checkpoint = pool.submit(engine.checkpoint)
        if is_paused:
            engine.pause()
        disk.release(sqlite3.SQLITE_IOERR)
        with pytest.raises(StorageFailed):
            stored.result(30)
        checkpoint.result(30)
        engine.resume()
        assert answers(engine) == expected(BATCHES[:1])

        assert push(engine, BATCHES[2]).seq == 2
        assert answers(engine) == expected([BATCHES[0], BATCHES[2]])
    with started(tmp_path) as engine:
        assert answers(engine) == expected([BATCHES[0], BATCHES[2]])


def test_a_disk_that_keeps_failing_costs_only_one_rebuild(tmp_path, disk, mined):
    with started(tmp_path) as engine:
        push(engine, BATCHES[0])
        for is_first in (True, False):
            stored = submit_and_hold(engine, disk, mined, BATCHES[1])
            assert mined.wait(30 if is_first else 0.05) == is_first
            disk.release(sqlite3.SQLITE_IOERR)
            assert isinstance(stored.exception(30), StorageFailed)
            assert mined.is_set() == is_first
            push(engine, BATCHES[3])
            answers(engine)
