"""Numbers as people write them, read exactly."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple
from unicodedata import category

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketd.numeric.arrays import Array, Bools, Int64s
from basketd.reading.context import listed
from basketd.reading.formats import scanning
from basketd.reading.formats.cells import Column, buffers_of, flags
from basketd.reading.formats.tables import LoadedTable
from basketd.reading.questions import Ambiguity

CODES = "EUR|USD|GBP|CHF|CAD|AUD|NZD|JPY|CNY|INR|SEK|NOK|DKK|PLN|CZK|HUF|RON|BRL|MXN|ZAR|TRY|SGD|HKD|AED|IDR"
CURRENCY = rf"[A-Z]{{0,2}}\p{{Sc}}|{CODES}|[kK]r\.?|zł|Kč|Ft|S?Fr\.?|Rs\.?|Rp|RM|lei|円|元"
MEASURE = r"(?i:kg|lbs?|l|m|pcs?|ea|stk)\.?"
SIGNS = "[-−–+() ]*"
# A figure with what people put around it. Its sign, or the brackets that mean one, may stand in any of four places.
WRITTEN_FIGURE = (
    rf"^'?(?P<first>{SIGNS})(?P<before>{CURRENCY})?(?P<leading>{SIGNS})"
    rf"(?P<digits>[.,]?\d(?:[\d.,'’ ]*\d)?[.,]?(?:[eE][-+]?\d+)?)"
    rf"(?P<trailing>{SIGNS})(?:(?P<after>{CURRENCY})|{MEASURE})?(?P<last>{SIGNS})$"
)
MARKS = {"point": ".", "comma": ","}


class Decimals(NamedTuple):
    """Row `r` holds mantissas[codes[r]] × 10^exponents[codes[r]]."""

    mantissas: Int64s
    exponents: Int64s
    codes: Array

    @classmethod
    def of_units(cls, units: Int64s, places: int, codes: Array) -> "Decimals":
        """From distinct values in units of 10^-places."""
        return cls(units, np.full(len(units), -places), codes)

    def at(self, rows: Array) -> tuple[Int64s, Int64s]:
        codes = self.codes[rows].astype(np.intp)
        return self.mantissas[codes], self.exponents[codes]

    def in_units(self, places: int) -> Int64s:
        """Each distinct value in units of 10^-places."""
        units = self.mantissas.copy()
        scanning.shift_all(units, self.exponents + places)
        return units


def product(left: tuple[Int64s, Int64s], right: tuple[Int64s, Int64s], places: int) -> Int64s:
    """Products in units of 10^-places, rounded once, half to even."""
    left_mantissas, left_exponents = left
    right_mantissas, right_exponents = right
    units = left_mantissas * right_mantissas
    exponents = left_exponents + right_exponents + places
    may_have_wrapped = np.abs(left_mantissas.astype(float) * right_mantissas) >= scanning.LARGEST_MANTISSA
    for n in np.flatnonzero(may_have_wrapped).tolist():
        exact = round(int(left_mantissas[n]) * int(right_mantissas[n]) * Fraction(10) ** int(exponents[n]))
        units[n] = max(-scanning.LARGEST_MANTISSA, min(exact, scanning.LARGEST_MANTISSA))
        exponents[n] = 0
    scanning.shift_all(units, exponents)
    return units


def plain_decimals(texts: pa.Array) -> tuple[Int64s, Int64s]:
    """The mantissas and exponents of texts like `-2.5`. The exponent of any other text is NOT_A_NUMBER."""
    data, offsets = buffers_of(texts)
    mantissas = np.empty(len(texts), np.int64)
    exponents = np.empty(len(texts), np.int64)
    # A copy is always writable, so that the kernel is compiled for one signature.
    scanning.read_decimals(data.copy(), offsets.copy(), mantissas, exponents)
    return mantissas, exponents


class Spelling(NamedTuple):
    """A column's values that depend on the decimal mark, or are more than digits."""

    column: Column
    codes: Array
    digits: pa.Array
    negative: Bools
    fits: dict[str, Bools]  # by decimal mark
    marked: Bools  # it holds a point or a comma
    currencies: set[str]


def read_numbers(rows: LoadedTable, columns: Sequence[Column]) -> list[Decimals]:
    """Read columns that share a decimal mark. A row with anything else in one of them is rejected."""
    context = rows.context
    commas_part_cells = context.layout.get("delimiter") == "comma"
    numbers = [Decimals(*plain_decimals(column.values), column.codes) for column in columns]
    unread = [_unread(rows, column, each) for column, each in zip(columns, numbers, strict=True)]
    expected = context.decided("decimal_mark") or ("point" if commas_part_cells else None)
    mark = None
    if expected != "point" or any(each.any() for each in unread):
        doubtful = [
            bad if column.typed or column.has_only_digits() else column.used(rows.keep)
            for column, bad in zip(columns, unread, strict=True)
        ]
        spellings = [_spelling(column, np.flatnonzero(each)) for column, each in zip(columns, doubtful, strict=True)]
        mark = _decimal_mark(rows, spellings, commas_part_cells)
        for spelling, each in zip(spellings, numbers, strict=True):
            _read_spelled(spelling, mark or "point", each)
        _refuse_two_currencies(rows, spellings)
    for column, each in zip(columns, numbers, strict=True):
        unsound = each.exponents == scanning.NOT_A_NUMBER
        rows.reject(column, unsound, "is not a number" + (f" with a decimal {mark}" if mark else ""))
        each.exponents[unsound] = 0
    return numbers


def _unread(rows: LoadedTable, column: Column, numbers: Decimals) -> Bools:
    """Which values are more than plain decimals, and stand on a kept row."""
    unread: Bools = numbers.exponents == scanning.NOT_A_NUMBER
    return unread & column.used(rows.keep) if unread.any() else unread


def _refuse_two_currencies(rows: LoadedTable, spellings: list[Spelling]) -> None:
    signs = {currency[-1] for each in spellings for currency in each.currencies if category(currency[-1]) == "Sc"}
    if len(signs) > 1:
        raise rows.context.error(f"it mixes currencies, {listed(sorted(signs))}", "Export it in one currency.")


def _digits_pattern(mark: str) -> str:
    """The pattern of digits with this decimal mark, and maybe with groups of three, or of two as in India."""
    group = "[,'’ ]" if mark == "." else "[.'’ ]"
    return rf"^(?:[1-9]\d{{0,2}}(?:(?:{group}\d\d)*|(?:{group}\d{{3}})*){group}\d{{3}}|\d*)(?:[{mark}]\d*)?(?:[eE].*)?$"


def _spelling(column: Column, codes: Array) -> Spelling:
    texts = pc.utf8_normalize(column.values.take(codes), "NFKC")  # fixed spaces and wide digits become plain ones
    matched = pc.extract_regex(texts, WRITTEN_FIGURE)
    parts = {field.name: part.fill_null("") for field, part in zip(matched.type, matched.flatten(), strict=True)}
    digits = parts["digits"]
    signs = pc.binary_join_element_wise(parts["first"], parts["leading"], "0", parts["trailing"], parts["last"], "")
    signs = pc.replace_substring(signs, " ", "")  # like `-0`, `0-` or `(0)`
    negative = flags(pc.match_substring_regex(signs, r"^(?:[-−–]0|0[-−]|\(0\))$"))
    sound = (negative | flags(pc.is_in(signs, pa.array(["0", "+0"])))) & flags(pc.not_equal(digits, ""))
    fits = {
        name: sound & flags(pc.match_substring_regex(digits, _digits_pattern(mark))) for name, mark in MARKS.items()
    }
    currencies = {*parts["before"].unique().to_pylist(), *parts["after"].unique().to_pylist()} - {""}
    marked = flags(pc.match_substring_regex(digits, "[.,]"))
    return Spelling(column, codes, digits, negative=negative, fits=fits, marked=marked, currencies=currencies)


def _decimal_mark(rows: LoadedTable, spellings: list[Spelling], commas_part_cells: bool) -> str | None:
    """The mark that the setting, the file or the stream decides. None if no value holds one."""
    context = rows.context
    if context.reading.decimal_mark:
        return context.reading.decimal_mark
    proofs = {
        mark: sum(np.count_nonzero(each.fits[mark] & ~each.fits[other]) for each in spellings)
        for mark, other in (("point", "comma"), ("comma", "point"))
    }
    shown = max(proofs, key=proofs.__getitem__) if any(proofs.values()) else None
    remembered = context.remembered.get("decimal_mark")
    if shown and not remembered:
        context.layout["decimal_mark"] = shown
        return shown
    if remembered and shown in (None, remembered):
        return remembered
    for each in spellings:
        both_ways = each.fits["point"] & each.fits["comma"] & each.marked
        if commas_part_cells and shown != "comma":  # such a file writes 1.234 for a fraction; "1,234" is still open
            both_ways &= flags(pc.match_substring(each.digits, ","))
        if both_ways.any():
            value, line = rows.first_with(each.column, each.codes[both_ways])
            clash = f", as the file has a decimal {shown} but {context.source_of('decimal_mark')}" if shown else ""
            remedy = "Set --decimal-mark point or --decimal-mark comma."
            likeliest = {"decimal_mark": shown or ("point" if commas_part_cells else "comma")}
            raise Ambiguity(context, f"{value} can be read two ways{clash}", remedy, line, settings=likeliest)
    return shown


def _read_spelled(spelling: Spelling, mark: str, numbers: Decimals) -> None:
    """Read the spelled values with this decimal mark, into `numbers`."""
    digits = pc.replace_substring_regex(spelling.digits, rf"[^-+\deE{MARKS[mark]}]", "")
    mantissas, exponents = plain_decimals(pc.replace_substring(digits, ",", "."))
    numbers.mantissas[spelling.codes] = np.where(spelling.negative, -mantissas, mantissas)
    numbers.exponents[spelling.codes] = np.where(spelling.fits[mark], exponents, scanning.NOT_A_NUMBER)
