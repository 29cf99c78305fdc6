"""The batch log: recent batches in full, with their utilities, times and receipt ids.

An entry holds one or more batches with consecutive seqs. Entries are in the order of `position`, which is their
first seq, except that a replacement, or a delivery that was counted again, stands where the first one stood.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import sqlalchemy as sa

from basketd.ledger.records.entries import Entry
from basketd.numeric.arrays import Array, Int64s
from basketd.reading.parallel import in_parallel
from basketd.sales.baskets import Batches
from basketd.sales.batching import pack, select
from basketd_store import entries
from basketd_store.blobs import Blobs
from basketd_store.database import Database
from basketd_store.errors import naming_damage
from basketd_store.prepared import Prepared, among
from basketd_store.schema import log, log_blobs

PACKED_BASKETS = 2048  # smaller entries are packed together, up to about this size
WORTH_PACKING = 16  # entries
WORTH_THREADS = 10_000  # baskets. Fewer are decoded in the time that it takes to start them
PACKED_ENTRIES = 256  # at a time, so that no transaction holds pushes up

ENTRY = np.dtype([(column.name, "<i8") for column in log.columns])
_BLOBS = Blobs(log_blobs)
_INSERT = Prepared(log.insert())
_IN_ORDER = log.c.position, log.c.stands_for == sa.literal_column("0"), log.c.stands_for
_INDEX = Prepared(log.select().where(log.c.last_seq > sa.bindparam("after")).order_by(*_IN_ORDER))


class Place(NamedTuple):
    """Where a replacement stands. Empty deliveries share a position with the next, so the number settles ties."""

    position: int
    delivery: int  # the first that stood there


@dataclass(frozen=True)
class Encoded:
    """An entry that is ready to be written. Making it needs no connection."""

    row: dict[str, int]
    data: bytes

    @classmethod
    def of(cls, batches: Batches, place: Place | None = None) -> Self:
        seqs = batches.table["seq"]
        row = {
            "first_seq": int(seqs[0]),
            "last_seq": int(seqs[-1]),
            "position": place.position if place else int(seqs[0]),
            "stands_for": place.delivery if place else 0,
            "batches": len(seqs),
            "baskets": len(batches.baskets),
            "weight": batches.weight,
            "first_time": int(batches.table["first_time"].min()),
            "last_time": int(batches.table["last_time"].max()),
        }
        return cls(row, entries.encode(batches))


def weight(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.sum(log.c.weight))) or 0


def append(connection: sa.Connection, entry: Encoded) -> None:
    blob, pieces = _BLOBS.write(connection, entry.data)
    _INSERT.run(connection, {**entry.row, "blob": blob, "pieces": pieces})


def index(connection: sa.Connection, after: int = 0) -> Array:
    """The row of every entry that has a batch after this seq, in order."""
    return np.array(_INDEX.run(connection, {"after": int(after)}).fetchall(), ENTRY)


def read(connection: sa.Connection, entry: np.void) -> Batches:
    return _decode(entry, _sealed(connection, entry))


def read_all(connection: sa.Connection, chosen: Array) -> Iterator[Batches]:
    """The chosen entries in order, with small ones packed on the way."""
    runs = ([(entry, _sealed(connection, entry)) for entry in run] for run in _runs(chosen))
    each = in_parallel if chosen["baskets"].sum() > WORTH_THREADS else map
    return each(lambda run: pack([_decode(entry, sealed) for entry, sealed in run]), runs)


def _sealed(connection: sa.Connection, entry: np.void) -> bytes:
    return _BLOBS.read(connection, (int(entry["blob"]), int(entry["pieces"])))


def _decode(entry: np.void, sealed: bytes) -> Batches:
    with naming_damage(f"the log's entry for batches {entry['first_seq']} to {entry['last_seq']}"):
        return entries.decode(sealed)


def holding(connection: sa.Connection, seqs: Int64s) -> Array:
    """The rows of the entries that hold any of these batches, in order."""
    found = index(connection)
    ordered = np.sort(seqs)
    return found[ordered.searchsorted(found["first_seq"]) < ordered.searchsorted(found["last_seq"], "right")]


def remove(connection: sa.Connection, deliveries: Sequence[Entry]) -> None:
    """Take their batches out. No entry is left that spans a gap, or the position of one of them."""
    seqs = np.array([seq for each in deliveries for seq in range(each.first_seq, each.last_seq + 1)], np.int64)
    positions = [each.position for each in deliveries]
    for entry in holding(connection, np.append(seqs, positions)):
        own = np.arange(entry["first_seq"], entry["last_seq"] + 1)
        stays = ~np.isin(own, seqs)
        follows_room = np.isin(own, positions)
        if stays.all() and not follows_room[1:].any():
            continue
        batches = read(connection, entry) if stays.any() else None
        _delete(connection, entry[None])
        if batches is not None:
            runs = np.cumsum(~stays | follows_room)
            for run in np.unique(runs[stays]):
                append(connection, Encoded.of(select(batches, stays & (runs == run))))


def drop_before(connection: sa.Connection, seq: int) -> None:
    """`seq` is where an entry starts."""
    found = index(connection)
    _delete(connection, found[found["first_seq"] < seq])


def pack_small(database: Database, up_to: int) -> None:
    """Rewrite runs of small entries as one, up to this seq. Nothing else may remove entries meanwhile."""
    with database.reading() as connection:
        found = index(connection)
    for run in (run for run in _runs(found) if len(run) > 1 and run["last_seq"][-1] <= up_to):
        with database.reading() as connection:
            packed = Encoded.of(pack([read(connection, entry) for entry in run]))
        with database.writing() as connection:
            _delete(connection, run)
            append(connection, packed)


def _delete(connection: sa.Connection, chosen: Array) -> None:
    _BLOBS.delete(connection, chosen[["blob", "pieces"]].tolist())
    connection.execute(log.delete().where(log.c.first_seq.in_(among(chosen["first_seq"].tolist()))))


def _runs(chosen: Array) -> Iterator[Array]:
    """Every entry once: alone, or with enough neighbours to be worth packing."""
    for run in _packable(chosen):
        yield from [run] if len(run) >= WORTH_PACKING else run[:, None]


def _packable(chosen: Array) -> Iterator[Array]:
    """Neighbours that can be one entry: small, with consecutive seqs, and none of them a replacement."""
    in_place = chosen["stands_for"] == 0
    follows = [False, *(in_place[1:] & in_place[:-1] & (chosen["first_seq"][1:] == chosen["last_seq"][:-1] + 1))]
    start = total = 0
    for at, baskets in enumerate(chosen["baskets"].tolist()):
        if at > start and not (follows[at] and total + baskets <= PACKED_BASKETS and at - start < PACKED_ENTRIES):
            yield chosen[start:at]
            start = at
            total = 0
        total += baskets
    if len(chosen):
        yield chosen[start:]
