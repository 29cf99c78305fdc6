"""Small files that would take gigabytes or minutes are read within their room, or refused before the work."""

import io
import json
import zipfile

import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter

from basketd import limits
from basketd.errors import TooLarge
from basketd.limits import MIB
from basketd.reading import read, read_table
from tests.readers.reading import as_parquet, baskets, baskets_of, refusal


def workbook_with(cell, text="stray"):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["basket", "item"])
        sheet.write_row(1, 0, [1, "tea"])
        sheet.write(cell, text)
    return file.getvalue()


@pytest.mark.parametrize("cell", ["AF1048576", "XFD1048576"])
def test_a_stray_cell_far_out(cell):
    assert "stray cell" in refusal(workbook_with(cell), "a.xlsx", kind=TooLarge)


def test_a_stray_cell_is_read_if_there_is_room():
    content = workbook_with("AF100000")
    assert baskets(content, "a.xlsx") == [{"tea": 1}]
    with pytest.raises(TooLarge, match="more than 32 MiB"):
        read(content, "a.xlsx", room=32 * MIB)


def test_an_open_document_that_repeats_its_cells():
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    cell = '<table:table-cell table:number-columns-repeated="100" office:value-type="float" office:value="1"/>'
    rows = f'<table:table-row table:number-rows-repeated="500000">{cell}</table:table-row>'
    sheet = f'<office:spreadsheet><table:table table:name="a">{rows}</table:table></office:spreadsheet>'
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        body = f"<office:body>{sheet}</office:body>"
        archive.writestr("content.xml", f"<office:document-content {spaces}>{body}</office:document-content>")
    with pytest.raises(TooLarge):
        read(file.getvalue(), "a.ods", room=32 * MIB)


def test_a_csv_of_200_000_columns():
    text = ",".join(f"p{n}" for n in range(200_000)) + "\n" + "1," * 199_999 + "1\n"
    assert "more than 20,000 columns" in refusal(text, kind=TooLarge)


def test_the_limit_on_columns_holds_in_every_format(monkeypatch):
    table = pa.table({f"p{n}": [True, False] for n in "abcde"})
    sparse = "".join(json.dumps({name: True}) + "\n" for name in table.column_names)
    files = {"a.parquet": as_parquet(table), "a.json": json.dumps(table.to_pylist()), "a.jsonl": sparse}
    monkeypatch.setattr(limits, "TABLE_COLUMNS", 5)
    assert all(baskets(content, name) for name, content in files.items())
    monkeypatch.setattr(limits, "TABLE_COLUMNS", 4)
    for name, content in (files | {"a.xlsx": workbook_with("E2")}).items():
        assert "more than 4 columns" in refusal(content, name, kind=TooLarge)
    with pytest.raises(TooLarge):
        read_table(table)


def test_a_wide_parquet_table_is_refused_by_its_metadata(monkeypatch):
    content = as_parquet(pa.table({f"p{n}": [True, False] * 500 for n in range(100)}))
    monkeypatch.setattr(limits, "TABLE_CELLS", 99_999)
    assert "more than 99,999 cells" in refusal(content, "a.parquet", kind=TooLarge)


def test_a_long_text_in_parquet_lists_is_held_once():
    items = pa.DictionaryArray.from_arrays([0] * 100_000, ["x" * 1000])
    sink = io.BytesIO()
    table = pa.table({"items": pa.ListArray.from_arrays(range(100_001), items)})
    pyarrow.parquet.write_table(table, sink, store_schema=False)
    usual = pa.default_memory_pool()
    pa.set_memory_pool(COUNTING_POOL)
    try:
        assert baskets_of(read(sink.getvalue(), "a.parquet"))[0] == {"x" * 1000: 1}
    finally:
        pa.set_memory_pool(usual)
    assert 0 < COUNTING_POOL.max_memory() < 20 * MIB


COUNTING_POOL = pa.proxy_memory_pool(pa.default_memory_pool())  # it must outlive what was allocated through it


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("blank.csv", ",".join(f"p{n}" for n in range(2000)) + "\n" + "1," * 1999 + "0\n" + "\n" * 100_000),
        ("sparse.jsonl", "".join(f'{{"p{n}": 1}}\n' for n in range(10_000))),
        ("one.json", json.dumps({f"p{n}": 1 for n in range(5000)} | {"items": ["a"] * 20_000})),
        ("long.jsonl", json.dumps(["a"] * 1_000_000) + "\n[]\n"),
    ],
    ids=lambda value: value[:12],
)
def test_few_bytes_that_make_many_cells(name, content):
    with pytest.raises(TooLarge, match="memory"):
        read(content.encode(), name, room=64 * MIB)
