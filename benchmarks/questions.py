"""Every question, with its filters, levels and slices, by every route. The slowest come first."""

import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import pyarrow.parquet as pq

from basketd import Miner
from basketd.api.client import Refused
from basketd.errors import OverBudget
from basketd.queries.questions import QUESTIONS
from benchmarks.bench import Bench, bodies_of
from benchmarks.measuring import Settings, agree, flags, ms, push, step
from benchmarks.supermarket import PRODUCTS, SALES, as_parquet, repeated
from benchmarks.tables import Table
from tests.daemons import Daemon, running

SEARCH_SECONDS = 10  # after which a question counts as over budget
LISTED = 40  # of the slowest
LAST_BASKETS = 400  # of the supermarket, which are held back to be delivered one at a time
COMMON, USUAL = "COMMON", "USUAL"  # stand for the best seller, and the twentieth

FILTERS: list[Settings] = [{"with_": COMMON}, {"without": COMMON}, {"min_size": 3}]
OPTIONS: dict[str, list[Settings]] = {
    "top": [{}, *FILTERS, {"with_": USUAL}, {"min_size": 6}, {"max_size": 2}, {"expand": True}, {"sort": "lift"}],
    "itemsets": [
        *({"set": name} for name in ("ndis", "dis", "ifs", "frequent")),
        *FILTERS,
        {"sort": "lift"},
        {"set": "frequent", "closed": True, "sort": "support"},
        {"set": "frequent", "maximal": True},
    ],
    "rules": [{}, *FILTERS, {"if_": USUAL}, {"then": COMMON}, {"max_then": 2}, {"sort": "confidence"}],
    "bundles": [{}, {"with_": USUAL}, {"span": "all"}],
    "suggest": [{"item": USUAL}, {"backtest": True}],
    "trends": [{}, {"min_size": 2}, {"product": USUAL}],
    "support": [{"item": USUAL}, {"item": COMMON, "explain": True}, {"item": COMMON, "baskets": True}],
    "history": [{"item": COMMON, "by": "week"}],
    "sales": [{"by": "day"}],
    "products": [{"match": "1"}],
    "profiles": [{}, {"item": COMMON}],
    "outline": [{}],
    "inspect": [{"item": COMMON}],
}
"""The first of each question's options is also put in each of the SCOPES."""

SCOPES: list[Settings] = [{"level": "product_type"}, {"store": "367"}, {"weekdays": "mon-fri"}, {"from_": "2017-01-08"}]


@dataclass(frozen=True)
class Shop:
    """A stream to ask about."""

    name: str
    settings: Settings
    file_name: str  # of each delivery
    start: list[bytes]
    single_baskets: list[bytes]
    scopes: list[Settings]


class Timing(NamedTuple):
    """Milliseconds by each route. The command's include starting its process."""

    shop: str
    question: str
    python: float
    http: float
    command: float | None  # None for a question that has no command
    http_again: float
    outcome: str


def questions(bench: Bench) -> Iterator[Table]:
    """Every question with its filters, levels and slices, in Python, over HTTP and as a command."""
    agree("the questions that are timed", set(OPTIONS), set(QUESTIONS))
    by_shop = {shop.name: list(_timings(bench, shop)) for shop in shops(bench)}
    timings = sorted(
        (each for some in by_shop.values() for each in some), key=lambda each: -max(each.python, each.http)
    )
    yield Table(
        f"The {LISTED} slowest of {len(timings)} first pages, in ms. Each time is of one question, just after a "
        "batch, so that no answer is cached. The daemon is asked in the order of the columns. A search may take "
        f"{SEARCH_SECONDS} s.",
        ["data", "question", "Python", "HTTP", "command", "HTTP again", ""],
        timings[:LISTED],
    )
    yield Table(
        "All of them, by data.",
        ["data", "questions", "median over HTTP", "median command", "over 100 ms by HTTP", "over budget"],
        [_summary(name, some) for name, some in by_shop.items()],
    )


def _summary(name: str, timings: list[Timing]) -> tuple[object, ...]:
    over_http = [each.http for each in timings]
    commands = [each.command for each in timings if each.command is not None]
    slow = sum(time > 100 for time in over_http)
    return name, len(timings), median(over_http), median(commands), slow, sum(bool(each.outcome) for each in timings)


def shops(bench: Bench) -> Iterator[Shop]:
    yield _supermarket(bench, "supermarket", copies=1)
    yield _mushroom(bench, "mushroom", copies=1)
    if not bench.quick:
        yield _supermarket(bench, "supermarket, low", copies=1, min_support=10, min_baskets=3)
        yield _mushroom(bench, "mushroom, low", copies=1, min_support="5%", min_utility=10_000)
        yield _supermarket(bench, "supermarket × 10", copies=10)
        yield _mushroom(bench, "mushroom × 10", copies=10)


def _supermarket(bench: Bench, name: str, copies: int, **settings: object) -> Shop:
    """Sparse, with times, stores and levels."""
    sales = repeated(pq.read_table(bench.data / SALES).slice(0, bench.size(None, 60_000)), copies)
    receipts = sales["basket_id"].to_numpy()
    last = list(dict.fromkeys(receipts[-100 * LAST_BASKETS :].tolist()))[-LAST_BASKETS:]
    is_last = np.isin(receipts, last)
    held_back = sales.filter(is_last)
    return Shop(
        name=name,
        settings={"products": bench.data / PRODUCTS, **settings},
        file_name="sales.parquet",
        start=[as_parquet(sales.filter(~is_last))],
        single_baskets=[as_parquet(held_back.filter(receipts[is_last] == receipt)) for receipt in last],
        scopes=bench.size(SCOPES, SCOPES[:1]),
    )


def _mushroom(bench: Bench, name: str, copies: int, **settings: object) -> Shop:
    """Dense. Its first quarter has left the window, so that trends have something to compare with."""
    lines = bench.lines("mushroom.txt")[: bench.size(None, 400)] * copies
    return Shop(
        name=name,
        settings={"window": f"{len(lines) * 3 // 4}baskets", **settings},
        file_name="batch.txt",
        start=bodies_of(lines, len(lines) // 12),
        single_baskets=lines[:LAST_BASKETS],
        scopes=[],
    )


def started(shop: Shop) -> Miner:
    miner = Miner(**shop.settings, search_time=f"{SEARCH_SECONDS}s")
    for body in shop.start:
        miner.add(body, shop.file_name)
    return miner


def cases(shop: Shop, miner: Miner) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each as it is shown, and as it is asked."""
    best_sellers = miner.itemsets("frequent", max_size=1, sort="support")["items"].to_pylist()
    items = {COMMON: best_sellers[0][0], USUAL: best_sellers[-1][0]}
    for query, variants in OPTIONS.items():
        for options in [*variants, *({**variants[0], **scope} for scope in shop.scopes)]:
            asked = {name: items.get(str(value), value) for name, value in options.items()}
            yield f"`{' '.join(_words(query, options))}`", query, asked


def _words(query: str, options: Settings) -> list[str]:
    """A command takes its items by position."""
    items = [str(options["item"])] if "item" in options else []
    return [query, *items, *flags({name: value for name, value in options.items() if name != "item"})]


def _timings(bench: Bench, shop: Shop) -> Iterator[Timing]:
    miner = started(shop)
    for_miner = cycle(shop.single_baskets)
    for_daemon = cycle(shop.single_baskets)
    with running(bench.folder(), *flags(shop.settings), "--search-time", f"{SEARCH_SECONDS}s") as daemon:
        for body in shop.start:
            push(daemon.client, body, shop.file_name)
        for shown, query, options in cases(shop, miner):
            refusals: list[str] = []
            step(miner, next(for_miner), shop.file_name)
            python = ms(_noting_refusal, refusals, partial(getattr(miner, query), **options))
            push(daemon.client, next(for_daemon), shop.file_name)
            http = ms(_noting_refusal, refusals, partial(getattr(daemon.client, query), **options))
            command = None
            push(daemon.client, next(for_daemon), shop.file_name)
            if QUESTIONS[query].is_command():
                command = ms(_noting_refusal, refusals, partial(_run, daemon, _words(query, options)))
                push(daemon.client, next(for_daemon), shop.file_name)
            http_again = ms(_noting_refusal, refusals, partial(getattr(daemon.client, query), **options))
            yield Timing(shop.name, shown, python, http, command, http_again, "over budget" if refusals else "")


def _run(daemon: Daemon, words: list[str]) -> None:
    done = daemon.cli(*words)
    if done.returncode and "the search" in done.stderr.lower():
        raise OverBudget(done.stderr)
    if done.returncode:
        raise subprocess.SubprocessError(f"{' '.join(words)}: {done.stderr}")


def _noting_refusal(refusals: list[str], asking: Callable[[], object]) -> None:
    """Being over budget is a result. Any other error is a fault."""
    try:
        asking()
    except (OverBudget, Refused) as error:
        if isinstance(error, Refused) and error.status != 422:
            raise
        refusals.append(str(error))
