import os
import re
import shlex

import pytest
import typer

from basketd_cli.main import build_app
from basketd_daemon.http.openapi import description
from basketd_daemon.http.routes import ENDPOINTS
from tests.daemons import basketd
from tests.queries.references import DOCS, PAGES, current


@pytest.mark.parametrize("page", PAGES)
def test_the_docs_are_current(page):
    assert (DOCS / page).read_text() == current(page), "run python -m tests.queries.references"


def test_every_call_is_described():
    operations = [operation for methods in description(ENDPOINTS)["paths"].values() for operation in methods.values()]

    assert len({operation["operationId"] for operation in operations}) == len(ENDPOINTS)
    for operation in operations:
        assert operation["summary"] and operation["responses"]["200"]["description"], operation
        assert all(parameter["description"] for parameter in operation["parameters"])


def test_every_command_has_examples_that_use_only_real_flags():
    commands = typer.main.get_command(build_app()).commands

    for name, command in commands.items():
        examples = [shlex.split(line, comments=True) for line in command.help.partition("Examples:")[2].splitlines()]
        own = [words for words in examples if words[:2] == ["basketd", name] and "&&" not in words]
        flags = {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
        assert own, name
        assert {word for words in own for word in words if word.startswith("--")} <= flags


def test_messages_and_docs_name_only_real_commands():
    commands = typer.main.get_command(build_app()).commands
    sources = [path for part in ("mining", "store", "daemon", "cli") for path in (DOCS.parent / part).rglob("*.py")]

    for path in [*sources, *DOCS.glob("*.md")]:
        assert set(re.findall(r"`basketd ([a-z]+)", path.read_text())) <= set(commands), path


def test_the_shell_completes_options():
    asking = {"_BASKETD_COMPLETE": "complete_bash", "COMP_WORDS": "basketd top --ex", "COMP_CWORD": "2"}

    assert basketd(env=os.environ | asking).stdout.split() == ["--expand"]


def test_help_fills_its_lines_and_gives_a_switch_no_value():
    narrow = os.environ | {"COLUMNS": "80"}

    root, top = basketd("--help", env=narrow).stdout, basketd("top", "--help", env=narrow).stdout
    support = basketd("support", "--help", env=narrow).stdout

    assert "<bool>" not in root + top and "<list" not in support and "{ITEM}... " in support
    assert "A filter applies before the cut" in top and "\n   basketd top --with milk" in top
