"""Results as Markdown tables."""

from collections.abc import Sequence
from dataclasses import dataclass


def figure(value: object) -> str:
    """Three significant digits for a measurement, and every digit of a count."""
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else "" if value is None else str(value)


@dataclass
class Table:
    method: str
    headings: Sequence[str]
    rows: Sequence[Sequence[object]]

    @property
    def missed(self) -> list[str]:
        return []

    def markdown(self, *, judged: bool) -> str:
        rows = [self.headings, ["---"] * len(self.headings), *self.rows]
        return "\n".join([self.method, "", *(f"| {' | '.join(map(figure, row))} |" for row in rows), ""])


@dataclass(frozen=True)
class Measure:
    what: str
    value: float
    unit: str = ""
    at_most: float | None = None
    at_least: float | None = None

    @property
    def met(self) -> bool:
        return (self.at_most is None or self.value <= self.at_most) and (
            self.at_least is None or self.value >= self.at_least
        )

    def row(self, *, judged: bool) -> list[str]:
        bounds = (("≤", self.at_most), ("≥", self.at_least))
        target = " ".join(f"{sign} {figure(bound)} {self.unit}".strip() for sign, bound in bounds if bound is not None)
        verdict = ("met" if self.met else "**missed**") if judged and target else ""
        return [self.what, f"{figure(self.value)} {self.unit}".strip(), target, verdict]


class Targets(Table):
    """Measurements beside their targets."""

    def __init__(self, method: str, *measures: Measure) -> None:
        super().__init__(method, ["what", "measured", "target", ""], [])
        self.measures = measures

    @property
    def missed(self) -> list[str]:
        return [measure.what for measure in self.measures if not measure.met]

    def markdown(self, *, judged: bool) -> str:
        rows = [measure.row(judged=judged) for measure in self.measures]
        return Table(self.method, self.headings, rows).markdown(judged=judged)
