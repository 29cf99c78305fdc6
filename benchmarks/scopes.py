"""What a level or a slice costs, beside the plain question."""

from collections.abc import Iterator
from itertools import pairwise
from statistics import median

import numpy as np
import pyarrow.parquet as pq

from benchmarks.bench import Bench
from benchmarks.measuring import ms, push
from benchmarks.supermarket import PRODUCTS, SALES, as_parquet
from benchmarks.tables import Measure, Table, Targets
from tests.daemons import running

SCOPES: dict[str, dict[str, str]] = {
    "plain": {},
    "`--level product_type`": {"level": "product_type"},
    "`--level department`": {"level": "department"},
    "`--store 367`": {"store": "367"},
    "`--weekdays mon-fri`": {"weekdays": "mon-fri"},
}
ORDER = [("transaction_timestamp", "ascending"), ("basket_id", "ascending")]
QUESTIONS = ("top", "itemsets", "rules")
BASKETS_A_BATCH = 10


def scopes(bench: Bench) -> Iterator[Table]:
    """Questions at a level and about a slice, on the supermarket's sales."""
    sales = pq.read_table(bench.data / SALES).sort_by(ORDER).slice(0, bench.size(None, 60_000))
    rounds = bench.size(7, 1) + 1  # the first reads the log, and groups all of history
    receipts = sales["basket_id"].to_numpy()
    starts = (np.flatnonzero(np.diff(receipts)) + 1)[::BASKETS_A_BATCH][-rounds * len(SCOPES) * len(QUESTIONS) :]
    spans = pairwise([0, *starts.tolist(), len(sales)])

    def deliver() -> None:
        start, end = next(spans)
        push(daemon.client, as_parquet(sales.slice(start, end - start)), "sales.parquet")

    def ask(query: str, scope: str) -> None:
        daemon.client.get(f"/v1/{query}", **SCOPES[scope])

    fresh: dict[tuple[str, str], list[float]] = {(query, scope): [] for query in QUESTIONS for scope in SCOPES}
    again: dict[tuple[str, str], list[float]] = {key: [] for key in fresh}
    with running(bench.folder(), "--products", bench.data / PRODUCTS) as daemon:
        deliver()
        for key in [*fresh] * rounds:
            fresh[key].append(ms(deliver) + ms(ask, *key))
            again[key].append(ms(ask, *key))

    rows = {key: (median(fresh[key][1:]), median(again[key][1:])) for key in fresh}
    yield Table(
        f"Over HTTP, in ms: a batch of {BASKETS_A_BATCH} baskets and then the question, and the question once more. "
        f"Medians of {rounds - 1}.",
        ["question", "scope", "batch and question", "again"],
        [(*key, *times) for key, times in rows.items()],
    )
    ratios = [max(times[n] / rows[query, "plain"][n] for (query, _), times in rows.items()) for n in range(2)]
    yield Targets(
        "The costliest level or slice, beside the same plain question.",
        Measure("a level or a slice, with the batch before it", ratios[0], "x", at_most=3),
        Measure("a level or a slice, asked again", ratios[1], "x", at_most=3),
    )
