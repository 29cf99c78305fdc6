"""Deliveries as plain values, and files made from rows."""

import csv
import io
from datetime import datetime, timedelta
from itertools import pairwise

import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter

from basketd.errors import BadInput
from basketd.reading import read
from basketd.sales.baskets import NO_TIME
from basketd.sales.money import to_decimal
from basketd.settings.reading import Reading


def delivered(content, name="day.csv", *, remembered=None, skip=0, content_type=None, **settings):
    content = content.encode() if isinstance(content, str) else content
    reading = Reading.parse(settings)
    return read(content, name, reading, layout=remembered, skip=skip, content_type=content_type)


def baskets_of(delivery):
    """A dict of utilities for each basket that sold something. It checks what the miners take for granted."""
    baskets = delivery.baskets
    sold = [True] * len(baskets.items) if baskets.quantities is None else baskets.quantities[:] > 0
    assert len(set(baskets.ids)) == len(baskets.ids)
    found = [
        {baskets.ids[baskets.items[n]]: to_decimal(int(baskets.utilities[n])) for n in range(start, end) if sold[n]}
        for start, end in pairwise(baskets.offsets)
    ]
    assert sum(map(len, found)) == sum(sold)
    return [basket for basket in found if basket]


def baskets(*content, **settings):
    return baskets_of(delivered(*content, **settings))


def times_of(delivery):
    moments = delivery.baskets.times.tolist()
    return [None if each == NO_TIME else str(datetime(1970, 1, 1) + timedelta(seconds=each)) for each in moments]


def names_of(delivery):
    votes = zip(delivery.names.votes, delivery.names.texts, strict=True)
    return {(delivery.baskets.ids[vote["item"]], text): vote["lines"] for vote, text in votes}


def refusal(*content, kind=BadInput, **settings):
    with pytest.raises(kind) as caught:
        delivered(*content, **settings)
    return str(caught.value)


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def as_parquet(table):
    sink = pa.BufferOutputStream()
    pyarrow.parquet.write_table(table, sink)
    return sink.getvalue().to_pybytes()


def as_workbook(**sheets):
    file = io.BytesIO()
    options = {"in_memory": True, "default_date_format": "yyyy-mm-dd hh:mm", "strings_to_formulas": False}
    with xlsxwriter.Workbook(file, options) as book:
        book.set_properties({"created": datetime(2024, 1, 1)})  # so that its bytes do not follow the clock
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return file.getvalue()
