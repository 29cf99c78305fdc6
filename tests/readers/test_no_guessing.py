"""What can be read two ways is refused with the setting that decides, unless the stream has seen the answer."""

from decimal import Decimal

import pytest

from basketd.errors import BadSetting
from basketd.settings.reading import Reading
from tests.readers.reading import as_workbook, baskets, delivered, refusal, times_of

TOTALS = "order,item,total\n1,a,5\n1,b,5\n2,a,7\n2,c,7\n3,b,9\n3,c,9\n"
CASES = [  # the file, the remedy that is named, a setting, and what the first basket then is
    ('basket,item,price\n1,a,"1,234"\n', "--decimal-mark", {"decimal_mark": "point"}, {"a": 1234}),
    ("basket;item;price\n1;a;1.234\n", "--decimal-mark", {"decimal_mark": "comma"}, {"a": 1234}),
    ("basket,item,date\n1,a,03/04/2024\n", "--date-order", {"date_order": "mdy"}, {"a": 1}),
    (
        "order_id,invoice_no,item\n1,1,a\n1,2,b\n2,2,c\n",
        "--columns basket=order_id",
        {"columns": "basket=invoice_no"},
        {"a": 1},
    ),
    ("basket,item,amount,revenue\n1,a,5,2\n", "--columns amount=", {"columns": "amount=revenue"}, {"a": 2}),
    ("basket,item,price,price\n1,a,5,2\n", "--columns price=", {"columns": "price=price (2)"}, {"a": 2}),
    (TOTALS, "amount=none", {"columns": "amount=none"}, {"a": 1, "b": 1}),
    ("Kvitto,Vara\n1,a\n1,b\n", "--columns basket=", {"columns": "basket=kvitto,item=VARA"}, {"a": 1, "b": 1}),
    ("1,a\n1,b\n2,a\n", "--columns basket=", {"columns": "basket=1,item=2"}, {"a": 1, "b": 1}),
    ("1,a\n1,b\n2,a\n", "--layout", {"layout": "baskets"}, {"1": 1, "a": 1}),
    ("customer,item\n1,a\n1,b\n", "--columns basket=", {"columns": "basket=customer"}, {"a": 1, "b": 1}),
    ('order,items\n1,"a, b;c"\n', "--item-separator", {"item_separator": "semicolon"}, {"a, b": 1, "c": 1}),
    ("ticket,tea,jam\n1,1,0\n0,1,1\n1,0,1\n", "basket=none", {"columns": "basket=none"}, {"ticket": 1, "tea": 1}),
    ('order,item\n1,"a,b"\n2,"c,d"\n', "--layout cell", {"layout": "cell"}, {"a": 1, "b": 1}),
]


@pytest.mark.parametrize(("text", "remedy", "setting", "first"), CASES)
def test_the_remedy_that_is_named_works(text, remedy, setting, first):
    assert remedy in refusal(text)
    assert baskets(text, **setting)[0] == first


def test_two_sheets_of_sales():
    book = as_workbook(May=[["basket", "item"], [1, "a"]], June=[["basket", "item"], [2, "b"]])
    assert "--sheet" in refusal(book, "a.xlsx")
    assert baskets(book, "a.xlsx", sheet="June") == [{"b": 1}]


def test_a_one_hot_table_with_a_stray_column_is_not_taken_for_baskets():
    text = "tea,jam,rye,egg,remark\n1,0,1,0,checked\n0,1,1,0,checked\n1,1,0,0,checked\n"
    assert baskets(text) == [{"tea": 1, "rye": 1}, {"jam": 1, "rye": 1}, {"tea": 1, "jam": 1}]
    assert "line 3" in refusal(text.replace("0,1,1,0", "0,l,1,0"))


def test_a_receipt_may_run_past_midnight():
    text = "basket,item,time\n1,a,2024-01-02 00:01\n1,b,2024-01-01 23:58\n"
    assert times_of(delivered(text)) == ["2024-01-01 23:58:00"]


@pytest.mark.usefixtures("any_blocks")
def test_the_whole_file_is_evidence():
    text = "basket;item;qty;price;date\n" + "".join(f"{n};a;1;1.234;03/04/2024\n" for n in range(20))
    delivery = delivered(text + "20;a;0,5;2;13/04/2024\n")
    assert (delivery.baskets.utilities[0], times_of(delivery)[0]) == (12_340_000, "2024-04-03 00:00:00")


def test_a_stream_remembers():
    header = "basket;item;price;date\n"
    known = delivered(header + "1;a;2,50;04/13/2024\n").layout
    known = delivered("a b", "other.dat", remembered=known).layout
    small = delivered(header + "2;a;1,234;03/04/2024\n", remembered=known)
    assert (small.baskets.utilities[0], times_of(small)) == (12_340, ["2024-03-04 00:00:00"])
    assert "earlier files use mdy" in refusal(header + "3;a;1;13/04/2024\n4;a;1;03/04/2024\n", remembered=known)
    assert "earlier files use comma" in refusal(header + "3;a;2.5;\n4;a;1,234;\n", remembered=known)
    assert baskets(header + "3;a;2.5;13/04/2024\n", remembered=known) == [{"a": Decimal("2.5")}]


@pytest.mark.parametrize(
    ("first", "small", "wanted"),
    [
        ("a,b,c\nb\nc,a\n", "a,b\n", {"a": 1, "b": 1}),
        ("order,items\n1,a;b\n", "order,items\n2,c\n", {"c": 1}),
        ("order,items\n1,a\n1,b\n", 'order,items\n2,"rye, sliced"\n', {"rye, sliced": 1}),
        ("tea,jam\n2,0\n0,1\n", "tea,jam\n3,4\n", {"tea": 3, "jam": 4}),
    ],
)
def test_a_small_file_is_read_like_the_rest(first, small, wanted):
    earlier = delivered(first)
    known = delivered("\n", remembered=delivered('[["x"]]', "other.json", remembered=earlier.layout).layout).layout
    assert baskets(small, remembered=known) == [wanted]
    assert delivered(small, remembered=known).basis == earlier.basis


def test_given_columns_beat_those_that_are_recognised():
    assert baskets("basket,item,qty,cost,amount\n1,a,2,3,99\n", columns="price=cost") == [{"a": 6}]
    assert 'no column "Cost" for the price' in refusal("basket,item\n1,a\n", columns="price=Cost")


@pytest.mark.parametrize(
    "setting", [{"columns": "colour=A"}, {"time_zone": "Mars"}, {"bad_rows": "5"}, {"encoding": "hex"}]
)
def test_a_mistaken_setting(setting):
    with pytest.raises(BadSetting):
        Reading.parse(setting)


def test_settings_are_written_as_they_are_parsed():
    reading = Reading.parse({"columns": 'basket=A+B,"price=Price, net"', "bad_rows": "0.5%", "delimiter": ";"})
    assert Reading.parse(reading.written()) == reading
    assert reading.named == {"basket": "A+B", "price": "Price, net"}


def stock_movements(header="Receipt,Item,Qty,Net Amount", line="tea,-2,-5.00"):
    return header + "\n" + "".join(f"{receipt},{line}\n" for receipt in range(1, 7))


@pytest.mark.parametrize(
    ("columns", "sale", "refund"),
    [
        ("Qty,Net Amount", "-2,-5.00", "1,2.50"),
        ("Qty,Net Amount", "-2,5.00", "1,-2.50"),
        ("Qty,Net Amount", "2-,($5.00)", "+1,$2.50"),
        ("Qty,Price", "-2,2.50", "1,2.50"),
        ("Net Amount", "-5.00", "5.00"),
    ],
)
def test_sales_with_a_minus_sign_are_asked_about(columns, sale, refund):
    text = stock_movements(f"Receipt,Item,{columns}", f"tea,{sale}") + f"7,tea,{refund}\n"
    assert refusal(text).endswith("basketd preview day.csv --sales-sign negative")
    assert baskets(text, sales_sign="negative") == [{"tea": 5}] * 6
    assert delivered(text, sales_sign="negative").baskets.utilities[-1] < 0


def test_a_type_shows_that_negative_lines_are_sales_and_the_stream_remembers_it():
    text = stock_movements("Receipt,Type,Item,Qty,Net Amount", "Sale,tea,-2,-5.00")
    assert baskets(text) == [{"tea": 5}] * 6
    layout = delivered(text).layout
    assert baskets("Receipt,Type,Item,Qty,Net Amount\n7,Sale,tea,1,2.50\n", remembered=layout) == []
    assert baskets("Order,SKU,Quantity,Price\n7,tea,1,2\n", remembered=layout) == [{"tea": 2}]


def test_a_file_of_refunds_is_not_asked_about_if_anything_shows_what_it_is():
    has_sold = delivered(stock_movements(line="tea,2,5.00")).layout
    assert baskets(stock_movements(), remembered=has_sold) == []
    assert "--sales-sign negative" in delivered(stock_movements(), remembered=has_sold).notes[0]
    assert baskets(stock_movements(), "returns.csv") == []
    assert baskets(stock_movements(), sales_sign="positive") == []
    assert baskets(stock_movements("Receipt,Type,Item,Qty", "Refund,tea,-2")) == []
    assert baskets(stock_movements("Receipt,Original Receipt,Item,Qty", "90,tea,-2")) == []
    few = delivered("Receipt,Item,Qty\n1,tea,-2\n")
    assert "--sales-sign negative" in few.notes[0]
    assert "--sales-sign" in refusal(stock_movements(), remembered=few.layout)
