"""Alerts about sales in a real daemon: through kills, rebuilds, retractions and damage."""

import json

from tests.alerts.shops import csv_of, shop
from tests.daemons import running
from tests.engines import sql

HOSTILE = "sauce\x1b[2J<b>"
SALES = shop(30, lambda sale: {"sauce": 0, HOSTILE: 0.14 * (sale.day not in (12, 13, 21, 22, 23))}, hourly=20)


def push_days(daemon, first, last):
    daemon.client.push(csv_of(sale for sale in SALES if first <= sale.day <= last), f"days-{first}.csv")


def events(daemon):
    found = daemon.client.get("/v1/alerts", after=0)["events"]
    return [(event["uid"], event["event"], event["alert"]["id"]) for event in found]


def test_a_fall_opens_once_and_closes_once_whatever_befalls_the_daemon(tmp_path):
    with running(tmp_path) as daemon:
        push_days(daemon, 0, 20)
        (past,) = daemon.client.get("/v1/alerts")["alerts"]
        assert (past["kind"], past["state"], events(daemon)) == ("fall", "closed", [])

        push_days(daemon, 21, 21)
        opened = events(daemon)
        alert = daemon.client.get("/v1/alerts", open=True)["alerts"][0]
        assert [event[1:] for event in opened] == [("opened", 2)]
        assert (alert["items"], alert["seen"], alert["since"][:10]) == ([HOSTILE], 0, "2024-01-21")
        assert 25 < alert["expected"] < 45 and abs(alert["money"] - 2 * alert["expected"]) < 1
        shown = daemon.cli("alerts").stdout
        assert "stopped selling" in shown and "\x1b" not in shown
        daemon.cli("report", "-o", tmp_path / "report.html", "--currency", "£")
        report = (tmp_path / "report.html").read_text()
        at_stake = f"expected. That is about £{alert['money']:.0f} in missed sales."
        assert "&lt;b&gt; stopped selling." in report and at_stake in report and ">See its sales</a>" in report
        assert at_stake in " ".join(daemon.cli("watch", "--currency", "£").stdout.split())

        daemon.kill()
        daemon.settings = ["--window", "7d", "--yes"]
        daemon.start()
        push_days(daemon, 22, 22)
        daemon.client.post("/v1/checkpoint")
        assert daemon.cli("retract", "days-22.csv").returncode == 0
        daemon.kill()
        daemon.start()
        assert events(daemon) == opened

        assert daemon.stop() == 0
        sql(daemon.state, "UPDATE alert_state SET data = substr(data, 2) WHERE name = 'detector'")
        daemon.start()
        assert events(daemon) == opened

        push_days(daemon, 23, 29)
        daemon.client.get("/v1/alerts")
        daemon.kill()
        daemon.start()
        assert [event[1:] for event in events(daemon)] == [("opened", 2), ("closed", 2)]
        assert daemon.client.get("/v1/alerts")["total"] == 2


def test_watched_sets_are_kept_and_an_excluded_item_raises_nothing(tmp_path):
    with running(tmp_path, "--exclude", "sauce*") as daemon:
        push_days(daemon, 0, 22)
        assert daemon.cli("alerts", "--watch", "tea,JAM").stdout.startswith("You watch: jam + tea.")
        assert 'No item has the id or name "caviar"' in daemon.cli("alerts", "--watch", "caviar").stderr
        daemon.kill()
        daemon.start()
        answer = json.loads(daemon.cli("alerts", "--format", "json").stdout)
        assert (answer["alerts"], answer["notes"], answer["watched"][0]["items"]) == ([], [], ["jam", "tea"])
        assert "no set of your own" in daemon.cli("alerts", "--unwatch", "jam,tea").stdout


def test_nor_does_an_old_code_of_an_excluded_product(tmp_path):
    (tmp_path / "products.csv").write_text("sku,old codes\nrelish,sauce\n")
    sales = csv_of(shop(15, lambda sale: {"sauce": 0.14 * (sale.day < 12)}, hourly=20))
    for excluded, alerts in (("caviar", 1), ("relish", 0)):
        (folder := tmp_path / excluded).mkdir()
        with running(folder, "--products", tmp_path / "products.csv", "--exclude", excluded) as daemon:
            daemon.client.push(sales, "days.csv")
            assert len(daemon.client.alerts()["alerts"]) == alerts
