"""The two papers' own examples, corrected where the papers are wrong."""

import re

import pytest

from basketd.sales.money import UNIT
from tests.mining.streams import Feed, borders_of, chuis_of

UANDI = [dict.fromkeys(basket, 1) for basket in ("a", "abde", "abc", "acde", "abcd", "bde")]
PRICES = {"A": 2, "B": 1, "C": 3, "D": 1, "E": 2, "F": 4}
CHUI_DS = [
    {item: int(quantity) * PRICES[item] * UNIT for item, quantity in basket.split()}
    for basket in (
        *("A4 B3 C2 E3", "B2 D6 F3", "A2 C5 D5 E3"),
        *("A3 C6 D5 E1 F2", "A1 B2 E7 F4", "A3 B1 C3 D2 E4"),
        *("B3 C4 D4 E3", "A2 B2 F6", "A1 B2 C3 D2 E2 F3"),
    )
]


def borders(ndis, dis, ifs):
    sets = {"ndis": ndis, "dis": dis, "ifs": ifs}
    return {name: {tuple(word[:-1]): int(word[-1]) for word in text.split()} for name, text in sets.items()}


def chuis(text):
    rows = re.findall(r"([A-F]+) (\d)/(\d+)", text)
    return {(tuple(items), int(support), int(utility) * UNIT) for items, support, utility in rows}


def test_uandi_updates_the_three_borders():
    feed = Feed(min_support=2, theta=1, min_utility="off").add(UANDI[:4])
    assert borders_of(feed.mine()) == borders("a4 b2 c2 d2 e2 de2", "ab2 ac2 ad2 ae2", "bc1 bd1 be1 cd1 ce1")
    assert borders_of(feed.add(UANDI[4:]).mine()) == borders(
        "a5 b4 c3 d4 e3 bc2 bd3 be2 cd2 de3", "ab3 ac3 ad3 ae2 bde2", "ce1 bcd1"
    )


def test_mandi_at_theta_zero():
    assert borders_of(Feed(min_support=2, min_utility="off").add(UANDI).mine()) == borders(
        "a5 b4 c3 d4 e3 bc2 bd3 be2 cd2 de3 ab3 ac3 ad3 ae2", "abc2 abd2 acd2 ade2 bde2", "ce1 abe1 bcd1"
    )


@pytest.fixture
def first_window():
    return Feed(min_support="off", min_utility=30, window=2).add(CHUI_DS[:3]).add(CHUI_DS[3:6])


def test_chui_ds_slides(first_window):
    assert set(chuis_of(first_window.mine())) == chuis(
        "ABCE 2/47 ABE 3/50 ABEF 1/34 ACDE 3/86 ACDEF 1/39 ACE 4/94 AE 5/62 AEF 2/48 BF 2/32 DF 2/31 F 3/36"
    )
    snapshot = first_window.add(CHUI_DS[6:]).mine()
    assert set(chuis_of(snapshot)) == chuis(
        "ABCDE 2/45 ABCDEF 1/31 ABE 3/41 ABEF 2/54 ABF 3/66 ACDE 3/73 ACDEF 2/68 AE 4/44 AEF 3/66 AF 4/74 "
        "BCDE 3/62 BE 4/40 CDE 4/81 E 5/34"
    )
    twu = [snapshot.window.totals.twu[snapshot.catalog.code(item)] // UNIT for item in "ABCDEF"]
    assert twu == [160, 146, 121, 121, 155, 134]


def test_ch_list_of_a(first_window):
    snapshot = first_window.mine()
    rows = snapshot.chuis.ch_list(snapshot.catalog.code("A")).tolist()
    assert [(seq, tid, eu // UNIT, ru // UNIT) for seq, tid, eu, ru in rows] == [
        *((1, 1, 8, 6), (1, 3, 4, 6)),
        *((2, 4, 6, 2), (2, 5, 2, 14), (2, 6, 6, 8)),
    ]


def test_a_high_set_whose_closure_is_low_is_no_chui():
    assert chuis_of(Feed(min_utility=5).add([{"a": 10 * UNIT, "b": -9 * UNIT}]).mine()) == []
