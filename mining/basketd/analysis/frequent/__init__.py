"""All frequent itemsets, and the closed and maximal ones among them."""
