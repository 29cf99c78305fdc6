"""What is usual for each watched product and bundle, and so how much evidence an alert takes."""

import math

import numpy as np

from basketd.analysis.alerts.findings import WEEK
from basketd.analysis.alerts.subjects import SIZES, State, Subjects
from basketd.numeric.arrays import Array, Int64s

FALSE_FALLS = 1 / 300_000  # for each basket, over all subjects, while nothing changes
FALSE_FALLS_OF_CHOSEN = 1 / 1_000_000  # for each set that the operator watches, on top of that
FULL_SHARE = 0.01  # subjects that sell less get less of the allowance for false alerts
FEWEST_SALES = 20  # from which anything is learned
SURGE_FACTOR = 3  # times its best week
FALLEN_FRACTION = 0.1  # of its worst week. A recovery is told from that, so a stray sale ends no fall
RECOVERED_FRACTION = 0.6
RECOVERY_EVIDENCE = 4.5
CALMING_EVIDENCE = 6
STALE_GAP = 3 * WEEK
WEEKLY_MEMORY = 0.9  # for sizes, hours and weekdays

_ITEMS_BY_CLASS = np.array([0, 1, 2, *(0.75 * 2.0 ** np.arange(2, SIZES - 1) + 0.5)], np.float32)[:, None]
_PRIOR_SALES = 4  # spread over the sizes as if every line had the same chance
_TINY = 1e-9


def count_sizes(subjects: Subjects, new_sizes: Int64s) -> None:
    subjects.size_baskets[:] += new_sizes[:, None].astype(np.float32) * subjects.learning


def fit(subjects: Subjects, new_sizes: Int64s) -> None:
    """Work out the weights and thresholds again. A new subject is first weighed by the sizes of the latest baskets."""
    evidence_per_sale = _fit_sizes(subjects, new_sizes)
    subjects.hour_weight[:] = _relative_levels(subjects.hour_sales, subjects.hour_exposure)
    subjects.weekday_weight[:] = _relative_levels(subjects.weekday_sales, subjects.weekday_exposure)
    _fit_levels(subjects, evidence_per_sale)


def begin_week(subjects: Subjects, now: int) -> None:
    """A gap that cannot raise an alert yet, or that has raised none for weeks, is no news. It is learned as usual."""
    rows = subjects.rows
    is_old = (rows["last_sale"] < now - STALE_GAP) & (rows["is_chosen"] == 0)
    is_usual = (rows["state"] == State.USUAL) & (is_old | np.isinf(rows["evidence_needed"]))
    subjects.week_exposure[0, is_usual] += subjects.gap[is_usual]
    subjects.gap[is_usual] = 0
    for weeks in (subjects.week_sales, subjects.week_exposure):
        weeks[1:] = weeks[:-1]
        weeks[0] = 0
    for counts in (
        subjects.size_sales,
        subjects.size_baskets,
        subjects.hour_sales,
        subjects.hour_exposure,
        subjects.weekday_sales,
        subjects.weekday_exposure,
    ):
        counts *= WEEKLY_MEMORY


def forget_levels(subjects: Subjects, row: int) -> None:
    subjects.week_sales[:, row] = 0
    subjects.week_exposure[:, row] = 0
    subjects.gap[row] = 0


def enter(subjects: Subjects, row: int, state: State) -> None:
    """Begin to gather the evidence for leaving this state."""
    subject = subjects.rows[row]
    subject["state"] = state
    subject["weeks_in_state"] = 0
    subject["score"] = 0
    subjects.learning[row] = state != State.FALLEN
    subjects.longest_gap[row] = np.inf if state == State.FALLEN else subject["longest_gap"]
    if state == State.FALLEN:
        _test_between(subject, subject["low_level"], FALLEN_FRACTION, RECOVERED_FRACTION, RECOVERY_EVIDENCE)
    elif state == State.SURGING:
        _test_between(subject, subject["high_level"], SURGE_FACTOR, 1, CALMING_EVIDENCE)
    else:
        _test_between(subject, subject["high_level"], 1, SURGE_FACTOR, subject["evidence_needed"])


def _test_between(subject: Array, level: float, present: float, other: float, threshold: float) -> None:
    """The log-likelihood ratio of two Poisson rates, which are these multiples of the level."""
    subject["per_sale"] = math.log(other / present)
    subject["per_exposure"] = (present - other) * level
    subject["threshold"] = threshold


def _fit_sizes(subjects: Subjects, new_sizes: Int64s) -> Array:
    """Weigh a basket by the evidence that it gives when it lacks the subject. Returns that for each expected sale.

    An empty shelf makes a basket one item smaller, so a sale counts for the size of the rest of its basket. Where the
    subject is bought alone there is no basket at all, so such sales are spread over all sizes.
    """
    baskets = subjects.size_baskets + (new_sizes[:, None] / max(new_sizes.sum(), 1) + _TINY).astype(np.float32)
    lines = baskets * _ITEMS_BY_CLASS
    sales = subjects.size_sales + _PRIOR_SALES * lines / lines.sum(axis=0)
    all_baskets = baskets.sum(axis=0)
    all_sales = sales.sum(axis=0)
    odds_alone = sales[0] / np.maximum(all_baskets - all_sales, all_baskets / 4)
    evidence = np.log1p(np.minimum(sales / np.maximum(baskets - sales, baskets / 4), 4)) + np.log1p(odds_alone)
    mean_evidence = (evidence[1:] * baskets[1:]).sum(axis=0) / all_baskets + _TINY
    subjects.size_weight[1:] = evidence[1:] / mean_evidence
    per_sale: Array = np.clip(mean_evidence * all_baskets / all_sales, 1, 2)
    return per_sale


def _steadiness(sales: Array, expected: Array) -> Array:
    """The shape of the gamma distribution of a subject's true levels. It is huge unless they differ beyond chance."""
    is_seen = expected >= 0.5
    freedom = np.maximum(is_seen.sum(axis=0) - 1, 1).astype(np.float32)
    chi_square = (is_seen * (sales - expected) ** 2 / (expected + _TINY)).sum(axis=0)
    is_varied = chi_square > freedom + 3 * np.sqrt(2 * freedom)
    shape: Array = np.where(is_varied, (sales.sum(axis=0) + 1) / np.maximum(chi_square - freedom, 1), 1e6)
    return shape


def _relative_levels(sales: Array, exposure: Array) -> Array:
    """Each hour's or weekday's level over the average, drawn towards 1 as far as chance explains the difference."""
    expected = exposure * (sales.sum(axis=0) / (exposure.sum(axis=0) + _TINY))
    shape = _steadiness(sales, expected)
    levels = (sales + shape) / (expected + shape)
    relative: Array = levels * ((exposure.sum(axis=0) + _TINY) / ((levels * exposure).sum(axis=0) + _TINY))
    return relative


def _fit_levels(subjects: Subjects, evidence_per_sale: Array) -> None:
    """A fall must be out of the question in the worst of the last weeks, and a surge in the best.

    So a promotion's end is no fall, and a product whose sales come and go needs more evidence than a steady one.
    """
    rows = subjects.rows
    sales = _whole_weeks(subjects.week_sales)
    exposure = _whole_weeks(subjects.week_exposure)
    all_sales = sales.sum(axis=0)
    level = (all_sales + _TINY) / (exposure.sum(axis=0) + 1)
    prior = np.minimum(_steadiness(sales, exposure * level), all_sales - sales + _TINY)
    shape = sales + prior  # of each week's level, as a gamma distribution
    scale = 1 / (exposure + prior / level)
    is_telling = exposure >= exposure.max(axis=0) / 4
    levels = shape * scale

    is_judged = (rows["is_ready"] > 0) & (all_sales >= FEWEST_SALES)
    evidence = _evidence_needed(level, is_judged, rows["is_chosen"] > 0)
    # Under such a level, a gap of g has the chance (1 + g * scale) ** -shape.
    gaps = np.expm1(np.minimum(evidence / shape, 50)) / (scale * evidence_per_sale)
    rows["evidence_needed"] = np.where(is_judged, evidence, np.inf)
    rows["longest_gap"] = np.where(is_judged, (gaps * is_telling).max(axis=0), np.inf)
    subjects.longest_gap[:] = np.where(rows["state"] == State.FALLEN, np.inf, rows["longest_gap"])

    is_usual = rows["state"] == State.USUAL  # the others keep the levels that they had when they changed
    in_order = np.sort(np.where(is_telling, levels, np.inf), axis=0)
    high_level = ((levels + 2 * np.sqrt(shape) * scale) * is_telling).max(axis=0)
    fitted = {
        "low_level": in_order[0],
        "usual_level": in_order[(is_telling.sum(axis=0) - 1) // 2, np.arange(len(rows))],
        "high_level": high_level,
        "per_sale": math.log(SURGE_FACTOR) * is_judged,
        "per_exposure": (1 - SURGE_FACTOR) * high_level,
        "threshold": rows["evidence_needed"],
    }
    for name, values in fitted.items():
        np.copyto(rows[name], values, where=is_usual)


def _whole_weeks(weeks: Array) -> Array:
    """The present week has only begun, so it counts as a part of the last."""
    whole = weeks[1:].astype(np.float64)
    whole[0] += weeks[0]
    return whole


def _evidence_needed(level: Array, is_judged: Array, is_chosen: Array) -> Array:
    """Each sale begins a gap, which raises a false alert with the chance exp(-evidence). Share out what is allowed."""
    weight = np.minimum(level, FULL_SHARE)
    chance = FALSE_FALLS * weight / max((level * weight)[is_judged].sum(), FULL_SHARE**2)
    chance += is_chosen * FALSE_FALLS_OF_CHOSEN / level
    evidence: Array = -np.log(np.minimum(chance, 1e-3))
    return evidence
