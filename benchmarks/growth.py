"""How the miners' cost depends on the data, the window and the threads, through the Python API."""

from collections.abc import Iterator
from statistics import median

from basketd import Miner
from basketd.settings.mining import DAEMON_WINDOW
from benchmarks.bench import Bench, bodies_of
from benchmarks.generator import Shoppers
from benchmarks.measuring import CHUI_ONLY, NDI_ONLY, Settings, agree, ms, results, step, step_times
from benchmarks.papers import slide_and_search
from benchmarks.tables import Measure, Table, Targets

STREAMS = ["foodmart.txt", "fruithut.txt", "ecommerce.txt", "bms.txt", "retail.dat"]
DENSE_STREAMS = ["mushroom.txt", "chess.txt"]
HEAVY: list[tuple[str, Settings]] = [
    ("mushroom.txt", {**CHUI_ONLY, "min_utility": 10_241}),
    ("chess.txt", {**CHUI_ONLY, "min_utility": 431_331}),
    ("fruithut.txt", {**CHUI_ONLY, "min_utility": 262}),
    ("connect.dat", {**NDI_ONLY, "min_support": 13_512}),
    ("connect.dat", {**NDI_ONLY, "min_support": 2000}),
    ("retail.dat", {**NDI_ONLY, "min_support": 45}),
    ("t10i4d100k.dat", {**NDI_ONLY, "min_support": 20}),
]


def defaults(bench: Bench) -> Iterator[Table]:
    """The slowest batch of each public data set when no threshold is given."""
    miner, batches = Miner(window=DAEMON_WINDOW), slice(bench.size(None, 5))
    slowest = max(ms(step, miner, content, name) for name, content in bench.shop_days()[batches])
    measures = [Measure("a day of online_retail", slowest, "ms", at_most=1000)]
    for name in bench.size(STREAMS + DENSE_STREAMS, STREAMS[:1]):
        times, _ = step_times({"window": DAEMON_WINDOW}, [], bodies_of(bench.lines(name), 1000)[batches])
        measures.append(Measure(f"1,000 baskets of {name}", max(times), "ms", 1000 if name in STREAMS else None))
    yield Targets("The slowest batch, with both miners at the daemon's default settings.", *measures)


def slide(bench: Bench) -> Iterator[Table]:
    """A slide's cost as the window grows tenfold, and beside a search of the whole window."""
    size, short, slides = bench.size((1000, 50, 40), (200, 3, 5))
    bodies = Shoppers().sales(size * (10 * short + slides)).bodies(size)
    measures = []
    modes: dict[str, Settings] = {"0.1% of utility": {"min_utility": "0.1%", "min_baskets": "0.1%"}, "top 1,000": {}}
    for mode, settings in modes.items():
        times = []
        for window in (short, 10 * short):
            one, search, count = slide_and_search(settings, bodies[-window - slides :], window)
            times.append(one)
            measures.append(Measure(f"{mode}, {window} batches, {count:,} CHUIs: a slide", one, "ms"))
            measures.append(Measure(f"{mode}, {window} batches: searching the whole window", search, "ms"))
        measures.append(
            Measure(f"{mode}: the longer window's slide against the shorter's", times[1] / times[0], "x", 2)
        )
    yield Targets(
        f"Generated baskets in batches of {size:,}. Medians of {slides - 2} slides, reading included. "
        "The percentage threshold has a floor of 0.1% of the baskets.",
        *measures,
    )
    window = bench.size(200, 20)
    bodies = bodies_of(bench.lines("fruithut.txt")[: (window + slides) * 500], 500)
    one, search, _ = slide_and_search({"min_utility": 200}, bodies, window)
    yield Targets(
        f"fruithut at {window} × 500 and a min utility of 200. Only the slide includes reading.",
        Measure("a slide", one, "ms"),
        Measure("searching fruithut's whole window against a slide", search / one, "x", at_least=5),
    )


def threads(bench: Bench) -> Iterator[Table]:
    """Two threads against one on the heavy cases."""
    measures = []
    for name, settings in HEAVY[: bench.size(None, 1)]:
        body = b"".join(bench.lines(name))
        (one, alone), (two, together) = (_search({**settings, "threads": count}, body) for count in (1, 2))
        agree(f"one and two threads on {name}", alone, together)
        what = (
            f"NDIS of {name} at {settings['min_support']}" if settings["min_utility"] == "off" else f"CHUIs of {name}"
        )
        measures += [Measure(f"{what}, one thread", one, "ms"), Measure(f"{what}, two", one / two, "x", at_least=1.6)]
    yield Targets("Mining a whole file that has been read. Medians of three, with equal results.", *measures)


def _search(settings: Settings, body: bytes) -> tuple[float, object]:
    times = []
    for _ in range(3):
        (miner := Miner(**settings)).add(body, "baskets.txt")
        times.append(ms(miner.update))
    return median(times), results(miner)
