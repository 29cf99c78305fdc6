"""The baskets that stand in an archive: each once, with every later correction applied."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from basketd.archive.files import Footer, SyncFile
from basketd.archive.folders import Archive, ShopFolder
from basketd.archive.rows import SOLD, Sales
from basketd.errors import BadArchive
from basketd.numeric.arrays import Int64s
from basketd.sales.baskets import Basis, Delivery


@dataclass(frozen=True)
class CurrentFile:
    """A file, and which of its baskets no longer stand. It is small, and can be sent to another process."""

    footer: Footer
    withdrawn: Int64s  # the numbers of baskets that later files withdraw; some may not be in this file


def current_files(shop: ShopFolder) -> list[CurrentFile]:
    """Oldest first. Only footers and withdrawals are read. A sync that ends meanwhile is left out whole."""
    files: list[CurrentFile] = []
    withdrawn = np.zeros(0, np.int64)
    later: SyncFile | None = None
    for sync in range(shop.listing().syncs, 0, -1):
        file = shop.open(sync)
        if later:
            check_follows(later, file.footer.token)
        files.append(CurrentFile(file.footer, withdrawn[: withdrawn.searchsorted(file.footer.last_basket, "right")]))
        if any(group.is_withdrawn for group in file.groups):
            withdrawn = np.union1d(withdrawn, file.read(lambda group: group.is_withdrawn).entries["basket"])
        later = file
    return files[::-1]


def check_follows(file: SyncFile, token: str | None) -> None:
    if file.footer.parent != token:
        raise BadArchive(
            f"{file.name} does not follow the file before it: one of the two is from another archive. Put the right "
            "one back."
        )


def read_current(shop: ShopFolder, file: CurrentFile) -> Sales:
    """The baskets of this file that stand. Their store is the shop."""
    sales = shop.open(file.footer.sync).read(lambda group: not group.is_withdrawn)
    is_standing = (sales.entries["sign"] == SOLD) & ~np.isin(sales.entries["basket"], file.withdrawn)
    return sales.where(is_standing).at_store(shop.store)


def basis_of(footers: Iterable[Footer]) -> Basis:
    """What the amounts of these shops measure. Give each shop's last footer."""
    stores = {footer.basis: footer.store for footer in footers if footer.basis}
    if len(stores) > 1:
        measures = ", and ".join(f'"{store}" has {basis}' for basis, store in stores.items())
        raise BadArchive(f"The shops' amounts cannot be added up: {measures}. Give all of them prices.")
    return next(iter(stores), "money")


def read_archive(archive: Archive) -> Delivery:
    """All shops' baskets, in the order of their times. They are counted already, so they come without receipts."""
    files = {shop: current_files(shop) for shop in archive.shops()}
    if not any(files.values()):
        raise BadArchive(f"{archive.name} holds no shop's sales. `basketd sync` puts them there.")
    basis = basis_of(own[-1].footer for own in files.values() if own)
    parts = (read_current(shop, file) for shop, own in files.items() for file in own)
    sales = Sales.joined([replace(part, baskets=replace(part.baskets, receipts=None)) for part in parts])
    return sales.take(np.argsort(sales.times, kind="stable")).as_delivery(basis)
