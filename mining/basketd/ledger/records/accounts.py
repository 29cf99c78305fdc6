"""The index by which a refund finds its sale, and a sale its refunds, without a scan of what is kept.

An account is a 32-bit hash of where the two can meet: a customer and an item, or a receipt's number. Accounts that
collide only bring more statements to be looked at.
"""

from bisect import bisect_left
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from basketd.ledger.records import fingerprints
from basketd.ledger.records.receipts import pairs_within
from basketd.ledger.records.statements import Statements, is_refund
from basketd.numeric.arrays import Array, Int64s, with_room
from basketd.sales.batching import or_arrival
from basketd.sales.joining import joined_tables

REFUND = 1  # the bit that turns the account of sales into that of their refunds
BY_NUMBER = 2  # the bit that marks the account of a receipt's number
NO_ACCOUNT = 0
WITHDRAWN = 0  # in place of the address that replaced a statement
_PLACE_BITS = 30
_NEVER = np.iinfo(np.int64).max

PLACE = np.dtype([(name, "<i8") for name in ("address", "replaces", "id", "rank", "time", "seq", "position")])
"""A statement that holds all the lines of its receipt, the address of the one that did before, and where it counts."""


class PageIndex(NamedTuple):
    """What one page adds to the index. It is kept beside the page, so that loading the index reads no lines."""

    places: Array  # PLACE rows
    keys: Int64s  # each is an account, followed by the bits of a row of `places`

    @property
    def accounts(self) -> Int64s:
        return self.keys >> _PLACE_BITS

    @property
    def times(self) -> Int64s:
        """For each key."""
        return np.asarray(self.places["time"][self.keys & (1 << _PLACE_BITS) - 1])

    @property
    def refunded(self) -> Int64s:
        """The accounts in which it has refunds."""
        accounts = self.accounts
        return np.asarray(accounts[(accounts & REFUND) != 0] ^ REFUND)

    @property
    def has_refunds(self) -> bool:
        return len(self.refunded) > 0


class Accounts(NamedTuple):
    """Where the lines of some statements may meet others. None has the REFUND bit."""

    of_lines: Int64s  # by customer and item, for each line
    of_numbers: Int64s  # by its own number, for each statement
    of_named: Int64s  # by the number that its refund lines name

    @classmethod
    def of(cls, statements: Statements) -> "Accounts":
        baskets = statements.baskets
        of_lines = np.broadcast_to(np.int64(NO_ACCOUNT), len(baskets.items))
        if baskets.customers is not None:
            customers = np.repeat(baskets.customers, np.diff(baskets.offsets))
            hashes = fingerprints.mix(customers.view(np.uint64) ^ statements.id_hashes[baskets.items])
            of_lines = _account(hashes.view(np.int64), 0) * (customers != 0)
        numbers, named = (fingerprints.of_numbers(each, len(baskets)) for each in (baskets.receipts, statements.named))
        return cls(of_lines, _account(numbers, BY_NUMBER) * (numbers != 0), _account(named, BY_NUMBER) * (named != 0))


def _account(hashes: Int64s, kind: int) -> Int64s:
    return np.asarray(np.maximum(hashes & 0xFFFF_FFFC, 4) | kind)


def places_of(receipts: Array, replaces: Array | int, arrival: int) -> Array:
    """The PLACE rows of these RECEIPT rows."""
    places = np.zeros(len(receipts), PLACE)
    for name in ("address", "id", "rank", "seq", "position"):
        places[name] = receipts[name]
    places["replaces"] = replaces
    places["time"] = or_arrival(receipts["time"], arrival)
    return places


def index_page(statements: Statements, rows: Int64s, places: Array) -> PageIndex:
    """`places` are those of the statements in `rows`. Lines without quantities can be neither refunds nor refunded."""
    baskets = statements.baskets
    if baskets.quantities is None:
        return PageIndex(places, np.zeros(0, np.int64))
    place_of = np.full(len(baskets), -1)
    place_of[rows] = np.arange(len(rows))
    accounts = Accounts.of(statements)
    of_lines = accounts.of_lines | is_refund(baskets.quantities.steps, baskets.utilities)
    owners = np.repeat(place_of, np.diff(baskets.offsets))
    found = np.concatenate([of_lines, accounts.of_numbers, accounts.of_named | REFUND])
    owners = np.concatenate([owners, place_of, place_of])
    is_wanted = (found > REFUND) & (owners >= 0)
    return PageIndex(places, found[is_wanted] << _PLACE_BITS | owners[is_wanted])


class AccountIndex:
    """For each account, the places of the statements in it. It takes 8 bytes for each line that has a customer."""

    def __init__(self, pages: Iterable[PageIndex]) -> None:
        self.refunded: set[int] = set()  # the accounts that have ever had a refund
        self._count = 0
        self._places = np.zeros(0, PLACE)  # in the order of their addresses
        self._replaced_by = np.zeros(0, np.int64)  # an address, for each place
        self._runs: list[Int64s] = []  # sorted keys: a long run, and ever shorter ones
        self.add(list(pages))

    def add(self, pages: list[PageIndex]) -> None:
        if not pages:
            return
        start = self._count
        keys = []
        for page in pages:
            self.refunded.update(page.refunded.tolist())
            keys.append(page.keys + self._count)
            self._count += len(page.places)
        new = joined_tables([page.places for page in pages], PLACE)
        self._places = with_room(self._places, self._count)
        self._places[start : self._count] = new
        self._replaced_by = with_room(self._replaced_by, self._count)
        self._replaced_by[start : self._count] = _NEVER
        replacing = new[new["replaces"] >= self._places["address"][:1]]
        self._replaced_by[self._slots_of(replacing["replaces"])] = replacing["address"]
        while self._runs and len(self._runs[-1]) <= 4 * sum(map(len, keys)):
            keys = [np.concatenate([self._runs.pop(), *keys])]
        self._runs.append(np.concatenate(keys))
        self._runs[-1].sort()

    def withdraw(self, ranks: list[int]) -> None:
        """These deliveries' statements are gone, so those that they replaced stand again."""
        places = self._places[: self._count]
        replaced_by = self._replaced_by[: self._count]
        is_gone = np.isin(places["rank"], ranks)
        replaced_by[np.isin(replaced_by, places["address"][is_gone])] = _NEVER
        replaced_by[is_gone] = WITHDRAWN

    def _slots_of(self, addresses: Int64s) -> Int64s:
        """np.searchsorted would copy the whole column for each call."""
        column = self._places["address"][: self._count]
        return np.array([bisect_left(column, address) for address in addresses.tolist()], np.int64)

    def is_mostly_before(self, address: int) -> bool:
        return bool(self._count and self._places["address"][self._count // 2] < address)

    def find(self, accounts: Int64s) -> tuple[Int64s, Array, Int64s]:
        """The places in these accounts: for each, which account it is in, its row, and the address that replaced it."""
        owners = [np.zeros(0, np.int64)]
        slots = [np.zeros(0, np.int64)]
        for run in self._runs:
            starts = run.searchsorted(accounts << _PLACE_BITS)
            which, keys = pairs_within(starts, run.searchsorted(accounts + 1 << _PLACE_BITS))
            owners.append(which)
            slots.append(run[keys] & (1 << _PLACE_BITS) - 1)
        found = np.concatenate(slots)
        return np.concatenate(owners), self._places[found], self._replaced_by[found]
