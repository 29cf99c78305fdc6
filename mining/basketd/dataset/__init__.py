"""The stored baskets: the catalog of items, the history and the window."""
