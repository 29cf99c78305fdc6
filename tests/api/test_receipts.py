from collections import Counter
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from basketd.errors import Conflict
from basketd.ledger import fingerprints
from basketd.ledger.file_identity import recognise
from basketd.ledger.receipts import MemoryReceipts, count_once
from basketd.settings.mining import DAY, Mining
from tests.api.deliveries import delivery_of, plain_batches
from tests.seeded import seeded


class Till(MemoryReceipts):
    """Sends (receipt, time, lines) triples, and keeps what was counted."""

    def __init__(self, forgotten=None, **values):
        super().__init__()
        self.mining, self.batches, self.sent, self.returns = Mining.parse(values), {}, 0, []
        self.forgotten = lambda: forgotten

    def send(self, *receipts, returns=(), **options):
        ids, times, baskets = map(list, zip(*receipts, strict=True))
        self.sent += 1
        where = {"first_seq": len(self.batches) + 1, "number": self.sent, "arrival": 0}
        counted = count_once(delivery_of(baskets, times, ids, returns), "f.csv", self, self.mining, **where, **options)
        self.add(counted)
        for seq, (baskets, returned) in plain_batches(counted.batches).items():
            self.batches[seq] = baskets
            self.returns += returned
        for by, seq, position in counted.batches.amendments.table.tolist() if counted.batches.amendments else ():
            assert self.batches[seq][position].keys() <= {item for basket in self.batches[by] for item in basket}
            self.batches[seq][position] = None
        return counted

    @property
    def baskets(self):
        return [basket for baskets in self.batches.values() for basket in baskets if basket]


def bag(baskets):
    return Counter(frozenset(basket.items()) for basket in baskets)


def receipts_in(lines):
    grouped = {}
    for receipt, time, item, utility in lines:
        grouped.setdefault((receipt, time), {})[item] = utility
    return [(*key, basket) for key, basket in grouped.items()]


@seeded(60)
@given(
    st.lists(st.dictionaries(st.sampled_from("abcdef"), st.integers(-3, 9), min_size=1), min_size=1, max_size=12),
    st.sampled_from([{}, {"batch_size": 2}, {"window": "1d"}]),
    st.randoms(),
)
def test_an_export_cut_anywhere_and_sent_again_in_any_form_counts_once(baskets, values, random):
    lines = [(str(n), n * DAY // 3, *line) for n, basket in enumerate(baskets) for line in basket.items()]
    edges = [0, *(at for at in range(1, len(lines)) if random.random() < 0.3), len(lines)]
    till = Till(**values)
    for start, stop in pairwise(edges):
        piece = receipts_in(lines[start:stop])
        till.send(*piece)
        assert till.send(*piece).repeats == len(piece)
    assert till.send(*receipts_in(lines)).repeats == len(baskets)
    assert bag(till.baskets) == bag(baskets)


def test_a_cumulative_export_adds_only_new_receipts_and_new_returns():
    till, receipts = Till(), [(str(n), n * 40_000, {"a": n, "b": 1}) for n in range(9)]
    returns = [("a", -1, n * 40_000 + 1) for n in range(9)]
    assert [till.send(*receipts[:end], returns=returns[:end]).repeats for end in (3, 6, 9, 9)] == [0, 3, 6, 9]
    assert (till.baskets, till.returns) == ([basket for _, _, basket in receipts], returns)


def test_a_cumulative_export_completes_the_receipt_that_the_last_one_caught_halfway():
    till = Till()
    till.send(("1", 0, {"a": 1}), ("2", 9, {"b": 2}))
    counted = till.send(("1", 0, {"a": 1}), ("2", 9, {"b": 2, "c": 3}), ("3", 20, {"d": 4}))
    assert till.baskets == [{"a": 1}, {"b": 2, "c": 3}, {"d": 4}]
    assert "completes receipt '2' of delivery 1" in counted.notes[0]


@pytest.mark.parametrize("time", [0, None])
def test_lines_of_one_item_add_up_across_a_cut(time):
    till = Till()
    till.send(("1", time, {"a": 1}), ("2", time, {"b": 2, "c": 1}))
    till.send(("2", time, {"b": 5}), ("3", time, {"d": 4}))
    assert till.baskets == [{"a": 1}, {"b": 7, "c": 1}, {"d": 4}]


@pytest.mark.parametrize(
    "again",
    [
        [("1", 0, {"a": 2})],
        [("9", 0, {"z": 1}), ("2", 9, {"z": 1})],
        [("2", 9, {"b": 2, "c": 4})],
        [("2", 9, {"b": 2, "c": 3, "d": 1})],
        [("2", 7200, {"z": 1}), ("3", 7300, {"z": 1})],
        [("5", 0, {"a": 1}), ("5", 0, {"b": 1})],
    ],
    ids=["price", "not at the start", "last one edited", "last one added to", "another till", "within a delivery"],
)
def test_a_known_receipt_with_other_lines_is_refused_with_both_remedies(again):
    till = Till()
    till.send(("1", 0, {"a": 1}), ("2", 9, {"b": 2, "c": 3}))
    with pytest.raises(Conflict, match=r"f.csv: receipt '\d' of 1970-01-01 .* --replace .* basket=TILL\+RECEIPT"):
        till.send(*again)


@pytest.mark.parametrize(
    ("lines", "after"),
    [
        ({"b": 2, "c": 4}, []),
        ({"b": 4, "c": 3, "d": 1}, []),
        ({"b": 2}, []),
        ({"b": 2, "z": 3}, []),
        ({"b": 5}, [("1", 0, {"a": 1})]),
    ],
    ids=["a price", "an item scanned again", "a line taken off", "an item swapped", "beside a repeat"],
)
def test_the_last_receipt_edited_at_the_start_of_the_next_delivery_is_not_added_to_itself(lines, after):
    till = Till()
    till.send(("1", 0, {"a": 1}), ("2", 9, {"b": 2, "c": 3}))
    with pytest.raises(Conflict, match=r"receipt '2' .* --replace .* If it is the rest of delivery 1, join the two"):
        till.send(("2", 9, lines), ("3", 20, {"d": 4}), *after)


def test_a_receipt_needs_both_an_id_and_a_date_to_be_a_repeat():
    till = Till()
    for _ in range(2):
        till.send(("1", None, {"a": 1}))
        till.send((None, 5, {"b": 1}), ("7", 5, {"c": 1}), ("7", DAY, {"c": 1}))
    assert Counter(item for basket in till.baskets for item in basket) == {"a": 2, "b": 2, "c": 2}


def test_a_new_price_list_is_no_correction():
    till = Till()
    till.send(("1", 0, {"a": 1}), ("2", 0, {"b": 1}), repriced=True)
    assert till.send(("1", 0, {"a": 2}), repriced=True).repeats == 1
    with pytest.raises(Conflict):
        till.send(("1", 0, {"c": 1}), repriced=True)


def test_receipts_of_forgotten_days_are_never_added_silently():
    till, old, recent = Till(forgotten=(10, 20)), ("1", 15 * DAY, {"a": 1}), ("2", 30 * DAY, {"b": 1})
    with pytest.raises(Conflict, match=r"receipt '1' of 1970-01-16.*--backfill"):
        till.send(old, recent)
    till.send(("0", 9 * DAY, {"before": 1}), recent)
    cumulative = till.send(old, recent, ("3", 31 * DAY, {"c": 1}))
    assert (cumulative.repeats, "were skipped" in cumulative.notes[0]) == (2, True)
    till.send(old, backfill=True)
    assert till.baskets == [{"before": 1}, {"b": 1}, {"c": 1}, {"a": 1}]


def test_hashes_tell_similar_ids_apart_and_never_change():
    ids = ["", "\0", "é", *map(str, range(50_000)), *(f"{n:07}" for n in range(50_000))]
    hashes = fingerprints.of_ids(ids)
    assert len(np.unique(hashes)) == len(ids)
    assert (fingerprints.of_receipts(pa.array(ids, pa.large_string())[2:]) == hashes[2:]).all()
    assert Till().send(("536365", 0, {"a": 1})).seen.tolist() == [(0, 2703860870370184901, 4679475091452509725)]


def test_a_file_is_the_same_or_grown_or_new(tmp_path):
    first = recognise(b"a b\n", []).taken
    second = recognise(b"a b\nc\n", [first])
    (grown := tmp_path / "f").write_bytes(b"a b\nc\nd\n")
    assert (second.duplicate, second.beginning.size) == (False, 4)
    assert recognise(grown, [first, second.taken])[1:] == (False, second.taken)
    assert recognise(b"a b\n", [first, second.taken]).duplicate
    assert recognise(b"x y\nc\nd\n", [first, second.taken])[1:] == (False, None)
    assert recognise(b"a", [first])[1:] == (False, None)
