"""draw.py FILE: draw the panels that come as JSON on standard input side by side."""

import json
import sys

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

mpl.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "basketd", "font.size": 9}
panels = json.load(sys.stdin)
figure = Figure((3.6 * len(panels), 3), layout="constrained")
for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
    for label, points in panel["lines"].items():
        axes.plot(*zip(*points, strict=True), marker="o", markersize=3, label=label)
    axes.set(title=panel["title"], xlabel=panel["x"], ylabel=panel["y"])
    if panel["logarithmic"]:
        axes.set(xscale="log", yscale="log")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        axes.yaxis.set_major_formatter("{x:g}")
    else:
        axes.set_ylim(0, axes.get_ylim()[1] * 1.1)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    if len(panel["lines"]) > 1:
        axes.legend(frameon=False)
figure.savefig(sys.argv[1], metadata={"Date": None, "Creator": None})
