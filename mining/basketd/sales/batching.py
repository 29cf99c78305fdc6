"""Cut a delivery into batches, pack many batches together, and take some of them out again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from basketd.numeric.arrays import Array, Bools, Int64s, offsets_of, places_in_rows
from basketd.sales.baskets import (
    AMENDMENT,
    BATCH,
    NAME_VOTE,
    NO_HOME,
    NO_LABEL,
    NO_TIME,
    RETURN,
    Amendments,
    Batches,
    Delivery,
    Labels,
    Names,
)
from basketd.sales.joining import (
    MergedTexts,
    compacted,
    joined_baskets,
    joined_labels,
    joined_tables,
    used_texts,
)
from basketd.settings.mining import PERIODS, Mining


def cut(delivery: Delivery, mining: Mining, *, first_seq: int, number: int, arrival: int, at_least: int = 0) -> Batches:
    """A batch for each day or hour where the settings ask for it, oldest first, each cut again by --batch-size.

    Within a day or hour, baskets keep their order. `number` is the delivery's, and `arrival` the time of baskets
    that have none. A delivery with neither baskets nor returns makes no batch, unless `at_least` is 1.
    """
    baskets = delivery.baskets
    count = len(baskets)
    first = last = arrival
    undated = count
    if count and baskets.times is not None:
        undated = int(np.count_nonzero(baskets.times == NO_TIME))
        times = or_arrival(baskets.times, arrival)
        first, last = int(times.min()), int(times.max())
    grain = grain_of(mining)
    if (not grain or first // grain == last // grain) and count <= (mining.batch_size or count):
        row = (first_seq, number, count, 0, first, last, undated, arrival)
        table = np.array([row] if count or len(delivery.returns) or at_least else [], BATCH)
    else:
        if baskets.times is None:
            times = np.full(count, arrival)
        if (order := order_in_batches(times, mining)) is not None:
            baskets = baskets.take(order)
            times = times[order]
        table = _table_of(times, grain, mining.batch_size or count)
        table["seq"] = first_seq + np.arange(len(table))
        table["delivery"] = number
        table["arrival"] = arrival
        if undated:
            is_undated = np.ones(count, np.bool_) if baskets.times is None else baskets.times == NO_TIME
            table["undated"] = np.add.reduceat(is_undated, offsets_of(table["baskets"])[:-1])
    batches = Batches(
        table, baskets, delivery.basis, delivery.names, categories=_covering(delivery.categories, baskets.ids)
    )
    if not len(delivery.returns):
        return batches
    returns = delivery.returns.copy()
    returns["home"] = homes(table, or_arrival(returns["time"], arrival), mining)
    returns["home"][returns["lines"] <= 0] = NO_HOME
    return with_returns(batches, returns, baskets.ids)


def grain_of(mining: Mining) -> int | None:
    return min(
        filter(None, (PERIODS.get(mining.batch_by or ""), mining.window.grain, mining.horizon.grain)), default=None
    )


def or_arrival(times: Int64s, arrival: int | Int64s) -> Int64s:
    return np.where(times == NO_TIME, arrival, times)


def order_in_batches(times: Int64s, mining: Mining) -> Int64s | None:
    """The order into which `cut` puts baskets with these times, or None if they are in it."""
    if (grain := grain_of(mining)) and (np.diff(times // grain) < 0).any():
        return np.argsort(times // grain, kind="stable")
    return None


def _table_of(times: Int64s, grain: int | None, size: int) -> Array:
    steps = np.flatnonzero(np.diff(times // grain)) + 1 if grain else np.zeros(0, np.int64)
    starts = batch_starts(np.concatenate(([0], steps, [len(times)])), size)
    table = np.zeros(len(starts), BATCH)
    table["baskets"] = np.diff(starts, append=len(times))
    table["first_time"] = np.minimum.reduceat(times, starts)
    table["last_time"] = np.maximum.reduceat(times, starts)
    return table


def batch_starts(edges: Int64s, size: int) -> Int64s:
    """Where batches start when the baskets between each two edges are cut into pieces of `size`."""
    pieces = -(-np.diff(edges) // size)
    return np.repeat(edges[:-1], pieces) + places_in_rows(pieces) * size


def homes(table: Array, times: Int64s, mining: Mining) -> Int64s:
    """The seq for a refund at each time: the last batch that had begun by then, or the first of its day or hour."""
    begun = table["first_time"].copy()
    if grain := grain_of(mining):
        opens_period = np.diff(begun // grain, prepend=begun[0] // grain - 1) > 0
        begun[opens_period] -= begun[opens_period] % grain
    seqs: Int64s = table["seq"][np.maximum(np.searchsorted(np.maximum.accumulate(begun), times, side="right") - 1, 0)]
    return seqs


def with_returns(batches: Batches, returns: Array, ids: list[str]) -> Batches:
    """One delivery's batches with these RETURN rows, whose items are positions in `ids`. Those begin with its own.

    A row goes with its home, or with the last batch if its home came with an earlier delivery.
    """
    table = batches.table.copy()
    owners = returns["home"] - table["seq"][0]
    owners[owners < 0] = len(table) - 1
    table["returns"] = np.bincount(owners, minlength=len(table))
    return replace(
        batches,
        table=table,
        baskets=replace(batches.baskets, ids=ids),
        returns=returns[np.argsort(owners, kind="stable")],
        categories=_covering(batches.categories, ids),
    )


def _covering(categories: dict[str, Labels], ids: list[str]) -> dict[str, Labels]:
    """Ids that the ledger added to a delivery's own have no category."""
    return {
        header: Labels(labels.texts, np.pad(labels.codes, (0, len(ids) - len(labels.codes)), constant_values=NO_LABEL))
        for header, labels in categories.items()
    }


def pack(parts: Sequence[Batches]) -> Batches:
    """The batches of one or more parts, in order, over one list of ids. Those with baskets are on one basis."""
    parts = [part for part in parts if len(part.table)] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    ids = MergedTexts([part.baskets.ids for part in parts])
    returns = joined_tables([part.returns for part in parts], RETURN)
    returns["item"] = ids.recoded(returns["item"], [len(part.returns) for part in parts])
    return Batches(
        table=joined_tables([part.table for part in parts], BATCH),
        baskets=joined_baskets([part.baskets for part in parts], ids),
        basis=next((part.basis for part in parts if len(part.baskets)), parts[0].basis),
        names=_packed_names(parts, ids),
        returns=returns,
        amendments=_packed_amendments([part.amendments for part in parts if part.amendments]),
        categories=_packed_categories(parts, ids),
    )


def _packed_names(parts: Sequence[Batches], ids: MergedTexts) -> Names:
    """Each vote stays its delivery's, so that a retraction can take its descriptions away."""
    texts = list(chain.from_iterable(part.names.texts for part in parts))
    if not texts:
        return Names()
    votes = joined_tables([part.names.votes for part in parts], NAME_VOTE)
    votes["item"] = ids.recoded(votes["item"], [len(part.names.votes) for part in parts])
    return Names(texts, votes, np.concatenate([_voters(part) for part in parts]))


def _voters(batches: Batches) -> Int64s:
    """The delivery that each vote came with, or 0 where format 1 has added up those of several."""
    if batches.names.deliveries is not None:
        return batches.names.deliveries
    first, last = batches.table["delivery"][[0, -1]]
    return np.full(len(batches.names.texts), first if first == last else 0, np.int64)


def _packed_amendments(parts: Sequence[Amendments]) -> Amendments | None:
    if not parts:
        return None
    table = joined_tables([part.table for part in parts], AMENDMENT)
    return Amendments(table, joined_baskets([part.lines for part in parts]))


def _packed_categories(parts: Sequence[Batches], ids: MergedTexts) -> dict[str, Labels]:
    """An item has the last category that a part gives it."""
    categories = {}
    for header in dict.fromkeys(header for part in parts for header in part.categories):
        sizes = [len(part.baskets.ids) for part in parts]
        items = ids.recoded(np.concatenate([np.arange(size) for size in sizes]), sizes)
        given = joined_labels([part.categories.get(header) for part in parts], sizes)
        assert given is not None
        labelled = given.codes != NO_LABEL
        codes = np.full(len(ids.texts), NO_LABEL, np.int32)
        codes[items[labelled]] = given.codes[labelled]
        categories[header] = Labels(given.texts, codes)
    return categories


def select(batches: Batches, keep: Bools) -> Batches:
    """The batches whose rows of the table are marked, with only the ids and names that they use."""
    if keep.all():
        return batches
    table = batches.table[keep]
    baskets = batches.baskets.take(np.flatnonzero(np.repeat(keep, batches.table["baskets"])))
    returns = batches.returns[np.repeat(keep, batches.table["returns"])]
    amendments = None
    if batches.amendments and len(rows := np.flatnonzero(np.isin(batches.amendments.table["seq"], table["seq"]))):
        amendments = Amendments(batches.amendments.table[rows], compacted(batches.amendments.lines.take(rows)))
    voters = _voters(batches)
    is_own_vote = np.isin(voters, table["delivery"])
    votes = batches.names.votes
    ids, used, places = used_texts(baskets.ids, baskets.items, returns["item"], votes["item"][is_own_vote])
    returns["item"] = places[returns["item"]]
    named = np.flatnonzero(is_own_vote | ((voters == 0) & used[votes["item"]]))
    votes = votes[named]
    votes["item"] = places[votes["item"]]
    return Batches(
        table=table,
        baskets=replace(baskets, ids=ids, items=places[baskets.items]),
        basis=batches.basis,
        names=Names([batches.names.texts[at] for at in named.tolist()], votes, voters[named]),
        returns=returns,
        amendments=amendments,
        categories={header: labels.take(used) for header, labels in batches.categories.items()},
    )
