import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from basketd.sales.baskets import NO_TIME
from basketd.sales.batching import cut, pack, select
from basketd.settings.mining import DAY, HOUR, Mining
from tests.api.deliveries import delivery_of, plain_batches
from tests.seeded import seeded

ARRIVAL = 2 * DAY + 5
BASKET = st.dictionaries(st.sampled_from("abcdefg"), st.integers(-5, 50), min_size=1)
TIME = st.integers(-DAY, 3 * DAY)
CUTS = [({}, None), ({"window": "2d"}, DAY), ({"horizon": "5h", "batch_by": "day"}, HOUR), ({"batch_by": "day"}, DAY)]


def cut_up(delivery, first_seq=1, **values):
    return cut(delivery, Mining.parse(values), first_seq=first_seq, number=9, arrival=ARRIVAL)


@seeded(100)
@given(st.lists(st.tuples(BASKET, st.none() | TIME)), st.sampled_from(CUTS), st.none() | st.integers(1, 4))
def test_batches_are_the_periods_in_order_cut_by_size(dated, cutting, size):
    values, grain = cutting
    periods = {}
    for basket, time in dated:
        time, is_undated = (ARRIVAL, True) if time is None else (time, False)
        periods.setdefault(time // grain if grain else 0, []).append((basket, time, is_undated))
    step = size or len(dated)
    expected = [rows[at : at + step] for _, rows in sorted(periods.items()) for at in range(0, len(rows), step)]

    batches = cut_up(delivery_of([b for b, _ in dated], [t for _, t in dated]), 4, batch_size=size, **values)

    assert [baskets for baskets, _ in plain_batches(batches).values()] == [[r[0] for r in rows] for rows in expected]
    assert batches.table.tolist() == [
        (seq, 9, len(times), 0, min(times), max(times), sum(undated), ARRIVAL)
        for seq, (_, times, undated) in enumerate((zip(*rows, strict=True) for rows in expected), 4)
    ]


def test_an_uncut_delivery_is_not_copied():
    delivery = delivery_of([{"a": 1}, {"b": 2}], [10, 20])
    assert cut_up(delivery, window="28d").baskets is delivery.baskets


def test_a_return_goes_with_the_batch_of_its_day():
    returns = [("x", -1, DAY + 1), ("y", -2, 900), ("z", -3, -DAY)]
    batches = cut_up(delivery_of([{"a": 1}, {"b": 2}], [500, DAY + 500], returns=returns), batch_by="day")
    assert [owned for _, owned in plain_batches(batches).values()] == [returns[1:], returns[:1]]


@seeded(100)
@given(st.lists(st.tuples(st.lists(BASKET), st.booleans()), min_size=1, max_size=5), st.randoms())
def test_packing_and_selecting_keep_each_batch(deliveries, random):
    parts, expected, times, receipts = [], {}, [], []
    for number, (baskets, dated) in enumerate(deliveries):
        when = list(range(len(baskets))) if dated else None
        ids = [f"{number}-{row}" for row in range(len(baskets))] if dated else None
        parts.append(cut_up(delivery_of(baskets, when, ids, [(f"r{number}", -1, 3)]), 1000 * number, batch_size=2))
        expected |= plain_batches(parts[-1])
        times += when or [NO_TIME] * len(baskets)
        receipts += ids or [None] * len(baskets)

    packed = pack(parts)
    keep = np.array([random.random() < 0.5 for _ in expected], bool)

    assert plain_batches(packed) == expected
    assert len(set(packed.baskets.ids)) == len(packed.baskets.ids)
    if any(receipts):
        assert (packed.baskets.times.tolist(), packed.baskets.receipts.to_pylist()) == (times, receipts)
    assert plain_batches(select(packed, keep)) == {s: expected[s] for s, k in zip(expected, keep, strict=True) if k}


def test_packing_keeps_each_deliverys_names_apart():
    def named(number, names):
        delivery = delivery_of([{"a": 1, "b": 1}], names=names)
        return cut(delivery, Mining(), first_seq=number, number=number, arrival=0)

    def votes(batches):
        pairs = zip(batches.names.texts, batches.names.votes.tolist(), strict=True)
        return sorted((batches.baskets.ids[item], text, lines) for text, (item, lines) in pairs)

    packed = pack([named(1, [("a", "Apple", 2)]), named(2, [("b", "Bun", 1), ("a", "Apple", 3), ("a", "x", 1)])])
    assert votes(select(packed, np.array([True, False]))) == [("a", "Apple", 2)]
    assert votes(select(packed, np.array([False, True]))) == [("a", "Apple", 3), ("a", "x", 1), ("b", "Bun", 1)]
