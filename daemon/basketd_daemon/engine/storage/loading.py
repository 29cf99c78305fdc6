"""Make a stream from the store: from a checkpoint and the log's tail where it can, else by rebuilding. No mining."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import sqlalchemy as sa

from basketd.dataset.kept import LogPart
from basketd.numeric.arrays import Array, Record
from basketd.sales.baskets import Batches
from basketd.sales.batching import select
from basketd.settings.mining import Mining
from basketd.stream.snapshot import Snapshot
from basketd.stream.stream import SavedStream, Stream
from basketd_store import checkpoints, facts, ledger, log
from basketd_store.checkpoints import Manifest
from basketd_store.database import Reader
from basketd_store.errors import Damaged, noting_damage

CATALOG = "catalog"  # the one chain that cannot be derived again
Progress = Callable[[int, int], None]  # baskets read from the log, and how many there are to read; it may raise


@dataclass
class Loaded:
    stream: Stream
    basis: Manifest | None  # the checkpoint that it comes from
    is_rebuilt: bool


def chains_of(saved: SavedStream) -> dict[str, Record]:
    return {CATALOG: saved.catalog, "window_seqs": {"seqs": saved.window_seqs}, **saved.parts}


@dataclass(frozen=True)
class StoredLog:
    """The store's log, for questions about baskets from before the window."""

    database: Reader

    @contextmanager
    def reading(self, after: int, up_to: int) -> Iterator[LogPart]:
        with self.database.reading() as connection:
            first_seq = facts.first_sliced_seq(connection)
            after = max(after, first_seq - 1)
            yield LogPart(first_seq, _between(log.read_all(connection, log.index(connection, after)), after, up_to))


def _between(logged: Iterable[Batches], after: int, up_to: int) -> Iterator[Batches]:
    for batches in logged:
        keep = (batches.table["seq"] > after) & (batches.table["seq"] <= up_to)
        if keep.any():
            yield select(batches, keep)


class Loader:
    """Reads one moment of the store. With `seq`, the batches after that one are left out."""

    def __init__(
        self, connection: sa.Connection, progress: Progress, scratch: Path | None, seq: int | None = None
    ) -> None:
        self._connection = connection
        self._progress = progress
        self._scratch = scratch
        self.facts = facts.read(connection)
        self.seq = ledger.last_seq(connection) if seq is None else seq
        self.mining = Mining.parse(self.facts.mining or {})
        self._index = log.index(connection)
        self._damage: list[str] = []

    @property
    def damage(self) -> list[str]:
        """What was passed over on the way, each thing once."""
        return list(dict.fromkeys(self._damage))

    def load(self, *, derived: bool = True) -> Loaded:
        """Without `derived`, no stored result is used. Raises Damaged when every way meets damage."""
        manifests = self._manifests()
        current = [each for each in manifests if derived and each.generation == self.facts.generation]
        for manifest in current:
            try:
                with noting_damage(self._damage):
                    return Loaded(self._with_tail(manifest), manifest, is_rebuilt=False)
            except (ValueError, LookupError, TypeError) as error:  # no reason to fail every start: they can be mined
                self._damage.append(f"the results in checkpoint {manifest.number} cannot be used: {error!r}")
        # While the log holds everything, not even the display names of a retracted delivery are left over.
        for basis in [None] if self.facts.logged_from == 1 else manifests:
            with noting_damage(self._damage):
                return Loaded(self._rebuild(basis), basis, is_rebuilt=bool(manifests) or self.facts.generation > 1)
        raise Damaged("; ".join(self.damage) or "there is no checkpoint")

    def superseded(self) -> tuple[Snapshot, int] | None:
        """While a rebuild is due: the newest checkpoint's answers and their generation, if they can still be had."""
        manifests = self._manifests()
        if manifests and all(each.generation < self.facts.generation for each in manifests):
            with suppress(Damaged, ValueError, LookupError, TypeError):  # `load` reports what it cannot do without
                return self._restore(manifests[0], Mining.parse(manifests[0].mining)).snapshot, manifests[0].generation
        return None

    def reaches(self, generation: int) -> bool:
        """Whether the store can still give the stream as it was at `seq` in that generation."""
        return generation == self.facts.generation and all(each.seq <= self.seq for each in self._manifests())

    def _manifests(self) -> list[Manifest]:
        manifests = []
        for number in checkpoints.numbers(self._connection):
            with noting_damage(self._damage):
                manifests.append(checkpoints.read_manifest(self._connection, number))
        return manifests

    def _restore(self, manifest: Manifest, mining: Mining) -> Stream:
        parts = {name: checkpoints.read_chain(self._connection, manifest, name) for name in manifest.chains}
        catalog = parts.pop(CATALOG)
        seqs = parts.pop("window_seqs")["seqs"]
        assert isinstance(seqs, np.ndarray)
        entries = log.holding(self._connection, seqs)
        ordered = np.sort(seqs)
        if np.sum(
            ordered.searchsorted(entries["last_seq"], "right") - ordered.searchsorted(entries["first_seq"])
        ) < len(seqs):
            raise LookupError("a batch of its window was taken back")
        segments = checkpoints.Segments(self._connection, manifest)
        saved = SavedStream(seq=manifest.seq, catalog=catalog, segments=segments, parts=parts, window_seqs=seqs)
        return Stream.restore(mining, saved, self._logged(entries), self._scratch)

    def _with_tail(self, manifest: Manifest) -> Stream:
        stream = self._restore(manifest, self.mining)
        index = self._index
        for batches in self._logged(index[index["last_seq"] > manifest.seq], after=manifest.seq):
            stream.add(batches)
        return stream

    def _rebuild(self, manifest: Manifest | None) -> Stream:
        stream = Stream.rebuild(
            self.mining,
            checkpoints.read_chain(self._connection, manifest, CATALOG) if manifest else None,
            checkpoints.Segments(self._connection, manifest) if manifest else {},
            self._logged(self._index),
            logged_from=self.facts.logged_from,
            retracted=ledger.taken_back(self._connection),
            scratch=self._scratch,
        )
        stream.dataset.seq = self.seq  # even if the last batch was retracted
        return stream

    def _logged(self, entries: Array, after: int = 0) -> Iterator[Batches]:
        done = 0
        total = int(entries["baskets"].sum())
        for batches in log.read_all(self._connection, entries):
            self._progress(done, total)
            done += len(batches.baskets)
            yield from _between([batches], after, self.seq)
