"""Which column is which: from the headers first, then from the figures."""
