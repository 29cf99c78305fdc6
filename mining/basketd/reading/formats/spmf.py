"""FIMI (`1 5 9`) and SPMF (`1 5 9:total:3 4 10[:time]`): one basket a line."""

import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from basketd import limits
from basketd.numeric.arrays import Array, Bools, offsets_of
from basketd.reading.clock import implausible, wall_clocks
from basketd.reading.formats import scanning
from basketd.reading.formats.text import Block, Source
from basketd.reading.parallel import in_parallel
from basketd.reading.report import Report, quoted
from basketd.sales.baskets import NAME_VOTE, NO_TIME, Baskets, Delivery, Names

BLOCK_BYTES = 16 * limits.MIB  # below this, merging the ids of two halves costs what the second thread saves
REASONS = {
    scanning.CONTROL: "it holds a control character",
    scanning.BAD_TOTAL: "a line with a colon must be items:total:utilities, and the total a number",
    scanning.BAD_UTILITY: "a utility is not a number",
    scanning.MISCOUNT: "the items and the utilities differ in number",
    scanning.BAD_TIME: "the field after the utilities is not a timestamp",
    scanning.HUGE_UTILITY: "a utility is too large to add up exactly",
    scanning.HUGE_BASKET: f"the basket holds more than {limits.BASKET_ITEMS:,} items",
    scanning.NO_ITEMS: "there are no items before the colon",
}


class Scan(NamedTuple):
    baskets: Baskets
    lines: Array  # by basket, like `priced`
    priced: Bools
    bad: Array  # rows of (line, verdict)
    names: dict[str, str]


def read_spmf(source: Source, blocks: Iterable[Block]) -> Delivery:
    report, scans, total = source.report, [], 0
    for scan in in_parallel(_scan, blocks):
        scans.append(scan)
        report.check_lines(total := total + len(scan.baskets.items) + len(scan.bad))
    baskets, lines, priced, bad, names = _joined(scans or [_scan(Block(b"", 1, 0))])
    report.layout["layout"] = "spmf"
    report.reject(bad[:, 0], lambda n: REASONS[bad[n, 1]])
    has_utilities = 2 * np.count_nonzero(priced) > len(priced) - bool(priced[:1].any())
    odd = "it has no utilities, unlike most lines" if has_utilities else "it has utilities, unlike most lines"
    keep = priced == has_utilities
    report.reject(lines[~keep], lambda _: odd)
    keep &= _check_ids(report, baskets, lines)
    baskets = _with_wall_clock(report, baskets, lines, keep)
    fresh = lines > report.taken_lines
    if not (keep := keep & fresh).all():
        baskets = baskets.take(np.flatnonzero(keep))
    delivery = Delivery(baskets, "money" if has_utilities else "count", _votes(baskets, names))
    rows = int(np.count_nonzero(fresh) + np.count_nonzero(bad[:, 0] > report.taken_lines))
    if report.reading.prices:
        from basketd.reading.columns.lines import reprice

        return reprice(report, delivery, lines[keep], rows, source.lines_at)
    report.settle(rows, source.lines_at)
    report.check_total(baskets.utilities if has_utilities else baskets.utilities[:0])
    return delivery


def _scan(block: Block) -> Scan:
    data = block.data
    if not data.isascii():
        data = unicodedata.normalize("NFC", data.decode()).replace("\xa0", " ").replace("\u3000", " ").encode()
    data += b"\n" * 8
    text = scanning.Text(np.frombuffer(data, np.uint8), np.ndarray(len(data) - 7, "<u8", data, strides=(1,)))
    most, rows = len(data) // 2, block.lines + 2  # pages that are never written cost nothing
    out = scanning.Scanned(_longs(rows), _ints(most), _longs(most), _longs(rows), _ints(most), _ints(rows, 3))
    lines, priced, count, room = _ints(rows), np.empty(rows, bool), -1, 1 << min(most.bit_length(), 15)
    while count < 0:
        tokens = scanning.Tokens(np.zeros(2 * room, np.int32), np.empty(room, np.uint64), *_ints(3, room))
        count, known, skipped = scanning.scan_baskets(text, tokens, out, lines, priced)
        room *= 8
    filled, bad = out.offsets[count], out.skipped[:skipped]
    names = {}
    for start in bad[bad[:, 2] == scanning.COMMENT, 1].tolist():
        if data.startswith(b"@ITEM=", start):
            item, _, name = data[start + 6 : data.index(b"\n", start)].decode().partition("=")
            names[item.strip()] = name.strip()[: limits.NAME_CHARACTERS]
    bad = bad[bad[:, 2] != scanning.COMMENT, ::2] + np.array([block.first_line, 0], np.int32)
    ids = _ids(text.bytes, tokens.starts[:known], tokens.ends[:known])
    baskets = Baskets(ids, out.offsets[: count + 1], out.items[:filled], out.utilities[:filled], out.times[:count])
    return Scan(baskets, lines[:count] + np.int64(block.first_line), priced[:count], bad, names)


def _ints(*shape: int) -> Array:
    return np.empty(shape, np.int32)


def _longs(size: int) -> Array:
    return np.empty(size, np.int64)


def _ids(data: Array, starts: Array, ends: Array) -> list[str]:
    offsets = offsets_of(sizes := ends - starts + 1)
    letters = data[np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])]
    letters[offsets[1:] - 1] = scanning.NEWLINE
    return letters.tobytes().decode().split("\n")[:-1]


def _joined(scans: list[Scan]) -> Scan:
    if len(scans) == 1:
        return scans[0]
    parts = [scan.baskets for scan in scans]
    codes: dict[str, int] = {}
    bounds = offsets_of(np.array([len(part.items) for part in parts]))
    items = np.empty(bounds[-1], np.int32)
    for part, start, end in zip(parts, bounds, bounds[1:], strict=False):
        recoded = np.array([codes.setdefault(item, len(codes)) for item in part.ids], np.int32)
        recoded.take(part.items, out=items[start:end], mode="wrap")  # any mode but "raise" writes straight to `out`
    offsets = np.concatenate(
        [*(part.offsets[:-1] + start for part, start in zip(parts, bounds, strict=False)), bounds[-1:]]
    )
    utilities = np.concatenate([part.utilities for part in parts])
    times = np.concatenate([part.times for part in parts if part.times is not None])
    lines, priced, bad = (np.concatenate(each) for each in zip(*(scan[1:4] for scan in scans), strict=True))
    names = {item: name for scan in scans for item, name in scan.names.items()}
    return Scan(Baskets(list(codes), offsets, items, utilities, times), lines, priced, bad, names)


def _check_ids(report: Report, baskets: Baskets, lines: Array) -> Bools | bool:
    """Which baskets have only sound ids. A comma in one suggests that spaces are not what parts the items."""

    def holding(test: Iterable[bool]) -> Bools:
        return np.logical_or.reduceat(np.fromiter(test, bool)[baskets.items], baskets.offsets[:-1])

    letters = "".join(baskets.ids)
    if report.reading.layout != "spmf" and len(baskets) and ("," in letters or ";" in letters):
        for line in lines[holding("," in item or ";" in item for item in baskets.ids)][:1]:
            remedy = "Set --layout baskets if that mark parts the items, or --layout spmf if only spaces do."
            raise report.error("an item holds a comma or a semicolon", remedy, line)
    longest = max(baskets.ids, key=len, default="")
    if len(longest) <= limits.NAME_CHARACTERS or not len(baskets):
        return True
    unsound = holding(len(item) > limits.NAME_CHARACTERS for item in baskets.ids)
    report.reject(
        lines[unsound], lambda _: f"an item is over {limits.NAME_CHARACTERS} characters long, as {quoted(longest)} is"
    )
    return ~unsound


def _with_wall_clock(report: Report, baskets: Baskets, lines: Array, keep: Bools) -> Baskets:
    """Timestamps are instants. Baskets whose time cannot be right are struck from `keep`."""
    times = baskets.times
    assert times is not None
    if not (timed := times != NO_TIME).any():
        return Baskets(baskets.ids, baskets.offsets, baskets.items, baskets.utilities)
    times[timed] = wall_clocks(times[timed], report.reading)
    wrong = timed & implausible(times)
    report.reject(lines[wrong], lambda _: "its timestamp is not in seconds since 1970")
    keep &= ~wrong
    return baskets


def _votes(baskets: Baskets, names: dict[str, str]) -> Names:
    if not names:
        return Names()
    named = [code for code, item in enumerate(baskets.ids) if names.get(item)]
    votes = np.zeros(len(named), NAME_VOTE)
    votes["item"], votes["lines"] = named, np.bincount(baskets.items, minlength=len(baskets.ids))[named]
    votes = votes[votes["lines"] > 0]
    return Names([names[baskets.ids[code]] for code in votes["item"]], votes)
