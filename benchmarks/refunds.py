"""What refunds and restated receipts cost, and how many of a real shop's refunds find their sale."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from statistics import median

import numpy as np

from basketd import Miner
from basketd.sales.money import UNIT
from benchmarks.bench import Bench
from benchmarks.generator import Shoppers
from benchmarks.measuring import agree, ms, push, resident_mib, wait_for
from benchmarks.tables import Measure, Table, Targets
from tests.daemons import running

HEADER = "Receipt,Timestamp,Customer ID,SKU,Qty,Price\n"
DAYS = 28
CUSTOMERS = 20_000
SMALL_BATCH = 10  # baskets
OPENING = datetime(2024, 3, 1, 8)

Lines = list[tuple[int, int, float]]  # item, quantity and price


def _rows(number: int, time: datetime, customer: int, lines: Lines) -> str:
    return "".join(f"{number},{time},C{customer},{item},{quantity},{price}\n" for item, quantity, price in lines)


def refunds(bench: Bench) -> Iterator[Table]:
    """A refund and a restated receipt beside a small batch, in a daemon with a full window."""
    daily, turns = bench.size(7000, 200), bench.size(50, 5)
    stored = DAYS * daily
    sales = Shoppers().sales(stored + turns * SMALL_BATCH)
    lines = list(zip(sales.items.tolist(), sales.quantities.tolist(), (sales.pence / 100).tolist(), strict=True))
    chance = np.random.default_rng(0)
    customers = chance.integers(CUSTOMERS, size=len(sales.offsets)).tolist()
    evening = OPENING + timedelta(days=DAYS - 1, hours=12)

    def lines_of(number: int) -> Lines:
        return lines[sales.offsets[number] : sales.offsets[number + 1]]

    def receipt(number: int, own: Lines | None = None) -> str:
        time = OPENING + timedelta(days=number // daily, seconds=number % daily * 5) if number < stored else evening
        return _rows(number, time, customers[number], own or lines_of(number))

    times: dict[str, list[float]] = {"batch": [], "refund": [], "restated": []}
    with running(bench.folder(), "--columns", "basket=Receipt,price=Price") as daemon:
        for day in range(DAYS):
            body = HEADER + "".join(map(receipt, range(day * daily, (day + 1) * daily)))
            seq = daemon.client.push(body.encode(), "day.csv", wait=False)["seq"]
        generation = wait_for(daemon, seq)["generation"]
        for turn, (refunded, edited) in enumerate(chance.choice(stored, (turns, 2), replace=False).tolist()):
            first = stored + turn * SMALL_BATCH
            item, _, price = lines_of(refunded)[0]
            bodies = {
                "batch": "".join(map(receipt, range(first, first + SMALL_BATCH))),
                "refund": _rows(10 * stored + turn, evening, customers[refunded], [(item, -1, price)]),
                "restated": receipt(
                    edited, [(item, quantity + 1, price) for item, quantity, price in lines_of(edited)]
                ),
            }
            for kind, rows in bodies.items():
                times[kind].append(ms(push, daemon.client, (HEADER + rows).encode(), "till.csv"))
        status = daemon.client.status()
        agree(
            "rebuilds, and refunds without a sale",
            (status["generation"], status["window"]["unmatched"]),
            (generation, 0),
        )
        resident = resident_mib(daemon)
    batch, refund, restated = map(median, times.values())
    yield Targets(
        f"A daemon at default settings holds {stored:,} generated receipts of {CUSTOMERS:,} customers. Each refund and "
        f"each restatement is of a random one. Times run until queries reflect the push, and are medians of {turns}.",
        Measure(f"a batch of {SMALL_BATCH} new receipts", batch, "ms"),
        Measure("a refund", refund, "ms"),
        Measure("a restated receipt", restated, "ms"),
        Measure("the slower of those two against the batch", max(refund, restated) / batch, "x", at_most=2),
        Measure("the first refund, which loads the index of customers and items", times["refund"][0], "ms"),
        Measure("resident at the end", resident, "MiB"),
    )


def cancellations(bench: Bench) -> Iterator[Table]:
    """How many of Online Retail's cancellation lines find their sale, by customer and product."""
    days = [content for _, content in bench.shop_days()[: bench.size(None, 30)]]
    header = days[0].partition(b"\n")[0]
    whole = b"".join([header, b"\n", *(content.partition(b"\n")[2] for content in days)])
    at_once, by_day = Miner(min_support="off"), Miner(min_support="off")
    counting = ms(at_once.add, whole, "all.csv")
    for content in days:
        by_day.add(content, "day.csv")
    window, other = at_once.update().window, by_day.update().window
    agree("one file against daily ones", (window.utility, window.refunded), (other.utility, other.refunded))
    returns = window.returns
    paid = returns[returns["utility"] < 0]  # the others write off stock, at a price of 0
    found = paid["lines"][paid["unmatched"] != paid["utility"]].sum()
    refunded, unmatched = window.refunded
    yield Targets(
        f"{len(days)} days of online_retail as one file. Its daily files give the same totals. An invoice's lines of "
        "one product count as one.",
        Measure("cancellation lines", int(paid["lines"].sum())),
        Measure("of those, taken off a sale in whole or in part", float(100 * found / paid["lines"].sum()), "%"),
        Measure("money refunded", refunded / UNIT),
        Measure("of that, found no sale", unmatched / UNIT),
        Measure("reading and counting the file", counting, "ms"),
    )


def retraction(bench: Bench) -> Iterator[Table]:
    """How long pushes wait while an early delivery is taken back, in a stream of single receipts."""
    pushes, turns = bench.size(10_000, 300), 5
    with running(bench.folder(), "--columns", "basket=Receipt,price=Price") as daemon:
        for number in range(1, pushes + 1):
            is_refund = number % 50 == 0  # of the sale 25 receipts before
            sale = number - 25 * is_refund
            lines = [(sale % 97, -1 if is_refund else 2, 1.5)] + [(100 + sale % 89, 1, 2.0)] * (not is_refund)
            rows = _rows(number, OPENING + timedelta(minutes=2 * number), sale, lines)
            seq = daemon.client.push((HEADER + rows).encode(), "till.csv", wait=False)["seq"]
        before = wait_for(daemon, seq)["accepted_seq"]
        times = [ms(partial(daemon.client.post, "/v1/retract", delivery=25 + 50 * turn)) for turn in range(turns)]
        counted_again = daemon.client.status()["accepted_seq"] - before
    yield Targets(
        f"A daemon at default settings has taken {pushes:,} pushes of one receipt, every 50th a refund. Each of the "
        f"first {turns} sales that were refunded is retracted. The miners rebuild in the background afterwards.",
        Measure("the median time for which pushes wait", median(times), "ms"),
        Measure("later deliveries counted again, for each", counted_again / turns, at_most=1),
    )
