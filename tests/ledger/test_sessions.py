"""Event logs: baskets made by --session, against a plain definition, however the log is cut into deliveries."""

import random
import re
import subprocess
import sys
from collections import Counter
from datetime import datetime, timedelta
from itertools import combinations, pairwise
from pathlib import Path

import pytest

from basketd import Miner
from basketd.errors import BadInput, BadSetting
from basketd.settings.mining import parse_span
from tests.daemons import basketd, eventually, running

ROOT = Path(__file__).parents[2]
COLUMNS = "basket=host,item=code"
START = datetime(2024, 3, 1, 23)
CODES = "abcd"
SETS = [items for size in (1, 2, 3) for items in combinations(CODES, size)]


def made_up(seed, count=150):
    chance = random.Random(seed)
    seconds = sorted(chance.sample(range(7200), count))  # past midnight
    return [(second, f"h{chance.randrange(3)}", chance.choice(CODES)) for second in seconds]


def as_csv(events):
    rows = (f"{START + timedelta(seconds=second)},{host},{code},failed\n" for second, host, code in events)
    return ("time,host,code,status\n" + "".join(rows)).encode()


def cut_up(events, seed):
    cuts = sorted(random.Random(seed).sample(range(1, len(events)), 25))
    return [events[start:stop] for start, stop in pairwise([0, *cuts, len(events)])]


def expected(events, session):
    baskets = []
    latest = {}
    for second, host, code in sorted(events):
        before, basket = latest.get(host, (-(10**6), None))
        if second - before > 120 if session == "gap:2m" else second // 300 != before // 300:
            baskets.append(basket := Counter())
        basket[code] += 1
        latest[host] = second, basket
    holding = {items: [each for each in baskets if each.keys() >= set(items)] for items in SETS}
    return {
        items: (len(found), sum(each[code] for each in found for code in items)) for items, found in holding.items()
    }


def support(asker, *items):
    answer = asker.support(*items)
    return answer if isinstance(answer, dict) else answer.to_pylist()[0]


def figures(asker):
    answers = {items: support(asker, *items) for items in SETS}
    return {items: (answer["support"], answer["utility"]) for items, answer in answers.items()}


@pytest.mark.parametrize("session", ["gap:2m", "every:5m"])
@pytest.mark.parametrize("seed", range(4))
def test_baskets_are_the_same_however_the_log_is_cut(session, seed):
    events = made_up(seed)
    shuffled = random.Random(seed).sample(events, len(events))
    cumulative = [events[:stop] for stop in (40, 41, 100, 150, 70)]
    for parts in [[shuffled], cut_up(events, seed), cumulative] + [cut_up(shuffled, seed)] * (session == "every:5m"):
        miner = Miner(session=session, columns=COLUMNS)
        for part in parts:
            miner.add(as_csv(part), "events.csv")
        assert figures(miner) == expected(events, session)


def test_a_late_event_joins_the_latest_session_or_stands_alone_and_that_session_goes_on():
    miner = Miner(session="gap:2m", columns=COLUMNS)
    parts = [[(1000, "h", "a")], [(950, "h", "b")], [(10, "h", "c")], [(1120, "h", "d")], [(1241, "h", "a")]]
    for part in parts:
        miner.add(as_csv(part), "events.csv")
    assert figures(miner) == expected([event for part in parts for event in part], "gap:2m")


def test_sessions_go_on_after_a_kill_and_after_a_retraction(tmp_path):
    events = made_up(9)
    with running(tmp_path, "--session", "gap:2m", "--columns", COLUMNS) as daemon:
        for number, part in enumerate(cut_up(events, 9)):
            if number % 5 == 1:
                wrong = daemon.client.push(as_csv([(part[0][0], "stray", "a")]), "wrong.csv")["delivery"]
            daemon.client.push(as_csv(part), "events.csv")
            if number % 5 == 1:
                daemon.client.post("/v1/retract", delivery=wrong)
            if number == 12:
                daemon.kill()
                daemon.start()
        eventually(lambda: not daemon.client.status()["stale"])
        assert figures(daemon.client) == expected(events, "gap:2m")


def test_a_window_of_minutes_holds_the_baskets_that_began_in_them():
    events = [(second, f"h{second}", "a") for second in range(0, 3600, 10)]
    miner = Miner(session="gap:1m", columns=COLUMNS, window="15min", horizon="90min")
    for part in cut_up(events, 1):
        miner.add(as_csv(part), "events.csv")
    assert (support(miner, "a")["window_support"], support(miner, "a")["support"]) == (90, 360)
    assert [str(parse_span(text)) for text in ("90min", "120min", "1440min")] == ["90min", "2h", "1d"]
    with pytest.raises(ValueError, match="15min"):
        parse_span("6m")


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (b"host,code\nh,a\n", "a.csv", "one for the time"),
        (b"time,host,code\n2024-03-01 09:00,h,a\n,h,b\n", "a.csv", "line 3: time is blank"),
        (b"time,host,code\n2024-03-01 09:00,h,a\n2024-03-01 09:00,,b\n", "a.csv", "line 3: host is blank"),
        (b"1 2 3\n", "a.dat", "no table of events"),
    ],
)
def test_an_event_needs_a_key_and_a_time(content, name, cause):
    with pytest.raises(BadInput, match=cause):
        Miner(session="gap:2m", columns=COLUMNS).add(content, name)


@pytest.mark.parametrize("session", ["5m", "gap", "every:7m"])
def test_a_wrong_setting_is_refused(session):
    with pytest.raises(BadSetting):
        Miner(session=session)


def test_the_manuals_example(tmp_path):
    page = (ROOT / "docs" / "input.md").read_text()
    command, shown = re.search(r"\$ basketd (mine .*?)\n(.*?)```", page, re.DOTALL).groups()
    log = subprocess.run([sys.executable, ROOT / "examples" / "error_log.py"], capture_output=True, check=True).stdout
    (tmp_path / "errors.csv").write_bytes(log)
    printed = " ".join(basketd(*command.split(), cwd=tmp_path).stdout.split())
    assert "DISK_FULL" in shown and "TLS_HANDSHAKE" in shown
    for row in shown.splitlines():
        assert " ".join(row.split()) in printed

    settings = re.search(r"basketd run --watch logs (.*)", page)[1].split()
    with running(tmp_path, *settings) as daemon, (daemon.inbox / "errors.csv").open("wb", buffering=0) as live:
        for start in range(0, len(log), len(log) // 3):
            seq = daemon.client.status()["seq"]
            live.write(part := log[start : start + len(log) // 3])
            daemon.wait_for(seq + (b"\n" in part))
        eventually(lambda: daemon.client.support("DISK_FULL", "DB_WRITE", "HTTP_500")["support"] == 40)
