"""MANDI and UANDI: the non-derivable itemsets of all history, with their two borders."""

from basketd.ndi.borders import Borders
from basketd.ndi.miner import NdiMiner

__all__ = ["Borders", "NdiMiner"]
