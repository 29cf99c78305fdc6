"""How fast a till's export is read, and what a very large one costs the daemon."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from basketd.reading import read
from benchmarks.bench import Bench
from benchmarks.generator import Shoppers
from benchmarks.measuring import agree, median_ms, ms, resident_mib, wait_for
from benchmarks.tables import Measure, Table, Targets
from tests.daemons import running

PLAIN = pyarrow.csv.WriteOptions(quoting_style="none")


def _write_json_lines(table: pa.Table, path: Path) -> None:
    pieces = []
    for place, name in enumerate(table.column_names):
        quote = "" if name in ("Quantity", "Price") else '"'
        pieces += [f'{"," if place else "{"}"{name}":{quote}', table[name].cast(pa.string()), quote]
    path.write_text("".join(pc.binary_join_element_wise(*pieces, "}\n", "").to_pylist()))


FORMATS = {  # how to write each, and the lines a second to reach
    "csv": (lambda table, path: pyarrow.csv.write_csv(table, path, PLAIN), 2_000_000),
    "parquet": (pyarrow.parquet.write_table, 2_000_000),
    "jsonl": (_write_json_lines, 500_000),
}


def readers(bench: Bench) -> Iterator[Table]:
    """Lines a second for CSV, Parquet and JSON Lines, and the time for ten times as many."""
    measures, small = [], bench.size(30_000, 2000)
    short, long = Shoppers().sales(small), Shoppers().sales(10 * small)
    for suffix, (write, wanted) in FORMATS.items():
        times, path = [], bench.folder() / f"sales.{suffix}"
        for sales in (short, long):
            write(sales.table(), path)
            baskets = read(path, path.name).baskets
            totals = len(sales), (sales.quantities * sales.pence).sum() * 100
            agree(f"baskets and money in {path.name}", (len(baskets), baskets.utilities.sum()), totals)
            times.append(median_ms(3, read, path, path.name))
        path.unlink()
        measures += [
            Measure(suffix, len(long.items) * 1000 / times[1], "lines/s", at_least=wanted),
            Measure(f"{suffix}: ten times the lines", times[1] / times[0], "x", at_most=12),
        ]
    yield Targets(
        f"{len(long.items):,} generated lines of receipt, time, product, name, quantity and price, read from a file "
        "into baskets with no settings. Medians of three.",
        *measures,
    )


def export(bench: Bench) -> Iterator[Table]:
    """One CSV file of a gigabyte, pushed to a daemon."""
    shoppers, path, lines = Shoppers(), bench.folder() / "export.csv", 0
    with pyarrow.csv.CSVWriter(path, shoppers.sales(1).table().schema, write_options=PLAIN) as writer:
        while path.stat().st_size < bench.size(10**9, 10**7):
            writer.write(table := shoppers.sales(20_000).table())
            lines += len(table)
    with running(bench.folder()) as daemon:
        before = resident_mib(daemon)
        stored = ms(lambda: wait_for(daemon, daemon.client.push(path)["seq"]))
        agree("baskets counted", daemon.client.status()["baskets"], shoppers.served - 1)
        peak = resident_mib(daemon, peak=True)
    yield Targets(
        f"{path.stat().st_size / 1e9:.2f} GB and {lines:,} lines in one push, at default settings.",
        Measure("until queries reflect it", stored / 1000, "s"),
        Measure("resident before", before, "MiB"),
        Measure("resident at the peak", peak, "MiB", at_most=1024),
        Measure("its rise, for each line", (peak - before) * 2**20 / lines, "bytes"),
    )
    path.unlink()
