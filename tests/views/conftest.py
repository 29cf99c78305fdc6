import os
import shutil

import pytest
from playwright.sync_api import expect

from tests.daemons import running
from tests.views.browsing import chromium
from tests.views.shops import SETTINGS, deliver, hostile_days


def needs(program):
    if not shutil.which(program):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


@pytest.fixture(scope="module")
def browser():
    needs("chromium")
    expect.set_options(timeout=20_000)
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    """Any script error, and anything that the page's own policy had to block, fails the test."""
    opened, faults = browser.new_page(), []
    opened.on("pageerror", faults.append)
    opened.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    yield opened
    opened.close()
    assert not faults


@pytest.fixture
def tmux():
    needs("tmux")


@pytest.fixture(scope="session")
def hostile_shop(tmp_path_factory):
    """A daemon that tests only read."""
    with running(tmp_path_factory.mktemp("hostile"), *SETTINGS) as daemon:
        deliver(daemon, hostile_days())
        yield daemon
