"""The TOML file. Its keys are the flags' names, and one file serves `run`, `mine` and `preview`."""

import tomllib
from dataclasses import fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from basketd.errors import BadSetting
from basketd.settings.mining import Mining
from basketd.settings.reading import Reading
from basketd.settings.service import Bounds, Service

GROUPS = (Service, Mining, Reading, Bounds)
FIELDS = {each.name: each.metadata for group in GROUPS for each in fields(group)}


def settings_in(path: Path | None) -> dict[str, Any]:
    """The file's values by field name, checked, as `Group.parse` takes them. Paths in it start from its directory."""
    if path is None:
        return {}
    values: dict[str, Any] = {}
    for key, value in _load(path).items():
        name = key.replace("-", "_")
        if name not in FIELDS:
            raise BadSetting(f"{path}: there is no setting {key!r}. {_advice(name, value)}")
        if name in values:
            raise BadSetting(f"{path}: {key} is set twice, once with - and once with _. Remove one.")
        try:
            values[name] = _checked(name, value, path.parent)
        except ValueError as error:
            raise BadSetting(f"{path}: {key} = {value!r} cannot be used: {error}.") from None
    return values


def _load(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"), parse_float=str)  # 0.005 stays exact
    except OSError as error:
        raise BadSetting(f"{path} cannot be read: {error.strerror}. Check the path given to --config.") from None
    except ValueError as error:
        advice = 'Write each line like min-support = "0.5%", in UTF-8.'
        raise BadSetting(f"{path} is not valid TOML: {error}. {advice}") from None


def _advice(name: str, value: object) -> str:
    if isinstance(value, dict):
        return "The file has no sections: remove the heading."
    close = get_close_matches(name, FIELDS, n=1)
    return f"Did you mean {close[0].replace('_', '-')}?" if close else "`basketd run --help` lists them."


def _checked(name: str, value: Any, directory: Path) -> Any:
    field = FIELDS[name]
    for one in value if field["many"] and isinstance(value, list) else [value]:
        if isinstance(one, list | dict):
            raise ValueError("give one text or number, as on the command line")
        field["parse"](str(one).strip())
    return directory.absolute() / str(value) if field["metavar"] in ("FILE", "DIR") else value
