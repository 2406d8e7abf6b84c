"""upsert, replace-keys and replace-where in ClickHouse, beside other writers, merges and readers."""

import contextlib
import itertools
import re
import threading
from pathlib import Path

import pytest
from relay import Relay
from support import copy, refusal, wait_until
from test_clickhouse_publish import KEYS, content, counts, job, kill_at, make_target, next_run, numbers

MODES = {
    "upsert": ("--mode", "upsert", "--key", "id"),
    "replace-keys": KEYS,
    "replace-where": ("--mode", "replace-where", "--scope", "id BETWEEN 2 AND 4"),
}
DELETION = re.compile(rb"WHERE _partition_id IN \('")


@contextlib.contextmanager
def before(ch, pattern, *statements, times=1):
    """A relay at which another client runs these statements ahead of each of the first requests that match."""
    turns = itertools.count()

    def interfere(traffic, piece):
        if pattern.search(piece) and next(turns) < times:
            ch.sql(*statements)
        return piece

    with Relay(ch, interfere) as relay:
        yield relay
    assert next(turns)


def test_a_write_before_each_statement_is_kept_and_no_key_is_ever_missing(any_ch):
    ch, written, keys = any_ch, [], set()
    make_target(ch, "MergeTree ORDER BY id", old=9)
    lock = threading.Lock()

    def interfere(traffic, piece):
        if b"`t`" in piece:
            with lock:
                written.append(ch.sql(f"INSERT INTO t VALUES ({100 + len(written)}, 'writer')"))
                ch.sql("OPTIMIZE TABLE t FINAL")
                keys.add(ch.sql("SELECT uniqExact(id) FROM t WHERE id < 9"))
        return piece

    with Relay(ch, interfere) as relay:
        copy(*job(ch, numbers(2, 3), *MODES["upsert"], target=relay))
    assert (counts(ch), keys, ch.tables()) == ({"old": 6, "new": 3, "writer": len(written)}, {"9"}, ["t"])


@pytest.mark.parametrize(
    ("engine", "scope"),
    [
        ("MergeTree ORDER BY ()", "v != 'writer'"),
        ("ReplacingMergeTree PARTITION BY id % 2 ORDER BY id", "id < 50"),
        ("SummingMergeTree ORDER BY id", "id < 50"),
    ],
)
def test_beside_a_steady_writer(ch, engine, scope):
    make_target(ch, engine, old=50, more=", n Int64 DEFAULT 1")
    written, done = [], threading.Event()

    def write():
        while not done.is_set():
            written.append(ch.sql(f"INSERT INTO t (id, v) VALUES ({100 + len(written)}, 'writer')"))

    writer = threading.Thread(target=write)
    writer.start()
    try:
        for mode in MODES["upsert"], ("--mode", "replace-where", "--scope", scope):
            copy(*job(ch, numbers(0, 50, mode[1]), *mode))
            assert ch.sql("SELECT v, count(), sum(n) FROM t WHERE id < 50 GROUP BY v") == f"{mode[1]}\t50\t50"
    finally:
        done.set()
        writer.join()
    assert counts(ch)["writer"] == len(written)


def test_merges_that_mix_the_rows_at_every_chance_are_paused(ch):
    make_target(ch, "SummingMergeTree ORDER BY id", more=", n Int64 DEFAULT 1")
    is_stopped = []

    def merge(traffic, piece):
        is_stopped.extend([True] * (b"STOP MERGES" in piece))
        if DELETION.search(piece) and not is_stopped:
            ch.sql("OPTIMIZE TABLE t FINAL")
        return piece

    with Relay(ch, merge) as relay:
        copy(*job(ch, numbers(2, 1), *KEYS, target=relay))
    ch.sql("OPTIMIZE TABLE t FINAL")
    assert (is_stopped, content(ch), ch.sql("SELECT sum(n) FROM t")) == ([True], "0o 1o 2n 3o", "4")


def test_beside_a_writer_that_keeps_to_the_scope(ch):
    make_target(ch, "MergeTree ORDER BY ()")
    statements = ("INSERT INTO t VALUES (3, 'writer')", "OPTIMIZE TABLE t FINAL")
    with before(ch, DELETION, *statements, times=99) as relay:
        copy(*job(ch, numbers(2, 2), *MODES["replace-where"], target=relay))
    assert content(ch).replace(" 3w", "") == "0o 1o 2n 3n"


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("ALTER TABLE t UPDATE v = 'writer' WHERE id = 1 SETTINGS mutations_sync = 2", "0o 1w 2o 3n"),
        ("ALTER TABLE t UPDATE n = 5 WHERE 1 SETTINGS mutations_sync = 2", "0o 1o 2o 3n"),
        ("DELETE FROM t WHERE id = 1", "0o 2o 3n"),
        ("ALTER TABLE t DROP PARTITION 0", "1o 3n"),
    ],
)
def test_another_clients_updates_and_deletes_are_kept(ch, statement, expected):
    make_target(ch, "MergeTree PARTITION BY id % 2 ORDER BY id", more=", n Int32 DEFAULT 0")
    with before(ch, DELETION, statement, "OPTIMIZE TABLE t FINAL") as relay:
        copy(*job(ch, numbers(3, 1), *KEYS, target=relay))
    assert content(ch) == expected


@pytest.mark.parametrize(
    ("engine", "old", "new"),
    [
        ("MergeTree", "5, 5, 5, 6", "5, 5"),
        ("MergeTree", "5", "5, 5, 6"),
        ("ReplacingMergeTree", "5, 6", "5"),
        ("ReplacingMergeTree(n)", "9", "5"),
        ("SummingMergeTree", "3, 4", "5"),
        ("SummingMergeTree", "-5", "5"),
        ("CollapsingMergeTree(n)", "1, -1, -1", "1"),
    ],
)
def test_a_merge_mixes_the_new_rows_with_the_old(ch, engine, old, new):
    ch.sql(
        f"CREATE TABLE t (id Int32, n Int8) ENGINE = {engine} ORDER BY id",
        "INSERT INTO t SELECT number + 2, 1 FROM numbers(9)",
    )
    ch.sql(f"INSERT INTO t SETTINGS optimize_on_insert = 0 SELECT 1, arrayJoin([{old}])")
    with before(
        ch,
        DELETION,
        "OPTIMIZE TABLE t FINAL",
    ) as relay:
        copy(*job(ch, f"SELECT 1 AS id, arrayJoin([{new}]) AS n", *KEYS, target=relay))
    assert (
        ch.sql("SELECT n FROM t WHERE id = 1 ORDER BY n").split(),
        ch.sql("SELECT count() FROM t WHERE id > 1"),
    ) == (
        new.split(", "),
        "9",
    )


@pytest.mark.parametrize("merges", [0, 1])
def test_old_rows_whose_values_differ_at_each_reading(ch, merges):
    make_target(ch, "MergeTree ORDER BY id", old=9)
    ch.sql("ALTER TABLE t ADD COLUMN chance UInt64 DEFAULT rand64(), ADD COLUMN doc JSON")
    with before(ch, DELETION, "OPTIMIZE TABLE t FINAL", times=merges) as relay:
        copy(*job(ch, numbers(2, 1), *KEYS, "--columns=id,v", target=relay))
    assert counts(ch) == {"old": 8, "new": 1}


def test_a_row_that_another_client_moves_out_of_the_scope_stays(ch):
    make_target(ch, "ReplacingMergeTree ORDER BY id")
    with before(ch, re.compile(rb"max\(max_block_number\) FROM"), "INSERT INTO t VALUES (1, 'writer')") as relay:
        copy(*job(ch, numbers(0, 1, "other"), "--mode=replace-where", "--scope=v LIKE 'o%'", target=relay))
    assert content(ch) == "0o 1w"


def test_a_scope_is_judged_once(ch):
    make_target(ch, "MergeTree ORDER BY ()")
    scope = "id = 9 OR id = (SELECT min(id) FROM t)"
    with before(ch, DELETION, "ALTER TABLE t UPDATE v = 'writer' WHERE id = 0", "OPTIMIZE TABLE t FINAL") as relay:
        copy(*job(ch, numbers(9, 1), "--mode", "replace-where", "--scope", scope, target=relay))
    assert content(ch) == "1o 2o 3o 9n"


def test_null_keys_projections_some_columns_new_columns_and_deletes(any_ch):
    ch = any_ch
    ch.sql(
        """CREATE TABLE t (id Nullable(Int32), part Int32, note String, PROJECTION p (SELECT part, count() GROUP BY part))
           ENGINE = MergeTree PARTITION BY part ORDER BY id SETTINGS allow_nullable_key = 1""",
        "INSERT INTO t SELECT nullIf(number, 1), 0, 'kept' FROM numbers(9)",
    )
    query = "SELECT nullIf(toInt32(number), 1) AS id, 1 AS part, 'x' AS more, number = 2 AS gone FROM numbers(1, 3)"
    copy(*job(ch, query, *MODES["upsert"], "--add-columns", "--deleted-when", "gone=1", "--columns", "*"))
    assert ch.sql("SELECT part, count() FROM t GROUP BY part ORDER BY part") == "0\t6\n1\t2"
    assert ch.rows("SELECT id, note, more FROM t WHERE part = 1 ORDER BY id") == [
        ["3", "kept", "x"],
        [r"\N", "kept", "x"],
    ]


def data_files(ch):
    (folder,) = ch.sql(
        "SELECT arrayJoin(data_paths) FROM system.tables WHERE database = currentDatabase() AND name = 't'"
    ).split()
    files = (path.stat() for path in Path(folder).rglob("*") if path.is_file())
    return {(file.st_ino, file.st_mtime_ns): file.st_size for file in files}


@pytest.mark.parametrize("value", ["hex(sipHash128(number))", "toUInt32(sipHash64(number))"], ids=["wide", "narrow"])
def test_bytes_written_follow_the_change(ch, value):
    copy(*job(ch, f"SELECT toUInt32(number) AS id, {value} AS v FROM numbers(1000000)", *MODES["upsert"]))
    ch.sql("OPTIMIZE TABLE t FINAL")
    earlier = data_files(ch)
    copy(*job(ch, f"SELECT 7 AS id, {value} AS v FROM numbers(1)", *MODES["upsert"]))
    assert sum(size for file, size in data_files(ch).items() if file not in earlier) < 200_000
    assert ch.sql("SELECT count(), uniqExact(id), uniqExactIf(v, id IN (0, 7)) FROM t") == "1000000\t1000000\t1"


@pytest.mark.parametrize("mode", MODES)
def test_rows_that_are_as_they_should_be_are_not_touched(ch, mode):
    make_target(ch, "MergeTree ORDER BY id", old=9)
    earlier = data_files(ch)
    copy(*job(ch, numbers(2, 3, "old"), *MODES[mode]))
    assert data_files(ch) == earlier


@pytest.mark.parametrize(("engine", "merges"), [("MergeTree", False), ("MergeTree", True), ("SummingMergeTree", True)])
@pytest.mark.parametrize(
    "statement",
    [b'"has_added":true', b"WHERE _partition_id IN ('", b"'t', now64(6), '')"],
    ids=["added", "noted", "deleted"],
)
def test_the_next_run_finishes_it(ch, engine, merges, statement):
    make_target(ch, f"{engine} ORDER BY id", old=9, more=", n Int64 DEFAULT 1")
    kill_at(ch, statement, 1, numbers(2, 3), *KEYS)
    ch.sql("INSERT INTO t (id, v) VALUES (20, 'writer')", *["OPTIMIZE TABLE t FINAL"] * merges)
    copy(ch, ch, "--query", numbers(0, 1), "--into", "other")
    assert "finished the interrupted" in next_run(ch)
    assert content(ch) == "0o 1o 2n 3n 4n 5o 6o 7o 8o 20w"
    assert (ch.sql("SELECT sum(n) FROM t"), ch.tables()) == ("10", ["other", "t"])


@pytest.mark.parametrize("merges", [False, True])
def test_finishing_keeps_a_later_row_of_the_same_key(ch, merges):
    make_target(ch, "MergeTree ORDER BY id", old=9)
    kill_at(ch, b"WHERE _partition_id IN ('", 1, numbers(0, 1), *KEYS)
    ch.sql("INSERT INTO t VALUES (0, 'writer')", *["OPTIMIZE TABLE t FINAL"] * merges)
    next_run(ch)
    assert counts(ch) == {"old": 8, "new": 1, "writer": 1}


def test_while_merges_are_stopped_nothing_changes(ch):
    make_target(ch, "MergeTree ORDER BY id", old=9)
    ch.sql("SYSTEM STOP MERGES t")
    message = refusal(*job(ch, numbers(2, 1), *KEYS, "--timeout", "2s"), status=1)
    assert "merges are stopped" in message
    assert (counts(ch), ch.tables()) == ({"old": 9}, ["t"])


def test_a_mutation_that_a_stop_of_merges_has_cancelled_has_not_failed(ch):
    make_target(ch, "MergeTree ORDER BY id", old=9)
    ours = "database = currentDatabase() AND table = 't'"
    ch.sql("ALTER TABLE t UPDATE v = v WHERE NOT ignore(sleepEachRow(0.1), id) SETTINGS mutations_sync = 0")
    wait_until(lambda: ch.sql(f"SELECT count() FROM system.merges WHERE {ours}") != "0", pause=0.01)
    ch.sql("SYSTEM STOP MERGES t")
    wait_until(lambda: "ABORTED" in ch.sql(f"SELECT latest_fail_reason FROM system.mutations WHERE {ours}"))
    ch.sql("SYSTEM START MERGES t")
    copy(*job(ch, numbers(2, 1), *KEYS))
    assert counts(ch) == {"new": 1, "old": 8}


@pytest.mark.parametrize(
    ("engine", "mode"),
    [
        ("ReplacingMergeTree", "upsert --key=id"),
        ("ReplacingMergeTree", "replace-keys --key=id"),
        ("SummingMergeTree", "replace-keys --key=id"),
        ("SummingMergeTree", "replace-where --scope=id>8"),
    ],
)
def test_a_sorting_key_that_would_merge_other_keys(ch, engine, mode):
    make_target(ch, f"{engine} ORDER BY v", old=0)
    ch.sql("INSERT INTO t VALUES (1, 'old')")
    assert "would be merged" in refusal(*job(ch, numbers(9, 1, "old"), "--mode", *mode.split()), status=2)
    copy(*job(ch, numbers(9, 1), "--mode", *mode.split()))
    assert content(ch) == "1o 9n"


@pytest.mark.parametrize("views", [(), ("--leave-views",), ("--feed-views",)])
def test_replicas(full_ch, views):
    ch = full_ch
    for name in "t", "replica":
        engine = f"ReplicatedMergeTree('/{ch.name}/t', '{name}') PARTITION BY id % 2 ORDER BY id"
        ch.sql(f"CREATE TABLE {name} (id Int32, v String) ENGINE = {engine}")
    ch.sql(f"INSERT INTO replica {numbers(0, 40000, 'old')}")
    if views:
        ch.sql("CREATE TABLE seen AS t ENGINE = Memory", "CREATE MATERIALIZED VIEW feed TO seen AS SELECT * FROM t")
    ch.sql("SYSTEM SYNC REPLICA t")
    # The third brings the very part that the first did.
    for count, v in (1, "a"), (1, "b"), (1, "a"), (16000, "new"):
        copy(*job(ch, numbers(5, count, v), *KEYS, *views))
        assert counts(ch) == counts(ch, "replica") == {"old": 40000 - count, v: count}
    if views:
        assert counts(ch, "seen") == ({"a": 2, "b": 1, "new": 16000} if "--feed-views" in views else {})


def test_a_sorting_key_that_depends_on_the_sessions_time_zone(any_ch):
    ch = any_ch
    key, more = "ORDER BY (toHour(toDateTime(at)), id)", ", at Int64 DEFAULT 1704070800"
    zoned = job(ch, numbers(2, 1), *MODES["upsert"], target=f"{ch.url}?session_timezone=America/New_York")
    make_target(ch, f"MergeTree {key}", more=more)
    copy(*zoned)
    assert content(ch) == "0o 1o 2n 3o"

    ch.sql("DROP TABLE t")
    make_target(ch, f"ReplacingMergeTree {key}", more=more)
    advice = refusal(*zoned, status=2)
    assert content(ch) == "0o 1o 2o 3o"
    copy(*job(ch, numbers(2, 1), *MODES["upsert"], target=ch.url + "?" + re.search(r"session_timezone=\S+", advice)[0]))
    assert content(ch) == "0o 1o 2n 3o"


@pytest.mark.parametrize(
    ("declared", "old", "new", "shown", "expected"),
    [
        ("Dynamic", "toInt64(1)", "toFloat64(1)", "dynamicType(v)", "Float64"),
        ("Variant(Float64, String)", "inf", "-inf", "v", "-inf"),
        ("JSON", """'{"a":1}'""", """'{"a":"1"}'""", "dynamicType(v.a)", "String"),
    ],
)
def test_a_change_that_does_not_show_in_json_text(ch, declared, old, new, shown, expected):
    ch.sql(
        f"CREATE TABLE t ENGINE = MergeTree ORDER BY id AS SELECT 1 AS id, CAST({old} AS {declared}) AS v",
    )
    query = f"SELECT 1 AS id, CAST({new} AS {declared}) AS v"
    copy(*job(ch, query, *KEYS, target=f"{ch.url}?output_format_json_quote_64bit_integers=1"))
    assert ch.sql(f"SELECT {shown} FROM t") == expected


def test_a_deletion_that_misses_its_rows_fails_the_run(ch):
    make_target(ch, "MergeTree ORDER BY id", more=""", j JSON DEFAULT '{"a":1}'""")
    scope = ("--mode", "replace-where", "--scope", "id = 2 AND j.a = 1")
    query = f"""SELECT *, '{{"a":1}}'::JSON AS j FROM ({numbers(2, 1)})"""
    quoting = f"{ch.url}?output_format_json_quote_64bit_integers=1"
    assert "passed over old rows" in refusal(*job(ch, query, *scope, target=quoting), status=1)
    copy(*job(ch, query, *scope))
    assert content(ch) == "0o 1o 2n 3o"


@pytest.mark.parametrize("setting", ["aggregate_functions_null_for_empty", "empty_result_for_aggregation_by_empty_set"])
def test_settings_that_change_the_aggregates_of_no_rows(ch, setting):
    if "null" in setting and ch.sql("SELECT version() < '26'") == "1":
        pytest.skip("under that setting, an older server refuses groupArray")
    make_target(ch, "MergeTree ORDER BY id")
    ch.sql(f"CREATE TABLE s ENGINE = MergeTree ORDER BY id AS {numbers(2, 1)}")
    url = f"{ch.url}?{setting}=1"
    copy(url, url, "--table", "s", "--into", "t", *KEYS)
    assert content(ch) == "0o 1o 2n 3o"


@pytest.mark.parametrize("name", ["_part", "_partition_id"])
def test_a_column_that_hides_a_virtual_one_is_refused(ch, name):
    make_target(ch, "MergeTree ORDER BY id", more=f", {name} String DEFAULT ''")
    assert f"virtual column {name}," in refusal(*job(ch, numbers(2, 1), *KEYS), status=2)
    assert content(ch) == "0o 1o 2o 3o"


def test_so_many_keys_that_they_are_compared_in_passes_are_all_replaced(ch):
    make_target(ch, "MergeTree ORDER BY id", old=20)
    copy(*job(ch, numbers(4, 1_000_000), *MODES["upsert"]))
    assert counts(ch) == {"old": 4, "new": 1_000_000}
