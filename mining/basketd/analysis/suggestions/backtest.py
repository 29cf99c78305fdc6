"""How often would the suggestions have named something that a customer went on to buy?"""

from collections import Counter
from dataclasses import dataclass
from random import Random

import numpy as np

from basketd.analysis.purchases import Purchases
from basketd.analysis.suggestions.suggester import Source, Suggester, latest
from basketd.dataset.catalog import Catalog
from basketd.numeric.budget import Budget
from basketd.settings.mining import DAY

HELD_OUT = 28 * DAY
LARGEST_SHARE_HELD_OUT = 1 / 3
MOST_TRIALS = 2000
LARGEST_TRIAL = 50  # items; with more in the basket, one hidden item is no fair test


@dataclass(frozen=True)
class Backtest:
    learnt_from: Purchases
    held_out: Purchases
    trials: int
    hits: Counter[Source]
    best_seller_hits: int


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

    chance = Random(1)
    view = kept.view
    suitable = held_out.tids[(held_out.sizes > 1) & (held_out.sizes <= LARGEST_TRIAL)].tolist()
    hits: Counter[Source] = Counter()
    trials = best_seller_hits = 0
    for tid in chance.sample(suitable, min(len(suitable), MOST_TRIALS)):
        budget.check()
        codes = view.items[view.offsets[tid] : view.offsets[tid + 1]].tolist()
        products = sorted(set(codes) - suggester.charges_among(codes), key=catalog.ids.__getitem__)
        if len(products) > 1:
            hidden = products.pop(chance.randrange(len(products)))
            basket = np.array(products, np.int32)
            trials += 1
            hits.update(each.source for each in suggester.suggest(basket, count) if each.code == hidden)
            best_seller_hits += any(each.code == hidden for each in suggester.best_sellers(basket, count))
    if not trials:
        return None
    return Backtest(suggester.purchases, held_out, trials=trials, hits=hits, best_seller_hits=best_seller_hits)
