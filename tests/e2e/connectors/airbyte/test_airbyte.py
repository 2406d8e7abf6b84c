"""Airbyte's streams as tables: types, selection, raw tables and inspect."""

import json
import resource

import pytest
from airbytes import INSTANT, INTEGER, STRING, message, record, rows, state, status, stream
from files import save
from support import copy, finish, headrace, refusal, report, start

UPSERT = ("--incremental", "--mode", "upsert")

# For each field: its schema, a value, and then its type and its text in PostgreSQL and in ClickHouse.
TYPES = {
    "text": (STRING, '"é\\"\\ud83d\\ude00"', "text", 'é"😀', "String", 'é"😀'),
    "not_text": (STRING, '{"a": 1.10}', "text", '{"a":1.10}', "String", '{"a":1.10}'),
    "flag": ({"type": "boolean"}, "true", "boolean", "t", "Bool", "true"),
    "whole": (INTEGER, "-9223372036854775808", "bigint", "-9223372036854775808", "Int64", "-9223372036854775808"),
    "quoted": ({"type": "number", "airbyte_type": "integer"}, '"12"', "bigint", "12", "Int64", "12"),
    "price": ({"type": "number"}, "-12.25", "numeric", "-12.25", "Decimal(76, 10)", "-12.25"),
    "long": (
        {"type": ["integer", "number"]},
        "12345678901234567890.1234567890123456789",
        "numeric",
        "12345678901234567890.1234567890123456789",
        "Decimal(76, 26)",
        "12345678901234567890.1234567890123456789",
    ),
    "tiny": ({"type": "number"}, "1e-7", "numeric", "0.0000001", "Decimal(76, 11)", "0.0000001"),
    "big": ({"type": "string", "airbyte_type": "big_integer"}, '"7"', "numeric", "7", "Decimal(76, 10)", "7"),
    "day": ({"type": "string", "format": "date"}, '"2024-02-29"', "date", "2024-02-29", "Date32", "2024-02-29"),
    "instant": (
        {"anyOf": [{"type": "null"}, INSTANT]},
        '"2024-01-31T23:59:59.5+02:00"',
        "timestamp with time zone",
        "2024-01-31 21:59:59.5+00",
        "DateTime64(6, 'UTC')",
        "2024-01-31 21:59:59.500000",
    ),
    "wall": (
        {**INSTANT, "airbyte_type": "timestamp_without_timezone"},
        '"2024-01-31T23:59:59"',
        "timestamp without time zone",
        "2024-01-31 23:59:59",
        "DateTime64(6, 'UTC')",
        "2024-01-31 23:59:59.000000",
    ),
    "clock": (
        {"type": "string", "format": "time", "airbyte_type": "time_without_timezone"},
        '"12:00:01"',
        "time without time zone",
        "12:00:01",
        "Time64(6)",
        "12:00:01.000000",
    ),
    "zoned": (
        {"type": "string", "format": "time"},
        '"12:00:01+02:00"',
        "text",
        "12:00:01+02:00",
        "String",
        "12:00:01+02:00",
    ),
    "list": ({"type": "array"}, '[1.10,{"a":null}]', "jsonb", '[1.10, {"a": null}]', "String", '[1.10,{"a":null}]'),
    "anything": ({}, '"word"', "jsonb", '"word"', "String", '"word"'),
}


def test_types_come_from_the_schema_and_values_stay_exact(scripted, pg, ch):
    data = ",".join(f'"{name}":{case[1]}' for name, case in TYPES.items())
    scripted.has(stream("t", {name: case[0] for name, case in TYPES.items()}))
    scripted.sends(record("t", f"{{{data}}}"), record("t", {}))
    # The second load finds the columns there, and reads straight into their types.
    for target in (pg, ch, pg, ch):
        copy(scripted, target, "--mode", "append")

    nulls = [[r"\N"] * len(TYPES)] * 2
    kinds = "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum > 0"
    assert pg.rows(f"{kinds} ORDER BY attnum") == [[case[2]] for case in TYPES.values()]
    assert pg.rows("SELECT * FROM t ORDER BY whole") == [[case[3] for case in TYPES.values()]] * 2 + nulls
    described = [row[1].replace("\\", "") for row in ch.rows("DESCRIBE t")]
    assert described == [f"Nullable({case[4]})" for case in TYPES.values()]
    assert ch.rows("SELECT * FROM t ORDER BY whole") == [[case[5] for case in TYPES.values()]] * 2 + nulls


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (INTEGER, "1.5"),
        (INTEGER, "9223372036854775808"),
        (INTEGER, '"1,000"'),
        ({"type": "boolean"}, '"no"'),
        ({"type": "string", "format": "date"}, '"31/01/2024"'),
        (INSTANT, '"2024-01-31T00:00:00.123456789Z"'),
        (STRING, '"\\ud83d"'),
    ],
)
def test_a_value_that_does_not_fit_is_refused_or_set_aside(scripted, lite, tmp_path, schema, value):
    bad = record("t", f'{{"id":2,"x":{value}}}')
    scripted.has(stream("t", {"id": INTEGER, "x": schema})).sends(record("t", {"id": 1}), bad)
    assert 'stream t, id 2, column "x"' in refusal(scripted, lite)
    assert lite.tables() == []

    result = copy(scripted, lite, "--rejects", tmp_path / "rejects.jsonl")
    assert (result["rows_read"], result["rows_written"], result["rows_rejected"]) == (2, 1, 1)
    assert json.loads((tmp_path / "rejects.jsonl").read_text())["record"] == bad.strip()
    assert lite.rows("SELECT id FROM t") == [["1"]]


@pytest.mark.parametrize("name", ["pg", "lite"])
def test_a_field_that_has_become_text_loses_no_leading_zero(scripted, request, name):
    target = request.getfixturevalue(name)
    copy(scripted.sends(rows("a", (1, 1))), target)
    scripted.has(stream("a", {"id": INTEGER, "v": STRING}))
    copy(scripted.sends(rows("a", (2, "0"), (3, "70"))), target, "--mode", "append")
    assert "would lose its start" in refusal(scripted.sends(rows("a", (4, "007"))), target, "--mode", "append")
    copy(scripted, target, "--mode", "append", "--type", "v=bigint")
    assert target.rows("SELECT v FROM a ORDER BY id") == [["1"], ["0"], ["70"], ["7"]]


def test_a_chosen_type_takes_what_the_schemas_cannot(scripted, pg):
    scripted.sends(rows("a", (1, 2**70)))
    copy(scripted, pg, "--type", "v=numeric")
    assert pg.rows("SELECT v FROM a") == [[str(2**70)]]


def test_messages_may_have_any_order_and_spacing_among_noise(scripted, lite):
    body = {"data": {"v": 2, "extra": None, "id": 2}, "emitted_at": 1, "namespace": None, "stream": "a"}
    scripted.sends(
        'SELECT "STATE" FROM t\n\n',
        '{"type":"DEBUG","message":"x"}\n',
        rows("a", (1, 1)),
        json.dumps({"record": body, "type": "RECORD"}) + "\r\n",
        record("a", '{"\\u0069d":3}', meta={"changes": []}).strip(),
    )
    assert copy(scripted, lite)["warnings"] == []
    assert lite.rows("SELECT * FROM a") == [["1", "1"], ["2", "2"], ["3", r"\N"]]


def test_records_of_a_stream_that_the_catalog_lacks_are_left_out_only_on_request(scripted, lite):
    copy(scripted.sends(rows("a", (1, 1))), lite)
    scripted.sends(rows("A", (2, 2)), rows("audit", (3, 3)))
    assert 'stream "A", which its catalog lacks' in refusal(scripted, lite, "--mode", "replace", status=1)
    assert '"audit"' in refusal(scripted, lite, "--mode", "replace", "--ignore-stream", "A", status=1)
    assert lite.rows("SELECT id FROM a") == [["1"]]
    copy(scripted.sends(rows("audit", (3, 3)), rows("a", (2, 2))), lite, "--mode", "replace", "--ignore-stream", "a*")
    assert lite.rows("SELECT id FROM a") == [["2"]]


def test_a_value_that_the_source_has_nulled_is_loaded_only_on_request(scripted, lite):
    changes = {"changes": [{"field": "v", "change": "NULLED", "reason": "SOURCE_RETRIEVAL_ERROR"}]}
    scripted.sends(record("a", {"id": 1, "v": None}, meta=changes))
    assert "--unfit v=null" in refusal(scripted, lite, "--unfit", "id=null")
    assert "NULLED" in copy(scripted, lite, "--unfit", "v=null")["warnings"][0]
    assert lite.rows("SELECT * FROM a") == [["1", r"\N"]]


@pytest.mark.parametrize("name", ["pg", "ch", "lite"])
def test_fields_that_the_schema_lacks_are_kept(scripted, request, name):
    target = request.getfixturevalue(name)
    upsert = ("--incremental", "--mode", "upsert", "--checkpoint", "0")

    def extras():
        found = target.rows("SELECT id, _airbyte_extra FROM a ORDER BY id")
        return [None if text == r"\N" else json.loads(text) for _, text in found]

    late = record("a", {"id": 2, "note": "new", "v": 1, "deep": {"x": [1]}, "nothing": None})
    result = copy(scripted.sends(rows("a", (1, 1)), state("a", {"at": 1}), late), target, *upsert)
    assert (result["rows_read"], extras()) == (2, [None, {"note": "new", "deep": {"x": [1]}}])
    copy(scripted.sends(rows("a", (2, 2))), target, *upsert)
    assert extras() == [None, None]
    for sent, wanted in [(record("a", {"n": 1, "id": 1}), [{"n": 1}]), (rows("a", (1, 1)), [None])]:
        copy(scripted.sends(sent), target, "--mode", "replace")
        assert extras() == wanted


def test_such_fields_are_kept_where_nothing_can_be_read_twice(scripted, lite, tmp_path):
    many = rows("a", *((n, n) for n in range(9000)))
    scripted.sends(rows("a", (0, "bad")), many, record("a", {"id": 1, "v": 1, "n": 7}))
    rejects = ("--rejects", tmp_path / "rejects.jsonl")
    printed = headrace("copy", scripted, "-", "--format", "jsonl", *rejects).stdout.splitlines()
    assert (len(printed), json.loads(printed[-1])) == (9001, {"id": 1, "v": 1, "_airbyte_extra": {"n": 7}})
    assert len(rejects[1].read_text().splitlines()) == 1
    copy(scripted, lite, "--columns", "id")
    assert lite.rows("SELECT * FROM a WHERE id = 1") == [["1"], ["1"]]


def test_streams_are_chosen_by_name_pattern_and_namespace(scripted, lite):
    odd = 'O\'dd "näme"; x'
    scripted.has(stream("t", namespace="one"), stream("t", namespace="two"), stream(odd), stream("free", {}))
    scripted.sends(
        record("t", {"id": 1}, namespace="one"),
        record("t", {"id": 2}, namespace="two"),
        rows(odd, (3, 3)),
        record("free", {"any": [1]}),
    )
    copy(scripted, lite, "--table", "two.t", "--table", "O*", "--table", "free")
    assert [given["stream"].get("namespace") for given in scripted.given_streams] == ["two", None, None]
    assert lite.tables() == [odd, "free", "t"]
    assert lite.rows("SELECT id FROM t") == [["2"]]
    assert lite.rows("SELECT data FROM free") == [['{"any":[1]}']]
    assert "did you mean free" in refusal(scripted, lite, "--table", "fre", status=2)
    assert "would both be loaded into" in refusal(scripted, lite, "--table", "t", "--mode", "append", status=2)
    assert len(scripted.calls("read")) == 1


def test_slices_take_each_record_once_and_keep_their_order(scripted, pg):
    scripted.has(stream("a", {"id": INTEGER, "v": INTEGER, "n": INTEGER, "pad": STRING}))
    pads = {5000: "x" * 600_000}
    lines = (record("a", {"id": n % 10, "v": 1, "n": n, "pad": pads.get(n)}) for n in range(20_000))
    result = copy(scripted.sends("".join(lines)), pg, *UPSERT, "--raw", "--jobs", "6")
    assert min(table["slices"] for table in result["tables"]) > 1
    assert pg.rows("SELECT n FROM a ORDER BY id") == [[str(n)] for n in range(19_990, 20_000)]
    in_order = "SELECT (_airbyte_data->>'n')::int FROM _airbyte_raw_a ORDER BY _airbyte_ab_id::uuid"
    assert pg.rows(in_order) == [[str(n)] for n in range(20_000)]


def test_streams_may_outnumber_the_files_that_can_be_open(scripted, lite):
    names = [f"t{n}" for n in range(60)]
    scripted.has(*map(stream, names)).sends(*(rows(name, (1, 1)) for name in names))
    finish(start("copy", scripted, lite, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))))
    assert lite.sql(";".join(f"SELECT id FROM {name}" for name in names)).split() == ["1"] * len(names)


def test_checks_and_verify_read_the_spooled_records(scripted, pg):
    scripted.sends(rows("a", (1, 1), (1, 2)))
    assert "check uniq failed" in refusal(scripted, pg, "--check", "uniq=id", status=4)
    checks = copy(scripted, pg, "--verify", "--check", "not_null", "--columns", "v:w")["checks"]
    assert [check["result"] for check in checks] == ["passed", "passed"]
    assert pg.rows("SELECT w FROM a ORDER BY w") == [["1"], ["2"]]


@pytest.mark.parametrize("name", ["pg", "ch", "lite"])
def test_full_refresh_appends_replaces_and_empties(scripted, request, name):
    target = request.getfixturevalue(name)
    scripted.sends(rows("a", (1, 1)), state("a", {"__ab_full_refresh_sync_complete": True}))
    copy(scripted, target)
    assert "already has rows" in refusal(scripted, target, status=2)
    copy(scripted, target, "--mode", "append")
    assert target.rows("SELECT id FROM a") == [["1"], ["1"]]

    scripted.has(stream("a", {"id": INTEGER, "v": INTEGER, "new": STRING})).sends(record("a", {"id": 2, "new": "x"}))
    copy(scripted, target, "--mode", "replace")
    assert target.rows("SELECT * FROM a") == [["2", r"\N", "x"]]
    copy(scripted.sends(status("a", "STARTED"), status("a", "COMPLETE")), target, "--mode", "replace")
    assert target.rows("SELECT * FROM a") == []
    assert not any("state" in call for call in scripted.calls("read"))
    assert [scripted.given_streams[0][key] for key in ("sync_mode", "destination_sync_mode")] == [
        "full_refresh",
        "overwrite",
    ]


@pytest.mark.parametrize("name", ["pg", "ch", "lite"])
def test_typed_tables_are_rebuilt_from_raw_ones_without_a_read(scripted, request, name):
    target = request.getfixturevalue(name)
    for mark, notes in enumerate(["ab", "cd"]):
        lines = [record("a", {"id": 1, "v": 1, "note": note}) for note in notes]
        copy(scripted.sends(*lines, state("a", {"at": mark})), target, *UPSERT, "--raw-only")
    assert "a" not in target.tables()
    (first,) = target.rows("SELECT * FROM _airbyte_raw_a ORDER BY _airbyte_ab_id LIMIT 1")
    assert json.loads(first[1]) == {"id": 1, "v": 1, "note": "a"}
    assert "22:13:20.123" in first[2]

    scripted.has(stream("a", {"id": INTEGER, "v": INTEGER, "note": STRING}))
    copy(scripted, target, *UPSERT, "--from-raw")
    assert target.rows("SELECT * FROM a") == [["1", "1", "d"]]
    assert len(scripted.calls("read")) == 2

    copy(scripted.sends(rows("a", (2, 2))), target, *UPSERT, "--raw")
    assert scripted.given_state[0]["stream"]["stream_state"] == {"at": 1}
    assert target.rows("SELECT id FROM a ORDER BY id") == [["1"], ["2"]]


def test_a_rebuild_of_an_appended_table_repeats_no_row(scripted, lite):
    scripted.sends(rows("a", (1, 1), (1, 2)))
    for tables in ("--raw", "--from-raw"):
        copy(scripted, lite, "--mode", "append", tables)
    assert lite.rows("SELECT v FROM a") == [["1"], ["2"]]


def test_files_are_targets_too(scripted, tmp_path):
    files = tmp_path / "*.jsonl"
    increment = ("--incremental", "--mode", "append", "--raw-only")
    assert "--state" in refusal(scripted, files, *increment, status=2)
    for number in (1, 2):
        scripted.sends(rows("a", (number, 0)), state("a", {"at": number}))
        copy(scripted, files, *increment, "--state", tmp_path / "state.json")
    assert scripted.given_state[0]["stream"]["stream_state"] == {"at": 1}
    copy(scripted, files, "--from-raw")
    assert (tmp_path / "a.jsonl").read_text() == '{"id":1,"v":0}\n{"id":2,"v":0}\n'
    assert headrace("copy", scripted, "-").stdout == "id,v\n2,0\n"


def test_a_rebuild_needs_its_raw_table(scripted, lite):
    copy(scripted.sends(rows("a", (1, 1))), lite)
    assert "_airbyte_raw_a" in refusal(scripted, lite, "--from-raw", "--mode", "replace", status=2)
    assert lite.rows("SELECT id FROM a") == [["1"]]


def test_inspect_gives_the_spec_the_check_and_the_streams(scripted, tmp_path):
    token = {"type": "string", "title": "API token", "airbyte_secret": True}
    spec = {"connectionSpecification": {"required": ["token"], "properties": {"token": token}}}
    scripted.does(spec=[message("SPEC", "spec", spec)])
    assert "token (string, required, secret): API token" in headrace("inspect", scripted).stdout
    assert scripted.calls("check") == []

    config = ("--source-config", save(tmp_path / "config.json", '{"token": "hunter2hunter2"}'))
    result = report("inspect", scripted, *config)
    assert (result["spec"], result["connection"]["succeeded"]) == (spec, True)
    (table,) = result["tables"]
    assert (table["table"], table["kind"], table["cursor"], table["key"]) == ("a", "incremental stream", "v", ["id"])
    assert [(column["name"], column["type"]) for column in table["columns"]] == [("id", "bigint"), ("v", "bigint")]

    failed = {"status": "FAILED", "message": "hunter2hunter2 has expired"}
    scripted.does(check=[message("CONNECTION_STATUS", "connectionStatus", failed)])
    assert report("inspect", scripted, *config, status=1)["error"].endswith("failed: <token> has expired")


def test_a_plan_reads_no_records(scripted, pg):
    (table,) = report("plan", scripted, pg, *UPSERT)["tables"]
    assert [column["target_type"] for column in table["columns"]] == ["bigint", "bigint"]
    assert (scripted.calls("read"), pg.tables()) == ([], [])


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("copy SOURCE t.db --incremental", "--mode append or"),
        ("copy SOURCE t.db --incremental --mode replace", "--mode append or"),
        ("copy SOURCE t.db --raw --raw-only", "one of --raw"),
        ("copy SOURCE t.db --from-start", "need --incremental"),
        ("copy SOURCE t.db --missing-rows delete", "with --mode upsert"),
        ("copy SOURCE t.db --where id>1", "do not apply to an Airbyte source"),
        ("copy SOURCE t.db --cursor v", "--stream-cursor"),
        ("copy SOURCE t.db --stream-key b=id", "has no stream b"),
        ("copy SOURCE t.db --stream-key a=idd", "has no field idd; did you mean id"),
        ("copy SOURCE t.db --stream-cursor v", "is not STREAM=FIELD"),
        ("copy SOURCE t.db --source-config missing.json", "missing.json"),
        ("copy SOURCE t.db --source-config t.csv", "not one valid JSON object"),
        ("diff SOURCE t.db", "can only be copied"),
        ("copy t.csv SOURCE", "can only be a source"),
        ("copy t.csv t.db --raw", "for an Airbyte source"),
        ("copy airbyte: t.db", "airbyte:COMMAND"),
        ("copy airbyte:'open t.db", "not closed"),
        ("copy airbyte:./missing t.db", "cannot run ./missing"),
    ],
)
def test_wrong_usage_is_named(scripted, tmp_path, monkeypatch, words, complaint):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "t.csv", "id\n1\n")
    arguments = [scripted if word == "SOURCE" else word for word in words.split()]
    assert complaint in headrace(*arguments, status=2).stderr
