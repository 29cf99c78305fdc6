"""Stores and tills that fall silent, and those whose pauses are their rhythm."""

import pytest

from basketd.analysis.alerts.arrivals import Arrivals
from basketd.analysis.alerts.findings import Outcome
from tests.alerts.shops import DAY, HOUR, START, causes_in, shop


def test_a_dead_till_is_one_alert_and_what_only_it_sells_is_none():
    def habits(sale):
        return None if sale.till == "3" and 16 <= sale.day <= 17 else {"fuel": 0.9 * (sale.till == "3")}

    (cause,) = causes_in(shop(20, habits, tills="123"))

    assert tuple(cause.lead.subject) == ("silent_till", (), None, "3")
    assert START + 16 * DAY < cause.opened < START + 16 * DAY + 13 * HOUR
    assert (cause.lead.outcome, cause.lead.expected) == (Outcome.RECOVERED, pytest.approx(240, rel=0.5))


@pytest.mark.parametrize("nightly", [False, True])
def test_a_silent_store_is_one_alert_and_its_tills_are_none(nightly):
    sales = shop(27, lambda sale: None if sale.store == "B" and sale.day >= 23 else {}, stores="ABC", tills="12")
    files = [[sale for sale in sales if (sale.day, sale.store) == (day, store)] for day in range(27) for store in "ABC"]
    causes = causes_in(*filter(None, files)) if nightly else causes_in(sales)

    assert [tuple(cause.lead.subject) for cause in causes] == [("silent_store", (), "B", None)]


@pytest.mark.parametrize(
    "is_closed",
    [
        lambda sale: sale.till == "2" and sale.day % 7 != 5,
        lambda sale: sale.till == "2" and sale.hour >= 12,
        lambda sale: sale.store == "B" and sale.day % 7 == 6,
        lambda sale: 20 <= sale.day <= 23,
    ],
    ids=["a Saturday till", "a morning till", "a store that shuts on Sundays", "holidays for all"],
)
def test_a_rhythm_is_no_silence(is_closed):
    assert causes_in(shop(35, lambda sale: None if is_closed(sale) else {}, stores="AB", tills="12")) == []


def test_each_till_s_nightly_file_counts_though_another_came_first():
    sales = shop(25, lambda sale: None if sale.till == "1" and sale.day >= 21 else {}, tills="123")
    files = [[sale for sale in sales if (sale.day, sale.till) == (day, till)] for day in range(25) for till in "312"]

    assert [cause.lead.subject.till for cause in causes_in(*filter(None, files))] == ["1"]


def test_a_till_that_was_removed_stops_being_news():
    (cause,) = causes_in(shop(60, lambda sale: None if sale.till == "2" and sale.day > 12 else {}, tills="12"))

    assert cause.lead.outcome == Outcome.BECAME_USUAL


def live_feed(until):
    """A delivery every ten minutes from 8 to 20, except on Sundays."""
    arrivals = Arrivals()
    for time in range(0, until + 1, 600):
        if 8 <= time % DAY // HOUR < 20 and time // DAY % 7 != 6:
            arrivals.add(START + time, 5, 50)
    return arrivals


@pytest.mark.parametrize(
    ("last", "quiet_at", "silent_at"),
    [
        (22 * DAY + 11 * HOUR, 22 * DAY + 12 * HOUR, 22 * DAY + 13 * HOUR),
        (22 * DAY + 20 * HOUR, 23 * DAY + 9 * HOUR, 23 * DAY + 15 * HOUR),
        (26 * DAY + 20 * HOUR, 28 * DAY + 9 * HOUR, 28 * DAY + 15 * HOUR),
    ],
    ids=["by day", "overnight", "over a Sunday"],
)
def test_deliveries_are_missed_by_their_own_rhythm(last, quiet_at, silent_at):
    arrivals = live_feed(last)

    assert arrivals.silence(START + quiet_at) is None
    assert arrivals.silence(START + silent_at).expected >= 50


def test_one_backfill_sets_no_rhythm():
    assert live_feed(2 * DAY).silence(START + 99 * DAY) is None
