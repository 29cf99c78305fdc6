"""Refunds, customers, and how far back the rule reaches."""

from decimal import Decimal
from itertools import permutations

import pytest

from basketd.errors import Conflict
from basketd.numeric.budget import Budget
from basketd.queries.asking import ask
from basketd.queries.questions import Support, Top
from basketd.sales.money import UNIT
from tests.engines import fresh_view, push, sql, started
from tests.ledger.shops import HEADER, SETTINGS, Till, baskets_in, export
from tests.mining.streams import sales_in

CUSTOMERS = f"Customer ID,{HEADER}"
NAMING = f"Original Receipt,{CUSTOMERS}"
TRIMMED = {"keep_baskets": 0}


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_refund_takes_the_latest_earlier_purchases_whichever_comes_first(order):
    files = [
        ["Ann,1,@ 09:00,tea,4,2", "Ann,1,@ 09:00,jam,1,3", "Bob,2,@ 11:00,tea,9,2"],
        ["Ann,3,@ 10:00,tea,2,2", "Ann,5,# 12:00,tea,7,2"],
        ["Ann,4,# 09:00,tea,-3,2", "Ann,4,# 09:00,jam,-2,3", ",6,# 13:00,tea,-1,2"],
    ]
    till = Till(CUSTOMERS)
    for number in order:
        till.send(*files[number])
    assert sorted(till.money, key=str) == [{"tea": 14}, {"tea": 18}, {"tea": 6}]
    assert till.refunded == (14, 5)
    assert till.support("tea")["support"].to_pylist() == [3]
    assert till.support("jam")["support"].to_pylist() == [0]


def test_a_named_receipt_goes_before_the_customers_latest():
    till = Till(NAMING)
    till.send(",Ann,1,@ 09:00,tea,4,2", ",Ann,2,@ 10:00,tea,4,2", ",Ann,2,@ 10:00,jam,2,3")
    till.send("1,Ann,3,# 09:00,tea,-1,2", "1,Ann,3,# 09:00,jam,-1,3")
    assert till.baskets == [{"tea": 3}, {"tea": 4, "jam": 1}]


def test_a_refund_under_its_sales_own_number_does_not_replace_the_sale():
    till = Till()
    till.send("1,@ 09:00,tea,4,2", "1,@ 09:00,jam,1,3", "2,@ 09:10,rye,1,4")
    for _ in range(2):
        till.send("1,@ 15:00,tea,-1,2")
    assert till.baskets == [{"tea": 3, "jam": 1}, {"rye": 1}]


def test_a_refund_takes_no_more_money_than_its_sale_has():
    till = Till(CUSTOMERS)
    till.send("Ann,1,@ 09:00,tea,2,2", "Ann,1,@ 09:00,jam,1,3", "Ann,2,@ 10:00,tea,-1,900")
    assert till.money == [{"tea": 0, "jam": 3}]


def test_answers_say_what_was_refunded_in_the_window_and_in_a_slice():
    till = Till(f"Till,{CUSTOMERS}", window=2)
    till.send("A,Ann,1,@ 09:00,tea,4,2", "A,Ann,2,@ 10:00,tea,-1,2", "B,Bob,1,@ 10:00,jam,-1,3")
    till.send("B,Bob,2,@ 11:00,rye,1,4")

    def refunds(**options):
        window = till.ask(Top.parse(options), lambda answer: answer.head["window"])
        return window["refunded"], window["unmatched"]

    assert [refunds(), refunds(till="A"), refunds(till="B")] == [(Decimal(5), 3), (2, 0), (3, 3)]
    till.send("B,Bob,3,@ 12:00,rye,1,4")
    assert refunds() == (0, 0)


def test_a_customer_is_kept_only_as_a_hash_under_the_shops_own_key(tmp_path):
    def hashes(state, row):
        with started(state, **SETTINGS) as engine:
            push(engine, export(row, header=CUSTOMERS), "a.csv")
            snapshot = fresh_view(engine).snapshot
        return [sale.customer for sale in sales_in(snapshot, snapshot.window)]

    hashes(tmp_path / "ours", "ann.lee-0147,1,@ 09:00,tea,1,2")
    first, second = hashes(tmp_path / "ours", "ann.lee-0147,2,@ 10:00,tea,1,2")
    assert first == second != hashes(tmp_path / "theirs", "ann.lee-0147,1,@ 09:00,tea,1,2")[0]
    assert not any(b"ann.lee" in path.read_bytes() for path in (tmp_path / "ours").glob("basketd.db*"))


def trade_on(engine, first, last):
    for number in range(first, last + 1):
        push(engine, export(f"Bob,{number},# 09:{number:02},rye,1,4", header=CUSTOMERS), f"{number}.csv")
        engine.checkpoint()


def support_of(engine, item):
    snapshot = fresh_view(engine).snapshot
    return ask(snapshot, Support.parse({"item": [item]}), Budget()).arrow()["support"][0].as_py()


def test_a_refund_or_an_edit_rebuilds_nothing(tmp_path):
    with started(tmp_path, **SETTINGS) as engine:
        push(engine, export("Ann,1,@ 09:00,tea,4,2", "Ann,2,@ 10:00,jam,1,3", header=CUSTOMERS), "1.csv")
        refund = push(engine, export("Ann,3,# 09:00,tea,-1,2", header=CUSTOMERS), "2.csv")
        edit = push(engine, export("Ann,2,@ 10:00,jam,2,3", header=CUSTOMERS), "3.csv")
        assert (refund.amended, edit.amended, engine.view.seq, engine.view.generation) == (1, 1, 3, 1)
        assert baskets_in(engine.view.snapshot) == [{"tea": 3}, {"jam": 2}]


def test_beyond_what_is_kept_in_full_nothing_is_changed_and_it_says_so(tmp_path):
    old = ["Ann,1,@ 09:00,tea,1,2", "Ann,2,@ 10:00,jam,1,3"]
    with started(tmp_path, TRIMMED, window=1) as engine:
        for name in ("old.csv", "copy.csv"):
            push(engine, export(*old, header=CUSTOMERS), name)
        trade_on(engine, 10, 16)
        assert sql(tmp_path, "SELECT count(*) FROM pages")[0][0] <= 3
        later = export(old[0], "Ann,2,@ 10:00,gum,1,1", "Ann,3,# 10:00,tea,-1,2", header=CUSTOMERS)
        assert "no longer kept in full" in push(engine, later, "later.csv").notes[-1]
        assert engine.ledger(1)[0].unmatched == -20_000
        for refused in (lambda: engine.retract("old.csv"), lambda: push(engine, later, "x.csv", replace="old.csv")):
            with pytest.raises(Conflict, match=r"no longer kept in full\. Nothing was changed"):
                refused()
        engine.retract("10.csv")  # nothing rests on it
        assert [support_of(engine, item) for item in ("tea", "jam", "rye")] == [1, 1, 6]


def test_a_recent_refund_can_be_retracted_though_its_sale_has_grown_old(tmp_path):
    with started(tmp_path, TRIMMED, window=2) as engine:
        trade_on(engine, 1, 6)
        push(engine, export("Ann,7,# 09:07,tea,1,2", header=CUSTOMERS), "sale.csv")
        trade_on(engine, 10, 12)
        push(engine, export("Ann,13,# 09:13,tea,-1,2", header=CUSTOMERS), "refund.csv")
        trade_on(engine, 14, 15)
        assert support_of(engine, "tea") == 0
        engine.retract("refund.csv")
        assert [support_of(engine, item) for item in ("tea", "rye")] == [1, 11]
        assert engine.verify()["problems"] == []


def test_deliveries_without_receipts_keep_their_place_when_others_are_counted_again(tmp_path):
    with started(tmp_path, **SETTINGS) as engine:
        push(engine, export("1,@ 09:00,tea,1,2"), "1.csv")
        for name, item in (("2", "x"), ("3", "y")):
            push(engine, export("1,@ 09:00,tea,1,2", f"{name},@ 09:30,jam,{name},3"), f"{name}.csv")
            push(engine, [{item: 1}])
            push(engine, b"")
        engine.retract("1.csv")
        wanted = [{"tea": 2}, {"jam": 6}, {"x": 1}, {"jam": 9}, {"y": 1}]
        assert baskets_in(fresh_view(engine).snapshot, "money") == wanted
        engine.retract("3")
        assert baskets_in(fresh_view(engine).snapshot, "money") == wanted[:2] + wanted[3:]


def test_a_day_that_shares_nothing_is_replaced_or_retracted_without_counting_the_others_again(tmp_path):
    def day(date, item):
        return export(f"1,2024-03-{date} 09:00,{item},1,2")

    with started(tmp_path, **SETTINGS) as engine:
        for date in (11, 12, 13):
            push(engine, day(date, "tea"), f"{date}.csv")
        push(engine, day(12, "jam"), "mended.csv", replace="12.csv")
        engine.retract("11.csv")
        assert [entry.first_seq for entry in engine.ledger(9, states=["counted"])] == [4, 3]
        assert baskets_in(fresh_view(engine).snapshot) == [{"jam": 1}, {"tea": 1}]
        push(engine, day(13, "rye"), "earlier.csv", replace="mended.csv")
        assert baskets_in(fresh_view(engine).snapshot) == [{"tea": 1}]


@pytest.mark.parametrize("options", [{}, TRIMMED])
def test_a_retracted_deliverys_descriptions_go_with_it(tmp_path, options):
    header = f"{HEADER},Description"
    with started(tmp_path, options, window=4) as engine:
        for number in range(1, 21):
            name = "Wrong" if number == 20 else "Tea"
            rows = [f"{number},@ 09:{number:02},t,1,2,{name}"] * (99 if number == 20 else 1)
            push(engine, export(*rows, header=header), f"{number}.csv")
            if number % 6 == 2:
                engine.checkpoint()
        engine.retract("20.csv")
        catalog = fresh_view(engine).snapshot.catalog
        assert catalog.name(catalog.code("t")) == "Tea"


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("sold", "refunded"), [("@ 10:00", "@ 09:57"), ("@ 10:00", "@"), ("# 00:02", "@ 23:58")])
def test_a_refund_finds_the_receipt_that_it_names_though_its_time_is_earlier(sold, refunded, order):
    till = Till(NAMING)
    for row in [f",,1,{sold},tea,4,2", f"1,,2,{refunded},tea,-1,2"][::order]:
        till.send(row)
    assert (till.baskets, till.refunded) == ([{"tea": 3}], (2, 0))


@pytest.mark.parametrize(("refunded", "left"), [("# 09:00", [3, 4]), ("#", [4, 3]), ("2024-03-12 12:00", [4, 4])])
def test_where_numbers_recur_a_refund_prefers_an_earlier_sale_and_takes_none_of_a_later_day(refunded, left):
    till = Till(NAMING)
    for row in (",,1,@ 10:00,tea,4,2", ",,1,# 10:00,tea,4,2", f"1,,2,{refunded},tea,-1,2"):
        till.send(row)
    assert [basket["tea"] for basket in till.baskets] == left


def test_money_paid_on_a_line_of_no_quantity_is_no_refund():
    till = Till("Receipt,Timestamp,SKU,Qty,Line Total")
    till.send("1,@ 09:00,tea,1,2", "1,@ 09:00,fuel,0,30", "2,@ 09:10,jam,-1,-3")
    assert till.refunded == (3, 3)
    till.send("1,@ 09:00,tea,2,4", "2,@ 09:10,jam,-1,-3")
    assert (till.money, till.refunded) == ([{"tea": 4}], (3, 3))


def test_without_quantities_a_receipt_that_only_pays_out_is_a_refund():
    sales = ["Ann,1,@ 09:00,tea,2", "Ann,1,@ 09:00,jam,6", "Ann,1,@ 09:00,coupon,-1"]
    refunds = ["Ann,2,@ 10:00,tea,-2", "Ann,3,@ 11:00,jam,-3"]
    takings, margins = (Till(f"Customer ID,Receipt,Timestamp,SKU,{money}") for money in ("Amount", "Profit"))
    for till in (takings, margins):
        till.send(*sales, *refunds)
    assert (takings.money, takings.refunded) == ([{"jam": 3, "coupon": -1}], (5, 0))
    assert (margins.money[1:], margins.refunded) == ([{"tea": -2}, {"jam": -3}], (0, 0))


@pytest.mark.parametrize(
    ("column", "cells", "left", "refunded"),
    [
        ("Refunded Amount", (7, 7), {"tea": 4, "jam": 3}, 7),
        ("Refund Amount", (3, 0), {"tea": 5, "jam": 6}, 3),
        ("Refund Amount", ("", 7), {"tea": 8}, 6),
        ("Qty Refunded", (1, 2), {"tea": 6}, 8),
        ("Qty Canceled", (1, 2), {"tea": 6}, 0),
    ],
)
def test_a_refund_on_its_sales_own_rows_is_tallied_while_that_statement_stands(tmp_path, column, cells, left, refunded):
    def orders(tea, jam):
        rows = ["1,@ 09:00,rye,1,4,0", f"2,@ 09:10,tea,4,2,{tea}", f"2,@ 09:10,jam,2,3,{jam}"]
        return export(*rows, header=f"{HEADER},{column}")

    def counted():
        snapshot = fresh_view(engine).snapshot
        return baskets_in(snapshot, "money")[-1], tuple(units / UNIT for units in snapshot.window.refunded)

    with started(tmp_path, **SETTINGS) as engine:
        for number, figures in enumerate([(0, 0), cells, cells]):
            push(engine, orders(*figures), f"{number}.csv")
        assert counted() == (left, (refunded, 0))
    with started(tmp_path, **SETTINGS) as engine:
        push(engine, orders(0, 0), "3.csv")
        assert counted() == ({"tea": 8, "jam": 6}, (0, 0))
        for name in ("3.csv", "0.csv", "1.csv"):
            engine.retract(name)
            assert counted() == (left, (refunded, 0))
        assert engine.verify()["problems"] == []


def test_refunds_on_the_parts_of_a_receipt_add_up():
    till = Till(f"{HEADER},Qty Refunded")
    till.send("1,@ 09:00,rye,1,4,0", "2,@ 09:10,jam,2,3,1", "2,@ 09:10,tea,2,2,1", "2,@ 09:10,tea,1,2,1")
    till.send("2,@ 09:10,tea,3,2,1", "3,@ 09:20,bun,1,1,0")
    assert (till.money[1], till.refunded) == ({"jam": 3, "tea": 6}, (9, 0))
