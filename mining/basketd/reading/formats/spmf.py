"""FIMI (`1 5 9`) and SPMF (`1 5 9:total:3 4 10[:time]` or `1 5 9|time`): one basket a line."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np

from basketd import limits
from basketd.numeric.arrays import Array, Bools, joined_ranges, offsets_of_each
from basketd.reading.context import ReadContext
from basketd.reading.formats import scanning
from basketd.reading.formats.missing import MISSING_WORDS
from basketd.reading.formats.text import TextBlock
from basketd.reading.parallel import in_parallel
from basketd.sales.baskets import NO_TIME, Baskets

BLOCK_BYTES = 16 * limits.MIB  # below this, merging the ids of two halves costs what the second thread saves
TELLING_BYTES = 1 << 16
BASKET_LINE = re.compile(rb"(?m)^[ \t]*([^#%@\s].*)")
TIME_AFTER_PIPE = re.compile(rb"([^|:]+)\|[ \t]*(\d{1,18})[ \t]*")
SEQUENCE_END = re.compile(rb"(?m)^[^#%@\n][^:\n]* -1 +-2\b")  # after a colon, these are utilities
ITEMSET_END = re.compile(rb"^[^:]* -1[ \t]*$")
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


class ScannedFile(NamedTuple):
    """What the lines of a file, or of one block, say. Its times are still instants."""

    baskets: Baskets
    lines: Array  # for each basket, its line
    has_utilities: Bools  # for each basket
    bad_lines: Array
    verdicts: Array  # for each bad line, a key of REASONS
    names: dict[str, str]  # from `@ITEM=id=name`


def scan_file(context: ReadContext, blocks: Iterable[TextBlock]) -> ScannedFile:
    blocks = iter(blocks)
    first_blocks = list(islice(blocks, 1)) or [TextBlock(b"", first_line=1, lines=0)]
    start = first_blocks[0].data[:TELLING_BYTES]
    _refuse_sequences(context, start)
    scan = partial(_scan_timed if _has_times_after_pipes(context, start) else _scan_unpadded, context)
    scans = []
    lines = 0
    for scanned in in_parallel(scan, chain(first_blocks, blocks)):
        scans.append(scanned)
        lines += len(scanned.baskets.items) + len(scanned.bad_lines)
        context.check_lines(lines)
    return _joined(scans)


def _first_baskets(start: bytes) -> list[bytes]:
    whole_lines = start if len(start) < TELLING_BYTES else start.rpartition(b"\n")[0]
    return BASKET_LINE.findall(whole_lines)


def _refuse_sequences(context: ReadContext, start: bytes) -> None:
    """A line of a sequence file is one customer's visits. Neither it nor each visit is plainly the basket."""
    if b"-" in start:
        lines = _first_baskets(start)
        if SEQUENCE_END.search(start) or (len(lines) > 1 and all(map(ITEMSET_END.search, lines))):
            cause = "it holds SPMF's sequences, in which -1 ends a basket and -2 a sequence"
            raise context.error(cause, "Write each basket on a line of its own, without those marks.")


def _has_times_after_pipes(context: ReadContext, start: bytes) -> bool:
    """Where no line has two items, `1|5` may as well be a table's row."""
    if b"|" not in start:
        return False
    matches = [TIME_AFTER_PIPE.fullmatch(line) for line in _first_baskets(start)]
    baskets = [match[1].split() for match in matches if match]
    is_spmf = context.reading.layout == "spmf" or any(len(basket) > 1 for basket in baskets)
    return is_spmf and 2 * len(baskets) > len(matches)


def _scan_timed(context: ReadContext, block: TextBlock) -> ScannedFile:
    lines = block.data.split(b"\n")
    times = np.full(len(lines), NO_TIME)
    for position, line in enumerate(lines):
        if not line.startswith(b"@") and (match := TIME_AFTER_PIPE.fullmatch(line)):
            lines[position] = match[1]
            times[position] = int(match[2])
    scanned = _scan_unpadded(context, block._replace(data=b"\n".join(lines)))
    return scanned._replace(baskets=replace(scanned.baskets, times=times[scanned.lines - block.first_line]))


def _scan_unpadded(context: ReadContext, block: TextBlock) -> ScannedFile:
    """A frame that was saved with spaces or tabs has `nan` or `NA` at the ends of its shorter baskets."""
    scanned = _scan(block)
    if set(MISSING_WORDS).isdisjoint(scanned.baskets.ids):
        return scanned
    lines = block.data.split(b"\n")
    unpadded = [line if line.startswith(b"@") else _without_padding(line) for line in lines]
    if unpadded != lines:
        context.note("Words like nan and NA at the ends of lines were left out as padding.")
    return _scan(block._replace(data=b"\n".join(unpadded)))


def _without_padding(line: bytes) -> bytes:
    words = line.split()
    count = len(words)
    while words and words[-1].decode() in MISSING_WORDS:
        words.pop()
    return line if len(words) == count else b" ".join(words)


def _scan(block: TextBlock) -> ScannedFile:
    data = block.data
    if not data.isascii():
        data = unicodedata.normalize("NFC", data.decode()).replace("\xa0", " ").replace("\u3000", " ").encode()
    data += b"\n" * 8
    text = scanning.Text(np.frombuffer(data, np.uint8), np.ndarray(len(data) - 7, "<u8", data, strides=(1,)))
    most_items = len(data) // 2  # pages that are never written cost nothing
    most_lines = block.lines + 2
    out = scanning.Scanned(
        offsets=np.empty(most_lines, np.int64),
        items=np.empty(most_items, np.int32),
        utilities=np.empty(most_items, np.int64),
        times=np.empty(most_lines, np.int64),
        places=np.empty(most_items, np.int32),
        skipped=np.empty((most_lines, 3), np.int32),
    )
    lines = np.empty(most_lines, np.int32)
    has_utilities = np.empty(most_lines, bool)
    most_ids = 1 << min(most_items.bit_length(), 15)
    while True:
        tokens = _empty_tokens(most_ids)
        count, id_count, skipped_count = scanning.scan_baskets(text, tokens, out, lines, has_utilities)
        if count >= 0:
            break
        most_ids *= 8
    filled = out.offsets[count]
    skipped_lines, first_bytes, verdicts = out.skipped[:skipped_count].T
    is_comment = verdicts == scanning.COMMENT
    ids = _ids(text.bytes, tokens.starts[:id_count], tokens.ends[:id_count])
    return ScannedFile(
        Baskets(ids, out.offsets[: count + 1], out.items[:filled], out.utilities[:filled], out.times[:count]),
        lines=lines[:count] + np.int64(block.first_line),
        has_utilities=has_utilities[:count],
        bad_lines=skipped_lines[~is_comment] + block.first_line,
        verdicts=verdicts[~is_comment],
        names=_names(data, first_bytes[is_comment].tolist()),
    )


def _empty_tokens(size: int) -> scanning.Tokens:
    return scanning.Tokens(
        slots=np.zeros(2 * size, np.int32),
        keys=np.empty(size, np.uint64),
        starts=np.empty(size, np.int32),
        ends=np.empty(size, np.int32),
        places=np.empty(size, np.int32),
    )


def _names(data: bytes, comment_starts: list[int]) -> dict[str, str]:
    names = {}
    for start in comment_starts:
        if data.startswith(b"@ITEM=", start):
            item, _, name = data[start : data.index(b"\n", start)].decode().removeprefix("@ITEM=").partition("=")
            names[item.strip()] = name.strip()[: limits.NAME_CHARACTERS]
    return names


def _ids(data: Array, starts: Array, ends: Array) -> list[str]:
    """Gathered into one text, a line each, since decoding them one by one is slow."""
    offsets, places = joined_ranges(starts, ends - starts + 1)
    letters = data[places]
    letters[offsets[1:] - 1] = scanning.NEWLINE
    return letters.tobytes().decode().split("\n")[:-1]


def _joined(scans: list[ScannedFile]) -> ScannedFile:
    if len(scans) == 1:
        return scans[0]
    parts = [scan.baskets for scan in scans]
    codes: dict[str, int] = {}
    bounds = offsets_of_each([part.items for part in parts])
    items = np.empty(bounds[-1], np.int32)
    offsets = []
    for part, (start, end) in zip(parts, pairwise(bounds), strict=True):
        recoded = np.array([codes.setdefault(item, len(codes)) for item in part.ids], np.int32)
        recoded.take(part.items, out=items[start:end], mode="wrap")  # any mode but "raise" writes straight to `out`
        offsets.append(part.offsets[:-1] + start)
    utilities = np.concatenate([part.utilities for part in parts])
    times = np.concatenate([part.times for part in parts if part.times is not None])
    return ScannedFile(
        Baskets(list(codes), np.concatenate([*offsets, bounds[-1:]]), items, utilities, times),
        lines=np.concatenate([scan.lines for scan in scans]),
        has_utilities=np.concatenate([scan.has_utilities for scan in scans]),
        bad_lines=np.concatenate([scan.bad_lines for scan in scans]),
        verdicts=np.concatenate([scan.verdicts for scan in scans]),
        names={item: name for scan in scans for item, name in scan.names.items()},
    )
