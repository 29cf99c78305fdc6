"""Bundles: sets of products that are bought together more than chance, ranked by what that is worth.

docs/bundles.md gives the method. `spans` chooses the baskets, `pairs` and `candidates` propose sets, `counting`
measures them, `evidence` tests and values them, and `rows` chooses those to show, with their `variants`.
`comparing` sets one shop beside the others.
"""

from basketd.analysis.bundles.candidates import Wanted
from basketd.analysis.bundles.search import FALSE_DISCOVERY_RATE, Findings, find_bundles
from basketd.analysis.bundles.spans import LARGEST_BASKET, Span

__all__ = ["FALSE_DISCOVERY_RATE", "LARGEST_BASKET", "Findings", "Span", "Wanted", "find_bundles"]
