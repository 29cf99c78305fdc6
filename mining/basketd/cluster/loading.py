"""Having the workers read an archive, and working out what one process would: its catalog and its batches."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from distributed import Future

from basketd import limits
from basketd.archive.current import CurrentFile, basis_of, chain_of, current_files
from basketd.archive.folders import Archive
from basketd.archive.rows import Sales
from basketd.cluster.clock import Clock
from basketd.cluster.shards import Placing, Shard, outline_of, read_shard
from basketd.cluster.workers import Workers
from basketd.dataset.catalog import Catalog, Coding
from basketd.dataset.growing_catalog import GrowingCatalog
from basketd.errors import ArchiveUnreachable, BadArchive, TooLarge
from basketd.numeric.arrays import Array, Bools, Int64s, offsets_of
from basketd.output.chain import Chain
from basketd.sales import money
from basketd.sales.baskets import BATCH, NO_HOME, NO_LABEL, Basis, Batches, Labels
from basketd.sales.batching import batch_starts, cut, grain_of, homes
from basketd.settings.mining import Mining

SHARD_LINES = 1 << 22  # at most
BYTES_A_LINE = 512  # of a worker's memory, for each line of a shard. Reading one takes about a quarter of that
SHARDS_A_WORKER = 3  # at least, so that they end at about the same time
OUTLINES_AT_ONCE = 16


@dataclass(frozen=True, eq=False)
class SpreadChain:
    """An archive whose baskets lie on the workers."""

    workers: Workers
    shards: list[Future]
    placings: list[Future]  # one for each shard
    shops: Chain  # how far each has come
    basis: Basis
    catalog: Catalog
    stores: Labels | None  # only their texts count
    tills: Labels | None
    has_customers: bool
    table: Array  # BATCH rows, with their times to the minute
    returns: Array  # RETURN rows


class Size(NamedTuple):
    baskets: int
    weight: int


def load(workers: Workers, address: str, mining: Mining, columns: Sequence[str], arrival: int) -> SpreadChain:
    """`columns` are those of the archive that the questions need beside items, amounts and times."""
    files, basis = _list_files(workers, address)
    shards = workers.start(read_shard, _in_shards(files, workers), address=address, columns=columns)
    outlines = workers.start(_outline, shards)
    times = workers.start(_sorted_times, shards) if grain_of(mining) or mining.batch_size else None
    shops = chain_of(Archive(address), files)
    sizes = workers.each("Reading the archive", _size, shards)
    _check_limits(sizes)

    groups = [outlines[first : first + OUTLINES_AT_ONCE] for first in range(0, len(outlines), OUTLINES_AT_ONCE)]
    [outline] = workers.each("Listing the products", outline_of, [workers.start(outline_of, groups)])
    delivered = cut(outline.as_delivery(basis), mining, first_seq=1, number=1, arrival=arrival, at_least=1)
    catalog = _catalog_of(delivered, mining)

    counts = np.array([size.baskets for size in sizes])
    table, starts = _batches(counts, Clock(workers, times) if times and counts.any() else None, mining)
    table["arrival"] = arrival
    returns = delivered.returns.copy()
    has_home = returns["home"] != NO_HOME
    returns["home"][has_home] = homes(table, returns["time"][has_home], mining)
    stores = outline.baskets.stores
    tills = outline.baskets.tills
    names = {"ids": catalog.ids, "stores": stores.texts if stores else [], "tills": tills.texts if tills else []}
    places = {kind: {text: place for place, text in enumerate(texts)} for kind, texts in names.items()}
    placings = workers.start(_placing, outlines, list(starts), excluded=catalog.excluded, **places)
    return SpreadChain(
        workers=workers,
        shards=shards,
        placings=placings,
        shops=shops,
        basis=basis,
        catalog=catalog,
        stores=stores,
        tills=tills,
        has_customers=outline.baskets.customers is not None,
        table=table,
        returns=returns,
    )


def _list_files(workers: Workers, address: str) -> tuple[list[CurrentFile], Basis]:
    archive = Archive(address)
    stores = [shop.store for shop in archive.shops()]
    size = max(1, -(-len(stores) // (SHARDS_A_WORKER * workers.count)))
    groups = [stores[first : first + size] for first in range(0, len(stores), size)]
    listed = workers.each("Listing the archive", _files_of, groups, address=address)
    by_shop = [files for group in listed for files in group if files]
    if not by_shop:
        raise BadArchive(f"{archive.name} holds no shop's sales. `basketd sync` puts them there.")
    return [file for files in by_shop for file in files], basis_of(files[-1].footer for files in by_shop)


def _files_of(stores: list[str], *, address: str) -> list[list[CurrentFile]]:
    """A shop that the worker cannot see must not pass for one that has no sales."""
    archive = Archive(address)
    if unseen := set(stores) - {shop.store for shop in archive.shops()}:
        raise ArchiveUnreachable(
            f"A worker cannot see {archive.shop(min(unseen)).name}. Mount the archive on each one."
        )
    return [current_files(archive.shop(store)) for store in stores]


def _in_shards(files: list[CurrentFile], workers: Workers) -> list[list[CurrentFile]]:
    """Runs of files with about as many lines each."""
    offsets = offsets_of(np.array([file.lines for file in files]))
    lines = min(SHARD_LINES, workers.memory // BYTES_A_LINE)
    count = max(SHARDS_A_WORKER * workers.count, -(-int(offsets[-1]) // lines))
    edges = {0, *offsets.searchsorted(np.linspace(0, offsets[-1], count, endpoint=False)).tolist(), len(files)}
    return [files[first:end] for first, end in pairwise(sorted(edges))]


def _outline(shard: Shard) -> Sales:
    return shard.outline


def _size(shard: Shard) -> Size:
    return Size(len(shard.sizes.steps), shard.weight)


def _sorted_times(shard: Shard) -> Int64s:
    return np.sort(shard.times.widened())


def _check_limits(sizes: list[Size]) -> None:
    if sum(size.baskets for size in sizes) > limits.HISTORY_BASKETS:
        raise TooLarge(f"The archive has more than {limits.HISTORY_BASKETS:,} baskets. Mine a copy with fewer shops.")
    if sum(size.weight for size in sizes) > limits.TOTAL_UTILITY:
        most = money.to_decimal(limits.TOTAL_UTILITY)
        raise TooLarge(f"The archive's amounts add up to more than {most:,.0f}. Check its prices.")


def _catalog_of(batches: Batches, mining: Mining) -> Catalog:
    """Its codes are the positions of the batches' ids."""
    catalog = GrowingCatalog(mining.exclude)
    catalog.describe(batches, catalog.encode(batches.baskets.ids).codes)
    return catalog.view()


def _batches(counts: Int64s, clock: Clock | None, mining: Mining) -> tuple[Array, Array]:
    """The batches that `cut` would make, and for each shard where they start in it. Without a clock there is one."""
    total = int(counts.sum())
    if clock is None:
        table = np.zeros(1, BATCH)
        table["baskets"] = total
        starts = np.column_stack([np.zeros_like(counts), counts])
    else:
        minutes = clock.minutes
        grain = grain_of(mining)
        periods = minutes.times // grain if grain else np.zeros_like(minutes.times)
        edges = np.append(minutes.offsets[np.unique(periods, return_index=True)[1]], total)
        positions = np.append(batch_starts(edges, mining.batch_size or total), total)
        table = np.zeros(len(positions) - 1, BATCH)
        table["baskets"] = np.diff(positions)
        table["first_time"] = (clock.times_at if mining.batch_size else minutes.time_at)(positions[:-1])
        table["last_time"] = minutes.time_at(positions[1:] - 1)
        starts = clock.share_out(positions)
    table["seq"] = np.arange(len(table)) + 1
    table["delivery"] = 1
    return table, starts


def _placing(
    outline: Sales,
    starts: Int64s,
    *,
    ids: dict[str, int],
    excluded: Bools,
    stores: dict[str, int],
    tills: dict[str, int],
) -> Placing:
    """An id that the catalog lacks is in no basket."""

    def of_chain(own: Labels | None, places: dict[str, int]) -> Labels:
        return Labels(list(places), np.array([*map(places.get, own.texts if own else ()), NO_LABEL], np.int32))

    baskets = outline.baskets
    codes = np.array([ids.get(item, -1) for item in baskets.ids], np.int32)
    coding = Coding(codes.clip(0), np.append(excluded, True)[codes], max(1, len(ids)))
    return Placing(coding, of_chain(baskets.stores, stores), of_chain(baskets.tills, tills), starts)
