import shutil

from basketd_store.database import Database


def test_commits_around_the_reserving_of_the_wal_survive_a_crash(tmp_path):
    (crashed := tmp_path / "crashed").mkdir()
    database, lengths = Database(tmp_path / "a.db"), []
    for statement in ("CREATE TABLE sales (n)", "INSERT INTO sales VALUES (1)", "INSERT INTO sales VALUES (2)"):
        with database.writing() as connection:
            connection.exec_driver_sql(statement)
        lengths.append((tmp_path / "a.db-wal").stat().st_size)
        database.reserve_wal()
    for name in ("a.db", "a.db-wal"):
        shutil.copy(tmp_path / name, crashed)
    database.close()

    recovered = Database(crashed / "a.db")
    with recovered.reading() as connection:
        assert connection.exec_driver_sql("SELECT n FROM sales").scalars().all() == [1, 2]
    recovered.close()
    assert lengths[0] < lengths[1] == lengths[2]
