"""Deliver a week of simulated sales to a running daemon, and ask it questions.

Give it a daemon of its own, so that they do not mix with real sales:

    basketd run --state trial &
    python daemon_client.py trial
"""

import sys

import basketd
from basketd.simulation import shop_files

if len(sys.argv) != 2:
    sys.exit(__doc__)

client = basketd.Client(sys.argv[1])
try:
    for name, content in shop_files(days=7):
        client.push(content, name, key=name)  # with a key, running this again counts nothing twice
except (basketd.NoDaemon, basketd.Refused) as error:
    sys.exit(str(error))

print(client.status()["baskets"], "baskets so far. These are bought together:")
for row in client.bundles(limit=3)["itemsets"]:
    print(f"{row['times_chance']:6.1f} times chance  {' + '.join(row['names'])}")

print("With spaghetti, offer", ", ".join(row["name"] for row in client.suggest("Spaghetti", limit=3)["suggestions"]))
