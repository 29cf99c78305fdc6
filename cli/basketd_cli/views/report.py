"""`basketd report`."""

from pathlib import Path
from typing import Annotated

import typer

from basketd.errors import BadSetting
from basketd.settings.fields import flag_of
from basketd.settings.file import settings_in
from basketd.settings.mining import DAEMON_WINDOW, Mining
from basketd.settings.reading import Reading
from basketd.settings.scope import Scope
from basketd.settings.spending import Spending
from basketd_cli.compiling import saying_if_kernels_compile
from basketd_cli.local_mining import ending_at_interrupt, mined
from basketd_cli.options import Config, Given, State, TableOrJson, with_settings
from basketd_cli.output import print_json
from basketd_cli.terminal import connect
from basketd_cli.views.look import Look
from basketd_cli.views.shop import DaemonShop, MinerShop


@with_settings(Look, Scope, Mining, Reading, Spending)
def report(
    given: Given,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The HTML file to write.")],
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE...]", help="Read these, and ask no daemon.")
    ] = None,
    state: State = None,
    config: Config = None,
    format: TableOrJson = "table",
) -> None:
    """Write the dashboard's pages as one self-contained HTML file, to mail or print.

    From files too it is about the last four weeks, unless --window or dates say otherwise.

    \b
    Examples:
      basketd report -o shop.html --title "Mill Road" --currency £
      basketd report -o shop.html sales-*.csv --products products.csv
      basketd report -o march.html --store 3 --from 2025-03-01 --to 2025-03-31
    """
    from basketd_cli.views.reporting import check_output, write_report

    look = Look.parse(given)
    scope = Scope.parse(given)
    check_output(output)
    unused = [flag_of(name) for name in given if name not in Look.names() + Scope.names()] + ["--config"] * bool(config)
    if files:
        settings = {"window": str(DAEMON_WINDOW)} | settings_in(config) | given
        with ending_at_interrupt(), saying_if_kernels_compile():
            write_report(output, MinerShop(mined(files, settings, lazily=True)), look, scope)
    elif unused:
        raise BadSetting(f"{unused[0]} is for mining files, and a daemon has its own settings. Name files, or drop it.")
    else:
        write_report(output, DaemonShop(connect(state)), look, scope)
    if format == "json":
        print_json({"file": str(output)})
