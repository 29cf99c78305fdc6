"""Delivering an archive's new syncs to head office's daemon, each once and in its shop's order."""

import heapq
import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import cast

from basketd.api.client import Client, Refused
from basketd.archive.current import checked_record, files_of, note_read, read_part, unread
from basketd.archive.files import Footer, encode
from basketd.archive.folders import Archive, Place, ShopFolder
from basketd.archive.rows import Sales
from basketd.errors import ArchiveUnreachable, BadArchive, Conflict
from basketd.output.chain import Chain, Shop
from basketd.output.text import counted

SYNCS_BETWEEN_NOTES = 100

log = logging.getLogger("basketd.follow")


class Round:
    """One look at the archive. A shop with a bad file stops there, and holds no other shop up.

    The daemon keeps each shop's place. A sync's token is its delivery's key, so one that is sent again after a kill
    counts once.
    """

    def __init__(self, client: Client, archive: Archive, behind_after: float) -> None:
        self._client = client
        self._archive = archive
        self._stored = cast(Chain, client.get("/v1/shops"))
        self._shops = {shop["store"]: shop.copy() for shop in self._stored["shops"]}
        self._behind_after = behind_after
        self._basis = client.status()["basis"]
        self._error: str | None = None
        self.syncs = 0

    def run(self) -> Chain:
        try:
            folders = self._archive.shops()
        except (BadArchive, ArchiveUnreachable) as error:
            self._error = str(error)
            return self._note()
        self._refuse_own_sales(folders)
        for store in self._shops.keys() - {folder.store for folder in folders}:
            if not self._shops[store]["closed"]:
                self._shops[store]["error"] = f"{self._archive.shop(store).name} is missing. Put it back."
        # By the times of their sales, so that the window moves through a backlog as it would have day by day.
        for folder, footer in heapq.merge(*map(self._new_syncs, folders), key=lambda new: new[1].last_sale or 0):
            shop = self._shops[folder.store]
            if shop["error"] is None:
                with _blaming(shop):
                    self._deliver(folder, shop, footer)
        return self._note()

    def _refuse_own_sales(self, folders: list[ShopFolder]) -> None:
        cursor = self._client.get("/v1/sync")["cursor"]
        if cursor and cursor["place"]["store"] in (folder.store for folder in folders):
            raise Conflict(
                f'This daemon is the shop "{cursor["place"]["store"]}", whose sales would count twice. Nothing was '
                "delivered. Run another daemon for head office, and give its --state."
            )

    def _new_syncs(self, folder: ShopFolder) -> Iterator[tuple[ShopFolder, Footer]]:
        """The shop's time of sync counts only once all that it had written by then is delivered."""
        shop = self._shops.setdefault(folder.store, unread(folder.store))
        shop["error"] = None
        with _blaming(shop):
            synced = folder.last_synced()
            listing = folder.listing()
            shop["closed"] = folder.is_closed()
            if listing.syncs < shop["sync"]:
                raise folder.missing(Place(shop["sync"]).path)
            for sync in range(shop["sync"] + 1, listing.syncs + 1):
                yield folder, checked_record(folder, listing, sync, parent=shop["token"])
                if shop["error"]:
                    return
            shop["synced"] = synced or shop["synced"]

    def _deliver(self, folder: ShopFolder, shop: Shop, footer: Footer) -> None:
        """One file holds the whole sync: what it withdrew, and then what it sold, as it was written."""
        name = folder.name_of(Place(footer.sync))
        sold = [read_part(folder, file) for file in files_of(footer, as_of=footer.sync)]
        sales = Sales.joined([folder.open(Place(footer.sync)).read(), *sold])
        if len(sales) or sales.refunds:
            self._basis = self._basis or footer.basis
            if footer.basis != self._basis:  # or the daemon's ledger would gain a rejection in every round
                raise BadArchive(
                    f"{name} has {footer.basis}, and the other shops {self._basis}. Give all of them prices. Then "
                    "remove the folder of each that had none, and run its sync once with --take-over."
                )
        if not self._stored["shops"]:
            self._note()  # the daemon must know that it is head office's before it lets go of any basket
        content = io.BytesIO(encode(sales, replace(footer, parts=()), repeatably=True))
        name = f"{folder.store}/{footer.sync:08}.parquet"
        accepted = self._client.push_file(content, name, key=footer.token, wait=False, backfill=True)
        for note in accepted["notes"]:
            log.warning("%s: %s", name, note)
        note_read(shop, footer)
        self.syncs += 1
        if self.syncs % SYNCS_BETWEEN_NOTES == 0:
            log.info("%s so far, with sales up to %s.", counted(self.syncs, "sync"), shop["last_sale"])
            self._note()

    def _note(self) -> Chain:
        shops = [self._shops[store] for store in sorted(self._shops)]
        chain = Chain(shops=shops, behind_after=self._behind_after, error=self._error)
        if chain != self._stored:
            self._stored = cast(Chain, self._client.post("/v1/shops", chain))
        return chain


@contextmanager
def _blaming(shop: Shop) -> Iterator[None]:
    try:
        yield
    except (BadArchive, ArchiveUnreachable, Refused) as error:
        shop["error"] = str(error)
