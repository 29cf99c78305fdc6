"""Shop systems whose exports need more than the general rules. Each is a TOML file here: see docs/input.md."""
