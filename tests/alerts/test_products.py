"""Falls and surges that are planted, and ordinary changes that must raise nothing."""

from random import Random

import pytest

from basketd.analysis.alerts import popularity
from basketd.analysis.alerts.detector import Detector
from basketd.analysis.alerts.findings import Outcome
from basketd.sales.money import UNIT
from basketd_store import records
from tests.alerts import naive
from tests.alerts.shops import DAY, PRICE, SHARES, START, batches_of, causes_in, shop


def during(first_day, last_day, **shares):
    return lambda sale: shares if first_day <= sale.day <= last_day else {}


def subjects(causes):
    return [tuple(cause.lead.subject) for cause in causes]


@pytest.mark.parametrize("dated", [True, False])
def test_an_empty_shelf_is_one_alert_that_says_what_was_missed_and_closes(dated):
    sales = shop(26, during(21, 23, sauce=0))
    (cause,) = causes_in(sales, dated=dated)

    assert subjects([cause]) == [("fall", ("sauce",), None, None)]
    assert cause.lead.outcome == Outcome.RECOVERED
    assert cause.lead.expected - cause.lead.seen == pytest.approx(3 * 360 * 0.14, rel=0.15)
    assert cause.lead.money == pytest.approx(3 * 360 * 0.14 * PRICE * UNIT, rel=0.15)
    if dated:
        assert START + 20 * DAY < cause.lead.since < START + 21 * DAY < cause.opened
        assert 0.14 * sum(START + 21 * DAY < sale.time <= cause.opened for sale in sales) < 20


def test_a_promotion_is_a_surge_and_its_end_is_no_fall():
    (cause,) = causes_in(shop(45, during(14, 30, jam=0.3)))

    assert (*subjects([cause]), cause.lead.outcome) == (("surge", ("jam",), None, None), Outcome.RECOVERED)
    assert cause.opened < START + 15 * DAY


@pytest.mark.parametrize(
    "habits",
    [
        lambda sale: None if 16 <= sale.day <= 19 or (sale.day == 22 and sale.hour < 17) else {},
        lambda sale: {"croissant": 0.4 * (sale.hour < 11)},
        lambda sale: {"fish": 0.5 * (sale.day % 7 == 4), "sandwich": 0.3 * (sale.day % 7 < 5)},
        during(17, 27, card=0.1),
    ],
    ids=["closed days", "mornings", "weekdays", "a short season"],
)
def test_a_shop_s_own_habits_raise_nothing(habits):
    assert causes_in(shop(60, habits, hourly=20)) == []


def test_days_of_small_baskets_are_no_fall_for_what_goes_in_large_ones():
    chance = Random(0)

    def habits(sale):
        is_weekly_shop = chance.random() < 0.2 and not 20 <= sale.day <= 22
        return (
            {tuple(f"other {chance.randrange(5000)}" for _ in range(15)): 1, "potatoes": 0.5} if is_weekly_shop else {}
        )

    assert causes_in(shop(25, habits)) == []


def test_a_product_s_bundles_fall_with_it_in_one_alert():
    def habits(sale):
        meals = {("pasta", "sauce"): 0.1, ("mince", "sauce"): 0.1}
        return meals if sale.day < 25 else {"pasta": 0.1, "mince": 0.1, "sauce": 0}

    assert subjects(causes_in(shop(28, habits))) == [("fall", ("sauce",), None, None)]


def test_a_bundle_falls_when_its_items_go_on_selling_apart():
    def habits(sale):
        return {("crisps", "dip"): 0.05, "crisps": 0.02} if sale.day < 25 else {"crisps": 0.07, "dip": 0.05}

    assert subjects(causes_in(shop(29, habits, seed=1))) == [("fall", ("crisps", "dip"), None, None)]


def test_the_operator_s_set_is_watched_though_it_is_no_bundle():
    sales = [
        sale._replace(items=tuple(set(sale.items) - {"eggs"})) if sale.day >= 14 and "bread" in sale.items else sale
        for sale in shop(17)
    ]
    detector = Detector()
    detector.choose((("bread", "eggs"),))

    assert causes_in(sales) == []
    assert subjects(causes_in(sales, detector=detector)) == [("fall", ("bread", "eggs"), None, None)]


def test_a_product_that_is_gone_for_good_stops_being_news():
    (cause,) = causes_in(shop(70, during(15, 99, sauce=0), hourly=10))

    assert cause.lead.outcome == Outcome.BECAME_USUAL


def test_new_codes_for_everything_make_a_flood_and_not_an_alert_each():
    sales = shop(20, lambda sale: {f"{'old' if sale.day < 17 else 'new'} {n}": 0.06 for n in range(30)})
    causes = causes_in(sales)

    assert [cause.is_flood for cause in causes] == [False] * 5 + [True]
    assert sum(len(cause.findings) for cause in causes) == 30


@pytest.mark.parametrize("by_store", [False, True], ids=["mixed", "a file for each store"])
@pytest.mark.parametrize("empty", ["B", "ABC"])
def test_a_chain_has_one_alert_for_one_store_s_shelf_or_for_all(empty, by_store):
    def habits(sale):
        return {"sauce": 0.14 * (sale.day < 20 or sale.store not in empty), "haggis": 0.3 * (sale.store == "A")}

    sales = shop(23, habits, stores="ABC", hourly=60)
    files = [[sale for sale in sales if (sale.day, sale.store) == (day, store)] for day in range(23) for store in "ABC"]
    (cause,) = causes_in(*files) if by_store else causes_in(sales)

    assert cause.lead.subject.items == ("sauce",)
    assert {finding.subject.store for finding in cause.findings} - {None} == set(empty)


def test_old_sales_raise_nothing_and_a_wrong_date_does_not_make_all_sales_old():
    sales = shop(26, during(24, 25, sauce=0))
    usual = [sale for sale in sales if sale.day < 24]
    last_year = [sale._replace(time=sale.time - 365 * DAY) for sale in sales]

    assert causes_in(usual, last_year) == []
    for days_ahead in ([9], [3650, 3655, 9000]):
        wrong = [usual[-1]._replace(time=usual[-1].time + days * DAY) for days in days_ahead]
        assert subjects(causes_in(usual, wrong, sales[len(usual) :])) == [("fall", ("sauce",), None, None)]


def test_a_first_file_from_the_future_does_not_make_all_sales_old():
    sales = shop(35, during(33, 34, sauce=0))
    detector = Detector()
    detector.add(batches_of([sale._replace(time=sale.time + 3650 * DAY) for sale in sales[:50]], arrival=START))
    detector.add(batches_of(sales, arrival=sales[-1].time))

    assert subjects(detector.open_causes()) == [("fall", ("sauce",), None, None)]


def eventful(sale):
    if sale.till == "2" and sale.store == "B" and 17 <= sale.day <= 19:
        return None
    shares = {"croissant": 0.3 * (sale.hour < 12), ("crisps", "dip"): 0.05}
    return shares | during(18, 20, sauce=0)(sale) | during(15, 17, tea=0.4)(sale) | during(22, 23, milk=0.01)(sale)


def test_findings_do_not_depend_on_how_sales_are_cut_or_on_restarts(monkeypatch):
    sales = shop(25, eventful, stores="AB", tills="12")
    whole = causes_in(sales)
    monkeypatch.setattr(popularity, "SPARE_CODES", 100)
    chance = Random(1)
    detector = Detector()
    ended = []
    start = 0
    while start < len(sales):
        size = chance.choice([1, 7, 100, 600])
        ended += [each.cause for each in detector.add(batches_of(sales[start : start + size])) if each.cause.is_over]
        start += size
        if chance.random() < 0.3:
            detector = Detector.restored(records.decode(records.encode(detector.export())))

    def figures(causes):
        found = sorted((finding for cause in causes for finding in cause.findings), key=lambda each: each.since)
        return [(each.subject, each.since, each.until, each.seen, round(each.expected)) for each in found]

    assert {cause.lead.subject.kind for cause in whole} == {"fall", "surge", "silent_till"}
    assert figures(ended + detector.open_causes()) == figures(whole)


@pytest.mark.parametrize("seed", range(4))
def test_the_detector_finds_what_its_definition_does_at_the_same_basket(seed):
    def habits(sale):
        shares = {"croissant": 0.3 * (sale.hour < 12), "fish": 0.4 if sale.day % 7 == 4 else 0.02}
        shares |= during(12, 14, tea=0.4)(sale) | during(24, 27, tea=0)(sale)
        return shares | during(18, 20, sauce=0, croissant=0)(sale) | during(22, 23, milk=0.01)(sale)

    names = [*SHARES, "croissant", "fish"]
    sales = [
        sale._replace(items=tuple(item if item in names else f"{item} {n}" for item in sale.items))
        for n, sale in enumerate(shop(30, habits, seed=seed))
    ]
    found = [
        (cause.lead.until, *cause.lead.subject.items, cause.lead.subject.kind, "ends" if cause.is_over else "begins")
        for _, _, cause in Detector().add(batches_of(sales))
    ]

    assert len(found) >= 8
    assert found == naive.findings(sales, names)
