"""From what a delivery says to what follows: new baskets, new lines for earlier ones, and the tally of refunds."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from basketd.ledger.receipts.sessions import keys_of
from basketd.ledger.receipts.sifting import sift
from basketd.ledger.receipts.verdicts import Sifting, Verdict
from basketd.ledger.receipts.wholes import wholes_of
from basketd.ledger.records.accounts import AccountIndex, PageIndex, index_page, places_of
from basketd.ledger.records.receipts import IDS_OF_A_DELIVERY, NO_DAY, NOT_PLACED, RECEIPT, Tail, describe, tills_of
from basketd.ledger.records.statements import (
    KeptDelivery,
    Lines,
    Page,
    Settled,
    Statements,
    StreamPlace,
    baskets_of,
    gathered,
    is_refund,
    pages_of,
)
from basketd.ledger.records.storage import Counted, Receipts
from basketd.ledger.refunds.matching import KeptStatements
from basketd.ledger.refunds.netting import Netting
from basketd.ledger.refunds.returns import RefundTally, sales_in, set_returns_aside, sold_lines
from basketd.numeric.arrays import Array, Int64s, places_in_rows
from basketd.sales.baskets import AMENDMENT, Amendments, Batches, Delivery
from basketd.sales.batching import cut, homes, or_arrival, order_in_batches, with_returns
from basketd.sales.joining import joined_tables
from basketd.settings.mining import Mining


def makes_statements(delivery: Delivery) -> bool:
    """Without receipts or customers, nothing can repeat, change or refund its baskets."""
    baskets = delivery.baskets
    if delivery.is_settled and baskets.receipts is None:  # its customers are hashed under other ledgers' keys
        return False
    links = (baskets.receipts, baskets.customers, delivery.customers, delivery.refunded_receipts, delivery.given_back)
    return len(baskets) > 0 and any(each is not None for each in links)


def count(delivery: Delivery, receipts: Receipts, settled: Settled, place: StreamPlace, mining: Mining) -> Counted:
    """Raises Conflict. It only reads `receipts`, but for their index: drop that if the result is not kept."""
    if makes_statements(delivery):
        return _Counting(delivery, receipts, settled, place, mining).result()
    sales = delivery if delivery.is_settled else set_returns_aside(delivery)
    batches = cut(sales, mining, first_seq=place.first_seq, number=place.number, arrival=settled.arrival)
    return Counted(batches, emptied=sales.emptied)


class _Counting:
    """The steps for one delivery with receipts or customers. New receipts without refunds take no step one by one."""

    def __init__(
        self, delivery: Delivery, receipts: Receipts, settled: Settled, place: StreamPlace, mining: Mining
    ) -> None:
        self._delivery = delivery
        self._receipts = receipts
        self._settled = settled
        self._stream_place = place
        self._mining = mining
        self._first_address = receipts.next_address
        joined_ids = None if receipts.format_1_until is None else delivery.joined_ids
        self._statements = Statements(
            delivery.baskets,
            delivery.refunded_receipts,
            delivery.guessed_times,
            joined_ids,
            delivery.given_back,
            delivery.spans,
        )
        self._sifting = Sifting(self._statements, receipts, settled, place)
        self._content = self._statements  # what is written down of them

    def result(self) -> Counted:
        sifting = self._sifting
        sift(sifting, self._delivery.corrections)
        written = sifting.rows(Verdict.NEW, Verdict.RESTATES, Verdict.ADDS, Verdict.COPIES)
        content, sources, rows = self._write_down(written)
        known = sifting.known[sources] if sifting.known["rank"].any() else sifting.known[: len(sources)]
        self._content = content
        batches, emptied = self._place(content, rows)
        indexes: Iterable[PageIndex] = self._index_pages(rows, known)
        receipts = self._receipts
        if receipts.index or receipts.has_refunds or _may_hold_refunds(content):  # else no refund needs one yet
            indexes = list(indexes)
            receipts.index = receipts.index or AccountIndex(receipts.page_indexes())
            receipts.index.add(indexes)
        batches, links = self._follow_up(batches, content, rows, known, indexes)
        links.update(np.unique(sifting.known["rank"]).tolist())
        is_remembered = sifting.stated.is_dated[sources]
        if self._receipts.format_1_until is not None:
            is_remembered |= rows["is_guessed"] & (rows["day"] == NO_DAY)
        return Counted(
            batches=batches,
            repeats=sifting.repeats,
            emptied=emptied,
            notes=sifting.notes,
            kept=self._to_keep(written),
            pages=self._pages_with(indexes),
            receipts=self._with_learned(rows if is_remembered.all() else rows[is_remembered]),
            tails=self._tails(sources, rows),
            links=links - {0, self._stream_place.rank},
        )

    def _write_down(self, written: Int64s) -> tuple[Statements, Int64s, Array]:
        """The statements to keep, followed by the whole of each receipt that one of them adds to.

        Also returns, for each receipt that is new or changed, the statement about it and its new RECEIPT row.
        """
        sifting = self._sifting
        content = self._statements if len(written) == len(self._statements) else self._statements.take(written)
        sources = sifting.rows(Verdict.NEW, Verdict.RESTATES)
        rows = sifting.stated.rows if len(sources) == len(self._statements) else sifting.stated.rows[sources]
        rows["address"] = self._first_address + np.searchsorted(written, sources)
        if len(adding := sifting.rows(Verdict.ADDS)):
            bases = gathered(np.array([sifting.bases[row] for row in adding.tolist()]), self._receipts.page, [])
            wholes = wholes_of(bases, content.take(np.searchsorted(written, adding)))
            whole_rows = describe(wholes).rows
            whole_rows["address"] = self._first_address + len(content) + np.arange(len(adding))
            whole_rows["part"] = sifting.stated.rows["lines"][adding] ^ sifting.stated.rows["counts"][adding]
            content = Statements.joined([content, wholes])
            sources = np.concatenate([sources, adding])
            rows = joined_tables([rows, whole_rows], RECEIPT)
        rows["rank"] = self._stream_place.rank
        rows["id"] = self._stream_place.rank * IDS_OF_A_DELIVERY + rows["address"] - self._first_address
        rows["position"] = NOT_PLACED
        if len(old := np.flatnonzero(sifting.known["rank"][sources])):
            rows[old] = _carried_over(rows[old], sifting.known[sources[old]])
            rows["seq"][rows["position"] == NOT_PLACED] = 0  # its refunds now come with this delivery
        return content, sources, rows

    def _place(self, content: Statements, rows: Array) -> tuple[Batches, int]:
        """Cut the receipts that sell something for the first time into batches, and note in `rows` where they are.

        There is at least one batch. Also returns how many receipts hold nothing but returns.
        """
        arrival = self._settled.arrival
        positions = rows["address"] - self._first_address
        sells = sold_lines(content.baskets)[positions] > 0
        placed = np.flatnonzero(sells & (rows["position"] == NOT_PLACED))
        sales = replace(self._delivery, baskets=sales_in(content.baskets, positions[placed]))
        place = self._stream_place
        batches = cut(sales, self._mining, first_seq=place.first_seq, number=place.number, arrival=arrival, at_least=1)
        table = batches.table
        times = or_arrival(rows["time"], arrival)
        if len(table) > 1 and (order := order_in_batches(times[placed], self._mining)) is not None:
            placed = placed[order]
        rows["seq"][placed] = np.repeat(table["seq"], table["baskets"])
        rows["position"][placed] = places_in_rows(table["baskets"])
        if len(homeless := np.flatnonzero(rows["seq"] == 0)):
            rows["seq"][homeless] = homes(table, times[homeless], self._mining)
        has_lines = np.diff(content.baskets.offsets)[positions] > 0
        return batches, int(np.count_nonzero(has_lines & ~sells))

    @cached_property
    def _pages(self) -> list[Page]:
        return list(pages_of(self._content, self._first_address))

    def _pages_with(self, indexes: Iterable[PageIndex]) -> Iterator[tuple[Page, PageIndex]]:
        """Nothing is done until the storage goes through them."""
        yield from zip(self._pages, indexes, strict=True)

    def _index_pages(self, rows: Array, known: Array) -> Iterator[PageIndex]:
        """One at a time, as a large delivery's need not all be in memory."""
        for page in self._pages:
            own = slice(bisect_left(rows["address"], page.first), bisect_left(rows["address"], page.end))
            places = places_of(rows[own], known["address"][own], self._settled.arrival)
            yield index_page(page.statements, places["address"] - page.first, places)

    def _follow_up(
        self, batches: Batches, content: Statements, rows: Array, known: Array, indexes: Iterable[PageIndex]
    ) -> tuple[Batches, set[int]]:
        """Add the amendments and the refunds' tally. Also returns the ranks of the deliveries that refunds tie in."""
        receipts = self._receipts
        arrival = self._settled.arrival
        tally = RefundTally(batches.baskets.ids)
        positions = rows["address"] - self._first_address
        tally.add(content, positions, rows["seq"], or_arrival(rows["time"], arrival))
        changed = np.flatnonzero(known["address"] >= receipts.kept_from)
        if receipts.index is None and not len(changed):
            return _with_results(batches, tally, amended={}), set()
        netting = Netting(
            KeptStatements(self._page_at, receipts.index, receipts.kept_from),
            own=range(self._first_address, self._first_address + len(content)),
            new=indexes,
            replaced=known[changed],
            replacements=rows["address"][changed].tolist(),
        )
        netting.correct(tally, arrival)
        return _with_results(batches, tally, netting.amended_baskets()), netting.ranks

    def _page_at(self, address: int) -> Page:
        if address < self._first_address:
            return self._receipts.page(address)
        return self._pages[bisect_right(self._pages, address, key=lambda page: page.first) - 1]

    def _to_keep(self, written: Int64s) -> KeptDelivery:
        sifting = self._sifting
        addresses = sifting.known["address"].copy()
        addresses[sifting.verdicts == Verdict.TOO_OLD] = 0
        addresses[written] = self._first_address + np.arange(len(written))
        settled = self._settled
        if settled.parts is None:
            copies = sifting.rows(Verdict.COPIES).tolist()
            settled = replace(settled, grew_from=sifting.grew_from, parts=sifting.parts, copies=copies)
        delivery = self._delivery
        ids = delivery.baskets.ids if delivery.names.texts or delivery.categories else []
        return KeptDelivery(addresses, settled, delivery.basis, ids, delivery.names, delivery.categories)

    def _with_learned(self, rows: Array) -> Array:
        """A receipt that is no longer kept in full still learns its till, so that it is not taken for another's."""
        sifting = self._sifting
        repeats = sifting.rows(Verdict.REPEATS)
        if not len(repeats) or not len(learning := repeats[sifting.says_more()[repeats]]):
            return rows
        learned = sifting.known[learning]
        stated = _carried_over(sifting.stated.rows[learning], learned)
        for name in ("store", "till", "time", "span", "is_guessed"):
            learned[name] = stated[name]
        return joined_tables([rows, learned], RECEIPT)

    def _tails(self, sources: Int64s, rows: Array) -> list[Tail]:
        if sessions := self._settled.sessions:
            if not len(going_on := np.flatnonzero(sessions.ends[sources])):
                return []
            keys = keys_of(self._statements.baskets)[sources[going_on]].tolist()
            last_events = sessions.ends[sources[going_on]].tolist()
            return [Tail(key, end, False, row) for key, end, row in zip(keys, last_events, rows[going_on], strict=True)]
        tails = self._tails_at(self._sifting.last_rows, sources, rows)
        if self._sifting.is_newest_first:  # the next may go on at either end, so the top is kept too, under ~till
            tails += [top._replace(till=~top.till) for top in self._tails_at(self._sifting.first_rows, sources, rows)]
        return tails

    def _tails_at(self, edges: list[int], sources: Int64s, rows: Array) -> list[Tail]:
        stated = self._sifting.stated
        is_edge = np.zeros(len(self._statements), np.bool_)
        is_edge[edges] = True
        ends = np.flatnonzero(is_edge[sources] & (stated.numbers[sources] != 0))
        tills = tills_of(stated.rows[sources[ends]]).tolist()
        numbers = stated.numbers[sources[ends]].tolist()
        is_alone = len(self._statements) == 1
        return [Tail(till, number, is_alone, row) for till, number, row in zip(tills, numbers, rows[ends], strict=True)]


def _with_results(batches: Batches, tally: RefundTally, amended: dict[tuple[int, int], Lines]) -> Batches:
    """A delivery that changes nothing makes no batch."""
    if len(returns := tally.rows()):
        batches = with_returns(batches, returns, tally.ids)
    if amended:
        table = np.array([(batches.table["seq"][-1], *basket) for basket in amended], AMENDMENT)
        batches = replace(batches, amendments=Amendments(table, baskets_of(list(amended.values()))))
    if not (len(batches.baskets) or len(batches.returns) or amended):
        batches = replace(batches, table=batches.table[:0])
    return batches


def _may_hold_refunds(content: Statements) -> bool:
    """Any that could find a sale."""
    baskets = content.baskets
    if baskets.quantities is None or (baskets.customers is None and content.named is None):
        return False
    return content.named is not None or bool(is_refund(baskets.quantities.steps, baskets.utilities).any())


def _carried_over(rows: Array, known: Array) -> Array:
    """A receipt keeps its identity and its place, whatever is said of it."""
    for name in ("day", "key", "id", "seq", "position"):
        rows[name] = known[name]
    for name in ("store", "till"):
        rows[name] = np.where(rows[name], rows[name], known[name])
    return rows
