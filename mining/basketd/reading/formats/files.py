"""A delivery's bytes: out of a zip archive, and decompressed."""

import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from basketd import limits
from basketd.errors import TooLarge
from basketd.reading.context import ReadContext, listed

ZIP_SIGNATURE = b"PK\x03\x04"
COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ\0": "xz", b"\x28\xb5\x2f\xfd": "zstd"}
SIGNATURE_BYTES = 6
WORKBOOK_PARTS = {"[Content_Types].xml", "xl/workbook.xml", "content.xml"}  # a zip with one of these is a workbook
NOT_AN_EXPORT = re.compile(r"(?i)(^|/)(\.[^./]|__MACOSX/|(readme|licen[cs]e|thumbs\.db|desktop\.ini)[^/]*$)|/$")
# zipfile raises RuntimeError for a password, and for a method of compression that it lacks.
DAMAGE = (OSError, EOFError, ValueError, RuntimeError, lzma.LZMAError, zlib.error, zipfile.BadZipFile)


@dataclass(frozen=True)
class InputFile:
    """A file or a request's body, which can be read as often as needed.

    A zip archive that holds one export stands for that export. With `size`, only so many bytes are read: those that
    a growing file had when it was last delivered.
    """

    content: bytes | Path
    context: ReadContext
    size: int | None = None
    charset: str | None = None  # the encoding that its sender names

    @property
    def name(self) -> str:
        """The name whose extension tells the format."""
        return self.zipped_file or self.context.name

    @cached_property
    def zipped_file(self) -> str | None:
        """The name of the export within it, if it is a zip archive."""
        with self.open_as_sent() as file:
            if file.read(len(ZIP_SIGNATURE)) != ZIP_SIGNATURE:
                return None
            with self._reporting_damage("zip"):
                names = zipfile.ZipFile(file).namelist()
        if not WORKBOOK_PARTS.isdisjoint(names):
            return None
        exports = [name for name in names if not NOT_AN_EXPORT.search(name)]
        if len(exports) != 1:
            cause = f"it is a zip archive of {listed(exports) or 'no export'}"
            raise self.context.error(cause, "Deliver each export as a file, or in a zip archive, of its own.")
        return exports[0]

    @property
    def is_packed(self) -> bool:
        with self.open_as_sent() as file:
            return bool(self.zipped_file) or file.read(SIGNATURE_BYTES).startswith(tuple(COMPRESSIONS))

    def open_as_sent(self) -> IO[bytes]:
        file = io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb")
        return file if self.size is None else io.BufferedReader(_FirstBytes(file, self.size))

    def start(self, size: int) -> bytes:
        """Its first bytes, unpacked."""
        with self._unpacked() as stream:
            return stream.read(size)

    def chunks(self, size: int) -> Iterator[bytes]:
        """All its bytes, unpacked, so many at a time."""
        total = 0
        with self._unpacked() as stream:
            while chunk := stream.read(size):
                total += len(chunk)
                self.check_size(total, limits.DELIVERY_BYTES)
                yield chunk

    def whole(self) -> bytes | Path:
        """For a format that is not read from front to back. A file that is packed must be unpacked into memory."""
        if not self.is_packed:
            return self.content
        unpacked = io.BytesIO()
        for chunk in self.chunks(limits.MIB):
            self.context.reserve(len(chunk))
            unpacked.write(chunk)
        return unpacked.getvalue()

    def check_size(self, size: int, limit: int, remedy: str = "Split it into smaller files.") -> None:
        if size > limit:
            raise self.context.error(f"it holds more than {limit // limits.MIB} MiB", remedy, kind=TooLarge)

    @contextmanager
    def _unpacked(self) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            stream = stack.enter_context(self.open_as_sent())
            if self.zipped_file:
                stack.enter_context(self._reporting_damage("zip"))
                stream = stack.enter_context(zipfile.ZipFile(stream).open(self.zipped_file))
            start = stream.read(SIGNATURE_BYTES)
            stream.seek(0)
            for signature, compression in COMPRESSIONS.items():
                if start.startswith(signature):
                    stack.enter_context(self._reporting_damage(compression))
                    stream = stack.enter_context(_decompressed(stream, compression))
            yield stream

    def _reporting_damage(self, packing: str) -> AbstractContextManager[None]:
        return self.context.refusing(
            DAMAGE, f"its {packing} data is damaged, cut short or locked", "Deliver a whole copy, without a password."
        )


def size_of(content: bytes | Path) -> int:
    return len(content) if isinstance(content, bytes) else content.stat().st_size


class _FirstBytes(io.RawIOBase):
    """The first bytes of a file, which may be too many to hold."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        self._file = file
        self._size = size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(min(len(buffer), self._size - self._file.tell()))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._file.close()
        super().close()


def _decompressed(stream: IO[bytes], compression: str) -> Any:
    if compression == "zstd":
        import pyarrow as pa

        return pa.CompressedInputStream(stream, "zstd")
    return gzip.open(stream) if compression == "gzip" else lzma.open(stream)
