import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from basketd.analysis.itemsets import Itemsets
from basketd.analysis.ranking import first_rows, sorted_ranks
from basketd.numeric.arrays import offsets_of
from tests.seeded import seeded

ROWS = st.dictionaries(st.frozensets(st.integers(0, 7), min_size=1), st.tuples(st.integers(-1, 1), st.integers(0, 1)))


@seeded(200)
@given(ROWS, st.permutations(range(8)), st.none() | st.integers(0, 12), st.sampled_from([0, 70_000]))
def test_rows_come_by_keys_and_then_by_sorted_names(rows, ranks, limit, unused_codes):
    sets, (utility, support) = list(rows), np.array(list(rows.values()), np.int64).reshape(-1, 2).T
    codes = np.array([code for each in sets for code in each], np.int32)
    itemsets = Itemsets(offsets_of(np.array([len(each) for each in sets], np.int64)), codes, support)
    name_order = np.append(ranks, np.arange(8, 8 + unused_codes))
    names = [sorted(ranks[code] for code in each) for each in sets]

    expected = sorted(range(len(sets)), key=lambda row: (-utility[row], -support[row], names[row]))

    assert first_rows(itemsets, [utility, support], name_order, limit).tolist() == expected[:limit]
    assert sorted_ranks(itemsets, name_order).tolist() == [n for each in names for n in each]
