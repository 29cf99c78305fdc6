"""Kill real daemons with SIGKILL at random moments, then fail the disk at each of its steps: python -m tests.soak

After every restart, nothing acknowledged may be missing or counted twice, and the answers must equal brute force.
"""

import argparse
import logging
import random
import shutil
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from basketd.api.client import Client, NoDaemon
from basketd.numeric.threads import CORES
from tests.daemons import Daemon
from tests.disk import FAULTS
from tests.engines import SETTINGS, expected, random_baskets, spmf
from tests.faults import live_through

KILLS_A_ROUND = 10
SHARE_WHILE_STARTING = 0.15


class Round:
    """One state directory, fed through the socket and the directory in turn while checkpoints are written."""

    def __init__(self, folder, seed):
        self.chance = random.Random(seed)
        self.settings = SETTINGS | self.chance.choice([{}, {"horizon": 25}])
        flags = [word for name, value in self.settings.items() for word in ("--" + name.replace("_", "-"), value)]
        self.daemon = Daemon(folder, *flags, "--keep-baskets", 0)
        self.client = Client(self.daemon.state, patience=0, timeout=60)
        self.batches, self.acknowledged = [], 0

    def run(self, kills):
        start_seconds = 0
        while kills:
            if start_seconds and kills > 1 and self.chance.random() < SHARE_WHILE_STARTING:
                self.daemon.spawn()
                time.sleep(start_seconds * self.chance.uniform(0.6, 1))
                self.daemon.kill()
                kills -= 1
            start_seconds = self.restart()
            self.deliver_until_killed()
            kills -= 1
        self.restart()
        assert self.client.post("/v1/verify")["problems"] == []
        assert self.daemon.stop() == 0

    def restart(self):
        began = time.monotonic()
        self.daemon.start()
        seconds, status = time.monotonic() - began, self.client.status()
        assert self.acknowledged <= status["seq"] <= len(self.batches) and not status["stale"], status
        if self.acknowledged < len(self.batches):
            self.send()
        assert self.daemon.wait_for(self.acknowledged)["baskets"] == sum(map(len, self.batches))
        assert self.answers() == expected(self.batches, **self.settings)
        return seconds

    def deliver_until_killed(self):
        killer = threading.Timer(self.chance.uniform(0, 0.2), self.daemon.process.kill)
        killer.start()
        checkpoints = threading.Thread(target=self.keep_checkpointing, args=(self.chance.uniform(0, 0.1),))
        checkpoints.start()
        try:
            while True:
                self.batches.append(random_baskets(self.chance, self.chance.randint(1, 4), "abcde"))
                self.send()
        except NoDaemon:
            assert self.daemon.process.wait(30) == -9, "it ended by itself"
        checkpoints.join()

    def keep_checkpointing(self, pause):
        try:
            while True:
                time.sleep(pause)
                self.client.post("/v1/checkpoint")
        except NoDaemon:
            return

    def send(self):
        """The last batch, for the first time or again. A file is acknowledged by its move to done/."""
        number, content = len(self.batches), spmf(self.batches[-1])
        name = f"{number}.txt"
        if number % 5:
            assert self.client.push(content, name, key=name, wait=number % 2 == 0)["seq"] == number
        else:
            inbox = self.daemon.inbox
            if not (inbox / name).exists() and not (inbox / "done" / name).exists():
                self.daemon.drop(name, content)
            while not (inbox / "done" / name).exists():
                self.client.status()
        self.acknowledged = number

    def answers(self):
        sets = {name: self.client.itemsets(name, limit="all")["itemsets"] for name in ("ndis", "dis", "ifs")}
        found = {name: {tuple(sorted(row["items"])): row["support"] for row in rows} for name, rows in sets.items()}
        top = self.client.top(limit="all")["itemsets"]
        return found | {"chui": [(tuple(sorted(row["items"])), row["support"], row["utility"]) for row in top]}


def kill_round(folder, seed, kills):
    """Gives the batches that were acknowledged. A round that fails leaves its folder."""
    round_ = Round(folder, seed)
    try:
        round_.run(kills)
    except Exception as error:
        raise AssertionError(f"Seed {seed} failed. The state and the log are in {folder}.") from error
    finally:
        round_.daemon.kill()
    shutil.rmtree(folder)
    return round_.acknowledged


def fault_round(folder, fault, at, seed):
    logging.disable()
    try:
        steps = live_through(folder, fault, at, seed)
    except Exception as error:
        raise AssertionError(f"{fault} at step {at} failed, with seed {seed}. The state is in {folder}.") from error
    shutil.rmtree(folder)
    return steps


def in_parallel(function, jobs):
    with ProcessPoolExecutor(CORES) as pool:
        try:
            yield from (future.result() for future in [pool.submit(function, *job) for job in jobs])
        finally:
            pool.shutdown(cancel_futures=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--stride", type=int, default=1, help="fail the disk at every Nth step; 0 for never")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    root, began = Path(tempfile.mkdtemp(prefix="basketd-soak-", dir="/var/tmp")), time.monotonic()
    firsts = range(0, given.kills, KILLS_A_ROUND)
    rounds = [(root / f"kill-{n}", given.seed * 10**6 + n, min(KILLS_A_ROUND, given.kills - n)) for n in firsts]
    kills = batches = 0
    for (*_, count), acknowledged in zip(rounds, in_parallel(kill_round, rounds), strict=True):
        kills, batches = kills + count, batches + acknowledged
        print(f"{time.monotonic() - began:5.0f} s  {kills} kills, {batches} batches: all counted once", flush=True)
    if given.stride:
        [steps] = in_parallel(fault_round, [(root / "undisturbed", None, 0, given.seed)])
        for fault in FAULTS:
            jobs = [(root / f"step-{at}", fault, at, given.seed) for at in range(1, steps + 1, given.stride)]
            done = len(list(in_parallel(fault_round, jobs)))
            print(f"{time.monotonic() - began:5.0f} s  {fault} at {done} of {steps} steps: right answers", flush=True)
    root.rmdir()


if __name__ == "__main__":
    main()
