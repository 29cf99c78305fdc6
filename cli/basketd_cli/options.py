"""Flags that several commands share, each defined once."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import Field, fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from basketd.errors import BadSetting
from basketd.output.files import FILE_FORMATS
from basketd.settings.fields import Group, flag_of

Command = Callable[..., None]

Given = dict[str, Any]
"""The settings that were given as flags, by field name, as text. `Group.parse` and `Client.get` both take it."""

State = Annotated[
    str | None,
    typer.Option(
        "--state",
        envvar="BASKETD_STATE",
        metavar="DIR",
        help="The daemon's state directory, or its URL. Default: your own daemon, else the system's.",
    ),
]


def _not_on_a_terminal(format: str) -> str:
    """Checked with the other options, so that no mining is spent on an answer that cannot be shown."""
    if format in FILE_FORMATS and sys.stdout.isatty():
        raise BadSetting(f"A terminal cannot show {format}. Send it to a file: --format {format} > answer.{format}")
    return format


FORMAT_OPTION = typer.Option(
    "--format", help="How to print the answer. Redirect xlsx and parquet to a file.", callback=_not_on_a_terminal
)
Format = Annotated[Literal["table", "json", "csv", "spmf", "xlsx", "parquet"], FORMAT_OPTION]
TEXT_FORMAT_OPTION = typer.Option("--format", help="How to print the answer.")
TableOrJson = Annotated[Literal["table", "json"], TEXT_FORMAT_OPTION]
Config = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="Read settings from this TOML file. A flag beats it.")
]
Yes = Annotated[bool, typer.Option("--yes", help="Go ahead even if stored data is discarded.")]


def with_settings(*groups: type[Group]) -> Callable[[Command], Command]:
    """Give a command a flag for each field of the groups. It receives those that were used as its `given`.

    A field that the command has a parameter for is left to it.
    """

    def decorate(command: Command) -> Command:
        own = inspect.signature(command, eval_str=True).parameters
        flags = {each.name: _flag(group, each) for group in groups for each in fields(group) if each.name not in own}
        parameters = [each.replace(kind=each.KEYWORD_ONLY) for name, each in own.items() if name != "given"]
        parameters += flags.values()

        @wraps(command)
        def collect(**values: Any) -> None:
            given = {name: value for name in flags if (value := values.pop(name)) not in (None, [])}
            command(given=given, **values)

        collect.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        collect.__annotations__ = {each.name: each.annotation for each in parameters}
        return collect

    return decorate


def _flag(group: type[Group], field: Field[Any]) -> inspect.Parameter:
    option = typer.Option(
        flag_of(field.name),
        metavar=field.metadata["metavar"] or None,
        help=field.metadata["help"].replace("[", r"\["),  # Rich would take it for markup
        hidden=getattr(group, "is_hidden", False),
        rich_help_panel=field.metadata["heading"] or getattr(group, "heading", group.__name__),
    )
    kind: Any = bool if isinstance(field.default, bool) else list[str] if field.metadata["many"] else str
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
