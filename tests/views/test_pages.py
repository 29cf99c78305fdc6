"""What the dashboard and the report have in common, in real browsers."""

import re

import pytest
from playwright.sync_api import expect

from tests.views.browsing import forwarded
from tests.views.shops import LONG, SCRIPT

JARGON = re.compile(r"--[a-z]|`|itemset|CHUI|NDIS|\b(batch|window|daemon|lift|support|utility)\b", re.IGNORECASE)


@pytest.fixture(params=["dashboard", "report"])
def address(request):
    return (
        request.getfixturevalue("link") if request.param == "dashboard" else request.getfixturevalue("report").as_uri()
    )


def first_bundle(shop, **scope):
    """Its row's words."""
    row = shop.client.bundles(**scope)["itemsets"][0]
    return f"In {row['support']:,} baskets", f"£{row['worth']:,.0f}"


def walk(tab, address, shop):
    """From the first screen through a bundle, a product and its partner and back, then a search, then each choice."""
    best = shop.client.bundles()["itemsets"][0]
    tab.goto(address)
    tab.shows("#bundles li:first-child", *first_bundle(shop))
    tab.click("#bundles a")
    tab.shows("article", "Number 1 of", f"£{best['worth']:,.0f}", f"{best['support']} held")
    tab.click("article .rows a")
    tab.shows("#product h2", best["names"][0])
    partner = shop.client.profiles(best["items"][0])["itemsets"][0]["partner_names"][0]
    tab.click("#partners a")
    tab.shows("#product h2", partner)
    tab.back()
    tab.shows("#product h2", best["names"][0])
    tab.click("#back")
    tab.shows("article", "Number 1 of")
    tab.back()
    tab.shows("#bundles", "What sells together")

    tab.type("#search", "creme fraiche")
    tab.shows("#found", "1 found", "Crème", "Dairy")
    tab.click("#found a")
    tab.shows("#product h2", "Crème")
    tab.back()
    tab.shows("#found", "1 found", "Crème")
    tab.type("#search", "z")
    tab.shows("#found", "No match")
    tab.back()
    tab.shows("#bundles", "What sells together")

    tab.choose("#store", "Mill & Co")
    tab.shows("#bundles li:first-child", *first_bundle(shop, store="Mill & Co"))
    tab.back()
    tab.shows("#bundles li:first-child", *first_bundle(shop))
    tab.choose("#period", "7d")
    tab.shows("#bundles li:first-child", *first_bundle(shop, from_="2025-05-26", to="2025-06-01"))
    tab.back()
    tab.shows("#bundles li:first-child", *first_bundle(shop))
    tab.choose("#level", "Category")
    tab.shows("#changes", "Rising")
    tab.type("#search", "dairy")
    tab.shows("#found", "1 found", "Dairy")
    assert not tab.evaluate("window.hacked")


@pytest.mark.parametrize("browser_name", ["chromium", "firefox"])
def test_links_and_back_lead_through_the_pages(request, browser_name, address, shop):
    walk(request.getfixturevalue(browser_name), address, shop)


def test_the_same_through_a_forwarded_port(chromium, link, shop):
    with forwarded(link) as through:
        walk(chromium, through, shop)


def test_the_figures_are_those_of_the_questions_and_in_a_managers_words(page, chromium, address, shop):
    def is_plain():
        return not JARGON.search(page.locator("body").inner_text().replace("window.hacked", ""))

    window = shop.client.status()["window"]
    page.goto(address)
    chromium.shows(
        "#view .tiles", f"£{window['utility']:,.0f}", f"{window['baskets']:,}", f"£{window['refunded']:,.2f}"
    )
    days = shop.client.sales(by="day", all=True)["periods"][::-1]
    tips = page.locator("#sales .bars i").evaluate_all("bars => bars.map(bar => bar.title)")
    assert [tip.partition(": ")[2] for tip in tips] == [f"£{day['utility']:,.0f}" for day in days] and len(days) == 56
    assert is_plain()

    rise = shop.client.trends(max_size=1, against="4w", direction="up", sort="extra")["trends"][0]
    figures = (
        f"×{rise['ratio']:.1f}".removesuffix(".0"),
        f"{rise['window_support']}",
        f"{rise['expected']:.0f} would be",
    )
    chromium.shows("#rising li:first-child", "Produce", *figures)
    chromium.click("#rising a")
    profile = shop.client.profiles(rise["items"][0])["itemsets"][0]
    share = f"{100 * profile['together'][0] / profile['span_support']:.0f}%"
    chromium.shows("#product", "It is rising", *figures, share, "Among the best that sell together")
    assert page.locator("#product .bars i").last.get_attribute("title").endswith(f"£{profile['day_utilities'][-1]:.2f}")
    assert is_plain()
    chromium.click("#its-bundles a")
    chromium.shows("article", "What the figures mean")
    assert is_plain()

    chromium.click("#home")
    page.click("#technical-section summary")
    counts = shop.client.status()["counts"]
    expect(page.locator("#borders b")).to_have_text([f"{counts[border]:,}" for border in ("ndis", "dis", "ifs")])


def test_names_stay_text_are_told_apart_and_fit_a_phone(page, chromium, address):
    page.set_viewport_size({"width": 340, "height": 600})
    page.goto(address)
    chromium.shows("#bundles", SCRIPT, "</template>", LONG + "lean", LONG + "fatty")
    assert re.search(r"Barbecue pack \d+ \+ Barbecue pack \d+", chromium.shows("#bundles li", "Barbecue"))
    for typed, name in [("50’s", "50's"), ("الكاري", "معجون\u200f الكاري"), ("wwww", "W" * 200), ("onerror", "<img")]:
        page.fill("#search", typed)
        chromium.shows("#found", "1 found", name)
        page.keyboard.press("Enter")
        chromium.shows("#product h2", name)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert not {"\x1b", "\u202e"} & set(text := page.locator("main").inner_text()) and "\\u200f" not in text
    assert page.evaluate("window.hacked") is None and not page.locator("img").count()
    assert page.locator("h1").inner_text() == "<b>Ours"
    page.locator("footer").scroll_into_view_if_needed()
    expect(page.locator("#back")).to_be_in_viewport()


def test_back_returns_to_the_same_row_and_the_theme_is_remembered(page, chromium, address):
    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    page.goto(address)
    page.click("#more-bundles summary")
    (row := page.locator("#more-bundles a").last).focus()
    page.keyboard.press("Enter")
    chromium.shows("article", "Number 20 of")
    page.keyboard.press("Escape")
    expect(row).to_be_focused()
    expect(row).to_be_in_viewport()

    light = background()
    page.click("#theme")
    page.reload()
    assert background() != light


def test_without_scripts_it_reads_and_has_no_dead_controls(browser, address):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(address)
        assert page.locator("#bundles li:visible").count() == 10 and page.locator("#sales .chart").is_visible()
        assert not page.locator(":is(input, button, select):visible").count()
