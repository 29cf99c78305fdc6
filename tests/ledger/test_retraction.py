"""Taking a delivery back counts again only those that are tied to it."""

import pytest

from basketd.errors import Conflict
from tests.engines import fresh_view, push, started
from tests.ledger.shops import SETTINGS, baskets_in, export

HEADER = "Receipt,Timestamp,Customer ID,SKU,Qty,Price"


@pytest.fixture
def engine(tmp_path):
    with started(tmp_path, **SETTINGS) as engine:
        yield engine
        assert engine.verify()["problems"] == []


def send(engine, *deliveries, **terms):
    for rows in deliveries:
        push(engine, export(*rows.split(";"), header=HEADER), "till.csv", **terms)


def baskets(engine):
    return baskets_in(fresh_view(engine).snapshot)


def counted_again(engine):
    return sorted(entry.number for entry in engine.ledger(100) if entry.first_seq > entry.position)


def test_only_tied_deliveries_are_counted_again_and_they_keep_their_places(engine):
    send(
        engine,
        "1,@ 09:00,Ann,tea,3,2",
        "2,@ 09:30,Ann,tea,2,2",
        "3,@ 10:00,Bob,jam,1,3",
        "4,@ 10:30,Ann,tea,-1,2;5,@ 10:40,Cy,rye,1,4",
        "6,@ 11:00,Bob,bun,1,1",
    )
    engine.retract("2")
    assert baskets(engine) == [{"tea": 2}, {"jam": 1}, {"rye": 1}, {"bun": 1}]
    assert counted_again(engine) == [4]


def test_a_refund_that_found_no_sale_gets_the_one_that_is_freed(engine):
    send(engine, "1,@ 09:00,Ann,tea,1,2", "2,@ 10:00,Ann,tea,-1,2", "3,@ 11:00,Ann,tea,-1,2")
    engine.retract("2")
    assert (baskets(engine), fresh_view(engine).snapshot.window.refunded[1]) == ([], 0)


def test_a_refund_finds_the_line_that_a_retracted_edit_had_taken_away(engine):
    send(engine, "1,@ 09:00,Ann,tea,2,2;1,@ 09:00,Ann,jam,1,3;2,@ 09:30,,rye,1,4")
    send(engine, "1,@ 09:00,Ann,jam,1,3;2,@ 09:30,,rye,1,4", "3,@ 11:00,Ann,tea,-1,2")
    engine.retract("2")
    assert baskets(engine) == [{"tea": 1, "jam": 1}, {"rye": 1}]


def test_a_replacement_ties_in_the_deliveries_that_it_meets(engine):
    send(engine, "1,@ 09:00,,egg,1,1", "2,@ 10:00,,tea,1,2", "3,@ 11:00,,jam,1,3")
    send(engine, "2,@ 10:00,,tea,5,2;4,@ 09:10,,rye,1,4", replace="1")
    assert baskets(engine) == [{"tea": 1}, {"rye": 1}, {"jam": 1}]
    assert counted_again(engine) == [2, 4]


def test_a_replacement_is_asked_only_about_receipts_that_come_before_it(engine):
    send(engine, "1,@ 09:00,,egg,1,1", "2,@ 10:00,,tea,1,2", "3,@ 11:00,,jam,1,3")
    with pytest.raises(Conflict, match="same-number"):
        send(engine, "1,@ 15:00,,rye,1,4", replace="2")
    send(engine, "3,@ 08:00,,rye,1,4", replace="2")
    assert baskets(engine) == [{"egg": 1}, {"jam": 1}]


def test_sales_of_one_moment_keep_their_order_for_a_later_refund(engine):
    send(engine, "1,@,,egg,1,1", "1,@,,egg,1,1;2,@,Ann,tea,2,2", "3,@,Ann,tea,5,2")
    engine.retract("1")
    send(engine, "4,#,Ann,tea,-1,2")
    assert baskets(engine) == [{"egg": 1}, {"tea": 2}, {"tea": 4}]


def test_one_that_was_counted_again_leaves_the_window_and_the_log_in_its_turn(tmp_path):
    def day(number):
        return f"{number},2024-03-{number:02} 09:00,Ann,item{number},2,2"

    def check(engine, last):
        snapshot = fresh_view(engine).snapshot
        assert baskets_in(snapshot) == [{f"item{number}": 2} for number in (last - 1, last)]
        assert (snapshot.history.baskets, engine.verify()["problems"]) == (last, [])

    settings = SETTINGS | {"window": 2, "columns": "price=Price"}
    with started(tmp_path, {"keep_baskets": 0}, **settings) as engine:
        send(engine, day(1), f"{day(1)};{day(2)}", day(3), day(4))
        engine.retract("1")
        check(engine, 4)
    for number in range(5, 11):
        with started(tmp_path, {"keep_baskets": 0}, **settings) as engine:
            send(engine, day(number), "99,2024-03-01 12:00,,gum,1,1")
            engine.retract(str(engine.ledger(1)[0].number))
            check(engine, number)
            for _ in range(2):
                engine.checkpoint()


def test_the_end_of_a_receipt_in_an_overlapping_export_stays_a_repeat(engine):
    tea, jam, rye = "1,@ 09:00:05,,tea,1,2", "1,@ 09:02:20,,jam,1,3", "2,@ 09:05:10,,rye,1,4"
    send(engine, f"{tea};{jam}", rye, f"{jam};{rye}")
    engine.retract("2")
    assert baskets(engine) == [{"tea": 1, "jam": 1}, {"rye": 1}]
    engine.retract("1")
    assert baskets(engine) == [{"jam": 1}, {"rye": 1}]
