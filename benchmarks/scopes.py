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
WARM_UPS = 2  # the first question mines all of a level or slice, and the second keeps its search tree


def scopes(bench: Bench) -> Iterator[Table]:
    """Questions at a level and about a slice, on the supermarket's sales."""
    sales = pq.read_table(bench.data / SALES).sort_by(ORDER).slice(0, bench.size(None, 60_000))
    rounds = WARM_UPS + bench.size(9, 1)
    receipts = sales["basket_id"].to_numpy()
    starts = (np.flatnonzero(np.diff(receipts)) + 1)[::BASKETS_A_BATCH][-rounds * len(SCOPES) * len(QUESTIONS) :]
    spans = pairwise([0, *starts.tolist(), len(sales)])

    def deliver() -> None:
        start, end = next(spans)
        push(daemon.client, as_parquet(sales.slice(start, end - start)), "sales.parquet")

    def ask(query: str, scope: str) -> None:
        daemon.client.get(f"/v1/{query}", **SCOPES[scope])

    times: dict[tuple[str, str], list[float]] = {(query, scope): [] for query in QUESTIONS for scope in SCOPES}
    with running(bench.folder(), "--products", bench.data / PRODUCTS) as daemon:
        deliver()
        for scope in SCOPES:
            for query in QUESTIONS:
                for _ in range(rounds):
                    deliver()
                    times[query, scope].append(ms(ask, query, scope))

    later = {key: median(each[WARM_UPS:]) for key, each in times.items()}
    yield Table(
        f"Over HTTP, in ms, each just after a batch of {BASKETS_A_BATCH} baskets. The last column is a median of "
        f"{rounds - WARM_UPS}. `rules` finds what `itemsets` has mined.",
        ["question", "scope", "first time", "second time", "from then on"],
        [(*key, *times[key][:WARM_UPS], later[key]) for key in times],
    )
    ratio = max(time / later[query, "plain"] for (query, _), time in later.items())
    yield Targets(
        "The costliest level or slice from its third question on, beside the same plain question.",
        Measure("a level or a slice, just after a batch", ratio, "x", at_most=3),
    )
