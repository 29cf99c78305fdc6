"""One daemon takes ten million baskets and is then killed. Several parts report on that run, which is made once."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from statistics import fmean, median
from typing import Any

import numpy as np

from benchmarks.bench import Bench
from benchmarks.generator import Shoppers
from benchmarks.measuring import agree, command, ms, push, resident_mib, stored_bytes, wait_for, written_bytes
from benchmarks.plots import Panel, plot
from benchmarks.tables import Measure, Table, Targets
from tests.daemons import Daemon, running

BATCH = 1000
ITEMS = 100_000
STAGES = 20
EARLY = 2  # the stage that ends at a tenth of the baskets


@dataclass
class Run:
    daemon: Daemon
    method: str
    lines: int = 0
    times: list[list[float]] = field(default_factory=list)  # of each push, by stage
    resident: list[float] = field(default_factory=list)  # MiB after each stage
    checkpoints: dict[int, list[int]] = field(default_factory=lambda: {EARLY: [], STAGES: []})  # bytes, by stage
    written: list[int] = field(default_factory=list)  # all bytes so far, after each stage
    peak: float = 0
    stored: int = 0
    answers: object = None


@cache
def _run(bench: Bench) -> Run:
    pushes, shoppers = bench.size(500, 6), Shoppers(items=ITEMS)
    method = (
        f"{STAGES * pushes * BATCH:,} generated baskets of about ten items, from {ITEMS:,} products, pushed "
        f"{BATCH:,} at a time to a daemon at default settings."
    )
    with running(bench.folder()) as daemon:
        run = Run(daemon, method)
        for stage in range(1, STAGES + 1):
            sales = shoppers.sales(pushes * BATCH)
            run.lines += len(sales.items)
            run.times.append([])
            for left, body in zip(range(pushes, 0, -1), sales.bodies(BATCH), strict=True):
                if stage in run.checkpoints and left in _checkpoints_at(bench):
                    run.checkpoints[stage].append(daemon.client.post("/v1/checkpoint")["bytes"])
                run.times[-1].append(ms(push, daemon.client, body))
            run.resident.append(resident_mib(daemon))
            run.written.append(written_bytes(daemon))
        run.peak, run.stored, run.answers = resident_mib(daemon, peak=True), stored_bytes(daemon), _answers(daemon)
    return run


def _checkpoints_at(bench: Bench) -> range:
    """Pushes left in a stage. The last leaves nearly as much to replay as the daemon's own schedule ever does."""
    return bench.size(range(190, 250, 10), range(2, 6, 2))


def _answers(daemon: Daemon) -> list[Any]:
    client = daemon.client
    return [client.status()["baskets"], client.top(limit="all")["itemsets"], client.itemsets(limit="all")["itemsets"]]


def _by_stage(run: Run, values: list[float]) -> list[tuple[float, float]]:
    return [(stage * len(run.times[0]) * BATCH, value) for stage, value in enumerate(values, 1)]


def history(bench: Bench) -> Iterator[Table]:
    """An update's cost at ten million baskets against that at one million."""
    run = _run(bench)
    medians = [median(times) for times in run.times]
    slow = [float(np.percentile(times, 99)) for times in run.times]
    latency = {"99th percentile": _by_stage(run, slow), "median": _by_stage(run, medians)}
    resident = {"resident": _by_stage(run, run.resident)}
    plot(bench, "history", Panel("An update", "baskets", "ms", latency), Panel("Memory", "baskets", "MiB", resident))
    yield Targets(
        f"{run.method} Times run from the request until queries reflect it. Medians are of {len(run.times[0])} pushes.",
        Measure("median update at a tenth of the history", medians[EARLY - 1], "ms"),
        Measure("median update at the end", medians[-1], "ms"),
        Measure("the late update against the early", medians[-1] / medians[EARLY - 1], "x", at_most=1.5),
        Measure("99th percentile of all updates", float(np.percentile(run.times, 99)), "ms", at_most=250),
        Measure("slowest update", float(np.max(run.times)), "ms"),
    )


def memory(bench: Bench) -> Iterator[Table]:
    """Resident memory at ten million baskets and 100,000 products."""
    run = _run(bench)
    yield Targets(
        run.method,
        Measure("resident at a tenth of the history", run.resident[EARLY - 1], "MiB"),
        Measure("resident at the end", run.resident[-1], "MiB", at_most=600),
        Measure("peak", run.peak, "MiB"),
    )


def checkpoint(bench: Bench) -> Iterator[Table]:
    """A checkpoint's bytes for the same change, early and late in a long history."""
    run = _run(bench)
    early, late = (fmean(sizes[1:]) for sizes in run.checkpoints.values())
    totals = np.diff(run.written) / len(run.times[0]) / 1024
    yield Targets(
        f"{run.method} Checkpoints are asked for {_checkpoints_at(bench).step} batches apart, and averaged.",
        Measure("written at a tenth of the history", early / 1024, "KiB"),
        Measure("written at the end", late / 1024, "KiB"),
        Measure("the late checkpoint against the early", late / early, "x", at_most=1.5),
        Measure("all writes for each batch, as the kernel counts them, early", float(totals[EARLY - 2]), "KiB"),
        Measure("the same at the end", float(totals[-1]), "KiB"),
    )


def restart(bench: Bench) -> Iterator[Table]:
    """The restart after SIGKILL, and the file's size, at ten million baskets."""
    run = _run(bench)
    try:
        starting = ms(run.daemon.start)
        agree("the answers before and after SIGKILL", _answers(run.daemon), run.answers)
    finally:
        run.daemon.kill()
    yield Targets(
        f"{run.method} The answers after the restart equal those before it.",
        Measure("from a new process to its first answer", starting / 1000, "s", at_most=5),
        Measure("the database and its write-ahead log", run.stored / 2**20, "MiB"),
        Measure("stored for each basket line", run.stored / run.lines, "bytes", at_most=4),
    )


def queries(bench: Bench) -> Iterator[Table]:
    """Each command's first page, and `support` over HTTP, on a real shop and on ten million baskets."""
    days = bench.shop_days()[: bench.size(None, 40)]
    with running(bench.folder()) as daemon:
        for name, content in days:
            seq = daemon.client.push(content, name, wait=False)["seq"]
        wait_for(daemon, seq)
        yield _query_times(bench, daemon, "online_retail", f"{len(days)} days of online_retail, at default settings.")
    run = _run(bench)
    try:
        run.daemon.start()
        yield _query_times(bench, run.daemon, "long history", run.method)
    finally:
        run.daemon.kill()


def _query_times(bench: Bench, daemon: Daemon, label: str, method: str) -> Table:
    sets = [row["items"] for row in daemon.client.itemsets(min_size=2, limit=200)["itemsets"]]
    first, second = sets[0][:2]
    asked = ["status", "top", f"top --with {first} --min-size 2", "top --expand", "itemsets", "itemsets --set frequent"]
    asked += [f"support {first} {second}", f"support {first} {second} --explain", "rules", f"rules --if {first}"]
    asked += ["trends", f"history {first} {second}", "changes", "batches"]
    measures = []
    for words in asked:
        times = [ms(command, *words.split(), "--state", daemon.state) for _ in range(bench.size(2, 1))]
        measures.append(Measure(f"{label}: `{words}`", max(times), "ms", at_most=500))
    # Most pairs of these items are stored nowhere, so they have to be counted.
    items = sorted({item for itemset in sets for item in itemset})
    pairs = [np.random.default_rng(seed).choice(items, 2, replace=False).tolist() for seed in range(100)]
    support = median(ms(daemon.client.get, "/v1/support", item=pair) for pair in pairs)
    return Targets(
        f"{method} Commands are whole processes: the slower of their first two runs.",
        *measures,
        Measure(f"{label}: `support` over HTTP, the median of 100 pairs of best sellers", support, "ms", at_most=5),
    )
