"""The HTTP API. Each module but the plumbing holds one family of calls, and lists them as its `routes`."""
