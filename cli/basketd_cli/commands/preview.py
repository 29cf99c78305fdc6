"""`basketd preview` and `basketd init`: look at a file before it counts, and keep what was learnt as settings."""

import json
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from basketd.errors import BasketdError, os_errors_as
from basketd.output.inert import inert
from basketd.output.preview import Preview, SampleBasket, TriedThresholds
from basketd.settings.file import settings_in
from basketd.settings.mining import DAEMON_WINDOW, Mining
from basketd.settings.reading import Columns, Reading, parse_columns
from basketd_cli.compiling import saying_if_kernels_compile
from basketd_cli.options import Config, Given, TableOrJson, with_settings
from basketd_cli.output import print_blocks, print_json
from basketd_cli.terminal import say
from basketd_cli.wording import Block, Table, amount, amounts

FORMATS = {"spmf": "FIMI or SPMF", "csv": "CSV", "json": "JSON", "parquet": "Parquet", "workbook": "a workbook"}
LAYOUTS = {
    "lines": "an item a line",
    "baskets": "a basket a line",
    "spmf": "a basket a line",
    "cell": "a basket's items in one cell",
    "table": "a column for each item",
}
BASES = {"money": "money", "quantity": "quantity, as there are no prices", "count": "1 for each item sold"}
SPELLINGS = ("delimiter", "encoding", "decimal_mark", "date_order", "item_separator")
OPTIONAL_ROLES = ("store", "till", "customer", "category", "original", "line_refund", "order_refund", "order_total")
READING_HELP = {  # for a setting that the sample leaves open: what it is for, and a value to show
    "columns": ("Which column is which. A file that lacks one of them is rejected.", "basket=Receipt,item=SKU"),
    "layout": ("lines, baskets, cell, table or spmf.", "lines"),
    "decimal_mark": ("Decides what 1,234 and 1.234 mean: point or comma.", "point"),
    "date_order": ("Decides what 03/04/2024 means: dmy, mdy or ymd.", "dmy"),
    "time_zone": ("The shop's zone, if it is not this machine's.", "Europe/London"),
    "products": ("Each product's name, its groups for --level, and its old codes.", "products.csv"),
    "prices": ("Each item's price or margin, and its name, in place of the files' own.", "prices.csv"),
    "system": ("A description of the shop system's export, if it is not a known one.", "till.toml"),
    "leave_out": ("Rows that are no sales, beyond those that are void or cancelled.", "Status=Test"),
    "bad_rows": ("Leave out this share of unreadable rows, where one would reject the file.", "0.1%"),
}


@with_settings(Reading)
def preview(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="- is standard input.")],
    given: Given,
    format: TableOrJson = "table",
    config: Config = None,
) -> None:
    """Show how a file would be read, and thresholds that would suit it. Nothing is changed.

    \b
    Examples:
      basketd preview sales.csv
      basketd preview sales.csv --columns basket=Receipt+Date --decimal-mark comma
    """
    document = _previewed(file, settings_in(config) | given)
    if format == "json":
        print_json(document)
    else:
        print_blocks(_blocks(document))


@with_settings(Reading)
def init(
    sample: Annotated[Path, typer.Argument(metavar="SAMPLE", help="A typical file. - is standard input.")],
    given: Given,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="A new file to write. Default: standard output."),
    ] = None,
    format: TableOrJson = "table",
) -> None:
    """Write a commented configuration for files like this one.

    \b
    Examples:
      basketd init sales.csv --output basketd.toml
      basketd run --config basketd.toml --watch inbox
    """
    text = "\n".join(_configuration(_previewed(sample, given), Reading.parse(given))) + "\n"
    if output is not None:
        _write_new(output, text)
    if format == "json":
        print_json({"file": output and str(output), "settings": tomllib.loads(text)})
    elif output is None:
        sys.stdout.buffer.write(text.encode())


def _write_new(output: Path, text: str) -> None:
    with (
        os_errors_as(BasketdError, f"{output} cannot be written", "Give --output a new file."),
        output.open("x", encoding="utf-8") as file,
    ):
        file.write(text)
    say(f"Wrote {output}. Next: basketd run --config {output} --watch inbox")


def _previewed(file: Path, settings: Given) -> Preview:
    reading = Reading.parse(settings)
    mining = Mining.parse(settings)
    with saying_if_kernels_compile():
        from basketd.api.preview import preview

        if str(file) == "-":
            return preview(sys.stdin.buffer.read(), "stdin", reading, mining)
        return preview(file.read_bytes() if file.is_fifo() else file, file.name or str(file), reading, mining)


def _blocks(document: Preview) -> Iterator[Block]:
    yield from _how_it_is_read(document)
    yield from _what_it_holds(document)
    if document["first_baskets"]:
        yield from ("", "First baskets", _basket_table(document["first_baskets"]))
    if (giants := document["giant_baskets"])["count"]:
        heading = f"Giant baskets: {giants['count']:,}, where the median has {giants['median_size']:,} items"
        yield from ("", heading, _basket_table(giants["largest"]))
    if (twins := document["case_twins"])["count"]:
        examples = ", ".join(" / ".join(each) for each in twins["first"])
        yield from ("", f"Ids that differ only by case, and count apart: {twins['count']:,}, like {examples}")
    if tried := document["thresholds"]:
        yield from ("", f"Thresholds that suit it, tried on {tried['tried_on']:,} baskets")
        yield from (f"  {line}" for line in _advice(tried))


def _how_it_is_read(document: Preview) -> Iterator[str]:
    read_as = document["read_as"]
    spellings = [f"{key.replace('_', ' ')} {read_as[key]}" for key in SPELLINGS if key in read_as]
    yield f"{document['file']} is " + ", ".join([FORMATS[read_as["format"]], LAYOUTS[read_as["layout"]], *spellings])
    if "system" in read_as:
        yield f"System: {read_as['system']}"
    if "columns" in read_as:
        yield f"Columns: {read_as['columns']}"


def _what_it_holds(document: Preview) -> Iterator[str]:
    yield _totals(document)
    yield f"Utility: {amount(document['utility'])} ({BASES[document['basis']]})"
    if (returns := document["returns"])["lines"]:
        net = amount(document["utility"] + returns["utility"])
        yield f"Refund lines: {returns['lines']:,}, worth {amount(returns['utility'])}. Net of them: {net}"
    counts = {"Stores": document["stores"], "Tills": document["tills"], "Customers": document["customers"]}
    yield from (f"{kind}: {count:,}" for kind, count in counts.items() if count)
    if document["left_out"]:
        yield f"Rows left out, as they are no sales: {sum(each['rows'] for each in document['left_out']):,}"
        yield from (f"  {each['rows']:,} where {each['reason']}" for each in document["left_out"])
    yield from document["notes"]
    yield from (f"Unreadable: {row}" for row in document["bad_rows"]["first"])


def _totals(document: Preview) -> str:
    period = f", {document['from']} to {document['to']}" if document["from"] else ", with no times"
    return f"Baskets: {document['baskets']:,}, with {document['lines']:,} lines of {document['items']:,} items{period}"


def _basket_table(baskets: list[SampleBasket]) -> Table:
    utilities = amounts(basket["utility"] for basket in baskets)
    rows = [
        (basket["id"] or str(basket["number"]), basket["time"] or "-", f"{basket['size']:,}", utility, _names(basket))
        for basket, utility in zip(baskets, utilities, strict=True)
    ]
    return Table(("basket", "time", "size", "utility", "items"), rows)


def _names(basket: SampleBasket) -> str:
    return " + ".join(basket["names"][:3]) + (" + …" if basket["size"] > 3 else "")


def _advice(tried: TriedThresholds) -> Iterator[str]:
    if "min_support" in tried:
        needed = f"{tried['min_support_baskets']:,} baskets"
        yield f"--min-support {tried['min_support']} is {needed}, and gives {tried['ndis']:,} non-derivable itemsets."
    if "min_utility" in tried:
        flags = f"--min-utility {tried['min_utility']} --min-baskets {tried['min_baskets']}"
        yield f"{flags} keeps the {tried['chuis']:,} combinations that earn most."
    yield from tried.get("warnings", [])


def _required_columns(columns: str, guessed: str | None) -> str:
    """Without those that a later file may lack and still count right, or may show to be guessed wrongly."""
    roles = parse_columns(columns).roles
    return str(Columns(tuple((role, header) for role, header in roles if role not in (*OPTIONAL_ROLES, guessed))))


def _configuration(document: Preview, reading: Reading) -> Iterator[str]:
    yield f"# Settings for files like {inert(document['file'])}. Each has the name of its flag in `basketd run --help`."
    yield f"# {_totals(document)}."
    yield from ("", "# The directory that files are dropped in.", _setting("watch", "inbox", on=False))
    found = _settings_shown_by(document["read_as"]) | reading.written()
    for name in dict.fromkeys([*READING_HELP, *found]):
        purpose, example = READING_HELP.get(name, ("As in the sample.", ""))
        yield from ("", f"# {purpose}", _setting(name, found.get(name, example), on=name in found))
    yield from ("", "# What earns most is mined in a sliding window. Baskets without times go by their arrival.")
    yield _setting("window", DAEMON_WINDOW, on=False)
    tried = document["thresholds"] or {}
    yield from ("", "# Tried on the sample:", *(f"#   {inert(each)}" for each in _advice(tried)))
    yield "# Left unset, the thresholds follow the data, and the best 1000 combinations are kept."
    yield _setting("min_support", "auto", on=False)
    if "min_utility" in tried:
        yield _setting("min_utility", tried["min_utility"], on=False)
        yield _setting("min_baskets", tried["min_baskets"], on=False)
    yield from ("", "# Items that are not goods, by id or pattern.", '#exclude = ["POSTAGE", "bag_*"]')


def _settings_shown_by(read_as: dict[str, str]) -> dict[str, str]:
    found = {name: read_as[name] for name in SPELLINGS if name in read_as}
    if "system" in read_as:  # its description does better than one sample's columns
        return found
    if "columns" in read_as:
        found["columns"] = _required_columns(read_as["columns"], read_as.get("guessed"))
    if read_as["format"] in ("csv", "workbook"):
        found["layout"] = read_as["layout"]
    return found


def _setting(name: str, value: object, *, on: bool) -> str:
    """A line of TOML, which is commented out unless it is `on`."""
    text = json.dumps(value if isinstance(value, list) else str(value), ensure_ascii=False)
    return f"{'' if on else '#'}{name.replace('_', '-')} = " + text.replace("\x7f", "\\u007f")
