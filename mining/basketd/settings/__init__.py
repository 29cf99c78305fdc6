"""Settings, under the same names for flags, the TOML file and Python. Importing them is cheap: no NumPy."""
