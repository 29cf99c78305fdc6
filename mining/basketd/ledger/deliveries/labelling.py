"""What a delivery's baskets get from outside its file: a till or store by its route, and customers as hashes."""

import hashlib
from dataclasses import replace

import numpy as np

from basketd.ledger.deliveries.submission import Submission
from basketd.sales.baskets import Delivery, Labels
from basketd.settings.reading import Reading


def labelled(delivery: Delivery, submission: Submission, reading: Reading, customer_key: bytes) -> Delivery:
    """From here on, no customer is in the clear. A till that the sender names goes before the file's own column."""
    baskets = delivery.baskets
    given = dict(zip((reading.subfolders or "").split("/"), submission.subfolder.split("/"), strict=False))
    if submission.till:
        given["till"] = submission.till
    if store := given.get("store"):
        baskets = replace(baskets, stores=Labels([store], np.zeros(len(baskets), np.int32)))
    if till := given.get("till"):
        baskets = replace(baskets, tills=Labels([till], np.zeros(len(baskets), np.int32)))
    if delivery.customers is not None:
        hashes = b"".join(_hash(text, customer_key) for text in delivery.customers.texts)
        baskets = replace(baskets, customers=np.frombuffer(hashes + bytes(8), "<i8")[delivery.customers.codes])
    return delivery if baskets is delivery.baskets else replace(delivery, baskets=baskets, customers=None)


def _hash(customer: str, key: bytes) -> bytes:
    return hashlib.blake2b(customer.encode(errors="replace"), key=key, digest_size=8).digest()
