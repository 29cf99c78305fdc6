"""What queries see of the engine, and how they learn that it has moved on."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from basketd.snapshot import Snapshot


@dataclass(frozen=True)
class View:
    snapshot: Snapshot
    generation: int  # rises with each change of settings, retraction and replacement that the snapshot reflects
    seq: int  # every batch up to this one is reflected, unless `stale`
    reasons: dict[str, str] = field(default_factory=dict)  # why answers are stale: a sentence for each cause

    @property
    def stale(self) -> bool:
        return bool(self.reasons)
