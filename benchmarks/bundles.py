"""Bundles and suggestions on a real supermarket: from its file beside DuckDB, and from a daemon just after a batch."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import basketd
from basketd import Client
from benchmarks.bench import Bench
from benchmarks.measuring import agree, command, median_ms, ms, push
from benchmarks.packages import installed, run_script
from benchmarks.supermarket import PRODUCTS, SALES, as_parquet, repeated, with_column
from benchmarks.tables import Measure, Table, Targets
from tests.daemons import running

BATCHES = 7  # the last days, which are pushed in parts, each followed by one question
COPIES = 7  # of the half year, squeezed into one window of over 500,000 baskets
DAY = np.timedelta64(1, "D")


def bundles(bench: Bench) -> Iterator[Table]:
    """Bundles and suggestions of a supermarket, beside DuckDB's self-join and over HTTP."""
    sales = pq.read_table(bench.data / SALES)
    sales = sales.slice(0, bench.size(len(sales), len(sales) // 8))
    yield _beside_duckdb(bench, sales)
    yield _after_batches(bench, sales, "The supermarket", limit=100)
    yield _after_batches(bench, _squeezed(sales, bench.size(COPIES, 2)), "Its sales repeated in 28 days", limit=1000)


def _beside_duckdb(bench: Bench, sales: pa.Table) -> Table:
    pq.write_table(sales, path := bench.folder() / SALES)
    repeats = bench.size(5, 1)
    times, pairs = json.loads(run_script("pairs_peer.py", installed("duckdb"), path, repeats))
    counted = {frozenset(map(str, pair)): baskets for *pair, baskets in pairs}
    for row in _bundles_of(path).to_pylist():
        if len(row["items"]) == 2:
            agree(f"the baskets of {row['items']}", row["support"], counted[frozenset(row["items"])])
    ours = median_ms(repeats, _bundles_of, path)
    process = median_ms(repeats, command, "mine", path, "--set", "bundles")
    return Targets(
        f"The bundles of the supermarket's Parquet file of {len(sales):,} lines, reading included. DuckDB only counts "
        "the pairs that are in 5 baskets, and gives the same counts. Start-up is counted only for `mine`.",
        Measure("bundles, in Python", ours, "ms"),
        Measure("`mine --set bundles`, a whole process", process, "ms"),
        Measure("DuckDB's self-join", median(times), "ms"),
        Measure("bundles against DuckDB", median(times) / ours, "x", at_least=3),
    )


def _bundles_of(path: Path) -> pa.Table:
    return basketd.mine(path).bundles()


def _after_batches(bench: Bench, sales: pa.Table, what: str, limit: int) -> Table:
    days = sales["transaction_timestamp"].to_numpy().astype("M8[D]")
    questions = [{}, {"across": "department"}, {"level": "product_type"}, {"weekdays": "sat,sun"}, None]
    first_day = days.max() - (BATCHES - 1) * DAY
    times: list[list[float]] = [[] for _ in questions]
    held_back = []
    with running(bench.folder(), "--products", bench.data / PRODUCTS) as daemon:
        client = daemon.client
        push(client, as_parquet(sales.filter(days < first_day)), "start.parquet")
        client.suggest()
        for day in np.unique(days[days >= first_day]):
            lines = sales.filter(days == day)
            part_of_line = lines["basket_id"].to_numpy() % (len(questions) + 1)
            held_back.append(lines.filter(part_of_line == len(questions)))
            for number, options in enumerate(questions):
                part = lines.filter(part_of_line == number)
                times[number].append(_after_a_batch(client, part, options))
        for _ in range(2):  # a checkpoint waits for the one before it, and that for alerts to have judged all sales
            daemon.cli("checkpoint")
        client.alerts()
        at_rest = median(_after_a_batch(client, part, None) for part in held_back)
        window = client.status()["window"]["baskets"]
    plain, across, level, weekends, suggest = map(median, times)
    return Targets(
        f"{what}, with {window:,} baskets in the window. Each question is the first over HTTP after a batch, at "
        f"default settings: the median of {BATCHES}. A suggestion is for a basket of that batch. All but the last "
        "are timed straight after the first load, while alerts may still be judging it.",
        Measure(f"bundles of {window:,} baskets", plain, "ms", at_most=limit),
        Measure("across departments", across, "ms"),
        Measure(f"of product types, of {window:,} baskets", level / plain, "x the plain question", at_most=3),
        Measure(f"of weekends, of {window:,} baskets", weekends / plain, "x the plain question", at_most=3),
        Measure(f"suggest, of {window:,} baskets", suggest, "ms", at_most=5),
        Measure(f"suggest, of {window:,} baskets, once alerts have caught up", at_rest, "ms", at_most=5),
    )


def _after_a_batch(client: Client, batch: pa.Table, options: dict[str, str] | None) -> float:
    """The time for bundles with these options, or without any for a suggestion."""
    push(client, as_parquet(batch), "sales.parquet")
    basket = batch.filter(pc.equal(batch["basket_id"], batch["basket_id"][0]))["product_id"].to_pylist()
    return ms(partial(client.suggest, item=basket) if options is None else partial(client.bundles, **options))


def _squeezed(sales: pa.Table, copies: int) -> pa.Table:
    """The sales so many times over, as other receipts of other households, with all their days folded into 28."""
    times = sales["transaction_timestamp"].to_numpy()
    start = times.min().astype("M8[D]")
    return repeated(with_column(sales, "transaction_timestamp", start + (times - start) % (28 * DAY)), copies)
