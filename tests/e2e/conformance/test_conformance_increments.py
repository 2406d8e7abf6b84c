"""Whatever happens behind an increment's mark, on any database, no row is left behind, doubled or deleted."""

import json

import pytest
from routes import create, is_clickhouse
from support import copy, headrace, refusal

COLUMNS = ["id int NOT NULL | Int32", "at int NULL | Nullable(Int32)", "v varchar(20) NULL | String"]
KEYED, KEYLESS = ("--key", "id"), ()
either_way = pytest.mark.parametrize("key", [KEYED, KEYLESS], ids=["keyed", "keyless"])
# Each database is a source once and a target once.
PAIRS = ["pg-ch", "ch-lite", "lite-pg", "bend-bend", "mssql-mssql", "my-maria", "maria-my"]
every_database = pytest.mark.parametrize("route", PAIRS, indirect=True)


def add(database, *rows, table="t"):
    database.sql(f"INSERT INTO {table} VALUES {', '.join(f'({row})' for row in rows)}")


def numbered(first, last, word="old"):
    return [f"{n}, {n * 10}, '{word}'" for n in range(first, last + 1)]


def rows_of(database, columns="id, at, v"):
    return sorted(database.rows(f"SELECT {columns} FROM t"))


def make_anew(database, *rows):
    database.sql("DROP TABLE t" + " SYNC" * is_clickhouse(database))
    create(database, "t", COLUMNS, *rows)


def sync(route, *options):
    return route.copy("--cursor", "at", *options)


def refused(route, *options):
    before = rows_of(route.target)
    message = refusal(route.source, route.target, "--table", "t", "--cursor", "at", *options)
    assert rows_of(route.target) == before
    return message


@every_database
@either_way
def test_rows_that_appear_behind_the_mark_are_loaded(route, key):
    create(route.source, "t", COLUMNS, *numbered(1, 200))
    sync(route, *key)
    add(route.source, "201, 1995, 'late'", "202, 1000, 'tie'", "203, -5, 'first'", "204, 3000, 'new'")
    assert sync(route, *key)["rows_read"] < 40
    assert rows_of(route.target) == rows_of(route.source)
    assert sync(route, *key)["rows_read"] == 0


@every_database
@either_way
def test_a_delete_does_not_hide_a_late_row(route, key):
    create(route.source, "t", COLUMNS, *numbered(1, 200))
    sync(route, *key)
    loaded = rows_of(route.source)
    route.source.sql("DELETE FROM t WHERE id IN (20, 100, 101)")
    add(route.source, "201, 201, 'late'", "202, 1001, 'late'")
    sync(route, *key)
    assert rows_of(route.target) == sorted([*loaded, ["201", "201", "late"], ["202", "1001", "late"]])


@pytest.mark.parametrize("route", ["ch-lite", "lite-pg"], indirect=True)
@either_way
def test_a_delete_does_not_hide_a_late_row_from_a_target_that_is_purged(route, key):
    create(route.source, "t", COLUMNS, *numbered(1, 200))
    sync(route, *key)
    route.target.sql("DELETE FROM t WHERE id <= 50")
    route.source.sql("DELETE FROM t WHERE id IN (20, 99, 100, 101, 102)")
    add(route.source, "201, 1001, 'late'")
    sync(route, *key)
    assert route.ids() == list(range(51, 202))


@pytest.mark.parametrize("route", ["ch-lite", "lite-pg"], indirect=True)
def test_an_old_version_with_no_cursor_does_not_bring_back_a_deleted_key(route):
    create(route.source, "t", COLUMNS, "1, NULL, 'old'", "1, 10, 'gone'", *numbered(2, 5))
    options = (*KEYED, "--deleted-when", "v=gone")
    sync(route, *options)
    add(route.source, "6, 50, 'tie'")
    sync(route, *options)
    assert route.ids() == [2, 3, 4, 5, 6]


@every_database
@pytest.mark.parametrize("purge", ["1 = 1", "id < 3"])
def test_an_append_keeps_the_rows_that_the_source_has_purged(route, purge):
    create(route.source, "t", ["id int NULL | Int32", "at date NULL | Date", COLUMNS[2]])
    add(route.source, *(f"{n}, '2024-05-01', 'old'" for n in (1, 2, 3, 4, 4)))
    sync(route)
    route.source.sql(f"DELETE FROM t WHERE {purge}")
    add(route.source, "5, '2024-05-01', 'new'")
    assert sync(route)["rows_written"] == 1
    assert route.ids() == [1, 2, 3, 4, 4, 5]


@every_database
def test_new_rows_are_no_changes_of_those_that_a_run_saw_gone(route):
    create(route.source, "t", COLUMNS, "1, 10, 'old'")
    sync(route)
    route.source.sql("DELETE FROM t WHERE id = 1")
    sync(route)
    add(route.source, "2, 10, 'new'", "3, 10, 'new'")
    sync(route)
    assert route.ids() == [1, 2, 3]


@every_database
def test_equal_rows_stay_as_many_as_they_are(route):
    twin, nameless = "1, 10, 'a'", "2, NULL, 'b'"
    create(route.source, "t", COLUMNS, twin, twin, nameless)
    sync(route)
    add(route.source, twin, twin, nameless)
    table = sync(route, "--verify")["tables"][0]
    assert (table["rows_read"], table["rows_written"], table["rows_already_loaded"]) == (6, 3, 3)
    assert route.ids() == [1, 1, 1, 1, 2, 2]


@every_database
@either_way
def test_a_purge_and_a_restore_of_either_table_break_nothing(route, key):
    create(route.source, "t", COLUMNS, *numbered(1, 100))
    sync(route, *key)
    make_anew(route.source, *numbered(1, 100))
    make_anew(route.target, *numbered(1, 100))
    assert sync(route, *key)["rows_read"] == 0
    add(route.source, "0, 5, 'late'")
    sync(route, *key)
    route.source.sql("DELETE FROM t WHERE id <= 50")
    route.target.sql("DELETE FROM t WHERE id <= 70")
    add(route.source, *numbered(101, 101))
    assert sync(route, *key)["rows_read"] == 1
    assert route.ids() == list(range(71, 102))


@every_database
@pytest.mark.parametrize("count", [3, 150])
def test_a_source_that_is_made_anew(route, count):
    create(route.source, "t", COLUMNS, *numbered(1, 100))
    sync(route)
    sync(route, *KEYED, "--into", "keyed")
    make_anew(route.source, *numbered(1, count, "new"))
    assert "has been made anew" in refused(route)
    for last in (count, count + 1):
        sync(route, *KEYED, "--into", "keyed")
        found = route.target.rows("SELECT id, v FROM keyed ORDER BY id")
        assert found == [[str(n), "new" if n <= last else "old"] for n in range(1, max(last, 100) + 1)]
        add(route.source, *numbered(last + 1, last + 1, "new"))


@every_database
def test_an_append_tells_a_number_that_is_drawn_again_from_a_row_that_is_put_back(route):
    append = *KEYED, "--mode", "append"
    create(route.source, "t", COLUMNS, *numbered(1, 20))
    sync(route, *append)
    route.source.sql("DELETE FROM t WHERE id < 10")
    sync(route, *append)
    add(route.source, *numbered(9, 9))
    assert sync(route, *append)["rows_written"] == 0
    add(route.source, *numbered(21, 23), *numbered(1, 2, "new"))
    assert "started over" in refused(route, *append)


@pytest.mark.parametrize("route", ["pg-ch", "lite-pg"], indirect=True)
def test_a_view_whose_values_all_change_is_no_new_source(route):
    append = "--table", "aged", "--into", "t", "--cursor", "at", *KEYED, "--mode", "append"
    route.source.sql("""CREATE TABLE t (id int, at date);
                        CREATE VIEW aged AS SELECT id, at, (SELECT max(id) FROM t) - id AS age FROM t""")
    add(route.source, *(f"{n}, '2024-05-0{n}'" for n in (1, 2, 3)))
    copy(route.source, route.target, *append)
    add(route.source, "4, '2024-05-04'")
    copy(route.source, route.target, *append)
    assert rows_of(route.target, "id, age") == [["1", "2"], ["2", "1"], ["3", "0"], ["4", "0"]]


@every_database
def test_the_rows_of_a_new_source_win_with_lower_cursors(route):
    create(route.source, "t", COLUMNS, "1, 50, 'old'", "2, 60, 'old'")
    sync(route, *KEYED)
    make_anew(route.source, "2, 1, 'new'")
    sync(route, *KEYED)
    assert rows_of(route.target) == [["1", "50", "old"], ["2", "1", "new"]]


@every_database
@pytest.mark.parametrize(("key", "in_file"), [(KEYED, False), (KEYLESS, True)])
def test_a_target_that_is_made_anew(route, key, in_file, tmp_path):
    options = *key, *["--state", tmp_path / "state.json"] * in_file
    create(route.source, "t", COLUMNS, *numbered(1, 100))
    sync(route, *options)
    make_anew(route.target, *numbered(1, 1))
    if not key:
        assert "has been made anew" in refused(route, *options)
        headrace("state", "reset", route.target, "--into", "t", *options)
        options += ("--since", 10)
    sync(route, *options)
    assert rows_of(route.target) == rows_of(route.source)


@every_database
def test_a_column_that_is_loaded_later(route):
    create(route.source, "t", COLUMNS, *numbered(1, 3))
    for table, key in (("t", KEYLESS), ("keyed", KEYED)):
        create(route.target, table, COLUMNS)
        sync(route, *key, "--into", table, "--columns", "id,at")
    assert 'column "v" is loaded for the first time' in refused(route)
    sync(route, *KEYED, "--into", "keyed")
    assert route.target.rows("SELECT v FROM keyed") == [["old"]] * 3


@pytest.mark.parametrize("route", ["pg-ch", "ch-lite", "lite-pg", "my-maria"], indirect=True)
def test_a_new_column_hides_no_late_row(route):
    create(route.source, "t", COLUMNS, *numbered(1, 9))
    sync(route)
    sync(route, *KEYED, "--into", "keyed")
    route.source.sql("ALTER TABLE t ADD COLUMN more " + ("Nullable(Int32)" if is_clickhouse(route.source) else "int"))
    route.source.sql("DELETE FROM t WHERE id IN (2, 9)")
    add(route.source, "10, 20, 'late', NULL", "11, 90, 'tie', NULL")
    sync(route, *KEYED, "--into", "keyed", "--add-columns")
    assert route.target.sql("SELECT count(*) FROM keyed") == "11"
    assert "whether they are new or changed" in refused(route, "--add-columns")


@every_database
def test_rows_that_another_load_has_added_are_not_appended_again(route):
    create(route.source, "t", COLUMNS, *numbered(1, 2))
    sync(route)
    add(route.source, *numbered(3, 4))
    route.copy("--mode", "append", "--where", "id = 3")
    sync(route)
    assert route.ids() == [1, 2, 3, 4]


@pytest.mark.parametrize("route", ["pg-ch", "lite-pg", "mssql-mssql"], indirect=True)
@pytest.mark.parametrize("options", [("--cursor", "at"), ("--mode", "upsert")])
def test_a_unique_column_that_is_never_null_is_the_key(route, options):
    create(route.source, "t", ["id int NOT NULL UNIQUE", *COLUMNS[1:]], *numbered(1, 2))
    route.copy(*options)
    route.source.sql("UPDATE t SET at = 30, v = 'new' WHERE id = 1")
    route.copy(*options)
    assert rows_of(route.target) == [["1", "30", "new"], ["2", "20", "old"]]


@pytest.mark.parametrize("route", ["pg-lite", "lite-lite"], indirect=True)
def test_a_unique_index_that_admits_equal_rows_is_no_key(route):
    create(route.source, "t", ["id int", "at int NOT NULL", "v text NOT NULL"], "NULL, 1, 'a'", "NULL, 1, 'a'")
    route.source.sql("CREATE UNIQUE INDEX of_id ON t (id); CREATE UNIQUE INDEX of_some ON t (id, v) WHERE at > 1")
    sync(route)
    assert route.target.sql("SELECT count(*) FROM t") == "2"


@pytest.mark.parametrize("route", ["pg-ch", "lite-pg"], indirect=True)
def test_a_row_that_changes_behind_the_mark(route):
    create(route.source, "t", COLUMNS, *numbered(1, 5))
    sync(route)
    sync(route, *KEYED, "--into", "keyed")
    route.source.sql("UPDATE t SET v = 'changed' WHERE id = 2")
    assert sync(route, *KEYED, "--into", "keyed")["rows_read"] == 1
    assert route.target.sql("SELECT v FROM keyed WHERE id = 2") == "changed"
    assert "whether they are new or changed" in refused(route)
    assert sync(route, *KEYED, "--mode", "append")["rows_written"] == 0
    route.source.sql("UPDATE t SET v = 'changed' WHERE id = 3")
    assert sync(route, "--recheck", "never")["rows_read"] == 0


@pytest.mark.parametrize("source", ["pg", "ch", "lite"])
def test_a_file_takes_a_purge_and_refuses_what_it_cannot_sort_out(request, source, tmp_path):
    source, file = request.getfixturevalue(source), tmp_path / "t.csv"
    job = source, file, "--table", "t", "--cursor", "at", "--state", tmp_path / "state.json"
    create(source, "t", COLUMNS, *numbered(1, 100))
    copy(*job)
    source.sql("DELETE FROM t WHERE id < 50")
    add(source, *numbered(101, 101))
    assert copy(*job)["rows_read"] == 1
    loaded = file.read_text()
    file.write_text("id,at,v\n1,10,old\n")
    assert "has been made anew" in refusal(*job)
    file.write_text(loaded)
    add(source, "102, 995, 'late'")
    assert "cannot tell them from those that it has" in refusal(*job)
    assert file.read_text() == loaded


def fill_large(database, kind):
    """60,000 rows, a second apart."""
    create(database, "t", [COLUMNS[0], "at timestamp NULL | DateTime('UTC')" if kind == "time" else COLUMNS[1]])
    numbers, time = {
        "ClickHouseDatabase": ("(SELECT number + 1 AS n FROM numbers(60000))", "n"),
        "PostgresDatabase": ("generate_series(1, 60000) AS n", "'epoch'::timestamp + n * interval '1s'"),
        "SqliteDatabase": ("(SELECT value AS n FROM generate_series(1, 60000))", "datetime(n, 'unixepoch')"),
    }[type(database).__name__]
    database.sql(f"INSERT INTO t SELECT n, {time if kind == 'time' else 'n'} FROM {numbers}")
    return (lambda n: f"'1970-01-01 {n // 3600:02}:00:00'") if kind == "time" else str


@pytest.mark.postgres_only
@pytest.mark.parametrize("route", PAIRS[:3], indirect=True)
@pytest.mark.parametrize(("kind", "key"), [("time", KEYLESS), ("number", KEYED)])
def test_statistics_show_a_row_far_behind_the_mark(route, kind, key):
    value = fill_large(route.source, kind)
    sync(route, *key)
    add(route.source, f"0, {value(3600)}", f"60001, {value(72000)}")
    assert sync(route, *key)["rows_read"] < 2000
    assert route.ids() == list(range(60002))


@pytest.mark.postgres_only
@pytest.mark.parametrize("route", ["lite-pg", "lite-ch"], indirect=True)
def test_a_large_target_shows_other_loads_and_that_it_was_made_anew(route):
    fill_large(route.source, "number")
    sync(route)
    add(route.source, "60001, 60001", "60002, 60002")
    route.copy("--mode", "append", "--where", "id = 60001")
    assert sync(route)["rows_written"] == 1
    route.target.sql("DROP TABLE t" + " SYNC" * is_clickhouse(route.target))
    fill_large(route.target, "number")
    assert "has been made anew" in refusal(route.source, route.target, "--table", "t", "--cursor", "at")


def test_all_rows_are_counted_daily(lite, lite2, tmp_path):
    fill_large(lite, "number")
    state = tmp_path / "state.json"
    job = lite, lite2, "--query", "SELECT * FROM t", "--into", "t", "--cursor", "at", "--state", state
    copy(*job)
    add(lite, "0, 5")
    assert copy(*job)["rows_written"] == 0
    stored = json.loads(state.read_text())
    for bookmarks in stored["targets"].values():
        for bookmark in bookmarks.values():
            bookmark["value"]["source"]["counted_at"] -= 24 * 3600 * 10**6
    state.write_text(json.dumps(stored))
    assert copy(*job)["rows_written"] == 1
    add(lite, "-1, 6")
    assert copy(*job, "--recheck", 0)["rows_written"] == 1


def test_a_late_row_in_an_older_clickhouse(any_ch):
    create(any_ch, "t", COLUMNS, *numbered(1, 3))
    job = any_ch, any_ch, "--table", "t", "--into", "u", "--cursor", "at"
    copy(*job)
    add(any_ch, "2, 20, 'old'", "4, 15, 'late'")
    copy(*job)
    assert any_ch.rows("SELECT id FROM u ORDER BY id") == [["1"], ["2"], ["2"], ["3"], ["4"]]


def test_checks_say_that_they_covered_the_increment(lite, lite2):
    create(lite, "t", COLUMNS, *numbered(1, 2))
    job = "copy", lite, lite2, "--table", "t", "--cursor", "at", "--check", "total"
    assert "covers" not in copy(*job[1:])["checks"][0]
    add(lite, *numbered(3, 3))
    assert copy(*job[1:])["checks"][0]["covers"] == "increment"
    add(lite, *numbered(4, 4))
    assert "checks passed on this increment's rows only: total" in headrace(*job).stderr
