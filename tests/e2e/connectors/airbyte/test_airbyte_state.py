"""Increments of Airbyte sources: merging, the three kinds of state, and checkpoints."""

import json
import shlex
import signal
from pathlib import Path

import pytest
from airbytes import (
    INSTANT,
    INTEGER,
    STRING,
    Source,
    entry,
    error,
    global_state,
    legacy_state,
    record,
    rows,
    state,
    stream,
)
from files import save
from support import copy, finish, headrace, refusal, report, start, wait_until

UPSERT, APPEND = ("--incremental", "--mode", "upsert"), ("--incremental", "--mode", "append")
EAGER = ("--checkpoint", "0")
every_target = pytest.mark.parametrize("name", ["pg", "ch", "lite"])


def pairs(target, table="a"):
    return [tuple(map(int, row)) for row in target.rows(f"SELECT id, v FROM {table} ORDER BY id, v")]


def blobs(source):
    given = (each["stream"] for each in source.given_state or ())
    return {each["stream_descriptor"]["name"]: each["stream_state"] for each in given}


@every_target
def test_the_highest_cursor_wins_and_deletes_are_applied(scripted, request, name):
    target = request.getfixturevalue(name)
    scripted.has(stream("a", {"id": INTEGER, "v": INTEGER, "_ab_cdc_deleted_at": STRING}))

    def delete(key, version):
        return record("a", {"id": key, "v": version, "_ab_cdc_deleted_at": "2024-01-31T00:00:00Z"})

    scripted.sends(rows("a", (1, 5), (1, 4), (2, 1), (3, 1), (4, 1), (5, 1)), delete(5, 2), state("a", {"at": 1}))
    copy(scripted, target, *UPSERT)
    assert (pairs(target), scripted.given_state) == ([(1, 5), (2, 1), (3, 1), (4, 1)], None)
    scripted.sends(rows("a", (1, 3), (2, 6)), delete(3, 6), delete(4, 6), rows("a", (4, 7)), state("a", {"at": 2}))
    copy(scripted, target, *UPSERT)
    assert (pairs(target), blobs(scripted)) == ([(1, 5), (2, 6), (4, 7)], {"a": {"at": 1}})
    assert scripted.given_streams[0]["destination_sync_mode"] == "append_dedup"


@every_target
def test_a_delete_that_holds_only_its_key_is_applied(scripted, request, name):
    target = request.getfixturevalue(name)
    scripted.has(stream("a", {"id": INTEGER, "v": INTEGER, "_ab_cdc_deleted_at": STRING}))
    deletes = (record("a", {"id": key, "_ab_cdc_deleted_at": "2024-01-31T00:00:00Z"}) for key in (1, 2))
    scripted.sends(rows("a", (1, 1), (2, 1), (3, 1)), *deletes, rows("a", (2, 2)))
    for tables in ("--raw", "--from-raw"):
        copy(scripted, target, *UPSERT, tables)
        assert pairs(target) == [(2, 2), (3, 1)]


def test_a_forgotten_override_does_not_replace_what_increments_have_gathered(scripted, lite):
    scripted.has(stream("a", default_cursor_field=[])).sends(rows("a", (1, 1)), state("a", {"at": 1}))
    copy(scripted, lite, *APPEND, "--stream-cursor", "a=v")
    assert "earlier increments" in refusal(scripted.sends(rows("a", (2, 2))), lite, *APPEND, status=2)
    assert pairs(lite) == [(1, 1)]
    for consent in (["--from-start"], []):
        copy(scripted, lite, *APPEND, *consent)
        assert pairs(lite) == [(2, 2)]


def test_legacy_state_cannot_shorten_the_overwrite_of_a_stream_that_has_only_increments(scripted, lite):
    scripted.has(stream("a"), stream("b", supported_sync_modes=["incremental"], source_defined_primary_key=[]))
    scripted.sends(rows("a", (1, 1)), rows("b", (1, 1)), legacy_state({"a": 1, "b": 1}))
    for _ in range(2):
        copy(scripted, lite, *UPSERT)
    assert (scripted.given_streams[1]["sync_mode"], scripted.given_state) == ("incremental", None)


def test_two_scripts_of_one_interpreter_share_no_state(scripted, lite, tmp_path):
    for source in (scripted, Source(tmp_path / "other")):
        copy(source.sends(rows("a", (1, 1)), state("a", {"of": source.folder.name})), lite, *UPSERT)
        assert source.given_state is None
    copy(scripted, lite, *UPSERT)
    assert blobs(scripted) == {"a": {"of": scripted.folder.name}}


def test_a_source_keeps_its_state_whatever_launches_it(scripted, lite, tmp_path):
    program = tmp_path / "source-shop"
    program.write_text(f'#!/bin/sh\nexec {shlex.join(scripted.command)} "$@"\n')
    program.chmod(0o755)
    scripted.sends(rows("a", (1, 1)), state("a", {"at": 1}))
    for launcher in ("", "env REGION=north"):
        copy(f"airbyte:{launcher} {program}", lite, *UPSERT)
    assert blobs(scripted) == {"a": {"at": 1}}


def test_two_configs_do_not_share_a_state(scripted, lite, tmp_path):
    north, south = (save(tmp_path / f"{name}.json", json.dumps({"shop": name})) for name in ("north", "south"))
    copy(scripted.sends(rows("a", (1, 1)), state("a", {"at": 1})), lite, *UPSERT, "--source-config", north)
    assert "give it a --state-name" in refusal(scripted, lite, *UPSERT, "--source-config", south, status=2)
    copy(scripted, lite, *UPSERT, "--source-config", south, "--state-name", "south")
    assert scripted.given_state is None
    for config in (save(north, '{"shop": "edited"}'), north.with_name("moved.json")):
        copy(scripted, lite, *UPSERT, "--source-config", north.rename(config))
        assert blobs(scripted) == {"a": {"at": 1}}


def test_a_refusal_names_a_nested_key(scripted, lite):
    scripted.has(stream("a", {"v": INTEGER, "meta": {"type": "object", "properties": {"id": INTEGER}}}))
    scripted.sends(record("a", {"v": "bad", "meta": {"id": 7}}))
    assert "stream a, meta.id 7," in refusal(scripted, lite, *UPSERT, "--stream-key", "a=meta.id")


def test_a_record_without_its_key_is_refused(scripted, lite):
    assert 'column "id"' in refusal(scripted.sends(record("a", {"v": 1})), lite, *UPSERT)
    assert lite.tables() == []


@every_target
def test_a_state_keeps_its_bytes(scripted, request, name):
    target = request.getfixturevalue(name)
    blob = '{"z": 1.10, "a": 123456789012345678901234567890, "e": 1E3, "s": "\\u0000\\u00e9\'\\\\é"}'
    copy(scripted.sends(rows("a", (1, 1)), state("a", "@").replace('"@"', blob)), target, *APPEND)
    # A run that sends no state keeps the last.
    for _ in range(2):
        copy(scripted.sends(), target, *APPEND)
        assert blob in scripted.calls("read")[-1]["state"]


def test_overrides_reach_the_source_and_may_be_nested(scripted, pg):
    meta = {"type": "object", "properties": {"at": INSTANT, "org": STRING}}
    scripted.has(stream("a", {"id": INTEGER, "v": INTEGER, "meta": meta}))
    versions = [(1, "x", "2024-01-01T00:00:00Z"), (2, "x", "2024-01-01T01:00:00+02:00"), (3, "y", None)]
    scripted.sends(*(record("a", {"id": 1, "v": v, "meta": {"org": org, "at": at}}) for v, org, at in versions))
    copy(scripted, pg, *UPSERT, "--stream-cursor", "a=meta.at", "--stream-key", "a=meta.org,id")
    (given,) = scripted.given_streams
    assert (given["cursor_field"], given["primary_key"]) == (["meta", "at"], [["meta", "org"], ["id"]])
    assert pg.rows('SELECT v, "meta.org" FROM a ORDER BY v') == [["1", "x"], ["3", "y"]]


def test_another_cursor_does_not_continue_from_the_old_state(scripted, lite):
    copy(scripted.sends(rows("a", (1, 1)), state("a", {"v": 1})), lite, *UPSERT)
    copy(scripted, lite, *UPSERT, "--stream-cursor", "a=id")
    assert scripted.given_state is None


@pytest.mark.parametrize(
    ("lack", "reason"),
    [
        ("supported_sync_modes", "in increments"),
        ("default_cursor_field", "no cursor"),
        ("source_defined_primary_key", "no key"),
    ],
)
def test_a_stream_that_cannot_be_incremental_is_replaced(scripted, lite, lack, reason):
    scripted.has(stream("a"), stream("b", **{lack: []}))
    for number in (1, 2):
        scripted.sends(rows("a", (number, 0)), rows("b", (number, 0)), state("b", {"done": 1}), state("a", {"at": 1}))
        (warning,) = copy(scripted, lite, *UPSERT, *EAGER)["warnings"]
        assert "stream b is read in full" in warning
        assert reason in warning
    assert (pairs(lite), pairs(lite, "b"), blobs(scripted)) == ([(1, 0), (2, 0)], [(2, 0)], {"a": {"at": 1}})
    assert [given["sync_mode"] for given in scripted.given_streams] == ["incremental", "full_refresh"]


@every_target
def test_a_failure_keeps_what_a_state_follows_and_the_next_run_resumes(scripted, request, name):
    target = request.getfixturevalue(name)
    scripted.has(stream("a"), stream("b"), stream("whole", supported_sync_modes=["full_refresh"]))
    scripted.sends(
        rows("whole", (1, 1)) + rows("a", (1, 1)) + rows("b", (1, 1)) + state("a", {"at": 1}) + rows("a", (2, 2)),
        error("the API is down"),
        {"exit": 1},
    )
    result = report("copy", scripted, target, *APPEND, status=1)
    assert "the API is down" in result["error"]
    assert "1 row" in result["error"]
    assert (result["rows_written"], pairs(target)) == (1, [(1, 1)])
    assert not {"b", "whole"} & set(target.tables())

    copy(scripted.sends(rows("a", (2, 2)), rows("b", (1, 1))), target, *APPEND)
    assert (blobs(scripted), pairs(target)) == ({"a": {"at": 1}}, [(1, 1), (2, 2)])


@every_target
def test_a_checkpoint_survives_a_kill(scripted, request, name):
    target = request.getfixturevalue(name)
    scripted.sends(rows("a", (1, 1)), state("a", {"at": 1}), rows("a", (2, 2)), {"wait": "go"})
    process = start("copy", scripted, target, *APPEND, *EAGER, "--verbose")
    for line in process.stderr:
        if "checkpoint: " in line:
            break
    process.kill()
    finish(process, -signal.SIGKILL)
    assert pairs(target) == [(1, 1)]
    copy(scripted.sends(rows("a", (2, 2))), target, *APPEND)
    assert (blobs(scripted), pairs(target)) == ({"a": {"at": 1}}, [(1, 1), (2, 2)])


def test_totals_and_rejects_add_up_over_checkpoints(scripted, pg, tmp_path):
    scripted.has(stream("a"), stream("b"))
    steps = [rows("a", (n, n), (n, "bad")) + rows("b", (n, n)) + state("a", {"at": n}) for n in range(4)]
    rejects = ("--rejects", tmp_path / "rejects.jsonl", "--max-reject-share", 0.5)
    result = copy(scripted.sends(state("b", {}), *steps), pg, *APPEND, *EAGER, *rejects, "--check", "not_null")
    assert (result["rows_read"], result["rows_written"], result["rows_rejected"]) == (12, 8, 4)
    assert [(table["rows_written"], table["rows_rejected"]) for table in result["tables"]] == [(4, 4), (4, 0)]
    assert [check["result"] for check in result["checks"]] == ["passed", "passed"]
    assert len(rejects[1].read_text().splitlines()) == 4
    assert pg.sql("SELECT count(DISTINCT xmin::text) FROM a") == "4"


def test_interleaved_streams_take_over_the_room_of_published_records(scripted, lite):
    scripted.has(*(stream(name, {"id": INTEGER, "v": INTEGER, "pad": STRING}) for name in "ab"))
    steps = []
    for n in range(30):
        steps += [record(name, {"id": n, "v": n, "pad": name * (150_000 + n)}) for name in "ab"]
        steps += [state(name, {"at": n}) for name, every in (("a", 4), ("b", 11)) if n % every == 0]
    copy(scripted.sends(*steps), lite, *APPEND, *EAGER)
    for name in "ab":
        found = lite.rows(f"SELECT id, length(pad), trim(pad, '{name}') FROM {name} ORDER BY id")
        assert found == [[str(n), str(150_000 + n), ""] for n in range(30)]


def test_a_refused_value_leaves_the_state_at_the_checkpoint_before(scripted, lite):
    scripted.sends(rows("a", (1, 1)), state("a", {"at": 1}), rows("a", (2, "bad")), state("a", {"at": 2}))
    assert "bad" in refusal(scripted, lite, *APPEND, *EAGER)
    copy(scripted.sends(), lite, *APPEND)
    assert (blobs(scripted), pairs(lite)) == ({"a": {"at": 1}}, [(1, 1)])


@every_target
def test_of_two_syncs_at_once_only_one_appends(scripted, request, name):
    target = request.getfixturevalue(name)
    steps = (rows("a", (1, 1)), state("a", {"at": 1}))
    slow = start("copy", scripted.sends(*steps, {"wait": "go"}), target, *APPEND)
    wait_until(scripted.is_waiting)
    copy(scripted.sends(*steps), target, *APPEND)
    scripted.let_go()
    assert "another run" in finish(slow, 1).stderr
    assert pairs(target) == [(1, 1)]


def test_global_state_goes_on_without_the_streams_that_must_start_over(scripted, lite):
    scripted.has(stream("a"), stream("b"), stream("never"))
    scripted.sends(rows("a", (1, 1)), rows("b", (1, 1)), global_state({"lsn": 7}, "a", "b", "never"))

    def expected(*names):
        body = {"shared_state": {"lsn": 7}, "stream_states": [entry(name, {"of": name}) for name in names]}
        return [{"type": "GLOBAL", "global": body}]

    copy(scripted, lite, *UPSERT)
    copy(scripted, lite, *UPSERT)
    assert scripted.given_state == expected("a", "b", "never")
    lite.sql("DELETE FROM b")
    copy(scripted, lite, *UPSERT)
    assert scripted.given_state == expected("a", "never")
    lite.sql("DROP TABLE a; DROP TABLE b")
    copy(scripted, lite, *UPSERT)
    assert scripted.given_state is None


def test_legacy_state_continues_from_the_table_that_is_furthest_behind(scripted, lite):
    scripted.has(stream("a"), stream("b"))
    copy(
        scripted.sends(rows("a", (1, 1)), rows("b", (1, 1)), legacy_state({"lsn": 1}), rows("b", (2, 2))), lite, *UPSERT
    )
    copy(scripted.sends(legacy_state({"lsn": 2})), lite, *UPSERT, "--table", "a")
    copy(scripted, lite, *UPSERT)
    assert scripted.given_state == {"lsn": 1}


def test_global_state_goes_on_only_with_all_its_streams(scripted, lite):
    scripted.has(stream("a"), stream("b"))
    copy(scripted.sends(rows("a", (1, 1)), rows("b", (1, 1)), global_state({"lsn": 1}, "a", "b")), lite, *UPSERT)
    scripted.sends(global_state({"lsn": 2}, "a"))
    assert "stream b shares its place" in refusal(scripted, lite, *UPSERT, "--table", "a", status=2)
    assert len(scripted.calls("read")) == 1

    copy(scripted, lite, *UPSERT, "--table", "a", "--from-start")
    assert "stream b must be read from its start" in refusal(scripted, lite, *APPEND, status=2)
    copy(scripted, lite, *UPSERT)
    assert scripted.given_state[0]["global"] == {"shared_state": {"lsn": 2}, "stream_states": [entry("a", {"of": "a"})]}


def test_a_stream_with_no_cursor_does_not_replace_rows_that_were_appended(scripted, lite):
    copy(scripted.has(stream("a", default_cursor_field=[])).sends(rows("a", (1, 1))), lite, "--mode", "append")
    assert "a full read would replace" in refusal(scripted.sends(rows("a", (2, 2))), lite, *APPEND, status=2)
    assert pairs(lite) == [(1, 1)]
    for consent in (["--from-start"], []):
        copy(scripted, lite, *APPEND, *consent)
        assert pairs(lite) == [(2, 2)]


def test_a_new_stream_with_no_cursor_does_not_replace_the_table_of_another_job(scripted, lite):
    copy(scripted.sends(rows("a", (1, 1)), state("a", {"at": 1})), lite, *UPSERT)
    lite.sql("CREATE TABLE b (id INTEGER, v INTEGER); INSERT INTO b VALUES (9, 9)")
    scripted.has(stream("a"), stream("b", default_cursor_field=[])).sends(rows("b", (1, 1)))
    assert "a full read would replace" in refusal(scripted, lite, *UPSERT, status=2)
    assert pairs(lite, "b") == [(9, 9)]
    copy(scripted, lite, *UPSERT, "--table", "b", "--from-start")
    copy(scripted, lite, *UPSERT)
    assert (pairs(lite, "b"), blobs(scripted)) == ([(1, 1)], {"a": {"at": 1}})


def test_legacy_state_is_dropped_for_a_new_stream_unless_that_would_append_twice(scripted, lite):
    scripted.has(stream("a"), stream("never")).sends(rows("a", (1, 1)), legacy_state({"at": 1}))
    copy(scripted, lite, *APPEND)
    copy(scripted.sends(), lite, *APPEND)
    assert scripted.given_state == {"at": 1}

    scripted.has(stream("a"), stream("new")).sends(rows("a", (1, 1)), rows("new", (1, 1)), legacy_state({"at": 2}))
    assert "--from-start" in refusal(scripted, lite, *APPEND, status=2)
    copy(scripted, lite, *UPSERT)
    assert (scripted.given_state, pairs(lite), pairs(lite, "new")) == (None, [(1, 1)], [(1, 1)])


def test_rows_without_a_state_are_not_appended_to_unasked(scripted, lite):
    copy(scripted.sends(rows("a", (1, 1))), lite)
    assert "has rows but no state" in refusal(scripted, lite, *APPEND, status=2)
    copy(scripted, lite, *APPEND, "--from-start")
    assert pairs(lite) == [(1, 1), (1, 1)]


def test_records_after_the_last_state_do_not_make_their_stream_start_over(scripted, lite):
    scripted.has(stream("a"), stream("b"))
    scripted.sends(rows("a", (1, 1)), legacy_state({"at": 1}), rows("b", (1, 1)), {"exit": 1})
    refusal(scripted, lite, *APPEND, status=1)
    copy(scripted.sends(rows("b", (1, 1))), lite, *APPEND)
    assert (scripted.given_state, pairs(lite), pairs(lite, "b")) == ({"at": 1}, [(1, 1)], [(1, 1)])


def test_a_job_file_syncs_a_source(scripted, lite, tmp_path):
    scripted.sends(rows("a", (1, 1), (2, 1)), state("a", {"at": 1}))
    table = {"table": "a", "incremental": True, "mode": "upsert", "stream_key": ["a=v"]}
    job = {"version": 1, "defaults": {"source": scripted.url, "target": str(lite.url)}, "tables": [table]}
    (tmp_path / "job.json").write_text(json.dumps(job))
    for _ in range(2):
        headrace("run", tmp_path / "job.json")
    assert (blobs(scripted), pairs(lite)) == ({"a": {"at": 1}}, [(2, 1)])


@pytest.mark.parametrize("cause", ["null", "emptied", "replaced", "copied over", "reset", "from-start", "raw"])
def test_what_makes_a_stream_start_over(scripted, lite, cause):
    copy(scripted.sends(rows("a", (1, 1)), state("a", {"at": 1})), lite, *UPSERT)
    (shown,) = report("state", "show", lite)["states"]
    assert shown["value"]["state"] == '{"at":1}'
    if cause == "null":
        copy(scripted.sends(state("a", None)), lite, *UPSERT)
    elif cause == "emptied":
        lite.sql("DELETE FROM a")
    elif cause == "replaced":
        copy(scripted, lite, "--mode", "replace")
    elif cause == "copied over":
        copy(lite, lite, "--table", "a", "--mode", "replace")
    elif cause == "reset":
        headrace("state", "reset", lite, "--into", "a")
    copy(scripted, lite, *UPSERT, *([f"--{cause}"] if cause in ("from-start", "raw") else []))
    assert scripted.given_state is None


@pytest.mark.parametrize("name", ["pg", "ch", "lite", "bend"])
@pytest.mark.parametrize("key", [INTEGER, STRING], ids=["number", "text"])
def test_a_target_that_was_made_anew_is_not_continued(scripted, request, name, key):
    target = request.getfixturevalue(name)
    scripted.has(stream("a", {"id": key, "v": INTEGER})).sends(rows("a", (1, 1), (2, 1), (3, 1)), state("a", {"at": 1}))
    for _ in range(2):
        copy(scripted, target, *UPSERT)
    assert blobs(scripted) == {"a": {"at": 1}}
    target.sql("DROP TABLE a")
    own = " ENGINE = MergeTree ORDER BY id" if name == "ch" else ""
    target.sql(f"CREATE TABLE a (id {'bigint' if key is INTEGER else 'text'}, v bigint){own}")
    target.sql("INSERT INTO a VALUES ('9', 9)")
    assert "a has been made anew" in refusal(scripted, target, *APPEND)
    copy(scripted, target, *UPSERT)
    assert (scripted.given_state, pairs(target)) == (None, [(1, 1), (2, 1), (3, 1), (9, 9)])
    target.sql("DELETE FROM a WHERE id = '1'")
    copy(scripted.sends(), target, *UPSERT)
    assert blobs(scripted) == {"a": {"at": 1}}


def test_an_append_in_doubt_is_repeated_only_on_request(scripted, lite, tmp_path):
    file = tmp_path / "state.json"
    copy(scripted.sends(rows("a", (1, 1)), state("a", {"at": 1})), lite, *APPEND, "--state", file)
    # As a run leaves it that dies while it appends two rows, after which someone else has added one.
    stored = json.loads(file.read_text())
    ((bookmark,),) = (each.values() for each in stored["targets"].values())
    bookmark.update(pending=bookmark["value"], extent=1, growth=2)
    file.write_text(json.dumps(stored))
    lite.sql("INSERT INTO a VALUES (9, 9)")
    scripted.sends(rows("a", (2, 2), (3, 3)), state("a", {"at": 3}))
    assert "--resume" in refusal(scripted, lite, *APPEND, "--state", file)
    copy(scripted, lite, *APPEND, "--state", file, "--resume")
    assert (blobs(scripted), pairs(lite)) == ({"a": {"at": 1}}, [(1, 1), (2, 2), (3, 3), (9, 9)])
    copy(scripted.sends(), lite, *APPEND, "--state", file)


def test_a_source_that_sends_no_state_does_not_append_its_records_again(scripted, lite):
    copy(scripted.sends(rows("a", (1, 1))), lite, *APPEND)
    assert "appended again" in refusal(scripted, lite, *APPEND, status=2)
    assert pairs(lite) == [(1, 1)]


def test_two_jobs_of_one_target_do_not_share_a_log(scripted, lite, tmp_path):
    scripted.has(stream("a"), stream("b"))
    scripted.sends(rows("a", (1, 1)), rows("b", (1, 1)), global_state({"lsn": 1}, "a", "b"))
    copy(scripted, lite, *UPSERT, "--table", "a")
    assert "another job feeds a from the same log" in refusal(scripted, lite, *UPSERT, "--table", "b", status=2)
    assert len(scripted.calls("read")) == 1
    copy(scripted, lite, *UPSERT, "--table", "b", "--from-start")
    copy(scripted, lite, *UPSERT, "--table", "b")
    assert "another job feeds b" in refusal(scripted, lite, *UPSERT, "--table", "a", status=2)
    other = save(tmp_path / "other.json", '{"host": "elsewhere"}')
    copy(scripted, lite, *UPSERT, "--table", "a", "--source-config", other, "--from-start")
    copy(scripted, lite, *UPSERT, "--table", "b")


def test_two_targets_do_not_share_a_replication_slot(scripted, lite, lite2, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))

    def job(name, slot):
        config = {"host": "db", "username": name, "replication_method": {"replication_slot": slot}}
        return *UPSERT, "--source-config", save(tmp_path / f"{name}.json", json.dumps(config))

    scripted.sends(rows("a", (1, 1)), global_state({"lsn": 1}, "a"))
    copy(scripted, lite, *job("first", "one"))
    message = refusal(scripted, lite2, *job("second", "one"), status=2)
    assert "replication slot also feeds stream a into" in message
    copy(scripted, lite2, *job("second", "two"))
    copy(scripted, lite, *job("first", "one"))
    moved = lite.url.rename(tmp_path / "moved.db")
    Path(message.rpartition("remove ")[2]).unlink()
    copy(scripted, moved, *job("first", "one"))
    assert scripted.given_state[0]["global"]["shared_state"] == {"lsn": 1}


def test_a_config_that_is_edited_to_name_another_server_is_not_continued(scripted, lite, tmp_path):
    def job(**config):
        return *UPSERT, "--source-config", save(tmp_path / "config.json", json.dumps(config))

    copy(scripted.sends(rows("a", (1, 1)), state("a", {"at": 1})), lite, *job(host="north", password="old"))
    copy(scripted, lite, *job(host="north", password="new", page_size=9))
    assert "another config" in refusal(scripted, lite, *job(host="south", password="new"), status=2)
    copy(scripted, lite, *job(host="south", password="new"), "--resume")
    assert blobs(scripted) == {"a": {"at": 1}}
    copy(scripted, lite, *job(host="south", password="new"))


def test_a_table_that_is_ahead_of_a_shared_state_gets_no_rows_again(scripted, lite):
    def sends(at):
        scripted.sends(rows("a", (at, at)), rows("b", (at, at)), global_state({"lsn": at}, "a", "b"))

    scripted.has(stream("a"), stream("b"))
    sends(1)
    copy(scripted, lite, *APPEND)
    lite.sql("CREATE TABLE saved AS SELECT * FROM _headrace_state WHERE name = 'b'")
    sends(2)
    copy(scripted, lite, *APPEND)
    # As a run leaves them that dies between the two publishes.
    lite.sql("DELETE FROM b WHERE id = 2; DELETE FROM _headrace_state WHERE name = 'b'")
    lite.sql("INSERT INTO _headrace_state SELECT * FROM saved")
    assert "a has got further" in refusal(scripted, lite, *APPEND)
    assert pairs(lite) == [(1, 1), (2, 2)]
    copy(scripted, lite, *APPEND, "--resume")
    assert scripted.given_state[0]["global"]["shared_state"] == {"lsn": 1}
    assert lite.rows("SELECT id FROM b ORDER BY id") == [["1"], ["2"]]
