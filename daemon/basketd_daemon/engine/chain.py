"""The daemon's part in a chain. It only keeps places: `basketd sync` and `basketd follow` reach the archive."""

import threading
import time

from basketd.errors import Conflict
from basketd.limits import SYNC_OVERDUE_SECONDS, UNSYNCED_BASKETS
from basketd.output.behind import SHOPS_NAMED, sentence_on, shops_behind
from basketd.output.chain import Chain, SyncCursor, SyncStep
from basketd.output.text import counted
from basketd.settings.amounts import roughly
from basketd_daemon.engine.ledger.transactions import Transactions
from basketd_daemon.engine.shared.context import Context
from basketd_store import facts, sync_cursor


class SyncKeeper:
    """A shop's side: the cursor up to which its sales are in the archive."""

    def __init__(self, context: Context, transactions: Transactions) -> None:
        self._context = context
        self._transactions = transactions
        self._may_have_cursor = True  # so that a daemon which never syncs looks only once

    def cursor(self) -> SyncCursor | None:
        with self._context.database.reading() as connection:
            return facts.read(connection).sync

    def step(self, step: SyncStep) -> SyncCursor:
        """Raises Conflict if another sync has moved the cursor. After a retraction, the next one looks again."""
        now = int(time.time())
        with self._transactions.exclusive() as connection:
            known = facts.read(connection)
            cursor = known.sync or SyncCursor(
                place=step["place"], revision=0, seq=0, delivery=0, changed_from=None, time=now, lost=0
            )
            if cursor["revision"] != step["revision"]:
                raise Conflict("Another `basketd sync` of this daemon is under way. Let it finish; no harm is done.")
            cursor["place"] = step["place"]
            cursor["revision"] += 1
            if step["start_again"]:
                cursor["changed_from"] = 1
            if covered := step["covered"]:
                cursor["seq"] = covered["seq"]
                cursor["delivery"] = covered["delivery"]
                cursor["time"] = now
                cursor["lost"] = 0
                if covered["generation"] == known.generation:
                    cursor["changed_from"] = None
            facts.write(connection, sync=cursor)
        self._may_have_cursor = True
        return cursor

    def forget(self) -> None:
        with self._transactions.exclusive() as connection:
            facts.write(connection, sync=None)

    def unsynced(self) -> bytes:
        from basketd.archive.transfer import packed  # a daemon that never syncs is spared Parquet's memory
        from basketd_store.unsynced import UnsyncedSales

        with self._context.database.reading() as connection:
            sales = UnsyncedSales(connection, self._context.settings.reading)
            return packed(sales.parts(), sales.document)

    def problem(self) -> str | None:
        if not self._may_have_cursor:
            return None
        self._may_have_cursor = False  # before the reading, so that a first step cannot be missed
        if (cursor := self.cursor()) is None:
            return None
        self._may_have_cursor = True
        with self._context.database.reading() as connection:
            waiting = sync_cursor.waiting_baskets(connection, cursor)
        overdue = time.time() - cursor["time"]
        if overdue <= SYNC_OVERDUE_SECONDS and 2 * waiting <= UNSYNCED_BASKETS and not cursor["lost"]:
            return None
        lost = f" {counted(cursor['lost'], 'older basket')} can no longer be sent." if cursor["lost"] else ""
        return (
            f"Nothing has reached {cursor['place']['archive']} for {roughly(overdue)}. Waiting for it: "
            f"{counted(waiting, 'basket')}, of at most {UNSYNCED_BASKETS:,}.{lost} Run `basketd sync` to see why, or "
            "`basketd sync --forget` if this shop is to sync no more."
        )


class ShopRoll:
    """Head office's side: how far each shop's part of the archive has been delivered here."""

    def __init__(self, context: Context, transactions: Transactions) -> None:
        self._context = context
        self._transactions = transactions
        self._chain: Chain | None = None
        self._lock = threading.Lock()

    def chain(self) -> Chain:
        if self._chain is None:
            with self._lock, self._context.database.reading() as connection:
                self._chain = facts.large(connection, "chain") or Chain(shops=[], behind_after=0, error=None)
        return self._chain

    def replace(self, chain: Chain) -> None:
        with self._lock:
            with self._transactions.exclusive() as connection:
                facts.write(connection, chain=chain)
            self._chain = chain

    def problem(self) -> str | None:
        chain = self.chain()
        errors = [chain["error"], *(shop["error"] for shop in chain["shops"])]
        behind = shops_behind(chain)
        sentences = [sentence_on(behind)] if behind else []
        return " ".join(sentences + [error for error in errors if error][:SHOPS_NAMED]) or None
