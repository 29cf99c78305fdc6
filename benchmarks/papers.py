"""The two papers' own experiments, through the Python API. Every time includes reading the batch."""

from collections.abc import Iterator
from statistics import median

from basketd import Miner
from benchmarks.bench import Bench, bodies_of
from benchmarks.measuring import CHUI_ONLY, NDI_ONLY, Settings, agree, ms, results, step_times
from benchmarks.plots import Panel, plot
from benchmarks.tables import Table

THETA_CASES = [("chess.txt", 1279), ("bms_webview_1.dat", 40), ("t10i4d100k.dat", 100), ("connect.dat", 13_512)]
SUPPORTS = {"bms_webview_1.dat": [120, 90, 60, 40], "t10i4d100k.dat": [1000, 500, 250, 100]}

# For each data set: the threshold, window and batch size that hold still, and the values that each sweeps over.
SWEPT = {"min_utility": "min utility", "window": "batches in the window", "batch_size": "baskets in a batch"}
SWEEPS = {
    "mushroom.txt": ((10_000, 8, 500), ([5000, 10_000, 20_000, 50_000], [2, 4, 8, 11], [100, 250, 400, 600])),
    "fruithut.txt": ((200, 20, 2000), ([100, 200, 500, 1000], [5, 10, 20, 80], [200, 500, 2000, 5000])),
}


def theta(bench: Bench) -> Iterator[Table]:
    """Time and share of NDIS kept at θ = 0, 2 and 4."""
    rows = []
    for name, min_support in THETA_CASES[: bench.size(None, 1)]:
        exact = 0
        for width in (0, 2, 4):
            settings = {**NDI_ONLY, "min_support": min_support, "theta": width}
            whole, miner = _last_part(bench, name, settings, 100)
            kept = _counts(miner)["ndis"]
            exact = exact or kept
            increment, _ = _last_part(bench, name, settings, 20)
            rows.append([name, min_support, width, kept, f"{kept / exact:.0%}", whole, increment])
    headings = ["data", "min support", "θ", "NDIS", "kept", "whole file, ms", "last 20%, ms"]
    yield Table("MANDI on the whole file, and UANDI on its last fifth. Medians of three.", headings, rows)


def increments(bench: Bench) -> Iterator[Table]:
    """UANDI against mining again, over a sweep of min support."""
    rows, panels = [], []
    for name, supports in list(SUPPORTS.items())[: bench.size(None, 1)]:
        lines: dict[str, list[tuple[float, float]]] = {"whole file": [], "last 20%": [], "last 1%": []}
        for min_support in supports[: bench.size(None, 2)]:
            settings = {**NDI_ONLY, "min_support": min_support}
            times, miners = zip(*(_last_part(bench, name, settings, share) for share in (100, 20, 1)), strict=True)
            for miner in miners[1:]:
                agree(f"UANDI and MANDI on {name}", results(miner), results(miners[0]))
            rows.append([name, min_support, _counts(miners[0])["ndis"], *times])
            for points, time in zip(lines.values(), times, strict=True):
                points.append((min_support, time))
        panels.append(Panel(name, "min support", "ms", lines, logarithmic=True))
    plot(bench, "increments", *panels)
    headings = ["data", "min support", "NDIS", "whole file, ms", "last 20%, ms", "last 1%, ms"]
    yield Table(
        "MANDI on the whole file, and UANDI on its last part, with equal results. Medians of three.", headings, rows
    )


def sweeps(bench: Bench) -> Iterator[Table]:
    """A CHUI slide, over sweeps of threshold, window and batch size."""
    rows = []
    for name, (fixed, values) in list(SWEEPS.items())[: bench.size(None, 1)]:
        panels = []
        for (swept, label), choices in zip(SWEPT.items(), values, strict=True):
            lines: dict[str, list[tuple[float, float]]] = {"whole window": [], "slide": []}
            for value in choices[: bench.size(None, 2)]:
                min_utility, window, size = (dict(zip(SWEPT, fixed, strict=True)) | {swept: value}).values()
                bodies = bodies_of(bench.lines(name)[: (window + 5) * size], size)
                slide, search, count = slide_and_search({"min_utility": min_utility}, bodies, window)
                rows.append([name, min_utility, window, size, count, slide, search])
                lines["slide"].append((value, slide))
                lines["whole window"].append((value, search))
            panels.append(Panel(name, label, "ms", lines, logarithmic=True))
        plot(bench, f"sweeps-{name.partition('.')[0]}", *panels)
    yield Table(
        "The median slide, from the third on, beside a search of the whole window that gives the same CHUIs.",
        ["data", "min utility", "window", "batch", "CHUIs", "slide, ms", "whole window, ms"],
        rows,
    )


def slide_and_search(settings: Settings, bodies: list[bytes], window: int) -> tuple[float, float, int]:
    """Ms for a slide, with reading; ms to search the last window afresh, without; and the number of CHUIs there."""
    settings = {**CHUI_ONLY, **settings, "window": window}
    slides, slid = step_times(settings, bodies[:window], bodies[window:])
    fresh = Miner(**settings)
    fresh.add(b"".join(bodies[-window:]), "window.txt")
    search = ms(fresh.update)
    agree("a slide and a fresh search", found := results(slid), results(fresh))
    return median(slides[2:]), search, len(found)


def _last_part(bench: Bench, name: str, settings: Settings, percent: int) -> tuple[float, Miner]:
    lines = bench.lines(name)
    at = len(lines) * (100 - percent) // 100
    runs = [step_times(settings, [b"".join(lines[:at])], [b"".join(lines[at:])]) for _ in range(3)]
    return median(times[0] for times, _ in runs), runs[-1][1]


def _counts(miner: Miner) -> dict[str, int]:
    borders = miner.update().borders
    assert borders is not None
    return dict(borders.counts)
