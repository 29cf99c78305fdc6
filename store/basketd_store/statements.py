"""What deliveries said, while the log holds their batches: the stored side of the ledger's `statements.py`."""

import sys
from collections.abc import Iterator, Sequence

import numpy as np
import sqlalchemy as sa

from basketd.ledger.records.accounts import PLACE, PageIndex
from basketd.ledger.records.entries import Entry
from basketd.ledger.records.receipts import RECEIPT, Tail
from basketd.ledger.records.statements import KeptDelivery, Page, Sessions, Settled, Statements
from basketd.ledger.records.storage import Counted
from basketd.numeric.arrays import Record
from basketd.numeric.packing import packed_list, unpacked_list
from basketd.sales.joining import compacted
from basketd.settings.reading import SameNumber
from basketd_store import entries, facts, links, records
from basketd_store.errors import Damaged, naming_damage
from basketd_store.prepared import Prepared, among
from basketd_store.schema import deliveries, pages, receipts, statements, tails

_SET_ASIDE = 0  # stands for the delivery in a page that is about to go
_INSERT_DELIVERY = Prepared(statements.insert().prefix_with("OR REPLACE"))
_INSERT_PAGE = Prepared(pages.insert())
_INSERT_TAIL = Prepared(tails.insert())
_TAIL = Prepared(
    sa.select(tails.c.number, tails.c.is_alone, tails.c.receipt)
    .where(tails.c.till == sa.bindparam("till"), tails.c.rank < sa.bindparam("before"))
    .order_by(tails.c.rank.desc())
)
_PAGE = Prepared(
    sa.select(pages.c.address, pages.c.data)
    .where(pages.c.address <= sa.bindparam("address"))
    .order_by(pages.c.address.desc())
)


def add(connection: sa.Connection, entry: Entry, counted: Counted) -> None:
    """All but its pages."""
    assert counted.kept is not None
    own = {"delivery": entry.number, "seq": entry.first_seq}
    amendments = counted.batches.amendments
    amends_from = int(amendments.table["target_seq"].min()) if amendments else None
    _INSERT_DELIVERY.run(connection, own | {"amends_from": amends_from, "data": _encode_delivery(counted.kept)})
    for tail in counted.tails:
        row = tail._asdict() | {"rank": entry.rank, "seq": entry.first_seq, "receipt": tail.receipt.tobytes()}
        _INSERT_TAIL.run(connection, row)
    links.add(connection, entry.rank, counted.links)


def add_page(connection: sa.Connection, entry: Entry, page: Page, index: PageIndex) -> None:
    row = {
        "address": page.first,
        "statements": len(page.statements),
        "delivery": entry.number,
        "seq": entry.first_seq,
        "has_refunds": index.has_refunds,
        "accounts": records.encode({"places": entries.as_matrix(index.places), "keys": index.keys}),
        "data": _encode_page(page.statements),
    }
    _INSERT_PAGE.run(connection, row)


def _encode_delivery(kept: KeptDelivery) -> bytes:
    settled = kept.settled
    record: Record = {
        "addresses": kept.addresses,
        "basis": kept.basis,
        "arrival": settled.arrival,
        "repriced": int(settled.repriced),
        "answers": " ".join(sorted(settled.answers)),
    }
    for name in ("grew_from", "parts", "copies"):
        if numbers := getattr(settled, name):
            record[name] = np.array(numbers, np.int64)
    if settled.sessions:
        record["session_ends"] = settled.sessions.ends
    if kept.ids:
        record |= {"ids": packed_list(kept.ids)} | entries.names_record(kept.names, kept.categories)
    return records.encode(record)


def kept_delivery(connection: sa.Connection, delivery: int) -> KeptDelivery:
    sealed = connection.execute(sa.select(statements.c.data).where(statements.c.delivery == delivery)).scalar_one()
    record = _decode(sealed, f"the statements of delivery {delivery}")
    lists: Record = {name: record[name].tolist() if name in record else [] for name in ("grew_from", "parts", "copies")}
    sessions = Sessions(record["session_ends"], joined=[]) if "session_ends" in record else None
    answers = frozenset(map(SameNumber, record["answers"].split()))
    return KeptDelivery(
        addresses=record["addresses"],
        settled=Settled(
            arrival=record["arrival"], repriced=bool(record["repriced"]), answers=answers, sessions=sessions, **lists
        ),
        basis=record["basis"],
        ids=unpacked_list(record["ids"]) if "ids" in record else [],
        names=entries.names_in(record),
        categories=entries.categories_in(record),
    )


def _encode_page(content: Statements) -> bytes:
    record = entries.baskets_record(compacted(content.baskets))
    for name in ("named", "joined_ids"):
        if (texts := getattr(content, name)) is not None:
            record[name] = entries.encode_texts(texts)
    for name in ("guessed", "given_back", "spans"):
        if (column := getattr(content, name)) is not None:
            record[name] = column
    return records.encode(record)


def page(connection: sa.Connection, address: int) -> Page:
    first, sealed = _PAGE.first(connection, {"address": address}) or (0, b"")
    record = _decode(sealed, f"the page of statement {address}")
    content = Statements(
        entries.baskets_in(record),
        named=entries.decode_texts(record.get("named")),
        guessed=record.get("guessed"),
        joined_ids=entries.decode_texts(record.get("joined_ids")),
        given_back=record.get("given_back"),
        spans=record.get("spans"),
    )
    if address >= first + len(content):
        raise Damaged(f"statement {address} is missing")
    return Page(first, content)


def page_indexes(connection: sa.Connection) -> Iterator[PageIndex]:
    query = sa.select(pages.c.address, pages.c.accounts).where(pages.c.delivery != _SET_ASIDE)
    for address, sealed in connection.execute(query.order_by(pages.c.address)):
        record = _decode(sealed, f"the page of statement {address}")
        yield PageIndex(np.ascontiguousarray(record["places"].T).view(PLACE).ravel(), record["keys"])


def _decode(sealed: bytes, what: str) -> Record:
    with naming_damage(what):
        return records.decode(sealed)


def tail(connection: sa.Connection, till: int, before: int | None) -> Tail | None:
    if (row := _TAIL.first(connection, {"till": till, "before": before or sys.maxsize})) is None:
        return None
    number, is_alone, receipt = row
    return Tail(till, number, bool(is_alone), np.frombuffer(receipt, RECEIPT)[0])


def next_address(connection: sa.Connection) -> int:
    """No address is used twice, since receipts are remembered for longer than their pages."""
    last = connection.scalar(sa.select(pages.c.address + pages.c.statements).order_by(pages.c.address.desc()).limit(1))
    return max(last or 1, facts.read(connection).next_address)


def first_address(connection: sa.Connection, seq: int = 0) -> int:
    """Of the pages that came with batches from this seq on."""
    query = sa.select(pages.c.address).where(pages.c.seq >= seq).order_by(pages.c.address).limit(1)
    return connection.scalar(query) or next_address(connection)


def has_refunds(connection: sa.Connection) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(pages.c.has_refunds))))


def ranks_after(connection: sa.Connection, rank: int, limit: int | None = None) -> Sequence[int]:
    """Of the later deliveries whose statements are kept."""
    kept = sa.select(deliveries.c.rank).join(statements, statements.c.delivery == deliveries.c.number)
    return connection.scalars(kept.where(deliveries.c.rank > rank).limit(limit)).all()


def first_changed_by(connection: sa.Connection, chosen: Sequence[Entry]) -> int:
    """The oldest batch that these deliveries brought or amended."""
    own = statements.c.delivery.in_(among(entry.number for entry in chosen))
    amended = connection.scalar(sa.select(sa.func.min(statements.c.amends_from)).where(own))
    return min(amended or sys.maxsize, *(entry.first_seq for entry in chosen))


def oldest_amended(connection: sa.Connection, by_seq: int, logged_from: int) -> int:
    """The oldest batch in the log that any delivery from `by_seq` on has amended, or else that seq."""
    oldest = sa.select(sa.func.min(statements.c.amends_from))
    found = connection.scalar(oldest.where(statements.c.seq >= by_seq, statements.c.amends_from >= logged_from))
    return min(found or by_seq, by_seq)


def set_aside(connection: sa.Connection, chosen: Sequence[Entry]) -> None:
    """Undo what followed from these deliveries. What they said can still be read until `drop_set_aside`."""
    numbers = among(entry.number for entry in chosen)
    ranks = among(entry.rank for entry in chosen)
    connection.execute(receipts.delete().where(receipts.c.delivery.in_(numbers)))
    connection.execute(pages.update().where(pages.c.delivery.in_(numbers)).values(delivery=_SET_ASIDE))
    connection.execute(tails.delete().where(tails.c.rank.in_(ranks)))


def drop_set_aside(connection: sa.Connection) -> None:
    _drop_pages(connection, pages.c.delivery == _SET_ASIDE)


def drop_delivery(connection: sa.Connection, delivery: int) -> None:
    connection.execute(statements.delete().where(statements.c.delivery == delivery))


def drop_before(connection: sa.Connection, seq: int) -> None:
    _drop_pages(connection, pages.c.seq < seq)
    connection.execute(statements.delete().where(statements.c.seq < seq))
    connection.execute(tails.delete().where(tails.c.seq < seq))


def _drop_pages(connection: sa.Connection, which: sa.ColumnElement[bool]) -> None:
    facts.write(connection, next_address=next_address(connection))
    connection.execute(pages.delete().where(which))
