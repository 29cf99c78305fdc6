"""Reading what describes a whole basket: its number, time, store, till and customer."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketd.numeric.arrays import Array, Int64s
from basketd.reading.clock import implausible
from basketd.reading.columns.roles import Roles
from basketd.reading.columns.sale_lines import LineKind, Lines
from basketd.reading.columns.values.blanks import shared_in_receipts
from basketd.reading.columns.values.dates import read_times, time_column
from basketd.reading.columns.values.ids import id_column, label_column
from basketd.reading.formats.cells import Column, joined, rewritten, with_text
from basketd.reading.formats.tables import LoadedTable
from basketd.reading.systems.descriptions import System
from basketd.sales.baskets import NO_TIME
from basketd.settings.mining import DAY

NOBODY = r"0+|-\d?|guest|anonymous|unknown|walk[ -]?in(?: customer)?|cash(?: customer| sale)?|laufkunde|[-, ]+"


def receipt_codes(rows: LoadedTable, roles: Roles) -> Array:
    """For each row a number that its receipt's other rows share. It may recur at other tills and on other days."""
    if "basket" not in roles:
        return rows.lines
    return joined([rows.columns[header] for header in roles["basket"]], "+").codes


def about_baskets(
    rows: LoadedTable, roles: Roles, item: Column, kinds: Array | None = None, system: System | None = None
) -> Lines:
    """The rows with all that describes their baskets. Without a number, each line of the file is a basket."""
    parts = roles.get("basket", ())
    own_roles = {header for role in ("time", "store", "till") for header in roles.get(role, ())}
    number_parts = [header for header in parts if header not in own_roles]
    time_parts = [header for header in parts if header in roles.get("time", ())]
    number_parts = number_parts or ([] if time_parts else list(parts))
    if kinds is not None:
        _pass_over_nameless_voids(rows, kinds, number_parts or time_parts)
    number = id_column(rows, [rows.columns[header] for header in number_parts], receipts=True) if number_parts else None
    receipts = number.codes if number else rows.lines

    def label(role: str) -> Column | None:
        if role not in roles:
            return None
        return label_column([rows.columns[header] for header in roles[role]], NOBODY if role == "customer" else None)

    def shared(column: Column | None) -> Column | None:
        return column and shared_in_receipts(column, receipts)

    store = shared(label("store"))
    till = shared(label("till"))
    time = _moments([rows.columns[header] for header in roles["time"]]) if "time" in roles else None
    if time and rows.context.reading.session:  # a key's other events say nothing of when this one was
        rows.reject(time, time.sizes() == 0, "is blank")
    time = shared(time)
    customer = label("customer")
    original = label("original")
    if not rows.keep.all():  # any line of a basket may name these two, so only a heading must pass them on
        columns = [receipts, *(column.codes for column in (store, till, time) if column)]
        visits = np.cumsum(np.any([codes != np.roll(codes, 1) for codes in columns], axis=0), dtype=np.int32)
        customer = customer and shared_in_receipts(customer, visits, sources=~rows.keep)
        original = original and shared_in_receipts(original, visits, sources=~rows.keep)

    lines = Lines(
        numbers=rows.lines,
        basket=number or rows.lines,
        item=item,
        kinds=kinds,
        named_parts=tuple(rows.columns[header] for header in parts if len(number_parts) < len(parts)),
        store=store,
        till=till,
        customer=customer,
        refunded_receipt=original,
    )
    if time is None:
        return lines
    if system and system.date_order and time.matching("/").any():
        rows.context.remembered = {"date_order": system.date_order, **rows.context.remembered}
    seconds = read_times(rows, time)
    seconds[implausible(seconds)] = NO_TIME  # those rows are rejected, and must not lend their time to others
    is_exact = any(rows.columns[header].matching(r"\d:\d\d|^\d{9}").any() for header in time_parts)
    lines = replace(lines, time=time, seconds=seconds, each_time_is_a_basket=is_exact)
    if time_parts and number is None:
        rows.reject(time, time.sizes() == 0, "is blank")
        return replace(lines, basket=_spelled_alike(time, seconds if is_exact else seconds.clip(min=0) // DAY * DAY))
    return lines


def _pass_over_nameless_voids(rows: LoadedTable, kinds: Array, headers: list[str]) -> None:
    """A row that is left out says that its receipt may be void. With no number it says nothing, and is no fault."""
    for header in headers:
        column = rows.columns[header]
        blank = column.rows_with(column.sizes() == 0)
        rows.keep[blank[kinds[blank] == LineKind.VOID]] = False


def _moments(columns: list[Column]) -> Column:
    """One column from a date and a time of day, which may be written like 905. It is blank where the date is."""
    if len(columns) != 2:
        return time_column(columns)
    date, clock = columns
    if clock.matching(r"^\d{0,4}$").all() and clock.sizes().max(initial=0) > 2:
        digits = pc.if_else(pc.equal(clock.values, ""), "", pc.utf8_lpad(clock.values, 4, "0"))
        clock = replace(clock, values=pc.replace_substring_regex(digits, r"^(\d\d)(\d\d)$", r"\1:\2"))
    clock = with_text(clock, "", rows=date.rows_with(date.sizes() == 0))
    return time_column([date, clock])


def _spelled_alike(time: Column, seconds: Int64s) -> Column:
    """Times as receipts' numbers, in one spelling, so that a copy which a spreadsheet saved is still a repeat."""
    return rewritten(time, pa.array(seconds.clip(min=0)).cast(pa.timestamp("s")).cast(pa.string()))
