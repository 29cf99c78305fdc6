"""The derived answers against other people's implementations, on whole data sets."""

import csv
import json
import math
from collections.abc import Iterable, Iterator
from pathlib import Path

from basketd import Miner
from benchmarks import peers
from benchmarks.bench import Bench
from benchmarks.measuring import agree
from benchmarks.packages import installed, run_script
from benchmarks.tables import Table

KINDS = ("frequent", "closed", "maximal")
MEASURES = ("confidence", "lift", "leverage")


def agreement(bench: Bench) -> Iterator[Table]:
    """Frequent, closed and maximal itemsets against pyfim, rules against mlxtend, and `top --expand` against SPMF."""
    cells = csv.reader(line.decode() for line in bench.lines("groceries_baskets.csv"))
    groceries = _written(bench, "groceries_baskets", (["_".join(item.split()) for item in row] for row in cells))
    lines = bench.lines("mushroom.txt")
    mushroom = _written(bench, "mushroom", (line.decode().partition(":")[0].split() for line in lines))
    rows = [
        *_frequent(groceries, bench.size(5, 100)),
        *_frequent(mushroom, bench.size(813, 3000)),
        *_frequent(mushroom, bench.size(82, 2000), KINDS[1:]),  # among 90 million frequent sets
        _rules(groceries, bench.size(10, 100)),
        _rules(mushroom, bench.size(2438, 4000)),
        _expanded(bench, bench.size(1000, 5000)),
    ]
    yield Table(
        "Sets, supports and utilities are the same, and rule measures within 1e-9. A difference fails the run.",
        ["data", "answer", "threshold", "peer", "rows, all equal"],
        rows,
    )


def _written(bench: Bench, name: str, baskets: Iterable[list[str]]) -> Path:
    path = bench.folder() / f"{name}.dat"
    path.write_text("".join(" ".join(basket) + "\n" for basket in baskets))
    return path


def _frequent(path: Path, support: int, kinds: Iterable[str] = KINDS) -> Iterator[list[object]]:
    for kind in kinds:
        listed = json.loads(run_script("derived_peer.py", installed(peers.PYTHON_PEERS["pyfim"]), kind, path, support))
        for theta in (0, 4):
            (miner := Miner(min_utility="off", min_support=support, theta=theta)).add(path)
            table = miner.itemsets("frequent", all=True, closed=kind == "closed", maximal=kind == "maximal").to_pydict()
            ours = dict(zip(map(frozenset, table["items"]), table["support"], strict=True))
            agree(f"{kind} sets of {path.stem}", ours, {frozenset(items): count for items, count in listed})
            agree(f"rows of {kind} sets of {path.stem}", len(table["items"]), len(listed))
        yield [path.stem, f"{kind}, θ = 0 and 4", support, "pyfim", len(listed)]


def _rules(path: Path, support: int) -> list[object]:
    listed = json.loads(run_script("derived_peer.py", installed(peers.PYTHON_PEERS["mlxtend"]), "rules", path, support))
    theirs = {(frozenset(conditions), then): figures for conditions, then, *figures in listed}
    (miner := Miner(min_utility="off", min_support=support)).add(path)
    rules = {(frozenset(row["if"]), row["then"][0]): row for row in miner.rules(all=True, redundant=True).to_pylist()}
    agree(f"rules of {path.stem}", rules.keys(), theirs.keys())
    for rule, figures in theirs.items():
        pairs = zip((rules[rule][measure] for measure in MEASURES), figures, strict=True)
        agree(f"the measures of {rule}", all(math.isclose(*pair, abs_tol=1e-9) for pair in pairs), True)
    return [path.stem, "rules --redundant", support, "mlxtend", len(rules)]


def _expanded(bench: Bench, min_utility: int) -> list[object]:
    lines = bench.lines("foodmart.txt")
    (miner := Miner(min_support="off", min_utility=min_utility)).add(b"".join(lines), "foodmart.txt")
    table = miner.top(all=True, expand=True).to_pydict()
    ours = dict(zip(map(frozenset, table["items"]), table["utility"], strict=True))
    agree("high-utility itemsets of foodmart", ours, peers.efim_closed(lines, min_utility, bench.folder(), "EFIM")[2])
    return ["foodmart", "top --expand", min_utility, "SPMF's EFIM", len(ours)]
