"""timed_peer.py s|c|m FILE MIN_SUPPORT REPEATS: pyfim's best time in ms, reading included, and its number of sets."""

import json
import sys
import time
from pathlib import Path

import fim

target, path, min_support, repeats = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4])
runs = []
for miner in [fim.fpgrowth, fim.eclat] * repeats:
    start = time.perf_counter()
    baskets = [line.split() for line in path.read_text().splitlines()]
    rows = len(miner([*baskets, []], target=target, supp=-min_support))  # without [] it omits an item that is in all
    runs.append((time.perf_counter() - start) * 1000)
print(json.dumps([min(runs), rows]))
