"""What scripts rely on: JSON from every command, pages of every list, and no race with a daemon's start."""

import json
import os
import subprocess
import time

import pytest
import typer

from basketd.api.addresses import announcing, is_announced
from basketd.api.client import LAUNCH_SECONDS, Client, NoDaemon
from basketd_cli.main import build_app
from tests.daemons import BASKETD, Daemon, basketd, eventually, running


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Seven deliveries, and a change for each."""
    with running(tmp_path_factory.mktemp("shop"), "--min-utility", 1) as daemon:
        for number, item in enumerate("abcdefg", 1):
            daemon.client.push(item.encode(), f"{item}.txt")
            eventually(lambda number=number: daemon.client.get("/v1/changes")["last"] == number)
        yield daemon


def as_json(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_every_command_takes_a_format_and_every_list_takes_all_three_page_flags():
    for name, command in typer.main.get_command(build_app()).commands.items():
        flags = {flag for parameter in command.params for flag in parameter.opts}
        assert "--format" in flags, name
        assert "--limit" not in flags or {"--offset", "--all"} <= flags, name


def test_commands_that_act_print_only_json(tmp_path):
    sample, saved = tmp_path / "a.csv", tmp_path / "saved.db"
    sample.write_text("receipt,item,amount\n1,tea,2.5\n")
    with running(tmp_path, "--format", "json") as daemon:

        def ask(*words):
            return as_json(daemon.cli(*words, "--format", "json"))

        assert ask("push", sample)["baskets"] == ask("watch")["status"]["baskets"] == 1
        assert [ask("pause"), ask("resume"), ask("dismiss")] == [{"paused": True}, {"paused": False}, {"dismissed": 0}]
        assert ask("report", "-o", tmp_path / "shop.html") == {"file": str(tmp_path / "shop.html")}
        assert ask("backup", saved) == {"file": str(saved), "bytes": saved.stat().st_size, "seq": 1}
        assert ask("stop")["pid"] == daemon.process.pid
        assert ask("restore", saved)["seq"] == 1
    assert any(event["message"].startswith("Ready") for event in list(map(json.loads, daemon.log.splitlines())))
    assert "item=item" in as_json(basketd("init", sample, "--format", "json"))["settings"]["columns"]


@pytest.mark.parametrize(
    ("words", "numbers", "following"),
    [("--limit 2 --offset 3", [4, 3], 3), ("--all --offset 5", [2, 1], None), ("--limit all --before 3", [2, 1], None)],
)
def test_the_ledger_is_paged(shop, words, numbers, following):
    page = as_json(shop.cli("batches", *words.split(), "--format", "json"))

    assert ([row["delivery"] for row in page["deliveries"]], page["next"]) == (numbers, following)


def test_the_ledger_takes_no_slice_that_it_would_ignore(shop):
    assert shop.cli("batches", "--store", "north").returncode == 2


def test_all_changes_are_listed(shop):
    def ids(*words):
        return [change["id"] for change in as_json(shop.cli("changes", *words, "--format", "json"))["changes"]]

    assert ids() == [3, 4, 5, 6, 7]
    assert ids("--all") == [1, *ids("--limit", "all", "--after", 1)] == [1, 2, 3, 4, 5, 6, 7]


def test_following_begins_with_what_is_new(tmp_path):
    with running(tmp_path, "--min-utility", 1) as daemon:
        daemon.client.push(b"old", "old.txt")
        eventually(lambda: daemon.client.get("/v1/changes")["changes"])
        words = [*BASKETD, "changes", "--follow", "--format", "json", "--state", daemon.state]
        with (tmp_path / "followed").open("w+") as printed, subprocess.Popen(words, stdout=printed) as follower:

            def has_heard():
                daemon.client.push(f"new{time.monotonic_ns()}".encode(), "new.txt")
                time.sleep(0.3)
                return (tmp_path / "followed").read_text().endswith("\n")

            try:
                eventually(has_heard)
            finally:
                follower.kill()
    assert json.loads((tmp_path / "followed").read_text().splitlines()[0])["id"] > 1


def test_a_query_straight_after_run_waits_for_the_daemon(tmp_path):
    daemon = Daemon(tmp_path)
    daemon.spawn()
    try:
        assert as_json(daemon.cli("top", "--format", "json"))["seq"] == 0
        assert not is_announced(daemon.state)
    finally:
        daemon.kill()


def test_only_an_announced_daemon_is_waited_for(tmp_path):
    def reasons_heard():
        heard = set()
        with pytest.raises(NoDaemon):
            Client(tmp_path, patience=LAUNCH_SECONDS / 10, on_wait=heard.add).status()
        return heard

    with announcing(tmp_path):
        assert reasons_heard() == {"basketd is starting."}
    assert reasons_heard() == set()


def test_an_ascii_locale_stops_no_command_and_costs_data_no_character(tmp_path):
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    sales = tmp_path / "thé.csv"
    sales.write_text("Receipt,Item\n1,thé\n", encoding="utf-8")
    shown = basketd("preview", sales, env=env)
    assert (shown.returncode, shown.stderr) == (0, "")
    assert "th?" in shown.stdout
    with running(tmp_path / "shop") as daemon:
        daemon.cli("push", sales)
        daemon.wait_for(1)
        assert "thé.csv" in daemon.cli("batches", "--format", "csv", env=env).stdout
        assert "thé" in daemon.cli("products", "--format", "csv", env=env).stdout
        assert "thé" in str(json.loads(daemon.cli("batches", "--format", "json", env=env).stdout))
