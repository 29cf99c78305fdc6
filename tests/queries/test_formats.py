"""Numbers are written exactly, and other people's text stays text."""

import csv
import io
import json
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from basketd.errors import BadSetting
from basketd.output import rows as row_writer
from basketd.output.answer import Answer
from basketd.output.columns import Column, Money, Ratios, Words
from basketd.output.rows import records
from basketd.output.text_kernels import MISSING
from basketd.queries.asking import ask
from basketd.queries.parts import itemset_lists
from basketd.queries.questions import History, Listing, Products, Rules, Support, Top, Trends
from basketd.sales.money import to_decimal
from basketd_cli import output
from basketd_cli.output import show
from basketd_cli.tables import LAYOUTS
from tests.queries.shops import mined, quick

HOSTILE = ["=1+1", "+1", "-2", "@SUM(A1)", "x;=1+1", 'say "hi", twice', "two\nlines", "\x1b[2J", "[red]é[/]", "n" * 900]


def written(answer, format):
    return b"".join(answer.chunks(format)).decode()


@quick
@given(st.lists(st.integers(-(2**63) + 1, 2**63 - 1) | st.sampled_from([0, 10_000, -5, 120])))
def test_counts_and_money_are_exact(values):
    column = np.array([*values, MISSING], np.int64)
    rows = {"count": Column(column), "money": Money(column)}
    expected = [{"count": value, "money": to_decimal(value)} for value in values] + [{"count": None, "money": None}]

    answer = Answer.of({"seq": 1}, "rows", rows)

    assert list(records(rows)) == answer.arrow().to_pylist() == expected
    assert json.loads(written(answer, "json"), parse_float=Decimal)["rows"] == expected


@quick
@given(st.lists(st.floats(1e-290, 1e290) | st.floats(-1e6, -1e-6) | st.sampled_from([0.0, 1.0, 0.9999999, 1e6])))
def test_ratios_keep_six_digits(values):
    answer = Answer.of({"seq": 1}, "rows", {"ratio": Ratios(np.array([*values, np.nan]))})
    listed = [row["ratio"] for row in answer.records()]

    assert json.loads(written(answer, "json"), parse_float=Decimal) == answer.document()
    assert [float(value) for value in listed[:-1]] == [pytest.approx(value, rel=6e-6, abs=0) for value in values]
    assert listed[-1] is None


@quick
@given(st.lists(st.text(), max_size=7))
def test_any_text_survives_json_in_any_number_of_slices(texts):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(row_writer, "SLICE_ROWS", 2)
        text = written(Answer.of({"seq": 1}, "rows", {"text": Words.each(texts)}), "json")

    assert json.loads(text) == {"seq": 1, "rows": [{"text": each} for each in texts]}
    assert text.isascii()


@pytest.fixture(scope="module")
def hostile():
    return mined([[{item: 1} for item in HOSTILE] + [dict.fromkeys(HOSTILE[:2], 1)]], min_support=1, min_utility=1)


def test_no_csv_cell_is_a_formula(hostile):
    text = written(ask(hostile, Top(all=True)), "csv")
    rows = list(csv.DictReader(io.StringIO(text)))

    assert len(rows) == len(HOSTILE) + 1 == text.count("\n") - 1
    assert {"'=1+1", "'+1 + '=1+1", 'say "hi", twice', "n" * 900} < {row["items"] for row in rows}
    for delimiter in ",;":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]


@pytest.mark.parametrize("format", ["table", "json", "csv", "spmf"])
def test_no_format_sends_a_control_character_to_the_terminal(hostile, format, capsys):
    show(ask(hostile, Top()), format)

    printed = capsys.readouterr().out
    assert printed.replace("\n", "").isprintable()
    assert "[red]" in printed and "n" * 900 in printed


def test_a_long_list_is_the_same_in_parts(monkeypatch):
    snapshot = mined([[{"a": n, "b": 1, f"c{n % 5}": 2} for n in range(12)]], min_support=1, min_utility=1)
    questions = [Top(all=True), Listing(set="ifs", all=True)]
    whole = [written(ask(snapshot, question), "csv") for question in questions]

    monkeypatch.setattr(itemset_lists.in_parts, "__defaults__", (2,))

    assert [written(ask(snapshot, question), "csv") for question in questions] == whole


def test_a_long_table_is_printed_in_parts(monkeypatch, capsys):
    answer = ask(mined([[{f"item {n}": n} for n in range(1, 60)]], min_utility=1), Top(limit=50))
    show(answer, "table")
    whole = [line.split() for line in capsys.readouterr().out.splitlines()]

    monkeypatch.setattr(output, "TABLE_ROWS", 12)
    show(answer, "table")

    parts = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert len(parts) > len(whole) + 1
    assert [line for line in parts if line[:1] not in (["#"], ["Rows"])] == [
        line for line in whole if line[:1] not in (["#"], ["Rows"])
    ]


def test_a_question_without_a_layout_gets_a_column_for_each_field(capsys, monkeypatch):
    monkeypatch.delitem(LAYOUTS, "products")
    show(ask(mined([[{"tea": 1}, {"tea": 1, "bun": 1}]]), Products(limit=1)), "table")

    headings, row, more = capsys.readouterr().out.splitlines()[2:]
    assert headings.split() == ["items", "names", "groups", "support", "window_support"]
    assert row.split() == ["tea", "tea", "2", "2"]
    assert more.startswith("Rows 1 to 1 of 2")


def test_spmf_is_what_spmf_writes():
    snapshot = mined([[{"a": 1.25, "b c": 2}, {"a": 1.25, "b c": 2}, {"d": 1}]], min_support=2, min_utility=2)

    assert written(ask(snapshot, Top()), "spmf") == "a b_c #SUP: 2 #UTIL: 6.5\n"
    assert written(ask(snapshot, Listing(min_size=2)), "spmf") == "a b_c #SUP: 2\n"
    assert written(ask(snapshot, Rules(limit=1)), "spmf") == "b_c ==> a #SUP: 2 #CONF: 1\n"
    with pytest.raises(BadSetting, match="Choose table, json or csv"):
        ask(snapshot, Trends()).chunks("spmf")


@pytest.mark.parametrize(
    "question",
    [
        Top(),
        Top(min_size=9),
        Listing(set="frequent", all=True),
        Rules(),
        Trends(),
        History(item=("a",)),
        Support(item=("a",), baskets=True),
    ],
)
def test_json_csv_and_arrow_hold_the_same_rows(question):
    batches = [[{"a": 0.1, "b": 2}] * 40 + [{"c": 1}] * 5, [{"a": 0.2, "c": 3}] * 40]
    answer = ask(mined(batches, window=1, min_support=2), question)

    rows, table = answer.document()[answer.key], answer.arrow()
    head, *each = (json.loads(line, parse_float=Decimal) for line in written(answer, "jsonl").splitlines())
    assert (head["rows"], each) == (answer.key, rows)

    heading, *lines = csv.reader(io.StringIO(written(answer, "csv")))
    assert heading == table.column_names and len(lines) == len(rows) == len(table)
    assert bool(rows) != (question == Top(min_size=9))
    assert json.loads(table.schema.metadata[b"basketd"], parse_float=Decimal)["seq"] == 2
    for row, record, line in zip(rows, table.to_pylist(), lines, strict=True):
        for (name, value), cell in zip(row.items(), line, strict=True):
            assert (pytest.approx(float(value), rel=1e-5) if isinstance(record[name], float) else value) == record[name]
            if isinstance(value, int | Decimal) and not isinstance(value, bool):
                assert Decimal(cell) == value


def test_spmf_does_not_pair_historys_support_with_the_windows_utility():
    snapshot = mined([[{"a": 2}], [{"a": 3}]], window=1)

    assert b"".join(ask(snapshot, Support(item=("a",))).chunks("spmf")) == b"a #SUP: 2\n"
