"""What a day's sync costs, as a shop's history grows."""

import io
from collections.abc import Iterator
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from basketd.archive.folders import Archive
from basketd_cli.chain.syncing import Sync, Synced
from benchmarks.bench import Bench
from benchmarks.generator import FIRST_TIME, Shoppers
from benchmarks.measuring import agree, ms, push
from benchmarks.tables import Measure, Table, Targets
from tests.daemons import running

BASKETS_A_DAY = 2000
TILLS = 4
CUSTOMERS = 20_000


def sync(bench: Bench) -> Iterator[Table]:
    """A shop that syncs each day to a folder."""
    days = bench.size(200, 6)
    compared = bench.size(10, 2)
    shoppers = Shoppers()
    archive = Archive(bench.folder())
    syncs: list[Synced] = []
    times = []
    with running(bench.folder()) as daemon:
        for day in range(days):
            push(daemon.client, _export(shoppers, day), f"{day}.parquet")
            times.append(ms(lambda: syncs.append(Sync(daemon.client, archive, "north").run())))
            agree("the baskets sent", syncs[-1]["added"], BASKETS_A_DAY)
    rows = []
    for first in (1, days - compared):  # the very first also imports Parquet
        chosen = syncs[first : first + compared]
        lines = sum(each["lines"] for each in chosen)
        size = sum(each["bytes"] for each in chosen) / lines
        rows.append((f"{first + 1} to {first + compared}", lines // compared, size, median(times[first:][:compared])))
    yield Table(
        f"Days of {BASKETS_A_DAY:,} generated baskets with receipts, times, tills, customers and product names. The "
        "time is the median, without the command's start.",
        ["days", "lines a day", "bytes a line", "ms"],
        rows,
    )
    yield Targets(
        "The same.",
        Measure("a day's sync", max(row[2] for row in rows), "bytes a line", at_most=12),
        Measure(f"a sync after {days} days, beside an early one", rows[1][3] / rows[0][3], "x", at_most=1.5),
    )

    yield _with_refunds(bench)


def _with_refunds(bench: Bench) -> Table:
    """A refund has the sync send the part that held its sale again."""
    archive = Archive(folder := bench.folder())
    syncs = []
    with running(bench.folder()) as daemon:
        for name, content in bench.shop_days()[: bench.size(120, 8)]:
            push(daemon.client, content, name)
            syncs.append(Sync(daemon.client, archive, "web").run())
    lines = sum(pq.read_metadata(path).num_rows for path in folder.glob("*/*.parquet"))
    stored = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    sent = [each["bytes"] for each in syncs]
    corrected = sum(each["corrected"] + each["withdrawn"] for each in syncs)
    return Table(
        "Online Retail, synced after each day's file. Its refunds reach back over weeks.",
        ["days", "lines", "baskets corrected", "bytes a line, stored", "and sent", "kB sent on the median day"],
        [(len(syncs), lines, corrected, stored / lines, sum(sent) / lines, median(sent) / 1000)],
    )


def _export(shoppers: Shoppers, day: int) -> bytes:
    """A day from eight to eight, on which every basket has a customer."""
    sales = shoppers.sales(BASKETS_A_DAY)
    owners = np.repeat(np.arange(BASKETS_A_DAY), np.diff(sales.offsets))
    seconds = np.sort(shoppers.random.integers(8 * 3600, 20 * 3600, BASKETS_A_DAY)) + day * 86_400
    table = sales.table().drop_columns("Time").append_column("Time", pa.array(FIRST_TIME + seconds[owners]))
    for name, count in (("Till", TILLS), ("Customer", CUSTOMERS)):
        numbers = pa.array(shoppers.random.integers(1, count + 1, BASKETS_A_DAY)[owners])
        table = table.append_column(name, pc.cast(numbers, pa.string()))
    file = io.BytesIO()
    pq.write_table(table, file)
    return file.getvalue()
