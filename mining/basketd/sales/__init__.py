"""The types in which sales travel: baskets, deliveries, batches and money."""
