"""Columns of numbers and times, merged as numbers, against the same cells spelled one by one."""

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from basketd.reading.formats.cells import encode, encode_block, unified
from tests.seeded import seeded

KINDS = {
    pa.int64(): st.integers(-(2**63), 2**63 - 1) | st.integers(-2, 2),
    pa.uint64(): st.integers(2**64 - 4, 2**64 - 1),
    pa.uint8(): st.integers(0, 255),
    pa.float64(): st.floats() | st.sampled_from([0.0, -0.0, 2.5]),
    pa.timestamp("ms", "Europe/Oslo"): st.integers(0, 3000),
}


@pytest.mark.parametrize("kind", KINDS, ids=str)
@seeded(25)
@given(data=st.data())
def test_blocks_of_numbers_give_the_texts_of_their_cells_once_each(kind, data):
    cells = st.lists(KINDS[kind], max_size=30) | st.lists(KINDS[kind] | st.none(), max_size=3)
    blocks = [pa.array(block, kind) for block in data.draw(st.lists(cells, min_size=1, max_size=3))]

    column = unified([encode_block("n", block) for block in blocks], trim=True)

    wanted = [encode("n", block[row : row + 1]).text(0) for block in blocks for row in range(len(block))]
    assert [column.text(row) for row in range(len(column.codes))] == wanted
    assert sorted(column.values.to_pylist()) == sorted(set(wanted))
