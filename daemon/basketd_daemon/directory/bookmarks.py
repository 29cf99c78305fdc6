"""Which journal a file is, whatever rotation has done to its name."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable
from fnmatch import fnmatchcase

from basketd_daemon.directory.journal_file import CHECKSUM_BYTES, JournalFile, Likeness
from basketd_store.journals import Bookmark

_PACKED = re.compile(r"\.(gz|xz|zst|zip)$")
_ROTATED_AT_END = re.compile(r"[-._](\d[-\d_T.]*|old|bak)$")  # journal.csv.1, journal.csv-20240412
_ROTATED_WITHIN = re.compile(r"[-._](\d[-\d_T.]*|old|bak)(?=\.[^./]+$)")  # journal.1.csv, journal-20240412.csv


def is_packed(path: str) -> bool:
    return _PACKED.search(path) is not None


class Bookmarks:
    """The store's bookmarks, by name and by inode, and the patterns of --follow.

    A file that was followed stays so without its pattern, since taking it whole would count its lines again.
    """

    def __init__(self, patterns: Iterable[str], stored: Iterable[Bookmark]) -> None:
        self._patterns = list(patterns)
        self._by_name: defaultdict[str, dict[int, Bookmark]] = defaultdict(dict)  # and then by id, oldest first
        self._by_inode: dict[int, Bookmark] = {}  # the latest
        for bookmark in stored:
            self.note(bookmark)

    def __bool__(self) -> bool:
        return bool(self._patterns or self._by_name)

    def note(self, bookmark: Bookmark) -> None:
        earlier = self._by_name[bookmark.name].get(bookmark.id)
        if earlier and self._by_inode.get(earlier.inode) == earlier:
            del self._by_inode[earlier.inode]
        self._by_name[bookmark.name][bookmark.id] = bookmark
        if bookmark.id >= self._by_inode.get(bookmark.inode, bookmark).id:
            self._by_inode[bookmark.inode] = bookmark

    def has_inode(self, inode: int) -> bool:
        return inode in self._by_inode

    def name_of(self, path: str) -> str | None:
        """The name under which the till wrote this file, if its path is that of a journal or of a rotated one."""
        unpacked = _PACKED.sub("", path)
        shorter = [_ROTATED_AT_END.sub("", unpacked), _ROTATED_WITHIN.sub("", unpacked)]
        known = [name for name in (unpacked, *shorter) if name in self._by_name]
        named = [name for name in (shorter[0], unpacked, shorter[1]) if self.is_wanted(name)]
        return next(iter(known + named), None)

    def is_wanted(self, name: str) -> bool:
        """A pattern without a slash holds in every subfolder."""
        return any(fnmatchcase(name if "/" in each else name.rpartition("/")[2], each) for each in self._patterns)

    def of_same_file(self, file: JournalFile, inode: int, path: str | None) -> Bookmark | None:
        """Inodes are used again, so a file in another folder must share more than a header."""
        bookmark = self._by_inode.get(inode)
        if bookmark is None or file.likeness(bookmark, file.opening()) is not Likeness.HOLDS_IT:
            return None
        is_near = path is None or path.rpartition("/")[0] == bookmark.name.rpartition("/")[0]
        return bookmark if is_near or len(bookmark.opening) > CHECKSUM_BYTES else None

    def of_same_content(
        self, file: JournalFile, name: str, *, is_rotated: bool, elsewhere: Container[int]
    ) -> tuple[Bookmark, Likeness] | None:
        """The bookmark with which it agrees furthest. `elsewhere` are the inodes of the other files that there are.

        A rotated file may be a copy of any journal of its name. The till's own can only be a new copy of the last.
        """
        candidates = list(self._by_name.get(name, {}).values())[::-1]
        if not is_rotated:
            candidates = [each for each in candidates[:1] if each.inode not in elsewhere]
        opening = file.opening()
        alike = [(each, likeness) for each in candidates if (likeness := file.likeness(each, opening))]
        return max(alike, key=lambda pair: (min(file.size, pair[0].offset), pair[1]), default=None)
