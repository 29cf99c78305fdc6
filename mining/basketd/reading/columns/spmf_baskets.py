"""From the scanned lines of a FIMI or SPMF file to a delivery. Unless there is a price list, this needs no Arrow."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from basketd import limits
from basketd.numeric.arrays import Array, Bools
from basketd.reading.clock import implausible, wall_clocks
from basketd.reading.columns.roles import is_known
from basketd.reading.context import ReadContext, quoted
from basketd.reading.formats.files import InputFile
from basketd.reading.formats.spmf import REASONS, scan_file
from basketd.reading.formats.text import TextBlock, lines_at
from basketd.reading.questions import Ambiguity
from basketd.sales.baskets import NAME_VOTE, NO_TIME, Baskets, Delivery, Names

TELLING_BYTES = 2000
TELLING_LINES = 10
CELL_END = re.compile("[\t,;|]")
DELIMITERS = {",": "a comma", ";": "a semicolon", "|": "a pipe"}


def is_really_a_table(context: ReadContext, first_block: TextBlock) -> bool:
    """Spreadsheets save tab-separated text as .txt. With a known header it is a table; without, it may be unclear."""
    start = first_block.data[:TELLING_BYTES].decode(errors="ignore")
    if not CELL_END.search(start):
        return False
    given = set(context.reading.named.values())
    for line in start.split("\n", TELLING_LINES)[:TELLING_LINES]:
        cells = [cell.strip('" ') for cell in CELL_END.split(line)]
        if len(cells) > 1 and sum(is_known(cell) or cell in given for cell in cells) > 1:
            return True
    if "\t" in start:  # where tabs part the items, `whole milk` is one; a stray tab on one line is only a space
        rows = "\n".join(re.findall(r"(?m)^[^#%@\n].*", start))
        if len(re.findall(r"(?m)^.*[A-Za-z]\t+[A-Za-z]", rows)) > 1 and re.search("[A-Za-z] [A-Za-z]", rows):
            remedy = "Set --layout baskets if only tabs part the items, or --layout spmf if spaces do too."
            raise Ambiguity(
                context, "it has both tabs and spaces between words", remedy, settings={"layout": "baskets"}
            )
    return False


def read_spmf(source: InputFile, blocks: Iterable[TextBlock]) -> Delivery:
    context = source.context
    context.layout["layout"] = "spmf"
    scanned = scan_file(context, blocks)
    lines = scanned.lines
    context.reject(scanned.bad_lines, lambda n: REASONS[scanned.verdicts[n]])
    has_utilities = _on_most_lines(scanned.has_utilities)
    keep = scanned.has_utilities == has_utilities
    context.reject(lines[~keep], lambda _: f"it has {'no ' if has_utilities else ''}utilities, unlike most lines")
    _refuse_delimiters(context, scanned.baskets, lines)
    _reject_long_ids(context, scanned.baskets, lines, keep)
    baskets = _with_wall_clock(context, scanned.baskets, lines, keep)
    is_new = lines > context.taken_lines
    keep &= is_new
    if not keep.all():
        baskets = baskets.take(np.flatnonzero(keep))
    delivery = Delivery(baskets, "money" if has_utilities else "count", _name_votes(baskets, scanned.names))
    rows = int(np.count_nonzero(is_new) + np.count_nonzero(scanned.bad_lines > context.taken_lines))
    if context.reading.price_source:
        from basketd.reading.columns.lines import reprice
        from basketd.reading.columns.prices import price_list_for

        if price_list_for(context, has_own_money=has_utilities):
            return reprice(context, delivery, lines[keep], rows, partial(lines_at, source))
    context.settle(rows, partial(lines_at, source))
    if has_utilities:
        context.check_total(baskets.utilities)
    return delivery


def _on_most_lines(holds: Bools) -> bool:
    """The first line breaks a tie."""
    return bool(2 * np.count_nonzero(holds) + holds[:1].any() > len(holds))


def _holding(baskets: Baskets, is_wanted: Callable[[str], bool]) -> Bools:
    """Which baskets hold such an item."""
    wanted = np.fromiter(map(is_wanted, baskets.ids), bool)
    return np.logical_or.reduceat(wanted[baskets.items], baskets.offsets[:-1])


def _refuse_delimiters(context: ReadContext, baskets: Baskets, lines: Array) -> None:
    """A comma in an id suggests that spaces are not what parts the items."""
    if context.reading.layout == "spmf" or not len(baskets):
        return
    letters = "".join(baskets.ids)
    for mark, name in DELIMITERS.items():
        if mark in letters and len(found := lines[_holding(baskets, lambda item: mark in item)]):  # noqa: B023
            remedy = "Set --layout baskets if that mark parts the items, or --layout spmf if only spaces do."
            raise Ambiguity(context, f"an item holds {name}", remedy, found[0], settings={"layout": "baskets"})


def _reject_long_ids(context: ReadContext, baskets: Baskets, lines: Array, keep: Bools) -> None:
    longest = max(baskets.ids, key=len, default="")
    if len(longest) > limits.NAME_CHARACTERS and len(baskets):
        unsound = _holding(baskets, lambda item: len(item) > limits.NAME_CHARACTERS)
        reason = f"an item is over {limits.NAME_CHARACTERS} characters long, as {quoted(longest)} is"
        context.reject(lines[unsound], lambda _: reason)
        keep &= ~unsound


def _with_wall_clock(context: ReadContext, baskets: Baskets, lines: Array, keep: Bools) -> Baskets:
    """Timestamps are instants. Baskets whose time cannot be right are struck from `keep`."""
    times = baskets.times
    assert times is not None
    is_timed = times != NO_TIME
    if not is_timed.any():
        return replace(baskets, times=None)
    times[is_timed] = wall_clocks(times[is_timed], context.reading)
    unsound = is_timed & implausible(times)
    context.reject(lines[unsound], lambda _: "its timestamp is not in seconds since 1970")
    keep &= ~unsound
    return baskets


def _name_votes(baskets: Baskets, names: dict[str, str]) -> Names:
    if not names:
        return Names()
    named = [code for code, item in enumerate(baskets.ids) if names.get(item)]
    votes = np.zeros(len(named), NAME_VOTE)
    votes["item"] = named
    votes["lines"] = np.bincount(baskets.items, minlength=len(baskets.ids))[named]
    votes = votes[votes["lines"] > 0]
    return Names([names[baskets.ids[code]] for code in votes["item"]], votes)
