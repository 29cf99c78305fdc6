"""Real engines, random baskets for them, and the answers that they must give."""

import sqlite3
from contextlib import closing, contextmanager

from basketd.sales.money import UNIT
from basketd.settings.mining import Mining
from basketd.settings.reading import Reading
from basketd_daemon.engine import Engine, EngineOptions
from basketd_daemon.engine.shared.crash_guard import DEATHS_ALLOWED, CrashGuard
from tests import naive
from tests.daemons import eventually

SETTINGS = {"min_support": 2, "min_utility": 12, "window": 3}


def random_baskets(chance, count=5, items="abcdef"):
    sizes = [chance.randint(1, 4) for _ in range(count)]
    return [{item: chance.randint(1, 9) for item in chance.sample(items, size)} for size in sizes]


def spmf(baskets):
    lines = (f"{' '.join(each)}:{sum(each.values())}:{' '.join(map(str, each.values()))}\n" for each in baskets)
    return "".join(lines).encode()


def mining_of(**settings):
    return Mining.parse(SETTINGS | settings)


def engine_for(state, options=None, yes=False, **settings):
    return Engine(state, mining_of(**settings), Reading.parse(settings), EngineOptions(**options or {}), yes=yes)


@contextmanager
def started(state, options=None, **settings):
    engine = engine_for(state, options, **settings)
    try:
        engine.start()
        yield engine
    finally:
        engine.stop()


def retune(engine, options=None, yes=False, **settings):
    return engine.retune(mining_of(**settings), Reading.parse(settings), EngineOptions(**options or {}), yes=yes)


def push(engine, content, name="batch.txt", **terms):
    """Baskets or bytes. Gives the receipt, once queries reflect it or are stale."""
    body = content if isinstance(content, bytes) else spmf(content)
    receipt = engine.submit(body, name, origin="test", is_awaited=True, **terms).result(30)
    engine.reflected(receipt.seq).result(30)
    return receipt


def fresh_view(engine):
    eventually(lambda: not engine.view.stale and engine.view.seq == engine.health().accepted_seq)
    return engine.view


def answers(engine):
    """In the form of `expected`, once they are fresh."""
    return answers_in(fresh_view(engine).snapshot)


def answers_in(snapshot):
    def named(itemsets):
        ids = [snapshot.catalog.ids[code] for code in itemsets.items.tolist()]
        return [
            tuple(sorted(ids[start:stop])) for start, stop in zip(itemsets.offsets, itemsets.offsets[1:], strict=False)
        ]

    listings = {name: snapshot.borders.listing(name) for name in ("ndis", "dis", "ifs")}
    found = {name: dict(zip(named(each), each.support.tolist(), strict=True)) for name, each in listings.items()}
    chuis = snapshot.chuis.ranked(None)
    found["chui"] = list(zip(named(chuis), chuis.support.tolist(), (chuis.utility // UNIT).tolist(), strict=True))
    return found


def expected(batches, horizon=None, exclude=None, **settings):
    """By brute force, for spans that are counted in batches."""
    settings = SETTINGS | settings

    def last(count):
        baskets = [basket for batch in batches[-(count or 0) :] for basket in batch]
        return list(
            filter(None, ({item: value for item, value in each.items() if item != exclude} for each in baskets))
        )

    found = naive.borders(last(horizon), settings["min_support"], settings.get("theta", 0))
    return found | {"chui": naive.high_utility(last(settings["window"]), settings["min_utility"])}


def die_during(state, work, times=DEATHS_ALLOWED):
    """Leave the state as that many runs would that were killed during this work."""
    for _ in range(times):
        guard = CrashGuard(state)
        guard.open()
        guard.begin(work)


def deaths_during(state, work):
    guard = CrashGuard(state)
    guard.open()
    return guard.deaths(work)


def sql(state, statement, *values):
    """On a connection of its own, as an operator's shell would."""
    with closing(sqlite3.connect(state / "basketd.db")) as connection, connection:
        return connection.execute(statement, values).fetchall()
