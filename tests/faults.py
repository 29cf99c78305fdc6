"""One seeded life of a stream, lived on a disk that fails at a chosen step. It must end with the right answers."""

import random
import threading
from contextlib import suppress
from functools import partial
from unittest import mock

from basketd.errors import BasketdError
from basketd.settings.service import Service
from basketd_daemon.directory.folder import Folder
from basketd_daemon.directory.scanner import Scanner
from basketd_daemon.directory.taken import TakenFiles
from basketd_daemon.engine.errors import NoSuchDelivery
from basketd_daemon.spool import Spools
from basketd_store.errors import StorageFailed
from tests.disk import Disk, mounted
from tests.engines import answers, engine_for, expected, fresh_view, push, random_baskets, retune, spmf

OPTIONS = {"keep_baskets": 0}  # so that the log is trimmed, and rebuilds rest on checkpoints


class Life:
    """Whoever gets no acknowledgement tries again, as a till or an operator would. Nobody repeats what was done."""

    def __init__(self, folder, disk, seed):
        self.state, self.inbox, self.disk = disk.folder, folder / "inbox", disk
        self.inbox.mkdir()
        self.chance, self.engine, self.settings = random.Random(seed), None, {"window": 2}
        self.batches = [random_baskets(self.chance) for _ in range(10)]

    def live(self):
        deliver = [partial(self.drop if n % 2 else self.push, n) for n in range(9)]
        for action in [
            *deliver[:3],
            self.checkpoint,
            *deliver[3:6],
            self.checkpoint,
            deliver[6],
            self.shut_down,
            deliver[7],
            self.retract,
            self.retune,
            deliver[8],
            self.replace,
            self.checkpoint,
            self.shut_down,
            self.check,
        ]:
            self.persevere(action)

    def persevere(self, action):
        for _ in range(20):
            try:
                self.engine = self.engine or self.boot()
                return action()
            except BasketdError as error:
                if not (isinstance(error, StorageFailed) or self.disk.is_dead):
                    raise
            finally:
                if self.disk.is_dead:
                    self.shut_down()
                    self.disk.reboot(self.chance)
        raise AssertionError("The engine did not recover.")

    def boot(self):
        def progress(_):
            if self.disk.is_dead:
                raise StorageFailed("The machine is down.")

        engine = engine_for(self.state, OPTIONS, **self.settings)
        engine.start(progress)
        return engine

    def shut_down(self):
        if self.engine:
            self.engine.stop()
        self.engine = None

    def push(self, number):
        push(self.engine, self.batches[number], f"{number}.txt", key=str(number))

    def drop(self, number):
        file = self.inbox / f"{number}.txt"
        if not file.exists():
            file.write_bytes(spmf(self.batches[number]))
        journal = TakenFiles(self.state / "watched.jsonl", self.engine.health().accepted_seq)
        scanner = Scanner(self.engine, Service(), Spools(self.state), journal, threading.Event())
        with Folder.at(self.inbox) as inbox:
            scanner.scan(inbox)
        if file.exists():
            raise StorageFailed(" ".join(scanner.troubles))
        assert (self.inbox / "done" / file.name).exists()

    def checkpoint(self):
        self.engine.checkpoint()

    def retract(self):
        with suppress(NoSuchDelivery):  # the first try got through, unheard
            self.engine.retract("1.txt")

    def retune(self):
        self.settings["min_support"] = 3
        retune(self.engine, OPTIONS, **self.settings)

    def replace(self):
        push(self.engine, self.batches[9], "9.txt", key="9", replace="7.txt")

    def check(self):
        self.disk.at = 0
        batches = self.batches
        assert fresh_view(self.engine).seq == 10
        assert answers(self.engine) == expected([batches[0], *batches[2:7], batches[9], batches[8]], **self.settings)
        assert self.engine.verify()["problems"] == []


def live_through(folder, fault=None, at=0, seed=1):
    """Gives the number of steps that the disk took."""
    (folder / "state").mkdir(parents=True)
    patience = mock.patch("basketd_daemon.engine.engine.DISK_RETRY_SECONDS", 0)
    with patience, mounted(Disk(folder / "state", fault, at)) as disk:
        life = Life(folder, disk, seed * 100_000 + at)
        try:
            life.live()
        finally:
            life.shut_down()
    return disk.steps
