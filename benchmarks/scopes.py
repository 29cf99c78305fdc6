"""What a level or a slice costs, beside the plain question."""

import io
from collections.abc import Iterator
from statistics import median

import pyarrow.parquet as pq

from benchmarks.bench import Bench
from benchmarks.measuring import ms, push
from benchmarks.tables import Measure, Table, Targets
from tests.daemons import running

SCOPES: dict[str, dict[str, str]] = {
    "plain": {},
    "`--level product_type`": {"level": "product_type"},
    "`--level department`": {"level": "department"},
    "`--store 367`": {"store": "367"},
    "`--weekdays mon-fri`": {"weekdays": "mon-fri"},
}
QUESTIONS = ("top", "itemsets", "rules")
LINES_A_BATCH = 100


def scopes(bench: Bench) -> Iterator[Table]:
    """Questions at a level and about a slice, on the supermarket's sales."""
    sales = pq.read_table(bench.data / "supermarket.parquet").slice(0, bench.size(None, 60_000))
    rounds = bench.size(7, 1) + 1  # the first reads the log, and groups all of history
    later = rounds * len(SCOPES) * len(QUESTIONS) * LINES_A_BATCH
    starts = iter(range(len(sales) - later, len(sales), LINES_A_BATCH))

    def deliver(start: int, lines: int) -> None:
        file = io.BytesIO()
        pq.write_table(sales.slice(start, lines), file)
        push(daemon.client, file.getvalue(), "sales.parquet")

    def ask(query: str, scope: str) -> None:
        daemon.client.get(f"/v1/{query}", **SCOPES[scope])

    fresh: dict[tuple[str, str], list[float]] = {(query, scope): [] for query in QUESTIONS for scope in SCOPES}
    again: dict[tuple[str, str], list[float]] = {key: [] for key in fresh}
    with running(bench.folder(), "--products", bench.data / "supermarket_products.parquet") as daemon:
        deliver(0, len(sales) - later)
        for key in [*fresh] * rounds:
            fresh[key].append(ms(deliver, next(starts), LINES_A_BATCH) + ms(ask, *key))
            again[key].append(ms(ask, *key))

    rows = {key: (median(fresh[key][1:]), median(again[key][1:])) for key in fresh}
    yield Table(
        f"Over HTTP, in ms: a batch of {LINES_A_BATCH} lines and then the question, and the question once more. "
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
