"""Exports in the layouts of the described systems, with invented rows; and descriptions that users write."""

# ruff: noqa: E501 - the systems' headers are long

import json
import re
from decimal import Decimal
from pathlib import Path

import pytest

from basketd.reading.systems.descriptions import known_systems
from tests.readers.reading import baskets, baskets_of, delivered, refusal, times_of

SOLD = [{"tea": 5, "jam": 3}]


def zettle(uuid, products, **fields):
    products = [{"name": name, "quantity": str(count), "unitPrice": price} for name, count, price in products]
    return {
        "purchaseUUID1": uuid,
        "purchaseNumber": 1,
        "timestamp": "2024-03-04T10:00:00.000+0000",
        "products": products,
    } | fields


def woocommerce(number, status):
    lines = [("tea", 2, "6.00", "5.00"), ("jam", 1, "3.00", "3.00")]
    items = [dict(zip(("name", "quantity", "subtotal", "total"), line, strict=True), sku="") for line in lines]
    order = {"id": number, "order_key": f"k{number}", "status": status, "transaction_id": "", "total": "8.00"}
    return order | {"date_created": "2024-03-04T10:00:00", "line_items": items}


EXPORTS = {  # each holds SOLD, on 4 March 2024, among rows that are no sales
    "Amazon orders report": """amazon-order-id,purchase-date,order-status,sku,quantity,item-price,item-promotion-discount
        1,2024-03-04T10:00:00,Shipped,tea,2,6.00,1.00
        1,2024-03-04T10:00:00,Shipped,jam,1,3.00,
        2,2024-03-04T11:00:00,Pending,jam,1,,""",
    "Clover line items": """Line Item Date,Item ID,Order ID,Item Name,Item Revenue,Item Total,Refunded,Exchanged,Service Charge
        04-Mar-2024 10:00 AM EST,,A,tea,3.00,2.50,false,false,
        04-Mar-2024 10:00 AM EST,,A,tea,3.00,2.50,false,false,
        04-Mar-2024 10:00 AM EST,,A,rye,1.00,1.00,false,true,
        04-Mar-2024 10:00 AM EST,,A,jam,3.00,3.00,false,false,
        04-Mar-2024 10:00 AM EST,,A,Large party,2.00,2.00,false,false,true""",
    "Square Orders API": json.dumps({"orders": [{"id": "A", "location_id": "L", "created_at": "2024-03-04T12:00:00Z", "line_items": [
        {"name": "tea", "quantity": "2", "gross_sales_money": {"amount": 600}, "total_discount_money": {"amount": 100}},
        {"name": "jam", "quantity": "1", "gross_sales_money": {"amount": 300}},
    ]}]}),
    "DSFinV-K lines": """Z_KASSE_ID;Z_ERSTELLUNG;BON_ID;ARTIKELTEXT;GV_TYP;P_STORNO;ART_NR;MENGE;STK_BR
        K;2024-03-04T20:00:00;1;Tee;Umsatz;0;tea;2,000;3,00000
        K;2024-03-04T20:00:00;1;Rabatt;Rabatt;0;tea;1,000;-1,00000
        K;2024-03-04T20:00:00;1;Pfand;Pfand;0;9;1,000;0,25000
        K;2024-03-04T20:00:00;1;Brot;Umsatz;1;rye;1,000;1,00000
        K;2024-03-04T20:00:00;1;Konfitüre;Umsatz;0;jam;1,000;3,00000""",
    "eBay orders report": """,,,,,,,,
        Sales Record Number,Order Number,Item Number,Item Title,Custom Label,Quantity,Sold For,Total Price,Sale Date
        5,1-2,,,,3,$8.00,$12.00,Mar-04-24
        5,1-2,11,Tea,tea,2,$2.50,,Mar-04-24
        5,1-2,12,Jam,jam,1,$3.00,,Mar-04-24
        ,,,,,,,,
        1,record(s) downloaded,
        Seller ID : shop""",
    "Etsy sold order items": """Sale Date,Item Name,Quantity,Price,Discount Amount,Item Total,Transaction ID,Listing ID,Order ID,SKU
        03/04/24,tea,2,5.00,8.00,10.00,1,8,70,
        03/04/24,jam,1,6.00,0.00,6.00,2,9,70,""",
    "Lightspeed Retail (X-Series) sales ledger": """Date,Receipt Number,Line Type,Quantity,Subtotal,Total,Details,Register,Status,Sku
        2024-03-04 10:00:00,1,Sale,3,8,9.6,2 X Tea + 1 X Jam,Main,CLOSED,
        2024-03-04 10:00:00,1,Sale Line,2,5,6,Tea,,,tea
        2024-03-04 10:00:00,1,Sale Line,1,3,3.6,Jam,,,jam
        2024-03-04 10:00:00,1,Payment,,,,Cash,,,
        2024-03-04 11:00:00,2,Sale,1,3,3.6,1 X Jam,Main,SAVED,
        2024-03-04 11:00:00,2,Sale Line,1,3,3.6,Jam,,,jam""",
    "Loyverse receipts by item": """Date,Receipt number,Receipt type,SKU,Item,Quantity,Gross sales,Net sales,Cost of goods,Status
        2024-03-04 10:00,1-1,Sale,tea,Tea,2.000,6.00,5.00,1.00,Closed
        2024-03-04 10:00,1-1,Sale,jam,Jam,1.000,3.00,3.00,1.00,Closed
        2024-03-04 11:00,1-2,Refund,jam,Jam,-1.000,-3.00,-3.00,-1.00,Cancelled""",
    "Odoo orders with lines": """Order Reference,Order Date,Status,Order Lines/Product,Order Lines/Quantity,Order Lines/Unit Price,Order Lines/Discount (%)
        S1,2024-03-04 10:00:00,Sales Order,tea,2,5.00,50
        ,,,,0,0.00,0
        ,,,jam,1,3.00,0
        S2,2024-03-04 11:00:00,Quotation Sent,tea,1,5.00,0
        ,,,jam,1,3.00,0""",
    "Shopify orders": """Name,Financial Status,Subtotal,Total,Created at,Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku,Lineitem discount
        #1,paid,8.00,12.00,2024-03-04 10:00:00,2,Tea,5.50,tea,1.00
        #1,,,,2024-03-04 10:00:00,1,jam,6.00,,0.00
        #2,voided,9.00,9.00,2024-03-04 11:00:00,1,Tea,3.00,tea,0.00
        #2,,,,2024-03-04 11:00:00,1,jam,6.00,,0.00""",
    "Square item details": """Date,Time,Item,Qty,Price Point Name,SKU,Gross Sales,Net Sales,Transaction ID,Event Type
        2024-03-04,10:00:00,Tea,3.0,Large,tea,$9.00,$7.50,a,Payment
        2024-03-04,10:00:00,jam,1.0,Regular,,$3.00,$3.00,a,Payment
        2024-03-04,10:20:00,Tea,-1.0,Large,tea,-$3.00,-$2.50,a,Refund""",
    "SumUp sales report": """Date,Time,Type,Transaction ID,Quantity,Description,Price (Gross),Price (Net),Tax,Transaction refunded
        2024-03-04,10:00,Sales,T1,2,tea,6.00,5.00,1.00,
        2024-03-04,10:00,Sales,T1,1,jam,3.60,3.00,0.60,
        2024-03-04,11:00,Sales,T2,1,jam,3.60,3.00,0.60,Refunded""",
    "Toast item selection details": """Order Id,Order #,Order Date,Check Id,Item Id,Menu Item,Gross Price,Discnt,Net Price,Qty,Void?
        10,1,3/4/24 10:00 AM,20,31,tea,6.00,1.00,5.00,2.0,False
        10,1,3/4/24 10:00 AM,21,32,jam,3.00,0.00,3.00,1.0,False
        10,1,3/4/24 10:00 AM,21,33,rye,1.00,0.00,1.00,1.0,True""",
    "WooCommerce order export": """Order Number,Order Status,Order Date,Cart Discount Amount,SKU,Item #,Item Name,Quantity (- Refund),Item Cost
        1,Completed,2024-03-04 10:00,1,,1,tea,2,2.50
        1,Completed,2024-03-04 10:00,1,,2,jam,1,3.00
        2,Failed,2024-03-04 11:00,0,,1,jam,1,3.00""",
    "WooCommerce REST API orders": json.dumps([woocommerce(1, "processing"), woocommerce(2, "refunded")]),
    "Zettle Purchase API": json.dumps(
        {"purchases": [zettle("a", [("tea", 2, 250), ("jam", 1, 300)], refunded=True)], "linkUrls": []}
    ),
}  # fmt: skip


@pytest.mark.parametrize("system", [system.name for system in known_systems(None)])
def test_each_known_system_with_no_flags(system):
    text = re.sub(r"\n +", "\n", EXPORTS[system])
    delivery = delivered(text, "a.json" if text[0] in "[{" else "a.csv")
    assert (delivery.layout["system"], baskets_of(delivery)) == (system, SOLD)
    assert times_of(delivery)[0].startswith("2024-03-04")
    assert (delivery.baskets.quantities is None) or (delivery.baskets.quantities[:] > 0).all()


def test_a_refund_names_its_purchase():
    purchases = [zettle("a", [("tea", 2, 250)]), zettle("b", [("tea", -1, 250)], refundsPurchaseUUID1="a")]
    assert delivered(json.dumps(purchases), "a.json").refunded_receipts.to_pylist() == [None, "a"]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_money_that_json_keeps_beside_the_lines_is_taken_off(name):
    def read(*orders):
        return delivered(json.dumps(orders) if name == "a.json" else "\n".join(map(json.dumps, orders)), name)

    refunded = woocommerce(2, "completed") | {"total": "10.00", "refunds": [{"total": "-2.00"}, {"total": "-3.00"}]}
    halved = [{"tea": Decimal("2.5"), "jam": Decimal("1.5")}]
    assert baskets_of(read(woocommerce(1, "completed") | {"refunds": []}, refunded)) == SOLD + halved
    discounted = zettle("a", [("tea", 2, 500), ("jam", 1, 600)], discounts=[{"percentage": 50}], amount=800)
    assert baskets_of(read(discounted, zettle("b", [("tea", 1, 500)]))) == [*SOLD, {"tea": 5}]
    line = {"name": "tea", "quantity": "1", "gross_return_money": {"amount": 250}}
    back = {"id": "B", "location_id": "L", "returns": [{"source_order_id": "A", "return_line_items": [line]}]}
    delivery = read(back, *json.loads(EXPORTS["Square Orders API"])["orders"])
    assert (delivery.baskets.utilities[0], delivery.baskets.quantities[:][0] < 0) == (-25_000, True)
    assert (baskets_of(delivery), delivery.refunded_receipts.to_pylist()) == (SOLD, ["A", None])


@pytest.mark.parametrize(
    "text",
    [
        """Name,Financial Status,Subtotal,Total,Refunded Amount,Lineitem quantity,Lineitem name,Lineitem price
        #1,partially_refunded,16.00,20.00,10.00,2,tea,5.00
        #1,,,,,1,jam,6.00""",
        """Receipt Number,Line Type,Quantity,Subtotal,Details,Sku
        1,Sale,2,8,,
        1,Sale Line,2,10,Tea,tea
        1,Sale Line,1,6,Jam,jam
        1,Sale Line,-1,-8,Discount,vend-discount""",
    ],
)
def test_money_off_a_whole_order_is_shared_among_its_lines(text):
    assert baskets(re.sub(r"\n +", "\n", text)) == SOLD


def test_given_columns_beat_the_system_s():
    text = re.sub(r"\n +", "\n", EXPORTS["Toast item selection details"])
    assert baskets(text, columns="basket=Check Id,amount=Gross Price") == [{"tea": 6}, {"jam": 3}]


def test_the_manual_s_description(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/input.md").read_text("utf-8")
    description, export = re.search(r"(?s)```toml\n(.*?)```.*?```\n(.*?)```", manual).groups()
    (path := tmp_path / "till.toml").write_text(description, "utf-8")
    delivery = delivered(export, system=path)
    assert (delivery.layout["system"], times_of(delivery)[0]) == ("Corner shop till", "2024-04-03 00:00:00")
    assert delivery.baskets.utilities.tolist() == [50_000, -25_000]
    path.write_text(description.replace("minor-units = true", ""), "utf-8")
    assert baskets(export, system=path) == [{"tea": Decimal(500)}]
    assert "till.toml was not used" in delivered("Receipt,Item\n1,tea\n", system=path).notes[0]


@pytest.mark.parametrize(
    ("description", "complaint"),
    [
        ('name = "a"', "needs the headers"),
        ("headers = [", "cannot be used"),
        ('headers = "A"\ncolour = 1', "no key 'colour'"),
        ('headers = "A"\n[columns]\nitem = 3', "item is a text"),
        ('headers = "A"\n[rows]\nvoid = "Status"', "write it like"),
        ('headers = "A"\ndate-order = "x"', "dmy"),
    ],
)
def test_a_mistaken_description(tmp_path, description, complaint):
    (path := tmp_path / "till.toml").write_text(description)
    assert complaint in refusal("Receipt,Item\n1,tea\n", system=path)
