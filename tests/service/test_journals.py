"""Journals that tills append to, on a real directory before a real engine."""

import gzip
import os
import random
import shutil
import time
from collections import Counter
from contextlib import closing
from functools import partial

import pytest

from basketd.queries.support import supports
from basketd.settings.reading import Reading
from basketd_daemon.directory import journal_file, watcher
from basketd_daemon.directory.following import Follower
from tests import daemons
from tests.daemons import running
from tests.service.test_directory import Shop, append

HEADER = b"receipt,time,item,amount\n"
eventually = partial(daemons.eventually, seconds=8)


def line(receipt, item, amount=1):
    return f"{receipt},2024-03-01 09:{receipt // 60:02}:{receipt % 60:02},{item},{amount}\n".encode()


class Till(Shop):
    def follow(self, *patterns, **settings):
        self.watch(follow=patterns or ("journal.*",), **{"settle": 0.2} | settings)

    def figures(self, *items):
        """How many baskets hold the items, and what they earn there."""
        view = self.engine.reflected(self.engine.health().accepted_seq).result()
        [row] = supports(view.snapshot, [list(items)]).records()
        return row["support"], row["utility"]

    def reaches(self, *expected, of=("tea",)):
        """And stays there through two more scans."""
        eventually(lambda: self.figures(*of)[0] >= expected[0] and self.figures(*of)[1] >= expected[1])
        self.scan()
        assert self.figures(*of) == expected

    def scan(self):
        for _ in range(2):
            self.drop("zz.csv", HEADER + b"\n" * random.randrange(1, 9))
            eventually(lambda: not (self.inbox / "zz.csv").exists())


@pytest.fixture
def till(tmp_path, monkeypatch):
    monkeypatch.setattr(watcher, "SCAN_SECONDS", 0.02)
    with closing(Till(tmp_path)) as till:
        yield till


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_only_whole_rows_count_and_a_receipt_is_one_basket_however_it_is_cut(till, encoding):
    text = HEADER + line(1, "tea") + line(1, "tea") + line(2, '"thé\nvert"') + line(1, "bun") + line(2, "tea", 25)
    content = text.decode().replace("\n", "\r\n").encode(encoding)
    till.follow(settle=60)
    with (till.inbox / "journal.csv").open("wb", buffering=0) as journal:
        for start in range(0, len(content), len(content) // 13):
            journal.write(content[start : start + len(content) // 13])
            till.scan()
        till.reaches(2, 27)
    assert (till.figures("tea", "bun"), till.baskets, till.engine.health().rejections) == ((1, 3), 2, 0)
    assert (till.inbox / "journal.csv").exists()


@pytest.mark.parametrize(
    "pieces",
    [
        [b"receipt,item\r1,tea\r", b"2,t", b"ea\r"],
        [b'["tea", "bun"]\n', b'["tea"]\n'],
        [b"item,receipt\ntea,1\n", b"{new} bun,2\ntea,2\n"],
    ],
    ids=["carriage returns", "lists in JSON", "a row that begins like JSON"],
)
def test_the_first_line_tells_how_a_log_is_written(till, pieces):
    till.follow(settle=60)
    with (till.inbox / "journal.log").open("ab", buffering=0) as journal:
        for piece in pieces:
            journal.write(piece)
            eventually(lambda: till.baskets)
        eventually(lambda: till.figures("tea") == (2, 2))
    assert till.engine.health().rejections == 0


def rename(path, journal):
    path.rename(f"{path}.1")


def rename_within(path, journal):
    path.rename(path.with_stem("journal-20240301"))


def rename_to_anything(path, journal):
    path.rename(path.with_name("yesterday"))


def move_away(path, journal):
    path.rename(path.parent.parent / "away")


def delete(path, journal):
    path.unlink()


def copy_and_truncate(path, journal):
    shutil.copy(path, f"{path}.1")
    journal.truncate(0)


def compress_and_truncate(path, journal):
    path.with_name(path.name + ".1.gz").write_bytes(gzip.compress(path.read_bytes()))
    journal.truncate(0)


IN_SIGHT = [rename, rename_within, rename_to_anything, copy_and_truncate, compress_and_truncate]
ROTATIONS = [(each, True) for each in IN_SIGHT] + [(each, False) for each in [*IN_SIGHT, move_away, delete]]


@pytest.mark.parametrize(("rotate", "is_stopped"), ROTATIONS)
def test_each_line_counts_once_through_a_rotation(till, rotate, is_stopped):
    """These lines have no receipts or dates, so nothing but the bookmark keeps them from counting twice."""
    path = till.inbox / "journal.txt"
    till.follow("journal.txt")
    with path.open("ab", buffering=0) as journal:
        journal.write(b"tea a\ntea b\n")
        till.reaches(2, 2)
        if is_stopped:
            till.unwatch()
        journal.write(b"tea c\n")
        rotate(path, journal)
    append(path, b"tea d\ntea a\ntea b\ntea e\n")
    if is_stopped:
        till.follow("journal.txt")
    till.reaches(7, 7)
    till.watch()  # even without the setting
    append(path, b"tea f\n")
    till.reaches(8, 8)


@pytest.mark.parametrize("rotate", [rename, move_away, delete])
def test_a_till_may_go_on_writing_to_a_rotated_file_and_end_without_a_line_end(till, rotate):
    path = till.inbox / "journal.txt"
    till.follow()
    with path.open("ab", buffering=0) as journal:
        journal.write(b"tea\n")
        till.reaches(1, 1)
        rotate(path, journal)
        append(path, b"tea\n")
        till.reaches(2, 2)
        journal.write(b"tea\nbun tea")
        till.reaches(3, 3)
    till.reaches(4, 4)


def test_a_till_may_close_a_file_that_was_moved_away_just_after_it_was_read(till, monkeypatch):
    count = Follower._count

    def count_and_close(follower, inbox, followed, *arguments):
        count(follower, inbox, followed, *arguments)
        if followed.path is None and time.monotonic() - followed.changed > 0.2:
            journal.close()

    monkeypatch.setattr(Follower, "_count", count_and_close)
    path = till.inbox / "journal.txt"
    till.follow()
    with path.open("ab", buffering=0) as journal:
        journal.write(b"tea\nbun tea")
        till.reaches(1, 1)
        move_away(path, journal)
        till.reaches(2, 2)


@pytest.mark.parametrize("mode", ["ab", "wb"])
def test_a_truncated_journal_goes_on_under_its_old_header(till, mode):
    till.follow()
    with (till.inbox / "journal.log").open(mode, buffering=0) as journal:
        journal.write(HEADER + b"".join(line(number, "tea") for number in range(1, 200)))
        till.reaches(199, 199)
        for total in (200, 201):
            journal.truncate(0)
            journal.write(line(199, "bun") * (total - 199) + line(199, "tea"))
            till.reaches(199, total)
    assert till.figures("bun") == (1, 3)


def test_a_journal_that_is_copied_in_again_and_again_counts_only_what_is_new(till):
    path = till.inbox / "journal.txt"
    till.follow(settle=60)
    till.drop(path.name, b"tea a\ntea b\n")
    till.reaches(2, 2)
    till.drop(path.name, b"tea a\ntea b\ntea c\n")  # as rsync does
    till.reaches(3, 3)
    path.write_bytes(b"tea a\n")  # as scp does
    till.reaches(3, 3)
    append(path, b"tea b\ntea c\ntea d\n")
    till.reaches(4, 4)


def test_two_tills_with_the_same_lines_stay_apart(till):
    till.follow("*.jsonl")
    for count in (2, 4):
        for name in ("till-1.jsonl", "till-2.jsonl"):
            append(till.inbox / name, b'{"items": ["tea", "bun"]}\n')
        till.reaches(count, count)


def test_what_is_read_does_not_grow_with_the_file(till, monkeypatch):
    path = till.inbox / "journal.txt"
    monkeypatch.setattr(journal_file, "PIECE_BYTES", 300_000)
    path.write_bytes(b"tea bun\n" * 100_000)
    till.follow()
    till.reaches(100_000, 100_000)
    till.unwatch()
    sizes = []
    pread = os.pread
    monkeypatch.setattr(os, "pread", lambda file, size, at: sizes.append(size) or pread(file, size, at))
    append(path, b"tea\n")
    till.follow()
    till.reaches(100_001, 100_001)
    assert 0 < sum(sizes) < 100_000


def test_a_bad_line_is_a_problem_and_takes_no_other_with_it(till):
    till.follow()
    append(till.inbox / "journal.csv", HEADER + line(1, "tea"))
    till.reaches(1, 1)
    append(till.inbox / "journal.csv", line(2, "tea", "lots") + line(3, "tea") + line(4, '"tea') + line(6, "jam"))
    till.reaches(2, 2)
    eventually(lambda: till.engine.health().rejected == 2)
    append(till.inbox / "journal.csv", line(5, "tea"))
    till.reaches(3, 3)
    assert till.figures("jam") == (1, 1) and till.engine.health().rejections >= 1
    assert any("tea,lots" in path.read_text() for path in (till.state / "bad-rows").iterdir())


def test_lines_that_raise_a_question_are_set_aside_and_count_once_they_are_moved_back(till):
    till.follow()
    append(till.inbox / "journal.csv", HEADER)
    till.scan()
    append(till.inbox / "journal.csv", b"1,03/04/2024 09:00,tea,1\n")
    [aside] = eventually(lambda: list(till.rejected.glob("*.csv")))
    till.engine.retune(till.engine.settings.mining, Reading(date_order="dmy"), till.engine.settings.options)
    append(till.inbox / "journal.csv", b"2,03/04/2024 09:01,tea,1\n")
    till.reaches(1, 1)
    aside.rename(till.inbox / aside.name)
    till.reaches(2, 2)
    assert till.engine.health().rejections == 0


def test_a_journal_whose_start_cannot_be_read_waits_for_the_settings(till):
    append(till.inbox / "journal.csv", HEADER + b"1,03/04/2024 09:00,tea,1\n")
    till.follow()
    assert "--date-order" in eventually(lambda: till.watcher.problem)
    till.scan()
    assert till.engine.health().rejected == 1
    till.engine.retune(till.engine.settings.mining, Reading(date_order="dmy"), till.engine.settings.options)
    till.follow()
    till.reaches(1, 1)
    assert till.watcher.problem is None


def test_a_file_that_waits_long_for_its_writer_is_a_problem_that_names_the_setting(till):
    till.watch(settle=0.03)
    with (till.inbox / "journal.csv").open("wb", buffering=0) as journal:
        journal.write(HEADER)
        problem = eventually(lambda: journal.write(line(1, "tea")) and till.watcher.problem)
        assert "journal.csv" in problem and "--follow" in problem
    eventually(lambda: till.watcher.problem is None)


@pytest.mark.parametrize("name", ["journal.csv", "journal.txt"])
def test_without_the_setting_lines_appended_after_the_move_are_read_by_the_header_before(till, name):
    till.watch()
    for content in (HEADER + line(1, "tea"), line(1, "tea"), line(1, "tea"), line(1, "tea") + line(2, "tea")):
        till.drop(name, content)
        till.drop("other.csv", b"item;amount;receipt\njam;1;%d\n" % len(content))
        eventually(lambda: not (till.inbox / name).exists())
    assert till.figures("tea") == (2, 5)
    till.unwatch()
    max(till.done.glob("journal~*")).rename(till.inbox / name)  # as if killed before it was moved
    till.watch()
    eventually(lambda: not (till.inbox / name).exists())
    till.drop("stranger.csv", line(3, "tea"))
    till.drop(name, b"Bon-Nr,Wann,Was,Wieviel\n" + line(4, "tea"))
    eventually(lambda: till.engine.health().rejections == 2)
    assert till.figures("tea") == (2, 5)


@pytest.mark.parametrize(
    ("name", "sale", "baskets"),
    [
        ("sales.txt", "{}\n", 3),
        ("sales.jsonl", '{{"items": ["{}"]}}\n', 3),
        ("sales.jsonl", '{{"receipt": 1, "time": "2024-03-13 09:00", "item": "{}", "qty": 1}}\n', 1),
    ],
)
def test_without_the_setting_identical_lines_of_other_formats_count_too(till, name, sale, baskets):
    till.watch()
    for item in ("jam", "tea", "tea", "tea"):
        till.drop(name, sale.format(item).encode())
        eventually(lambda: not (till.inbox / name).exists())
    assert till.figures("tea") == (baskets, 3)


def test_a_lone_sale_that_is_written_again_is_asked_about_and_a_longer_file_is_a_duplicate(till):
    till.watch()
    for name, content in [("day.txt", b"tea\njam\n")] * 2 + [("sale.txt", b"tea\n")] * 2:
        till.drop(name, content)
        eventually(lambda name=name: not (till.inbox / name).exists())
    assert till.figures("tea") == (2, 2)
    assert [path.name for path in till.inbox.glob("rejected/*.reason.txt")] == ["sale.txt.reason.txt"]


def test_a_daemon_that_is_killed_while_the_till_writes_and_rotates_counts_each_line_once(tmp_path):
    chance = random.Random(5)
    sold = Counter()
    with running(tmp_path, "--follow", "journal.txt", "--min-support", 1) as daemon:
        path = daemon.inbox / "journal.txt"
        for round in range(3):
            before = daemon.client.status()["accepted_seq"]
            with path.open("ab", buffering=0) as journal:
                while sold.total() < 50 or daemon.client.status()["accepted_seq"] == before:
                    sold[item := chance.choice("abc")] += 1
                    journal.write(item.encode())
                    journal.write(b"\n")
                daemon.kill()
                journal.write(b"a\n")
                sold["a"] += 1
            if round:
                path.rename(f"{path}.{round}")
            daemon.start()
        eventually(lambda: daemon.client.status()["baskets"] >= sold.total())
        assert {item: daemon.client.support(item)["support"] for item in sold} == sold
