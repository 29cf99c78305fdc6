"""`basketd notify` between a real daemon and real receivers, with each of them killed in turn."""

import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from basketd.api.client import Refused
from tests.daemons import BASKETD, eventually, running

SECRET = "hunter2-s3cret"


class Notifier:
    def __init__(self, folder, daemon):
        self.file = folder / "notify.toml"
        self.outbox = folder / "outbox"
        self.log = folder / "notify.log"
        self.words = [*BASKETD, "notify", self.file, "--state", daemon.state, "--outbox", self.outbox]

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self.words, stdout=log, stderr=log)

    def stop(self, signal_number=signal.SIGKILL):
        self.process.send_signal(signal_number)
        return self.process.wait(30)


@contextmanager
def notifying(folder, daemon, text):
    notifier = Notifier(folder, daemon)
    notifier.file.write_text(text)
    notifier.start()
    try:
        yield notifier
    finally:
        notifier.stop()


@pytest.fixture
def daemon(tmp_path):
    with running(tmp_path) as daemon:
        yield daemon


def open_alert(daemon):
    with pytest.raises(Refused):
        daemon.client.push(b"receipt,item,quantity\n1,tea,many\n", "bad.csv")
    eventually(lambda: daemon.client.get("/v1/alerts")["open"] == 1)


def close_alert(daemon):
    assert daemon.cli("dismiss").returncode == 0
    eventually(lambda: daemon.client.get("/v1/alerts")["open"] == 0)


def event_ids(daemon):
    return [event["uid"] for event in daemon.client.get("/v1/alerts", after=0, limit="all")["events"]]


def posted_ids(web, path="/hook"):
    return list(dict.fromkeys(each["id"] for each in web.posted(path)))


def mailed_ids(mail):
    return list(dict.fromkeys(each.get_content().split()[-1] for each in mail.mails()))


def test_each_alert_reaches_each_target_in_order_whatever_is_killed(tmp_path, daemon, web, mail):
    def all_have_arrived():
        return posted_ids(web) == mailed_ids(mail) == event_ids(daemon)

    text = f"""[targets]
        hanging = "http://{web.address}/hanging"
        hook = "http://me:{SECRET}@{web.address}/hook/{SECRET}"
        mail = "{mail.url}"
    """
    open_alert(daemon)  # before its first run
    with notifying(tmp_path, daemon, text) as notifier:
        eventually(all_have_arrived)

        mail.kill()
        close_alert(daemon)
        eventually(lambda: posted_ids(web) == event_ids(daemon))
        eventually(lambda: "Not sent to mail" in notifier.log.read_text())

        web.kill()
        open_alert(daemon)
        eventually(lambda: "Not sent to hook" in notifier.log.read_text())

        notifier.stop()
        close_alert(daemon)
        daemon.kill()
        web.start()
        notifier.start()
        eventually(lambda: len(posted_ids(web)) == 3)  # from the outbox alone

        mail.start()
        daemon.start()
        eventually(all_have_arrived)
        assert [each["event"] for each in web.posted("/hook")][-2:] == ["opened", "closed"]
        assert len(event_ids(daemon)) == 4

        eventually(lambda: notifier.log.read_text().count("Sent to mail") >= 4)
        assert notifier.stop(signal.SIGTERM) == 0
        before = len(web.posted("/hook")), len(mail.mails())
        notifier.start()
        open_alert(daemon)
        eventually(all_have_arrived)
        assert (len(web.posted("/hook")), len(mail.mails())) == (before[0] + 1, before[1] + 1)

        unanswered = [each["id"] for each in web.posted("/hanging")]
        assert len(unanswered) > 1 and set(unanswered) == {event_ids(daemon)[0]}
        stored = notifier.log.read_text() + (notifier.outbox / "outbox.json").read_text()
        assert SECRET not in stored and "Traceback" not in stored


def test_a_dead_daemon_is_reported_once_and_so_are_its_return_and_the_day(tmp_path, daemon, web):
    def events():
        return list({each["id"]: each["event"] for each in web.posted("/hook")}.values())

    daemon.client.push(b"tea bun\ntea\n", "a.txt")
    text = f'shop = "North"\ndigest = "00:00"\ndown-after = "1s"\n[targets]\nhook = "http://{web.address}/hook"\n'
    with notifying(tmp_path, daemon, text) as notifier:
        [digest] = eventually(lambda: web.posted("/hook"))
        assert digest["title"] == "North: Daily digest: all is well"
        assert "2 baskets" in digest["text"]
        daemon.kill()
        eventually(lambda: events() == ["digest", "down"])
        notifier.stop()
        notifier.start()
        eventually(lambda: notifier.log.read_text().count("No daemon is running") == 2)
        daemon.start()
        eventually(lambda: events() == ["digest", "down", "up"])


def test_a_new_target_gets_what_is_open_and_a_damaged_outbox_loses_nothing(tmp_path, daemon, web):
    open_alert(daemon)
    close_alert(daemon)
    open_alert(daemon)
    text = f'[targets]\nhook = "http://{web.address}/hook"\n'
    with notifying(tmp_path, daemon, text) as notifier:
        assert eventually(lambda: posted_ids(web)) == event_ids(daemon)[2:]
        notifier.stop()
        notifier.file.write_text(text + f'later = "http://{web.address}/later"\n')
        notifier.start()
        assert eventually(lambda: posted_ids(web, "/later")) == event_ids(daemon)[2:]
        notifier.stop()
        (notifier.outbox / "outbox.json").write_text('{"progress": ')
        notifier.start()
        eventually(lambda: set(posted_ids(web)) == set(event_ids(daemon)))


def test_the_prometheus_rules_use_only_what_the_daemon_publishes(daemon):
    rules = (Path(__file__).parents[2] / "prometheus" / "basketd.rules.yml").read_text()
    with daemon.client.open("GET", "/metrics") as response:
        published = response.read().decode()
    used = re.findall(r'(basketd_\w+)\{kind[=!]~?"([\w|]+)"', rules)
    assert used and "\nprocess_start_time_seconds " in published
    for metric, kinds in used:
        for kind in kinds.split("|"):
            assert f'{metric}{{kind="{kind}"}}' in published
