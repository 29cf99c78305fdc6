"""The examples in the public classes' docstrings give what they show, and each question is a method of both."""

import doctest
import subprocess
import sys

import pytest

from basketd import Client, Miner
from basketd.queries.asking import ANSWERING
from basketd.queries.questions import QUESTIONS
from tests.daemons import running


def run_examples(kind):
    examples = doctest.DocTestParser().get_doctest(kind.__doc__, {kind.__name__: kind}, kind.__name__, None, 0)
    results = doctest.DocTestRunner().run(examples)
    assert results.attempted and not results.failed


def test_the_miners_example():
    run_examples(Miner)


def test_the_clients_example(tmp_path, monkeypatch):
    with running(tmp_path) as daemon:
        monkeypatch.setenv("BASKETD_STATE", str(daemon.state))
        run_examples(Client)


@pytest.mark.parametrize("name", QUESTIONS)
def test_each_question_is_a_method(name):
    assert getattr(Miner, name).__doc__ == getattr(Client, name).__doc__ and QUESTIONS[name].summary()


def test_the_questions_that_are_served_are_those_that_can_be_answered():
    assert set(QUESTIONS.values()) == set(ANSWERING)


def test_only_a_questions_own_argument_goes_by_position():
    with pytest.raises(TypeError, match="keywords"):
        Miner().top(5)


def test_the_client_needs_only_the_standard_library():
    code = "import sys; before = set(sys.modules); from basketd import Client; print(*set(sys.modules) - before)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()

    assert {name.partition(".")[0] for name in imported} - sys.stdlib_module_names == {"basketd"}
