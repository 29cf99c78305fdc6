"""The archive's format, as basketd and as other programs read it."""

import re
import shutil
from dataclasses import replace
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
from basketd.archive.folders import Archive, Place, Upload
from basketd.archive.rows import ENTRY, Sales
from basketd.archive.writing import add_sync
from basketd.errors import BadArchive, BadInput
from basketd.queries.questions import Top
from basketd.sales.baskets import Baskets, Labels, Quantities
from tests.chain.archives import write_sync


@pytest.fixture
def folder(tmp_path):
    """North sells three baskets, then corrects the first and takes the second back. South has the same numbers."""
    write_sync(tmp_path, "north", {1: {"tea": 2, "bun": 1}, 2: {"gold": 900}, 3: {"tea": 2}})
    write_sync(tmp_path, "north", {1: {"tea": 2}, 4: {"bun": 1}}, {1: {"tea": 2, "bun": 1}, 2: {"gold": 900}})
    write_sync(tmp_path, "St. Anne's/2", {1: {"tea": 2.5, "bun": 1}})
    return tmp_path


def test_corrections_are_applied(folder):
    north = Archive(folder).shop("north")
    standing = [read_current(north, file).entries["number"].tolist() for file in current_files(north)]
    assert standing == [[3], [1, 4]]
    miner = basketd.mine(folder, min_support=1)
    assert miner.supports([["tea"], ["bun"], ["tea", "bun"]])["support"].to_pylist() == [3, 2, 1]
    assert miner.support("tea", store="St. Anne's/2")["utility"].to_pylist() == [Decimal("2.5")]


def test_a_reader_keeps_the_shop_as_it_was_when_it_began(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "PART_LINES", 3)
    write_sync(tmp_path, "north", {number: {"tea": number} for number in range(1, 9)})
    north = Archive(tmp_path).shop("north")
    begun = current_files(north)
    untouched = (tmp_path / "north/00000001-003.parquet").stat()
    write_sync(tmp_path, "north", {2: {"bun": 1}}, [2, 5])
    write_sync(tmp_path, "north", {}, [1, 2, 3])

    def amounts(chosen):
        return [(read_current(north, file).baskets.utilities // 10_000).tolist() for file in chosen]

    assert amounts(begun) == [[1, 2, 3], [4, 5, 6], [7, 8]]
    assert amounts(current_files(north)) == [[], [4, 6], [7, 8], [], []]
    assert (tmp_path / "north/00000001-003.parquet").stat().st_ino == untouched.st_ino


def test_plain_queries_are_right(folder):
    manual = (Path(__file__).parents[2] / "docs/chain.md").read_text().replace("'chain/", f"'{folder}/")
    [query] = re.findall(r"```sql\n(.*?)```", manual, re.DOTALL)
    assert duckdb.sql(query).fetchall() == [("St. Anne's/2", 1, 2, Decimal("3.5")), ("north", 3, 3, 5)]
    whole = duckdb.sql(f"SELECT count(*), count(DISTINCT basket) FROM '{folder}/**/*.parquet'")
    assert whole.fetchall() == [(5, 4)]
    assert sum(pq.read_table(folder)["amount"].to_pylist()) == Decimal("8.5")


def test_every_column_comes_back(monkeypatch):
    monkeypatch.setattr(files, "PART_LINES", 2)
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
    entries = np.array([(number, 4, 1) for number in (1, 2, 3)], ENTRY)
    sales = Sales(baskets, entries, names={"é": "Éclair"}, categories={"b": {"aisle": "3"}})
    footer = files.Footer("north", 1, "t", None, "money", 3, 4, None, inherited=(files.Inherited(1, 2, 0),))
    content = files.encode(sales, footer)
    assert pq.read_table(pa.BufferReader(content))["name"].to_pylist() == [None, "Éclair", "Éclair", None]
    file = files.SyncFile(pa.BufferReader(content), "file")
    back = file.read()
    assert file.footer == footer
    assert (back.names, back.categories, back.entries.tolist()) == (sales.names, sales.categories, entries.tolist())
    assert contents(back.baskets) == contents(baskets)


def contents(baskets):
    labels = [[each.text(row) for row in range(len(baskets))] for each in (baskets.stores, baskets.tills)]
    arrays = [baskets.offsets, baskets.utilities, baskets.quantities[:], baskets.times, baskets.customers]
    return [baskets.ids[item] for item in baskets.items], labels, [*map(list, arrays)], baskets.receipts.to_pylist()


def flip_a_bit(path):
    start = pq.read_metadata(path).row_group(0).column(9)
    content = bytearray(path.read_bytes())
    content[start.data_page_offset - 1] ^= 1
    path.write_bytes(content)


def from_another_archive(path):
    north = next(parent for parent in path.parents if parent.name == "north")
    other = north.parent / "_other"
    write_sync(other, "north", {1: {"tea": 2}})
    write_sync(other, "north", {2: {"tea": 2}})
    shutil.copy(other / "north" / path.relative_to(north), path)


def change_the_footer(path):
    path.write_bytes(path.read_bytes().replace(b'"last_delivery":2', b'"last_delivery":3'))


@pytest.mark.parametrize(
    ("name", "harm", "complaint"),
    [
        ("north/00000001-001.parquet", flip_a_bit, "is damaged"),
        ("north/00000002-001.parquet", lambda path: path.write_bytes(path.read_bytes()[:-20]), "is damaged"),
        ("north/00000002-001.parquet", lambda path: path.write_bytes(b""), "is damaged"),
        ("north/_syncs/00000002", change_the_footer, "is damaged"),
        ("north/00000001-001.parquet", Path.unlink, "is missing"),
        ("north/00000002-001.parquet", Path.unlink, "is missing"),
        ("north/_syncs/00000001", Path.unlink, "is missing"),
        ("north/_syncs/00000002", Path.unlink, "is missing"),
        ("north/00000003-001.parquet", lambda path: pq.write_table(pa.table({"a": [1]}), path), "was not written by"),
        (
            "north/00000003-001.parquet",
            lambda path: shutil.copy(path.with_stem("00000001-001"), path),
            "was written as",
        ),
        ("north/00000001-002.parquet", Path.touch, "was not written by"),
        ("north/00000001-001 (1).parquet", Path.touch, "was not written by"),
        ("north/_syncs/notes.txt", Path.touch, "was not written by"),
        ("north/00000002-001.parquet", from_another_archive, "does not belong"),
        ("north/_syncs/00000002", from_another_archive, "does not follow"),
        ("00000001-001.parquet", Path.touch, "belongs in a shop's folder"),
        ("sales.csv", lambda path: path.touch(), "is no shop's folder"),
    ],
)
def test_a_bad_file_is_named(folder, name, harm, complaint):
    harm(folder / name)
    with pytest.raises(BadArchive) as raised:
        basketd.mine(folder)
    assert f"{folder / name} {complaint}" in str(raised.value)


@pytest.mark.parametrize("place", ["exports", "exports/till 1", "exports/till1"])
def test_a_folder_of_exports_is_told_how_to_be_read(tmp_path, place):
    (tmp_path / place).mkdir(parents=True)
    (tmp_path / place / "monday.txt").write_text("a b\n")
    with pytest.raises(BadArchive) as raised:
        basketd.mine(tmp_path / "exports")
    assert f"give its files: {tmp_path / place}/*" in str(raised.value)


def test_what_file_servers_leave_is_ignored(folder):
    for name in ("@eaDir", "north/@eaDir", "$RECYCLE.BIN", "System Volume Information"):
        (folder / name).mkdir()
    assert basketd.mine(folder).update().window.baskets == 4


def test_a_later_format_is_refused(folder, monkeypatch):
    monkeypatch.setattr(files, "FORMAT", 0)
    with pytest.raises(BadArchive, match=r"00000001 has archive format 1.*Upgrade"):
        basketd.mine(folder)


def test_no_file_is_overwritten(folder):
    north = Archive(folder).shop("north")
    before = pq.read_table(folder)
    last = replace(north.open(Place(2)).footer, token="own")
    sales = north.open(Place(2, 1)).read()
    assert add_sync(north, last, sales) is None
    rival = Upload(3, "rival", Place(3))
    north.upload(rival, b"")
    assert add_sync(north, replace(last, sync=3), sales, sales) is None
    assert (pq.read_table(folder), north.listing().syncs, north.uploads()) == (before, 2, [rival])


def test_a_shop_is_not_mined_twice(tmp_path):
    write_sync(tmp_path / "one", "north", {1: {"tea": 2}})
    write_sync(tmp_path / "other", "south", {200: {"tea": 2}})
    miner = basketd.mine(tmp_path / "one", tmp_path / "other")
    with pytest.raises(BadInput, match="would count twice"):
        miner.add(tmp_path / "one")
    answer = miner.ask(Top(), lambda answer: answer.document())
    assert answer["window"]["baskets"] == 2
    assert "north" in [shop["store"] for shop in answer["behind"]]
