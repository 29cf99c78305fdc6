"""The baskets that stand in an archive, as each shop's last complete sync left them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from basketd.archive.files import Footer, Part, within
from basketd.archive.folders import Archive, Listing, Place, ShopFolder
from basketd.archive.rows import DETAILS, Sales
from basketd.errors import BadArchive
from basketd.limits import SYNC_OVERDUE_SECONDS
from basketd.output.chain import Chain, Shop
from basketd.output.text import date_of
from basketd.sales.baskets import Basis, Delivery

MINED_DETAILS = ("till", "customer", "quantity")


@dataclass(frozen=True)
class CurrentFile:
    """A part as it was after the sync `as_of`, whatever later ones erase. It can be sent to another process."""

    footer: Footer  # a sync's first part carries its refunds
    contents: Part
    as_of: int

    @property
    def lines(self) -> int:
        """At most so many stand."""
        return self.contents.lines


def current_files(shop: ShopFolder) -> list[CurrentFile]:
    """Oldest first. Only the records' footers are read. A sync that ends meanwhile is left out whole."""
    listing = shop.listing()
    files: list[CurrentFile] = []
    for sync in range(1, listing.syncs + 1):
        record = checked_record(shop, listing, sync, files[-1].footer.token if files else None)
        files += files_of(record, as_of=listing.syncs)
    return files


def checked_record(shop: ShopFolder, listing: Listing, sync: int, parent: str | None) -> Footer:
    """Raises BadArchive unless it follows the sync with that token, and has just its own parts in the listing."""
    file = shop.open(Place(sync))
    if file.footer.parent != parent:
        raise _from_another_archive(file.name, "follow the file before it")
    own = {Place(sync, number + 1) for number in range(len(file.footer.parts))}
    for place in sorted(own ^ listing.parts.get(sync, set())):
        raise shop.missing(place.path) if place in own else shop.foreign(place.path)
    return file.footer


def _from_another_archive(name: str, what: str) -> BadArchive:
    return BadArchive(f"{name} does not {what}: one of the two is from another archive. Put the right one back.")


def files_of(record: Footer, as_of: int) -> list[CurrentFile]:
    return [
        CurrentFile(replace(record, part=number, parts=(), refunds=record.refunds if number == 1 else ()), part, as_of)
        for number, part in enumerate(record.parts, start=1)
    ]


def read_part(shop: ShopFolder, file: CurrentFile, columns: Sequence[str] = DETAILS) -> Sales:
    """Its baskets by their numbers. Those that were erased after `as_of` come from the records that withdrew them."""
    opened = shop.open(Place(file.footer.sync, file.footer.part))
    if opened.footer.token != file.footer.token:
        raise _from_another_archive(opened.name, f"belong to {shop.name_of(Place(file.footer.sync))}")
    parts = [opened.read(columns)]
    for sync in opened.footer.erased_by:
        if sync > file.as_of:
            withdrawn = shop.open(Place(sync)).read(sorted({*columns, "sync"}))
            entries = withdrawn.entries
            is_from_here = (entries["sync"] == file.footer.sync) & within(entries["number"], file.contents.numbers)
            parts.append(withdrawn.where(is_from_here))
    sales = parts[0] if len(parts) == 1 else Sales.joined(parts).by_number()
    return replace(sales, refunds=file.footer.refunds)


def read_current(shop: ShopFolder, file: CurrentFile, columns: Sequence[str] = MINED_DETAILS) -> Sales:
    """The same as the chain knows them: their store is the shop. `columns` are the DETAILS that are wanted."""
    return read_part(shop, file, columns).at_store(shop.store)


def basis_of(footers: Iterable[Footer]) -> Basis:
    """What the amounts of these shops measure. Give each shop's last footer."""
    stores = {footer.basis: footer.store for footer in footers if footer.basis}
    if len(stores) > 1:
        measures = ", and ".join(f'"{store}" has {basis}' for basis, store in stores.items())
        raise BadArchive(f"The shops' amounts cannot be added up: {measures}. Give all of them prices.")
    return next(iter(stores), "money")


def unread(store: str) -> Shop:
    return Shop(store=store, sync=0, token=None, last_sale=None, synced=None, closed=False, error=None)


def note_read(shop: Shop, footer: Footer) -> None:
    shop["sync"] = footer.sync
    shop["token"] = footer.token
    shop["last_sale"] = None if footer.last_sale is None else date_of(footer.last_sale)


def chain_of(archive: Archive, files: Iterable[CurrentFile]) -> Chain:
    """How far each shop has come in these files, which are in their order."""
    last = {file.footer.store: file.footer for file in files}
    shops = []
    for folder in archive.shops():
        shops.append(unread(folder.store) | {"synced": folder.last_synced(), "closed": folder.is_closed()})
        if folder.store in last:
            note_read(shops[-1], last[folder.store])
    return Chain(shops=shops, behind_after=SYNC_OVERDUE_SECONDS, error=None)


def read_archive(archive: Archive) -> tuple[Delivery, Chain]:
    """All shops' baskets, in the order of their times. They are counted already, so they come without receipts."""
    files = [file for shop in archive.shops() for file in current_files(shop)]
    if not files:
        raise BadArchive(f"{archive.name} holds no shop's sales. `basketd sync` puts them there.")
    chain = chain_of(archive, files)
    basis = basis_of({file.footer.store: file.footer for file in files}.values())
    sales = Sales.joined([read_current(archive.shop(file.footer.store), file) for file in files])
    return sales.take(np.argsort(sales.times, kind="stable")).as_delivery(basis), chain
