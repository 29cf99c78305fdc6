"""Which known receipt each of a delivery's statements is about.

A receipt is known by its number and date, and by its store and till where both sides have them. The time then shows
whether it is surely the same sale. One that runs past midnight is found from either day.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from basketd.ledger.records import fingerprints
from basketd.ledger.records.receipts import RECEIPT, Described, ends_of, equal_pairs
from basketd.ledger.records.storage import Receipts
from basketd.numeric.arrays import Array, Bools, Int64s, by_value, roomy_zeros, union_of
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
    probes = [Probes(dated, rows["day"][dated], rows["key"][dated]), *old_ids, *_other_days(stated, dated)]
    history = joined_tables([look_up(receipts, probe.days, probe.keys) for probe in probes], RECEIPT)
    known = roomy_zeros(len(rows), RECEIPT, filled=0 if len(history) else None)  # zeros are read faster in huge pages
    matches = Matches(known, np.zeros(len(rows), np.bool_), history)
    if not len(history):
        return matches
    latest = history[len(history) - 1 - np.unique(history["id"][::-1], return_index=True)[1]]  # of each receipt

    # Most known receipts come again exactly as they were. But without names or times, so may another till's sales.
    if numbers_are_shared:
        dated = dated[(has_time_of_day(rows) | (rows["till"] != 0))[dated]]
    _, ours, theirs = np.intersect1d(_whole(rows, compared)[dated], _whole(latest, compared), return_indices=True)
    matches.known[dated[ours]] = latest[theirs]
    others = np.delete(latest, theirs)
    asked, _, keys = map(np.concatenate, zip(*probes, strict=True))
    is_open = matches.known["rank"][asked] == 0
    if len(others) and is_open.any():
        pairs = _compatible(rows[asked[is_open]], keys[is_open], others)
        statements = asked[is_open][pairs[0]]
        _choose(matches, rows, statements, others[pairs[1]], compared, latest["rank"][theirs], numbers_are_shared)
    return matches


def look_up(receipts: Receipts, days: Int64s, keys: Int64s) -> Array:
    return joined_tables([receipts.find(day, union_of(keys[places])) for day, places in by_value(days)], RECEIPT)


def _other_days(stated: Described, dated: Int64s) -> Iterator[Probes]:
    """A blank date may have had another neighbour in an earlier export, and an export may be cut at midnight."""
    if not len(dated):
        return
    rows = stated.rows
    days = rows["day"][dated]
    begins = rows["time"][dated] - days * DAY
    ends = begins + rows["span"][dated]
    shifted = [  # a delivery holds both sides of any midnight but its first and its last
        (-1, (days <= days.min() + 1) & (begins <= LONGEST_PAUSE)),
        (1, ends >= np.where(days >= days.max() - 1, DAY - LONGEST_PAUSE, DAY)),
    ]
    if (is_guessed := rows["is_guessed"][dated]).any():
        shifted += [(shift, is_guessed) for shift in range(-GUESS_DAYS, GUESS_DAYS + 1) if shift]
    for shift, is_chosen in shifted:
        if len(chosen := dated[is_chosen]):
            days = rows["day"][chosen] + shift
            yield Probes(chosen, days, fingerprints.combine(days, stated.numbers[chosen]))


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
    is_same_day = stated["day"] == known["day"]
    is_one_night = _are_of_one_night(stated, known, is_shared)
    is_possible = is_same_day | is_one_night | (known["is_guessed"] & (same_lines | stated["is_guessed"]))
    is_timed = has_time_of_day(stated) & has_time_of_day(known)
    apart = np.where(is_timed, np.abs(stated["time"] - known["time"]), 0)
    same_till = (stated["store"] == known["store"]) & (stated["till"] == known["till"])
    same_till |= stated["key"] != known["key"]  # a format-1 id that had the till in it

    is_alike = is_possible & ~is_timed & same_lines
    edits = len(np.setdiff1d(statements[is_possible & ~same_lines], statements[is_alike]))
    repeated = np.append(repeated, known["rank"][is_alike])
    is_exported_again = len(repeated) >= max(edits, 1)
    may_be_edits = is_exported_again or (edits <= FEW_EDITS and not is_shared)
    for_it = _occurrences(known["rank"], repeated)
    is_sure = np.where(
        is_timed,
        (apart < SAME_MOMENT) | (same_till & (apart <= SAME_VISIT) & is_exported_again),
        same_lines | (same_till & may_be_edits & (is_same_day | (for_it > 0))),
    )
    if is_shared:
        # The tills have no names, so a till's earlier deliveries are those that it repeats more than it clashes with.
        clashes = is_possible & np.where(is_timed, apart >= SAME_MOMENT, ~same_lines)
        against_it = _occurrences(known["rank"], known["rank"][clashes])
        is_own = np.where(is_timed, (same_lines & ~clashes) | (for_it >= against_it), for_it > against_it)
        is_sure &= is_own | are_of_one_till(stated, known)
    is_sure |= is_one_night
    order = np.lexsort([-known["id"], ~is_same_day, apart, ~same_lines, ~is_sure])
    order = order[is_possible[order]]
    chosen: dict[int, int] = {}
    taken = set()
    for pair, row, receipt in zip(order.tolist(), statements[order].tolist(), known["id"][order].tolist(), strict=True):
        if row not in chosen and receipt not in taken:
            chosen[row] = pair
            taken.add(receipt)
    matches.known[list(chosen)] = known[list(chosen.values())]
    matches.is_doubtful[list(chosen)] = ~is_sure[list(chosen.values())]


def _are_of_one_night(stated: Array, known: Array, is_shared: bool) -> Bools:
    """Pairs with midnight between them that one file would have made one receipt. Shared numbers must overlap."""
    is_dated = ~stated["is_guessed"] & ~known["is_guessed"] & (known["time"] != NO_TIME)
    has_midnight = (stated["day"] != known["day"]) | (stated["day"] != known["time"] // DAY)
    pause = np.maximum(stated["time"] - ends_of(known), known["time"] - ends_of(stated))
    longest = np.where(is_shared & ~are_of_one_till(stated, known), 0, LONGEST_PAUSE)
    return np.asarray(is_dated & has_midnight & (pause <= longest))


def are_of_one_till(stated: Array, known: Array) -> Bools:
    """Pairs whose till is named on both sides."""
    return np.asarray((stated["till"] != 0) & (stated["till"] == known["till"]))


def _occurrences(values: Int64s, among: Int64s) -> Int64s:
    ordered = np.sort(among)
    return np.asarray(ordered.searchsorted(values, "right") - ordered.searchsorted(values))


def has_time_of_day(rows: Array) -> Bools:
    return np.asarray((rows["time"] != NO_TIME) & (rows["time"] % DAY != 0) & ~rows["is_guessed"])
