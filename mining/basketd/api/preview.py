"""How a file would be read, what is odd in it, and which thresholds would suit it. Nothing is stored."""

import time
from dataclasses import replace
from decimal import ROUND_DOWN, Context, Decimal
from pathlib import Path

import numpy as np

from basketd import reading as readers
from basketd.api.warmup import warm_up
from basketd.ledger.refunds.returns import set_returns_aside
from basketd.numeric.arrays import Array
from basketd.numeric.budget import Budget
from basketd.output.preview import CaseTwins, GiantBaskets, Preview, SampleBasket, TriedThresholds
from basketd.output.text import date_of
from basketd.sales.baskets import NO_LABEL, NO_TIME, Baskets, Delivery, Labels
from basketd.sales.batching import cut
from basketd.sales.money import to_decimal
from basketd.settings.mining import Mining
from basketd.settings.reading import Reading
from basketd.stream.snapshot import Snapshot
from basketd.stream.stream import Stream

SHOWN = 5  # examples of each kind
SHOWN_ITEMS = 8
GIANT_ITEMS = 50  # a giant basket has at least this many items,
GIANT_FACTOR = 10  # and so many times the usual number
ENOUGH_CHUIS = 100
TRIAL_BASKETS = 200_000
TRIAL_SECONDS = 3.0


def preview(source: bytes | Path, name: str, reading: Reading, mining: Mining) -> Preview:
    """The document that `basketd preview --format json` prints. Raises BadInput as a delivery would."""
    now = readers.wall_clock(time.time(), reading)
    delivery = set_returns_aside(readers.read(source, name, reading))
    baskets = delivery.baskets
    returns = delivery.returns[delivery.returns["unmatched"] == delivery.returns["utility"]]  # the rest is off already
    names = _display_names(delivery)
    support = np.bincount(baskets.items, minlength=len(baskets.ids))
    times = np.zeros(0, np.int64) if baskets.times is None else baskets.times[baskets.times != NO_TIME]
    return {
        "file": name,
        "read_as": {key: value for key, value in delivery.layout.items() if value and " " not in key},
        "basis": delivery.basis,
        "baskets": len(baskets),
        "lines": len(baskets.items),
        "items": int(np.count_nonzero(support)),
        "utility": to_decimal(int(baskets.utilities.sum())),
        "from": date_of(int(times.min())) if len(times) else None,
        "to": date_of(int(times.max())) if len(times) else None,
        "returns": {
            "lines": len(returns),
            "utility": to_decimal(int(returns["utility"].sum())),
            "emptied_baskets": delivery.emptied,
        },
        "left_out": [{"reason": reason, "rows": rows} for reason, rows in delivery.left_out.items()],
        "stores": _count_of(baskets.stores),
        "tills": _count_of(baskets.tills),
        "customers": _count_of(delivery.customers),
        "first_baskets": [_basket(baskets, number, names) for number in range(min(SHOWN, len(baskets)))],
        "giant_baskets": _giants(baskets, names),
        "case_twins": _case_twins(baskets.ids, support),
        "thresholds": _thresholds(delivery, mining, now) if len(baskets) else None,
        "bad_rows": {"count": len(delivery.bad_rows), "first": delivery.bad_rows[:SHOWN]},
        "notes": delivery.notes,
    }


def _count_of(labels: Labels | None) -> int:
    return 0 if labels is None else len(np.unique(labels.codes[labels.codes != NO_LABEL]))


def _display_names(delivery: Delivery) -> dict[int, str]:
    votes = delivery.names.votes
    return {int(votes["item"][n]): delivery.names.texts[n] for n in np.argsort(votes["lines"], kind="stable")}


def _basket(baskets: Baskets, number: int, names: dict[int, str]) -> SampleBasket:
    lines = slice(baskets.offsets[number], baskets.offsets[number + 1])
    shown = baskets.items[lines][:SHOWN_ITEMS].tolist()
    moment = NO_TIME if baskets.times is None else int(baskets.times[number])
    return {
        "number": number + 1,
        "id": None if baskets.receipts is None else baskets.receipts[number].as_py(),
        "time": None if moment == NO_TIME else date_of(moment),
        "size": int(lines.stop - lines.start),
        "utility": to_decimal(int(baskets.utilities[lines].sum())),
        "items": [baskets.ids[item] for item in shown],
        "names": [names.get(item, baskets.ids[item]) for item in shown],
    }


def _giants(baskets: Baskets, names: dict[int, str]) -> GiantBaskets:
    sizes = np.diff(baskets.offsets)
    usual = int(np.median(sizes)) if len(sizes) else 0
    giants = np.flatnonzero(sizes >= max(GIANT_ITEMS, GIANT_FACTOR * usual))
    largest = giants[np.argsort(-sizes[giants], kind="stable")[:SHOWN]].tolist()
    return {"count": len(giants), "median_size": usual, "largest": [_basket(baskets, n, names) for n in largest]}


def _case_twins(ids: list[str], support: Array) -> CaseTwins:
    spellings: dict[str, list[str]] = {}
    for code in np.flatnonzero(support).tolist():
        spellings.setdefault(ids[code].casefold(), []).append(ids[code])
    twins = sorted(sorted(each) for each in spellings.values() if len(each) > 1)
    return {"count": len(twins), "first": twins[:SHOWN]}


def _thresholds(delivery: Delivery, mining: Mining, now: int) -> TriedThresholds:
    count = len(delivery.baskets)
    if count > TRIAL_BASKETS:
        delivery = replace(delivery, baskets=delivery.baskets.take(np.arange(count - TRIAL_BASKETS, count)))
    warm_up()  # compiling must not count against a trial's time

    def trial(**settings: object) -> Snapshot:
        tried = Mining.parse({"exclude": mining.exclude, **settings})
        stream = Stream(tried)
        stream.add(cut(delivery, tried, first_seq=1, number=1, arrival=now))
        return stream.mine(Budget(seconds=TRIAL_SECONDS))

    earning = trial(min_support="off", top_k=ENOUGH_CHUIS)
    found: TriedThresholds = {"tried_on": len(delivery.baskets), "warnings": list(earning.stale.values())}
    if earning.chuis and earning.chuis.count:
        found["min_utility"] = _rounded_down(to_decimal(int(earning.chuis.utility.min())))
        found["min_baskets"] = earning.chuis.min_baskets
        found["chuis"] = earning.chuis.count
    frequent = trial(min_utility="off")
    found["warnings"] += frequent.stale.values()
    if frequent.borders and not frequent.stale:
        found["min_support"] = "auto"
        found["min_support_baskets"] = frequent.borders.min_support
        found["ndis"] = frequent.borders.counts["ndis"]
    return found


def _rounded_down(value: Decimal) -> Decimal:
    """To two digits, and without an exponent."""
    return Decimal(f"{Context(2, ROUND_DOWN).normalize(value):f}")
