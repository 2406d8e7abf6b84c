"""HeadraceIOManager and HeadraceResource, in real Dagster."""

from datetime import UTC, date, datetime, timedelta

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dagsters import columns, dg, giving, key_range, load, run, shown, store
from mysqls import is_mysql

from headrace import DataError, UsageError
from headrace.dagster import HeadraceIOManager, HeadraceResource

DAYS = dg.DailyPartitionsDefinition("2024-03-08", "2024-03-14")
# Its 10 March has 23 hours.
NEW_YORK_DAYS = dg.DailyPartitionsDefinition("2024-03-08", "2024-03-14", timezone="America/New_York")
REGIONS = dg.StaticPartitionsDefinition(["eu", "us"])
BOTH = dg.MultiPartitionsDefinition({"day": DAYS, "region": REGIONS})
ROWS = {"id": [1, 2], "note": ["a\tb\n😀", ""]}


@pytest.fixture(params=["pg", "ch", "lite", "mssql", "my"])
def db(request):
    return request.getfixturevalue(request.param)


def manager(database, **fields):
    return HeadraceIOManager(url=str(database.url), **fields)


def ids(database, table="t"):
    return [int(row[0]) for row in database.rows(f"SELECT id FROM {table} ORDER BY id")]


def loaded_ids(*arguments, **options):
    return sorted(load(*arguments, **options)["id"].to_pylist())


def test_asset_replaces_its_table_and_reaches_the_next(db):
    store(manager(db), pd.DataFrame({"id": [7], "note": ["old"]}))

    @dg.asset
    def doubled(t: pl.DataFrame):
        return t.select(pl.col("id") * 2)

    upstream = giving(pd.DataFrame(ROWS), headrace={"check": ["uniq=id"]})
    result = run([upstream, doubled], manager(db))
    assert (ids(db), ids(db, "doubled"), db.tables()) == ([1, 2], [2, 4], ["doubled", "t"])
    metadata = {name: value.value for name, value in result.asset_materializations_for_node("t")[0].metadata.items()}
    assert (metadata["dagster/row_count"], metadata["rows_written"], metadata["rows_rejected"]) == (2, 2, 0)
    assert list(columns(metadata)) == ["id", "note"]
    assert columns(metadata)["id"] in ("bigint", "Nullable(Int64)", "INTEGER")
    assert metadata["dagster/table_name"].endswith(".t")
    assert [(check["name"], check["result"]) for check in metadata["checks"]] == [("uniq", "passed")]


@pytest.mark.parametrize(
    ("kind", "make"),
    [
        (pd.DataFrame, pd.DataFrame),
        (pl.DataFrame, pl.DataFrame),
        (pl.LazyFrame, pl.LazyFrame),
        (pa.Table, pa.table),
        (pa.RecordBatchReader, lambda rows: pa.table(rows).to_reader()),
    ],
)
def test_each_kind_of_frame_goes_in_and_out(lite, kind, make):
    store(manager(lite), make(ROWS))
    assert lite.rows("SELECT id, hex(note) FROM t") == [["1", ROWS["note"][0].encode().hex().upper()], ["2", ""]]
    frame = load(manager(lite), giving(None), kind)
    assert isinstance(frame, kind)
    assert pa.table(frame.collect() if kind is pl.LazyFrame else frame).to_pydict() == ROWS


def test_input_chooses_columns_and_keeps_large_integers_beside_null(pg):
    store(manager(pg), pa.table({"id": [2**60 + 1, None, 3], "a, b": ["x", "y", "z"], "unread": [1, 2, 3]}))
    metadata = {"columns": ["id", "a, b"], "headrace": {"where": "unread < 3"}}
    frame = load(manager(pg), giving(None), pd.DataFrame, metadata=metadata)
    assert frame.sort_values("a, b").to_dict("list") == {"id": [2**60 + 1, None], "a, b": ["x", "y"]}


@pytest.mark.parametrize("empty", [pd.DataFrame(), pd.DataFrame({"id": [], "day": []})], ids=["bare", "floats"])
def test_empty_frame_clears_its_partition_or_table(db, empty):
    by_day = {"partitions_def": DAYS, "partition_expr": "day"}
    rows = pa.table({"id": [8, 9], "day": [date(2024, 3, 8), date(2024, 3, 9)]})
    store(manager(db), rows)
    assert store(manager(db), empty, "2024-03-08", **by_day)["dagster/partition_row_count"] == 0
    assert ids(db) == [9]
    store(manager(db), empty)
    assert ids(db) == []


def test_empty_frame_creates_a_table_only_if_it_has_columns(lite):
    assert store(manager(lite), pd.DataFrame())["rows_written"] == 0
    store(manager(lite), pl.DataFrame(schema={"id": pl.Int64}), name="typed")
    assert lite.tables() == ["typed"]


def first_and_last(start, hours):
    return [start, start + timedelta(hours=hours, microseconds=-1)]


TIMES = {
    "date": lambda day, start, hours: [day, day],
    "key": lambda day, start, hours: [str(day)] * 2,
    "instant": lambda day, start, hours: first_and_last(start, hours),
    "naive": lambda day, start, hours: first_and_last(start.replace(tzinfo=None), hours),
}


@pytest.mark.parametrize("kind", TIMES)
def test_time_window_replaces_and_reads_only_its_rows(db, kind):
    definition = {"partitions_def": NEW_YORK_DAYS, "partition_expr": "at"}

    def day(number, first_id):
        start = datetime(2024, 3, number, 4 if number > 10 else 5, tzinfo=UTC)
        at = TIMES[kind](date(2024, 3, number), start, 23 if number == 10 else 24)
        return pa.table({"id": [first_id, first_id + 1], "at": at})

    three_days = pa.concat_tables([day(9, 1), day(10, 3), day(11, 5)])
    store(manager(db), three_days, tags=key_range("2024-03-09", "2024-03-11"), **definition)
    metadata = store(manager(db), day(10, 30), "2024-03-10", **definition)
    assert ids(db) == [1, 2, 5, 6, 30, 31]
    assert (metadata["dagster/partition_row_count"], "dagster/row_count" in metadata) == (2, False)
    upstream = giving(None, **definition)
    assert loaded_ids(manager(db), upstream, partitions_def=NEW_YORK_DAYS, partition_key="2024-03-10") == [30, 31]


def test_timezone_option_is_the_zone_of_naive_times(db):
    zoned = manager(db, options={"timezone": "America/New_York"})
    for number, day in enumerate((9, 10, 9)):
        rows = pa.table({"id": [number] * 2, "at": first_and_last(datetime(2024, 3, day), 24)})
        store(zoned, rows, f"2024-03-{day:02}", partitions_def=NEW_YORK_DAYS, partition_expr="at")
    assert ids(db) == [1, 1, 2, 2]


def test_mysql_timestamps_are_instants_and_a_prefix_is_a_database(any_my):
    any_my.sql("CREATE TABLE t (id bigint, at timestamp(6) NULL)")
    zoned = manager(any_my, options={"timezone": "Asia/Tokyo"})
    for number, day in enumerate((9, 10, 9)):
        rows = pa.table({"id": [number] * 2, "at": first_and_last(datetime(2024, 3, day, tzinfo=UTC), 24)})
        store(zoned, rows, f"2024-03-{day:02}", partitions_def=DAYS, partition_expr="at")
    assert ids(any_my) == [1, 1, 2, 2]
    store(zoned, pa.table({"id": [1]}), key_prefix=f"{any_my.name}_new")
    assert ids(any_my, f"{any_my.name}_new.t") == [1]
    any_my.sql(f"DROP DATABASE {any_my.name}_new")


def test_naive_times_are_in_utc_on_a_server_in_another_zone(ch):
    ch.sql("CREATE TABLE t (id Int64, at DateTime64(6, 'America/Los_Angeles')) ENGINE = MergeTree ORDER BY id")
    for number, day in enumerate((9, 10, 9)):
        rows = pa.table({"id": [number] * 2, "at": first_and_last(datetime(2024, 3, day), 24)})
        store(manager(ch), rows, f"2024-03-{day:02}", partitions_def=DAYS, partition_expr="at")
    assert ids(ch) == [1, 1, 2, 2]


def test_sqlite_times_count_in_any_spelling(lite):
    lite.sql("""CREATE TABLE t (id INTEGER, at TIMESTAMPTZ); INSERT INTO t VALUES
        (1, '2024-03-09T01:00:00.5+02:00'), (2, '2024-03-08T23:00:00-02:00'), (3, '2024-03-09'), (4, '2024-03-09T23:59:59Z')""")
    store(manager(lite), pd.DataFrame(), "2024-03-09", partitions_def=DAYS, partition_expr="at")
    assert ids(lite) == [1]


def test_keys_and_names_stay_text(db):
    keys = ["a_c", "abc", "ABC", "x' OR '1'='1", "\\'); DROP TABLE t; --", "{stage} %?"]
    column, table = 'Re"gion\\ ;', 'My."t*\\'
    definition = {"partitions_def": dg.StaticPartitionsDefinition(keys), "partition_expr": column, "table": table}
    store(manager(db), pa.table({"id": range(6), column: keys}), tags=key_range(keys[0], keys[-1]), **definition)
    for number in (0, 2, 3, 4, 5):
        store(manager(db), pa.table({"id": [10 + number], column: [keys[number]]}), keys[number], **definition)
    backslashes = 2 if hasattr(db, "server") else 1
    written = f"`{table}`" if is_mysql(db) else '"My.""t*' + "\\" * backslashes + '"'
    assert ids(db, written) == [1, 10, 12, 13, 14, 15]
    options = {"partitions_def": definition["partitions_def"], "partition_key": keys[4]}
    assert loaded_ids(manager(db), giving(None, **definition), **options) == [14]


def test_keys_may_differ_by_a_trailing_space(db):
    definition = {"partitions_def": dg.StaticPartitionsDefinition(["a", "a "]), "partition_expr": "code"}
    for number, key in enumerate(("a", "a ")):
        store(manager(db), pa.table({"id": [number], "code": [key]}), key, **definition)
    assert ids(db) == [0, 1]


def test_static_keys_match_a_column_of_numbers(db):
    definition = {"partitions_def": dg.StaticPartitionsDefinition(["1", "2"]), "partition_expr": "shard"}
    for number, shard in enumerate((1, 2, 1)):
        store(manager(db), pa.table({"id": [number], "shard": [shard]}), str(shard), **definition)
    assert ids(db) == [1, 2]


def test_dynamic_partition_replaces_only_its_rows(lite):
    store(manager(lite), pa.table({"id": [1, 2], "key": ["a", "b"]}))
    keys = dg.DynamicPartitionsDefinition(name="dynamic")
    asset = giving(pa.table({"id": [3], "key": ["a"]}), partitions_def=keys, partition_expr="key")
    run([asset], manager(lite), dynamic_keys=["a", "b"], partition_key="a")
    assert ids(lite) == [2, 3]


def test_multi_partition_replaces_and_reads_only_its_rows(db):
    definition = {"partitions_def": BOTH, "partition_expr": {"day": "day", "region": "region"}}
    for number, (day, region) in enumerate([(8, "eu"), (8, "us"), (9, "eu"), (9, "us"), (8, "eu")]):
        rows = pl.DataFrame({"id": [number], "day": [date(2024, 3, day)], "region": [region]})
        store(manager(db), rows, dg.MultiPartitionKey({"day": f"2024-03-0{day}", "region": region}), **definition)
    assert ids(db) == [1, 2, 3, 4]
    upstream = giving(None, **definition)
    assert loaded_ids(manager(db), upstream) == [1, 2, 3, 4]
    assert loaded_ids(manager(db), upstream, partitions_def=REGIONS, partition_key="us") == [1, 3]
    crosswise = dg.SpecificPartitionsPartitionMapping(["2024-03-08|us", "2024-03-09|eu"])
    assert loaded_ids(manager(db), upstream, partition_mapping=crosswise) == [1, 2]


def test_input_skips_the_days_between_its_partitions(lite):
    store(manager(lite), pa.table({"id": [8, 9, 10], "day": [date(2024, 3, day) for day in (8, 9, 10)]}))
    upstream = giving(None, partitions_def=DAYS, partition_expr="day")
    ends = dg.SpecificPartitionsPartitionMapping(["2024-03-08", "2024-03-10"])
    assert loaded_ids(manager(lite), upstream, partition_mapping=ends) == [8, 10]
    day_before = dg.TimeWindowPartitionMapping(start_offset=-1, end_offset=-1)
    first = {"partitions_def": DAYS, "partition_key": "2024-03-08", "partition_mapping": day_before}
    assert loaded_ids(manager(lite), upstream, **first) == []


def test_a_partition_is_synced_and_the_others_stay(lite):
    store(manager(lite), pa.table({"id": [1, 2, 3], "region": ["eu", "eu", "us"]}))
    metadata = {"partition_expr": "region", "headrace": {"mode": "sync", "key": "id"}}
    store(manager(lite), pa.table({"id": [2, 4], "region": ["eu", "eu"]}), "eu", partitions_def=REGIONS, **metadata)
    assert ids(lite) == [2, 3, 4]


@pytest.mark.parametrize(
    ("metadata", "error", "words"),
    [
        ({"partition_expr": "region"}, DataError, "outside .*scope.*region = us"),
        ({}, UsageError, "partition_expr"),
        ({"partition_expr": "regoin"}, UsageError, "'regoin' is none of the columns"),
        ({"partition_expr": "region", "headrace": {"mode": "auto"}}, UsageError, "mode of a partition"),
        ({"partition_expr": "region", "headrace": {"into": "x"}}, UsageError, "into is no option"),
    ],
)
def test_wrong_partition_changes_nothing(lite, metadata, error, words):
    store(manager(lite), pa.table({"id": [1], "region": ["eu"]}))
    with pytest.raises(error, match=words):
        store(manager(lite), pa.table({"id": [2], "region": ["us"]}), "eu", partitions_def=REGIONS, **metadata)
    assert ids(lite) == [1]


def test_failed_check_is_shown_and_changes_nothing(db):
    store(manager(db), pa.table({"id": [1]}))
    repeated = giving(pa.table({"id": [2, 2]}))
    result = run([repeated], manager(db, options={"check": ["uniq=id"]}), raise_on_error=False)
    checks = result.failure_data_for_node("t").user_failure_data.metadata["checks"].value
    assert [(check["name"], check["result"]) for check in checks] == [("uniq", "failed")]
    assert ids(db) == [1]


def test_asset_chooses_another_mode(lite):
    for rows in ({"id": [1, 2], "n": [0, 0]}, {"id": [2, 3], "n": [1, 1]}):
        metadata = store(manager(lite), pa.table(rows), headrace={"mode": "upsert", "key": ["id"]})
    assert lite.rows("SELECT * FROM t ORDER BY id") == [["1", "0"], ["2", "1"], ["3", "1"]]
    assert (metadata["rows_written"], "dagster/row_count" in metadata) == (2, False)


def test_schema_comes_from_metadata_then_the_manager_then_the_key(pg):
    store(manager(pg), pa.table({"id": [1]}), key_prefix=["far", "near"])
    store(manager(pg, schema="set"), pa.table({"id": [2]}), key_prefix="near")
    store(manager(pg, schema="set"), pa.table({"id": [3]}), schema="o'wn; \"")
    assert [ids(pg, f"{schema}.t") for schema in ("near", "set", '"o\'wn; """')] == [[1], [2], [3]]
    assert loaded_ids(manager(pg), giving(None, schema="set")) == [2]


def test_prefix_is_a_database_in_clickhouse_and_a_part_of_the_name_in_sqlite(ch, lite):
    for database in (ch, lite):
        store(manager(database), pa.table({"id": [1]}), key_prefix=f"{ch.name}_new")
    assert ids(ch, f"{ch.name}_new.t") == ids(lite, f"{ch.name}_new__t") == [1]


def test_a_csv_file_is_read_back_whatever_its_lines_look_like(tmp_path):
    files = HeadraceIOManager(url=f"{tmp_path}/*.csv")
    store(files, pa.table({"kind": ["kind", "total"], "id": ["id", "5"]}))
    assert sorted(loaded_ids(files, giving(None))) == ["5", "id"]


@pytest.mark.parametrize("ending", ["csv", "parquet", "pgpack"])
def test_each_partition_has_a_file(tmp_path, ending):
    files = HeadraceIOManager(url=f"{tmp_path}/out/*.{ending}")
    keys = dg.StaticPartitionsDefinition(["../a", "*"])
    for number, key in enumerate(["../a", "*", "../a"]):
        store(files, pa.table({"id": [number]}), key, partitions_def=keys)
    assert sorted(path.name for path in tmp_path.rglob("*.*")) == [f"t@%2A.{ending}", f"t@%2E%2E%2Fa.{ending}"]
    assert loaded_ids(files, giving(None, partitions_def=keys)) == [1, 2]
    with pytest.raises(UsageError, match="only one"):
        store(files, pa.table({"id": [5]}), tags=key_range("../a", "*"), partitions_def=keys)


def test_wrong_frames_and_addresses_are_refused(lite, tmp_path):
    with pytest.raises(UsageError, match="str is neither"):
        store(manager(lite), "orders.csv")
    with pytest.raises(UsageError, match=r"an input is one of pandas\.DataFrame"):
        load(manager(lite), giving(None), int)
    with pytest.raises(UsageError, match=r"needs one \*"):
        store(HeadraceIOManager(url=f"{tmp_path}/all.csv"), pa.table(ROWS))


def test_op_names_its_table(lite):
    @dg.op(out=dg.Out(metadata={"table": "t"}))
    def make():
        return pa.table(ROWS)

    @dg.op
    def count(rows) -> None:
        assert rows.num_rows == 2

    @dg.job(resource_defs={"io_manager": manager(lite)})
    def job():
        count(make())

    assert job.execute_in_process(instance=dg.DagsterInstance.ephemeral()).success
    assert ids(lite) == [1, 2]


def test_resource_copies_between_servers(pg, ch, monkeypatch):
    pg.sql("CREATE TABLE t AS SELECT generate_series(1, 3) AS id")
    monkeypatch.setenv("WAREHOUSE", ch.url)

    @dg.asset
    def orders(warehouse: HeadraceResource):
        outcome = warehouse.materialize(pg.url, table="t", check=["total"])
        assert pa.table(warehouse.read(query="SELECT max(id) AS top FROM t"))["top"].to_pylist() == [3]
        return outcome

    resource = HeadraceResource(url=dg.EnvVar("WAREHOUSE"), options={"mode": "append"})
    for _ in range(2):
        metadata = shown(run([orders], resources={"warehouse": resource}))
    assert ids(ch) == [1, 1, 2, 2, 3, 3]
    assert (metadata["rows_written"], columns(metadata)) == (3, {"id": "Nullable(Int32)"})
    assert [(check["name"], check["result"]) for check in metadata["checks"]] == [("total", "passed")]


def test_password_is_in_no_event(pg, capfd):
    wrong = HeadraceIOManager(url="postgres://nobody:s3cret@" + pg.url.partition("@")[2])
    result = run([giving(pa.table(ROWS))], wrong, raise_on_error=False)
    assert "nobody" in str(result.failure_data_for_node("t").error)
    assert "s3cret" not in f"{result.all_events} {capfd.readouterr()} {wrong!r}"


def test_a_retry_appends_nothing_twice_and_a_new_run_loads_again(lite):
    @dg.asset(retry_policy=dg.RetryPolicy(max_retries=1))
    def t(context, warehouse: HeadraceResource) -> None:
        for number in 1, 2:
            warehouse.copy([{"id": number}], into="t", mode="append")
        assert context.retry_number, "the worker is lost"

    resources = {"warehouse": HeadraceResource(url=str(lite.url))}
    run([t], resources=resources)
    assert ids(lite) == [1, 2]
    run([t], resources=resources)
    assert ids(lite) == [1, 1, 2, 2]
    resources["warehouse"].copy([{"id": 3}], into="t", mode="append")
    assert ids(lite) == [1, 1, 2, 2, 3]


def test_a_retry_appends_no_output_twice(lite):
    @dg.multi_asset(
        outs={"t": dg.AssetOut(metadata={"headrace": {"mode": "append"}})}, retry_policy=dg.RetryPolicy(max_retries=1)
    )
    def assets(context):
        yield dg.Output(pd.DataFrame({"id": [1]}), "t")
        assert context.retry_number, "the worker is lost"

    run([assets], manager(lite))
    assert ids(lite) == [1]
