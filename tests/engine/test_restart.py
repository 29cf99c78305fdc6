import random
import shutil
import threading

import pytest

from basketd.analysis.chui import ChuiMiner
from basketd.limits import MIB
from basketd.settings.mining import Span
from basketd.stream.stream import Stream
from basketd_daemon.engine import mining
from basketd_store import records
from basketd_store.backups import back_up
from basketd_store.errors import Damaged, Locked
from tests.daemons import PATIENCE, eventually
from tests.engines import (
    answers,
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
