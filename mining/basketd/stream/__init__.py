"""A stream of batches: what it holds, the two miners on it, and the snapshots that it publishes."""
