"""Dates and times as people spell them. Arrow and dateutil do the parsing; this decides the order of day and month."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from basketd.numeric.arrays import Array, Bools, Int64s
from basketd.reading.clock import implausible, wall_clocks
from basketd.reading.context import ReadContext
from basketd.reading.formats.cells import Column, distinct, flags, joined, rewritten
from basketd.reading.formats.tables import LoadedTable
from basketd.reading.questions import Ambiguity
from basketd.sales.baskets import NO_TIME
from basketd.settings.mining import DAY

# A file has few distinct days and many distinct moments, so a stamp is taken apart and each part is parsed once.
CLOCK = r"(?P<clock>\d\d?:\d\d(?::\d\d)?)(?:[.,]\d+)?\s*(?P<half>[ap]\.?m\.?)?"
OFFSET = r"\(?(?P<zone>Z|UTC|GMT|(?:UTC|GMT)? ?[-+]\d\d?(?::?\d\d)?)\)?"
NAME_AFTER_OFFSET = r"(?: ?\([^()]*\)| ?\[[^\[\]]*\]| [a-z]{3,5})?"  # (UTC), [Europe/London] or CET: it adds nothing
OWN_ZONE = r"\(?[a-z]{2,3}[TZ]\)?|Uhr"  # an abbreviation alone, like CET, is taken for the shop's own zone
BEFORE_CLOCK = r"(?:^|[T\s,_-]+|\s+at\s+)"
STAMP = (
    rf"(?i)^(?P<day>.*?)(?:{BEFORE_CLOCK}{CLOCK}\s*(?:{OFFSET}{NAME_AFTER_OFFSET}|{OWN_ZONE})?(?P<year> \d{{4}})?)?$"
)
COUNT_OF_DAYS_OR_SECONDS = r"^(\d{5}|\d{9,10}|1\d{12})([.,]\d+)?$"
COMPACT_STAMP = r"^(\d{8})[T ]?(\d\d)(\d\d)(\d\d)(Z?)$"
NUMERIC_DAY = r"(?:[A-Za-z]{2,9}\.?,? )?(\d{1,4})(?:[-/.] ?| )(\d\d?)(?:[-/.] ?| )(\d{1,4})\.?"  # maybe with a weekday
LONGEST_DAY = 40  # characters
CLOCKS = ("%H:%M:%S", "%H:%M", "%I:%M:%S%p", "%I:%M%p")
ORDERS = {"dmy": "%d %m %Y", "mdy": "%m %d %Y", "ymd": "%Y %m %d"}
EPOCH = datetime(1970, 1, 1)
UNREAD = NO_TIME + 1  # in place of a time: the text is no date
SPELLING_MEMORY = 10  # bytes for each of the distinct times, while they are taken apart
MOST_DAYS = 40_000  # a century of them


def time_column(columns: Sequence[Column]) -> Column:
    """One column of moments from a date and a time of day. A workbook gives the former a midnight."""
    if len(columns) != 2:
        return joined(columns, " ")
    day, clock = columns
    day = rewritten(day, pc.replace_substring_regex(day.values, r"[T ]00:00(:00)?(\.0+)?$", ""))
    clock = rewritten(clock, pc.replace_substring_regex(clock.values, r"^(1899-12-3.|1900-01-01|1970-01-01)[T ]", ""))
    return day if day.matching(r"\d:\d\d").any() else joined([day, clock], " ")


def read_times(rows: LoadedTable, column: Column) -> Int64s:
    """Each value on the shop's wall clock; NO_TIME for a blank. Rows with anything else are rejected."""
    times = np.full(len(column.values), NO_TIME)
    filled = column.used(rows.keep) & (column.sizes() > 0)
    texts = column.values.filter(pa.array(filled))
    try:
        times[filled] = _iso(texts, rows.context)
    except pa.ArrowInvalid:
        times[filled] = _spelled(rows, column, filled, texts)
    rows.reject(column, times == UNREAD, "is not a date" + _order_in_words(rows.context))
    rows.reject(column, filled & (times != UNREAD) & implausible(times), "is before 1970 or after 2199")
    return times


def _order_in_words(context: ReadContext) -> str:
    order = context.layout.get("date_order") or context.decided("date_order")
    return f" in the order {order}" if order else ""


def _iso(texts: pa.Array, context: ReadContext) -> Int64s:
    """Raises ArrowInvalid unless all are ISO 8601, and either all or none have a zone."""
    has_zone = len(texts) and re.search(r":.*[-+Z]", str(texts[0]))
    stamps = texts.cast(pa.timestamp("us", "UTC" if has_zone else None))
    seconds: Int64s = stamps.cast(pa.int64()).to_numpy() // 10**6
    return wall_clocks(seconds, context.reading) if stamps.type.tz else seconds


def _spelled(rows: LoadedTable, column: Column, filled: Bools, texts: pa.Array) -> Int64s:
    """Times that are not all ISO 8601. `texts` are the column's values that `filled` marks."""
    rows.context.check_lines(len(rows.lines), reserve=SPELLING_MEMORY * texts.nbytes)
    texts = pc.replace_substring_regex(texts, r"[\s\x{a0}\x{202f}]+", " ")
    is_count = flags(pc.match_substring_regex(texts, COUNT_OF_DAYS_OR_SECONDS))
    times = np.empty(len(texts), np.int64)
    times[is_count] = _from_counts(texts.filter(pa.array(is_count)), rows.context)
    times[~is_count] = _stamps(rows, column, texts.filter(pa.array(~is_count)), np.flatnonzero(filled)[~is_count])
    return times


def _stamps(rows: LoadedTable, column: Column, texts: pa.Array, places: Array) -> Int64s:
    """A day, perhaps with a time and a zone. `places` are the texts' positions among the column's values."""
    texts = pc.replace_substring_regex(texts, COMPACT_STAMP, r"\1 \2:\3:\4\5")
    day, clock, half, zone, year = pc.extract_regex(texts, STAMP).flatten()
    days, day_codes = distinct(pc.binary_join_element_wise(day, year, ""))
    midnights = _midnights(rows, column, days.to_pylist(), day_codes, places)[day_codes]
    seconds = _seconds_of_day(pc.binary_join_element_wise(clock, pc.replace_substring(half, ".", ""), ""))
    zones, zone_codes = distinct(zone)
    offsets = np.array([_offset(text) for text in zones.to_pylist()], np.int64)[zone_codes]
    sound = (midnights != UNREAD) & (seconds != UNREAD) & (offsets != UNREAD)
    times = np.where(sound, midnights + seconds, UNREAD)
    has_offset = sound & (offsets != NO_TIME)
    times[has_offset] = wall_clocks(times[has_offset] - offsets[has_offset], rows.context.reading)
    return times


def _from_counts(texts: pa.Array, context: ReadContext) -> Int64s:
    """A spreadsheet's day numbers, or seconds or milliseconds since 1970. For any real date, the size tells which."""
    numbers = pc.replace_substring(texts, ",", ".").cast(pa.float64()).to_numpy()
    instants = wall_clocks(np.where(numbers < 1e11, numbers, numbers / 1000).astype(np.int64), context.reading)
    day_zero = (context.day_zero - EPOCH.date()).days * DAY
    return np.where(numbers < 1e5, np.rint(numbers.clip(max=1e5) * DAY).astype(np.int64) + day_zero, instants)


def _seconds_of_day(clocks: pa.Array) -> Int64s:
    clocks, codes = distinct(pc.if_else(pc.equal(clocks, ""), "0:00", clocks))
    parsed = pc.coalesce(*(pc.strptime(clocks, spelling, "s", error_is_null=True) for spelling in CLOCKS))
    seconds = parsed.cast(pa.int64()).fill_null(UNREAD).to_numpy()
    return np.where(seconds == UNREAD, UNREAD, seconds % DAY)[codes]


def _offset(zone: str) -> int:
    if not zone:
        return NO_TIME
    with suppress(ValueError):  # the prefix goes, because dateutil reads GMT+1 as POSIX does, with the sign reversed
        offset = parser.parse("00:00 " + (zone.upper().lstrip("UTCGM ") or "Z")).utcoffset()
        return UNREAD if offset is None else int(offset.total_seconds())
    return UNREAD


@lru_cache(4096)
def _midnight_in_each_order(day: str, day_zero: date) -> tuple[int, ...]:
    """The day's midnight in each order of ORDERS. They differ only for a date that is all numbers."""
    if numeric := re.fullmatch(NUMERIC_DAY, day):
        spellings = ["%Y %m %d"] * 3 if len(numeric[1]) == 4 else ORDERS.values()
        return tuple(_in_order(" ".join(numeric.groups()), spelling) for spelling in spellings)
    if re.fullmatch(r"\d{5}", day):
        return (((day_zero - EPOCH.date()).days + int(day)) * DAY,) * 3
    month_is_named = any(map(parser.parserinfo().month, re.findall("[A-Za-z]+", day[:LONGEST_DAY])))
    if len(day) > LONGEST_DAY or not (month_is_named or re.match(r"(19|20)\d\d(\d{4}$|年)", day)):
        return (UNREAD,) * 3
    day = re.sub("[年月]", "-", day).removesuffix("日")
    year_last = _with_named_month(day, year_first=False)
    return year_last, year_last, _with_named_month(day, year_first=True)


def _in_order(numbers: str, spelling: str) -> int:
    for each in (spelling, spelling.replace("Y", "y")):
        with suppress(ValueError):
            return (datetime.strptime(numbers, each) - EPOCH).days * DAY
    return UNREAD


def _with_named_month(day: str, year_first: bool) -> int:
    """dateutil fills in what a date lacks, so it must give the same for two different defaults."""
    with suppress(ValueError, OverflowError), warnings.catch_warnings(action="ignore"):
        first, second = (
            parser.parse(day, default=default, yearfirst=year_first, tzinfos=lambda _, offset: offset)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        )
        if first.tzinfo is None and first == second:  # an offset that STAMP did not find must not be dropped
            return int((first - EPOCH).total_seconds())
    return UNREAD


def _midnights(rows: LoadedTable, column: Column, days: list[str], day_codes: Array, places: Array) -> Int64s:
    """Read the days in the one order that fits them all. `places` leads from `day_codes` to the column's values."""
    context = rows.context
    if len(days) > MOST_DAYS:
        raise context.error(
            f"{column.header} does not hold dates", "Name the right column, or set --columns time=none."
        )
    by_day = np.array([_midnight_in_each_order(day, context.day_zero) for day in days], np.int64).reshape(
        -1, len(ORDERS)
    )
    readings = dict(zip(ORDERS, by_day.T, strict=True))
    if context.reading.date_order:
        return readings[context.reading.date_order]
    fits = {order: np.count_nonzero(each != UNREAD) for order, each in readings.items()}
    best = [order for order in ORDERS if fits[order] == max(fits.values())]
    remembered = context.remembered.get("date_order")
    if remembered in best:
        return readings[remembered]
    best = [order for order in best if order != "ymd"] or best  # 24/03/05 is year first only if nothing else fits
    chosen = readings[best[0]]
    rival = readings[remembered or best[-1]]
    two_ways = (chosen != rival) & ((rival != UNREAD) | (len(best) > 1))
    if two_ways.any():
        value, line = rows.first_with(column, places[two_ways[day_codes]])
        clash = f", as other dates here are {best[0]} but {context.source_of('date_order')}" if remembered else ""
        likeliest = _likeliest_order(column, {order: readings[order] for order in best})
        remedy = "Set --date-order dmy or --date-order mdy."
        raise Ambiguity(
            context, f"{value} can be read two ways{clash}", remedy, line, settings={"date_order": likeliest}
        )
    if len(best) == 1 and not remembered:
        context.layout["date_order"] = best[0]
    return chosen


def _likeliest_order(column: Column, readings: dict[str, Int64s]) -> str:
    """The order in which the days lie closest together. For a single day, AM and PM suggest the American one."""
    usual = "mdy" if column.matching(r"/.*\d ?[ap]\.?m").any() else "dmy"
    spans = {order: np.ptp(days[days != UNREAD]) for order, days in readings.items()}
    return min(spans, key=lambda order: (spans[order], order != usual))
