"""One wrong time must not empty the window or the horizon, however the batches are added, restored or rebuilt."""

import copy
import random

import numpy as np
import pytest

from basketd.dataset.extent import Extents
from basketd.dataset.timeline import Oddity, stamps_by_delivery
from basketd.sales.baskets import NO_TIME, Baskets, Delivery
from basketd.sales.batching import cut, pack
from basketd.settings.mining import DAY, HOUR, Mining
from basketd.stream.stream import Stream

START = 20_000 * DAY + 10 * HOUR  # day 0 of these tests
YEARS_LATER = 5000
YEAR_2000 = -9000


class Shop:
    """Each delivery is a dict from a day, or None for no date, to a number of baskets."""

    def __init__(self, **settings):
        self.mining = Mining.parse({"min_support": "off", "min_utility": "off"} | settings)
        self.stream = Stream(self.mining)
        self.log = []

    def batches(self, days, today):
        times = np.repeat([NO_TIME if day is None else START + round(day * DAY) for day in days], list(days.values()))
        count = len(times)
        baskets = Baskets(["tea"], np.arange(count + 1), np.zeros(count, np.int32), np.ones(count, np.int64), times)
        first_seq = int(self.log[-1].table["seq"][-1]) + 1 if self.log else 1
        arrival = START + round(today * DAY)
        return cut(Delivery(baskets, "money"), self.mining, first_seq=first_seq, number=first_seq, arrival=arrival)

    def deliver(self, days, today=YEARS_LATER):
        """Returns the notes."""
        batches = self.batches(days, today)
        notes = self.stream.dataset.extents.timeline.notes_on(batches.table)
        self.log.append(batches)
        self.stream.add(batches)
        return " ".join(notes)

    def trade(self, days, baskets=10):
        for day in days:
            assert self.deliver({day: baskets}, today=day) == ""
        return self

    @property
    def window(self):
        return self.stream.mine().window.baskets

    @property
    def history(self):
        return self.stream.mine().history.baskets

    def restart(self):
        self.stream = Stream.restore(self.mining, copy.deepcopy(self.stream.export()), self.log)

    def rebuild(self, retracted=()):
        """With as short a log as the checkpoint allows."""
        saved = self.stream.export()
        seqs = {seq for batches in retracted for seq in batches.table["seq"].tolist()}
        self.log = [batches for batches in self.log if batches.table["seq"][0] not in seqs]
        logged = [batches for batches in self.log if batches.table["seq"][-1] >= saved.needs_from]
        first = int(logged[0].table["seq"][0])
        self.stream = Stream.rebuild(
            self.mining, saved.catalog, saved.segments, logged, logged_from=first, retracted=seqs
        )


@pytest.mark.parametrize("stray", [{YEARS_LATER: 1}, {YEARS_LATER: 40}, {None: 1}, {None: 900}, {900: 2, 2000: 2}])
def test_a_few_strays_in_an_archive_expire_nothing(stray):
    shop = Shop(window="28d", horizon="90d")
    notes = shop.deliver(dict.fromkeys(range(100), 30) | stray)
    strays = sum(stray.values())
    assert (shop.window, shop.history) == (28 * 30 + strays, 90 * 30 + strays)
    assert f"rests on {strays} basket" in notes


def test_a_stray_leaves_with_the_day_on_which_it_came():
    shop = Shop(window="3d").trade(range(3))
    shop.deliver({900: 1})
    assert shop.trade([3, 4]).window == 31
    assert shop.trade([5]).window == 30


def test_a_reopening_is_not_blamed_for_an_earlier_stray():
    shop = Shop(window="3d").trade(range(3))
    shop.deliver({900: 1})
    assert shop.deliver({90: 10}) == ""


def test_a_stray_in_every_file_is_never_believed():
    shop = Shop(window="3d")
    for day in range(150):
        shop.deliver({day: 20, YEARS_LATER: 1})
    assert shop.window == 3 * 21


def test_a_shop_that_reopens_is_believed_at_once():
    assert Shop(window="28d").trade(range(30)).trade([90], baskets=5).window == 5


def test_single_pushes_after_a_holiday_are_believed_from_the_fifth():
    shop = Shop(window="28d").trade(range(3))
    windows = []
    for _ in range(6):
        shop.deliver({90: 1}, today=90)
        windows.append(shop.window)
    assert windows == [31, 32, 33, 34, 5, 6]
    assert not shop.stream.mine().timeline.remarks
    assert shop.trade([117]).window == 16


def test_one_till_that_runs_ahead_of_the_others_is_never_believed():
    shop = Shop(window="28d").trade(range(3))
    for _ in range(20):
        shop.deliver({900: 1})
        shop.deliver({2: 1})
    assert shop.window == 70


def test_undated_baskets_make_a_long_step_only_by_going_on_into_another_day():
    shop = Shop(window="28d", horizon="90d").trade(range(3))
    for _ in range(3):
        assert "has no date" in shop.deliver({None: 100}, today=367)
    assert (shop.window, shop.history) == (330, 330)
    shop.deliver({None: 1}, today=368)
    assert (shop.window, shop.history) == (301, 301)


def test_a_clock_that_was_ahead_for_a_while_leaves_no_trace():
    shop = Shop(window="3d")
    for today in (0, 1, 2, 367, 3, 4, 5):
        shop.deliver({None: 10}, today=today)
    assert shop.window == 30


@pytest.mark.parametrize("days", [{22: 50}, {900: 50, 901: 50}, dict.fromkeys(range(3, 300), 1)])
def test_dates_past_a_good_clock_are_counted_and_expire_nothing(days):
    shop = Shop(window="7d").trade(range(3))
    assert "this machine's clock said" in shop.deliver(days, today=2)
    assert shop.window == 30 + sum(days.values())


@pytest.mark.parametrize("behind", [7, 20_000])
@pytest.mark.parametrize("at_once", [False, True])
def test_the_window_slides_while_the_clock_is_behind(behind, at_once):
    shop = Shop(window="3d")
    if at_once:
        shop.deliver(dict.fromkeys(range(20), 10), today=19 - behind)
    for day in () if at_once else range(20):
        shop.deliver({day: 10}, today=day - behind)
    assert shop.window == 30
    assert "this machine's clock said" in shop.deliver({None: 1}, today=19 - behind)
    assert shop.window == 31


def test_a_wrong_first_basket_does_not_keep_the_others_out():
    for first, today in (({900: 1}, 0), ({None: 1}, 900)):
        shop = Shop(window="3d", horizon="5d")
        shop.deliver(first, today=today)
        for day in range(3):
            shop.deliver({day: 10}, today=day)
        assert shop.history == 31


def test_a_till_in_the_year_2000_gets_a_note():
    shop = Shop(window="28d").trade(range(3))
    assert "Too old for the last 28d before 2024-10-06 10:00: 7 baskets" in shop.deliver({YEAR_2000: 7, 2: 9})
    assert Oddity.BEHIND in shop.stream.mine().timeline.remarks
    assert "7 baskets" in Shop(window="28d").deliver({YEAR_2000: 7, 2: 9})
    assert Shop(window="28d").deliver(dict.fromkeys(range(900), 5)) == ""


@pytest.mark.parametrize("wrong", [[900], [140], list(range(900, 930))])
def test_retracting_a_step_brings_back_window_and_history(wrong):
    shop = Shop(window="7d", horizon="90d").trade(range(120))
    shop.rebuild()
    for day in wrong:
        shop.deliver({day: 200})
    for day in range(120, 140):
        shop.deliver({day: 10})
        shop.restart()
    assert shop.window == 200 * min(len(wrong), 7) + (60 if wrong == [140] else 0)
    shop.rebuild(retracted=shop.log[-20 - len(wrong) : -20])
    assert (shop.window, shop.history, shop.stream.mine().baskets) == (70, 900, 1400)


@pytest.mark.parametrize("ahead", [5, 365])
def test_what_the_clock_alone_expired_is_kept_for_as_long_as_it_would_have_counted(ahead):
    shop = Shop(window="7d", horizon="30d")
    for today in range(40):
        shop.deliver({None: 10}, today=today)
    wrong_days = min(ahead, 30) + 5
    for today in range(40, 40 + wrong_days):
        shop.deliver({None: 10}, today=today + ahead)
        shop.restart()
    going_on = copy.copy(shop.stream.dataset.extents.timeline)
    shop.rebuild(retracted=shop.log[40:])
    assert (shop.window, shop.history) == (70, 300)
    for today in range(40 + wrong_days, 50 + wrong_days):
        going_on.advance(next(stamps_by_delivery(shop.batches({None: 10}, today=today + ahead).table)))
    assert going_on.present - going_on.settled == 7 * DAY


def test_what_has_expired_is_let_go_after_seven_more_days():
    shop = Shop(window="3d", horizon="5d").trade(range(50))
    saved = shop.stream.export()
    assert saved.needs_from == 50 - 3 - 7 + 1
    for day in range(50, 70):
        shop.trade([day]).stream.mine()
    segments = shop.stream.export().segments.values()
    assert sum(int(segment["table"]["baskets"].sum()) for segment in segments) == 10 * (5 + 7)


@pytest.mark.parametrize("seed", range(30))
def test_restarts_rebuilds_and_shared_searches_change_nothing(seed):
    chance = random.Random(seed)
    spans = {"window": chance.choice(["3d", "30h", "4d,60baskets"]), "horizon": chance.choice(["all", "9d", "20"])}
    plain, troubled = Shop(**spans), Shop(**spans)
    today = 0
    for _ in range(40):
        today += chance.choice([0, 0, 0.3, 1, 1, 1, 15])
        days = {today: chance.choice([1, 1, 20])} if chance.random() < 0.8 else {}
        if not days or chance.random() < 0.2:
            days[chance.choice([None, YEAR_2000, today + 5, today + 900, today - 1])] = chance.choice([1, 8])
        clock = today + chance.choice([0] * 10 + [365, -7, -20_000])
        assert plain.deliver(days, clock) == troubled.deliver(days, clock)
        if chance.random() < 0.3:
            troubled.restart()

    def held(snapshot):
        return snapshot.window.table["seq"].tolist(), snapshot.history.table["seq"].tolist(), snapshot.timeline.export()

    rebuilt = Stream.rebuild(plain.mining, None, {}, [pack(plain.log)], logged_from=1)
    assert held(troubled.stream.mine()) == held(plain.stream.mine()) == held(rebuilt.mine())
    expected = held(plain.stream.mine())[:2]
    troubled.rebuild()
    assert held(troubled.stream.mine())[:2] == expected


def test_a_batch_without_baskets_takes_no_place_and_moves_no_time():
    shop = Shop(window="1")
    extents = Extents(shop.mining)
    table = shop.batches({0: 1}, today=0).table
    extents.admit(table)
    table["baskets"] = 0
    assert extents.admit(table).window == []
