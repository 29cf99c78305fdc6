"""The form that every table takes, whatever its format: for each column, its distinct texts and a small code a row.

A large export has few distinct dates, prices and items. Keeping only codes lets it fit in memory, so that each text is
interpreted once, and with the whole file as evidence.
"""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketd.numeric.arrays import Array, Bools, Int32s
from basketd.numeric.heap import release_free_memory
from basketd.numeric.stretches import slices
from basketd.reading.formats.numbering import distinct_numbers, holds_numbers

INVISIBLE = " \t\n\r\v\f\xa0\u2007\u2009\u202f\u3000\u200b\u200e\u200f\ufeff"
EXACT_FLOAT = 2**53
NEEDLESS_ZEROS = r"^(-?\d+)\.0+$|(\.\d*[1-9])0+$|^(0)E-\d+$"  # as in 7.000, 2.50 and 0E-10; a group has what stays
UUID_BYTES = 16
RELEASED_ROWS = 1_000_000
HASHED_VALUES = 1 << 20  # past this, Arrow's hash table takes 160 MiB


@dataclass(frozen=True)
class Column:
    """A column of texts. Row `r` holds `values[codes[r]]`, so a test or a conversion is done once for each value."""

    header: str
    values: pa.Array  # strings, never null; but see `encode_block`
    codes: Array  # for each row, a position in `values`
    typed: bool = False  # the format held real numbers, so a point in them is a decimal point

    def text(self, row: int) -> str:
        return str(self.values[int(self.codes[row])])

    def matching(self, pattern: str) -> Bools:
        """Which values match, whatever their case."""
        return flags(pc.match_substring_regex(self.values, "(?i)" + pattern))

    def matching_words(self, pattern: str) -> Bools:
        """As `matching`, for a pattern that digits alone never match. Most ids are digits, and are spared it."""
        return np.zeros(len(self.values), bool) if self.has_only_digits() else self.matching(pattern)

    def has_only_digits(self) -> bool:
        data = buffers_of(self.values)[0]
        return bool(len(data) and data.min() >= ord("0") and data.max() <= ord("9"))

    def sizes(self) -> Array:
        """The bytes in each value."""
        return np.diff(buffers_of(self.values)[1])

    def filled_rows(self) -> Bools:
        """Which rows are not blank."""
        return (self.sizes() > 0)[self.codes]

    def rows_with(self, chosen: Bools) -> Array:
        """The rows that hold one of the chosen values."""
        return np.flatnonzero(chosen[self.codes]) if chosen.any() else np.zeros(0, np.int64)

    def used(self, keep: Bools) -> Bools:
        """Which values stand on a kept row."""
        used = np.zeros(len(self.values), bool)
        used[self.codes if keep.all() else self.codes[keep]] = True
        return used

    def take(self, rows: Array | slice) -> "Column":
        return replace(self, codes=self.codes[rows])


def release_memory(rows: float = math.inf) -> None:
    """Have the allocators give back what was freed, unless the table at hand has too few rows for that to matter."""
    if rows > RELEASED_ROWS:
        pa.default_memory_pool().release_unused()
        release_free_memory()


def flags(booleans: pa.Array) -> Bools:
    """Arrow's booleans as NumPy's."""
    return np.asarray(booleans.to_numpy(zero_copy_only=False))


def buffers_of(strings: pa.Array) -> tuple[Array, Int32s]:
    """The bytes of the strings, and where each starts."""
    _, offsets, data = strings.buffers()
    return np.frombuffer(data or b"", np.uint8), np.frombuffer(offsets, np.int32, len(strings) + 1, 4 * strings.offset)


def encode(header: str, cells: pa.Array | pa.ChunkedArray, typed: bool = False) -> Column:
    """A column of any plain Arrow type, spelled as a CSV file would have it."""
    cells = without_views(cells)
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    if not pa.types.is_dictionary(cells.type):
        cells = _hashable(cells).dictionary_encode()
    elif len(cells.dictionary) > len(cells) // 4:  # each block of a Parquet file brings the values of those before too
        used = cells.indices.dictionary_encode()
        cells = pa.DictionaryArray.from_arrays(used.indices, cells.dictionary.take(used.dictionary))
    values = texts_of(cells.dictionary)
    codes = cells.indices
    if codes.null_count:
        codes = codes.cast(pa.int32()).fill_null(len(values))
        values = pa.concat_arrays([values, pa.array([""])])
    typed = typed or pa.types.is_floating(cells.dictionary.type) or pa.types.is_decimal(cells.dictionary.type)
    return Column(header, values, codes.to_numpy().astype(_code_type(len(values))), typed)


def encode_block(header: str, cells: pa.ChunkedArray | pa.Array) -> Column:
    """As `encode`, but whole numbers and times stay so. `unified` spells them, once for all the blocks."""
    whole = cells
    if isinstance(cells, pa.ChunkedArray):
        whole = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    if not holds_numbers(whole):
        return encode(header, whole)
    values, codes = distinct_numbers(whole)
    has_fractions = pa.types.is_floating(values.type)
    values = texts_of(values) if has_fractions else _in_seconds(values)
    return Column(header, values, codes.astype(_code_type(len(values))), typed=has_fractions)


def without_views(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Polars holds texts as views, also in its categories. Arrow can neither `take` nor `filter` those."""
    is_coded = pa.types.is_dictionary(cells.type)
    if (cells.type.value_type if is_coded else cells.type) not in (pa.string_view(), pa.binary_view()):
        return cells
    return cells.cast(pa.dictionary(cells.type.index_type, pa.string()) if is_coded else pa.large_string())


def _hashable(cells: pa.Array) -> pa.Array:
    if cells.type == pa.uuid():
        return cells.storage
    return cells.cast(pa.string()) if pa.types.is_null(cells.type) else cells


def is_missing(value: object) -> bool:
    """None, NaN, and pandas' NaT and NA. The last is not even unequal to itself."""
    return value is None or type(value).__name__ == "NAType" or (not isinstance(value, np.ndarray) and value != value)


def spelled(value: object) -> str:
    """One of Python's values as a CSV file would have it. A whole number has no fraction, whatever its type."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if type(value) is int:
        return str(value)
    if isinstance(value, float) and math.isfinite(value):
        return str(int(value)) if value.is_integer() and abs(value) < EXACT_FLOAT else repr(float(value))
    if isinstance(value, list | tuple | set | dict) or is_missing(value):
        return ""
    if isinstance(value, Decimal):
        return re.sub(NEEDLESS_ZEROS, r"\1\2\3", str(value))
    return str(value).lower() if isinstance(value, bool) else str(getattr(value, "value", value))


def texts_of(values: pa.Array) -> pa.Array:
    """The same for Arrow's values."""
    kind = values.type
    if kind == pa.string() and not values.null_count:
        return values
    if pa.types.is_floating(kind):
        numbers = values.to_numpy(zero_copy_only=False)
        whole = (np.abs(numbers) < EXACT_FLOAT) & (numbers == np.floor(numbers))
        integers = pa.array(np.where(whole, numbers, 0).astype(np.int64), mask=np.isnan(numbers))
        values = pc.if_else(whole | np.isnan(numbers), integers.cast(pa.string()), values.cast(pa.string()))
    elif pa.types.is_decimal(kind):
        values = pc.replace_substring_regex(values.cast(pa.string()), NEEDLESS_ZEROS, r"\1\2\3")
    elif pa.types.is_timestamp(kind):
        values = _in_seconds(values)
    elif kind in (pa.binary(UUID_BYTES), pa.uuid()):
        values = _uuid_texts(_hashable(values))
    if values.type != pa.string():
        values = values.cast(pa.string())
    return values.fill_null("") if values.null_count else values


def _in_seconds(values: pa.Array) -> pa.Array:
    """Times lose their fractions of a second. Other values stay as they are."""
    if not pa.types.is_timestamp(values.type):
        return values
    return values.cast(pa.timestamp("s", values.type.tz and "UTC"), safe=False)


def _uuid_texts(uuids: pa.Array) -> pa.Array:
    start = uuids.offset * UUID_BYTES
    digits = bytes(uuids.buffers()[1] or b"")[start : start + len(uuids) * UUID_BYTES].hex().encode()
    dashed = np.insert(np.frombuffer(digits, np.uint8).reshape(-1, 2 * UUID_BYTES), [8, 12, 16, 20], ord("-"), axis=1)
    return pa.array(np.ascontiguousarray(dashed).view("S36").ravel(), pa.binary(), mask=flags(uuids.is_null()))


def _code_type(count: int) -> type:
    return np.uint8 if count <= 2**8 else np.uint16 if count <= 2**16 else np.int32


def distinct(values: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, Array]:
    """The distinct values in order of appearance, and each value's position among them."""
    encoded = values.dictionary_encode()
    chunks = encoded.chunks if isinstance(encoded, pa.ChunkedArray) else [encoded]  # they share one dictionary
    texts = chunks[0].dictionary if chunks else pa.array([], values.type)
    positions = [np.zeros(0, np.int32), *(chunk.indices.to_numpy() for chunk in chunks)]
    return texts, np.concatenate(positions, dtype=_code_type(len(texts)), casting="unsafe")


def distinct_pairs(left: Array, right: Array, right_values: int) -> tuple[Array, Array, Array]:
    """Of two columns of codes: each distinct pair's left code and its right code, and each row's pair."""
    pairs, codes = distinct(pa.array(left.astype(np.int64) * right_values + right))
    first, second = np.divmod(pairs.to_numpy(), max(1, right_values))
    return first, second, codes


def _distinct_by_rank(values: pa.ChunkedArray) -> tuple[pa.Array, Array]:
    """As `distinct`. Where hardly any value recurs, sorting takes a third of the memory of a hash table."""
    whole = values.combine_chunks()
    ranks = pc.rank(whole, tiebreaker="dense").to_numpy().view(np.int64)
    firsts = np.full(int(ranks.max()) + 1, len(whole), np.int32)
    places = np.arange(len(whole), dtype=np.int32)
    np.minimum.at(firsts, ranks, places)
    firsts = firsts[ranks]  # for each value, where it first appears
    is_first = firsts == places
    return whole.filter(pa.array(is_first)), (np.cumsum(is_first, dtype=np.int32) - 1)[firsts]


def unified(columns: Sequence[Column], trim: bool = False) -> Column:
    """The columns end to end, with distinct values."""
    values, recoded = _distinct_texts([column.values for column in columns], trim)
    codes = np.empty(sum(len(column.codes) for column in columns), recoded.dtype)
    row = 0
    first_value = 0
    for column in columns:
        codes[row : row + len(column.codes)] = recoded[first_value:].take(column.codes)
        row += len(column.codes)
        first_value += len(column.values)
    return Column(columns[0].header, values, codes, any(column.typed for column in columns))


def _distinct_texts(parts: list[pa.Array], trim: bool) -> tuple[pa.Array, Array]:
    """As `distinct`, for the parts end to end. Numbers of one type are compared before they are spelled."""
    if holds_numbers(parts[0]) and all(part.type == parts[0].type for part in parts):
        numbers, positions = distinct_numbers(pa.concat_arrays(parts))
        return texts_of(numbers), positions.astype(_code_type(len(numbers)))
    parts = [texts_of(part) for part in parts]
    texts = pa.chunked_array(parts, pa.string())
    are_ids = len(texts) > HASHED_VALUES and not pc.any(pc.is_in(parts[-1], parts[0])).as_py()
    return (_distinct_by_rank if are_ids else distinct)(pc.utf8_trim(texts, INVISIBLE) if trim else texts)


def scattered(rows: int, *pieces: tuple[Array | list[int], Column]) -> Column:
    """One column from pieces that each fill the given rows. The other rows are blank."""
    columns = [column for _, column in pieces]
    values = pa.concat_arrays([pa.array([""]), *(column.values for column in columns)])
    codes: Array = np.zeros(rows, _code_type(len(values)))
    first_code = 1
    for places, column in pieces:
        codes[places] = column.codes.astype(np.int32) + first_code
        first_code += len(column.values)
    return Column(columns[0].header, values, codes, any(column.typed for column in columns))


def rewritten(column: Column, values: pa.Array) -> Column:
    """The column with its values replaced one for one. Those that become equal are merged."""
    values, recoded = distinct(values)
    return replace(column, values=values, codes=recoded[column.codes])


def with_text(column: Column, text: str, rows: Array) -> Column:
    """The column with this text in the given rows."""
    if not len(rows):
        return column
    codes = column.codes.astype(np.int32)
    codes[rows] = len(column.values)
    return replace(column, values=pa.concat_arrays([column.values, pa.array([text])]), codes=codes)


def normalised(column: Column) -> Column:
    """Ids and names in NFC, without the ="007" in which spreadsheets are told to keep zeros."""
    values = column.values
    data, _ = buffers_of(values)
    if (data == ord("=")).any():
        values = pc.replace_substring_regex(values, '^="(.*)"$', r"\1")
    if data.max(initial=0) > 0x7F:
        values = pa.array([unicodedata.normalize("NFC", text) for text in values.to_pylist()], pa.string())
    return column if values is column.values else rewritten(column, values)


def joined(columns: Sequence[Column], mark: str) -> Column:
    """`A+B`: the columns' texts side by side. It is blank where all of them are."""
    left, *others = columns
    for right in others:
        left = unified([_pairs(left.take(some), right.take(some), mark) for some in slices(len(left.codes))])
    return left


def _pairs(left: Column, right: Column, mark: str) -> Column:
    first, second, codes = distinct_pairs(left.codes, right.codes, len(right.values))
    texts = pc.binary_join_element_wise(left.values.take(first), right.values.take(second), mark)
    texts = pc.if_else(pc.equal(texts, mark), "", pc.utf8_trim(texts, " "))
    return Column(f"{left.header}+{right.header}", texts, codes)
