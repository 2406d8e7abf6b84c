"""The values that come through PostgreSQL's log are those of a full load."""

import pytest
from logs import capture, logged_database
from postgres_support import digest, fill
from postgres_types import (
    EXTENSIONS,
    SINCE_9_4,
    SINCE_14,
    USER_TYPES,
    WITHOUT_ARRAYS,
    create_every_type,
    values_and_types,
)
from support import copy

# One of these has the whole log read as text.
ONLY_TEXT = {"aclitem", "tsquery", "int2vector", "oidvector", "holder", "seg", "query_int", "isbn13"}
# Some of their values have none.
NO_TEXT = ("bytea", "timestamp")
LARGE = "(SELECT string_agg(md5(random()::text || i), '') FROM generate_series(1, 200) AS i WHERE {} IS NOT NULL)"


def large(depends_on="1"):
    """A new value each time, which is stored outside its row."""
    return LARGE.format(depends_on)


def assert_equal(source, target, *tables):
    for table in tables or ["t"]:
        assert digest(target, table) == digest(source, table)


def log_every_type(source, target, in_binary, follow):
    """Has t's rows inserted after the first run."""
    types = {name: values for name, values in (SINCE_9_4 | SINCE_14).items() if not (in_binary and name in ONLY_TEXT)}
    source.sql(EXTENSIONS + USER_TYPES)
    columns = create_every_type(source, target, types, WITHOUT_ARRAYS)
    source.sql("ALTER TABLE t ADD PRIMARY KEY (id); CREATE TABLE later AS TABLE t; TRUNCATE t")
    follow()
    source.sql("INSERT INTO t TABLE later")
    assert follow() == ""
    return columns


@pytest.mark.parametrize("in_binary", [True, False])
@pytest.mark.postgres_only
def test_every_type_into_postgres(logged, pg, in_binary):
    pg.sql(EXTENSIONS + USER_TYPES)
    columns = log_every_type(logged, pg, in_binary, lambda: capture(logged, pg))
    assert values_and_types(pg, "t", columns) == values_and_types(logged, "t", columns)


@pytest.mark.parametrize("in_binary", [True, False])
@pytest.mark.postgres_only
def test_every_type_as_text(logged, pg, in_binary):
    pg.sql(EXTENSIONS + USER_TYPES)

    def follow():
        own = "pg_attribute WHERE attrelid = 't'::regclass AND attnum > 1 ORDER BY attnum"
        kinds = logged.rows(f"SELECT attname, atttypid::regtype FROM {own}")
        texts = ", ".join(f"{name} {kind if kind.startswith(NO_TEXT) else 'text'}" for name, kind in kinds)
        pg.sql(
            f"CREATE TABLE IF NOT EXISTS t (id int PRIMARY KEY, {texts}); CREATE TABLE IF NOT EXISTS loaded (LIKE t)"
        )
        return capture(logged, pg)

    columns = log_every_type(logged, pg, in_binary, follow)
    copy(logged, pg, "--table", "t", "--into", "loaded")
    assert values_and_types(pg, "t", columns) == values_and_types(pg, "loaded", columns)


def test_types_that_clickhouse_takes_as_text(logged, ch):
    logged.sql(
        "CREATE TYPE pair AS (n int, at timestamptz); CREATE DOMAIN code AS char(3) NOT NULL;"
        "CREATE TABLE t (id code PRIMARY KEY, p pair, r tstzrange, i interval, b bit(3), n numeric, a int[], m money)"
    )
    capture(logged, ch)
    logged.sql(
        "INSERT INTO t VALUES ('a', (1, '2020-01-01 00:00+03'), '[2020-01-01,)', '1 mon -1 day', '101', 1.10, '{1}', 5),"
        "('b', NULL, NULL, NULL, NULL, NULL, '{}', NULL), ('c', (NULL, NULL), 'empty', '0', '000', 0, '{}', 0)"
    )
    capture(logged, ch)
    logged.sql("DELETE FROM t WHERE id = 'c'")
    assert capture(logged, ch) == ""
    copy(logged, ch, "--table", "t", "--into", "loaded")
    assert ch.rows("SELECT * FROM t ORDER BY id") == ch.rows("SELECT * FROM loaded ORDER BY id")


@pytest.mark.parametrize("logged", [None, "13", "14", "18"], indirect=True)
@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
def test_large_values_that_updates_leave_out(logged, pg, identity):
    logged.sql(
        'CREATE TABLE t (id int PRIMARY KEY, n int, "a ""b" text, c jsonb, size int GENERATED ALWAYS AS '
        f'(length("a ""b") + n) STORED); ALTER TABLE t REPLICA IDENTITY {identity};'
        f"INSERT INTO t SELECT id, 0, {large('id')}, to_jsonb({large('id')}) FROM generate_series(1, 300) AS id"
    )
    capture(logged, pg)
    logged.sql(
        f"""UPDATE t SET n = 1; UPDATE t SET "a ""b" = {large("id")} WHERE id < 10; UPDATE t SET n = 2 WHERE id < 20;
        UPDATE t SET id = -id WHERE id IN (1, 15, 30); UPDATE t SET c = NULL WHERE id = 40;
        DELETE FROM t WHERE id = 50; UPDATE t SET id = 50 WHERE id = 51; UPDATE t SET id = 51 WHERE id = 52;
        INSERT INTO t VALUES (0, 0, 'small', '1')"""
    )
    assert capture(logged, pg) == ""
    assert_equal(logged, pg)


def test_large_values_are_fetched_a_few_at_a_time(logged, pg):
    logged.sql(
        "CREATE TABLE t (id int PRIMARY KEY, n int, v text); ALTER TABLE t ALTER v SET STORAGE EXTERNAL;"
        "INSERT INTO t SELECT i, 0, repeat(i::text, i % 2 * 200000) FROM generate_series(10, 79) AS i"
    )
    capture(logged, pg)
    logged.sql("UPDATE t SET n = 1; DELETE FROM t WHERE id % 7 = 0")
    assert capture(logged, pg) == ""
    assert_equal(logged, pg)


def test_a_key_that_is_stored_outside_its_row(logged, pg):
    logged.sql(
        "CREATE TABLE t (id text PRIMARY KEY, n int); ALTER TABLE t ALTER id SET STORAGE EXTERNAL;"
        f"INSERT INTO t VALUES (left({large()}, 2500), 0)"
    )
    capture(logged, pg)
    logged.sql("UPDATE t SET n = 1")
    assert capture(logged, pg) == ""
    assert_equal(logged, pg)


def test_large_values_of_a_table_that_follows_while_another_is_loaded(logged, pg):
    logged.sql(f"CREATE TABLE t (id int PRIMARY KEY, n int, v text); INSERT INTO t VALUES (1, 0, {large()})")
    capture(logged, pg, table="t*")
    logged.sql("UPDATE t SET n = 1")
    fill(logged, "t2")
    assert capture(logged, pg, table="t*") == ""
    assert_equal(logged, pg, "t", "t2")


@pytest.mark.parametrize(
    ("logged", "kind"), [(None, "STORED"), ("18", "STORED"), ("18", "VIRTUAL")], indirect=["logged"]
)
def test_generated_columns(logged, pg, kind):
    logged.sql(
        'CREATE TABLE t (id int PRIMARY KEY, price numeric, name text COLLATE "C.utf8",'
        f"third numeric(8,2) GENERATED ALWAYS AS (price / 3) {kind},"
        f"loud text GENERATED ALWAYS AS (upper(name)) {kind}); INSERT INTO t VALUES (1, 1, 'a'), (2, 2, 'b')"
    )
    capture(logged, pg)
    logged.sql("INSERT INTO t VALUES (3, 10, 'é'), (4, NULL, NULL); UPDATE t SET price = 5 WHERE id = 1")
    logged.sql("DELETE FROM t WHERE id = 2")
    assert capture(logged, pg) == ""
    assert pg.rows("SELECT third, loud FROM t ORDER BY id") == [["1.67", "A"], ["3.33", "É"], ["\\N", "\\N"]]


def test_a_database_in_another_encoding(logging_postgres, pg):
    with logged_database(logging_postgres(), "ENCODING LATIN1 TEMPLATE template0") as source:
        source.sql('CREATE TABLE t ("clé" text PRIMARY KEY, v text[], r tsvector)')
        capture(source, pg)
        source.sql("INSERT INTO t VALUES ('été', '{ü}', 'ß')")
        assert capture(source, pg) == ""
        assert pg.rows("TABLE t") == [["été", "{ü}", "'ß'"]]


@pytest.mark.parametrize(
    "table",
    [
        "(id int NOT NULL, v text); CREATE UNIQUE INDEX u ON t (id) INCLUDE (v); ALTER TABLE t REPLICA IDENTITY USING INDEX u",
        "(id int, v text, PRIMARY KEY (v, id))",
        "(id int PRIMARY KEY, v text) PARTITION BY RANGE (id); CREATE TABLE low (v text, id int NOT NULL);"
        "ALTER TABLE t ATTACH PARTITION low FOR VALUES FROM (0) TO (5); CREATE TABLE high PARTITION OF t DEFAULT",
    ],
    ids=["index", "composite", "partitions"],
)
def test_keys(logged, pg, table):
    logged.sql(f"CREATE TABLE t {table}; INSERT INTO t SELECT i, i FROM generate_series(1, 9) AS i")
    capture(logged, pg)
    logged.sql(
        "UPDATE t SET id = id + 10 WHERE id < 3; UPDATE t SET v = 'new' WHERE id = 4; DELETE FROM t WHERE id = 7"
    )
    assert capture(logged, pg) == ""
    assert_equal(logged, pg)
    logged.sql("INSERT INTO t VALUES (20, 'gone'); TRUNCATE t; INSERT INTO t VALUES (1, 'only')")
    capture(logged, pg)
    assert pg.rows("TABLE t") == [["1", "only"]]


def test_a_parent_and_its_child_keep_their_own_rows(logged, pg):
    logged.sql("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE t2 (PRIMARY KEY (id)) INHERITS (t)")
    capture(logged, pg, table="t*")
    logged.sql("INSERT INTO t VALUES (1), (2); INSERT INTO t2 VALUES (1), (3); DELETE FROM t WHERE id = 1")
    assert capture(logged, pg, table="t*") == ""
    assert (pg.sql("TABLE t"), pg.sql("TABLE t2")) == ("2", "3")
