"""Random stories of two tills, told to the daemon and to a naive model of the one rule.

STORIES="0 500" in the environment tells those of other seeds.
"""

import io
import json
import os
import random
import sqlite3
from contextlib import closing
from decimal import Decimal
from fractions import Fraction

import pytest

from basketd import mine
from basketd.api.client import Refused
from basketd.errors import BadInput
from basketd.sales.baskets import ONE
from basketd.sales.money import UNIT
from basketd.settings.reading import SameNumber
from basketd_store import log
from tests import naive
from tests.daemons import basketd, eventually, running
from tests.engines import engine_for, fresh_view, push
from tests.ledger.model import Asked, Empty, Model, Shop, export
from tests.mining.streams import sales_in

SETTINGS = {"min_support": 2, "min_utility": 12, "window": 1000, "columns": "amount=Line Total"}
FLAGS = [word for name, value in SETTINGS.items() for word in (f"--{name.replace('_', '-')}", value)]


def check(snapshot, model, window):
    """Every basket of the window with its quantities, the history's supports, and the tally of refunds."""
    outcomes = model.outcomes()
    batches = sorted({each.receipt.batch for each in outcomes} - {None})[-window:]
    wanted = [
        (each.receipt.head.till, str(each.receipt.head.number), sorted(each.lines.items()))
        for each in outcomes
        if each.lines and each.receipt.batch in batches
    ]
    found = [
        (
            sale.till,
            sale.receipt,
            sorted((item, (int(q) // ONE, Fraction(int(u), UNIT))) for item, (u, q) in sale.lines.items()),
        )
        for sale in sales_in(snapshot, snapshot.window)
    ]
    assert sorted(found) == sorted(wanted)
    baskets = [basket for batch in model.batches() for basket in batch if basket]
    assert snapshot.history.baskets == len(baskets)
    ndis = snapshot.borders.listing("ndis")
    assert sorted(ndis.support.tolist()) == sorted(naive.borders(baskets, 2, 0)["ndis"].values())
    if window == SETTINGS["window"]:
        refunded = sum(each.refunded for each in outcomes)
        assert snapshot.window.refunded == (refunded * UNIT, (refunded - sum(each.matched for each in outcomes)) * UNIT)


def in_top(document):
    return {tuple(sorted(row["items"])): (row["support"], Fraction(row["utility"])) for row in document["itemsets"]}


def top_of(model):
    baskets = [basket for batch in model.batches() for basket in batch if basket]
    return {items: (support, utility) for items, support, utility in naive.high_utility(baskets, 12)}


class InProcess:
    def __init__(self, folder, window):
        self.state, self.window = folder / "state", window
        self.start()

    def start(self):
        self.engine = engine_for(self.state, **SETTINGS | {"window": self.window})
        self.engine.start()

    def push(self, name, content, **terms):
        """The delivery's number, or None if it was refused."""
        terms["same_number"] = tuple(map(SameNumber, terms.pop("same_number", ())))
        try:
            return push(self.engine, content, name, as_file=True, **terms).delivery
        except BadInput as error:
            assert "--same-number" in str(error) or "holds no baskets" in str(error)

    def retract(self, number):
        self.engine.retract(str(number))

    def checkpoint(self):
        self.engine.checkpoint()

    def kill(self):
        """Go on from a copy of what is on disk, which has had no clean stop."""
        copy = self.state.with_name(f"{self.state.name}'")
        copy.mkdir()
        with (
            closing(sqlite3.connect(self.state / "basketd.db")) as old,
            closing(sqlite3.connect(copy / "basketd.db")) as new,
        ):
            old.backup(new)
        self.engine.stop()
        self.state = copy
        self.start()

    def check(self, model):
        check(fresh_view(self.engine).snapshot, model, self.window)


class Process:
    def __init__(self, daemon):
        self.daemon, self.client = daemon, daemon.client

    def push(self, name, content, **terms):
        try:
            return self.client.push_file(io.BytesIO(content), name, **terms)["delivery"]
        except Refused as error:
            assert "--same-number" in str(error) or "holds no baskets" in str(error)

    def retract(self, number):
        self.client.post("/v1/retract", delivery=number)

    def checkpoint(self):
        self.client.post("/v1/checkpoint")

    def kill(self):
        self.daemon.kill()
        self.daemon.start()

    def check(self, model):
        eventually(lambda: not (status := self.client.status())["stale"] and status["seq"] == status["accepted_seq"])
        assert in_top(self.client.top(limit="all")) == top_of(model)


def tell_story(daemon, seed, steps):
    chance = random.Random(seed)
    shop, model = Shop(chance), Model()
    numbers = {}  # of the deliveries that stand, by place
    for turn, step in enumerate(
        chance.choices(["file", "retract", "replace", "checkpoint", "kill"], [14, 2, 2, 1, 1], k=steps)
    ):
        if step == "file" or len(numbers) < 2:
            name, rows = shop.next_file()
            number = daemon.push(name, export(rows))
            try:
                place = model.add(name, rows)
            except Asked:
                assert number is None
                answer = chance.choice(["more-lines", "all-lines"])
                number = daemon.push(name, export(rows), same_number=[answer])
                place = model.add(name, rows, answer)
            assert number is not None
            numbers[place] = number
        elif step == "retract":
            place = chance.choice(list(numbers))
            daemon.retract(numbers.pop(place))
            model.retract(place)
        elif step == "replace":
            place = chance.choice(list(numbers))
            rows = chance.choice([shop.edit(), chance.choice(shop.sent), shop.next_rows("A")])
            number = daemon.push(f"mended-{turn}.csv", export(rows), replace=str(numbers[place]))
            try:
                model.replace(place, rows)
            except (Asked, Empty):
                assert number is None
            else:
                assert number is not None
                numbers[place] = number
        else:
            getattr(daemon, step)()
        daemon.check(model)


@pytest.mark.parametrize("seed", range(*map(int, os.environ.get("STORIES", "27 40").split())))
def test_the_answers_are_those_of_the_deliveries_that_stand(tmp_path, monkeypatch, seed):
    if seed % 2:
        monkeypatch.setattr(log, "WORTH_PACKING", 2)
        monkeypatch.setattr("basketd.ledger.records.statements.PAGE_SIZE", 5)
    daemon = InProcess(tmp_path, window=4 if seed % 3 == 2 else SETTINGS["window"])
    try:
        tell_story(daemon, seed, steps=40)
        assert daemon.engine.verify()["problems"] == []
    finally:
        daemon.engine.stop()


def test_so_they_are_for_a_process_that_is_killed(tmp_path):
    with running(tmp_path, *FLAGS) as daemon:
        process = Process(daemon)
        tell_story(process, seed=101, steps=40)


def files_of(seed, folder, count):
    """Paths in order, and the model of them. A file that grew has its name again, in another folder."""
    shop, model, paths = Shop(random.Random(seed)), Model(), []
    for turn in range(count):
        name, rows = shop.next_file()
        model.add(name, rows, "more-lines")
        (folder / str(turn)).mkdir()
        paths.append(folder / str(turn) / name)
        paths[-1].write_bytes(export(rows))
    return paths, model


@pytest.mark.parametrize("seed", range(20))
def test_python_counts_as_the_model_does(tmp_path, seed):
    paths, model = files_of(seed, tmp_path, 30)
    check(mine(*paths, same_number="more-lines", **SETTINGS).update(), model, SETTINGS["window"])


def test_every_route_gives_the_same_answers(tmp_path):
    paths, model = files_of(7, tmp_path, 30)
    flags = [*FLAGS, "--same-number", "more-lines"]
    mined = basketd("mine", *paths, *flags, "--all", "--format", "json")
    answers = [json.loads(mined.stdout, parse_float=Decimal)]
    with running(tmp_path / "http", *flags) as by_http, running(tmp_path / "drop", *flags) as by_directory:
        for path in paths:
            seq = by_http.client.push(path)["seq"]
            by_directory.drop(path.name, path.read_bytes())
            eventually(lambda path=path: not (by_directory.inbox / path.name).exists())
        by_directory.wait_for(seq)
        answers += [daemon.client.top(limit="all") for daemon in (by_http, by_directory)]
    assert [in_top(answer) for answer in answers] == [top_of(model)] * 3
    assert [(answer["seq"], answer["window"]) for answer in answers] == [(seq, answers[0]["window"])] * 3
