"""Run the benchmarks and print their results as Markdown."""

import os
import platform
import sys
import tempfile
import time
import traceback
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Callable, Iterable
from pathlib import Path

from basketd import reading as readers
from basketd.api.warmup import warm_up
from basketd.numeric.threads import CORES
from benchmarks import (
    agreement,
    alerts,
    bundles,
    chain,
    cluster,
    dashboard,
    growth,
    interfaces,
    load,
    long_history,
    low_supports,
    papers,
    questions,
    reading,
    refunds,
    scopes,
    starting,
    trend_errors,
)
from benchmarks.bench import Bench
from benchmarks.tables import Table

PARTS: dict[str, Callable[[Bench], Iterable[Table]]] = {
    "interfaces": interfaces.interfaces,
    "bundles": bundles.bundles,
    "supports": low_supports.low_supports,
    "agreement": agreement.agreement,
    "trends": trend_errors.trends,
    "alerts": alerts.alerts,
    "theta": papers.theta,
    "increments": papers.increments,
    "sweeps": papers.sweeps,
    "defaults": growth.defaults,
    "slide": growth.slide,
    "threads": growth.threads,
    "history": long_history.history,
    "memory": long_history.memory,
    "checkpoint": long_history.checkpoint,
    "restart": long_history.restart,
    "queries": long_history.queries,
    "questions": questions.questions,
    "scopes": scopes.scopes,
    "throughput": load.throughput,
    "listing": load.listing,
    "horizon": load.horizon,
    "opening": dashboard.opening,
    "watched": dashboard.watched,
    "readers": reading.readers,
    "export": reading.export,
    "start": starting.start,
    "sync": chain.sync,
    "cluster": cluster.cluster,
    "refunds": refunds.refunds,
    "cancellations": refunds.cancellations,
    "retraction": refunds.retraction,
}


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    processor = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{processor}, {CORES} cores, {memory:.0f} GiB; Python {platform.python_version()}."


def run(bench: Bench, names: Iterable[str]) -> int:
    """A missed target is a result. Only a part that breaks, or whose answers disagree, fails the run."""
    print(f"# Benchmarks\n\n{machine()}\n")
    if bench.quick:
        print("Quick sizes: these figures show that each part runs, and are not held against the targets.\n")
    readers.warm_up()
    warm_up()
    missed, failed = [], []
    for name in names:
        started = time.monotonic()
        print(f"## {name}\n", flush=True)
        try:
            for table in PARTS[name](bench):
                print(table.markdown(judged=not bench.quick), flush=True)
                missed += table.missed
        except Exception as error:
            traceback.print_exc()
            print(f"**Failed:** {error}\n", flush=True)
            failed.append(name)
        print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)
    if not bench.quick:
        print(f"Targets missed: {'; '.join(missed) or 'none'}.")
    print(f"Parts that failed: {', '.join(failed) or 'none'}.")
    return int(bool(failed))


def main() -> int:
    listed = "\n".join(f"  {name:15}{(part.__doc__ or '').splitlines()[0]}" for name, part in PARTS.items())
    parser = ArgumentParser(
        "python -m benchmarks", None, __doc__, f"parts:\n{listed}", formatter_class=RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder of public data sets, plain or xz-compressed")
    parser.add_argument("parts", nargs="*", metavar="part", help="default: all")
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that the parts work")
    parser.add_argument("--plots", type=Path, help="where plots go; default: docs, and nowhere with --quick")
    parser.add_argument("--work", type=Path, default="/var/tmp", help="for 3 GB of files, on a real disk: %(default)s")
    given = parser.parse_intermixed_args()
    if unknown := [name for name in given.parts if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]}; choose from {', '.join(PARTS)}")
    if not given.data.is_dir():
        parser.error(f"{given.data} is not a folder")
    plots = given.plots or (None if given.quick else Path("docs"))
    with tempfile.TemporaryDirectory(prefix="basketd-bench-", dir=given.work) as work:
        return run(Bench(given.data, Path(work), given.quick, plots), given.parts or PARTS)


if __name__ == "__main__":
    sys.exit(main())
