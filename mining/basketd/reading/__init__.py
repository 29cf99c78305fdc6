"""One set of readers for the directory, the socket, the command line and Python. docs/input.md describes the formats.

    deliveries.py   the ways in, which take a delivery through both steps
    columns/        step 2, from a table to sale lines: which column is which, and what the cells mean
    formats/        step 1, from bytes to a table of texts. It knows nothing of step 2
    systems/        descriptions of shop systems' exports, for step 2
    questions.py    refusing a file that can be read in several ways
    context.py      what is known and found while one delivery is read, and its limits

FIMI and SPMF need neither Arrow nor any other library, so the rest is imported when it is first used.
"""

from basketd.reading.clock import wall_clock
from basketd.reading.deliveries import read, read_lists, read_table, warm_up

__all__ = ["read", "read_lists", "read_table", "wall_clock", "warm_up"]
