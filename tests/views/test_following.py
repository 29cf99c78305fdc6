"""The pace of the live views, and their small parts."""

from datetime import date
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from basketd import Miner
from basketd.limits import STANDING_SEARCHES
from basketd.queries.standings import UNSEEN, advanced
from basketd.settings.scope import Slice
from basketd_cli.views import following
from basketd_cli.views.attention import Notice, Tone, concerning, without_instructions
from basketd_cli.views.choice import Choice, Days
from basketd_cli.views.following import Follower
from basketd_cli.views.screen import fitted
from basketd_cli.views.shop import DaemonShop
from basketd_cli.views.technical import gather_technical
from basketd_cli.views.throughput import Throughput
from tests.daemons import eventually, running
from tests.seeded import seeded
from tests.views.shops import days, deliver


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
    def deliver_and_note(files):
        deliver(daemon, files)
        eventually(
            lambda: (daemon.client.get("/v1/standings")["now"] or {}).get("seq") == daemon.client.status()["seq"]
        )

    def seq_of(shop):
        return shop.get("status")["seq"]

    files = days()
    with running(tmp_path, "--window", "5d") as daemon:
        deliver_and_note(files[:8])
        earlier = [row["items"] for row in daemon.client.top(min_size=2, limit=30)["itemsets"]]
        deliver_and_note(files[8:9])
        daemon.stop()
        daemon.start()
        technical = gather_technical(DaemonShop(daemon.client), Choice())
        rows = technical.top["itemsets"]
        wanted = [earlier.index(row["items"]) - n if row["items"] in earlier else None for n, row in enumerate(rows)]
        assert [technical.move_of(rank) for rank in range(len(rows))] == wanted and any(wanted)

        for name, value in {"BUSY_REST": 1e9, "QUIET_SECONDS": 1e9, "STATUS_SECONDS": 0, "LAG_SECONDS": 0}.items():
            monkeypatch.setattr(following, name, value)
        follower = Follower(str(daemon.state))
        follower.listen()
        assert follower.follow(seq_of, wait=20).value == 9
        deliver(daemon, files[9:10])
        assert follower.listen().status["seq"] == 10
        followed = follower.follow(seq_of, wait=20)
        assert followed.value == 9 and followed.is_lagging and not followed.thread.is_alive()
        monkeypatch.setattr(following, "QUIET_SECONDS", 0)
        eventually(lambda: follower.follow(seq_of).value == 10 and not followed.is_lagging)


def test_a_manager_is_spared_flags_and_commands():
    message = 'a--b.csv line 2: "2.5x" is not a number. Give --skip-bad. `basketd preview` shows it. Nothing counts.'
    assert without_instructions(message) == 'a--b.csv line 2: "2.5x" is not a number. Nothing counts.'


@pytest.mark.parametrize(
    ("choice", "wanted"),
    [
        (Choice(), ["problem", "chain", "north", "till"]),
        (Choice(period="7d"), ["problem", "chain", "north", "till"]),
        (Choice(store="south"), ["problem", "chain", "till"]),
        (Choice(within=Slice(store=("south",), till=("1",))), ["problem", "chain"]),
        (Choice(period="2025-05-01..2025-05-10"), ["problem", "north"]),
        (Choice(within=Slice(to="2025-05-20")), ["problem", "chain", "north"]),
    ],
)
def test_alerts_follow_the_chosen_store_and_period(choice, wanted):
    alerts = {
        "problem": None,
        "chain": {"store": None, "till": None, "since": "2025-05-20T09:00:00"},
        "north": {"store": "north", "till": None, "since": "2025-04-01T09:00:00"},
        "till": {"store": "south", "till": "2", "since": "2025-05-30T09:00:00"},
    }
    notices = [Notice(Tone.BAD, name, alert=alert) for name, alert in alerts.items()]
    overview = SimpleNamespace(choice=choice, days=Days(date(2025, 5, 1), date(2025, 5, 10)))

    assert [notice.headline for notice in concerning(notices, overview)] == wanted


def test_throughput_carries_on_when_a_restart_resets_the_counter():
    throughput = Throughput()
    for now, pid, baskets in ((0, 1, 500), (10, 1, 600), (30, 2, 50)):
        throughput.note({"pid": pid, "started": "", "since_start": {"baskets": baskets}}, now)
    assert throughput.per_minute() == 300


@seeded(100)
@given(st.lists(st.text("aW 鶏é\x1b\n", min_size=1, max_size=60), min_size=1, max_size=30), st.integers(24, 120))
def test_a_set_fits_its_line(names, width):
    line = fitted(names, width)
    assert cell_len(line) <= width and line.isprintable()
