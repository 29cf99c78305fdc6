import socket
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.daemons import basketd, running
from tests.views.browsing import dashboard
from tests.views.shops import BAD_FILE, SCRIPT, SETTINGS, days, deliver


@pytest.fixture(scope="module")
def link(hostile_shop):
    with dashboard(hostile_shop, "--currency", "£", "--title", "<b>Ours") as printed:
        yield printed


def loaded(page, link):
    page.goto(link)
    expect(page.get_by_text("Working it out")).to_have_count(0)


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
    for path in ("/", "/news/", "/wrong/", "/%C3%A9/news", address.path[:-2] + "/products", address.path + "v1/stop"):
        response = fetch(link, path)
        assert response.status == 403 and b"token" in response.read(), path


def test_mistakes_in_starting_it_are_explained(hostile_shop, tmp_path):
    assert basketd("dashboard", "--state", tmp_path).returncode == 3
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = hostile_shop.cli("dashboard", "--port", taken.getsockname()[1])
    assert done.returncode == 1 and "already in use" in done.stderr


def test_every_view_shows_what_the_queries_answer(page, link, hostile_shop):
    loaded(page, link)
    status, best = hostile_shop.client.status(), hostile_shop.client.top(min_size=2, limit=10)["itemsets"]
    expect(page.locator("main .tiles")).to_contain_text(f"£{status['window']['utility']:,.0f}")
    assert page.locator(".top td:last-child").all_inner_texts() == [f"£{row['utility']:,.2f}" for row in best]
    assert page.locator(".top .spark").count() == 10 and page.locator(".move").count()
    assert [page.locator(f".sales .{chart} .bar").count() for chart in ("utility", "support")] == [5, 12]
    assert page.locator(".border b").all_inner_texts() == [f"{status['counts'][b]:,}" for b in ("ndis", "dis", "ifs")]
    assert page.locator(".border .chart").count() == 3
    expect(page.locator(".trends table").first).to_contain_text(SCRIPT)
    expect(page.locator(".rules")).to_contain_text("Nappies → Baby wipes")
    assert sorted(page.locator(".group", has_text="Cereal").locator("li").all_inner_texts()) == [
        "Bananas",
        "Cereal",
        "Milk",
    ]


def test_names_stay_text_and_fit_a_phone_in_light_and_dark(page, link):
    page.set_viewport_size({"width": 340, "height": 700})
    loaded(page, link)
    page.locator(".top a", has_text="onerror").first.click()
    expect(page.locator("#about h2")).to_contain_text("</template>")
    assert page.evaluate("window.hacked") is None and not page.locator("img").count()
    assert page.locator("h1").inner_text() == "<b>Ours"
    assert not {"\x1b", "\u202e"} & set(page.content())
    for element in ("html", "dialog"):
        assert page.locator(element).evaluate("each => each.scrollWidth <= each.clientWidth")
    page.keyboard.press("Escape")

    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.click("#theme")
    assert background() == light


def test_the_keyboard_finds_a_product_and_opens_its_history(page, link, hostile_shop):
    loaded(page, link)
    page.keyboard.press("/")
    page.keyboard.type("BUNS bur")
    expect(page.locator("#found li")).to_have_count(1)
    page.keyboard.press("Enter")
    expect(page.locator("#about h2")).to_have_text("Burger buns")
    answer = hostile_shop.client.get("/v1/support", item="Burger buns", explain=True)
    for text in (f"£{answer['utility']:.2f}", answer["explanation"]["borders"]["reason"], "Earns most together with"):
        expect(page.locator("#about")).to_contain_text(text)
    assert page.locator("#about .share .bar").count() == 12
    page.keyboard.press("Escape")
    expect(page).to_have_url(link)

    page.locator(".top a").nth(2).focus()
    page.keyboard.press("Enter")
    expect(page.locator("#about")).to_contain_text("Bought together")
    page.go_back()
    expect(page.locator(".top a").nth(2)).to_be_focused()
    page.goto(f"{link}#item=nothing")
    expect(page.locator("#about")).to_contain_text("No item has the id or name")


def test_it_follows_a_daemon_from_empty_through_trouble_and_a_restart(page, tmp_path):
    files, main = days(), page.locator("main")
    with running(tmp_path, *SETTINGS) as daemon:
        with dashboard(daemon) as link:
            loaded(page, link)
            expect(main).to_contain_text("No sales have arrived yet")
            deliver(daemon, files[:2])
            expect(page.locator(".top .scope")).to_contain_text("up to batch 2. Partial")
            daemon.client.post("/v1/pause")
            daemon.drop("<i>bad.csv", BAD_FILE)
            daemon.client.push(files[2][1], files[2][0])
            for text in ("These answers are stale", "<i>bad.csv was not counted", "waiting in 1 batch"):
                expect(main).to_contain_text(text)
            expect(page.locator(".top .scope")).to_contain_text("Stale")
            daemon.client.post("/v1/resume")
            daemon.kill()
            expect(main).to_contain_text("The daemon is not answering")
            expect(page.locator(".top tbody tr")).to_have_count(10)
            daemon.start()
            deliver(daemon, files[3:])
            expect(page.locator(".trends .scope")).to_contain_text("up to batch 12.")
            expect(main).not_to_contain_text("not answering")
            expect(page.locator(".top .scope .tag")).to_have_count(0)
        expect(page.locator("#lost")).to_be_visible()
