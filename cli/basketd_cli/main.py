"""The `basketd` command: finds the subcommand, runs it, and turns errors into a message and an exit status."""

import inspect
import io
import os
import signal
import sys
from collections.abc import Collection
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from basketd.api.client import NoDaemon, Refused
from basketd.errors import BadSetting, BasketdError
from basketd.output.inert import inert
from basketd.queries.questions import QUESTIONS
from basketd_cli.options import Command

FAILED = 1
WRONG_USAGE = 2
NO_DAEMON = 3

# Heading in --help -> command -> its module here, which has a function of the command's name.
# A question's command needs none: it is made from the question.
COMMANDS: dict[str, dict[str, str]] = {
    "Start": {
        "preview": "commands.preview",
        "init": "commands.preview",
        "demo": "commands.demo",
        "mine": "commands.mine",
        "run": "commands.run",
    },
    "Deliver": {
        "push": "commands.push",
        "batches": "commands.ledger",
        "retract": "commands.ledger",
        "dismiss": "commands.ledger",
    },
    "Ask": {
        **{name: "commands.asking" for name, kind in QUESTIONS.items() if kind.is_command()},
        "changes": "commands.changes",
        "alerts": "commands.alerts",
        "inspect": "commands.asking",
    },
    "Look": {
        "watch": "views.watch",
        "dashboard": "views.dashboard",
        "report": "views.report",
    },
    "Chain": {
        "sync": "commands.chain",
        "follow": "commands.chain",
    },
    "Operate": {
        "status": "commands.status",
        "notify": "commands.notify",
        "reload": "commands.control",
        "pause": "commands.control",
        "resume": "commands.control",
        "checkpoint": "commands.control",
        "stop": "commands.control",
        "backup": "commands.backups",
        "restore": "commands.backups",
        "verify": "commands.backups",
    },
}

HELP = """Mine a stream of shopping baskets: what sells together, and what earns most.

Exit status: 0 done, 1 failed, 2 wrong usage, 3 no daemon.

\b
Examples:
  basketd mine sales.csv
  basketd run --watch inbox
  basketd bundles
"""


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("basketd", version("basketd"))
        raise typer.Exit


def _root(version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version.")) -> None:
    pass


class _TidyHelp:
    """Typer keeps a docstring's line ends, and shows Python's types for switches and arguments."""

    help: str | None

    def format_help(self: Any, ctx: Any, formatter: Any) -> None:
        paragraphs = inspect.cleandoc(self.help or "").split("\n\n")
        self.help = "\n\n".join(each if each[:1] == "\b" else each.replace("\n", " ") for each in paragraphs)
        for parameter in self.get_params(ctx):
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
            elif parameter.param_type_name == "argument":
                parameter.metavar = parameter.display_name_raw.strip("[].").upper()  # the usage line adds these
                parameter.display_type_rich = lambda ctx: None
        super().format_help(ctx, formatter)  # type: ignore[misc]


class _Command(_TidyHelp, TyperCommand):
    pass


class _Group(_TidyHelp, TyperGroup):
    pass


def build_app(only: Collection[str] = ()) -> typer.Typer:
    """The whole command line or, to spare the imports, `only` some of its commands."""
    app = typer.Typer(
        name="basketd",
        cls=_Group,
        help=HELP,
        callback=_root,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    for heading, commands in COMMANDS.items():
        for name, module in commands.items():
            if name in only or not only:
                app.command(name, cls=_Command, rich_help_panel=heading)(_load_command(name, module))
    return app


def _load_command(name: str, module_name: str) -> Command:
    module = import_module(f"basketd_cli.{module_name}")
    command: Command = getattr(module, name, None) or module.command_for(QUESTIONS[name])
    return command


def exit_status(error: BasketdError) -> int:
    if isinstance(error, NoDaemon):
        return NO_DAEMON
    if isinstance(error, BadSetting) or (isinstance(error, Refused) and error.status == 400):
        return WRONG_USAGE
    return FAILED


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # what the locale cannot show becomes "?". Data formats are UTF-8.
        sys.stdout.reconfigure(errors="replace")
    asked = [word for word in sys.argv[1:2] if any(word in commands for commands in COMMANDS.values())]
    try:
        try:
            build_app(asked)(prog_name="basketd")
        finally:
            sys.stdout.flush()
    except BasketdError as error:
        print(*map(inert, str(error).split("\n")), sep="\n", file=sys.stderr)
        sys.exit(exit_status(error))
    except (SystemExit, OSError) as error:
        if isinstance(error, BrokenPipeError) or isinstance(error.__context__, BrokenPipeError):  # `| head`
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            signal.raise_signal(signal.SIGPIPE)
        if isinstance(error, SystemExit):
            raise
        print(inert(f"{error.filename or 'basketd'}: {error.strerror or error}."), file=sys.stderr, flush=True)
        os._exit(FAILED)  # or Python would try the failed output again, and complain
