"""A run that is repeated, after it died or with its --run-id, does not load its rows twice."""

import json
import subprocess
from collections import Counter

import pytest
from ends import ENDS
from relay import Relay
from support import copy, headrace, refusal, report, start

COLUMNS = ["id", "note"]
OLD, NEW, NEXT = [["1", "old"]], [["2", "new"], ["2", "new"], ["3", None]], [["4", "next"], ["5", None], ["6", "next"]]

# It kills the run on the first call that has the given text, and so stands in for a relay where there is no socket.
KILLER = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <string.h>
int unlink(const char *path) {
    if ((strlen(path) > 6 && !strcmp(path + strlen(path) - 6, "-loads")) || (strstr(path, "/_headrace/") && !strstr(path, "/.")))
        raise(SIGKILL);
    return ((int (*)(const char *))dlsym(RTLD_NEXT, "unlink"))(path);
}
int sqlite3_prepare_v2(void *db, const char *sql, int size, void *statement, void *rest) {
    if (!strcmp(sql, "DROP TABLE main._headrace_state"))
        raise(SIGKILL);
    return ((int (*)(void *, const char *, int, void *, void *))dlsym(RTLD_NEXT, "sqlite3_prepare_v2"))(
        db, sql, size, statement, rest);
}
"""


@pytest.fixture(scope="session")
def killer(tmp_path_factory):
    library = tmp_path_factory.mktemp("killer") / "killer.so"
    subprocess.run(["gcc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=KILLER, text=True, check=True)
    return {"LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0"}


class Job:
    def __init__(self, request):
        self.name, self.killer = request.param, request.getfixturevalue("killer")
        self.source = ENDS["sqlite"].opened(request, "source")
        self.target = ENDS[self.name].opened(request, "target")
        self.source.create(COLUMNS, NEW)

    def arguments(self, *options, target=None):
        (source, *reading), (address, *writing) = self.source.as_source(), self.target.as_target()
        return [source, target or address, *(() if "--query" in options else reading), *writing, *options]

    def offer(self, rows):
        self.source.database.sql("DROP TABLE t")
        self.source.create(COLUMNS, rows)

    def require(self, rows):
        assert Counter(map(tuple, self.target.read(COLUMNS))) == Counter(map(tuple, rows))

    def die_after_publish(self, *options):
        """The run is killed when it first tidies up with more rows in the target than before."""
        if self.name in ("sqlite", "file", "delta"):
            headrace("copy", *self.arguments(*options), status=-9, env=self.killer)
            return
        started, published = [], []

        def kill(traffic, piece):
            if any(word in piece for word in (b"'append'", b"_headrace_append_")) and b"rows" in piece:
                published.append(True)
            # In ClickHouse no table need be left to drop, but the run looks for some.
            elif published and any(word in piece for word in (b"DROP TABLE", b"REMOVE", b"notEmpty(run)")):
                started[0].kill()
                return b""
            return piece

        if self.name == "sqlserver":
            pytest.skip("its traffic is encrypted")
        with Relay(self.target.database, on_request=kill) as relay:
            started.append(start("copy", *self.arguments(*options, target=relay)))
            assert started[0].wait() == -9, started[0].communicate()
            started[0].communicate()


@pytest.fixture(params=ENDS)
def job(request):
    return Job(request)


APPEND = ("--mode", "append")


@pytest.mark.parametrize("old", [OLD, []], ids=["existing", "created"])
def test_a_dead_runs_rows_are_not_appended_again(job, old):
    if old:
        job.target.create(COLUMNS, old)
    job.die_after_publish(*APPEND)
    job.require(old + NEW)
    result = report("copy", *job.arguments(*APPEND))
    assert (result["rows_written"], result["tables"][0]["action"]) == (0, "already published")
    job.require(old + NEW)
    assert job.target.tables() == ["t"]
    # That run has ended, so the next is a load of its own.
    assert report("copy", *job.arguments(*APPEND))["rows_written"] == len(NEW)
    job.require(old + NEW + NEW)


def test_rows_that_a_dead_run_has_appended_in_part_are_refused(job):
    job.target.create(COLUMNS, OLD)
    job.die_after_publish(*APPEND)
    job.offer(NEW + NEXT)
    assert "--run-id" in refusal(*job.arguments(*APPEND), status=2)
    job.require(OLD + NEW)
    job.offer(NEXT)
    copy(*job.arguments(*APPEND, "--run-id", "the way on"))
    copy(*job.arguments(*APPEND))
    job.require(OLD + NEW + NEXT + NEXT)


def test_other_rows_are_not_taken_for_a_dead_runs(job):
    job.target.create(COLUMNS, OLD)
    job.die_after_publish(*APPEND)
    job.offer(NEXT)
    if job.name in ("file", "delta"):
        assert "--run-id" in refusal(*job.arguments(*APPEND), status=2)
        job.require(OLD + NEW)
    else:
        copy(*job.arguments(*APPEND))
        job.require(OLD + NEW + NEXT)


def test_a_query_that_never_gives_the_same_rows_is_not_appended_again(job):
    options = (*APPEND, "--query", "SELECT id, hex(randomblob(8)) AS note FROM t")
    job.target.create(COLUMNS, OLD)
    job.die_after_publish(*options)
    assert "--run-id" in refusal(*job.arguments(*options), status=2)
    assert len(job.target.read(COLUMNS)) == len(OLD + NEW)


@pytest.mark.parametrize("mode", [APPEND, ("--mode", "replace"), ()], ids=["append", "replace", "none"])
def test_a_run_id_is_published_once(job, mode):
    assert copy(*job.arguments(*mode, "--run-id", "it's night 1"))["rows_written"] == len(NEW)
    job.offer(NEXT)
    result = copy(*job.arguments(*mode, "--run-id", "it's night 1"))
    assert (result["rows_read"], result["rows_written"]) == (0, 0)
    assert "already published" in headrace("plan", *job.arguments(*mode, "--run-id", "it's night 1")).stdout
    job.require(NEW)
    copy(*job.arguments(*APPEND, "--run-id", "night 2"))
    copy(*job.arguments(*mode, "--run-id", "it's night 1"))
    job.require(NEW + NEXT)


def test_one_run_id_for_two_loads_into_one_target_is_refused(job):
    copy(*job.arguments(*APPEND, "--run-id", "night", "--where", "id = 2"))
    assert "--run-id of its own" in refusal(*job.arguments(*APPEND, "--run-id", "night", "--where", "id = 3"), status=2)
    job.require(NEW[:2])


def test_a_run_id_whose_run_failed_loads_when_repeated(job):
    job.target.create(COLUMNS, OLD)
    refusal(*job.arguments(*APPEND, "--run-id", "night", "--check", "not_null"), status=4)
    copy(*job.arguments(*APPEND, "--run-id", "night"))
    job.require(OLD + NEW)


def test_a_run_id_may_be_kept_in_a_state_file(lite, pg2, tmp_path):
    lite.sql("CREATE TABLE t (id INTEGER); INSERT INTO t VALUES (1)")
    for _ in range(2):
        copy(lite, pg2, "--table", "t", *APPEND, "--run-id", "night", "--state", tmp_path / "state.json")
    assert (pg2.rows("TABLE t"), pg2.tables()) == ([["1"]], ["t"])
    assert len(json.loads((tmp_path / "state.json").read_text())["run-id"]) == 1


def test_a_stream_has_no_run_id(lite):
    lite.sql("CREATE TABLE t (id INTEGER)")
    assert "--run-id" in refusal(lite, "-", "--table", "t", "--run-id", "night", status=2)


def test_equal_appends_at_once_all_arrive(lite, lite2):
    lite.sql("CREATE TABLE t (id INTEGER); INSERT INTO t VALUES (1)")
    lite2.sql("CREATE TABLE t (id INTEGER); INSERT INTO t VALUES (0)")
    runs = [start("copy", lite, lite2, "--table", "t", *APPEND) for _ in range(12)]
    assert [(run.communicate()[1], run.returncode)[1] for run in runs] == [0] * 12
    assert lite2.rows("SELECT count(*) FROM t") == [["13"]]


def test_post_sql_that_a_dead_run_did_not_reach_is_run(lite, ch):
    lite.sql("CREATE TABLE t (id INTEGER); INSERT INTO t VALUES (1)")
    job = (lite, ch, "--table", "t", *APPEND, "--post-sql", "INSERT INTO log SELECT count() FROM {target}")
    refusal(*job, status=1)
    ch.sql("CREATE TABLE log (rows UInt64) ENGINE = Log")
    copy(*job)
    assert (ch.rows("SELECT * FROM t"), ch.rows("SELECT * FROM log")) == ([["1"]], [["1"]])


def test_a_repeat_runs_none_of_the_statements_around_its_query(pg, lite2):
    pg.sql("CREATE TABLE queue AS SELECT 1 AS id")
    job = (pg, lite2, "--into", "t", *APPEND, "--statements", "--query", "SELECT * FROM queue; DELETE FROM queue")
    copy(*job, "--run-id", "night")
    pg.sql("INSERT INTO queue VALUES (2)")
    copy(*job, "--run-id", "night")
    assert (pg.rows("TABLE queue"), lite2.rows("SELECT * FROM t")) == ([["2"]], [["1"]])


def test_a_daemon_has_no_run_id(lite, lite2):
    assert "only its first run" in refusal(lite, lite2, "--table", "t", "--run-id", "x", "--every", "1s", status=2)


@pytest.mark.parametrize("shared", [("--pre-sql", "DELETE FROM b"), ("--post-sql", "UPDATE a SET id = -id")])
def test_a_repeat_does_not_part_shared_statements_from_a_dead_runs_table(lite, lite2, killer, shared):
    for database in lite, lite2:
        database.sql("CREATE TABLE a (id integer); CREATE TABLE b (id integer)")
    lite.sql("INSERT INTO a VALUES (1), (2); INSERT INTO b VALUES (3)")
    job = (lite, lite2, "--table", "a", "--mode", "replace", *shared, "--next-table", "--table", "b", *APPEND, *shared)
    headrace("copy", *job, status=-9, env=killer)
    published = lite2.rows("SELECT id FROM a UNION ALL SELECT id FROM b")
    assert len(published) == 3
    assert f"shares its {shared[0]} with" in refusal(*job, status=2)
    assert lite2.rows("SELECT id FROM a UNION ALL SELECT id FROM b") == published
    copy(*(word for word in job if word not in shared))
    assert lite2.rows("SELECT id FROM a UNION ALL SELECT id FROM b") == [["1"], ["2"], ["3"]]


@pytest.mark.parametrize("grown", ["a", "b"])
def test_a_run_id_runs_shared_statements_once_when_the_tables_change_their_order(pg, pg2, grown):
    pg.sql("CREATE TABLE a AS SELECT generate_series(1, 1000) AS id; CREATE TABLE b AS SELECT 1 AS id")
    pg2.sql("""CREATE TABLE a (id int); CREATE TABLE runs (n int);
               CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE b (id int REFERENCES parent)""")
    job = (pg, pg2, "--table", "*", *APPEND, "--run-id", "r", "--tables-per-publish", 1)
    job += ("--pre-sql", "DELETE FROM a; DELETE FROM b", "--post-sql", "INSERT INTO runs VALUES (1)")
    assert "had been published" in refusal(*job, status=1)
    pg2.sql("DROP TABLE parent CASCADE")
    pg.sql(f"INSERT INTO {grown} SELECT generate_series(1, 5000)")
    copy(*job)
    assert [pg2.sql(f"SELECT count(*) FROM {table}") for table in ("a", "runs")] == ["1000", "1"]


def test_an_archive_of_changes_goes_by_its_position_and_not_by_a_dead_runs_record(logged, killer, tmp_path):
    logged.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    arguments = ["copy", logged, f"delta:{tmp_path}/t", "--table", "t", "--cdc", "--changes", "append"]
    start(*arguments, env=killer).communicate()
    logged.sql("ALTER TABLE t ADD extra int DEFAULT 1")
    assert "reading all of" in headrace(*arguments).stderr
