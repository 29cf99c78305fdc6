"""What tills and spreadsheets really export, where the obvious reading would be wrong."""

from decimal import Decimal

import pytest

from tests.readers.reading import baskets, baskets_of, delivered, refusal

TEA_AND_JAM = [{"tea": 5, "jam": 2}]


@pytest.mark.parametrize("second", ["7.00", ""])
def test_the_total_of_a_single_receipt_is_not_taken_for_each_line(second):
    text = f"Order,Product,Qty,Price,Total\n1,tea,2,2.50,7.00\n1,jam,1,2.00,{second}\n"
    assert "--columns amount=none" in refusal(text)
    assert baskets(text, columns="amount=none") == TEA_AND_JAM


def test_lines_of_equal_worth_are_no_receipt_total():
    assert baskets("Order,Product,Qty,Price,Total\n1,tea,2,1.00,2.00\n1,jam,1,2.00,2.00\n") == [{"tea": 2, "jam": 2}]


def test_an_amount_may_be_the_quantity():
    text = "Receipt,Item,Amount,Price\n1,tea,2,2.50\n1,jam,1,2.00\n"
    assert "--columns quantity=Amount" in refusal(text)
    assert baskets(text, columns="quantity=Amount") == TEA_AND_JAM
    assert baskets("Receipt,Item,Amount,Price\n1,tea,5,2.50\n1,jam,2,2.00\n") == TEA_AND_JAM


def test_a_margin_may_be_per_unit_unless_the_stream_has_shown_otherwise():
    header = "Receipt,Item,Qty,Net Profit\n"
    text = header + "1,tea,2,0.5\n1,jam,1,0.3\n2,tea,1,0.5\n2,jam,4,0.3\n"
    assert "--columns 'price=Net Profit'" in refusal(text)
    assert baskets(text, columns="price=Net Profit")[1] == {"tea": Decimal("0.5"), "jam": Decimal("1.2")}
    earlier = delivered(header + "1,tea,2,1.0\n2,tea,1,0.5\n").layout
    assert baskets(text, remembered=earlier)[1] == {"tea": Decimal("0.5"), "jam": Decimal("0.3")}


@pytest.mark.parametrize("header", ["Margin %", "Margin (%)"])
def test_a_percentage_is_no_amount(header):
    assert baskets(f"Receipt,Item,Qty,Price,{header}\n1,tea,2,2.50,30\n1,jam,1,2.00,45\n") == TEA_AND_JAM


def test_a_column_that_looks_like_the_missing_price_is_named():
    delivery = delivered("Receipt,Item,Qty,Shelf Price\n1,tea,2,2.50\n")
    assert baskets_of(delivery) == [{"tea": 2}]
    assert "--columns 'price=Shelf Price'" in delivery.notes[0]
