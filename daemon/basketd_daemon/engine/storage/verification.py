"""Compare results with those of a fresh run over the stored baskets."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypedDict

import numpy as np

from basketd.analysis.itemsets import Itemsets
from basketd.ledger.records import fingerprints
from basketd.numeric.budget import Budget
from basketd.stream.snapshot import Snapshot
from basketd_daemon.engine.shared.publisher import PublishedView
from basketd_daemon.engine.storage.loading import Loader
from basketd_store.database import Reader
from basketd_store.errors import Damaged

LISTED_IFS = 2_000_000  # a larger IFS is compared by its size


class Verdict(TypedDict):
    """Whether all is sound, and the sizes of the results that were `compared` at batch `seq`."""

    ok: bool
    seq: int | None
    problems: list[str]
    compared: dict[str, int]
    notes: list[str]


def verify(
    reader: Reader, damage: list[str], budget: Budget, live: Callable[[], PublishedView] | None = None
) -> Verdict:
    """Report the `damage`, and check the `live` results or else those that a daemon would start with."""
    report = Verdict(ok=False, seq=None, problems=list(damage), compared={}, notes=[])
    try:
        held, fresh = _both_snapshots(reader, budget, live)
    except Damaged as error:
        report["problems"].append(f"The stream cannot be loaded: {error}")
    except _Stale as stale:
        report["notes"].append(f"The results were not compared, because they are stale. {stale}")
    else:
        ours = _summary(held)
        theirs = _summary(fresh)
        report["seq"] = held.seq
        report["compared"] = {name: figures[0] for name, figures in ours.items()}
        report["problems"] += [
            f"{name} differs from a fresh run: it has {ours[name][0]:,}, and that has {figures[0]:,}"
            + (", but not the same ones" if figures[0] == ours[name][0] else "")
            for name, figures in theirs.items()
            if figures != ours[name]
        ]
    report["ok"] = not report["problems"]
    return report


class _Stale(Exception):
    pass


def _both_snapshots(
    reader: Reader, budget: Budget, live: Callable[[], PublishedView] | None
) -> tuple[Snapshot, Snapshot]:
    view = live() if live else None
    with reader.reading() as connection:
        loader = Loader(
            connection, lambda *_: budget.check(), reader.path.parent if live else None, view.seq if view else None
        )
        if view and (view.stale or not loader.reaches(view.generation)):
            raise _Stale(" ".join(view.reasons.values()) or "Try again.")
        held = view.snapshot if view else loader.load().stream.mine(budget)
        stream = loader.load(derived=False).stream
    fresh = stream.mine(budget)
    if reasons := held.stale | fresh.stale:
        raise _Stale(" ".join(reasons.values()))
    return held, fresh


def _summary(snapshot: Snapshot) -> dict[str, tuple[int, int]]:
    """A size and a fingerprint for each result. Codes differ between runs, so fingerprints go by ids."""
    hashes = fingerprints.of_ids(list(snapshot.catalog.ids))

    def of(itemsets: Itemsets) -> int:
        if not len(itemsets):
            return 0
        rows = fingerprints.combine(np.add.reduceat(hashes[itemsets.items], itemsets.offsets[:-1]), itemsets.support)
        return int((rows if itemsets.utility is None else fingerprints.combine(rows, itemsets.utility)).sum())

    summary = {"baskets": (snapshot.history.baskets, 0), "window": (snapshot.window.baskets, snapshot.window.utility)}
    if (borders := snapshot.borders) is not None:
        for name, size in borders.counts.items():
            summary[name] = size, 0 if name == "ifs" and size > LISTED_IFS else of(borders.listing(name))
    if snapshot.chuis is not None:
        summary["chui"] = snapshot.chuis.count, of(snapshot.chuis.unranked())
    return summary
