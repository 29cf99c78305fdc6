"""From what a person typed to an item's code."""

import difflib
import shlex
import unicodedata
from collections.abc import Iterable

import numpy as np

from basketd.dataset.catalog import Catalog
from basketd.errors import BadSetting
from basketd.numeric.arrays import Int32s
from basketd.output.text import first_few

SHOWN = 5


def normalised(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def codes_of(catalog: Catalog, typed: Iterable[str]) -> Int32s:
    """Distinct codes, in the order of their ids."""
    return np.array(sorted({code_of(catalog, text) for text in typed}, key=catalog.entries.ids.__getitem__), np.int32)


def counted_codes(catalog: Catalog, typed: Iterable[str], example: str) -> Int32s:
    """The same for an itemset whose figures are wanted: it has items, and none is excluded."""
    codes = codes_of(catalog, typed)
    if not len(codes):
        raise BadSetting(f"Name an item, by id or name: basketd {example}")
    if len(excluded := codes[catalog.excluded[codes]]):
        raise BadSetting(f"{label(catalog, excluded[0])} is left out by --exclude. Take it off that list, and reload.")
    return codes


def code_of(catalog: Catalog, typed: str) -> int:
    if (code := code_if_known(catalog, typed)) is not None:
        return code
    text = normalised(typed)
    similar = ", ".join(label(catalog, code) for code in _similar(catalog, _names(catalog), text.casefold()))
    advice = f"Did you mean {similar}?" if similar else "`basketd itemsets --max-size 1` lists the commonest."
    raise BadSetting(f'No item has the id or name "{text}". {advice}')


def code_if_known(catalog: Catalog, typed: str) -> int | None:
    """An id comes first, then a display name, then either in another letter case. A shared name is refused."""
    text = normalised(typed)
    if (known := catalog.code(text)) is not None:
        return known
    with_id = text.removesuffix(")").rpartition(" (")[2]
    if (known := catalog.code(with_id)) is not None and catalog.name(known) == text:
        return known
    folded = text.casefold()
    found = {code for code in catalog.maybe_named(text) if catalog.plain_name(code) == text} or {
        code for code, name in _names(catalog).items() if folded in (name.casefold(), catalog.ids[code].casefold())
    }
    if len(found) > 1:
        ids = first_few(sorted(catalog.ids_of(found)), SHOWN)
        raise BadSetting(
            f'"{text}" is the name of {len(found):,} items: {ids}. Give one of their ids, or ask about a group '
            f"with --level. `basketd products --match {shlex.quote(text)}` lists them."
        )
    return next(iter(found), None)


def _names(catalog: Catalog) -> dict[int, str]:
    return {code: catalog.shown_name(code) for code, item in enumerate(catalog.ids) if item}


def label(catalog: Catalog, code: int) -> str:
    item = catalog.ids[code]
    name = catalog.shown_name(code)
    return f'"{item}"' if name == item else f'"{name}" ({item})'


def _similar(catalog: Catalog, names: dict[int, str], folded: str) -> list[int]:
    spellings = {text.casefold(): code for code, name in names.items() for text in (catalog.ids[code], name)}
    holding = sorted((text for text in spellings if folded in text), key=lambda text: (len(text), text))
    if len(holding) < SHOWN:
        # difflib is slow, and a typo leaves the beginning or the end as it was.
        near = [text for text in spellings if text[:1] == folded[:1] or text[-2:] == folded[-2:]]
        holding += difflib.get_close_matches(folded, near[:20_000], SHOWN, cutoff=0.7)
    return list(dict.fromkeys(spellings[text] for text in holding))[:SHOWN]
