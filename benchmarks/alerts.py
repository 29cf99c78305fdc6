"""How soon alerts come, how often they are false or come at all, and what they cost."""

import copy
import io
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from statistics import median
from unittest.mock import patch

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq

from basketd.analysis.alerts.detector import Detector
from basketd.numeric.arrays import offsets_of
from basketd.reading import read
from basketd.sales.baskets import BATCH, Baskets, Batches, Labels
from basketd.settings.mining import DAY, Mining
from basketd.settings.reading import Reading
from basketd_daemon.engine import Engine
from basketd_daemon.engine.alerts.sales import SalesWatch
from benchmarks.bench import Bench
from benchmarks.generator import Shoppers
from benchmarks.measuring import ms
from benchmarks.tables import Measure, Table, Targets

SUPERMARKET = "supermarket.parquet"
SHARES = (0.005, 0.01, 0.02, 0.05, 0.1)
QUIET = 50_000  # baskets
EMPTY = 10_000
FIRST_TIME = 1_704_067_200

Files = list[tuple[str, bytes]]


def alerts(bench: Bench) -> Iterator[Table]:
    """Delay and false alerts for shares from 0.5% to 10%, alerts a day in real shops, and the cost in throughput."""
    yield from _planted(bench)
    supermarket = _supermarket_days(bench)
    shops = {"the supermarket": supermarket, "the web shop": bench.shop_days()}
    yield Targets(
        "Each shop's daily files in their real order, at default settings. Falls and surges, by calendar day.",
        *(Measure(name, _daily_rate(bench, files[: bench.size(999, 12)]), "a day", 1) for name, files in shops.items()),
    )
    yield _chain(bench)
    large = Shoppers().sales(bench.size(1_000_000, 30_000)).bodies(10_000)
    single = Shoppers().sales(bench.size(3000, 100)).bodies(1)
    loads = {
        "batches of 10,000 generated baskets": [("till.txt", body) for body in large],
        "the supermarket's days, from 346 stores": supermarket[: bench.size(999, 12)],
        "one-basket pushes": [("till.txt", body) for body in single],
    }
    repeats = bench.size(5, 1)
    yield Targets(
        "Throughput lost, against an engine that judges no sales. Each push waits for its answer, and the time ends "
        f"when the last has been judged. Medians of {repeats} runs each, taken in turn.",
        *(Measure(name, _cost(bench, files, repeats), "%", at_most=10) for name, files in loads.items()),
    )


def _planted(bench: Bench) -> Iterator[Table]:
    baskets = _supermarket(bench)
    shares = np.bincount(baskets.items) / len(baskets)
    orders = bench.size(100, 2)
    missed: dict[float, list[int]] = {share: [] for share in SHARES}
    false: Counter[float] = Counter()
    for seed in range(orders):
        chosen = np.random.default_rng(seed).permutation(len(baskets))[: QUIET + EMPTY]
        stream = replace(baskets.take(chosen), times=FIRST_TIME + 60 * np.arange(len(chosen)))
        detector = Detector()
        for _, _, cause in detector.add(_batch(stream.take(np.arange(QUIET)))):
            if not cause.is_over:
                share = min(shares[baskets.ids.index(item)] for item in cause.lead.subject.items)
                false[min(SHARES, key=lambda each: abs(np.log(each / share)))] += 1
        later = stream.take(np.arange(QUIET, len(stream)))
        for share in SHARES:
            missed[share].append(_missed(copy.deepcopy(detector.export()), later, int(np.abs(shares - share).argmin())))
    yield Table(
        f"The supermarket's baskets in {orders} random orders, a minute apart. After {QUIET:,} of them, the product "
        "nearest to each share is taken out. A false alert counts in the row that is nearest to its product's share.",
        ["share, %", "sales missed, median", "at the 95th percentile", "baskets, median", f"false alerts in {QUIET:,}"],
        [
            [100 * share, median(each), np.percentile(each, 95), median(each) / share, false[share] / orders]
            for share, each in missed.items()
        ],
    )
    yield Targets(
        "The same runs, over all products and shares.",
        Measure(f"false alerts in {QUIET:,} baskets", false.total() / orders, at_most=1),
        Measure("sales missed before the alert, median", float(np.median(list(missed.values()))), at_most=19),
    )


def _chain(bench: Bench) -> Table:
    stores = bench.size(500, 20)
    baskets = _supermarket(bench)
    chance = np.random.default_rng(0)
    detector = Detector()
    seconds = 0.0
    for day in range(21):
        sales = baskets.take(chance.integers(len(baskets), size=stores * 100))
        times = FIRST_TIME + day * DAY + np.sort(chance.integers(DAY // 2, size=len(sales)))
        labels = Labels(list(map(str, range(stores))), chance.integers(stores, size=len(sales), dtype=np.int32))
        seconds += ms(detector.add, _batch(replace(sales, times=times, stores=labels))) / 1000
    held = sum(len(each) if isinstance(each, str) else np.asarray(each).nbytes for each in detector.export().values())
    return Targets(
        f"The supermarket's {len(baskets.ids):,} products in {stores} stores, each with 100 baskets a day for three "
        "weeks, mixed in order of time.",
        Measure("what the detector holds", held / 2**20, "MiB"),
        Measure("judged", 21 * stores * 100 / seconds, "baskets/s"),
    )


def _supermarket(bench: Bench) -> Baskets:
    baskets = read((bench.data / SUPERMARKET).read_bytes(), SUPERMARKET).baskets
    return replace(baskets, stores=None, tills=None, receipts=None).take(np.flatnonzero(np.diff(baskets.offsets)))


def _missed(learned: dict[str, object], baskets: Baskets, item: int) -> int:
    """The item's sales that are taken out before its alert."""
    is_kept = baskets.items != item
    sizes = np.add.reduceat(is_kept, baskets.offsets[:-1])
    without = Baskets(baskets.ids, offsets_of(sizes), baskets.items[is_kept], baskets.utilities[is_kept], baskets.times)
    changes = Detector.restored(learned).add(_batch(without.take(np.flatnonzero(sizes))))
    alerted = [cause.opened for _, _, cause in changes if cause.lead.subject.items == (baskets.ids[item],)]
    seen = (alerted[0] - FIRST_TIME) // 60 - QUIET + 1 if alerted else len(baskets)
    return int(np.count_nonzero(~is_kept[: baskets.offsets[seen]]))


def _batch(baskets: Baskets) -> Batches:
    table = np.zeros(1, BATCH)
    table["baskets"] = len(baskets)
    return Batches(table, baskets, "money")


def _supermarket_days(bench: Bench) -> Files:
    sales = pq.read_table(bench.data / SUPERMARKET)
    days = pc.strftime(sales["transaction_timestamp"].cast("timestamp[s]"), "%Y-%m-%d")
    files = []
    for day in sorted(pc.unique(days).to_pylist()):
        pq.write_table(sales.filter(pc.equal(days, day)), file := io.BytesIO())
        files.append((f"{day}.parquet", file.getvalue()))
    return files


def _daily_rate(bench: Bench, files: Files) -> float:
    engine, _ = _fed(bench, files)
    kinds = Counter(entry.description.kind for entry in engine.alerts.contents.entries)
    ends = [read(body, name).baskets.times for name, body in (files[0], files[-1])]
    first, last = (int(times.max()) // DAY for times in ends if times is not None)
    return (kinds["fall"] + kinds["surge"]) / (last - first + 1)


def _cost(bench: Bench, files: Files, repeats: int) -> float:
    seconds: dict[bool, list[float]] = {False: [], True: []}
    for is_judging in [False, True] * repeats:
        with nullcontext() if is_judging else patch.object(SalesWatch, "catch_up"):
            seconds[is_judging].append(_fed(bench, files)[1])
    return 100 * (1 - median(seconds[False]) / median(seconds[True]))


def _fed(bench: Bench, files: Files) -> tuple[Engine, float]:
    """An engine that has stopped, and the seconds that it took over these files."""
    engine = Engine(bench.folder(), Mining.parse({"window": "28d,500000baskets"}), Reading())
    engine.start()
    try:
        began = time.perf_counter()
        for name, body in files:
            seq = engine.submit(body, name, origin="bench").result().seq
            engine.reflected(seq).result()
        while engine.alerts.fresh_contents().seq not in (0, seq):
            pass
        return engine, time.perf_counter() - began
    finally:
        engine.stop()
