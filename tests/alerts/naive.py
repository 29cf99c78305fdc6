"""The detector of falls and surges as docs/alerts.md defines it: a product and a basket at a time, in plain Python.

It knows one store, and products but no bundles. Its shop is small enough for every product to be watched,
and no gap or finding in it lasts for weeks.
"""

from collections import Counter
from math import ceil, exp, inf, log, log1p, log2, sqrt

HOUR = 3600
WEEK = 168 * HOUR


def size_class(items):
    return items and 1 + ceil(log2(items))


def gamma_shape(cells):
    """Of the true levels behind these (sales, expected) pairs."""
    seen = [(sales, expected) for sales, expected in cells if expected >= 0.5]
    freedom = max(len(seen) - 1, 1)
    chi_square = sum((sales - expected) ** 2 / expected for sales, expected in seen)
    if chi_square <= freedom + 3 * sqrt(2 * freedom):
        return 1e6
    return (sum(sales for sales, _ in cells) + 1) / (chi_square - freedom)


class Profile:
    """Sales by hour, or by weekday."""

    def __init__(self, cells):
        self.sales = [0] * cells
        self.exposure = [0] * cells
        self.weight = [1] * cells

    def fit(self):
        if total := sum(self.exposure):
            cells = [(sold, e * sum(self.sales) / total) for sold, e in zip(self.sales, self.exposure, strict=True)]
            shape = gamma_shape(cells)
            levels = [(sales + shape) / (expected + shape) for sales, expected in cells]
            mean = sum(level * exposure for level, exposure in zip(levels, self.exposure, strict=True)) / total
            self.weight = [level / mean for level in levels]


class Product:
    def __init__(self, name, now):
        self.name = name
        self.watched_since = now
        self.state = None
        self.gap = self.score = 0
        self.evidence = self.longest_gap = inf
        self.sizes = Profile(11)
        self.hours = Profile(24)
        self.weekdays = Profile(7)
        self.weeks = [[0, 0] for _ in range(9)]  # sales and exposure, the present week first

    def begin_week(self):
        if self.evidence == inf:
            self.weeks[0][1] += self.gap
            self.gap = 0
        self.weeks = [[0, 0], *self.weeks[:-1]]
        for profile in (self.sizes, self.hours, self.weekdays):
            profile.sales = [0.9 * each for each in profile.sales]
            profile.exposure = [0.9 * each for each in profile.exposure]

    def fit_sizes(self, new_sizes):
        baskets = [seen + new_sizes[n] / max(new_sizes.total(), 1) + 1e-9 for n, seen in enumerate(self.sizes.exposure)]
        lines = [count * (n if n < 3 else 0.75 * 2 ** (n - 1) + 0.5) for n, count in enumerate(baskets)]
        sales = [sold + 4 * share / sum(lines) for sold, share in zip(self.sizes.sales, lines, strict=True)]
        alone = log1p(sales[0] / max(sum(baskets) - sum(sales), sum(baskets) / 4))
        evidence = [log1p(min(sold / max(n - sold, n / 4), 4)) + alone for sold, n in zip(sales, baskets, strict=True)]
        total = sum(each * count for each, count in zip(evidence[1:], baskets[1:], strict=True))
        self.sizes.weight = [each * sum(baskets) / total for each in evidence]
        self.per_sale = min(max(total / sum(sales), 1), 2)

    @property
    def sales(self):
        return sum(sales for sales, _ in self.weeks)

    @property
    def level(self):
        return self.sales / (sum(exposure for _, exposure in self.weeks) + 1)

    def fit_levels(self, evidence):
        present, last, *earlier = self.weeks
        weeks = [(present[0] + last[0], present[1] + last[1]), *earlier]
        steadiness = gamma_shape([(sales, exposure * self.level) for sales, exposure in weeks])
        gammas = []
        for sales, exposure in weeks:
            if exposure >= max(exposure for _, exposure in weeks) / 4:
                prior = min(steadiness, self.sales - sales)
                gammas.append((sales + prior, exposure + prior / self.level))
        self.evidence = evidence
        self.longest_gap = max((exp(min(evidence / shape, 50)) - 1) * rate for shape, rate in gammas) / self.per_sale
        if not self.state:
            self.low = min(shape / rate for shape, rate in gammas)
            self.high = max((shape + 2 * sqrt(shape)) / rate for shape, rate in gammas)

    def take_step(self, step):
        """Yields the kind of each finding that begins or ends."""
        time = step[-1].time
        sold = sum(self.name in sale.items for sale in step)
        exposure = sum(self.sizes.weight[size_class(len(sale.items))] for sale in step)
        for profile, cell in ((self.hours, time // HOUR % 24), (self.weekdays, time // HOUR // 24 % 7)):
            if self.state != "fall":
                profile.exposure[cell] += exposure
                profile.sales[cell] += sold
            exposure *= profile.weight[cell]
        before = self.gap
        self.gap += exposure
        if sold:
            if self.state != "fall":
                self.weeks[0][0] += sold
                self.weeks[0][1] += self.gap
            self.gap = 0
            if self.evidence < inf or self.state:
                yield from self._test_rates(sold, before, exposure)
        if self.state != "fall" and self.gap >= self.longest_gap:
            yield from self._enter("fall")

    def _test_rates(self, sold, before, exposure):
        present, other, needed = {
            None: (self.high, 3 * self.high, self.evidence),
            "surge": (3 * self.high, self.high, 6),
            "fall": (0.1 * self.low, 0.6 * self.low, 4.5),
        }[self.state]
        self.score = max(self.score + (present - other) * before, 0)
        self.score = max(self.score + (present - other) * exposure + sold * log(other / present), 0)
        if self.score >= needed:
            yield from self._enter(None if self.state else "surge")

    def _enter(self, state):
        yield from ([(self.state, "ends")] if self.state else []) + ([(state, "begins")] if state else [])
        self.state = state
        self.score = 0


def findings(sales, names):
    """(time, product, kind, "begins" or "ends") for these products. All are in the shop from its first days."""
    found = []
    products = {}
    step = []
    counts = Counter()
    new_sizes = Counter()
    week = None
    next_review = 0
    for number, sale in enumerate(sales):
        if number == next_review or sale.time // WEEK != week:
            next_review = number + min(max(number // 8, 100), 20_000)
            _review(products, [name for name in names if counts[name] >= 5], new_sizes, sale.time, week)
            week = sale.time // WEEK
            new_sizes = Counter()
        if len(step) == 16 or (step and step[-1].time // HOUR != sale.time // HOUR):
            for name, product in sorted(products.items()):
                found += [(step[-1].time, name, *change) for change in product.take_step(step)]
            step = []
        # A product that has just been taken on is exposed to the whole step, but knows only of its later sales.
        step.append(sale._replace(items=tuple(item if item in products else "" for item in sale.items)))
        counts.update(sale.items)
        new_sizes[size_class(len(sale.items))] += 1
        for name in products.keys() & set(sale.items):
            products[name].sizes.sales[size_class(len(sale.items) - 1)] += 1
    return found


def _review(products, wanted, new_sizes, now, week):
    for product in products.values():
        for size, count in new_sizes.items():
            product.sizes.exposure[size] += count * (product.state != "fall")
    products |= {name: Product(name, now) for name in wanted if name not in products}
    for product in products.values():
        if now // WEEK != week:
            product.begin_week()
        product.fit_sizes(new_sizes)
        product.hours.fit()
        product.weekdays.fit()
    judged = [each for each in products.values() if now - each.watched_since >= WEEK and each.sales >= 20]
    total = sum(each.level * min(each.level, 0.01) for each in judged)
    for product in judged:
        product.fit_levels(log(300_000 * total / min(product.level, 0.01)))
