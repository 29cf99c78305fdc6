"""How often would the suggestions have named something that a customer went on to buy?"""

from collections import Counter
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

import numpy as np

from basketd.analysis.purchases import Purchases
from basketd.analysis.suggestions.suggester import Source, Suggester, latest
from basketd.dataset.catalog import Catalog
from basketd.numeric.budget import Budget
from basketd.numeric.threads import run_all, threads_for
from basketd.settings.mining import DAY

HELD_OUT = 28 * DAY
LARGEST_SHARE_HELD_OUT = 1 / 3
MOST_TRIALS = 2000
STEPS_OF_A_TRIAL = 10_000  # about the lines that it reads
LARGEST_TRIAL = 50  # items; with more in the basket, one hidden item is no fair test


@dataclass(frozen=True)
class Backtest:
    learnt_from: Purchases
    held_out: Purchases
    trials: int
    hits: Counter[Source]
    best_seller_hits: int


class Trial(NamedTuple):
    basket: list[int]
    hidden: int


def run_backtest(kept: Purchases, catalog: Catalog, count: int, budget: Budget) -> Backtest | None:
    """Learn without the last weeks. Then hide one product of each of their baskets, and ask for `count` suggestions.

    Baskets and hidden products are drawn with a fixed seed. None if there is no basket to try.
    """
    if not len(kept):
        return None
    in_order = kept.take(np.argsort(kept.times, kind="stable"))
    in_last_weeks = int((kept.times > kept.latest_time - HELD_OUT).sum())
    cut = len(kept) - min(in_last_weeks, int(LARGEST_SHARE_HELD_OUT * len(kept)))
    held_out = in_order.take(slice(cut, None))
    suggester = Suggester(latest(in_order.take(slice(cut))), catalog)
    suggester.index_all()

    trials = _trials(held_out, suggester, catalog)
    if not trials:
        return None
    threads = threads_for(len(trials) * STEPS_OF_A_TRIAL, budget.threads)
    hits = run_all(lambda number: _hits(suggester, trials[number::threads], count, budget), threads)
    best_sellers = [each.code for each in suggester.best_sellers(count + LARGEST_TRIAL)]
    return Backtest(
        learnt_from=suggester.purchases,
        held_out=held_out,
        trials=len(trials),
        hits=sum(hits, Counter()),
        best_seller_hits=sum(_is_among_first(trial, best_sellers, count) for trial in trials),
    )


def _trials(held_out: Purchases, suggester: Suggester, catalog: Catalog) -> list[Trial]:
    chance = Random(1)
    view = held_out.view
    suitable = held_out.tids[(held_out.sizes > 1) & (held_out.sizes <= LARGEST_TRIAL)].tolist()
    drawn = chance.sample(suitable, min(len(suitable), MOST_TRIALS))
    baskets = [set(view.items[view.offsets[tid] : view.offsets[tid + 1]].tolist()) for tid in drawn]
    charges = suggester.charges_among(list(set().union(*baskets)))
    trials = []
    for basket in baskets:
        products = sorted(basket - charges, key=catalog.ids.__getitem__)
        if len(products) > 1:
            hidden = products.pop(chance.randrange(len(products)))
            trials.append(Trial(products, hidden))
    return trials


def _hits(suggester: Suggester, trials: list[Trial], count: int, budget: Budget) -> Counter[Source]:
    hits: Counter[Source] = Counter()
    for basket, hidden in trials:
        budget.check()
        suggestions = suggester.suggest(np.array(basket, np.int32), count)
        hits.update(each.source for each in suggestions if each.code == hidden)
    return hits


def _is_among_first(trial: Trial, offered: list[int], count: int) -> bool:
    """Of those that are not in the basket already."""
    return trial.hidden in offered and len(set(offered[: offered.index(trial.hidden)]) - set(trial.basket)) < count
