"""What analyses and questions see of a dataset."""

from dataclasses import dataclass
from typing import NamedTuple

from basketd.dataset.catalog import Catalog
from basketd.dataset.history import HistoryChange, HistoryView
from basketd.dataset.window import WindowChanges, WindowView


@dataclass(frozen=True, eq=False)
class DatasetView:
    """The dataset at one moment. It never changes, so any thread may read it while batches go on arriving."""

    seq: int  # the last batch in it
    catalog: Catalog
    history: HistoryView
    window: WindowView


class DatasetChanges(NamedTuple):
    """How a view differs from the one that the analyses were shown before it."""

    history: list[HistoryChange]  # in order; empty for the first view, as nothing has been mined then
    window: WindowChanges | None  # None if too much changed to remember
