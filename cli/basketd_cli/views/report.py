"""`basketd report`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from basketd.errors import BadSetting
from basketd.settings.fields import flag_of
from basketd.settings.file import settings_in
from basketd.settings.mining import Mining
from basketd.settings.reading import Reading
from basketd.settings.spending import Spending
from basketd_cli.compiling import saying_if_kernels_compile
from basketd_cli.local_mining import ending_at_interrupt, mined
from basketd_cli.options import Config, Given, State, TableOrJson, with_settings
from basketd_cli.output import print_json
from basketd_cli.terminal import connect
from basketd_cli.views.look import Look
from basketd_cli.views.panels import asking


@with_settings(Look, Mining, Reading, Spending)
def report(
    given: Given,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The HTML file to write.")],
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE...]", help="Mine these as `mine` does, and ask no daemon.")
    ] = None,
    state: State = None,
    config: Config = None,
    format: TableOrJson = "table",
) -> None:
    """Write the dashboard's views as one self-contained HTML file, to mail or print.

    \b
    Examples:
      basketd report -o shop.html --title "Mill Road" --currency £
      basketd report -o shop.html sales-*.csv --window 28d
    """
    look = Look.parse(given)
    if files:
        from basketd_cli.views.offline import mined_into_report

        with ending_at_interrupt(), saying_if_kernels_compile():
            mined_into_report(partial(mined, files, settings_in(config) | given), output, look)
    elif unused := [flag_of(name) for name in given if name not in Look.names()] + ["--config"] * bool(config):
        raise BadSetting(f"{unused[0]} is for mining files, and a daemon has its own settings. Name files, or drop it.")
    else:
        from basketd_cli.views.reporting import check_output, write_report

        check_output(output)
        client = connect(state)
        write_report(output, asking(client), client.status(), look)
    if format == "json":
        print_json({"file": str(output)})
