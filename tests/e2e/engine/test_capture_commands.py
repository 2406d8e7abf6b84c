"""What plan, state, history and the metrics do for --cdc, from the command line and from a job file."""

import json
import re
import signal
import subprocess
import urllib.request
from pathlib import Path

import pytest
from logs import capture, following, logged_database, made_on_source
from support import ROOT, finish, headrace, report, wait_until

TABLES = """
CREATE TABLE t (id int PRIMARY KEY, note text); INSERT INTO t VALUES (1, 'a'), (2, 'b');
CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u VALUES (1, 'c')
"""
BOTH = ("--table", "t", "--table", "u", "--cdc")


@pytest.fixture(params=["pg", "ch", "lite"])
def target(request):
    return request.getfixturevalue(request.param)


def actions(plan):
    return {table["source"]: table["action"] for table in plan["log"]["tables"]}


def states(target):
    return report("state", "show", target)["states"]


def test_a_plan_says_how_each_table_begins(logged, target):
    logged.sql(TABLES)
    # The log's name depends on the target's address, which a SQLite file has only once it exists.
    headrace("copy", logged, target, "--table", "t", "--into", "other")
    first = report("plan", logged, target, *BOTH)
    assert actions(first) == {"public.t": "load", "public.u": "load"}
    assert first["log"]["creates"].endswith(f"slot {first['log']['name']}")
    assert (made_on_source(logged), states(target)) == ([], [])

    position = report("copy", logged, target, *BOTH)["changes"]["position"]
    assert made_on_source(logged) == [first["log"]["name"]] * 2
    logged.sql("ALTER TABLE u ADD n int DEFAULT 1; INSERT INTO t VALUES (3, 'new')")
    before = states(target), logged.sql("SELECT confirmed_flush_lsn FROM pg_replication_slots")
    later = report("plan", logged, target, *BOTH)
    assert actions(later) == {"public.t": "follow", "public.u": "compare"}
    assert (later["log"]["position"], later["log"]["creates"]) == (position, None)
    assert later["log"]["lag_bytes"] > 0
    assert "follows the log from that position" in headrace("plan", logged, target, *BOTH).stdout
    assert (states(target), logged.sql("SELECT confirmed_flush_lsn FROM pg_replication_slots")) == before


@pytest.mark.postgres_only
def test_a_plan_fails_with_all_that_the_source_lacks(pg, lite):
    pg.sql("CREATE TABLE t (id int); CREATE UNLOGGED TABLE u (id int PRIMARY KEY)")
    statements = ("SET wal_level = logical", "REPLICA IDENTITY FULL", "SET LOGGED")
    text = headrace("plan", pg, lite, *BOTH, status=2).stdout
    problems = report("plan", pg, lite, *BOTH, status=2)["log"]["problems"]
    assert len(problems) == 3
    assert all(statement in text and statement in " ".join(problems) for statement in statements)


def test_state_shows_the_lag_and_a_lost_log(logged, target):
    logged.sql(TABLES)
    capture(logged, target)
    logged.sql("INSERT INTO t SELECT n, repeat('x', 100) FROM generate_series(3, 2000) n")
    [alone] = report("state", "show", target)["logs"]
    assert alone["lag_seconds"] > 0
    assert alone["lag_bytes"] is None
    [log] = report("state", "show", target, "--source", logged)["logs"]
    assert log["retained_bytes"] >= log["lag_bytes"] > 200_000
    assert log["lost"] is None
    logged.sql(f"SELECT pg_drop_replication_slot('{log['name']}')")
    assert "the log is lost: the replication slot" in headrace("state", "show", target, "--source", logged).stdout


def test_a_reset_never_leaves_a_slot_unasked(logged, logging_postgres, target):
    logged.sql(TABLES)
    capture(logged, target)
    reset = ("state", "reset", target, "--into", "t")
    assert "--source URL" in headrace(*reset, status=2).stderr
    with logged_database(logging_postgres()) as other:
        assert "keeps no log" in headrace(*reset, "--source", other, status=2).stderr
    assert states(target)
    assert made_on_source(logged)
    assert report(*reset, "--source", logged)["was_reset"]
    assert (states(target), made_on_source(logged)) == ([], [])

    capture(logged, target, "--mode", "sync")
    assert "drop it by hand" in headrace(*reset, "--abandon-log").stderr
    assert states(target) == []
    assert made_on_source(logged)
    # With the job's arguments it finds what has no position.
    headrace("state", "reset", logged, target, "--table", "t", "--cdc")
    assert made_on_source(logged) == []


@pytest.mark.parametrize("changed", [["t"], ["t", "u"]])
def test_the_others_go_on_after_one_table_is_reset(logged, target, changed):
    logged.sql(TABLES)
    headrace("copy", logged, target, *BOTH)
    logged.sql(";".join(f"INSERT INTO {table} VALUES (3, 'new')" for table in changed))
    headrace("copy", logged, target, *BOTH)
    headrace("state", "reset", target, "--into", "t")
    assert [state["target"] for state in states(target)] == ["u"]
    logged.sql("DELETE FROM u WHERE id = 1; DELETE FROM t WHERE id = 1")
    assert actions(report("plan", logged, target, *BOTH, "--mode", "sync")) == {
        "public.t": "compare",
        "public.u": "follow",
    }
    assert "warning" not in headrace("copy", logged, target, *BOTH, "--mode", "sync").stderr
    for table in "tu":
        assert target.rows(f"SELECT * FROM {table} ORDER BY 1") == logged.rows(f"SELECT * FROM {table} ORDER BY 1")

    assert "other tables" in headrace("state", "reset", logged, target, "--table", "u", "--cdc", status=2).stderr
    headrace("state", "reset", target, "--into", "u", "--whole-job", "--source", logged)
    assert (report("state", "show", target)["logs"], made_on_source(logged)) == ([], [])


def test_the_state_of_a_delta_table_and_of_a_file(logged, lite, tmp_path):
    logged.sql(TABLES)
    for target, *options in ([f"delta:{tmp_path}/t"], [lite, "--into", "t", "--state", tmp_path / "state.json"]):
        capture(logged, target, *options)
        assert report("state", "show", target, *options, "--source", logged)["logs"][0]["retained_bytes"] >= 0
        headrace("state", "reset", target, *options, "--source", logged)
        assert (report("state", "show", target, *options)["states"], made_on_source(logged)) == ([], [])


def test_a_job_file_has_the_source_and_all_schemas(logged, pg, tmp_path):
    logged.sql(f"{TABLES}; CREATE SCHEMA other; ALTER TABLE u SET SCHEMA other")
    pg.sql("CREATE SCHEMA other")
    shop = {"name": "shop", "cdc": True, "tables": ["t", {"table": "other.u", "into": "other.u"}]}
    plain = {"table": "t", "into": "plain", "mode": "replace"}
    job = tmp_path / "job.yaml"
    job.write_text(json.dumps({"defaults": {"source": logged.url, "target": pg.url}, "tables": [shop, plain]}))
    headrace("run", job)
    logged.sql("DELETE FROM other.u")
    assert report("run", job)["entries"][0]["changes"]["deletes"] == 1

    [entry] = report("state", "show", job)["entries"]
    assert len(entry["states"]) == 2
    assert entry["logs"][0]["lag_bytes"] is not None
    [part] = report("state", "show", pg, "--source", logged)["logs"]
    assert (part["lost"], part["position"]) == (None, None)
    assert "--whole-job" in headrace("state", "reset", pg, "--into", "t", status=2).stderr
    assert "never ends" in headrace("run", job, "--cdc", "--follow", "--mode", "sync", status=2).stderr
    headrace("state", "reset", job)
    assert (pg.sql("SELECT * FROM other._headrace_state"), states(pg), made_on_source(logged)) == ("", [], [])


def test_a_run_that_follows_shows_where_it_stands(logged, pg, tmp_path):
    logged.sql(TABLES)
    history = ("--history", tmp_path)

    def metric(name):
        with urllib.request.urlopen(url) as page:
            found = re.search(rf'^headrace_{name}{{table="t"}} (.*)', page.read().decode(), re.MULTILINE)
        return found and float(found[1])

    def runs():
        return [(run["status"], run["action"], run["rows_written"]) for run in report("history", pg, *history)["runs"]]

    with following(logged, pg, "--metrics", "127.0.0.1:0", *history) as process:
        url = process.stderr.readline().split()[-1]
        wait_until(lambda: metric("log_retained_bytes") is not None)
        assert metric("log_lag_bytes") >= 0
        assert 0 <= metric("log_lag_seconds") < 600
        assert runs() == [("running", "follow", 2)]
        logged.sql("INSERT INTO t VALUES (3, 'new')")
        wait_until(lambda: metric("rows_written_total") == 3)
        assert actions(report("plan", logged, pg, "--table", "t", "--cdc")) == {"public.t": "follow"}
        assert report("state", "show", pg, "--source", logged)["logs"][0]["lost"] is None
        process.send_signal(signal.SIGINT)
        assert "stopped following the log; the target has all changes up to" in finish(process, status=130).stderr
    assert runs() == [("ok", "follow", 3)]

    with following(logged, pg, *history) as process:
        wait_until(lambda: len(runs()) == 2)
        process.kill()
        assert finish(process, status=-signal.SIGKILL).stderr == ""
    assert runs()[0] == ("killed", "follow", 0)


def test_the_c_api_follows_and_resets(logged, pg, tmp_path):
    logged.sql(TABLES)
    program, build = tmp_path / "follow", ROOT / "build"
    linking = f"-I{ROOT}/include", f"-L{build}", f"-Wl,-rpath,{build}", "-lheadrace"
    subprocess.run(["cc", Path(__file__).with_name("follow.c"), "-o", program, *linking], check=True)
    lines = subprocess.check_output([program, logged.url, pg.url], timeout=60).splitlines()
    followed, shown, reset = map(json.loads, lines)
    assert (followed["status"], followed["rows_written"]) == ("interrupted", 2)
    assert shown["logs"][0]["position"] == followed["changes"]["position"]
    assert reset["was_reset"]
    assert made_on_source(logged) == []


def test_a_binary_log_needs_no_source_for_a_reset(any_my, pg):
    with any_my.setting("binlog_format", "ROW"):
        any_my.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
        assert report("plan", any_my, pg, "--table", "t", "--cdc")["log"]["creates"] is None
        capture(any_my, pg)
        any_my.sql("INSERT INTO t VALUES (2)")
        assert actions(report("plan", any_my, pg, "--table", "t", "--cdc")).popitem()[1] == "follow"
    assert report("state", "show", pg, "--source", any_my)["logs"][0]["lag_bytes"] > 0
    assert report("state", "reset", pg, "--into", "t")["was_reset"]
    assert states(pg) == []
