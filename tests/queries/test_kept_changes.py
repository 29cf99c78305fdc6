import json
import random
from dataclasses import replace

import numpy as np
import sqlalchemy as sa

from basketd.output.text import dumps
from basketd.queries.changes import between, members_of, narrowed
from basketd.queries.daemon_options import Changes
from basketd.sales.baskets import NAME_VOTE, Names
from basketd_store import changes, schema
from tests.mining.streams import Feed, batch_of


def test_a_change_shows_no_description_that_the_catalog_has_lost():
    named = replace(batch_of([{"z": 1}], 1), names=Names(["Secret"], np.array([(0, 1)], NAME_VOTE)))
    before = Feed().deliver(named).mine()
    stored = between(None, members_of(before))
    for snapshot, shown in ((before, "Secret"), (Feed().mine(), "z")):
        document = json.loads(dumps(narrowed(stored, snapshot.catalog, Changes())))
        assert document["chui"]["entered"]["itemsets"][0]["names"] == [shown]
    assert b"Secret" not in stored


def test_large_changes_make_the_oldest_go_and_a_reader_is_told(monkeypatch):
    monkeypatch.setattr(changes, "CHANGES_BYTES", 3500)
    with sa.create_engine("sqlite://").begin() as connection:
        schema.changes.create(connection)

        for number in range(1, 7):
            changes.add(connection, changes.Change(number, 0, 0, 1, 0, random.Random(number).randbytes(1000)), keep=100)

        found = changes.read(connection, 0, 10)
    assert ([each.id for each in found.records], found.missed) == ([4, 5, 6], True)
