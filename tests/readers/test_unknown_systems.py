"""Exports that no description knows are read by the general rules, or refused with a command that reads them."""

import json
import shlex
from decimal import Decimal

import pytest

from basketd.sales.baskets import ONE
from tests.readers.reading import baskets, baskets_of, delivered, refusal, times_of

SOLD = [{"tea": 5, "jam": 3}, {"tea": Decimal("2.5"), "jam": 9}]

EXPORTS = {  # each holds SOLD
    "a price for the line": """Receipt,Item,Qty,Price
        1,tea,2,5.00|1,jam,1,3.00|2,tea,1,2.50|2,jam,3,9.00""",
    "gross and net": """Sale ID,Product,Qty,Gross Sales,Discounts,Net Sales,Gross Profit,Total
        1,tea,2,6,-1,5,2,6|1,jam,1,3,0,3,1,3.6|2,tea,1,2.5,0,2.5,1,3|2,jam,3,9,0,9,3,10.8""",
    "a unit price beside the line's": """Check,Item,Qty,Price,Net Price
        1,tea,2,2.50,5.00|1,jam,1,4.00,3.00|2,tea,1,2.50,2.50|2,jam,3,3.00,9.00""",
    "before and after tax": """Order,Item,Qty,Total,Tax,Subtotal
        1,tea,2,6,1,5|1,jam,1,3.6,0.6,3|2,tea,1,3,0.5,2.5|2,jam,3,10.8,1.8,9""",
    "before and after a discount": """Order,Item,Qty,Amount,Discount,Total
        1,tea,2,6,1,5|1,jam,1,3,0,3|2,tea,1,2.5,0,2.5|2,jam,3,9,0,9""",
    "money off": """Order,Item,Qty,Unit Price,Discount
        1,tea,2,3.00,1.00|1,jam,1,3.00,|2,tea,1,3.00,0.50|2,jam,3,3.00,0""",
    "a rate off": """Order,Item,Qty,Unit Price,Discount %
        1,tea,2,5.00,50|1,jam,1,3.00,0|2,tea,1,2.50,|2,jam,3,4.00,25""",
    "a price that has its discount off": """Order,Item,Qty,Unit Price,Discount
        1,tea,2,2.50,0|1,jam,1,3.00,0|2,tea,1,1.00,1.50|2,tea,1,1.50,1.00|2,jam,3,3.00,0""",
    "money off the order": """Order,Item,Qty,Unit Price,Order Discount
        1,tea,2,5.00,8.00|1,jam,1,6.00,8.00|2,tea,1,2.50,0|2,jam,3,3.00,0""",
    "the receipt's total": """Order,Item,Qty,Price,Total
        1,tea,2,2.50,8|1,jam,1,3,8|2,tea,1,2.50,11.5|2,jam,3,3,11.5""",
    "a row total before its discount": """Order,SKU,Qty,Price,Discount Amount,Row Total
        1,tea,2,3,1,6|1,jam,1,3,0,3|2,tea,1,2.5,0,2.5|2,jam,3,3,0,9""",
    "a final price for the line": """Receipt,Name,Quantity,Price,Discount,Final price
        1,tea,2,3,1,5|1,jam,1,3,0,3|2,tea,1,3,0.5,2.5|2,jam,3,3.2,0.6,9""",
    "a total with tax": """Order,Product,Qty,Product Unit Price,Tax,Total
        1,tea,2,2.5,1,6|1,jam,1,3,0.6,3.6|2,tea,1,2.5,0.5,3|2,jam,3,3,1.8,10.8""",
    "a discount on first lines": """Order,Discount Amount,Item,Qty,Price
        1,8,tea,2,5|1,,jam,1,6|2,11.5,tea,1,5|2,,jam,3,6""",
    "cents": """order_id,product,qty,price_cents
        1,tea,2,250|1,jam,1,300|2,tea,1,250|2,jam,3,300""",
    "blank columns": """Receipt No,Order No,SKU,Item Name,Amount,Qty,Price
        ,1,,tea,,2,2.5|,1,,jam,,1,3|,2,,tea,,1,2.5|,2,,jam,,3,3""",
    "first lines only": """Order,Date,Status,Item,Qty,Price
        1,2024-03-13,paid,tea,2,2.5|,,,jam,1,3|9,2024-03-13,cancelled,tea,1,2.5|,,,rye,1,1|2,2024-03-14,paid,tea,1,2.5
        ,,,jam,3,3""",
    "a status on one of scattered lines": """Order,Status,Total,Item,Qty,Price
        9,,,rye,1,1|1,paid,8,tea,2,2.5|,,,,,|2,,,jam,3,3|2,paid,11.5,tea,1,2.5|9,voided,3.5,tea,1,2.5|1,,,jam,1,3""",
    "goods of the type Card": """Order,Item Type,Item,Qty,Price,Cancel Date
        1,Card,tea,2,2.5,2024-04-01|1,Gift,jam,1,3,2024-04-01|2,Card,tea,1,2.5,2024-04-01|2,Gift,jam,3,3,2024-04-01""",
    "a void on a first line": """Check,Item,Qty,Price,Void
        1,rye,1,1,Y|1,tea,2,2.5,|1,jam,1,3,|2,tea,1,2.5,|2,jam,3,3,""",
    "types of line": """Ticket,Line Type,Description,Qty,Amount
        1,Header,Table 4,,8|1,Item,tea,2,5|1,Item,jam,1,3|1,Tax,VAT,,1|1,Payment,Visa,,9|2,Header,Bar,,11.5
        2,Item,tea,1,2.5|2,Item,jam,3,9|2,Tip,,,1|2,Shipping,DHL,1,4|3,Payment,Cash,,20""",
    "payment means a sale": """Transaction ID,Event Type,Item,Qty,Net Sales
        1,Payment,tea,2,5|1,Payment,jam,1,3|2,Payment,tea,1,2.5|2,Payment,jam,3,9""",
    "delivery is a kind of order": """Order,Type,Item,Qty,Price
        1,Delivery,tea,2,2.5|1,Delivery,jam,1,3|2,Pickup,tea,1,2.5|2,Pickup,jam,3,3""",
    "deliveries among numbers that start again": """Order,Date,Type,Item,Qty,Price
        1,2024-03-13,Delivery,tea,2,2.5|1,2024-03-13,Delivery,jam,1,3|2,2024-03-13,Void,rye,1,1
        1,2024-03-14,Pickup,tea,1,2.5|1,2024-03-14,Pickup,jam,3,3""",
    "a refunded sale beside another item's refund": """Order,Status,Item,Qty,Price
        1,Paid,tea,2,2.5|1,Paid,jam,1,3|2,Paid,tea,1,2.5|2,Paid,jam,3,3|3,Refunded,egg,1,1|4,Paid,rye,-1,1""",
    "a void that reverses a line": """Receipt,Type,Item,Qty,Amount
        1,Sale,tea,2,5|1,Sale,rye,1,1|1,Void,rye,-1,-1|1,Sale,jam,1,3|2,Sale,tea,1,2.5|2,Sale,jam,3,9""",
    "a void on both rows": """Receipt,Item,Qty,Amount,Voided
        1,tea,2,5,0|1,tea,1,2.5,1|1,tea,-1,-2.5,1|1,jam,1,3,0|2,tea,1,2.5,0|2,jam,3,9,0""",
    "a row of money off": """Receipt,Row Type,SKU,Qty,Amount
        1,Item,tea,2,6|1,Discount,tea,,-1|1,Item,jam,1,3|2,Item,tea,1,2.5|2,Item,jam,3,9|3,Discount,,,-0.01""",
    "rows of money off the receipt": """Receipt,Line Type,Status,Item,Qty,Price
        1,Item,,tea,2,5|1,Item,,jam,1,6|1,Discount,,Half price,,-8|2,Item,,tea,1,2.5|2,Item,,jam,3,3
        2,Discount,void,Staff,1,-1|2,Discount,void,tea,1,-1|2,Discount,,Loyalty,,""",
    "a discount without a code": """Order,SKU,Description,Qty,Price
        1,tea,Tea,2,5|1,jam,Jam,1,6|1,,Discount,1,-8|2,tea,Tea,1,2.5|2,jam,Jam,3,3""",
    "a short name for money off": """Order,Item,Qty,Unit Price,Disc Amt
        1,tea,2,3.10,1.20|1,jam,1,3,0|2,tea,1,2.5,0|2,jam,3,3,0""",
    "a part of the order refunded": """Order,Total,Amount Refunded,Item,Qty,Unit Price
        1,20,10,tea,2,5|1,,,jam,1,6|2,14,0,tea,1,2.5|2,,,jam,3,3""",
    "a refund in a sum and in quantities": """Order,Refunded Amount,Item,Qty,Qty Refunded,Unit Price
        1,2.5,tea,3,1,2.5|1,2.5,jam,1,0,3|2,0,tea,1,0,2.5|2,0,jam,3,0,3""",
    "a void that shows only in its money": """Receipt,Item,Qty,Amount
        1,tea,2,5|1,rye,2,2|1,rye,2,-2|1,jam,1,3|2,tea,1,2.5|2,jam,3,9""",
    "states of the handover and of a claim": """Order,Fulfillment Status,Refund Status,Item,Qty,Price
        1,Failed,,tea,2,2.5|1,Failed,,jam,1,3|2,Sent,Rejected,tea,1,2.5|2,Sent,Rejected,jam,3,3|3,Canceled,,rye,1,1""",
    "other words for no sale": """Order,Current state,Item,Qty,Price
        1,Sent,tea,2,2.5|1,Sent,jam,1,3|2,Sent,tea,1,2.5|2,Sent,jam,3,3|3,Payment error,rye,1,1
        4,Buyer cancelled,rye,1,1|5,Refunded in full,rye,1,1|6,Denied,rye,1,1""",
    "a cancellation with its reason": """Order,Status,Item,Qty,Price
        1,Partial refund,tea,2,2.5|1,Partial refund,jam,1,3|2,Sent,tea,1,2.5|2,Sent,jam,3,3|3,Cancelled: fraud,rye,1,1
        4,Cancelled/Refunded,rye,1,1|5,Cancelled before shipping,rye,1,1""",
    "a product type that sounds like a refund": """Order,Type,Item,Qty,Price
        1,Day return,tea,2,2.5|1,Single,jam,1,3|2,Day return,tea,1,2.5|2,Single,jam,3,3""",
    "kinds of payment and of tax": """Ticket,Detail Type,Description,Qty,Amount
        1,Item,tea,2,5|1,Item,jam,1,3|1,Tax 20%,VAT,1,1|1,Card Payment,Visa,1,9|2,Item,tea,1,2.5|2,Item,jam,3,9
        2,Service Fee,Service,1,1|2,Credit Card,Amex,1,12.5""",
    "letters for types": """Receipt,Type,Item,Qty,Amount
        1,S,tea,2,5|1,V,rye,1,1|1,S,jam,1,3|2,S,tea,1,2.5|2,S,jam,3,9""",
    "states that are still sales": """Order,Order Status,Ship State,Item,Qty,Price
        1,Partially refunded,VOID,tea,2,2.5|1,Partially refunded,VOID,jam,1,3|2,Shipping,TX,tea,1,2.5
        2,Cancel requested,TX,jam,3,3|3,wc-refunded,TX,jam,1,3|4,Cancelled by customer,TX,jam,1,3""",
    "quantities that came back": """item_id,increment_id,status,sku,qty_ordered,qty_refunded,price,row_total
        11,1,complete,tea,3,1,2.5,7.5|12,1,complete,jam,1,0,3,3|13,2,complete,tea,1,0,2.5,2.5|14,2,complete,jam,3,0,3,9
        15,2,complete,rye,1,1,1,1|16,3,canceled,rye,1,0,1,1""",
    "an id that numbers the lines": """Transaction ID,Order ID,Item Name,Quantity,Price
        1,A,tea,2,2.5|2,A,jam,1,3|3,B,tea,1,2.5|4,B,jam,3,3""",
    "an item number that counts lines": """Order,Item #,Item Name,Qty,Price
        1,1,tea,2,2.5|1,2,jam,1,3|2,1,jam,3,3|2,2,tea,1,2.5""",
    "charges without a code": """Order,SKU,Description,Qty,Price
        1,tea,Tea,2,2.5|1,jam,Jam,1,3|1,,Shipping,1,4|2,,Tea,1,2.5|2,jam,Jam,3,3|2,,,,""",
    "a product code called Store Code": """Time,Operation Type,Store Code,Line Item,Price,Qty,Net Total,Txn
        2024-03-13 09:00,Sale,11,tea,2.5,2,5,a|2024-03-13 09:00,Sale,12,jam,3,1,3,a
        2024-03-13 09:10,Sale,11,tea,2.5,1,2.5,b|2024-03-13 09:10,Sale,12,jam,3,3,9,b""",
}


def file_of(text):
    return "\n".join(row.strip() for row in text.replace("|", "\n").splitlines()) + "\n"


@pytest.mark.parametrize("case", EXPORTS)
@pytest.mark.usefixtures("any_blocks")
def test_with_no_flags(case):
    assert baskets(file_of(EXPORTS[case])) == SOLD


@pytest.mark.parametrize("case", EXPORTS)
def test_the_columns_that_are_reported_give_the_same(case):
    text = file_of(EXPORTS[case])
    assert baskets(text, columns=delivered(text).layout["columns"]) == SOLD


def test_a_cancelled_receipt_is_a_basket_with_no_lines():
    delivery = delivered(file_of(EXPORTS["first lines only"]))
    assert delivery.baskets.receipts.to_pylist() == ["1", "9", "2"]
    assert delivery.baskets.offsets.tolist() == [0, 2, 2, 4]
    assert delivery.left_out == {'Status is "cancelled"': 2}


@pytest.mark.parametrize(
    "text",
    [
        "Receipt,Type,Item,Qty,Amount|1,Sale,tea,2,5|2,Refund,tea,1,2.5",
        "Receipt,Type,Item,Qty,Amount|1,Sale,tea,2,5|2,Return,tea,-1,-2.5",
        "Receipt,Type,Item,Qty,Amount|1,Sales Receipt,tea,2,5|2,Refund Receipt,tea,1,2.5",
        "Receipt,Type,Item,Qty,Amount|1,SALE_ITEM,tea,2,5|2,RETURN_ITEM,tea,1,2.5",
        "Receipt,Type,Item,Qty,Amount|1,Sale,tea,2,5|2,Partial refund,tea,1,2.5",
        "Receipt,Item,Qty,Amount|1,tea,2,5|2,tea,-1,2.5",
        "Receipt,Item,Qty,Amount|1,tea,2,5|2,tea,1,-2.5",
        "Receipt,Item,Qty,Price|1,tea,2,2.5|2,tea,1,-2.5",
        "Receipt,Sale/Return,Item,Qty,Amount|1,Sale,tea,2,5|2,Return,tea,1,2.5",
        "Receipt,Transaction Type Name,Item,Qty,Amount|1,Sale,tea,2,5|2,Refund,tea,1,2.5",
        "Receipt,Item,Qty,Unit Price|1,tea,2,2.5|2,tea,-1,-2.5",
        "Receipt,Status,Item,Qty,Amount|1,Refunded,tea,2,5|2,Refunded,tea,-1,-2.5",
        "Receipt,Refunded,Item,Qty,Amount|1,yes,tea,2,5|2,no,tea,-1,-2.5",
        "Receipt,Is Refund,Item,Amount|1,no,tea,2.5|1,no,tea,2.5|2,yes,tea,2.5",
    ],
)
def test_a_refund_is_negative_however_it_is_written(text):
    found = delivered(file_of(text)).baskets
    assert ((found.quantities[:] // ONE).tolist(), found.utilities.tolist()) == ([2, -1], [50_000, -25_000])


def test_postage_that_is_rung_up_as_a_product_stays():
    text = "Order,Line Type,SKU,Description,Price\n1,Product,POST,Postage,4\n1,Product,7,Tea,2\n"
    assert baskets(text) == [{"POST": 4, "7": 2}]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", 'Order,Status,Items\n1,paid,"tea, jam"\n2,cancelled,"tea, rye"\n'),
        ("a.csv", "Order,Status,tea,jam,rye\n1,paid,1,1,0\n2,cancelled,1,0,1\n"),
        (
            "a.json",
            json.dumps(
                [
                    {"id": 1, "cancelled_at": None, "items": ["tea", "jam"]},
                    {"id": 2, "cancelled_at": "2024-03-13", "items": ["rye"]},
                ]
            ),
        ),
    ],
)
def test_every_layout_leaves_out_what_is_cancelled(name, text):
    assert baskets(text, name) == [{"tea": 1, "jam": 1}]
    assert len(baskets(text, name, columns="status=none")) == 2


def test_rows_are_left_out_by_any_column():
    text = "Receipt,Channel,Kind,Item,Qty\n1,Shop,A,tea,1\n2,Test 4,A,jam,x\n3,staff,A,rye,1\n,Shop,B,,\n"
    assert baskets(text, leave_out=["channel=Staff|Test*", "Kind!=A"]) == [{"tea": 1}]
    assert 'no column "Colour"' in refusal(text, leave_out="Colour=red")


def test_a_lost_receipt_number_is_not_taken_from_the_line_above():
    assert "line 3" in refusal("Receipt,Time,Item\n1,2024-03-13 09:00,a\n,2024-03-13 09:05,b\n3,2024-03-13 09:09,c\n")


def test_types_that_are_not_understood_and_a_file_of_no_sales_are_mentioned():
    assert '"A", "B" all count' in delivered("Receipt,Line Type,Item\n1,A,tea\n1,B,jam\n").notes[0]
    assert '"Sale", "Credit" all count' in delivered("Receipt,Type,Item\n1,Sale,tea\n2,Credit,tea\n").notes[0]
    assert delivered("Receipt,Status,Item\n1,Void,tea\n").notes == ['No row is a sale: Status is "Void".']


def test_in_a_column_for_each_item_anything_may_be_for_sale():
    text = "action,art,test,device,email\n1,0,1,1,0\n0,1,0,0,1\n"
    assert baskets(text) == [{"action": 1, "test": 1, "device": 1}, {"art": 1, "email": 1}]


def test_a_wrapper_around_the_lines_is_no_item():
    assert "no list of lineItems" in refusal('{"id": 1, "lineItems": {"elements": [{"name": "tea"}]}}', "a.json")


def test_two_currencies():
    text = "Order,Item,Price,Currency\n1,tea,2,EUR\n2,tea,20,SEK\n"
    assert "--leave-out 'Currency!=EUR'" in refusal(text)
    assert baskets(text, leave_out="Currency!=EUR") == [{"tea": 2}]


def numbered_lines(seconds):
    rows = [f"{n},2024-03-13,09:0{n // 2}{seconds},{'ab'[n % 2]}" for n in range(8)]
    return "\n".join(["transaction_id,transaction_date,transaction_time,product", *rows])


def test_the_exact_time_groups_lines_that_an_id_only_numbers():
    delivery = delivered(numbered_lines(":17"))
    assert baskets_of(delivery) == [{"a": 1, "b": 1}] * 4
    assert delivery.baskets.receipts.to_pylist() == times_of(delivery)
    assert refusal(numbered_lines("")).endswith("--columns basket=transaction_date+transaction_time")


def test_a_day_s_number_and_a_clock_are_no_date():
    assert delivered("BASKET_ID,DAY,TRANS_TIME,PRODUCT_ID\n1,1,1105,7\n").baskets.times is None
    assert times_of(delivered("BASKET_ID,DATE,TRANS_TIME,PRODUCT_ID\n1,2024-03-13,905,7\n")) == ["2024-03-13 09:05:00"]


def likeliest_settings(message):
    words = shlex.split(message.splitlines()[-1])
    assert words[:3] == ["basketd", "preview", "day.csv"]
    return {flag[2:].replace("-", "_"): value for flag, value in zip(words[3::2], words[4::2], strict=True)}


@pytest.mark.parametrize(
    ("text", "questions", "wanted"),
    [
        ("Check,Date,Item,Qty,Net Price|1,03/04/2024,tea,2,5.00|2,04/04/2024,jam,1,3.00", 2, [{"tea": 5}, {"jam": 3}]),
        (
            "Kvitto;Dag;Vara;Antal;Pris|1;03.04.24;tea;2;2,50|1;03.04.24;jam;1;3,00|2;04.04.24;tea;1;2,50",
            2,
            [{"tea": 5, "jam": 3}, {"tea": Decimal("2.5")}],
        ),
        ("Order,Item,Qty,Unit Price,Discount|1,tea,10,20,0.15|1,jam,1,3,0", 1, [{"tea": 170, "jam": 3}]),
        ("Customer,Timestamp,Item|A,2024-03-13 09:00,tea|A,2024-03-13 09:00,jam", 1, [{"tea": 1, "jam": 1}]),
        (
            "Name,Receipt Number,SKU,Qty,Price|#1,,tea,1,2|#1,,jam,1,3|#2,,tea,1,2",
            1,
            [{"tea": 2, "jam": 3}, {"tea": 2}],
        ),
        ("Order,Ware,Qty,Price,Off|1,7,2,3,0|1,8,1,2,0|2,7,1,3,0|3,9,1,1,0", 1, [{"7": 6, "8": 2}, {"7": 3}, {"9": 1}]),
        (
            "Order,Item,Qty,Price|1,a,7,6.93|2,b,6,5.94|3,c,9,8.91",
            1,
            [{"a": Decimal("6.93")}, {"b": Decimal("5.94")}, {"c": Decimal("8.91")}],
        ),
        ("Ref,Ware,Quantity,Price,Tax,Fee|1,tea,1,2,0,0|1,jam,1,3,0,0|2,tea,0,0,0,0", 1, [{"tea": 2, "jam": 3}]),
    ],
)
def test_a_refusal_asks_everything_and_ends_with_a_command_that_reads_the_file(text, questions, wanted):
    message = refusal(file_of(text))
    assert (f"leaves {questions} questions open" in message) == (questions > 1)
    assert baskets(file_of(text), **likeliest_settings(message)) == wanted


def test_the_command_keeps_the_settings_that_were_given():
    message = refusal("Receipt,Date,Item,Cost\n1,04/03/2024,tea,2\n2,04/04/2024,tea,2\n", columns="price=Cost")
    assert likeliest_settings(message) == {"columns": "price=Cost", "date_order": "mdy"}


def test_a_small_file_is_read_like_those_before_it():
    earlier = delivered(file_of(EXPORTS["a price for the line"])).layout
    assert baskets("Receipt,Item,Qty,Price\n3,tea,4,10.00\n", remembered=earlier) == [{"tea": 10}]
    earlier = delivered(file_of(EXPORTS["the receipt's total"])).layout
    assert baskets("Order,Item,Qty,Price,Total\n3,tea,1,2.50,6.50\n", remembered=earlier) == [{"tea": Decimal("2.5")}]


def test_a_loss_and_a_coupon_are_no_refunds():
    assert baskets(file_of("Receipt,Item,Qty,Profit|1,tea,1,2|2,tea,1,-2")) == [{"tea": 2}, {"tea": -2}]
    assert baskets(file_of("Receipt,Item,Qty,Price|1,tea,1,2|1,off,1,-2")) == [{"tea": 2, "off": -2}]


def test_the_receipts_totals_show_that_a_price_is_for_the_line():
    text = "Receipt,Item,Qty,Price,Receipt Total|1,tea,2,5,8|1,jam,1,3,8|2,rye,3,6,10|2,egg,2,4,10"
    assert baskets(file_of(text)) == [{"tea": 5, "jam": 3}, {"rye": 6, "egg": 4}]


def test_a_guess_that_a_price_is_for_a_unit_binds_no_later_file():
    def read(rows, earlier=None):
        return delivered(file_of(f"Receipt,Item,Qty,Price|{rows}"), remembered=earlier and earlier.layout)

    first = read("1,tea,2,5.00|1,jam,1,3.00")
    assert baskets_of(first) == [{"tea": 10, "jam": 3}]
    by_line = read("2,tea,1,2.50|2,jam,3,9.00", first)
    assert baskets_of(by_line) == SOLD[1:] and "--replace" in by_line.notes[0]
    assert baskets_of(read("3,rye,4,8.00", by_line)) == [{"rye": 8}]
    assert baskets_of(read("2,rye,1,1|2,egg,1,2|3,rye,2,2|3,egg,3,6", first))[1] == {"rye": 2, "egg": 6}
    assert "for the whole line" in refusal(file_of("Receipt,Item,Qty,Price|2,jam,2,6"), remembered=first.layout)
    by_unit = read("2,tea,1,5.00|2,jam,3,3.00", first)
    assert baskets_of(by_unit) == [{"tea": 5, "jam": 9}]
    assert baskets_of(read("3,jam,2,6.00", by_unit)) == [{"jam": 12}]


def test_two_unnamed_tills_in_one_file_are_not_merged():
    rows = [f"{n},2024-03-13 09:{3 * n + late:02},{item}" for item, late in (("a", 0), ("b", 7)) for n in range(1, 15)]
    text = "\n".join(["Receipt,Timestamp,Item", *rows])
    assert baskets(text, **likeliest_settings(refusal(text))) == [{"a": 1}] * 14 + [{"b": 1}] * 14


@pytest.mark.parametrize("times", [["2024-03-13 09:00", "2024-03-13 09:03"], ["2024-03-13"] * 2, ["", ""]])
def test_nor_are_they_with_few_receipts_or_without_times(times):
    first, second = times
    text = file_of(f"Receipt,Date,Item|1,{first},tea|2,{first},jam|1,{second},rye|2,{second},egg")
    assert "another till" in refusal(text)
    assert baskets(text, columns="basket=Receipt") == [{"tea": 1, "rye": 1}, {"jam": 1, "egg": 1}]


def test_a_list_that_is_sorted_by_item_or_ends_with_its_refunds_has_one_till():
    by_item = "|".join(f"{number},{item},1" for item in "abcd" for number in (1, 2, 3))
    assert len(baskets(file_of(f"Receipt,Item,Qty|{by_item}"))) == 3
    assert baskets(file_of("Receipt,Item,Qty|1,tea,2|2,jam,2|1,tea,-1|2,jam,-1")) == [{"tea": 1}, {"jam": 1}]


def test_prices_that_look_like_sums_are_asked_about_in_a_first_file():
    lines = "Receipt,Item,Qty,Price|1,latte,2,{}|1,muffin,1,2.80|2,tea,3,{}|2,bagel,1,3.10"
    by_line = file_of(lines.format("7.00", "7.50"))
    assert baskets(by_line, **likeliest_settings(refusal(by_line)))[0]["latte"] == 7
    assert baskets(file_of(lines.format("3.50", "2.50")))[0]["latte"] == 7


def test_a_column_that_looks_like_the_missing_price_or_time_is_asked_about():
    text = file_of("Order,Item,Qty,Shelf Price,Rung Up Time|1,tea,2,2.50,2024-03-13 09:00")
    delivery = delivered(text, **likeliest_settings(refusal(text)))
    assert (baskets_of(delivery), times_of(delivery)) == ([{"tea": 5}], ["2024-03-13 09:00:00"])


def test_a_report_that_names_its_products_has_no_column_for_each_item():
    text = """Day,Order name,Product title,{},Gross sales,Discounts,Returns,Duties,Fees,Net sales
        2024-03-13,#1,tea,2,5,0,0,0,0,5|2024-03-13,#1,jam,1,3,0,0,0,0,3
        2024-03-13,#2,tea,1,2.5,0,0,0,0,2.5|2024-03-13,#2,jam,3,9,0,0,0,0,9"""
    known = file_of(text.format("Net quantity"))
    assert baskets(known, **likeliest_settings(refusal(known))) == SOLD
    assert "--columns" in refusal(file_of(text.format("How many")))


@pytest.mark.parametrize("status", ["Parked", "Suspended", "Reversed", "Unsuccessful", "Not completed"])
def test_plain_words_for_no_sale(status):
    assert baskets(f"Receipt,Status,Item\n1,Completed,tea\n2,{status},jam\n") == [{"tea": 1}]


@pytest.mark.parametrize(("header", "usual"), [("Status", "Completed"), ("Type", "Sale")])
def test_a_value_that_is_not_understood_is_named_until_it_is_left_out(header, usual):
    text = f"Receipt,{header},Item\n1,{usual},tea\n2,Lay by,jam\n2,Lay by,rye\n"
    (note,) = delivered(text).notes
    assert '"Lay by" (2 rows)' in note
    assert f"--leave-out '{header}=Lay by'" in note
    assert not delivered(text, leave_out=[f"{header}=Lay by"]).notes


@pytest.mark.parametrize("kind", ["RTN", "Return of goods", "Devolución"])
def test_plain_words_for_a_refund(kind):
    assert delivered(f"Receipt,Type,Item\n1,Sale,tea\n2,{kind},tea\n").baskets.utilities.sum() == 0


def test_ordinary_states_get_no_note():
    assert not delivered("Receipt,State,Item\n1,OH,tea\n2,OK,jam\n").notes
    assert not delivered("Receipt,Status,Item\n1,Paid,tea\n2,Pending,jam\n3,Void,rye\n").notes


@pytest.mark.parametrize(("header", "figure", "columns"), [("Price", 3, "price=Price"), ("Total", 6, "amount=Total")])
def test_counting_profit_is_mentioned_with_the_way_to_count_takings(header, figure, columns):
    text = f"Receipt,Item,Qty,{header},Cost,Profit\n1,tea,2,{figure},2,2\n"
    assert baskets(text) == [{"tea": 2}]
    assert f"is Profit, not takings. To count takings, set --columns {columns}." in delivered(text).notes[0]
    assert baskets(text, columns=columns) == [{"tea": 6}]
    assert not delivered(text, columns="amount=Profit").notes
