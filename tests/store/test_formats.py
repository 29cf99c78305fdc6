import random
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from basketd_store import formats, schema
from basketd_store.backups import in_current_format
from basketd_store.database import Reader
from basketd_store.errors import StorageFailed, UnknownFormat
from basketd_store.integrity import problems_in
from tests.disk import FAULTS, Disk, mounted
from tests.engines import answers, sql, started
from tests.store import format_1

FIXTURE = Path(__file__).with_name("format-1.db")
NEXT_FORMAT = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "{next}", "{last}"


def upgrade():
    op.create_table("added", sa.Column("id", sa.Integer))
    op.execute("UPDATE deliveries SET origin = origin || '!'")
"""


@pytest.fixture
def old_state(tmp_path):
    (tmp_path / "state").mkdir()
    shutil.copy(FIXTURE, tmp_path / "state" / "basketd.db")
    return tmp_path / "state"


@pytest.fixture
def next_format(tmp_path, monkeypatch):
    last = formats.known_formats()[0]
    scripts = shutil.copytree(formats.MIGRATIONS, tmp_path / "migrations")
    (scripts / "versions" / f"format_{int(last) + 1}.py").write_text(NEXT_FORMAT.format(next=int(last) + 1, last=last))
    monkeypatch.setattr(formats, "MIGRATIONS", scripts)


def damage_in(reader):
    with in_current_format(reader) as current:
        return problems_in(current)


def test_the_migrations_make_the_schema(tmp_path):
    with closing(formats.open_current(tmp_path / "basketd.db")) as database, database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_a_state_in_format_1_opens_with_its_answers_and_its_memory(old_state):
    with started(old_state, **format_1.SETTINGS) as engine:
        assert answers(engine) == format_1.right_answers()
        assert (engine.verify()["problems"], engine.health().notes) == ([], ())
        assert format_1.deliver(engine, 0).duplicate
        assert format_1.deliver(engine, 7, "copy.csv").repeats == 5


def test_a_migration_backs_up_first(old_state, next_format, caplog):
    caplog.set_level("INFO", "basketd_store")
    with started(old_state, **format_1.SETTINGS) as engine:
        assert answers(engine) == format_1.right_answers()
    backup = Reader(old_state / "basketd.db.before-format-2")
    assert (formats.format_of(backup), damage_in(backup)) == ("1", [])
    assert str(backup.path) in caplog.text
    assert sql(old_state, "SELECT DISTINCT origin FROM deliveries") == [("test!",)]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_migration_happens_once_whatever_befalls_it(old_state, next_format, fault):
    def migrate(state, at):
        shutil.copytree(old_state, state)
        with mounted(Disk(state, fault, at)) as disk, suppress(StorageFailed):
            formats.open_current(state / "basketd.db").close()
        if disk.is_dead:
            disk.reboot(random.Random(at))
        formats.open_current(state / "basketd.db").close()
        assert sql(state, "SELECT DISTINCT origin FROM deliveries") == [("test!",)]
        for name in ("basketd.db", "basketd.db.before-format-2"):
            assert damage_in(Reader(state / name)) == []
        return disk.steps

    for at in range(1 + FAULTS.index(fault), migrate(old_state.with_name("0"), 0), len(FAULTS)):
        migrate(old_state.with_name(str(at)), at)


def test_a_newer_format_is_refused_untouched(old_state):
    sql(old_state, "UPDATE alembic_version SET version_num = '99'")
    before = (old_state / "basketd.db").read_bytes()
    with pytest.raises(UnknownFormat, match="format 99"), started(old_state):
        pass
    assert (old_state / "basketd.db").read_bytes() == before


def test_another_programs_database_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "basketd.db")) as connection:
        connection.execute("CREATE TABLE theirs (id)")
    with pytest.raises(UnknownFormat, match="not a basketd state"):
        formats.open_current(tmp_path / "basketd.db")
