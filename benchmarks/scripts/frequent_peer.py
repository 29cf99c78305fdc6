"""frequent_peer.py pyfim|mlxtend FIMI_FILE MIN_SUPPORT: time reading and mining, and print that and the itemsets."""

import json
import sys
import time
from pathlib import Path

peer, path, min_support = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
if peer == "pyfim":
    import fim
else:
    import pandas as pd
    from mlxtend.frequent_patterns import fpgrowth
    from mlxtend.preprocessing import TransactionEncoder

start = time.perf_counter()
baskets = [line.split() for line in path.read_text().splitlines()]
if peer == "pyfim":
    found = fim.fpgrowth([*baskets, []], supp=-min_support)  # without an empty basket it omits an item that is in all
else:
    encoder = TransactionEncoder().fit(baskets)
    table = pd.DataFrame(encoder.transform(baskets), columns=encoder.columns_)
    frame = fpgrowth(table, (min_support - 0.5) / len(baskets), use_colnames=True)
    found = zip(frame["itemsets"], (frame["support"] * len(baskets)).round(), strict=True)
seconds = time.perf_counter() - start
print(json.dumps([seconds * 1000, [[list(items), int(support)] for items, support in found]]))
