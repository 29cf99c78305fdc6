"""Seeded, realistic baskets: Zipf-distributed items, planted patterns, drifting tastes and a few giant baskets."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketd.numeric.arrays import Int64s, offsets_of

FLAT_HEAD = 10  # popularity is 1 / (rank + FLAT_HEAD), which puts the best seller in about one basket of eight
PATTERNS = 100
STAPLES = 10  # the commonest patterns never go out of fashion, so that a long history keeps frequent sets
PATTERN_SHARE = 0.7  # of baskets, which each hold most of one pattern
GIANT_SHARE = 1 / 5000
GIANT_ITEMS = (100, 500)
DRIFT_EVERY = 10_000  # baskets
FIRST_TIME = np.datetime64("2024-01-01T00:00:00")
BASKETS_A_SECOND = 1


@dataclass(frozen=True)
class Sales:
    """Consecutive baskets of a stream, numbered from `first`."""

    first: int
    offsets: Int64s
    items: Int64s
    quantities: Int64s
    pence: Int64s  # each line's unit price

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def bodies(self, size: int | None = None, *, utilities: bool = True) -> list[bytes]:
        """SPMF text, or FIMI without utilities, for each `size` baskets."""
        lines = self._joined(self.items)
        if utilities:
            amounts = self.quantities * self.pence
            totals = pa.array(np.add.reduceat(amounts, self.offsets[:-1])).cast(pa.string())
            lines = pc.binary_join_element_wise(lines, totals, self._joined(amounts), ":")
        edges = np.append(np.arange(0, len(self), size or len(self)), len(self))
        bodies = pc.binary_join(pa.ListArray.from_arrays(edges, lines), "\n").cast(pa.binary())
        return [body + b"\n" for body in bodies.to_pylist()]

    def table(self) -> pa.Table:
        """A till's export, an item a line."""
        receipts = np.repeat(self.first + np.arange(len(self)), np.diff(self.offsets))
        codes = pa.array(self.items).cast(pa.string())
        return pa.table(
            {
                "Receipt": pa.array(receipts).cast(pa.string()),
                "Time": FIRST_TIME + receipts // BASKETS_A_SECOND,
                "SKU": codes,
                "Description": pc.binary_join_element_wise("Product number", codes, " "),
                "Quantity": self.quantities,
                "Price": self.pence / 100,
            }
        )

    def _joined(self, numbers: Int64s) -> pa.Array:
        return pc.binary_join(pa.ListArray.from_arrays(self.offsets, pa.array(numbers).cast(pa.string())), " ")


class Shoppers:
    """An endless stream over a range of `items` products, with about `size` (four or more) in a basket.

    At each drift some products trade places in popularity, one pattern is replaced, and `churn` products get
    new ids.
    """

    def __init__(self, seed: int = 1, items: int = 10_000, size: int = 10, churn: int = 0) -> None:
        self.random, self.size, self.churn = np.random.default_rng(seed), size, churn
        self.served = 0
        self._by_rank = self.random.permutation(items)  # products
        self._ids = np.arange(items) + 1
        self._next_id = items + 1
        self._ranks = self._zipf(items, FLAT_HEAD, 1 << 21)
        self._pattern_ranks = self._zipf(PATTERNS, 3, 1 << 16)
        self._patterns = np.array([self._pattern() for _ in range(PATTERNS)])
        self._pence = np.maximum(self.random.lognormal(5.3, 0.8, items), 5).astype(np.int64)

    def sales(self, baskets: int) -> Sales:
        """The next baskets. The stream depends on the seed and on the sizes asked for."""
        first, pieces = self.served, []
        while (left := first + baskets - self.served) > 0:
            count = min(left, DRIFT_EVERY - self.served % DRIFT_EVERY)
            pieces.append(self._piece(count))
            self.served += count
            if self.served % DRIFT_EVERY == 0:
                self._drift()
        sizes, items = (np.concatenate(column) for column in zip(*pieces, strict=True))
        quantities = np.array([1] * 12 + [2, 2, 3, 6])[self.random.integers(16, size=len(items))]
        return Sales(first, offsets_of(sizes), items, quantities, self._pence[items % len(self._pence)])

    def _piece(self, count: int) -> tuple[Int64s, Int64s]:
        random = self.random
        sizes = 1 + random.negative_binomial(3, 3 / (3 + self.size - 3.1), count)  # patterns add 2.1 to the mean
        giants = random.random(count) < GIANT_SHARE
        sizes[giants] = random.integers(*GIANT_ITEMS, giants.sum())
        planted = np.flatnonzero(random.random(count) < PATTERN_SHARE)
        patterns = self._patterns[random.choice(self._pattern_ranks, len(planted))]
        rows, places = np.nonzero((patterns >= 0) & (random.random(patterns.shape) < 0.85))
        owners = np.concatenate([np.repeat(np.arange(count), sizes), planted[rows]])
        products = np.concatenate([self._popular(int(sizes.sum())), patterns[rows, places]])
        lines = np.sort(owners << 32 | self._ids[products])
        lines = lines[np.diff(lines, prepend=-1) > 0]
        return np.bincount(lines >> 32, minlength=count), lines & 0xFFFFFFFF

    def _zipf(self, ranks: int, flat_head: int, samples: int) -> Int64s:
        """Ranks, each as often as its popularity. Drawing from these is much quicker than from weights."""
        shares = np.cumsum(1 / (np.arange(ranks) + flat_head))
        return np.asarray(np.searchsorted(shares, (np.arange(samples) + 0.5) / samples * shares[-1]))

    def _popular(self, count: int) -> Int64s:
        return self._by_rank[self.random.choice(self._ranks, count)]

    def _pattern(self) -> Int64s:
        """Two to five products, padded with -1."""
        return np.where(np.arange(5) < self.random.integers(2, 6), self._popular(5), -1)

    def _drift(self) -> None:
        random, by_rank = self.random, self._by_rank
        for rank in random.choice(self._ranks, 20):
            other = min(int((rank + 1) * random.uniform(1, 1.5)), len(by_rank) - 1)
            by_rank[[rank, other]] = by_rank[[other, rank]]
        self._patterns[random.integers(STAPLES, PATTERNS)] = self._pattern()
        self._ids[random.choice(len(by_rank), self.churn, replace=False)] = self._next_id + np.arange(self.churn)
        self._next_id += self.churn
