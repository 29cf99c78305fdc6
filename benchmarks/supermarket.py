"""The real supermarket's sales, and larger ones made from them."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

SALES = "supermarket.parquet"
PRODUCTS = "supermarket_products.parquet"


def repeated(sales: pa.Table, copies: int) -> pa.Table:
    """The sales so many times over, as other receipts of other households, in the order of their times."""
    parts = []
    for copy in range(copies):
        part = with_column(sales, "basket_id", sales["basket_id"].to_numpy() + copy * 10**12)
        households = sales["household_id"].to_numpy().astype(np.int64) + copy * 10**6
        parts.append(with_column(part, "household_id", households))
    return pa.concat_tables(parts).sort_by("transaction_timestamp")


def with_column(table: pa.Table, name: str, values: np.ndarray) -> pa.Table:
    return table.set_column(table.schema.get_field_index(name), name, pa.array(values))


def as_parquet(table: pa.Table) -> bytes:
    pq.write_table(table, file := io.BytesIO())
    return file.getvalue()
