"""A large chain's archive on one worker and on two, and a smaller one beside Spark."""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.bench import Bench
from benchmarks.chain_archive import write_archive
from benchmarks.measuring import agree
from benchmarks.peers import spark_frequent
from benchmarks.tables import Measure, Table, Targets
from tests.daemons import BASKETD

WORKER_MIB = 2048
LOOK_SECONDS = 0.05
SETS = {"NDIS": "ndis", "top 1,000 CHUIs": "chui"}
BASKETS_PER_SUPPORT = 1000


class Run(NamedTuple):
    answer: dict[str, Any]
    seconds: float
    driver_mib: int  # the peaks of resident memory
    worker_mib: int


def cluster(bench: Bench) -> Iterator[Table]:
    """`mine --cluster` on 30 million baskets of 500 shops, and beside Spark's FPGrowth."""
    small = bench.folder()
    small_baskets = bench.size(1_000_000, 20_000)
    write_archive(small, small_baskets, shops=20)
    min_support = small_baskets // BASKETS_PER_SUPPORT
    frequent = ["--set", "frequent", "--min-support", min_support]
    for words in (frequent, *(["--set", name] for name in SETS.values())):  # so that no timed run compiles a kernel
        _mine(small, 1, *words)

    yield from _scaling(bench)

    ours = _mine(small, 2, *frequent)
    spark_ms, theirs = spark_frequent(small, min_support)
    agree("the frequent sets", {frozenset(row["items"]): row["support"] for row in ours.answer["itemsets"]}, theirs)
    yield Targets(
        f"The {len(theirs):,} sets in {min_support:,} or more of {small_baskets:,} such baskets, on two cores. Our "
        "time is the whole command's, with its workers' start. Spark's leaves out its start and a warm-up.",
        Measure("`mine --set frequent --cluster 2`", ours.seconds, "s"),
        Measure("Spark's FPGrowth", spark_ms / 1000, "s"),
        Measure("Spark's time beside ours", spark_ms / 1000 / ours.seconds, "x", at_least=20),
    )


def _scaling(bench: Bench) -> Iterator[Table]:
    archive = bench.folder()
    baskets = bench.size(30_000_000, 100_000)
    shops = bench.size(500, 10)
    lines = write_archive(archive, baskets, shops)
    rows = []
    measures = []
    for what, name in SETS.items():
        one, two = (_mine(archive, workers, "--set", name) for workers in (1, 2))
        agree(what, two.answer["itemsets"], one.answer["itemsets"])
        agree("the baskets mined", two.answer["history"]["baskets"], baskets)
        for workers, run in enumerate((one, two), start=1):
            rows.append((what, len(run.answer["itemsets"]), workers, run.seconds, run.worker_mib, run.driver_mib))
        measures.append(Measure(f"{what}: two workers beside one", one.seconds / two.seconds, "x", at_least=1.6))
    yield Table(
        f"`mine ARCHIVE --cluster N --all` at default thresholds, on {baskets:,} generated baskets of {shops:,} shops, "
        f"with {lines:,} lines. Each worker has one thread and {WORKER_MIB:,} MiB. Times are the whole command's.",
        ["result", "rows", "workers", "s", "largest worker, MiB", "driver, MiB"],
        rows,
    )
    peak = Measure("the largest worker", max(row[4] for row in rows), "MiB", at_most=WORKER_MIB)
    yield Targets("The same.", *measures, peak)


def _mine(archive: Path, workers: int, *words: object) -> Run:
    words = "mine", archive, "--cluster", workers, "--worker-memory", f"{WORKER_MIB}MiB", "--all", *words
    peaks: dict[int, int] = {}
    with tempfile.TemporaryFile() as printed:
        start = time.perf_counter()
        with psutil.Popen([*BASKETD, *map(str, words), "--format", "json"], stdout=printed) as driver:
            family = [driver]
            while driver.poll() is None:
                with suppress(psutil.Error, OSError):  # a process may end at any moment
                    if len(family) <= workers + 1:  # beside the workers, multiprocessing starts one helper
                        family = [driver, *driver.children()]
                    peaks |= {process.pid: _peak_mib(process.pid) or peaks.get(process.pid, 0) for process in family}
                time.sleep(LOOK_SECONDS)
        seconds = time.perf_counter() - start
        if driver.returncode:
            raise subprocess.CalledProcessError(driver.returncode, driver.args)
        printed.seek(0)
        return Run(json.load(printed), seconds, driver_mib=peaks.pop(driver.pid), worker_mib=max(peaks.values()))


def _peak_mib(pid: int) -> int:
    """0 for a process that has ended."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) // 1024
