"""How often `trends` is wrong, in both ways."""

from collections import Counter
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
HALVED = 20
LEAST_BASKETS = 200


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
    real = {name: bench.lines(name) for name in ("ecommerce.txt", "bms.txt", "retail.dat")}
    yield Table(
        f"Real baskets in {len(shuffles)} random orders, with the last sixth as the window, at default settings. Then "
        f"again, with {HALVED} items that are in {LEAST_BASKETS} baskets or more left out of every other basket there.",
        ["data", "orders in which anything is listed", "halved items missed, %"],
        [
            [name, sum(_speaks(lines, seed) for seed in shuffles), 100.0 * mean(_missed(lines, s) for s in shuffles)]
            for name, lines in real.items()
        ],
    )


def _shuffled(lines: list[bytes], seed: int) -> tuple[list[bytes], list[bytes]]:
    """The items of the baskets before the window, and of those in it."""
    baskets = [line.partition(b":")[0].strip() for line in Random(seed).sample(lines, len(lines))]
    return baskets[len(baskets) // 6 :], baskets[: len(baskets) // 6]


def _listed(before: list[bytes], window: list[bytes]) -> list[list[str]]:
    miner = Miner(window=1)
    for baskets in (before, window):
        miner.add(b"\n".join(baskets) + b"\n", "shuffled.txt")
    return [row["items"] for row in ask(miner.update(), Trends(all=True)).document()["trends"]]


def _speaks(lines: list[bytes], seed: int) -> bool:
    return bool(_listed(*_shuffled(lines, seed)))


def _missed(lines: list[bytes], seed: int) -> float:
    before, window = _shuffled(lines, seed)
    support = Counter(item for basket in before + window for item in basket.split())
    halved = set(Random(seed).sample(sorted(item for item in support if support[item] >= LEAST_BASKETS), HALVED))
    window[::2] = [b" ".join(item for item in basket.split() if item not in halved) for basket in window[::2]]
    listed = _listed(before, window)
    return mean([item.decode()] not in listed for item in halved)
