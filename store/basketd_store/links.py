"""Which deliveries rest on which: one that repeats, changes or may refund what another said is linked to it."""

from collections.abc import Iterable, Sequence

import sqlalchemy as sa

from basketd.ledger.records.entries import Entry
from basketd_store.prepared import Prepared, among
from basketd_store.schema import deliveries, links, statements

_INSERT = Prepared(links.insert().prefix_with("OR IGNORE"))


def add(connection: sa.Connection, rank: int, others: Iterable[int]) -> None:
    for other in others:
        _INSERT.run(connection, {"rank": rank, "rests_on": other})


def tied_to(connection: sa.Connection, ranks: set[int], since: int) -> set[int]:
    """These ranks, and all that they lead to by the links which the deliveries from rank `since` on have made."""
    tied = set(ranks)
    while ranks:
        touching = links.c.rank.in_(among(ranks)) | links.c.rests_on.in_(among(ranks))
        found = connection.execute(links.select().where(touching))
        ranks = {rank for link in found if link.rank >= since for rank in link} - tied
        tied |= ranks
    return tied


def remove(connection: sa.Connection, gone: Entry, recounted: Sequence[Entry]) -> None:
    """Counting again cannot find the links to deliveries that are no longer kept in full, so those stay."""
    kept = sa.select(deliveries.c.rank).join(statements, statements.c.delivery == deliveries.c.number)
    is_kept = links.c.rests_on.in_(kept)
    connection.execute(links.delete().where(links.c.rank.in_(among(entry.rank for entry in recounted)), is_kept))
    connection.execute(links.delete().where(links.c.rank == gone.rank))


def forget(connection: sa.Connection) -> None:
    """Those of deliveries that the ledger has dropped."""
    connection.execute(links.delete().where(~sa.exists().where(deliveries.c.number == links.c.rank)))
