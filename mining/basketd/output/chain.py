"""The documents by which `basketd sync` and `basketd follow` keep their places in a daemon."""

from typing import TypedDict


class SyncPlace(TypedDict):
    """Where a shop's part of an archive ends, as far as this daemon knows.

    `sync` and `token` are those of the last file that is known to be there. Each of `attempts` is the token of a later
    one that may have got there.
    """

    archive: str
    store: str
    sync: int
    token: str | None
    attempts: list[str]


class SyncCursor(TypedDict):
    """All up to the batch `seq` and the `delivery` is in the archive.

    Retractions may have changed the batches from `changed_from` on. `time` is that of the last whole sync, in seconds
    since 1970. Since then `lost` baskets were dropped unsynced.
    """

    place: SyncPlace
    revision: int
    seq: int
    delivery: int
    changed_from: int | None
    time: int
    lost: int


class SyncState(TypedDict):
    """`cursor` is null until the first sync."""

    cursor: SyncCursor | None


class Covered(TypedDict):
    """The state of the stream that a sync has brought the archive to."""

    seq: int
    delivery: int
    generation: int


class SyncStep(TypedDict):
    """It applies only to this `revision` of the cursor, which is 0 if there is none."""

    revision: int
    place: SyncPlace
    start_again: bool
    covered: Covered | None


class Unsynced(TypedDict):
    """An Arrow stream of the archive's columns and `is_dated`. Its metadata has `refunds`, and this as `basketd`.

    It has every basket that now stands of the `deliveries`, and of each of the `moments`: a delivery and a time.
    `is_complete` says whether the stream's first batch is still kept in full. `numbers_are_shared` says
    that two sales of one day may have one number.
    """

    covered: Covered
    basis: str | None
    deliveries: list[int]
    moments: list[list[int]]
    is_complete: bool
    numbers_are_shared: bool


class Shop(TypedDict):
    """How far head office has read a shop's part of the archive.

    `last_sale` is on the shop's clock. `synced` is when the shop last found its part up to date. `error` says why its
    later files cannot be read.
    """

    store: str
    sync: int
    token: str | None
    last_sale: str | None
    synced: str | None
    closed: bool
    error: str | None


class Chain(TypedDict):
    """The shops of the archive that is followed. `error` says why it cannot be read at all."""

    shops: list[Shop]
    behind_after: float
    error: str | None
