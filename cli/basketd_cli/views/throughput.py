"""How fast baskets are coming in, from the counter in successive statuses."""

from basketd.output.status import Status

SPAN_SECONDS = 60


class Throughput:
    def __init__(self) -> None:
        self._steps: list[tuple[float, float, float]] = []  # from, to, and the baskets between
        self._last: tuple[float, object, float] | None = None

    def note(self, status: Status, now: float) -> None:
        run, count = (status["pid"], status["started"]), status["since_start"]["baskets"]
        if self._last:
            then, last_run, last_count = self._last
            step = then, now, max(0, count - last_count * (run == last_run))  # a restart counts from 0
            self._steps = [*(each for each in self._steps if each[1] > now - SPAN_SECONDS), step]
        self._last = now, run, count

    def per_minute(self) -> float | None:
        """Over the last minute, or as much of it as was seen."""
        if not (steps := self._steps):
            return None
        return 60 * sum(baskets for _, _, baskets in steps) / (steps[-1][1] - steps[0][0])
