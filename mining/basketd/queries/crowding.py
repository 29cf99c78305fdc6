"""Advice for a page on which one item crowds out the rest."""

import shlex

import numpy as np

from basketd.arrays import Array
from basketd.catalog import Catalog
from basketd.itemsets import Itemsets
from basketd.queries.answer import Head
from basketd.queries.lookup import label

ROWS_JUDGED = range(8, 100)  # enough rows, and the most that are looked at


def suggest_exclusion(head: Head, catalog: Catalog, shown: list[Itemsets], asked: Array, verb: str, noun: str) -> None:
    """Baskets cannot tell a best seller from a charge such as postage, so the advice that loses nothing comes first."""
    for itemsets in shown:
        rows = min(len(itemsets), ROWS_JUDGED.stop)
        counts = np.bincount(itemsets.items[: itemsets.offsets[rows]], minlength=len(catalog))
        counts[asked] = 0
        if rows >= ROWS_JUDGED.start and 2 * counts.max() > rows:
            code = min(np.flatnonzero(counts == counts.max()).tolist(), key=catalog.ids.__getitem__)
            head["suggested_exclusion"] = catalog.ids[code]
            word = shlex.quote(catalog.ids[code])
            head["notes"].append(
                f"{label(catalog, code)} {verb} {counts[code]} of these {rows} {noun}. `--without {word}` shows the "
                f"others. Only if it is not a real product, mine with `--exclude {word}`."
            )
            return
