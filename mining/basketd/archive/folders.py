"""Where an archive's files are, in a folder or on S3, and how a new one gets there whole."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar
from urllib.parse import unquote

import msgspec
import pyarrow as pa
from pyarrow import fs

from basketd import durable
from basketd.archive.files import RECORD, SyncFile
from basketd.errors import ArchiveUnreachable, BadArchive
from basketd.output.text import date_of

SYNCED = "_synced.json"
CLOSED = "_closed"
RECORDS = "_syncs"
UPLOADS = "_uploads"
_PART_NAME = re.compile(r"(\d{8})-(\d{3,})\.parquet")
_UPLOAD_NAME = re.compile(r"(\d+)-(\w+)-(\d+)-(\d+)")
_LEFT_BY_SYSTEMS = ("lost+found", "Thumbs.db", "desktop.ini", "System Volume Information")
_SCHEME = re.compile(r"\b(s3|https?):/+")  # pathlib makes one slash of the two

Result = TypeVar("Result")


class Place(NamedTuple):
    """Which of a shop's files. A sync's parts count from 1."""

    sync: int
    part: int = RECORD

    @property
    def path(self) -> str:
        return f"{RECORDS}/{self.sync:08}" if self.part == RECORD else f"{self.sync:08}-{self.part:03}.parquet"


class Upload(NamedTuple):
    """A file that waits to be moved to its `target`, for the sync that has this number and token."""

    sync: int
    token: str
    target: Place

    @property
    def path(self) -> str:
        return f"{UPLOADS}/{self.sync}-{self.token}-{self.target.sync}-{self.target.part}"


@dataclass(frozen=True)
class Listing:
    """What a shop's folder holds."""

    syncs: int  # those from 1 to this are complete
    parts: dict[int, set[Place]]  # of each of those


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
            if _PART_NAME.fullmatch(entry.base_name):
                raise BadArchive(
                    f"{self.name}/{entry.base_name} belongs in a shop's folder. If {self.name} is one, give the folder "
                    "above it, and --store NAME for that shop alone."
                )
            if entry.type != fs.FileType.Directory or shop.path != f"{self.root}/{entry.base_name}":
                name = f"{self.name}/{entry.base_name}"
                raise _no_shops_folder(name, exports_in=self.name if entry.is_file else name)
            shops.append(shop)
        return sorted(shops, key=lambda shop: shop.store)

    def entries(self, path: str, *, must_exist: bool = False) -> list[fs.FileInfo]:
        with self.reaching():
            found = self.filesystem.get_file_info(fs.FileSelector(path, allow_not_found=not must_exist))
        return [entry for entry in found if not _is_hidden(entry.base_name)]

    @contextmanager
    def reaching(self) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowException) as error:
            raise ArchiveUnreachable(f"The archive at {self.name} cannot be used: {_hiding_keys(str(error))}") from None


def _no_shops_folder(name: str, exports_in: str) -> BadArchive:
    """Whoever gives `mine` a folder may never have heard of archives."""
    return BadArchive(
        f"{name} is no shop's folder. If this is an archive of `basketd sync`, move it out. "
        f"If {exports_in} holds exports, give its files: {exports_in}/*"
    )


def _hiding_keys(text: str) -> str:
    return re.sub(r"s3://\S*@", "s3://", text)


def _is_hidden(name: str) -> bool:
    """File servers keep folders of their own, such as @eaDir, #recycle and $RECYCLE.BIN. No shop's begins so."""
    return name.startswith((".", "_", "@", "#", "$")) or name in _LEFT_BY_SYSTEMS


class ShopFolder:
    """One shop's folder in an archive. A file appears in it, or takes another's place, whole or not at all."""

    def __init__(self, archive: Archive, store: str) -> None:
        self.store = store
        self._archive = archive
        self._filesystem = archive.filesystem
        folder = re.sub(r"^_|[^\w-]", lambda found: _escaped(found[0]), store)
        self.path = f"{archive.root}/{folder}"
        self.name = f"{archive.name}/{folder}"

    def listing(self) -> Listing:
        """Raises BadArchive for a foreign file, and for a gap. The order of these looks allows for a sync meanwhile."""
        syncs = self.recorded_syncs()
        waiting = {upload.token for upload in self.uploads() if upload.sync == syncs}
        if waiting and self.open(Place(syncs)).footer.token in waiting:
            syncs -= 1
        parts: dict[int, set[Place]] = {}
        for name in sorted(entry.base_name for entry in self._archive.entries(self.path)):
            found = _PART_NAME.fullmatch(name)
            if not found or (place := Place(*map(int, found.groups()))).path != name:
                raise self.foreign(name) if syncs else _no_shops_folder(self.name, exports_in=self.name)
            if 1 <= place.sync <= syncs:
                parts.setdefault(place.sync, set()).add(place)
            elif not self.has(Place(place.sync)):
                self.open(place)  # which says so if it does not belong here
                raise self.missing(Place(place.sync).path)
        return Listing(syncs, parts)

    def recorded_syncs(self) -> int:
        """The last of them may not be complete."""
        paths = sorted(f"{RECORDS}/{entry.base_name}" for entry in self._archive.entries(f"{self.path}/{RECORDS}"))
        for sync, path in enumerate(paths, start=1):
            if path != Place(sync).path:
                is_a_record = re.fullmatch(rf"{RECORDS}/\d{{8}}", path)
                raise self.missing(Place(sync).path) if is_a_record else self.foreign(path)
        return len(paths)

    def foreign(self, path: str) -> BadArchive:
        return BadArchive(f"{self.name}/{path} was not written by `basketd sync`. Move it out of the archive.")

    def missing(self, path: str) -> BadArchive:
        return BadArchive(f"{self.name}/{path} is missing. Put a copy of it back.")

    def name_of(self, place: Place) -> str:
        return f"{self.name}/{place.path}"

    def has(self, place: Place) -> bool:
        return self._exists(place.path)

    def open(self, place: Place) -> SyncFile:
        """A record never changes, so only its footer is fetched. A part is fetched at once, since it may."""
        if place.part != RECORD:
            return _allowing_for_replacement(lambda: self._checked(place, pa.BufferReader(self._read(place.path))))
        return self._checked(place, self._open(place.path))

    def _checked(self, place: Place, source: pa.NativeFile) -> SyncFile:
        file = SyncFile(source, self.name_of(place))
        footer = file.footer
        if (footer.store, footer.sync, footer.part) != (self.store, *place):
            own = self._archive.shop(footer.store).name_of(Place(footer.sync, footer.part))
            raise BadArchive(f"{file.name} was written as {own}. Move it back there, or out of the archive.")
        return file

    def is_closed(self) -> bool:
        """Whether somebody has marked the shop as closed for good."""
        return self._exists(CLOSED)

    def last_synced(self) -> str | None:
        """When the shop last found its folder up to date, in UTC and as documents give it."""

        def read() -> int:
            try:
                return msgspec.json.decode(self._read(SYNCED).to_pybytes(), type=_Synced).time
            except msgspec.DecodeError:
                raise BadArchive(f"{self.name}/{SYNCED} is damaged. Delete it; the next sync writes it anew.") from None

        return f"{date_of(_allowing_for_replacement(read))}Z" if self._exists(SYNCED) else None

    def note_synced(self, time: int) -> None:
        self._write(f"{UPLOADS}/{SYNCED}", msgspec.json.encode(_Synced(time)))
        self._move(f"{UPLOADS}/{SYNCED}", SYNCED)

    def uploads(self) -> list[Upload]:
        """Those that are under way or were broken off."""
        names = (_UPLOAD_NAME.fullmatch(entry.base_name) for entry in self._archive.entries(f"{self.path}/{UPLOADS}"))
        return [Upload(int(name[1]), name[2], Place(int(name[3]), int(name[4]))) for name in names if name]

    def upload(self, upload: Upload, content: pa.Buffer) -> None:
        self._write(upload.path, content)

    def publish(self, upload: Upload) -> None:
        self._move(upload.path, upload.target.path)

    def drop(self, upload: Upload) -> None:
        with self._archive.reaching():
            self._filesystem.delete_file(f"{self.path}/{upload.path}")

    def _exists(self, path: str) -> bool:
        with self._archive.reaching():
            return bool(self._filesystem.get_file_info(f"{self.path}/{path}").is_file)

    def _open(self, path: str) -> pa.NativeFile:
        with self._archive.reaching():
            try:
                return self._filesystem.open_input_file(f"{self.path}/{path}")
            except FileNotFoundError:
                raise self.missing(path) from None

    def _read(self, path: str) -> pa.Buffer:
        with self._archive.reaching(), self._open(path) as file:
            return file.read_buffer()

    def _write(self, path: str, content: pa.Buffer | bytes) -> None:
        with self._archive.reaching():
            if isinstance(self._filesystem, fs.LocalFileSystem):
                for folder in (UPLOADS, RECORDS):
                    self._filesystem.create_dir(f"{self.path}/{folder}")
            with self._filesystem.open_output_stream(f"{self.path}/{path}") as file:
                file.write(content)
            self._flush(path, UPLOADS)

    def _move(self, source: str, target: str) -> None:
        with self._archive.reaching():
            self._filesystem.move(f"{self.path}/{source}", f"{self.path}/{target}")
            self._flush(*((RECORDS, ".", "..") if target.startswith(RECORDS) else (".",)))

    def _flush(self, *paths: str) -> None:
        """S3 has stored what it acknowledges. A disk has not."""
        for path in paths if isinstance(self._filesystem, fs.LocalFileSystem) else ():
            durable.sync(Path(self.path, path))


def _allowing_for_replacement(read: Callable[[], Result]) -> Result:
    """S3 is asked for a file's size and then for its bytes. One that is replaced in between looks damaged, once."""
    try:
        return read()
    except (BadArchive, ArchiveUnreachable):
        return read()


def _escaped(character: str) -> str:
    return "".join(f"%{byte:02X}" for byte in character.encode(errors="replace"))
