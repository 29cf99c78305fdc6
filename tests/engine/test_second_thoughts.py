"""Retuning, retraction and replacement."""

import random
import threading
from contextlib import ExitStack, contextmanager

import pytest

from basketd.errors import BadInput, Conflict
from basketd.settings.mining import DAY, Span
from basketd.stream.stream import Stream
from basketd_daemon.engine.errors import NeedsConsent, NoSuchDelivery
from basketd_daemon.replay import replay
from basketd_store import log
from basketd_store.errors import Damaged
from tests.daemons import eventually
from tests.engines import (
    answers,
    answers_in,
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


def push_all(engine):
    for number, baskets in enumerate(BATCHES, 1):
        push(engine, baskets, f"{number}.txt", as_file=True)
        if number % 2 == 0:
            engine.checkpoint()


class Story:
    """Random steps on an engine, beside a plain list of what should count."""

    def __init__(self, state, seed):
        self.state, self.chance = state, random.Random(seed)
        self.settings = {"window": 3, "batch_size": 3}
        # Once the log is trimmed, it still reaches a window's length further back: only so much may be taken back.
        self.options, self.reach = (TRIMMED, 2) if seed % 2 else ({}, 99)
        self.deliveries = []  # [number, batches]
        self.engine = None
        self.restart()

    def deliver(self, replace=None):
        baskets = random_baskets(self.chance, self.chance.choice([1 if replace else 0, 1, 3, 3, 6]))
        receipt = push(self.engine, baskets, replace=replace)
        return [receipt.delivery, [baskets[at : at + 3] for at in range(0, len(baskets), 3)]]

    def push(self):
        self.deliveries += [self.deliver() for _ in range(3)]
        self.engine.checkpoint()

    def _victim(self):
        """Its place in the list, or None."""
        if self.deliveries and self.reach >= len(self.deliveries[at := self.chance.randrange(len(self.deliveries))][1]):
            self.reach -= len(self.deliveries[at][1])
            return at
        return None

    def retract(self):
        if (at := self._victim()) is not None:
            self.engine.retract(str(self.deliveries.pop(at)[0]))

    def replace(self):
        if (at := self._victim()) is not None:
            self.deliveries[at] = self.deliver(str(self.deliveries[at][0]))

    def retune(self):
        choices = {"min_support": [1, 2, 4], "theta": [0, 1], "min_utility": [5, 20], "exclude": [None, "a"]}
        choices |= {} if self.options else {"window": [1, 3, 8]}
        self.settings |= {name: self.chance.choice(values) for name, values in choices.items()}
        if self.chance.random() < 0.5:
            return self.restart()
        return retune(self.engine, self.options, **self.settings)

    def restart(self):
        if self.engine:
            self.engine.stop()
        self.engine = engine_for(self.state, self.options, **self.settings)
        self.engine.start()


@pytest.mark.parametrize("seed", range(8))
def test_answers_are_as_if_it_had_always_been_so(tmp_path, seed, monkeypatch):
    if seed % 4 == 0:
        monkeypatch.setattr(log, "WORTH_PACKING", 2)  # so that what is taken back shares its entry
    story = Story(tmp_path, seed)
    try:
        for step in story.chance.choices(["push", "push", "retract", "replace", "retune", "restart"], k=16):
            getattr(story, step)()
            batches = [batch for _, each in story.deliveries for batch in each]
            assert answers(story.engine) == expected(batches, **story.settings), step
        assert story.engine.verify()["problems"] == []
    finally:
        story.engine.stop()


@pytest.mark.parametrize("spans", [{"window": "2d"}, {"window": 3, "horizon": 2}, {"window": "2d", "horizon": "7d"}])
def test_a_trimmed_stream_retunes_to_the_answers_of_a_new_one(tmp_path, spans):
    days = [*range(1, 13), 13, 14, 16, 15, 17, 19, 20, 18, 21, 22, 23, 24]  # some are late

    def deliver_all(engine):
        for day, baskets in zip(days, 2 * BATCHES, strict=True):
            rows = [
                f"{n},2024-03-{day:02},{item},{amount}"
                for n, each in enumerate(baskets)
                for item, amount in each.items()
            ]
            push(engine, "\n".join(["basket,time,item,amount", *rows]).encode(), "day.csv")
            engine.checkpoint()

    with started(tmp_path / "old", TRIMMED, **spans) as old, started(tmp_path / "new", min_support=1, **spans) as new:
        deliver_all(old)
        deliver_all(new)
        assert sql(tmp_path / "old", "SELECT min(first_seq) FROM log")[0][0] > 3
        retune(old, TRIMMED, min_support=1, **spans)
        assert answers(old) == answers(new)
        assert old.view.snapshot.baskets == new.view.snapshot.baskets == 120


def test_old_answers_are_served_as_stale_during_a_rebuild(tmp_path):
    with started(tmp_path) as engine:
        push_all(engine)
        old, views = engine.view, []
        engine._context.publisher.subscribers.add(views.append)
        assert retune(engine, min_support=5) == []
        assert answers(engine) == expected(BATCHES, min_support=5)
    assert [(view.snapshot, view.generation, view.stale) for view in views[:1]] == [(old.snapshot, 1, True)]
    assert (views[-1].generation, views[-1].stale) == (2, False)


@contextmanager
def searches_stall(monkeypatch):
    """Gives an event that is set once a search has begun. It ends when it is cancelled, or after the block."""
    begun, over, mine = threading.Event(), threading.Event(), Stream.mine

    def stalled(stream, budget=None, **terms):
        if threading.current_thread().name == "mining":
            begun.set()
            while not over.wait(0.01):
                budget.check()
        return mine(stream, budget, **terms)

    with monkeypatch.context() as patch:
        patch.setattr(Stream, "mine", stalled)
        patch.setattr("basketd_daemon.engine.engine.CATCH_UP_SECONDS", 0)
        patch.setattr("basketd_daemon.engine.engine.SHORT_WAIT_SECONDS", 0)
        try:
            yield begun
        finally:
            over.set()


@pytest.mark.parametrize(
    ("retracted", "deaths", "has_old"), [(None, 0, True), (2, 0, True), (11, 0, False), (None, 1, False)]
)
def test_a_restart_in_a_rebuild_serves_the_old_answers_as_stale(tmp_path, monkeypatch, retracted, deaths, has_old):
    with started(tmp_path, TRIMMED) as engine:
        push_all(engine)
        with searches_stall(monkeypatch) as begun:
            retune(engine, TRIMMED, min_support=5)
            if retracted:
                engine.retract(str(retracted))
            assert begun.wait(30)
            engine.stop()
    die_during(tmp_path, "search", deaths)
    with ExitStack() as stack:
        with searches_stall(monkeypatch):
            engine = stack.enter_context(started(tmp_path, TRIMMED, min_support=5))
            view = engine.view
            assert list(view.reasons) == (["rebuilding"] if has_old else ["behind", "ndi", "chui"])
            assert (view.generation == 1) == has_old
            assert answers_in(view.snapshot) == expected(BATCHES if has_old else [])
            push(engine, BATCHES[0])
        left = [baskets for number, baskets in enumerate(BATCHES, 1) if number != retracted]
        assert answers(engine) == expected([*left, BATCHES[0]], min_support=5)


def test_damage_that_a_rebuild_would_meet_stops_the_restart(tmp_path, monkeypatch):
    with started(tmp_path, TRIMMED) as engine:
        push_all(engine)
        with searches_stall(monkeypatch) as begun:
            retune(engine, TRIMMED, min_support=5)
            assert begun.wait(30)
            engine.stop()
    oldest = "SELECT blob FROM log ORDER BY first_seq LIMIT 1"
    sql(tmp_path, f"UPDATE log_blobs SET data = zeroblob(length(data)) WHERE id = ({oldest})")
    with pytest.raises(Damaged, match="basketd restore"):
        engine_for(tmp_path, TRIMMED, min_support=5).start()


def test_a_change_that_discards_data_needs_consent(tmp_path):
    with started(tmp_path, TRIMMED) as engine:
        push_all(engine)
        for change in ({"horizon": 4}, {"window": 1}):
            with pytest.raises(NeedsConsent, match="--yes"):
                retune(engine, TRIMMED, **change)
        assert retune(engine, TRIMMED, horizon=12) == []
    with pytest.raises(NeedsConsent, match="--horizon 4"):
        engine_for(tmp_path, TRIMMED, horizon=4).start()
    with started(tmp_path, TRIMMED, yes=True, horizon=4) as engine:
        assert answers(engine) == expected(BATCHES, horizon=4)


def test_a_change_that_needs_data_no_longer_kept_says_so(tmp_path):
    with started(tmp_path, TRIMMED, horizon=4) as engine:
        push_all(engine)
        window, horizon = retune(engine, TRIMMED, window=11)
        assert "further back than utilities are kept" in window and "no longer kept" in horizon
        assert fresh_view(engine).snapshot.window.partial


def test_a_retracted_file_is_not_taken_again(tmp_path):
    with started(tmp_path, TRIMMED) as engine:
        push_all(engine)
        engine.retract("2.txt")
        engine.retract("12")
        again = push(engine, BATCHES[1], "2.txt", as_file=True)
        assert again.duplicate and "retracted" in again.notes[0]
        for wanted, cause in (("2", "was retracted"), ("99", "no delivery 99"), ("x.txt", "No counted delivery")):
            with pytest.raises(NoSuchDelivery, match=cause):
                engine.retract(wanted)
        assert answers(engine) == expected([BATCHES[0], *BATCHES[2:11]])
        assert engine.view.seq == 12


def test_a_replacement_is_whole_or_nothing_and_safe_to_send_again(tmp_path):
    first = b"basket,time,item,amount\n1,2024-03-04 09:00,a,50\n"
    with started(tmp_path) as engine:
        push(engine, first, "day.csv", as_file=True)
        with pytest.raises(BadInput):
            push(engine, first.replace(b",50", b",lots"), "day.csv", as_file=True, replace="1")
        assert (push(engine, first, "copy.csv").repeats, engine.view.generation) == (1, 1)
        tries = [push(engine, first.replace(b",50", b",15"), "day.csv", as_file=True, replace="1") for _ in range(2)]
        assert [receipt.duplicate for receipt in tries] == [False, True]
        assert "Later deliveries change 1 receipt of day.csv" in tries[0].notes[-1]
        assert answers(engine) == expected([[{"a": 50}]])
        engine.retract("copy.csv")
        assert answers(engine) == expected([[{"a": 15}]])


@pytest.mark.parametrize("content", [b"", b"\n", b"basket,time,item,amount\n"])
def test_an_empty_replacement_is_refused(tmp_path, content):
    with started(tmp_path) as engine:
        push(engine, BATCHES[0])
        with pytest.raises(BadInput, match=r"holds no baskets.*basketd retract 1"):
            push(engine, content, "day.csv", replace="1")
        assert answers(engine) == expected(BATCHES[:1])


def test_retracting_the_only_delivery_frees_the_basis(tmp_path):
    with started(tmp_path) as engine:
        push(engine, b"a b\n")
        engine.retract("1")
        push(engine, BATCHES[0])
        assert answers(engine) == expected(BATCHES[:1])


def grown(engine, *parts, name="day.txt", **terms):
    return push(engine, [basket for part in parts for basket in BATCHES[part]], name, as_file=True, **terms)


def test_the_rest_of_a_grown_file_can_be_replaced_again_and_again(tmp_path):
    with started(tmp_path) as engine:
        grown(engine, 0)
        grown(engine, 0, 1)
        for old, (part, name) in enumerate([(2, "day.txt"), (3, "day.txt"), (4, "fixed.txt")], 2):
            grown(engine, 0, part, name=name, replace=str(old))
            assert answers(engine) == expected([BATCHES[0], BATCHES[part]])


def test_a_corrected_file_does_not_count_its_other_parts_twice(tmp_path):
    with started(tmp_path) as engine:
        for parts in ([0], [0, 1], [0, 1, 2]):
            grown(engine, *parts)
        for old, others in (("1", "2, 3"), ("3", "1, 2")):
            with pytest.raises(Conflict, match=others):
                grown(engine, 9, 1, 2, replace=old)
        assert answers(engine) == expected(BATCHES[:3])
        engine.retract("2")
        engine.retract("3")
        grown(engine, 9, 1, 2, replace="1")
        assert answers(engine) == expected([BATCHES[9] + BATCHES[1] + BATCHES[2]])


def test_a_file_that_grows_after_a_retraction_says_what_stays_out(tmp_path):
    with started(tmp_path) as engine:
        grown(engine, 0)
        grown(engine, 0, 1)
        engine.retract("2")
        assert grown(engine, 0, 1, 2).notes[0].endswith("--replace 3")
        assert answers(engine) == expected([BATCHES[0], BATCHES[2]])
        grown(engine, 0, 1, 2, replace="3")
        assert answers(engine) == expected([BATCHES[0], BATCHES[1] + BATCHES[2]])


def test_a_replacement_by_name_is_safe_to_send_again(tmp_path):
    with started(tmp_path) as engine:
        grown(engine, 0)
        assert [grown(engine, 1, name="fixed.txt", replace="day.txt").duplicate for _ in range(2)] == [False, True]


def test_a_checkpoint_that_is_older_than_a_replacement_leaves_its_place_open(tmp_path, monkeypatch):
    monkeypatch.setattr(log, "WORTH_PACKING", 2)
    with started(tmp_path) as engine:
        for baskets in [BATCHES[0], [], *BATCHES[2:6]]:
            push(engine, baskets)
        push(engine, BATCHES[1], replace="2")
        with engine._transactions.log_lock:
            log.pack_small(engine._context.database, up_to=5)
        retune(engine, min_support=3)
        assert answers(engine) == expected(BATCHES[:6], min_support=3)


@pytest.mark.parametrize("order", [(1, 2, 3), (3, 2, 1), (2, 1, 3, 4)])
def test_replacements_of_empty_exports_keep_their_order(tmp_path, order):
    with started(tmp_path, window=2) as engine:
        for baskets in ([], [], BATCHES[9]):
            push(engine, baskets)
        for number in order:
            push(engine, BATCHES[number if number < 4 else 2], replace=str(number))
        assert answers(engine) == expected(BATCHES[1:4], window=2)


def test_keeping_fewer_baskets_needs_consent(tmp_path):
    with started(tmp_path) as engine:
        push_all(engine)
    with pytest.raises(NeedsConsent, match="--keep-baskets 0 would discard"):
        engine_for(tmp_path, TRIMMED).start()
    with started(tmp_path, TRIMMED, yes=True) as engine:
        assert answers(engine) == expected(BATCHES)


def test_remembering_less_needs_consent_only_for_deliveries_that_would_be_forgotten(tmp_path):
    short = {"remember": Span(batches=2)}
    with started(tmp_path / "logged") as engine:
        push_all(engine)
        retune(engine, short)
        engine.checkpoint()
        assert len(engine.ledger(99)) == 12
    with started(tmp_path, TRIMMED) as engine:
        push_all(engine)
        retune(engine, TRIMMED | {"remember": Span(batches=12, seconds=DAY)})
    with pytest.raises(NeedsConsent, match="--remember 2 would forget 6 deliveries"):
        engine_for(tmp_path, TRIMMED | short).start()
    with started(tmp_path, TRIMMED | short, yes=True) as engine:
        engine.checkpoint()
        assert len(engine.ledger(99)) == 6


def test_time_that_passes_while_it_is_stopped_needs_no_consent(tmp_path):
    options = TRIMMED | {"remember": Span(seconds=DAY)}
    with started(tmp_path, options) as engine:
        push_all(engine)
    sql(tmp_path, "UPDATE deliveries SET arrival = arrival - ?", 9 * DAY)
    with started(tmp_path, TRIMMED | {"remember": Span(seconds=2 * DAY)}) as engine:
        engine.checkpoint()
        assert len(engine.ledger(99)) == 6


def test_one_refusal_names_every_loss(tmp_path):
    with started(tmp_path) as engine:
        for number, baskets in enumerate(BATCHES[:4], 1):
            push(engine, baskets)
            eventually(lambda number=number: engine.recorder.last_id == number)
        retune(engine, {"keep_changes": 4})
        with pytest.raises(NeedsConsent, match=r"--keep-changes 1 would discard 3 records.*--horizon 2"):
            retune(engine, {"keep_changes": 1}, horizon=2)


def test_a_replay_does_not_make_the_next_start_ask_for_consent(tmp_path):
    (done := tmp_path / "done").mkdir()
    with started(tmp_path, TRIMMED) as engine:
        push(engine, BATCHES[0])
    for number, baskets in enumerate(BATCHES[1:]):
        (done / f"{number:02}.txt").write_bytes(spmf(baskets))
    assert len(list(replay(tmp_path, done))) == 11
    with started(tmp_path, TRIMMED) as engine:
        assert answers(engine) == expected(BATCHES)


def test_a_checkpoint_that_fails_is_a_problem_until_one_succeeds(tmp_path, monkeypatch):
    with started(tmp_path) as engine:
        push(engine, BATCHES[0])
        with monkeypatch.context() as patched, pytest.raises(ZeroDivisionError):
            patched.setattr("basketd_daemon.engine.storage.checkpointer.chains_of", lambda _: 1 / 0)
            engine.checkpoint()
        assert "ZeroDivisionError" in engine.health().checkpoint_error
        engine.checkpoint()
        assert engine.health().checkpoint_error is None
