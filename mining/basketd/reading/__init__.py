"""One set of readers for the directory, the socket, the command line and Python. docs/input.md describes the formats.

    bytes ─ text ─┬─ spmf ──────────────────────────────────────────────────────────┬─ Delivery
                  └─ delimited, documents ─┬─ cells ─ layouts ─ gathering ─ tally ──┘
    workbook, arrow ───────────────────────┘

FIMI and SPMF need neither Arrow nor any other library, so the rest is imported when it is first used.
"""

from basketd.reading.clock import wall_clock
from basketd.reading.deliveries import read, read_lists, read_table, warm_up

__all__ = ["read", "read_lists", "read_table", "wall_clock", "warm_up"]
