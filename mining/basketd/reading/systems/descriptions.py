"""Loading the descriptions of shop systems."""

import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from basketd.errors import BadSetting
from basketd.settings.reading import ROLES, Reading, RowRule, parse_row_rule

ROW_MEANINGS = ("void", "refund", "discount", "other")
KEYS = ("name", "headers", "date-order", "minor-units", "columns", "rows")


@dataclass(frozen=True)
class System:
    """How one shop system writes its export. What it leaves unsaid is found by the general rules."""

    name: str
    headers: tuple[str, ...]  # a table that has all of these is this system's
    columns: dict[str, tuple[str, ...]]  # by role, as in --columns; the first that is there and not blank counts
    rows: dict[str, tuple[RowRule, ...]]  # by one of ROW_MEANINGS
    date_order: str | None  # of dates with slashes, where the file does not show it
    minor_units: bool  # money is in cents


def known_systems(own: Path | None) -> list[System]:
    """The user's own description, which is read again when it changes, and then those that come with basketd."""
    if own is None:
        return _shipped()
    try:
        state = own.stat()
        return [_load(own, version=(state.st_ino, state.st_ctime_ns, state.st_size)), *_shipped()]
    except OSError as error:
        raise BadSetting(f"--system {own} cannot be read: {error.strerror}. Check the path.") from None


@cache
def _shipped() -> list[System]:
    return [_load(path, version=None) for path in sorted(Path(__file__).parent.glob("*.toml"))]


@lru_cache(2)
def _load(path: Path, version: object) -> System:
    try:
        return _system(tomllib.loads(path.read_text("utf-8-sig")), default_name=path.stem)
    except ValueError as error:
        raise BadSetting(f"--system {path} cannot be used: {str(error).rstrip('.')}.") from None


def _system(document: dict[str, Any], default_name: str) -> System:
    _check_keys("the file", document, KEYS)
    columns = document.get("columns", {})
    rows = document.get("rows", {})
    _check_keys("[columns]", columns, [role for role in ROLES if role != "items"])
    _check_keys("[rows]", rows, ROW_MEANINGS)
    minor_units = document.get("minor-units", False)
    if not isinstance(minor_units, bool):
        raise ValueError("minor-units is true or false")
    if not document.get("headers"):
        raise ValueError('it needs the headers that its export is known by, like headers = ["Bon", "Ware"]')
    return System(
        name=str(document.get("name", default_name)),
        headers=_texts("headers", document["headers"]),
        columns={role: _texts(role, headers) for role, headers in columns.items()},
        rows={meaning: tuple(map(parse_row_rule, _texts(meaning, rules))) for meaning, rules in rows.items()},
        date_order=Reading.parse({"date_order": document.get("date-order")}).date_order,
        minor_units=minor_units,
    )


def _check_keys(place: str, table: object, allowed: Collection[str]) -> None:
    if not isinstance(table, dict):
        raise ValueError(f"{place} must be a section")
    for key in table.keys() - set(allowed):
        raise ValueError(f"{place} has no key {key!r}; its keys are {', '.join(allowed)}")


def _texts(key: str, value: object) -> tuple[str, ...]:
    texts = value if isinstance(value, list) else [value]
    if not all(isinstance(text, str) for text in texts):
        raise ValueError(f"{key} is a text in quotes, or a list of them")
    return tuple(map(str, texts))
