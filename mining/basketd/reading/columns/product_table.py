"""A table with a row for each product, as --products and --prices take it. docs/products.md describes its columns."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from basketd.numeric.arrays import Bools, Int64s
from basketd.reading.columns.field_names import FIELD_NAMES
from basketd.reading.columns.roles import candidates, is_unnamed, key_of
from basketd.reading.columns.values.dates import read_times
from basketd.reading.columns.values.ids import MISSING, id_column, label_column, without_thousands
from basketd.reading.columns.values.numbers import Decimals, read_numbers
from basketd.reading.context import ReadContext, listed, quoted
from basketd.reading.formats.cells import Column, normalised
from basketd.reading.formats.choosing import format_of, table_in
from basketd.reading.formats.files import InputFile
from basketd.reading.formats.tables import LoadedTable
from basketd.sales.baskets import NO_TIME
from basketd.sales.products import ById, ProductFile

MARGIN = r"(unit|net|gross)?(margin|profit)"
APPLIES_FROM = r"(price|margin|valid|effective|applies)?(from|since)(date)?|(start|effective|price)date"
OLD_CODES = r"(old|former|previous)(item|product)?(code|id|sku|number|barcode)s?|alias(es)?|replaces"
GROUP_WORDS = r"categor|group|gruppe|dep(artmen)?t|class|aisle|level|family|section"
FIGURE_OR_DATE = r"^[-+(]?\p{Sc}? ?[\d.,:/ -]*(T[\d:.]+)?(\p{Sc}|%|\))?$"


class Prices(NamedTuple):
    """A row for each price of each id, sorted by id and then by the time from which it applies."""

    ids: list[str]  # distinct
    owners: Int64s  # positions in `ids`
    starts: Int64s  # NO_TIME for a price that has always applied
    values: Decimals
    is_margin: bool


class ProductTable(NamedTuple):
    products: ProductFile
    prices: Prices | None


class _Roles(NamedTuple):
    """The headers that could have each role."""

    item: list[str]
    name: list[str]
    price: list[str]
    applies_from: list[str]
    old_codes: list[str]


def read_product_table(content: bytes, context: ReadContext, *, as_price_list: bool) -> ProductTable:
    """A price list must have prices, and its levels and old codes are not read. Raises BadInput."""

    def is_header(header: list[str], _: object) -> bool:
        roles = _roles_of(header, context, as_price_list)
        return bool(roles.item and (roles.price or not as_price_list))

    source = InputFile(content, context)
    table = table_in(source, format_of(source, None), is_header, FIELD_NAMES) if content else None
    roles = _roles_of(table.header if table else [], context, as_price_list)
    _check_roles(roles, context, as_price_list)
    assert table
    taken = [header for role in roles for header in role]
    others = [] if as_price_list else [each for each in table.header if each not in taken and not is_unnamed(each)]
    rows = table.read(context, taken + others)
    remedy = "Correct the price list, and deliver the sales again." if as_price_list else "Correct it."

    has_id = rows.columns[roles.item[0]].filled_rows()
    rows.keep &= has_id if as_price_list else np.any([each.filled_rows() for each in rows.columns.values()], axis=0)
    context.reject_malformed(rows.faults)
    item = id_column(rows, [rows.columns[roles.item[0]]])
    if not (as_price_list or item.matching(r"^\d{4,}$").any()):  # a spreadsheet that writes 1,007 leaves no such id
        item = without_thousands(item)
    figures = _read_figures(rows, roles) if roles.price else None
    context.settle(len(rows.lines), rows.texts_at, remedy)
    ids = _texts(item, rows)
    if not ids:
        raise context.error("it holds no products", "Add a row for each.")

    names = _by_id(rows, ids, rows.columns[roles.name[0]], strict=not as_price_list) if roles.name else {}
    ids_named: dict[str, list[str]] = {}
    for product, name in names.items():
        ids_named.setdefault(name, []).append(product)
    levels = filter(_is_level, (label_column([rows.columns[header]]) for header in others))
    lost_zeros = not as_price_list and not item.matching("^0.").any()
    old_codes = _old_codes(rows, ids, [rows.columns[header] for header in roles.old_codes])
    products = ProductFile(
        names=ById(names, may_have_lost_zeros=lost_zeros),
        ids_named=ids_named,
        groups={each.header: ById(_by_id(rows, ids, each), may_have_lost_zeros=lost_zeros) for each in levels},
        old_codes=ById(old_codes, may_have_lost_zeros=lost_zeros),
        may_have_lost_zeros=lost_zeros,
    )
    prices = figures and _prices(rows, item, figures)
    if as_price_list and not prices:
        raise context.error("it holds no prices", "Add a row for each item.")
    return ProductTable(products, prices)


def _roles_of(header: list[str], context: ReadContext, as_price_list: bool) -> _Roles:
    def matching(pattern: str) -> list[str]:
        return [each for each in header if re.fullmatch(pattern, key_of(each))]

    items = [each for each in header if each == context.reading.named.get("item")]
    if not items and (bare := matching("id|code")) and candidates("item", header) == candidates("name", header):
        items = bare  # beside an id, a column that is headed Product holds names
    items = items or candidates("item", header) or matching("id|code")
    names = candidates("name", [each for each in header if each not in items])[:1]
    if as_price_list:
        prices = candidates("price", header) + candidates("amount", header)
    else:
        prices = matching(MARGIN) or candidates("price", header)[:1]
    return _Roles(
        item=items or names,
        name=names if items else [],
        price=prices,
        applies_from=matching(APPLIES_FROM)[:1] if prices else [],
        old_codes=[] if as_price_list else matching(OLD_CODES),
    )


def _check_roles(roles: _Roles, context: ReadContext, as_price_list: bool) -> None:
    remedy = "Give it one column headed item, sku or product id, and others for names and groups."
    if as_price_list:
        remedy = "Give it one column headed item, one headed price or margin, and maybe one headed name."
    for headers, role in ((roles.price, "price"), (roles.item, "product's id")):
        if len(headers) > 1:
            raise context.error(f"{listed(headers)} could each be the {role}", remedy)
    if not roles.item or (as_price_list and not roles.price):
        raise context.error("its columns are not recognised", remedy)


def _texts(column: Column, rows: LoadedTable) -> list[str]:
    """Of the rows that are kept. Rows with the same text share one string."""
    values = normalised(column)
    texts = values.values.to_pylist()
    return [texts[code] for code in values.codes[rows.keep].tolist()]


def _is_level(column: Column) -> bool:
    """Figures and dates are no level, unless their header says that they number groups."""
    if not column.sizes().any():
        return False
    return bool(re.search(GROUP_WORDS, key_of(column.header))) or not column.matching(FIGURE_OR_DATE).all()


def _by_id(rows: LoadedTable, ids: list[str], column: Column, *, strict: bool = True) -> dict[str, str]:
    """A product with a row for each of its prices need give the text on only one."""
    found: dict[str, str] = {}
    for row, (item, text) in enumerate(zip(ids, _texts(column, rows), strict=True)):
        if text and found.setdefault(item, text) != text and strict:
            cause = f"{quoted(item)} has a second, different {column.header}: {listed([found[item], text])}"
            raise rows.context.error(cause, "Keep one.", int(rows.lines[rows.keep][row]))
    return found


def _old_codes(rows: LoadedTable, ids: list[str], columns: Iterable[Column]) -> dict[str, str]:
    """The product that each means. Where that has been replaced in turn, it is the last one."""
    successors: dict[str, str] = {}
    line_of: dict[str, int] = {}
    for column in columns:
        for item, cell, line in zip(ids, _texts(column, rows), rows.lines[rows.keep].tolist(), strict=True):
            for code in re.split(r"\s*[,;|\n]\s*", re.sub(r"^(\d+)\.0$", r"\1", cell)) if cell else ():
                if code in ("", item):
                    continue
                if successors.setdefault(code, item) != item:
                    cause = f"{quoted(code)} is an old code of both {quoted(successors[code])} and {quoted(item)}"
                    raise rows.context.error(cause, "Keep one.", line)
                line_of[code] = line
    for code in successors:
        chain = {code: None}
        while (last := successors[next(reversed(chain))]) in successors:
            if last in chain:
                cause = f"{listed(chain)} are old codes of each other"
                raise rows.context.error(cause, "Give the old codes only on the row of today's code.", line_of[code])
            chain[last] = None
        successors.update(dict.fromkeys(chain, last))
    return successors


class _Figures(NamedTuple):
    is_priced: Bools  # by row, like the next two
    starts: Int64s
    values: Decimals
    is_margin: bool


def _read_figures(rows: LoadedTable, roles: _Roles) -> _Figures:
    """Rows with a price or a date that cannot be read are rejected."""
    price = rows.columns[roles.price[0]]
    is_priced = rows.keep & ~price.matching(f"^(?:{MISSING}|)$")[price.codes]
    priced = LoadedTable(rows.context, rows.columns, rows.lines, rows.faults, is_priced)
    (values,) = read_numbers(priced, [price])
    starts = np.full(len(rows.lines), NO_TIME)
    for header in roles.applies_from:
        starts = read_times(priced, rows.columns[header])[rows.columns[header].codes]
    return _Figures(priced.keep, starts, values, is_margin=bool(re.fullmatch(MARGIN, key_of(price.header))))


def _prices(rows: LoadedTable, item: Column, figures: _Figures) -> Prices | None:
    chosen = np.flatnonzero(figures.is_priced)
    chosen = chosen[np.lexsort((figures.starts[chosen], item.codes[chosen]))]
    owners = item.codes[chosen].astype(np.int64)
    starts = figures.starts[chosen]
    values = figures.values._replace(codes=figures.values.codes[chosen])
    amounts = values.in_units(9)[values.codes]
    clashes = (owners[1:] == owners[:-1]) & (starts[1:] == starts[:-1]) & (amounts[1:] != amounts[:-1])
    if clashes.any():
        row = int(chosen[1:][clashes].min())
        remedy = "Keep one, or give each the date from which it applies, in a column headed from."
        raise rows.context.error(
            f"{quoted(item.text(row))} has a second, different price", remedy, int(rows.lines[row])
        )
    return Prices(item.values.to_pylist(), owners, starts, values, figures.is_margin) if len(chosen) else None
