"""--changes mark and append, and the changes of tables that have no key."""

import pytest
from logs import OWN_SLOTS, capture
from support import headrace, report

TABLE = """
CREATE TABLE t (id int PRIMARY KEY, note text NOT NULL); INSERT INTO t SELECT n, 'old ' || n FROM generate_series(1, 4) n
"""
CHANGES = """
INSERT INTO t VALUES (6, 'new'), (7, 'brief');
UPDATE t SET note = 'changed' WHERE id IN (1, 3);
UPDATE t SET id = 20 WHERE id = 2;
DELETE FROM t WHERE id IN (3, 4, 7)
"""
LARGE = """
CREATE TABLE t (id int PRIMARY KEY, note text, body text);
ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
INSERT INTO t SELECT n, 'a', repeat('x', 5000 + n) FROM generate_series(1, 2) n
"""
MARK, APPEND = ("--changes", "mark"), ("--changes", "append")


class Delta:
    """Has no client of its own here, so SQLite answers for a copy of it."""

    def __init__(self, folder, lite):
        self.url, self.lite = f"delta:{folder}", lite

    def __str__(self):
        return self.url

    def rows(self, sql):
        headrace("copy", self.url, self.lite, "--into", "t", "--mode", "replace", "--add-columns")
        return self.lite.rows(sql)


@pytest.fixture(params=["pg", "ch", "lite", "my", "delta"])
def target(request, tmp_path):
    if request.param == "delta":
        return Delta(tmp_path / "t", request.getfixturevalue("lite"))
    return request.getfixturevalue(request.param)


def lines(database, sql):
    return [" ".join(row) for row in database.rows(sql)]


def marks(target):
    return lines(target, "SELECT id, note, CASE WHEN _deleted_at IS NULL THEN '+' ELSE '-' END FROM t ORDER BY id")


def archive(target, value="note"):
    sql = f"SELECT _change, coalesce(id, 0), coalesce({value}, '?') FROM t ORDER BY _change_number, id"
    return lines(target, sql)


def lose_log(source):
    source.sql(f"SELECT pg_drop_replication_slot(slot_name) FROM {OWN_SLOTS}")


def test_a_deleted_row_stays_with_its_values(logged, target):
    logged.sql(TABLE)
    capture(logged, target, *MARK)
    logged.sql(CHANGES)
    assert capture(logged, target, *MARK) == ""
    gone = ["2 old 2 -", "3 changed -", "4 old 4 -"]
    assert marks(target) == ["1 changed +", *gone, "6 new +", "7 brief -", "20 old 2 +"]
    logged.sql("INSERT INTO t VALUES (4, 'back')")
    assert capture(logged, target, *MARK) == ""
    assert marks(target)[3] == "4 back +"
    logged.sql("INSERT INTO t VALUES (8, 'before'); TRUNCATE t; INSERT INTO t VALUES (6, 'after')")
    assert capture(logged, target, *MARK) == ""
    assert marks(target) == ["1 changed -", *gone[:2], "4 back -", "6 after +", "7 brief -", "8 before -", "20 old 2 -"]


def test_a_mark_has_the_time_of_its_commit_and_keeps_it(logged, pg):
    logged.sql(TABLE)
    capture(logged, pg, *MARK)
    now = "SELECT extract(epoch FROM clock_timestamp())"
    times = [float(logged.sql(now))]
    for statement in ("DELETE FROM t WHERE id = 1", "DELETE FROM t WHERE id = 2", "TRUNCATE t"):
        logged.sql(statement)
        times.append(float(logged.sql(now)))
    capture(logged, pg, *MARK)
    lose_log(logged)
    capture(logged, pg, *MARK, "--mode", "sync", "--allow-empty")
    found = [float(time) for time in lines(pg, "SELECT extract(epoch FROM _deleted_at) FROM t ORDER BY id")]
    assert times[0] < found[0] < times[1] < found[1] < times[2] < found[2] == found[3] < times[3]


def test_a_comparison_marks_and_never_deletes(logged, target):
    logged.sql(TABLE)
    capture(logged, target, *MARK)
    logged.sql("DELETE FROM t WHERE id IN (1, 2)")
    capture(logged, target, *MARK)
    lose_log(logged)
    logged.sql("DELETE FROM t WHERE id = 3; INSERT INTO t VALUES (2, 'old 2')")
    capture(logged, target, *MARK, "--mode", "replace")
    assert marks(target) == ["1 old 1 -", "2 old 2 +", "3 old 3 -", "4 old 4 +"]


def test_more_marks_than_a_statement_can_list(logged, pg):
    logged.sql(f"{TABLE}; INSERT INTO t SELECT n, n FROM generate_series(5, 40000) n")
    capture(logged, pg, *MARK)
    logged.sql("DELETE FROM t WHERE id % 4 <> 0")
    capture(logged, pg, *MARK)
    assert lines(pg, "SELECT count(note), count(_deleted_at) FROM t") == ["40000 30000"]
    assert lines(pg, "SELECT count(_deleted_at) FROM t WHERE id % 4 = 0") == ["0"]


def test_a_marked_row_is_not_transformed_twice(logged, pg):
    logged.sql(TABLE)
    options = (*MARK, "--transform", "note=drop_if(=, hidden)", "--transform", "note=replace(0, 3, older)")
    capture(logged, pg, *options)
    logged.sql("DELETE FROM t WHERE id = 1; UPDATE t SET note = 'hidden' WHERE id = 2")
    capture(logged, pg, *options)
    assert marks(pg)[:3] == ["1 older 1 -", "2 older 2 -", "3 older 3 +"]


def test_a_key_that_the_target_takes_for_the_old_one_stays(logged, my):
    logged.sql("CREATE TABLE t (id text PRIMARY KEY, note text); INSERT INTO t VALUES ('a', 'x'), ('b''\\', 'y')")
    my.sql("CREATE TABLE t (id varchar(9) COLLATE utf8mb4_general_ci PRIMARY KEY, note text, _deleted_at datetime)")
    capture(logged, my, *MARK)
    logged.sql("UPDATE t SET id = 'A' WHERE id = 'a'; DELETE FROM t WHERE note = 'y'")
    capture(logged, my, *MARK)
    assert [mark[0] + mark[-1] for mark in marks(my)] == ["A+", "b-"]


def test_each_change_is_a_row(logged, target):
    logged.sql(TABLE)
    capture(logged, target, *APPEND)
    logged.sql(f"{CHANGES}; TRUNCATE t; INSERT INTO t VALUES (1, 'after')")
    for _ in range(2):
        assert capture(logged, target, *APPEND) == ""
    rows = archive(target)
    assert rows[:4] == [f"load {n} old {n}" for n in range(1, 5)]
    assert rows[4:10] == [
        *["insert 6 new", "insert 7 brief", "update 1 changed", "update 3 changed"],
        *["delete 2 ?", "insert 20 old 2"],
    ]
    assert sorted(rows[10:13]) == ["delete 3 ?", "delete 4 ?", "delete 7 ?"]
    assert rows[13:] == ["truncate 0 ?", "insert 1 after"]

    lose_log(logged)
    logged.sql("DELETE FROM t")
    assert "--mode sync" in capture(logged, target, *APPEND, status=2)
    capture(logged, target, *APPEND, "--mode", "replace")
    logged.sql("INSERT INTO t VALUES (2, 'unseen'); ALTER TABLE t ADD extra int DEFAULT 1")
    assert capture(logged, target, *APPEND) != ""
    assert archive(target) == [*rows, "gap 0 ?", "gap 0 ?", "load 2 unseen"]


def test_an_archive_of_a_table_with_no_key_has_old_rows(logged, pg):
    logged.sql("CREATE TABLE t (id int, note text); ALTER TABLE t REPLICA IDENTITY FULL")
    capture(logged, pg, *APPEND)
    logged.sql("INSERT INTO t VALUES (1, 'a'); UPDATE t SET note = 'b'")
    capture(logged, pg, *APPEND)
    assert archive(pg) == ["insert 1 a", "delete 1 a", "insert 1 b"]


def test_the_log_of_mysql_has_whole_deleted_rows(my, pg):
    my.sql("CREATE TABLE t (id int PRIMARY KEY, note varchar(9) NOT NULL); INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    capture(my, pg, *APPEND)
    capture(my, pg, *MARK, "--into", "marked")
    my.sql("UPDATE t SET note = 'c' WHERE id = 1; DELETE FROM t WHERE id = 2; TRUNCATE t")
    assert capture(my, pg, *APPEND) + capture(my, pg, *MARK, "--into", "marked") == ""
    assert archive(pg)[2:] == ["update 1 c", "delete 2 b", "truncate 0 ?"]
    assert lines(pg, "SELECT id, note FROM marked WHERE _deleted_at IS NOT NULL ORDER BY id") == ["1 c", "2 b"]


def test_an_archive_in_clickhouse_takes_a_delete_with_no_array(logged, ch):
    logged.sql("CREATE TABLE t (id int PRIMARY KEY, tags text[] NOT NULL); INSERT INTO t VALUES (1, '{a}')")
    capture(logged, ch, *APPEND)
    logged.sql("DELETE FROM t")
    capture(logged, ch, *APPEND)
    assert lines(ch, "SELECT _change, length(tags) FROM t ORDER BY _change_number") == ["load 1", "delete 0"]


def test_each_row_of_an_archive_has_its_large_value(logged, pg):
    logged.sql(LARGE)
    capture(logged, pg, *APPEND)
    logged.sql(
        "UPDATE t SET note = 'b' WHERE id = 1; UPDATE t SET note = 'c' WHERE id = 1;"
        "UPDATE t SET body = repeat('y', 6000) WHERE id = 2; UPDATE t SET note = 'b' WHERE id = 2;"
        "UPDATE t SET body = repeat('z', 7000) WHERE id = 2"
    )
    capture(logged, pg, *APPEND)
    assert [row.split()[2] for row in archive(pg, "length(body)::text")[2:]] == ["5001", "5001", "6000", "6000", "7000"]


@pytest.mark.parametrize(
    ("style", "statement"),
    [
        (APPEND, "UPDATE t SET body = 'short'"),
        (APPEND, "TRUNCATE t"),
        (APPEND, "DELETE FROM t"),
        (MARK, "DELETE FROM t"),
    ],
)
def test_a_large_value_that_is_gone_stops_the_run(logged, pg, style, statement):
    logged.sql(LARGE)
    capture(logged, pg, *style)
    logged.sql(f"UPDATE t SET note = 'b'; {statement}")
    assert "REPLICA IDENTITY FULL" in capture(logged, pg, *style, status=3)
    assert lines(pg, "SELECT count(*), count(body) FROM t") == ["2 2"]
    assert "large value" in capture(logged, pg, *style, "--mode", "sync")
    assert lines(pg, "SELECT count(*) FROM t WHERE length(body) > 5000") == ["2"]


@pytest.mark.parametrize("style", [APPEND, MARK])
def test_a_large_value_that_is_not_loaded_may_be_gone(logged, pg, style):
    logged.sql(LARGE)
    capture(logged, pg, *style, "--columns", "id, note:remark")
    logged.sql("UPDATE t SET note = 'b'; DELETE FROM t")
    assert capture(logged, pg, *style, "--columns", "id, note:remark") == ""
    assert lines(pg, "SELECT id FROM t WHERE remark = 'b' ORDER BY 1") == ["1", "2"]


def test_a_generated_column_needs_the_large_value(logged, pg):
    logged.sql(f"{LARGE}; ALTER TABLE t ADD size int GENERATED ALWAYS AS (length(body)) STORED")
    capture(logged, pg, *APPEND, "--columns", "id, size")
    logged.sql("UPDATE t SET note = 'b'; UPDATE t SET body = 'short'")
    assert "REPLICA IDENTITY FULL" in capture(logged, pg, *APPEND, "--columns", "id, size", status=3)


def test_the_bytes_count_the_large_values_that_are_fetched(logged, pg):
    logged.sql(LARGE)
    capture(logged, pg)
    logged.sql("UPDATE t SET note = 'b'")
    assert 10_000 < report("copy", logged, pg, "--table", "t", "--cdc")["bytes_read"] < 11_000


def test_a_plan_and_the_first_run_warn_of_large_values(logged, pg):
    def warnings(command, *options):
        return "".join(report(command, logged, pg, "--table", "t", "--cdc", *options)["warnings"])

    logged.sql(LARGE)
    assert "REPLICA IDENTITY FULL" in warnings("plan", *MARK)
    assert warnings("plan") == ""
    assert "REPLICA IDENTITY FULL" in warnings("copy", *MARK)
    assert warnings("copy", *MARK) == ""
    logged.sql("ALTER TABLE t REPLICA IDENTITY FULL")
    assert warnings("plan", *APPEND, "--into", "history") == ""


def test_another_style_loses_nothing(logged, pg):
    logged.sql(TABLE)
    capture(logged, pg)
    assert "--into" in capture(logged, pg, *APPEND, status=2)
    logged.sql("DELETE FROM t WHERE id = 1")
    capture(logged, pg, *MARK)
    assert "--changes mark" in capture(logged, pg, "--mode", "replace", status=2)
    assert marks(pg)[:2] == ["1 old 1 -", "2 old 2 +"]
    pg.sql("ALTER TABLE t DROP _deleted_at")
    capture(logged, pg)
    assert lines(pg, "SELECT min(id) FROM t") == ["2"]

    capture(logged, pg, "--into", "history", *APPEND)
    for style in ((), MARK):
        assert "--changes append" in capture(logged, pg, "--into", "history", "--mode", "sync", *style, status=2)


KEYLESS = """
CREATE TABLE t (id int, note text, share float8); ALTER TABLE t REPLICA IDENTITY FULL;
INSERT INTO t SELECT id, note, share FROM generate_series(1, 3),
    (VALUES (1, 'a', 0.1), (1, 'A', 0.1), (1, 'a', 0.2), (NULL, NULL, NULL), (2, 'it''s', 1), (3, 'c', 2)) v (id, note, share)
"""


def test_equal_rows_are_counted(logged, target):
    logged.sql(KEYLESS)
    capture(logged, target)
    one = "ctid = (SELECT min(ctid) FROM t WHERE {})".format
    logged.sql(
        f"""DELETE FROM t WHERE {one("note = 'a' AND share = 0.1")}; DELETE FROM t WHERE id = 2;
        UPDATE t SET share = 5 WHERE {one("id IS NULL")};
        INSERT INTO t VALUES (4, 'd', 1), (4, 'd', 1), (4, 'd', 1); DELETE FROM t WHERE {one("id = 4")}"""
    )
    assert ("cannot find" in capture(logged, target)) if isinstance(target, Delta) else capture(logged, target) == ""
    sql = "SELECT coalesce(id, 0), coalesce(note, '?'), CASE WHEN share > 0.15 THEN 'high' ELSE 'low' END FROM t"
    assert sorted(lines(target, sql)) == sorted(lines(logged, sql))


def test_a_row_with_no_key_may_have_types_that_sql_cannot_compare(logged, pg):
    logged.sql(
        """CREATE TABLE t (id int, doc json, page xml, place point); ALTER TABLE t REPLICA IDENTITY FULL;
        INSERT INTO t VALUES (1, '{"a":1}', '<a/>', '(1,2)'), (1, '{"a": 1}', '<a/>', '(1,2)')"""
    )
    capture(logged, pg)
    logged.sql("DELETE FROM t WHERE doc::text LIKE '% %'")
    assert capture(logged, pg) == ""
    assert lines(pg, "SELECT doc FROM t") == ['{"a":1}']


def test_a_target_that_lacks_a_deleted_row_is_loaded_again(logged, pg):
    logged.sql(KEYLESS)
    capture(logged, pg)
    pg.sql("DELETE FROM t WHERE id > 1")
    logged.sql("DELETE FROM t WHERE id = 2")
    assert "lacks a row" in capture(logged, pg)
    assert lines(pg, "SELECT count(*) FROM t") == ["15"]


def test_each_table_of_a_job_has_its_own_style(logged, pg, tmp_path):
    logged.sql(f"{TABLE}; CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u TABLE t")
    job = tmp_path / "job.yaml"
    job.write_text(
        f"defaults:\n  source: {logged.url}\n  target: {pg.url}\n  cdc: true\n"
        "tables:\n- table: t\n  changes: mark\n- table: u\n  changes: append\n"
    )
    headrace("run", job)
    logged.sql("DELETE FROM t WHERE id = 1; DELETE FROM u WHERE id = 1")
    headrace("run", job)
    assert marks(pg)[0] == "1 old 1 -"
    assert lines(pg, "SELECT id FROM u WHERE _change = 'delete'") == ["1"]
