"""The document that `basketd preview --format json` prints."""

from decimal import Decimal
from typing import TypedDict

from basketd.output.documents import Span


class SampleBasket(TypedDict):
    """One of the file's baskets. `number` is its place among them, and only its first items are listed."""

    number: int
    id: str | None
    time: str | None
    size: int
    utility: Decimal
    items: list[str]
    names: list[str]


class Returns(TypedDict):
    """Lines with a quantity of zero or less, and the baskets that hold nothing else."""

    lines: int
    utility: Decimal
    emptied_baskets: int


class LeftOut(TypedDict):
    """Rows that are no sales, for one reason."""

    reason: str
    rows: int


class GiantBaskets(TypedDict):
    count: int
    median_size: int
    largest: list[SampleBasket]


class CaseTwins(TypedDict):
    """Ids that differ only by case. They count as different items, which is seldom what the till meant."""

    count: int
    first: list[list[str]]


class BadRows(TypedDict):
    count: int
    first: list[str]


class TriedThresholds(TypedDict, total=False):
    """Thresholds that give results worth reading, and what they gave. Those of a trial that failed are left out."""

    tried_on: int
    warnings: list[str]
    min_utility: Decimal
    min_baskets: int
    chuis: int
    min_support: str
    min_support_baskets: int
    ndis: int


class Preview(Span):
    """How a file would be read. The totals are those of its sales, before its refunds come off."""

    file: str
    read_as: dict[str, str]
    basis: str
    lines: int
    items: int
    utility: Decimal
    returns: Returns
    left_out: list[LeftOut]
    stores: int
    tills: int
    customers: int
    first_baskets: list[SampleBasket]
    giant_baskets: GiantBaskets
    case_twins: CaseTwins
    thresholds: TriedThresholds | None
    bad_rows: BadRows
    notes: list[str]
