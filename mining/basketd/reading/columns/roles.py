"""Which column is which, from the names that tills and shop systems give them."""

import re
import shlex
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import product

from basketd.reading.report import Report, listed, quoted
from basketd.settings.reading import ROLES, UNUSED, Columns

Roles = dict[str, tuple[str, ...]]
"""For each role, the header that it is read from, or those that are joined."""


def _names(stems: str, endings: str = "") -> set[str]:
    return {stem + ending.strip("-") for stem, ending in product(stems.split(), endings.split() or [""])}


NUMBERED = "id no nr num number nummer code key ref reference"
RECEIPTS = "basket receipt invoice transaction trans txn trx tx order ticket bill cart sale check bon beleg rechnung"
GOODS = "item product article artikel produkt produit producto articulo stock"
LINES = "items products articles lines lineitems orderlines orderitems itemlist productlist itemset skus basket cart"
MOMENTS = f"{RECEIPTS} sales purchase business"

# For each role, ranks of names. A better rank wins; two columns of the same rank are a question for the operator.
RANKS: dict[str, list[set[str]]] = {
    "basket": [_names(RECEIPTS, NUMBERED) | _names("tid"), _names(RECEIPTS + " facture factura commande pedido")],
    "item": [
        _names(GOODS, NUMBERED) | _names("sku plu lineitemsku skuid skucode itemsku productsku"),
        _names("barcode ean upc gtin"),
        _names(GOODS) - {"stock"},
        _names("items products"),
    ],
    "name": [
        _names(GOODS + " lineitem", "name title") | _names("bezeichnung artikelbezeichnung designation libelle"),
        _names(GOODS + " -", "description desc") | _names("description desc descripcion"),
        _names(GOODS) - {"stock"},
        _names("name title"),
    ],
    "quantity": [
        _names("quantity qty quantities units menge anzahl quantite qte cantidad aantal", "- sold ordered")
        | _names("item lineitem order sales product", "quantity qty"),
        _names("count pieces pcs nosold numbersold stk stuck"),
    ],
    "price": [
        _names("price prices preis prix precio prijs einzelpreis prixunitaire preciounitario")
        | _names("unit item lineitem product sale sales selling retail net gross", "price")
        | _names("price", "each perunit peritem inclvat incvat exclvat exvat incltax excltax")
        | _names("unitprofit unitmargin")
    ],
    "amount": [
        _names("amount amt revenue sales profit margin utility utilities betrag umsatz montant importe gesamtpreis")
        | _names("line item net gross sales sale extended total", "amount total value sales revenue profit")
        | _names("totalprice lineprice extendedprice"),
        _names("total subtotal value"),
    ],
    "time": [
        _names("datetime timestamp dateandtime ts zeitstempel") | _names(MOMENTS, "datetime timestamp"),
        _names("date datum fecha") | _names(MOMENTS, "date"),
        _names("createdat soldat orderedat purchasedat created datecreated soldon day"),
        _names("paidat"),
    ],
    "clock": [_names("time zeit uhrzeit heure hora timeofday") | _names(MOMENTS, "time")],
    "till": [_names("store shop till register terminal branch outlet pos lane filiale kasse", "- name " + NUMBERED)],
}
ITEM_LISTS = _names(LINES)
PEOPLE = _names("customer client member user card cashier employee household kunde", "- " + NUMBERED) - {"card"}
VALUES = ("quantity", "price", "amount")
KNOWN = {name for ranks in RANKS.values() for rank in ranks for name in rank}


@lru_cache(4096)
def folded(header: str) -> str:
    """A header without case, accents, spacing or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", header).casefold())


@lru_cache(4096)
def key_of(header: str) -> str:
    """What a header is looked up as: also without a unit, as in `Price (EUR)`, or the list that it came from."""
    if "%" in header:  # a margin in per cent is no amount
        return folded(header) + "percent"
    bare = re.sub(r"\(.*\)|\[.*\]|(?<=[\W_])(?:in )?(?:eur|usd|gbp|chf|kg)$", "", header, flags=re.IGNORECASE)
    steps = bare.split(".")
    keys = [folded("".join(steps[first:])) for first in (0, -2, -1)]
    return next((key for key in keys if key in KNOWN), keys[0])


def is_known(header: str) -> bool:
    return len(header) < 100 and key_of(header) in KNOWN


def candidates(role: str, headers: Iterable[str]) -> list[str]:
    """The headers of the best rank for a role."""
    keys = {header: key_of(header) for header in headers}
    return next((found for rank in RANKS[role] if (found := [h for h, key in keys.items() if key in rank])), [])


def unique_headers(cells: Sequence[str]) -> list[str]:
    """A header row with every column told apart."""
    seen: dict[str, int] = {}
    headers = []
    for cell in map(str.strip, cells):
        seen[cell] = seen.get(cell, 0) + 1
        headers.append(cell if seen[cell] == 1 else f"{cell} ({seen[cell]})".strip())
    return headers


def is_unnamed(header: str) -> bool:
    return re.fullmatch(r"(\(\d+\)|Unnamed: \d+|__index_level_\d+__)?", header) is not None


def locate(wanted: str, headers: Collection[str]) -> tuple[str, ...] | None:
    """The headers that one entry of --columns stands for."""

    def one(name: str) -> str | None:
        alike = [h for h in headers if folded(name) in (folded(h), folded(h.rpartition(".")[2]))]
        return name if name in headers else alike[0] if len(alike) == 1 else None

    for names in ([wanted], wanted.split("+")):
        found = tuple(header for name in names if (header := one(name.strip())) is not None)
        if len(found) == len(names):
            return found
    return None


def given_roles(report: Report, headers: Collection[str]) -> Roles:
    roles: Roles = {}
    for role, wanted in report.reading.named.items():
        found = () if wanted == UNUSED else locate(wanted, headers)
        if found is None:
            cause = f"there is no column {quoted(wanted)} for the {role}; its columns are {listed(headers, 20)}"
            raise report.error(cause, "Correct --columns.")
        if role in VALUES and len(found) > 1:
            raise report.error(f"the {role} cannot be joined from two columns", "Correct --columns.")
        roles[role] = found
    return roles


def find_roles(report: Report, headers: Sequence[str], wanted: Sequence[str], nested: str | None = None) -> Roles:
    """Give each wanted role its column: by --columns, else by name. Nested items have columns of their own."""
    roles = given_roles(report, headers)
    if "items" in roles:
        roles["item"] = roles.pop("items")
    if roles.get("price") or report.reading.prices:
        roles.setdefault("amount", ())
    for role in wanted:
        if role in roles or (role == "price" and (roles.get("amount") or report.reading.prices)):
            continue
        taken = {header for other, found in roles.items() for header in found if (role, other) != ("time", "basket")}
        free = [header for header in headers if header not in taken]
        if nested and role not in ("basket", "time", "till"):
            free = [header for header in free if header.startswith(nested + ".")]
        roles[role] = _by_name(report, role, free, nested)
    return {role: found for role, found in roles.items() if found and role in wanted}


def _by_name(report: Report, role: str, free: list[str], nested: str | None) -> tuple[str, ...]:
    found = candidates(role, free)
    if role == "item":
        found = found or [header for header in free if nested and folded(header) == folded(nested) + "id"]
        found = found or candidates("name", free) or [header for header in free if key_of(header) in ITEM_LISTS]
    if role == "till":
        return tuple(found)
    if role == "time":
        clock = candidates("clock", free)
        if len(found) == 1 and len(clock) == 1 and key_of(found[0]) not in RANKS["time"][0]:
            return found[0], clock[0]
        found = found or clock
    if len(found) > 1 and role != "name":
        remedy = f"Say which, like {columns_flag(role, found[0])}."
        if role == "amount" and candidates("price", free):
            remedy += " For quantity × price, set --columns amount=none."
        raise report.error(f"{listed(found)} could each be the {role}", remedy)
    return tuple(found[:1])


def columns_flag(role: str, header: str) -> str:
    """For a remedy that can be pasted into a shell."""
    return f"--columns {shlex.quote(str(Columns(((role, header),))))}"


def as_columns(roles: Roles) -> Columns:
    return Columns(tuple((role, "+".join(roles[role])) for role in ROLES if role in roles))
