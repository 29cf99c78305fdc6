"""Which known receipt each of a delivery's statements is about.

A receipt is known by its number and date, and by its store and till where both sides have them. The time then shows
whether it is surely the same sale.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from basketd.ledger.records import fingerprints
from basketd.ledger.records.receipts import RECEIPT, Described, by_day, equal_pairs
from basketd.ledger.records.storage import Receipts
from basketd.numeric.arrays import Array, Bools, Int64s, roomy_zeros, union_of
from basketd.sales.baskets import LONGEST_PAUSE, NO_TIME
from basketd.sales.joining import joined_tables
from basketd.settings.mining import DAY

SAME_MOMENT = 60  # seconds; a spreadsheet drops them
SAME_VISIT = 15 * 60  # further apart, two times are clearly different
GUESS_DAYS = 3  # how far off a blank date's neighbour may be
FEW_EDITS = 5  # without times of day, more receipts than this with other lines look like another till's


class Probes(NamedTuple):
    """Further days and keys under which statements may be known."""

    rows: Int64s
    days: Int64s
    keys: Int64s


class Matches(NamedTuple):
    known: Array  # for each statement, the latest row of its receipt, or zeros
    is_doubtful: Bools  # it has that receipt's number, but may be another sale
    history: Array  # all the rows that were looked at; those of one receipt are in order


def match(
    stated: Described, receipts: Receipts, compared: int, old_ids: list[Probes], *, numbers_are_shared: bool
) -> Matches:
    """No two statements get the same receipt. `compared` are the bits of a fingerprint that an edit changes."""
    rows = stated.rows
    dated = np.flatnonzero(stated.is_dated)
    probes = [Probes(dated, rows["day"][dated], rows["key"][dated]), *old_ids, *_other_days(stated)]
    asked, days, keys = probes[0] if len(probes) == 1 else map(np.concatenate, zip(*probes, strict=True))
    history = look_up(receipts, days, keys)
    matches = Matches(roomy_zeros(len(rows), RECEIPT, filled=0), np.zeros(len(rows), np.bool_), history)
    if not len(history):
        return matches
    latest = _latest_of(history)

    # Most known receipts come again exactly as they were.
    _, ours, theirs = np.intersect1d(_whole(rows, compared)[dated], _whole(latest, compared), return_indices=True)
    matches.known[dated[ours]] = latest[theirs]
    others = np.delete(latest, theirs)
    is_open = matches.known["rank"][asked] == 0
    if len(others) and is_open.any():
        pairs = _compatible(rows[asked[is_open]], keys[is_open], others)
        statements = asked[is_open][pairs[0]]
        _choose(matches, rows, statements, others[pairs[1]], compared, latest["rank"][theirs], numbers_are_shared)
    return matches


def look_up(receipts: Receipts, days: Int64s, keys: Int64s) -> Array:
    return joined_tables([receipts.find(day, union_of(keys[places])) for day, places in by_day(days)], RECEIPT)


def begun_the_day_before(stated: Described, rows: Int64s, receipts: Receipts) -> Iterator[tuple[int, np.void]]:
    """Those of these statements that one file would have made the end of a known receipt, each with its latest row."""
    rows = rows[stated.is_dated[rows] & (stated.rows["time"][rows] % DAY < LONGEST_PAUSE)]
    days = stated.rows["day"][rows] - 1
    keys = fingerprints.combine(days, stated.numbers[rows])
    if not len(history := look_up(receipts, days, keys)):
        return
    latest = _latest_of(history)
    ours, theirs = _compatible(stated.rows[rows], keys, latest)
    is_same_visit = latest["time"][theirs] >= stated.rows["time"][rows[ours]] - LONGEST_PAUSE
    yield from zip(rows[ours[is_same_visit]].tolist(), latest[theirs[is_same_visit]], strict=True)


def _latest_of(history: Array) -> Array:
    """The last row of each receipt."""
    latest: Array = history[len(history) - 1 - np.unique(history["id"][::-1], return_index=True)[1]]
    return latest


def _other_days(stated: Described) -> list[Probes]:
    """A blank date may have had another neighbour in an earlier export."""
    guessed = np.flatnonzero(stated.rows["is_guessed"] & stated.is_dated)
    shifts = [shift for shift in range(-GUESS_DAYS, GUESS_DAYS + 1) if shift and len(guessed)]
    shifted = (stated.rows["day"][guessed] + shift for shift in shifts)
    return [Probes(guessed, days, fingerprints.combine(days, stated.numbers[guessed])) for days in shifted]


def _whole(rows: Array, compared: int) -> Int64s:
    hashes: Int64s = rows["key"]
    for column in (rows["store"], rows["till"], rows["time"], rows["lines"] & compared):
        hashes = fingerprints.combine(hashes, column)
    return hashes


def _compatible(stated: Array, keys: Int64s, known: Array) -> tuple[Int64s, Int64s]:
    """All pairs with one key whose stores, and whose tills, are equal or unknown on one side."""

    def shapes(rows: Array) -> Int64s:
        return np.asarray((rows["store"] != 0) + 2 * (rows["till"] != 0))

    def joined(rows: Array, keys: Int64s, shape: int) -> Int64s:
        with_store = fingerprints.combine(keys, rows["store"] * (shape & 1))
        return fingerprints.combine(with_store, rows["till"] * (shape >> 1))

    our_shapes = shapes(stated)
    their_shapes = shapes(known)
    pairs = []
    for our_shape, their_shape in product(np.unique(our_shapes).tolist(), np.unique(their_shapes).tolist()):
        ours = np.flatnonzero(our_shapes == our_shape)
        theirs = np.flatnonzero(their_shapes == their_shape)
        wanted = joined(known[theirs], known["key"][theirs], our_shape & their_shape)
        order = np.argsort(wanted)
        left, right = equal_pairs(joined(stated[ours], keys[ours], our_shape & their_shape), wanted[order])
        pairs.append((ours[left], theirs[order[right]]))
    return np.concatenate([left for left, _ in pairs]), np.concatenate([right for _, right in pairs])


def _choose(
    matches: Matches, rows: Array, statements: Int64s, known: Array, compared: int, repeated: Int64s, is_shared: bool
) -> None:
    """Among these pairs of a statement and a receipt, give each statement its likeliest.

    `repeated` has, for each receipt that came again unchanged, the rank of the delivery that it is known from.
    """
    stated = rows[statements]
    same_lines = (stated["lines"] ^ known["lines"]) & compared == 0
    is_possible = (stated["day"] == known["day"]) | (known["is_guessed"] & same_lines)
    is_timed = has_time_of_day(stated) & has_time_of_day(known)
    apart = np.where(is_timed, np.abs(stated["time"] - known["time"]), 0)
    same_till = (stated["store"] == known["store"]) & (stated["till"] == known["till"])
    same_till |= stated["key"] != known["key"]  # a format-1 id that had the till in it

    edits = len(np.unique(statements[~same_lines]))
    is_exported_again = len(repeated) >= max(edits, 1)
    may_be_edits = is_exported_again or (edits <= FEW_EDITS and not is_shared)
    is_sure = np.where(
        is_timed,
        (apart < SAME_MOMENT) | (same_till & (apart <= SAME_VISIT) & is_exported_again),
        same_lines | (same_till & may_be_edits),
    )
    if is_shared:
        # The tills have no names, so a till's earlier deliveries are those that it repeats more than it clashes with.
        clashes = np.where(is_timed, apart >= SAME_MOMENT, ~same_lines)
        for_it = _occurrences(known["rank"], repeated)
        against_it = _occurrences(known["rank"], known["rank"][clashes])
        is_named = (stated["till"] != 0) & (known["till"] != 0)
        is_sure &= is_named | (same_lines & ~clashes) | (for_it >= against_it)
    order = np.lexsort([-known["id"], apart, ~same_lines, ~is_sure])
    order = order[is_possible[order]]
    chosen: dict[int, int] = {}
    taken = set()
    for pair, row, receipt in zip(order.tolist(), statements[order].tolist(), known["id"][order].tolist(), strict=True):
        if row not in chosen and receipt not in taken:
            chosen[row] = pair
            taken.add(receipt)
    matches.known[list(chosen)] = known[list(chosen.values())]
    matches.is_doubtful[list(chosen)] = ~is_sure[list(chosen.values())]


def _occurrences(values: Int64s, among: Int64s) -> Int64s:
    ordered = np.sort(among)
    return np.asarray(ordered.searchsorted(values, "right") - ordered.searchsorted(values))


def has_time_of_day(rows: Array) -> Bools:
    is_timed: Bools = (rows["time"] != NO_TIME) & (rows["time"] % DAY != 0) & ~rows["is_guessed"]
    return is_timed
