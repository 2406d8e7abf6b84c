"""A publish to Databend beside lost replies, other clients and kill -9, and a source at one moment."""

import re
import signal

import pytest
from support import copy, finish, headrace, refusal, report, start, wait_until


@pytest.fixture(autouse=True)
def source(lite):
    lite.sql("""CREATE TABLE a (id INTEGER NOT NULL); INSERT INTO a VALUES (1), (2);
                CREATE TABLE b (id INTEGER NOT NULL, data BLOB); INSERT INTO b VALUES (3, x'')""")


def statements(front):
    return [line[15:] for request in front.requests() if (line := request["line"]).startswith("POST /v1/query ")]


def start_and_hold(front, pattern, *arguments, after=0):
    """Starts a copy, and returns while the front holds that statement back. `front.behave()` lets it go on."""
    front.behave(faults=[{"on": pattern, "do": "hold", "after": after}])
    run = start("copy", *arguments)
    wait_until(lambda: sum(bool(re.search(pattern, sql)) for sql in statements(front)) > after)
    return run


def ids(bend, table="a"):
    return bend.sql(f"SELECT id FROM {table} ORDER BY id").split()


@pytest.mark.parametrize("step", ["BEGIN", "DELETE FROM", "INSERT OVERWRITE"])
def test_a_lost_reply_leaves_the_publish_one_transaction(lite, bend, front, step):
    bend.sql("CREATE TABLE a (id INT)", "INSERT INTO a VALUES (0)")
    options = [lite, bend, "--table", "a", "--mode", "replace"]
    front.behave(faults=[{"on": step, "do": "lose"}])
    assert "nowhere" in refusal(*options, "--post-sql", "DELETE FROM nowhere", status=2)
    assert ids(bend) == ["0"]
    front.behave(faults=[{"on": step, "do": "lose"}, {"on": "COMMIT", "do": "lose"}])
    copy(*options, "--post-sql", "SET timezone = 'Asia/Tokyo'; CREATE TABLE zone AS SELECT timezone()")
    assert (ids(bend), bend.sql("SELECT * FROM zone")) == (["1", "2"], "Asia/Tokyo")


def test_a_begin_that_is_not_confirmed_publishes_nothing(lite, bend, front):
    bend.sql("CREATE TABLE a (id INT)", "INSERT INTO a VALUES (0)")
    front.behave(faults=[{"on": "BEGIN", "do": "say", "text": '{"state": "Succeeded"}'}])
    assert "transaction" in refusal(lite, bend, "--table", "a", "--mode", "replace", status=1)
    assert ids(bend) == ["0"]


def test_statements_keep_their_settings_and_temporary_tables(bend, front):
    front.behave(faults=[{"on": "SET timezone", "do": "lose"}])
    script = "SET timezone = 'Asia/Tokyo'; CREATE TEMP TABLE x AS SELECT timezone() AS zone; SELECT * FROM x"
    assert headrace("copy", bend, "-", "--statements", "--query", script).stdout.split() == ["zone", "Asia/Tokyo"]
    assert bend.tables() == []


@pytest.mark.parametrize(
    "options",
    [
        ["--table", "a"],
        ["--table", "*"],
        ["--table", "*", "--post-sql", "SELECT 1"],
        ["--table", "a", "--cursor", "id"],
    ],
    ids=" ".join,
)
def test_plan_shows_what_the_run_does(lite, bend, front, options):
    def masked(sqls):
        return {re.sub(r"[0-9a-f]{16}", "", sql) for sql in sqls if "_headrace_state" not in sql}

    planned = masked(sql for table in report("plan", lite, bend, *options)["tables"] for sql in table["publish"])
    copy(lite, bend, *options)
    sent = masked(statements(front))
    assert {sql for sql in sent if re.match(r'RENAME|INSERT|CREATE TABLE \S+\."[ab]"', sql)} <= planned <= sent


def test_a_type_that_changes_during_the_load_is_refused(pg, bend, front):
    bend.sql("CREATE TABLE t (v DECIMAL(10, 2))")
    run = start_and_hold(
        front, "INSERT OVERWRITE", pg, bend, "--query", "SELECT 1.25 AS v", "--into", "t", "--mode", "replace"
    )
    bend.sql("ALTER TABLE t MODIFY COLUMN v DECIMAL(10, 1)")
    front.behave()
    assert 'column "v"' in finish(run, 2).stderr
    assert bend.sql("SELECT * FROM t") == ""


@pytest.mark.parametrize(("table", "exists"), [("a", True), ("a", False), ("*", False)])
def test_of_two_runs_with_no_mode_the_later_is_refused(lite, bend, front, table, exists):
    if exists:
        bend.sql("CREATE TABLE a (id BIGINT)")
    first = start_and_hold(front, "COMMIT|RENAME", lite, bend, "--table", table)
    copy(lite, bend, "--table", table)
    front.behave()
    assert "during the load" in finish(first, 2).stderr
    assert ids(bend) == ["1", "2"]
    assert not [name for name in bend.tables() if name.startswith("_")]


@pytest.mark.parametrize(
    "options", [["--table", "*"], ["--table", "b"], ["--table", "a", "--cursor", "id"]], ids=" ".join
)
def test_a_killed_run_leaves_no_empty_table(lite, bend, front, options):
    run = start_and_hold(front, "COMMIT|RENAME", lite, bend, *options)
    run.kill()
    finish(run, -signal.SIGKILL)
    assert not {"a", "b"} & set(bend.tables())
    copy(lite, bend, "--table", "a", "--into", "other")
    assert bend.tables() == ["other"]


def test_the_next_run_finishes_the_renames_of_a_killed_one(lite, bend, front):
    run = start_and_hold(front, "RENAME", lite, bend, "--table", "*", after=1)
    run.kill()
    finish(run, -signal.SIGKILL)
    copy(lite, bend, "--table", "a", "--into", "other")
    assert (bend.tables(), ids(bend), ids(bend, "b")) == (["a", "b", "other"], ["1", "2"], ["3"])


@pytest.mark.parametrize("default", ["DEFAULT nextval({})", "AUTOINCREMENT"])
def test_a_counter_moves_past_the_loaded_values(pg, bend, default):
    bend.sql(
        f"CREATE SEQUENCE {bend.name}", f"CREATE TABLE t (id INT {default.format(bend.name)}, word STRING NOT NULL)"
    )
    copy(pg, bend, "--query", "SELECT 5000 AS id, 'loaded' AS word", "--into", "t")
    bend.sql("INSERT INTO t (word) VALUES ('next')")
    assert bend.sql("SELECT word FROM t ORDER BY id, word DESC").split() == ["loaded", "next"]
    copy(pg, bend, "--query", "SELECT 'drawn' AS word", "--into", "t", "--mode", "replace")
    assert bend.sql("SELECT id > 5000 FROM t") == "1"
    bend.sql("DROP TABLE t", f"DROP SEQUENCE {bend.name}")


def test_the_role_public_gets_no_stage_of_a_private_table(lite, bend, front):
    bend.sql("CREATE TABLE a (id INT)")
    assert "role=NAME" in refusal(lite, f"{bend.url}&role=public", "--table", "a", status=2)
    assert not [sql for sql in statements(front) if "_headrace_stage" in sql and "CREATE" in sql]


@pytest.mark.parametrize("policy", [["masking policy", "stars", "id"], ["row access policy", "own", None]])
def test_a_target_with_a_policy_gets_a_stage_only_by_choice(lite, bend, front, policy):
    bend.sql("CREATE TABLE a (id INT)")
    front.behave(policies={f"{bend.name}.a": [policy]})
    assert f"{policy[0]} {policy[1]}" in refusal(lite, bend, "--table", "a", status=2)
    assert not [sql for sql in statements(front) if "_headrace_stage" in sql and "CREATE" in sql]
    copy(lite, bend, "--table", "a", "--visible-stage")
    assert ids(bend) == ["1", "2"]


def test_a_masked_column_is_copied_only_by_choice(bend, pg, front):
    bend.sql("CREATE TABLE a AS SELECT 1 AS id, '***' AS card")
    front.behave(policies={f"{bend.name}.a": [["masking policy", "stars", "card"]]})
    assert "--allow-masked" in refusal(bend, pg, "--table", "a", status=2)
    copy(bend, pg, "--table", "a", "--columns", "id", "--into", "b")
    copy(bend, pg, "--table", "a", "--allow-masked")
    assert pg.rows("SELECT * FROM a, b") == [["1", "***", "1"]]


@pytest.mark.parametrize("source", [("--table", "far"), ("--query", "SELECT upper(shown) AS shown FROM near")])
def test_a_mask_behind_a_view_is_copied_only_by_choice(bend, pg, front, source):
    bend.sql(
        "CREATE TABLE a AS SELECT 1 AS id, '***' AS card",
        "CREATE TABLE b AS SELECT 1 AS id",
        f"CREATE VIEW near AS SELECT card AS shown FROM {bend.name}.b JOIN {bend.name}.a USING (id)",
        f"CREATE VIEW far AS SELECT * FROM {bend.name}.near",
    )
    front.behave(policies={f"{bend.name}.a": [["masking policy", "stars", "card"]]})
    message = refusal(bend, pg, *source, "--into", "a", status=2)
    assert f'{bend.name}.a, whose column "card"' in message
    assert "--allow-masked" in message
    copy(bend, pg, *source, "--into", "a", "--allow-masked")
    copy(bend, pg, "--query", "SELECT id FROM b, numbers(1)", "--into", "b")
    assert pg.rows("SELECT * FROM a, b") == [["***", "1"]]


@pytest.mark.parametrize(
    "sql",
    [
        "ALTER TABLE {target} DROP COLUMN note",
        "DROP TABLE IF EXISTS a; CREATE TABLE a (id INT)",
        "CREATE OR REPLACE TABLE a (id INT)",
        "CREATE TABLE x LIKE a; ALTER TABLE x SWAP WITH a",
    ],
)
def test_a_target_is_not_redefined_ahead_of_the_publish(lite, bend, sql):
    bend.sql("CREATE TABLE a (id INT, note STRING)", "INSERT INTO a VALUES (0, 'old')")
    job = [lite, bend, "--table", "a", "--mode", "append", "--post-sql", "DELETE FROM nowhere"]
    assert "run it yourself" in refusal(*job, "--pre-sql", sql, status=2)
    assert (bend.rows("SELECT * FROM a"), bend.tables()) == ([["0", "old"]], ["a"])


def test_definitions_that_leave_the_target_whole_are_run(lite, bend):
    bend.sql("CREATE TABLE a (id INT)", "INSERT INTO a VALUES (0)")
    publish = "CREATE OR REPLACE TABLE a AS SELECT * FROM {stage}"
    backup = "CREATE OR REPLACE TABLE b AS SELECT * FROM a"
    copy(lite, bend, "--table", "a", "--mode", "custom", "--pre-sql", backup, "--publish-sql", publish)
    assert (ids(bend), bend.sql("SELECT * FROM b")) == (["1", "2"], "0")


def test_an_append_needs_no_state_table(lite, bend, front):
    bend.sql("CREATE TABLE a (id INT)")
    front.behave(faults=[{"on": r'\."_headrace_state"|\._headrace_state', "do": "error", "code": 1063, "times": 99}])
    copy(lite, bend, "--table", "a")
    assert copy(lite, bend, "--table", "a", "--mode", "append")["warnings"] == []
    assert ids(bend) == ["1", "1", "2", "2"]


def test_tables_are_read_at_one_moment_though_one_never_had_rows(bend, pg, front):
    bend.sql("CREATE TABLE a AS SELECT 1 AS id", "CREATE TABLE b (id INT)")
    run = start_and_hold(front, 'SELECT "id" FROM', bend, pg, "--table", "*", "--jobs", 1)
    bend.sql("INSERT ALL INTO a INTO b SELECT 2")
    front.behave()
    finish(run)
    assert (ids(pg), ids(pg, "b")) == (["1"], [])


def test_a_commit_between_the_look_ups_of_snapshots_is_seen_whole(bend, pg, front):
    bend.sql("CREATE TABLE a AS SELECT 1 AS id", "CREATE TABLE b AS SELECT 1 AS id")
    run = start_and_hold(front, "(?i)snapshot", bend, pg, "--table", "*", after=1)
    bend.sql("INSERT ALL INTO a INTO b SELECT 2")
    front.behave()
    finish(run)
    assert ids(pg) == ids(pg, "b") == ["1", "2"]


def test_what_has_no_snapshot_is_one_stream_and_stands_alone(bend, pg):
    bend.sql("CREATE TABLE a AS SELECT number AS id FROM numbers(9)", f"CREATE VIEW v AS SELECT * FROM {bend.name}.a")
    options = ["--table", "v", "--split-by", "id", "--jobs", 3, "--mode", "replace"]
    assert copy(bend, pg, *options)["tables"][0]["slices"] == 1
    assert "--isolation read-committed" in refusal(bend, pg, *options, "--table", "a", status=2)
    assert copy(bend, pg, *options, "--table", "a", "--isolation", "read-committed")["rows_written"] == 18


def test_no_change_of_the_target_commits_ahead_of_the_publish(lite, bend):
    bend.sql("CREATE TABLE a (id INT)", "INSERT INTO a VALUES (0)")
    options = [lite, bend, "--table", "a", "--mode"]
    assert "definitions first" in refusal(
        *options, "append", "--pre-sql", "DELETE FROM a; CREATE TABLE x (n INT)", status=2
    )
    script = "DELETE FROM {target}; INSERT INTO {target} SELECT * FROM %s; CREATE TABLE x (n INT)"
    assert "nowhere" in refusal(*options, "custom", "--publish-sql", script % "nowhere", status=2)
    assert (ids(bend), bend.tables()) == (["0"], ["a"])
    copy(*options, "custom", "--publish-sql", script % "{stage}")
    assert (ids(bend), bend.tables()) == (["1", "2"], ["a", "x"])
