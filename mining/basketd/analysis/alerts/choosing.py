"""Which products and bundles are watched: the best sellers, the pairs that go together, and the operator's sets."""

import numpy as np

from basketd.analysis.alerts.judging import Tallies
from basketd.analysis.alerts.popularity import Popularity
from basketd.analysis.alerts.subjects import NONE, State, Subjects, new_subjects, regrouped
from basketd.numeric.arrays import Array, Bools, Int32s

PRODUCTS_PER_PAIRED = 4  # pairs are looked for among the best quarter of the watched products,
PRODUCTS_PER_BUNDLE = 8  # and there is room for one bundle to eight products
INCUMBENT_BONUS = 1.5  # what has been learned is not thrown away for a product that sells a little more
FEWEST_PRODUCT_SALES = 5  # lately
FEWEST_PAIR_SALES = 6  # in a week
LEAST_LIFT = 2

Members = tuple[int, ...]


def members_of(subjects: Subjects, row: int) -> Members:
    members = subjects.members[:, row].tolist()
    return tuple(members[: len(members) - members.count(NONE)])


def paired_sales(subjects: Subjects, tallies: Tallies) -> dict[Members, float]:
    """The pairs that were clearly bought together this week, with their baskets. Chance allows for basket size."""
    progress = tallies.progress[0]
    paired = np.flatnonzero(subjects.rows["pair_slot"] != NONE)
    items = np.full(len(tallies.pairs), NONE)
    items[subjects.rows["pair_slot"][paired]] = subjects.members[0, paired]
    counts = tallies.pairs + tallies.pairs.T
    one, other = np.nonzero(counts >= FEWEST_PAIR_SALES)
    alone = tallies.pairs.diagonal().astype(np.float64)
    chance = alone[one] * alone[other] * (progress["paired_pairs"] / max(float(progress["paired_lines"]), 1) ** 2)
    together = counts[one, other]
    is_bundle = (together >= LEAST_LIFT * chance) & (together >= chance + 4 * np.sqrt(chance))
    is_bundle &= (items[one] != NONE) & (items[one] < items[other])
    pairs = zip(items[one[is_bundle]].tolist(), items[other[is_bundle]].tolist(), strict=True)
    return dict(zip(pairs, together[is_bundle].tolist(), strict=True))


def choose(
    subjects: Subjects, popularity: Popularity, pairs: dict[Members, float], chosen: set[Members], room: int, now: int
) -> Subjects:
    """The subjects to watch from now on. One with an open finding stays, and so do the items of each set."""
    is_set = subjects.members[1] != NONE
    is_open = subjects.rows["state"] != State.USUAL
    sets = {members_of(subjects, row): row for row in np.flatnonzero(is_set).tolist()}
    weekly = subjects.week_sales[:3].sum(axis=0) / np.maximum((subjects.week_exposure[:3] > 0).sum(axis=0), 1)
    strengths = pairs | {
        members: INCUMBENT_BONUS * max(weekly[row], pairs.get(members, 0), 1) for members, row in sets.items()
    }
    is_best = _among_best(np.array(list(strengths.values())), room // PRODUCTS_PER_BUNDLE)
    wanted = {members for members, best in zip(strengths, is_best, strict=True) if best}
    wanted |= chosen | {members for members, row in sets.items() if is_open[row]}

    products = subjects.members[0, ~is_set]
    is_watched = _best_sellers(popularity, products, room)
    is_watched[[item for members in wanted for item in members]] = True
    is_watched[subjects.members[0, is_open]] = True

    keep = is_watched[subjects.members[0]]
    is_watched[products] = False
    keep[list(sets.values())] = [members in wanted for members in sets]
    added: list[Members] = [(item,) for item in np.flatnonzero(is_watched).tolist()]
    added += [members for members in wanted if len(members) > 1 and members not in sets]
    if added or not keep.all():
        subjects = regrouped(subjects, keep, new_subjects(added, now))
    _link(subjects, chosen)
    return subjects


def begin_pairs(subjects: Subjects, popularity: Popularity, tallies: Tallies, room: int) -> Tallies:
    """Count the pairs of the best sellers afresh."""
    products = np.flatnonzero(subjects.members[1] == NONE)
    paired = products[_among_best(popularity.sales[subjects.members[0, products]], room // PRODUCTS_PER_PAIRED)]
    subjects.rows["pair_slot"] = NONE
    subjects.rows["pair_slot"][paired] = np.arange(len(paired))
    tallies.progress["paired_lines"] = 0
    tallies.progress["paired_pairs"] = 0
    return tallies._replace(pairs=np.zeros((len(paired), len(paired)), np.int32))


def _best_sellers(popularity: Popularity, incumbents: Int32s, room: int) -> Bools:
    """By item code."""
    scores = popularity.sales * (popularity.sales >= FEWEST_PRODUCT_SALES)
    scores[incumbents] = INCUMBENT_BONUS * popularity.sales[incumbents]
    is_best: Bools = scores > 0
    is_best[is_best] = _among_best(scores[is_best], room)
    return is_best


def _link(subjects: Subjects, chosen: set[Members]) -> None:
    """Chain each set to its first item, and mark the operator's."""
    is_set = subjects.members[1] != NONE
    first_items = subjects.members[0].tolist()
    products = np.flatnonzero(~is_set).tolist()
    ends = {first_items[row]: row for row in products}
    next_set = subjects.rows["next_set"]
    next_set[:] = NONE
    is_chosen = subjects.rows["is_chosen"]
    is_chosen[:] = False
    is_chosen[[ends[members[0]] for members in chosen if len(members) == 1]] = True
    for row in np.flatnonzero(is_set).tolist():
        next_set[ends[first_items[row]]] = row
        ends[first_items[row]] = row
        is_chosen[row] = bool(chosen) and members_of(subjects, row) in chosen


def _among_best(scores: Array, count: int) -> Array:
    """Which are among the best `count`. A tie at the edge is left out whole, so that the order of codes has no say."""
    if len(scores) <= count:
        return np.ones(len(scores), np.bool_)
    is_best: Array = scores > np.partition(scores, -count - 1)[-count - 1]
    return is_best
