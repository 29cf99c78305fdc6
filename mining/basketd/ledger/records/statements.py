"""What deliveries said about their receipts. It is kept apart from what followed, so that it can be counted again.

Each statement that says something new gets an address, and is kept in a page. One that repeats an earlier statement
is only that one's address, so a cumulative export costs little.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from basketd.ledger.records import fingerprints
from basketd.numeric.arrays import Array, Bits, Bools, Int32s, Int64s, offsets_of_each, take_rows
from basketd.sales.baskets import ONE, Basis, Baskets, Labels, Names, Quantities
from basketd.sales.joining import compacted, distinct, joined_baskets, joined_columns, joined_texts
from basketd.settings.reading import SameNumber

if TYPE_CHECKING:
    import pyarrow as pa

PAGE_SIZE = 10_000  # lines and baskets: about the most that is read to get at one statement


class Line(NamedTuple):
    quantity: int  # in millionths
    utility: int


def is_refund(quantities: Array | int, utilities: Array | int) -> Bools:
    """Which lines give back goods, or money alone. One with neither quantity nor money, like a coupon's, does not."""
    return np.asarray((quantities < 0) | ((quantities == 0) & (utilities < 0)))


Lines = dict[str, Line]  # by item
_line_of = partial(tuple.__new__, Line)  # four times as quick as Line._make


@dataclass(frozen=True)
class Statements:
    """Baskets as a delivery has them: with refund lines, or with no lines if they are cancelled."""

    baskets: Baskets
    named: pa.Array | None = None  # for each, the number of the receipt that its refund lines name, or null
    guessed: Bools | None = None  # for each, whether its time is a neighbour's
    joined_ids: pa.Array | None = None  # for each, its id as format 1 knew it
    given_back: Int64s | None = None  # for each line, refunded money that the file has taken off it already
    spans: Int32s | None = None  # for each, the seconds from its first line to its last

    def __len__(self) -> int:
        return len(self.baskets)

    @cached_property
    def id_hashes(self) -> Bits:
        return fingerprints.of_ids(self.baskets.ids)

    def take(self, rows: Array) -> Statements:
        given_back = None if self.given_back is None else self.given_back[take_rows(self.baskets.offsets, rows)[1]]
        return self._with(self.baskets.take(rows), rows, given_back)

    def between(self, start: int, stop: int) -> Statements:
        """They share their lines with these, uncopied."""
        if (start, stop) == (0, len(self)):
            return self
        whole = self.baskets
        rows = np.arange(start, stop)
        lines = slice(whole.offsets[start], whole.offsets[stop])
        baskets = replace(
            without_lines(whole, rows),
            offsets=whole.offsets[start : stop + 1] - lines.start,
            items=whole.items[lines],
            utilities=whole.utilities[lines],
            quantities=None if whole.quantities is None else whole.quantities.take(lines),
        )
        return self._with(baskets, rows, None if self.given_back is None else self.given_back[lines])

    def _with(self, baskets: Baskets, rows: Array, given_back: Int64s | None) -> Statements:
        taken = Statements(
            baskets,
            named=None if self.named is None else self.named.take(rows),
            guessed=None if self.guessed is None else self.guessed[rows],
            joined_ids=None if self.joined_ids is None else self.joined_ids.take(rows),
            given_back=given_back,
            spans=None if self.spans is None else self.spans[rows],
        )
        if "id_hashes" in vars(self):  # the ids are the same
            vars(taken)["id_hashes"] = self.id_hashes
        return taken

    @classmethod
    def joined(cls, parts: Sequence[Statements]) -> Statements:
        counts = [len(part) for part in parts]
        return cls(
            joined_baskets([part.baskets for part in parts]),
            named=joined_texts([part.named for part in parts], counts),
            guessed=joined_columns([part.guessed for part in parts], counts, False),
            spans=joined_columns([part.spans for part in parts], counts, 0),
            joined_ids=joined_texts([part.joined_ids for part in parts], counts),
            given_back=joined_columns(
                [part.given_back for part in parts], [len(part.baskets.items) for part in parts], 0
            ),
        )

    def given_back_by_item(self, row: int) -> Counter[str]:
        if self.given_back is None:
            return Counter()
        span = slice(*self.baskets.offsets[row : row + 2].tolist())
        return Counter(dict(zip(self.lines(row), self.given_back[span].tolist(), strict=True)))

    def lines(self, row: int) -> Lines:
        baskets = self.baskets
        span = slice(*baskets.offsets[row : row + 2].tolist())
        utilities = baskets.utilities[span].tolist()
        quantities = [ONE] * len(utilities) if baskets.quantities is None else baskets.quantities[span].tolist()
        items = map(baskets.ids.__getitem__, baskets.items[span].tolist())
        return dict(zip(items, map(_line_of, zip(quantities, utilities, strict=True)), strict=True))


@dataclass(frozen=True)
class Page:
    """Statements with consecutive addresses."""

    first: int  # the address of the first
    statements: Statements

    @property
    def end(self) -> int:
        return self.first + len(self.statements)


def pages_of(statements: Statements, first: int) -> Iterator[Page]:
    count = len(statements)
    sizes = statements.baskets.offsets + np.arange(count + 1)
    cuts = np.searchsorted(sizes, np.arange(0, sizes[-1], PAGE_SIZE)).tolist()
    for start, stop in pairwise(sorted({*cuts, count})):
        yield Page(first + start, statements.between(start, stop))


class Sessions(NamedTuple):
    """What is known of statements that --session made from events."""

    ends: Int64s  # for each, the time of its last event if a later delivery may go on with it, else 0
    joined: list[int]  # those that were given the number and the start of an earlier delivery's session


@dataclass(frozen=True)
class Settled:
    """What is decided when a delivery arrives, and stays so if it is ever counted again."""

    arrival: int  # on the shop's wall clock: the time of undated baskets
    repriced: bool  # money came from a price list that may change, so it is no sign of an edit
    answers: frozenset[SameNumber]
    grew_from: Sequence[int]  # the ranks of the deliveries that held the earlier bytes of its file
    parts: Sequence[int] | None = None  # the statements that continue a receipt; None until that is decided
    copies: Sequence[int] = ()  # and those that repeat one part of a receipt
    sessions: Sessions | None = None


@dataclass(frozen=True)
class StreamPlace:
    """A delivery's place in the stream, and what its sender may do there."""

    name: str
    number: int
    rank: int
    first_seq: int
    backfill: bool = False
    own_till_only: bool = False
    appended_to: Callable[[int], bool] | None = None  # by rank: the earlier parts of its journal
    check_whole_file: Callable[[], None] | None = None  # of one that grew: raises if its numbers go round again


@dataclass(frozen=True)
class KeptDelivery:
    """All that one delivery said, with its statements as their addresses."""

    addresses: Int64s
    settled: Settled
    basis: Basis
    ids: list[str]  # to which the names and the categories refer
    names: Names
    categories: dict[str, Labels]


def without_lines(baskets: Baskets, rows: Array) -> Baskets:
    """The chosen baskets' times, numbers, stores, tills and customers."""
    no_offsets = np.broadcast_to(np.int64(0), len(baskets) + 1)
    return replace(baskets, offsets=no_offsets).take(rows)


def baskets_of(each: Sequence[Lines]) -> Baskets:
    """Baskets with these lines, and nothing else."""
    ids, items = distinct([item for lines in each for item in lines])
    figures = np.array([line for lines in each for line in lines.values()], np.int64).reshape(-1, 2)
    return Baskets(
        ids=ids,
        offsets=offsets_of_each(each),
        items=items,
        utilities=figures[:, 1].copy(),
        quantities=Quantities.of(figures[:, 0]),
    )


def added_up(first: Lines, second: Lines) -> Lines:
    total = dict(first)
    for item, line in second.items():
        earlier = total.get(item, Line(0, 0))
        total[item] = Line(earlier.quantity + line.quantity, earlier.utility + line.utility)
    return total


def gathered(addresses: Int64s, page_at: Callable[[int], Page], ids: list[str]) -> Statements:
    """The statements at these addresses, in this order. Their ids begin with the given ones."""
    order = np.argsort(addresses)
    ordered = addresses[order]
    parts = [Statements(replace(baskets_of([]), ids=ids, quantities=None))]
    start = 0
    while start < len(ordered):
        page = page_at(int(ordered[start]))
        stop = int(ordered.searchsorted(page.end))
        part = page.statements.take(ordered[start:stop] - page.first)
        parts.append(replace(part, baskets=compacted(part.baskets)))
        start = stop
    return Statements.joined(parts).take(np.argsort(order))
