"""Rows that come in no order go to the server in sorted runs."""

import re
from itertools import pairwise

import pytest
from mysqls import SETTINGS, mysql_database
from relay import Cut, Relay
from support import copy, refusal

from testbed import MariaDB

T = ("--table", "t", "--jobs", 1)
ROWS = 2000
SCATTERED = "n * 7919 % 100003"


def fill(pg, key, *, rows=ROWS, filler=0, columns="a"):
    """`mark` shows in the traffic which row is sent."""
    pg.sql(f"""CREATE TABLE t AS SELECT {key}, '<' || n || '>' AS mark, repeat('x', {filler}) AS filler
        FROM generate_series(1, {rows}) AS n; ALTER TABLE t ADD PRIMARY KEY ({columns})""")


def sent_marks(source, target, *options, env=None):
    with Relay(target) as relay:
        copy(source, relay, *T, *options, env=env)
    return [mark.decode() for mark in re.findall(rb"(?<=[\t'])<\d+>", relay.sent)]


@pytest.mark.parametrize("local_infile", ["ON", "OFF"])
@pytest.mark.parametrize(
    ("key", "columns"),
    [
        (f"{SCATTERED} - 50000 AS a", "a"),
        ("md5(n::text)::uuid AS a", "a"),
        (f"repeat('k', n % 3) AS a, date '1969-01-01' + {SCATTERED} AS b", "a, b"),
    ],
)
def test_rows_are_sent_in_the_servers_order(pg, any_my, key, columns, local_infile):
    fill(pg, key, columns=columns)
    with any_my.setting("local_infile", local_infile):
        sent = sent_marks(pg, any_my)
    assert sent == any_my.sql(f"SELECT mark FROM t ORDER BY {columns}").split()
    assert len(sent) == ROWS


@pytest.mark.postgres_only
def test_rows_go_as_they_come_where_that_matters(pg, maria):
    fill(pg, f"{SCATTERED} AS a")
    as_read = [f"<{n + 1}>" for n in range(ROWS)]
    assert sent_marks(pg, maria, "--rows-per-second", 100000) == as_read
    maria.sql("ALTER TABLE t ADD number int AUTO_INCREMENT UNIQUE")
    copy(pg, maria, *T, "--mode", "replace")
    assert maria.sql("SELECT mark FROM t ORDER BY number").split() == as_read


def test_a_repeated_key_is_still_refused(pg, maria):
    pg.sql(
        f"CREATE TABLE t AS SELECT {SCATTERED} AS a FROM generate_series(1, {ROWS}) AS n; INSERT INTO t VALUES (7919)"
    )
    maria.sql("CREATE TABLE t (a int PRIMARY KEY)")
    assert "7919" in refusal(pg, maria, *T, "--mode", "replace")


def test_runs_grow_once_the_table_outgrows_the_cache(pg, tmp_path):
    rows = 30000
    fill(pg, f"{SCATTERED} AS a", rows=rows, filler=900)
    content = "SELECT count(*), sum(a), sum(length(mark) * a), sum(length(filler)) FROM t"
    cuts = []

    def runs(folder):
        marks = sent_marks(pg, target, "--mode", "replace", env={"TMPDIR": str(folder)})
        assert target.rows(content) == pg.rows(content)
        return 1 + sum(a > b for a, b in pairwise(int(mark[1:-1]) * 7919 % 100003 for mark in marks))

    def cut(traffic, piece):
        if len(traffic.sent) > 5_000_000 and not cuts:
            cuts.append(1)
            raise Cut
        return piece

    with MariaDB(SETTINGS | {"innodb-buffer-pool-size": "16M"}) as server, mysql_database(server) as target:
        assert runs(tmp_path / "missing") > 12
        assert runs("/var/tmp") == 3
        with Relay(target, cut) as relay:
            copy(pg, relay, *T, "--mode", "replace", env={"TMPDIR": "/var/tmp"})
        assert cuts
        assert target.rows(content) == pg.rows(content)


def test_a_collation_that_ignores_case(pg, maria):
    fill(pg, "CASE WHEN n % 2 = 0 THEN upper(md5(n::text)) ELSE md5(n::text) END AS a")
    maria.sql("CREATE TABLE t (a char(32) COLLATE utf8mb4_general_ci PRIMARY KEY, mark text, filler text)")
    assert sent_marks(pg, maria, "--mode", "replace") == maria.sql("SELECT mark FROM t ORDER BY a").split()
