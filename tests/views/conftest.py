"""One daemon, one dashboard, one report and one of each browser serve all the tests that only read."""

import os
import shutil

import pytest
from playwright.sync_api import expect

from tests.daemons import running
from tests.views import browsing
from tests.views.shops import deliver, supermarket

LOOK = ["--currency", "£", "--title", "<b>Ours"]


def needs(program):
    if not shutil.which(program):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


@pytest.fixture(scope="module")
def browser():
    needs("chromium")
    expect.set_options(timeout=1000 * browsing.PATIENCE)
    with browsing.chromium() as started:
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
def chromium(page):
    return browsing.ChromiumTab(page)


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    needs("firefox-esr")
    with browsing.firefox(tmp_path_factory.mktemp("firefox")) as tab:
        yield tab


@pytest.fixture
def tmux():
    needs("tmux")


@pytest.fixture
def pdftotext():
    needs("pdftotext")


@pytest.fixture(scope="session")
def files():
    return supermarket()


@pytest.fixture(scope="session")
def shop(tmp_path_factory, files):
    """At default settings."""
    with running(tmp_path_factory.mktemp("shop")) as daemon:
        deliver(daemon, files)
        yield daemon


@pytest.fixture(scope="session")
def link(shop):
    with browsing.dashboard(shop, *LOOK) as printed:
        yield printed


@pytest.fixture(scope="session")
def report(shop, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "shop.html"
    done = shop.cli("report", "-o", path, *LOOK)
    assert done.returncode == 0, done.stderr
    return path
