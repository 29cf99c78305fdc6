"""Frequent sets and rules at the supports that shops need: from a file and from a daemon, beside pyfim."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean, median

import pyarrow.compute as pc
import pyarrow.parquet as pq

import basketd
from benchmarks import peers
from benchmarks.bench import Bench
from benchmarks.measuring import NDI_ONLY, agree, flags, ms, push, resident_mib, step_times
from benchmarks.packages import installed, run_script
from benchmarks.tables import Measure, Table, Targets
from tests.daemons import running

SUPERMARKET = "supermarket.parquet"
SHOP_SUPPORT = 10
FILES = {"retail.dat": 9, "t10i4d100k.dat": 20, "mushroom.txt": 407, "chess.txt": 1600}
TARGETS = {"frequent": "s", "closed": "c", "maximal": "m"}
PUSHED = 10  # baskets before each question


def low_supports(bench: Bench) -> Iterator[Table]:
    """Frequent, closed and maximal sets and first pages beside pyfim, and what low supports cost a daemon."""
    shop = _supermarket(bench)
    shop = shop[: bench.size(len(shop), 10_000)]
    data = [("supermarket", shop, SHOP_SUPPORT)]
    data += [(name, _items_only(bench, name), support) for name, support in bench.size(FILES, {}).items()]
    rows = [row for name, lines, support in data for row in _whole_lists(bench, name, lines, support)]
    yield Table(
        "From a file to every row in an Arrow table, in ms. pyfim's time is that of FP-growth or Eclat, whichever is "
        f"faster, with reading. Each is the best of {bench.size(3, 1)}.",
        ["data", "min support", "sets", "rows", "basketd", "pyfim", "times as fast"],
        [[*row, ours, theirs, theirs / ours] for *row, ours, theirs in rows],
    )
    pages = _first_pages(bench, shop)
    again = rows[0][-1]
    yield Table(
        f"The supermarket's first page over HTTP at a support of {SHOP_SUPPORT}, just after a batch, in ms: the median "
        f"of {bench.size(5, 1)}. It is compared with pyfim mining the file again.",
        ["question", "basketd", "times as fast"],
        [[question, time, again / time] for question, time in pages.items()],
    )
    identical, after = _identical_baskets(bench.size(10_000, 2500))
    yield Targets(
        "Means are geometric. Memory is that of a daemon with both miners, once it has written a checkpoint.",
        Measure("whole lists against pyfim", geometric_mean(row[-1] / row[-2] for row in rows), "x", at_least=2.5),
        Measure("first pages against pyfim", geometric_mean(again / time for time in pages.values()), "x", at_least=20),
        Measure(f"resident with the supermarket at a support of {SHOP_SUPPORT}", _resident(bench), "MiB", at_most=400),
        Measure(f"thirty identical baskets of {bench.size(10_000, 2500):,} items, reading included", identical, "ms"),
        Measure("the small batch after them", after, "ms"),
    )


def _supermarket(bench: Bench) -> list[bytes]:
    sales = pq.read_table(bench.data / SUPERMARKET, filters=pc.field("quantity") > 0)
    baskets = sales.group_by("basket_id", use_threads=False).aggregate([("product_id", "distinct")])
    return [" ".join(map(str, items)).encode() + b"\n" for items in baskets["product_id_distinct"].to_pylist()]


def _items_only(bench: Bench, name: str) -> list[bytes]:
    return [line.partition(b":")[0].strip() + b"\n" for line in bench.lines(name)]


def _whole_lists(
    bench: Bench, name: str, lines: list[bytes], support: int
) -> Iterator[tuple[str, int, str, int, float, float]]:
    (path := bench.folder() / "baskets.dat").write_bytes(b"".join(lines))
    repeats = bench.size(3, 1)
    for kind, target in TARGETS.items():
        printed = run_script("timed_peer.py", installed(peers.PYTHON_PEERS["pyfim"]), target, path, support, repeats)
        theirs, rows = json.loads(printed)
        agree(f"the number of {kind} sets of {name}", _count(path, support, kind), rows)
        yield name, support, kind, rows, min(ms(_count, path, support, kind) for _ in range(repeats)), theirs


def _count(path: Path, support: int, kind: str) -> int:
    miner = basketd.mine(path, min_support=support, **NDI_ONLY)
    return len(miner.itemsets("frequent", all=True, closed=kind == "closed", maximal=kind == "maximal"))


def _first_pages(bench: Bench, lines: list[bytes]) -> dict[str, float]:
    common = [item.decode() for item, _ in Counter(b"".join(lines).split()).most_common(200)]
    sets = "itemsets?set=frequent"
    questions = {
        "rules": "rules",
        "rules by confidence": "rules?sort=confidence",
        "rules from the best seller": f"rules?if={common[0]}",
        "rules from the 200th": f"rules?if={common[-1]}",
        "rules to the second": f"rules?then={common[1]}",
        "rules to up to two items": "rules?max_then=2",
        "frequent sets of three or more, by support": f"{sets}&min_size=3&sort=support",
        "maximal sets by support": f"{sets}&maximal=true&sort=support",
        "closed sets with the tenth": f"{sets}&closed=true&with={common[9]}",
    }
    turns = list(questions) * bench.size(5, 1)
    times: dict[str, list[float]] = {name: [] for name in questions}
    first = len(lines) - PUSHED * len(turns)
    with running(bench.folder(), *flags({**NDI_ONLY, "min_support": SHOP_SUPPORT})) as daemon:
        push(daemon.client, b"".join(lines[:first]))
        for start, name in zip(range(first, len(lines), PUSHED), turns, strict=True):
            push(daemon.client, b"".join(lines[start : start + PUSHED]), f"{start}.txt")
            times[name].append(ms(daemon.client.get, f"/v1/{questions[name]}"))
    return {name: median(each) for name, each in times.items()}


def _resident(bench: Bench) -> float:
    with running(bench.folder(), "--min-support", bench.size(SHOP_SUPPORT, 100)) as daemon:
        push(daemon.client, (bench.data / SUPERMARKET).read_bytes(), SUPERMARKET)
        daemon.cli("checkpoint")
        return resident_mib(daemon)


def _identical_baskets(items: int) -> list[float]:
    basket = " ".join(map(str, range(items))).encode() + b"\n"
    return step_times({}, [], [30 * basket, b"1 2\n"])[0]
