"""The generated parts of the docs. `python -m tests.queries.references [PAGE...]` writes them."""

import inspect
import re
import shlex
import sys
import tempfile
import textwrap
from dataclasses import fields
from pathlib import Path
from typing import get_args

import typer

from basketd.output.documents import AnswerMetadata, PageMetadata
from basketd.queries.options import Filters, Page
from basketd.queries.questions import QUESTIONS
from basketd.settings.fields import flag_of
from basketd.settings.scope import Scope
from basketd.simulation import shop_files
from basketd_cli.main import COMMANDS, build_app
from basketd_daemon.http.openapi import description
from basketd_daemon.http.routes import ENDPOINTS
from tests.daemons import running

DOCS = Path(__file__).parents[2] / "docs"
PAGES = ("cli.md", "api.md", "tutorial.md")
MARK = "<!-- What follows is generated: python -m tests.queries.references -->\n"

# Options that many commands and calls take. cli.md describes each group once.
SHARED = {"Level and slice": Scope, "Paging": Page, "Filters": Filters}
# The panels of --help whose options are settings, and where configuration.md describes them.
SETTINGS = {
    "Mining": "mining",
    "Reading": "reading",
    "Service": "service",
    "Budgets": "budgets-and-retention",
    "Budgets and retention": "budgets-and-retention",
}
COMMON_FLAGS = ("--state", "--config", "--format")  # the top of cli.md describes these
SYNC_CALLS = "/v1/sync"  # they are only for `basketd sync`, so api.md leaves them to the OpenAPI document


def _table(headings, rows):
    if not rows:
        return ""
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def _paragraph(text, indent=""):
    """Filled to the docs' width. Lines do not break within code or a link."""
    words = re.sub(r"`.*?`|\[.*?\]", lambda span: span[0].replace(" ", "\0"), " ".join(text.split()))
    filled = textwrap.fill(words, 120, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
    return filled.replace("\0", " ")


def _anchor(heading):
    return "#" + re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def _without_shared(meanings, page):
    """Of these meanings by flag, those that no shared group gives, and a link to each group that they hold."""
    own, links = dict(meanings), []
    for heading, group in SHARED.items():
        shared = {flag_of(field.name): field.metadata["help"] for field in fields(group)}
        if shared.keys() <= meanings.keys() and shared.items() & meanings.items():
            own = {flag: meaning for flag, meaning in own.items() if shared.get(flag) != meaning}
            links.append(f"[{heading.lower()}]({page}{_anchor(heading)})")
    return own, links


def _usage(parameter):
    if parameter.param_type_name == "argument":
        return f"`{parameter.metavar or parameter.name.upper()}`"
    if parameter.is_flag:
        return f"`{parameter.opts[0]}`"
    value = parameter.metavar or "|".join(map(str, get_args(parameter.type_descriptor.annotation)))
    return f"`{parameter.opts[0]} {value}`"


def _command(name, command):
    text, _, examples = inspect.cleandoc(command.help).partition("\b\nExamples:\n")
    shown = {each.opts[0]: each for each in command.params if not each.hidden}
    panels = {flag: each.rich_help_panel for flag, each in shown.items() if each.rich_help_panel in SETTINGS}
    common = [flag for flag in COMMON_FLAGS if flag in shown and flag not in panels]
    meanings = {flag: each.help.replace(r"\[", "[") for flag, each in shown.items() if flag not in {*panels, *common}}
    own, links = _without_shared(meanings, "")
    links += [f"[{panel.lower()}](configuration.md#{SETTINGS[panel]})" for panel in dict.fromkeys(panels.values())]
    links += [_usage(shown[flag]) if flag == "--format" else f"`{flag}`" for flag in common]

    yield f"### {name}"
    yield _paragraph(text)
    yield textwrap.indent(textwrap.dedent(examples), "    ")
    yield _table(["option", "meaning"], [(_usage(shown[flag]), meaning) for flag, meaning in own.items()])
    yield _paragraph(f"Shared options: {', '.join(links)}.")


def cli_reference():
    commands = typer.main.get_command(build_app()).commands
    of_top = {each.opts[0]: each for each in commands["top"].params}
    for heading, group in SHARED.items():
        options = [of_top[flag_of(field.name)] for field in fields(group)]
        yield f"### {heading}"
        yield _table(["option", "meaning"], [(_usage(each), each.help) for each in options])
    for heading, names in COMMANDS.items():
        yield f"## {heading}"
        for name in names:
            yield from _command(name, commands[name])


class Documents:
    """Describes each JSON document once, under the first heading that needs it."""

    def __init__(self, schemas):
        self._schemas = schemas
        self._headings = {}

    def describe(self, names, heading):
        """A list of those that are new, with the documents within them."""
        entries = []
        for name in names:
            if name not in self._headings:
                self._headings[name] = heading
                entries += self._entry(name, heading)
        return "\n".join(filter(None, entries))

    def type_of(self, schema, heading):
        if "$ref" in schema:
            name = _referred(schema)[0]
            where = self._headings.get(name, heading)
            return name if where == heading else f"[{name}]({_anchor(where)})"
        if "anyOf" in schema:
            return " or ".join(sorted((self.type_of(each, heading) for each in schema["anyOf"]), key="null".__eq__))
        if "enum" in schema:
            return " or ".join(f"`{value}`" for value in schema["enum"])
        if "items" in schema:
            return f"list of {self.type_of(schema['items'], heading)}"
        if "additionalProperties" in schema:
            return f"map to {self.type_of(schema['additionalProperties'], heading)}"
        return schema["type"]

    def _entry(self, name, heading):
        schema = self._schemas[name]
        own = schema.get("properties", {})
        parts = []
        if AnswerMetadata.__annotations__.keys() <= own.keys():
            own = {field: kind for field, kind in own.items() if field not in PageMetadata.__annotations__}
            parts.append("[the common head](#the-common-head)")
        by_type = {}
        for field, kind in own.items():
            by_type.setdefault(self.type_of(kind, heading), []).append(
                f"`{field}`" if field in schema["required"] else f"`{field}`?"
            )
        parts += [f"{', '.join(names)} ({kind})" for kind, names in by_type.items()]
        lines = [
            _paragraph(f"- **{name}.** {schema.get('description', '')}", indent="  "),
            "  " + _paragraph(f"- {'; '.join(parts) or self.type_of(schema, heading)}", indent="    "),
        ]
        return [*lines, self.describe(_referred(own), heading)]


def _referred(schema):
    return re.findall(r"#/components/schemas/(\w+)", str(schema))


def _parameter(parameter):
    choices = parameter["schema"].get("enum") or ["true"] * (parameter["schema"]["type"] == "boolean")
    name = f"`{parameter['name']}={'|'.join(choices)}`" if choices else f"`{parameter['name']}`"
    return name + " (header)" * (parameter["in"] == "header")


def _call(method, path, operation, documents):
    """A question's `format` and errors are those of all questions, which the top of api.md gives."""
    heading = f"{method.upper()} {path}"
    name = path.removeprefix("/v1/")
    parameters = {flag_of(each["name"]): each for each in operation["parameters"]}
    is_question = parameters.pop("--format", None) is not None
    own, links = _without_shared({flag: each["description"] for flag, each in parameters.items()}, "cli.md")
    responses = operation["responses"]
    answer = responses["200"]["content"].get("application/json", {}).get("schema", {})

    sentences = [operation["summary"], operation["description"]]
    if "requestBody" in operation:
        sentences.append(f"Body: {operation['requestBody']['description']}")
    if own and name in QUESTIONS and QUESTIONS[name].is_command():
        names = ", ".join(_parameter(parameters[flag]) for flag in own)
        sentences.append(f"It takes {names}, as [the command](cli.md#{name}) does.")
        own = {}
    if links:
        sentences.append(f"Shared parameters: {', '.join(links)}.")
    if "$ref" in answer:
        sentences.append(f"Answer: {documents.type_of(answer, heading)}.")
    errors = [(status, each["description"]) for status, each in responses.items() if status not in ("200", "default")]

    yield f"### {heading}"
    yield _paragraph(" ".join(sentences))
    yield _table(["parameter", "meaning"], [(_parameter(parameters[flag]), meaning) for flag, meaning in own.items()])
    if not is_question:
        yield _paragraph(" ".join(f"**{status}** {when}" for status, when in errors))
    yield documents.describe(_referred(answer), heading)


def api_reference():
    api = description(ENDPOINTS)
    schemas = api["components"]["schemas"]
    documents = Documents(schemas)
    head = {name: schemas["TopAnswer"]["properties"][name] for name in AnswerMetadata.__annotations__}
    yield documents.describe(_referred(head), "The common head")
    yield "## Calls"
    for path, methods in api["paths"].items():
        if not path.startswith(SYNC_CALLS):
            for method, operation in methods.items():
                yield from _call(method, path, operation, documents)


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
    for page in sys.argv[1:] or PAGES:
        (DOCS / page).write_text(current(page))
