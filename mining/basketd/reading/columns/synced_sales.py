"""A sync of a chain's archive as a delivery, which is how head office counts it."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from basketd.archive.files import FOOTER_KEY, SyncFile
from basketd.archive.rows import basket_id
from basketd.numeric.arrays import offsets_of
from basketd.reading.formats.files import InputFile
from basketd.sales.baskets import Delivery


def read_synced(source: InputFile) -> Delivery | None:
    """None for any other Parquet file.

    A basket's number in the archive is its receipt's, so the ledger takes a correction for that receipt restated, and a
    withdrawal for that receipt cancelled.
    """
    content = source.whole()
    opened = pa.BufferReader(content) if isinstance(content, bytes) else str(content)
    try:
        metadata = pq.read_metadata(opened)
    except (pa.ArrowException, OSError, ValueError):
        return None  # the usual reader reports it
    if FOOTER_KEY not in (metadata.metadata or {}):
        return None
    source.context.check_lines(metadata.num_rows)
    file = SyncFile(opened, source.name)
    store = file.footer.store
    sales = replace(file.read(), refunds=file.footer.refunds).at_store(store)
    is_sold = sales.entries["sync"] == file.footer.sync
    withdrawn = sales.entries["number"][~is_sold]
    is_latest = is_sold | ~np.isin(sales.entries["number"], sales.entries["number"][is_sold])
    sales = sales.where(is_latest)
    is_sold = is_sold[is_latest]
    numbers = sales.entries["number"]
    baskets = sales.baskets
    sold = baskets.take(np.flatnonzero(is_sold))
    baskets = replace(
        baskets,
        offsets=offsets_of(np.diff(baskets.offsets) * is_sold),
        items=sold.items,
        utilities=sold.utilities,
        quantities=sold.quantities,
        receipts=pa.array([basket_id(store, number) for number in numbers.tolist()], pa.string()),
    )
    delivery = replace(sales, baskets=baskets).as_delivery(file.footer.basis or "money")
    return replace(delivery, corrections=np.isin(numbers, withdrawn))
