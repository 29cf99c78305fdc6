"""All that queries read. It never changes, so any thread may use it while mining goes on."""

from dataclasses import dataclass

from basketd.arrays import Bools
from basketd.baskets import Basis
from basketd.catalog import Catalog
from basketd.chui import Chuis
from basketd.history import HistoryView
from basketd.ndi import Borders
from basketd.settings.mining import Mining
from basketd.window import WindowView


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
