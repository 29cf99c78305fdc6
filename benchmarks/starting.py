"""What a process costs before it does any work."""

from collections.abc import Iterator

from basketd.simulation import shop_files
from benchmarks.bench import Bench
from benchmarks.measuring import command, median_ms, ms
from benchmarks.tables import Measure, Table, Targets
from tests.daemons import Daemon, running


def start(bench: Bench) -> Iterator[Table]:
    """`status`, `mine` on a tiny file, and the daemon's start with and without compiled kernels."""
    repeats, folder, measures = bench.size(5, 1), bench.folder(), []
    with running(folder) as daemon:
        measures.append(Measure("`status`", median_ms(repeats, command, "status", "--state", daemon.state), "ms", 300))
    for name, content in [("tiny.txt", b"a b:3:1 2\nb c:7:3 4\n"), *shop_files(days=1, customers=10)]:
        (path := folder / name).write_bytes(content)
        command("mine", path)
        measures.append(
            Measure(f"`mine` on a tiny {path.suffix}", median_ms(repeats, command, "mine", path), "ms", 1500)
        )
    measures.append(Measure("the daemon's start", _seconds_to_start(Daemon(bench.folder())), "s"))
    if not bench.quick:
        cold = Daemon(bench.folder(), env={"NUMBA_CACHE_DIR": str(bench.folder())})
        measures.append(Measure("its first start, which compiles", _seconds_to_start(cold), "s", at_most=45))
    yield Targets(f"Whole processes. Commands are medians of {repeats}.", *measures)


def _seconds_to_start(daemon: Daemon) -> float:
    try:
        return ms(daemon.start) / 1000
    finally:
        daemon.kill()
