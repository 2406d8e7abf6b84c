"""Loads into Delta tables: the modes, the state, other writers, and faults."""

import os
import random
import time
from functools import partial

import pyarrow as pa
import pytest
from deltas import Delta
from pyarrow import parquet
from support import copy, finish, headrace, refusal, report, start, wait_until

misuse = partial(refusal, status=2)


def test_each_mode(delta, load_delta):
    load_delta("id,day 1,a 2,b", "--partition-by", "day")
    assert "already has rows" in load_delta("id,day 9,z", by=misuse)
    load_delta("id,day 3,b 4,c", "--mode", "append", "--verify")
    assert delta.ids() == [1, 2, 3, 4]
    load_delta("id,day 5,b", "--mode", "replace-partitions")
    assert delta.ids() == [1, 4, 5]
    load_delta("id,day 4,d 4,e ,f", "--mode", "replace-keys", "--key", "id")
    assert delta.rows() == [(1, "a"), (4, "d"), (4, "e"), (5, "b"), (None, "f")]
    result = load_delta("id,day 4,g ,h 4,i 6,j", "--mode", "upsert", "--key", "id", "--verify")
    assert delta.rows() == [(1, "a"), (4, "i"), (5, "b"), (6, "j"), (None, "h")]
    assert (result["tables"][0]["rows_superseded"], len(delta.actions(4, "remove"))) == (1, 3)
    assert {tuple(parquet.read_schema(file).names) for file in delta.files()} == {("id",)}
    load_delta("id,day 7,a", "--mode", "replace")
    assert (delta.ids(), delta.version()) == ([7], 5)
    load_delta("id,day", "--mode", "replace", "--allow-empty")
    assert (delta.ids(), headrace("copy", delta, "-").stdout) == ([], "id,day\n")


def test_a_failed_check_leaves_nothing(delta, load_delta):
    load_delta("id,n 1,1 2,2 3,3")
    files = delta.files()
    failure = partial(refusal, status=4)
    assert "a loss of 66%" in load_delta("id,n 1,1", "--mode", "replace", "--check", "shrink=0.5", by=failure)
    assert "has no rows" in load_delta("id,n", "--mode", "replace", by=failure)
    assert "not_null" in load_delta("id,n 1,", "--mode", "append", "--check", "not_null", by=failure)
    assert (delta.version(), delta.files()) == (0, files)


def test_columns_come_and_go(delta, load_delta):
    delta.write(pa.table({"id": [1], "n": [1]}, pa.schema([pa.field("id", pa.int8(), False), ("n", pa.int64())])))
    assert "NULL" in load_delta("id,n ,2", "--mode", "append", by=refusal)
    assert "300" in load_delta("id,n 300,2", "--mode", "append", by=refusal)
    assert "as NOT NULL" in load_delta("n 2", "--mode", "append", by=misuse)
    assert "--add-columns" in load_delta("id,n,m 2,2,x", "--mode", "append", by=misuse)
    adding = ("--mode", "append", "--add-columns")
    assert "timestampNtz" in load_delta("id,n,at 2,2,2024-01-01T10:00:00", *adding, by=misuse)
    load_delta("id,m 2,x", *adding)
    assert "would lose the values" in load_delta("id 3", "--mode", "replace", by=misuse)
    assert "replaces whole rows" in load_delta("id 3", "--mode", "upsert", "--key", "id", by=misuse)
    load_delta("id,n,m,k 2,2,y,5", "--mode", "upsert", "--key", "id", "--add-columns")
    assert delta.rows() == [(1, 1, None, None), (2, 2, "y", 5)]


def test_an_upsert_larger_than_the_sort_s_memory(tmp_path, delta):
    def upsert(ids, value):
        parquet.write_table(pa.table({"id": pa.array(ids), "v": [value] * len(ids)}), tmp_path / "rows.parquet")
        copy(tmp_path / "rows.parquet", delta, "--mode", "upsert", "--key", "id")

    delta.write({"id": pa.array(range(150_000)), "v": [1] * 150_000})
    delta.write({"id": [-1], "v": [1]}, mode="append")
    upsert(range(30_000, 300_000, 2), 2)
    counts = delta.query("SELECT v, count(*) AS n, count(DISTINCT id) AS ids FROM t GROUP BY v ORDER BY v").to_pydict()
    assert counts == {"v": [1, 2], "n": [90_001, 135_000], "ids": [90_001, 135_000]}
    assert [file["path"] for file in delta.actions(2, "remove")] == [delta.actions(0, "add")[0]["path"]]


def test_rows_that_tie_must_be_equal(pg, delta):
    upsert = ("--mode", "upsert", "--key", "id", "--query")
    copy(pg, delta, *upsert, "SELECT * FROM (VALUES (1, 'a'), (1, 'a')) AS t (id, v)")
    message = refusal(pg, delta, *upsert, "SELECT * FROM (VALUES (1, 'b'), (2, 'c'), (2, 'd')) AS t (id, v)")
    assert "differing values (id = 2)" in message
    assert (delta.rows(), len(delta.files())) == ([(1, "a")], 1)


def test_an_increment_upserts_and_deletes(pg, delta):
    job = (pg, delta, "--table", "t", "--cursor", "n", "--deleted-when", "gone=true")
    pg.sql("CREATE TABLE t (id int PRIMARY KEY, n int, gone bool); INSERT INTO t VALUES (1, 1, false), (2, 2, false)")
    copy(*job)
    pg.sql("UPDATE t SET n = 3, gone = true WHERE id = 1; INSERT INTO t VALUES (3, 4, NULL)")
    assert copy(*job)["tables"][0]["rows_deleting"] == 1
    copy(*job)
    assert (delta.rows(), delta.version()) == ([(2, 2, False), (3, 4, None)], 1)
    assert "loaded up to 4" in headrace("state", "show", delta).stdout
    headrace("state", "reset", delta)
    assert "no state" in headrace("state", "show", delta).stdout


def test_the_highest_cursor_wins(pg, delta):
    delta.write({"id": [1, 2], "n": [5, -5], "v": ["newer", "old"]})
    pg.sql(
        "CREATE TABLE t (id int, n int, v text);"
        "INSERT INTO t VALUES (1, 4, 'a'), (2, -3, 'b'), (2, NULL, 'c'), (3, 256, 'd'), (3, 255, 'e'), (3, -1, 'f')"
    )
    copy(pg, delta, "--table", "t", "--cursor", "n", "--key", "id", "--mode", "upsert")
    assert delta.rows("v") == [("b",), ("d",), ("newer",)]


def test_numbers_in_text_are_no_cursor(pg, delta):
    delta.write({"id": [1], "n": ["9"]})
    pg.sql("CREATE TABLE t (id int, n numeric(50)); INSERT INTO t VALUES (1, 10)")
    assert "9 is above 10" in misuse(pg, delta, "--table", "t", "--cursor", "n", "--key", "id", "--mode", "upsert")


def test_only_the_table_s_own_partitions_are_replaced(delta, load_delta, tmp_path):
    load_delta("id,day 1,a 2,a", "--partition-by", "day")
    assert "other partitions (day)" in load_delta(
        "id,day 1,a", "--mode", "replace-partitions", "--partition-by", "id", by=misuse
    )
    assert "is a Delta table" in misuse(tmp_path / "rows.csv", f"{delta.path}/day=a/", "--mode", "replace")
    assert "is a Delta table" in misuse(delta.path / "day=a", tmp_path / "out.csv")
    assert delta.ids() == [1, 2]


@pytest.fixture
def events(pg):
    pg.sql("CREATE TABLE t (id int); INSERT INTO t VALUES (1), (2)")
    return pg


@pytest.mark.parametrize("in_file", [False, True])
def test_an_appending_increment(events, delta, tmp_path, in_file):
    job = (events, delta, "--table", "t", "--cursor", "id", *(["--state", tmp_path / "state"] if in_file else []))
    copy(*job)
    delta.open().optimize.compact()
    events.sql("INSERT INTO t VALUES (3)")
    copy(*job, "--vacuum", "0s")
    copy(*job)
    assert delta.ids() == [1, 2, 3]


def test_a_restore_by_another_program_voids_the_bookmark(events, delta):
    job = (events, delta, "--table", "t", "--cursor", "id")
    copy(*job)
    events.sql("INSERT INTO t VALUES (3)")
    copy(*job)
    delta.open().restore(0)
    assert "start anew" in misuse(*job)
    copy(*job, "--mode", "upsert", "--key", "id")
    assert delta.ids() == [1, 2, 3]


def test_several_tables(events, delta):
    events.sql("CREATE TABLE u AS SELECT 7 AS id")
    assert "put a * in its name" in misuse(events, delta, "--table", "*")
    for _ in range(2):
        copy(events, f"delta:{delta.path.parent}/*", "--table", "*", "--mode", "append")
    assert (delta.ids(), Delta(delta.path.with_name("u")).ids()) == ([1, 1, 2, 2], [7, 7])
    assert len(report("history", f"delta:{delta.path.parent}/*", "--into", "u")["versions"]) == 2


@pytest.fixture
def paused(events, delta):
    """Runs a load of the ids 1 and 2, which waits for `meanwhile` after it has read the table's log."""
    events.sql(
        "CREATE SEQUENCE gate; CREATE FUNCTION wait() RETURNS text LANGUAGE plpgsql AS $$ BEGIN "
        "WHILE NOT (SELECT is_called FROM gate) LOOP PERFORM pg_sleep(0.05); END LOOP; RETURN 'a'; END $$"
    )

    def run(meanwhile, *options, status=0):
        events.sql("ALTER SEQUENCE gate RESTART")
        process = start("copy", events, delta, "--query", "SELECT id::bigint, wait() AS day FROM t", *options)
        wait_until(events.sleepers)
        meanwhile()
        events.sql("SELECT nextval('gate')")
        return finish(process, status).stderr

    return run


@pytest.mark.postgres_only
def test_another_writer_s_rows_stay(paused, delta, load_delta):
    def append(number, day="a"):
        return lambda: delta.write({"id": [number], "day": [day]}, mode="append")

    paused(lambda: load_delta("id,day 3,a", "--partition-by", "day"), "--mode", "append", "--partition-by", "day")
    assert delta.ids() == [1, 2, 3]
    paused(append(2), "--mode", "upsert", "--key", "id")
    assert delta.ids() == [1, 2, 3]
    paused(append(4, "b"), "--mode", "replace-partitions", "--retries", "0")
    assert delta.ids() == [1, 2, 4]
    scoped = ("--mode", "replace-where", "--scope", "id < 3", "--retries", "0")
    paused(append(7), *scoped)
    assert "another writer has added rows" in paused(append(0), *scoped, status=1)
    assert delta.ids() == [0, 1, 2, 4, 7]
    assert "another writer has added rows" in paused(append(5), "--mode", "replace", "--retries", "0", status=1)
    assert delta.ids() == [0, 1, 2, 4, 5, 7]
    assert "another writer has added rows" in paused(append(6), "--mode", "replace")
    assert delta.ids() == [1, 2]


@pytest.mark.postgres_only
def test_what_the_plan_found_must_still_hold(paused, delta):
    assert "has gained rows" in paused(lambda: delta.write({"id": [3], "day": ["a"]}), status=2)
    constrain = partial(delta.open().alter.add_constraint, {"large": "id > 2"})
    assert "CHECK constraint large" in paused(constrain, "--mode", "append", status=2)
    assert (delta.ids(), len(delta.files())) == ([3], 1)


def test_many_writers_at_once(events, delta):
    increment = ("copy", events, delta, "--table", "t", "--cursor", "id")
    headrace(*increment)
    events.sql("INSERT INTO t VALUES (3)")
    runs = [start(*increment) for _ in range(3)]
    runs += [start("copy", events, delta, "--query", f"SELECT {n} AS id", "--mode", "append") for n in range(4, 9)]
    for process in runs:
        finish(process)
    assert delta.ids() == list(range(1, 9))


@pytest.mark.parametrize("mode", ["replace", "upsert", "append"])
def test_killed_at_a_random_moment(pg, tmp_path, mode):
    chance, seconds = random.Random(os.environ.get("HEADRACE_FAULT_SEED", "1") + mode), 0.0
    for attempt in range(1 + 2 * int(os.environ.get("HEADRACE_FAULT_ROUNDS", "1"))):
        table = Delta(tmp_path / str(attempt))
        job = (pg, table, "--table", "t", "--mode", mode, *([] if mode == "replace" else ["--cursor", "id"]))
        pg.sql("DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, day int); INSERT INTO t VALUES (0, 0)")
        copy(*job, "--partition-by", "day")
        pg.sql("INSERT INTO t SELECT n, n % 5 FROM generate_series(1, 5000) AS n")
        if attempt:
            process = start("copy", *job)
            time.sleep(chance.uniform(0, seconds))
            process.kill()
            process.communicate()
            assert table.ids() in ([0], list(range(5001)))
        began = time.monotonic()
        copy(*job)
        seconds = seconds or time.monotonic() - began
        assert table.ids() == list(range(5001))


def test_in_a_bucket(bucket, events):
    table = Delta(bucket.url("lake/t"), bucket.server)
    job = (events, table, "--query", "SELECT id, 'a b%' || id % 2 AS day FROM t", "--cursor", "id", "--key", "id")
    copy(*job, "--partition-by", "day", "--verify")
    table.open().alter.set_table_properties({"delta.checkpointInterval": "2"})
    table.write({"id": pa.array([3], pa.int32()), "day": ["old"]}, mode="append")
    events.sql("INSERT INTO t VALUES (3)")
    copy(*job, "--vacuum", "0s")
    appends = [("copy", events, table, "--query", f"SELECT {n} AS id, 'c' AS day", "--mode", "append") for n in (4, 5)]
    for process in [start(*each) for each in appends]:
        finish(process)
    assert table.rows() == [(1, "a b%1"), (2, "a b%0"), (3, "a b%1"), (4, "c"), (5, "c")]
    assert sorted(headrace("copy", table, "-", "--columns", "id").stdout.split()) == [*"12345", "id"]
    assert len(report("history", table)["versions"]) == 6
    assert f"lake/t/_delta_log/{4:020}.checkpoint.parquet" in bucket.objects()
    assert not [name for name in bucket.objects() if "day=old" in name] + bucket.uploads()
