from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from basketd.sales.baskets import (
    BATCH,
    NAME_VOTE,
    NO_TIME,
    RETURN,
    Amendments,
    Baskets,
    Batches,
    Labels,
    Names,
    Quantities,
)
from basketd_store import columns, entries, records
from basketd_store.errors import Damaged
from tests.seeded import seeded

DTYPES = st.sampled_from([np.dtype(name) for name in ("?", "u1", "i2", "u2", "i4", "i8", "u8", "f8")] + [RETURN])
SHAPES = array_shapes(min_dims=1, max_dims=2, min_side=0, max_side=40) | st.tuples(st.integers(500, 700))


@seeded(120)
@given(
    DTYPES.flatmap(lambda dtype: st.tuples(arrays(dtype, SHAPES), arrays(dtype, SHAPES))), st.booleans(), st.booleans()
)
def test_any_array_comes_back_whole_or_from_a_difference(pair, as_difference, ascending):
    array, earlier = (np.sort(each, axis=-1) for each in pair) if ascending else pair
    before = {"a": earlier} if as_difference else None
    back = records.decode(records.encode({"a": array}, before), before)["a"]
    assert (back.dtype, back.shape, back.tobytes()) == (array.dtype, array.shape, array.tobytes())
    assert back.flags.writeable and back.flags.c_contiguous


def test_scalars_and_columns_of_several_blocks_come_back():
    long = np.random.default_rng(1).integers(-(2**63), 2**63, 2 * columns.BLOCK + 5)
    record = {"n": -(2**62), "none": None, "short": "é\udcff", "long": "θ" * 2000, "a": long}
    before = {"a": long[: columns.BLOCK + 9] + 1, "long": "θ" * 900, "n": np.arange(3)}
    assert records.are_equal(records.decode(records.encode(record, before), before), record)


def test_a_difference_takes_bytes_for_what_changed():
    counts = np.random.default_rng(1).integers(0, 50_000, 1_000_000, dtype=np.int32)
    later = np.append(counts, np.int32(7))
    later[::10_000] += 1
    assert len(records.encode({"a": later})) > 1_500_000
    assert len(records.encode({"a": later}, {"a": counts})) < 1500


def test_every_flipped_or_missing_byte_is_noticed():
    sealed = records.encode({"a": np.arange(300) ** 2, "n": 1})
    for at in range(len(sealed)):
        for broken in (sealed[:at], sealed[:at] + bytes([sealed[at] ^ 0x10]) + sealed[at + 1 :]):
            with pytest.raises(Damaged):
                records.decode(broken)


def test_batches_come_back_with_every_field():
    baskets = Baskets(
        ["007", "thé"],
        np.array([0, 2, 3]),
        np.array([1, 0, 1], np.int32),
        np.array([5, -7, 0]),
        np.array([NO_TIME, 86_400]),
        pa.array(["skipped", None, "R2"])[1:],
    )
    labels = Labels(["North"], np.array([-1, 0], np.int32))
    baskets = replace(baskets, quantities=Quantities.of(np.array([5, 10, 15])), stores=labels, customers=np.arange(2))
    table = np.array([(4, 2, 1, 0, 9, 9, 0, 9), (5, 2, 1, 1, 86_400, 86_400, 1, 86_400)], BATCH)
    names, returns = Names(["Tea"], np.array([(1, 2)], NAME_VOTE)), np.array([(0, -3, 5, -3, 1, 1, 0, 0)], RETURN)
    batches = Batches(table, baskets, "money", names, returns, Amendments.removing([(4, 3, 0)]), {"Group": labels})
    back = entries.decode(entries.encode(batches))
    assert back.baskets.receipts.to_pylist() == [None, "R2"]
    assert repr(vars(back.baskets) | {"receipts": 0}) == repr(vars(baskets) | {"receipts": 0})
    assert repr(vars(back) | {"baskets": 0}) == repr(vars(batches) | {"baskets": 0})
