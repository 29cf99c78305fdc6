"""Bundles and suggestions by their definitions, on plain lists, and a small shop to try them on."""

import csv
import io
import math
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from itertools import combinations
from random import Random
from statistics import median
from typing import NamedTuple

import basketd
from basketd.output.answer import Answer
from basketd.queries.questions import QUESTIONS

BAND_STARTS = [1, 2, 3, 4, 5, 6, *(round(7 * 1.35**n) for n in range(22))]
FIRST_DAY = datetime(2025, 1, 6, 9)


class Sale(NamedTuple):
    day: int
    lines: dict  # item: amount
    customer: str = ""


def shop(seed, days=28, baskets=1500, products=150, errands=(), first_day=0, largest=math.inf):
    """Baskets of very unequal sizes, filled by chance. An errand is (share of baskets, items that it adds)."""
    chance = Random(seed)
    items, weights = [f"p{n:03}" for n in range(products)], [1 / (n + 3) for n in range(products)]
    sales = []
    for number in range(baskets):
        held = chance.choices(items, weights, k=min(largest, 1 + int(chance.lognormvariate(0.7, 1.0))))
        held += [item for share, wanted in errands if chance.random() < share for item in wanted]
        sales.append(Sale(first_day + number * days // baskets, {item: price_of(item) for item in held}))
    return sales


def price_of(item):
    return 2 + int(item[1:]) % 5 if item[1:].isdigit() else 4


def export(sales):
    rows = csv.writer(text := io.StringIO())
    rows.writerow(["Receipt", "Time", "Customer", "SKU", "Line Total"])
    for number, (day, lines, customer) in enumerate(sorted(sales, key=lambda sale: sale.day)):
        time = FIRST_DAY + timedelta(days=day, seconds=number)
        rows.writerows([f"r{number}", time, customer, item, f"{amount:.2f}"] for item, amount in lines.items())
    return text.getvalue().encode()


def mined(sales, **settings):
    miner = basketd.Miner(min_support="off", min_utility="off", **settings)
    miner.add(export(sales), "sales.csv")
    return miner


def answer(miner, query, **options):
    return miner.ask(QUESTIONS[query].parse(options), Answer.document)


def holding(sales, items):
    return [sale for sale in sales if set(items) <= set(sale.lines)]


def bands_of(sales):
    bands = defaultdict(list)
    for sale in sales:
        bands[max(start for start in BAND_STARTS if start <= len(sale.lines))].append(sale)
    return bands.values()


def rough_chance_of(sales, items):
    """Among baskets of like size, for the item that adds least to the others."""
    chances = Counter()
    for band in bands_of(sales):
        size = sum(len(sale.lines) for sale in band) / len(band)
        room = max(size - len(items) + 1, 0) / size
        for item in items:
            chances[item] += len(holding(band, [item])) / len(band) * len(holding(band, set(items) - {item})) * room
    return max(chances.values())


def chance_of(sales, items):
    """The same by Hájek's formula, where that gives more."""
    chances = Counter()
    for band in bands_of(sales):
        shares = {item: count / len(band) for item, count in Counter(i for sale in band for i in sale.lines).items()}
        size = sum(len(sale.lines) for sale in band) / len(band)
        spread = sum(share * (1 - share) for share in shares.values())
        for item in items if size > len(items) - 1 else ():
            share, rest = shares.get(item, 0), set(items) - {item}
            room = 1 - (1 - share) * sum(1 - shares.get(other, 0) for other in rest) / max(spread, 1e-9)
            chances[item] += share * len(holding(band, rest)) * max(1 - len(rest) / size, room)
    return max(chances.values())


def customers_of(sales, items):
    return len({sale.customer or number for number, sale in enumerate(holding(sales, items))})


def worth_of(sales, items):
    """Of a pair, in baskets that have no customers, and none before them."""
    support = len(holding(sales, items))
    price = sum(median(sale.lines[item] for sale in holding(sales, [item])) for item in items)
    return (support - chance_of(sales, items)) * price * support / (support + 10)


def pair_bundles(sales):
    """Test every pair, and then fill the list greedily. For baskets that have no customers, and none before them."""
    items = [item for item, count in Counter(item for sale in sales for item in sale.lines).items() if count >= 10]
    tested = []
    for pair, support in Counter(pair for sale in sales for pair in combinations(sorted(sale.lines), 2)).items():
        if support >= 10 and support >= max(1.5 * rough_chance_of(sales, pair), 1.1 * (mean := chance_of(sales, pair))):
            log_term = support * math.log(mean) - mean - math.lgamma(support + 1)
            tested.append((math.exp(log_term) / (1 - mean / (support + 1)), pair))
    tested.sort()
    allowed = 0.05 / 2 / math.comb(len(items), 2)
    found = max((rank for rank, (p, _) in enumerate(tested, 1) if p <= rank * allowed), default=0)
    rows, shown = [], Counter()
    for pair in sorted((pair for _, pair in tested[:found]), key=lambda pair: -worth_of(sales, pair)):
        if max(shown[item] for item in pair) < 2:
            rows.append(list(pair))
            shown.update(pair)
    return rows


def suggestion_scores(sales, basket):
    """Of every product that some item of the basket points to."""
    support = Counter(item for sale in sales for item in sale.lines)
    scores = Counter()
    pointed_to = set()
    for asked in basket:
        held = holding(sales, [asked])
        weights = [max(len(sale.lines) - 1, 1) ** -0.625 for sale in held]
        places = [(weight, item) for sale, weight in zip(held, weights, strict=True) for item in sale.lines]
        places = [(weight, item) for weight, item in places if item != asked]
        others = [item for item in support if item != asked]
        seen = {item: sum(weight for weight, there in places if there == item) for item in others}
        usual = {item: sum(seen.values()) * support[item] / (support.total() - len(held)) for item in others}
        deviation = sum((seen[item] - usual[item]) ** 2 for item in others)
        belief = len(held) / (len(held) + 20)
        expected = sum(weight**2 for weight, _ in places)
        luck = expected * math.sqrt(2 * sum((usual[item] / sum(usual.values())) ** 2 for item in others))
        trust = min(1, max((deviation - expected) / (5 * luck), 1 - belief))
        partners = {item for item, count in Counter(item for _, item in places).items() if count >= 3}
        pointed_to |= partners
        for item in others:
            share = (trust * seen[item] * (item in partners) + (1 - trust) * usual[item]) / sum(weights)
            scores[item] += (share * belief) ** 2 / math.sqrt(support[item] + 10)
    return Counter({item: scores[item] for item in pointed_to - set(basket)})
