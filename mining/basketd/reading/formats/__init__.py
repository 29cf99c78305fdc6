"""The first step of reading: from a file's bytes to a table of cells."""
