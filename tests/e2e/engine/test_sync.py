"""--mode sync: which rows it compares, what it refuses, and how it goes with other options."""

import threading

import pytest
from relay import Cut, Relay
from support import copy, finish, headrace, refusal, start, wait_until

SYNC = ("--table", "t", "--mode", "sync")


def counts(result, table=0):
    return tuple(result["tables"][table][f"rows_{word}"] for word in ("inserted", "updated", "deleted", "unchanged"))


def rows(database, columns="*", table="t"):
    return " ".join(":".join(row) for row in database.rows(f"SELECT {columns} FROM {table} ORDER BY 1, 2"))


@pytest.fixture
def tables(pg, pg2):
    """Both have the rows 1 to 4, of which the first two are in the north."""
    for database in pg, pg2:
        database.sql(
            "CREATE TABLE t (id int PRIMARY KEY, region text NOT NULL, v int NOT NULL CHECK (v > 0));"
            "INSERT INTO t VALUES (1, 'n', 1), (2, 'n', 2), (3, 's', 3), (4, 's', 4)"
        )
    return pg, pg2


def test_equal_rows_are_not_touched_and_the_report_counts_all(tables):
    source, target = tables
    source.sql("DELETE FROM t WHERE id = 1; UPDATE t SET v = 9 WHERE id = 2; INSERT INTO t VALUES (5, 's', 5)")
    target.sql("ALTER TABLE t ADD own text; UPDATE t SET own = 'x'")
    versions = rows(target, "id, xmin::text", "t WHERE id IN (3, 4)")
    said = headrace("copy", *tables, *SYNC, "--check", "total", "--check", "shrink=0.1")
    assert "1 inserted, 1 updated, 1 deleted, 2 unchanged" in said.stdout + said.stderr
    assert rows(target) == r"2:n:9:x 3:s:3:x 4:s:4:x 5:s:5:\N"
    assert rows(target, "id, xmin::text", "t WHERE id IN (3, 4)") == versions


@pytest.mark.postgres_only
def test_a_missing_target_is_made_and_a_new_column_is_filled(pg, pg2):
    pg.sql("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1), (2, 2)")
    assert counts(copy(pg, pg2, *SYNC)) == (2, 0, 0, 0)
    pg.sql("ALTER TABLE t ALTER id TYPE bigint; INSERT INTO t VALUES (5000000000, 3)")
    assert counts(copy(pg, pg2, *SYNC, "--add-columns")) == (1, 0, 0, 2)
    pg.sql("DELETE FROM t WHERE id = 1; ALTER TABLE t ADD w text NOT NULL DEFAULT 'w'")
    assert counts(copy(pg, pg2, *SYNC, "--add-columns")) == (0, 2, 1, 0)
    assert rows(pg2) == "2:2:w 5000000000:3:w"


@pytest.mark.parametrize(
    ("change", "options", "status", "words"),
    [
        ("DELETE FROM t", [], 4, "--allow-empty"),
        ("DELETE FROM t WHERE id > 1", ["--check", "shrink=0.5"], 4, "a loss of 75%"),
        (
            "DELETE FROM t WHERE id = 1; UPDATE t SET v = 7",
            ["--key", "region"],
            3,
            'has 2 rows with the key region = "s"',
        ),
        ("DELETE FROM t WHERE id = 1", ["--verify"], 2, "headrace diff"),
        ("UPDATE t SET v = 7", ["--where", "id IN (SELECT 1)"], 2, "subquery"),
        ("UPDATE t SET v = 7", ["--where", "v > 1", "--columns", "id,region"], 2, '"v" is not in the target'),
        ("UPDATE t SET v = 7", ["--where", "v > 1", "--columns", "id:v,region,v:id"], 2, "another name"),
        ("UPDATE t SET v = 7", ["--where", "region = 'n'", "--mask", "region=hash"], 2, "--scope"),
        ("UPDATE t SET v = 7", ["--scope", "region = 'n'"], 3, "outside --scope"),
    ],
)
def test_a_refusal_changes_nothing(tables, change, options, status, words):
    source, target = tables
    source.sql(change)
    assert words in refusal(*tables, *SYNC, *options, status=status, env={"HEADRACE_MASK_KEY": "k" * 32})
    assert rows(target) == "1:n:1 2:n:2 3:s:3 4:s:4"


def test_an_empty_source_empties_the_target_on_request(tables):
    tables[0].sql("DELETE FROM t")
    assert counts(copy(*tables, *SYNC, "--allow-empty")) == (0, 0, 4, 0)
    assert not rows(tables[1])


def test_rows_leave_and_enter_the_condition_and_the_others_stay(tables):
    source, target = tables
    source.sql(
        "UPDATE t SET region = 's' WHERE id = 1; UPDATE t SET region = 'n' WHERE id = 3; DELETE FROM t WHERE id = 4"
    )
    assert counts(copy(*tables, *SYNC, "--where", "region = 'n'")) == (1, 0, 1, 1)
    assert rows(target) == "2:n:2 3:n:3 4:s:4"
    assert counts(copy(*tables, *SYNC, "--where", "region = 'n'", "--scope", "true")) == (0, 0, 1, 2)
    assert rows(target) == "2:n:2 3:n:3"


def test_a_scope_names_the_targets_rows(tables):
    source, target = tables
    target.sql("ALTER TABLE t RENAME region TO area")
    source.sql("DELETE FROM t WHERE id IN (1, 3)")
    copy(*tables, *SYNC, "--columns", "id,region:area,v", "--where", "region = 'n'", "--scope", "area = 'n'")
    assert rows(target) == "2:n:2 3:s:3 4:s:4"


def test_a_key_that_is_also_outside_the_condition_is_not_deleted_there(tables):
    source, target = tables
    target.sql("ALTER TABLE t DROP CONSTRAINT t_pkey; INSERT INTO t VALUES (1, 's', 7)")
    source.sql("DELETE FROM t WHERE id = 1")
    assert "--key" in refusal(*tables, *SYNC, "--where", "region = 'n'")
    copy(*tables, *SYNC, "--where", "region = 'n'", "--key", "id,region")
    assert rows(target) == "1:s:7 2:n:2 3:s:3 4:s:4"


def test_a_condition_on_text_needs_a_scope_where_one_side_ignores_case(tables, lite):
    assert "--scope" in refusal(tables[0], lite, *SYNC, "--where", "region LIKE 'n'", status=2)


def test_what_would_be_written_is_compared(pg, ch):
    pg.sql(
        "CREATE TABLE t (id int PRIMARY KEY, mail text, name text, price numeric(9,3));"
        "INSERT INTO t VALUES (1, 'a@x', 'ann', 1.234), (2, 'b@x', 'bob', 2), (3, 'c@x', 'cy', 3)"
    )
    options = [*SYNC, "--mask", "mail=hash", "--transform", "name=replace(0, 1, _)"]
    options += ["--transform", "price=drop_if(>, 5)", "--type", "price=Decimal(9,1)", "--round"]
    options += ["--meta", "row_hash,load_uuid,load_datetime"]
    env = {"HEADRACE_MASK_KEY": "k" * 32}
    copy(pg, ch, *options, env=env)
    assert counts(copy(pg, ch, *options, env=env)) == (0, 0, 0, 3)
    pg.sql("UPDATE t SET mail = 'z@x' WHERE id = 2; UPDATE t SET price = 6 WHERE id = 3")
    assert counts(copy(pg, ch, *options, env=env)) == (0, 1, 1, 1)
    assert rows(ch, "id, name, price, mail LIKE '%@x'") == "1:_nn:1.2:0 2:_ob:2:0"
    assert ch.sql("SELECT uniqExact(load_uuid) FROM t") == "2"


@pytest.mark.parametrize(
    ("fixture", "key"),
    [
        ("pg2", "citext PRIMARY KEY"),
        ("lite2", "TEXT COLLATE NOCASE NOT NULL PRIMARY KEY"),
        ("maria2", "varchar(9) COLLATE utf8mb4_general_ci PRIMARY KEY"),
    ],
)
def test_keys_that_the_target_takes_for_one(request, lite, fixture, key):
    target = request.getfixturevalue(fixture)
    if fixture == "pg2":
        target.sql("CREATE EXTENSION citext")
    target.sql(f"CREATE TABLE t (k {key}, v int)")
    lite.sql("CREATE TABLE t (k TEXT NOT NULL PRIMARY KEY, v INTEGER); INSERT INTO t VALUES ('a', 1), ('A', 2)")
    refusal(lite, target, *SYNC)
    target.sql("INSERT INTO t VALUES ('A', 2)")
    assert "collation" in refusal(lite, target, *SYNC)
    assert rows(target) == "A:2"
    lite.sql("DELETE FROM t WHERE k = 'A'")
    assert counts(copy(lite, target, *SYNC)) == (1, 0, 1, 0)
    assert rows(target) == "a:1"


def test_only_the_rows_that_stay_must_meet_clickhouses_constraints(lite, ch):
    constraints = "CONSTRAINT given CHECK v > 0, CONSTRAINT `it's \\`late\\`` CHECK w > id"
    ch.sql(f"CREATE TABLE t (id Int64, v Nullable(Int64), w Int64, {constraints}) ENGINE = MergeTree ORDER BY id")
    ch.sql("INSERT INTO t VALUES (1, 1, 2), (7, 1, 8)")
    lite.sql("CREATE TABLE t (id INTEGER PRIMARY KEY, v INTEGER, w INTEGER); INSERT INTO t VALUES (1, 0, 2)")
    assert "given" in refusal(lite, ch, *SYNC)
    assert rows(ch) == "1:1:2 7:1:8"
    lite.sql("UPDATE t SET v = 5")
    assert counts(copy(lite, ch, *SYNC)) == (0, 1, 1, 0)
    assert rows(ch) == "1:5:2"
    assert ch.sql("SHOW CREATE TABLE t").count("CONSTRAINT") == 2


def test_long_text_that_the_target_takes_for_one_key(lite, maria2):
    maria2.sql("CREATE TABLE t (k longtext COLLATE utf8mb4_general_ci, v int); INSERT INTO t VALUES ('a', 1), ('A', 2)")
    lite.sql("CREATE TABLE t (k TEXT NOT NULL PRIMARY KEY, v INTEGER); INSERT INTO t VALUES ('a', 3), ('A', 4)")
    assert "collation" in refusal(lite, maria2, *SYNC)
    assert maria2.rows("SELECT * FROM t ORDER BY v") == [["a", "1"], ["A", "2"]]
    lite.sql("DELETE FROM t WHERE k = 'A'")
    copy(lite, maria2, *SYNC)
    assert rows(maria2) == "a:3"


@pytest.mark.parametrize("fixture", ["pg2", "ch"])
def test_types_of_the_users_are_found_unchanged(request, pg, fixture):
    target = request.getfixturevalue(fixture)
    for database in (pg, target) if fixture == "pg2" else (pg,):
        database.sql("CREATE TYPE mood AS ENUM ('a', 'b'); CREATE TYPE pair AS (x int, y mood)")
    pg.sql(
        "CREATE TABLE t (id numeric PRIMARY KEY, c char(5), j jsonb, m mood[], p pair NOT NULL, ps pair[], i interval);"
        """INSERT INTO t SELECT i + 0.5, 'ab', '{"b": 1.50}', '{a,b}', '(1,a)', '{"(1,b)"}', '1 mon' """
        "FROM generate_series(1, 3) AS i"
    )
    copy(pg, target, *SYNC)
    pg.sql("DELETE FROM t WHERE id = 1.5; UPDATE t SET m = '{b}' WHERE id = 2.5")
    assert counts(copy(pg, target, *SYNC)) == (0, 1, 1, 1)
    assert counts(copy(pg, target, *SYNC)) == (0, 0, 0, 2)
    headrace("diff", pg, target, "--table", "t")


def test_a_value_of_another_type_in_the_target_is_mended(pg, lite):
    pg.sql("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 0), (2, NULL), (3, 3)")
    copy(pg, lite, *SYNC)
    lite.sql("UPDATE t SET v = 'none' WHERE id < 3")
    assert counts(copy(pg, lite, *SYNC)) == (0, 2, 0, 1)
    assert rows(lite) == r"1:0 2:\N 3:3"


def test_rows_that_others_write_after_the_comparison_stay(tables):
    source, target = tables
    source.sql("DELETE FROM t WHERE id = 1")
    wait = "DO $$ BEGIN WHILE NOT EXISTS (SELECT FROM go) LOOP PERFORM pg_sleep(0.02); END LOOP; END $$"
    target.sql("CREATE TABLE go ()")
    process = start("copy", *tables, *SYNC, "--pre-sql", wait)
    wait_until(target.sleepers)
    target.sql("INSERT INTO t VALUES (9, 'x', 9); INSERT INTO go DEFAULT VALUES")
    finish(process)
    assert rows(target) == "2:n:2 3:s:3 4:s:4 9:x:9"


@pytest.mark.postgres_only
def test_tables_are_published_together_and_one_without_a_key_is_replaced(tables):
    source, target = tables
    for database in tables:
        database.sql(
            "CREATE TABLE child (id int PRIMARY KEY, t int NOT NULL REFERENCES t); INSERT INTO child VALUES (1, 1), (2, 2);"
            "CREATE TABLE log (a int, b int); INSERT INTO log VALUES (1, 1), (1, 1)"
        )
    source.sql(
        "DELETE FROM child WHERE id = 1; DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (5, 's', 5);"
        "UPDATE child SET t = 5; INSERT INTO log VALUES (1, 1)"
    )
    target.sql("ALTER TABLE child ADD CONSTRAINT small CHECK (t < 5)")
    job = (*tables, "--table", "*", "--mode", "sync")
    assert "small" in refusal(*job)
    assert (rows(target, "id, v"), rows(target, table="log")) == ("1:1 2:2 3:3 4:4", "1:1 1:1")
    target.sql("ALTER TABLE child DROP CONSTRAINT small")
    actions = {table["target"]: table["action"] for table in copy(*job)["tables"]}
    assert actions == {"public.t": "sync", "public.child": "sync", "public.log": "replace"}
    for name in "t", "child", "log":
        assert rows(target, table=name) == rows(source, table=name)


@pytest.mark.parametrize("fixture", ["pg2", "ch", "lite"])
def test_a_mirror_is_refreshed_by_a_sync(request, pg, fixture):
    target = request.getfixturevalue(fixture)
    pg.sql("CREATE TABLE t (id int PRIMARY KEY, v int); CREATE INDEX ON t (v); INSERT INTO t VALUES (1, 1), (2, 2)")
    headrace("mirror", pg, target, "--mode", "sync")
    pg.sql("DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (3, 3)")
    said = headrace("mirror", pg, target, "--mode", "sync")
    assert "1 inserted, 0 updated, 1 deleted, 1 unchanged" in said.stdout + said.stderr
    assert rows(target) == "2:2 3:3"


@pytest.mark.parametrize("fixture", ["pg2", "ch"])
def test_a_drifted_increment_is_mended_and_goes_on(request, pg, fixture):
    target = request.getfixturevalue(fixture)
    pg.sql("CREATE TABLE t (id int PRIMARY KEY, at int NOT NULL, gone boolean NOT NULL DEFAULT false)")
    pg.sql("INSERT INTO t SELECT i, i FROM generate_series(1, 5) AS i")
    job = (pg, target, "--table", "t", "--cursor", "at", "--deleted-when", "gone=true")
    copy(*job)
    target.sql("DELETE FROM t WHERE id = 2")
    pg.sql("DELETE FROM t WHERE id = 1; UPDATE t SET gone = true WHERE id = 3; INSERT INTO t VALUES (6, 6)")
    result = copy(*job, "--mode", "sync")
    assert (counts(result), result["tables"][0]["cursor"]["to"]) == ((2, 0, 2, 2), "6")
    pg.sql("INSERT INTO t VALUES (7, 7)")
    assert copy(*job)["rows_read"] == 1
    assert rows(target, "id, at") == "2:2 4:4 5:5 6:6 7:7"


@pytest.mark.parametrize("broken", ["source", "target", "stage"])
def test_many_batches_and_slices_and_a_connection_that_breaks(pg, pg2, broken):
    cuts = threading.Lock()

    def cut_once(traffic, piece):
        is_due = b"FROM STDIN" in traffic.sent if broken == "stage" else len(traffic.received) > 1_500_000
        if is_due and cuts.acquire(blocking=False):
            raise Cut
        return piece

    table = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t SELECT i, {} FROM generate_series({}) AS i"
    pg.sql(table.format("md5(i::text)", "1, 200000"))
    pg2.sql(table.format("CASE WHEN i % 10 > 0 THEN md5(i::text) END", "20001, 230000"))
    with Relay(pg if broken == "source" else pg2, on_reply=cut_once) as relay:
        ends = (relay, pg2) if broken == "source" else (pg, relay)
        assert counts(copy(*ends, *SYNC, "--jobs", "3")) == (20000, 18000, 30000, 162000)
    assert cuts.locked()
    content = "SELECT count(*), sum(hashtext(t::text)) FROM t"
    assert pg2.sql(content) == pg.sql(content)
