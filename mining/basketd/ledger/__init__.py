"""Which lines count. docs/counting.md has the rule. Start at `Ledger.enter` in ledger.py, which takes these steps:

    deliveries/   1. has this delivery come before? If not, it is read and labelled
    receipts/     2. which known receipt is each of its baskets about, and is it new, a repeat, an edit or more lines?
    counting.py   3. new receipts are cut into batches, and changed ones amend their stored baskets
    refunds/      4. which sale is each refund taken off?
    records/         what the ledger remembers for all of these, and the protocols of the place where it is kept

Its words:

    submission    a delivery as it is handed in, before it is read
    entry         the ledger's row for a delivery
    rank          a delivery's place in the stream: its number, or that of the delivery which it replaces
    statement     what one delivery says about one receipt. The latest that stands counts
    address       a statement's number, counted over all deliveries. A page holds consecutive ones
    tail          the receipt that ended a till's latest delivery, which the next may continue
    account       where a refund and its sale can meet: a customer and an item, or a receipt's number
    take          what one refund line takes off one sale
    home          the batch with which a refund is tallied, and with which it leaves the window
"""
