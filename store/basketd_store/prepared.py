"""Statements that every push or slice runs. SQLAlchemy would spend several times as long on them as SQLite does."""

import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import Any, cast

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

_DIALECT = sqlite.dialect(paramstyle="named")


class Prepared:
    """SQLAlchemy compiles it once, and the driver runs it. Values go in and come out as SQLite has them."""

    def __init__(self, statement: sa.ClauseElement) -> None:
        self._sql = str(statement.compile(dialect=_DIALECT))

    def run(self, connection: sa.Connection, values: Mapping[str, object]) -> sqlite3.Cursor:
        return cast(sqlite3.Connection, connection.connection.driver_connection).execute(self._sql, values)

    def first(self, connection: sa.Connection, values: Mapping[str, object]) -> tuple[Any, ...] | None:
        with closing(self.run(connection, values)) as rows:
            return next(rows, None)


def among(numbers: Iterable[int]) -> sa.Select[tuple[int]]:
    """For `in_`, where there may be more numbers than SQLite takes as parameters."""
    return sa.select(sa.func.json_each(str(list(numbers))).table_valued("value").c.value)
