"""Cut a delivery into batches, pack many batches together, and take some of them out again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from basketd.numeric.arrays import Array, Bools, Int32s, Int64s, offsets_of
from basketd.sales.baskets import BATCH, NAME_VOTE, NO_TIME, RETURN, Baskets, Batches, Delivery, Names
from basketd.settings.mining import DAY, HOUR, Mining

if TYPE_CHECKING:
    import pyarrow as pa

_PERIODS = {"day": DAY, "hour": HOUR, None: None}


def cut(delivery: Delivery, mining: Mining, *, first_seq: int, number: int, arrival: int) -> Batches:
    """A batch for each day or hour where the settings ask for it, oldest first, each cut again by --batch-size.

    Within a day or hour, baskets keep their order. `number` is the delivery's, and `arrival` the time of baskets
    that have none. A delivery without baskets makes no batch.
    """
    baskets, returns, count = delivery.baskets, delivery.returns, len(delivery.baskets)
    if not count:
        return Batches(np.zeros(0, BATCH), baskets, delivery.basis)
    first = last = arrival
    undated = count
    if baskets.times is not None:
        undated = int(np.count_nonzero(baskets.times == NO_TIME))
        times = _or_arrival(baskets.times, arrival)
        first, last = int(times.min()), int(times.max())
    grain = min(filter(None, (_PERIODS[mining.batch_by], mining.window.grain, mining.horizon.grain)), default=None)
    if grain and first // grain == last // grain:
        grain = None
    if not grain and count <= (mining.batch_size or count):
        table = np.array([(first_seq, number, count, len(returns), first, last, undated, arrival)], BATCH)
        return Batches(table, baskets, delivery.basis, delivery.names, returns)

    if baskets.times is None:
        times = np.full(count, arrival)
    edges = np.array([0, count])
    if grain:
        if (np.diff(times // grain) < 0).any():
            order = np.argsort(times // grain, kind="stable")
            baskets, times = baskets.take(order), times[order]
        edges = np.concatenate(([0], np.flatnonzero(np.diff(times // grain)) + 1, [count]))
    starts = _starts(edges, mining.batch_size or count)
    table = np.zeros(len(starts), BATCH)
    table["seq"] = first_seq + np.arange(len(starts))
    table["delivery"] = number
    table["baskets"] = np.diff(starts, append=count)
    table["first_time"] = np.minimum.reduceat(times, starts)
    table["last_time"] = np.maximum.reduceat(times, starts)
    table["arrival"] = arrival
    if undated:
        is_undated = np.ones(count, np.bool_) if baskets.times is None else baskets.times == NO_TIME
        table["undated"] = np.add.reduceat(is_undated, starts)
    owners = _owners(table, _or_arrival(returns["time"], arrival), grain)
    table["returns"] = np.bincount(owners, minlength=len(table))
    return Batches(table, baskets, delivery.basis, delivery.names, returns[np.argsort(owners, kind="stable")])


def _or_arrival(times: Int64s, arrival: int) -> Int64s:
    return np.where(times == NO_TIME, arrival, times)


def _starts(edges: Int64s, size: int) -> Int64s:
    """Where batches start when the baskets between each two edges are cut into pieces of `size`."""
    pieces = -(-np.diff(edges) // size)
    before = offsets_of(pieces)
    starts: Int64s = np.repeat(edges[:-1], pieces) + (np.arange(before[-1]) - np.repeat(before[:-1], pieces)) * size
    return starts


def _owners(table: Array, times: Int64s, grain: int | None) -> Int64s:
    """A return goes with the last batch that had begun by its time, or with the first of its own day or hour."""
    begun = table["first_time"].copy()
    if grain:
        opens_period = np.diff(begun // grain, prepend=begun[0] // grain - 1) > 0
        begun[opens_period] -= begun[opens_period] % grain
    return np.maximum(np.searchsorted(np.maximum.accumulate(begun), times, side="right") - 1, 0)


def pack(parts: Sequence[Batches]) -> Batches:
    """The batches of one or more parts, in order, over one list of ids. The parts are on one basis."""
    parts = [part for part in parts if len(part.table)] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    each = [part.baskets for part in parts]
    ids, merged = _distinct(list(chain.from_iterable(baskets.ids for baskets in each)))
    first_ids = offsets_of(np.array([len(baskets.ids) for baskets in each]))[:-1]

    def recoded(items: Array, sizes: Sequence[int]) -> Int32s:
        positions: Int64s = items + np.repeat(first_ids, sizes)
        return merged[positions]

    lines, counts = [len(baskets.items) for baskets in each], [len(baskets) for baskets in each]
    offsets = np.concatenate([[0], *(baskets.offsets[1:] for baskets in each)], dtype=np.int64)
    offsets[1:] += np.repeat(offsets_of(np.array(lines))[:-1], counts)
    items = recoded(np.concatenate([baskets.items for baskets in each]), lines)
    utilities = np.concatenate([baskets.utilities for baskets in each])
    returns = _joined([part.returns for part in parts], RETURN)
    returns["item"] = recoded(returns["item"], [len(part.returns) for part in parts])
    votes = _joined([part.names.votes for part in parts], NAME_VOTE)
    votes["item"] = recoded(votes["item"], [len(part.names.votes) for part in parts])
    return Batches(
        _joined([part.table for part in parts], BATCH),
        Baskets(ids, offsets, items, utilities, _joined_times(each), _joined_receipts(each)),
        parts[0].basis,
        _tallied(list(chain.from_iterable(part.names.texts for part in parts)), votes),
        returns,
        np.concatenate([part.withdrawn for part in parts]),
    )


def _distinct(texts: list[str]) -> tuple[list[str], Int32s]:
    """Each text once, and where each of the given ones is among those."""
    places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
    return list(places), np.fromiter(map(places.__getitem__, texts), np.int32, len(texts))


def _joined(tables: Sequence[Array], dtype: np.dtype[Any]) -> Array:
    """np.concatenate compares the fields of each pair of record arrays, which costs far more than the copying."""
    return np.frombuffer(bytearray().join([table.tobytes() for table in tables]), dtype)


def _joined_times(each: Sequence[Baskets]) -> Int64s | None:
    if all(baskets.times is None for baskets in each):
        return None
    return np.concatenate([np.full(len(one), NO_TIME) if one.times is None else one.times for one in each])


def _joined_receipts(each: Sequence[Baskets]) -> pa.Array | None:
    if all(baskets.receipts is None for baskets in each):
        return None
    import pyarrow as pa

    text = pa.string()
    columns = [pa.nulls(len(one), text) if one.receipts is None else one.receipts for one in each]
    return pa.concat_arrays([column if column.type == text else column.cast(text) for column in columns])


def _tallied(texts: list[str], votes: Array) -> Names:
    """One vote for each item and text."""
    distinct, places = _distinct(texts)
    pairs, pair_of = np.unique(votes["item"].astype(np.int64) << 32 | places, return_inverse=True)
    tally = np.zeros(len(pairs), NAME_VOTE)
    tally["item"] = pairs >> 32
    np.add.at(tally["lines"], pair_of, votes["lines"])
    return Names([distinct[place] for place in (pairs & 0xFFFFFFFF).tolist()], tally)


def select(batches: Batches, keep: Bools) -> Batches:
    """The batches whose rows of the table are marked, with only the ids and names that they use."""
    if keep.all():
        return batches
    table = batches.table
    baskets = batches.baskets.take(np.flatnonzero(np.repeat(keep, table["baskets"])))
    returns = batches.returns[np.repeat(keep, table["returns"])]
    used = np.zeros(len(baskets.ids), np.bool_)
    used[baskets.items] = used[returns["item"]] = True
    places = np.cumsum(used, dtype=np.int32) - 1
    returns["item"] = places[returns["item"]]
    named = np.flatnonzero(used[batches.names.votes["item"]])
    votes = batches.names.votes[named]
    votes["item"] = places[votes["item"]]
    return Batches(
        table[keep],
        replace(baskets, ids=[baskets.ids[at] for at in np.flatnonzero(used).tolist()], items=places[baskets.items]),
        batches.basis,
        Names([batches.names.texts[at] for at in named.tolist()], votes),
        returns,
        batches.withdrawn[np.isin(batches.withdrawn[:, 0], table["seq"][keep])],
    )
