"""Checkpoints. The last two are kept, and they share whatever they can.

A history segment is written once. Every other record is a chain: written whole, then as differences.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypedDict

import numpy as np
import sqlalchemy as sa

from basketd.numeric.arrays import Record
from basketd.output.text import counted
from basketd_store import records
from basketd_store.blobs import Blobs, pieces_of
from basketd_store.database import Database
from basketd_store.errors import Damaged, StorageFailed, naming_damage
from basketd_store.schema import checkpoint_blobs, checkpoints

LONGEST_CHAIN = 16  # bounds the time to load one
_BLOBS = Blobs(checkpoint_blobs)
_DELETED_AT_ONCE = 16

Link = tuple[int, int, int]  # a blob's first row, its number of rows, and its bytes


@dataclass(frozen=True)
class Manifest:
    """What one checkpoint is of, and which blobs hold its parts."""

    number: int
    seq: int
    generation: int
    mining: dict[str, Any]
    time: int
    needs_from: int  # the first seq that loading it reads from the log
    chains: dict[str, list[Link]] = field(default_factory=dict)
    segments: dict[str, Link] = field(default_factory=dict)  # a key names content that never changes


def numbers(connection: sa.Connection) -> list[int]:
    """Newest first."""
    return list(connection.scalars(sa.select(checkpoints.c.number).order_by(checkpoints.c.number.desc())))


def read_manifest(connection: sa.Connection, number: int) -> Manifest:
    sealed = connection.execute(sa.select(checkpoints.c.manifest).where(checkpoints.c.number == number)).scalar_one()
    with naming_damage(f"the manifest of checkpoint {number}"):
        return Manifest(**records.unseal(sealed))


def read_chain(connection: sa.Connection, manifest: Manifest, name: str) -> Record:
    return _read(connection, manifest.chains[name], f"the {name} part of checkpoint {manifest.number}")


@dataclass(eq=False)
class Segments(Mapping[str, Record]):
    """A checkpoint's history, read as it is asked for, so that it is never all in memory."""

    connection: sa.Connection
    manifest: Manifest

    def __len__(self) -> int:
        return len(self.manifest.segments)

    def __iter__(self) -> Iterator[str]:
        return iter(self.manifest.segments)

    def __getitem__(self, key: str) -> Record:
        what = f"history segment {key} of checkpoint {self.manifest.number}"
        return _read(self.connection, [self.manifest.segments[key]], what)


def _read(connection: sa.Connection, chain: list[Link], what: str) -> Record:
    record: Record = {}
    with naming_damage(what):
        for link in chain:
            record = records.decode(_BLOBS.read(connection, link[:2]), record)
    return record


class StoredArray(TypedDict):
    name: str
    dtype: str
    shape: list[int]


class CheckpointPart(TypedDict):
    name: str
    kind: str
    bytes: int
    arrays: list[StoredArray]


class CheckpointContents(TypedDict):
    """`version` is that of its format, and `time` is in seconds since 1970."""

    seq: int
    generation: int
    time: float
    version: int
    settings: dict[str, str | list[str]]
    parts: list[CheckpointPart]


def describe(connection: sa.Connection, number: int) -> CheckpointContents:
    """A checkpoint's contents, for people. History is one line, however many segments it has."""
    manifest = read_manifest(connection, number)
    parts: list[CheckpointPart] = [
        {
            "name": name,
            "kind": "whole + " + counted(len(chain) - 1, "difference") if len(chain) > 1 else "whole",
            "bytes": sum(link[2] for link in chain),
            "arrays": [
                {"name": key, "dtype": "record" if value.dtype.names else value.dtype.name, "shape": list(value.shape)}
                for key, value in read_chain(connection, manifest, name).items()
                if isinstance(value, np.ndarray)
            ],
        }
        for name, chain in manifest.chains.items()
    ]
    size = sum(link[2] for link in manifest.segments.values())
    parts.append({"name": "history", "kind": counted(len(manifest.segments), "segment"), "bytes": size, "arrays": []})
    return CheckpointContents(
        seq=manifest.seq,
        generation=manifest.generation,
        time=manifest.time,
        version=records.VERSION,
        settings=manifest.mining,
        parts=parts,
    )


@dataclass
class Draft:
    """A checkpoint that is being written, in short transactions so that pushes go on. Nothing counts until `commit`.

    Only one may exist at a time, which keeps each blob's rows consecutive.
    """

    database: Database
    manifest: Manifest
    previous: Manifest | None
    written: int = 0  # bytes

    def add_segment(self, key: str, record: Record) -> None:
        known = self.previous.segments.get(key) if self.previous else None
        self.manifest.segments[key] = known or self._write(records.encode(record))

    def add_chain(self, name: str, record: Record) -> None:
        chain, before = self._chain_so_far(name)
        if before is None or not records.are_equal(before, record):
            if len(chain) >= LONGEST_CHAIN or (chain and sum(link[2] for link in chain[1:]) > 2 * chain[0][2]):
                chain = []
                before = None
            chain = [*chain, self._write(records.encode(record, before))]
        self.manifest.chains[name] = chain

    def _chain_so_far(self, name: str) -> tuple[list[Link], Record | None]:
        """It is read back rather than held in memory, so a difference never builds on damage."""
        if self.previous is None or name not in self.previous.chains:
            return [], None
        try:
            with self.database.reading() as connection:
                return self.previous.chains[name], read_chain(connection, self.previous, name)
        except Damaged:
            return [], None

    def _write(self, data: bytes) -> Link:
        ids = []
        for piece in pieces_of(data):
            with self.database.writing() as connection:
                ids.append(_BLOBS.add(connection, piece))
        self.written += len(data)
        return ids[0], len(ids), len(data)

    def abandon(self) -> None:
        """Free what was written, if the disk allows even that."""
        with suppress(StorageFailed, Damaged):
            sweep(self.database)

    def commit(self) -> None:
        """From here on, it and the previous one are the two that are kept."""
        sealed = records.seal(vars(self.manifest))
        spared = [self.previous.number] if self.previous else []
        with self.database.writing() as connection:
            connection.execute(checkpoints.delete().where(checkpoints.c.number.not_in(spared)))
            connection.execute(checkpoints.insert(), {"number": self.manifest.number, "manifest": sealed})
        self.written += len(sealed)


def sweep(database: Database) -> None:
    """Delete the blobs that no checkpoint uses: those of old ones, and of any that was never finished."""
    with database.reading() as connection:
        unused = set(connection.scalars(sa.select(checkpoint_blobs.c.id)))
        for number in numbers(connection):
            manifest = read_manifest(connection, number)
            for first, rows, _ in itertools.chain(manifest.segments.values(), *manifest.chains.values()):
                unused.difference_update(range(first, first + rows))
    ordered = sorted(unused)
    for at in range(0, len(ordered), _DELETED_AT_ONCE):
        with database.writing() as connection:
            _BLOBS.delete(connection, [(row, 1) for row in ordered[at : at + _DELETED_AT_ONCE]])
