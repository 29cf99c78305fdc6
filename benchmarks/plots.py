"""Line plots for docs/performance.md."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from benchmarks.bench import Bench
from benchmarks.packages import installed, run_script


@dataclass(frozen=True)
class Panel:
    title: str
    x: str
    y: str
    lines: Mapping[str, Sequence[tuple[float, float]]]
    logarithmic: bool = False


def plot(bench: Bench, name: str, *panels: Panel) -> None:
    if bench.plots:
        bench.plots.mkdir(parents=True, exist_ok=True)
        given = json.dumps([asdict(panel) for panel in panels])
        run_script("draw.py", installed("matplotlib"), bench.plots / f"bench-{name}.svg", given=given)
