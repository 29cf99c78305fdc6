"""How often `trends` is wrong, in both ways."""

from collections.abc import Iterator
from random import Random
from statistics import mean

from basketd import Miner
from basketd.queries.asking import ask
from basketd.queries.questions import Trends
from benchmarks.bench import Bench
from benchmarks.tables import Table
from tests.queries.planted import trial

FACTORS = (1.0, 1.5, 2.0, 3.0, 1 / 2, 1 / 3, 0.0)


def trends(bench: Bench) -> Iterator[Table]:
    """False discoveries and misses on streams with planted changes, and silence on shuffled real ones."""
    seeds, rows = range(bench.size(100, 3)), []
    for factor in FACTORS:
        outcomes = [trial(seed, factor) for seed in seeds]
        missed = None if factor == 1 else 100.0 * mean(each.missed_share for each in outcomes)
        false = 100.0 * mean(each.false_share for each in outcomes)
        rows.append([f"×{factor:.2g}", float(mean(len(each.discovered) for each in outcomes)), false, missed])
    yield Table(
        f"Means of {len(seeds)} seeded streams of 20,000 + 4,000 baskets. Five of thirty three-item errands, each in "
        "2% of baskets, change their rate in the window. A change is missed unless two of its items are listed.",
        ["change", "sets listed", "false discoveries, %", "changes missed, %"],
        rows,
    )
    shuffles = range(bench.size(40, 2))
    yield Table(
        f"Real baskets in {len(shuffles)} random orders, with the last sixth as the window, at default settings.",
        ["data", "orders in which anything is listed"],
        [[name, sum(_speaks(bench.lines(name), seed) for seed in shuffles)] for name in ("ecommerce.txt", "bms.txt")],
    )


def _speaks(lines: list[bytes], seed: int) -> bool:
    lines, miner = Random(seed).sample(lines, len(lines)), Miner(window=1)
    for part in (lines[len(lines) // 6 :], lines[: len(lines) // 6]):
        miner.add(b"".join(part), "shuffled.txt")
    return bool(ask(miner.update(), Trends()).head["total"])
