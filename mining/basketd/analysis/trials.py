"""For a search that is over budget: a threshold that is known to fit, because it was tried."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from basketd.errors import OverBudget
from basketd.numeric.budget import Budget

TRIAL_SECONDS = 1.0


def last_that_fits(values: Iterable[int], trial: Callable[[int], object], budget: Budget) -> int | None:
    """Go from cheap to costly, so that only one trial runs out."""
    fitting = None
    with suppress(OverBudget):
        for value in values:
            with budget.timed(TRIAL_SECONDS):
                trial(value)
            fitting = value
    return fitting


def halves(start: int, above: int) -> list[int]:
    return [start >> n for n in range(start.bit_length()) if start >> n > above]
