"""Suggestions against their definition, their fallbacks, and the backtest."""

from random import Random
from statistics import mean

import pytest

import basketd
from basketd.errors import BadSetting
from tests.queries import naive_bundles as naive
from tests.queries.naive_bundles import Sale, answer, mined, shop

ERRANDS = [(0.04, [f"a{n}", f"b{n}"]) for n in range(10)]
MARGIN = 0.09


def suggested(miner, *items, **options):
    return [(row["item"], row["source"]) for row in answer(miner, "suggest", item=items, **options)["suggestions"]]


@pytest.mark.parametrize("seed", range(3))
def test_the_order_and_the_figures_are_their_definitions(seed):
    sales = shop(seed, days=20, errands=ERRANDS)
    miner = mined(sales)

    for sale in Random(seed).sample(sales, 8):
        scores = naive.suggestion_scores(sales, sale.lines)
        rows = answer(miner, "suggest", item=list(sale.lines))["suggestions"]
        rows = [row for row in rows if row["source"] == "products"]

        best = [score for _, score in scores.most_common(len(rows))]
        assert rows and [scores[row["item"]] for row in rows] == pytest.approx(best, 1e-4)
        for row in rows:
            pair = [row["because"], row["item"]]
            assert row["together"] == len(naive.holding(sales, pair))
            assert float(row["share"]) == pytest.approx(row["together"] / len(naive.holding(sales, pair[:1])), 1e-5)
            assert float(row["times_chance"]) == pytest.approx(row["together"] / naive.chance_of(sales, pair), 1e-5)


def test_it_falls_back_to_groups_and_then_to_best_sellers(tmp_path):
    (products := tmp_path / "products.csv").write_text("SKU,Aisle\na1,Pasta\nrare,Pasta\nunsold,Pasta\nb1,Sauce\n")
    miner = mined([*shop(1, errands=ERRANDS), Sale(27, {"rare": 2}), Sale(27, {"odd": 2})], products=products)

    assert suggested(miner, "a1")[0] == ("b1", "products")
    assert ("b1", "groups") in suggested(miner, "rare", limit=2)
    assert ("b1", "groups") in suggested(miner, "unsold", limit=2)
    assert suggested(miner, "odd", limit=2) == [("p000", "best_sellers"), ("p001", "best_sellers")]
    assert suggested(miner, "Pasta", level="Aisle")[0] == ("Sauce", "products")


def test_unknown_items_are_ignored_and_named():
    miner = mined(shop(1, errands=ERRANDS))

    assert suggested(miner, "A1", "no such thing", "40412") == suggested(miner, "a1")
    assert answer(miner, "suggest", item=["a1", "40412"])["unknown"] == ["40412"]
    assert len(suggested(miner, "a1", limit=1000)) == 169
    assert suggested(miner, "a1", limit=3, offset=2) == suggested(miner, "a1", all=True)[2:5]


def test_it_remembers_past_the_window_but_offers_nothing_that_has_stopped_selling():
    earlier = shop(2, days=40, errands=[(0.05, ["gin", "tonic"]), (0.05, ["gin", "withdrawn"])])
    lately = shop(3, first_day=40, days=35, errands=[(0.05, ["tonic"])])

    found = suggested(mined(earlier + lately, window="7d"), "gin")

    assert found[0] == ("tonic", "products") and "withdrawn" not in dict(found)


def test_the_backtest_learns_nothing_from_the_weeks_that_it_tries():
    steady = shop(4, days=84, baskets=4500, errands=ERRANDS)
    changed = shop(5, days=56, baskets=3000) + shop(6, first_day=56, errands=ERRANDS)

    results = [answer(mined(sales), "suggest", backtest=True)["backtest"] for sales in (steady, changed)]

    assert results[0]["hit_rate"] > results[0]["best_sellers_hit_rate"] + MARGIN
    assert results[1]["hit_rate"] < results[1]["best_sellers_hit_rate"] + MARGIN / 3
    assert results[0]["learnt_from"]["to"] < results[0]["held_out"]["from"]
    assert sum(results[0]["hits_by_source"].values()) == round(results[0]["hit_rate"] * results[0]["trials"])


def test_where_nothing_goes_with_anything_they_do_as_well_as_the_best_sellers():
    shops = [mined(shop(seed, days=84, baskets=2000, products=60, largest=3)) for seed in range(8)]

    results = [answer(miner, "suggest", backtest=True)["backtest"] for miner in shops]

    assert mean(result["hit_rate"] - result["best_sellers_hit_rate"] for result in results) > -0.01


def test_no_baskets():
    assert "No basket" in answer(basketd.Miner(), "suggest", item="tea")["notes"][0]
    with pytest.raises(BadSetting, match="nothing to test on"):
        basketd.Miner().suggest(backtest=True)
