"""--cursor reads what is new, and each row ends up in the target once."""

import pytest
from files import records, save
from relay import Relay
from routes import create, only_routes
from support import copy, headrace, refusal, report

some_routes = only_routes("pg-ch", "ch-pg", "lite-lite")
COLUMNS = ["id int | Int32", "at int | Nullable(Int32)", "v text | String"]
KEYED, KEYLESS = ("--cursor", "at", "--key", "id"), ("--cursor", "at")
either_way = pytest.mark.parametrize("options", [KEYED, KEYLESS], ids=["keyed", "keyless"])


def add(route, *rows):
    route.source.sql(f"INSERT INTO t VALUES {', '.join(f'({row})' for row in rows)}")


def rows_of(database, columns="id, v"):
    return database.rows(f"SELECT {columns} FROM t ORDER BY 1, 2")


@some_routes
@either_way
def test_only_new_rows_are_read(route, options):
    create(route.source, "t", COLUMNS, "1, 10, 'a'", "2, 20, 'b'")
    assert route.copy(*options)["tables"][0]["cursor"] == {"from": None, "to": "20", "held_back": None}
    assert route.copy(*options)["rows_read"] == 0
    add(route, "3, 30, 'c'")
    planned = report("plan", route.source, route.target, "--table", "t", *options)
    result = route.copy(*options)
    assert result["rows_read"] == 1
    assert (
        planned["tables"][0]["cursor"] == result["tables"][0]["cursor"] == {"from": "20", "to": "30", "held_back": None}
    )
    assert route.ids() == [1, 2, 3]


@some_routes
@either_way
def test_ties_and_nulls_that_come_later(route, options):
    create(route.source, "t", COLUMNS, "1, 10, 'a'", "2, 20, 'b'", "3, NULL, 'c'")
    route.copy(*options)
    for rows in [["4, 20, 'tie'"], ["5, NULL, 'null'"], ["6, 20, 'tie'", "7, 30, 'new'", "8, NULL, 'null'"]]:
        add(route, *rows)
        route.copy(*options)
        assert rows_of(route.target) == rows_of(route.source)
        assert route.copy(*options)["rows_read"] == 0


def test_equal_rows_stay_as_many_as_they_are(pg, ch):
    create(pg, "t", COLUMNS, "1, 10, 'a'", "1, 10, 'a'")
    copy(pg, ch, "--table", "t", *KEYLESS)
    pg.sql("INSERT INTO t VALUES (1, 10, 'a')")
    copy(pg, ch, "--table", "t", *KEYLESS)
    assert ch.sql("SELECT count() FROM t") == "3"


def test_a_change_within_the_same_tick_arrives_and_the_primary_key_is_the_default(pg, ch):
    create(pg, "t", ["id int PRIMARY KEY", "at date", "v text"], "1, '2024-01-01', 'a'", "2, '2024-01-02', 'b'")
    copy(pg, ch, "--table", "t", "--cursor", "at")
    pg.sql("UPDATE t SET v = 'changed' WHERE id = 2")
    assert copy(pg, ch, "--table", "t", "--cursor", "at")["tables"][0]["action"] == "upsert"
    pg.sql("""UPDATE t SET at = '2024-01-03', v = '{"a": "b"}' WHERE id = 1""")
    copy(pg, ch, "--table", "t", "--cursor", "at")
    assert rows_of(ch) == [["1", '{"a": "b"}'], ["2", "changed"]]


@pytest.mark.parametrize(
    ("route", "kind", "values"),
    [
        # Los Angeles and Berlin pass through the first two readings of the clock in the other order.
        ("pg-ch", "timestamptz", ["'2024-11-03 01:50-07'", "'2024-11-03 01:10-08'", "'2024-11-03 09:10:00.000001Z'"]),
        ("pg-pg", "timestamp(0)", ["'1969-12-31 23:59:59'", "'2024-01-02'", "'2024-01-02 00:00:01'"]),
        ("pg-pg", "numeric", ["1.5", "1e30", "1000000000000000000000000000000.000000001"]),
        ("pg-pg", "real", ["0.1", "0.3", "0.30000004"]),
        ("pg-pg", "bigint", ["-1", "9007199254740992", "9007199254740993"]),
        ("ch-pg", "DateTime('Europe/Berlin')", ["1729990200", "1729991400", "1729991401"]),
        ("ch-ch", "DateTime64(9)", [f"'2024-01-01 00:00:00.00000000{digit}'" for digit in (1, 2, 3)]),
        ("ch-pg", "Date", ["'1970-01-01'", "'2024-01-01'", "'2024-01-02'"]),
        ("ch-pg", "UInt64", ["0", "18446744073709551614", "18446744073709551615"]),
        ("ch-pg", "Decimal(20, 2)", ["-0.01", "0.01", "0.02"]),
        ("ch-pg", "Float32", ["0.1", "0.3", "0.7"]),
        ("lite-pg", "TEXT", ["'2024-01-01T12:00:00+05:00'", "'2024-01-01 08:00:00'", "'2024-01-01T08:00:00.001Z'"]),
        ("lite-pg", "REAL", ["0.1", "0.3", "0.30000000000000004"]),
        ("lite-pg", "DECIMAL_TEXT(20, 2)", ["'9.50'", "'10.25'", "'100.00'"]),
    ],
    indirect=["route"],
)
def test_each_kind_of_cursor(route, kind, values):
    create(route.source, "t", [COLUMNS[0], f"at {kind}"])
    for number, value in enumerate(values):
        add(route, f"{number}, {value}")
        assert route.copy(*KEYLESS)["rows_read"] == 1
    assert route.copy(*KEYLESS, "--lookback", 1)["rows_read"] == 0
    assert route.ids() == [0, 1, 2]


@pytest.mark.parametrize(("kind", "far", "near"), [("timestamptz", "2999-01-01", "2024-01-0"), ("numeric", "NaN", "")])
def test_an_absurd_value_does_not_take_the_mark_with_it(pg, pg2, kind, far, near):
    create(pg, "t", ["id int PRIMARY KEY", f"at {kind}"], f"1, '{near}1'", f"2, '{far}'")
    for number in (3, 4):
        copy(pg, pg2, "--table", "t", "--cursor", "at")
        pg.sql(f"INSERT INTO t VALUES ({number}, '{near}{number}')")
    copy(pg, pg2, "--table", "t", "--cursor", "at")
    headrace("diff", pg, pg2, "--table", "t")


@some_routes
def test_lookback_with_a_key_reads_the_window_again(route):
    create(
        route.source,
        "t",
        [COLUMNS[0], "at timestamp | DateTime"],
        "1, '2024-01-01 09:00:00'",
        "2, '2024-01-01 12:00:00'",
    )
    route.copy(*KEYED, "--lookback", "1h")
    add(route, "3, '2024-01-01 11:30:00'")
    route.copy(*KEYED, "--lookback", "1h")
    assert route.ids() == [1, 2, 3]
    assert route.copy(*KEYED, "--lookback", "1h")["rows_read"] == 0


@some_routes
def test_lookback_without_a_key_holds_the_newest_back(route):
    create(route.source, "t", COLUMNS, "1, 10, 'a'", "2, 20, 'b'")
    assert "--lookback" in route.copy(*KEYLESS, "--lookback", 5)["tables"][0]["cursor"]["held_back"]
    assert route.ids() == [1]
    add(route, "3, 17, 'late'", "4, 30, 'c'")
    route.copy(*KEYLESS, "--lookback", 5)
    assert route.ids() == [1, 2, 3]


def test_held_back_rows_arrive_once_the_lookback_has_passed(pg, pg2):
    create(pg, "t", ["id int", "at timestamptz"], "1, now()")
    assert copy(pg, pg2, "--table", "t", *KEYLESS, "--lookback", "1h")["rows_read"] == 0
    pg2.sql("""UPDATE _headrace_state SET value = regexp_replace(value, '"at":\\d+', '"at":1')""")
    assert copy(pg, pg2, "--table", "t", *KEYLESS, "--lookback", "1h")["rows_read"] == 1


def test_several_tables_each_have_their_mark(pg, ch):
    for table in "ab":
        create(pg, table, COLUMNS, "1, 10, 'a'")
    copy(pg, ch, "--table", "*", *KEYLESS)
    pg.sql("INSERT INTO b VALUES (2, 20, 'b')")
    tables = copy(pg, ch, "--table", "*", *KEYLESS, "--check", "total", "--verify")["tables"]
    assert {table["source"]: table["rows_read"] for table in tables} == {"public.a": 0, "public.b": 1}
    assert ch.rows("SELECT (SELECT count() FROM a), (SELECT count() FROM b)") == [["1", "2"]]


def test_a_query_with_a_renamed_cursor(pg, ch):
    create(pg, "t", COLUMNS, "1, 10, 'a'", "2, 20, 'skipped'")
    options = "--query", "SELECT * FROM t -- all", "--where", "v <> 'skipped' -- but one", "--into", "t", *KEYLESS
    copy(pg, ch, *options, "--columns", "id,at:moment")
    pg.sql("INSERT INTO t VALUES (3, 10, 'tie'), (4, 15, 'c'), (5, 30, 'skipped')")
    copy(pg, ch, *options, "--columns", "id,at:moment")
    assert rows_of(ch, "id, moment") == [["1", "10"], ["3", "10"], ["4", "15"]]


def test_rejects_of_earlier_increments_are_kept(pg, pg2, tmp_path):
    create(pg, "t", COLUMNS, "1, 10, 'x'", "2, 20, '2'")
    create(pg2, "t", ["id int", "at int", "v int"])
    for _ in range(2):
        copy(pg, pg2, "--table", "t", *KEYLESS, "--rejects", tmp_path / "rejects.jsonl")
    pg.sql("INSERT INTO t VALUES (3, 30, 'y')")
    copy(pg, pg2, "--table", "t", *KEYLESS, "--rejects", tmp_path / "rejects.jsonl")
    assert len((tmp_path / "rejects.jsonl").read_text().splitlines()) == 2


def test_a_failed_check_leaves_the_mark(pg, ch):
    create(pg, "t", COLUMNS, "1, 10, 'a'")
    copy(pg, ch, "--table", "t", *KEYLESS)
    pg.sql("INSERT INTO t VALUES (2, 20, NULL)")
    refusal(pg, ch, "--table", "t", *KEYLESS, "--check", "not_null", status=4)
    assert copy(pg, ch, "--table", "t", *KEYLESS)["rows_read"] == 1


def test_a_late_tie_that_the_target_cannot_sort_out_is_refused(pg, ch):
    create(pg, "t", COLUMNS, "1, 10, 'a'")
    ch.sql("CREATE TABLE t (id Int32, at Int32, v String) ENGINE = Log")
    copy(pg, ch, "--table", "t", *KEYLESS)
    pg.sql("INSERT INTO t VALUES (2, 10, 'tie')")
    assert "cannot tell them from those that it has" in refusal(pg, ch, "--table", "t", *KEYLESS)


def test_a_replacing_engine_absorbs_what_is_appended_again(pg, ch):
    create(pg, "t", COLUMNS, "1, 10, 'a'")
    ch.sql("CREATE TABLE t (id Int32, at Int32, v String) ENGINE = ReplacingMergeTree ORDER BY id")
    copy(pg, ch, "--table", "t", *KEYLESS)
    pg.sql("INSERT INTO t VALUES (2, 10, 'tie')")
    assert copy(pg, ch, "--table", "t", *KEYLESS)["tables"][0]["action"] == "append"
    assert ch.rows("SELECT id FROM t FINAL ORDER BY id") == [["1"], ["2"]]


@pytest.mark.parametrize(
    "restart", ["TRUNCATE t RESTART IDENTITY", "DELETE FROM t; ALTER SEQUENCE t_id_seq RESTART WITH 1"]
)
@pytest.mark.parametrize("key", ["", "PRIMARY KEY"])
def test_a_sequence_that_starts_over(pg, lite, restart, key):
    pg.sql(f"CREATE TABLE t (id serial {key}, v text); INSERT INTO t (v) SELECT 'old' FROM generate_series(1, 20)")
    job = pg, lite, "--table", "t", "--cursor", "id", "--mode", "append"
    copy(*job)
    pg.sql(f"{restart}; INSERT INTO t (v) VALUES ('new'), ('new')")
    assert 'its "id" has started over' in refusal(*job)
    assert lite.rows("SELECT v, count(*) FROM t GROUP BY v") == [["old", "20"]]


def test_a_new_table_that_begins_like_the_old_one_is_noticed(pg, lite):
    pg.sql("CREATE TABLE t (id serial); INSERT INTO t SELECT generate_series(1, 20)")
    copy(pg, lite, "--table", "t", "--cursor", "id")
    pg.sql("TRUNCATE t; INSERT INTO t VALUES (1), (2)")
    assert "has started over" in refusal(pg, lite, "--table", "t", "--cursor", "id")


@pytest.mark.postgres_only
@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_upkeep_reads_nothing_again_and_an_attached_partition_arrives(pg, pg2, key):
    pg.sql(f"""
        CREATE TABLE t (id int {key}, v text) PARTITION BY RANGE (id);
        CREATE TABLE new PARTITION OF t FOR VALUES FROM (1000) TO (999999);
        INSERT INTO t SELECT generate_series(1000, 70999);
        CREATE TABLE old (LIKE t); INSERT INTO old SELECT generate_series(1, 999)""")
    job = pg, pg2, "--table", "t", "--cursor", "id"
    copy(*job)
    for upkeep in ("VACUUM FULL new", "DELETE FROM t WHERE id % 7 = 0"):
        pg.sql(upkeep)
        pg2.sql("VACUUM FULL t")
        assert copy(*job)["rows_read"] == 0
    pg.sql("ALTER TABLE t ATTACH PARTITION old FOR VALUES FROM (0) TO (1000)")
    copy(*job)
    assert pg2.rows("SELECT min(id), count(*) FROM t") == [["1", "70999"]]


@pytest.mark.postgres_only
def test_updates_in_postgres_hide_no_late_row_and_have_no_others_read(pg, lite):
    pg.sql("CREATE TABLE t (id int PRIMARY KEY, at int); INSERT INTO t SELECT n, n FROM generate_series(1, 60000) n")
    job = pg, lite, "--table", "t", "--cursor", "at", "--recheck", 0
    copy(*job)
    pg.sql("UPDATE t SET at = at + 60000 WHERE id % 1000 = 1; INSERT INTO t VALUES (0, 5)")
    assert copy(*job)["rows_read"] == 61
    headrace("diff", pg, lite, "--table", "t")


@either_way
def test_a_query_that_tells_the_time_is_no_change(pg, lite, options):
    create(pg, "t", COLUMNS, "1, 10, 'a'", "2, 20, 'b'", "3, 30, 'c'")
    job = pg, lite, "--query", "SELECT *, now() AS seen FROM t", "--into", "t", *options
    copy(*job)
    assert copy(*job)["rows_read"] <= 1
    pg.sql("INSERT INTO t VALUES (4, 20, 'late'), (5, 30, 'tie')")
    copy(*job)
    assert rows_of(lite) == rows_of(pg)


def test_the_ranges_of_many_runs_stay_few(lite, lite2):
    create(lite, "t", COLUMNS)
    for first in range(0, 60000, 3000):
        lite.sql(f"INSERT INTO t SELECT value, value, '' FROM generate_series({first + 1}, {first + 3000})")
        assert copy(lite, lite2, "--table", "t", *KEYLESS)["rows_read"] == 3000
    ranges = report("state", "show", lite2)["states"][0]["value"]["ranges"]
    assert (sum(rows for _, rows, *_ in ranges), len(ranges) < 120) == (59999, True)


def test_a_refresh_loads_nothing_past_its_mark(ch, pg):
    create(ch, "t", COLUMNS, "1, 10, 'a'")
    late = ["INSERT INTO t VALUES (2, 20, 'b')"]

    def insert_once_marked(traffic, piece):
        if late and b"cityHash64" in piece:
            ch.sql(late.pop())
        return piece

    options = "--table", "t", *KEYLESS, "--state-name", "shop"
    with Relay(ch, on_request=insert_once_marked) as relay:
        copy(relay, pg, *options, "--mode", "replace")
    copy(ch, pg, *options)
    assert rows_of(pg) == [["1", "a"], ["2", "b"]]


@pytest.mark.parametrize("stray", ["''", "x'00'", "9e999"])
def test_what_is_no_number_in_sqlite_does_not_stop_the_cursor(lite, pg, tmp_path, stray):
    create(lite, "t", ["id integer PRIMARY KEY", "at integer"], "1, 10", f"2, {stray}")
    options = "--table", "t", "--cursor", "at", "--rejects", tmp_path / "rejects.jsonl"
    assert copy(lite, pg, *options)["rows_rejected"] == 1
    lite.sql("INSERT INTO t VALUES (3, 20)")
    copy(lite, pg, *options)
    assert rows_of(pg, "id, at") == [["1", "10"], ["3", "20"]]


def test_rows_are_not_replaced_by_a_time_that_occurs_twice(pg, pg2):
    create(pg, "t", ["id int", "at timestamptz"], "1, '2024-10-27 00:30Z'", "2, '2024-10-27 01:30Z'")
    create(pg2, "t", ["id int", "at timestamp"])
    options = "--table", "t", *KEYLESS, "--timezone", "Europe/Berlin"
    copy(pg, pg2, *options)
    pg.sql("INSERT INTO t VALUES (3, '2024-10-27 01:30Z')")
    assert "cannot tell them" in refusal(pg, pg2, *options)
    assert pg2.rows("SELECT id FROM t ORDER BY id") == [["1"], ["2"]]


def test_no_upsert_into_a_table_that_sums_across_keys(pg, ch):
    create(pg, "t", ["id int PRIMARY KEY", "shop int", "n int"], "1, 1, 5", "2, 1, 7")
    ch.sql("CREATE TABLE t (id Int32, shop Int32, n Int32) ENGINE = SummingMergeTree(n) ORDER BY shop")
    assert "use --mode append" in refusal(pg, ch, "--table", "t", "--cursor", "id", status=2)
    copy(pg, ch, "--table", "t", "--cursor", "id", "--mode", "append")
    assert ch.sql("SELECT n FROM t FINAL") == "12"


@only_routes("pg-ch", "lite-lite")
def test_an_added_column_is_filled_by_an_upsert_and_refused_by_an_append(route):
    create(route.source, "t", COLUMNS, "1, 10, 'a'", "2, 20, 'b'")
    appending = *KEYLESS, "--into", "log", "--add-columns"
    route.copy(*KEYED)
    route.copy(*appending)
    route.source.sql("ALTER TABLE t ADD empty int")
    assert route.copy(*appending)["rows_written"] == 0
    route.source.sql("ALTER TABLE t ADD n int DEFAULT 7")
    route.copy(*KEYED, "--add-columns")
    assert rows_of(route.target, "id, n") == [["1", "7"], ["2", "7"]]
    assert route.copy(*KEYED, "--add-columns")["rows_read"] == 0
    assert 'column "n" is loaded for the first time' in route.fail(*appending, status=3)["error"]


def test_standard_output_gets_each_row_once(lite, tmp_path):
    create(lite, "t", COLUMNS, "1, 10, 'a'")
    options = "--table", "t", *KEYLESS, "--state", tmp_path / "state.json"
    assert [row["id"] for row in records(lite, *options)] == [1]
    assert records(lite, *options) == []
    lite.sql("INSERT INTO t VALUES (2, 20, 'b')")
    assert [row["id"] for row in records(lite, *options)] == [2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--cursor att", "did you mean at?"),
        ("--cursor v", "a date, a timestamp or a number"),
        ("--cursor at --lookback 5m", "give a number"),
        ("--cursor at --lookback soon", "not a duration"),
        ("--cursor at --since 1;", "is no value of the cursor"),
        ("--cursor at --mode auto", "would remove old ones"),
        ("--cursor at --direct", "does not go with --direct"),
        ("--lookback 5", "need --cursor"),
        ("--cursor at --recheck soon", "nor never"),
        ("--deleted-when v=x", "needs a key"),
        ("--deleted-when v=x --mode append", "needs --mode upsert"),
        ("--deleted-when at=x --key id", "is no value of column"),
        ("--deleted-when gone=1 --key id", 'no column "gone"'),
        ("--deleted-when flag --key id", "as in flag=true"),
        ("--deleted-when n --key id", "is never NULL"),
    ],
)
def test_wrong_usage(pg, lite, options, message):
    create(pg, "t", [*COLUMNS, "flag boolean", "n int NOT NULL"], "1, 10, 'a', false, 0")
    assert message in refusal(pg, lite, "--table", "t", *options.split(), status=2)
    assert not lite.url.exists()


every_target = only_routes("pg-pg", "pg-ch", "pg-lite")


@every_target
def test_the_highest_cursor_wins(route, tmp_path):
    options = "--into", "t", "--mode", "upsert", *KEYED
    first = "id,at,v\n1,20,high\n1,10,low\n1,,null\n2,10,first\n2,10,last\n"
    copy(save(tmp_path / "1.csv", first), route.target, *options)
    assert rows_of(route.target) == [["1", "high"], ["2", "last"]]
    result = copy(save(tmp_path / "2.csv", "id,at,v\n1,15,outdated\n2,10,again\n3,1,new\n"), route.target, *options)
    assert rows_of(route.target) == [["1", "high"], ["2", "again"], ["3", "new"]]
    assert result["tables"][0]["rows_superseded"] == 1
    copy(save(tmp_path / "3.csv", "id,at,v\n1,15,outdated\n"), route.target, *options)
    assert rows_of(route.target)[0] == ["1", "high"]


@every_target
def test_the_highest_cursor_wins_where_keys_or_cursors_are_null(route):
    keys = "1, 1", "1, NULL", "NULL, NULL", "2, 2", "2, NULL", "NULL, 2"
    create(route.source, "t", ["id int", "part int", "at int", "v text"])
    add(route, *(f"{key}, NULL, 'old'" for key in keys[:3]), *(f"{key}, 5, 'old'" for key in keys[3:]))
    add(route, *(f"{key}, 10, 'new'" for key in keys), "3, NULL, NULL, 'old'")
    options = "--cursor", "at", "--key", "id,part"
    route.copy(*options)
    route.source.sql("UPDATE t SET v = 'new' WHERE id = 3")
    route.copy(*options, "--where", "v = 'old' OR id = 3", "--mode", "upsert")
    assert route.target.rows("SELECT v, count(*) FROM t GROUP BY v") == [["new", "7"]]


@pytest.mark.parametrize(
    ("route", "kind", "values"),
    [
        ("pg-lite", "numeric(30, 2)", ["9.5", "10.25", "100"]),
        ("lite-lite", "TEXT", ["'2024-01-01T12:00+05:00'", "'2024-01-01T08:00Z'", "'2024-01-01 09:00'"]),
    ],
    indirect=["route"],
)
def test_the_highest_cursor_wins_though_sqlite_keeps_it_as_text(route, kind, values):
    create(route.source, "t", ["id int", f"at {kind}", "v text"], f"1, {values[0]}, 'a'", f"1, {values[1]}, 'b'")
    route.copy(*KEYED)
    assert rows_of(route.target) == [["1", "b"]]
    add(route, f"1, {values[2]}, 'c'")
    route.copy(*KEYED)
    assert rows_of(route.target) == [["1", "c"]]


@pytest.mark.parametrize(("kind", "value"), [("int", "1"), ("boolean", "true"), ("text", "1")])
def test_a_flag_in_a_column_with_no_type(pg, lite, kind, value):
    create(pg, "t", ["id int PRIMARY KEY", f"gone {kind}"], "1, '1'", "2, '0'")
    lite.sql("CREATE TABLE t (id integer PRIMARY KEY, gone)")
    copy(pg, lite, "--table", "t", "--deleted-when", f"gone={value}")
    assert lite.sql("SELECT id FROM t") == "2"


@every_target
def test_versions_in_a_table(route):
    create(route.source, "t", COLUMNS, "1, 10, 'a'", "1, 10, 'b'", "1, 20, 'c'")
    route.copy(*KEYED)
    assert rows_of(route.target) == [["1", "c"]]
    add(route, "1, 30, 'd'", "1, 30, 'e'")
    assert "under its highest cursor" in route.fail(*KEYED, status=3)["error"]


@every_target
@pytest.mark.parametrize(
    ("flag", "condition", "live", "dead"),
    [
        ("gone boolean", "gone=true", "NULL", "true"),
        ("gone text", "gone=it's", "'no'", "'it''s'"),
        ("gone date", "gone", "NULL", "now()"),
    ],
)
@pytest.mark.parametrize("columns", ["id,at,gone", "id,at"])
def test_soft_deleted_rows_become_deletes(route, flag, condition, live, dead, columns):
    create(route.source, "t", ["id int PRIMARY KEY", "at int", flag], f"1, 1, {live}", f"2, 2, {live}", f"3, 3, {dead}")
    options = "--cursor", "at", "--deleted-when", condition, "--columns", columns
    route.copy(*options)
    assert route.ids() == [1, 2]
    route.source.sql(f"UPDATE t SET gone = {dead}, at = 4 WHERE id = 1")
    assert route.copy(*options)["tables"][0]["rows_deleting"] == 1
    assert route.ids() == [2]
    route.source.sql(f"UPDATE t SET gone = CASE id WHEN 1 THEN {live} ELSE gone END, at = 5 WHERE id IN (1, 3)")
    route.copy(*options, "--verify")
    assert route.ids() == [1, 2]
    assert len(route.target.rows("SELECT * FROM t")[0]) == len(columns.split(","))


@some_routes
def test_a_soft_delete_within_the_same_tick_by_a_column_that_is_not_copied(route):
    create(route.source, "t", [*COLUMNS[:2], "gone int | Int32"], "1, 10, 0", "2, 10, 0")
    options = *KEYED, "--columns", "id,at", "--deleted-when", "gone=1"
    route.copy(*options)
    route.source.sql("DELETE FROM t WHERE id = 1")
    add(route, "1, 10, 1")
    route.copy(*options)
    assert route.ids() == [2]


@some_routes
def test_a_condition_that_hides_soft_deletes_is_refused(route):
    create(route.source, "t", [*COLUMNS[:2], "gone int | Int32"], "1, 10, 0", "2, 10, 2")
    options = *KEYED, "--deleted-when", "gone=1", "--state-name", "shop", "--where"
    route.copy(*options, "gone = 0")
    add(route, "1, 20, 1")
    assert "--where hides the rows" in route.fail(*options, "gone = 0", status=2)["error"]
    route.copy(*options, "gone <> 2")
    assert route.ids() == []


@every_target
def test_soft_deletes_where_no_row_is_deleted_yet(route):
    create(route.source, "t", ["id int PRIMARY KEY", "gone boolean"])
    for number in (1, 2):
        add(route, f"{number}, false")
        route.copy("--cursor", "id", "--deleted-when", "gone=true")
    assert route.ids() == [1, 2]


@every_target
def test_only_the_last_version_of_a_key_deletes_it(route, tmp_path):
    create(route.target, "t", ["id int | Int32", "v text | String"], "1, 'old'", "2, 'old'", "4, 'old'")
    changes = save(tmp_path / "t.csv", "id,gone,v\n1,1,x\n1,0,back\n2,0,new\n2,1,x\n3,1,x\n")
    copy(changes, route.target, "--mode", "upsert", "--key", "id", "--deleted-when", "gone=1")
    assert rows_of(route.target) == [["1", "back"], ["4", "old"]]
    assert route.target.tables() == ["t"]


def test_a_delete_never_cascades(pg, pg2):
    create(pg, "t", ["id int PRIMARY KEY", "gone boolean"], "1, true")
    create(pg2, "t", ["id int PRIMARY KEY"], "1")
    create(pg2, "child", ["id int REFERENCES t ON DELETE CASCADE"], "1")
    refusal(pg, pg2, "--table", "t", "--mode", "upsert", "--deleted-when", "gone=true")
    assert pg2.sql("SELECT count(*) FROM t, child") == "1"
