"""A chain's archive: a folder for each shop, and in it a Parquet file for each sync. docs/chain.md has the format.

`rows.py` turns baskets into a file's rows and back, `files.py` is one file, `folders.py` finds and stores the files,
and `current.py` gives the baskets that stand once all corrections are applied. `transfer.py` carries a shop's new
baskets from its daemon to `basketd sync`.
"""
