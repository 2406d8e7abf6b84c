"""Each value of each type arrives exactly, or is refused."""

import json
import random
import struct
from decimal import Decimal

import pytest
from files import records, save
from support import copy, refusal

T = ("--table", "t")
POINT = "0101000000000000000000f03f0000000000000040"
# The type, two values, and what PostgreSQL shows of them.
TYPES = [
    ("tinyint(1)", "-128", "2", "-128", "2"),
    ("tinyint unsigned", "0", "255", "0", "255"),
    ("mediumint", "-8388608", "8388607", "-8388608", "8388607"),
    ("mediumint(5) unsigned zerofill", "7", "16777215", "7", "16777215"),
    ("int unsigned", "0", "4294967295", "0", "4294967295"),
    ("bigint unsigned", str(2**63), str(2**64 - 1), str(2**63), str(2**64 - 1)),
    ("bit(1)", "0", "1", "f", "t"),
    ("bit(12)", "0x090A", "0x5C", "2314", "92"),
    ("bit(64)", "0", str(2**64 - 1), "0", str(2**64 - 1)),
    ("year", "0", "2155", "0", "2155"),
    ("decimal(4,4)", "-0.9999", "0.0001", "-0.9999", "0.0001"),
    ("decimal(30,0)", "-" + "9" * 30, "5", "-" + "9" * 30, "5"),
    ("decimal(65,30)", f"-{'9' * 35}.{'9' * 30}", "0.5", f"-{'9' * 35}.{'9' * 30}", f"0.5{'0' * 29}"),
    ("float", "1.2345678e0", "3.4028234663852886e38", "1.2345678", "3.4028235e+38"),
    ("float(7,2)", "12.34", "-0.07", "12.34", "-0.07"),
    ("double", "5e-324", "1.7976931348623157e308", "5e-324", "1.7976931348623157e+308"),
    ("date", "'0001-01-01'", "'9999-12-31'", "0001-01-01", "9999-12-31"),
    ("datetime(3)", "'1955-06-07 08:09:10.005'", "'2024-02-29'", "1955-06-07 08:09:10.005", "2024-02-29 00:00:00"),
    (
        "timestamp(6) NULL",
        "'1970-01-01 00:00:01'",
        "'2038-01-19 03:14:07.999999'",
        "1970-01-01 00:00:01+00",
        "2038-01-19 03:14:07.999999+00",
    ),
    ("time(2)", "'00:00:00'", "'23:59:59.99'", "00:00:00", "23:59:59.99"),
    ("char(3)", "'a'", "''", "a", ""),
    ("varchar(9) CHARACTER SET latin1", "'€é\\\\'", "_latin1 x'81'", "€é\\", "\x81"),
    ("varchar(9) CHARACTER SET cp1251", "'Привет?'", "''", "Привет?", ""),
    ("varchar(9) CHARACTER SET sjis", "'表示'", "'a '", "表示", "a "),
    ("text CHARACTER SET utf16", "'😀'", "'\\\\N'", "😀", "\\N"),
    ("enum('2','1','it''s','a\\\\b')", "'1'", "'a\\\\b'", "1", "a\\b"),
    ("set('a','b','c')", "''", "'c,a'", "", "a,c"),
    ("json", """'{"a": [1.5, "é"]}'""", "'null'", '{"a": [1.5, "é"]}', "null"),
    ("binary(3)", "x'00'", "x'ff0927'", r"\x000000", r"\xff0927"),
    ("blob", "''", "x'5c4e0a00e4'", r"\x", r"\x5c4e0a00e4"),
    (
        "geometry",
        "POINT(1, 2)",
        "ST_GeomFromText('POINT(1 2)', 3857)",
        rf"\x{POINT}",
        rf"\x0101000020110f0000{POINT[10:]}",
    ),
]


def fill(database):
    columns = ", ".join(f"c{i} {kind[0]}" for i, kind in enumerate(TYPES))
    rows = ", ".join(f"({n}, {', '.join(kind[n] if n else 'NULL' for kind in TYPES)})" for n in range(3))
    database.sql(f"CREATE TABLE t (id int PRIMARY KEY, {columns}); INSERT INTO t VALUES {rows}")


def stored(database):
    """The bytes of each value, and all bits of a float."""
    shown = (f"c{i} + 0e0" if kind[0].startswith("float") else f"hex(concat(c{i}))" for i, kind in enumerate(TYPES))
    return database.rows(f"SELECT {', '.join(shown)} FROM t ORDER BY id")


@pytest.mark.parametrize("reading", [T, ("--query", "SELECT * FROM t", "--into", "t")], ids=["table", "query"])
@pytest.mark.postgres_only
def test_each_type_reaches_postgres(any_my, pg, reading):
    fill(any_my)
    copy(any_my, pg, *reading, "--verify")
    for n in 1, 2:
        assert pg.rows(f"SELECT * FROM t WHERE id = {n}") == [[str(n), *(kind[n + 2] for kind in TYPES)]]
    assert (
        pg.sql("SELECT num_nonnulls(VARIADIC array_agg(value)) FROM t, json_each_text(to_json(t)) WHERE id = 0") == "1"
    )


@pytest.mark.parametrize("local_infile", [1, 0], ids=["load", "insert"])
def test_each_type_comes_back_from_postgres(any_my, pg, local_infile):
    fill(any_my)
    before = stored(any_my)
    copy(any_my, pg, *T)
    any_my.sql("TRUNCATE t")
    with any_my.setting("local_infile", local_infile):
        copy(pg, any_my, *T, "--verify")
    assert stored(any_my) == before


@pytest.mark.parametrize("route", ["my-maria", "maria-my"], indirect=True)
def test_each_type_is_created_on_the_other_server(route):
    fill(route.source)
    route.copy("--verify")
    assert stored(route.target) == stored(route.source)


def test_floats_keep_each_bit(any_my, pg, pg2):
    chance = random.Random(1)
    singles = [*struct.unpack("2000f", chance.randbytes(8000)), 7.038531e-26]
    doubles = struct.unpack("2001d", chance.randbytes(8 * 2001))
    rows = ", ".join(f"('{f!r}', '{d!r}')" for f, d in zip(singles, doubles, strict=True) if "n" not in f"{f}{d}")
    pg.sql(f"CREATE TABLE t (f real, d float8); INSERT INTO t VALUES {rows}")
    copy(pg, any_my, *T)
    copy(any_my, pg2, *T)
    bits = "SELECT float4send(f), float8send(d) FROM t ORDER BY 1, 2"
    assert pg2.sql(bits) == pg.sql(bits)


def test_dates_that_no_calendar_has(any_my, pg, maria2, tmp_path):
    any_my.sql("""SET sql_mode = 'ALLOW_INVALID_DATES';
        CREATE TABLE t (id int PRIMARY KEY, d date NOT NULL, m datetime(6), s timestamp NULL);
        INSERT INTO t VALUES (1, '2024-01-02', NULL, NULL), (2, '0000-00-00', 0, 0),
                             (3, '2024-00-15', '2023-02-30 01:02:03.000004', NULL), (4, '2023-02-29', NULL, NULL)""")
    assert 'column "d": 0000-00-00 is no date' in refusal(any_my, pg, *T)
    assert copy(any_my, pg, *T, "--rejects", tmp_path / "rejects")["rows_rejected"] == 3
    assert "2024-00-15" in (tmp_path / "rejects").read_text()
    copy(any_my, pg, *T, "--into", "nulled", "--unfit", "null")
    assert pg.rows("SELECT count(*), count(d), count(m), count(s) FROM nulled") == [["4", "1", "0", "0"]]
    copy(any_my, maria2, *T)
    assert maria2.sql("SELECT * FROM t") == any_my.sql("SELECT * FROM t")


def test_a_time_beyond_a_day(any_my, pg):
    any_my.sql("CREATE TABLE t (v time(1)); INSERT INTO t VALUES ('838:59:59'), ('-00:00:00.5')")
    before = any_my.sql("SELECT * FROM t ORDER BY v")
    assert "838:59:59" in refusal(any_my, pg, *T)
    copy(any_my, pg, *T, "--type", "v=interval")
    assert pg.sql("SELECT * FROM t ORDER BY v DESC").split() == ["838:59:59", "-00:00:00.5"]
    copy(pg, any_my, *T, "--mode", "replace")
    assert any_my.sql("SELECT * FROM t ORDER BY v") == before


def test_bytes_that_are_no_text_in_their_character_set(any_my, pg):
    any_my.sql("CREATE TABLE t (v varchar(5) CHARACTER SET cp1251); INSERT INTO t VALUES (x'4198')")
    assert r"\x4198 is no text" in refusal(any_my, pg, *T)


def test_labels_that_the_catalog_cannot_show(any_my, maria2):
    any_my.sql("CREATE TABLE t (v enum('😀', '🙁') COLLATE utf8mb4_bin); INSERT INTO t VALUES ('🙁')")
    copy(any_my, maria2, *T)
    copy(maria2, any_my, *T, "--mode", "append")
    assert any_my.sql("SELECT v + 0 FROM t").split() == ["2", "2"]


def test_mariadbs_own_types(maria, maria2, my, pg):
    row = ["00112233-4455-4677-8899-aabbccddeeff", "2001:db8::1", "10.0.0.1"]
    maria.sql(f"CREATE TABLE t (u uuid, a inet6, b inet4); INSERT INTO t VALUES {tuple(row)}")
    for target in maria2, my, pg:
        copy(maria, target, *T, "--verify")
        assert target.rows("SELECT * FROM t") == [row]
    assert pg.sql("SELECT pg_typeof(u) FROM t") == "uuid"


UNFIT = [
    ("tinyint", "128"),
    ("int unsigned", "-1"),
    ("bit(3)", "8"),
    ("year", "69"),
    ("decimal(4,2)", "1.005"),
    ("float(7,2)", "0.125"),
    ("double", "NaN"),
    ("datetime", "2024-01-01 00:00:00.5"),
    ("timestamp NULL", "1969-12-31 23:59:59"),
    ("time", "00:00:00.5"),
    ("varchar(2) CHARACTER SET utf8mb4", "ééé"),
    ("varchar(2)", "ab "),
    ("tinytext CHARACTER SET utf8mb4", "é" * 128),
    ("varchar(5) CHARACTER SET latin1", "Ω"),
    ("varchar(5) CHARACTER SET utf8mb3", "😀"),
    ("varchar(5) CHARACTER SET koi8r", "é"),
    ("enum('a','b')", "A"),
    ("enum('a','b')", "1"),
    ("set('a','b')", "b,a"),
    ("geometry", r"\x00"),
]


def test_the_server_gets_no_value_that_it_would_change(any_my, tmp_path):
    any_my.sql(f"CREATE TABLE t ({', '.join(f'c{i} {kind}' for i, (kind, _) in enumerate(UNFIT))})")
    nulls = {f"c{i}": None for i in range(len(UNFIT))}
    lines = [json.dumps(nulls | {f"c{i}": value}) for i, (_, value) in enumerate(UNFIT)]
    source = save(tmp_path / "t.jsonl", "\n".join([json.dumps(nulls), *lines]))
    declare = ("--declare", ", ".join(f"{name} text" for name in nulls))
    assert 'column "c' in refusal(source, any_my, *declare)
    copy(source, any_my, *declare, "--rejects", tmp_path / "rejects")
    assert {json.loads(line)["column"] for line in (tmp_path / "rejects").read_text().splitlines()} == set(nulls)


@pytest.mark.parametrize("local_infile", [1, 0], ids=["load", "insert"])
def test_a_warning_is_a_failure(any_my, pg, local_infile):
    any_my.sql("CREATE TABLE t (id int PRIMARY KEY, v varchar(5) CHARACTER SET dec8); INSERT INTO t VALUES (9, 'old')")
    with any_my.setting("local_infile", local_infile):
        for values, words in ("(1, 'Ω')", "Incorrect string"), ("(1, 'a'), (1, 'b')", "Duplicate"):
            query = f"SELECT * FROM (VALUES {values}) AS v (id, v)"
            assert words in refusal(pg, any_my, "--query", query, "--into", "t", "--mode", "replace")
    assert (any_my.rows("SELECT * FROM t"), any_my.tables()) == ([["9", "old"]], ["t"])


def test_mysqls_json_takes_just_the_numbers_that_it_keeps(my, tmp_path):
    chance = random.Random(1)
    numbers = [repr(chance.random() * 10.0 ** chance.randrange(-40, 40)) for _ in range(1500)]
    numbers += [f"{chance.random() * 1000:.{chance.randrange(1, 19)}f}" for _ in range(500)]
    numbers += ["0.9999999999999999", "1e-30", "18446744073709551615", "18446744073709551617", "-9223372036854775809"]
    my.sql("CREATE TABLE t (id int, v json); CREATE TABLE direct LIKE t")
    my.sql("INSERT INTO direct VALUES " + ", ".join(f"({i}, '{number}')" for i, number in enumerate(numbers)))
    kept = [i for i, text in my.rows("SELECT * FROM direct") if Decimal(text) == Decimal(numbers[int(i)])]
    source = save(tmp_path / "t.csv", "id,v\n" + "".join(f"{i},{number}\n" for i, number in enumerate(numbers)))
    assert "LONGTEXT keeps it" in refusal(source, my)
    copy(source, my, "--rejects", tmp_path / "rejects", "--max-rejects", len(numbers))
    assert my.sql("SELECT id FROM t").split() == kept


def test_mariadb_has_no_negative_zero(maria, pg):
    query = ("--query", "SELECT '-0'::float8 AS v", "--into", "t")
    assert "--round" in refusal(pg, maria, *query)
    copy(pg, maria, *query, "--round")


def test_postgres_types_get_fitting_columns(any_my, pg):
    wide = ", ".join(f"w{i} varchar(4000)" for i in range(5))
    pg.sql(f"""CREATE TABLE t (k text PRIMARY KEY, z timestamptz, u uuid, j jsonb, a int[], c char(3), {wide});
        INSERT INTO t VALUES ('a', '2100-01-01 12:00+02', md5('')::uuid, '{{"b":1,"aa":2}}', '{{7,NULL}}', 'x'),
                             ('A', NULL, NULL, NULL, NULL, NULL), ('a ', NULL, NULL, NULL, NULL, NULL)""")
    copy(pg, any_my, *T, "--verify")
    assert any_my.rows("SELECT z, json_extract(j, '$.aa'), json_length(a) FROM t WHERE k = 'a'") == [
        ["2100-01-01 10:00:00.000000", "2", "2"]
    ]
    assert "PRIMARY KEY (`k`)" in any_my.sql("SHOW CREATE TABLE t")
    any_my.sql("CREATE TABLE padded (c char(3))")
    copy(pg, any_my, *T, "--columns", "c", "--into", "padded", "--verify")
    assert records(any_my, "--table", "padded", "--where", "c IS NOT NULL") == [{"c": "x"}]


@pytest.mark.parametrize("size", [0xFFFFFF - 6, 40 << 20], ids=["one full packet", "three packets"])
def test_a_row_of_several_packets(maria, maria2, size):
    maria.sql(
        f"CREATE TABLE t (v longblob); INSERT INTO t VALUES (left(repeat('ab\\\\\\tc', {size // 4}), {size})), ('x')"
    )
    assert "--max-row-bytes" in refusal(maria, maria2, *T, "--max-row-bytes", "1MB")
    copy(maria, maria2, *T)
    assert maria2.sql("SELECT md5(v) FROM t") == maria.sql("SELECT md5(v) FROM t")


@pytest.mark.parametrize("kind", ["enum", "set"])
def test_labels_that_the_catalog_shows_with_a_question_mark(any_my, lite, kind):
    def load(value):
        lite.sql(f"DELETE FROM t; INSERT INTO t VALUES ('{value}')")
        return (lite, any_my, *T, "--mode", "append")

    any_my.sql(f"CREATE TABLE t (v {kind}('yes', 'who?', '😀') COLLATE utf8mb4_general_ci)")
    lite.sql("CREATE TABLE t (v TEXT)")
    for changed in "YES", "2", "😁":
        assert 'column "v"' in refusal(*load(changed))
    copy(*load("who?"))
    assert any_my.sql("SELECT v FROM t") == "who?"
    any_my.sql(f"DROP TABLE t; CREATE TABLE t (v {kind}('😀', '😁') COLLATE utf8mb4_bin)")
    copy(*load("😁"))
    assert any_my.sql("SELECT v FROM t") == "😁"
