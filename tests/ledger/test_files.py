"""A file counts once, and one that grew counts for the rest."""

from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import pytest

from basketd import Miner
from basketd.errors import BadInput, Conflict
from basketd.ledger.deliveries.submission import digests_of
from basketd.settings.reading import SameNumber
from tests.engines import fresh_view, push, started
from tests.ledger.shops import SETTINGS, Till, export

A = b"a b\n" * 10
VERSIONS = [A, b"c\n", A + b"d\n", b"c\ne\n", A + b"d\nf\n", A]


def test_a_file_that_grew_is_known_though_another_had_its_name_meanwhile(tmp_path):
    miner = Miner(min_support=1, min_utility=1)
    with started(tmp_path / "state") as engine:
        for content in VERSIONS:
            (tmp_path / "x.txt").write_bytes(content)
            miner.add(tmp_path / "x.txt")
            push(engine, content, "x.txt", as_file=True)
        assert fresh_view(engine).snapshot.baskets == miner.update().baskets == 14


def test_threads_that_add_one_file_count_it_once(tmp_path):
    (path := tmp_path / "x.txt").write_bytes(A * 2000)
    miner = Miner(min_support=1, min_utility=1)
    with ThreadPoolExecutor(4) as threads:
        duplicates = [added.duplicate for added in threads.map(miner.add, [path] * 4)]
    assert (sorted(duplicates), miner.update().baskets) == ([False, True, True, True], 20_000)


def test_a_copy_is_flagged_only_without_dated_receipts(tmp_path):
    def notes_on_copy(content, suffix):
        miner = Miner()
        for name in ("first", "second"):
            (path := tmp_path / f"{name}.{suffix}").write_bytes(content)
            notes = miner.add(path).notes
        return " ".join(notes)

    assert "exactly the content of first.dat" in notes_on_copy(A, "dat")
    assert "exactly" not in notes_on_copy(b"basket,time,item\n1,2024-03-14 09:00,a\n", "csv")


def test_one_pass_hashes_a_file_and_its_beginnings(tmp_path):
    (path := tmp_path / "f").write_bytes(content := b"a b\nc\nd\n")
    sizes = {0, 4, 6, 8, 99}
    wanted = sha256(content).digest(), {size: sha256(content[:size]).digest() for size in sizes}
    assert digests_of(path, sizes) == digests_of(content, sizes) == wanted


def test_a_growing_file_keeps_apart_two_nights_that_use_one_number_on_one_date(tmp_path):
    rows = ["14,# 00:05,ale,1,4", "14,# 23:50,gin,1,5", "14,# 23:55,nuts,1,2"]
    file = tmp_path / "bar.csv"
    till = Till()
    for count in (1, 2, 3):
        file.write_bytes(export(*rows[:count]))
        till.add(file)
    assert till.baskets == [{"ale": 1}, {"gin": 1, "nuts": 1}]


def shift(hour, numbers=range(1, 15)):
    return [f"{n},@{f' {hour}:{3 * at:02}' if hour else ''},item{hour}-{n},1,2" for at, n in enumerate(numbers)]


def grow(till, file, *parts):
    for count in range(1, len(parts) + 1):
        file.write_bytes(export(*(row for part in parts[:count] for row in part)))
        till.add(file)
    return till.baskets


@pytest.mark.parametrize(
    "parts", [[shift(10), shift(15)], [shift(10), *([row] for row in shift(15))], [shift(None), shift(None)]]
)
def test_a_second_shift_in_a_growing_file_raises_the_question_of_the_whole_file(tmp_path, parts):
    with pytest.raises(BadInput, match="goes through the same numbers again"):
        grow(Till(), tmp_path / "day.csv", *parts)


@pytest.mark.parametrize(("basket", "count"), [("Receipt+Timestamp", 28), ("Receipt", 14)])
def test_and_its_answers_hold_for_the_new_lines(tmp_path, basket, count):
    assert len(grow(Till(columns=f"basket={basket}"), tmp_path / "day.csv", shift(10), shift(15))) == count


def test_tabs_in_a_growing_file_raise_no_question(tmp_path):
    tabs = shift(11, [9, 2, 14, 5, 1, 11, 7, 3])
    assert len(grow(Till(), tmp_path / "day.csv", shift(10), tabs[:1], tabs[1:])) == 14


def test_a_second_shift_in_a_journal_is_asked_about(tmp_path):
    with started(tmp_path, **SETTINGS) as engine:
        first = push(engine, export(*shift(10)), "day.csv", as_file=True, journal=0)
        terms = {"as_file": True, "journal": first.delivery}
        rest = export(*shift(15)).partition(b"\n")[2]
        with pytest.raises(Conflict, match="another-sale"):
            push(engine, rest, "day.csv", **terms)
        push(engine, rest, "day.csv", same_number=(SameNumber.ANOTHER_SALE,), **terms)
        assert fresh_view(engine).snapshot.baskets == 28
