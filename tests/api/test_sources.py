"""What Python users hold when they come from pandas or mlxtend."""

import numpy as np
import pandas as pd
import pytest

from basketd import Miner
from basketd.api.sources import submission_of
from basketd.errors import BadInput
from basketd.settings.mining import DAY
from basketd.settings.reading import Reading
from tests.readers.reading import baskets_of

LINES = pd.DataFrame({"receipt": [1, 1, 2], "item": ["tea", "jam", "tea"]})


def read(source, layout=None):
    return submission_of(source, None).read(Reading(), layout or {}, 0, None)


@pytest.mark.parametrize(
    "source",
    [
        LINES.groupby("receipt")["item"].apply(list),
        (pd.crosstab(LINES["receipt"], LINES["item"]) > 0).astype(pd.SparseDtype(bool, False)),
        pd.crosstab(LINES["receipt"].rename("customer") + 100, LINES["item"]),
        LINES.assign(receipt=[1, 1, "C2"], remark=[1, "x", None]),
    ],
    ids=["series of lists", "sparse", "indexed by customer", "numbers and texts"],
)
def test_what_pandas_makes_is_read(source):
    assert baskets_of(read(source)) == [{"tea": 1, "jam": 1}, {"tea": 1}]


def test_the_callers_table_is_left_as_it_was():
    frame = LINES.assign(item=["tea", 7, 7.0])
    assert baskets_of(read(frame)) == [{"tea": 1, "7": 1}, {"7": 1}]
    assert frame["item"].tolist() == ["tea", 7, 7.0]


def test_a_row_from_another_age_is_bad_in_a_table_too():
    with pytest.raises(BadInput, match=r"table row 3: .*2204.* after 2199"):
        read(LINES.assign(date=pd.to_datetime(["2024-01-01", "2024-01-01", "2204-01-01"])))


def test_a_stream_of_tables_remembers_its_date_order():
    miner = Miner(min_support=1, min_utility=1, batch_by="day")
    miner.add(LINES.assign(date="13/04/2024"))
    miner.add(LINES.assign(date="03/05/2024"))
    assert np.ptp(miner.update().history.table["first_time"]) == 20 * DAY


@pytest.mark.parametrize(
    ("source", "remedy"),
    [
        (np.array([[1, 0, 1], [0, 1, 1]]), "a column named for each item"),
        (np.array([[1, 0, 1], [0, 1, 1]], bool), "a column named for each item"),
        ([{"receipt": 1, "item": 7, "qty": 2}], "DataFrame"),
    ],
)
def test_flags_and_records_are_not_taken_for_baskets(source, remedy):
    with pytest.raises(BadInput, match=remedy):
        read(source)
