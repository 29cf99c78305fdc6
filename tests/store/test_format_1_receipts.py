"""A state that format 1 wrote under --columns basket=Till+Receipt goes on under the one rule."""

import shutil
from itertools import chain
from pathlib import Path

import pytest

from basketd.errors import Conflict
from tests.engines import fresh_view, sql, started
from tests.ledger.shops import baskets_in
from tests.store import format_1_blanks as blanks
from tests.store.format_1_tills import FILES, OLD_COLUMNS, SETTINGS, day, deliver

BASKETS = 31
LAST_DAY = [{"tea": 2}, {"jam": 3}, {"rye": 8, "bun": 1}, {"tea": 2}]


@pytest.fixture(params=[OLD_COLUMNS, None])
def engine(tmp_path, request):
    shutil.copy(Path(__file__).with_name("format-1-tills.db"), tmp_path / "basketd.db")
    with started(tmp_path, {"keep_baskets": 0}, columns=request.param, **SETTINGS) as engine:
        assert sql(tmp_path, "SELECT min(first_seq) FROM log")[0][0] > 2
        yield engine
        assert engine.verify()["problems"] == []


def counted(engine):
    snapshot = fresh_view(engine).snapshot
    return snapshot.history.baskets, baskets_in(snapshot, "money")[-4:]


def test_its_files_receipts_parts_and_refunds_are_known_as_repeats(engine):
    before = counted(engine), engine.view.snapshot.window.refunded
    assert before == ((BASKETS, LAST_DAY), (40_000, 40_000))
    assert deliver(engine, FILES[0], "1.csv").duplicate
    for number, rows in enumerate([*FILES, list(chain(*FILES)), list(chain(*FILES))]):
        accepted = deliver(engine, rows, f"copy-{number}.csv")
        assert (accepted.baskets, accepted.repeats) == (0, len({tuple(row[:15].split(",")) for row in rows}))
    assert (counted(engine), engine.view.snapshot.window.refunded) == before
    assert deliver(engine, ["T3,1,2024-03-01 09:00,tea,1,2"], "another-till.csv").baskets == 1


def test_its_receipts_can_be_edited_and_continued_as_far_back_as_the_log_goes(engine):
    deliver(engine, ["T2,3,2024-03-10 12:00,jam,1,3", "T2,4,2024-03-10 12:30,bun,1,1"], "rest.csv")
    edits = [row.replace("jam,1", "jam,5") for row in [*day(1), *day(10)]]
    assert "no longer kept in full" in deliver(engine, edits, "edits.csv").notes[-1]
    wanted = [{"jam": 15}, {"rye": 8, "bun": 1}, {"tea": 2, "jam": 3}, {"bun": 1}]
    assert counted(engine) == (BASKETS + 1, wanted)


def test_its_deliveries_can_be_retracted(engine):
    engine.retract("11.csv")
    assert (counted(engine)[0], counted(engine)[1][-3:]) == (BASKETS - 1, [*LAST_DAY[:2], {"rye": 8}])
    deliver(engine, [*day(2), *day(9)], "copy.csv")
    for name in ("1.csv", "9.csv"):
        engine.retract(name)
    assert counted(engine)[0] == BASKETS - 4
    with pytest.raises(Conflict, match="no longer kept in full"):
        engine.retract("2.csv")


def test_its_receipts_with_blank_dates_are_known_in_the_log_and_beyond_it(tmp_path):
    shutil.copy(Path(__file__).with_name("format-1-blanks.db"), tmp_path / "basketd.db")
    with started(tmp_path, **blanks.SETTINGS) as engine:
        assert sql(tmp_path, "SELECT min(first_seq) FROM log")[0][0] > 2
        for copy, number in enumerate([1, 10, 10]):
            accepted = blanks.deliver(engine, blanks.day(number), f"copy-{copy}.csv")
            assert (accepted.baskets, accepted.repeats) == (0, 4)
        assert blanks.deliver(engine, [*blanks.day(9), *blanks.day(10), "105,,egg,1,1"], "more.csv").baskets == 1
        engine.retract("9.csv")
        assert counted(engine)[0] == 41
        assert engine.verify()["problems"] == []


def test_one_with_a_blank_date_is_edited_when_it_comes_with_other_lines(tmp_path):
    shutil.copy(Path(__file__).with_name("format-1-blanks.db"), tmp_path / "basketd.db")
    with started(tmp_path, **blanks.SETTINGS) as engine:
        edited = [row.replace("jam,1", "jam,5") for row in blanks.day(10)]
        for copy, amended in enumerate([1, 0]):
            accepted = blanks.deliver(engine, edited, f"edited-{copy}.csv")
            assert (accepted.baskets, accepted.amended) == (0, amended)
        assert counted(engine) == (40, [{"tea": 2}, {"jam": 15}, {"rye": 4}, {"bun": 1}])
