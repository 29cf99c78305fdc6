"""`basketd run`."""

from typing import Annotated, Literal

import typer

from basketd.settings.file import GROUPS
from basketd_cli.options import Config, Given, Yes, with_settings

LogFormat = Annotated[Literal["table", "json"], typer.Option("--format", help="Log plain lines, or JSON on each.")]


@with_settings(*GROUPS)
def run(given: Given, config: Config = None, yes: Yes = False, format: LogFormat = "table") -> None:
    """Run the daemon: take deliveries from a directory and a socket, and keep the answers current.

    It stays in the foreground. Ctrl-C or SIGTERM writes a checkpoint and stops it, and SIGHUP reloads its settings.

    \b
    Examples:
      basketd run --watch inbox
      basketd run --state shop --watch inbox --window 7d --exclude POSTAGE
      basketd run --config basketd.toml
    """
    from basketd_daemon.process import run_daemon

    run_daemon(config and config.absolute(), given, yes, logs_json=format == "json")
