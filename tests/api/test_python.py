import json
import os
import signal
import subprocess
import sys
import threading
from decimal import Decimal
from random import Random

import pyarrow as pa
import pytest

import basketd
from basketd.simulation import PROMOTED, shop_files
from tests import naive

LINES = {
    "receipt": ["1", "1", "2", "2", "3"],
    "item": ["tea", "bun", "tea", "bun", "007"],
    "amount": [2.5, 1, 2.5, 2, 4],
}
CSV = b"receipt,item,amount\n1,tea,2.5\n1,bun,1\n2,tea,2.5\n2,bun,2\n3,007,4\n"


def rows(table, *columns):
    return [(tuple(sorted(row["items"])), *(row[name] for name in columns)) for row in table.to_pylist()]


def dense(count=300):
    """Baskets that have far too many closed sets."""
    chance = Random(1)
    return [[f"i{item}" for item in range(80) if chance.random() < 0.7] for _ in range(count)]


def test_importing_loads_nothing_heavy():
    code = "import sys, basketd; basketd.Client; print(*{'numpy', 'numba', 'pyarrow'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b""


def test_every_kind_of_source_gives_the_same_table(tmp_path):
    (path := tmp_path / "sales.csv").write_bytes(CSV)
    lists = [{"tea": 2.5, "bun": 1}, {"tea": Decimal("2.5"), "bun": 2}, {"007": 4}]
    for source in (path, str(path), CSV, pa.table(LINES), pa.record_batch(LINES), lists, iter(lists)):
        miner = basketd.Miner(min_utility=1)
        assert miner.add(source, "sales.csv").baskets == 3
        assert rows(miner.top(), "support", "utility") == [(("bun", "tea"), 2, 8), (("007",), 1, 4)]


def test_pandas_tables_go_in_and_come_out():
    import pandas as pd

    top = basketd.mine(pd.DataFrame(LINES), min_utility=1).top().to_pandas()
    assert top["utility"].tolist() == [8, 4]
    one_hot = pd.DataFrame({"tea": [True, True, False], "bun": [True, False, True]}, index=[7, 3, 5])
    assert dict(rows(basketd.mine(one_hot, min_support=1).itemsets(max_size=1), "support")) == {
        ("bun",): 2,
        ("tea",): 2,
    }


def test_results_follow_each_added_batch():
    chance, miner, batches = Random(3), basketd.Miner(window=2, min_support=2, min_utility=5), []
    for _ in range(5):
        batches.append([{item: chance.randint(1, 9) for item in chance.sample("abcdef", 3)} for _ in range(6)])
        assert miner.add(batches[-1]).seq == len(batches)
        history, window = ([basket for batch in part for basket in batch] for part in (batches, batches[-2:]))
        assert rows(miner.top(all=True), "support", "utility") == naive.high_utility(window, 5)
        assert dict(rows(miner.itemsets("frequent", all=True), "support")) == naive.frequent(history, 2)
    wanted = [(("a", "b"), naive.support(history, "ab"), naive.utility(window, "ab"))]
    assert rows(miner.support("a", "b"), "support", "utility") == wanted
    assert rows(miner.supports([("a", "b")]), "support", "utility") == wanted
    assert miner.history("a")["support"].to_pylist() == [naive.support(batch, "a") for batch in reversed(batches)]
    assert json.loads(miner.top().schema.metadata[b"basketd"])["window"]["baskets"] == 12


def test_trends_finds_the_simulated_promotion_and_rules_its_errands():
    miner = basketd.Miner(window="14d", min_support=30)
    for name, content in shop_files(days=28):
        miner.add(content, name)
    assert {name for names in miner.trends(limit=3)["names"].to_pylist() for name in names} == set(PROMOTED)
    assert miner.rules(if_="Nappies", limit=1)["then_names"].to_pylist() == [["Baby wipes"]]
    assert list(shop_files(2, seed=5)) == list(shop_files(2, seed=5)) != list(shop_files(2))


def test_a_file_counts_once_a_grown_one_for_the_rest_and_a_copy_is_flagged(tmp_path, caplog):
    miner, path = basketd.Miner(), tmp_path / "till.dat"
    path.write_text("a b\n")
    assert [miner.add(path).duplicate for _ in range(2)] == [False, True]
    path.write_text("a b\na c\n")
    assert miner.add(path).baskets == 1
    assert miner.add(path, "copy.dat").baskets == 2
    assert "copy.dat has exactly the content of till.dat" in caplog.text
    assert rows(miner.support("a"), "support") == [(("a",), 4)]


def test_an_export_cut_by_size_gives_the_answers_of_the_whole():
    [(_, whole)] = shop_files(days=1)
    header, *lines = whole.splitlines(keepends=True)
    pieces = basketd.Miner(min_support=3)
    for at in range(0, len(lines), 97):
        pieces.add(header + b"".join(lines[at : at + 97]), "part.csv")
        pieces.update()
    assert pieces.add(whole, "all.csv").baskets == 0
    (once := basketd.Miner(min_support=3)).add(whole, "all.csv")
    assert rows(pieces.top(all=True), "support", "utility") == rows(once.top(all=True), "support", "utility")
    assert rows(pieces.itemsets(all=True), "support") == rows(once.itemsets(all=True), "support")


def test_a_duration_counts_back_from_the_latest_batch():
    miner = basketd.Miner(window="3d", min_utility=1)

    def window_after(*days):
        miner.add(b"receipt,item,date\n" + b"".join(b"%b,%b,2024-%b\n" % (day, day, day) for day in days), "f.csv")
        return sorted(items[0] for items, *_ in rows(miner.top()))

    assert window_after(b"03-07", b"03-08", b"03-10") == ["03-08", "03-10"]
    assert window_after(b"03-09") == ["03-08", "03-09", "03-10"]
    assert window_after(b"02-01") == ["03-08", "03-09", "03-10"]
    assert rows(miner.support("02-01"), "support", "window_support") == [(("02-01",), 1, 0)]
    with pytest.raises(basketd.BadInput, match="line 2"):
        miner.add(b"receipt,item,date\nr,x,2204-01-01\n", "f.csv")
    assert window_after(b"03-11") == ["03-09", "03-10", "03-11"]


def test_days_follow_the_shops_clock_across_daylight_saving():
    miner = basketd.Miner(batch_by="day", time_zone="Europe/London")
    times = ["10-26T22:59", "10-26T23:00", "10-27T00:30", "10-27T01:30", "10-27T23:59", "10-28T00:00"]
    miner.add(("receipt,item,time\n" + "".join(f"{n},a,2024-{t}:00Z\n" for n, t in enumerate(times))).encode(), "f.csv")
    assert miner.history("a")["support"].to_pylist() == [1, 4, 1]


def test_baskets_without_times_go_by_their_arrival():
    miner = basketd.Miner(window="2d", min_utility=1, time_zone="UTC")
    for day, item in enumerate("abc"):
        miner.add([[item]], arrival=day * 86_400)
    assert rows(miner.top()) == [(("b",),), (("c",),)]


def test_a_refused_delivery_leaves_no_trace():
    miner = basketd.Miner(min_utility=1)
    miner.add(CSV, "sales.csv")
    other_basis = b"receipt,item,quantity,date\n9,jam,1,2024-01-01\n"
    for source in (other_basis, b"receipt,item,amount\n4,tea,x\n", "missing.csv", ".", 7, {"tea": 1}):
        with pytest.raises(basketd.BadInput):
            miner.add(source, "next.csv")
    assert miner.add(other_basis.replace(b"quantity", b"amount"), "next.csv") == basketd.Added(seq=2, baskets=1)


def test_a_mistyped_name_gets_a_suggestion():
    with pytest.raises(basketd.BadSetting, match="Did you mean min_support"):
        basketd.Miner(minsupport=2)
    with pytest.raises(basketd.BadSetting, match="Did you mean limit"):
        basketd.Miner().top(limits=2)


def test_an_empty_answer_says_why(caplog):
    assert len(basketd.mine([["a"], ["a", "b"]]).itemsets()) == 0
    assert "--min-support" in caplog.text


def test_a_miner_over_budget_refuses_its_queries_and_the_other_answers():
    miner = basketd.mine(dense(), min_utility=1, min_support="60%", search_memory="16MiB")
    with pytest.raises(basketd.OverBudget, match="16 MiB"):
        miner.top()
    assert len(miner.itemsets(max_size=1, all=True)) == 80


def test_an_interrupt_stops_the_search_and_leaves_the_miner_usable():
    miner = basketd.mine([["a"]], min_utility=1, min_support="off", window=1)
    miner.update()
    miner.add(dense())
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        miner.update()
    miner.add([["x", "y"]])
    assert rows(miner.top(), "utility") == [(("x", "y"), 2)]
