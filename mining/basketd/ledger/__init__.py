"""From a delivery to batches: each receipt and each file counts once, and what is new is cut by size or time."""
