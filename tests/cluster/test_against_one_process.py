"""The cluster's whole answer, notes and all, is that of one process."""

import os
from functools import partial
from random import Random

import pytest

from basketd import Miner
from basketd.cluster import branches, bundles, chuis, frequent, miner
from basketd.cluster.miner import ClusterMiner
from basketd.cluster.workers import Workers
from basketd.errors import BadSetting
from basketd.queries.parts import frequent_lists
from basketd.queries.questions import Bundles, Listing, Rules, Top
from tests.chain.archives import write_sync
from tests.cluster.processes import within
from tests.cluster.shops import maybe, random_filters, random_scope, random_settings, write_chain

SEEDS = range(*map(int, os.environ.get("CLUSTER_SEEDS", "0 6").split()))


def outcome(asked, question):
    try:
        return asked.ask(question, lambda answer: answer.document())
    except BadSetting as error:
        return str(error)


def compare(cluster, folder, settings, questions):
    """Returns the answers."""
    alone = Miner(**settings)
    alone.add(folder)
    together = ClusterMiner(**settings)
    together.load(cluster.client, str(folder), questions)
    answers = []
    for question in questions:
        answers.append(outcome(together, question))
        assert answers[-1] == outcome(alone, question), f"{settings} {question}"
    return answers


def random_questions(random, stores):
    scope = random_scope(random, stores)
    kinds = [
        (Listing, {"set": "frequent"} | random.choice([{}, {"closed": True}, {"maximal": True}])),
        (
            Listing,
            {"set": "frequent", "sort": random.choice(["support", "lift", "size"])} | maybe(random, closed=[True]),
        ),
        (Listing, {"set": random.choice(["ndis", "dis", "ifs"])}),
        (Top, maybe(random, expand=[True], sort=["support", "lift"])),
        (Top, {}),
        (Rules, maybe(random, max_then=[2], redundant=[True], min_confidence=["40%"])),
    ]
    return [kind.parse(options | scope | random_filters(random)) for kind, options in kinds]


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_bundles_of_random_shops(cluster, tmp_path, monkeypatch, seed):
    random = Random(seed)
    monkeypatch.setattr(bundles, "PAIRS_AT_ONCE", random.choice([500, 10**6]))
    stores = write_chain(tmp_path, random, baskets=2500, items=60, longest=3)
    options = random_scope(random, stores) | maybe(random, span=["5d", "all"], across=["aisle"])
    if random.random() < 0.3:
        options |= {"store": stores[0], "elsewhere": True}
    if "span" in options:
        options.pop("from_", None)
    compare(cluster, tmp_path, random_settings(random, tmp_path), [Bundles.parse(options | random_filters(random))])


@pytest.mark.parametrize("seed", SEEDS)
def test_random_shops_settings_and_questions(cluster, tmp_path, monkeypatch, seed):
    random = Random(seed)
    monkeypatch.setattr(branches, "TASK_LINES", random.choice([300, 1000, 10**6]))  # so that branches are split
    monkeypatch.setattr(frequent, "MOST_SETS", random.choice([100, 10**6]))
    stores = write_chain(tmp_path, random, baskets=random.choice([30, 400]), items=random.choice([8, 30]), longest=6)
    settings = random_settings(random, tmp_path)
    compare(cluster, tmp_path, settings, random_questions(random, stores))
    settings |= {"min_support": random.choice([3, 10]), "min_utility": "off"}  # which need not mine the borders
    monkeypatch.setattr(miner, "SMALL_BORDERS_BYTES", random.choice([0, 0, 10**8]))
    compare(cluster, tmp_path, settings, random_questions(random, stores)[:2])


def test_no_search_is_sent_more_than_its_share_though_a_bag_is_in_every_basket(cluster, tmp_path, monkeypatch):
    random = Random(0)
    for store in ("north", "south"):
        baskets = ({"bag": 1} | {f"p{item}": item for item in random.sample(range(30), 3)} for _ in range(300))
        write_sync(tmp_path, store, dict(enumerate(baskets, start=1)))
    monkeypatch.setattr(branches, "TASK_LINES", most := 500)
    searcher = chuis._ChuiSearch.searcher
    monkeypatch.setattr(chuis._ChuiSearch, "searcher", lambda search: partial(within, most, searcher(search)))
    [answer] = compare(cluster, tmp_path, {"min_utility": 1, "min_support": "off"}, [Top(all=True)])
    assert len(answer["itemsets"]) > 500


def test_repeated_orders_raise_the_floor_and_postage_is_left_out(cluster, tmp_path):
    random = Random(0)

    def basket(number):
        if number % 5 == 0:
            items = [f"usual{item}" for item in range(34) if random.random() < 0.85]
        else:
            items = [f"p{item}" for item in random.sample(range(400), 25)]
        items += ["tea", "bun"] * (number % 3 == 0)
        amounts = {item: random.randint(1, 30) * (1 + number % 7) for item in items}
        return amounts | ({"X1": sum(amounts.values()) // 10} if number % 3 == 0 else {})

    for store in ("north", "south"):
        write_sync(tmp_path, store, {number: basket(number) for number in range(1, 200)})
    top, bundled = compare(cluster, tmp_path, {"min_support": "off"}, [Top(), Bundles()])
    assert top["thresholds"]["min_baskets"] > 60
    assert [row["item"] for row in bundled["left_out"]] == ["X1"]


def test_a_worker_that_is_killed_in_mid_search_costs_no_answer(cluster, tmp_path, monkeypatch):
    write_chain(tmp_path, Random(3), baskets=3000, items=40, longest=8)
    monkeypatch.setattr(branches, "TASK_LINES", 20_000)
    victim = cluster.processes[-1]
    as_they_end = Workers.as_they_end

    def killing(workers, step, futures):
        if step == "Searching for what earns most" and victim.poll() is None:
            assert all(cluster.client.has_what().values())  # each worker holds baskets
            victim.kill()
            victim.wait()
        return as_they_end(workers, step, futures)

    monkeypatch.setattr(Workers, "as_they_end", killing)
    try:
        [answer] = compare(cluster, tmp_path, {"min_utility": 20, "min_support": "off"}, [Top(all=True)])
    finally:
        cluster.add_worker()
    assert victim.returncode == -9
    assert len(answer["itemsets"]) > 1000


@pytest.mark.parametrize(("withdrawn", "settings"), [([1, 2], {"window": "2d"}), ([], {"exclude": "*"})])
def test_an_archive_in_which_no_basket_counts(cluster, tmp_path, withdrawn, settings):
    write_sync(tmp_path, "north", {1: {"tea": 2}, 2: {"tea": 2, "bun": 1}})
    write_sync(tmp_path, "north", {}, withdrawn)
    compare(cluster, tmp_path, settings, [Top(), Listing(), Rules(), Bundles(), Top(store=("north",))])


def test_a_long_unsorted_list_is_refused_before_its_first_row(cluster, tmp_path, monkeypatch):
    write_sync(tmp_path, "north", {1: dict.fromkeys("abcdefgh", 1)})
    monkeypatch.setattr(frequent_lists, "ORDERED_BYTES", 1000)
    settings = {"min_support": 1, "min_utility": "off"}
    compare(cluster, tmp_path, settings, [Listing(set="frequent"), Listing(set="frequent", all=True, sort="size")])
    together = ClusterMiner(**settings)
    together.load(cluster.client, str(tmp_path), [])
    rows = []
    with pytest.raises(BadSetting, match="Add --sort size"):
        together.ask(Listing(set="frequent", all=True), lambda answer: rows.extend(answer.records()))
    assert not rows
