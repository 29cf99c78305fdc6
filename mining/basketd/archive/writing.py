"""Adding a sync to a shop's folder, so that no line is ever there twice, and a kill at any step does no harm.

1. All files are uploaded under the sync's token: its record, its parts, and earlier parts without what it withdraws.
2. The record is moved into place. From here on the sync holds, and the next one completes it if need be.
3. The earlier parts are replaced, and then the new ones are moved in. Once no upload is left, basketd reads the sync.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from basketd.archive.files import RECORD, Footer, Part, encode, pieces_of, within
from basketd.archive.folders import Place, ShopFolder, Upload
from basketd.archive.rows import NO_SALES, Sales
from basketd.numeric.arrays import Int64s


def add_sync(shop: ShopFolder, footer: Footer, sold: Sales, withdrawn: Sales = NO_SALES) -> int | None:
    """Returns the bytes that were sent, or None if somebody else has written that sync or is about to.

    Each writer uploads first, then looks for other uploads, and then for the record. So of two that meet, at least one
    sees the other, and neither overwrites anything. The withdrawn baskets have the `sync` that sold them.
    """
    uploads = []
    size = 0
    for sales, own in _files(shop, footer, sold.by_number(), withdrawn):
        content = encode(sales, own)
        uploads.append(Upload(footer.sync, footer.token, Place(own.sync, own.part)))
        shop.upload(uploads[-1], content)
        size += len(content)
    has_rival = any(other.sync == footer.sync and other.token != footer.token for other in shop.uploads())
    is_refused = has_rival or shop.has(Place(footer.sync))
    for upload in _in_order(uploads):
        if is_refused:
            shop.drop(upload)
        else:
            shop.publish(upload)
    return None if is_refused else size


def settle_uploads(shop: ShopFolder, is_abandoned: Callable[[str], bool]) -> None:
    """Complete a sync that was killed after its record was in place. Drop the other uploads of abandoned tokens.

    A token's record goes first, so that its writer, if it is still alive, cannot go on without the rest.
    """
    for upload in _in_order(shop.uploads()):
        record = Place(upload.sync)
        if shop.has(record) and shop.open(record).footer.token == upload.token:
            shop.publish(upload)
        elif is_abandoned(upload.token):
            shop.drop(upload)


def _in_order(uploads: list[Upload]) -> list[Upload]:
    return sorted(uploads, key=lambda upload: (upload.target.part != RECORD, upload.target))


def _files(shop: ShopFolder, footer: Footer, sold: Sales, withdrawn: Sales) -> Iterator[tuple[Sales, Footer]]:
    """The record is first, so that whoever sees any upload of this sync sees that one."""
    pieces = pieces_of(sold)
    yield withdrawn, replace(footer, parts=tuple(_part_of(sold, rows) for rows in pieces), refunds=sold.refunds)
    for number, rows in enumerate(pieces, start=1):
        yield sold.take(rows), replace(footer, part=number)
    for sync in np.unique(withdrawn.entries["sync"]).tolist():
        numbers = withdrawn.entries["number"][withdrawn.entries["sync"] == sync]
        for number, part in enumerate(shop.open(Place(sync)).footer.parts, start=1):
            if within(numbers, part.numbers).any():
                file = shop.open(Place(sync, number))
                sales = file.read()
                erased_by = (*file.footer.erased_by, footer.sync)
                yield sales.where(~np.isin(sales.entries["number"], numbers)), replace(file.footer, erased_by=erased_by)


def _part_of(sold: Sales, rows: Int64s) -> Part:
    offsets = sold.baskets.offsets
    deliveries = np.unique(sold.entries["delivery"][rows])
    return Part(
        lines=int((offsets[rows + 1] - offsets[rows]).sum()),
        numbers=_span(sold.entries["number"][rows]),
        deliveries=tuple(map(_span, np.split(deliveries, np.flatnonzero(np.diff(deliveries) > 1) + 1))),
        times=_span(sold.times[rows]),
    )


def _span(values: Int64s) -> tuple[int, int]:
    return (int(values.min()), int(values.max())) if len(values) else (0, 0)
