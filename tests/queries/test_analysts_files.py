"""Answers as workbooks, Parquet files and pandas frames, by every route."""

import io
import json
import os
import subprocess
import zipfile
from datetime import datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from python_calamine import CalamineWorkbook

import basketd
from basketd import limits
from basketd.errors import BadSetting
from basketd.output.files import FILE_FORMATS, file_of
from basketd.queries.questions import QUESTIONS, Top
from tests.daemons import BASKETD, running

SALES = b"receipt,time,sku,name,qty,price\n" + b"".join(
    b"%d,2024-03-13 09:0%d,007,=Tea,2,0.035\n%d,2024-03-13 09:0%d,8,Bun,1,1.2\n" % (n, n, n, n) for n in range(1, 7)
)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with running(tmp_path_factory.mktemp("shop")) as daemon:
        daemon.client.push(SALES, "day.csv")
        yield daemon


@pytest.fixture(scope="module")
def miner():
    miner = basketd.Miner()
    miner.add(SALES, "day.csv")
    return miner


def sheets_of(content):
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in book.sheet_names]
    return [[dict(zip(rows[0], row, strict=True)) for row in rows[1:]] for rows in sheets]


def table_of(content):
    return pyarrow.parquet.ParquetFile(pa.BufferReader(content)).read()


def printed(*words):
    return subprocess.run([*BASKETD, *map(str, words)], capture_output=True, check=True).stdout


@pytest.mark.parametrize("query", QUESTIONS)
def test_every_list_has_its_rows_in_both_files(shop, query):
    asked = {"item": "8"} if QUESTIONS[query].argument == "item" else {}
    with shop.client.open("GET", f"/v1/{query}", asked | {"format": "jsonl"}) as response:
        _, *rows = map(json.loads, response)
    for format, rows_of in (("xlsx", lambda file: sheets_of(file)[0]), ("parquet", lambda f: table_of(f).to_pylist())):
        with shop.client.open("GET", f"/v1/{query}", asked | {"format": format}) as response:
            assert response.getheader("Content-Type") == FILE_FORMATS[format]
            assert [set(row) for row in rows_of(response.read())] == [set(row) for row in rows]


def test_a_workbook_from_the_command_line(shop, tmp_path):
    (path := tmp_path / "day.csv").write_bytes(SALES)
    for command in (["top", "--state", shop.state], ["mine", path]):
        (row,), about = sheets_of(printed(*command, "--format", "xlsx"))
        assert list(row.items())[:2] == [("names", "=Tea + Bun"), ("items", "007 + 8")]
        assert (row["support"], row["utility"]) == (6, 7.62)
        assert {"field": "window.baskets", "value": "6"} in about
    ((delivery,),) = sheets_of(printed("batches", "--state", shop.state, "--format", "xlsx"))
    assert (delivery["name"], delivery["baskets"]) == ("day.csv", 6)


def test_parquet_keeps_lists_money_and_times(shop):
    table = table_of(printed("top", "--state", shop.state, "--format", "parquet"))
    assert table.select(["items", "utility"]).to_pylist() == [{"items": ["007", "8"], "utility": Decimal("7.62")}]
    assert json.loads(table.schema.metadata[b"basketd"])["window"]["baskets"] == 6
    periods = table_of(printed("history", "8", "--state", shop.state, "--format", "parquet"))
    assert periods["from"].to_pylist() == [datetime(2024, 3, 13, 9, 1)]


def test_text_stays_text():
    texts = ["=1+1", "{=1+1}", "007", "https://example.com", "<r><t>a</t></r>", "<r></c><f>1</f></r>", "_x0041_"]
    content = file_of(pa.table({"name": [*texts, "a\x1bb", "x" * 40_000]}), "xlsx")
    assert [row["name"] for row in sheets_of(content)[0]] == [*texts, "a\\x1bb", "x" * 32_766 + "…"]
    sheet = zipfile.ZipFile(io.BytesIO(content)).read("xl/worksheets/sheet1.xml")
    assert b"<f>" not in sheet
    assert b"hyperlink" not in sheet


def test_more_rows_than_a_sheet_has(miner, monkeypatch):
    def workbook():
        return miner.ask(Top.parse({"expand": True}), lambda answer: b"".join(answer.chunks("xlsx")))

    monkeypatch.setattr(limits, "SPREADSHEET_ROWS", count := len(sheets_of(workbook())[0]))
    assert workbook()
    monkeypatch.setattr(limits, "SPREADSHEET_ROWS", count - 1)
    with pytest.raises(BadSetting, match="choose parquet or csv"):
        workbook()


@pytest.mark.parametrize("format", FILE_FORMATS)
def test_a_terminal_gets_no_binary_file(shop, format):
    master, terminal = os.openpty()
    with open(master, "rb"), open(terminal, "wb") as screen:  # noqa: PTH123
        words = [*BASKETD, "top", "--state", str(shop.state), "--format", format]
        done = subprocess.run(words, stdout=screen, stderr=subprocess.PIPE, text=True, timeout=60)
    assert done.returncode != 0
    assert f"> answer.{format}" in done.stderr


def test_the_lines_of_a_basket(shop, miner):
    lines = {"items": ["8", "007"], "names": ["Bun", "=Tea"], "quantities": [1, 2]}
    lines["utilities"] = [Decimal("1.2"), Decimal("0.07")]
    for rows in (shop.client.support("007", baskets=True)["baskets"], miner.support("007", baskets=True).to_pylist()):
        assert [{field: row[field] for field in lines} for row in rows] == [lines] * 6
    assert miner.frame("support", "007", baskets=True)["utilities"][0] == (1.2, 0.07)
    command = ["support", "007", "--baskets", "--state", shop.state]
    assert "1: 2 × =Tea (0.07), 1 × Bun (1.20)" in printed(*command).decode()
    assert sheets_of(printed(*command, "--format", "xlsx"))[0][0]["quantities"] == "1 + 2"


def test_frames(shop, miner):
    frame = miner.frame("top")
    assert frame[["names", "items", "utility"]].to_numpy().tolist() == [["=Tea + Bun", ("007", "8"), 7.62]]
    assert frame["utility"].dtype == float
    assert frame.attrs["window"]["baskets"] == 6
    for question in (["top"], ["rules"], ["history", "8"], ["support", "007", "8"]):
        pd.testing.assert_frame_equal(shop.client.frame(*question), miner.frame(*question))
    assert list(miner.frame("top", min_size=3)) == list(frame)
    with pytest.raises(BadSetting, match="Choose from"):
        miner.frame("tops")
