"""Which columns could have each role, before any row is read: by --columns, else by the system, else by name."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from basketd.errors import BadSetting
from basketd.reading.columns.prices import price_list_for
from basketd.reading.columns.roles import (
    ITEM_LISTS,
    Roles,
    folded,
    given_roles,
    key_of,
    locate,
    ranked,
)
from basketd.reading.context import ReadContext
from basketd.reading.formats.tables import LazyTable, LoadedTable
from basketd.reading.systems.descriptions import System, known_systems
from basketd.settings.reading import UNUSED, parse_columns

Choice = tuple[str, ...]
"""A header, or several that are joined."""

BASKET_ROLES = ("basket", "time", "clock", "store", "till", "customer", "original", "currency")
DISCOUNT_ROLES = ("discount", "discount_rate", "order_discount", "subtotal")
REFUND_ROLES = ("line_refund", "order_refund", "order_total")
MONEY_ROLES = ("price", "amount", *DISCOUNT_ROLES, *REFUND_ROLES, "tax")
LINE_ROLES = ("item", "name", "quantity", "returned", "category", *MONEY_ROLES)
MOST_CHOICES = 6  # for a role, so that a table with a thousand columns called Price is not read whole


@dataclass
class Options:
    """For each role its choices, the best first. The figures decide among them, unless the role is settled."""

    system: System | None
    choices: dict[str, list[Choice]]
    settled: set[str]  # by the operator or the system
    earlier: dict[str, str] = field(default_factory=dict)  # what the stream's last file had, as in --columns

    def __getitem__(self, role: str) -> list[Choice]:
        return self.choices.get(role, [])

    def headers(self) -> list[str]:
        return [header for choices in self.choices.values() for choice in choices for header in choice]

    def filled(self, role: str, rows: LoadedTable) -> list[Choice]:
        """The role's choices, without those that are blank in every row."""
        return [choice for choice in self[role] if not all(is_blank(rows, header) for header in choice)]

    def as_earlier(self, role: str, choices: Sequence[Choice]) -> Choice | None:
        """The one that the stream's last file had in this role. A small file must not unsettle it."""
        return next((choice for choice in choices if "+".join(choice) == self.earlier.get(role)), None)


def is_blank(rows: LoadedTable, header: str) -> bool:
    column = rows.columns[header]
    filled = column.sizes() > 0
    return not filled.all() and not (filled[column.codes] & rows.keep).any()


def system_of(context: ReadContext, header: Sequence[str]) -> System | None:
    try:
        systems = known_systems(context.reading.system)
    except BadSetting as error:
        raise context.error(str(error).rstrip("."), "Correct it, and deliver the file again.") from None
    names = set(map(folded, header))
    return next((system for system in systems if names.issuperset(map(folded, system.headers))), None)


def options_for(context: ReadContext, table: LazyTable, wanted: Sequence[str], *, rows_are_baskets: bool) -> Options:
    system = system_of(context, table.header)
    given = given_roles(context, table.header)
    if "items" in given:
        given["item"] = given.pop("items")
    choices = _settled(context, table.header, given, system)
    options = Options(
        system,
        {role: found for role, found in choices.items() if role in (*wanted, "status")},
        settled=set(choices),
        earlier=dict(parse_columns(context.earlier("columns") or "").roles),
    )
    for role in wanted:
        if role not in options.settled:
            options.choices[role] = _by_name(role, table, choices)[:MOST_CHOICES]
    if rows_are_baskets and "basket" not in options.settled:  # a bare `id` names a row
        options.choices["basket"] += [(header,) for header in table.header if key_of(header) == "id"][:1]
    if system:
        context.layout["system"] = system.name
    if context.reading.system and system is not known_systems(context.reading.system)[0]:
        context.note(f"{context.reading.system.name} was not used, as this file lacks some of its headers.")
    return options


def _settled(context: ReadContext, header: list[str], given: Roles, system: System | None) -> dict[str, list[Choice]]:
    """The roles that are named. To name the price or the amount rules the other out."""
    choices: dict[str, list[Choice]] = {}
    for role, names in system.columns.items() if system else ():
        found = [choice for name in names if (choice := locate(name, header))]
        if found or UNUSED in names:
            choices[role] = found
    if any(given.get(role) and given[role] not in choices.get(role, []) for role in ("price", "amount")):
        choices = {role: found for role, found in choices.items() if role not in MONEY_ROLES}
    if "item" in given and [given["item"]] != choices.get("item", [])[:1]:
        choices.pop("name", None)
    choices |= {role: [found] if found else [] for role, found in given.items()}
    if price_list_for(context, has_own_money=True):
        return choices | {role: [] for role in MONEY_ROLES}
    if choices.get("price") or choices.get("amount"):
        return {"price": [], "amount": [], "tax": []} | choices
    return choices


def _by_name(role: str, table: LazyTable, settled: dict[str, list[Choice]]) -> list[Choice]:
    basket_parts = [header for choice in settled.get("basket", ()) for header in choice]
    taken = {header for other, choices in settled.items() for choice in choices[:1] for header in choice}
    if role in ("time", "clock", "store", "till", "customer"):
        if role in ("store", "till") and (parts := ranked(role, basket_parts)):
            return [tuple(parts)]
        taken -= set(basket_parts)
    free = [header for header in table.header if header not in taken]
    if table.nested and role in LINE_ROLES and role not in ("order_discount", *REFUND_ROLES):
        free = [header for header in free if header.startswith(table.nested + ".")]
    found = ranked(role, free)
    if role == "item":
        found += [header for header in free if table.nested and folded(header) == folded(table.nested) + "id"]
        found = found or ranked("name", free) or [header for header in free if key_of(header) in ITEM_LISTS]
    return [(header,) for header in found]
