"""Delta tables: their types, their log and their features, against the makers' package in both directions."""

import datetime as dt
import json
import os
from decimal import Decimal
from functools import partial

import pyarrow as pa
import pytest
from deltas import Delta
from files import records, save
from pyarrow import parquet
from support import copy, headrace, refusal, report

misuse = partial(refusal, status=2)
MOMENT = dt.datetime(2024, 5, 1, 12, 0, 0, 123456)
INSTANT = MOMENT.replace(tzinfo=dt.UTC)
SCALARS = {
    "id": pa.array([1, 2, 3]),
    "tiny": pa.array([-128, 127, None], pa.int8()),
    "small": pa.array([-7, 300, None], pa.int16()),
    "ok": pa.array([False, True, None]),
    "single": pa.array([-0.1, 0.7, None], pa.float32()),
    "ratio": pa.array([-1e300, 0.1, None]),
    "price": pa.array([Decimal("-1.50"), Decimal("2.25"), None], pa.decimal128(9, 2)),
    "wide": pa.array([Decimal("-12345678901234567890.123456789"), Decimal("98765432109876543210.987654321"), None]),
    "note": pa.array(['"quoted\\', "x/../y=%41 é+", None]),
    "day": pa.array([dt.date(1969, 12, 31), dt.date(9999, 12, 31), None]),
    "instant": pa.array([INSTANT.replace(year=1960), INSTANT, None]),
    "moment": pa.array([MOMENT.replace(microsecond=0), MOMENT, None]),
}
NESTED = {
    "data": pa.array([b"\x00\xff", b"", None]),
    "tags": pa.array([["a", None], [], None]),
    "pairs": pa.array([[("k", 1), ("n", None)], [], None], pa.map_(pa.string(), pa.int64())),
    "point": pa.array([{"x": 1, "ys": [1.5]}, {"x": None, "ys": None}, None]),
}


def read(source, tmp_path, *options):
    copy(source, tmp_path / "out.parquet", "--mode", "replace", "--allow-empty", *options)
    return parquet.read_table(tmp_path / "out.parquet").sort_by("id").to_pylist()


@pytest.fixture
def sample(tmp_path):
    parquet.write_table(pa.table(SCALARS | NESTED), tmp_path / "sample.parquet")
    return tmp_path / "sample.parquet"


PARTITIONS = [[], ["tiny", "ok", "note", "day", "instant", "moment"]]


@pytest.mark.parametrize("partitions", PARTITIONS)
def test_they_read_what_we_write(sample, delta, partitions):
    copy(sample, delta, "--verify", *(["--partition-by", ",".join(partitions)] if partitions else []))
    assert delta.query("SELECT * FROM t ORDER BY id").to_pylist() == pa.table(SCALARS | NESTED).to_pylist()
    delta.write(SCALARS | NESTED, mode="append")
    assert delta.ids() == [1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize("partitions", PARTITIONS)
def test_we_read_and_change_what_they_write(sample, delta, tmp_path, partitions):
    delta.write(SCALARS | NESTED, partition_by=partitions)
    expected = pa.table(SCALARS | NESTED).to_pylist()
    assert read(delta, tmp_path) == expected
    assert read(delta, tmp_path, "--columns", "id,day") == [{"id": row["id"], "day": row["day"]} for row in expected]
    copy(sample, delta, "--mode", "replace-partitions" if partitions else "replace")
    copy(sample, delta, "--mode", "upsert", "--key", "id")
    assert delta.query("SELECT * FROM t ORDER BY id").to_pylist() == expected


def test_types_that_delta_lacks_keep_their_values(pg, ch, delta):
    pg.sql(
        "CREATE TABLE t AS SELECT '10:00:00.5'::time AS t, '00000000-0000-0000-0000-00000000000a'::uuid AS u,"
        """'1 mon 2 days'::interval AS i, '{"a": 1}'::jsonb AS j, 1e60::numeric AS n"""
    )
    copy(pg, delta, "--table", "t")
    (row,) = delta.rows()
    assert row[:4] == ("10:00:00.5", "00000000-0000-0000-0000-00000000000a", "1 mon 2 days", '{"a": 1}')
    assert Decimal(row[4]) == 10**60
    other = Delta(delta.path.with_name("u"))
    copy(ch, other, "--query", "SELECT toUInt8(255) a, toUInt64(18446744073709551615) b, (1, 'x') c")
    assert other.query("SELECT * FROM t").to_pylist() == [{"a": 255, "b": 2**64 - 1, "c": {"1": 1, "2": "x"}}]
    nanoseconds = "SELECT toDateTime64('2024-01-01 00:00:00.123456789', 9) AS t"
    assert "--round" in refusal(ch, f"{delta.url}2", "--query", nanoseconds)


def test_statistics_let_readers_find_every_value(sample, delta):
    copy(sample, delta)
    stats = json.loads(delta.actions(0, "add")[0]["stats"], parse_float=Decimal)
    assert (stats["numRecords"], stats["nullCount"]["id"], stats["nullCount"]["note"]) == (3, 0, 1)
    assert set(stats["minValues"]) == set(stats["maxValues"]) == set(SCALARS)
    assert (stats["minValues"]["wide"], stats["maxValues"]["price"]) == (SCALARS["wide"][0].as_py(), Decimal("2.25"))
    assert stats["minValues"]["instant"] == "1960-05-01T12:00:00.123Z"
    assert stats["maxValues"]["moment"] == "2024-05-01T12:00:00.124"
    for name, values in SCALARS.items():
        for row in (0, 1):
            text, kind = str(values[row].as_py()).replace("+00:00", "Z"), f"arrow_typeof({name})"
            kind = delta.query(f"SELECT {kind} FROM t LIMIT 1")[0][0].as_py()
            found = delta.query(f"SELECT id FROM t WHERE {name} = arrow_cast('{text}', '{kind}')")
            assert found["id"].to_pylist() == [row + 1], name


def test_statistics_span_the_row_groups_and_leave_out_what_has_no_bound(tmp_path, delta):
    count = 600_000
    columns = {"id": pa.array(range(count)), "ratio": pa.array([1.0] * (count - 1) + [float("nan")])}
    parquet.write_table(pa.table(columns | {"long": ["a"] * (count - 1) + ["z" * 200]}), tmp_path / "many.parquet")
    copy(tmp_path / "many.parquet", delta, "--jobs", "1")
    (add,) = delta.actions(0, "add")
    stats = json.loads(add["stats"])
    assert parquet.ParquetFile(delta.path / add["path"]).num_row_groups > 1
    assert (stats["minValues"], stats["maxValues"]) == ({"id": 0}, {"id": count - 1})
    assert delta.query("SELECT id FROM t WHERE long > 'b' AND isnan(ratio)")["id"].to_pylist() == [count - 1]


def test_older_files_are_read_as_the_schema_is_now(delta, tmp_path):
    delta.write({"id": [1], "point": [{"y": 2}], "at": [INSTANT]})
    (add,) = delta.actions(0, "add")
    old = pa.table({"point": [{"y": 2}], "ID": [1], "at": [INSTANT]})
    parquet.write_table(old, delta.path / "spark.parquet", use_deprecated_int96_timestamps=True)
    spark = {**add, "path": "spark.parquet", "size": (delta.path / "spark.parquet").stat().st_size}
    delta.commit(1, {"remove": {"path": add["path"], "dataChange": True}}, {"add": spark})
    delta.write({"id": [2], "point": [{"x": "a", "y": 3}], "more": [True]}, mode="append", schema_mode="merge")
    assert read(delta, tmp_path) == [
        {"id": 1, "point": {"x": None, "y": 2}, "at": INSTANT, "more": None},
        {"id": 2, "point": {"x": "a", "y": 3}, "at": None, "more": True},
    ]


def test_each_load_is_a_version_until_it_is_vacuumed(delta, load_delta, tmp_path):
    load_delta("id 1 2")
    load_delta("id 3", "--mode", "append")
    delta.open().delete("id = 1")
    load_delta("id 4", "--mode", "replace", "--vacuum", "1h")
    versions = report("history", delta)["versions"][::-1]
    assert [(each["version"], each["operation"]) for each in versions] == list(
        enumerate(["WRITE (Append)", "WRITE (Append)", "DELETE", "WRITE (Overwrite)"])
    )
    assert [each["rows"] for each in versions if each["writer"].startswith("headrace")] == [2, 1, 1]
    assert "WRITE (Overwrite)" in headrace("history", delta, "--last", "1").stdout
    for version, ids in enumerate([[1, 2], [1, 2, 3], [2, 3], [4]]):
        assert [row["id"] for row in read(delta, tmp_path, "--as-of", version)] == ids == delta.ids(version)
    assert "its newest is 3" in misuse(delta, "-", "--as-of", "4")
    assert "--vacuum is for" in misuse(delta, "-", "--vacuum", "1d")
    assert "--as-of is for" in misuse(tmp_path / "rows.csv", "-", "--as-of", "0")

    names = ["old.parquet", ".headrace-part-20200101T000000-0.parquet.headrace", "notes.txt", "young.parquet"]
    for name in names:
        (delta.path / name).write_text("stray")
        if name != "young.parquet":
            os.utime(delta.path / name, (0, 0))
    load_delta("id 5", "--mode", "append", "--vacuum", "0s")
    assert [name for name in names if (delta.path / name).exists()] == ["notes.txt", "young.parquet"]
    assert delta.files() == {*delta.open().file_uris(), str(delta.path / "young.parquet")}
    assert delta.ids() == [4, 5]
    assert "a vacuum may have deleted" in refusal(delta, tmp_path / "old.csv", "--as-of", "0")


def test_checkpoints_stand_for_the_commits_before_them(delta, load_delta, tmp_path):
    load_delta("id,day 0,a", "--partition-by", "day", "--run-id", "first")
    for number in range(1, 11):
        load_delta(f"id,day {number}, {number + 100},b", "--mode", "replace-partitions")
    for number in range(10):
        delta.commit_path(number).unlink()
    assert json.loads((delta.path / "_delta_log/_last_checkpoint").read_text())["version"] == 10
    assert delta.rows("id, day") == [(0, "a"), (10, None), (110, "b")]
    assert len(delta.open().vacuum(0, enforce_retention_duration=False)) == 18
    assert "cleaned from its log" in misuse(delta, "-", "--as-of", "9")

    delta.write({"id": [11], "day": ["c"]}, mode="append")
    delta.open().create_checkpoint()
    for path in (delta.path / "_delta_log").glob("*10.*"):
        path.unlink()
    whole = delta.path / "_delta_log" / f"{11:020}.checkpoint.parquet"
    actions = parquet.read_table(whole)
    for form in ("whole", "in parts"):
        assert [row["id"] for row in read(delta, tmp_path)] == [0, 10, 11, 110], form
        for part, rows in enumerate([actions.slice(0, 3), actions.slice(3)]):
            parquet.write_table(rows, whole.with_name(f"{11:020}.checkpoint.{part + 1:010}.{2:010}.parquet"))
        whole.unlink(missing_ok=True)
    load_delta("id,day 0,a", "--mode", "append", "--run-id", "first")
    assert not delta.commit_path(12).exists()


def with_features(delta, reader=(), writer=(), properties=None, column=None):
    delta.write({"id": [1]})
    (metadata,) = delta.actions(0, "metaData")
    schema = json.loads(metadata["schemaString"])
    schema["fields"][0].update(column or {})
    features = {"readerFeatures": list(reader), "writerFeatures": [*reader, *writer]}
    delta.commit(
        1,
        {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}},
        {"metaData": {**metadata, "schemaString": json.dumps(schema), "configuration": properties or {}}},
    )


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"reader": ["v2Checkpoint"]}, "table feature v2Checkpoint"),
        ({"reader": ["columnMapping"], "properties": {"delta.columnMapping.mode": "name"}}, "column mapping"),
        ({"reader": ["variantType"], "column": {"type": "variant"}}, "the type variant"),
    ],
)
def test_features_that_we_cannot_read(delta, load_delta, table, message):
    with_features(delta, **table)
    assert message in misuse(delta, "-")
    assert message in load_delta("id 2", "--mode", "append", by=misuse)


@pytest.mark.parametrize(
    ("table", "mode", "message"),
    [
        ({"reader": ["typeWidening"], "column": {"type": "decimal(25,0)"}}, "append", "table feature typeWidening"),
        ({"writer": ["rowTracking"]}, "append", "table feature rowTracking"),
        ({"writer": ["inCommitTimestamp"]}, "append", "table feature inCommitTimestamp"),
        ({"properties": {"delta.constraints.positive": "id > 0"}}, "append", "CHECK constraint positive"),
        ({"column": {"metadata": {"delta.invariants": "{}"}}}, "append", 'an invariant for column "id"'),
        ({"column": {"metadata": {"delta.generationExpression": "1"}}}, "append", "generated values"),
        ({"column": {"metadata": {"delta.identity.start": 1}}}, "append", "an identity"),
        ({"properties": {"delta.appendOnly": "true"}}, "replace", "append-only"),
        ({"properties": {"delta.enableChangeDataFeed": "true"}}, "upsert", "change data feed"),
    ],
)
def test_features_that_we_cannot_write(delta, load_delta, table, mode, message):
    with_features(delta, **table)
    assert headrace("copy", delta, "-").stdout == "id\n1\n"
    assert message in load_delta("id 2", "--mode", mode, *(["--key", "id"] if mode == "upsert" else []), by=misuse)
    if mode != "append":
        load_delta("id 2", "--mode", "append")


def test_deletion_vectors_are_refused_while_a_file_has_one(delta):
    with_features(delta, reader=["deletionVectors"])
    (add,) = delta.actions(0, "add")
    marked = {**add, "deletionVector": {"storageType": "u", "pathOrInlineDv": "ab", "offset": 1, "cardinality": 1}}
    delta.commit(2, {"add": marked}, {"remove": add})
    assert "deletion vectors" in misuse(delta, "-")
    assert headrace("copy", delta, "-", "--as-of", "1").stdout == "id\n1\n"


@pytest.mark.parametrize("path", ["../other.parquet", "%2E%2E/other.parquet", "/tmp/other.parquet", "file:/other"])
def test_a_file_outside_the_folder_is_refused(delta, path):
    delta.write({"id": [1]})
    delta.commit(1, {"add": {**delta.actions(0, "add")[0], "path": path}})
    assert "outside its own folder" in misuse(delta, "-")


def test_a_damaged_log_is_refused(delta):
    delta.write({"id": [1]})
    delta.commit(2)
    assert "lacks the commit 1" in refusal(delta, "-")
    delta.commit_path(1).write_text('{"add":{"path":')
    assert "no JSON object" in refusal(delta, "-")


def test_misuse(delta, load_delta, tmp_path):
    assert "there is no Delta table" in misuse(delta, "-")
    assert all("must name a table's folder" in misuse(address, "-") for address in ("delta:", "delta://t"))
    assert "for one name" in load_delta("id,ID 1,2", by=misuse)
    assert "needs partitions" in load_delta("id 1", "--mode", "replace-partitions", by=misuse)
    assert "runs no SQL" in load_delta("id 1", "--mode", "replace-where", "--scope", "id % 2 = 1", by=misuse)
    assert "empty text" in load_delta('id,day 1,""', "--partition-by", "day", by=refusal)
    assert not delta.files()
    assert "a folder of its own" in misuse(tmp_path / "rows.csv", f"delta:{tmp_path}")
    load_delta("id 1")
    assert "write delta: before" in misuse(f"{delta.path}/", "-")


def test_a_timestamp_partition_with_no_zone_is_in_that_of_its_writer(delta, tmp_path):
    noon = dt.datetime(2024, 5, 1, 12, tzinfo=dt.timezone.utc)
    delta.write({"id": [1], "at": [noon]}, partition_by=["at"])
    commit = delta.commit_path(0)
    commit.write_text(commit.read_text().replace('"2024-05-01T12:00:00.000000Z"', '"2024-05-01 12:00:00"'))
    assert records(delta, "--timezone", "Asia/Tokyo") == records(delta) == [{"id": 1, "at": "2024-05-01 12:00:00+00"}]

    commit.write_text(commit.read_text().replace("delta-rs", "Apache-Spark"))
    assert "--timezone" in refusal(delta, tmp_path / "out.csv")
    assert records(delta, "--timezone", "UTC")[0]["at"] == "2024-05-01 12:00:00+00"
    assert records(delta, "--timezone", "Asia/Tokyo")[0]["at"] == "2024-05-01 03:00:00+00"
    rows = save(tmp_path / "t.csv", "id,at\n2,2024-05-01T03:00:00Z\n")
    assert "--timezone" in refusal(rows, delta, "--mode", "replace-partitions")
    copy(rows, delta, "--mode", "replace-partitions", "--timezone", "Asia/Tokyo")
    assert delta.ids() == [2]
