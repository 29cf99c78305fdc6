from datetime import UTC, datetime

import pyarrow as pa
import pytest

from basketd.reading import read_table, wall_clock
from basketd.settings.reading import Reading
from tests.readers.reading import baskets, delivered, refusal, times_of


def times(*written, **settings):
    text = "basket;item;time\n" + "".join(f"{number};a;{each}\n" for number, each in enumerate(written))
    return times_of(delivered(text, **settings))


@pytest.mark.parametrize(
    "written",
    [
        *["2024-03-13 21:05", "2024-03-13T21:05:00.123456789", "2024/3/13 21:05", "20240313 21:05", "20240313T210500"],
        *[
            "13/03/2024 21:05",
            "13.3.24 21:05:00",
            "3/13/2024 9:05 PM",
            "03-13-24, 9:05:00\u202fp.m.",
            "13-Mar-24 21:05",
        ],
        *[
            "13 March 2024 21:05",
            "Wednesday, March 13th, 2024 at 9:05pm",
            "Wed Mar 13 21:05:00 2024",
            "2024年3月13日 21:05",
        ],
        *["2024-03-13T20:05:00Z", "2024-03-13 15:05-05:00", "13 Mar 2024 22:05 GMT+2", "Wed, 13 Mar 2024 20:05:00 GMT"],
        *["13.03.2024 21:05 CET", "45364.878472222", "1710360300", "1710360300000"],
    ],
)
def test_spellings(written):
    assert times(written, time_zone="Europe/Berlin") == ["2024-03-13 21:05:00"]


@pytest.mark.parametrize(
    "written", ["soon", "2024-02-30", "31/31/2024", "March 2024", "03/04/2024 Wed", "10:30", "7", "2024-03-13 25:00"]
)
def test_not_dates(written):
    assert f'line 3: time "{written}" is not a date' in refusal(f"basket;item;time\n1;a;2024-01-01\n2;a;{written}\n")


def test_two_columns():
    delivery = delivered("Date,Time,Transaction,Item\n13/03/2024,9:05 PM,1,a\n13/03/2024,,2,a\n,,3,a\n")
    assert times_of(delivery) == ["2024-03-13 21:05:00", "2024-03-13 00:00:00", "2024-03-13 00:00:00"]
    assert delivery.guessed_times.tolist() == [False, False, True]


def test_an_order_that_is_set_is_kept_to():
    assert times("24/03/05", date_order="ymd") == ["2024-03-05 00:00:00"]
    assert "in the order mdy" in refusal("basket,item,date\n1,a,13/04/2024\n", date_order="mdy")


def test_daylight_saving():
    spring, autumn = ("2024-03-31T00:59:59Z", "2024-03-31T01:00:00Z"), ("2024-10-27T00:30:00Z", "2024-10-27T01:30:00Z")
    assert times(*spring, time_zone="Europe/London") == ["2024-03-31 00:59:59", "2024-03-31 02:00:00"]
    assert times(*autumn, time_zone="Europe/London") == ["2024-10-27 01:30:00"] * 2
    assert times("2024-03-31 01:30", time_zone="Europe/London") == ["2024-03-31 01:30:00"]  # as the till wrote it


def test_an_instant_belongs_to_the_shops_day():
    reading, instant = Reading.parse({"time_zone": "America/New_York"}), datetime(2024, 7, 1, 2, tzinfo=UTC)
    table = pa.table({"basket": [1], "item": ["a"], "time": pa.array([instant], pa.timestamp("ns", "Asia/Tokyo"))})
    delivery = read_table(table, "table", reading)
    assert times_of(delivery) == ["2024-06-30 22:00:00"]
    assert delivery.baskets.times[0] == wall_clock(instant.timestamp(), reading)
    line = '{"items": ["a"], "time": "2024-07-01T02:00:00Z"}\n'
    assert times_of(delivered(line, "a.jsonl", time_zone="America/New_York")) == ["2024-06-30 22:00:00"]


def test_a_row_from_another_age_is_bad_whatever_the_clock_says():
    text = "basket,item,date\n1,a,2099-01-01\n2,b,2204-01-01\n"
    assert 'line 3: date "2204-01-01" is before 1970 or after 2199' in refusal(text)
    assert baskets(text, bad_rows="50%") == [{"a": 1}]
