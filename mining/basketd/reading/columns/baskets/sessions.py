"""An event log has no baskets of its own. --session makes them from each key's events, by their times."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketd.numeric.arrays import Bools
from basketd.reading.columns.sale_lines import Lines
from basketd.reading.context import ReadContext
from basketd.reading.formats.cells import Column
from basketd.settings.reading import Session


def in_sessions(context: ReadContext, lines: Lines, keep: Bools, session: Session) -> Lines:
    """The same lines, numbered by key and start: `web-1 2024-03-01 09:05:00`."""
    key = lines.basket
    if not isinstance(key, Column) or lines.time is None or lines.seconds is None:
        remedy = "Name them, like --columns basket=host,item=code,time=timestamp."
        raise context.error("--session needs a column for the key and one for the time", remedy)
    rows = np.flatnonzero(keep)
    times = lines.seconds[lines.time.codes[rows]]
    if not session.is_gap:
        times -= times % session.length
    owners = [column.codes[rows] for column in (key, lines.store, lines.till) if column is not None]
    order = np.lexsort([times, *owners])
    rows = rows[order]
    times = times[order]
    opens = np.ones(len(rows), np.bool_)
    opens[1:] = np.diff(times) > (session.length if session.is_gap else 0)
    for codes in owners:
        opens[1:] |= np.diff(codes[order]) != 0
    sessions = np.zeros(len(keep), np.int32)
    sessions[rows] = np.cumsum(opens) - 1
    starts = pa.array(times[opens]).cast(pa.timestamp("s")).cast(pa.string())
    numbers = pc.binary_join_element_wise(key.values.take(key.codes[rows[opens]]).cast(pa.string()), starts, " ")
    return replace(lines, basket=Column(key.header, numbers, sessions), named_parts=(), each_time_is_a_basket=False)
