"""Choosing the columns that say which basket a row belongs to: its number, time, store, till and customer."""

import re

import numpy as np

from basketd.numeric.arrays import Array, Bools
from basketd.reading.columns.choosing.options import Choice, Options, is_blank
from basketd.reading.columns.roles import Roles, columns_flag, key_of, rank_of
from basketd.reading.columns.values.blanks import carried_down
from basketd.reading.context import listed
from basketd.reading.formats.cells import Column, joined
from basketd.reading.formats.tables import LoadedTable
from basketd.reading.questions import Ambiguity

SAMPLE_ROWS = 2000
MAY_NUMBER_LINES = re.compile("(trans|txn|trx|tx|tid)")  # headers that some systems give to a line, or to a payment
MAY_BE_NO_PLACE = re.compile("pos(n[or]|num.*)?|location|site|device|storecode")  # a position, a shelf, a product
LEAST_SHARED_MOMENTS, SHARED_MOMENTS_SHARE = 3, 0.1  # of the lines, for the time to be what groups them
CLOCK_ALONE = r"(?i)\d\d?:\d\d(:\d\d)?(\.\d+)? ?([ap]m)?|\d{1,4}"
DAY_ALONE = r"(?i)\d{1,4}|[^\W\d]+\.?"  # a day's number, or a weekday


def first_rows(rows: LoadedTable) -> Array:
    """The first rows that are kept, as evidence."""
    return np.flatnonzero(rows.keep[: 4 * SAMPLE_ROWS])[:SAMPLE_ROWS]


def identify(rows: LoadedTable, options: Options, *, rows_are_baskets: bool) -> Roles:
    """The columns for all that describes a whole basket. Numbers that stand on first lines only are carried down."""
    roles = {role: found[0] for role in ("customer", "original") if (found := _usable(rows, options, role))}
    if time := _time(rows, options):
        roles["time"] = time
    choices = options.filled("basket", rows) or ([] if rows_are_baskets else options["basket"])
    if not (rows_are_baskets or rows.context.reading.session):
        for header in {header for choice in choices for header in choice}:
            _carry_down_numbers(rows, options, header, time)
    for role in ("store", "till"):
        places = _usable(rows, options, role)
        if choices and not rows_are_baskets and role not in options.settled and not options.as_earlier(role, places):
            places = [place for place in places if not _belongs_to_lines(rows, place[0], [*choices[0], *time])]
        roles |= {role: places[0]} if places else {}
    if choices:
        settled = "basket" in options.settled
        roles["basket"] = choices[0] if settled else _basket(rows, options, choices, roles, rows_are_baskets)
    return roles


def _usable(rows: LoadedTable, options: Options, role: str) -> list[Choice]:
    filled = options.filled(role, rows)
    earlier = options.as_earlier(role, filled)
    return [earlier] if earlier and role not in options.settled else filled


def _belongs_to_lines(rows: LoadedTable, header: str, receipt: list[str]) -> bool:
    """Whether a column like `Pos` or `Location` mostly changes from one line of a receipt to the next."""
    if not MAY_BE_NO_PLACE.fullmatch(key_of(header)) or header in receipt:
        return False
    sample = first_rows(rows)
    same_receipt = ~np.any([_changes(rows.columns[each], sample) for each in receipt], axis=0)
    changes = _changes(rows.columns[header], sample)[same_receipt]
    return bool(3 * np.count_nonzero(changes) > 2 * len(changes))


def _time(rows: LoadedTable, options: Options) -> Choice:
    """The best column of dates, with the time of day if that has a column of its own."""
    if "time" in options.settled:
        return (options.filled("time", rows) or options["time"] or [()])[0]
    dates = [
        header
        for (header,) in options.filled("time", rows)
        if key_of(header) != "day" or not _all(rows, header, DAY_ALONE)
    ]
    clocks = [header for (header,) in options.filled("clock", rows)]
    if not dates:
        dated = [header for header in clocks if not _all(rows, header, CLOCK_ALONE)]
        if clocks and not dated:
            rows.context.note(f"{clocks[0]} was not used, as no column holds dates.")
        blank = [header for (header,) in options["time"] + options["clock"] if is_blank(rows, header)]
        return tuple(dated or blank)[:1]
    rivals = [header for header in dates if rank_of("time", header) == rank_of("time", dates[0])]
    earlier = options.earlier.get("time", "").split("+")[0]
    date = earlier if earlier in rivals else max(rivals, key=lambda header: ":" in _texts(rows, header)[0])
    if (
        date != earlier
        and rank_of("time", date) in (0, 1)
        and not all(_start_alike(rows, date, each) for each in rivals)
    ):
        remedy = f"Say which, like {columns_flag('time', date)}."
        raise Ambiguity(rows.context, f"{listed(rivals)} could each be the time", remedy, columns={"time": date})
    return (date, clocks[0]) if clocks and rank_of("time", date) != 0 else (date,)


def _texts(rows: LoadedTable, header: str) -> list[str]:
    """A few of a column's values that are not blank."""
    column = rows.columns[header]
    codes = column.codes[first_rows(rows)]
    return column.values.take(codes[column.sizes()[codes] > 0][:20]).to_pylist() or [""]


def _all(rows: LoadedTable, header: str, pattern: str) -> bool:
    return all(re.fullmatch(pattern, text) for text in _texts(rows, header))


def _start_alike(rows: LoadedTable, header: str, other: str) -> bool:
    """Whether two columns of times hold the same days."""
    pairs = zip(_texts(rows, header), _texts(rows, other), strict=False)
    return header == other or all(re.split("[ T]", one)[0] == re.split("[ T]", two)[0] for one, two in pairs)


def _carry_down_numbers(rows: LoadedTable, options: Options, header: str, time: Choice) -> None:
    """Some exports write an order's number on its first line only. A number that was merely lost stays a bad row."""
    column = rows.columns[header]
    is_filled = column.sizes() > 0
    if is_filled.all():
        return
    filled = is_filled[column.codes]
    blank = rows.keep & ~filled
    numbered = column.codes[rows.keep & filled]
    if not blank.any() or (numbered[1:] == numbered[:-1]).any():
        return
    if time and not is_blank(rows, time[0]):
        dates = rows.columns[time[0]]
        fits = (dates.sizes() == 0)[dates.codes]
        fits[1:] |= dates.codes[1:] == dates.codes[:-1]
        follows = bool(fits[blank].all())
    else:
        follows = int(np.count_nonzero(blank)) > 1 or options.system is not None
    if follows:
        rows.columns[header] = carried_down(column, onto=blank)


def _basket(rows: LoadedTable, options: Options, choices: list[Choice], roles: Roles, rows_are_baskets: bool) -> Choice:
    """Of several ids, the one that groups lines. If none does, the exact time may."""
    sample = first_rows(rows)
    choices = sorted(choices, key=lambda choice: _preference(choice[0]))
    columns = {choice: rows.columns[choice[0]] for choice in choices}
    if len(choices) > 1:
        whole = [choice for choice in choices if (columns[choice].sizes() > 0)[columns[choice].codes[sample]].all()]
        choices = whole or choices
    if rows_are_baskets:
        return options.as_earlier("basket", choices) or choices[0]
    if len(choices) == 1 and not MAY_NUMBER_LINES.match(key_of(choices[0][0])):
        return choices[0]
    counts = {choice: len(np.unique(columns[choice].codes[sample])) for choice in choices}
    grouping = [choice for choice in choices if counts[choice] < len(sample)]
    if not grouping:
        best = options.as_earlier("basket", choices) or choices[0]
        return _exact_time(rows, options, columns[best], roles) or best
    if earlier := options.as_earlier("basket", grouping):
        return earlier
    best = grouping[0]
    rivals = [choice for choice in grouping if rank_of("basket", choice[0]) == rank_of("basket", best[0])]
    breaks = {choice: _changes(columns[choice], sample) for choice in rivals}
    if any((breaks[choice] != breaks[best]).any() for choice in rivals):
        cause = f"{listed([choice[0] for choice in rivals])} could each be the basket"
        remedy = f"Say which, like {columns_flag('basket', best[0])}."
        raise Ambiguity(rows.context, cause, remedy, columns={"basket": best[0]})
    return best


def _preference(header: str) -> tuple[bool, bool]:
    """The order of the ranks is kept, but that a bare `id` and then `Transaction ID` and its kin come last."""
    return rank_of("basket", header) is None, bool(MAY_NUMBER_LINES.match(key_of(header)))


def _changes(column: Column, rows: Array) -> Bools:
    codes = column.codes[rows]
    return np.asarray(codes[1:] != codes[:-1])


def _exact_time(rows: LoadedTable, options: Options, number: Column, roles: Roles) -> Choice | None:
    """The time's columns, if a `Transaction ID` is new on every line while lines share their second and their till."""
    time = roles.get("time")
    if not time or not MAY_NUMBER_LINES.match(key_of(number.header)):
        return None
    if np.count_nonzero(number.used(rows.keep)) < np.count_nonzero(rows.keep):
        return None
    if options.as_earlier("basket", [time]):
        return time
    sample = first_rows(rows)
    others = [header for role in ("store", "till", "customer") for header in roles.get(role, ())]
    visits = joined([rows.columns[header].take(sample) for header in (*time, *others)], "+")
    distinct = len(np.unique(visits.codes))
    shared = len(sample) - distinct
    clocks = _texts(rows, time[-1])
    has_clock = any(re.search(r"\d:\d\d", text) and not re.search(r"\b00?:00(:00)?$", text) for text in clocks)
    if not has_clock or distinct < 2 or shared < max(1, SHARED_MOMENTS_SHARE * len(sample)):
        return None
    if shared >= LEAST_SHARED_MOMENTS and all(re.search(r"\d:\d\d:\d\d", text) for text in clocks):
        rows.context.note(f"{number.header} only numbers the lines. Those of one second and till are one basket.")
        return time
    if options.as_earlier("basket", [(number.header,)]) and shared < LEAST_SHARED_MOMENTS:
        return None
    by_time = "+".join(time)
    cause = f"{number.header} is new on every line, although lines share their time, so it may only number the lines"
    remedy = f"If so, set {columns_flag('basket', by_time)}; if not, {columns_flag('basket', number.header)}."
    raise Ambiguity(rows.context, cause, remedy, columns={"basket": by_time})
