"""What pandas, Polars, Spark, databases, SPMF and curl write is read for what it means, or refused."""

import gzip
import io
import json
import uuid
import zipfile
from datetime import datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter

from basketd.reading import read_lists, read_table
from tests.readers.reading import as_parquet, as_workbook, baskets, baskets_of, delivered, refusal, times_of

CSV = "basket,item\n1,tea\n1,jam\n2,tea\n"
WANTED = [{"tea": 1, "jam": 1}, {"tea": 1}]
FORM = "application/x-www-form-urlencoded"


def receipts_of(delivery):
    return delivery.baskets.receipts.to_pylist()


@pytest.mark.parametrize("kind", [pa.decimal128(38, 10), pa.decimal128(9, 2), pa.decimal256(40, 0)])
def test_decimal_ids_have_no_fraction(kind):
    ids = pa.array([Decimal(7), Decimal(100), Decimal(0)], kind)
    delivery = delivered(as_parquet(pa.table({"basket": ids, "item": ids, "price": ids})), "a.parquet")
    assert receipts_of(delivery) == ["7", "100", "0"]
    assert baskets_of(delivery) == [{"7": 7}, {"100": 100}, {"0": 0}]


def test_whole_numbers_are_one_id_in_python_and_json():
    assert baskets_of(read_lists([[Decimal("7.00"), Decimal("2.50"), "a"]])) == [{"7": 1, "2.5": 1, "a": 1}]
    assert baskets('[[7.0, "a"], [7]]', "a.json") == [{"7": 1, "a": 1}, {"7": 1}]


@pytest.mark.parametrize("kind", [pa.uuid(), pa.binary(16)])
def test_uuids_are_the_receipts_that_their_texts_are(kind):
    ids = [uuid.UUID(int=2**127 + 255), uuid.UUID(int=0)]
    table = pa.table({"basket": pa.array([each.bytes for each in ids], kind), "item": ["tea", "jam"]})
    for delivery in (read_table(table), delivered(as_parquet(table), "a.parquet")):
        assert receipts_of(delivery) == list(map(str, ids))


def test_polars_categories():
    texts = pa.array(["tea", "jam"], pa.string_view())
    coded = pa.DictionaryArray.from_arrays(pa.array([0, 1, 0], pa.uint32()), texts)
    assert baskets_of(read_table(pa.table({"basket": [1, 1, 2], "item": coded}))) == WANTED
    padded = pa.DictionaryArray.from_arrays(pa.array([0, 1, 0, None], pa.uint8()), texts, ordered=True)
    for items in (padded, pa.array(["tea", "jam", "tea", None], pa.string_view())):
        assert baskets_of(read_table(pa.table({"items": pa.LargeListArray.from_arrays([0, 2, 4], items)}))) == WANTED


@pytest.mark.parametrize("int96", [True, False])
def test_int96_times_are_instants(int96):
    times = pa.array([datetime(2024, 6, 30, 23, 30)], pa.timestamp("s"))
    sink = io.BytesIO()
    table = pa.table({"basket": [1], "item": ["a"], "time": times})
    pyarrow.parquet.write_table(table, sink, use_deprecated_int96_timestamps=int96)
    delivery = delivered(sink.getvalue(), "a.parquet", time_zone="Europe/Berlin")
    assert times_of(delivery) == ["2024-07-01 01:30:00" if int96 else "2024-06-30 23:30:00"]


@pytest.mark.parametrize(
    "written",
    [
        "Sun, 30 Jun 2024 23:30:00 +0000 (UTC)",
        "2024-06-30 23:30:00 +0000 (UTC)",
        "2024-06-30 23:30:00 (UTC)",
        "2024-06-30 23:30:00.5 +0000 UTC",
        "Mon Jul 01 2024 00:30:00 GMT+0100 (British Summer Time)",
        "2024-06-30T19:30-04:00[America/New_York]",
    ],
)
def test_an_offset_counts_whatever_follows_it(written):
    delivery = delivered(f'basket,item,time\n1,a,"{written}"\n', time_zone="Europe/Berlin")
    assert times_of(delivery) == ["2024-07-01 01:30:00"]


def test_an_offset_in_an_odd_place_is_not_dropped():
    assert "is not a date" in refusal("basket,item,time\n1,a,23:30 +0500 30 June 2024\n")


@pytest.mark.parametrize(("from_1904", "day"), [(True, 43902), (False, 45364)])
@pytest.mark.parametrize("clock", [False, True])
def test_day_numbers_count_as_their_workbook_says(from_1904, day, clock):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, "date_1904": from_1904}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["basket", "item", "date", "time"][: 3 + clock])
        sheet.write_row(1, 0, [1, "a", day, "12:00"] if clock else [1, "a", day + 0.5])
    assert times_of(delivered(file.getvalue(), "a.xlsx")) == ["2024-03-13 12:00:00"]


def test_the_charset_of_a_request():
    body = "basket,item\n1,Я\n".encode("koi8-r")
    assert baskets(body, "body", content_type='text/csv; Charset="KOI8-R"') == [{"Я": 1}]
    assert baskets(b"5\x80\n", "body", content_type="text/plain; charset=iso-8859-1") == [{"5€": 1}]
    assert "line 2: it is not utf-8" in refusal(body, "body", content_type="text/csv; charset=utf-8")
    assert "charset" in refusal(body, "body", content_type="text/csv; charset=hex")


@pytest.mark.usefixtures("any_blocks")
def test_spmf_times_follow_a_pipe():
    delivery = delivered("@ITEM=1=a|1\n" + "1 2 3|6\n\n3|1710320700\n" * 5, "a.txt", time_zone="UTC")
    assert baskets_of(delivery) == [{"1": 1, "2": 1, "3": 1}, {"3": 1}] * 5
    assert times_of(delivery) == ["1970-01-01 00:00:06", "2024-03-13 09:05:00"] * 5


@pytest.mark.parametrize("text", ["1|5\n1|6\n", "tea|jam\nrye\n"])
def test_other_pipes_are_a_question(text):
    assert "an item holds a pipe" in refusal(text, "a.txt")


@pytest.mark.parametrize("text", ["1 -1 2 3 -1 -2\n", "1 -1 2 -1\n3 -1\n", "1[2] -1 3[1] -1 -2 SUtility:3\n"])
def test_spmf_sequences_are_not_baskets(text):
    assert "sequences" in refusal(text, "a.txt")


@pytest.mark.parametrize(("text", "last"), [("1 2 3:2:5 -1 -2\n", -2), ("1 2 3:6:5 2 -1\n" * 2, -1)])
def test_negative_utilities_are_not_the_marks_of_a_sequence(text, last):
    assert baskets_of(delivered(text, "a.txt"))[0]["3"] == last


WORDS = [["tea", "jam", "rye"], ["jam"], ["rye", "tea"], ["tea"]]
NUMBERS = [[5, 7, 9], [7], [9, 5], [5]]


@pytest.mark.parametrize("lists", [WORDS, NUMBERS])
def test_a_padded_frame_in_every_form(lists):
    frame = pd.DataFrame([basket + [None] * (3 - len(basket)) for basket in lists])
    wanted = [dict.fromkeys(map(str, basket), 1) for basket in lists]
    for padding in ("", "nan", "NA"):
        for options in ({}, {"index": False}, {"index": False, "header": False}):
            assert baskets(frame.to_csv(na_rep=padding, **options)) == wanted, (padding, options)
    assert baskets(frame.to_csv(), layout="baskets") == wanted
    assert baskets(frame.rename(columns=lambda n: f"V{n + 1}").to_csv(na_rep="NA")) == wanted
    assert baskets(frame.rename(columns=lambda n: f"Item {n + 1}").to_csv(na_rep="nan")) == wanted
    assert baskets(frame.to_parquet(), "a.parquet") == wanted
    padded = frame.to_numpy().tolist()
    assert baskets_of(read_lists(padded)) == wanted
    assert baskets_of(read_lists(frame.convert_dtypes().to_numpy().tolist())) == wanted
    assert baskets_of(read_lists([map(str, basket) for basket in padded])) == wanted
    assert baskets(json.dumps(padded), "a.json") == wanted
    assert baskets("\n".join(map(json.dumps, padded)), "a.jsonl") == wanted
    assert baskets(as_parquet(pa.table({"items": pa.array(padded, from_pandas=True)})), "a.parquet") == wanted


def test_padding_in_a_text_of_words():
    assert baskets("tea jam\ntea\tNA nan \n", "a.txt") == WANTED


def test_what_only_looks_like_a_padded_frame():
    assert baskets("nan,curry\nrice,curry,nan\nrice\n")[1] == {"rice": 1, "curry": 1, "nan": 1}
    assert baskets("0,1,2\n3,4\n5\n")[0] == {"0": 1, "1": 1, "2": 1}
    assert baskets(",0,1,2\n0,1,0,1\n1,0,1,1\n") == [{"0": 1, "2": 1}, {"1": 1, "2": 1}]
    assert baskets("tea,jam\n1,NA\nNA,1\n") == [{"tea": 1}, {"jam": 1}]
    assert "--columns" in refusal("0,1\n1001,tea\n1001,jam\n1002,tea\n")


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


EXPORTS = {
    "may/sales.csv": CSV.encode(),
    "sales.csv.gz": gzip.compress(CSV.encode()),
    "sales.dat": b"tea jam\ntea\n",
    "sales.jsonl": b'["tea", "jam"]\n["tea"]\n',
    "sales.parquet": as_parquet(pa.table({"items": [["tea", "jam"], ["tea"]]})),
    "sales.xlsx": as_workbook(Sales=[["basket", "item"], [1, "tea"], [1, "jam"], [2, "tea"]]),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_a_zip_stands_for_its_export(name):
    files = {"may/": "", "__MACOSX/._sales.csv": "x", "README.txt": "Your export", name: EXPORTS[name]}
    assert baskets(zipped(files), "export.zip") == WANTED


def test_a_zip_that_is_unclear_or_damaged():
    assert '"a.csv", "b.csv"' in refusal(zipped({"a.csv": CSV, "b.csv": CSV}), "export.zip")
    whole = zipped({"a.csv": CSV})
    assert "damaged" in refusal(whole[:-9], "export.zip")
    assert "damaged" in refusal(whole[:40] + b"\xff" + whole[41:], "export.zip")


@pytest.mark.parametrize("name", [name for name in EXPORTS if "gz" not in name])
def test_a_body_that_curl_has_stripped(name):
    assert baskets(EXPORTS[name], name, content_type=FORM) == WANTED
    assert "--data-binary" in refusal(EXPORTS[name].translate(None, b"\r\n\0"), name, content_type=FORM)


def test_a_body_that_needs_no_line_ends():
    assert baskets('{"items": ["tea"]}', "body", content_type=FORM) == [{"tea": 1}]
    assert baskets("tea", "body", content_type="text/plain") == [{"tea": 1}]


def test_the_one_list_of_records_in_a_wrapper():
    assert baskets('{"purchases": [{"products": ["tea"]}], "linkUrls": []}', "a.json") == [{"tea": 1}]
