"""The catalog as the dataset keeps it: it gives codes to new ids, and counts the names that sold lines use."""

from __future__ import annotations

import fnmatch
import re
import sys
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from basketd.dataset.catalog import NEVER, Catalog, Coding, Entries, Revision
from basketd.numeric.arrays import Bools, Int32s, Int64s, Record, with_room
from basketd.numeric.packing import packed_list, unpacked_list
from basketd.sales.baskets import NO_LABEL, Batches

NAMES_PER_ITEM = 16  # beyond this, the rarest name makes way


def _exclusion_pattern(exclude: Sequence[str]) -> re.Pattern[str]:
    """Each entry is an id as it stands, or ids and shell patterns separated by commas."""
    entries = [unicodedata.normalize("NFC", entry) for entry in exclude]
    parts = [part.strip() for entry in entries for part in (entry, *entry.split(","))]
    return re.compile("|".join(f"{re.escape(part)}\\Z|{fnmatch.translate(part)}" for part in parts if part) or "(?!)")


@dataclass(slots=True)
class Vote:
    lines: int  # sold lines that use a name
    since: int  # the batch that first did


class GrowingCatalog:
    """One thread writes it, and others read its views. A code keeps its id for good: `keeping` makes a new catalog."""

    def __init__(self, exclude: Sequence[str] = (), ids: Sequence[str] = ()) -> None:
        self.voted_up_to = 0  # the last batch whose names are counted
        self._exclude = exclude
        self._pattern = _exclusion_pattern(exclude)
        self._entries = Entries(exclusion=self._pattern if exclude else None)
        self._votes: dict[int, dict[str, Vote]] = {}  # by code and name
        self._grouped_since: dict[tuple[str, int], int] = {}  # by level and code: the batch that gave the group
        self._logged_from = NEVER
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

    def encode(self, ids: list[str]) -> Coding:
        codes = self._entries.codes_of(ids)
        if len(unknown := np.flatnonzero(codes < 0)):
            codes[unknown] = self._admit(list(compress(ids, (codes < 0).tolist())))
        return Coding(codes, self._entries.excluded[codes], len(self))

    def _admit(self, ids: list[str]) -> Int64s:
        """A code's version is written before its id, so that a view which finds the id can tell that it is too new."""
        entries = self._entries
        reused = [self._free.pop() for _ in range(min(len(ids), len(self._free)))]
        end = len(self) + len(ids) - len(reused)
        codes = np.concatenate([np.array(reused, np.int64), np.arange(len(self), end)])
        entries.added_in = with_room(entries.added_in, end)
        entries.added_in[codes] = self._version
        entries.grouped_in = with_room(entries.grouped_in, end)
        entries.grouped_in[codes] = self._version
        entries.excluded = with_room(entries.excluded, end)
        if self._exclude:
            entries.excluded[codes] = [bool(self._pattern.match(item)) for item in ids]
        for code, item in zip(reused, ids, strict=False):
            entries.ids[code] = item
        entries.ids.extend(ids[len(reused) :])
        entries.codes.update(zip(ids, codes.tolist(), strict=True))
        self._view = None
        return codes

    def describe(self, batches: Batches, codes: Int32s) -> None:
        """Count the names on these batches' sold lines, and note their items' categories.

        A rebuild adds batches again. Of their names, only those that `restore` left out are counted again.
        """
        first_seq = int(batches.table["seq"].min())
        last_seq = int(batches.table["seq"].max())
        is_counted = last_seq <= self.voted_up_to
        names = batches.names
        voters = codes[names.votes["item"]].tolist()
        for code, text, lines in zip(voters, names.texts, names.votes["lines"].tolist(), strict=True):
            vote = self._votes.get(code, {}).get(text)
            if not (is_counted and vote and vote.since < self._logged_from):
                self._count_name(code, text, lines, first_seq)
        for level, groups in batches.categories.items():
            for code, group in zip(codes.tolist(), groups.codes.tolist(), strict=True):
                if group != NO_LABEL:
                    self._set_group(level, code, groups.texts[group], first_seq)
        self.voted_up_to = max(self.voted_up_to, last_seq)

    def _count_name(self, code: int, text: str, lines: int, seq: int) -> None:
        votes = self._votes.setdefault(code, {})
        if text not in votes:
            if len(votes) == NAMES_PER_ITEM:
                del votes[min(votes, key=lambda name: votes[name].lines)]
            votes[text] = Vote(lines=0, since=seq)
        votes[text].lines += lines
        shown = self._entries.names.get(code)
        if shown and shown.text == text:
            return
        commonest = min(votes, key=lambda name: (-votes[name].lines, name)) if shown else text
        if not shown or shown.text != commonest:
            self._entries.names[code] = Revision(self._version, commonest, shown)
            self._entries.ever_named.setdefault(commonest, []).append(code)
            self._view = None

    def _set_group(self, level: str, code: int, text: str, seq: int) -> None:
        groups = self._entries.groups.setdefault(level, {})
        shown = groups.get(code)
        if not shown or shown.text != text:
            groups[code] = Revision(self._version, sys.intern(text), shown)
            self._entries.grouped_in[code] = self._version
            self._grouped_since[level, code] = seq
            self._view = None

    def keeping(self, needed: Bools) -> GrowingCatalog:
        """A catalog in which all other codes are free."""
        ids = [item if kept else "" for item, kept in zip(self._entries.ids, needed.tolist(), strict=True)]
        return GrowingCatalog.restore(self.export() | {"ids": packed_list(ids)}, self._exclude)

    def export(self) -> Record:
        votes = [(code, text, vote) for code, by_text in self._votes.items() for text, vote in by_text.items()]
        groups = [
            (level, code, self._entries.groups[level][code].text, since)
            for (level, code), since in self._grouped_since.items()
        ]
        return {
            "ids": packed_list(self._entries.ids),
            "names": packed_list([(code, text) for code, text, _ in votes]),
            "name_lines": np.array([vote.lines for _, _, vote in votes], np.int64),
            "name_seqs": np.array([vote.since for _, _, vote in votes], np.int64),
            "groups": packed_list(groups),
            "voted_up_to": self.voted_up_to,
        }

    @classmethod
    def restore(cls, saved: Record, exclude: Sequence[str], logged_from: int = NEVER) -> GrowingCatalog:
        """Names and groups that first came in batch `logged_from` or later are left out.

        The log's batches bring them again, unless their delivery was retracted.
        """
        ids = unpacked_list(saved["ids"])
        catalog = cls(exclude, ids)
        catalog.voted_up_to = saved["voted_up_to"]
        catalog._logged_from = logged_from
        seqs = saved.get("name_seqs", np.zeros_like(saved["name_lines"]))  # format 1 has neither these nor groups
        names = zip(unpacked_list(saved["names"]), saved["name_lines"].tolist(), seqs.tolist(), strict=True)
        for (code, text), lines, since in names:
            if ids[code] and since < logged_from:
                catalog._count_name(code, text, lines, since)
        for level, code, text, since in unpacked_list(saved["groups"]) if "groups" in saved else ():
            if ids[code] and since < logged_from:
                catalog._set_group(level, code, text, since)
        return catalog
