"""The catalog as the dataset keeps it: it gives codes to new ids, and counts the names that sold lines use."""

from __future__ import annotations

import fnmatch
import re
import unicodedata
from collections.abc import Sequence
from itertools import repeat

import msgpack
import numpy as np

from basketd.dataset.catalog import NEVER, Catalog, Entries, Revision
from basketd.numeric.arrays import Bools, Int32s, Record, with_room
from basketd.sales.baskets import Names

NAMES_PER_ITEM = 16  # beyond this, the rarest name makes way


def _exclusion_pattern(exclude: Sequence[str]) -> re.Pattern[str]:
    """Each entry is an id as it stands, or ids and shell patterns separated by commas."""
    entries = [unicodedata.normalize("NFC", entry) for entry in exclude]
    parts = [part.strip() for entry in entries for part in (entry, *entry.split(","))]
    return re.compile("|".join(f"{re.escape(part)}\\Z|{fnmatch.translate(part)}" for part in parts if part) or "(?!)")


class GrowingCatalog:
    """One thread writes it, and others read its views. A code keeps its id for good: `keeping` makes a new catalog."""

    def __init__(self, exclude: Sequence[str] = (), ids: Sequence[str] = ()) -> None:
        self.voted_up_to = 0  # the last batch whose names are counted
        self._exclude = exclude
        self._pattern = _exclusion_pattern(exclude)
        self._entries = Entries()
        self._votes: dict[int, dict[str, int]] = {}  # by code: the sold lines that use each name
        self._version = 0  # what is added now belongs to this one, which no view has yet
        self._view: Catalog | None = None
        self._free: list[int] = []
        self._admit(list(ids))
        self._free = [code for code in reversed(range(len(ids))) if not ids[code]]
        self._entries.codes.pop("", None)
        self._entries.added_in[self._free] = NEVER

    def __len__(self) -> int:
        return len(self._entries.ids)

    @property
    def in_use(self) -> int:
        return len(self._entries.codes)

    @property
    def excluded(self) -> Bools:
        return self._entries.excluded[: len(self)]

    def view(self) -> Catalog:
        if self._view is None:
            self._view = Catalog(self._entries, self._version, len(self))
            self._version += 1
        return self._view

    def encode(self, ids: list[str]) -> Int32s:
        codes = np.fromiter(map(self._entries.codes.get, ids, repeat(-1)), np.int32, len(ids))
        if len(unknown := np.flatnonzero(codes < 0)):
            codes[unknown] = self._admit([ids[position] for position in unknown.tolist()])
        return codes

    def _admit(self, ids: list[str]) -> list[int]:
        """A code's version is written before its id, so that a view which finds the id can tell that it is too new."""
        entries = self._entries
        reused = [self._free.pop() for _ in range(min(len(ids), len(self._free)))]
        end = len(self) + len(ids) - len(reused)
        codes = [*reused, *range(len(self), end)]
        entries.added_in = with_room(entries.added_in, end)
        entries.added_in[codes] = self._version
        entries.excluded = with_room(entries.excluded, end)
        if self._exclude:
            entries.excluded[codes] = [bool(self._pattern.match(item)) for item in ids]
        for code, item in zip(reused, ids, strict=False):
            entries.ids[code] = item
        entries.ids.extend(ids[len(reused) :])
        entries.codes.update(zip(ids, codes, strict=True))
        self._view = None
        return codes

    def vote(self, names: Names, codes: Int32s) -> None:
        """Count the names on a delivery's sold lines."""
        voters = codes[names.votes["item"]].tolist()
        for code, text, lines in zip(voters, names.texts, names.votes["lines"].tolist(), strict=True):
            self._count_name(code, text, lines)

    def _count_name(self, code: int, text: str, lines: int) -> None:
        votes = self._votes.setdefault(code, {})
        if text not in votes and len(votes) == NAMES_PER_ITEM:
            del votes[min(votes, key=votes.__getitem__)]
        votes[text] = votes.get(text, 0) + lines
        shown = self._entries.names.get(code)
        if shown and shown.text == text:
            return
        commonest = min(votes, key=lambda name: (-votes[name], name)) if shown else text
        if not shown or shown.text != commonest:
            self._entries.names[code] = Revision(self._version, commonest, shown)
            self._view = None

    def keeping(self, needed: Bools) -> GrowingCatalog:
        """A catalog in which all other codes are free."""
        ids = [item if kept else "" for item, kept in zip(self._entries.ids, needed.tolist(), strict=True)]
        catalog = GrowingCatalog(self._exclude, ids)
        catalog.voted_up_to = self.voted_up_to
        for code, votes in self._votes.items():
            for text, lines in votes.items() if needed[code] else ():
                catalog._count_name(code, text, lines)
        return catalog

    def export(self) -> Record:
        texts = [[code, text] for code, votes in self._votes.items() for text in votes]
        return {
            "ids": np.frombuffer(msgpack.packb(self._entries.ids), np.uint8),
            "names": np.frombuffer(msgpack.packb(texts), np.uint8),
            "name_lines": np.array([lines for votes in self._votes.values() for lines in votes.values()], np.int64),
            "voted_up_to": self.voted_up_to,
        }

    @classmethod
    def restore(cls, saved: Record, exclude: Sequence[str]) -> GrowingCatalog:
        catalog = cls(exclude, msgpack.unpackb(saved["ids"].tobytes()))
        catalog.voted_up_to = saved["voted_up_to"]
        texts = msgpack.unpackb(saved["names"].tobytes())
        for (code, text), lines in zip(texts, saved["name_lines"].tolist(), strict=True):
            catalog._count_name(code, text, lines)
        return catalog
