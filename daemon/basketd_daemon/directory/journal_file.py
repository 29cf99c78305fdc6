"""The bytes of a journal: where its whole lines end, and whether it is the one that a bookmark is in."""

import codecs
import os
import re
import zlib
from contextlib import suppress
from enum import IntEnum
from itertools import islice
from typing import NamedTuple

import numpy as np

from basketd.limits import MIB
from basketd_store.journals import Bookmark

PIECE_BYTES = 8 * MIB
OPENING_BYTES = 1 << 14
OPENING_LINES = 64
CHECKSUM_BYTES = 4
ENDING_BYTES = 4096
_UTF_16 = {codecs.BOM_UTF16_LE: "<u2", codecs.BOM_UTF16_BE: ">u2"}
_ENDS_IN_RETURN = re.compile(rb"[^\r\n]*+\r\0?[^\n\0]")  # a first line with no line feed after its carriage return
_BEFORE_TEXT = b"\0\t\n\r " + codecs.BOM_UTF8 + codecs.BOM_UTF16
_CELL = rb'(?:"(?:[^"]++|"")*+"|(?!"))[^,;\t|\n]*+'
_ROWS = re.compile(rb"(?:[{\[][^\n]*+\n|%b(?:[,;\t|]%b)*+\n)*+" % (_CELL, _CELL))  # lines of JSON, or rows of CSV


class Likeness(IntEnum):
    """How a file stands to what a bookmark has counted."""

    OTHER = 0
    BEGINS_IT = 1  # it is shorter, and agrees as far as can be told
    HOLDS_IT = 2


class Unread(NamedTuple):
    """What follows a bookmark. Its first `rows` bytes are whole rows, and its first `line` bytes a whole line."""

    start: int
    before: bytes  # the last bytes before the start
    data: bytes
    rows: int
    line: int  # more than `rows` if a quoted cell in it is still open


class JournalFile:
    """An open file, which may grow or be truncated at any time. Nothing here reads more for a longer file."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.size = os.fstat(descriptor).st_size
        self._start = os.pread(descriptor, OPENING_BYTES, 0)
        self._mark = self._start[:2] if self._start[:2] in _UTF_16 else b""
        self._line_end = b"\r" if _ENDS_IN_RETURN.match(self._start) else b"\n"

    def is_json(self) -> bool:
        """Its first line tells, since a later row of CSV may well begin with a bracket."""
        first = os.pread(self.descriptor, ENDING_BYTES, self._after_hole())
        return first.lstrip(_BEFORE_TEXT).startswith((b"{", b"["))

    def opening(self, size: int = OPENING_BYTES) -> bytes:
        start = self._start[:size]
        line_ends = islice(re.finditer(self._line_end, start), OPENING_LINES)
        return b"".join(zlib.crc32(start[: each.end()]).to_bytes(CHECKSUM_BYTES) for each in line_ends)

    def likeness(self, bookmark: Bookmark, opening: bytes) -> Likeness:
        """`opening` is this file's own."""
        if self.size < bookmark.offset:
            shared = min(len(opening), len(bookmark.opening))
            return Likeness.BEGINS_IT if opening[:shared] == bookmark.opening[:shared] else Likeness.OTHER
        is_alike = opening.startswith(bookmark.opening) and zlib.crc32(self._before(bookmark.offset)) == bookmark.ending
        return Likeness.HOLDS_IT if is_alike else Likeness.OTHER

    def unread(self, bookmark: Bookmark) -> Unread | None:
        """None if it has just been truncated."""
        start = bookmark.offset or self._after_hole()
        data = os.pread(self.descriptor, max(0, min(PIECE_BYTES, self.size - start)), start)
        before = self._before(start)
        is_same = os.pread(self.descriptor, len(self._start), 0) == self._start
        if not is_same or (bookmark.offset and zlib.crc32(before) != bookmark.ending):
            return None
        signs = data
        if self._mark:  # a byte for each character, which is right for those that part cells and lines
            signs = np.frombuffer(data, _UTF_16[self._mark], len(data) // 2).clip(max=0xFF).astype(np.uint8).tobytes()
        signs = signs.replace(self._line_end, b"\n")
        rows = whole.end() if b'"' in signs and (whole := _ROWS.match(signs)) else signs.rfind(b"\n") + 1
        width = 2 if self._mark else 1
        return Unread(start, before, data, rows * width, (signs.find(b"\n") + 1) * width)

    def piece(self, bookmark: Bookmark, unread: Unread, size: int) -> tuple[bytes, Bookmark]:
        """The first `size` unread bytes as a text of their own, and the bookmark after them."""
        data = unread.data[:size]
        offset = unread.start + size
        ending = zlib.crc32((unread.before + data[-ENDING_BYTES:])[-ENDING_BYTES:])
        moved = bookmark._replace(offset=offset, opening=self.opening(offset), ending=ending)
        return (self._mark + data if unread.start else data), moved

    def _before(self, offset: int) -> bytes:
        return os.pread(self.descriptor, min(offset, ENDING_BYTES), max(0, offset - ENDING_BYTES))

    def _after_hole(self) -> int:
        """A writer that does not append goes on at its old place after a truncation, behind a run of NUL bytes."""
        start = 0
        if self._start.startswith(b"\0\0"):
            with suppress(OSError):
                start = os.lseek(self.descriptor, 0, os.SEEK_DATA)
            while block := os.pread(self.descriptor, OPENING_BYTES, start):
                start += len(block) - len(rest := block.lstrip(b"\0"))
                if rest:
                    break
        return start
