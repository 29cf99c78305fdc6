"""A stream of batches: one dataset, the analyses on it, and the snapshots that it publishes."""
