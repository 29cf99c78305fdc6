"""Each query against the definitions, on random streams, settings, filters and pages."""

import json
import math
import random
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from basketd.analysis.ndi import pairs
from basketd.output.text import dumps
from basketd.queries import changes
from basketd.queries.daemon_options import Changes
from basketd.queries.questions import History, Listing, Sales, Support, Top
from basketd.queries.support import supports
from basketd.sales.money import UNIT
from tests import naive
from tests.mining.streams import Feed
from tests.queries.shops import (
    BATCHES,
    ITEMS,
    PAGES,
    answer,
    assert_page,
    baskets,
    figures,
    filters,
    flat,
    mined,
    passes,
    quick,
)

SUPPORTS, THETAS = st.integers(1, 4), st.sampled_from([0, 0, 1, 3])
GOALS = st.fixed_dictionaries(
    {"min_utility": st.integers(1, 25), "min_baskets": st.integers(1, 3), "top_k": st.none() | st.integers(1, 8)}
)


def lift(baskets, itemset):
    expected = math.prod(Fraction(naive.support(baskets, [item]), len(baskets)) for item in itemset)
    return Fraction(naive.support(baskets, itemset), len(baskets)) / expected


def owed_to_one(baskets, itemset):
    utility = naive.utility(baskets, itemset)
    return utility > 0 and any(2 * naive.utility([basket], itemset) > utility for basket in baskets)


def close(value):
    return pytest.approx(float(value), rel=1e-5)


def document_of(change, snapshot, **options):
    return json.loads(dumps(changes.narrowed(change, snapshot.catalog, Changes.parse(options))))


def by_sort(baskets, sort):
    keys = {"utility": lambda _: 0, "support": lambda row: -row[1], "size": lambda row: len(row[0])}
    return keys.get(sort, lambda row: -lift(baskets, row[0]))


@quick
@given(
    BATCHES, GOALS, st.booleans(), st.sampled_from(["utility", "utility", "support", "lift", "size"]), PAGES, st.data()
)
def test_top_filters_before_the_cut(batches, goal, expand, sort, page, data):
    sieve, window = data.draw(filters(batches)), flat(batches[-2:])
    lowest, cut, kept = goal["min_utility"], goal["top_k"], naive.high_utility(window, **goal)
    if expand:
        lowest, cut = kept[-1][2] if len(kept) == cut else lowest, None
    every = naive.high_utility(window, lowest, goal["min_baskets"], closed=not expand)
    passing = [row for row in every if passes(row[0], **sieve)]

    document = answer(mined(batches, window=2, **goal), Top, expand=expand, sort=sort, **sieve, **page)

    rows = document["itemsets"]
    assert_page(document, figures(rows, "support", "utility"), sorted(passing[:cut], key=by_sort(window, sort)), **page)
    assert [float(row["lift"]) for row in rows] == [close(lift(window, row["items"])) for row in rows]
    assert [row["one_basket"] for row in rows] == [owed_to_one(window, row["items"]) for row in rows]
    assert rows or document["notes"] or page["limit"] == 0
    mostly_single = 2 * sum(len(row["items"]) > 1 for row in rows) < len(rows)
    assert ("combinations" in document) == (mostly_single and page["limit"] != "all" and sieve["max_size"] != 1)
    if "combinations" in document:
        best = [row for row in passing if len(row[0]) > 1][:cut][: page["limit"]]
        assert figures(document["combinations"], "support", "utility") == best


@quick
@given(st.lists(baskets(lowest=0), min_size=1, max_size=30), GOALS, st.integers(1, 6), st.data())
def test_expanding_without_losses(window, goal, limit, data):
    sieve = data.draw(filters([window])) | data.draw(st.sampled_from([{"without": [], "max_size": None}, {}]))
    kept = naive.high_utility(window, **goal)
    lowest = kept[-1][2] if len(kept) == goal["top_k"] else goal["min_utility"]

    document = answer(mined([window], **goal), Top, expand=True, limit=limit, **sieve)

    expected = naive.high_utility(window, lowest, goal["min_baskets"], closed=False)
    expected = [row for row in expected if passes(row[0], **sieve)]
    assert_page(document, figures(document["itemsets"], "support", "utility"), expected, limit, 0)


@quick
@given(BATCHES, SUPPORTS, THETAS, st.sampled_from(["ndis", "dis", "ifs", "ifs"]), PAGES, st.data())
def test_borders_are_listed_in_order(batches, min_support, theta, name, page, data):
    sieve, sort = data.draw(filters(batches)), data.draw(st.sampled_from(["support", "lift", "size"]))
    rows = [row for row in naive.borders(flat(batches), min_support, theta)[name].items() if passes(row[0], **sieve)]
    expected = sorted(sorted(rows, key=lambda row: (-row[1], row[0])), key=by_sort(flat(batches), sort))
    snapshot = mined(batches, min_support=min_support, theta=theta)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pairs, "PAIRS_AT_ONCE", 2)
        document = answer(snapshot, Listing, set=name, sort=sort, **sieve, **page)

    assert_page(document, figures(document["itemsets"], "support"), expected, **page)
    assert rows or document["notes"]


@quick
@given(BATCHES, st.sampled_from([None, "off"]))
def test_every_support_in_one_call(batches, min_utility):
    history, window, asked = flat(batches[-3:]), flat(batches[-2:]), naive.subsets_of(ITEMS + "z", 1)

    rows = supports(mined(batches, window=2, horizon=3, min_utility=min_utility), asked).document()["itemsets"]

    assert figures(rows, "support", "window_support", "utility", "one_basket") == [
        (s, naive.support(history, s), naive.support(window, s), naive.utility(window, s), owed_to_one(window, s))
        for s in asked
    ]
    assert all(row["unknown"] for row in rows if "z" in row["items"])


@quick
@given(BATCHES, SUPPORTS, THETAS, GOALS, st.data())
def test_support_explains_itself(batches, min_support, theta, goal, data):
    history, window = flat(batches), flat(batches[-2:])
    itemset = tuple(sorted(data.draw(st.sets(st.sampled_from(sorted(set().union(*history))), min_size=1))))
    border_of = {each: name for name, members in naive.borders(history, min_support, theta).items() for each in members}
    cover = [basket for basket in window if set(itemset) <= set(basket)]
    snapshot = mined(batches, window=2, min_support=min_support, theta=theta, **goal)

    document = answer(snapshot, Support, item=itemset[::-1], explain=True, baskets=True, all=True)

    assert (document["support"], document["window_support"]) == (naive.support(history, itemset), len(cover))
    earned = sorted((naive.utility([basket], itemset) for basket in cover), reverse=True)
    assert [row["utility"] for row in document["baskets"]] == earned
    listed = [dict(zip(row["items"], row["utilities"], strict=True)) for row in document["baskets"]]
    assert sorted(sorted(basket.items()) for basket in listed) == sorted(sorted(basket.items()) for basket in cover)
    borders, chui, closure, shares = document["explanation"].values()
    assert borders["border"] == border_of.get(itemset)
    if not borders["border"]:
        subset = tuple(borders["ruled_out_by"]["items"])
        assert set(subset) < set(itemset) and borders["ruled_out_by"]["border"] == border_of[subset] != "ndis"
    assert tuple(rule["value"] for rule in borders["bounds"].values()) == naive.bounds(history, itemset)
    for rule in borders["bounds"].values():
        assert rule["value"] == sum(term["sign"] * naive.support(history, term["items"]) for term in rule["terms"])
    assert chui["listed"] == (itemset in [row[0] for row in naive.high_utility(window, **goal)])
    assert (closure and closure["items"]) == (sorted(set.intersection(*map(set, cover))) if cover else None)
    assert [share["utility"] for share in shares] == [sum(basket[item] for basket in cover) for item in itemset]


@quick
@given(BATCHES, st.integers(1, 4), st.integers(1, 4), PAGES, st.data())
def test_history_by_batch(batches, window, horizon, page, data):
    itemset = data.draw(st.sets(st.sampled_from(sorted(batches[-1][0])), min_size=1, max_size=2))
    expected = [
        (len(batches) - age, len(batch), naive.support(batch, itemset), naive.utility(batch, itemset))
        for age, batch in enumerate(batches[::-1][: max(window, horizon)])
    ]
    expected[window:] = [(*row[:-1], None) for row in expected[window:]]

    document = answer(mined(batches, window=window, horizon=horizon), History, item=list(itemset), **page)

    listed = [(row["seq"], row["baskets"], row["support"], row["utility"]) for row in document["periods"]]
    assert_page(document, listed, expected, **page)


@pytest.mark.parametrize("window", [1, 2])
def test_sales_and_history_count_neither_baskets_that_are_gone_nor_those_of_excluded_items_alone(window):
    feed = Feed(window=window, exclude="post").add([{"a": 1}, {"post": 1}, {"a": 1, "post": 1}])
    snapshot = feed.add([{"a": 1, "b": 1}, {"post": 1}], withdrawn=[(1, 2)]).mine()
    for document in (answer(snapshot, Sales), answer(snapshot, History, item=["a"])):
        assert [(row["baskets"], row["support"]) for row in document["periods"]] == [(1, 1), (1, 1)]


@quick
@given(BATCHES, st.integers(1, 6))
def test_replaying_the_changes_gives_the_results(batches, top_k):
    feed, old, held = (
        Feed(min_support="30%", top_k=top_k, min_baskets=1, window=2),
        None,
        {"ndis": set(), "chui": set()},
    )
    for seq, batch in enumerate(batches, 1):
        snapshot = feed.add([{item: UNIT * amount for item, amount in basket.items()} for basket in batch]).mine()
        history = flat(batches[:seq])
        now = {
            "ndis": set(naive.borders(history, math.ceil(Fraction(3, 10) * len(history)))["ndis"]),
            "chui": {row[0] for row in naive.high_utility(flat(batches[:seq][-2:]), top_k=top_k)},
        }

        change = changes.between(old, new := changes.members_of(snapshot))

        assert (change is None) == (now == held)
        for name in now if change else ():
            for move, expected in (("entered", now[name] - held[name]), ("left", held[name] - now[name])):
                listed = document_of(change, snapshot)[name][move]
                assert ({tuple(row["items"]) for row in listed["itemsets"]}, listed["count"]) == (
                    expected,
                    len(expected),
                )
        old, held = new, now


@quick
@given(BATCHES, st.sampled_from(["utility", "support", "size"]), PAGES, st.data())
def test_a_change_is_filtered_and_sorted_before_it_is_cut(batches, sort, page, data):
    sieve, snapshot = data.draw(filters(batches)), mined(batches, min_support=1, min_utility=1)
    expected = [row for row in naive.high_utility(flat(batches), 1) if passes(row[0], **sieve)]

    change = changes.between(None, changes.members_of(snapshot))

    options = {"sort": sort, "rows": page["limit"], "offset": page["offset"], **sieve}
    listed = document_of(change, snapshot, **options)["chui"]["entered"] if change else None
    if listed:
        rows = figures(listed["itemsets"], "support", "utility")
        assert_page(listed | {"total": listed["count"]}, rows, sorted(expected, key=by_sort((), sort)), **page)
    assert listed or not expected


def test_a_change_that_is_too_large_keeps_its_leading_sets(monkeypatch):
    monkeypatch.setattr(changes, "CHANGED_ITEMSETS", 2)
    snapshot = mined([[{"a": 1}, {"b": 3}, {"c": 2}]], min_utility=1)

    listed = document_of(changes.between(None, changes.members_of(snapshot)), snapshot)["chui"]["entered"]

    assert (listed["count"], listed["complete"], figures(listed["itemsets"])) == (3, False, [(("b",),), (("c",),)])


@pytest.mark.parametrize("sort", ["support", "lift", "size"])
@pytest.mark.parametrize("sieve", [{}, {"with_": "7"}, {"without": "3", "min_size": 2}, {"with_": ["7", "9"]}])
def test_the_first_rows_of_a_large_ifs_are_those_of_the_whole_list(monkeypatch, sort, sieve):
    monkeypatch.setattr(pairs, "PAIRS_AT_ONCE", 100)
    draw = random.Random(1).choices
    batch = [dict.fromkeys(map(str, draw(range(60), range(65, 5, -1), k=4)), 1) for _ in range(500)]
    snapshot, options = mined([batch], min_support=9), {"set": "ifs", "sort": sort, **sieve}

    page = answer(snapshot, Listing, limit=15, offset=2, **options)

    assert_page(page, page["itemsets"], answer(snapshot, Listing, all=True, **options)["itemsets"], 15, 2)
