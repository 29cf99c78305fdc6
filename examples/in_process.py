"""Mine in your own process: a few baskets from lists, then a simulated shop day by day."""

import basketd
from basketd.simulation import shop_files

# A basket is a list of items, or a dict of what each item earned.
baskets = [{"tea": 2.5, "scone": 3.0}, {"tea": 2.5, "scone": 3.0, "jam": 0.5}, {"coffee": 3.0}]
for row in basketd.mine(baskets, min_utility=5).top().to_pylist():
    print(row["items"], "earned", row["utility"], "in", row["support"], "baskets")

miner = basketd.Miner(window="28d")
for name, content in shop_files():
    miner.add(content, name)  # or a path, or a pandas or Arrow table

print("\nBought together, by what that is worth:")
for row in miner.bundles(limit=3).to_pylist():
    print(f"{row['worth']:8.0f}  {' + '.join(row['names'])}")

print("\nWith nappies, offer", miner.suggest("Nappies", limit=1)["name"][0])

print("\nRising:")
for row in miner.trends(direction="up", limit=3).to_pylist():
    print(" + ".join(row["names"]))

[together] = miner.support("Bacon", "Eggs").to_pylist()
print(f"\nBacon and eggs are in {together['support']} baskets.")
