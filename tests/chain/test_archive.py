"""The archive's format, as basketd and as other programs read it."""

import re
import shutil
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import basketd
from basketd.archive import files
from basketd.archive.current import current_files, read_current
from basketd.archive.folders import Archive
from basketd.archive.rows import ENTRY, SOLD, Sales
from basketd.errors import BadArchive
from basketd.sales.baskets import Baskets, Labels, Quantities
from tests.chain.archives import write_sync
from tests.engine.test_intake import FORGETFUL
from tests.engines import fresh_view, push, started


@pytest.fixture
def folder(tmp_path):
    """North sells three baskets, then corrects the first and takes the second back. South has the same numbers."""
    write_sync(tmp_path, "north", {1: {"tea": 2, "bun": 1}, 2: {"gold": 900}, 3: {"tea": 2}})
    write_sync(tmp_path, "north", {1: {"tea": 2}, 4: {"bun": 1}}, {1: {"tea": 2, "bun": 1}, 2: {"gold": 900}})
    write_sync(tmp_path, "St. Anne's/2", {1: {"tea": 2.5, "bun": 1}})
    return tmp_path


def test_corrections_are_applied(folder):
    north = Archive(folder).shop("north")
    standing = [read_current(north, file).entries["basket"].tolist() for file in current_files(north)]
    assert standing == [[3], [1, 4]]
    miner = basketd.mine(folder, min_support=1)
    assert miner.supports([["tea"], ["bun"], ["tea", "bun"]])["support"].to_pylist() == [3, 2, 1]
    assert miner.support("tea", store="St. Anne's/2")["utility"].to_pylist() == [Decimal("2.5")]


def test_the_manuals_sql_has_no_line_twice(folder):
    manual = (Path(__file__).parents[2] / "docs/chain.md").read_text().replace("'chain/", f"'{folder}/")
    sums, lines = re.findall(r"```sql\n(.*?)```", manual, re.DOTALL)
    assert duckdb.sql(sums).fetchall() == [("St. Anne's/2", Decimal("3.5"), 2), ("north", 5, 3)]
    standing = duckdb.sql(lines).filter("store = 'north'").select("basket, item").fetchall()
    assert sorted(standing) == [(1, "tea"), (3, "tea"), (4, "bun")]
    assert sum(pq.read_table(folder)["amount"].to_pylist()) == Decimal("8.5")


def test_every_column_comes_back(monkeypatch):
    monkeypatch.setattr(files, "GROUP_LINES", 2)
    baskets = Baskets(
        ids=["é", "unused", "b"],
        offsets=np.array([0, 2, 3, 4]),
        items=np.array([2, 0, 0, 2], np.int32),
        utilities=np.array([10**17, -5, 0, 7]),
        times=np.array([-1, 1_700_000_000, 5]),
        receipts=pa.array(["a", None, "007"]),
        quantities=Quantities.of(np.array([1, 2_500_000, 10**15, 3])),
        stores=Labels(["x"], np.array([-1, -1, 0], np.int32)),
        tills=Labels(["1", "2"], np.array([1, -1, 0], np.int32)),
        customers=np.array([-(2**63), 0, 9]),
    )
    entries = np.array([(number, SOLD, 4, 1) for number in (1, 2, 3)], ENTRY)
    sales = Sales(baskets, entries, names={"é": "Éclair"}, categories={"b": {"aisle": "3"}})
    footer = files.Footer("north", 1, "t", None, "money", 3, 4, None, inherited=((1, 2),))
    file = files.SyncFile(pa.BufferReader(files.encode(sales, footer)), "file")
    back = file.read()
    assert (file.footer, len(file.groups)) == (footer, 2)
    assert (back.names, back.categories, back.entries.tolist()) == (sales.names, sales.categories, entries.tolist())
    assert contents(back.baskets) == contents(baskets)


def contents(baskets):
    labels = [[each.text(row) for row in range(len(baskets))] for each in (baskets.stores, baskets.tills)]
    arrays = [baskets.offsets, baskets.utilities, baskets.quantities[:], baskets.times, baskets.customers]
    return [baskets.ids[item] for item in baskets.items], labels, [*map(list, arrays)], baskets.receipts.to_pylist()


def flip_a_bit(path):
    start = pq.read_metadata(path).row_group(0).column(10)
    content = bytearray(path.read_bytes())
    content[start.data_page_offset - 1] ^= 1
    path.write_bytes(content)


def from_another_archive(path):
    write_sync(path.parent.parent / "_other", "north", {1: {"tea": 2}})
    write_sync(path.parent.parent / "_other", "north", {2: {"tea": 2}})
    shutil.copy(path.parent.parent / "_other/north" / path.name, path)


@pytest.mark.parametrize(
    ("name", "harm", "complaint"),
    [
        ("north/00000001.parquet", flip_a_bit, "is damaged"),
        ("north/00000002.parquet", lambda path: path.write_bytes(path.read_bytes()[:-20]), "is damaged"),
        ("north/00000002.parquet", lambda path: path.write_bytes(b""), "is damaged"),
        ("north/00000001.parquet", lambda path: path.unlink(), "is missing"),
        ("north/00000003.parquet", lambda path: pq.write_table(pa.table({"a": [1]}), path), "was not written by"),
        ("north/00000003.parquet", lambda path: shutil.copy(path.with_stem("00000001"), path), "is sync 1 of"),
        ("north/00000001 (1).parquet", lambda path: path.touch(), "was not written by"),
        ("north/00000002.parquet", from_another_archive, "does not follow"),
        ("sales.csv", lambda path: path.touch(), "is no shop's folder"),
    ],
)
def test_a_bad_file_is_named(folder, name, harm, complaint):
    harm(folder / name)
    with pytest.raises(BadArchive) as raised:
        basketd.mine(folder)
    assert f"{folder / name} {complaint}" in str(raised.value)


def test_a_later_format_is_refused(folder, monkeypatch):
    monkeypatch.setattr(files, "FORMAT", 0)
    with pytest.raises(BadArchive, match=r"parquet has archive format 1.*Upgrade"):
        basketd.mine(folder)


def test_no_file_is_overwritten(folder):
    north = Archive(folder).shop("north")
    before = north.content(2)
    assert not north.add(2, "late", b"other")
    (folder / "north/_uploads/3-rival").touch()
    assert not north.add(3, "own", b"other")
    assert (north.content(2), north.listing().syncs, north.uploads()) == (before, 2, ["3-rival"])


def test_a_correction_to_a_forgotten_receipt_is_not_counted_as_a_sale(tmp_path):
    archive = tmp_path / "archive"
    for day in range(7):
        write_sync(archive, "north", {24 * day + 1: {"tea": 2}})
    write_sync(archive, "north", {25: {"tea": 1}, 26: {"bun": 1}}, {25: {"tea": 2}})
    with started(tmp_path / "state", FORGETFUL, window=1) as engine:
        for file in sorted(archive.glob("north/*.parquet")):
            accepted = push(engine, file.read_bytes(), file.name, as_file=True, backfill=True)
            engine.checkpoint()
        assert accepted.baskets == 1  # the late sale of that day
        assert any("'north/25'" in note and "stay as they were" in note for note in accepted.notes)
        assert fresh_view(engine).snapshot.history.baskets == 8
