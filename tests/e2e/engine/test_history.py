"""A run's id and times, `headrace history`, and --check shrink."""

import json
from datetime import UTC, datetime

import pytest
from postgres_support import GATE, closed_gate, sessions_waiting
from support import copy, finish, headrace, refusal, report, start, wait_until

T = ("--table", "t")
REPLACE = (*T, "--mode", "replace")
TEN = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 10)"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "state/headrace/history"


def runs(target, *options):
    return report("history", target, *options)["runs"]


def test_a_run_has_an_id_and_times(pg, pg2):
    pg.sql(TEN)
    before = datetime.now(UTC).replace(microsecond=0)
    result = copy(pg, pg2, *T, "--meta", "load_uuid:run")
    times = [datetime.fromisoformat(result[key]) for key in ("started_at", "finished_at")]
    assert before <= times[0] <= times[1] <= datetime.now(UTC)
    assert pg2.sql("SELECT DISTINCT run FROM t") == result["run"]
    log = headrace("copy", pg, pg2, *T, status=2).stderr
    failed = runs(pg2)[0]
    assert f"Run {failed['run']}, from {failed['started_at']} to {failed['finished_at']}\n" in log


@pytest.mark.parametrize("fixture", ["pg2", "ch", "lite"])
def test_runs_are_listed_by_table(request, pg, fixture):
    target = request.getfixturevalue(fixture)
    pg.sql(f"{TEN}; CREATE TABLE u AS SELECT 1 AS id")
    first = copy(pg, target, "--table", "*", "--check", "uniq")
    pg.sql("DELETE FROM t WHERE id > 5")
    message = refusal(pg, target, *REPLACE, "--check", "shrink=0.5", status=4)
    assert "5 rows would replace the 10 of" in message
    failed, loaded = runs(target, "--into", "t")
    assert (loaded["run"], loaded["status"], loaded["action"]) == (first["run"], "ok", "create")
    assert (loaded["rows_written"], loaded["checks"]) == (10, [{"check": "uniq", "result": "passed"}])
    assert (failed["status"], failed["rows_read"], failed["rows_written"]) == ("check_failed", 5, 0)
    assert message.endswith(failed["error"])
    assert {"check": "shrink", "result": "failed"} in failed["checks"]
    assert len(runs(target)) == 3
    assert len(runs(target, "--last", "1")) == 2
    text = headrace("history", target).stdout
    assert text.index("shrink failed") < text.index(failed["error"]) < text.index("uniq passed")
    assert copy(pg, target, *REPLACE, "--check", "shrink=0.51")["rows_written"] == 5


def test_shrink_counts_the_scope(pg, pg2):
    pg.sql(TEN)
    copy(pg, pg2, *T, "--check", "shrink=0.1")
    scoped = (*T, "--mode", "replace-where", "--scope", "id <= 4", "--check", "shrink=0.5")
    copy(pg, pg2, *scoped, "--where", "id <= 4")
    assert "a loss of 75%" in refusal(pg, pg2, *scoped, "--where", "id <= 1", status=4)
    assert pg2.sql("SELECT count(*) FROM t") == "10"
    for wrong in "shrink", "shrink=0", "shrink=20", "shrink=x":
        assert "shrink=FRACTION" in refusal(pg, pg2, *REPLACE, "--check", wrong, status=2)
    assert "--direct" in refusal(pg, pg2, *REPLACE, "--check", "shrink=0.5", "--direct", status=2)


def test_a_run_that_never_reached_the_target_is_there_without_its_secrets(pg, tmp_path, folder):
    pg.sql(TEN)
    place = f"/shop?host={tmp_path}"
    refusal(pg, f"postgres://me:hunter2@{place}&password=hunter3", *T, "--retries", "0", status=1)
    (entry,) = runs(f"postgresql://other@{place}")
    assert (entry["table"], entry["status"]) == (None, "server_error")
    (file,) = folder.iterdir()
    assert "hunter" not in file.read_text()
    assert file.stat().st_mode & 0o077 == 0


def test_the_store_is_bounded(tmp_path, folder):
    source, target = tmp_path / "in.csv", tmp_path / "out.db"
    source.write_text("id\n1\n")
    copy(source, target, "--into", "nightly")
    (file,) = folder.iterdir()
    entry = json.loads(file.read_text())
    with file.open("a") as lines:
        lines.write(f"{json.dumps({**entry, 'table': 'busy'})}\n" * 12000)
        lines.write(f"{json.dumps({**entry, 'version': 2})}\n" + '{"version":1,"cut sho')
    copy(source, target, "--into", "last")
    tables = [entry["table"] for entry in runs(target, "--last", "1000")]
    assert (tables[0], tables[-1], len(tables)) == ("main.last", "main.nightly", 202)
    assert file.stat().st_size < 1e6
    assert file.stat().st_mode & 0o077 == 0

    for number in range(99):
        (folder / f"runs-{number:016}.jsonl").touch()
    copy(source, tmp_path / "other.db")
    assert len(list(folder.iterdir())) == 100
    assert runs(tmp_path / "other.db")


def test_no_load_fails_for_its_history(tmp_path, folder):
    source = tmp_path / "in.csv"
    source.write_text("id\n1\n")
    assert copy(source, tmp_path / "a.csv", env={"XDG_STATE_HOME": str(source)})["warnings"] == []
    assert "not in the history" in headrace("copy", source, tmp_path / "b.csv", "--history", source / "x").stderr
    copy(source, tmp_path / "c.csv", "--history", "off")
    copy(source, "discard:")
    assert not folder.exists()
    assert "no such run" in headrace("history", tmp_path / "c.csv").stdout
    finish(start("copy", "in.csv", "d.csv", "--history", "mine", cwd=tmp_path))
    assert len(runs(tmp_path / "d.csv", "--history", tmp_path / "mine")) == 1


def test_an_idle_daemon_prints_nothing(pg, ch, folder):
    pg.sql(TEN)
    daemon = start("copy", pg, ch, *T, "--cursor", "id", "--every", "50ms")
    try:
        wait_until(lambda: sum(file.read_text().count("\n") for file in folder.glob("*")) >= 4)
    finally:
        daemon.terminate()
    log = finish(daemon).stderr
    assert log.count("Copied") == 1
    assert "Copied 10 rows" in log
    assert [entry["idle"] for entry in runs(ch) if entry["status"] == "ok"] == [True, False]


@pytest.mark.parametrize("runs_again", [False, True])
@pytest.mark.postgres_only
def test_a_killed_run_is_listed_and_a_running_one_is_not(pg, lite, folder, runs_again):
    pg.sql(TEN)
    with closed_gate(pg):
        process = start("copy", pg, lite, *REPLACE, "--where", GATE)
        wait_until(lambda: sessions_waiting(pg))
        assert runs(lite) == []
        process.kill()
        finish(process, status=-9)
    if runs_again:
        copy(pg, lite, *REPLACE)
    for _ in range(2):
        *later, killed = runs(lite)
        assert [run["status"] for run in later] == ["ok"] * runs_again
        assert (killed["status"], killed["finished_at"]) == ("killed", None)
    assert killed["started_at"][11:19] in headrace("history", lite).stdout
    assert len(list(folder.iterdir())) == 1
