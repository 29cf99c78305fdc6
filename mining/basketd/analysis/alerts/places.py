"""The detector's codes for stores and tills, with the latest sale of each."""

import json

import numpy as np

from basketd.analysis.alerts.findings import Subject
from basketd.analysis.alerts.order import no_latest
from basketd.limits import WATCHED_TILLS
from basketd.numeric.arrays import Array, Int32s, Record
from basketd.output.alerts import SalesAlert
from basketd.sales.baskets import Baskets, Labels


class Places:
    """A till is known by its store and its name. Code 0 is for baskets that name none, and for any past the limit."""

    def __init__(self) -> None:
        self.stores: list[str | None] = [None]
        self.tills: list[tuple[str | None, str | None]] = [(None, None)]
        self.store_latest = no_latest(1)
        self.till_latest = no_latest(1)
        self._store_codes: dict[str | None, int] = {None: 0}
        self._codes: dict[tuple[str | None, str | None], tuple[int, int]] = {(None, None): (0, 0)}

    def codes_of(self, baskets: Baskets) -> tuple[Int32s, Int32s]:
        """Each basket's store and till."""
        store_texts, store_positions = _with_none(baskets.stores, len(baskets))
        till_texts, till_positions = _with_none(baskets.tills, len(baskets))
        pairs = store_positions * len(till_texts) + till_positions
        is_one = pairs.min() == pairs.max()
        distinct, which = (pairs[:1], pairs - pairs[0]) if is_one else np.unique(pairs, return_inverse=True)
        named = (
            (store_texts[pair // len(till_texts)], till_texts[pair % len(till_texts)]) for pair in distinct.tolist()
        )
        stores, tills = np.array([self._codes.get(pair) or self._add(*pair) for pair in named], np.int32).T
        if len(self.tills) > len(self.till_latest):
            self.store_latest = np.concatenate(
                [self.store_latest, no_latest(len(self.stores) - len(self.store_latest))]
            )
            self.till_latest = np.concatenate([self.till_latest, no_latest(len(self.tills) - len(self.till_latest))])
        return stores[which], tills[which]

    def silent_store(self, code: int) -> Subject | None:
        return Subject(SalesAlert.SILENT_STORE, store=self.stores[code]) if code else None

    def silent_till(self, code: int) -> Subject | None:
        store, till = self.tills[code]
        return None if till is None else Subject(SalesAlert.SILENT_TILL, store=store, till=till)

    def export(self) -> Record:
        return {"tills": json.dumps(self.tills), "store_latest": self.store_latest, "till_latest": self.till_latest}

    def restore(self, record: Record) -> None:
        for store, till in json.loads(record["tills"])[1:]:
            self._add(store, till)
        self.store_latest = record["store_latest"]
        self.till_latest = record["till_latest"]

    def _add(self, store: str | None, till: str | None) -> tuple[int, int]:
        if len(self.tills) > WATCHED_TILLS:
            return self._store_codes.get(store, 0), 0
        if store not in self._store_codes:
            self._store_codes[store] = len(self.stores)
            self.stores.append(store)
        self._codes[store, till] = self._store_codes[store], len(self.tills)
        self.tills.append((store, till))
        return self._codes[store, till]


def _with_none(labels: Labels | None, count: int) -> tuple[list[str | None], Array]:
    """None and then the texts, and each basket's position in that list."""
    if labels is None:
        return [None], np.zeros(count, np.int64)
    return [None, *labels.texts], labels.codes.astype(np.int64) + 1
