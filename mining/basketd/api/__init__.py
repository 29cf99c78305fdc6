"""basketd from Python: a `Miner` in your own process, and a `Client` for a running daemon."""
