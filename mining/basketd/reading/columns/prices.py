"""--prices: what each item sells for or earns, and its name. The papers call it the external utility."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketd.errors import BadInput
from basketd.numeric.arrays import Bools
from basketd.reading.columns.field_names import FIELD_NAMES
from basketd.reading.columns.numbers import Decimals, read_numbers
from basketd.reading.columns.roles import candidates
from basketd.reading.columns.sale_lines import Lines
from basketd.reading.context import ReadContext, listed, quoted
from basketd.reading.formats.cells import Column, joined, normalised
from basketd.reading.formats.choosing import format_of, table_in
from basketd.reading.formats.files import InputFile
from basketd.settings.reading import Reading


class PriceList(NamedTuple):
    ids: pa.Array
    prices: Decimals  # a row for each id, like `names`
    names: pa.Array


def with_prices(context: ReadContext, lines: Lines, keep: Bools, path: Path) -> Lines:
    """The lines at the list's prices. One whose item has none is a bad row."""
    try:
        state = path.stat()
        version = state.st_ino, state.st_ctime_ns, state.st_size
        known = _price_list(path, version, context.reading.decimal_mark, context.reading.encoding)
    except OSError as error:
        raise context.error(f"the price list {path} cannot be opened: {error.strerror}", "Correct --prices.") from None
    except BadInput as error:
        raise BadInput(f"{context.name} cannot be priced. {error}") from None
    item = lines.item
    places = pc.index_in(item.values, known.ids).fill_null(-1).to_numpy()
    missing = (places < 0) & item.used(keep) & (item.sizes() > 0)
    if missing.any():
        rows, unpriced = np.flatnonzero(missing[item.codes] & keep), item.values.filter(pa.array(missing)).to_pylist()
        others = f" (of {len(unpriced):,} such items: {listed(unpriced, 5)})" if len(unpriced) > 1 else ""
        context.reject(
            lines.numbers[rows], lambda n: f"{quoted(item.text(rows[n]))} has no price in {path.name}{others}"
        )
        context.note(f"Items with no price in {path.name}: {listed(unpriced)}.")
    name = Column("name", known.names.take(places.clip(0)), item.codes)
    if lines.name:  # the till's own names serve for items that the list leaves unnamed
        codes = np.where(
            (name.sizes() > 0)[item.codes], item.codes, lines.name.codes.astype(np.int32) + len(name.values)
        )
        name = Column("name", pa.concat_arrays([name.values, lines.name.values]), codes)
    return replace(lines, price=Decimals(*known.prices.at(places.clip(0)), item.codes), amount=None, name=name)


@lru_cache(2)
def _price_list(path: Path, _version: object, decimal_mark: str | None, encoding: str | None) -> PriceList:
    context = ReadContext(path.name, Reading.parse({"decimal_mark": decimal_mark, "encoding": encoding}))
    source = InputFile(path.read_bytes(), context)
    table = table_in(source, format_of(source, None), lambda header, _: all(_price_roles(header)[:2]), FIELD_NAMES)
    items, prices, names = _price_roles(table.header if table else [])
    if table is None or len(items) != 1 or len(prices) != 1:
        cause = f"{listed(prices)} could each be the price" if len(prices) > 1 else "its columns are not recognised"
        raise context.error(
            cause, "Give it one column headed item, one headed price or margin, and maybe one headed name."
        )
    rows = table.read(context, items + prices + names)
    item, price = normalised(rows.columns[items[0]]), rows.columns[prices[0]]
    rows.keep &= (item.sizes() > 0)[item.codes] & (price.sizes() > 0)[price.codes]
    context.reject(np.array([line for line, _ in rows.faults]), lambda n: rows.faults[n][1])
    (numbers,) = read_numbers(rows, [price], commas_part_cells=context.layout.get("delimiter") == "comma")
    context.settle(len(rows.lines), rows.texts_at, "Correct the price list, and deliver the sales again.")
    kept = np.flatnonzero(rows.keep)
    if not len(kept):
        raise context.error("it holds no prices", "Add a row for each item.")
    _, firsts, groups = np.unique(item.codes[kept], return_index=True, return_inverse=True)
    values = numbers.in_units(9)[numbers.codes[kept]]
    for row in kept[values != values[firsts][groups]][:1]:
        raise context.error(f"{quoted(item.text(row))} has a second, different price", "Keep one.", rows.lines[row])
    kept = kept[firsts]
    name = normalised(joined([rows.columns[header] for header in names], " ")) if names else None
    texts = name.values.take(name.codes[kept]) if name else pa.repeat("", len(kept))
    return PriceList(item.values.take(item.codes[kept]), numbers._replace(codes=numbers.codes[kept]), texts)


def _price_roles(header: list[str]) -> tuple[list[str], list[str], list[str]]:
    items = candidates("item", header) or [each for each in header if each.lower() in ("id", "code")]
    names = candidates("name", [each for each in header if each not in items])[:1]
    prices = candidates("price", header) + candidates("amount", header)
    return (items, prices, names) if items else (names, prices, [])
