"""What a large delivery may take: threads, and memory."""

import json
import threading
import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

import basketd
from basketd import limits
from basketd.errors import BadInput, TooLarge
from basketd.ledger.counting import count
from basketd.ledger.records import fingerprints
from basketd.ledger.records.memory import MemoryReceipts
from basketd.ledger.records.statements import Settled, StreamPlace
from basketd.limits import MIB
from basketd.numeric import stretches
from basketd.reading import read
from basketd.reading.context import ReadContext
from basketd.reading.formats import cells, delimited, text
from basketd.reading.formats.files import InputFile
from basketd.reading.parallel import on_threads
from basketd.settings.mining import Mining
from basketd.settings.reading import Reading
from tests.readers.reading import as_csv, as_parquet, as_workbook, baskets, baskets_of, delivered, refusal


def peak_of(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_with_one_thread_the_caller_reads_alone(monkeypatch):
    parse, threads = delimited.parse_columns, []
    monkeypatch.setattr(text, "BLOCK_BYTES", 50)
    monkeypatch.setattr(
        delimited, "parse_columns", lambda *given: threads.append(threading.get_ident()) or parse(*given)
    )
    content = "basket,item\n" + "".join(f"{n},tea\n" for n in range(40))
    assert basketd.Miner(threads=1).add(content.encode(), "day.csv").baskets == 40
    assert len(threads) > 2
    assert set(threads) == {threading.get_ident()}


def test_the_earlier_part_of_a_grown_file_is_not_held_in_memory(tmp_path):
    (path := tmp_path / "all.csv").write_bytes(b"1,green\n" * (4 * MIB))
    source = InputFile(path, ReadContext("all.csv", Reading()), size=24 * MIB)
    lines, peak = peak_of(lambda: sum(block.lines for block in text.text_blocks(source, MIB // 4)))
    assert lines == 3 * MIB
    assert peak < 4 * MIB


def test_long_receipt_ids_are_hashed_in_little_memory():
    receipts = pa.array(f"{n:036}" for n in range(200_000))
    hashes, peak = peak_of(lambda: fingerprints.of_receipts(receipts))
    assert hashes[-1] == fingerprints.of_receipts(receipts[-1:])[0]
    assert peak < 4 * receipts.nbytes


def test_an_export_is_read_and_counted_in_little_more_than_its_own_size(tmp_path, monkeypatch):
    """Arrow's memory is not traced. The blocks are as small beside this file as they are beside a gigabyte."""
    monkeypatch.setattr(text, "BLOCK_BYTES", 1 << 16)
    monkeypatch.setattr(stretches, "STRETCH_LINES", 5000)
    lines = np.arange(700_000)
    moments = np.datetime64("2024-01-01T00:00:00") + lines // 10
    table = pa.table({"basket": lines // 10, "time": moments, "item": lines % 1000, "price": lines % 300})
    pyarrow.csv.write_csv(table, path := tmp_path / "all.csv")
    delivered(path.read_bytes()[:200].rpartition(b"\n")[0])  # what the kernels take to load is not the file's
    with on_threads(1):
        delivery, reading = peak_of(lambda: read(path, path.name))
    settled = Settled(arrival=0, repriced=False, answers=frozenset(), grew_from=())
    turn = StreamPlace(path.name, number=1, rank=1, first_seq=1)
    counted, counting = peak_of(lambda: count(delivery, MemoryReceipts(), settled, turn, Mining()))
    assert len(counted.batches.baskets.items) == len(lines)
    assert reading < 28 * len(lines)
    assert counting < 190 * len(delivery.baskets)  # a row for each receipt: no line is copied


@pytest.mark.usefixtures("any_blocks")
def test_ids_are_told_apart_by_sorting_as_by_hashing(monkeypatch):
    receipts = [*range(100, 0, -1), 70, *range(200, 230)]
    content = "basket,item\n" + "".join(
        f"{receipt},{item}{n}\n" for n, receipt in enumerate(receipts) for item in "abc"
    )
    hashed = delivered(content)
    monkeypatch.setattr(cells, "HASHED_VALUES", 0)
    assert baskets(content) == baskets_of(hashed)
    assert delivered(content).baskets.receipts.to_pylist() == [str(each) for each in dict.fromkeys(receipts)]


PAIRS = [[n, item] for n in range(500) for item in ("tea", "jam")]
LAYOUTS = {
    "lines.csv": as_csv([["basket", "item"], *PAIRS]).encode(),
    "baskets.csv": b"tea,jam\njam,tea\n" * 250,
    "cell.csv": as_csv([["order", "items"], *([n, "tea,jam"] for n in range(500))]).encode(),
    "table.csv": b"tea,jam,rye\n" + b"1,1,0\n1,0,1\n" * 250,
    "a.dat": b"tea jam\n" * 500,
    "a.jsonl": b'["tea", "jam"]\n' * 500,
    "a.json": json.dumps([["tea", "jam"]] * 500).encode(),
    "a.parquet": as_parquet(pa.table({"items": [["tea", "jam"]] * 500})),
    "a.xlsx": as_workbook(Sales=[["basket", "item"], *PAIRS]),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_what_cannot_fit_is_refused_with_the_remedy(name):
    assert len(read(LAYOUTS[name], name, room=MIB).baskets.items) == 1000
    with pytest.raises(TooLarge, match=f"{name}: it needs more than .* memory .* Split it into smaller files"):
        read(LAYOUTS[name], name, room=999 * limits.LINE_MEMORY)


def test_long_ids_take_room_too():
    def export(width):
        return as_csv([["basket", "item"], *([f"{n:0{width}}", item] for n, item in PAIRS)]).encode()

    assert len(read(export(4), "a.csv", room=150_000).baskets) == 500
    with pytest.raises(TooLarge):
        read(export(40), "a.csv", room=150_000)


def test_many_short_receipts_take_more_room_than_a_few_long_ones():
    def export(lines_a_receipt):
        return as_csv([["basket", "item"], *([n // lines_a_receipt, n % 10] for n in range(1000))]).encode()

    assert len(read(export(10), "a.csv", room=100_000).baskets) == 100
    with pytest.raises(TooLarge):
        read(export(1), "a.csv", room=100_000)


def test_the_rest_of_a_file_that_cannot_fit_is_not_read(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 1 << 12)
    with pytest.raises(TooLarge):
        read(b"basket,item\n" + b"1,tea\n" * 100_000 + b'2,"never closed\n', "a.csv", room=MIB)


NESTED = {
    "lists": pa.array([["a", "b", "c"]] * 4),
    "records": pa.array([[{"sku": item, "qty": 1} for item in "abc"]] * 4),
    "maps": pa.array([dict.fromkeys("abc", 1)] * 4, pa.map_(pa.string(), pa.int8())),
}


def nested_parquet(items):
    sink = pa.BufferOutputStream()
    table = pa.table({"tags": [list("vwxyz")] * 4, "items": items})
    pyarrow.parquet.write_table(table, sink, row_group_size=3, store_schema=False)
    return sink.getvalue().to_pybytes()


@pytest.mark.parametrize("kind", NESTED)
def test_parquet_lists_meet_the_limit_before_they_are_decoded(kind, monkeypatch):
    monkeypatch.setattr(limits, "DELIVERY_LINES", 12)
    assert len(baskets(content := nested_parquet(NESTED[kind]), "a.parquet")) == 4
    monkeypatch.setattr(limits, "DELIVERY_LINES", 11)
    monkeypatch.delattr(pyarrow.parquet.ParquetFile, "iter_batches")
    assert "more than 11 lines" in refusal(content, "a.parquet", kind=TooLarge)


def test_damaged_counts_of_parquet_lists_are_a_clean_error():
    """Some of these abort the process if Arrow is asked for the counts outright."""
    whole, refused = nested_parquet(NESTED["lists"]), 0
    for at in range(len(whole) - 8 - int.from_bytes(whole[-8:-4], "little"), len(whole) - 8):
        try:
            baskets(whole[:at] + b"\0" + whole[at + 1 :], "a.parquet")
        except BadInput:
            refused += 1
    assert refused
