"""The settings that decide how a file is read. Each settles something that a file may leave open."""

from __future__ import annotations

import csv
import re
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction
from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo

from basketd.settings.amounts import Duration
from basketd.settings.fields import Group, one_of, setting
from basketd.settings.mining import DAY, Threshold
from basketd.settings.service import parse_path

ROLES = (
    *("basket", "item", "items", "quantity", "price", "amount", "name", "time"),
    *("discount", "discount_rate", "order_discount", "subtotal", "returned"),
    *("line_refund", "order_refund", "order_total"),
    *("store", "till", "customer", "category", "original", "status"),
)
OTHER_ROLES = [role for role in ROLES if role not in ("basket", "item", "quantity", "price")]
LAYOUTS = ("lines", "baskets", "cell", "table", "spmf")
DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|"}
SEPARATORS = {"comma": ",", "semicolon": ";", "pipe": "|", "newline": "\n", "space": " "}
UNUSED = "none"


@dataclass(frozen=True)
class Columns:
    """The header that each role is read from. `A+B` joins two, and `none` keeps a role from being looked for."""

    roles: tuple[tuple[str, str], ...] = ()

    def __str__(self) -> str:
        pairs = (f"{role}={header}" for role, header in self.roles)
        return ",".join('"' + pair.replace('"', '""') + '"' if "," in pair else pair for pair in pairs)


def parse_columns(text: str) -> Columns:
    roles: dict[str, str] = {}
    for pair in next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True), []):
        role, _, header = (part.strip() for part in pair.partition("="))
        role = "amount" if role == "profit" else role
        if role not in ROLES or not header:
            raise ValueError("write it like basket=InvoiceNo,item=StockCode; the roles are " + ", ".join(ROLES))
        if role in roles:
            raise ValueError(f"{role} is given twice; join two columns like {role}=A+B")
        roles[role] = header
    return Columns(tuple(roles.items()))


@dataclass(frozen=True)
class RowRule:
    """Picks rows by one column: `Status=Draft|Test*` those with either value, `Type!=Sale` those with any other.

    Case does not matter, and `*` stands for any text. With nothing after the sign, the value is a blank.
    """

    header: str
    values: tuple[str, ...]
    negated: bool = False

    def __str__(self) -> str:
        return f"{self.header}{'!=' if self.negated else '='}{'|'.join(self.values)}"

    @property
    def pattern(self) -> str:
        """A regular expression for the values."""
        return "(?s)^(?:" + "|".join(re.escape(value).replace(r"\*", ".*") for value in self.values) + ")$"


def parse_row_rule(text: str) -> RowRule:
    header, sign, values = text.partition("=")
    if not sign or not header.removesuffix("!").strip():
        raise ValueError("write it like Status=Draft|Test, or Type!=Sale")
    return RowRule(
        header=header.removesuffix("!").strip(),
        values=tuple(value.strip() for value in values.split("|")),
        negated=header.endswith("!"),
    )


def parse_share(text: str) -> Threshold:
    if not re.fullmatch(r"0|\d{1,2}(\.\d{1,9})? ?%", text, re.ASCII):
        raise ValueError("give a share below 100%, like 0.5%")
    return Threshold(text, Fraction(text.rstrip("% ")) / 100, is_share=True)


def parse_time_zone(text: str) -> str:
    try:
        return ZoneInfo(text).key
    except (KeyError, ValueError, OSError):
        raise ValueError("name a zone like Europe/London or UTC") from None


def parse_encoding(text: str) -> str:
    try:
        "a".encode(text)
    except LookupError:
        raise ValueError("name an encoding like utf-8, cp1252 or shift_jis") from None
    return text


def parse_delimiter(text: str) -> str:
    return one_of(*DELIMITERS)({mark: name for name, mark in DELIMITERS.items()}.get(text, text))


@dataclass(frozen=True)
class Session:
    """How a key's events become baskets: until a pause of more than `length`, or in fixed intervals of it."""

    length: Duration
    is_gap: bool

    def __str__(self) -> str:
        return f"{'gap' if self.is_gap else 'every'}:{self.length}"


def parse_session(text: str) -> Session:
    kind, colon, length = text.partition(":")
    if kind not in ("gap", "every") or not colon:
        raise ValueError("write it like gap:30m or every:5m")
    session = Session(Duration.parse(length), is_gap=kind == "gap")
    if not session.is_gap and DAY % session.length:
        raise ValueError("intervals start at midnight, so a day must be a whole number of them")
    return session


class SameNumber(StrEnum):
    """The answers to the two questions that a receipt's number can raise when it comes again."""

    ANOTHER_SALE = "another-sale"
    SAME_SALE = "same-sale"
    OPEN_TAB = "open-tab"
    MORE_LINES = "more-lines"
    ALL_LINES = "all-lines"

    @property
    def is_about_time(self) -> bool:
        return self in (SameNumber.ANOTHER_SALE, SameNumber.SAME_SALE, SameNumber.OPEN_TAB)


def parse_same_number(text: str) -> SameNumber:
    return SameNumber(one_of(*SameNumber)(text))


SAME_NUMBER_HELP = (
    "What a known receipt number means, where a delivery was refused for want of knowing. At another time of the "
    "day: another-sale, same-sale or open-tab. With lines that may be its rest: more-lines or all-lines."
)


@dataclass(frozen=True)
class Reading(Group):
    columns: Columns | None = setting(
        None,
        parse_columns,
        "ROLE=HEADER,…",
        "Which column is which: basket=A,item=B,quantity=C,price=D; also " + ", ".join(OTHER_ROLES) + ". "
        "A+B joins two, and none ignores a role. Default: by header and figures.",
    )
    system: Path | None = setting(
        None, parse_path, "FILE", "A description of your shop system's export. Default: the known system that fits."
    )
    leave_out: tuple[RowRule, ...] | None = setting(
        None,
        parse_row_rule,
        "HEADER=VALUE",
        "Rows that are no sales, like Status=Draft|Test or Type!=Sale. Repeat it for more.",
        many=True,
    )
    layout: Literal["lines", "baskets", "cell", "table", "spmf"] | None = setting(
        None,
        one_of(*LAYOUTS),
        "LAYOUT",
        "lines (an item a line), baskets (a basket a line, no header), cell (a basket's items in one cell), "
        "table (a column an item) or spmf (FIMI too). Default: by content.",
    )
    session: Session | None = setting(
        None,
        parse_session,
        "gap:TIME|every:TIME",
        "For an event log. The basket column is a key, such as a host, whose events are one basket until a pause "
        "(gap:30m) or for a fixed interval (every:5m).",
    )
    products: Path | None = setting(
        None,
        parse_path,
        "FILE",
        "A table of products: names, groups for --level, old codes, and maybe prices or margins. "
        "It is read again when it changes.",
    )
    prices: Path | None = setting(
        None,
        parse_path,
        "FILE",
        "A table of each item's price or margin, and its name. It is read again when it changes.",
    )
    decimal_mark: Literal["point", "comma"] | None = setting(
        None, one_of("point", "comma"), "point|comma", "How to read 1,234 and 1.234. Default: as the file shows."
    )
    date_order: Literal["dmy", "mdy", "ymd"] | None = setting(
        None, one_of("dmy", "mdy", "ymd"), "dmy|mdy|ymd", "How to read 03/04/2024. Default: as the file shows."
    )
    sales_sign: Literal["positive", "negative"] | None = setting(
        None,
        one_of("positive", "negative"),
        "positive|negative",
        "The sign of a sale's quantity. A refund has the other. Default: as the file and its stream show.",
    )
    time_zone: str | None = setting(
        None,
        parse_time_zone,
        "ZONE",
        "The shop's zone, like Europe/London. Times with an offset are moved into it. Default: this machine's.",
    )
    bad_rows: Threshold | None = setting(
        None, parse_share, "P%", "The share of a delivery's rows that may be unreadable and left out. Default: none."
    )
    encoding: str | None = setting(
        None, parse_encoding, "NAME", "The text encoding, like cp1250. Default: UTF-8, else detected and reported."
    )
    delimiter: str | None = setting(
        None, parse_delimiter, "NAME", "What parts the cells: comma, semicolon, tab or pipe. Default: detected."
    )
    item_separator: str | None = setting(
        None,
        one_of(*SEPARATORS),
        "NAME",
        "What parts a basket's items within one cell: comma, semicolon, pipe, newline or space. Default: detected.",
    )
    sheet: str | None = setting(
        None, str, "NAME", "The sheet of a workbook to read. Default: the only one that holds baskets."
    )
    same_number: tuple[SameNumber, ...] = setting((), parse_same_number, "ANSWER", SAME_NUMBER_HELP, many=True)
    subfolders: Literal["till", "store", "store/till"] | None = setting(
        None,
        one_of("till", "store", "store/till"),
        "till|store|store/till",
        "What the subfolders of the watched directory name. Default: nothing.",
    )

    @property
    def price_source(self) -> Path | None:
        """The file from which lines may get their prices."""
        return self.prices or self.products

    @property
    def named(self) -> dict[str, str]:
        """--columns, by role."""
        return dict(self.columns.roles) if self.columns else {}
