"""The receipts that are remembered, by day: the stored side of `basketd.ledger.records.storage.Receipts`."""

from collections import OrderedDict
from collections.abc import Iterable, Sequence

import numpy as np
import sqlalchemy as sa

from basketd.ledger.records.accounts import AccountIndex, PageIndex
from basketd.ledger.records.entries import Entry
from basketd.ledger.records.receipts import NO_DAY, RECEIPT, ReceiptsOfDay, Tail
from basketd.ledger.records.statements import Page
from basketd.ledger.records.storage import Counted
from basketd.numeric.arrays import Array, Int64s, by_value
from basketd.sales.baskets import NO_TIME
from basketd.sales.joining import joined_tables
from basketd_store import facts, links, records, statements
from basketd_store.facts import Facts
from basketd_store.prepared import Prepared
from basketd_store.schema import deliveries, receipts

CACHED_RECEIPTS = 300_000
CACHED_PAGES = 200
CACHED_LINES = 1_000_000  # in those
_ROW_RECEIPTS = 65_536
_DAY_OVERHEAD = 30  # what a cached day costs, counted in receipts


_INSERT = Prepared(receipts.insert())
_OF_DAY = (
    sa.select(receipts.c.seen, sa.func.coalesce(deliveries.c.rank, receipts.c.delivery))
    .outerjoin(deliveries, deliveries.c.number == receipts.c.delivery)
    .where(receipts.c.day == sa.bindparam("day"))
    .order_by(receipts.c.id)
)


class StoredReceipts:
    """It works inside the writer's transactions and caches what it reads. After a rollback, make a new one."""

    def __init__(self, connection: sa.Connection, known: Facts) -> None:
        self.index: AccountIndex | None = None
        self.next_address = statements.next_address(connection)
        self.has_refunds = statements.has_refunds(connection)
        self.forgotten_days: tuple[int, int] | None = None
        self.tails_before: int | None = None  # a rank, while a delivery is counted in an earlier place
        self._connection = connection
        self._days: OrderedDict[int, ReceiptsOfDay] = OrderedDict()  # the least recently used first
        self._pages: OrderedDict[int, Page] = OrderedDict()  # likewise, by first address
        self.catch_up(known)

    def catch_up(self, known: Facts) -> None:
        """Old data may have been dropped."""
        self.kept_from = statements.first_address(self._connection, known.amendable_from)
        forgotten = (known.forgotten_days[0], known.forgotten_days[1]) if known.forgotten_days else None
        if forgotten != self.forgotten_days:
            self.forgotten_days = forgotten
            self._days.clear()
        self.format_1_until = known.format_1_until
        if self.index and self.index.is_mostly_before(statements.first_address(self._connection)):
            self.index = None

    def set_aside(self, chosen: Sequence[Entry]) -> None:
        """As if these deliveries' receipts had never come."""
        statements.set_aside(self._connection, chosen)
        self._days.clear()
        if self.index:
            self.index.withdraw([entry.rank for entry in chosen])

    def find(self, day: int, keys: Int64s) -> Array:
        if day not in self._days:
            self._make_room()
            stored = [_decode(day, *row) for row in self._connection.execute(_OF_DAY, {"day": day})]
            self._days[day] = ReceiptsOfDay()
            self._days[day].add(joined_tables(stored, RECEIPT))
        self._days.move_to_end(day)
        return self._days[day].find(keys)

    def tail(self, till: int) -> Tail | None:
        return statements.tail(self._connection, till, self.tails_before)

    def page(self, address: int) -> Page:
        page = next((each for each in reversed(self._pages.values()) if each.first <= address < each.end), None)
        if page is None:
            while sum(map(_size_of, self._pages.values())) > CACHED_LINES or len(self._pages) > CACHED_PAGES:
                self._pages.popitem(last=False)
            page = statements.page(self._connection, address)
            self._pages[page.first] = page
        self._pages.move_to_end(page.first)
        return page

    def page_indexes(self) -> Iterable[PageIndex]:
        return statements.page_indexes(self._connection)

    def add(self, entry: Entry, counted: Counted) -> None:
        statements.add(self._connection, entry, counted)
        for page, index in counted.pages:
            statements.add_page(self._connection, entry, page, index)
            self.next_address = page.end
            self.has_refunds |= index.has_refunds
        for day, places in by_value(counted.receipts["day"]):
            for at in range(0, len(places), _ROW_RECEIPTS):
                rows = counted.receipts[places[at : at + _ROW_RECEIPTS]]
                sealed = records.encode({"rows": rows})
                _INSERT.run(self._connection, {"id": None, "delivery": entry.number, "day": day, "seen": sealed})
                if day in self._days:
                    self._days[day].add(rows)
            self._make_room()

    def _make_room(self) -> None:
        """The day that was last asked for stays, however large."""
        size = sum(each.size + _DAY_OVERHEAD for each in self._days.values())
        while size > CACHED_RECEIPTS and len(self._days) > 1:
            size -= self._days.popitem(last=False)[1].size + _DAY_OVERHEAD


def _size_of(page: Page) -> int:
    """In lines, of which an id costs about as much as three."""
    return len(page.statements.baskets.items) + 3 * len(page.statements.baskets.ids)


def _decode(day: int, sealed: bytes, rank: int) -> Array:
    """Format 1 has only keys and fingerprints. Such a receipt is known as a repeat, and is not kept in full."""
    record = records.decode(sealed)
    if "rows" in record:
        stored: Array = record["rows"]
        return stored
    rows = np.zeros(np.size(record["key"]), RECEIPT)
    rows["day"] = day
    rows["key"] = rows["id"] = record["key"]
    rows["lines"] = record["lines"]
    rows["time"] = NO_TIME
    rows["rank"] = rank
    return rows


def forget(connection: sa.Connection, up_to: int) -> None:
    """Drop the receipts of deliveries that the ledger has dropped, and note their days."""
    links.forget(connection)
    old = sa.and_(receipts.c.delivery <= up_to, ~sa.exists().where(deliveries.c.number == receipts.c.delivery))
    first, last = connection.execute(
        sa.select(sa.func.min(receipts.c.day), sa.func.max(receipts.c.day)).where(old, receipts.c.day != NO_DAY)
    ).one()
    if first is not None:
        days = [first, last, *(facts.read(connection).forgotten_days or ())]
        facts.write(connection, forgotten_days=[min(days), max(days)])
    connection.execute(receipts.delete().where(old))
