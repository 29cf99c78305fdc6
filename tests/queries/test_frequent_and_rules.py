"""Frequent, closed and maximal sets, and rules, against the definitions."""

import random
import threading
from collections import Counter
from dataclasses import replace
from fractions import Fraction
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

import basketd
from basketd.analysis.frequent import rules, search
from basketd.analysis.ndi import Borders, NdiMiner
from basketd.dataset.history import Segment
from basketd.errors import Cancelled
from basketd.numeric import threads
from basketd.numeric.budget import Budget
from basketd.queries.asking import ask
from basketd.queries.parts import frequent_lists
from basketd.queries.questions import Listing, Rules
from basketd.settings.mining import Mining
from tests import naive
from tests.queries.shops import BATCHES, ITEMS, PAGES, answer, assert_page, figures, filters, flat, mined, passes
from tests.queries.test_against_naive import SUPPORTS, THETAS, by_sort, close
from tests.seeded import seeded

KINDS = st.sampled_from(["", "closed", "maximal"])
thorough = seeded(300)


def options_for(kind):
    return {"set": "frequent", "closed": kind == "closed", "maximal": kind == "maximal"}


def of_kind(frequent, kind):
    extended = {
        subset
        for itemset, support in frequent.items()
        for subset in combinations(itemset, len(itemset) - 1)
        if kind == "maximal" or (kind == "closed" and frequent.get(subset) == support)
    }
    return {itemset: support for itemset, support in frequent.items() if itemset not in extended}


@thorough
@given(BATCHES, SUPPORTS, THETAS, KINDS, st.booleans(), PAGES, st.data())
def test_frequent_closed_and_maximal_sets(batches, min_support, theta, kind, with_borders, page, data):
    sieve, sort = data.draw(filters(batches)), data.draw(st.sampled_from([None, None, "support", "lift", "size"]))
    wanted = of_kind(naive.frequent(flat(batches), min_support), kind)
    rows = sorted(row for row in wanted.items() if passes(row[0], **sieve))
    rows = sorted(sorted(rows, key=lambda row: -row[1] if sort else 0), key=by_sort(flat(batches), sort or "size"))
    snapshot = mined(batches, min_support=min_support, theta=theta)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "FIRST_ROWS", 1)
        snapshot = snapshot if with_borders else snapshot.unmined()
        document = answer(snapshot, Listing, sort=sort, **options_for(kind), **sieve, **page)

    assert_page(document, figures(document["itemsets"], "support"), rows, **page)


@thorough
@given(BATCHES, SUPPORTS, THETAS, KINDS, st.sampled_from([0, 100, 400]), PAGES, st.data())
def test_sets_too_many_to_order_come_in_a_fixed_order(batches, min_support, theta, kind, room, page, data):
    options = options_for(kind) | data.draw(filters(batches))
    snapshot = mined(batches, min_support=min_support, theta=theta)
    ordered = figures(answer(snapshot, Listing, all=True, **options)["itemsets"], "support")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(frequent_lists, "ORDERED_BYTES", room)
        every = figures(answer(snapshot, Listing, all=True, **options)["itemsets"], "support")
        patch.setattr(search, "FIRST_ROWS", 1)
        backwards = mined([flat(batches)[::-1]], min_support=min_support).unmined()
        document = answer(backwards, Listing, **options, **page)

    assert sorted(every) == sorted(ordered)
    assert_page(document, figures(document["itemsets"], "support"), every, **page)


@pytest.fixture(scope="module")
def long_tailed():
    """Enough baskets for two segments and for rare items without bitmaps. Some customers repeat their order."""
    chance = random.Random(3)
    items, weights = [f"i{n}" for n in range(400)], [1 / (n + 1) for n in range(400)]
    baskets = [set(chance.choices(items, weights, k=chance.randint(1, 4))) for _ in range(70_000)]
    for _ in range(8):
        order = chance.sample(items, 6)
        baskets += [set(order[: chance.randint(4, 6)]) for _ in range(30)]
    chance.shuffle(baskets)
    counts = Counter(subset for basket in baskets for subset in naive.subsets_of(basket, 1))
    snapshot = mined([[dict.fromkeys(basket, 1) for basket in baskets]], min_support=8, min_utility="off")
    return snapshot, {itemset: support for itemset, support in counts.items() if support >= 8}


@pytest.mark.parametrize("kind", ["", "closed", "maximal"])
@pytest.mark.parametrize("sieve", [{}, {"with_": ["i0"]}, {"without": ["i1"], "min_size": 2, "max_size": 3}])
def test_a_long_tailed_shop_on_several_threads(long_tailed, monkeypatch, kind, sieve):
    snapshot, frequent = long_tailed
    monkeypatch.setattr(threads, "CORES", 3)
    everything = {"with_": [], "without": [], "min_size": 1, "max_size": None}
    expected = {row for row in of_kind(frequent, kind).items() if passes(row[0], **everything | sieve)}

    for seen in (snapshot, snapshot.unmined()):
        listed = figures(answer(seen, Listing, all=True, **options_for(kind), **sieve)["itemsets"], "support")
        assert len(listed) == len(expected) and set(listed) == expected


@pytest.mark.parametrize("question", [Rules(), *(Listing(**options_for(kind)) for kind in ("", "closed", "maximal"))])
def test_no_basket_is_read_while_dis_is_empty(monkeypatch, question):
    snapshot = mined([[dict.fromkeys(subset, 1) for subset in naive.subsets_of("abcd", 1)] * 2], min_support=3)
    monkeypatch.delattr(Segment, "crossed")
    monkeypatch.delattr(Segment, "count")

    assert snapshot.borders.counts["dis"] == 0
    assert ask(snapshot, question).document()["seq"] == 1


def test_a_file_s_frequent_sets_need_no_borders(monkeypatch):
    monkeypatch.delattr(NdiMiner, "mine")

    table = basketd.mine([["a", "b"], ["a", "b"], ["a"]], min_support="60%").itemsets("frequent", closed=True)

    assert figures(table.to_pylist(), "support") == [(("a",), 3), (("a", "b"), 2)]


def test_an_endless_search_can_be_cancelled():
    """Each basket lacks one item, so that all 2^40 sets are closed."""
    items = [f"i{n:02}" for n in range(40)]
    baskets = [{item: 1 for item in items if item != lacking} for lacking in items]
    snapshot = mined([baskets], min_support=40, min_utility="off")
    snapshot = replace(snapshot, mining=Mining.parse({"min_support": 1})).unmined()
    budget = Budget()
    threading.Timer(0.05, budget.cancel).start()

    with pytest.raises(Cancelled):
        ask(snapshot, Listing(set="frequent", closed=True, sort="lift"), budget)


def naive_rules(baskets, min_support, redundant, max_then=1):
    known = naive.frequent(baskets, min_support) | {(): len(baskets)}

    def confidence(conditions, then):
        return Fraction(known[tuple(sorted(conditions + then))], known[conditions])

    for itemset, support in known.items():
        for then in (subset for subset in naive.subsets_of(itemset, 1)[:-1] if len(subset) <= max_then):
            conditions = tuple(item for item in itemset if item not in then)
            share, base = confidence(conditions, then), confidence((), then)
            if redundant or all(confidence(fewer, then) < share for fewer in naive.subsets_of(conditions)[:-1]):
                leverage = Fraction(known[conditions], len(baskets)) * (share - base)
                measures = {"support": support, "confidence": share, "lift": share / base, "leverage": leverage}
                yield {"if": list(conditions), "then": list(then), **measures}


@thorough
@given(BATCHES, SUPPORTS, THETAS, st.booleans(), st.sampled_from([1, 1, 2, 9]), PAGES, st.data())
def test_rules(batches, min_support, theta, redundant, max_then, page, data):
    sieve = data.draw(filters(batches) | st.just({"with_": [], "without": [], "min_size": 1, "max_size": None}))
    sort = data.draw(st.sampled_from(["lift", "confidence", "leverage", "support"]))
    min_confidence = data.draw(st.sampled_from([0, 0, 0.5]))
    if_, then = (data.draw(filters(batches))["with_"] for _ in range(2))
    expected = [
        rule
        for rule in naive_rules(flat(batches), min_support, redundant, max_then)
        if passes(rule["if"] + rule["then"], **sieve) and rule["confidence"] >= min_confidence
        if set(if_) <= set(rule["if"]) and set(rule["then"]) & set(then or ITEMS)
    ]
    expected.sort(
        key=lambda rule: (-rule[sort], -rule["support"], len(rule["if"] + rule["then"]), rule["then"], rule["if"])
    )
    options = {"sort": sort, "redundant": redundant, "min_confidence": min_confidence, "if_": if_, "then": then}
    snapshot = mined(batches, min_support=min_support, theta=theta)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rules, "RULES_AT_ONCE", 3)
        document = answer(snapshot, Rules, max_then=max_then, **options, **sieve, **page)

    measures = ("support", "confidence", "lift", "leverage")
    listed = [(rule["if"], rule["then"], *(float(rule[name]) for name in measures)) for rule in document["rules"]]
    expected = [(rule["if"], rule["then"], *(close(rule[name]) for name in measures)) for rule in expected]
    assert_page(document, listed, expected, **page)
    assert document["total"] == len(expected)
    assert expected or document["notes"]


def test_stale_borders_of_format_1_get_their_links(long_tailed):
    borders = long_tailed[0].borders
    saved = borders.export()
    del saved["subsets"]

    assert Borders.restore(saved, borders.history).subsets.tolist() == borders.subsets.tolist()
