"""Dask's own commands, as an operator would start them."""

import json
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from distributed import Client

from tests.daemons import eventually

ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@dataclass
class Cluster:
    folder: Path
    address: str = ""
    client: Client | None = None
    processes: list[subprocess.Popen] = field(default_factory=list)

    def start(self, command, *words):
        with (self.folder / "log").open("a") as log:
            words = [sys.executable, "-m", f"distributed.cli.dask_{command}", *ON_LOOPBACK, *words]
            self.processes.append(subprocess.Popen(words, stdout=log, stderr=log, cwd=Path(__file__).parents[2]))
        return self.processes[-1]

    def add_worker(self):
        """Nothing starts it again if it is killed."""
        return self.start("worker", self.address, "--no-nanny", "--nthreads", "1", "--local-directory", self.folder)


def within(most_lines, searcher, baskets, *arguments):
    """Runs on a worker, which finds this module in its working directory."""
    assert len(baskets.ranks) <= most_lines
    return searcher(baskets, *arguments)


@contextmanager
def running_cluster(folder):
    cluster = Cluster(folder)
    description = folder / "scheduler.json"
    try:
        cluster.start("scheduler", "--port", "0", "--scheduler-file", description)
        eventually(lambda: description.exists() and description.read_text().endswith("}"))
        cluster.address = json.loads(description.read_text())["address"]
        cluster.add_worker()
        cluster.add_worker()
        with Client(cluster.address, set_as_default=False) as cluster.client:
            cluster.client.wait_for_workers(2, timeout=60)
            yield cluster
    finally:
        for process in cluster.processes:
            process.kill()
            process.wait()
