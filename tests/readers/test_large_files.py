"""What a large delivery may take: threads, and memory."""

import threading
import tracemalloc

import pyarrow as pa

import basketd
from basketd.counting import fingerprints
from basketd.limits import MIB
from basketd.readers import delimited, text
from basketd.readers.report import Report
from basketd.settings.reading import Reading


def peak_of(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_with_one_thread_the_caller_reads_alone(monkeypatch):
    parse, threads = delimited._parse, []
    monkeypatch.setattr(text, "BLOCK_BYTES", 50)
    monkeypatch.setattr(delimited, "_parse", lambda *given: threads.append(threading.get_ident()) or parse(*given))
    content = "basket,item\n" + "".join(f"{n},tea\n" for n in range(40))
    assert basketd.Miner(threads=1).add(content.encode(), "day.csv").baskets == 40
    assert len(threads) > 2
    assert set(threads) == {threading.get_ident()}


def test_the_earlier_part_of_a_grown_file_is_not_held_in_memory(tmp_path):
    (path := tmp_path / "all.csv").write_bytes(b"1,green\n" * (4 * MIB))
    source = text.Source(path, Report("all.csv", Reading()), MIB // 4, size=24 * MIB)
    lines, peak = peak_of(lambda: sum(block.lines for block in source.blocks()))
    assert lines == 3 * MIB
    assert peak < 4 * MIB


def test_long_receipt_ids_are_hashed_in_little_memory():
    receipts = pa.array(f"{n:036}" for n in range(200_000))
    hashes, peak = peak_of(lambda: fingerprints.of_receipts(receipts))
    assert hashes[-1] == fingerprints.of_receipts(receipts[-1:])[0]
    assert peak < 4 * receipts.nbytes
