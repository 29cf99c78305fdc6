"""Charts as inline SVG, drawn by pygal. The page's style sheet colours them, so they follow light, dark and print.

No item name ever goes into one.
"""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

import pygal
from markupsafe import Markup
from pygal.style import Style

from basketd.api.client import Document
from basketd_cli.views.phrases import short

LABELS = 4  # along the time axis
NARROWEST = 5  # places for bars, so that one batch is not a wall
LONG_DAYS = 180
_STYLE = Style(label_font_size=12, major_label_font_size=12)
_COMMON = {"css": (), "js": (), "show_legend": False, "disable_xml_declaration": True, "no_prefix": True}
_AXES = {"style": _STYLE, "margin": 6, "margin_right": 22, "spacing": 6, "min_scale": 2, "max_scale": 5}

_LONG_FRACTION = re.compile(r"(\.\d)\d+")

Figure = Decimal | float


def bars(
    title: str, periods: Sequence[Document], values: Sequence[Figure], tips: Sequence[str], unit: str = ""
) -> Markup:
    """Periods from before the window are pale."""
    chart = pygal.Bar(width=440, height=170, **_COMMON, **_AXES)
    chart.value_formatter = lambda value: short(value) + unit
    pale = [{"style": "opacity:.4"} if period["utility"] is None else {} for period in periods]
    cells = zip(values, tips, pale, strict=True)
    spare = max(0, NARROWEST - len(periods))
    chart.add("", [*({"value": float(value), "tooltip": tip} | style for value, tip, style in cells), *[None] * spare])
    step = -(-len(periods) // LABELS)
    chart.x_labels = ["" if (len(periods) - 1 - place) % step else text for place, text in enumerate(_labels(periods))]
    chart.x_labels += [""] * spare
    return _drawn(chart, title, values)


def line(title: str, moments: Sequence[Document], values: Sequence[Figure]) -> Markup:
    """Of two moments or more, each placed by its batch."""
    chart = pygal.XY(width=380, height=130, show_dots=False, value_formatter=short, **_COMMON, **_AXES)
    seqs, texts = [each["seq"] for each in moments], _labels(moments)
    chart.order_min = 0  # whole numbers
    _add_shaded(chart, [(seq, float(value)) for seq, value in zip(seqs, values, strict=True)])
    chart.x_labels = [{"value": seqs[place], "label": texts[place]} for place in (0, -1)]
    return _drawn(chart, title, values)


def sparkline(values: Sequence[Figure]) -> Markup:
    if len(values) < 2:
        return Markup()
    chart = pygal.Line(width=96, height=28, margin=2, spacing=0, show_dots=False, **_COMMON)
    _add_shaded(chart, [float(value) for value in values])
    chart.add_xml_filter(lambda root: _bare(root, {"aria-hidden": "true", "class": "spark"}))
    return Markup(chart.render(show_x_labels=False, show_y_labels=False, range=_range(values)))


def _labels(moments: Sequence[Document]) -> list[str]:
    """Months, else days, else times of day, else batches: the first that tells them apart."""
    times = [datetime.fromisoformat(each["to"]) for each in moments]
    first, last = min(times), max(times)
    if len(times) > 1 and last - first < timedelta(minutes=LABELS):
        return [f"#{each['seq']:,}" for each in moments]
    is_one_day = len(times) > 1 and first.date() == last.date()
    form = "%H:%M" if is_one_day else "%b %Y" if (last - first).days > LONG_DAYS else "%-d %b"
    return [each.strftime(form) for each in times]


def _drawn(chart: Any, title: str, values: Sequence[Figure]) -> Markup:
    chart.add_xml_filter(lambda root: _bare(root, {"role": "img", "aria-label": title, "class": "chart"}))
    return Markup(chart.render(range=_range(values), truncate_label=-1))


def _range(values: Sequence[Figure]) -> tuple[float, float]:
    lowest, highest = min(0.0, *map(float, values)), max(0.0, *map(float, values))
    return lowest, highest if highest > lowest else 1


def _add_shaded(chart: Any, points: Sequence[object]) -> None:
    """The area and the line are two series, or the area's outline would run along the floor too."""
    for fill in (True, False):
        chart.add("", points, fill=fill)


def _bare(root: Any, attributes: dict[str, str]) -> Any:
    """Without the styles, scripts and data that serve pygal's own tooltips: a report holds hundreds of charts."""
    for parent in list(root.iter()):
        parent[:] = [child for child in parent if not _is_idle(child, parent is root)]
        for name, value in parent.items():
            parent.set(name, _LONG_FRACTION.sub(r"\1", value))
        if parent.tag == "rect":
            parent.attrib = {name: parent.get(name) for name in ("x", "y", "width", "height")}
    root.attrib = {"viewBox": root.attrib["viewBox"]} | attributes
    return root


def _is_idle(node: Any, is_outermost: bool) -> bool:
    kind = node.get("class") or ""
    if kind == "guides" and not node.findtext("text"):
        return True
    return (is_outermost and node.tag != "g") or node.tag == "desc" or kind in ("background", "plot tooltip-overlay")
