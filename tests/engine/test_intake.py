import errno
import random
import threading
import tracemalloc

import pytest

from basketd import limits
from basketd import reading as readers
from basketd.errors import BadInput, Conflict, TooLarge
from basketd.ledger import counting
from basketd.ledger.deliveries import submission
from basketd.settings.mining import Span
from basketd.stream.stream import Stream
from basketd_daemon.engine import intake
from basketd_daemon.engine.errors import Busy, Stopped
from basketd_daemon.engine.mining import MiningLoop
from basketd_store import blobs
from basketd_store.errors import StorageFailed
from tests.daemons import eventually
from tests.disk import Disk, mounted
from tests.engines import answers, expected, fresh_view, push, random_baskets, spmf, sql, started

HEADER = b"basket,time,item,amount\n"
MONDAY = b"1,2024-03-04 09:00,a,5\n1,2024-03-04 09:00,b,9\n2,2024-03-04 10:00,a,4\n"
TUESDAY = b"3,2024-03-05 09:00,a,6\n3,2024-03-05 09:00,b,7\n"
FORGETFUL = {"remember": Span(batches=1), "keep_baskets": 0}


@pytest.fixture
def engine(tmp_path):
    with started(tmp_path) as engine:
        yield engine


def test_a_delivery_that_would_not_fit_in_memory_is_refused_whole(tmp_path):
    fitting, line = 100_000, b"a b c d e f g h i j\n"
    with started(tmp_path, {"memory": 1}, min_utility="off") as engine:
        with pytest.raises(TooLarge, match=r"big.dat: it needs more than the 64 MiB .* Split it .* more memory"):
            push(engine, line * 2 * fitting, "big.dat")
        assert push(engine, line * fitting, "half.dat").baskets == fitting
        assert fresh_view(engine).snapshot.history.baskets == fitting


def test_a_refusal_does_not_hold_on_to_what_was_read(tmp_path):
    with started(tmp_path, {"memory": 1}) as engine:
        tracemalloc.start()
        try:
            refusal = engine.submit(b"a b c d e f g h i j\n" * 200_000, "big.dat", origin="test").exception(30)
            held = tracemalloc.get_traced_memory()[0]
        finally:
            tracemalloc.stop()
    assert isinstance(refusal, TooLarge)
    assert held < 12 * limits.MIB  # the body is 4, and its lines would be 24


@pytest.mark.parametrize("is_stale", [False, True])
@pytest.mark.parametrize("baskets", [20_000, 400_000])
def test_a_delivery_that_might_not_fit_waits_for_the_search_to_end(tmp_path, monkeypatch, is_stale, baskets):
    may_mine, mine, read, mined_by_then = threading.Event(), Stream.mine, readers.read, []
    is_busy, is_waiting = MiningLoop.is_busy.fget, threading.Event()
    with started(tmp_path, {"memory": 1}) as engine:
        fresh_view(engine)
        monkeypatch.setattr(Stream, "mine", lambda *given, **named: may_mine.wait(30) and mine(*given, **named))
        monkeypatch.setattr(MiningLoop, "is_busy", property(lambda miner: is_busy(miner) and not is_waiting.set()))
        if is_stale:
            engine.pause()
        engine.submit(b"a b\n", "small.dat", origin="test").result(30)
        engine.resume()
        monkeypatch.setattr(readers, "read", lambda *a, **k: mined_by_then.append(engine.view.seq) or read(*a, **k))
        large = engine.submit(b"a b\n" * baskets, "large.dat", origin="test")
        eventually(lambda: mined_by_then or is_waiting.is_set())
        may_mine.set()
        assert (large.result(30).seq, mined_by_then) == (2, [1])


def test_a_file_counts_once_even_if_its_first_hashing_fails(engine, monkeypatch):
    failures, digests_of = [OSError(errno.EMFILE, "Too many open files")], submission.digests_of

    def failing_once(*given):
        if failures:
            raise failures.pop()
        return digests_of(*given)

    monkeypatch.setattr(submission, "digests_of", failing_once)
    receipts = [push(engine, b"a b c\n" * 20_000, "day.dat", as_file=True) for _ in range(2)]
    assert (failures, [receipt.duplicate for receipt in receipts]) == ([], [False, True])


def test_a_key_counts_once_and_no_key_counts_every_time(tmp_path):
    with started(tmp_path) as engine:
        assert not push(engine, b"a b\n", key="k").duplicate
    with started(tmp_path) as engine:
        again = push(engine, b"a b\n", key="k")
        assert (again.duplicate, again.seq) == (True, 1)
        with pytest.raises(Conflict, match="delivery 1"):
            push(engine, b"a b\nc\n", key="k")
        assert [push(engine, b"a b\n").seq for _ in range(2)] == [2, 3]
        assert engine.view.snapshot.baskets == 3


def test_a_file_is_known_by_its_name_and_content(engine):
    def take(name, content):
        receipt = push(engine, content, name, as_file=True)
        return receipt.duplicate, receipt.baskets, " ".join(receipt.notes)

    assert take("day.txt", b"a b\n") == (False, 1, "")
    assert take("day.txt", b"a b\n")[0]
    assert take("day.txt", b"a b\nc\nd\n") == (False, 2, "day.txt has grown. Its first 4 bytes were taken before.")
    assert take("day.txt", b"e\n") == (False, 1, "")
    assert take("day.txt", b"a b\n")[0]
    assert "exactly the content of day.txt" in take("copy \udcff.txt", b"e\n")[2]
    assert engine.view.snapshot.baskets == 5


def test_receipts_count_once_across_a_restart(tmp_path):
    with started(tmp_path) as engine:
        push(engine, HEADER + MONDAY, "monday.csv")
    with started(tmp_path) as engine:
        rest = push(engine, HEADER + b"2,2024-03-04 10:00,b,8\n", "rest.csv")
        assert (rest.baskets, "one basket" in rest.notes[0]) == (0, True)
        export = push(engine, HEADER + MONDAY + b"2,2024-03-04 10:00,b,8\n" + TUESDAY, "export.csv")
        assert (export.baskets, export.repeats) == (1, 2)
        assert answers(engine) == expected([[{"a": 5, "b": 9}, {"a": 4, "b": 8}], [{"a": 6, "b": 7}]])


def test_what_is_forgotten_is_not_counted_again_in_silence(tmp_path):
    with started(tmp_path, FORGETFUL, window=1) as engine:
        for day in range(1, 8):
            push(engine, HEADER + b"1,2024-03-0%d 09:00,a,5\n" % day, f"{day}.csv", as_file=True)
            engine.checkpoint()
        assert [entry.number for entry in engine.ledger(10)] == [7, 6]
        with pytest.raises(Conflict, match="--backfill"):
            push(engine, HEADER + b"1,2024-03-02 09:00,a,5\n", "2.csv", as_file=True)
        with pytest.raises(Conflict, match="older than the deliveries"):
            push(engine, HEADER + b"1,2024-03-09 09:00,a,5\n", "left.csv", as_file=True, modified=1000.0)
        assert push(engine, HEADER + b"9,2024-03-02 09:00,a,5\n", "late.csv", backfill=True).baskets == 1


def test_a_stream_remembers_how_its_files_are_read(tmp_path):
    with started(tmp_path) as engine:
        push(engine, HEADER + b"1,25/03/2024,a,5\n", "first.csv")
    with started(tmp_path) as engine:
        push(engine, HEADER + b"2,01/04/2024,a,5\n", "second.csv")
        second, first = engine.ledger(2)
        assert second.first_time - first.first_time == 7 * 86_400


def test_bad_rows_are_kept_in_a_file(tmp_path):
    with started(tmp_path, bad_rows="50%") as engine:
        receipt = push(engine, HEADER + MONDAY + b"4,2024-03-04 11:00,c,lots\n", "day.csv")
        engine.checkpoint()
    assert any(str(tmp_path / "bad-rows" / "1.txt") in note for note in receipt.notes)
    assert "line 5" in (tmp_path / "bad-rows" / "1.txt").read_text()


def test_an_empty_delivery_is_a_heartbeat(engine):
    receipt = push(engine, b"")
    assert (receipt.seq, receipt.batches, engine.health().last_delivery is None) == (0, 0, False)


def test_another_basis_and_an_overflow_are_refused(engine):
    huge = b"a:1:50000000000\n" * 3000
    push(engine, huge)
    with pytest.raises(TooLarge, match="overflow"):
        push(engine, huge)
    with pytest.raises(BadInput, match="no quantities"):
        push(engine, b"a b\n")
    assert push(engine, b"a:1:1\n").seq == 2


def test_waiting_deliveries_share_a_commit_and_a_search(engine):
    batches = [random_baskets(random.Random(n), 1) for n in range(60)]
    with engine._transactions.exclusive():
        futures = [engine.submit(spmf(each), "x.txt", origin="test", key=str(n)) for n, each in enumerate(batches)]
        bad = engine.submit(b"a b:1:1\n", "x.txt", origin="test")
        again = engine.submit(spmf(batches[-1]), "x.txt", origin="test", key="59")
    assert [future.result().seq for future in futures] == list(range(1, 61))
    assert isinstance(bad.exception(), BadInput) and again.result().duplicate
    assert answers(engine) == expected(batches)
    assert engine.health().commits <= 2 and engine.health().searches <= 6


def test_a_delivery_larger_than_a_blob_goes_in_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(blobs, "PIECE_BYTES", 64)
    monkeypatch.setattr(intake, "SMALL_BYTES", 64)
    baskets = random_baskets(random.Random(1), 60)
    (tmp_path / "big.txt").write_bytes(spmf(baskets))
    with started(tmp_path) as engine:
        engine.submit(tmp_path / "big.txt", "big.txt", origin="test").result()
    assert sql(tmp_path, "SELECT pieces FROM log")[0][0] > 5
    with started(tmp_path) as engine:
        assert answers(engine) == expected([baskets])


def test_a_full_backlog_refuses_pushes_and_makes_files_wait(engine, monkeypatch):
    monkeypatch.setattr(limits, "BACKLOG_LINES", 2)
    mine, searching, go_on = Stream.mine, threading.Event(), threading.Event()

    def slow(*arguments, **named):
        searching.set()
        go_on.wait()
        return mine(*arguments, **named)

    monkeypatch.setattr(Stream, "mine", slow)
    try:
        engine.submit(b"a\n", "x.txt", origin="test")
        searching.wait(10)
        engine.submit(b"a b c\n", "x.txt", origin="test").result()
        assert isinstance(engine.submit(b"a\n", "x.txt", origin="test").exception(), Busy)
        file = engine.submit(b"b\n", "y.txt", origin="directory", as_file=True)
        assert engine.health().backlog_batches == 2
    finally:
        go_on.set()
    assert file.result(10).seq == 3


def test_a_full_disk_refuses_keeps_answering_and_recovers(tmp_path, monkeypatch):
    monkeypatch.setattr(intake, "PROBE_SECONDS", 0.02)
    first, second = (random_baskets(random.Random(seed)) for seed in (1, 2))
    with mounted(Disk(tmp_path)) as disk, started(tmp_path) as engine:
        push(engine, first)
        disk.refusals = 10**9
        for refused in (lambda: push(engine, second, key="k"), engine.checkpoint):
            with pytest.raises(StorageFailed, match="full"):
                refused()
        assert engine.health().storage_error and engine.ledger(5)
        assert answers(engine) == expected([first])
        disk.refusals = 0
        eventually(lambda: engine.health().storage_error is None)
        assert not push(engine, second, key="k").duplicate
        assert answers(engine) == expected([first, second])


def test_a_stopped_engine_refuses(engine):
    fresh_view(engine)
    engine.stop()
    assert isinstance(engine.submit(b"a\n", "x.txt", origin="test").exception(), Stopped)


def test_a_delivery_that_meets_a_bug_is_rejected_and_those_beside_it_count(engine, monkeypatch):
    count = counting.count

    def faulty(delivery, receipts, settled, turn, mining):
        return 1 / 0 if turn.name == "3.txt" else count(delivery, receipts, settled, turn, mining)

    monkeypatch.setattr(counting, "count", faulty)
    with engine._transactions.exclusive():  # so that they share a transaction
        futures = [engine.submit(b"a b:3:1 2\n", f"{number}.txt", origin="test") for number in range(6)]
    with pytest.raises(BadInput, match="ZeroDivisionError"):
        futures.pop(3).result(30)
    assert [future.result(30).seq for future in futures] == [1, 2, 3, 4, 5]
    assert (fresh_view(engine).snapshot.baskets, engine.health().rejections) == (5, 1)


def test_old_receipts_are_no_sign_of_life_under_any_name_but_a_heartbeat_is(tmp_path):
    def is_heard(content, name):
        before = engine.health().last_delivery
        push(engine, content, name, as_file=True, arrival=(before or 1_800_000_000) + 60)
        return engine.health().last_delivery != before

    with started(tmp_path) as engine:
        assert [is_heard(b"", "alive.txt") for _ in range(2)] == [True, True]
        assert [is_heard(HEADER + MONDAY, name) for name in ("1.csv", "1.csv", "2.csv")] == [True, False, False]
        heard = engine.health().last_delivery
    with started(tmp_path) as engine:
        assert engine.health().last_delivery == heard
