"""An Airbyte source as a process: its failures, its secrets, its files and its end."""

import json
import signal
import stat
from base64 import b64encode
from pathlib import Path
from urllib.parse import quote

import pytest
from airbytes import Engine, control, error, is_running, message, record, rows, state, status, stream
from files import save
from support import copy, finish, headrace, refusal, start, wait_until

FAULTS = {
    "exit": ([{"stderr": "out of luck", "exit": 3}], "exited with status 3: out of luck"),
    "signal": ([{"kill": signal.SIGKILL}], "ended by signal 9"),
    "error": ([error("it failed", internal_message="HTTP 500")], "it failed (HTTP 500)"),
    "incomplete": ([status("a", "INCOMPLETE")], "without completing stream a"),
    "unfinished": ([status("a", "RUNNING")], "without completing stream a"),
    "cut": ([rows("a", (3, 3))[:-9]], "cut short"),
    "cut early": (['{"type":"REC'], "cut short"),
    "sorted keys": (['{"record": {"data": {"id": 3\n', rows("a", (4, 4))], "not valid"),
    "fatal": ([message("LOG", "log", {"level": "FATAL", "message": "no more"})], "fatal error: no more"),
    "mixed": (["warning: " + rows("a", (3, 3)), rows("a", (4, 4))], "not valid"),
    "state": ([state("a", {})[:-4] + "\n", rows("a", (4, 4))], "not valid"),
    "silence": ([{"wait": "ever"}], "timed out"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_source_that_fails_publishes_no_overwrite(scripted, lite, tmp_path, fault):
    steps, complaint = FAULTS[fault]
    lite.sql("CREATE TABLE a (id INTEGER, v INTEGER); INSERT INTO a VALUES (1, 1)")
    scripted.sends(rows("a", (2, 2)), state("a", {"page": 1}), *steps)
    patience = ("--source-timeout", "3s") if fault == "silence" else ()
    assert complaint in refusal(scripted, lite, "--mode", "replace", "--rejects", tmp_path / "r", *patience, status=1)
    assert lite.rows("SELECT id FROM a") == [["1"]]


@pytest.mark.parametrize("data", ['{"id":1,}', '{"id":NaN}', "[1]", '{"id":1,"id":2}', '{"x":"\udcff"}'])
@pytest.mark.parametrize("raw", [(), ("--raw",)])
def test_a_broken_record_is_refused(scripted, lite, data, raw):
    assert "stream a" in refusal(scripted.sends(record("a", data), rows("a", (2, 2))), lite, *raw)
    assert lite.tables() == []


def test_a_record_is_not_lost_in_the_line_of_a_stream_that_is_left_out(scripted, lite):
    scripted.has(stream("a"), stream("b")).sends(rows("b", (1, 1)).strip(), rows("a", (1, 1), (2, 2)))
    assert "not valid" in refusal(scripted, lite, "--table", "a", status=1)


def test_records_that_name_none_of_their_streams_namespaces_empty_no_table(scripted, lite):
    lite.sql("CREATE TABLE a (id INTEGER, v INTEGER); INSERT INTO a VALUES (1, 1)")
    scripted.has(stream("a", namespace="one"), stream("a", namespace="two")).sends(rows("a", (2, 2)))
    assert "several streams named a" in refusal(scripted, lite, "--table", "one.a", "--mode", "replace", status=1)
    assert lite.rows("SELECT id FROM a") == [["1"]]


@pytest.mark.parametrize("address", ["airbyte:TOKEN=hunter2 source-a", "airbyte+docker:source-a --env TOKEN=hunter2"])
def test_a_misplaced_variable_is_not_shown(lite, address):
    complaint = refusal(address, lite, status=2)
    assert "set a variable with" in complaint
    assert "hunter2" not in complaint


def test_a_line_has_a_limit(scripted, lite):
    scripted.sends(record("a", {"x": "x" * 3_000_000}))
    assert "--max-row-bytes" in refusal(scripted, lite, "--max-row-bytes", "1MiB")


def test_a_program_that_is_no_source_is_named(lite):
    assert "true gave no answer to `discover`" in refusal("airbyte:true", lite, status=1)


def test_a_flood_on_standard_error_blocks_nothing(scripted, lite):
    scripted.sends({"stderr": "x" * 3_000_000}, {"stderr": "noise\n" * 50_000}, rows("a", (1, 1)))
    assert copy(scripted, lite)["rows_written"] == 1


def test_no_secret_is_shown_or_passed_on(scripted, lite, tmp_path):
    secrets = {"token": "hunter2hunter2", "deep": [{"pin": "x9"}], "key": "first-line\nsecond-line"}
    config = save(tmp_path / "config.json", json.dumps(secrets))
    said = "hunter2hunter2 x9 second-line fresh-token"
    scripted.sends(
        control(token="fresh-token"),
        said + "\n",
        message("LOG", "log", {"level": "ERROR", "message": said}),
        {"stderr": said},
        error(said, stack_trace=said, failure_type="config_error"),
    )
    password = {"HEADRACE_TARGET_PASSWORD": "of-the-target"}
    result = headrace("copy", scripted, lite, "--source-config", config, "--verbose", "--json", status=2, env=password)
    shown = result.stdout + result.stderr
    assert shown.count("<token> <pin> <key> <token>") == 6
    assert not any(word in shown for word in ("hunter2", "second-line", "fresh-token"))
    (call,) = scripted.calls("read")
    assert json.loads(call["config"]) == secrets
    assert "of-the-target" not in call["environment"].values()


def test_new_credentials_are_saved_at_once(scripted, lite, tmp_path):
    config = save(tmp_path / "config.json", '{"token": "one", "limit": 1.10}')
    config.chmod(0o600)
    scripted.does(discover=[control(token="two"), *scripted.script["discover"]])
    scripted.sends(control(token="three", expires=1), {"wait": "go"}, {"exit": 1})
    process = start("copy", scripted, lite, "--source-config", config)
    wait_until(lambda: "three" in config.read_text())
    scripted.let_go()
    finish(process, 1)
    assert json.loads(scripted.calls("read")[0]["config"])["token"] == "two"
    assert json.loads(config.read_text(), parse_float=str) == {"token": "three", "limit": "1.10", "expires": 1}
    assert stat.S_IMODE(config.stat().st_mode) == 0o600


def test_credentials_that_follow_a_failing_checkpoint_are_saved(scripted, lite, tmp_path):
    config = save(tmp_path / "config.json", '{"token": "one"}')
    scripted.sends(rows("a", (1, "bad")) + state("a", {}) + control(token="two"), {"wait": "ever"})
    refusal(scripted, lite, "--source-config", config, "--incremental", "--mode", "append", "--checkpoint", "0")
    assert json.loads(config.read_text()) == {"token": "two"}


def test_credentials_that_cannot_be_saved_fail_the_run_and_are_kept(scripted, lite, tmp_path):
    scripted.sends(control(token="older-token") + control(token="fresh-token"), rows("a", (1, 1)))
    job, environment = ("copy", scripted, lite), {"TMPDIR": str(tmp_path)}
    shown = headrace(*job, status=2, env=environment).stderr
    (spare,) = tmp_path.glob("headrace-config-*")
    assert (str(spare) in shown, "fresh-token" in shown) == (True, False)
    assert (json.loads(spare.read_text()), stat.S_IMODE(spare.stat().st_mode)) == ({"token": "fresh-token"}, 0o600)
    spare.unlink()
    headrace(*job, "--read-only-config", env=environment)
    assert (lite.tables(), list(tmp_path.glob("headrace-config-*"))) == (["a"], [])


def test_a_refresh_token_is_not_spent_if_the_next_cannot_be_saved(scripted, lite, tmp_path):
    config = save(tmp_path / "config.json", '{"credentials": {"refresh_token": "once"}}')
    job = (scripted.sends(rows("a", (1, 1))), lite, "--source-config", config, "--mode", "append")
    # Even root cannot write the file's draft, whose name a folder has.
    (tmp_path / ".config.json.headrace").mkdir()
    assert "has a refresh token" in refusal(*job, status=2)
    assert not (scripted.folder / "calls.jsonl").exists()
    copy(*job, "--read-only-config")
    (tmp_path / ".config.json.headrace").rmdir()
    copy(*job)


def test_a_secret_is_hidden_in_a_url_and_in_basic_authentication(scripted, lite, tmp_path):
    key = "hunter2+/hunter2=hunter2"
    config = save(tmp_path / "config.json", json.dumps({"key": key}))
    forms = [quote(key, safe=""), *(b64encode(f"{user}:{key}".encode()).decode() for user in ("a", "me", "you"))]
    shown = refusal(scripted.sends(error(" ".join(forms))), lite, "--source-config", config, status=1)
    assert shown.count("<key>") == len(forms)


@pytest.mark.parametrize("end", [None, signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_the_run(scripted, lite, tmp_path, end):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    scripted.sends(rows("a", (1, 1)), {"helper": True, "wait": "go"})
    process = start("copy", scripted, lite, env={"TMPDIR": str(temporary)})
    wait_until(lambda: scripted.is_waiting() and (scripted.folder / "helper").exists())
    (call,) = scripted.calls("read")
    (home,) = temporary.iterdir()
    assert stat.S_IMODE(home.stat().st_mode) == 0o700
    assert Path(call["paths"]["config"]).is_relative_to(home)

    process.send_signal(end) if end else scripted.let_go()
    finish(process, {None: 0, signal.SIGINT: 130, signal.SIGKILL: -9}[end])
    pids = (call["pid"], (scripted.folder / "helper").read_text())
    wait_until(lambda: not any(map(is_running, pids)) and not any(temporary.iterdir()))
    assert lite.tables() == ([] if end else ["a"])


@pytest.mark.parametrize("name", ["docker", "podman"])
def test_an_image_keeps_its_state_over_tags_and_its_container_is_removed(scripted, lite, tmp_path, name):
    images = {"localhost:5000/source-a:1": scripted.command, "source-a:2": scripted.command}
    engine = Engine(tmp_path / "engine", images, name)
    path, increment = {"PATH": str(engine.folder)}, ("--incremental", "--mode", "append")
    scripted.sends(rows("a", (1, 1)), state("a", {"at": 1}))
    copy("airbyte+docker:--network host localhost:5000/source-a:1", lite, *increment, env=path)
    assert [call[0] for call in engine.calls()] == ["run", "run"]
    assert engine.calls()[0][8:12] == ["--network", "host", "localhost:5000/source-a:1", "discover"]

    scripted.sends({"wait": "ever"})
    process = start("copy", "airbyte+docker:source-a:2", lite, *increment, env=path)
    wait_until(scripted.is_waiting)
    assert scripted.given_state[0]["stream"]["stream_state"] == {"at": 1}
    container = engine.calls()[-1][3]
    process.kill()
    finish(process, -signal.SIGKILL)
    wait_until(lambda: engine.calls()[-1] == ["rm", "--force", container])


def test_an_image_needs_an_engine(lite, tmp_path):
    (tmp_path / "rm").symlink_to("/bin/rm")
    assert "docker or podman" in refusal("airbyte+docker:source-a", lite, status=2, env={"PATH": str(tmp_path)})


def test_no_password_is_among_the_arguments_of_a_child(scripted, lite, tmp_path):
    engine = Engine(tmp_path / "engine", {"source-shop": scripted.command})
    scripted.sends(rows("a", (1, 1)))
    image = "airbyte+docker:-e A=hunter1 --network host --env B=hunter2 --env=C=hunter3 -eD=hunter4 source-shop"
    copy(image, lite, env={"PATH": str(engine.folder)})
    assert [scripted.calls("read")[-1]["environment"][name] for name in "ABCD"] == [f"hunter{n}" for n in (1, 2, 3, 4)]
    assert "hunter" not in json.dumps(engine.calls())
    copy(scripted.url.replace("airbyte:", "airbyte:env A=hunter2 "), lite, "--mode", "replace", env={"A": "old"})
    assert scripted.calls("read")[-1]["environment"]["A"] == "hunter2"
    for words in ("--password hunter2", "--pwd=hunter2", "postgres://me:hunter2@db/shop"):
        message = refusal(f"{scripted.url} {words}", lite, status=2)
        assert ("process list" in message, "hunter2" in message) == (True, False)


@pytest.mark.parametrize("hint", ["See 'docker run --help'.", "\nRun 'docker run --help' for more information"])
def test_the_reason_of_docker_is_shown(lite, tmp_path, hint):
    lines = f"Unable to find image 'shop' locally\ndocker: Error response from daemon: pull access denied\n{hint}"
    (tmp_path / "docker").write_text(f'#!/bin/sh\necho "{lines}" >&2; exit 125\n')
    (tmp_path / "docker").chmod(0o755)
    (tmp_path / "rm").symlink_to("/bin/rm")
    assert "pull access denied" in refusal("airbyte+docker:shop", lite, status=1, env={"PATH": str(tmp_path)})
