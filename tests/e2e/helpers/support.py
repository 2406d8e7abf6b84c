"""Runs the command, and reads databases with their servers' own clients."""

import contextlib
import json
import os
import subprocess
import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from testbed import ClickHouse
from testbed.postgres import psql

ROOT = Path(__file__).resolve().parents[3]
DUMPS = Path(__file__).with_name("dumps")
HEADRACE = os.environ.get("HEADRACE", str(ROOT / "build/headrace"))
IS_SANITIZED = Path(HEADRACE).parent.name in ("sanitized", "threads")
# The URL of a cluster, on which the `pg` fixtures then are.
GREENPLUM = os.environ.get("HEADRACE_TEST_GREENPLUM")


class Database:
    def rows(self, sql):
        """The result as lists of text, with \\N for NULL."""
        output = self.sql(sql)
        return [line.split("\t") for line in output.split("\n")] if output else []


@dataclass
class PostgresDatabase(Database):
    url: str

    def sql(self, sql):
        """Any number of statements, in UTC and the ISO style."""
        return psql(self.url, f"SET TimeZone = 'UTC'; SET DateStyle = 'ISO, YMD'; SET extra_float_digits = 3;\n{sql}")

    def tables(self):
        """Every table, so a stage that was left behind shows."""
        own = "schemaname NOT IN ('pg_catalog', 'information_schema', 'gp_toolkit')"
        return sorted(row[0] for row in self.rows(f"SELECT tablename FROM pg_tables WHERE {own}"))

    def create_partitioned(self, table, columns, key, values):
        """With a partition for each of these integers, named as Greenplum 6 names it: t_1_prt_p7."""
        create = f"CREATE TABLE {table} ({columns}) PARTITION BY LIST ({key})"
        if GREENPLUM:
            self.sql(f"{create} ({', '.join(f'PARTITION p{n} VALUES ({n})' for n in values)})")
        else:
            parts = (f"CREATE TABLE {table}_1_prt_p{n} PARTITION OF {table} FOR VALUES IN ({n})" for n in values)
            self.sql(";".join([create, *parts]))

    def sleepers(self, statement="%"):
        """How many sessions are in pg_sleep. Greenplum 6 does not say, so there it is those in a long statement."""
        is_long = "state = 'active' AND NOT waiting AND query_start < now() - interval '1s'"
        sleeps = is_long if GREENPLUM else "wait_event = 'PgSleep'"
        ours = f"datname = current_database() AND query LIKE '{statement}'"
        return int(self.sql(f"SELECT count(*) FROM pg_stat_activity WHERE {sleeps} AND {ours}"))


@dataclass
class ClickHouseDatabase(Database):
    server: ClickHouse
    name: str

    @property
    def url(self):
        return self.server.url(self.name)

    def sql(self, *statements):
        """One statement an argument; returns the last one's rows as TabSeparated."""
        return [self.server.sql(statement, self.name) for statement in statements][-1]

    def tables(self):
        """Every table but the one for our bookkeeping, so a stage that was left behind shows."""
        return sorted(row[0] for row in self.rows("SHOW TABLES NOT LIKE '_headrace_state'"))


def unique_name():
    return f"test_{uuid.uuid4().hex[:12]}"


@contextlib.contextmanager
def postgres_database(server_url, options=""):
    name = unique_name()
    psql(server_url, f"CREATE DATABASE {name} {options}")
    try:
        yield PostgresDatabase(urlsplit(server_url)._replace(path=f"/{name}").geturl())
    finally:
        end_sessions = f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
        psql(server_url, f"{end_sessions}; DROP DATABASE {name}")


@contextlib.contextmanager
def clickhouse_database(server):
    name = unique_name()
    server.sql(f"CREATE DATABASE {name} ENGINE = Atomic")
    try:
        yield ClickHouseDatabase(server, name)
    finally:
        server.sql(f"DROP DATABASE {name} SYNC")


def start(*arguments, env=None, **options):
    """Starts the command. A database among the arguments stands for its URL."""
    words = [str(getattr(argument, "url", argument)) for argument in arguments]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.Popen([HEADRACE, *words], env={**os.environ, **(env or {})}, encoding="utf-8", **options)


def finish(process, status=0):
    """Waits for the command, and requires this exit status."""
    try:
        stdout, stderr = process.communicate(timeout=120)
    finally:
        process.kill()
    assert process.returncode == status, f"exit status {process.returncode}: {stderr}"
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def headrace(*arguments, status=0, env=None):
    return finish(start(*arguments, env=env), status)


def report(*arguments, status=0, env=None):
    """The command's result under --json."""
    return json.loads(headrace(*arguments, "--json", status=status, env=env).stdout)


def copy(source, target, *options, env=None):
    return report("copy", source, target, *options, env=env)


def refusal(source, target, *options, status=3, env=None):
    """Requires a copy to fail with this status and one line, and returns that line."""
    lines = headrace("copy", source, target, *options, "--quiet", status=status, env=env).stderr.splitlines()
    assert len(lines) == 1, lines
    return lines[0]


def wait_until(condition, seconds=30, pause=0.05):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition did not come true"
        time.sleep(pause)
