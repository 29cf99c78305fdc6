"""`batches`, `retract`, `dismiss`, `backup`, `restore` and `verify`, with a real daemon."""

import json
import os
import resource
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from basketd import durable
from basketd.api.client import Refused
from basketd.errors import BasketdError
from basketd.sales.money import UNIT
from basketd_store import backups
from basketd_store.errors import Damaged
from tests.daemons import basketd, eventually, running
from tests.engines import answers, engine_for, push, sql, started
from tests.store import format_1

SETTINGS = "--min-support", 1, "--min-utility", 1


def test_the_ledger_a_backup_and_a_restore(tmp_path):
    backup = tmp_path / "shop.db"
    with running(tmp_path, *SETTINGS) as daemon:
        daemon.drop("=1+1.txt", b"a b:3.5:1 2.5\n")
        daemon.wait_for(1)
        daemon.client.push(b"z:9:9\n", "wrong.txt")
        with pytest.raises(Refused):
            daemon.client.push(b"a b:1:1\n", "bad.txt")
        assert "wrong.txt, is taken back: 1 basket in 1 batch" in daemon.cli("retract", "wrong.txt").stdout
        assert [row["items"] for row in daemon.client.top()["itemsets"]] == [["a", "b"]]
        listed = daemon.cli("batches")
        assert "wrong.txt (retracted)" in listed.stdout and "3.50" in listed.stdout and "line 1" in listed.stderr
        assert "'=1+1.txt,directory" in daemon.cli("batches", "--format", "csv").stdout
        page = daemon.client.get("/v1/batches", limit=1, before=3)
        assert ([row["delivery"] for row in page["deliveries"]], page["next"]) == ([2], 2)
        assert daemon.cli("dismiss").stdout == "Dismissed 1 rejection.\n"
        assert "ends at batch 2" in daemon.cli("backup", backup).stdout
        for seq, content in ((3, b"c:1:1\n"), (4, b"c:1:1\nc d:2:1 1\n")):
            daemon.drop("later.txt", content)
            daemon.wait_for(seq)
            eventually(lambda: not (daemon.inbox / "later.txt").exists())
        before = daemon.client.top()["itemsets"]
        assert json.loads(daemon.cli("verify", "--format", "json").stdout)["compared"]["chui"] == 3
        with pytest.raises(BasketdError, match="already running"):
            backups.restore(backup, daemon.state)
        daemon.kill()

        restored = daemon.cli("restore", backup, "--replay", daemon.inbox / "done").stdout
        assert "ends at batch 2" in restored and "Replayed 2 files; the backup already had 1" in restored
        assert "retractions and replacements are undone" in restored
        [kept] = daemon.state.glob("replaced-*")
        assert sql(kept, "SELECT max(number) FROM deliveries") == [(5,)]
        daemon.start()
        assert daemon.client.top()["itemsets"] == before

    sql(tmp_path / "state", "UPDATE log_blobs SET data = x'00'")
    checked = basketd("verify", "--state", tmp_path / "state")
    assert (checked.returncode, "checksum" in checked.stdout) == (1, True)


def test_a_real_write_error_gives_507_and_files_wait(tmp_path):
    """The daemon's files may not grow, as on a full disk."""
    with running(tmp_path, *SETTINGS) as daemon:
        daemon.client.push(b"a:1:1\n", "x.txt")
        unlimited = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (8192, unlimited[1]))
        daemon.drop("day.txt", b"b:2:2\n")
        with pytest.raises(Refused) as refusal:
            daemon.client.patience = 0
            daemon.client.push(b"c:3:3\n", "x.txt")
        assert refusal.value.status == 507 and (daemon.inbox / "day.txt").exists()
        assert "storage" in daemon.client.status()["problems"] and len(daemon.client.top()["itemsets"]) == 1
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, unlimited)
        assert daemon.wait_for(2)["baskets"] == 2
        eventually(lambda: not daemon.client.status()["problems"])


def test_a_backup_replaces_only_a_backup_and_only_with_a_sound_one(tmp_path):
    state, backup, letter = tmp_path / "state", tmp_path / os.fsdecode(b"sh?p\xff.db"), tmp_path / "letter.txt"
    letter.write_text("Dear sir")
    with started(state) as engine:
        push(engine, b"a\n")
    for target in (letter, state / "basketd.db", tmp_path):
        with pytest.raises(BasketdError, match="not a backup"):
            backups.back_up(state, target)
    assert [backups.back_up(state, backup).seq for _ in range(2)] == [1, 1]
    good = backup.read_bytes()
    sql(state, "UPDATE log_blobs SET data = x'00'")
    with pytest.raises(Damaged, match="no backup was written"):
        backups.back_up(state, backup)
    with pytest.raises(Damaged, match="nothing was restored"):
        backups.restore(state / "basketd.db", tmp_path / "other")
    assert (backup.read_bytes(), letter.read_text()) == (good, "Dear sir")


def test_a_backup_of_another_or_an_empty_stream_does_not_replace_a_good_one(tmp_path):
    backup, empty = tmp_path / "shop.db", tmp_path / "empty.db"
    with started(tmp_path / "shop") as shop, started(tmp_path / "other") as other:
        backups.back_up(tmp_path / "shop", empty)
        push(shop, b"a\n")
        backups.back_up(tmp_path / "shop", backup)
        good = backup.read_bytes()
        for _ in ("empty", "with the very same delivery"):
            with pytest.raises(BasketdError, match="another stream"):
                backups.back_up(tmp_path / "other", backup)
            push(other, b"a\n")
    backups.restore(empty, tmp_path / "shop")
    with pytest.raises(BasketdError, match="this state has none"):
        backups.back_up(tmp_path / "shop", backup)
    assert backup.read_bytes() == good
    assert backups.back_up(tmp_path / "other", empty).seq == 2


def test_a_backup_in_format_1_is_verified_restored_and_replaced(tmp_path):
    backup = shutil.copy(Path(__file__).parents[1] / "store" / "format-1.db", tmp_path / "old.db")
    before = backup.read_bytes()
    assert basketd("verify", backup).returncode == 0
    ending, _ = backups.restore(backup, tmp_path / "state")
    assert backups.back_up(tmp_path / "state", tmp_path / "unmigrated.db") == ending
    with started(tmp_path / "state", **format_1.SETTINGS) as engine:
        assert answers(engine) == format_1.right_answers()
    assert backup.read_bytes() == before
    assert backups.back_up(tmp_path / "state", backup) == ending


def sale(receipt, item):
    return f"Receipt,Item,Quantity\n{receipt},{item},1\n".encode()


def test_a_replay_prices_each_file_as_it_was_priced_and_fails_if_one_is_rejected(tmp_path):
    backup, prices = tmp_path / "shop.db", tmp_path / "prices.csv"
    prices.write_text("Item,Price\ntea,1\n")
    with running(tmp_path, *SETTINGS, "--prices", prices) as daemon:
        done = daemon.inbox / "done"

        def replayed():
            result = daemon.cli("restore", backup, "--replay", done)
            rows = sql(daemon.state, "SELECT name, utility FROM deliveries WHERE state = 'counted'")
            return result.returncode, {name.decode(): utility // UNIT for name, utility in rows}

        backups.back_up(daemon.state, backup)
        (daemon.inbox / "till").mkdir()
        for receipt, (name, next_price) in enumerate({"a.csv": 20, "till/a.csv": 300}.items()):
            daemon.drop(name, sale(receipt, "tea"))
            eventually((done / name).exists)
            prices.write_text(f"Item,Price\ntea,{next_price}\n")
            time.sleep(0.02)  # a tick of the clock that stamps files
        daemon.kill()
    assert replayed() == (0, {"a.csv": 1, "till/a.csv": 20})
    assert str(prices) in sql(daemon.state, "SELECT value FROM facts WHERE name = 'reading'")[0][0]

    for copy in done.glob("~price-list-*"):
        copy.unlink()
    (done / "b.csv").write_bytes(sale(9, "unpriced"))
    assert replayed() == (1, {"a.csv": 1, "till/a.csv": 1})

    with closing(sqlite3.connect(backup)) as connection:
        connection.execute("DROP TABLE price_list")  # as an earlier release made it
    assert replayed() == (1, {})


def test_an_interrupted_restore_never_starts_as_an_empty_stream(tmp_path):
    durable.draft_of(tmp_path / "basketd.db").touch()
    with pytest.raises(Damaged, match="interrupted"):
        engine_for(tmp_path).start()
