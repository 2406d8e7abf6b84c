"""The tables that we create in ClickHouse: their types, their keys and their engine."""

import re

import pytest
from support import ROOT, copy, headrace, refusal


def types(ch, table="t"):
    query = (
        f"SELECT name, type FROM system.columns WHERE database = currentDatabase() AND table = '{table}' FORMAT TSVRaw"
    )
    return dict(ch.rows(query))


def layout(ch, table="t"):
    where = f"database = currentDatabase() AND name = '{table}'"
    return ch.sql(f"SELECT engine, partition_key, sorting_key FROM system.tables WHERE {where} FORMAT CSV")


def test_text_that_repeats_gets_a_dictionary(pg, ch):
    pg.sql("""CREATE TABLE t AS SELECT n AS id, 'c' || n % 7 AS country, 'mail' || n AS mail, point(1, 2) AS place,
              CASE WHEN n = 1 THEN 'rare' END AS note, 'k' || n % 3 AS chosen FROM generate_series(1, 9000) n;
              ALTER TABLE t ALTER country SET NOT NULL""")
    copy(pg, ch, "--table", "t", "--type", "chosen=String")
    found = types(ch)
    assert found["country"] == "LowCardinality(String)"
    assert (found["mail"], found["note"], found["chosen"]) == ("Nullable(String)", "Nullable(String)", "String")
    copy(pg, ch, "--table", "t", "--mode", "append")
    assert ch.sql("SELECT count(), uniqExact(country) FROM t") == "18000\t7"


def test_an_enum_sorts_and_compares_as_in_the_source(pg, any_ch):
    pg.sql(r"""CREATE TYPE size AS ENUM ('small', 'it''s \ large'); ALTER TYPE size ADD VALUE 'medium' AFTER 'small';
               CREATE TABLE t (id int PRIMARY KEY, s size, many size[] NOT NULL);
               INSERT INTO t VALUES (1, 'it''s \ large', '{medium}'), (2, 'small', '{}'), (3, 'medium', '{small}'),
                                    (4, NULL, '{}')""")
    copy(pg, any_ch, "--table", "t", "--verify")
    for query in [
        "SELECT id FROM t ORDER BY s",
        "SELECT id FROM t WHERE s > 'small' ORDER BY id",
        "SELECT max(s) FROM t",
    ]:
        assert any_ch.sql(f"{query} FORMAT TSVRaw") == pg.sql(query)
    assert types(any_ch)["many"].startswith("Array(Nullable(Enum16('small' = 100, 'medium' = 200")


def test_a_char_compares_as_in_the_source_on_every_load(pg, any_ch):
    pg.sql("""CREATE TABLE t (code char(5) PRIMARY KEY, name char(10), v varchar(5));
              INSERT INTO t VALUES ('a', 'é b', 'x '), ('', NULL, ''), ('abcde', ' c', NULL)""")
    copy(pg, any_ch, "--table", "t", "--verify")
    pg.sql("UPDATE t SET name = 'new' WHERE code = 'abcde'")
    copy(pg, any_ch, "--table", "t", "--mode", "upsert")
    query = "SELECT code, name, v FROM t ORDER BY code FORMAT CSV"
    assert any_ch.sql(query) == '"",\\N,""\n"a","é b","x "\n"abcde","new",\\N'
    headrace("diff", pg, any_ch, "--table", "t")


def test_a_column_that_we_did_not_create_for_a_char_keeps_getting_its_padding(pg, ch):
    pg.sql("CREATE TABLE t (code char(3) PRIMARY KEY); INSERT INTO t VALUES ('a')")
    ch.sql("CREATE TABLE t (code String) ORDER BY code", "INSERT INTO t VALUES ('a  ')")
    copy(pg, ch, "--table", "t", "--mode", "upsert")
    assert ch.sql("SELECT groupArray(code) FROM t") == "['a  ']"


@pytest.mark.parametrize(
    ("kind", "bound", "function"),
    [
        ("date", "2024-01-02", "toYYYYMMDD"),
        ("timestamptz", "2024-02-01", "toYYYYMM"),
        ("timestamp", "2025-01-01", "toYear"),
    ],
)
@pytest.mark.postgres_only
def test_time_partitions_are_carried(pg, ch, ch2, kind, bound, function):
    pg.sql(f"""CREATE TABLE t (id int, at {kind}) PARTITION BY RANGE (at); CREATE TABLE rest PARTITION OF t DEFAULT;
               CREATE TABLE old PARTITION OF t FOR VALUES FROM (MINVALUE) TO ('2024-01-01');
               CREATE TABLE one PARTITION OF t FOR VALUES FROM ('2024-01-01') TO ('{bound}');
               INSERT INTO t VALUES (1, '2024-01-01'), (2, '2026-05-05'), (3, NULL)""")
    copy(pg, ch, "--table", "t", "--columns", "id, at:day")
    assert layout(ch) == f'"MergeTree","{function}(day)","day"'
    copy(ch, ch2, "--table", "t")
    assert layout(ch2) == layout(ch)
    copy(pg, ch, "--table", "t", "--into", "flat", "--partition-by", "()", "--order-by", "id")
    assert layout(ch, "flat") == '"MergeTree","","id"'
    copy(pg, ch, "--table", "t", "--into", "ids", "--columns", "id")
    assert layout(ch, "ids") == '"MergeTree","",""'


def test_the_user_chooses_the_keys_and_the_engine(pg, any_ch):
    pg.sql("""CREATE TABLE t (id int, at date NOT NULL, version int NOT NULL);
              INSERT INTO t VALUES (1, '2024-01-01', 2), (1, '2024-01-01', 1), (2, '2023-01-01', 1)""")
    options = ["--order-by", "id, at", "--partition-by", "toYear(at)", "--engine", "ReplacingMergeTree(version)"]
    assert copy(pg, any_ch, "--table", "t", *options)["rows_written"] == 3
    assert layout(any_ch) == '"ReplacingMergeTree","toYear(at)","id, at"'
    copy(pg, any_ch, "--table", "t", *options, "--mode", "append")
    assert any_ch.sql("SELECT id, version FROM t FINAL ORDER BY id") == "1\t2\n2\t1"
    assert any_ch.tables() == ["t"]


def test_a_layout_that_cannot_work_is_refused(pg, ch, lite):
    pg.sql("CREATE TABLE t AS SELECT 1 AS id")
    assert "give --order-by" in refusal(pg, ch, "--table", "t", "--engine", "ReplacingMergeTree", status=2)
    assert "MergeTree family" in refusal(pg, ch, "--table", "t", "--engine", "Null", status=2)
    assert "does not apply to a SQLite target" in refusal(pg, lite, "--table", "t", "--order-by", "id", status=2)
    assert "nope" in refusal(pg, ch, "--table", "t", "--order-by", "nope", status=2)
    assert ch.tables() == []


def test_the_manual_gives_the_true_answers_of_both_sides(pg, ch):
    page = (ROOT / "docs/clickhouse-sql.md").read_text().replace("| NULL |", r"| \N |")
    rows = re.findall(r"^\| `(SELECT .+?)` \| (\S+) \| (\S+) \| (?:`(\w+ = 1)`)?", page, re.MULTILINE)
    assert len(rows) == page.count("| `SELECT")
    for query, postgres, clickhouse, setting in rows:
        assert (pg.sql(query), ch.sql(query)) == (postgres, clickhouse), query
        assert not setting or ch.sql(f"{query} SETTINGS {setting}") == postgres
