"""How soon the report is written and the dashboard usable in headless Chromium, and what that costs ingestion."""

import time
from collections.abc import Iterator
from itertools import cycle, tee
from math import sqrt
from statistics import mean, median, stdev
from typing import Any

import pyarrow.parquet as pq

from benchmarks.bench import Bench
from benchmarks.bundles import PRODUCTS, SALES
from benchmarks.generator import Shoppers
from benchmarks.measuring import agree, command, median_ms, ms, push
from benchmarks.tables import Measure, Table, Targets
from tests.daemons import Daemon, eventually, running
from tests.views import browsing

USABLE = "() => document.querySelector('#bundles') && document.querySelector('#sales')"
HIDE = "value => { Object.defineProperty(document, 'hidden', {value, configurable: true}) }"
PAINTED = "() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def opening(bench: Bench) -> Iterator[Table]:
    """How soon a supermarket's report is written, and its dashboard usable; and that with a million results."""
    folder, repeats = bench.folder(), bench.size(5, 1)
    sales = pq.read_table(bench.data / SALES)
    pq.write_table(sales.slice(0, bench.size(len(sales), len(sales) // 4)), folder / SALES)
    products = ["--products", bench.data / PRODUCTS]
    report = ["report", "-o", folder / "shop.html"]
    from_files = median_ms(repeats, command, *report, folder / SALES, *products)
    with running(bench.folder(), *products) as daemon, browsing.chromium() as browser:
        daemon.client.push(folder / SALES)
        usable, product = zip(*(_open(browser, daemon, "#changes a") for _ in range(repeats)), strict=True)
        from_daemon = median_ms(repeats, command, *report, "--state", daemon.state)
    yield Targets(
        f"The supermarket with its product file, at default settings, {repeats} times. Each load is the first of a new "
        "dashboard process, in a new tab. Usable is when the whole first screen is painted. A report is timed as a "
        "whole process, and has a page for every product and group.",
        Measure("the supermarket's dashboard: until usable, the slowest load", max(usable), "ms", at_most=1000),
        Measure("from a click to a product's page, median", median(product), "ms"),
        Measure("its report from the daemon, median", from_daemon, "ms", at_most=3000),
        Measure("its report from the files, reading and mining included, median", from_files, "ms", at_most=3000),
        Measure("the report's size", (folder / "shop.html").stat().st_size / 1e6, "MB", at_most=5),
    )

    lines, min_utility = bench.lines("chess.txt"), bench.size(270_000, 500_000)
    settings = ["--min-support", "80%", "--min-utility", min_utility, "--window", "all", "--batch-size", 100]
    with running(bench.folder(), *settings) as daemon, browsing.chromium() as browser:
        push(daemon.client, b"".join(lines))
        eventually(lambda: daemon.client.get("/v1/changes", limit=0)["last"])  # the daemon is at rest
        count = daemon.client.status()["counts"]["chui"]
        usable, technical = zip(
            *(_open(browser, daemon, "#technical-section summary") for _ in range(repeats)), strict=True
        )
    yield Targets(
        f"The same for the CHUIs of chess at {min_utility:,}, and its NDIS at 80%.",
        Measure("results", count, at_least=1_000_000),
        Measure("until usable, the slowest load", max(usable), "ms", at_most=1000),
        Measure("from a click to the technical section, median", median(technical), "ms"),
    )


def _open(browser: Any, daemon: Daemon, then_click: str) -> tuple[float, float]:
    with browsing.dashboard(daemon) as link, browser.new_page() as page:
        usable = ms(page.goto, link) + _until(page, USABLE)
        clicked = ms(page.locator(then_click).first.dispatch_event, "click")
        return usable, clicked + _until(page, "() => document.querySelector('#product, #top')")


def _until(page: Any, condition: str) -> float:
    return ms(page.wait_for_function, condition) + ms(page.evaluate, PAINTED)


def watched(bench: Bench) -> Iterator[Table]:
    """How much an open dashboard slows ingestion, in small batches and in large."""
    rounds, seconds = bench.size((16, 3.0), (2, 1.5))
    yield Targets(
        "Two daemons with full windows are pushed the same generated baskets, without a pause, each push waiting for "
        f"its answer. They take {rounds} turns each of about {seconds:g} s. One has a dashboard, whose page is live in "
        "its turns and hidden in the other's. Chromium shares the machine. A refresh that falls due while the page is "
        "hidden is paid for once it is live, so this errs on the high side.",
        *(each for size in (100, 10_000) for each in slowdown(bench, size, rounds, seconds)),
    )


def slowdown(bench: Bench, size: int, rounds: int, seconds: float) -> Iterator[Measure]:
    shoppers, window = Shoppers(), bench.size(100_000, 20_000)
    settings = ["--window", f"{window}baskets", "--horizon", f"{2 * window}baskets"]
    with running(bench.folder(), *settings) as seen, running(bench.folder(), *settings) as unseen:
        for body in shoppers.sales(2 * window).bodies(10_000):
            push(seen.client, body)
            push(unseen.client, body)
        bodies, shown = cycle(shoppers.sales(3 * window).bodies(size)), set()
        times: dict[Daemon, list[float]] = {seen: [], unseen: []}
        with browsing.chromium() as browser, browsing.dashboard(seen) as link, browser.new_page() as page:
            page.goto(link)
            page.wait_for_function(USABLE)
            for turn in range(rounds):
                fed, again = tee(_for_a_while(bodies, seconds))
                for daemon, some in zip((unseen, seen) if turn % 2 else (seen, unseen), (fed, again), strict=True):
                    page.evaluate(HIDE, daemon is unseen)
                    times[daemon].append(sum(ms(push, daemon.client, body) for body in some))
                shown.add(page.locator("#view").text_content())
            agree("the page's being live", page.locator(".notice.lost").is_hidden(), True)
        agree("the two daemons", seen.client.top()["itemsets"], unseen.client.top()["itemsets"])
    slowdowns = [100 * (live - alone) / mean(times[unseen]) for live, alone in zip(*times.values(), strict=True)]
    yield Measure(f"batches of {size:,}: slowdown", mean(slowdowns), "%", at_most=5)
    yield Measure("its standard error", stdev(slowdowns) / sqrt(rounds), "points")
    yield Measure("times that the first screen was drawn", len(shown))


def _for_a_while(bodies: Iterator[bytes], seconds: float) -> Iterator[bytes]:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        yield next(bodies)
