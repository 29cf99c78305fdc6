"""Which lines make a basket, and what a delivery says about each basket."""

import random
from collections import defaultdict
from datetime import datetime, timedelta

import pytest

from basketd.sales.baskets import ONE
from tests.readers.reading import as_csv, baskets, baskets_of, delivered, names_of, refusal, times_of

pytestmark = pytest.mark.usefixtures("any_blocks")


def texts(labels):
    return [labels.text(n) for n in range(len(labels.codes))]


def test_a_delivery_holds_every_line_with_its_quantity():
    delivery = delivered("Receipt,Item,Qty,Price\n1,tea,2,2\n1,tea,0.5,2\n1,jam,-1,3\n2,rye,1,4\n2,rye,-1,4\n")
    assert (delivery.baskets.quantities[:] / ONE).tolist() == [2.5, -1, 0]
    assert delivery.baskets.utilities.tolist() == [50_000, -30_000, 0]


def test_small_whole_quantities_take_a_byte_and_scans_add_up():
    assert delivered("Receipt,Item\n1,tea\n1,jam\n").baskets.quantities is None
    quantities = delivered("Receipt,Item\n1,tea\n1,tea\n1,jam\n2,tea\n2,rye\n").baskets.quantities
    assert (quantities[:] // ONE).tolist() == [2, 1, 1, 1]
    assert quantities.steps.itemsize == 1


@pytest.mark.parametrize("columns", [None, "basket=Store+Till+Receipt", "basket=Receipt+Date"])
@pytest.mark.parametrize("seed", range(3))
def test_tills_that_share_numbers_and_start_again_each_day(columns, seed):
    chance, rows, wanted = random.Random(seed), [], defaultdict(dict)
    for day in ("2024-03-13", "2024-03-14", "2024-03-15"):
        for number in range(1, 8):
            for store, till in (("North", "1"), ("North", "2"), ("South", "1")):
                for item in chance.sample("abcdef", chance.randint(1, 3)):
                    rows.append([store, till, number, day, f"{8 + number:02}:{chance.randrange(5):02}", item])
    rows.sort(key=lambda row: row[3:5]) if seed else chance.shuffle(rows)
    for store, till, number, day, _, item in rows:
        wanted[store, till, str(number), day][item] = 1
    delivery = delivered(as_csv([["Store", "Till", "Receipt", "Date", "Time", "Item"], *rows]), columns=columns)
    found, days = delivery.baskets, [time[:10] for time in times_of(delivery)]
    keys = zip(texts(found.stores), texts(found.tills), found.receipts.to_pylist(), days, strict=True)
    assert list(zip(keys, baskets_of(delivery), strict=True)) == list(wanted.items())
    assert delivery.customers is None


def test_the_cells_of_a_joined_id_are_kept_for_receipts_stored_before():
    delivery = delivered("Till,Receipt,Item\nT1,17,tea\n", columns="basket=Till+Receipt")
    assert (delivery.baskets.receipts.to_pylist(), delivery.joined_ids.to_pylist()) == (["17"], ["T1+17"])


def test_a_receipt_runs_past_midnight_among_numbers_that_start_again():
    text = "Receipt,Time,Item\n9,2024-03-13 23:50,a\n9,2024-03-14 00:10,b\n9,2024-03-14 23:00,c\n"
    assert baskets(text) == [{"a": 1, "b": 1}, {"c": 1}]
    assert baskets(text, columns="time=none") == [{"a": 1, "b": 1, "c": 1}]


@pytest.mark.parametrize("header", ["Pos", "Location", "Store Code"])
def test_a_column_that_changes_within_receipts_is_no_till(header):
    assert baskets(f"Bon,{header},Artikel\n1,1,tea\n1,2,jam\n2,1,tea\n") == [{"tea": 1, "jam": 1}, {"tea": 1}]


def test_numbers_that_start_again_with_each_shift_are_a_question_but_open_tabs_are_not():
    def file_of(later):
        rows = [[n, f"2024-03-13 09:{n:02}", "a"] for n in range(30)]
        rows += [[n, f"2024-03-13 15:{minute:02}", "b"] for minute, n in enumerate(later)]
        return as_csv([["Receipt", "Time", "Item"], *rows])

    assert refusal(file_of(range(30))).endswith("--columns basket=Receipt+Time")
    assert len(baskets(file_of(range(30)), columns="basket=Receipt+Time")) == 60
    assert len(baskets(file_of(random.Random(1).sample(range(30), 30)))) == 30


def visits(clock):
    chance = random.Random(1)
    moments = [datetime(2024, 3, 13 + day, 8) + timedelta(minutes=20 * n) for day in range(5) for n in range(20)]
    return [[chance.randrange(15) * 37, f"{moment:%Y-%m-%d{clock}}", f"i{n}"] for n, moment in enumerate(moments)]


def test_a_number_that_recurs_in_no_order_is_a_customer():
    rows = visits("")
    delivery = delivered(as_csv([["Transaction", "Date", "Item"], *rows]))
    wanted = dict.fromkeys((str(number), day) for number, day, _ in rows)
    assert texts(delivery.customers) == [number for number, _ in wanted]


def test_a_customer_s_visits_of_one_day_are_not_joined():
    text = as_csv([["Transaction", "Date", "Item"], *visits(" %H:%M")])
    assert refusal(text).endswith("--columns basket=Transaction+Date,customer=Transaction")
    assert len(baskets(text, columns="basket=Transaction+Date,customer=Transaction")) == 100


def test_customers_are_spelled_alike_and_placeholders_are_nobody():
    text = "Receipt,Item,Customer ID\n1,a,\n1,b,17850.0\n2,a,17850\n3,a,Guest\n4,a,0\n5,a,nan\n"
    assert texts(delivered(text).customers) == ["17850", "17850", None, None, None]


def test_a_customer_passes_from_a_heading_to_its_lines_but_not_to_another_till():
    text = "Till,Receipt,Type,Item,Customer\nA,1,Sale,,Al\nA,1,Item,a,\nA,2,Item,a,Bo\nB,2,Item,a,\n"
    assert texts(delivered(text).customers) == ["Al", "Bo", None]


def test_a_blank_date_comes_from_its_receipt_or_its_neighbours():
    rows = ["1,,a", "2,2024-03-13 09:00,a", "3,,a", "3,2024-03-13 10:00,b", "4,,a", "2,,c", "5,2024-03-13 11:00,a"]
    delivery = delivered("\n".join(["Receipt,Date,Item", *rows]))
    assert [time[11:16] for time in times_of(delivery)] == ["09:00", "09:00", "10:00", "10:00", "11:00"]
    assert delivery.guessed_times.tolist() == [True, False, False, True, False]


def test_an_undated_first_receipt_of_a_day_belongs_to_that_day():
    text = "Receipt,Date,Item\n1,2024-03-13,a\n2,2024-03-13,b\n1,,c\n2,2024-03-14,d\n"
    delivery = delivered(text)
    assert baskets_of(delivery) == [{"a": 1}, {"b": 1}, {"c": 1}, {"d": 1}]
    assert times_of(delivery)[2] == "2024-03-14 00:00:00"


def test_the_new_lines_of_a_grown_file_take_a_date_from_the_old():
    first = "Receipt,Date,Time,Item\n1,2024-03-13,09:00,a\n"
    assert times_of(delivered(first + "2,,09:05,b\n", skip=len(first))) == ["2024-03-13 09:00:00"]


def test_a_file_with_no_dates_says_so():
    delivery = delivered("Receipt,Date,Item\n1,,a\n2,,b\n")
    assert times_of(delivery) == [None, None]
    assert "go by their arrival" in delivery.notes[0]


def test_a_refund_names_its_receipt_in_a_column_or_by_its_own_number():
    named = delivered("Receipt,Original Receipt,Item,Qty\n1,,a,2\n2,1,a,-1\n")
    assert named.refunded_receipts.to_pylist() == [None, "1"]
    again = delivered("Order,Date,Item,Qty\n7,2024-03-13,a,2\n8,2024-03-13,a,1\n7,2024-03-20,a,-1\n")
    assert again.refunded_receipts.to_pylist() == [None, None, "7"]


def test_categories_are_kept_by_item():
    delivery = delivered("Receipt,SKU,Department,Category\n1,7,Food,Bakery\n1,8,Food,\n2,7,Food,\n")
    assert {header: texts(groups) for header, groups in delivery.categories.items()} == {
        "Department": ["Food", "Food"],
        "Category": ["Bakery", None],
    }


@pytest.mark.parametrize(("header", "named"), [("Category", False), ("Shelf", False), ("Kod", True)])
def test_a_group_of_products_is_not_called_by_one_of_their_names(header, named):
    text = "Receipt,Kod,Description,Category,Shelf\n1,7,Bun,Bakery,A\n1,8,Cola,Drinks,A\n"
    assert bool(names_of(delivered(text, columns=f"item={header}"))) == named


def test_a_customer_does_not_pass_to_another_tills_receipt_of_the_same_number():
    rows = "A,1,Ann,Cancelled,tea\nB,1,,Completed,jam\n"
    customers = delivered(f"Till,Receipt,Customer ID,Status,Item\n{rows}").customers
    assert customers is None or customers.text(1) is None
