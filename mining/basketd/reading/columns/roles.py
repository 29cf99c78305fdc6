"""Which column is which, from the names that tills and shop systems give them."""

import re
import shlex
import unicodedata
from collections.abc import Collection, Iterable
from functools import lru_cache
from itertools import product

from basketd.reading.context import ReadContext, listed, quoted
from basketd.settings.reading import ROLES, UNUSED, Columns

Roles = dict[str, tuple[str, ...]]
"""For each role, the header that it is read from, or those that are joined."""


def _names(stems: str, endings: str = "") -> set[str]:
    """Each stem with each ending. A dash stands for nothing."""
    return {stem.strip("-") + ending.strip("-") for stem, ending in product(stems.split(), endings.split() or [""])}


NUMBERED = "id no nr num number nummer code key ref reference uuid"
RECEIPTS = (
    "basket receipt invoice transaction trans txn trx tx order ticket bill cart sale check docket "
    "bon beleg rechnung bestell bestellung transaktion kassenbon"
)
GOODS = "item product article artikel produkt produit producto articulo stock menuitem"
LINES = "items products articles lines lineitems orderlines orderitems itemlist productlist itemset skus basket cart"
MOMENTS = f"{RECEIPTS} sales purchase"
LINE_PARTS = "line item lineitem row product"
CUSTOMERS = "customer client member household buyer shopper loyalty loyaltycard kunde kunden cliente"
STORES = "store shop branch outlet location site establishment filiale magasin tienda"
TILLS = "till register cashregister cashdesk terminal pos lane device workstation kasse kassen caisse caja"
OF_A_LINE = "- sku line item lineitem product"
BEFORE_TAX = "net exclvat exvat excltax taxexcl"
WITH_TAX = "gross inclvat incvat incltax taxincl"
TOTAL = "amount total value sales revenue"

# For each role, ranks of names, the best first. The figures decide between columns of one rank.
RANKS: dict[str, list[set[str]]] = {
    "basket": [
        _names(RECEIPTS, NUMBERED)
        | _names("id", RECEIPTS)
        | _names("tid incrementid orderincrementid salesorder salesordernumber"),
        _names(RECEIPTS + " facture factura commande pedido"),
    ],
    "item": [
        _names("sku lineitemsku skuid skucode itemsku productsku variantsku sellersku"),
        _names(GOODS + " art inventoryitem", NUMBERED) | _names("id", GOODS) | _names("plu"),
        _names("barcode ean upc gtin"),
        _names(GOODS) - {"stock"} | _names("productservice lineitem"),
        _names("items products"),
    ],
    "name": [
        _names(GOODS + " lineitem fullproduct", "name title")
        | _names("bezeichnung artikelbezeichnung artikeltext designation libelle"),
        _names(GOODS) - {"stock"},
        _names(GOODS + " -", "description desc") | _names("descripcion beschreibung productdetail lineitem"),
        _names("name title"),
    ],
    "quantity": [
        _names("quantity qty quantities units menge anzahl quantite qte cantidad aantal", "- sold ordered purchased")
        | _names("item lineitem line order sales sold product transaction net", "quantity qty"),
        _names("count pieces pcs sold soldqty soldquantity nosold numbersold itemssold qnty stk stuck"),
    ],
    "price": [
        _names("net final discounted", "price unitprice") | _names("price unitprice", BEFORE_TAX),
        _names("price prices preis prix precio prijs einzelpreis prixunitaire preciounitario priceunit unitamount")
        | _names("unit item lineitem product sale sales selling sold", "price")
        | _names(LINE_PARTS, "unitprice")
        | _names("price", "each perunit peritem")
        | _names("soldfor unitprofit unitmargin"),
        _names("retail gross list regular original", "price") | _names("price unitprice", WITH_TAX),
    ],
    "amount": [
        _names("net linenet itemnet productnet", TOTAL)
        | _names("net netto")
        | _names("total amount sales totalprice", BEFORE_TAX)
        | _names(OF_A_LINE, "subtotalafterdiscount totalafterdiscount amountafterdiscount"),
        _names("amount amt revenue sales utility utilities betrag umsatz montant importe gesamtpreis")
        | _names(LINE_PARTS + " sales sale extended ext total", TOTAL)
        | _names("total line extended ext", "price")
        | _names(LINE_PARTS, "totalprice"),
        _names("gross", TOTAL) | _names("gross brutto") | _names("total amount sales totalprice", WITH_TAX),
        _names("- line item net gross sales total", "profit") | _names("margin"),
        _names("total subtotal value gesamt summe") | _names(LINE_PARTS, "subtotal"),
    ],
    "discount": [
        _names(f"- {LINE_PARTS}", "discount discounts discountamount discountvalue")
        | _names("totaldiscount discounttotal discountamt disc discamt discamount discnt rabatt remise descuento")
    ],
    "discount_rate": [_names("discount linediscount disc rabatt", "percent percentage pct rate")],
    "order_discount": [_names("order cart basket receipt invoice", "discount discounts discountamount")],
    "subtotal": [],  # a column of that name may as well be for the line
    "line_refund": [_names("- line item", "refundedamount refundamount amountrefunded")],
    "order_refund": [
        _names("- order total", "refundedamount refundamount amountrefunded") | _names("totalrefunded refundstotal")
    ],
    "order_total": [_names("order receipt invoice ticket check grand", "total"), _names("total")],
    "returned": [
        _names("qty quantity", "refunded returned canceled cancelled")
        | _names(OF_A_LINE, "quantityrefunded quantityofreturn")
        | _names("refund refunded return returned", "qty quantity")
    ],
    "time": [
        _names("datetime timestamp dateandtime ts zeitstempel") | _names(MOMENTS, "datetime timestamp"),
        _names("date datum fecha dateofsale") | _names(MOMENTS, "date datum"),
        _names("createdat soldat orderedat purchasedat created datecreated createddate soldon businessdate day")
        | _names("created create creation", "on time date")
        | _names("dateadd dateadded dateordered"),
        _names("paidat processedat completedat closedat"),
    ],
    "clock": [_names("time zeit uhrzeit heure hora timeofday") | _names(MOMENTS, "time")],
    "store": [_names(STORES, NUMBERED), _names(STORES, "- name") | _names("storelocation")],
    "till": [_names(TILLS, NUMBERED), _names(TILLS, "- name")],
    "customer": [
        _names(CUSTOMERS, NUMBERED) | _names("id", CUSTOMERS) | _names("loyaltycard userid"),
        _names("customer buyer billing contact -", "email emailaddress") | _names("buyerusername"),
        _names("customer client buyer kunde cliente", "- name"),
    ],
    "category": [
        _names("- product item sales menu sub main", "category group department")
        | _names("category department", "name")
        | _names("dept aisle brand producttype warengruppe warengr kategorie categorie categoria")
    ],
    "original": [
        _names("original orig refunded", " ".join(_names(RECEIPTS, "- " + NUMBERED))) | _names("refundof refundfor")
    ],
    # These have no role in --columns. They are evidence for the others.
    "tax": [
        _names("tax taxes vat salestax taxamount vatamount mwst tva iva totaltax shipping shippingrate shippingcost")
    ],
    "currency": [_names("currency currencycode wahrung devise moneda")],
}
ITEM_LISTS = _names(LINES)
PEOPLE = _names("customer client member user card cashier employee household kunde", "- " + NUMBERED) - {"card"}
VALUES = ("quantity", "price", "amount")
NAMES = {name for ranks in RANKS.values() for rank in ranks for name in rank}
# A header with one of these shows that its row is a header. The others are also words that a shop may sell.
TELLING_ROLES = ("basket", "item", "name", *VALUES, "time", "clock", "store", "till")
KNOWN = {name for role in TELLING_ROLES for rank in RANKS[role] for name in rank}
MINOR_UNITS = r"(?:in[ _]?)?(?:cents?|pence)"


@lru_cache(1 << 15)
def folded(header: str) -> str:
    """A header without case, accents, spacing or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", header).casefold())


@lru_cache(1 << 15)
def key_of(header: str) -> str:
    """What a header is looked up as: also without a unit, as in `Price (EUR)`, or the list that it came from."""
    header = unicodedata.normalize("NFKC", header)
    if "%" in header:  # a margin in per cent is no amount
        return folded(re.split("[./](?=.)", header)[-1]) + "percent"
    if re.search(r"(?i)\((net|gross|(in|ex)cl?\.? (vat|tax))\)", header) and folded(header) in NAMES:
        return folded(header)
    bare = re.sub(rf"(?i)\(.*\)|\[.*\]|(?<=[\W_])(?:(?:in )?(?:eur|usd|gbp|chf|kg)|{MINOR_UNITS})$", "", header)
    steps = re.split("[./]", bare)
    keys = [folded("".join(steps[first:])) for first in (0, -2, -1)]
    return next((key for key in keys if key in NAMES), keys[0])


def is_known(header: str) -> bool:
    return len(header) < 100 and key_of(header) in KNOWN


def rank_of(role: str, header: str) -> int | None:
    """How well a header's name suits a role: 0 is best, and None not at all."""
    key = key_of(header)
    return next((place for place, rank in enumerate(RANKS[role]) if key in rank), None)


def ranked(role: str, headers: Iterable[str]) -> list[str]:
    """All the headers that suit a role, the best first."""
    keys = {header: key_of(header) for header in headers}
    return [header for rank in RANKS[role] for header, key in keys.items() if key in rank]


def candidates(role: str, headers: Iterable[str]) -> list[str]:
    """The headers of the best rank for a role."""
    keys = {header: key_of(header) for header in headers}
    return next((found for rank in RANKS[role] if (found := [h for h, key in keys.items() if key in rank])), [])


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


def given_roles(context: ReadContext, headers: Collection[str]) -> Roles:
    roles: Roles = {}
    for role, wanted in context.reading.named.items():
        found = () if wanted == UNUSED else locate(wanted, headers)
        if found is None:
            cause = f"there is no column {quoted(wanted)} for the {role}; its columns are {listed(headers, 20)}"
            raise context.error(cause, "Correct --columns.")
        if role in VALUES and len(found) > 1:
            raise context.error(f"the {role} cannot be joined from two columns", "Correct --columns.")
        roles[role] = found
    return roles


def columns_flag(role: str, header: str) -> str:
    """For a remedy that can be pasted into a shell."""
    return f"--columns {shlex.quote(str(Columns(((role, header),))))}"


def as_columns(roles: Roles) -> Columns:
    return Columns(tuple((role, "+".join(roles[role])) for role in ROLES if role in roles))
