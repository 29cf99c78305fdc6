"""Feeds the log to the detector, and enters what it finds in the book."""

from __future__ import annotations

import logging
from collections.abc import Callable
from datetime import datetime

from basketd.analysis.alerts.causes import Cause, key_of
from basketd.analysis.alerts.detector import VERSION, Change, Detector
from basketd.analysis.alerts.findings import Finding, Subject
from basketd.analysis.charges import is_named_as_charge
from basketd.output.alerts import SalesAlert
from basketd.output.chain import Chain
from basketd.output.text import date_of
from basketd.reading.clock import wall_clock
from basketd.sales.baskets import Batches
from basketd.sales.batching import select
from basketd.stream.scopes import with_product_file
from basketd_daemon.engine.alerts.book import Book, Description
from basketd_daemon.engine.alerts.wording import describe, outcome_of
from basketd_daemon.engine.shared.context import Context
from basketd_store import alerts, facts, log, records
from basketd_store.alerts import Part, Saved
from basketd_store.errors import Damaged, StorageFailed

logger = logging.getLogger("basketd.engine")

NO_DELIVERIES = key_of(Subject(SalesAlert.SILENT_STORE))


class SalesWatch:
    """One thread at a time may use it.

    The book is stored with every alert, and the detector only now and then. After a start the detector therefore reads
    batches that the book has seen. It finds the same again, and that is passed over.
    """

    def __init__(self, context: Context, book: Book) -> None:
        self._context = context
        self._book = book
        self.detector = Detector()
        self._seq = 0  # the last batch that the detector has read
        self._generation = context.publisher.view.generation
        self.saved_seq = 0
        self._load()

    def catch_up(self, is_stopping: Callable[[], bool], between_steps: Callable[[], None]) -> None:
        """Judge the batches that answers reflect or, while those are stale, all that are stored."""
        view = self._context.publisher.view
        if self._seq < view.seq or view.stale:
            try:
                self._read_log(None if view.stale else view.seq, is_stopping, between_steps)
            except StorageFailed:
                raise
            except Exception:  # it may be half changed, and would fail at the same place again
                logger.exception("Sales could not be judged for alerts. What is usual is learned afresh.")
                self.detector = Detector()
                self._seq = max(self._seq, view.seq)
                self.save()
        if is_stopping():
            return
        self._seq = max(self._seq, view.seq)
        with self._book.lock:
            if self._seq >= self._book.seq:
                self._book.seq = self._seq
                self._reconcile()
        watched = self._book.contents.watched
        if watched != self.detector.chosen or view.generation != self._generation:  # the log could not repeat these
            self.detector.choose(watched)
            self._generation = view.generation
            self.save()

    def listen_for_deliveries(self, shop_time: int, *, may_open: bool) -> None:
        """Call it with the book's lock."""
        finding = self.detector.arrivals.silence(shop_time)
        if finding is None:
            self._book.close(NO_DELIVERIES, "Sales are coming again.")
        elif may_open or NO_DELIVERIES in self._book.open_entries():
            self._book.report(NO_DELIVERIES, self._describe(Cause(NO_DELIVERIES, shop_time, (finding,))))

    def save(self) -> None:
        saved = Saved(self._seq, records.encode(self.detector.export()))
        with self._book.lock:
            self._book.commit(saved)
        self.saved_seq = saved.seq

    def _load(self) -> None:
        """Without a saved detector that can be used, what is usual is learned from the log."""
        with self._context.database.reading() as connection:
            saved = alerts.load(connection, Part.DETECTOR)
        try:
            if saved and (record := records.decode(saved.data))["version"] == VERSION:
                self.detector = Detector.restored(record)
                self._seq = self.saved_seq = saved.seq
        except Damaged as error:
            logger.warning("What alerts had learned is damaged (%s), and is learned again from stored sales.", error)

    def _read_log(self, up_to: int | None, is_stopping: Callable[[], bool], between_steps: Callable[[], None]) -> None:
        with self._context.database.reading() as connection:
            entries = log.index(connection, after=self._seq)
            entries = entries[entries["stands_for"] == 0]  # a replacement corrects the past
            if up_to is not None:
                entries = entries[entries["first_seq"] <= up_to]
            for batches in log.read_all(connection, entries):
                if is_stopping():
                    return
                self._judge(select(batches, batches.table["seq"] > self._seq), between_steps)

    def _judge(self, batches: Batches, between_steps: Callable[[], None]) -> None:
        changes = self.detector.add(batches, self._is_ignored, between_steps)
        self._seq = int(batches.table["seq"][-1])
        with self._book.lock:
            self._enter([change for change in changes if change.seq > self._book.seq])
            self._book.seq = max(self._book.seq, self._seq)

    def _enter(self, changes: list[Change]) -> None:
        """Within a delivery, what opens is held back in case it also ends."""
        opening: dict[str, Change] = {}
        for change in changes:
            for key in [key for key, held in opening.items() if held.delivery != change.delivery]:
                self._book.report(key, self._describe(opening.pop(key).cause))
            cause = change.cause
            if not cause.is_over:
                if not self._may_be_unsynced(cause):
                    opening[cause.key] = change
            elif opening.pop(cause.key, None):
                self._book.add_closed(cause.key, outcome_of(cause), self._describe(cause))
            else:
                self._book.close(cause.key, outcome_of(cause), self._describe(cause))
        for key, held in opening.items():
            self._book.report(key, self._describe(held.cause))

    def _reconcile(self) -> None:
        """Give open alerts their latest figures, and close any that the detector does not know."""
        causes = {
            cause.key: cause
            for cause in self.detector.open_causes()
            if cause.is_flood or not self._is_ignored(cause.lead.subject.items)
        }
        for key, cause in causes.items():
            if not self._may_be_unsynced(cause):
                self._book.report(key, self._describe(cause))
        for key, entry in self._book.open_entries().items():
            if entry.description.kind in list(SalesAlert) and key not in causes and key != NO_DELIVERIES:
                self._book.close(key, "It is no longer watched.")

    def _may_be_unsynced(self, cause: Cause) -> bool:
        """At head office, a store is not silent until it has synced since its sales were overdue, and sent none."""
        if cause.lead.subject.kind != SalesAlert.SILENT_STORE:
            return False
        with self._context.database.reading() as connection:
            chain: Chain | None = facts.large(connection, "chain")
        if chain is None:
            return False
        shops = {shop["store"]: shop for shop in chain["shops"]}

        def is_borne_out(finding: Finding) -> bool:
            shop = shops.get(finding.subject.store or "")
            if not shop or not shop["synced"] or shop["closed"] or (shop["last_sale"] or "") > date_of(finding.since):
                return False
            synced = datetime.fromisoformat(shop["synced"]).timestamp()
            return wall_clock(synced, self._context.settings.reading) >= cause.opened

        return not all(is_borne_out(each) for each in cause.findings if not each.outcome)

    def _is_ignored(self, items: tuple[str, ...]) -> bool:
        """What --exclude leaves out raises nothing. Nor does postage or a fee, unless the operator watches it."""
        catalog = with_product_file(self._context.publisher.view.snapshot).catalog
        codes = [code for code in map(catalog.code, items) if code is not None]
        is_charge = any(is_named_as_charge(catalog.plain_name(code)) for code in codes)
        return any(catalog.are_left_out(codes)) or (is_charge and items not in self.detector.chosen)

    def _describe(self, cause: Cause) -> Description:
        snapshot = with_product_file(self._context.publisher.view.snapshot)
        return describe(cause, snapshot.catalog.name_of_id, has_money=snapshot.basis == "money")
