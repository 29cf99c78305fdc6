"""Some exports write an order's status on only one of its lines. It holds for all of them."""

import re
from dataclasses import replace

import numpy as np

from basketd.numeric.arrays import Array, Bools
from basketd.reading.columns.roles import folded
from basketd.reading.columns.rows.statuses import (
    FLAG_HEADER,
    STATUS_HEADER,
    header_is,
)
from basketd.reading.formats.cells import Column
from basketd.reading.formats.tables import LoadedTable


def with_order_fields(rows: LoadedTable, headers: list[str], basket: Array) -> dict[str, Column]:
    """These columns, with a field that stands only on each order's heading line given to all the order's lines."""
    columns = {name: rows.columns[name] for name in headers}
    sparse = [name for name, column in columns.items() if not (column.sizes() > 0).all() and not _is_of_a_line(name)]
    if not sparse or not rows.keep.any():
        return columns
    numbers = basket[rows.keep]
    opens = np.append(True, numbers[1:] != numbers[:-1])
    filled = {
        name: (column.sizes() > 0)[column.codes[rows.keep]]
        for name, column in rows.columns.items()
        if not (column.sizes() > 0).all()
    }
    for orders in (numbers, np.cumsum(opens, dtype=np.int32)):  # its lines may be scattered, or else its number recur
        if (headings := _heading_lines(filled, orders, opens)) is not None:
            for name in sparse:
                if not (filled[name] & ~headings).any():
                    codes = columns[name].codes.copy()
                    of_order = np.full(int(orders.max()) + 1, np.argmin(columns[name].sizes()), codes.dtype)
                    of_order[orders[headings]] = codes[rows.keep][headings]
                    codes[rows.keep] = of_order[orders]
                    columns[name] = replace(columns[name], codes=codes)
            break
    return columns


def _heading_lines(filled: dict[str, Bools], orders: Array, opens: Bools) -> Bools | None:
    """The one line of each order that holds the order's own fields, if the file has such lines.

    A flag like `Refunded` may be set on one line of each order by chance. So a column that is no flag must show them.
    """
    count = np.count_nonzero(np.bincount(orders))
    for name, lines in filled.items():
        in_most = count / 2 < np.count_nonzero(lines) < len(lines)
        if in_most and not header_is(FLAG_HEADER, name) and np.bincount(orders[lines]).max() == 1:
            has_twin = any(np.array_equal(lines, other) for each, other in filled.items() if each != name)
            if opens[lines].all() or has_twin or (np.count_nonzero(lines) == count and header_is(STATUS_HEADER, name)):
                return lines
    return None


def _is_of_a_line(header: str) -> bool:
    return bool(re.search("line|item|row|product|sku", folded(header))) or folded(header) in ("void", "voided")
