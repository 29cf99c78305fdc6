import random
import shutil
import sys
import threading
from concurrent.futures import wait

import pytest

from basketd.analysis.chui import ChuiMiner
from basketd.limits import MIB
from basketd.settings.mining import Span
from basketd.stream.stream import Stream
from basketd_daemon.engine import intake, mining
from basketd_daemon.engine.errors import NeedsConsent
from basketd_daemon.engine.ledger.submission import QueuedSubmission
from basketd_daemon.engine.shared.crash_guard import DEATHS_ALLOWED
from basketd_daemon.engine.storage import checkpointer
from basketd_store import records
from basketd_store.backups import back_up
from basketd_store.errors import Damaged, Locked
from tests.daemons import PATIENCE, Daemon, eventually
from tests.engines import (
    answers,
    deaths_during,
    die_during,
    engine_for,
    expected,
    fresh_view,
    push,
    random_baskets,
    retune,
    spmf,
    sql,
    started,
)

BATCHES = [random_baskets(random.Random(seed)) for seed in range(12)]
TRIMMED = {"keep_baskets": 0}
TIGHT = {"search_memory": 8 * MIB}


def fill(state, options=None, **settings):
    with started(state, options, **settings) as engine:
        for number, baskets in enumerate(BATCHES, 1):
            push(engine, baskets)
            if number % 3 == 0:
                engine.checkpoint()


def damage(state, table, row):
    column, key = ("manifest", "number") if table == "checkpoints" else ("data", "id")
    [(data,)] = sql(state, f"SELECT {column} FROM {table} WHERE {key} = ?", row)
    sql(state, f"UPDATE {table} SET {column} = ? WHERE {key} = ?", data[:-1] + bytes([data[-1] ^ 1]), row)


def manifests(state):
    return [records.unseal(row[0]) for row in sql(state, "SELECT manifest FROM checkpoints ORDER BY number DESC")]


def test_a_restart_after_a_clean_stop_mines_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(mining, "STOP_GRACE", PATIENCE)  # a search that is cancelled would be run again
    with started(tmp_path) as engine:
        for baskets in BATCHES:
            engine.submit(spmf(baskets), "x.txt", origin="test").result()
    with started(tmp_path) as engine:
        assert (engine.view.seq, engine.view.stale) == (12, False)
        assert answers(engine) == expected(BATCHES)
        assert engine.health().searches == 0
        push(engine, BATCHES[0])
        assert engine.health().searches > 0
        assert answers(engine) == expected([*BATCHES, BATCHES[0]])


def test_a_tail_is_replayed_before_start_returns(tmp_path):
    (tmp_path / "crashed").mkdir()
    with started(tmp_path / "live", {"checkpoint_batches": 7}) as engine:
        for baskets in BATCHES:
            push(engine, baskets)
        eventually(lambda: engine.health().checkpoint_seq == 7)
        back_up(tmp_path / "live", tmp_path / "copy")
    (tmp_path / "copy").rename(tmp_path / "crashed" / "basketd.db")
    with started(tmp_path / "crashed") as engine:
        assert (engine.view.seq, engine.view.stale) == (12, False)
        assert answers(engine) == expected(BATCHES)


def test_a_second_engine_is_locked_out(tmp_path):
    with started(tmp_path), pytest.raises(Locked, match="already running"):
        engine_for(tmp_path).start()


@pytest.mark.parametrize("what", ["manifest", "newest difference", "base of both"])
def test_a_damaged_checkpoint_is_made_good(tmp_path, what):
    fill(tmp_path, TRIMMED)
    assert sql(tmp_path, "SELECT min(first_seq) FROM log")[0][0] > 1
    newest, older = manifests(tmp_path)
    if what == "manifest":
        damage(tmp_path, "checkpoints", newest["number"])
    else:
        for manifest in [newest] if what == "newest difference" else [newest, older]:
            damage(tmp_path, "checkpoint_blobs", manifest["chains"]["ndi"][-1][0])
    with started(tmp_path, TRIMMED) as engine:
        assert "checksum" in engine.health().notes[0]
        assert answers(engine) == expected(BATCHES)
    with started(tmp_path, TRIMMED) as engine:
        assert (engine.health().notes, engine.health().searches) == ((), 0)


def test_results_that_cannot_be_restored_are_mined_again(tmp_path, monkeypatch):
    fill(tmp_path, TRIMMED)
    monkeypatch.setattr(Stream, "restore", lambda *_: {}["tree"])
    with started(tmp_path, TRIMMED) as engine:
        assert "cannot be used" in engine.health().notes[0]
        assert answers(engine) == expected(BATCHES)


def test_while_the_log_has_everything_no_checkpoint_is_needed(tmp_path):
    fill(tmp_path)
    sql(tmp_path, "UPDATE checkpoint_blobs SET data = x'00'")
    with started(tmp_path) as engine:
        assert answers(engine) == expected(BATCHES)


@pytest.mark.parametrize("what", ["history", "log", "header"])
def test_damage_beyond_repair_stops_and_is_left_as_it_is(tmp_path, what):
    fill(tmp_path, TRIMMED)
    if what == "history":
        for row in {link[0] for manifest in manifests(tmp_path) for link in manifest["segments"].values()}:
            damage(tmp_path, "checkpoint_blobs", row)
    elif what == "log":
        damage(tmp_path, "log_blobs", sql(tmp_path, "SELECT blob FROM log WHERE last_seq = 12")[0][0])
    else:
        with (tmp_path / "basketd.db").open("r+b") as file:
            file.write(b"not a database at all")
    before = (tmp_path / "basketd.db").read_bytes()
    with pytest.raises(Damaged, match="basketd restore FILE"):
        engine_for(tmp_path).start()
    assert (tmp_path / "basketd.db").read_bytes() == before


def test_verify_mends_a_checkpoint_from_memory(tmp_path):
    fill(tmp_path, TRIMMED)
    with started(tmp_path, TRIMMED) as engine:
        sql(tmp_path, "UPDATE checkpoint_blobs SET data = x'00'")
        report = engine.verify()
        assert report["ok"] and "Mended" in report["notes"][0]
    with started(tmp_path, TRIMMED) as engine:
        assert answers(engine) == expected(BATCHES)


def test_verify_notices_a_wrong_result(tmp_path):
    with started(tmp_path) as engine:
        push(engine, BATCHES[0])
        assert engine.verify()["ok"]
        engine.view.snapshot.chuis.unranked().support[0] += 1
        assert "chui differs" in engine.verify()["problems"][0]


def test_a_search_that_keeps_killing_the_process_is_held_off(tmp_path):
    fill(tmp_path)
    die_during(tmp_path, "search")
    with started(tmp_path) as engine:
        assert "killed during their first search" in engine.view.reasons["failed"]
        assert push(engine, BATCHES[0]).seq == 13
        engine.resume()
        assert answers(engine) == expected([*BATCHES, BATCHES[0]])
        eventually(lambda: not deaths_during(tmp_path, "search"))


def test_a_load_that_keeps_killing_the_process_is_held_off_until_the_window_is_narrowed(tmp_path):
    fill(tmp_path, TRIMMED)
    die_during(tmp_path, "load")
    with started(tmp_path, TRIMMED) as engine:
        assert "while they loaded" in engine.view.reasons["failed"]
        assert (push(engine, BATCHES[0]).seq, engine.view.seq) == (13, 0)
        with pytest.raises(NeedsConsent, match="--horizon 11"):
            retune(engine, TRIMMED, horizon=11)
        retune(engine, TRIMMED, yes=True, window=2)
        assert answers(engine) == expected([*BATCHES, BATCHES[0]], window=2)
        eventually(lambda: not deaths_during(tmp_path, "load"))


DEADLY = """
import os, runpy
from basketd.stream.stream import Stream
from basketd_store.checkpoints import Draft

def deadly(*given, harmless={step}):
    if os.path.exists({switch!r}):
        os.kill(os.getpid(), 9)
    return harmless(*given)

{step} = deadly
runpy.run_module("basketd_cli", run_name="__main__")
"""


@pytest.mark.parametrize("step", ["Stream.export", "Draft.commit"])
def test_a_checkpoint_that_keeps_killing_the_process_is_held_off(tmp_path, step):
    switch = tmp_path / "deadly"
    command = [sys.executable, "-c", DEADLY.format(step=step, switch=str(switch))]
    daemon = Daemon(tmp_path, "--checkpoint-every", "1s", command=command)
    try:
        daemon.start()
        switch.touch()
        daemon.drop("first.txt", b"a b\n")
        assert daemon.process.wait(PATIENCE) == -9
        for _ in range(DEATHS_ALLOWED - 1):
            daemon.spawn()
            assert daemon.process.wait(PATIENCE) == -9
        daemon.start()
        assert daemon.client.push(b"a c\n", "second.txt", wait=True)["seq"] == 2
        status = daemon.client.status()
        assert (status["baskets"], status["stale"], list(status["problems"])) == (2, False, ["checkpoint"])
        assert "killed while they wrote a checkpoint" in status["problems"]["checkpoint"]
        if step == "Stream.export":
            switch.unlink()
            assert daemon.client.post("/v1/checkpoint")["seq"] == 2
            assert daemon.client.status()["problems"] == {}
        assert daemon.stop() == 0
    finally:
        daemon.kill()


def test_a_checkpoint_that_was_held_off_is_tried_again_unasked(tmp_path, monkeypatch):
    fill(tmp_path)
    die_during(tmp_path, "checkpoint")
    monkeypatch.setattr(checkpointer, "HELD_SECONDS", 0.1)
    with started(tmp_path) as engine:
        eventually(lambda: engine.health().checkpoints == 1 and engine.health().checkpoint_error is None)
        assert deaths_during(tmp_path, "checkpoint") == 0


def test_a_delivery_that_cannot_be_loaded_can_be_retracted(tmp_path, monkeypatch):
    add = Stream.add
    monkeypatch.setattr(Stream, "add", lambda self, new: 1 / 0 if "poison" in new.baskets.ids else add(self, new))
    fill(tmp_path)
    with started(tmp_path) as engine:
        push(engine, [{"poison": 1}])
    with started(tmp_path) as engine:
        assert "ZeroDivisionError" in engine.view.reasons["failed"]
        engine.retract("13")
        assert answers(engine) == expected(BATCHES)


DEADLY_FILE = """
import os, runpy, time
from basketd import reading

def read(source, name, *given, harmless=reading.read, **named):
    if name.startswith("deadly"):
        time.sleep(0.1)
        os.kill(os.getpid(), 9)
    if name in ("before.txt", "later.txt"):
        time.sleep(0.4)  # so that a neighbour which is taken at the same time is still under way at the death
    return harmless(source, name, *given, **named)

reading.read = read
runpy.run_module("basketd_cli", run_name="__main__")
"""


@pytest.mark.parametrize(("deadly", "later"), [([1], 1), ([50_000], 1), ([1, 2, 3], 50_000)])
def test_a_file_that_keeps_killing_the_process_is_rejected_and_its_neighbours_count(tmp_path, deadly, later):
    daemon = Daemon(tmp_path, command=[sys.executable, "-c", DEADLY_FILE])
    deadly_files = {f"deadly-{lines}.txt": b"a b\n" * lines for lines in deadly}
    files = {"before.txt": b"a c\n", **deadly_files, "later.txt": b"b c\n" * later}
    for name, content in files.items():
        (daemon.inbox / name).write_bytes(content)
    try:
        for _ in range(DEATHS_ALLOWED * len(deadly)):
            daemon.spawn()
            assert daemon.process.wait(PATIENCE) == -9
        daemon.start()
        eventually(lambda: not any((daemon.inbox / name).exists() for name in files))
        assert sorted(path.name for path in (daemon.inbox / "done").glob("*.txt")) == ["before.txt", "later.txt"]
        assert daemon.wait_for(2)["baskets"] == 1 + later
        for name in deadly_files:
            assert "killed 3 times" in (daemon.inbox / f"rejected/{name}.reason.txt").read_text()
    finally:
        daemon.kill()


def test_a_delivery_that_was_rejected_for_deaths_is_tried_when_it_is_sent_again(tmp_path):
    suspect = QueuedSubmission(b"a b\n", "suspect.txt", "test", size=4)
    die_during(tmp_path, intake._work_on(suspect))
    with started(tmp_path) as engine:
        assert "killed 3 times" in str(engine.submit(suspect.source, suspect.name, origin="test").exception())
        assert engine.submit(suspect.source, suspect.name, origin="test").result().baskets == 1
        assert deaths_during(tmp_path, intake._work_on(suspect)) == 0


def test_a_deliverys_last_try_waits_for_the_search_that_may_be_to_blame(tmp_path, monkeypatch):
    suspect = QueuedSubmission(b"a b\n", "suspect.txt", "test", size=4)
    die_during(tmp_path, intake._work_on(suspect), times=DEATHS_ALLOWED - 1)
    go_on, mine = threading.Event(), Stream.mine
    with started(tmp_path) as engine:
        monkeypatch.setattr(Stream, "mine", lambda *given, **named: go_on.wait(PATIENCE) and mine(*given, **named))
        try:
            engine.submit(b"a c\n", "first.txt", origin="test").result()
            last_try = engine.submit(suspect.source, suspect.name, origin="test")
            assert not wait([last_try], 0.3).done
            after = engine.submit(b"b c\n", "after.txt", origin="test")
            assert not wait([after], 0.3).done
        finally:
            go_on.set()
        assert {last_try.result(PATIENCE).seq, after.result(PATIENCE).seq} == {2, 3}


def test_a_failure_in_mining_is_marked_and_passes(tmp_path, monkeypatch):
    with started(tmp_path) as engine:
        with monkeypatch.context() as patch:
            patch.setattr(Stream, "mine", lambda *_, **__: 1 / 0)
            push(engine, BATCHES[0])
            assert "ZeroDivisionError" in engine.view.reasons["failed"]
            push(engine, BATCHES[1])
        assert answers(engine) == expected(BATCHES[:2])
        assert engine.hung() is None


def test_a_stuck_thread_is_reported(tmp_path, monkeypatch):
    go_on = threading.Event()
    monkeypatch.setattr(mining, "LOADING_SECONDS", 0.01)
    with started(tmp_path) as engine:
        monkeypatch.setattr(Stream, "add", lambda *_: go_on.wait(20))
        engine.submit(b"a\n", "x.txt", origin="test")
        assert "adding a batch" in eventually(engine.hung)
        go_on.set()


def test_paused_batches_are_stored_and_mined_later(tmp_path):
    with started(tmp_path) as engine:
        engine.pause()
        push(engine, BATCHES[0])
        assert (engine.view.seq, list(engine.view.reasons)) == (0, ["paused"])
        engine.resume()
        assert answers(engine) == expected(BATCHES[:1])
        engine.pause()
        push(engine, BATCHES[1])
    with started(tmp_path) as engine:
        assert answers(engine) == expected(BATCHES[:2])


def dense(seed):
    chance = random.Random(seed)
    return [{f"i{n}": 1 for n in chance.sample(range(60), 45)} for _ in range(300)]


def test_over_budget_one_miner_is_stale_until_it_can_catch_up(tmp_path):
    settings = {"min_support": 290, "min_utility": 1, "window": 1}
    with started(tmp_path, TIGHT, **settings) as engine:
        push(engine, BATCHES[0])
        push(engine, dense(1))
        snapshot = engine.view.snapshot
        assert list(engine.view.reasons) == ["chui"] and "--min-" in engine.view.reasons["chui"]
        assert (snapshot.seq, snapshot.chuis.seq, snapshot.borders.seq) == (1, 1, 2)
        push(engine, BATCHES[1])
        assert answers(engine)["chui"] == expected(BATCHES[:2], **settings)["chui"]


def test_the_other_miner_answers_before_a_hopeless_search_is_tried_again(tmp_path, monkeypatch):
    monkeypatch.setattr(mining, "RETRY_FACTOR", 0)
    with started(tmp_path, TIGHT, min_support=290, min_utility=1) as engine:
        push(engine, dense(1))
        engine.pause()
        retune(engine, {"search_time": 3600}, min_support=290, min_utility=1)
        push(engine, BATCHES[0])
        monkeypatch.setattr(ChuiMiner, "mine", lambda *given: eventually(given[-1].check, 60))
        engine.resume()
        eventually(lambda: engine.view.snapshot.borders.seq == 2)


def test_stop_interrupts_a_search_and_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(mining, "STOP_GRACE", 0.05)
    with started(tmp_path, {"search_time": 3600}, min_support=290, min_utility=1) as engine:
        engine.submit(spmf(dense(1)), "x.txt", origin="test").result()
    assert engine.view.seq == 0
    with started(tmp_path, min_support=290, min_utility=10**6) as engine:
        assert fresh_view(engine).snapshot.baskets == 300


def test_a_checkpoint_writes_what_changed(tmp_path):
    chance, items = random.Random(1), [f"i{n}" for n in range(300)]
    with started(tmp_path, min_support="1%", min_utility="off") as engine:
        push(engine, random_baskets(chance, 20_000, items))
        first = engine.checkpoint()["bytes"]
        push(engine, random_baskets(chance, 5, items))
        assert engine.checkpoint()["bytes"] < first / 10


def test_tiny_batches_are_packed_and_the_disk_stays_flat_under_a_horizon(tmp_path):
    def stored():
        sizes = [sql(tmp_path, f"SELECT sum(length(data)) FROM {name}_blobs")[0][0] for name in ("log", "checkpoint")]
        return sum(sizes), sql(tmp_path, "SELECT count(*) FROM deliveries")[0][0]

    sizes = []
    with started(tmp_path, {"remember": Span(batches=50)}, horizon=20) as engine:
        for round_ in range(12):
            for n in range(200):
                last = engine.submit(b"x%d-%d y:2:1 1\n" % (round_, n), "x.txt", origin="test")
            engine.reflected(last.result().seq).result()
            engine.checkpoint()
            sizes.append(stored())
    assert sql(tmp_path, "SELECT count(*) FROM log")[0][0] <= 6
    assert sizes[-1][0] < 2 * sizes[3][0] and sizes[-1][1] <= 600


def test_changes_are_kept_across_restarts_and_a_crash_leaves_a_marked_gap(tmp_path):
    def recorded(engine):
        return [(each.id, each.since_seq, each.seq, each.document is not None) for each in engine.changes(0, 9).records]

    with started(tmp_path / "live") as engine:
        push(engine, BATCHES[0])
        eventually(lambda: engine.recorder.last_id == 1)  # or the two may share a record
        push(engine, BATCHES[1])
    shutil.copytree(tmp_path / "live", tmp_path / "crashed")
    sql(tmp_path / "crashed", "UPDATE facts SET value = '[1, 1]' WHERE name = 'changes_until'")
    with started(tmp_path / "live") as engine:
        retune(engine, {"keep_changes": 2})
        push(engine, BATCHES[2])
        eventually(lambda: engine.recorder.last_id == 3)
        assert recorded(engine) == [(2, 1, 2, True), (3, 2, 3, True)]
        assert (engine.changes(0, 9).missed, engine.changes(1, 9).missed) == (True, False)
    with started(tmp_path / "crashed") as engine:
        eventually(lambda: engine.recorder.last_id == 3)
        assert recorded(engine)[-1] == (3, 1, 2, False)
