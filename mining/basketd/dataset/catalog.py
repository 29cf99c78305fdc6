"""The dictionary between the ids that tills use and the small codes that kernels use, with display names."""

from __future__ import annotations

import fnmatch
import re
import unicodedata
from collections.abc import Sequence
from itertools import repeat

import msgpack
import numpy as np

from basketd.numeric.arrays import Array, Bools, Int32s, Int64s, Record, with_room
from basketd.sales.baskets import Names

NAMES_PER_ITEM = 16  # beyond this, the rarest name makes way


def _exclusion_pattern(exclude: Sequence[str]) -> re.Pattern[str]:
    """Each entry is an id as it stands, or ids and shell patterns separated by commas."""
    entries = [unicodedata.normalize("NFC", entry) for entry in exclude]
    parts = [part.strip() for entry in entries for part in (entry, *entry.split(","))]
    return re.compile("|".join(f"{re.escape(part)}\\Z|{fnmatch.translate(part)}" for part in parts if part) or "(?!)")


class Catalog:
    """A code keeps its id for as long as this object lives, so snapshots share it. Reclaiming makes a new one."""

    def __init__(self, exclude: Sequence[str] = ()) -> None:
        self.ids: list[str] = []  # "" marks a free code
        self.voted_up_to = 0  # the last batch whose names are counted
        self._exclude, self._pattern = exclude, _exclusion_pattern(exclude)
        self._codes: dict[str, int] = {}
        self._free: list[int] = []
        self._votes: dict[int, dict[str, int]] = {}
        self._excluded = np.zeros(0, np.bool_)
        self._order = (0, np.zeros(0, np.int64))

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def excluded(self) -> Bools:
        return self._excluded[: len(self.ids)]

    def code(self, item: str) -> int | None:
        return self._codes.get(item)

    def name(self, code: int) -> str:
        """The commonest name on the item's sold lines, else its id."""
        votes = list(self._votes.get(code, {}).items())
        return min(votes, key=lambda vote: (-vote[1], vote[0]))[0] if votes else self.ids[code]

    def name_order(self) -> Int64s:
        """Each code's position when the ids are sorted."""
        known, order = self._order
        if known != len(self._codes):
            known = len(self._codes)
            order = self.order_among(np.arange(len(self.ids)))
            self._order = known, order
        return order

    def order_among(self, codes: Array) -> Int64s:
        """The position of each of these distinct codes when their ids are sorted."""
        ids = [self.ids[code] for code in codes.tolist()]
        order = np.empty(len(ids), np.int64)
        order[sorted(range(len(ids)), key=ids.__getitem__)] = np.arange(len(ids))
        return order

    def encode(self, ids: list[str]) -> Int32s:
        codes = np.fromiter(map(self._codes.get, ids, repeat(-1)), np.int32, len(ids))
        if len(unknown := np.flatnonzero(codes < 0)):
            codes[unknown] = self._admit([ids[position] for position in unknown.tolist()])
        return codes

    def _admit(self, ids: list[str]) -> list[int]:
        reused = [self._free.pop() for _ in range(min(len(ids), len(self._free)))]
        codes = [*reused, *range(len(self.ids), len(self.ids) + len(ids) - len(reused))]
        self._excluded = with_room(self._excluded, len(self.ids) + len(ids))
        if self._exclude:
            self._excluded[codes] = [bool(self._pattern.match(item)) for item in ids]
        for code, item in zip(reused, ids, strict=False):
            self.ids[code] = item
        self.ids.extend(ids[len(reused) :])
        self._codes.update(zip(ids, codes, strict=True))
        return codes

    def vote(self, names: Names, codes: Int32s) -> None:
        """Count the names on a delivery's sold lines."""
        voters = codes[names.votes["item"]].tolist()
        for code, text, lines in zip(voters, names.texts, names.votes["lines"].tolist(), strict=True):
            votes = self._votes.setdefault(code, {})
            if text not in votes and len(votes) == NAMES_PER_ITEM:
                del votes[min(votes, key=votes.__getitem__)]
            votes[text] = votes.get(text, 0) + lines

    @property
    def in_use(self) -> int:
        return len(self._codes)

    def keeping(self, needed: Bools) -> Catalog:
        """A catalog in which all other codes are free."""
        ids = [item if kept else "" for item, kept in zip(self.ids, needed.tolist(), strict=True)]
        votes = {code: dict(votes) for code, votes in self._votes.items() if needed[code]}
        return self._of(ids, votes, self.voted_up_to, self._exclude)

    def export(self) -> Record:
        texts = [[code, text] for code, votes in self._votes.items() for text in votes]
        return {
            "ids": np.frombuffer(msgpack.packb(self.ids), np.uint8),
            "names": np.frombuffer(msgpack.packb(texts), np.uint8),
            "name_lines": np.array([lines for votes in self._votes.values() for lines in votes.values()], np.int64),
            "voted_up_to": self.voted_up_to,
        }

    @classmethod
    def restore(cls, saved: Record, exclude: Sequence[str]) -> Catalog:
        votes: dict[int, dict[str, int]] = {}
        texts = msgpack.unpackb(saved["names"].tobytes())
        for (code, text), lines in zip(texts, saved["name_lines"].tolist(), strict=True):
            votes.setdefault(code, {})[text] = lines
        return cls._of(msgpack.unpackb(saved["ids"].tobytes()), votes, saved["voted_up_to"], exclude)

    @classmethod
    def _of(cls, ids: list[str], votes: dict[int, dict[str, int]], voted_up_to: int, exclude: Sequence[str]) -> Catalog:
        catalog = cls(exclude)
        catalog._admit(ids)
        catalog._codes.pop("", None)
        catalog._free = [code for code in reversed(range(len(ids))) if not ids[code]]
        catalog._votes, catalog.voted_up_to = votes, voted_up_to
        return catalog
