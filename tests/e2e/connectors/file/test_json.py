"""JSON Lines, and arrays of objects."""

import json

import pytest
from files import pipe, records, save, types
from support import copy, headrace, refusal

ROWS = [{"a": 1, "b": 'x}"{'}, {"a": None, "b": ""}, {"a": 3, "b": None}]
FILES = {
    "lines.jsonl": '{"a":1,"b":"x}\\"{"}\n{"b":""}\n{"a":3}\n',
    "any order.jsonl": '\ufeff{"a":1,"b":"x}\\"{"}\r\n\r\n{"b":"","a":null}\r\n{"b":null,"a":3}',
    "array.json": json.dumps(ROWS),
    "indented.json": json.dumps(ROWS, indent=2),
    "lines.json": "\n".join(map(json.dumps, ROWS)),
    "one after another.json": "".join(json.dumps(row, indent=1) for row in ROWS),
    "indented.jsonl": "\n".join(json.dumps(row, indent=1) for row in ROWS),
    "carriage returns.jsonl": "\r".join(map(json.dumps, ROWS)),
    "unnamed": json.dumps(ROWS),
}


@pytest.mark.parametrize("name", FILES)
def test_any_layout_gives_the_same_rows(tmp_path, name):
    assert records(save(tmp_path / name, FILES[name])) == ROWS


def test_numbers_keep_all_their_digits(pg, tmp_path):
    big, fine = "123456789012345678901234567890123456789012345", "0.12345678901234567890123456789"
    file = save(tmp_path / "t.jsonl", f'{{"big":{big},"fine":{fine},"id":9007199254740993,"doc":{{"n":[{fine}]}}}}\n')
    copy(file, pg)
    assert pg.rows("SELECT big, fine, id, doc::jsonb->'n'->>0 FROM t") == [[big, fine, "9007199254740993", fine]]
    assert headrace("copy", pg, "-", "--table", "t", "--format", "jsonl").stdout.replace(" ", "") == file.read_text()


def test_a_string_stays_text_and_mixed_values_stay_json(tmp_path):
    file = save(tmp_path / "t.jsonl", '{"s":"12","d":"2024-01-01","m":1}\n{"s":"13","d":"2024-01-02","m":"1"}\n')
    assert types(file) == {"s": "text", "d": "text", "m": "jsonb"}
    assert [row["m"] for row in records(file)] == [1, "1"]


def test_the_targets_types_direct_the_reading(ch, tmp_path):
    columns = "n UInt8, t DateTime('UTC'), a Array(Nullable(Int8)), m Map(String, Int8), s String"
    ch.sql(f"CREATE TABLE t ({columns}) ENGINE = MergeTree ORDER BY n")
    row = '{"N":"7","t":"2024-01-01T05:45:00+05:45","a":[1,null],"m":{"k":2},"s":1.50}'
    copy(save(tmp_path / "t.jsonl", row), ch)
    assert ch.rows("SELECT * FROM t") == [["7", "2024-01-01 00:00:00", "[1,NULL]", "{'k':2}", "1.50"]]


def test_a_late_key_is_never_dropped(lite, tmp_path):
    text = f'{{"a":"{"x" * 100}"}}\n' * 200_000 + '{"a":"y","late":1}\n'
    file = save(tmp_path / "t.jsonl", text)
    copy(file, lite)
    assert lite.sql("SELECT count(*), sum(late) FROM t") == "200001\t1"

    lite.sql("CREATE TABLE u (a TEXT)")
    assert '"late"' in refusal(file, lite, "--into", "u", status=2)
    assert (
        'line 200001: the key "late"' in pipe(text.encode(), "copy", "-", lite, "--into", "u", status=3).stderr.decode()
    )
    assert lite.sql("SELECT count(*) FROM u") == "0"
    assert copy(file, lite, "--into", "u", "--columns", "a")["rows_written"] == 200_001


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("t.jsonl", '{"a":1}\n{"a":2\n', "line 2: the row is not valid JSON"),
        ("t.jsonl", '{"a":1}\n[1]\n', "line 2: the row is not a JSON object"),
        ("t.jsonl", '{"a":1}\n{"a":1,"a":2}\n', 'line 2: the key "a" occurs twice'),
        ("t.json", '[{"a":1},\n{"a":2}', "cut short"),
        ("t.json", '[{"a":1},\n{"a":', "line 2: the JSON is cut short"),
        ("t.jsonl", '{"a":1}\n{"a":NaN}\n', "line 2: the row is not valid JSON: JSON has no bare NaN"),
        ("t.jsonl", "{'a':1}\n", "double quotes"),
        ("t.jsonl", '{"a":"#", }\n', "no comma after a last item"),
        ("t.jsonl", '{"a":1},\n', "no comma at their ends"),
        ("t.jsonl", '// by ann\n{"a":1}\n', "no comments"),
        ("t.json", "[[1,2],[3,4]]", "not an array of JSON objects"),
        ("t.json", '[{"a":1},\n2]', "line 2: the file is not an array of JSON objects"),
    ],
)
def test_bad_json_is_refused_with_its_line(lite, tmp_path, name, text, words):
    assert words in refusal(save(tmp_path / name, text), lite)
    assert not lite.url.exists()


@pytest.mark.parametrize("rows", [0, 1, 50_000])
def test_an_array_that_we_write_is_json(pg, tmp_path, rows):
    query = f"SELECT i, 'NaN'::float8 AS f, E'{{\\n}}'::json AS j FROM generate_series(1, {rows}) AS i"
    copy(pg, tmp_path / "t.json", "--query", query, "--jobs", 2, "--split-by", "i")
    written = json.loads((tmp_path / "t.json").read_text())
    assert sorted(written, key=lambda row: row["i"]) == [{"i": i + 1, "f": "NaN", "j": {}} for i in range(rows)]
