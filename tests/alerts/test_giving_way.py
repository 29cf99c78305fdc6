"""Judging sales waits for questions, but neither for ever nor while somebody waits for the alerts."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from basketd_daemon.engine.alerts import monitor
from tests.alerts.shops import csv_of, shop
from tests.daemons import BRIEF_PATIENCE, eventually
from tests.engines import push, started

SALES = csv_of(shop(15, lambda sale: {}, hourly=20))


@pytest.fixture
def engine(tmp_path, monkeypatch):
    monkeypatch.setattr(monitor, "ROUND_SECONDS", 0.01)
    with started(tmp_path) as engine:
        yield engine


def push_and_see_nothing_judged(engine):
    push(engine, SALES, "days.csv")
    time.sleep(1)
    assert not engine.alerts.judged


def test_sales_are_judged_once_the_question_is_answered(engine):
    with engine.answering():
        push_and_see_nothing_judged(engine)
    eventually(lambda: engine.alerts.judged)


def test_asking_for_the_alerts_ends_the_wait(engine, monkeypatch):
    monkeypatch.setattr(monitor, "LONGEST_DELAY", 3600)
    with engine.answering():
        push_and_see_nothing_judged(engine)
        engine.alerts.fresh_contents()
        eventually(lambda: engine.alerts.judged)


@pytest.mark.parametrize("command", ["checkpoint", "stop"])
def test_the_operator_does_not_wait_for_a_question(engine, monkeypatch, command):
    monkeypatch.setattr(monitor, "LONGEST_DELAY", 3600)
    with ThreadPoolExecutor(1) as operator, engine.answering():
        push_and_see_nothing_judged(engine)
        operator.submit(getattr(engine, command)).result(BRIEF_PATIENCE)


def test_endless_questions_do_not_keep_alerts_back(engine, monkeypatch):
    monkeypatch.setattr(monitor, "LONGEST_DELAY", 0.2)
    with engine.answering():
        push(engine, SALES, "days.csv")
        eventually(lambda: engine.alerts.judged)
