"""MANDI and UANDI: the non-derivable itemsets of all history, with their two borders."""

from basketd.analysis.ndi.analysis import NdiAnalysis
from basketd.analysis.ndi.borders import Borders
from basketd.analysis.ndi.miner import NdiMiner

__all__ = ["Borders", "NdiAnalysis", "NdiMiner"]
