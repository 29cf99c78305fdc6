"""The fields that answers share, and the answer to a delivery.

Every JSON document of the API is declared as a TypedDict. mypy checks the code that writes it and the code that reads
it, and the daemon makes its OpenAPI description from the declaration and its docstring. At run time a document is a
plain dict, so a client needs no library to hold one. A Decimal is written as an exact JSON number.

mypy objects to `TopAnswer(**metadata, ...)` where the answer has optional fields, in case `metadata` holds them too.
It never does, so that one line of such a call ignores `typeddict-item`.
"""

from decimal import Decimal
from typing import NotRequired, TypedDict

Dates = TypedDict("Dates", {"from": str | None, "to": str | None})


class Span(Dates):
    """Some baskets, with the times of the first and the last on the shop's own clock."""

    baskets: int


class WindowSpan(Span):
    """The baskets of the window. It is `partial` until the stream is long enough to fill it.

    `utility` is net of refunds. Those in the window come to `refunded`, of which `unmatched` found no sale.
    """

    batches: int
    utility: Decimal
    refunded: Decimal
    unmatched: Decimal
    partial: bool


class Thresholds(TypedDict, total=False):
    """The thresholds in force, as numbers. Those of an analysis that is off are left out."""

    min_support: int
    theta: int
    min_utility: Decimal
    min_baskets: int
    top_k: int | None
    min_confidence: float
    min_lift: float
    max_size: int
    fdr: float


class Named(TypedDict):
    """An itemset: its items' ids, sorted, and their display names in the same order."""

    items: list[str]
    names: list[str]


class ScopeDocument(TypedDict):
    """The level and the slice that were asked for. It is not `complete` if the slice reaches past what is kept."""

    level: str | None
    slice: str
    complete: bool


class ShopBehind(TypedDict):
    """A shop whose sales head office has only up to `since`, on the shop's clock. It last `synced` at that instant."""

    store: str
    since: str | None
    synced: str | None


class AnswerMetadata(TypedDict):
    """What every answer says about itself. Only a daemon has a `generation`, and only a chain's has `behind`."""

    query: str
    seq: int
    generation: NotRequired[int]
    stale: bool
    stale_reasons: list[str]
    basis: str | None
    thresholds: Thresholds
    window: WindowSpan
    history: Span
    scope: NotRequired[ScopeDocument]
    behind: NotRequired[list[ShopBehind]]
    notes: list[str]


class PageMetadata(AnswerMetadata):
    """The same for a list, with where the page stands in it."""

    total: int | None
    offset: int
    more: bool


class AdvisedPage(PageMetadata):
    """A list in which one item may crowd out the rest."""

    suggested_exclusion: NotRequired[str]


class Acknowledgement(TypedDict):
    """It is on disk, and `seq` is its last batch. A `duplicate` was counted before, as were `repeats` receipts.

    It changed `amended` earlier baskets, by continuing, editing, cancelling or refunding them.
    """

    seq: int
    duplicate: bool
    delivery: int | None
    batches: int
    baskets: int
    repeats: int
    amended: int
    notes: list[str]
    stale: bool
