"""For a search that is over budget, a threshold that is known to fit, because it was tried."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from basketd.analysis.chui import Goal, search_window
from basketd.analysis.chui.floor import automatic_floor
from basketd.analysis.ndi import NdiMiner
from basketd.dataset.catalog import Catalog
from basketd.dataset.history import HistoryView
from basketd.dataset.window import WindowView
from basketd.errors import OverBudget
from basketd.numeric.budget import Budget
from basketd.sales import money
from basketd.settings.mining import DEFAULT_TOP_K, Mining

TRIAL_SECONDS = 1.0


def _last_that_fits(values: Iterable[int], trial: Callable[[int], object]) -> int | None:
    """Go from cheap to costly, so that only one trial runs out."""
    fitting = None
    with suppress(OverBudget):
        for value in values:
            trial(value)
            fitting = value
    return fitting


def _halves(start: int, above: int) -> list[int]:
    return [start >> n for n in range(start.bit_length()) if start >> n > above]


def for_borders(mining: Mining, history: HistoryView, budget: Budget) -> str:
    def trial(min_support: int) -> None:
        with budget.timed(TRIAL_SECONDS):
            NdiMiner(Mining.parse({"min_support": min_support, "theta": mining.theta})).mine(history, 0, budget)

    most = int(history.item_support.max(initial=1))
    fitting = _last_that_fits(_halves(most, mining.support_needed(history.baskets)), trial)
    return f"--min-support {fitting} would fit." if fitting else f"Try a --min-support near {most}."


def for_chuis(goal: Goal, window: WindowView, catalog: Catalog, budget: Budget) -> str:
    kth: dict[int, int] = {}

    def trial(min_baskets: int) -> None:
        best = Goal(goal.min_utility, min_baskets, min(goal.top_k or DEFAULT_TOP_K, DEFAULT_TOP_K))
        with budget.timed(TRIAL_SECONDS):
            kth[min_baskets] = int(search_window(window, catalog, best, budget).utility.min(initial=2**62))

    floors = [*_halves(window.baskets, max(goal.min_baskets, automatic_floor(window) // 4)), goal.min_baskets]
    if not (floor := _last_that_fits(floors, trial)):
        return "Try a shorter --window."
    settings = [f"--min-baskets {floor}"] if floor > goal.min_baskets else []
    if goal.top_k != DEFAULT_TOP_K and goal.min_utility < kth[floor] < 2**62:
        settings.append(f"--min-utility {money.to_decimal(kth[floor])}")
    return f"{' '.join(settings)} would fit." if settings else "Try a higher --min-utility or a smaller --top-k."
