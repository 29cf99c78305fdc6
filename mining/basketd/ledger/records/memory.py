"""The ledger's storage for `mine` and Python."""

import secrets
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial

from basketd.ledger.records.accounts import AccountIndex, PageIndex
from basketd.ledger.records.entries import Entry
from basketd.ledger.records.receipts import ReceiptsOfDay, Tail
from basketd.ledger.records.statements import Page
from basketd.ledger.records.storage import Counted
from basketd.numeric.arrays import Array, Int64s, by_value


class MemoryReceipts:
    """`Receipts` that are all kept in full."""

    def __init__(self) -> None:
        self.next_address = 1
        self.kept_from = 1
        self.forgotten_days: tuple[int, int] | None = None
        self.format_1_until: int | None = None
        self.has_refunds = False
        self.index: AccountIndex | None = None
        self._days: defaultdict[int, ReceiptsOfDay] = defaultdict(ReceiptsOfDay)
        self._tails: dict[int, Tail] = {}
        self._pages: list[tuple[Page, PageIndex]] = []

    def find(self, day: int, keys: Int64s) -> Array:
        return self._days[day].find(keys)

    def tail(self, till: int) -> Tail | None:
        return self._tails.get(till)

    def page(self, address: int) -> Page:
        return self._pages[bisect_right(self._pages, address, key=lambda each: each[0].first) - 1][0]

    def page_indexes(self) -> Iterable[PageIndex]:
        return (index for _, index in self._pages)

    def add(self, receipts: Array, tails: list[Tail], pages: Iterable[tuple[Page, PageIndex]]) -> None:
        for day, rows in by_value(receipts["day"]):
            self._days[day].add(receipts[rows])
        self._tails |= {tail.till: tail for tail in tails}
        for page, index in pages:
            self._pages.append((page, index))
            self.next_address = page.end
            self.has_refunds |= index.has_refunds


class MemoryStorage:
    """A `Storage` that forgets nothing, and ends with the process."""

    forgotten_until = None

    def __init__(self) -> None:
        self.next_number = 1
        self.next_seq = 1
        self.layout: dict[str, str] = {}
        self.customer_key = secrets.token_bytes(32)
        self._receipts = MemoryReceipts()
        self._file_latest: Callable[[], None] | None = None
        self._by_identity: dict[bytes, dict[bytes, Entry]] = {}  # and then by digest, oldest first
        self._by_digest: dict[bytes, Entry] = {}
        self._by_number: dict[int, Entry] = {}  # those that have an identity

    @property
    def receipts(self) -> MemoryReceipts:
        """Only a later delivery asks for them, so those of the last one are never sorted and indexed."""
        if self._file_latest:
            self._file_latest()
            self._file_latest = None
        return self._receipts

    def versions(self, identity: bytes, limit: int) -> list[Entry]:
        return list(self._by_identity.get(identity, {}).values())[::-1][:limit]

    def numbered(self, number: int) -> Entry | None:
        return self._by_number.get(number)

    def same_file(self, identity: bytes, digest: bytes) -> Entry | None:
        return self._by_identity.get(identity, {}).get(digest)

    def counted_copy(self, digest: bytes) -> Entry | None:
        return self._by_digest.get(digest)

    def add(self, entry: Entry, counted: Counted, layout: dict[str, str]) -> None:
        if entry.identity is not None:
            self._by_identity.setdefault(entry.identity, {})[entry.digest] = entry
            self._by_digest.setdefault(entry.digest, entry)
            self._by_number[entry.number] = entry
        if counted.kept:
            self._file_latest = partial(self.receipts.add, counted.receipts, counted.tails, counted.pages)
        self.layout = layout
        self.next_number = entry.number + 1
        self.next_seq = entry.last_seq + 1
