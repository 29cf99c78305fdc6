"""The daemon's own problems as alerts, and the cursor over their events."""

import json

import pytest

from basketd.api.client import Refused
from tests.daemons import running


def reject(daemon, name="bad.csv"):
    with pytest.raises(Refused):
        daemon.client.push(f"receipt,item,quantity\n1,{name},2x\n".encode(), name)


def events(daemon, after=0, **page):
    return daemon.client.get("/v1/alerts", after=after, **page)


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
        assert [alert["id"] for alert in daemon.client.get("/v1/alerts", open=True)["alerts"]] == [2]
        assert "No alert has the id 9" in daemon.cli("alerts", "--mute", 9).stderr
