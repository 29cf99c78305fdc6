"""An export that was cut in mid-receipt, and second thoughts about its parts."""

import pytest

from basketd.errors import Conflict
from tests.engines import answers, expected, push, started

LINES = ["1,a,20", "2,b,20", "2,c,20", "3,d,20", "4,e,20", "4,f,20", "5,a,20", "6,b,20", "6,c,20", "7,e,20"]
WHOLE = [
    [{"a": 20}],
    [{"b": 20, "c": 20}, {"d": 20}],
    [{"e": 20, "f": 20}, {"a": 20}],
    [{"b": 20, "c": 20}, {"e": 20}],
]


def part(start, stop):
    return "\n".join(["basket,item,amount,time", *(f"{line},2024-03-04 09:00" for line in LINES[start:stop])]).encode()


def test_a_retraction_opens_the_receipt_that_it_completed_even_over_a_restart(tmp_path):
    with started(tmp_path) as engine:
        push(engine, part(0, 2), "1.csv")
        push(engine, part(2, 4).replace(b"c,20", b"x,99"), "2.csv")
        engine.retract("2")
    with started(tmp_path) as engine:
        assert "completes receipt '2'" in push(engine, part(2, 4), "3.csv").notes[0]
        assert answers(engine) == expected(WHOLE[:2])
        with pytest.raises(Conflict):
            push(engine, part(2, 4).replace(b"c,20", b"x,99"), "4.csv")


def test_a_part_in_the_middle_can_be_replaced_while_the_export_goes_on(tmp_path):
    with started(tmp_path, window=9) as engine:
        push(engine, part(0, 2), "1.csv")
        push(engine, part(2, 5).replace(b"d,20", b"d,99"), "2.csv")
        push(engine, part(5, 8), "3.csv")
        push(engine, part(2, 5), "2.csv", replace="2")
        push(engine, part(8, 10), "4.csv")
        assert answers(engine) == expected(WHOLE, window=9)


def test_a_receipt_whose_first_part_was_retracted_does_not_come_back(tmp_path):
    with started(tmp_path) as engine:
        push(engine, part(0, 2), "1.csv")
        push(engine, part(2, 4), "2.csv")
        engine.retract("1")
        engine.retract("2")
        push(engine, part(2, 4), "3.csv")
        assert answers(engine) == expected([[{"c": 20}, {"d": 20}]])
