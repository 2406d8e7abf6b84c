"""What a Delta table does in place of SQL: scopes, wider columns, skipped files, and a shorter log."""

import datetime as dt
import os
import shlex
import time
from decimal import Decimal
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest
from pyarrow import parquet
from support import copy, headrace, refusal, report

misuse = partial(refusal, status=2)
UTC = dt.timezone.utc
ROWS = pa.table(
    {
        "id": range(12),
        "n": [1, 2, 3, None, 5, 6, None, None, None, -1, 2, 9],
        "the name": ["a", "it's", None, "é", "z" * 80, "b", "a", "c", "", "x", "y", None],
        "at": [dt.datetime(2024, 1, 1 + day, 0, 0, 0, 999, UTC) for day in range(12)],
        "price": [Decimal(cents) / 4 for cents in range(12)],
        "flag": [True, False, None] * 4,
        "part": ["p"] * 6 + ["q"] * 3 + [None] * 3,
    }
)


@pytest.mark.parametrize(
    "scope",
    [
        "n = 2",
        "NOT n <= 2",
        "n NOT IN (1, 5, -1) or N is null and id != 7",
        "NOT (n BETWEEN 2 AND 5 AND flag)",
        "not (flag = false OR n > 2) /* a remark */",
        "\"the name\" IN ('it''s', 'é') OR \"the name\" >= '" + "z" * 70 + "'",
        "at > TIMESTAMP '2024-01-03 00:00:00.000500' AND at < '2024-01-09'",
        "price >= 1.25 AND part <> 'q'",
        "part IS NULL OR part = 'q'",
        "id > 100",
    ],
)
def test_a_scope_removes_the_rows_that_sql_finds(delta, tmp_path, scope):
    for first in range(0, 12, 3):
        delta.write(ROWS.slice(first, 3), mode="append", partition_by="part")
    staying = duckdb_ids(f"({scope}\n) IS NOT TRUE")
    parquet.write_table(ROWS.slice(0, 0), tmp_path / "none.parquet")
    copy(tmp_path / "none.parquet", delta, "--mode", "replace-where", "--scope", scope)
    assert (
        delta.query("SELECT * FROM t ORDER BY id").select(ROWS.column_names).to_pylist()
        == ROWS.take(staying).to_pylist()
    )


def duckdb_ids(condition):
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'UTC'")
        connection.register("t", ROWS)
        sql = f"SELECT id FROM t WHERE {condition} ORDER BY id".replace("at >", '"at" >').replace("at <", '"at" <')
        return [number for (number,) in connection.sql(sql).fetchall()]


def test_a_scope_is_replaced_and_other_files_are_not_opened(delta, load_delta):
    load_delta("id,n 1,1 2,2")
    untouched = Path(*delta.files())
    load_delta("id,n 3,3 4,4 5,5", "--mode", "append")
    away = untouched.rename(f"{untouched}.away")
    scoped = ("--mode", "replace-where", "--scope", "id >= 4")
    assert "outside --scope, so nothing was published: id = NULL" in load_delta("id,n 4,0 ,0", *scoped, by=refusal)
    assert "the 2 in the scope" in load_delta("id,n 9,0", *scoped, "--check=shrink=0.5", by=partial(refusal, status=4))
    load_delta("id,n 9,0", *scoped, "--check=shrink=0.6", "--verify")
    away.rename(untouched)
    assert delta.rows() == [(1, 1), (2, 2), (3, 3), (9, 0)]


@pytest.mark.parametrize(
    ("scope", "message"),
    [
        ("abs(id) = 1", '"abs(id) = 1" is none of that'),
        ("id = n", '"n" is none of that'),
        ("id = 1 + 1", '"+ 1" is none of that'),
        ("(id = 1", "ends too soon"),
        ("id = '1", "is none of that"),
        ("id IN ()", "is none of that"),
        ("idd = 1", "did you mean id"),
        ("id < 1.5", "cannot be compared with 1.5"),
        ("(" * 100, "limit of 32"),
    ],
)
def test_a_scope_that_needs_sql_is_refused(load_delta, scope, message):
    assert message in load_delta("id,n 1,1", "--mode", "replace-where", "--scope", scope, by=misuse)


def test_a_keyed_load_opens_only_the_files_that_may_have_its_keys(delta, load_delta):
    load_delta("id,day,n 1,a,0 2,a,0 5,b,0", "--partition-by", "day")
    load_delta("id,day,n 4,a,0 6,a,0", "--mode", "append")
    load_delta("id,day,n ,a,0", "--mode", "append")
    away = [delta.path / add["path"] for version in (0, 1) for add in delta.actions(version, "add")][1:]
    for file in away:
        file.rename(f"{file}.away")
    load_delta("id,day,n 2,a,1 3,a,1 6,b,1 9,a,1 ,a,1", "--mode", "upsert", "--key", "id,day")
    for file in away:
        Path(f"{file}.away").rename(file)
    assert delta.rows("id, n") == [(1, 0), (2, 1), (3, 1), (4, 0), (5, 0), (6, 0), (6, 1), (9, 1), (None, 1)]


@pytest.mark.parametrize(
    "keys",
    [
        pa.array(["é" * 100 + "a", "é" * 100 + "b"]),
        pa.array([1001, 1999], pa.timestamp("us", "UTC")),
        pa.array([Decimal(10**30 + 1), Decimal(10**30 + 2)]),
        pa.array([1.0, float("nan")]),
    ],
    ids=lambda keys: str(keys.type),
)
def test_rough_statistics_hide_no_key(delta, tmp_path, keys):
    for index in range(2):
        delta.write({"key": keys, "id": [0, 0]}, mode="overwrite")
        parquet.write_table(pa.table({"key": keys.slice(index, 1), "id": [1]}), tmp_path / "new.parquet")
        copy(tmp_path / "new.parquet", delta, "--mode", "upsert", "--key", "key")
        assert delta.ids() == [0, 1]


@pytest.mark.parametrize("mode", ["upsert", "append", "replace-partitions"])
@pytest.mark.postgres_only
def test_columns_grow_with_the_source_s(pg, delta, mode):
    pg.sql(
        "CREATE TABLE t (id int PRIMARY KEY, part smallint, n int, price numeric(4,1), r real, list smallint[]);"
        "INSERT INTO t VALUES (1, 1, -5, 1.5, 0.5, '{1}'), (2, 2, 6, NULL, NULL, NULL)"
    )
    copy(pg, delta, "--table", "t", "--partition-by", "part")
    pg.sql(
        "ALTER TABLE t ALTER id TYPE bigint, ALTER part TYPE int, ALTER n TYPE numeric(20,2), "
        "ALTER price TYPE numeric(30,3), ALTER r TYPE float8, ALTER list TYPE bigint[];"
        "INSERT INTO t VALUES (2 ^ 40, 70000, 0.25, 0.001, 0.1, '{3000000000}')"
    )
    job = (pg, delta, "--table", "t", "--mode", mode, "--where", "id > 1" if mode != "append" else "id > 2")
    assert 'column "id" as long' in headrace("plan", *job).stdout
    copy(*job)
    assert delta.rows("id, part, n, price, r, list") == [
        (1, 1, -5, Decimal("1.5"), 0.5, [1]),
        (2, 2, 6, None, None, None),
        (2**40, 70000, Decimal("0.25"), Decimal("0.001"), 0.1, [3 * 10**9]),
    ]
    assert {parquet.read_schema(file).field("id").type for file in delta.open().file_uris()} == {pa.int64()}
    assert (delta.version(), delta.ids(version=0), delta.open().protocol().reader_features) == (1, [1, 2], None)


def test_another_program_s_table_is_widened_only_if_asked(pg, delta):
    note = {"comment": "mine"}
    schema = pa.schema([pa.field("id", pa.int32(), False, note), pa.field("n", pa.int32(), False)])
    delta.write(pa.table({"id": [1], "n": [1]}, schema))
    pg.sql("CREATE TABLE t (id int NOT NULL, n int NOT NULL); INSERT INTO t VALUES (2, 2)")
    job = (pg, delta, "--table", "t", "--mode", "append")
    copy(*job)
    pg.sql("ALTER TABLE t ALTER id TYPE bigint, ALTER n DROP NOT NULL; UPDATE t SET id = 2 ^ 40, n = NULL")
    assert "widen it with --add-columns" in refusal(*job)
    copy(*job, "--add-columns")
    assert delta.rows() == [(1, 1), (2, 2), (2**40, None)]
    assert [(field.nullable, field.metadata) for field in delta.open().schema().fields] == [(False, note), (True, {})]
    pg.sql("ALTER TABLE t ALTER n TYPE text")
    assert "can only be widened" in refusal(*job, "--add-columns")


def test_a_type_gives_a_column_more_room(pg, delta):
    pg.sql("CREATE TABLE t (n numeric); INSERT INTO t VALUES (1e20)")
    job = (pg, delta, "--table", "t", "--mode", "append")
    copy(*job)
    pg.sql("UPDATE t SET n = 1e-9")
    advice = refusal(*job).partition("make room for it with ")[2].splitlines()[0]
    assert "does not fit the table's decimal(38,30)" in refusal(*job, "--add-columns", "--type", "n=numeric(38,30)")
    for _ in range(2):
        copy(*job, *shlex.split(advice))
    assert delta.rows() == [(Decimal("1e-9"),), (Decimal("1e-9"),), (10**20,)]
    assert [len(delta.actions(version, "remove")) for version in (1, 2)] == [1, 0]


def age_log(delta, days, versions):
    for version in versions:
        os.utime(delta.commit_path(version), (time.time() - days * 86400,) * 2)


def first_version(delta):
    return min(int(file.name[:20]) for file in delta.path.glob("_delta_log/0*"))


@pytest.mark.parametrize(
    ("properties", "vacuum", "first"),
    [
        ({}, "1d", 4),
        ({}, "50d", 0),
        ({"delta.logRetentionDuration": "interval 1 weeks"}, "1d", 6),
        ({"delta.enableExpiredLogCleanup": "false"}, "1d", 0),
    ],
)
def test_a_vacuum_shortens_the_log(delta, load_delta, properties, vacuum, first):
    delta.write({"id": [0]}, configuration={"delta.checkpointInterval": "2", **properties})
    for number in range(1, 7):
        load_delta(f"id {number}", "--mode", "append")
    age_log(delta, 40, range(6))
    age_log(delta, 10, [6])
    load_delta("id 7", "--mode", "append", "--vacuum", vacuum)
    assert (first_version(delta), delta.ids(), delta.ids(first)) == (first, list(range(8)), list(range(first + 1)))
    assert len(report("history", delta, "--last", "99")["versions"]) == 8 - first
    if first:
        assert "cleaned from its log" in misuse(delta, "-", "--as-of", str(first - 1))


def test_the_log_keeps_what_has_voided_a_bookmark(pg, delta):
    pg.sql("CREATE TABLE t (id int); INSERT INTO t VALUES (1), (2)")
    job = (pg, delta, "--table", "t", "--mode", "append")
    copy(*job, "--cursor", "id")
    delta.open().alter.set_table_properties({"delta.checkpointInterval": "1"})
    delta.write(delta.query("SELECT * FROM t LIMIT 1"), mode="overwrite")
    copy(*job)
    age_log(delta, 40, range(4))
    copy(*job, "--vacuum", "1d")
    assert first_version(delta) == 0
