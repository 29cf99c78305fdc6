"""The daemon's own problems as alerts, and the cursor over their events."""

import json
import time

import pytest

from basketd.api.client import Refused
from basketd.output.status import Problem
from basketd_daemon.engine.alerts import problems
from basketd_store import alerts
from basketd_store.errors import StorageFailed
from tests.alerts.shops import DAY
from tests.daemons import running
from tests.engines import push, started


def reject(daemon, name="bad.csv"):
    with pytest.raises(Refused):
        daemon.client.push(f"receipt,item,quantity\n1,{name},2x\n".encode(), name)


def events(daemon, after=0, **page):
    return daemon.client.alerts(after=after, **page)


def test_a_problem_opens_once_survives_a_kill_closes_by_itself_and_can_be_muted(tmp_path):
    with running(tmp_path) as daemon:
        assert daemon.cli("alerts").stdout == "There are no alerts.\n"
        reject(daemon)
        (opened,) = events(daemon)["events"]
        assert (opened["event"], opened["alert"]["kind"]) == ("opened", "rejections")

        daemon.kill()
        daemon.start()
        assert events(daemon)["events"] == [opened]
        reject(daemon, "worse.csv")
        assert "2 deliveries were rejected" in daemon.cli("alerts").stdout
        with daemon.client.open("GET", "/metrics") as response:
            assert b'basketd_alerts_open{kind="rejections"} 1.0' in response.read()

        daemon.client.post("/v1/dismiss")
        first = events(daemon, limit=1)
        rest = events(daemon, first["last"])
        assert (first["more"], first["last"], rest["more"], rest["open"]) == (True, opened["id"], False, 0)
        assert [(event["event"], event["alert"]["id"]) for event in rest["events"]] == [("closed", 1)]
        assert events(daemon, rest["last"] + 1)["missed"]

        assert daemon.cli("alerts", "--mute", 1, "--for", "1d").returncode == 0
        reject(daemon, "worst.csv")
        later = json.loads(daemon.cli("alerts", "--format", "json").stdout)
        assert [(alert["id"], alert["muted"]) for alert in later["alerts"]] == [(2, True), (1, True)]
        assert (later["open"], events(daemon)["events"]) == (0, [])
        daemon.cli("alerts", "--unmute", 1)
        unmuted = events(daemon, later["last"])["events"]
        assert [(event["event"], event["alert"]["id"]) for event in unmuted] == [("opened", 2)]
        assert [alert["id"] for alert in daemon.client.get("/v1/alerts", open=True)["alerts"]] == [2]
        assert "No alert has the id 9" in daemon.cli("alerts", "--mute", 9).stderr


def open_kinds(engine):
    return [entry.description.kind for entry in engine.alerts.fresh_contents().calling]


def test_stale_answers_are_an_alert_only_once_they_last(tmp_path, monkeypatch):
    with started(tmp_path) as engine:
        engine.alerts.find_problems = lambda: {Problem.STALE: "Mining is paused."}
        assert open_kinds(engine) == []
        monkeypatch.setitem(problems.PATIENCE, Problem.STALE, 0)
        assert open_kinds(engine) == ["stale"]


def test_a_full_disk_is_an_alert_at_once_and_is_stored_later(tmp_path, monkeypatch):
    def fail(*_, **__):
        raise StorageFailed("The disk is full.")

    with started(tmp_path) as engine:
        with monkeypatch.context() as patch:
            patch.setattr(alerts, "write", fail)
            engine.alerts.find_problems = lambda: {Problem.STORAGE: "The disk is full."}
            assert open_kinds(engine) == ["storage"]
        before = engine.alerts.fresh_contents().events_after(0)
    with started(tmp_path) as engine:
        assert engine.alerts.fresh_contents().events_after(0) == before


def test_nightly_files_that_stop_coming_are_an_alert(tmp_path, monkeypatch):
    start = time.time()
    days = 0
    monkeypatch.setattr(time, "time", lambda: start + days * DAY)
    monkeypatch.setattr(problems, "REDISCOVERY_SECONDS", 0)
    with started(tmp_path) as engine:
        engine.alerts.find_problems = dict
        while days < 16:
            push(engine, [{"tea": 1}])
            days += 1
            assert open_kinds(engine) == []
        days += 0.5
        assert open_kinds(engine) == ["silent_store"]
        assert engine.alerts.contents.calling[0].description.title == "No sales are being delivered"
        assert "as on a holiday" in engine.alerts.contents.calling[0].description.text
        push(engine, [{"tea": 1}])
        assert open_kinds(engine) == []
