"""DuckDB's self-join for the pairs of a Parquet file of sale lines. Prints each run's time in ms, and the pairs."""

import json
import sys
import time

import duckdb

PAIRS = """
    CREATE TABLE pairs AS
    WITH lines AS (SELECT DISTINCT basket_id, product_id FROM read_parquet(?) WHERE quantity > 0)
    SELECT one.product_id AS first, other.product_id AS second, count(*) AS baskets
    FROM lines one JOIN lines other ON one.basket_id = other.basket_id AND one.product_id < other.product_id
    GROUP BY one.product_id, other.product_id HAVING baskets >= 5
"""

path, repeats = sys.argv[1:]
times = []
for _ in range(int(repeats)):
    start = time.perf_counter()
    database = duckdb.connect().execute(PAIRS, [path])
    times.append((time.perf_counter() - start) * 1000)
print(json.dumps([times, database.execute("FROM pairs").fetchall()]))
