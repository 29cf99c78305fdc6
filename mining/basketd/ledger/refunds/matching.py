"""Which sale each refund is taken off. It depends only on the statements that stand, not on the order of their coming.

A refund line goes to the receipt that it names. If no such receipt holds its item, it goes to its customer's latest
earlier purchase of the item, and what that cannot cover to the one before. Refunds take their turns by time, those
that name a receipt first.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from basketd.ledger.records.accounts import BY_NUMBER, REFUND, WITHDRAWN, AccountIndex, Accounts
from basketd.ledger.records.statements import Line, Lines, Page, is_refund
from basketd.ledger.refunds.returns import Origin
from basketd.numeric.arrays import Int64s
from basketd.sales.baskets import Labels, label_hash
from basketd.settings.mining import DAY, HOUR

CLOCKS_APART = HOUR  # how far past midnight a sale may seem to follow the refund that names it


class Place(NamedTuple):
    """A PLACE row, in the order of time, with the address of the statement that replaced it."""

    time: int
    id: int
    address: int
    rank: int
    seq: int
    position: int
    replaced_by: int


class Statement(NamedTuple):
    lines: Lines
    accounts: dict[str, int]  # by item
    customer: int
    number_account: int
    named_account: int
    page: Page
    row: int

    def text(self, column: str) -> str | None:
        """Its store, its till, its number (`receipts`) or the number that it `named`."""
        statements = self.page.statements
        values = statements.named if column == "named" else getattr(statements.baskets, column)
        if values is None:
            return None
        text: str | None = values.text(self.row) if isinstance(values, Labels) else values[self.row].as_py()
        return text

    def origin(self, time: int, home: int) -> Origin:
        return Origin(time, home, store=label_hash(self.text("stores")), till=label_hash(self.text("tills")))


class Take(NamedTuple):
    """What one refund line takes off one sale."""

    refund: Place
    sale: Place
    item: str
    quantity: int
    money: int  # with the refund's sign


class KeptStatements:
    """Reads the statements and accounts that one delivery's counting needs, each of them once."""

    def __init__(self, page_at: Callable[[int], Page], index: AccountIndex | None, kept_from: int) -> None:
        self.refunded = index.refunded if index else set()  # the accounts in which there may be refunds
        self._page_at = page_at
        self._index = index
        self._kept_from = kept_from
        self._statements: dict[int, Statement] = {}
        self._places: dict[int, list[Place]] = {}

    def at(self, address: int) -> Statement:
        if address not in self._statements:
            page = self._page_at(address)
            row = address - page.first
            baskets = page.statements.baskets
            lines = page.statements.lines(row)
            accounts = _accounts_of(page)
            start = int(baskets.offsets[row])
            self._statements[address] = Statement(
                lines=lines,
                accounts=dict(zip(lines, accounts.of_lines[start : start + len(lines)].tolist(), strict=True)),
                customer=0 if baskets.customers is None else int(baskets.customers[row]),
                number_account=int(accounts.of_numbers[row]),
                named_account=int(accounts.of_named[row]),
                page=page,
                row=row,
            )
        return self._statements[address]

    def places_in(self, account: int) -> list[Place]:
        """Oldest first, also those that were replaced."""
        if account not in self._places:
            self._fetch([account])
        return self._places[account]

    def have_refunds_since(self, accounts: Int64s, times: Int64s) -> Int64s:
        """The places among these accounts of those with a refund that may be for a sale at their time."""
        assert self._index is not None
        owners, rows, _ = self._index.find(accounts | REFUND)
        since = np.where(accounts & BY_NUMBER, times - DAY, times)
        return owners[rows["time"] >= since[owners]]

    def fetch_refunded(self, accounts: Iterable[int]) -> None:
        """Both sides of those of these accounts that have refunds."""
        self._fetch(account | side for account in self.refunded.intersection(accounts) for side in (0, REFUND))

    def _fetch(self, accounts: Iterable[int]) -> None:
        """Look up many accounts at the cost of one."""
        wanted = list({account for account in accounts if account not in self._places})
        self._places.update((account, []) for account in wanted)
        if self._index is None or not wanted:
            return
        owners, rows, replaced_by = self._index.find(np.array(wanted, np.int64))
        order = np.lexsort([rows["address"], rows["id"], rows["time"]])
        order = order[((rows["address"] >= self._kept_from) & (replaced_by != WITHDRAWN))[order]]
        columns = [rows[name][order].tolist() for name in Place._fields[:-1]]
        for owner, place in zip(owners[order].tolist(), map(Place, *columns, replaced_by[order].tolist()), strict=True):
            places = self._places[wanted[owner]]
            if not places or places[-1] != place:  # two of its lines' accounts may collide
                places.append(place)


def _accounts_of(page: Page) -> Accounts:
    """They are remembered with the page."""
    if "accounts" not in vars(page):
        vars(page)["accounts"] = Accounts.of(page.statements)
    accounts: Accounts = vars(page)["accounts"]
    return accounts


class RefundMatching:
    """The refunds' sales among the statements that stood before a given address."""

    def __init__(self, kept: KeptStatements, before: int) -> None:
        self._kept = kept
        self._before = before
        self._takes: dict[int, list[Take]] = {}
        self._takes_by_sale: defaultdict[int, list[Take]] = defaultdict(list)  # by its address
        self._taken: Counter[tuple[int, str]] = Counter()  # the quantity, by a sale's address and item

    def takes_in(self, account: int) -> list[Take]:
        if account not in self._kept.refunded:
            return []
        if account not in self._takes:
            self._takes[account] = []
            if refunds := self.standing(account | REFUND):
                match = self._match_by_number if account & BY_NUMBER else self._match_by_customer
                match(account, refunds, self.standing(account))
        return self._takes[account]

    def standing(self, account: int) -> list[Place]:
        return [place for place in self._kept.places_in(account) if place.address < self._before <= place.replaced_by]

    def net_lines(self, address: int) -> Lines:
        """What is left of a statement's sales. A refund takes no more money than its sale has."""
        statement = self._kept.at(address)
        for account in self._kept.refunded.intersection([statement.number_account, *statement.accounts.values()]):
            self.takes_in(account)
        left = dict(statement.lines)
        for take in self._takes_by_sale.get(address, ()):
            quantity, utility = left[take.item]
            money = abs(take.money)
            left[take.item] = Line(quantity - take.quantity, utility - max(-money, min(money, utility)))
        return {item: line for item, line in left.items() if line.quantity > 0}

    def _match_by_number(self, account: int, refunds: list[Place], sales: list[Place]) -> None:
        """Numbers come round again, so the refund's own store goes first, then the latest day, then its own till.

        Tills' clocks differ, so a sale later that day will do where no earlier one does. A refund that has a date and
        no time comes after all of that day's.
        """
        for place in refunds:
            refund = self._kept.at(place.address)
            end_of_day = place.time // DAY * DAY + DAY - 1
            made = place.time if place.time % DAY else end_of_day

            def nearness(sale: Place, refund: Statement = refund, made: int = made) -> tuple[int, int, int, int, Place]:
                sold = self._kept.at(sale.address)
                same_store, same_till = (sold.text(column) == refund.text(column) for column in ("stores", "tills"))
                return same_store, sale.time <= made, sale.time // DAY, same_till, sale

            in_time = (sale for sale in sales if sale.time <= max(end_of_day, place.time + CLOCKS_APART))
            named = [sale for sale in in_time if self._kept.at(sale.address).text("receipts") == refund.text("named")]
            named.sort(key=nearness, reverse=True)
            for item, line in refund.lines.items():
                if is_refund(*line) and (sale := next((each for each in named if self._sold(each, item)), None)):
                    self._take(account, place, line, item, [sale])

    def _match_by_customer(self, account: int, refunds: list[Place], sales: list[Place]) -> None:
        times = [sale.time for sale in sales]
        for place in refunds:
            refund = self._kept.at(place.address)
            found_by_number = {take.item for take in self.takes_in(refund.named_account) if take.refund == place}
            for item, its_account in refund.accounts.items():
                if its_account == account and is_refund(*refund.lines[item]) and item not in found_by_number:
                    latest_first = (sales[at] for at in reversed(range(bisect_right(times, place.time))))
                    own = (sale for sale in latest_first if self._is_open_purchase(sale, refund.customer, item))
                    self._take(account, place, refund.lines[item], item, own)

    def _sold(self, sale: Place, item: str) -> int:
        line = self._kept.at(sale.address).lines.get(item)
        return max(line.quantity, 0) if line else 0

    def _left(self, sale: Place, item: str) -> int:
        return self._sold(sale, item) - self._taken.get((sale.address, item), 0)

    def _is_open_purchase(self, sale: Place, customer: int, item: str) -> bool:
        statement = self._kept.at(sale.address)
        self.takes_in(statement.number_account)
        return statement.customer == customer and self._left(sale, item) > 0

    def _take(self, account: int, refund: Place, line: Line, item: str, sales: Iterable[Place]) -> None:
        """The money is shared out by quantity. A refund of money alone takes it all off one sale."""
        wanted = -line.quantity
        found = money_before = 0
        for sale in sales:
            quantity = min(wanted - found, self._left(sale, item))
            found += quantity
            money = line.utility * found // wanted if wanted else line.utility
            take = Take(refund, sale, item, quantity, money - money_before)
            money_before = money
            self._takes[account].append(take)
            self._takes_by_sale[sale.address].append(take)
            self._taken[sale.address, item] += quantity
            if found == wanted:
                break
