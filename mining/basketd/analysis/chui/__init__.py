"""CHUI_DS: the closed high-utility itemsets of the sliding window."""

from basketd.analysis.chui.analysis import ChuiAnalysis
from basketd.analysis.chui.miner import ChuiMiner, search_window
from basketd.analysis.chui.results import Chuis
from basketd.analysis.chui.searching import Goal

__all__ = ["ChuiAnalysis", "ChuiMiner", "Chuis", "Goal", "search_window"]
