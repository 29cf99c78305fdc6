"""From a file's bytes to blocks of whole lines: decompressed, in UTF-8, and each line ending in a line feed."""

import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from basketd import limits
from basketd.errors import TooLarge
from basketd.reading.report import Report

BLOCK_BYTES = 2 * limits.MIB
COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ\0": "xz", b"\x28\xb5\x2f\xfd": "zstd"}
# What tills and spreadsheets write. Leaving out the rare encodings makes detection on a few letters far more reliable.
ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp932", "cp949", "gb18030", "big5", "cp874"),
    *(f"cp{page}" for page in range(1250, 1258)),
)


class Block(NamedTuple):
    data: bytes
    first_line: int  # from 1
    lines: int


class _Start(io.RawIOBase):
    """The first bytes of a file, which may be too many to hold."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        self._file, self._left = file, size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(min(len(buffer), self._left))
        buffer[: len(data)] = data
        self._left -= len(data)
        return len(data)

    def close(self) -> None:
        self._file.close()
        super().close()


@dataclass(frozen=True)
class Source:
    """A delivery's bytes, which can be read as often as needed."""

    content: bytes | Path
    report: Report
    block_bytes: int = field(default_factory=lambda: BLOCK_BYTES)
    size: int | None = None  # to read only so many of them

    def open(self) -> IO[bytes]:
        file = io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb")
        return file if self.size is None else io.BufferedReader(_Start(file, self.size))

    def start(self, size: int) -> bytes:
        with self.open() as file:
            return file.read(size)

    def chunks(self) -> Iterator[bytes]:
        """The decompressed bytes."""
        start, total = self.start(6), 0
        compression = next((name for magic, name in COMPRESSIONS.items() if start.startswith(magic)), None)
        with ExitStack() as stack:
            try:
                stream = stack.enter_context(self.open())
                if compression:
                    stream = stack.enter_context(_decompressed(stream, compression))
                while chunk := stream.read(self.block_bytes):
                    self.check_size(total := total + len(chunk), limits.DELIVERY_BYTES)
                    yield chunk
            except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
                if not compression:
                    raise
                cause = f"its {compression} data is damaged or cut short ({error})"
                raise self.report.error(cause, "Deliver a whole copy.") from None

    def check_size(self, size: int, limit: int, remedy: str = "Split it into smaller files.") -> None:
        if size > limit:
            raise self.report.error(f"it holds more than {limit // limits.MIB} MiB", remedy, kind=TooLarge)

    def blocks(self, longest_line: int = limits.LINE_BYTES) -> Iterator[Block]:
        """Only the last block may lack its final line feed."""
        line, rest = 1, bytearray()
        for chunk, following in pairwise(chain(_line_feeds(filter(None, self._decoded())), [None])):
            assert chunk is not None
            if following is not None and b"\n" not in chunk and len(rest) <= longest_line:
                rest += chunk
                continue
            data = b"".join([rest, chunk]) if rest else chunk
            self._check_lengths(data, line, longest_line)
            end = len(data) if following is None else data.rfind(b"\n") + 1
            data, rest = self._cleaned(data[:end]), bytearray(data[end:])
            if data:
                count = int(np.count_nonzero(np.frombuffer(data, np.uint8)[:-1] == ord("\n"))) + 1
                yield Block(data, line, count)
                line += count

    def lines_at(self, wanted: list[int]) -> list[str]:
        """The text of these lines, whose numbers ascend."""
        texts: list[str] = []
        for block in self.blocks():
            here = wanted[len(texts) : int(np.searchsorted(wanted, block.first_line + block.lines))]
            lines = block.data.split(b"\n") if here else []
            texts += [lines[number - block.first_line].decode() for number in here]
        return texts

    def _check_lengths(self, data: bytes, line: int, longest: int) -> None:
        start = 0
        while start + longest < len(data):
            if (end := data.rfind(b"\n", start, start + longest + 1)) < 0:
                cause, line = f"it is longer than {longest // limits.MIB} MiB", line + data.count(b"\n", 0, start)
                raise self.report.error(cause, "Check that the file has line ends.", line, TooLarge)
            start = end + 1

    def _cleaned(self, data: bytes) -> bytes:
        if b"\0" in data:
            self.report.note("NUL bytes were ignored.")
            data = data.replace(b"\0", b"")
        data = data.removesuffix(b"\x1a")  # the end-of-file mark of DOS
        return data.replace(codecs.BOM_UTF8, b"") if codecs.BOM_UTF8[:1] in data else data

    def _decoded(self) -> Iterator[bytes]:
        """ASCII needs no decision, so the encoding is chosen at the first chunk that holds anything else."""
        chunks, done = self.chunks(), 0
        for chunk in chunks:
            if not chunk.isascii() or b"\0" in chunk[:2] or self.report.reading.encoding:
                break
            done += 1
            yield chunk
        else:
            return
        encoding = self.report.reading.encoding or self._encoding_of(chunk)
        decoder = codecs.getincrementaldecoder(encoding)()
        try:
            for chunk in chain([chunk], chunks, [b""]):  # noqa: B020
                text = decoder.decode(chunk, final=not chunk)
                yield chunk if encoding == "utf-8" else text.encode()
                done += 1
        except UnicodeError as error:
            lines = sum(chunk.count(b"\n") for chunk in islice(self.chunks(), done))
            lines += error.object[: error.start].count(b"\n") if isinstance(error, UnicodeDecodeError) else 0
            raise self.report.error(f"it is not {encoding} text", "Set --encoding.", lines + 1) from None

    def _encoding_of(self, chunk: bytes) -> str:
        if b"\0" in chunk[:4] or chunk.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return self._detect(chunk)
        try:
            codecs.utf_8_decode(chunk, "strict", len(chunk) < self.block_bytes)
        except UnicodeDecodeError:
            telling = b"\n".join(dict.fromkeys(line for line in chunk.splitlines() if not line.isascii()))
            encoding = self.report.remembered.get("encoding") or self._detect(telling + b"\n")
            if encoding != "utf-8":
                self.report.layout["encoding"] = encoding
                example = re.findall(r"\w*[^\0-\x7f]\w*", telling[:1000].decode(encoding, "replace"))[:1]
                self.report.note(f"It is not UTF-8 and was read as {encoding} {example}. If wrong, set --encoding.")
            return encoding
        return "utf-8"

    def _detect(self, sample: bytes) -> str:
        import chardet

        encoding = chardet.detect(sample, include_encodings=ENCODINGS, compat_names=False)["encoding"]
        if encoding is None:
            raise self.report.error("it is not text", "Deliver CSV, JSON, Parquet or xlsx, or set --encoding.")
        return encoding


def _decompressed(stream: IO[bytes], compression: str) -> Any:
    if compression == "zstd":
        import pyarrow as pa

        return pa.CompressedInputStream(stream, "zstd")
    return gzip.open(stream) if compression == "gzip" else lzma.open(stream)


def _line_feeds(chunks: Iterable[bytes]) -> Iterator[bytes]:
    after_return = False
    for chunk in chunks:
        chunk, after_return = chunk.removeprefix(b"\n") if after_return else chunk, chunk.endswith(b"\r")
        if b"\r" in chunk:
            data = np.frombuffer(chunk, np.uint8)
            bare = np.any((data[:-1] == ord("\r")) & (data[1:] != ord("\n")))
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if bare else chunk.replace(b"\r", b"")
            chunk += b"\n" * (after_return and not bare)
        yield chunk
