"""Whether a price is for a unit or for the line, where no single file of a stream shows it.

A short file may never sell one item in two quantities. If its prices still look like the sums of lines, it is asked
about. Else they are taken for a unit's, but only as a guess: the stream's layout keeps a few of its lines, and later
files are weighed together with those until the matter is shown.
"""

import json
from zlib import crc32

import numpy as np

from basketd.reading.columns.choosing.figures import CONVINCING, Figures, Finding, PricedLines, Scope, scope_by_item
from basketd.reading.context import ReadContext
from basketd.sales.money import UNIT

LINES_KEPT = 60
FAIR_ODDS = 3  # for sums of lines, if they also make the prices more alike; enough to ask
LONG_ODDS = 200  # enough by themselves
SHOWN = ""  # what is kept once the figures have decided


def _key(header: str) -> str:
    return f"lines priced by {header}"


def was_guessed(context: ReadContext, header: str) -> bool:
    return context.remembered.get(_key(header), SHOWN) != SHOWN


def with_earlier_files(context: ReadContext, figures: Figures, header: str, found: Finding) -> Finding:
    """What this file has `found`, or else what it shows beside the earlier ones."""
    is_guessed = was_guessed(context, header)
    earlier = json.loads(context.remembered[_key(header)]) if is_guessed else []
    if found.examples < CONVINCING:
        own = figures.priced_lines(header)
        items = [crc32(item.encode()) for item in figures.item_ids(own.items)]
        own_lines = zip(items, own.quantities.tolist(), own.values.round(6).tolist(), strict=True)
        lines = list(dict.fromkeys([*map(tuple, earlier), *own_lines]))
        if any(quantity != 1 for _, quantity, _ in lines):
            together = PricedLines(*np.array(lines).T)
            found = max(found, scope_by_item(together), key=lambda finding: finding.examples)
            if found.scope is Scope.UNKNOWN and _look_like_sums(together):
                found = Finding(Scope.LINE, examples=1)
        if found.examples < CONVINCING:
            context.layout[_key(header)] = json.dumps(lines[:LINES_KEPT])
            context.layout["guessed"] = "price"
            return found
    if is_guessed:
        context.layout[_key(header)] = SHOWN
        context.layout["guessed"] = ""
    if found.scope is Scope.LINE and any(quantity != 1 for _, quantity, _ in earlier):
        context.note(
            f"In earlier deliveries {header} was taken for one unit, which this one shows to be wrong. "
            "Send those again with basketd push FILE --replace NUMBER."
        )
    return found


def _look_like_sums(lines: PricedLines) -> bool:
    """A sum divides by its quantity into a price like the file's others. A unit's price does once in so many times."""
    units = np.rint(lines.values.clip(max=1e12) * UNIT).astype(np.int64)
    step = np.gcd.reduce(units, initial=UNIT)
    is_multiple = (lines.quantities > 1) & (lines.quantities % 1 == 0)
    counts = lines.quantities[is_multiple]
    divides = [units[is_multiple] % (counts * each) == 0 for each in (step, np.gcd(step, UNIT // 20))]
    log_odds = np.log(np.select(divides, [counts, 1 / 2], default=1 / 20)).sum()  # a discount may spoil a sum
    is_more_alike = np.log(lines.values / lines.quantities).std() < np.log(lines.values).std()
    return bool(log_odds >= np.log(FAIR_ODDS if is_more_alike else LONG_ODDS))
