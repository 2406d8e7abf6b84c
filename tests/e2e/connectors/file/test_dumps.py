"""DBHose's dumps: those that it wrote, those built here by its layout, and ours read by its dumpers."""

import gzip
import json
import random
import re
import shutil
import struct
import subprocess
import zlib
from urllib.parse import urlsplit

import pytest
from files import records, save, through, types
from support import DUMPS, GREENPLUM, copy, refusal

from testbed.process import cache_folder

CODECS = ["none", "lz4", "zstd"]

PEOPLE = r"""
    CREATE TABLE expected (id int8, "Full Name" text, born date, seen_at timestamptz, balance numeric(12,2), ratio numeric,
                           active bool, token uuid, tags int4[], photo bytea, doc jsonb);
    INSERT INTO expected VALUES
    (1, 'Ада', '1955-06-07', '2024-02-29 23:59:59.123456', 1234567890.12, 0.000125, true,
     '00112233-4455-6677-8899-aabbccddeeff', '{1,2,3}', '\x00ff10', '{"a": 1}'),
    (2, '', '2000-01-01', '1999-12-31', -0.01, 123456789012345.678901, false, 'ffffffff-0000-4000-8000-000000000001',
     '{}', '', '[]'),
    (3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
    (9223372036854775807, E'tab\there "quoted"\nline', '2299-12-31', '2038-01-19 03:14:08', 0, 0, true,
     '00000000-0000-0000-0000-000000000000', '{7,NULL,9}', '\x5c4e', '"text"')"""
NATIVE_PEOPLE = [
    "1|Ада|Oslo|1955-06-07|2024-02-29 23:59:59.123456|1234567890.12|true|00112233-4455-6677-8899-aabbccddeeff|[1,2,3]|new|192.0.2.1",
    "2||Oslo|2000-01-01|1999-12-31 00:00:00.000000|-0.01|false|ffffffff-0000-4000-8000-000000000001|[]|old|0.0.0.0",
    r"18446744073709551615|\N||2299-12-31|2038-01-19 03:14:08.000000|0|true|00000000-0000-0000-0000-000000000000|[7]|new|255.255.255.255",
]


def everything(database, table):
    return database.rows(f"SELECT * FROM {table} ORDER BY id")


@pytest.mark.parametrize("codec", CODECS)
def test_its_pgpack_loads_into_any_database_whatever_its_name(pg, ch, lite, tmp_path, codec):
    file = shutil.copy(DUMPS / f"people-{codec}.pgpack", tmp_path / "t.bin")
    pg.sql(PEOPLE)
    copy(file, pg, "--into", "t")
    assert everything(pg, "t") == everything(pg, "expected")
    copy(file, lite, "--into", "t", "--type", "ratio=DECIMAL_TEXT")
    assert lite.rows("SELECT ratio, hex(photo), tags FROM t WHERE id = 2") == [["123456789012345.678901", "", "[]"]]
    # A ClickHouse array cannot be NULL.
    copy(file, ch, "--into", "t", "--type", "tags=Nullable(String)")
    assert (
        ch.sql("SELECT groupArray(ratio) FROM (SELECT ratio FROM t ORDER BY id)")
        == "[0.000125,123456789012345.678901,0]"
    )


@pytest.mark.parametrize("codec", CODECS)
def test_its_native_dump_loads_into_any_database_whatever_its_name(pg, ch, lite, tmp_path, codec):
    file = shutil.copy(DUMPS / f"people-{codec}.native", tmp_path / "t.csv")
    for target in (pg, ch):
        copy(file, target)
    copy(file, lite, "--type", "id=DECIMAL_TEXT")
    assert ["|".join(row) for row in everything(ch, "t")] == NATIVE_PEOPLE
    chosen = "SELECT id, name, kind, ip FROM t WHERE city = ''"
    assert pg.rows(chosen) == lite.rows(chosen) == [["18446744073709551615", r"\N", "new", "255.255.255.255"]]


def snappy(data):
    """One uncompressed chunk of the framing format."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    masked = ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF
    return b"\xff\x06\0\0sNaPpY" + struct.pack("<II", (len(data) + 4) << 8 | 1, masked) + data


PACKERS = {
    0x02: lambda data: data,
    0x82: lambda data: through("lz4 -c", data),
    0x90: lambda data: through("zstd -c", data[:9]) + through("zstd -c", data[9:]),
    0x99: lambda data: through("gzip", data),
    0x9F: snappy,
}
STREAMED = b"S3\0Stream\0Object"


def pack(description, payload, magic=b"PGPACK\n\0", code=0x02, mark=None):
    described, stored = zlib.compress(json.dumps(description, ensure_ascii=False).encode()), PACKERS[code](payload)
    lengths = struct.pack(">QQ", len(stored), len(payload))
    header = magic + struct.pack(">II", zlib.crc32(described), len(described)) + described + bytes([code])
    return header + (mark + stored + lengths if mark else lengths + stored)


def description_of(file):
    data = file.read_bytes()
    return json.loads(zlib.decompress(data[16 : 16 + struct.unpack(">I", data[12:16])[0]]))


def copy_stream(*values):
    row = b"".join(struct.pack(">i", len(value)) + value for value in values)
    return b"PGCOPY\n\xff\r\n\0" + bytes(8) + struct.pack(">h", len(values)) + row + b"\xff\xff"


PAYLOAD = copy_stream(struct.pack(">i", 7), "я".encode())
SHAPES = [
    [[1, ["id", 23]], [2, ["имя", 1043]]],
    [[5, ["имя", 1043, 9, 0]], [2, ["id", 23, 4, 0]]],
    [[1, ["id", 23, 4, 0, 0]], [2, ["имя", 1043, 9, 0, 0]]],
    [
        {"id": {"oid": 23, "length": 4, "scale": 0, "nested": 0}},
        {"имя": {"oid": 1043, "length": 9, "scale": 0, "nested": 0}},
    ],
]


@pytest.mark.parametrize(
    "dump",
    [
        *(lambda shape=shape: pack(shape, PAYLOAD) for shape in SHAPES),
        *(lambda code=code: pack(SHAPES[3], PAYLOAD, code=code) for code in PACKERS),
        lambda: pack(SHAPES[0], PAYLOAD, magic=b"PGCRYPT\n"),
        lambda: pack(SHAPES[3], PAYLOAD, code=0x90, mark=STREAMED),
        lambda: pack(SHAPES[2], PAYLOAD, mark=b"pgpack_s3_object"),
        lambda: through("gzip", pack(SHAPES[3], PAYLOAD, code=0x82)),
    ],
)
def test_every_shape_of_pgpack(tmp_path, dump):
    assert records(save(tmp_path / "dump", dump())) == [{"id": 7, "имя": "я"}]


def test_an_array_may_have_more_dimensions_than_the_header_says(pg, lite, tmp_path):
    pg.sql("CREATE TABLE t AS SELECT '{{1,2},{3,4}}'::int[] AS a")
    copy(pg, tmp_path / "u.pgpack", "--table", "t")
    copy(tmp_path / "u.pgpack", pg)
    assert pg.sql("TABLE u") == "{{1,2},{3,4}}"
    assert '"a"' in refusal(tmp_path / "u.pgpack", lite)


def test_types_without_a_counterpart_arrive_as_postgresql_spells_them(pg, tmp_path):
    values = {
        "point": "(1.5,-2)", "lseg": "[(0,0),(1,1)]", "box": "(2,2),(0,0)", "path": "[(0,0),(1,1)]", "line": "{1,-1,0}",
        "polygon": "((0,0),(1,1),(1,0))", "circle": "<(0,0),2.5>", "macaddr": "08:00:2b:01:02:03",
        "varbit": "10110", "bit(3)": "101", "timetz": "12:00:00.5+05:45",
        "tsvector": "'a':1A,2 'it''s'", "tsquery": "'a':*B & !( 'b' | 'c' ) & 'd'", "xml": "<a>1</a>",
        "cidr": "10.0.0.0/8", '"char"': "x", "name": "n",
    }  # fmt: skip
    if not GREENPLUM:
        values |= {"macaddr8": "08:00:2b:01:02:03:04:05", "tsquery": "'a':*B & !( 'b' | 'c' ) <-> 'd'"}
    selected = ", ".join(f"$v${value}$v$::{name} AS c{i}" for i, (name, value) in enumerate(values.items()))
    pg.sql(f"CREATE TABLE t AS SELECT {selected}")
    copy(pg, tmp_path / "u.pgpack", "--table", "t")
    assert types(tmp_path / "u.pgpack")["c0"] == "point"
    assert [list(row.values()) for row in records(tmp_path / "u.pgpack")] == pg.rows("TABLE t")
    copy(tmp_path / "u.pgpack", pg)
    assert pg.rows("TABLE u") == pg.rows("TABLE t")


def csvpack(origin, type_names, payload, delimiter=",", quote='"', encoding="utf-8", has_header=False, code=0x9F):
    kinds = [{"n": "float"}, {"s": "str"}, {"b": "bool"}, {"a": "list[str]"}]
    description = [origin, "1", "2024-01-01T00:00:00", type_names, kinds, delimiter, quote, encoding, has_header]
    return pack(description, payload.encode(encoding), magic=b"CSVPACK\n", code=code)


POSTGRES_NAMES = ["numeric(10, 2)", "text", "bool", "_text"]
CLICKHOUSE_NAMES = ["Nullable(Decimal(10, 2))", "Nullable(String)", "Nullable(Bool)", "Array(String)"]


@pytest.mark.parametrize(
    "dump",
    [
        lambda: csvpack("postgres", POSTGRES_NAMES, '1.25,я,t,"{x,""y z""}"\n,,,{}\n'),
        lambda: csvpack(
            "greenplum", POSTGRES_NAMES, "n;s;b;a\n1.25;'я';t;{x,\"y z\"}\n;;;{}\n", ";", "'", "cp1251", True
        ),
        lambda: csvpack(
            "clickhouse", CLICKHOUSE_NAMES, '1.25,"я",true,"[\'x\',\'y z\']"\n\\N,\\N,\\N,"[]"\n', code=0x90
        ),
        lambda: csvpack("Pandas", ["float64", "object", "bool", "object"], "1.25,я,1,\"['x', 'y z']\"\n,,,[]\n"),
    ],
)
def test_every_dialect_of_csvpack(tmp_path, dump):
    assert records(save(tmp_path / "dump", dump())) == [
        {"n": "1.25", "s": "я", "b": True, "a": ["x", "y z"]},
        {"n": None, "s": None, "b": None, "a": []},
    ]


@pytest.mark.parametrize("codec", ["none", "lz4", "zstd", "gzip", "snappy"])
def test_our_dump_has_the_layout(pg, tmp_path, codec):
    file = tmp_path / "t.pgpack"
    query = """SELECT 7 AS id, 'я'::varchar(9) AS "имя" """
    copy(pg, file, "--query", query, "--compression", codec)
    assert (description_of(file), records(file)) == (SHAPES[3], [{"id": 7, "имя": "я"}])
    copy(pg, file, "--query", query, "--compression", "none", "--dump-version", "0.1", "--mode", "replace")
    assert description_of(file) == SHAPES[2]
    assert file.read_bytes().endswith(b"\x02" + struct.pack(">QQ", len(PAYLOAD), len(PAYLOAD)) + PAYLOAD)


def load_with_dumper(kind, file, *connection):
    module = {"PG": "pgpack_dumper", "CH": "native_dumper"}[kind]
    dumper = {"PG": "PGPackDumper", "CH": "NativeDumper"}[kind]
    program = f"import {module} as m; m.{dumper}(m.{kind}Connector(*{connection!r})).write_dump(open({str(file)!r}, 'rb'), 'u')"
    subprocess.run([cache_folder() / "dumpers/bin/python", "-c", program], cwd=file.parent, check=True)


@pytest.mark.parametrize("codec", CODECS)
def test_its_dumpers_read_our_dumps(pg, ch, tmp_path, codec):
    pg.sql(f"{PEOPLE}; INSERT INTO expected (id) SELECT generate_series(10, 100000); CREATE TABLE u (LIKE expected)")
    copy(pg, tmp_path / "u.pgpack", "--table", "expected", "--dump-version", "0.1", "--compression", codec, "--jobs", 2)
    url = urlsplit(pg.url)
    load_with_dumper("PG", tmp_path / "u.pgpack", url.hostname, url.path[1:], url.username, url.password, url.port)
    assert everything(pg, "u") == everything(pg, "expected")

    copy(DUMPS / "people-none.native", ch, "--into", "t")
    ch.sql("CREATE TABLE u AS t")
    copy(ch, tmp_path / "u.native", "--table", "t", "--compression", codec)
    url = urlsplit(ch.url)
    load_with_dumper("CH", tmp_path / "u.native", url.hostname, ch.name, url.username, url.password, url.port)
    assert ["|".join(row) for row in everything(ch, "u")] == NATIVE_PEOPLE


@pytest.mark.parametrize("name", ["t.pgpack", "t.csvpack", "t.pgpack.gz", "t.native.zst", "t.native.lz4", "t.native"])
def test_a_damaged_dump_is_refused(lite, tmp_path, name):
    file, chance = tmp_path / name, random.Random(name)
    copy(DUMPS / "people-none.native", file)
    whole, rows = file.read_bytes(), records(file)
    wide_ids = "--type", "id=DECIMAL_TEXT"
    copy(file, lite, "--into", "other", *wide_ids)
    for size in {len(whole) - 1, len(whole) - 2, *chance.sample(range(40, len(whole)), 12)}:
        assert name in refusal(save(file, whole[:size]), lite, *wide_ids)
    # Plain Native has no checksum. Elsewhere a changed bit is refused, unless it is one that nothing depends on.
    for place in chance.sample(range(10, len(whole)), 25 * (name != "t.native")):
        save(file, whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        try:
            refusal(file, lite, *wide_ids)
        except AssertionError:
            assert records(file) == rows
            lite.sql("DROP TABLE t")
    assert lite.tables() == ["other"]


def test_native_that_ends_between_two_blocks_is_neither_loaded_nor_appended_to(lite, tmp_path):
    rows, file = save(tmp_path / "rows.csv", "id\n" + "1234567\n" * 100_000), tmp_path / "t.native"
    copy(rows, file)
    whole = file.read_bytes()
    columns = [found.start() for found in re.finditer(b"\2id", whole)]
    ends = [whole.rindex(b"\x81\0", 0, column) for column in columns[1:-1]] + [columns[-1] - 2]
    assert len(ends) > 2
    for end in ends:
        for cut in whole[:end], gzip.compress(whole[:end], 1):
            assert "says that another follows" in refusal(save(file, cut), lite)
    assert "cut short" in refusal(rows, save(file, whole[: ends[0]]), "--mode", "append")
    copy(rows, save(file, whole), "--mode", "append")
    copy(file, lite)
    assert lite.sql("SELECT count(*) FROM t") == "200000"


@pytest.mark.parametrize(
    ("dump", "words"),
    [
        (lambda: pack(SHAPES[3], PAYLOAD)[: -len(PAYLOAD) - 16] + bytes(16) + PAYLOAD, "never finished"),
        (lambda: pack(SHAPES[3], PAYLOAD[:-2]), "cut short"),
        (lambda: pack([[1, ["c", 99999]]], PAYLOAD), "99999"),
        (lambda: pack([[i, [f"c{i}", 23]] for i in range(5000)], PAYLOAD), "4096"),
        (lambda: pack([[1, ["c" * (17 << 20), 23]]], PAYLOAD), "16 MiB"),
        (lambda: b"PGPACK\n\0" + b"\xff" * 99, "16 MiB"),
        (lambda: pack(SHAPES[3], PAYLOAD[:29] + b"\x7f\xff\xff\xff" + bytes(99)), "--max-row-bytes"),
        (lambda: b"\x01\x01\x01a\xff\x07" + (b"Array(" * 146 + b"Int8 " + b")" * 142), "deep"),
    ],
)
def test_a_dump_past_the_limits_is_refused(lite, tmp_path, dump, words):
    assert words in refusal(save(tmp_path / "t.native", dump()), lite)
