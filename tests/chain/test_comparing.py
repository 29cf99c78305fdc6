"""One shop's bundles beside the others'."""

import random
import re

import pytest

import basketd
from basketd.errors import BadSetting
from basketd.queries.questions import Bundles
from basketd_cli.output import show

PAIRS = [("tea", "bun"), ("gin", "tonic"), ("crab", "lemon")]
FILLERS = [f"item{number}" for number in range(40)]


def chain(seed=3, **settings):
    """Elsewhere each pair goes together. North sells gin and tonic just as often but apart, and has no crab."""
    chance = random.Random(seed)
    rows = ["store,receipt,item,amount\n"]
    for store in ("north", "south", "west"):
        for receipt in range(1500):
            items = set(chance.sample(FILLERS, 3))
            for pair in PAIRS:
                if store == "north" and pair != ("tea", "bun"):
                    items |= {item for item in pair if chance.random() < 0.08 and item != "crab"}
                elif chance.random() < 0.08:
                    items |= set(pair)
            rows += [f"{store},{receipt},{item},{2 + len(item) / 10}\n" for item in sorted(items)]
    return basketd.mine("".join(rows).encode(), **settings)


def test_only_what_fails_here_is_listed_and_what_is_not_sold_is_set_apart(capsys):
    miner = chain()
    rows = miner.frame("bundles", store="north", elsewhere=True)
    assert [list(items) for items in rows["items"]] == [["gin", "tonic"]]
    assert rows.attrs["compared"]["not_sold"] == ["crab"]
    supports = [
        miner.support("gin", "tonic", store=stores)["support"][0].as_py() for stores in ("north", ["south", "west"])
    ]
    assert [rows["here_support"][0], rows["support"][0]] == supports
    miner.ask(Bundles(store=("north",), elsewhere=True), lambda answer: show(answer, "table"))
    assert re.search(r"gin \+ tonic\n.*not sold here: crab", capsys.readouterr().out, re.DOTALL)
    unsold = miner.ask(Bundles(store=("north",), elsewhere=True, without=("tea", "gin")), lambda answer: answer.head)
    assert unsold["notes"] == ["Each bundle of the other stores has a product that this one does not sell."]
    assert len(miner.bundles(store="south", elsewhere=True)) == 0
    with pytest.raises(BadSetting, match="nothing to compare"):
        miner.bundles(store=["north", "south", "west"], elsewhere=True)
    with pytest.raises(BadSetting, match="Name it with --store"):
        miner.bundles(elsewhere=True)


def test_an_empty_answer_advises_a_level_only_if_none_was_given(tmp_path):
    (tmp_path / "products.csv").write_text("sku,kind\ntea,drinks\nbun,cakes\n")
    miner = chain(products=tmp_path / "products.csv")
    for level in (None, "kind"):
        note = miner.frame("bundles", store="south", elsewhere=True, level=level).attrs["notes"][-1]
        assert "A longer --span" in note
        assert ("--level" in note) == (level is None)
