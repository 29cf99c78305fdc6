"""The columns of real systems that have no description. Each export holds the same invented orders.

The first has a discount, the second is cancelled, and one of the third's three jams came back.
"""

import pytest

from basketd import Miner
from tests.ledger.shops import SETTINGS, baskets_in

EXPORTS = {
    "TikTok Shop": [
        "Order ID,Order Status,Cancelation/Return Type,Seller SKU,Product Name,Quantity,Sku Quantity of return,"
        "SKU Unit Original Price,SKU Subtotal Before Discount,SKU Seller Discount,SKU Subtotal After Discount,"
        "Order Refund Amount,Order Amount,Created Time,Cancelled Time,Buyer Username",
        "571,Completed,,TEA,Tea,2,0,5.00,10.00,1.00,9.00,,16.00,03/13/2024 9:05:10 AM,,ann",
        "571,Completed,,JAM,Jam,1,0,4.00,4.00,0,4.00,,16.00,03/13/2024 9:05:10 AM,,ann",
        "572,Canceled,Cancel,TEA,Tea,1,1,5.00,5.00,0,5.00,8.00,8.00,03/13/2024 1:05:10 PM,03/13/2024 2:05:10 PM,bob",
        "573,Completed,Return/Refund,JAM,Jam,3,1,4.00,12.00,0,12.00,4.00,15.00,03/14/2024 9:05:10 AM,,cy",
    ],
    "PrestaShop": [
        "id_order_detail;id_order;current_state;date_add;id_customer;product_name;product_quantity;"
        "product_quantity_refunded;product_price;product_reference;unit_price_tax_incl;unit_price_tax_excl;"
        "total_price_tax_incl;total_price_tax_excl;total_paid_tax_incl",
        "1;1;Delivered;2024-03-13 09:05:10;2;Tea;2;0;5.000000;TEA;5.400000;4.500000;10.800000;9.000000;18.600000",
        "2;1;Delivered;2024-03-13 09:05:10;2;Jam;1;0;4.000000;JAM;4.800000;4.000000;4.800000;4.000000;18.600000",
        "3;2;Canceled;2024-03-13 13:05:10;3;Tea;1;0;5.000000;TEA;6.000000;5.000000;6.000000;5.000000;9.000000",
        "4;3;Shipped;2024-03-14 09:05:10;4;Jam;3;1;4.000000;JAM;4.800000;4.000000;14.400000;12.000000;17.400000",
    ],
    "Xero": [
        "ContactName,EmailAddress,InvoiceNumber,InvoiceDate,DueDate,Total,InventoryItemCode,Description,Quantity,"
        "UnitAmount,Discount,LineAmount,TaxAmount,Type,Status",
        "Ann,a@example.com,INV-1,13/03/2024,27/03/2024,15.60,TEA,Tea,2,5.00,10,9.00,1.80,Sales invoice,Paid",
        "Ann,a@example.com,INV-1,13/03/2024,27/03/2024,15.60,JAM,Jam,1,4.00,,4.00,0.80,Sales invoice,Paid",
        "Bob,b@example.com,INV-2,13/03/2024,27/03/2024,6.00,TEA,Tea,1,5.00,,5.00,1.00,Sales invoice,Voided",
        "Cy,c@example.com,INV-3,14/03/2024,28/03/2024,14.40,JAM,Jam,3,4.00,,12.00,2.40,Sales invoice,Paid",
        "Cy,c@example.com,CN-4,15/03/2024,15/03/2024,-4.80,JAM,Jam,1,-4.00,,-4.00,-0.80,Sales credit note,Paid",
    ],
    "Wix": [
        "Order number,Date created,Time,Total order quantity,Contact email,Item,SKU,Qty,Quantity refunded,Price,"
        "Weight,Payment status,Shipping rate,Total,Refunded amount,Net amount,Fulfillment status",
        '1,"Mar 13, 2024",9:05:10 AM,3,a@example.com,Tea,TEA,2,0,4.50,0,Paid,3.00,16.00,0,16.00,Fulfilled',
        '1,"Mar 13, 2024",9:05:10 AM,3,a@example.com,Jam,JAM,1,0,4.00,0,Paid,3.00,16.00,0,16.00,Fulfilled',
        '2,"Mar 13, 2024",1:05:10 PM,1,b@example.com,Tea,TEA,1,0,4.50,0,Unpaid,3.00,7.50,0,7.50,Canceled',
        '3,"Mar 14, 2024",9:05:10 AM,3,c@example.com,Jam,JAM,3,1,4.00,0,Partially refunded,3.00,15.00,4.00,11.00,',
    ],
}


@pytest.mark.parametrize("system", EXPORTS)
def test_the_general_rules_count_it_once_and_net_of_refunds(system):
    miner = Miner(**SETTINGS)
    for _ in range(2):
        miner.add("\n".join(EXPORTS[system]).encode(), "orders.csv")
    assert baskets_in(miner.update(), "money") == [{"TEA": 9, "JAM": 4}, {"JAM": 8}]
