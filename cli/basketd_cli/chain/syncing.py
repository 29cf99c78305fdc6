"""One sync. It compares before it writes, so it may be killed at any step and simply run again."""

import secrets
import time
from dataclasses import replace
from typing import TypedDict, cast

import numpy as np

from basketd.api.client import Client
from basketd.archive.files import Footer, Inherited
from basketd.archive.folders import Archive, Place
from basketd.archive.rows import Sales
from basketd.archive.transfer import Received, unpacked
from basketd.archive.writing import add_sync, settle_uploads
from basketd.dataset.timeline import CLOCK_SLACK
from basketd.errors import Conflict
from basketd.output.chain import Covered, SyncCursor, SyncPlace, SyncStep
from basketd.output.text import counted
from basketd.sales.baskets import Basis
from basketd_cli.chain.differences import Changes, changes

ATTEMPTS_KEPT = 8


class Synced(TypedDict):
    """What a sync did. `sync` is its number, or null if the archive was up to date."""

    store: str
    folder: str
    sync: int | None
    added: int
    corrected: int
    withdrawn: int
    lines: int
    bytes: int
    notes: list[str]


class Sync:
    """Brings one shop's part of an archive up to date with its daemon, by adding one sync.

    The daemon keeps the cursor, so a backup holds it too. A sync's token is noted there before any upload.
    An archive that ends with any other token was written by another box, or by this one after the backup was made.
    """

    def __init__(self, client: Client, archive: Archive, store: str, *, take_over: bool = False) -> None:
        self._client = client
        self._archive = archive
        self._shop = archive.shop(store)
        self._may_take_over = take_over
        self._cursor: SyncCursor | None = client.get("/v1/sync")["cursor"]
        self._place = SyncPlace(archive=archive.name, store=store, sync=0, token=None, attempts=[])
        if self._cursor:
            self._place = self._cursor["place"]

    def run(self) -> Synced:
        last = self._last_record()
        is_taking_over = not self._is_own(last)
        self._check_name()
        if is_taking_over and not self._may_take_over:
            raise Conflict(self._why_not_own(last))
        settle_uploads(self._shop, lambda token: self._may_take_over or token in self._place["attempts"])
        footer = self._next_footer(last, is_taking_over)
        if last and not is_taking_over:
            self._reach(last)
        elif last is None or footer.inherited[-1].first == 1:  # after a backup, what was synced before it still holds
            self._step(start_again=True)
        with self._client.open("GET", "/v1/sync/sales") as response:
            received = unpacked(response.read())
        self._check_basis(footer, received.document["basis"])
        footer = replace(footer, last_delivery=received.document["covered"]["delivery"])
        news = changes(self._shop, footer, received, is_taking_over=is_taking_over)
        size = 0
        if len(news.sold) or len(news.withdrawn) or news.sold.refunds or is_taking_over or last is None:
            size = self._add(news, _completed(footer, news.sold, received))
        notes = self._notes(received, is_first=last is None, is_taking_over=is_taking_over)
        self._step(covered=received.document["covered"])
        self._shop.note_synced(int(time.time()))
        return self._report(news, size, notes)

    def _last_record(self) -> Footer | None:
        """It is mostly where the cursor says, which spares a listing."""
        sync = self._place["sync"]
        if not (sync and self._shop.has(Place(sync))) or self._shop.has(Place(sync + 1)):
            self._shop.listing()  # which names a record that is missing
            sync = self._shop.recorded_syncs()
        return self._record(sync) if sync else None

    def _record(self, sync: int) -> Footer:
        return self._shop.open(Place(sync)).footer

    def _is_own(self, last: Footer | None) -> bool:
        return (last and last.token) in (self._place["token"], *self._place["attempts"])

    def _check_name(self) -> None:
        followed = [shop["store"] for shop in self._client.get("/v1/shops")["shops"]]
        if any(self._archive.shop(store).has(Place(1)) for store in followed):
            raise Conflict(
                f"This daemon follows {self._archive.name}, so all of the chain's sales would count twice. Nothing was "
                "written. Give the --state of a shop's daemon."
            )
        earlier = self._place["store"]
        if earlier != self._shop.store and self._archive.shop(earlier).has(Place(1)):
            raise Conflict(
                f'This box syncs as "{earlier}". Under a second name its sales would count twice, so nothing was '
                f"written. If that name was a mistake, remove {self._archive.shop(earlier).name}, and give --take-over."
            )

    def _check_basis(self, footer: Footer, basis: str | None) -> None:
        """A box's own basis changes only once all is retracted. Inherited sales stay, and must measure the same."""
        if footer.inherited and footer.basis and basis and basis != footer.basis:
            raise Conflict(
                f"The amounts cannot be added up: {self._shop.name} has {footer.basis}, and this box {basis}. Nothing "
                "was written. Retract this box's deliveries, and read them as the old box did, with the same prices. "
                "If the archive is the one that is wrong, remove that folder, and give --take-over."
            )

    def _why_not_own(self, last: Footer | None) -> str:
        place = self._place
        if last is None or (last.sync < place["sync"] and place["store"] == last.store):
            return (
                f"{self._shop.name} lacks sync {place['sync']}, which this box wrote to {place['archive']} as "
                f'"{place["store"]}". Nothing was written. Check the address, and that it is mounted. To go on here '
                "with all that this box still keeps, give --take-over."
            )
        return (
            f"{self._shop.name} has a sync that this box does not know of: another box has that name, or this one was "
            "replaced or restored from a backup. Nothing was written. If it is another shop, choose another --store. "
            "If this box is now that shop's only one, run this once with --take-over: the archive keeps its sales, "
            "and gains those that it lacks."
        )

    def _next_footer(self, last: Footer | None, is_taking_over: bool) -> Footer:
        token = secrets.token_hex(16)
        if last is None:
            return Footer(self._shop.store, 1, token, None, None, last_basket=0, last_delivery=0, last_sale=None)
        footer = replace(last, sync=last.sync + 1, token=token, parent=last.token, parts=(), refunds=())
        return self._inheriting(footer) if is_taking_over else footer

    def _inheriting(self, footer: Footer) -> Footer:
        """The syncs after the last that this box knows have deliveries whose numbers mean nothing to it."""
        known = self._record(self._place["sync"]) if 0 < self._place["sync"] < footer.sync else None
        if known and known.token != self._place["token"]:
            known = None
        first = known.sync + 1 if known else 1
        times = [] if known is None or known.inherited_until is None else [known.inherited_until]
        for record in map(self._record, range(first, footer.sync)):
            times += [part.times[1] for part in record.parts] + [refund.time for refund in record.refunds]
        shared = known.last_delivery if known and known.inherited == footer.inherited else 0
        inherited = (*(known.inherited if known else ()), Inherited(first, footer.sync - 1, shared))
        return replace(footer, inherited=inherited, inherited_until=max(times, default=None))

    def _add(self, news: Changes, footer: Footer) -> int:
        self._place["attempts"] = [*self._place["attempts"], footer.token][-ATTEMPTS_KEPT:]
        self._step()
        if (size := add_sync(self._shop, footer, news.sold, news.withdrawn)) is None:
            raise Conflict(
                f"Another box is syncing to {self._shop.name} too, or was killed while it did. Nothing was written. "
                "Give each shop its own --store. If the other box is gone, run this once with --take-over."
            )
        self._reach(footer)
        return size

    def _reach(self, own: Footer) -> None:
        """The daemon hears of it with the next step."""
        attempts = self._place["attempts"] if own.token == self._place["token"] else []
        self._place = SyncPlace(
            archive=self._archive.name, store=own.store, sync=own.sync, token=own.token, attempts=attempts
        )

    def _step(self, *, start_again: bool = False, covered: Covered | None = None) -> None:
        if start_again:
            self._place |= {"archive": self._archive.name, "store": self._shop.store}
        revision = self._cursor["revision"] if self._cursor else 0
        step = SyncStep(revision=revision, place=self._place, start_again=start_again, covered=covered)
        self._cursor = self._client.post("/v1/sync", step)["cursor"]

    def _notes(self, received: Received, *, is_first: bool, is_taking_over: bool) -> list[str]:
        notes = []
        if is_taking_over and not is_first:
            notes.append(
                "The archive keeps the sales that this box lacks. Repeat here the deliveries and retractions "
                "that it has missed, so that later corrections fit. Nothing will count twice."
            )
        if is_first and not received.document["is_complete"]:
            notes.append("The archive begins with the baskets that are still kept in full. Older ones cannot be sent.")
        if self._cursor and self._cursor["lost"]:
            notes.append(f"{counted(self._cursor['lost'], 'basket')} had waited too long, and never reach the archive.")
        return notes

    def _report(self, news: Changes, size: int, notes: list[str]) -> Synced:
        corrected = len(np.intersect1d(news.sold.entries["number"], news.withdrawn.entries["number"]))
        return Synced(
            store=self._shop.store,
            folder=self._shop.name,
            sync=self._place["sync"] if size else None,
            added=len(news.sold) - corrected,
            corrected=corrected,
            withdrawn=len(news.withdrawn) - corrected,
            lines=len(news.sold.baskets.items),
            bytes=size,
            notes=notes,
        )


def _completed(footer: Footer, sold: Sales, received: Received) -> Footer:
    """A sale that is dated in the future says nothing of how far the shop has come."""
    times = sold.times[sold.times < time.time() + CLOCK_SLACK]
    return replace(
        footer,
        basis=cast(Basis | None, received.document["basis"]) or footer.basis,
        last_basket=int(sold.entries["number"].max(initial=footer.last_basket)),
        last_sale=int(times.max(initial=footer.last_sale or times[0])) if len(times) else footer.last_sale,
    )
