"""Slices, queries and increments."""

import pytest
from support import copy, headrace, refusal, report


def as_csv(mssql, *options):
    return headrace("copy", mssql, "-", "--format", "csv", *options).stdout.splitlines()


@pytest.fixture
def numbers(pg, mssql):
    pg.sql(
        "CREATE TABLE t AS SELECT n AS id, md5(n::text)::uuid AS uid, 'é' || n AS code, "
        "CASE WHEN n % 9 <> 0 THEN timestamp '2024-01-01' + n % 700 * interval '10 ms' END AS moment "
        "FROM generate_series(-4000, 4000) AS n; ALTER TABLE t ADD PRIMARY KEY (id)"
    )
    copy(pg, mssql, "--table", "t", "--type", "code=nvarchar(9)", "--type", "moment=datetime")


@pytest.mark.usefixtures("numbers")
def test_slices_give_each_row_once(pg, mssql):
    # Babelfish has no locks by which workers could share a moment.
    common = ["--table", "t", "--into", "back", "--mode", "replace", "--jobs", "3"]
    common += ["--isolation=read-committed"] if mssql.is_babelfish else []
    for options in ([], ["--split-by=uid"], ["--split-by=code"], ["--split-by=moment"]):
        result = copy(mssql, pg, *common, *options)
        assert result["tables"][0]["slices"] == 3, options
        assert pg.sql("SELECT * FROM back ORDER BY id") == pg.sql("SELECT * FROM t ORDER BY id"), options


def test_queries(mssql):
    mssql.sql("CREATE TABLE t (id int, note nvarchar(9))", "INSERT INTO t VALUES (1, 'a'), (3, 'c'), (2, 'b')")
    query = "WITH [a;(] AS (SELECT * FROM t) SELECT id, note FROM [a;(] ORDER BY id DESC -- the end"
    assert as_csv(mssql, "--query", query) == ["id,note", "3,c", "2,b", "1,a"]
    assert as_csv(mssql, "--query", query, "--columns", "note", "--where", "id = 2", "--check", "total") == [
        "note",
        "b",
    ]
    # No #table: the first one on a Babelfish 4.4 wipes the settings of its server.
    script = "SELECT id INTO few FROM t WHERE id = 1; SELECT id FROM few; DELETE FROM t WHERE id = 1"
    assert as_csv(mssql, "--statements", "--query", script) == ["id", "1"]
    assert mssql.values("SELECT count(*) FROM t") == [(2,)]


def test_a_view_and_a_query_over_it(mssql):
    mssql.sql(
        "CREATE TABLE t (id int, note nvarchar(9)); INSERT INTO t VALUES (1, 'a'), (2, 'b')",
        "CREATE VIEW v AS SELECT id, upper(note) AS loud FROM t WHERE id = 2",
    )
    assert as_csv(mssql, "--table", "v") == ["id,loud", "2,B"]
    assert as_csv(mssql, "--query", "SELECT note, loud FROM t JOIN v ON v.id = t.id") == ["note,loud", "b,B"]


def test_an_error_after_many_rows_publishes_nothing(pg, mssql):
    digits = "(VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9))"
    tables = ", ".join(f"{digits} AS {name} (n)" for name in "abcd")
    query = f"SELECT 1 / (36 - a.n - b.n - c.n - d.n) AS n FROM {tables}"
    assert "zero" in refusal(mssql, pg, "--query", query, "--into", "t", status=1)
    assert pg.tables() == []


def test_names_and_limits(mssql, tmp_path):
    mssql.sql("CREATE TABLE orders (id int PRIMARY KEY, note nvarchar(max))", "CREATE VIEW v AS SELECT id FROM orders")
    mssql.sql("INSERT INTO orders VALUES (1, replicate(CAST(N'x' AS nvarchar(max)), 100000))")
    assert [(table["name"], table["kind"]) for table in report("inspect", mssql)["tables"]] == [
        ("orders", "table"),
        ("v", "view"),
    ]
    assert as_csv(mssql, "--table", "[dbo].[v]") == ["id", "1"]
    target = tmp_path / "t.csv"
    assert "did you mean dbo.orders" in refusal(mssql, target, "--table", "order", status=2)
    assert "--where" in refusal(mssql, target, "--table", "v", "--where", "nope = 1", status=2)
    assert "--max-row-bytes" in refusal(mssql, target, "--table", "orders", "--max-row-bytes", "10KiB")


CURSORS = {
    "bigint": ["1", "2", "3"],
    "decimal(9,2)": ["0.01", "0.02", "0.03"],
    "float": ["0.1", "0.10000000000000002", "1e300"],
    "date": ["'20240102'", "'20240103'", "'20240201'"],
    "datetime": ["'2024-01-02T00:00:00.003'", "'2024-01-02T00:00:00.007'", "'2024-01-02T00:00:00.01'"],
    "datetime2(6)": ["'2024-01-02 00:00:00.000001'", "'2024-01-02 00:00:00.000002'", "'2024-01-02 00:00:01'"],
    "datetimeoffset(3)": ["'2024-01-02 09:00 +09:00'", "'2024-01-02 00:00:00.001 +00:00'", "'2024-01-01 23:00 -05:00'"],
}


@pytest.mark.parametrize("kind", CURSORS)
def test_an_increment_reads_only_what_is_new(mssql, lite, kind):
    first, second, third = CURSORS[kind]
    mssql.sql(f"CREATE TABLE t (id int, version {kind})", f"INSERT INTO t VALUES (1, {first}), (2, {second})")
    assert copy(mssql, lite, "--table", "t", "--cursor", "version")["rows_read"] == 2
    mssql.sql(f"INSERT INTO t VALUES (3, {third})")
    assert copy(mssql, lite, "--table", "t", "--cursor", "version")["rows_read"] == 1
    assert lite.rows("SELECT id FROM t ORDER BY id") == [["1"], ["2"], ["3"]]


def test_a_change_within_the_lookback_is_seen_and_the_state_is_in_the_target(mssql):
    mssql.sql(
        "CREATE TABLE t (id int PRIMARY KEY, version datetime2(3), note varchar(9), data varbinary(9), doc xml, "
        "flag bit, price money, uid uniqueidentifier, clock time(3))",
        "INSERT INTO t (id, version, note) VALUES (1, '2024-01-01', 'a'), (2, '2024-01-02', 'b'), (3, '2024-01-03', 'c')",
    )
    arguments = [mssql, mssql, "--table", "t", "--into", "Mirror", "--cursor", "version", "--lookback", "1h"]
    assert copy(*arguments)["rows_read"] == 3
    assert copy(*arguments)["rows_read"] == 0
    mssql.sql("UPDATE t SET note = 'C' WHERE id = 3")
    assert copy(*arguments)["rows_read"] == 2
    assert mssql.values("SELECT note FROM Mirror ORDER BY id") == [("a",), ("b",), ("C",)]
    assert "2024-01-03" in headrace("state", "show", mssql).stdout
    headrace("state", "reset", mssql, "--into", "Mirror")
    # The record of the columns is no bookmark: it stays with the table.
    assert mssql.values("SELECT DISTINCT kind FROM _headrace_state") == [("columns",)]
