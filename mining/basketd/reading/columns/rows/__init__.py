"""Which rows are sales, and which are totals, voids, refunds, payments and the like."""
