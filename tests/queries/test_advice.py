"""An answer that is empty, odd or too large says why, and what to try."""

import re
from dataclasses import replace
from itertools import islice

import pytest

import basketd
from basketd.errors import BadSetting, OverBudget
from basketd.numeric.budget import Budget
from basketd.queries.asking import ask
from basketd.queries.questions import History, Inspect, Listing, Rules, Support, Top, Trends
from basketd.queries.support import supports
from basketd_cli.output import show
from tests.queries.shops import answer, figures, mined

FEW = [[{"a": 2, "b": 3}] * 20 + [{"a": 2}] * 5 + [{"c": 1}] * 5]
NAMED = b"@ITEM=1=Whole Milk\n@ITEM=2=Mug\n@ITEM=3=Mug\n@ITEM=4=1\n1 2:3:1 2\n1 3 4:3:1 1 1\n"


@pytest.mark.parametrize("question", [Top(), Listing(), Listing(set="frequent", all=True), Rules(), Trends()])
def test_an_empty_stream_says_so(question, capsys):
    show(ask(mined([]), question), "table")

    assert "No basket has been counted yet" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("kind", "settings", "because"),
    [
        (Listing, {"min_support": 50}, "No itemset reaches 50 baskets; the most frequent item is in 25."),
        (Rules, {"min_support": 50}, "No itemset reaches 50 baskets"),
        (Top, {"min_utility": 900}, "No itemset earns 900; the best single item earns 60."),
        (Top, {"min_baskets": 26}, "No itemset is in 26 baskets of the window; the most frequent item is in 25."),
    ],
)
def test_the_threshold_that_an_empty_answer_suggests_works(kind, settings, because):
    (note,) = answer(mined(FEW, **settings), kind)["notes"]
    flag, value = re.search(r"Try --([a-z-]+) (\d+)", note).groups()

    assert note.startswith(because)
    assert answer(mined(FEW, **{flag.replace("-", "_"): value}), kind)["total"]


def test_a_loss_leader_that_hides_every_chui_points_to_expand():
    snapshot = mined([[{"a": 10, "b": -9}]], min_utility=5)

    assert "--expand" in answer(snapshot, Top)["notes"][0]
    assert figures(answer(snapshot, Top, expand=True)["itemsets"], "utility") == [(("a",), 10)]


def test_a_miner_that_is_off_is_named():
    snapshot = mined(FEW, min_support="off", min_utility="off")

    for kind, flag in ((Top, "--min-utility"), (Listing, "--min-support"), (Rules, "--min-support")):
        with pytest.raises(BadSetting, match=f"{flag} is off"):
            answer(snapshot, kind)
    assert answer(snapshot, Support, item=["a", "b"], explain=True)["utility"] == 100


def test_postage_in_most_rows_is_suggested_for_exclusion():
    batches = [[{"POST": 50, f"item {n}": 1} for n in range(12)] * 2]

    document = answer(mined(batches), Top)

    assert document["suggested_exclusion"] == "POST" and "--exclude POST" in document["notes"][0]
    assert "suggested_exclusion" not in answer(mined(batches), Top, with_="POST")
    assert "suggested_exclusion" not in answer(mined(batches, exclude="POST"), Top)


@pytest.mark.parametrize(("item", "is_suggested"), [("bananas", False), ("X1", True)])
def test_only_what_has_the_figures_of_a_charge_is_suggested_for_exclusion(item, is_suggested):
    """Neither is ever bought alone. Bananas go into full baskets, and X1 is a tenth of whatever else was bought."""
    baskets = [{f"{kind} {n % 12}": 10 * (n + 1) for kind in ("ham", "jam", "tea")} for n in range(48)]
    extras = [{item: 3 * (n + 1) if is_suggested else 20} for n in range(48)]
    snapshot = mined([[basket | extra for basket, extra in zip(baskets, extras, strict=True)]], min_baskets=1)

    document = answer(snapshot, Top)

    assert f"`--without {item}` shows the others" in document["notes"][0]
    assert ("suggested_exclusion" in document, "--exclude" in document["notes"][0]) == (is_suggested, is_suggested)


def test_postage_as_the_outcome_of_most_rules_is_suggested_for_exclusion():
    snapshot = mined([[{"POST": 5, f"item {n}": 1} for n in range(12)] + [{"tea": 1}]], min_support=1)

    assert answer(snapshot, Rules, sort="confidence", limit=12)["suggested_exclusion"] == "POST"
    assert "suggested_exclusion" not in answer(snapshot, Rules, then="POST")


def test_combinations_are_shown_even_when_single_items_fill_the_top_k(capsys):
    snapshot = mined([[{f"dear {n}": 50} for n in range(6)] + [{"tea": 1, "milk": 1}]], top_k=4, min_baskets=1)

    show(ask(snapshot, Top()), "table")

    singles, combinations = capsys.readouterr().out.split("The best combinations")
    assert "dear 3 *" in singles and "dear 4" not in singles
    assert "milk + tea *" in combinations and "* One basket gave over half" in combinations


@pytest.fixture(scope="module")
def named():
    (miner := basketd.Miner(min_support=1, min_utility=1, exclude="4")).add(NAMED, "named.txt")
    return miner.update()


@pytest.mark.parametrize("typed", ["1", "Whole Milk", " whole milk "])
def test_an_item_is_found_by_id_before_name(named, typed):
    assert figures([answer(named, Support, item=typed)], "names", "support") == [(("1",), ["Whole Milk"], 2)]


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        (["whole mlik"], 'Did you mean "Whole Milk" (1)?'),
        (["milk"], 'Did you mean "Whole Milk" (1)?'),
        (["mug"], '"mug" is the name of 2 items: 2, 3.'),
        (["zebra"], 'No item has the id or name "zebra"'),
        (["4"], "is left out by --exclude"),
        ([], "Name an item"),
    ],
)
def test_an_item_that_cannot_be_used_is_refused_with_help(named, typed, message):
    for kind in (Support, History, Inspect):
        with pytest.raises(BadSetting, match=re.escape(message)):
            answer(named, kind, item=typed)


def test_a_table_tells_apart_items_that_share_a_name(named, capsys):
    show(ask(named, Top()), "table")

    assert "Whole Milk + Mug (2)" in capsys.readouterr().out


@pytest.mark.parametrize("itemsets", [[[]], ["ab"], [[1.5]], [None]])
def test_a_malformed_list_of_itemsets_names_the_place(named, itemsets):
    with pytest.raises(BadSetting, match="Itemset 2 is not a list of item ids"):
        supports(named, [["1"], *itemsets])


@pytest.fixture(scope="module")
def dense():
    """2^40 frequent itemsets, and as many of high utility."""
    full = {f"i{n:02}": 1 for n in range(40)}
    return mined([[full] * 3 + [{"other": 1}]], min_support=2, min_utility=1)


def test_a_limit_is_honoured_early_among_billions(dense):
    assert len(answer(dense, Listing, set="frequent", limit=1000)["itemsets"]) == 1000
    assert [len(row["items"]) for row in answer(dense, Top, expand=True, limit=2)["itemsets"]] == [40, 39]
    maximal = answer(dense, Listing, set="frequent", maximal=True)["itemsets"]
    assert [len(row["items"]) for row in maximal] == [40]
    assert len(answer(dense, Listing, set="frequent", min_size=30)["itemsets"]) == 20
    assert answer(dense, Rules)["total"] == 40 * 39
    assert len(list(islice(ask(dense, Listing(set="frequent", all=True)).chunks(), 5))) == 5


@pytest.mark.parametrize(
    "question", [Top(expand=True, all=True), Listing(set="frequent", limit=10**12), Rules(redundant=True, all=True)]
)
@pytest.mark.parametrize("budget", [{"memory": 1 << 24}, {"seconds": 0.05}])
def test_a_question_that_explodes_is_refused_with_a_remedy(dense, question, budget):
    with pytest.raises(OverBudget, match=r"too large: the search (needs|takes) more than .* --max-size"):
        ask(dense, question, Budget(**budget))


def test_the_best_sets_with_a_common_item_are_found_without_weighing_every_rare_product():
    shop = [{"bag": 1, f"staple {n % 10}": 5 + n % 10, f"rare {n % 4000}": 1} for n in range(20_000)]
    snapshot = mined([shop], top_k=8, min_baskets=2)

    document = ask(snapshot, Top(with_=("bag",), min_size=2, limit=8), Budget(memory=1 << 24)).document()

    best = [(("bag", f"staple {n}"), 2000 * (6 + n)) for n in range(9, 1, -1)]
    assert figures(document["itemsets"], "utility") == best


def test_a_page_of_rules_makes_do_with_the_sizes_that_fit_and_says_so(dense):
    document = ask(dense, Rules(redundant=True), Budget(memory=1 << 24)).document()

    size = document["thresholds"]["max_size"]
    exact = answer(dense, Rules, redundant=True, max_size=size)
    assert (document["rules"], document["total"]) == (exact["rules"], exact["total"])
    assert f"--max-size {size}" in document["notes"][0]
    with pytest.raises(OverBudget):
        ask(dense, Rules(redundant=True, max_size=size + 1), Budget(memory=1 << 24))


@pytest.mark.parametrize("format", ["table", "json", "csv", "spmf"])
def test_a_stream_that_runs_out_of_budget_never_looks_complete(dense, format, capsys):
    budget = Budget(memory=1 << 20)
    whole = ask(dense, Listing(set="frequent", all=True), budget)

    def pages():
        budget.memory = 1 << 20
        for rows in whole.pages():
            yield rows
            budget.memory = 0 if len(rows["support"]) else budget.memory

    endless = replace(whole, pages=pages)

    with pytest.raises(OverBudget, match="needs more than 0 MiB"):
        show(endless, format)
    assert "i39" in capsys.readouterr().out
    with pytest.raises(OverBudget):
        endless.arrow()


def test_an_endless_list_is_not_gathered_without_end(dense):
    endless = ask(dense, Listing(set="frequent", all=True), Budget(memory=1 << 24))

    for gather in (endless.arrow, endless.document):
        with pytest.raises(OverBudget, match="Give a limit, or stream it"):
            gather()
