"""Reads each batch once, in order, and says which causes for an alert have begun or ended."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from basketd.analysis.alerts.arrivals import Arrivals
from basketd.analysis.alerts.causes import Cause, Causes
from basketd.analysis.alerts.findings import EARLIEST_REAL_TIME, WEEK, News, is_another_week, made_up_times
from basketd.analysis.alerts.order import Sales, mark_news
from basketd.analysis.alerts.places import Places
from basketd.analysis.alerts.popularity import Popularity
from basketd.analysis.alerts.rhythms import SilenceWatch
from basketd.analysis.alerts.shares import ShareWatch, baskets_between_fits
from basketd.limits import WATCHED_PRODUCTS, WATCHED_PRODUCTS_IN_STORES, WATCHED_STORES
from basketd.numeric.arrays import Array, Bools, Int64s, Record, by_value, offsets_of
from basketd.sales.baskets import NO_TIME, Batches

VERSION = 1  # of the exported state
FEWEST_FOR_A_STORE = 200  # baskets in a week, for a watch of its own
LEAST_ROOM = 64  # products watched in a store, however many stores there are
LONGEST_RUN = 32  # baskets in a row from one store that count for the chain, so that no one shelf speaks for all

Steps = Iterator[list[News]]
"""Work that can be interrupted: each step is that of one watch, and gives its news."""


class Change(NamedTuple):
    """A cause that has begun or is over, with the batch and the delivery that showed it."""

    seq: int
    delivery: int
    cause: Cause


@dataclass
class Counters:
    baskets: int = 0  # that were news
    undated: int = 0
    is_dated: bool = False
    next_review: int = 0  # baskets
    review_week: int = 0  # that of the basket at the last review
    week: int = 0
    is_chain: bool = False
    last_store: int | None = None
    run: int = 0  # baskets in a row from that store


class Detector:
    """Its findings depend on the deliveries and their order, and not on how they are cut or packed into calls.

    Now and then it *reviews* what it watches and what is usual. That happens at baskets that are fixed by their count
    and times, so a call is split into stretches there.
    """

    def __init__(self) -> None:
        self.causes = Causes()
        self.arrivals = Arrivals()
        self.chosen: tuple[tuple[str, ...], ...] = ()  # the operator's sets
        self._counters = Counters()
        self._popularity = Popularity()
        self._places = Places()
        self._all_stores = ShareWatch(self._popularity, None)
        self._by_store: dict[int, ShareWatch] = {}
        self._store_baskets = np.zeros(1, np.int64)  # this week
        self._till_times = np.zeros(1, np.int64)  # of each one's last basket that was news
        self._stores = SilenceWatch(self._places.silent_store)
        self._tills = SilenceWatch(self._places.silent_till)

    @property
    def judged(self) -> int:
        """How many products and bundles are known well enough to raise an alert."""
        return max(watch.judged for watch in self._share_watches())

    def choose(self, sets: tuple[tuple[str, ...], ...]) -> None:
        """Watch these sets too, from the next basket on."""
        if sets != self.chosen:
            self.chosen = sets
            self._counters.next_review = 0

    def add(
        self,
        batches: Batches,
        is_ignored: Callable[[tuple[str, ...]], bool] = lambda _: False,
        between_steps: Callable[[], None] = lambda: None,
    ) -> list[Change]:
        """Findings about ignored items make no cause. Amendments are corrections to old sales, and not read."""
        table = batches.table
        if not len(batches.baskets):
            return []
        self._note_arrivals(batches)
        sales, order = self._sales_of(batches)
        places = self._places
        is_news = mark_news(places.store_latest, sales.stores, sales, order)
        news: list[News] = []
        for step in self._watch_shares(sales, order, np.flatnonzero(is_news)):
            news += step
            between_steps()
        news += self._watch_places(sales, order, is_news)
        ends = np.cumsum(table["baskets"])
        changes = []
        for position, finding in sorted(news, key=lambda each: each.position):
            between_steps()
            if (finding.outcome or not is_ignored(finding.subject.items)) and (cause := self.causes.take(finding)):
                batch = table[ends.searchsorted(order[position], "right")]
                changes.append(Change(int(batch["seq"]), int(batch["delivery"]), cause))
        return changes

    def open_causes(self) -> list[Cause]:
        """With their latest figures."""
        if self.causes.open:
            watches: list[ShareWatch | SilenceWatch] = [*self._share_watches(), self._stores, self._tills]
            self.causes.update(chain.from_iterable(watch.open_findings() for watch in watches))
        return list(self.causes.open.values())

    def export(self) -> Record:
        record: Record = {
            "version": VERSION,
            "counters": json.dumps(asdict(self._counters)),
            "chosen": json.dumps(self.chosen),
            "causes": self.causes.export(),
            "watched_stores": json.dumps(list(self._by_store)),
            "store_baskets": self._store_baskets,
            "till_times": self._till_times,
        }
        for prefix, part in self._parts().items():
            record |= {f"{prefix}/{name}": value for name, value in part.export().items()}
        return record

    @classmethod
    def restored(cls, record: Record) -> Detector:
        by_part: dict[str, Record] = {}
        for path, value in record.items():
            prefix, _, name = path.rpartition("/")
            by_part.setdefault(prefix, {})[name] = value
        detector = cls()
        detector._counters = Counters(**json.loads(record["counters"]))
        detector.chosen = tuple(map(tuple, json.loads(record["chosen"])))
        detector.causes.restore(record["causes"])
        detector._store_baskets = record["store_baskets"]
        detector._till_times = record["till_times"]
        detector._places.restore(by_part.pop("places"))
        for store in json.loads(record["watched_stores"]):
            detector._by_store[store] = ShareWatch(detector._popularity, detector._places.stores[store])
        for prefix, part in detector._parts().items():
            if prefix in by_part:
                part.restore(by_part[prefix])
        return detector

    def _parts(self) -> dict[str, Arrivals | Popularity | Places | ShareWatch | SilenceWatch]:
        return {
            "arrivals": self.arrivals,
            "popularity": self._popularity,
            "places": self._places,
            "stores": self._stores,
            "tills": self._tills,
            "shares": self._all_stores,
            **{f"shares/{store}": watch for store, watch in self._by_store.items()},
        }

    def _share_watches(self) -> list[ShareWatch]:
        return [self._all_stores, *self._by_store.values()]

    def _note_arrivals(self, batches: Batches) -> None:
        table = batches.table[batches.table["baskets"] > 0]
        first_lines = batches.baskets.offsets[offsets_of(table["baskets"])[:-1]]
        utilities = np.add.reduceat(batches.baskets.utilities, first_lines)
        for arrival in zip(table["arrival"].tolist(), table["baskets"].tolist(), utilities.tolist(), strict=True):
            self.arrivals.add(*arrival)

    def _sales_of(self, batches: Batches) -> tuple[Sales, Int64s]:
        """The baskets in the detector's codes, and the order in which to take them: by time within each delivery."""
        baskets = batches.baskets
        if self._popularity.is_crowded:
            self._popularity.drop_unsold(
                np.concatenate([each.subjects.members.ravel() for each in self._share_watches()])
            )
        stores, tills = self._places.codes_of(baskets)
        self._make_room()
        times, order = self._in_order(baskets.times, np.repeat(batches.table["delivery"], batches.table["baskets"]))
        sales = Sales(
            offsets=np.require(baskets.offsets, np.int64, ["C", "W"]),  # one type of array, so one compiled kernel
            items=self._popularity.codes_of(baskets.ids)[baskets.items],
            utilities=np.require(baskets.utilities, np.int64, ["C", "W"]),
            times=times,
            arrivals=np.repeat(batches.table["arrival"], batches.table["baskets"]),
            stores=stores,
            tills=tills,
        )
        return sales, order

    def _make_room(self) -> None:
        tills = len(self._places.tills)
        if tills > len(self._till_times):
            self._till_times = np.pad(self._till_times, (0, tills - len(self._till_times)))
            self._store_baskets = np.pad(self._store_baskets, (0, len(self._places.stores) - len(self._store_baskets)))
        self._stores.make_room(len(self._places.stores))
        self._tills.make_room(tills)

    def _in_order(self, own_times: Int64s | None, deliveries: Int64s) -> tuple[Int64s, Int64s]:
        """Undated baskets are taken as they come, with made-up times, but only until the first dated one."""
        counters = self._counters
        times = np.full(len(deliveries), NO_TIME) if own_times is None else own_times.copy()
        is_sorted = ((times[1:] >= times[:-1]) | (deliveries[1:] != deliveries[:-1])).all()
        order = np.arange(len(times)) if is_sorted else np.lexsort((times, deliveries))
        is_dated = times[order] != NO_TIME
        undated = 0 if counters.is_dated else int(is_dated.argmax()) if is_dated.any() else len(times)
        times[order[:undated]] = made_up_times(counters.undated + np.arange(undated))
        is_dated[:undated] = True
        counters.undated += undated
        counters.is_dated |= undated < len(times)
        return times, order[is_dated]

    def _watch_places(self, sales: Sales, order: Int64s, is_news: Bools) -> Iterator[News]:
        """A till's file is a sign of life even where another till's has come first."""
        is_dated = sales.times[order] >= EARLIEST_REAL_TIME
        from_stores = np.flatnonzero(is_news & is_dated)
        one_group = np.zeros_like(sales.stores)
        yield from self._stores.add(sales, sales.stores, one_group, order[from_stores], from_stores)
        is_from_till = mark_news(self._places.till_latest, sales.tills, sales, order) & is_dated
        from_tills = np.flatnonzero(is_from_till & (sales.tills[order] > 0))
        yield from self._tills.add(sales, sales.tills, sales.stores, order[from_tills], from_tills)

    def _watch_shares(self, sales: Sales, order: Int64s, positions: Int64s) -> Steps:
        counters = self._counters
        baskets = order[positions]
        weeks = sales.times[baskets] // WEEK
        stores = sales.stores[baskets]
        start = 0
        while start < len(baskets):
            ahead = slice(start, start + max(counters.next_review - counters.baskets, 0))
            is_review = weeks[ahead] > counters.review_week
            if not counters.is_chain:
                is_review |= stores[ahead] != counters.last_store
            stop = start + (int(is_review.argmax()) if is_review.any() else len(is_review))
            if stop > start:
                yield from self._watch_stretch(sales, baskets[start:stop], positions[start:stop])
            else:
                yield from self._review(int(sales.times[baskets[start]]), int(stores[start]), int(positions[start]))
            start = stop

    def _watch_stretch(self, sales: Sales, baskets: Int64s, positions: Int64s) -> Steps:
        stores = sales.stores[baskets]
        tills = sales.tills[baskets]

        def till_seen(till: int, position: int) -> int:
            earlier = baskets[(tills == till) & (positions < position)]
            return int(sales.times[earlier[-1]] if len(earlier) else self._till_times[till])

        counted = self._counted_for_all(stores)
        yield list(self._all_stores.add(sales, baskets[counted], positions[counted], till_seen))
        if self._by_store:
            for store, own in by_value(stores):
                if watch := self._by_store.get(store):
                    yield list(watch.add(sales, baskets[own], positions[own], till_seen))
        self._popularity.count(sales, baskets)
        self._till_times[tills] = sales.times[baskets]
        self._store_baskets += np.bincount(stores, minlength=len(self._store_baskets))
        self._counters.baskets += len(baskets)

    def _counted_for_all(self, stores: Array) -> Array | slice:
        counters = self._counters
        if not counters.is_chain:
            return slice(None)
        at = np.arange(len(stores))
        is_first = stores != np.concatenate([[counters.last_store], stores[:-1]])
        run = at + 1 - np.maximum.accumulate(np.where(is_first, at, -counters.run))
        counters.last_store = int(stores[-1])
        counters.run = int(run[-1])
        return np.flatnonzero(run <= LONGEST_RUN)

    def _review(self, now: int, store: int, position: int) -> Steps:
        """Before a basket of this time and store."""
        counters = self._counters
        is_new_week = is_another_week(now // WEEK, counters.week)
        if is_new_week:
            counters.week = now // WEEK
            self._popularity.begin_week()
        counters.review_week = now // WEEK
        counters.next_review = counters.baskets + baskets_between_fits(counters.baskets)
        self._add_store_watches(store)
        if is_new_week:
            self._store_baskets[:] = 0
        chosen = {tuple(sorted(self._popularity.codes_of(list(items)).tolist())) for items in self.chosen}
        in_a_store = min(max(WATCHED_PRODUCTS_IN_STORES // max(len(self._by_store), 1), LEAST_ROOM), WATCHED_PRODUCTS)
        for watch in self._share_watches():
            is_for_all = watch is self._all_stores
            if is_for_all or is_new_week or watch.is_due:
                findings = watch.review(now, is_new_week, chosen, WATCHED_PRODUCTS if is_for_all else in_a_store)
                yield [News(position, finding) for finding in findings]

    def _add_store_watches(self, store: int) -> None:
        counters = self._counters
        names = self._places.stores
        if counters.last_store is None:
            counters.last_store = store
        if not counters.is_chain and store != counters.last_store:
            counters.is_chain = True
            if counters.baskets >= FEWEST_FOR_A_STORE:
                self._by_store[counters.last_store] = self._all_stores.copy_for(names[counters.last_store])
        if counters.is_chain:
            busy = set(np.flatnonzero(self._store_baskets >= FEWEST_FOR_A_STORE).tolist()) - self._by_store.keys()
            for code in sorted(busy, key=lambda code: names[code] or "")[: WATCHED_STORES - len(self._by_store)]:
                self._by_store[code] = ShareWatch(self._popularity, names[code])
