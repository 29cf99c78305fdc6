import numpy as np

from basketd.reading import read
from benchmarks.__main__ import PARTS, run
from benchmarks.bench import Bench
from benchmarks.generator import Shoppers
from benchmarks.measuring import agree
from benchmarks.tables import Measure, Targets


def test_generated_baskets_are_seeded_skewed_and_read_back():
    sales = Shoppers(seed=4).sales(30_000)
    [body] = sales.bodies()
    baskets, sizes = read(body, "sales.txt").baskets, np.diff(sales.offsets)
    assert b"".join(Shoppers(seed=4).sales(30_000).bodies(7000)) == body != Shoppers(seed=5).sales(30_000).bodies()[0]
    assert np.array_equal(baskets.offsets, sales.offsets)
    assert baskets.utilities.sum() == (sales.quantities * sales.pence).sum() * 10_000
    assert 9.5 < sizes.mean() < 10.5
    assert sizes.max() > 100
    assert np.bincount(sales.items).max() > 100 * np.median(np.bincount(sales.items))


def test_a_missed_target_is_reported_and_a_disagreement_fails_the_run(tmp_path, monkeypatch, capsys):
    measures = Measure("slow", 3.0, "ms", at_most=2), Measure("quick", 9.0, "x", at_least=5)
    monkeypatch.setitem(PARTS, "timed", lambda bench: [Targets("How.", *measures)])
    monkeypatch.setitem(PARTS, "wrong", lambda bench: agree("sets", {1}, {2}))
    bench = Bench(tmp_path, tmp_path, quick=False, plots=None)
    assert (run(bench, ["timed"]), run(bench, ["wrong"])) == (0, 1)
    printed = capsys.readouterr().out
    assert "| slow | 3 ms | ≤ 2 ms | **missed** |\n| quick | 9 x | ≥ 5 x | met |" in printed
    assert "Targets missed: slow." in printed
