"""Advice for a page on which one item crowds out the rest."""

from __future__ import annotations

import shlex
from typing import TYPE_CHECKING

import numpy as np

from basketd.analysis.charges import charges_by_figures, is_named_as_charge
from basketd.analysis.itemsets import Itemsets
from basketd.analysis.purchases import Purchases
from basketd.numeric.arrays import Array
from basketd.output.documents import AdvisedPage
from basketd.queries.parts.item_lookup import label

if TYPE_CHECKING:
    from basketd.stream.snapshot import Snapshot

ROWS_JUDGED = range(8, 100)  # enough rows, and the most that are looked at


def note_crowding(
    head: AdvisedPage, snapshot: Snapshot, shown: list[Itemsets], asked: Array, verb: str, noun: str
) -> None:
    """The advice that loses nothing comes first. An exclusion is suggested only for what may be a charge."""
    catalog = snapshot.catalog
    for itemsets in shown:
        rows = min(len(itemsets), ROWS_JUDGED.stop)
        counts = np.bincount(itemsets.items[: itemsets.offsets[rows]], minlength=len(catalog))
        counts[asked] = 0
        if rows >= ROWS_JUDGED.start and 2 * counts.max() > rows:
            code = min(np.flatnonzero(counts == counts.max()).tolist(), key=catalog.ids.__getitem__)
            word = shlex.quote(catalog.ids[code])
            note = f"{label(catalog, code)} {verb} {counts[code]} of these {rows} {noun}. "
            note += f"`--without {word}` shows the others."
            if _may_be_a_charge(snapshot, code):
                head["suggested_exclusion"] = catalog.ids[code]
                note += f" If it is a charge such as postage, and not a product, mine with `--exclude {word}`."
            head["notes"].append(note)
            return


def _may_be_a_charge(snapshot: Snapshot, code: int) -> bool:
    """By the signs that keep a charge out of `bundles`. Being seldom bought alone is none: so are bananas."""
    if is_named_as_charge(snapshot.catalog.plain_name(code)):
        return True
    purchases = Purchases.of(snapshot.window)
    return any(charges_by_figures(purchases, purchases.holders(np.array([code]))))
