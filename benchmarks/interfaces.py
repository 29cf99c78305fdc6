"""Each way into basketd, beside the peers, on the same files and with the answers compared."""

import json
from collections.abc import Iterator
from statistics import median
from typing import Any

from basketd import Miner
from benchmarks import peers
from benchmarks.bench import Bench, bodies_of
from benchmarks.measuring import CHUI_ONLY, NDI_ONLY, Settings, agree, command, flags, ms, push, step, wait_for
from benchmarks.peers import Found
from benchmarks.tables import Table
from tests.daemons import Daemon, running

WHOLE_FILES = [("foodmart.txt", 1000), ("mushroom.txt", 10_241), ("fruithut.txt", 262), ("chess.txt", 431_331)]
SLIDES = [("foodmart.txt", 1000, 4, 400), ("mushroom.txt", 10_000, 8, 500), ("fruithut.txt", 200, 200, 500)]
FREQUENT = [("mushroom.txt", 1625, True), ("t10i4d100k.dat", 100, False), ("retail.dat", 45, False)]  # and mlxtend?
WAYS = ["Python", "HTTP", "directory"]


def interfaces(bench: Bench) -> Iterator[Table]:
    """Python, HTTP, the directory and `mine`, beside SPMF, pyfim and mlxtend."""
    cases = slice(bench.size(None, 1))
    yield Table(
        "CHUIs of a whole file, in ms until queries reflect it, reading included. `mine` is a whole process that "
        "prints 20 rows. EFIM-Closed is SPMF 2.59 on a fresh JVM, as it times itself and as a whole process. "
        "All give the same sets and utilities.",
        ["data", "min utility", "CHUIs", *WAYS, "`mine`", "EFIM-Closed", "as a process"],
        [_whole_file(bench, *case) for case in WHOLE_FILES[cases]],
    )
    yield Table(
        "One slide, in ms: the median of the third to fifth once the window is full. EFIM-Closed mines the last "
        "window again, and gives the same sets and utilities.",
        ["data", "window × batch", "min utility", "CHUIs", *WAYS, "EFIM-Closed"],
        [_slide(bench, *case) for case in SLIDES[cases]],
    )
    yield Table(
        "Frequent itemsets, in ms, reading included. basketd builds the three borders; listing every frequent "
        "itemset from them as an Arrow table comes on top. The peers run FP-growth, and must run it again for the "
        "last 1% of the file. All give the same sets and supports. mlxtend runs on dense data only.",
        ["data", "min support", "itemsets", *WAYS, "`mine`", "listing", "last 1%, HTTP", "pyfim", "mlxtend"],
        [_frequent(bench, *case) for case in FREQUENT[cases]],
    )


def _whole_file(bench: Bench, name: str, min_utility: int) -> list[object]:
    settings, lines = {**CHUI_ONLY, "min_utility": min_utility}, bench.lines(name)
    own, whole, wanted = peers.efim_closed(lines, min_utility, bench.folder())
    times = _each_way(bench, settings, [b"".join(lines)], "chui", wanted)
    process = _mine(bench, settings, b"".join(lines), "chui", wanted)
    return [name, min_utility, len(wanted), *(way[0] for way in times), process, own, whole]


def _slide(bench: Bench, name: str, min_utility: int, window: int, size: int) -> list[object]:
    settings = {**CHUI_ONLY, "min_utility": min_utility, "window": window}
    lines = bench.lines(name)[: (window + 5) * size]
    own, _, wanted = peers.efim_closed(lines[5 * size :], min_utility, bench.folder())
    times = _each_way(bench, settings, bodies_of(lines, size), "chui", wanted)
    return [name, f"{window} × {size:,}", min_utility, len(wanted), *(median(way[-3:]) for way in times), own]


def _frequent(bench: Bench, name: str, min_support: int, with_mlxtend: bool) -> list[object]:
    settings = {**NDI_ONLY, "min_support": min_support}
    lines = [line.partition(b":")[0].strip() + b"\n" for line in bench.lines(name)]
    (path := bench.folder() / "baskets.dat").write_bytes(body := b"".join(lines))
    pyfim, wanted = peers.frequent("pyfim", path, min_support)
    mlxtend = None
    if with_mlxtend:
        mlxtend, found = peers.frequent("mlxtend", path, min_support)
        agree(f"mlxtend and pyfim on {name}", found, wanted)
    times = _each_way(bench, settings, [body], "frequent", wanted)
    step(miner := Miner(**settings), body)
    listing = ms(miner.itemsets, "frequent", all=True)
    process = _mine(bench, settings, body, "frequent", wanted)
    with running(bench.folder(), *flags(settings)) as daemon:
        last = [ms(push, daemon.client, part) for part in bodies_of(lines, len(lines) * 99 // 100)][-1]
        agree(f"an increment of {name}", _listed_by(daemon, "frequent"), wanted)
    return [name, min_support, len(wanted), *(way[0] for way in times), process, listing, last, pyfim, mlxtend]


def _each_way(bench: Bench, settings: Settings, bodies: list[bytes], kind: str, wanted: Found) -> list[list[float]]:
    """Each batch's time through Python, HTTP and the directory."""
    miner = Miner(**settings)
    python = [ms(step, miner, body) for body in bodies]
    table = miner.top(all=True) if kind == "chui" else miner.itemsets(kind, all=True)
    agree("Python and the peer", _found(table.to_pylist(), kind), wanted)
    with running(bench.folder(), *flags(settings)) as daemon:
        http = [ms(push, daemon.client, body) for body in bodies]
        agree("HTTP and the peer", _listed_by(daemon, kind), wanted)
    with running(bench.folder(), *flags(settings)) as daemon:
        directory = [ms(_drop, daemon, seq, body) for seq, body in enumerate(bodies, 1)]
        agree("the directory and the peer", _listed_by(daemon, kind), wanted)
    return [python, http, directory]


def _drop(daemon: Daemon, seq: int, body: bytes) -> None:
    daemon.drop(f"{seq:05}.txt", body)
    wait_for(daemon, seq)


def _mine(bench: Bench, settings: Settings, body: bytes, kind: str, wanted: Found) -> float:
    (path := bench.folder() / "baskets.txt").write_bytes(body)
    words = ["mine", path, "--set", kind, *flags(settings)]
    listed = json.loads(command(*words, "--all", "--format", "json"))
    agree("mine and the peer", _found(listed["itemsets"], kind), wanted)
    return ms(command, *words)


def _listed_by(daemon: Daemon, kind: str) -> Found:
    answer = daemon.client.top(limit="all") if kind == "chui" else daemon.client.itemsets(kind, limit="all")
    return _found(answer["itemsets"], kind)


def _found(rows: list[dict[str, Any]], kind: str) -> Found:
    return {frozenset(row["items"]): row["utility" if kind == "chui" else "support"] for row in rows}
