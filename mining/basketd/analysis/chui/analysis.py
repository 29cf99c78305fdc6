"""CHUI_DS as one of a stream's analyses."""

from collections.abc import Mapping
from dataclasses import replace

from basketd.analysis.chui.floor import automatic_floor
from basketd.analysis.chui.miner import ChuiMiner, goal_of, search_window
from basketd.analysis.chui.repeated_orders import RepeatedOrders
from basketd.analysis.chui.results import Chuis
from basketd.analysis.chui.searching import Goal
from basketd.analysis.protocol import Analysis
from basketd.analysis.trials import halves, last_that_fits
from basketd.dataset.view import DatasetChanges, DatasetView
from basketd.dataset.window import WindowView
from basketd.numeric.arrays import Record
from basketd.numeric.budget import Budget
from basketd.sales import money
from basketd.settings.mining import DEFAULT_TOP_K, Mining

SMALL_RESULT = 10_000  # sets


class ChuiAnalysis(Analysis[Chuis]):
    """Keeps the closed high-utility itemsets of the window."""

    name = "chui"
    purpose = "what earns most"

    def __init__(self, mining: Mining) -> None:
        super().__init__(mining)
        self._miner = ChuiMiner()
        self._repeated_orders = RepeatedOrders()
        self._is_bounded = False

    @property
    def is_on(self) -> bool:
        return self.mining.min_utility != "off"

    @property
    def may_be_large(self) -> bool:
        return self.mining.kept_chuis is None

    def keep_small(self) -> None:
        self._is_bounded = True

    def _goal(self, window: WindowView) -> Goal:
        goal = goal_of(self.mining, window)
        if not self.mining.has_automatic_floor:
            return goal
        floor = self._repeated_orders.floor(window, goal.min_baskets)
        return goal if floor == goal.min_baskets else replace(goal, min_baskets=floor)

    def empty(self, data: DatasetView) -> Chuis:
        return Chuis.empty(self._goal(data.window), data.window, data.catalog)

    def absorb(self, data: DatasetView, changes: DatasetChanges, threads: int | None) -> None:
        self._repeated_orders.absorb(None if changes.window is None else len(changes.window.came))
        self._miner.absorb(data.window, changes.window, threads)

    def mine(self, data: DatasetView, budget: Budget) -> Chuis:
        goal = self._goal(data.window)
        if not self._is_bounded:
            return self._miner.mine(data.window, data.catalog, goal, data.seq, budget)
        best = self._miner.mine(data.window, data.catalog, replace(goal, top_k=SMALL_RESULT), data.seq, budget)
        return best if best.count == SMALL_RESULT else replace(best, top_k=None)

    def advise(self, data: DatasetView, budget: Budget) -> str:
        window = data.window
        goal = self._goal(window)
        lowest_utility: dict[int, int] = {}  # among the best sets, for each floor that was tried

        def trial(min_baskets: int) -> None:
            best = Goal(goal.min_utility, min_baskets, top_k=min(goal.top_k or DEFAULT_TOP_K, DEFAULT_TOP_K))
            utilities = search_window(window, data.catalog, best, budget).utility
            lowest_utility[min_baskets] = int(utilities.min()) if len(utilities) else 0

        floors = [*halves(window.baskets, max(goal.min_baskets, automatic_floor(window) // 4)), goal.min_baskets]
        floor = last_that_fits(floors, trial, budget)
        if not floor:
            return "Try a shorter --window."
        settings = [f"--min-baskets {floor}"] if floor > goal.min_baskets else []
        if goal.top_k != DEFAULT_TOP_K and goal.min_utility < lowest_utility[floor]:
            settings.append(f"--min-utility {money.to_decimal(lowest_utility[floor])}")
        return f"{' '.join(settings)} would fit." if settings else "Try a higher --min-utility or a smaller --top-k."

    def export(self, result: Chuis, *, stale: bool) -> dict[str, Record]:
        return {"chui": self._miner.export(), "chuis": result.export()}

    def restore(self, parts: Mapping[str, Record], data: DatasetView, *, stale: bool) -> Chuis | None:
        self._miner = ChuiMiner.restore(parts["chui"])
        chuis = Chuis.restore(parts["chuis"], data.window, data.catalog, stale=stale)
        has_todays_floor = chuis.min_baskets == self._goal(data.window).min_baskets  # format 1 had another
        return chuis if stale or has_todays_floor else None
