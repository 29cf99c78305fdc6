"""Single values as text. Clients import this too, so it uses no NumPy."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cache
from itertools import islice
from types import NoneType
from typing import Any

from basketd.output.inert import inert

BROKE_OFF = {"json": '"error":', "jsonl": '{"error":', "csv": "#error: ", "spmf": "#error: "}
"""How the last line of an answer begins, in each format, when its budget ran out after streaming had begun."""


class Written(str):
    """Text that is JSON already."""


_FORMULA_START = re.compile(r"(^|;)(?=\s*[=+\-@])")  # where lists are separated by semicolons, one starts a new cell
_quoted = json.encoder.encode_basestring_ascii


def dumps(value: object) -> str:
    """JSON in which a Decimal is a number, written exactly. It is ASCII, so it is safe on a terminal.

    >>> print(dumps({"tea": [Decimal("1.10"), 2, 0.5, True, None, "é"], "rows": Written("[]")}))
    {"tea":[1.10,2,0.5,true,null,"\\u00e9"],"rows":[]}
    """
    return _writer_of(type(value))(value)


def _find_writer(kind: type) -> Callable[[Any], str]:
    writers: dict[Any, Callable[[Any], str]] = {
        Written: str,
        str: _quoted,
        bool: {False: "false", True: "true"}.__getitem__,
        int: int.__repr__,
        Decimal: str,
        NoneType: {None: "null"}.__getitem__,
        Mapping: _as_object,
        list | tuple: _as_array,
    }
    return next((write for base, write in writers.items() if issubclass(kind, base)), json.dumps)


_writer_of: Callable[[type], Callable[[Any], str]] = cache(_find_writer)


def _as_object(values: Mapping[str, object]) -> str:
    return "{" + ",".join([f"{_quoted(key)}:{_writer_of(type(each))(each)}" for key, each in values.items()]) + "}"


def _as_array(values: Iterable[object]) -> str:
    return "[" + ",".join([_writer_of(type(each))(each) for each in values]) + "]"


def reason_for_breaking_off(last_line: str, format: str) -> str | None:
    """What an answer's last line says, if the answer is not complete."""
    if not last_line.startswith(BROKE_OFF[format]):
        return None
    reason = last_line.removeprefix(BROKE_OFF[format])
    return json.loads(reason.removesuffix("}")) if format in ("json", "jsonl") else reason


def date_of(seconds: int) -> str:
    """A time on the shop's wall clock, in ISO form."""
    return (datetime(1970, 1, 1) + timedelta(seconds=int(seconds))).isoformat()


def instant_of(seconds: float) -> str:
    """A reading of this machine's clock, in ISO form and UTC."""
    return datetime.fromtimestamp(int(seconds), UTC).isoformat()


def safe_cell(text: str) -> str:
    """Text that a spreadsheet will not run as a formula, nor a terminal as a command."""
    return _FORMULA_START.sub(r"\1'", inert(text))


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def first_few(texts: Collection[str], most: int, shown: Callable[[str], str] = str) -> str:
    """A list that may be long, for a message.

    >>> first_few(["tea", "jam", "bun"], most=2)
    'tea, jam and 1 more'
    """
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(map(shown, islice(texts, most))) + more
