"""What a stream needs of an analysis.

To add one, subclass `Analysis` in a folder of its own, and list the class in `basketd.stream.analyses`. Only `mine`
and `empty` must be written. The other methods make it incremental, and let it start without mining. A question
that reads its result must have its `name` among the question's `needs`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, Generic, Protocol, TypeVar

import numpy as np

from basketd.dataset.view import DatasetChanges, DatasetView
from basketd.numeric.arrays import Array, Record
from basketd.numeric.budget import Budget
from basketd.settings.mining import Mining


class Result(Protocol):
    """What an analysis found. It never changes, since snapshots hand it to other threads."""

    @property
    def seq(self) -> int:
        """The last batch that it reflects."""


Found = TypeVar("Found", bound=Result)


class Analysis(ABC, Generic[Found]):
    """Something that is mined from a dataset and kept up to date. The stream's thread makes every call."""

    name: ClassVar[str]  # its key in snapshots and checkpoints
    purpose: ClassVar[str]  # completes "To find ...", in a message

    def __init__(self, mining: Mining) -> None:
        self.mining = mining

    @property
    def is_on(self) -> bool:
        """Whether the settings ask for it."""
        return True

    @property
    def codes(self) -> Array:
        """Items that its state refers to. Their codes are not given to others, even if no stored basket has them."""
        return np.zeros(0, np.int32)

    @property
    def may_be_large(self) -> bool:
        """Whether the settings leave the size of its result open, as a fixed threshold does."""
        return False

    def keep_small(self) -> None:
        """Before the first `mine`: raise the threshold wherever the result would be too large to find quickly.

        A threshold that suits a shop's products may be far too low for their groups, or for a few of its baskets.
        """
        return

    @abstractmethod
    def empty(self, data: DatasetView) -> Found:
        """The result that is shown until it has mined."""

    def absorb(self, data: DatasetView, changes: DatasetChanges, threads: int | None) -> None:
        """Take note of the baskets that came and left. This is quick, and cannot be cancelled."""
        return

    @abstractmethod
    def mine(self, data: DatasetView, budget: Budget) -> Found:
        """After raising Cancelled it is called again. After OverBudget, a new instance takes over."""

    def advise(self, data: DatasetView, budget: Budget) -> str:
        """After a search was over budget: a sentence on the settings under which it would fit."""
        return "Try a shorter --window."

    def export(self, result: Found, *, stale: bool) -> dict[str, Record]:
        """Its state and its last result, as parts of a checkpoint. Their names must differ from other analyses'."""
        return {}

    def restore(self, parts: Mapping[str, Record], data: DatasetView, *, stale: bool) -> Found | None:
        """Take up the exported state, and return the exported result. None if it must be mined again."""
        return None
