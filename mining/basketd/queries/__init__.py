"""Questions about a Snapshot. `asking.ask` answers them all; `questions` and `text` are cheap to import."""
