"""What a level or a slice costs, beside the plain question."""

from collections.abc import Iterator
from itertools import pairwise, product
from statistics import median

import numpy as np
import pyarrow.parquet as pq

from benchmarks.bench import Bench
from benchmarks.measuring import ms, push
from benchmarks.supermarket import PRODUCTS, SALES, as_parquet
from benchmarks.tables import Measure, Table, Targets
from tests.daemons import running

SCOPES: dict[str, dict[str, str]] = {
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
    starts = (np.flatnonzero(np.diff(receipts)) + 1)[::BASKETS_A_BATCH][-2 * rounds * len(SCOPES) * len(QUESTIONS) :]
    spans = pairwise([0, *starts.tolist(), len(sales)])

    def deliver() -> None:
        start, end = next(spans)
        push(daemon.client, as_parquet(sales.slice(start, end - start)), "sales.parquet")

    def after_a_batch(query: str, **scope: str) -> float:
        deliver()
        return ms(lambda: daemon.client.get(f"/v1/{query}", **scope))

    rows = []
    with running(bench.folder(), "--products", bench.data / PRODUCTS) as daemon:
        deliver()
        for (name, scope), query in product(SCOPES.items(), QUESTIONS):
            pairs = [(after_a_batch(query), after_a_batch(query, **scope)) for _ in range(rounds)]
            plain, scoped = zip(*pairs, strict=True)
            rows.append((query, name, *scoped[:WARM_UPS], median(scoped[WARM_UPS:]), median(plain[WARM_UPS:])))

    yield Table(
        f"Over HTTP, in ms, each just after a batch of {BASKETS_A_BATCH} baskets, and in turn with the plain question. "
        f"The last two columns are medians of {rounds - WARM_UPS}. `rules` finds what `itemsets` has mined.",
        ["question", "scope", "first time", "second time", "from then on", "plain"],
        rows,
    )
    ratio = max(scoped / plain for *_, scoped, plain in rows)
    yield Targets(
        "The costliest level or slice from its third question on, beside the same plain question.",
        Measure("a level or a slice, just after a batch", ratio, "x", at_most=3),
    )
