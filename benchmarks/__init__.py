"""Timings of basketd beside its targets and its peers. Run `python -m benchmarks --help` from the project's root."""
