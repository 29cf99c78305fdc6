"""Compiling the detector's kernels, or loading them from the cache, before the first delivery."""

import numpy as np

from basketd.analysis.alerts.detector import Detector
from basketd.sales.baskets import BATCH, Baskets, Batches


def warm_up() -> None:
    table = np.zeros(1, BATCH)
    table["baskets"] = 1
    one = np.ones(1, np.int64)
    Detector().add(Batches(table, Baskets(["a"], np.arange(2), np.zeros(1, np.int32), one, times=one), "money"))
