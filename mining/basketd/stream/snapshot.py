"""All that queries read. It never changes, so any thread may use it while mining goes on."""

from dataclasses import dataclass

from basketd.analysis.chui import Chuis
from basketd.analysis.ndi import Borders
from basketd.dataset.catalog import Catalog
from basketd.dataset.history import HistoryView
from basketd.dataset.window import WindowView
from basketd.numeric.arrays import Bools
from basketd.sales.baskets import Basis
from basketd.settings.mining import Mining


@dataclass(frozen=True, eq=False)
class Snapshot:
    mining: Mining
    seq: int  # the last batch that both miners reflect
    baskets: int  # accepted up to it
    basis: Basis | None  # None until the first batch
    stale: dict[str, str]  # "ndi" or "chui": why that miner's answer is behind the history and the window
    catalog: Catalog
    excluded: Bools  # by code
    history: HistoryView
    window: WindowView
    borders: Borders | None  # None where the miner is off
    chuis: Chuis | None
