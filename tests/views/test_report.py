import re
import subprocess

import pytest

from tests.daemons import basketd
from tests.views.conftest import LOOK
from tests.views.shops import days


def first_screen(path):
    return re.search('<div id="view">.*<details id="technical-section"', path.read_text(), re.DOTALL)[0]


def test_it_needs_nothing_else_and_has_every_product(page, chromium, report, shop):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    for typed in (" ", "pate", "FROZEN lemon", "010"):
        page.fill("#search", typed)
        chromium.shows("#found h2", f"{shop.client.products(match=typed)['total']:,} found")
    assert requests == [report.as_uri()]


def test_it_prints_at_a_readable_size_on_full_pages(page, chromium, report, pdftotext, tmp_path):
    page.goto(report.as_uri())
    chromium.shows("#bundles")
    page.pdf(path=tmp_path / "shop.pdf", format="A4")
    boxes = subprocess.run(["pdftotext", "-bbox", tmp_path / "shop.pdf", "-"], capture_output=True, text=True).stdout
    sheets = [
        re.findall(r'yMin="([\d.]+)" xMax="[\d.]+" yMax="([\d.]+)">\d', each) for each in boxes.split("<page ")[1:]
    ]
    assert len(sheets) == 2 and max(float(bottom) for _, bottom in sheets[0]) > 0.85 * 842
    assert min(float(bottom) - float(top) for sheet in sheets for top, bottom in sheet) >= 9
    assert "Find" not in boxes and "technical" not in boxes


def test_files_give_a_daemons_report_and_the_same_file_each_time(report, files, tmp_path):
    for name, content in files:
        (tmp_path / name).write_bytes(content)
    for path in (tmp_path / "one.html", tmp_path / "other.html"):
        done = basketd("report", "-o", path, *(tmp_path / name for name, _ in files), *LOOK)
        assert done.returncode == 0, done.stderr
    assert path.read_bytes() == (tmp_path / "one.html").read_bytes()
    assert first_screen(path) == first_screen(report)


def test_one_long_export_has_a_bar_for_each_day_and_a_rise(tmp_path):
    header, _, _ = days(1)[0][1].partition(b"\n")
    (sales := tmp_path / "all.csv").write_bytes(header + b"\n" + b"".join(c.partition(b"\n")[2] for _, c in days(28)))
    done = basketd("mine", sales, "--report", tmp_path / "all.html")
    assert done.returncode == 0 and "Bundles" in done.stdout, done.stderr
    screen = first_screen(tmp_path / "all.html")
    assert screen.count("--height") == 28 and "Prosecco" in screen.partition('id="rising"')[2]


@pytest.mark.parametrize(
    ("content", "settings", "wanted"),
    [
        ("", [], "There are no sales to show yet"),
        ("1 2:-1:2 -3\n1 2 3:9:2 3 4\n", ["--min-support", "off"], "These sales have no dates"),
        ("1 2\n1 2 3\n", ["--min-utility", "off"], "Items sold"),
    ],
)
def test_odd_streams_make_a_report_without_todays_date(tmp_path, content, settings, wanted):
    done = basketd("report", "-o", tmp_path / "odd.html", "-", *settings, input=content)
    assert done.returncode == 0, done.stderr
    screen = first_screen(tmp_path / "odd.html")
    assert wanted in screen and not re.search(r"\b20\d\d\b", screen)


def test_mistakes_are_refused_before_anything_is_written(shop, tmp_path):
    (sales := tmp_path / "monday.csv").write_text("kept")
    for words, message in [
        (["-o", sales, "tuesday.csv"], "Name a file like shop.html"),
        (["-o", tmp_path / "no" / "shop.html"], "there is no directory"),
        (["-o", tmp_path / "shop.html", "--window", "7d"], "--window is for mining files"),
    ]:
        done = shop.cli("report", *words)
        assert done.returncode == 2 and message in done.stderr
    assert sales.read_text() == "kept" and list(tmp_path.iterdir()) == [sales]
