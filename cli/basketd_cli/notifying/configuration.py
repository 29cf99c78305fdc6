"""The file that names the targets. It holds secrets, so an error names a key and never its value."""

import socket
import tomllib
from dataclasses import dataclass
from datetime import time
from pathlib import Path
from typing import Any

from basketd.errors import BadSetting
from basketd.settings.amounts import Duration
from basketd.settings.fields import Group, setting
from basketd_cli.notifying.targets import Target, target_at

EXAMPLE = 'Under a line [targets], write one like: phone = "ntfys://my-topic"'


def _time_of_day(text: str) -> time:
    try:
        return time(*map(int, text.split(":", 2)))  # type: ignore[arg-type]
    except ValueError:
        raise ValueError('write it like "07:30"') from None


@dataclass(frozen=True)
class Notifying(Group):
    """The settings above the file's [targets]."""

    shop: str = setting(socket.gethostname(), str, "NAME", "Begins each title. Default: the machine's name.")
    digest: time | None = setting(None, _time_of_day, "HH:MM", "Send a digest each day at this time. Default: none.")
    down_after: Duration = setting(
        Duration(300), Duration.parse, "TIME", "Report a daemon that has not answered for this long. Default: 5m."
    )


def load(path: Path) -> tuple[Notifying, dict[str, Target]]:
    """The settings, and the targets by name."""
    values = {key.replace("-", "_"): value for key, value in _read(path).items()}
    addresses = values.pop("targets", None)
    if unknown := values.keys() - Notifying.names():
        known = ", ".join(Notifying.names()).replace("_", "-")
        raise BadSetting(f"{path}: there is no setting {min(unknown)!r}. There are {known}. Is it a target? {EXAMPLE}")
    if not addresses or not isinstance(addresses, dict):
        raise BadSetting(f"{path} names no target. {EXAMPLE}")
    try:
        settings = Notifying.parse(values)
    except BadSetting as error:
        raise BadSetting(f"{path}: {str(error).removeprefix('--')}") from None
    return settings, {name: _target(path, name, address) for name, address in addresses.items()}


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        place = "The file" if ":/" in str(path) else path  # it is a URL, and may hold a password
        raise BadSetting(f"{place} cannot be read: {error.strerror}. Give a TOML file of targets. {EXAMPLE}") from None
    except ValueError as error:
        raise BadSetting(f"{path} is not valid TOML in UTF-8: {error}. {EXAMPLE}") from None


def _target(path: Path, name: str, address: object) -> Target:
    if name.replace("-", "_") in Notifying.names():
        raise BadSetting(f"{path}: {name} is a setting. Move it above the line [targets].")
    try:
        return target_at(address)
    except ValueError as error:
        raise BadSetting(f"{path}: the target {name} cannot be used: {error}.") from None
