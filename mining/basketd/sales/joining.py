"""Baskets end to end, and baskets with only the texts that they use."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from basketd.numeric.arrays import Array, Bools, Int32s, Int64s, offsets_of, offsets_of_each
from basketd.sales.baskets import NO_LABEL, NO_TIME, Baskets, Labels, Quantities

if TYPE_CHECKING:
    import pyarrow as pa


def distinct(texts: list[str]) -> tuple[list[str], Int32s]:
    """Each text once, and where each of the given ones is among those."""
    places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
    return list(places), np.fromiter(map(places.__getitem__, texts), np.int32, len(texts))


class MergedTexts:
    """Several lists of texts as one, in which the first list's keep their positions."""

    def __init__(self, lists: Sequence[list[str]]) -> None:
        self.texts, self._positions = distinct(list(chain.from_iterable(lists)))
        self._starts = offsets_of_each(lists)[:-1]

    def recoded(self, codes: Array, sizes: Sequence[int]) -> Int32s:
        """`codes` are positions in the separate lists: the first `sizes[0]` in the first, and so on."""
        positions: Int64s = codes + np.repeat(self._starts, sizes)
        return self._positions[positions]


def joined_baskets(parts: Sequence[Baskets], ids: MergedTexts | None = None) -> Baskets:
    """One or more parts end to end. What only some of them have is unknown for the others."""
    ids = ids or MergedTexts([part.ids for part in parts])
    lines = [len(part.items) for part in parts]
    counts = [len(part) for part in parts]
    offsets = np.concatenate([[0], *(part.offsets[1:] for part in parts)], dtype=np.int64)
    offsets[1:] += np.repeat(offsets_of(np.array(lines))[:-1], counts)
    quantities = None
    if any(part.quantities is not None for part in parts):
        quantities = Quantities.joined([quantities_of(part) for part in parts])
    return Baskets(
        ids=ids.texts,
        offsets=offsets,
        items=ids.recoded(np.concatenate([part.items for part in parts]), lines),
        utilities=np.concatenate([part.utilities for part in parts]),
        times=joined_columns([part.times for part in parts], counts, NO_TIME),
        receipts=joined_texts([part.receipts for part in parts], counts),
        quantities=quantities,
        stores=joined_labels([part.stores for part in parts], counts),
        tills=joined_labels([part.tills for part in parts], counts),
        customers=joined_columns([part.customers for part in parts], counts, 0),
    )


def quantities_of(baskets: Baskets) -> Quantities:
    return Quantities(np.ones(len(baskets.items), np.int8)) if baskets.quantities is None else baskets.quantities


def joined_columns(columns: Sequence[Array | None], counts: Sequence[int], missing: int) -> Array | None:
    if all(column is None for column in columns):
        return None
    pairs = zip(columns, counts, strict=True)
    return np.concatenate([np.full(count, missing) if column is None else column for column, count in pairs])


def joined_texts(columns: Sequence[pa.Array | None], counts: Sequence[int]) -> pa.Array | None:
    if all(column is None for column in columns):
        return None
    import pyarrow as pa

    text = pa.string()
    filled = [pa.nulls(count, text) if each is None else each for each, count in zip(columns, counts, strict=True)]
    return pa.concat_arrays([column if column.type == text else column.cast(text) for column in filled])


def joined_labels(columns: Sequence[Labels | None], counts: Sequence[int]) -> Labels | None:
    codes = joined_columns([column.codes if column else None for column in columns], counts, NO_LABEL)
    if codes is None:
        return None
    merged = MergedTexts([["", *(column.texts if column else ())] for column in columns])  # "" stands for NO_LABEL
    return Labels(merged.texts[1:], merged.recoded(codes + 1, counts) - 1)


def joined_tables(tables: Sequence[Array], dtype: np.dtype[Any]) -> Array:
    """np.concatenate compares the fields of each pair of record arrays, which costs far more than the copying."""
    return np.frombuffer(bytearray().join([table.tobytes() for table in tables]), dtype)


def used_texts(texts: list[str], *codes: Array) -> tuple[list[str], Bools, Int32s]:
    """The texts that these codes use, which ones they are, and their new positions."""
    used = np.zeros(len(texts), np.bool_)
    for each in codes:
        used[each] = True
    return [texts[at] for at in np.flatnonzero(used).tolist()], used, np.cumsum(used, dtype=np.int32) - 1


def compacted(baskets: Baskets) -> Baskets:
    """The same baskets without unused ids."""
    ids, _, places = used_texts(baskets.ids, baskets.items)
    return replace(baskets, ids=ids, items=places[baskets.items])
