"""What tills and spreadsheets really export, where the obvious reading would be wrong."""

from decimal import Decimal
from pathlib import Path

import pytest
import xlsxwriter

from tests.readers.reading import baskets, baskets_of, delivered, refusal, times_of

TEA_AND_JAM = [{"tea": 5, "jam": 2}]


@pytest.mark.parametrize("second", ["7.00", ""])
def test_the_total_of_a_single_receipt_is_not_taken_for_each_line(second):
    text = f"Order,Product,Qty,Price,Total\n1,tea,2,2.50,7.00\n1,jam,1,2.00,{second}\n"
    assert baskets(text) == baskets(text, columns="amount=none") == TEA_AND_JAM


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
    assert baskets(text)[1] == {"tea": Decimal("0.5"), "jam": Decimal("1.2")}
    earlier = delivered(header + "1,tea,2,1.0\n2,tea,1,0.5\n").layout
    assert baskets(text, remembered=earlier)[1] == {"tea": Decimal("0.5"), "jam": Decimal("0.3")}


@pytest.mark.parametrize("header", ["Margin %", "Margin (%)"])
def test_a_percentage_is_no_amount(header):
    assert baskets(f"Receipt,Item,Qty,Price,{header}\n1,tea,2,2.50,30\n1,jam,1,2.00,45\n") == TEA_AND_JAM


def test_a_column_that_looks_like_the_missing_price_is_named_once_the_stream_has_begun_without_it():
    earlier = delivered("Receipt,Item,Qty\n1,tea,2\n").layout
    delivery = delivered("Receipt,Item,Qty,Shelf Price\n1,tea,2,2.50\n", remembered=earlier)
    assert baskets_of(delivery) == [{"tea": 2}]
    assert "--columns 'price=Shelf Price'" in delivery.notes[0]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("code", ["A1", "A2", "A3"]),
        ("receipt,cashier", ["1,Al", "2,Bo", "3,Al"]),
        ("receipt,Employee ID", ["1,17", "2,13", "3,17"]),
        ("loyalty", ["17850", "13047", "17850"]),
    ],
)
@pytest.mark.parametrize(("yes", "no"), [("1", "0"), ("True", "False")])
def test_columns_that_describe_a_one_hot_row_are_not_items(header, cells, yes, no):
    flags = [f"{yes},{no},{yes}", f"{no},{yes},{yes}", f"{yes},{yes},{no}"]
    delivery = delivered("\n".join([f"{header},tea,jam,rye", *map(",".join, zip(cells, flags, strict=True))]))
    assert baskets_of(delivery) == [{"tea": 1, "rye": 1}, {"jam": 1, "rye": 1}, {"tea": 1, "jam": 1}]
    assert header.rpartition(",")[2] in delivery.notes[0]


def test_lines_with_flags_and_an_unknown_item_column_are_no_one_hot_table():
    text = "Receipt,Ware,Void,Promo,Gift\n1,tea,0,1,0\n1,jam,0,0,0\n2,tea,0,0,1\n2,rye,1,0,0\n"
    assert "no column is recognised as the item" in refusal(text)


@pytest.mark.parametrize("label", ["{},Total", "{},Subtotal:", "{} Total,"])
def test_a_subtotal_under_each_receipt_is_no_item(label, any_blocks):
    rows = ["1,tea,5", "1,jam,2", label.format(1) + ",7", "2,tea,3", label.format(2) + ",3"]
    rows += ["3,jam,1", label.format(3) + ",1", "Grand Total,,11"]
    assert baskets("\n".join(["Receipt,Item,Amount", *rows])) == [*TEA_AND_JAM, {"tea": 3}, {"jam": 1}]


def test_a_product_may_be_called_total():
    assert baskets("Receipt,Item\n1,tea\n1,Total\n2,tea\n3,jam\n")[0] == {"tea": 1, "Total": 1}


def test_ids_before_each_basket_are_not_taken_for_items(any_blocks):
    text = "T100,tea,jam\nT200,jam\nT300,tea,rye,jam\n"
    assert "--layout baskets --columns basket=1" in refusal(text)
    assert "T100" in baskets(text, layout="baskets")[0]
    for header in ("", "TID,Items\n"):
        delivery = delivered(header + text, layout="baskets", columns="basket=1")
        assert [sorted(each) for each in baskets_of(delivery)] == [["jam", "tea"], ["jam"], ["jam", "rye", "tea"]]
        assert delivery.baskets.receipts.to_pylist() == ["T100", "T200", "T300"]


def test_a_web_page_saved_as_a_workbook_is_refused():
    assert "HTML" in refusal("<html><table>\n<tr><td>1</td><td>tea, green</td></tr></table></html>", "sales.xls")


def test_tab_separated_names_are_not_split_at_their_spaces():
    text = "tea\twhole milk\njam\trye\n"
    assert "--layout baskets" in refusal(text, "day.txt")
    assert baskets(text, "day.txt", layout="baskets") == [{"tea": 1, "whole milk": 1}, {"jam": 1, "rye": 1}]
    assert baskets("# two words\n" + "tea\tjam\n" * 2, "day.txt") == [{"tea": 1, "jam": 1}] * 2


def test_counts_before_the_items_of_a_cell_are_quantities():
    assert baskets('order,items\n1,"5 x tea, 2× jam"\n2,1 x tea\n') == [*TEA_AND_JAM, {"tea": 1}]
    assert baskets('order,items\n1,"2 x AA batteries, jam"\n') == [{"2 x AA batteries": 1, "jam": 1}]


@pytest.mark.parametrize("name", ["sales.xls", "sales.ods"])
def test_older_and_open_workbooks(name):
    """Written with xlwt and odfpy: a title, real dates, an id with zeros, and a barcode as a number."""
    delivery = delivered(Path(__file__).with_name(name).read_bytes(), name)
    assert baskets_of(delivery) == [{"007": 5, "4006381333931": Decimal("0.385")}, {"thé": 3}]
    assert times_of(delivery) == ["2024-03-13 09:05:00", "2024-03-14 10:00:00"]


def test_a_workbook_with_macros(tmp_path):
    (macros := tmp_path / "vbaProject.bin").write_bytes(b"never run")
    with xlsxwriter.Workbook(path := tmp_path / "sales.xlsm") as book:
        book.add_vba_project(macros)
        sheet = book.add_worksheet()
        for number, row in enumerate([["Receipt", "Item", "Amount"], [1, "tea", 5], [1, "jam", 2]]):
            sheet.write_row(number, 0, row)
    assert baskets(path.read_bytes(), path.name) == TEA_AND_JAM


def test_remedies_can_be_pasted_into_a_shell():
    text = "Order No,Item,Line Total,Sales Value\n1,tea,2,3\n"
    assert "--columns 'amount=Line Total'" in refusal(text)
