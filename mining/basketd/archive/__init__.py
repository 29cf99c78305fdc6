"""A chain's archive: a folder for each shop, whose Parquet files hold each line that stands once.

A sync adds its baskets in one or more **parts**, and erases from earlier parts those that it withdraws. Its **record**
keeps what it erased, so that a reader can have the shop as it was after any one sync. docs/chain.md has the format.

`rows.py` turns baskets into a file's rows and back, `files.py` is one file, and `folders.py` finds and stores them.
`writing.py` adds a sync, and `current.py` reads. `refunds.py` is the tally that goes with the baskets. `transfer.py`
carries a shop's new baskets from its daemon to `basketd sync`.
"""
