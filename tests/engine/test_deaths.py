"""Work that keeps getting the process killed is held off or rejected, and the rest goes on."""

import sys
import threading
from concurrent.futures import wait

import pytest

from basketd.stream.stream import Stream
from basketd_daemon.engine import intake
from basketd_daemon.engine.errors import NeedsConsent
from basketd_daemon.engine.ledger.submission import QueuedSubmission
from basketd_daemon.engine.shared.crash_guard import DEATHS_ALLOWED
from basketd_daemon.engine.storage import checkpointer
from tests.daemons import PATIENCE, Daemon, eventually
from tests.engine.test_restart import BATCHES, TRIMMED, fill
from tests.engines import (
    answers,
    deaths_during,
    die_during,
    expected,
    push,
    retune,
    started,
)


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
