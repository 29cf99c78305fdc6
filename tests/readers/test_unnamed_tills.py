"""A column that tells tills apart is found by its cells, whatever its header."""

import random

import pytest

from tests.readers.reading import baskets, refusal

HEADER = "Receipt,Date,Station,SKU,Qty,Price\n"


@pytest.mark.parametrize("clock", [True, False])
def test_tills_that_share_numbers_in_a_sorted_list_are_asked_about(clock):
    chance = random.Random(1)
    text = HEADER + "".join(
        f"{number},2024-03-13{f' {7 + number:02}:{till}0' * clock},{till},{item},1,2\n"
        for number in range(1, 13)
        for till in (1, 2)
        for item in chance.sample("abcdefgh", chance.randint(1, 3))
    )
    assert "--columns till=Station" in refusal(text)
    assert len(baskets(text, columns="till=Station")) == 24
    assert len(baskets(text, columns="till=none")) == 12


@pytest.mark.parametrize("clock", ["", " {hour:02}:00", " {hour:02}:{line}0"])
@pytest.mark.parametrize("cell", ["{line}", "{group}", "{any}"])
@pytest.mark.parametrize("seed", range(10))
def test_a_column_about_lines_is_no_till(seed, cell, clock):
    chance = random.Random(seed)
    row = f"{{hour}},2024-03-13{clock},{cell},{{item}},1,2\n"
    text = HEADER + "".join(
        row.format(hour=hour, line=line, item=item, group=item < "e", any=chance.choice("SL"))
        for hour in range(8, 22)
        for line, item in enumerate(sorted(chance.sample("abcdefgh", chance.randint(2, 5))))
    )
    assert len(baskets(text)) == 14
