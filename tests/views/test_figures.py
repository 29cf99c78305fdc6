"""The figures behind the views."""

import csv
import io
from collections import Counter
from decimal import Decimal

from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from basketd import Miner
from basketd.limits import STANDING_SEARCHES
from basketd.output.answer import Answer
from basketd.queries.questions import Products, Sales
from basketd.queries.standings import UNSEEN, advanced
from basketd_cli.views import following, panels
from basketd_cli.views.following import Follower
from basketd_cli.views.screen import fitted
from basketd_cli.views.throughput import Throughput
from tests.daemons import eventually, running
from tests.seeded import seeded
from tests.views.shops import SETTINGS, days, deliver


def test_sales_add_up_as_the_files_do():
    miner, wanted = Miner(window=3, exclude=["0101"]), []
    for name, content in days(5):
        miner.add(content, name)
        sold = [row for row in csv.DictReader(io.StringIO(content.decode())) if int(row["Quantity"]) > 0]
        total = sum(int(row["Quantity"]) * Decimal(row["Price"]) for row in sold if row["SKU"] != "0101")
        wanted.insert(0, total)
    assert [each["utility"] for each in miner.ask(Sales(), Answer.document)["periods"]] == [*wanted[:3], None, None]


def test_products_are_found_by_any_words_and_the_most_bought_come_first():
    miner, (name, content) = Miner(exclude=["0101"]), days(1)[0]
    miner.add(content, name)
    bought = Counter(
        row["Description"] for row in csv.DictReader(io.StringIO(content.decode())) if row["Quantity"] > "0"
    )

    def found(match):
        rows = miner.ask(Products(match=match), Answer.document)["itemsets"]
        return [(row["names"][0], row["window_support"]) for row in rows]

    wanted = [each for each in bought.most_common() if "chi" in each[0].lower()]
    assert [count for _, count in found("cHI")] == [count for _, count in wanted[:20]]
    assert set(found("cHI")) <= set(wanted)
    assert found("0103 ba") == [("Bacon", bought["Bacon"])]
    assert found("Apples") == found("no such thing") == []


def test_standings_compare_with_the_day_before_and_stay_small():
    miner, standings, day = Miner(min_support=1), UNSEEN, 86_400
    for seq in range(1, 101):
        miner.add([["a", "b"]], arrival=day * (1 + (seq - 1) // 10) + 3600 * 12)
        standings = advanced(standings, miner.update())
        if seq > 1:
            assert standings["before"]["seq"] == (seq - 1 if seq <= 10 else (seq - 1) // 10 * 10)
    assert [each["seq"] for each in standings["sizes"]] == [10, 20, 30, 40, *range(101 - STANDING_SEARCHES, 101)]
    assert standings["now"]["combinations"] == [["a", "b"]]
    assert advanced(standings, miner.update()) == standings
    assert advanced(standings, miner.update(), generation=2)["before"] is None


def test_moves_are_true_after_a_restart_and_a_busy_daemon_is_left_alone(tmp_path, monkeypatch):
    files = days()
    with running(tmp_path, *SETTINGS) as daemon:
        deliver(daemon, files[:8])
        earlier = [row["items"] for row in daemon.client.top(min_size=2, limit=30)["itemsets"]]
        deliver(daemon, files[8:9])
        daemon.stop()
        daemon.start()
        rows = panels.top(panels.asking(daemon.client), daemon.client.status())["itemsets"]
        wanted = [earlier.index(row["items"]) - n if row["items"] in earlier else None for n, row in enumerate(rows)]
        assert [row["move"] for row in rows] == wanted and any(wanted)

        for name, value in {"BUSY_REST": 1e9, "QUIET_SECONDS": 1e9, "STATUS_SECONDS": 0, "LAG_SECONDS": 0}.items():
            monkeypatch.setattr(following, name, value)
        follower = Follower(str(daemon.state), [{"sales": panels.sales}])
        follower.poll(wait=20)
        deliver(daemon, files[9:10])
        assert follower.poll(wait=20).status["seq"] == 10
        assert follower.panels["sales"]["seq"] == 9 and follower.lagging() == ["sales"]
        monkeypatch.setattr(following, "QUIET_SECONDS", 0)
        eventually(lambda: follower.poll(wait=20) and follower.panels["sales"]["seq"] == 10)
        assert follower.lagging() == []


def test_throughput_carries_on_when_a_restart_resets_the_counter():
    throughput = Throughput()
    for now, pid, baskets in ((0, 1, 500), (10, 1, 600), (30, 2, 50)):
        throughput.note({"pid": pid, "started": "", "since_start": {"baskets": baskets}}, now)
    assert throughput.per_minute() == 300 and throughput.rates() == [10, 2.5]


@seeded(100)
@given(st.lists(st.text("aW 鶏é\x1b\n", min_size=1, max_size=60), min_size=1, max_size=30), st.integers(24, 120))
def test_a_set_fits_its_line(names, width):
    line = fitted(names, width)
    assert cell_len(line) <= width and line.isprintable()
