"""`basketd notify`. A `Collector` asks the daemon and fills the `Outbox`, and a `Sender` for each target empties it."""
