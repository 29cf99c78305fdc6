"""The two clients that reach a chain's archive: `syncing.py` in a shop, and `following.py` at head office."""
