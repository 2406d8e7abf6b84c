"""--cdc with a fault or another session at one chosen moment. tools/campaign tries such moments at random."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from deltas import Delta
from logs import capture
from postgres_support import digest, fill, sessions_waiting
from relay import Relay
from support import headrace, wait_until

LARGE = "CREATE TABLE t (id int PRIMARY KEY, n int, v text); ALTER TABLE t ALTER v SET STORAGE EXTERNAL"


@contextlib.contextmanager
def altered_before(word, database):
    """Yields an address at which the first request with this word finds an ALTER of t waiting, which must succeed."""
    alters = []

    def on_request(traffic, piece):
        if word in piece and not alters:
            alters.append(threads.submit(database.sql, "SET lock_timeout = '20s'; ALTER TABLE t ADD m int"))
            wait_until(lambda: sessions_waiting(database))
        return piece

    with ThreadPoolExecutor() as threads, Relay(database, on_request) as relay:
        yield f"{relay.url}?sslmode=disable"
    alters[0].result()


def test_ddl_that_waits_for_a_load_does_not_block_the_fetch_of_large_values(logged, pg):
    logged.sql(f"{LARGE}; INSERT INTO t VALUES (1, 0, repeat('x', 9000))")
    capture(logged, pg, table="t*")
    logged.sql("UPDATE t SET n = 1")
    fill(logged, "t2", 5)
    with altered_before(b"peek_binary_changes", logged) as source:
        capture(source, pg, table="t*")
    assert digest(pg) == digest(logged)


@pytest.mark.postgres_only
def test_ddl_that_waits_for_a_mirror_does_not_block_its_dump(logged, pg):
    fill(logged, rows=5)
    with altered_before(b"x.extcondition", logged) as source:
        headrace("mirror", source, pg, "--cdc")
    assert digest(pg) == digest(logged)


def test_a_mirror_of_mysql_takes_changes_beside_a_new_column(my, my2):
    my.sql("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE u LIKE t; INSERT INTO u VALUES (1), (2)")
    headrace("mirror", my, my2, "--cdc")
    my.sql("ALTER TABLE t ADD n int; INSERT INTO t VALUES (1, 2); DELETE FROM u WHERE id = 1")
    headrace("mirror", my, my2, "--cdc")
    assert my2.sql("SELECT * FROM t; SELECT * FROM u") == "1\t2\n2"


def test_delta_tables_under_a_pattern_are_compared(logged, tmp_path):
    logged.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1); CREATE TABLE u (LIKE t INCLUDING ALL)")
    logged.sql("INSERT INTO u VALUES (2), (3)")
    capture(logged, f"delta:{tmp_path}/*", table="*")
    logged.sql("ALTER TABLE t ADD n int DEFAULT 7; ALTER TABLE u ADD n int DEFAULT 8; DELETE FROM u WHERE id = 3")
    assert capture(logged, f"delta:{tmp_path}/*", table="*").count("was added") == 2
    assert [Delta(tmp_path / name).rows() for name in "tu"] == [[(1, 7)], [(2, 8)]]


def test_a_mirror_in_mysql_makes_a_table_anew_beside_the_changes_of_others(my, my2):
    my.sql("CREATE TABLE t (id int PRIMARY KEY, n int); CREATE TABLE u LIKE t; INSERT INTO t VALUES (1, 1)")
    headrace("mirror", my, my2, "--cdc")
    for change, row in (("MODIFY n varchar(5)", "(1, 2)"), ("RENAME COLUMN n TO m", "(2, 3)")):
        my.sql(f"ALTER TABLE t {change}; INSERT INTO u VALUES {row}")
        headrace("mirror", my, my2, "--cdc")
        everything = "SHOW COLUMNS FROM t; SELECT * FROM t; SELECT * FROM u"
        assert my2.sql(everything) == my.sql(everything)
    assert "reading all" not in headrace("mirror", my, my2, "--cdc").stderr


def test_a_mirror_widens_a_column_right_after_its_load(logged, maria):
    logged.sql("CREATE TABLE t (id int PRIMARY KEY, v varchar(2))")
    headrace("mirror", logged, maria, "--cdc")
    logged.sql("ALTER TABLE t ALTER v TYPE varchar(4); INSERT INTO t VALUES (1, 'four')")
    headrace("mirror", logged, maria, "--cdc")
    assert maria.sql("SELECT v FROM t") == "four"
