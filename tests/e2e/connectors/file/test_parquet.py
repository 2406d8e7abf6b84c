"""Parquet files, beside pyarrow, DuckDB and polars."""

import datetime as dt
import gzip
import random
import struct
import subprocess
import uuid
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet
from support import HEADRACE, copy, refusal, report

UTC = dt.timezone.utc
POINT = pa.struct([("x", pa.int32()), ("tags", pa.list_(pa.string()))])
# Each type with values that differ in their order as signed numbers, unsigned numbers and bytes.
COLUMNS = {
    "flag": (pa.bool_(), [True, False]),
    "i8": (pa.int8(), [-128, 127, 0]),
    "u16": (pa.uint16(), [0, 65535]),
    "i32": (pa.int32(), [-(2**31), 2**31 - 1, 7]),
    "u32": (pa.uint32(), [1, 2**32 - 1]),
    "i64": (pa.int64(), [-(2**63), 2**63 - 1, 0]),
    "u64": (pa.uint64(), [1, 2**64 - 1]),
    "f32": (pa.float32(), [0.5, -3e38, float("inf")]),
    "f64": (pa.float64(), [0.1, -1e300, 5e-324]),
    "d9": (pa.decimal128(9, 2), [Decimal("-9999999.99"), Decimal("0.01")]),
    "d18": (pa.decimal128(18, 0), [Decimal(10**18 - 1), Decimal(-1)]),
    "d38": (pa.decimal128(38, 10), [Decimal("-" + "9" * 28 + ".0000000001"), Decimal("1.5")]),
    "day": (pa.date32(), [dt.date(1, 1, 1), dt.date(9999, 12, 31)]),
    "clock": (pa.time64("us"), [dt.time(0, 0), dt.time(23, 59, 59, 999999)]),
    "wall": (pa.timestamp("ms"), [dt.datetime.fromisoformat("1969-12-31 23:59:59.999")]),
    "instant": (pa.timestamp("us", "UTC"), [dt.datetime(2024, 2, 29, 1, 2, 3, 4, UTC)]),
    "text": (pa.string(), ["", "a", "é中😀", "a" * 40, "ab\n"]),
    "data": (pa.binary(), [b"", b"\0\xff", b"\x80"]),
    "list": (pa.list_(pa.int64()), [[], [1, None], list(range(40))]),
    "lists": (pa.list_(pa.list_(pa.string())), [[], [[]], [None, ["a", None], []]]),
    "map": (pa.map_(pa.string(), pa.list_(pa.int32())), [[], [("a", None), ("b", [1, 2])]]),
    "point": (POINT, [{"x": None, "tags": None}, {"x": 1, "tags": ["a", "b"]}]),
    "points": (pa.list_(POINT), [[None, {"x": 2, "tags": []}], []]),
}
FLAT = [name for name, (kind, _) in COLUMNS.items() if not pa.types.is_nested(kind)]


def sample(rows, names=COLUMNS):
    chance = random.Random(rows)
    columns = {name: pa.array(chance.choices([*COLUMNS[name][1], None], k=rows), COLUMNS[name][0]) for name in names}
    return pa.table({"id": pa.array(range(rows)), **columns})


def through_us(source, *options):
    """pyarrow's reading of our copy, in the types that it has itself."""
    target = source.parent / "copy.parquet"
    copy(source, target, "--mode", "replace", "--native-types", *options)
    return parquet.read_table(target, page_checksum_verification=True)


def encoded(encoding, *names):
    return {"use_dictionary": False, "column_encoding": dict.fromkeys(names, encoding)}


WAYS = {
    **{codec: {"compression": codec} for codec in ("none", "snappy", "gzip", "brotli", "lz4", "zstd")},
    "plain": {"use_dictionary": False},
    "version 2 pages": {"data_page_version": "2.0"},
    "a dictionary that overflows": {"dictionary_pagesize_limit": 500},
    "small groups": {"row_group_size": 333},
    "decimals as integers": {"store_decimal_as_integer": True},
    "older lists": {"use_compliant_nested_type": False},
    "checksums": {"write_page_checksum": True},
    "delta integers": encoded("DELTA_BINARY_PACKED", "id", "i8", "i32", "i64", "u64", "day", "list.list.element"),
    "delta lengths": encoded("DELTA_LENGTH_BYTE_ARRAY", "text", "data"),
    "delta prefixes": encoded("DELTA_BYTE_ARRAY", "text", "data", "d38"),
    "split bytes": encoded("BYTE_STREAM_SPLIT", "f32", "f64", "i64", "d38"),
    "runs of booleans": encoded("RLE", "flag"),
}


@pytest.mark.parametrize("way", WAYS)
def test_what_pyarrow_writes_arrives_unchanged(tmp_path, way):
    table, file = sample(3000), tmp_path / "t.parquet"
    parquet.write_table(table, file, data_page_size=700, write_batch_size=97, **WAYS[way])
    assert through_us(file, "--jobs", "3", "--verify").to_pylist() == table.to_pylist()


@pytest.mark.parametrize("page_bytes", [1, 1 << 20])
@pytest.mark.parametrize("way", ["zstd", "plain", "version 2 pages", "delta prefixes"])
def test_workers_share_one_row_group(tmp_path, way, page_bytes):
    table, file = sample(4000), tmp_path / "t.parquet"
    parquet.write_table(table, file, data_page_size=page_bytes, write_batch_size=50, **WAYS[way])
    assert through_us(file, "--jobs", "7").equals(parquet.read_table(file))
    assert parquet.read_metadata(file).num_row_groups == 1
    assert parquet.read_metadata(tmp_path / "copy.parquet").num_row_groups == 7


def thrift(fields):
    """A struct of numbers below 8192, short texts, structs and short lists of structs, by their ids."""
    out, last = b"", 0
    for number, value in fields.items():
        if isinstance(value, int):
            kind, body = 5, bytes([2 * value % 128 | 128, value // 64])
        elif isinstance(value, bytes):
            kind, body = 8, bytes([len(value)]) + value
        elif isinstance(value, dict):
            kind, body = 12, thrift(value)
        else:
            kind, body = 9, bytes([len(value) << 4 | 12]) + b"".join(map(thrift, value))
        out, last = out + bytes([(number - last) << 4 | kind]) + body, number
    return out + b"\0"


def test_a_list_may_go_on_over_many_pages(tmp_path):
    """As older writers had it. Here each page has three items, whatever their rows."""
    rows, pages = [list(range(row, 2 * row + 1)) for row in range(9)], []
    items = [(item != row[0], item) for row in rows for item in row]
    for start in range(0, len(items), 3):
        levels, values = zip(*items[start : start + 3], strict=True)
        body = struct.pack("<I6BI2B3i", 6, 2, levels[0], 2, levels[1], 2, levels[2], 2, 6, 1, *values)
        pages.append(thrift({1: 0, 2: len(body), 3: len(body), 5: {1: 3, 2: 0, 3: 3, 4: 3}}) + body)
    data = b"".join(pages)
    group = {1: [{3: {1: 1, 4: 0, 5: len(items), 6: len(data), 7: len(data), 9: 4}}], 3: len(rows)}
    footer = thrift({2: [{4: b"schema", 5: 1}, {1: 1, 3: 2, 4: b"a"}], 3: len(rows), 4: [group]})
    (tmp_path / "t.parquet").write_bytes(b"PAR1" + data + footer + struct.pack("<I", len(footer)) + b"PAR1")
    assert through_us(tmp_path / "t.parquet", "--jobs", "9")["a"].to_pylist() == rows


@pytest.mark.parametrize("version", ["V1", "V2"])
def test_what_duckdb_writes(tmp_path, version):
    table, file = sample(5000), tmp_path / "t.parquet"
    duckdb.from_arrow(table).query("t", f"COPY t TO '{file}' (PARQUET_VERSION {version})")
    assert through_us(file).to_pylist() == table.to_pylist()


def test_what_polars_writes(tmp_path):
    frame, file = pl.from_arrow(sample(5000)), tmp_path / "t.parquet"
    frame.write_parquet(file)
    assert pl.from_arrow(through_us(file)).equals(frame)


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "lz4", "zstd:9"])
def test_all_read_what_we_write(tmp_path, codec):
    table, file = sample(2000), tmp_path / "t.parquet"
    parquet.write_table(table, file)
    assert through_us(file, "--compression", codec).equals(parquet.read_table(file))
    ours = tmp_path / "copy.parquet"
    assert pl.read_parquet(ours).equals(pl.read_parquet(file))
    assert duckdb.sql(f"SELECT count(*) FROM (FROM '{ours}' INTERSECT FROM '{file}')").fetchall() == [(2000,)]
    stored = parquet.read_metadata(ours).row_group(0).column(0).compression
    assert stored == {"none": "UNCOMPRESSED"}.get(codec, codec.split(":")[0].upper())


def test_statistics_are_those_of_the_values(tmp_path):
    table, file = sample(500, FLAT), tmp_path / "t.parquet"
    parquet.write_table(table, file)
    through_us(file)
    ours, theirs = (parquet.read_metadata(path).row_group(0) for path in (tmp_path / "copy.parquet", file))
    for index, name in enumerate(table.column_names):
        a, b = ours.column(index).statistics, theirs.column(index).statistics
        assert (name, a.min, a.max, a.null_count) == (name, b.min, b.max, b.null_count)


def test_statistics_hide_no_row_from_a_filter(tmp_path):
    file, ours = tmp_path / "t.parquet", tmp_path / "copy.parquet"
    parquet.write_table(pa.table({"nan": [1.0, float("nan")], "zero": [0.0, 0.0], "long": ["a", "z" * 500]}), file)
    through_us(file)
    group = parquet.read_metadata(ours).row_group(0)
    assert [group.column(i).statistics.has_min_max for i in range(3)] == [False, True, False]
    assert str((group.column(1).statistics.min, group.column(1).statistics.max)) == "(-0.0, 0.0)"
    assert duckdb.sql(f"SELECT count(*) FROM '{ours}' WHERE nan > 2 AND long > 'y'").fetchall() == [(1,)]


def test_a_dictionary_is_kept_while_it_pays(tmp_path):
    rows, file = 300_000, tmp_path / "t.parquet"
    late = [f"{row if row > rows // 2 else row % 9:020}" for row in range(rows)]
    table = pa.table({"unique": range(rows), "few": [row % 5 for row in range(rows)], "late": late})
    parquet.write_table(table, file)
    assert through_us(file, "--jobs", "1").equals(table)
    group = parquet.read_metadata(tmp_path / "copy.parquet").row_group(0)
    assert [group.column(i).has_dictionary_page for i in range(3)] == [False, True, True]


@pytest.mark.postgres_only
def test_types_that_only_others_write(tmp_path, pg):
    file, key = tmp_path / "t.parquet", uuid.UUID(int=2**127 + 5)
    columns = {
        "spark": pa.array([dt.datetime.fromisoformat("9999-12-31 23:59:59.999999")], pa.timestamp("us")),
        "half": pa.array([-0.333251953125], pa.float32()).cast(pa.float16()),
        "wait": pa.array([dt.timedelta(seconds=90)], pa.duration("ms")),
        "waits": pa.array([[dt.timedelta(microseconds=-1)]], pa.list_(pa.duration("ns"))),
        "wide": pa.array([Decimal("-" + "9" * 70)], pa.decimal256(70, 0)),
        "key": pa.array([key.bytes], pa.uuid()),
        "pair": pa.array([b"ab"], pa.binary(2)),
        "early": pa.array([dt.time(1, 2, 3)], pa.time32("s")),
        "nothing": pa.nulls(1),
    }
    parquet.write_table(pa.table(columns), file, use_deprecated_int96_timestamps=True)
    copy(file, pg)
    assert pg.rows("SET datestyle = ISO; SELECT * FROM t") == [
        ["9999-12-31 23:59:59.999999", "-0.33325195", "00:01:30", "{-00:00:00.000001}", "-" + "9" * 70,
         str(key), r"\x6162", "01:02:03", r"\N"]
    ]  # fmt: skip


def test_a_table_goes_there_and_back(pg, pg2, tmp_path):
    pg.sql(
        "CREATE TABLE t (id int NOT NULL, key uuid, doc jsonb, amount numeric, grid int[][], wait interval, at timestamptz);"
        "INSERT INTO t VALUES (1, md5('a')::uuid, '{\"a\": [1]}', 1.25, '{{1,2},{3,NULL}}', '-1 mon 3 us', now()),"
        "(2, NULL, NULL, NULL, '{}', NULL, NULL)"
    )
    pg2.sql(
        "CREATE TABLE t (id int, key uuid, doc jsonb, amount numeric(9,2), grid int[][], wait interval, at timestamptz)"
    )
    copy(pg, tmp_path / "t.parquet", "--table", "t", "--verify")
    assert not parquet.read_schema(tmp_path / "t.parquet").field("id").nullable
    copy(tmp_path / "t.parquet", pg2)
    assert pg2.rows("SELECT * FROM t ORDER BY id") == pg.rows("SELECT * FROM t ORDER BY id")


def test_clickhouse_reads_our_file_as_its_own_table(ch, tmp_path):
    ch.sql(
        "CREATE TABLE t (n UInt64, pair Tuple(Int8, String), m Map(String, Decimal(40, 2)), at DateTime64(9, 'UTC')) "
        "ORDER BY n AS SELECT number, (-1, toString(number)), map('a', number / 4), toDateTime64(number, 9) FROM numbers(1000)"
    )
    copy(ch, tmp_path / "t.parquet", "--table", "t")
    ch.sql("CREATE TABLE back AS t")
    copy(tmp_path / "t.parquet", ch, "--into", "back")
    assert ch.rows("SELECT * FROM back ORDER BY n") == ch.rows("SELECT * FROM t ORDER BY n")


def test_only_the_wanted_columns_are_read(tmp_path):
    file = tmp_path / "t.parquet"
    parquet.write_table(pa.table({"a": [1, 2], "b": ["x" * 100, "y"]}), file, write_page_checksum=True)
    content, chunk = bytearray(file.read_bytes()), parquet.read_metadata(file).row_group(0).column(1)
    content[chunk.dictionary_page_offset + chunk.total_compressed_size - 1] ^= 1
    file.write_bytes(content)
    assert 'column "b": the Parquet data is damaged: a page fails its checksum' in refusal(file, tmp_path / "t.csv")
    assert through_us(file, "--columns", "a,a:again").to_pydict() == {"a": [1, 2], "again": [1, 2]}


def test_a_column_that_we_cannot_read_is_named(tmp_path):
    file = tmp_path / "t.parquet"
    duckdb.sql(f"COPY (SELECT 1 AS id, 5::VARIANT AS v) TO '{file}'")
    assert 'column "v" has the type VARIANT' in refusal(file, tmp_path / "t.csv")
    assert through_us(file, "--columns", "id").to_pylist() == [{"id": 1}]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda content: content[:-9], "is it cut short"),
        (lambda content: content[:-8] + struct.pack("<I", 2**31) + b"PAR1", "longer than the file"),
        (lambda content: content[:-4] + b"PARE", "uses encryption"),
        (lambda content: content[:30] + content[-400:], "damaged"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, damage, words):
    file = tmp_path / "t.parquet"
    parquet.write_table(sample(100, ["text"]), file)
    file.write_bytes(damage(file.read_bytes()))
    assert words in refusal(file, tmp_path / "t.csv")
    assert not (tmp_path / "t.csv").exists()


def test_files_of_a_pattern_may_differ_in_order_and_nulls_alone(tmp_path):
    strict = pa.schema([pa.field("a", pa.int64(), nullable=False), ("b", pa.string())])
    parquet.write_table(pa.table({"a": [1], "b": ["x"]}, strict), tmp_path / "t1.parquet")
    parquet.write_table(pa.table({"b": ["y"], "a": pa.array([None], pa.int64())}), tmp_path / "t2.parquet")
    assert through_us(tmp_path / "t?.parquet").to_pydict() == {"a": [1, None], "b": ["x", "y"]}
    parquet.write_table(pa.table({"a": [1.5], "b": ["z"]}), tmp_path / "t3.parquet")
    assert 't3.parquet: its column "a" has another type' in refusal(tmp_path / "t?.parquet", tmp_path / "t.csv")


def test_long_values_after_short_ones_stay_within_the_limit(tmp_path):
    file, long = tmp_path / "t.parquet", "x" * 2**20
    table = pa.table({"v": pa.DictionaryArray.from_arrays([0] * 5000 + [1] * 40, ["a", long])})
    parquet.write_table(table, file)
    assert report("copy", file, tmp_path / "t.native.zst", "--max-row-bytes", "8MiB")["rows_written"] == 5040


def test_an_append_keeps_the_old_rows(tmp_path):
    file, more = tmp_path / "t.parquet", tmp_path / "more.csv"
    parquet.write_table(pa.table({"id": [1], "note": [None]}, pa.schema({"id": pa.int64(), "note": pa.string()})), file)
    more.write_text("id,note\n2,b\n")
    for _ in range(2):
        copy(more, file, "--mode", "append")
    assert parquet.read_table(file).to_pydict() == {"id": [1, 2, 2], "note": [None, "b", "b"]}
    more.write_text("id,note\n2.5,b\n")
    assert "would not be stored like those" in refusal(more, file, "--mode", "append", status=2)


def test_standard_streams(tmp_path):
    (tmp_path / "t.csv").write_text("id\n1\n")
    written = subprocess.run(
        [HEADRACE, "copy", tmp_path / "t.csv", "-", "--format", "parquet"], capture_output=True, check=True
    )
    assert parquet.read_table(pa.BufferReader(written.stdout)).to_pylist() == [{"id": 1}]
    subprocess.run([HEADRACE, "copy", "-", tmp_path / "u.csv"], input=written.stdout, check=True)
    assert (tmp_path / "u.csv").read_text() == "id\n1\n"


def test_a_compressed_file(tmp_path):
    table, file, packed = sample(20_000), tmp_path / "t.parquet", tmp_path / "t.parquet.gz"
    parquet.write_table(table, file, compression="none", use_dictionary=False)
    packed.write_bytes(gzip.compress(file.read_bytes(), 1))
    assert through_us(packed, "--jobs", "2").equals(parquet.read_table(file))
    assert "decompress it first" in refusal(tmp_path / "*.gz", tmp_path / "t.csv", status=2)
