"""What one delivery changes in stored baskets: the accounts that it touches are matched without it, and with it."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from basketd.ledger.records.accounts import BY_NUMBER, REFUND, PageIndex
from basketd.ledger.records.receipts import NOT_PLACED
from basketd.ledger.records.statements import Lines
from basketd.ledger.refunds.matching import KeptStatements, RefundMatching
from basketd.ledger.refunds.returns import RefundTally
from basketd.numeric.arrays import Array
from basketd.sales.baskets import NO_TIME


class Netting:
    """For a delivery whose statements have the addresses in `own`, and add the `new` pages to the index.

    `replaced` are the RECEIPT rows that no longer stand, and `replacements` the addresses that now do.
    """

    def __init__(
        self, kept: KeptStatements, own: range, new: Iterable[PageIndex], replaced: Array, replacements: list[int]
    ) -> None:
        self._kept = kept
        self._before = before = RefundMatching(kept, own.start)
        self._after = after = RefundMatching(kept, own.stop)
        self._replaced = replaced
        self._replacements = replacements
        accounts = self._accounts_met(new) if kept.refunded else set()
        for statement in map(kept.at, replaced["address"].tolist()):
            accounts |= {*statement.accounts.values(), statement.number_account, statement.named_account}
        accounts &= kept.refunded
        kept.fetch_refunded(accounts)
        for account in [account for account in accounts if account & BY_NUMBER]:
            for take in {*before.takes_in(account)} ^ {*after.takes_in(account)}:  # it frees or uses up both its lines
                accounts |= {kept.at(place.address).accounts[take.item] for place in (take.refund, take.sale)}
        old = {take for account in accounts for take in before.takes_in(account)}
        now = {take for account in accounts for take in after.takes_in(account)}
        self._undone = old - now
        self._done = now - old
        sides = [account | side for account in accounts & kept.refunded for side in (0, REFUND)]
        self.ranks = {place.rank for side in sides for place in kept.places_in(side)}  # of the deliveries that it meets

    def _accounts_met(self, new: Iterable[PageIndex]) -> set[int]:
        """Those of the new refunds, and those in which a new sale may be that of a known refund."""
        met: set[int] = set()
        for page in new:
            times = page.times
            order = np.argsort(times, kind="stable")
            accounts, earliest = np.unique(page.accounts[order] & ~REFUND, return_index=True)
            met.update(accounts[self._kept.have_refunds_since(accounts, times[order[earliest]])].tolist())
        return met

    def correct(self, tally: RefundTally, arrival: int) -> None:
        """Withdraw the refunds that no longer stand, and note what has found or lost its sale."""
        for address, time, home in self._replaced[["address", "time", "seq"]].tolist():
            statement = self._kept.at(address)
            given_back = statement.page.statements.given_back_by_item(statement.row)
            if any(given_back.values()) or any(line.quantity <= 0 for line in statement.lines.values()):
                tally.withdraw(
                    statement.lines, given_back, statement.origin(arrival if time == NO_TIME else time, home)
                )
        for takes, sign in ((self._undone, -1), (self._done, 1)):
            for take in takes:
                origin = self._kept.at(take.refund.address).origin(take.refund.time, take.refund.seq)
                tally.match(take.item, sign * take.money, origin)

    def amended_baskets(self) -> dict[tuple[int, int], Lines]:
        """The new lines of each basket that changes, by its seq and position."""
        balance = Counter((take.sale, take.item, take.quantity, take.money) for take in self._done)
        balance.subtract((take.sale, take.item, take.quantity, take.money) for take in self._undone)
        addresses = {(sale.seq, sale.position): sale.address for (sale, *_), count in balance.items() if count}
        restated = {}
        rows = self._replaced[["seq", "position", "address"]].tolist()
        for (seq, position, old), new in zip(rows, self._replacements, strict=True):
            if position != NOT_PLACED:
                addresses[seq, position] = new
                restated[seq, position] = old
        kept = self._kept
        kept.fetch_refunded(account for address in addresses.values() for account in kept.at(address).accounts.values())
        amended = {basket: self._after.net_lines(address) for basket, address in sorted(addresses.items())}
        for basket, old in restated.items():
            if amended[basket] == self._before.net_lines(old):
                del amended[basket]
        return amended
