"""How an answer is written: its columns, its pages and its formats."""
