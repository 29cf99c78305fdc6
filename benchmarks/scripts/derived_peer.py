"""derived_peer.py frequent|closed|maximal|rules FILE MIN_SUPPORT: pyfim's itemsets or mlxtend's rules, as JSON."""

import json
import sys
from pathlib import Path


def itemsets(kind, baskets, min_support):
    import fim

    # pyfim leaves out an item that is in every basket, so it gets an empty one too.
    return fim.fpgrowth([*baskets, []], target=kind[0].replace("f", "s"), supp=-min_support, report="a")


def rules(baskets, min_support):
    import pandas as pd
    from mlxtend.frequent_patterns import association_rules, fpgrowth
    from mlxtend.preprocessing import TransactionEncoder

    encoder = TransactionEncoder().fit(baskets)
    table = pd.DataFrame(encoder.transform(baskets), columns=encoder.columns_)
    frequent = fpgrowth(table, (min_support - 0.5) / len(baskets), use_colnames=True)
    found = association_rules(frequent, min_threshold=0, return_metrics=["confidence", "lift", "leverage"])
    return [
        [list(row.antecedents), *row.consequents, row.confidence, row.lift, row.leverage]
        for row in found.itertuples()
        if len(row.consequents) == 1
    ]


if __name__ == "__main__":
    kind, path, support = sys.argv[1:]
    baskets = [line.split() for line in Path(path).read_text().splitlines()]
    json.dump(rules(baskets, int(support)) if kind == "rules" else itemsets(kind, baskets, int(support)), sys.stdout)
