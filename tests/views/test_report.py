import re

import pytest
from playwright.sync_api import expect

from tests.daemons import basketd
from tests.views.shops import SCRIPT, SETTINGS, hostile_days


@pytest.fixture(scope="module")
def report(hostile_shop, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "shop.html"
    done = hostile_shop.cli("report", "-o", path)
    assert done.returncode == 0, done.stderr
    return path


def card(path, name):
    return re.search(f'<section class="card {name}".*?</section>', path.read_text(), re.DOTALL)[0]


def test_it_needs_nothing_else_and_every_link_has_its_page(page, report):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    page.fill("#search", "hacked SCRIPT")
    expect(page.locator("#found li:visible")).to_have_count(1)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("#about h2")).to_have_text(SCRIPT)
    expect(page.locator("#about")).to_contain_text("Earns most together with")
    pages = page.evaluate(
        """[document, ...[...document.querySelectorAll("template")].map(each => each.content)]
        .flatMap(root => [...root.querySelectorAll("a")])
        .map(link => document.getElementById(link.getAttribute("href").slice(1))?.content.querySelector(".tiles"))
        .map(Boolean)"""
    )
    assert len(pages) > 100 and all(pages)
    assert page.evaluate("window.hacked") is None and requests == [report.as_uri()]


def test_it_reads_without_scripts_and_prints(browser, report):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(report.as_uri())
        assert page.locator(".top tbody tr").count() == 10 and page.locator(".chart:visible").count() == 5
        assert 1 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 3


def test_files_give_the_same_views_as_a_daemon(report, tmp_path):
    for name, content in hostile_days():
        (tmp_path / name).write_bytes(content)
    path = tmp_path / "mined.html"
    done = basketd("mine", *sorted(tmp_path.glob("*.csv")), *SETTINGS, "--report", path)
    assert done.returncode == 0 and "What earns most" in done.stdout, done.stderr
    for name in ("sales", "rules", "trends", "graph"):
        assert card(path, name) == card(report, name)
    assert "(batch 11)" in card(path, "top") and card(path, "borders").count("<svg") == 3


@pytest.mark.parametrize(
    ("content", "settings", "wanted"),
    [
        ("", [], "No sales yet"),
        ("1 2:-1:2 -3\n1 2 3:9:2 3 4\n", ["--min-support", "off"], "Tracking patterns is switched off"),
        ("1 2\n1 2 3\n", ["--min-utility", "off"], "Items sold"),
    ],
)
def test_odd_streams_still_make_a_report(tmp_path, content, settings, wanted):
    done = basketd("report", "-o", tmp_path / "odd.html", "-", *settings, input=content)
    assert done.returncode == 0, done.stderr
    assert wanted in (tmp_path / "odd.html").read_text()


def test_mistakes_are_refused_before_anything_is_written(hostile_shop, tmp_path):
    (sales := tmp_path / "monday.csv").write_text("kept")
    for words, message in [
        (["-o", sales, "tuesday.csv"], "Name a file like shop.html"),
        (["-o", tmp_path / "no" / "shop.html"], "there is no directory"),
        (["-o", tmp_path / "shop.html", "--window", "7d"], "--window is for mining files"),
    ]:
        done = hostile_shop.cli("report", *words)
        assert done.returncode == 2 and message in done.stderr
    assert sales.read_text() == "kept" and list(tmp_path.iterdir()) == [sales]
