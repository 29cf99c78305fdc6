"""A daemon under load: large batches, many tills, queries while it mines, and a stream that never repeats itself."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from statistics import median

import numpy as np

from benchmarks.bench import Bench, bodies_of
from benchmarks.generator import Shoppers
from benchmarks.measuring import agree, median_ms, ms, push, resident_mib, stored_bytes, wait_for
from benchmarks.plots import Panel, plot
from benchmarks.tables import Measure, Table, Targets
from tests.daemons import Daemon, running

CLIENTS = 8
FORMS = {"json": 2, "csv": 1}  # and the lines of each that are not rows


def throughput(bench: Bench) -> Iterator[Table]:
    """Baskets a second in large batches, and one-basket pushes a second from eight clients."""
    bodies = Shoppers().sales(bench.size(1_500_000, 50_000)).bodies(10_000)
    with running(bench.folder()) as daemon:
        waiting = sum(ms(push, daemon.client, body) for body in bodies)
    with running(bench.folder()) as daemon:
        streaming = ms(_flood, daemon, bodies, clients=1)
    yield Targets(
        f"{len(bodies)} batches of 10,000 generated baskets, at default settings, until queries reflect the last.",
        Measure("large batches, waiting for each answer", len(bodies) * 1e7 / waiting, "baskets/s", at_least=100_000),
        Measure(
            "large batches, waiting only for the disk", len(bodies) * 1e7 / streaming, "baskets/s", at_least=100_000
        ),
    )
    shoppers, (count, held) = Shoppers(), bench.size((5000, 100_000), (300, 2000))
    with running(bench.folder(), "--batch-size", 1) as daemon:
        empty = ms(_flood, daemon, shoppers.sales(count).bodies(1), CLIENTS)
        for body in shoppers.sales(held - count).bodies(5000):
            push(daemon.client, body)
        agree("batches in the window", daemon.client.status()["window"]["batches"], held)
        full = ms(_flood, daemon, shoppers.sales(count).bodies(1), CLIENTS)
    yield Targets(
        f"{count:,} one-basket pushes from {CLIENTS} clients, each on a new connection and acknowledged from disk, "
        "until queries reflect the last. In between, --batch-size 1 fills the window with one-basket batches.",
        Measure("one-basket pushes into an empty window", count * 1000 / empty, "a second", at_least=500),
        Measure(f"with {held:,} of them in the window", count * 1000 / full, "a second", at_least=500),
    )


def _flood(daemon: Daemon, bodies: list[bytes], clients: int) -> None:
    with ThreadPoolExecutor(clients) as tills:
        last = max(tills.map(lambda body: daemon.client.push(body, "till.txt", wait=False)["seq"], bodies))
    wait_for(daemon, last)


def listing(bench: Bench) -> Iterator[Table]:
    """The top 20 of a million results while mining runs, and exporting them all."""
    lines, min_utility = bench.lines("chess.txt"), bench.size(300_000, 500_000)
    settings = ["--min-support", "off", "--min-utility", min_utility, "--window", f"{len(lines)}baskets"]
    with running(bench.folder(), *settings, "--batch-size", 47) as daemon:
        push(daemon.client, b"".join(lines))
        count = daemon.client.status()["counts"]["chui"]
        exports = [
            Measure(f"exporting all as {form}", ms(_export, daemon, form, count) / 1000, "s", 3) for form in FORMS
        ]
        idle = median_ms(50, daemon.client.top)
        done, busy = threading.Event(), list[float]()
        with ThreadPoolExecutor(1) as till:
            sliding = till.submit(_slide_until, done, daemon, bodies_of(lines, 47))
            try:
                last = daemon.client.status()["seq"] + 3
                while not sliding.done() and (len(busy) < 50 or daemon.client.status()["seq"] < last):
                    busy.append(ms(daemon.client.top))
                    done.wait(0.01)
            finally:
                done.set()
            sliding.result()
    yield Targets(
        f"The CHUIs of chess at {min_utility:,}, over HTTP. Mining is kept busy by sliding the same baskets round.",
        Measure("results", count, at_least=1_000_000),
        Measure("the top 20 when idle, median", idle, "ms"),
        Measure("the top 20 while mining, median", median(busy), "ms", at_most=10),
        Measure("the top 20 while mining, 99th percentile", float(np.percentile(busy, 99)), "ms"),
        *exports,
    )


def _export(daemon: Daemon, form: str, count: int) -> None:
    lines = 0
    with daemon.client.open("GET", "/v1/top", {"limit": "all", "format": form}) as response:
        while chunk := response.read1(1 << 20):
            lines += chunk.count(b"\n")
    agree(f"rows exported as {form}", lines - FORMS[form], count)


def _slide_until(done: threading.Event, daemon: Daemon, bodies: list[bytes]) -> None:
    for body in cycle(bodies):
        if done.is_set():
            return
        push(daemon.client, body)


def horizon(bench: Bench) -> Iterator[Table]:
    """Memory, disk and latency over 100,000 batches with ever-new item ids, under a horizon."""
    stages, (pushes, kept), cut, size = 20, bench.size((500, 1000), (10, 100)), 10, 20
    shoppers = Shoppers(items=5000, churn=2500)
    settings = ["--horizon", kept, "--window", kept // 2, "--remember", 2 * kept, "--keep-baskets", kept * size]
    figures: dict[str, list[tuple[float, float]]] = {"memory, MiB": [], "disk, MiB": [], "median push, ms": []}
    with running(bench.folder(), *settings, "--batch-size", size) as daemon:
        for stage in range(1, stages + 1):
            times = [ms(push, daemon.client, body) for body in shoppers.sales(pushes * cut * size).bodies(cut * size)]
            now = resident_mib(daemon), stored_bytes(daemon) / 2**20, median(times)
            for points, value in zip(figures.values(), now, strict=True):
                points.append((stage * pushes * cut, value))
    plot(bench, "horizon", *(Panel(name, "batches", "", {name: points}) for name, points in figures.items()))
    measures = []
    for name, points in figures.items():
        early, late = (median(value for _, value in part) for part in (points[2:7], points[-5:]))
        what, unit = name.split(", ")
        measures += [Measure(f"{what} at the end", late, unit), Measure(f"growth of {what}", late / early, "x", 1.2)]
    yield Targets(
        f"{stages * pushes * cut:,} batches of {size} generated baskets, {cut} to a push, with "
        f"`{' '.join(map(str, settings))}`. Half of the 5,000 products get new ids every 10,000 baskets. "
        "Growth is the run's last quarter against the quarter after its first tenth.",
        *measures,
    )
