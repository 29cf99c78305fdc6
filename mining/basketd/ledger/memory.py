"""The ledger's storage for `mine` and Python."""

from basketd.ledger.entries import Entry
from basketd.ledger.receipts import Counted, MemoryReceipts


class MemoryStorage:
    """A `Storage` that forgets nothing, and ends with the process."""

    forgotten_until = None

    def __init__(self) -> None:
        self.next_number = 1
        self.next_seq = 1
        self.layout: dict[str, str] = {}
        self.receipts = MemoryReceipts()
        self._by_identity: dict[bytes, dict[bytes, Entry]] = {}  # and then by digest, oldest first
        self._by_digest: dict[bytes, Entry] = {}

    def versions(self, identity: bytes, limit: int) -> list[Entry]:
        return list(self._by_identity.get(identity, {}).values())[::-1][:limit]

    def same_file(self, identity: bytes, digest: bytes) -> Entry | None:
        return self._by_identity.get(identity, {}).get(digest)

    def counted_copy(self, digest: bytes) -> Entry | None:
        return self._by_digest.get(digest)

    def add(self, entry: Entry, counted: Counted, layout: dict[str, str]) -> None:
        if entry.identity is not None:
            self._by_identity.setdefault(entry.identity, {})[entry.digest] = entry
            self._by_digest.setdefault(entry.digest, entry)
        self.receipts.add(counted)
        self.layout = layout
        self.next_number = entry.number + 1
        self.next_seq = entry.last_seq + 1
