"""--cdc after something has happened to its source, its target or its job."""

import json

from logs import capture, made_on_source
from support import headrace

TABLE = "CREATE TABLE {0} (id int PRIMARY KEY, note text); INSERT INTO {0} VALUES (1, 'a'), (2, 'b');"


def rows(database, table="t"):
    return database.rows(f"SELECT * FROM {table} ORDER BY 1")


def test_a_later_run_keeps_the_rejected_rows(logged, pg, tmp_path):
    rejects = tmp_path / "rejects.jsonl"
    logged.sql(TABLE.format("t"))
    for key in 3, 4:
        logged.sql(f"INSERT INTO t VALUES ({key}, NULL)")
        capture(logged, pg, "--check", "not-null", "--rejects", rejects)
    assert [json.loads(line)["row"]["id"] for line in rejects.read_text().splitlines()] == [3, 4]


def test_an_empty_source_is_refused_once_the_log_is_lost(logged, pg):
    logged.sql(TABLE.format("t"))
    capture(logged, pg)
    logged.sql(f"SELECT pg_drop_replication_slot('{made_on_source(logged)[0]}'); TRUNCATE t")
    assert "--allow-empty" in capture(logged, pg, "--mode", "sync", status=4)
    assert len(rows(pg)) == 2
    capture(logged, pg, "--mode", "sync", "--allow-empty")
    assert rows(pg) == []


def test_a_column_that_the_target_has_lost_is_filled_again(logged, pg):
    logged.sql(TABLE.format("t"))
    capture(logged, pg)
    pg.sql("ALTER TABLE t DROP note")
    logged.sql("UPDATE t SET note = 'c' WHERE id = 1")
    assert "lost a column" in capture(logged, pg)
    assert rows(pg) == rows(logged)


def back_up(pg, table):
    """Gives the SQL that restores the table with its state."""
    state = f"_headrace_state WHERE name = '{table}'"
    pg.sql(f"CREATE TABLE old_rows AS TABLE {table}; CREATE TABLE old_state AS SELECT * FROM {state}")
    return f"""DELETE FROM {table}; INSERT INTO {table} TABLE old_rows;
        DELETE FROM {state}; INSERT INTO _headrace_state TABLE old_state"""


def test_one_target_that_is_restored_from_a_backup_is_compared(logged, pg):
    logged.sql(TABLE.format("t") + TABLE.format("u"))
    capture(logged, pg, table="*")
    restore = back_up(pg, "u")
    for table in "u", "t":
        logged.sql(f"DELETE FROM {table} WHERE id = 1")
        assert capture(logged, pg, table="*") == ""
    pg.sql(restore)
    assert "earlier round" in capture(logged, pg, table="*")
    assert rows(pg, "u") == rows(logged, "u")
    assert capture(logged, pg, table="*") == ""


def test_a_comparison_of_all_tables_that_only_one_has_published_is_repeated(maria, pg):
    with maria.setting("binlog_format", "ROW"):
        maria.sql(TABLE.format("t") + TABLE.format("u"))
        capture(maria, pg, table="*")
        restore = back_up(pg, "u")
        maria.sql("SET binlog_format = STATEMENT; DELETE FROM u WHERE id = 1")
        assert "statement" in capture(maria, pg, table="*")
        pg.sql(restore)  # as a kill leaves a target that publishes one table after another
        capture(maria, pg, table="*")
    assert rows(pg, "u") == rows(maria, "u")


def test_a_renamed_table_leaves_no_slot_behind(logged, pg):
    logged.sql(TABLE.format("t"))
    capture(logged, pg)
    made = made_on_source(logged)
    logged.sql("ALTER TABLE t RENAME TO u; DELETE FROM u WHERE id = 1")
    capture(logged, pg, "--into", "t", "--mode", "sync", table="u")
    logged.sql("INSERT INTO u VALUES (3, 'c')")
    assert capture(logged, pg, "--into", "t", table="u") == ""
    assert (rows(pg), made_on_source(logged)) == (rows(logged, "u"), made)
    headrace("state", "reset", pg, "--into", "t", "--source", logged)
    assert made_on_source(logged) == []


def test_a_table_is_not_its_own_target(logged):
    logged.sql(TABLE.format("t"))
    assert "its own target" in capture(logged, logged, "--mode", "sync", status=2)
    assert made_on_source(logged) == []


def test_a_transform_may_not_make_one_key_of_two(logged, pg):
    logged.sql("CREATE TABLE t (id text PRIMARY KEY); INSERT INTO t VALUES ('a1'), ('b1')")
    for transform in "substr(0, 1)", "parse(integer)":
        assert "another row" in capture(logged, pg, "--transform", f"id={transform}", status=2)
    capture(logged, pg, "--transform", "id=digest(md5, lower)")
    logged.sql("DELETE FROM t WHERE id = 'a1'")
    capture(logged, pg, "--transform", "id=digest(md5, lower)")
    assert rows(pg) == logged.rows("SELECT md5(id) FROM t")
