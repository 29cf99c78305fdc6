"""The derived answers against other people's implementations, on whole data sets."""

import csv
import json
import math
from collections.abc import Iterator

from basketd import Miner
from benchmarks import peers
from benchmarks.bench import Bench
from benchmarks.measuring import agree
from benchmarks.packages import installed, run_script
from benchmarks.tables import Table

MEASURES = ("confidence", "lift", "leverage")


def agreement(bench: Bench) -> Iterator[Table]:
    """Frequent, closed and maximal itemsets against pyfim, rules against mlxtend, and `top --expand` against SPMF."""
    lines = [line.decode() for line in bench.lines("groceries_baskets.csv")]
    groceries = [[item.strip().replace(" ", "_") for item in row if item.strip()] for row in csv.reader(lines)]
    mushroom = [line.decode().partition(":")[0].split() for line in bench.lines("mushroom.txt")]
    rows = [
        *_frequent(bench, "groceries_baskets", groceries, bench.size(5, 100), bench.size(10, 100)),
        *_frequent(bench, "mushroom", mushroom, bench.size(813, 3000), bench.size(2438, 4000)),
        _expanded(bench, bench.size(1000, 5000)),
    ]
    yield Table(
        "Sets, supports and utilities are the same, and rule measures within 1e-9. A difference fails the run.",
        ["data", "answer", "threshold", "peer", "rows, all equal"],
        rows,
    )


def _frequent(
    bench: Bench, name: str, baskets: list[list[str]], support: int, for_rules: int
) -> Iterator[list[object]]:
    path = bench.folder() / "baskets.dat"
    path.write_text("".join(" ".join(basket) + "\n" for basket in baskets))
    for kind in ("frequent", "closed", "maximal"):
        listed = json.loads(run_script("derived_peer.py", installed(peers.PYTHON_PEERS["pyfim"]), kind, path, support))
        for theta in (0, 4):
            (miner := Miner(min_utility="off", min_support=support, theta=theta)).add(path)
            table = miner.itemsets("frequent", all=True, closed=kind == "closed", maximal=kind == "maximal").to_pydict()
            ours = dict(zip(map(frozenset, table["items"]), table["support"], strict=True))
            agree(f"{kind} sets of {name}", ours, {frozenset(items): count for items, count in listed})
        yield [name, f"{kind}, θ = 0 and 4", support, "pyfim", len(listed)]

    listed = json.loads(
        run_script("derived_peer.py", installed(peers.PYTHON_PEERS["mlxtend"]), "rules", path, for_rules)
    )
    theirs = {(frozenset(conditions), then): figures for conditions, then, *figures in listed}
    (miner := Miner(min_utility="off", min_support=for_rules)).add(path)
    rules = {(frozenset(row["if"]), row["then"][0]): row for row in miner.rules(all=True, redundant=True).to_pylist()}
    agree(f"rules of {name}", rules.keys(), theirs.keys())
    for rule, figures in theirs.items():
        pairs = zip((rules[rule][measure] for measure in MEASURES), figures, strict=True)
        agree(f"the measures of {rule}", all(math.isclose(*pair, abs_tol=1e-9) for pair in pairs), True)
    yield [name, "rules --redundant", for_rules, "mlxtend", len(rules)]


def _expanded(bench: Bench, min_utility: int) -> list[object]:
    lines = bench.lines("foodmart.txt")
    (miner := Miner(min_support="off", min_utility=min_utility)).add(b"".join(lines), "foodmart.txt")
    table = miner.top(all=True, expand=True).to_pydict()
    ours = dict(zip(map(frozenset, table["items"]), table["utility"], strict=True))
    agree("high-utility itemsets of foodmart", ours, peers.efim_closed(lines, min_utility, bench.folder(), "EFIM")[2])
    return ["foodmart", "top --expand", min_utility, "SPMF's EFIM", len(ours)]
