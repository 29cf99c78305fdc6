"""The analyses that a stream runs, in this order."""

from typing import Any

from basketd.analysis.chui import ChuiAnalysis
from basketd.analysis.ndi import NdiAnalysis
from basketd.analysis.protocol import Analysis

ANALYSES: list[type[Analysis[Any]]] = [
    NdiAnalysis,
    ChuiAnalysis,
]
