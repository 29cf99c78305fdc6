"""Where an archive's files are, in a folder or on S3, and how a new one gets there whole."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import msgspec
import pyarrow as pa
from pyarrow import fs

from basketd import durable
from basketd.archive.files import SyncFile
from basketd.errors import ArchiveUnreachable, BadArchive

SYNCED = "_synced.json"
CLOSED = "_closed"
UPLOADS = "_uploads"
_FILE_NAME = re.compile(r"(\d{8})\.parquet")
_LEFT_BY_SYSTEMS = ("lost+found", "Thumbs.db", "desktop.ini")
_SCHEME = re.compile(r"\b(s3|https?):/+")  # pathlib makes one slash of the two


@dataclass(frozen=True)
class Listing:
    """What a shop's folder holds."""

    syncs: int  # its files are numbered from 1 to this
    is_closed: bool


@dataclass(frozen=True)
class _Synced:
    time: int  # seconds since 1970, UTC


class Archive:
    """A folder, or `s3://BUCKET/PREFIX` with the options that `pyarrow.fs.FileSystem.from_uri` takes."""

    def __init__(self, address: str | Path) -> None:
        address = str(address)
        if address.startswith("s3:/"):
            uri = _SCHEME.sub(r"\1://", address)
            self.name = _hiding_keys(uri).partition("?")[0].rstrip("/")
            # The SDK's trailing checksums need a chunked upload, which many S3 servers refuse. Pages have their own.
            os.environ.setdefault("AWS_REQUEST_CHECKSUM_CALCULATION", "when_required")
            with self.reaching():
                self.filesystem, root = fs.FileSystem.from_uri(uri)
        elif re.match(r"\w+://", address):
            raise BadArchive(f"An archive cannot be at {address.partition(':')[0]}://. Give a folder, or s3://BUCKET.")
        else:
            self.filesystem = fs.LocalFileSystem()
            self.name = root = str(Path(address).absolute())
        self.root: str = root.rstrip("/")

    def shop(self, store: str) -> ShopFolder:
        return ShopFolder(self, store)

    def shops(self) -> list[ShopFolder]:
        """By name. Raises BadArchive if anything else is among them."""
        shops = []
        for entry in self.entries(self.root, must_exist=True):
            shop = self.shop(unquote(entry.base_name))
            if entry.type != fs.FileType.Directory or shop.path != f"{self.root}/{entry.base_name}":
                raise BadArchive(
                    f"{self.name}/{entry.base_name} is no shop's folder. Move it out of the archive. If {self.name} "
                    f"holds exports instead, give its files: {self.name}/*"
                )
            shops.append(shop)
        return sorted(shops, key=lambda shop: shop.store)

    def entries(self, path: str, *, must_exist: bool = False, hidden: bool = False) -> list[fs.FileInfo]:
        with self.reaching():
            found = self.filesystem.get_file_info(fs.FileSelector(path, allow_not_found=not must_exist))
        return [entry for entry in found if hidden or not _is_hidden(entry.base_name)]

    @contextmanager
    def reaching(self) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowException) as error:
            raise ArchiveUnreachable(f"The archive at {self.name} cannot be used: {_hiding_keys(str(error))}") from None


def _hiding_keys(text: str) -> str:
    return re.sub(r"s3://\S*@", "s3://", text)


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "_")) or name in _LEFT_BY_SYSTEMS


class ShopFolder:
    """One shop's part of an archive. Its files are never changed, and a new one appears whole or not at all."""

    def __init__(self, archive: Archive, store: str) -> None:
        self.store = store
        self._archive = archive
        self._filesystem = archive.filesystem
        folder = re.sub(r"^_|[^\w-]", lambda found: _escaped(found[0]), store)
        self.path = f"{archive.root}/{folder}"
        self.name = f"{archive.name}/{folder}"

    def listing(self) -> Listing:
        """Raises BadArchive for a foreign file, and for a gap."""
        names = [entry.base_name for entry in self._archive.entries(self.path, hidden=True)]
        syncs = 0
        for name in sorted(name for name in names if not _is_hidden(name)):
            if not (found := _FILE_NAME.fullmatch(name)):
                raise BadArchive(f"{self.name}/{name} was not written by `basketd sync`. Move it out of the archive.")
            syncs += 1
            if int(found[1]) != syncs:
                raise BadArchive(f"{self.name_of(syncs)} is missing. Put a copy of it back.")
        return Listing(syncs, is_closed=CLOSED in names)

    def name_of(self, sync: int) -> str:
        return f"{self.name}/{file_name(sync)}"

    def has(self, sync: int) -> bool:
        return self._exists(file_name(sync))

    def open(self, sync: int) -> SyncFile:
        with self._archive.reaching():
            source = self._filesystem.open_input_file(f"{self.path}/{file_name(sync)}")
        file = SyncFile(source, self.name_of(sync))
        if (file.footer.store, file.footer.sync) != (self.store, sync):
            raise BadArchive(
                f'{file.name} is sync {file.footer.sync} of the shop "{file.footer.store}". Move it back to its place.'
            )
        return file

    def content(self, sync: int) -> bytes:
        return self._read(file_name(sync))

    def last_synced(self) -> int | None:
        """When the shop last found its part up to date, in seconds since 1970."""
        if not self._exists(SYNCED):
            return None
        try:
            return msgspec.json.decode(self._read(SYNCED), type=_Synced).time
        except msgspec.DecodeError:
            raise BadArchive(f"{self.name}/{SYNCED} is damaged. Delete it; the next sync writes it anew.") from None

    def note_synced(self, time: int) -> None:
        self._upload(SYNCED, msgspec.json.encode(_Synced(time)))
        self._publish(SYNCED, SYNCED)

    def add(self, sync: int, token: str, content: pa.Buffer) -> bool:
        """False if that file exists, or somebody else is uploading it.

        Each writer uploads first, then looks for other uploads, and then for the file. So of two that meet, at least
        one sees the other, and no file is ever overwritten.
        """
        upload = f"{sync}-{token}"
        self._upload(upload, content)
        if any(name != upload and name.startswith(f"{sync}-") for name in self.uploads()) or self.has(sync):
            self.drop_upload(upload)
            return False
        self._publish(upload, file_name(sync))
        return True

    def uploads(self) -> list[str]:
        """Those that are under way or were broken off. Each is called SYNC-TOKEN."""
        return [entry.base_name for entry in self._archive.entries(f"{self.path}/{UPLOADS}")]

    def drop_upload(self, upload: str) -> None:
        with self._archive.reaching():
            self._filesystem.delete_file(f"{self.path}/{UPLOADS}/{upload}")

    def _exists(self, name: str) -> bool:
        with self._archive.reaching():
            return bool(self._filesystem.get_file_info(f"{self.path}/{name}").is_file)

    def _read(self, name: str) -> bytes:
        with self._archive.reaching(), self._filesystem.open_input_file(f"{self.path}/{name}") as file:
            content: bytes = file.read()
        return content

    def _upload(self, upload: str, content: pa.Buffer | bytes) -> None:
        path = f"{self.path}/{UPLOADS}/{upload}"
        with self._archive.reaching():
            if isinstance(self._filesystem, fs.LocalFileSystem):
                self._filesystem.create_dir(f"{self.path}/{UPLOADS}")
            with self._filesystem.open_output_stream(path) as file:
                file.write(content)
            self._flush(path)

    def _publish(self, upload: str, name: str) -> None:
        with self._archive.reaching():
            self._filesystem.move(f"{self.path}/{UPLOADS}/{upload}", f"{self.path}/{name}")
            self._flush(self.path, self._archive.root)

    def _flush(self, *paths: str) -> None:
        """S3 has stored what it acknowledges. A disk has not."""
        for path in paths if isinstance(self._filesystem, fs.LocalFileSystem) else ():
            durable.sync(Path(path))


def file_name(sync: int) -> str:
    return f"{sync:08}.parquet"


def _escaped(character: str) -> str:
    return "".join(f"%{byte:02X}" for byte in character.encode(errors="replace"))
