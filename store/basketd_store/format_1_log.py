"""Give the receipts in a format-1 log their statements, so that they can be continued, edited and retracted."""

from dataclasses import replace

import numpy as np
import sqlalchemy as sa

from basketd.ledger.records.accounts import PageIndex, places_of
from basketd.ledger.records.entries import Entry
from basketd.ledger.records.receipts import Tail, describe
from basketd.ledger.records.statements import KeptDelivery, Settled, Statements, pages_of
from basketd.ledger.records.storage import Counted
from basketd.numeric.arrays import places_in_rows
from basketd.sales.baskets import NO_TIME, Batches
from basketd.sales.batching import select
from basketd_store import facts, ledger, log
from basketd_store.receipts import StoredReceipts


def adopt(connection: sa.Connection) -> None:
    """It runs in the migration's transaction, once the tables are today's."""
    receipts = StoredReceipts(connection, facts.read(connection))
    index = log.index(connection)
    for batches in log.read_all(connection, index):
        if batches.baskets.receipts is None:
            continue
        for number in dict.fromkeys(batches.table["delivery"].tolist()):
            own = select(batches, batches.table["delivery"] == number)
            numbers = own.baskets.receipts
            if (
                numbers is not None
                and numbers.null_count < len(numbers)
                and (entry := ledger.numbered(connection, number))
            ):
                counted = _as_counted(own, entry, receipts.next_address, has_dates=receipts.format_1_until is not None)
                if own.amendments:
                    targets = own.amendments.table["target_seq"].tolist()
                    counted = replace(counted, links={ledger.rank_of_batch(connection, seq) for seq in targets})
                receipts.add(entry, counted)


def _as_counted(batches: Batches, entry: Entry, address: int, *, has_dates: bool) -> Counted:
    """In a stream that `has_dates`, a receipt without one had a blank, which today's readers would fill."""
    table = batches.table
    times = batches.baskets.times
    content = Statements(batches.baskets, guessed=times == NO_TIME if has_dates and times is not None else None)
    rows, numbers, is_dated = describe(content, keeps_zeros=True)
    rows["address"] = address + np.arange(len(rows))
    rows["id"] = np.where(is_dated, rows["key"], rows["address"])  # like the dated rows that format 1 wrote
    rows["rank"] = entry.rank
    rows["seq"] = np.repeat(table["seq"], table["baskets"])
    rows["position"] = places_in_rows(table["baskets"])
    arrival = int(table["arrival"][-1])
    places = places_of(rows, replaces=0, arrival=arrival)
    no_keys = np.zeros(0, np.int64)  # without quantities, nothing can be refunded
    settled = Settled(arrival, repriced=False, answers=frozenset(), grew_from=(), parts=())
    return Counted(
        batches,
        kept=KeptDelivery(
            rows["address"].copy(),
            settled,
            batches.basis,
            batches.baskets.ids,
            replace(batches.names, deliveries=None),
            {},
        ),
        pages=[
            (page, PageIndex(places[page.first - address : page.end - address], no_keys))
            for page in pages_of(content, address)
        ],
        receipts=rows[is_dated | rows["is_guessed"]],
        tails=[Tail(till=0, number=int(numbers[-1]), is_alone=len(rows) == 1, receipt=rows[-1])],
    )
