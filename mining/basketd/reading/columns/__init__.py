"""The second step of reading: from a table's columns to the lines of sales."""
