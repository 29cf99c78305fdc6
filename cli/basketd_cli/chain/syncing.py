"""One sync. It compares before it writes, so it may be killed at any step and simply run again."""

import secrets
import time
from dataclasses import replace
from typing import TypedDict, cast

import numpy as np

from basketd.api.client import Client
from basketd.archive.files import Footer, encode
from basketd.archive.folders import Archive
from basketd.archive.rows import SOLD, Sales
from basketd.archive.transfer import Received, unpacked
from basketd.dataset.timeline import CLOCK_SLACK
from basketd.errors import Conflict
from basketd.output.chain import Covered, SyncCursor, SyncPlace, SyncStep
from basketd.output.text import counted
from basketd.sales.baskets import Basis
from basketd_cli.chain.differences import changes

ATTEMPTS_KEPT = 8


class Synced(TypedDict):
    """What a sync did. `file` is null if the archive was up to date."""

    store: str
    file: str | None
    added: int
    corrected: int
    withdrawn: int
    lines: int
    bytes: int
    notes: list[str]


class Sync:
    """Brings one shop's part of an archive up to date with its daemon, by adding one file.

    The daemon keeps the cursor, so a backup holds it too. A file's token is noted there before the file is uploaded.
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
        last = self._last_file()
        is_taking_over = not self._is_own(last)
        self._check_name()
        if is_taking_over and not self._may_take_over:
            raise Conflict(self._why_not_own(last))
        self._drop_uploads()
        footer = self._next_footer(last, is_taking_over)
        if is_taking_over or last is None:
            self._step(start_again=True)
        else:
            self._reach(last)
        with self._client.open("GET", "/v1/sync/sales") as response:
            received = unpacked(response.read())
        footer = replace(footer, last_delivery=received.document["last_delivery"])
        entries = changes(self._shop, footer, received, is_taking_over=is_taking_over)
        size = 0
        if len(entries) or is_taking_over or last is None:
            size = self._add_file(entries, _completed(footer, entries, received))
        notes = self._notes(received, is_first=last is None)
        self._step(covered=received.document["covered"])
        self._shop.note_synced(int(time.time()))
        return self._report(entries, size, notes)

    def _last_file(self) -> Footer | None:
        """It is mostly where the cursor says, which spares a listing."""
        sync = self._place["sync"]
        if not (sync and self._shop.has(sync)) or self._shop.has(sync + 1):
            sync = self._shop.listing().syncs
        return self._shop.open(sync).footer if sync else None

    def _is_own(self, last: Footer | None) -> bool:
        return (last and last.token) in (self._place["token"], *self._place["attempts"])

    def _check_name(self) -> None:
        earlier = self._place["store"]
        if earlier != self._shop.store and self._archive.shop(earlier).has(1):
            raise Conflict(
                f'This box syncs as "{earlier}". Under a second name its sales would count twice, so nothing was '
                f"written. If that name was a mistake, remove {self._archive.shop(earlier).name}, and give --take-over."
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

    def _drop_uploads(self) -> None:
        """Those that this box broke off. Another box's may be under way."""
        for upload in self._shop.uploads():
            if self._may_take_over or upload.partition("-")[2] in self._place["attempts"]:
                self._shop.drop_upload(upload)

    def _next_footer(self, last: Footer | None, is_taking_over: bool) -> Footer:
        token = secrets.token_hex(16)
        if last is None:
            return Footer(self._shop.store, 1, token, None, None, last_basket=0, last_delivery=0, last_sale=None)
        footer = replace(last, sync=last.sync + 1, token=token, parent=last.token)
        return self._inheriting(footer) if is_taking_over else footer

    def _inheriting(self, footer: Footer) -> Footer:
        """The files after the last that this box knows have deliveries whose numbers mean nothing to it."""
        known = self._shop.open(self._place["sync"]).footer if 0 < self._place["sync"] < footer.sync else None
        if known and known.token != self._place["token"]:
            known = None
        first = known.sync + 1 if known else 1
        times = [group.times[1] for sync in range(first, footer.sync) for group in self._shop.open(sync).groups]
        if known and known.inherited_until is not None:
            times.append(known.inherited_until)
        inherited = (*(known.inherited if known else ()), (first, footer.sync - 1))
        return replace(footer, inherited=inherited, inherited_until=max(times, default=None))

    def _add_file(self, entries: Sales, footer: Footer) -> int:
        content = encode(entries, footer)
        self._place["attempts"] = [*self._place["attempts"], footer.token][-ATTEMPTS_KEPT:]
        self._step()
        if not self._shop.add(footer.sync, footer.token, content):
            raise Conflict(
                f"Another box is syncing to {self._shop.name} too, or was killed while it did. Nothing was written. "
                "Give each shop its own --store. If the other box is gone, run this once with --take-over."
            )
        self._reach(footer)
        return len(content)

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

    def _notes(self, received: Received, *, is_first: bool) -> list[str]:
        notes = []
        if is_first and not received.document["is_complete"]:
            notes.append("The archive begins with the baskets that are still kept in full. Older ones cannot be sent.")
        if self._cursor and self._cursor["lost"]:
            notes.append(f"{counted(self._cursor['lost'], 'basket')} had waited too long, and never reach the archive.")
        return notes

    def _report(self, entries: Sales, size: int, notes: list[str]) -> Synced:
        numbers = entries.entries["basket"]
        sold = int(np.count_nonzero(entries.entries["sign"] == SOLD))
        corrected = len(numbers) - len(np.unique(numbers))
        return Synced(
            store=self._shop.store,
            file=self._shop.name_of(self._place["sync"]) if size else None,
            added=sold - corrected,
            corrected=corrected,
            withdrawn=len(numbers) - sold - corrected,
            lines=len(entries.baskets.items),
            bytes=size,
            notes=notes,
        )


def _completed(footer: Footer, entries: Sales, received: Received) -> Footer:
    """A sale that is dated in the future says nothing of how far the shop has come."""
    times = entries.times[(entries.entries["sign"] == SOLD) & (entries.times < time.time() + CLOCK_SLACK)]
    return replace(
        footer,
        basis=cast(Basis | None, received.document["basis"]) or footer.basis,
        last_basket=int(entries.entries["basket"].max(initial=footer.last_basket)),
        last_sale=int(times.max(initial=footer.last_sale or times[0])) if len(times) else footer.last_sale,
    )
