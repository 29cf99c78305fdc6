"""Wrong dates and wrong clocks in the daemon: nothing is lost for good, and somebody is told."""

import time
from datetime import date, timedelta

import pytest

import basketd
from basketd.settings.mining import DAY, Span
from basketd_daemon.ageing import ages_of
from basketd_daemon.directory.folder import Folder
from basketd_store import log
from tests.daemons import running
from tests.engines import fresh_view, push, sql, started

SPANS = {"window": "7d", "horizon": "30d"}
YEAR = 365 * DAY


def export(days, receipts=10, first=date(2020, 1, 1)):
    lines = [f"{day}-{n},{first + timedelta(day)} 10:00,tea\n" for day in days for n in range(receipts)]
    return ("receipt,date,item\n" + "".join(lines)).encode()


def held(engine):
    snapshot = fresh_view(engine).snapshot
    return snapshot.window.baskets, snapshot.history.baskets


def trade(engine, days):
    for day in days:
        push(engine, export([day]), f"{day}.csv", as_file=True)
        engine.checkpoint()


@pytest.mark.parametrize("restart", [False, True])
def test_retracting_a_wrongly_dated_file_brings_everything_back(tmp_path, monkeypatch, restart):
    monkeypatch.setattr(log, "PACKED_BASKETS", 1)
    options = {"keep_baskets": 0, "remember": Span(batches=1)}
    with started(tmp_path, options, **SPANS) as engine:
        trade(engine, range(40))
        assert sql(tmp_path, "SELECT min(first_seq) FROM log") > [(15,)]  # the rest of the horizon is only history
        wrong = push(engine, export([1000]), "wrong.csv")
        assert held(engine) == (10, 10)
        trade(engine, range(40, 50))
        if not restart:
            engine.retract(str(wrong.delivery))
    with started(tmp_path, options, **SPANS) as engine:
        if restart:
            engine.retract(str(wrong.delivery))
        assert held(engine) == (70, 300)
        assert fresh_view(engine).snapshot.baskets == 500
        assert push(engine, export([35]), "again.csv").repeats == 10
        assert engine.verify()["ok"]


def test_a_stray_date_does_not_keep_the_log_for_ever(tmp_path):
    with started(tmp_path, {"keep_baskets": 0}, window="1d") as engine:
        trade(engine, [0])
        push(engine, export([20_000], receipts=1), "stray.csv")
        trade(engine, range(1, 13))
        assert sql(tmp_path, "SELECT min(first_seq) FROM log")[0][0] > 2


def test_the_daemon_and_python_agree_on_answers_and_notes(tmp_path):
    deliveries = [export(range(20)) + b"x,2026-01-01 10:00,gum\n", export([-7300]), b"receipt,item\n1,jam\n"]
    miner = basketd.Miner(**SPANS)
    with started(tmp_path, **SPANS) as engine:
        for content in deliveries:
            notes = push(engine, content, "a.csv", arrival=1_800_000_000).notes
            assert notes and notes == miner.add(content, "a.csv", arrival=1_800_000_000).notes
        assert held(engine) == (miner.update().window.baskets, miner.update().history.baskets) == (72, 202)


@pytest.mark.parametrize("clock", [0, 1_577_836_800 - 7 * DAY])
def test_good_files_count_while_the_clock_is_behind(tmp_path, clock):
    with started(tmp_path, **SPANS) as engine:
        sql(tmp_path, "INSERT INTO facts VALUES ('forgotten_until', ?)", str(clock + YEAR))
    with started(tmp_path, **SPANS) as engine:
        for day in range(10):
            now = clock + day * DAY
            receipt = push(engine, export([day]), f"{day}.csv", as_file=True, arrival=now, modified=now)
            assert "this machine's clock said" in receipt.notes[-1]
        assert held(engine) == (70, 100)


def test_a_clock_that_is_a_year_ahead_forgets_no_delivery(tmp_path):
    options = {"keep_baskets": 0, "remember": Span(seconds=100 * DAY)}
    with started(tmp_path, options, window=1) as engine:
        trade(engine, range(6))
        sql(tmp_path, "UPDATE deliveries SET arrival = arrival - ?", YEAR)
        trade(engine, range(6, 9))
        assert len(engine.ledger(99)) == 9
        sql(tmp_path, "UPDATE deliveries SET arrival = arrival - (6 - number) * ? WHERE number < 6", 30 * DAY)
        trade(engine, [9])
        assert len(engine.ledger(99)) == 8


@pytest.mark.parametrize(("jump", "deleted"), [(YEAR, 0), (-50 * YEAR, 0), (11 * DAY, 1)])
def test_a_jump_of_the_clock_deletes_no_file(tmp_path, monkeypatch, jump, deleted):
    (tmp_path / "a.csv").touch()
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + jump)
    with Folder.at(tmp_path) as done:
        assert done.delete_older_than(10 * DAY) == deleted


def test_ages_leave_out_jumps():
    assert ages_of([90, YEAR + 50, YEAR + 40, 20, 10], now=100) == [10, 10, 20, 20, 30]


def test_an_alarm_ends_by_itself_and_a_declared_backfill_raises_none(tmp_path):
    with started(tmp_path, **SPANS) as engine:
        trade(engine, [100])
        push(engine, export([0]), "old.csv", arrival=time.time() - 2 * DAY)
        assert not engine.odd_times()
        push(engine, export([1]), "declared.csv", backfill=True)
        assert not engine.odd_times()
        wrong = push(engine, export([2]), "till.csv")
        assert len(engine.odd_times()) == 1
        engine.retract(str(wrong.delivery))
        fresh_view(engine)
        assert not engine.odd_times()


def test_a_till_in_the_year_2000_fails_the_check_until_it_is_dismissed(tmp_path):
    with running(tmp_path) as daemon:
        daemon.drop("till1.csv", export([0]))
        daemon.wait_for(1)
        daemon.drop("till2.csv", export([0], first=date(2000, 1, 1)))
        daemon.wait_for(2)
        daemon.stop()
        daemon.start()
        checked = daemon.cli("status", "--check")
        assert checked.returncode == 1 and "10 baskets, dated up to 2000-01-01" in checked.stdout
        daemon.cli("dismiss")
        assert daemon.cli("status", "--check").returncode == 0
