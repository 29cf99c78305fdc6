import socket
from http.client import HTTPConnection
from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.daemons import basketd, running
from tests.views.browsing import dashboard
from tests.views.shops import BAD_FILE, days, deliver


def fetch(link, path, method="GET", **headers):
    connection = HTTPConnection(urlsplit(link).netloc)
    connection.request(method, path, headers=headers)
    return connection.getresponse()


def test_only_the_link_opens_it_and_only_for_reading(link):
    address = urlsplit(link)
    assert address.hostname == "127.0.0.1"
    assert fetch(link, address.path).status == fetch(link, address.path, Host="localhost:1").status == 200
    assert fetch(link, address.path).getheader("Referrer-Policy") == "no-referrer"
    assert fetch(link, address.path, Host="shop.example").status == 400
    assert fetch(link, address.path, "POST").status == 405
    for path in ("/", "/news/", "/wrong/", "/%C3%A9/news", address.path[:-2] + "/news", address.path + "v1/stop"):
        response = fetch(link, path)
        assert response.status == 403 and b"token" in response.read(), path


def test_mistakes_in_starting_it_are_explained(shop, tmp_path):
    assert basketd("dashboard", "--state", tmp_path).returncode == 3
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = shop.cli("dashboard", "--port", taken.getsockname()[1])
    assert done.returncode == 1 and "already in use" in done.stderr


def test_any_dates_can_be_chosen_and_a_wrong_address_says_so(page, chromium, link, shop):
    page.goto(link)
    page.select_option("#period", label="Other dates…")
    page.fill("#to", "2025-05-11")
    baskets = shop.client.sales(from_="2025-05-05", to="2025-05-11")["window"]["baskets"]
    chromium.shows("main", "5 to 11 May 2025", f"{baskets:,}")
    page.goto(f"{link}#period=2025-05-05..2025-05-05&store=Mill+%26+Co")
    chromium.shows("#bundles", "Nothing is bought together more than chance")
    page.get_by_text("Look by category").click()
    expect(page.locator("#level")).to_have_value("Category")
    for wrong, words in [("item=nothing", "No item has"), ("period=soon", "not a period"), ("level=x", "no level")]:
        page.goto(f"{link}#{wrong}")
        assert "--" not in chromium.shows("#view .empty", words)


def test_it_follows_a_daemon_from_empty_through_trouble_and_a_restart(page, chromium, tmp_path):
    files = days(14, customers=400)
    with running(tmp_path) as daemon:
        with dashboard(daemon) as link:
            page.goto(link)
            chromium.shows("main", "No sales have arrived yet")
            deliver(daemon, files[:12])
            chromium.shows("main", "7 to 18 Apr 2025", "13 to 18 Apr 2025, against 7 to 12 Apr 2025")
            (row := page.locator("#bundles a").first).focus()
            focused = row.get_attribute("href")
            deliver(daemon, files[12:13])
            chromium.shows("#choices", "7 to 19 Apr 2025")
            assert page.evaluate("document.activeElement.getAttribute('href')") == focused

            for number in range(5):
                daemon.drop(f"<i>bad{number}.csv", BAD_FILE + b"2,0101,1,%d\n" % number)
            chromium.shows("#attention", *(f"<i>bad{number}.csv was not counted" for number in range(5)), "2x")
            daemon.client.post("/v1/pause")
            chromium.shows("#attention", "may not show the latest sales")
            daemon.client.post("/v1/resume")

            daemon.kill()
            chromium.shows("header", "Not answering", "These are its last figures")
            page.fill("#search", "spaghetti")
            chromium.shows("#view", "as soon as basketd answers")
            daemon.start()
            deliver(daemon, files[13:])
            chromium.shows("main", "1 found", "7 to 20 Apr 2025")
            expect(page.locator("#attention")).to_be_hidden()
            expect(page.locator("#outage")).to_have_text("")
        expect(page.locator("header .health:visible")).to_have_text("Not updating")
        expect(page.get_by_text("This page is no longer updating")).to_be_visible()
