"""Change capture from Python, Dagster and Airflow."""

import json
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from subprocess import PIPE

import pytest
from dagsters import dg, run, shown
from logs import made_on_source
from support import ROOT, finish, wait_until

import headrace
from headrace.dagster import HeadraceResource
from testbed.airflow import Airflow

TABLE = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)"
CHANGES = "DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (3)"


def ids(database):
    return database.sql("SELECT id FROM t ORDER BY id").split()


def test_a_job_from_its_plan_to_its_reset(logged, pg):
    logged.sql(TABLE)
    job = headrace.Job(logged.url, pg.url, table="t", cdc=True)
    assert job.plan().report["log"]["tables"][0]["action"] == "load"
    job.copy()
    logged.sql(CHANGES)
    assert job.state().logs[0]["lag_bytes"] > 0
    changes = job.copy().changes
    assert (changes["inserts"], changes["deletes"], ids(pg)) == (1, 1, ["2", "3"])
    job.reset_state()
    assert (job.state().logs, made_on_source(logged)) == ([], [])


@pytest.mark.postgres_only
def test_a_plan_raises_what_the_source_lacks(pg, lite):
    pg.sql(TABLE)
    with pytest.raises(headrace.UsageError) as raised:
        headrace.plan(pg.url, lite.url, table="t", cdc=True)
    assert "wal_level" in raised.value.result.report["log"]["problems"][0]


def test_another_thread_cancels_a_follow(logged, pg):
    logged.sql(TABLE)
    job, seen = headrace.Job(logged.url, pg.url, table="t", cdc=True, follow=True), []
    with ThreadPoolExecutor() as pool:
        following = pool.submit(job.copy, progress=seen.append)
        try:
            wait_until(lambda: seen and seen[-1].log)
            logged.sql(CHANGES)
            wait_until(lambda: seen[-1].rows == 4)
        finally:
            job.cancel()
        with pytest.raises(headrace.Cancelled, match="the next run goes on from there") as raised:
            following.result()
    assert (raised.value.result.changes["deletes"], ids(pg)) == (1, ["2", "3"])
    last = seen[-1]
    assert last.phase == "following"
    assert last.log.retained_bytes >= 0
    assert 0 <= time.time() - last.log.time < 600


def test_ctrl_c_ends_a_follow(logged, pg):
    logged.sql(TABLE)
    script = (
        "import headrace, sys; headrace.copy(*sys.argv[1:], table='t', cdc=True, follow=True, "
        "progress=lambda now: now.log and print(flush=True))"
    )
    pipes = {"stdout": PIPE, "stderr": PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script, logged.url, pg.url], cwd=ROOT / "python", **pipes) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        said = finish(process, status=-signal.SIGINT).stderr
    assert said.endswith("KeyboardInterrupt\n")
    assert "too late" not in said


def test_a_dagster_asset_shows_the_changes(logged, pg):
    @dg.asset
    def t(warehouse: HeadraceResource):
        return warehouse.materialize(logged.url, table="t", cdc=True)

    for statement in (TABLE, CHANGES):
        logged.sql(statement)
        metadata = shown(run([t], resources={"warehouse": HeadraceResource(url=pg.url)}))
    assert (metadata["inserts"], metadata["deletes"], ids(pg)) == (1, 1, ["2", "3"])


OPERATORS = """
import json, sys, threading
import headrace
from headrace.airflow import HeadraceOperator

def operator(**more):
    options = {"table": "t", "cdc": True, **more}
    return HeadraceOperator(task_id="t", source=sys.argv[1], target=sys.argv[2], options=options, do_xcom_push=False)

print("result", json.dumps(operator().execute({})["changes"]), flush=True)
follower = operator(follow=True)
threading.Thread(target=lambda: (sys.stdin.readline(), follower.on_kill())).start()
try:
    follower.execute({})
except headrace.Cancelled as stop:
    print("result", json.dumps(stop.result.changes))
"""


def test_an_airflow_task_applies_changes_and_follows_until_it_is_killed(logged, pg, tmp_path):
    logged.sql(TABLE)
    headrace.copy(logged.url, pg.url, table="t", cdc=True)
    logged.sql(CHANGES)
    airflow = Airflow(3, tmp_path, pg.url, {"PYTHONPATH": str(ROOT / "python")})
    command = [airflow.programs / "python", "-c", OPERATORS, logged.url, pg.url]
    with subprocess.Popen(command, env=airflow.environment, stdin=PIPE, stdout=PIPE, text=True) as process:
        results = (json.loads(line.partition(" ")[2]) for line in process.stdout if line.startswith("result "))
        assert next(results)["deletes"] == 1
        logged.sql("INSERT INTO t VALUES (4)")
        wait_until(lambda: ids(pg) == ["2", "3", "4"])
        process.stdin.close()
        assert next(results)["inserts"] == 1
