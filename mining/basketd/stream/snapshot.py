"""All that queries read. It never changes, so any thread may use it while mining goes on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import cast

from basketd.analysis.chui import ChuiAnalysis, Chuis
from basketd.analysis.ndi import Borders, NdiAnalysis
from basketd.analysis.protocol import Analysis, Found, Result
from basketd.dataset.catalog import Catalog
from basketd.dataset.history import HistoryView
from basketd.dataset.timeline import Timeline
from basketd.dataset.view import DatasetView
from basketd.dataset.window import WindowView
from basketd.sales.baskets import Basis
from basketd.settings.mining import Mining
from basketd.stream.following import FollowedScope
from basketd.stream.sources import Recent, Sources


@dataclass(frozen=True, eq=False, kw_only=True)
class Snapshot:
    """A view of the dataset, with what each analysis has found."""

    mining: Mining
    seq: int  # the last batch that every result reflects
    baskets: int  # accepted up to it
    basis: Basis | None  # None until the first batch
    data: DatasetView
    timeline: Timeline  # `timeline.present` is the latest time that is believed
    results: Mapping[str, Result]  # by the name of each analysis that is on
    stale: dict[str, str]  # by the name of an analysis: why its result is behind `data`
    sources: Sources
    read_kept: Callable[[], WindowView]
    holds_all_baskets: bool  # none has left the horizon
    followed: FollowedScope | None = None  # what a level or slice shares with its later snapshots
    derived: Recent = field(default_factory=Recent, init=False)  # its levels and slices

    @property
    def kept(self) -> WindowView:
        """All baskets that are kept in full, also from before the window. The first call reads them from the log."""
        return self.read_kept()

    @property
    def kept_is_all(self) -> bool:
        """Whether those are all the baskets that there have been."""
        return self.holds_all_baskets and self.kept.baskets >= self.history.baskets

    def unmined(self) -> "Snapshot":
        """The baskets alone, with no results that could be behind them."""
        return replace(self, seq=self.data.seq, results={}, stale={})

    def result_of(self, analysis: type[Analysis[Found]]) -> Found | None:
        """None if the analysis is off."""
        return cast("Found | None", self.results.get(analysis.name))

    @property
    def catalog(self) -> Catalog:
        return self.data.catalog

    @property
    def history(self) -> HistoryView:
        return self.data.history

    @property
    def window(self) -> WindowView:
        return self.data.window

    @property
    def borders(self) -> Borders | None:
        return self.result_of(NdiAnalysis)

    @property
    def chuis(self) -> Chuis | None:
        return self.result_of(ChuiAnalysis)
