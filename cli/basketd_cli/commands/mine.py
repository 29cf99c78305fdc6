"""`basketd mine`: the Python API, from the command line."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from basketd.errors import BadSetting
from basketd.queries.questions import Listing, Question, Top
from basketd.settings.fields import flag_of
from basketd.settings.file import settings_in
from basketd.settings.mining import Mining
from basketd.settings.reading import Reading
from basketd.settings.spending import Spending
from basketd_cli.compiling import saying_if_kernels_compile
from basketd_cli.local_mining import ending_at_interrupt, mined
from basketd_cli.options import Config, Format, Given, with_settings
from basketd_cli.output import show
from basketd_cli.views.look import Look

Files = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="Each is one delivery, in this order. - is standard input.")
]


@with_settings(Top, Listing, Mining, Reading, Spending, Look)
def mine(
    files: Files,
    given: Given,
    set: Annotated[
        Literal["chui", "ndis", "dis", "ifs", "frequent"],
        typer.Option("--set", help="What earns most (chui), a border, or all frequent itemsets."),
    ] = "chui",
    sort: Annotated[
        str | None, typer.Option("--sort", metavar="KEY", help="utility (for chui only), support, lift or size.")
    ] = None,
    format: Format = "table",
    config: Config = None,
    report: Annotated[
        Path | None, typer.Option("--report", metavar="FILE", help="Also write an HTML report, as `report` does.")
    ] = None,
) -> None:
    """Mine files without a daemon, and print the result. Nothing is stored.

    \b
    Examples:
      basketd mine sales.csv
      basketd mine sales-*.csv --window 28d --exclude POST --min-size 2
      basketd mine retail.dat --set ndis --min-support 0.5% --all --format csv
    """
    question = _question(set, given | {"sort": sort})
    settings = settings_in(config) | given
    Mining.parse(settings)  # a mistake is an error even in a setting of the miner that is not needed
    with ending_at_interrupt(), saying_if_kernels_compile():
        if report:
            from basketd_cli.views.offline import mined_into_report

            miner = mined_into_report(partial(mined, files, settings), report, Look.parse(given))
        else:
            miner = mined(
                files, settings | {"min_support" if set == "chui" else "min_utility": "off"}, lazily=question.is_scoped
            )
        miner.ask(question, lambda answer: show(answer, format))


def _question(chosen: str, given: Given) -> Question:
    kind, other = (Top, Listing) if chosen == "chui" else (Listing, Top)
    for name in other.names():
        if name in given and name not in kind.names():
            remedy = "Add --set frequent." if chosen == "chui" else "Leave one of them out."
            raise BadSetting(f"{flag_of(name)} does not apply to --set {chosen}. {remedy}")
    return kind.parse(given | {"set": chosen})
