"""The generated parts of the docs. `python -m tests.queries.references` writes them."""

import inspect
import re
import shlex
import tempfile
from itertools import groupby
from pathlib import Path
from typing import get_args

import typer

from basketd.output.documents import AnswerMetadata, PageMetadata
from basketd.simulation import shop_files
from basketd_cli.main import COMMANDS, build_app
from basketd_daemon.http.openapi import description
from basketd_daemon.http.routes import ENDPOINTS
from tests.daemons import running

DOCS = Path(__file__).parents[2] / "docs"
PAGES = ("cli.md", "api.md", "tutorial.md")
MARK = "<!-- What follows is generated: python -m tests.queries.references -->\n"


def _table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def _option(parameter):
    is_switch = getattr(parameter, "is_flag", False)
    value = parameter.metavar or "|".join(map(str, get_args(parameter.type_descriptor.annotation))) or "VALUE"
    words = [value] if parameter.param_type_name == "argument" else [parameter.opts[0], *[value] * (not is_switch)]
    return f"`{' '.join(words)}`", (parameter.help or "").replace(r"\[", "[")


def _command(name, command, first_seen):
    """A group of options that an earlier command has too is only linked to."""
    text, _, examples = inspect.cleandoc(command.help).partition("\b\nExamples:\n")
    yield from (f"### {name}", text.strip(), f"```sh\n{inspect.cleandoc(chr(10) + examples)}\n```")
    rows = []
    for panel, group in groupby(command.params, lambda parameter: getattr(parameter, "rich_help_panel", None)):
        options = tuple(_option(parameter) for parameter in group if not parameter.hidden)
        owner = first_seen.setdefault(options, name) if panel else name
        flags = ", ".join(f"`{option.strip('`').split()[0]}`" for option, _ in options)
        rows += options if owner == name else [(flags, f"As for [{owner}](#{owner}).")]
    if rows:
        yield _table(["option", "meaning"], rows)


def cli_reference():
    commands, first_seen = typer.main.get_command(build_app()).commands, {}
    for heading, names in COMMANDS.items():
        yield f"## {heading}"
        for name in names:
            yield from _command(name, commands[name], first_seen)


def api_reference():
    api = description(ENDPOINTS)
    yield "## Calls"
    for path, methods in api["paths"].items():
        for method, operation in methods.items():
            yield from (f"### {method.upper()} {path}", f"{operation['summary']} {operation['description']}".strip())
            if "requestBody" in operation:
                yield f"Body: {operation['requestBody']['description']}"
            if parameters := [_parameter(each) for each in operation["parameters"]]:
                yield _table(["parameter", "meaning"], parameters)
            answer = operation["responses"].pop("200")["content"].get("application/json", {}).get("schema", {})
            lines = [f"- **200** {_type(answer)}"] if "$ref" in answer else []
            lines += [f"- **{status}** {each['description']}" for status, each in operation["responses"].items()]
            yield "\n".join(lines[:-1])  # the last is the default
    yield "## Documents"
    yield "A field with `?` may be absent."
    for name, schema in sorted(api["components"]["schemas"].items()):
        yield from (f"### {name}", schema.get("description", ""), _fields(schema))


def _type(schema):
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if "anyOf" in schema:
        return " or ".join(sorted(map(_type, schema["anyOf"]), key="null".__eq__))
    if "enum" in schema:
        return " or ".join(f"`{value}`" for value in schema["enum"])
    if "items" in schema:
        return f"list of {_type(schema['items'])}"
    return f"map to {_type(schema['additionalProperties'])}" if "additionalProperties" in schema else schema["type"]


def _fields(schema):
    """Fields of one type share a row, and those of the common head are only linked to."""
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    fields, by_type = schema["properties"], {}
    has_head = set(AnswerMetadata.__annotations__) <= set(fields)
    for name, field in fields.items():
        if not (has_head and name in PageMetadata.__annotations__):
            by_type.setdefault(_type(field), []).append(f"`{name}`" + "?" * (name not in schema["required"]))
    head = [("[the common head](#the-common-head)", "")] * has_head
    return _table(["field", "type"], head + [(", ".join(names), kind) for kind, names in by_type.items()])


def _parameter(parameter):
    choices = parameter["schema"].get("enum") or ["true"] * (parameter["schema"]["type"] == "boolean")
    name = f"`{parameter['name']}={'|'.join(choices)}`" if choices else f"`{parameter['name']}`"
    return name + " (header)" * (parameter["in"] == "header"), parameter["description"]


def tutorial(text):
    """Each console block with what its command prints for the demo's shop."""
    with tempfile.TemporaryDirectory() as folder, running(Path(folder)) as daemon:
        for name, content in shop_files():
            daemon.client.push(content, name)

        def block(match):
            done = daemon.cli(*shlex.split(match[1]))
            return f"```console\n$ basketd {match[1]}\n{done.stdout}{done.stderr}```"

        return re.sub(r"```console\n\$ basketd (.*?)\n.*?```", block, text, flags=re.DOTALL)


def current(page):
    text = (DOCS / page).read_text()
    if page == "tutorial.md":
        return tutorial(text)
    blocks = cli_reference() if page == "cli.md" else api_reference()
    return text.partition(MARK)[0] + MARK + "\n" + "\n\n".join(filter(None, blocks)) + "\n"


if __name__ == "__main__":
    for page in PAGES:
        (DOCS / page).write_text(current(page))
