"""The watcher on a real directory, before a real engine."""

import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest

from basketd import limits
from basketd.settings.mining import Mining
from basketd.settings.reading import Reading
from basketd.settings.service import Service
from basketd_daemon import spool
from basketd_daemon.directory import fetching, watcher, writers
from basketd_daemon.directory.folder import Folder
from basketd_daemon.directory.names import is_ignored, original_name, stamped
from basketd_daemon.engine import Engine
from tests.daemons import eventually


class Shop:
    def __init__(self, folder):
        self.state, self.inbox = folder / "state", folder / "inbox"
        self.done, self.rejected = self.inbox / "done", self.inbox / "rejected"
        self.inbox.mkdir()
        self.engine = Engine(self.state, Mining(), Reading())
        self.engine.start()
        self.watcher = None

    def watch(self, settle=0.3, **settings):
        self.unwatch()
        service = Service(watch=self.inbox, settle=settle, **settings)
        self.watcher = watcher.Watcher(self.inbox, self.state, service, self.engine, spool.Spools(self.state))
        self.watcher.start()

    def unwatch(self):
        if self.watcher:
            self.watcher.stop()
            self.watcher.join()

    def close(self):
        self.unwatch()
        self.engine.stop()

    def drop(self, name, content):
        (self.inbox / name).parent.mkdir(parents=True, exist_ok=True)
        (self.inbox / ".staged").write_bytes(content)
        (self.inbox / ".staged").rename(self.inbox / name)

    def pass_a_file(self):
        """Proof that a whole scan has been made since the call: this file sorts last. It holds one basket."""
        name = f"zz-{time.monotonic_ns()}.txt"
        self.drop(name, f"{name}\n".encode())
        eventually((self.done / name).exists)

    @property
    def baskets(self):
        return self.engine.health().baskets


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.setattr(watcher, "SCAN_SECONDS", 0.05)
    with closing(Shop(tmp_path)) as shop:
        yield shop


def contents(folder):
    return sorted(path.read_bytes() for path in folder.glob("*"))


def append(path, content):
    with path.open("ab") as file:
        file.write(content)


def test_a_flood_is_taken_in_name_order_and_shares_commits(shop):
    names = [f"{number:04}.txt" for number in range(600)]
    for name in reversed(names):
        (shop.inbox / name).write_text(f"a {name}\n")
    shop.watch()
    eventually(lambda: len(list(shop.done.glob("*"))) == len(names))
    assert [entry.name.decode() for entry in reversed(shop.engine.ledger(1000))] == names
    assert shop.engine.health().commits < len(names) / 2


def test_an_event_wakes_the_scanner_even_after_the_directory_was_replaced(shop, monkeypatch):
    monkeypatch.setattr(watcher, "SCAN_SECONDS", 600)
    monkeypatch.setattr(watcher, "EVENTS_HELD_SECONDS", 0)
    look, between_looks = watcher.Watcher._look, threading.Lock()

    def look_in_turn(self):
        with between_looks:
            return look(self)

    monkeypatch.setattr(watcher.Watcher, "_look", look_in_turn)
    shop.watch()
    shop.pass_a_file()
    with between_looks:  # a look that fails half way is repeated only after SCAN_SECONDS
        old = os.open(shop.inbox, os.O_PATH)
        shutil.rmtree(shop.inbox)
        os.close(old)
    eventually(shop.inbox.exists)
    shop.pass_a_file()
    shop.pass_a_file()


def test_a_directory_that_is_renamed_away_or_blocked_is_reported_and_found_again(shop):
    shop.watch()
    shop.pass_a_file()
    shop.unwatch()
    shop.inbox.rename(shop.inbox.with_name("old"))
    shop.inbox.write_text("in the way")
    shop.watch()
    assert "Not a directory" in eventually(lambda: shop.watcher.problem)
    shop.inbox.unlink()
    eventually(lambda: shop.watcher.problem is None)
    shop.inbox.rename(shop.inbox.with_name("older"))
    eventually(shop.inbox.exists)
    shop.pass_a_file()


def test_an_open_file_waits_for_its_writer_also_across_a_restart(shop):
    with (shop.inbox / "day.txt").open("wb", buffering=0) as file:
        file.write(b"a b\na")
        for _ in range(2):
            shop.watch(settle=0.01)
            shop.pass_a_file()
            shop.pass_a_file()
        assert shop.baskets == 4
        assert eventually(lambda: shop.watcher.waiting) == 1
        file.write(b" c\n")
    eventually((shop.done / "day.txt").exists)
    assert shop.baskets == 6


def test_a_writer_that_opens_during_the_lease_does_not_kill_the_process(tmp_path):
    (path := tmp_path / "day.txt").write_text("a\n")
    script = f"""
import os, threading
from basketd_daemon.directory.writers import has_writer
def reopen():
    for _ in range(5000):
        open({str(path)!r}, "a").close()
(thread := threading.Thread(target=reopen)).start()
file = os.open({str(path)!r}, os.O_RDONLY)
while thread.is_alive():
    has_writer(file)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_where_no_lease_tells_a_file_must_settle_and_later_lines_still_count(shop, monkeypatch):
    monkeypatch.setattr(fetching, "is_shared", lambda file: True)
    with (shop.inbox / "day.txt").open("wb", buffering=0) as file:
        file.write(b"a b\n")
        os.utime(file.fileno(), (time.time() - 3600,) * 2)  # the sender's clock is no evidence
        shop.watch(settle=600)
        eventually(lambda: shop.watcher.waiting)
        time.sleep(0.2)
        assert shop.baskets == 0
        shop.watch(settle=0.1)
        eventually((shop.done / "day.txt").exists)
        shop.unwatch()
        file.write(b"c d\ne f\n")
        shop.watch(settle=0.1)
        eventually(lambda: shop.baskets == 3)
    shop.pass_a_file()
    assert shop.baskets == 4


@pytest.mark.parametrize(("kind", "shared"), [("nfs4", True), ("cifs", True), ("fuse.sshfs", True), ("ext4", False)])
def test_network_mounts_are_known_by_their_type(tmp_path, kind, shared):
    device = tmp_path.stat().st_dev
    mounts = tmp_path / "mountinfo"
    mounts.write_text(
        f"21 1 999:9 / /mnt/other rw - nfs4 other:/ rw\n"
        f"22 1 {os.major(device)}:{os.minor(device)} / /mnt/a\\040b rw shared:1 - {kind} source rw\n"
    )
    with Folder.at(tmp_path) as folder:
        assert writers.is_shared(folder.descriptor, mounts) == shared


@pytest.mark.parametrize("change", ["rewritten", "grown after a successor", "grown with a bad line"])
def test_a_change_in_done_that_cannot_be_counted_is_reported(shop, change):
    shop.watch()
    shop.drop("day.txt", b"a b:3:1 2\n")
    eventually((shop.done / "day.txt").exists)
    if change == "grown after a successor":
        shop.drop("day.txt", b"c:1:1\n")
        eventually(lambda: len(contents(shop.done)) == 2)
    counted = shop.baskets
    if change == "rewritten":
        (shop.done / "day.txt").write_bytes(b"x y:3:1 2\nz:1:1\n")
    else:
        append(shop.done / "day.txt", b"d e:3:1\n" if "bad" in change else b"d:1:1\n")
    eventually((shop.rejected / "day.txt").exists)
    assert "first 10 bytes were counted" in (shop.rejected / "day.txt.reason.txt").read_text()
    assert (shop.baskets, shop.engine.health().rejections) == (counted, 1)


def test_nothing_in_done_or_rejected_is_overwritten(shop):
    shop.watch()
    good, bad = [b"a:1:1\n", b"b:1:1\nc:1:1\n", b"b:1:1\nc:1:1\n"], [b"a b:1:1\n", b"a:1:1\nc d:1:1\n"]
    for content in good + bad:
        shop.drop("day.txt", content)
        eventually(lambda: not (shop.inbox / "day.txt").exists())
    assert (shop.baskets, contents(shop.done)) == (3, good)
    assert {original_name(path.name) for path in shop.done.iterdir()} == {"day.txt"}
    files = [path for path in shop.rejected.iterdir() if not path.name.endswith(".reason.txt")]
    reasons = {path.read_bytes(): path.with_name(path.name + ".reason.txt").read_text() for path in files}
    assert "day.txt line 1" in reasons[bad[0]]
    assert "day.txt line 2" in reasons[bad[1]]


def test_any_bytes_in_a_name(shop):
    shop.watch()
    names = [os.fsdecode(name) for name in (b"\xff\xfe.txt", b"a\nb\x1b[2J.txt", b"-rf *.txt", b"x" * 251 + b".txt")]
    for number, content in enumerate([b"a:1:1\n", b"b:1:1\n", b"a b:1:1\n"], 1):
        for name in names:
            shop.drop(name, content)
        eventually(lambda: len([*shop.inbox.glob("*/*")]) == len(names) * (number + (number == 3)))  # noqa: B023
    assert (shop.baskets, shop.watcher.problem) == (2 * len(names), None)


def test_links_pipes_and_unfinished_files_are_left_alone(shop, tmp_path, caplog):
    (tmp_path / "elsewhere.txt").write_text("a b\n")
    (shop.inbox / "link.txt").symlink_to(tmp_path / "elsewhere.txt")
    os.mkfifo(shop.inbox / "pipe.txt")
    (shop.inbox / "day.txt.part").write_text("a b\n")
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "day.txt").write_text("a b\n")
    (shop.inbox / "folder").symlink_to(tmp_path / "outside")
    shop.watch()
    shop.pass_a_file()
    shop.pass_a_file()
    assert shop.baskets == 2
    assert sorted(os.listdir(shop.inbox)) == ["day.txt.part", "done", "folder", "link.txt", "pipe.txt"]  # noqa: PTH208
    assert caplog.text.count("link.txt is a link") == caplog.text.count("folder is a link") == 1


def files_below(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_subfolders_are_read_and_kept_apart(shop, tmp_path, monkeypatch):
    submit, subfolders = shop.engine.submit, []
    monkeypatch.setattr(shop.engine, "submit", lambda *a, **k: subfolders.append(k["subfolder"]) or submit(*a, **k))
    names = ["day.txt", "north/till1/day.txt", "north/till2/day.txt", "south/done/day.txt"]
    for name in names:
        shop.drop(name, b"a:1:1\n")
    shop.drop("south/wrong.txt", b"a b:1:1\n")
    shop.watch()
    eventually(lambda: files_below(shop.rejected) == ["south/wrong.txt", "south/wrong.txt.reason.txt"])
    assert (files_below(shop.done), shop.baskets) == (names, 4)
    assert [entry.name.decode() for entry in reversed(shop.engine.ledger(9))] == [*names, "south/wrong.txt"]
    assert subfolders == ["", "north/till1", "north/till2", "south/done", "south"]

    append(shop.done / "north/till2/day.txt", b"b:1:1\n")
    (tmp_path / "march" / "1").mkdir(parents=True)
    (tmp_path / "march" / "1" / "day.txt").write_bytes(b"c:1:1\n")
    (tmp_path / "march").rename(shop.inbox / "day.txt")  # a whole folder, with the name of a file in done/
    (tmp_path / "copy").write_bytes(b"a:1:1\n")
    os.utime(tmp_path / "copy", (time.time() - 60,) * 2)  # as `cp -p` leaves it
    (tmp_path / "copy").rename(shop.inbox / "north/till1/day.txt")
    eventually(lambda: len(files_below(shop.done)) == 6 and shop.baskets == 6)
    assert {original_name(path) for path in files_below(shop.done)} == {*names, "day.txt/1/day.txt"}
    assert (shop.engine.health().duplicates, shop.watcher.problem) == (1, None)

    shop.watch(keep_done=0.05)
    eventually(lambda: not list(shop.done.iterdir()))


def test_an_event_in_a_subfolder_wakes_the_scanner(shop, monkeypatch):
    monkeypatch.setattr(watcher, "SCAN_SECONDS", 600)
    monkeypatch.setattr(watcher, "EVENTS_HELD_SECONDS", 0)
    shop.watch()
    shop.pass_a_file()
    for name in ("a.txt", "b.txt"):
        (shop.inbox / "till").mkdir(exist_ok=True)
        (shop.inbox / "till" / name).write_bytes(b"a b\n")
        eventually((shop.done / "till" / name).exists)


def test_folders_are_kept_out_by_a_name_or_a_marker_and_one_too_deep_is_a_problem(shop):
    for name in (".old/a.txt", "copy.part/a.txt", "lost+found/a.txt", "notes/.basketd-ignore", "notes/deep/a.txt"):
        shop.drop(name, b"a b\n")
    for name in ("state/basketd.lock", "state/basketd.db", "d/" * 17 + "a.txt"):
        shop.drop(name, b"a b\n")
    shop.watch()
    shop.pass_a_file()
    assert shop.baskets == 1
    assert "more than 16 folders deep" in eventually(lambda: shop.watcher.problem)


def test_a_file_that_cannot_be_moved_counts_once_and_moves_later(shop, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    shop.done.symlink_to(tmp_path / "elsewhere")
    shop.drop("day.txt", b"a b\n")
    shop.watch()
    assert "cannot be moved to done/" in eventually(lambda: shop.watcher.problem)
    assert not contents(tmp_path / "elsewhere")
    shop.done.unlink()
    eventually((shop.done / "day.txt").exists)
    assert (shop.baskets, shop.engine.health().duplicates) == (1, 0)


def test_files_left_in_place_are_read_again_only_when_they_change(shop):
    shop.drop("day.txt", b"a:1:1\n")
    shop.drop("wrong.txt", b"a b:1:1\n")
    shop.watch(leave_files=True)
    eventually(lambda: shop.engine.health().rejected)
    append(shop.inbox / "day.txt", b"b:1:1\n")
    eventually(lambda: shop.baskets == 2)
    assert shop.engine.health().rejected == 1
    shop.watch(leave_files=True)
    shop.drop("later.txt", b"c:1:1\n")
    eventually(lambda: shop.baskets == 3)
    assert shop.engine.health().duplicates == 0
    assert sorted(path.name for path in shop.inbox.iterdir()) == ["day.txt", "later.txt", "wrong.txt"]


def test_files_left_in_place_count_again_in_a_state_that_lacks_them(shop):
    shop.drop("day.txt", b"a b\n")
    shop.watch(leave_files=True)
    eventually(lambda: shop.baskets == 1)
    shop.close()
    for path in shop.state.glob("basketd.db*"):
        path.unlink()
    shop.engine = Engine(shop.state, Mining(), Reading())
    shop.engine.start()
    shop.watch(leave_files=True)
    eventually(lambda: shop.baskets == 1)


def test_done_is_pruned_by_the_time_of_the_move(shop):
    shop.drop("old.txt", b"a b\n")
    os.utime(shop.inbox / "old.txt", (time.time() - 86_400,) * 2)
    shop.watch(keep_done=3600)
    shop.pass_a_file()
    shop.pass_a_file()
    assert (shop.done / "old.txt").exists()
    shop.watch(keep_done=0.05)
    eventually(lambda: not any(shop.done.iterdir()))


def test_a_large_file_goes_by_way_of_the_disk_and_an_oversized_one_is_rejected(shop, monkeypatch):
    monkeypatch.setattr(spool, "LARGEST_IN_MEMORY", 100)
    monkeypatch.setattr(limits, "DELIVERY_BYTES", 5000)
    shop.drop("large.txt", b"a b\n" * 1000)
    shop.drop("oversized.txt", b"a b\n" * 2000)
    shop.watch()
    eventually(lambda: (shop.done / "large.txt").exists() and (shop.rejected / "oversized.txt").exists())
    assert (shop.baskets, shop.engine.health().rejections) == (1000, 1)


@pytest.mark.parametrize(
    "name",
    [
        *(".day.csv.Gx3k9a", "day.csv.filepart", "day.csv.part", "Unconfirmed 1.crdownload", "day.csv.download"),
        *("~$day.xlsx", "5E4A1000", "DAY.TMP", ".~lock.day.csv#", "day.csv~", "Thumbs.db", "day.txt.reason.txt"),
        "day.csv-0b9c1e0e-5d0c-4c3a-9f5e-0123456789ab",
    ],
)
def test_temporary_names_are_ignored(name):
    assert is_ignored(name)


@pytest.mark.parametrize("name", ["20240412", "part.csv", "tmp-1.csv.gz", "0b9c1e0e-5d0c-4c3a-9f5e-0123456789ab.json"])
def test_ordinary_names_are_taken_and_survive_a_stamp(name):
    assert not is_ignored(name)
    assert stamped(name) != name
    assert original_name(stamped(name)) == name
