import random

import sqlalchemy as sa

from basketd_store import changes, schema


def test_large_changes_make_the_oldest_go_and_a_reader_is_told(monkeypatch):
    monkeypatch.setattr(changes, "CHANGES_BYTES", 3500)
    with sa.create_engine("sqlite://").begin() as connection:
        schema.changes.create(connection)

        for number in range(1, 7):
            changes.add(connection, changes.Change(number, 0, 0, 1, 0, random.Random(number).randbytes(1000)), keep=100)

        found = changes.read(connection, 0, 10)
    assert ([each.id for each in found.records], found.missed) == ([4, 5, 6], True)
