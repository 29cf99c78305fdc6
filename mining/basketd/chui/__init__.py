"""CHUI_DS: the closed high-utility itemsets of the sliding window."""

from basketd.chui.miner import ChuiMiner, search_window
from basketd.chui.results import Chuis
from basketd.chui.searching import Goal

__all__ = ["ChuiMiner", "Chuis", "Goal", "search_window"]
