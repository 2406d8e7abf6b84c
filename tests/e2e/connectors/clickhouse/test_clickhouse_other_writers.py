"""What others insert into ClickHouse around the EXCHANGE of a replace."""

import re
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from relay import Relay
from support import copy, report, unique_name, wait_until

from testbed import ServerError
from testbed.clickhouse import PASSWORD

REPLACE = ("--query", "SELECT 5 AS id, 'new'::text AS v", "--into", "t", "--mode", "replace")
UNMERGED = "ORDER BY id SETTINGS max_bytes_to_merge_at_max_space_in_pool = 0"


def create(ch, engine):
    ch.sql(f"CREATE TABLE t (id Int32, v String) ENGINE = {engine}", "INSERT INTO t VALUES (1, 'old'), (2, 'old')")


def content(ch, table="t"):
    return ch.sql(f"SELECT v FROM {table} ORDER BY id").split()


def before(words, action):
    def watch(traffic, piece):
        if words in piece:
            action()
        return piece

    return watch


def as_user(ch, *system_tables):
    name = unique_name()
    ch.sql(
        f"CREATE USER {name} IDENTIFIED BY '{PASSWORD}'",
        f"GRANT CREATE TABLE, DROP TABLE, TRUNCATE, INSERT, SELECT, ALTER ON {ch.name}.* TO {name}",
        *(f"GRANT SELECT ON system.{table} TO {name}" for table in ("row_policies", "grants", *system_tables)),
    )
    return SimpleNamespace(url=ch.server.url(ch.name, name))


def test_a_row_that_arrives_just_before_the_exchange_stays(pg, any_ch):
    create(any_ch, f"ReplacingMergeTree PARTITION BY id % 2 {UNMERGED}")
    any_ch.sql("CREATE MATERIALIZED VIEW seen ENGINE = Memory AS SELECT * FROM t")
    with Relay(any_ch, before(b"EXCHANGE TABLES", lambda: any_ch.sql("INSERT INTO t VALUES (9, 'theirs')"))) as relay:
        copy(pg, relay, *REPLACE, "--leave-views")
    assert (content(any_ch), content(any_ch, "seen")) == (["new", "theirs"], ["theirs"])


@pytest.mark.parametrize("sees", [["parts", "processes"], ["parts"]])
def test_an_insert_that_outlasts_the_exchange_keeps_its_rows(pg, full_ch, sees):
    ch, inserts = full_ch, []
    create(ch, "MergeTree ORDER BY id")
    ch.sql(
        "CREATE TABLE feed (id Int32, v String) ENGINE = Null", "CREATE MATERIALIZED VIEW m TO t AS SELECT * FROM feed"
    )

    def start_insert():
        inserts.append(pool.submit(ch.sql, "INSERT INTO feed SELECT 9 + sleep(1), 'theirs'"))
        wait_until(
            lambda: ch.sql("SELECT 1 FROM system.processes WHERE query LIKE 'INSERT INTO feed%' AND elapsed > 0.2")
        )

    with ThreadPoolExecutor() as pool, Relay(as_user(ch, *sees), before(b"EXCHANGE TABLES", start_insert)) as relay:
        copy(pg, relay, *REPLACE)
        inserts[0].result()
    assert (content(ch), ch.tables()) == (["new", "theirs"], ["feed", "m", "t"])


def test_a_row_from_before_the_publish_is_replaced(pg, ch):
    create(ch, "MergeTree ORDER BY id")
    with Relay(ch, before(b"FORMAT Native", lambda: ch.sql("INSERT INTO t VALUES (9, 'theirs')"))) as relay:
        copy(pg, relay, *REPLACE)
    assert (content(ch), ch.tables()) == (["new"], ["t"])


@pytest.mark.parametrize("fails", [False, True])
def test_a_busy_table_does_not_merge_during_its_publish(pg, ch, fails):
    create(ch, "MergeTree ORDER BY id")

    def write(traffic, piece):
        if b"FORMAT Native" in piece:
            ch.sql("INSERT INTO t VALUES (3, 'old')")
        if b"EXCHANGE TABLES" in piece:
            ch.sql("INSERT INTO t VALUES (9, 'theirs')")
            with pytest.raises(ServerError, match="Cancelled merging"):
                ch.sql("OPTIMIZE TABLE t FINAL")
            return piece.replace(b"EXCHANGE", b"EXCHANGX") if fails else piece
        return piece

    with Relay(ch, write) as relay:
        report("copy", pg, relay, *REPLACE, status=2 if fails else 0)
    ch.sql("OPTIMIZE TABLE t FINAL")
    assert content(ch) == (["old"] * 3 if fails else ["new"]) + ["theirs"]


def test_a_quiet_table_is_not_waited_for(pg, ch):
    create(ch, "MergeTree ORDER BY id")
    with Relay(ch) as relay:
        copy(pg, relay, *REPLACE)
    assert b"DETACH" not in relay.sent


@pytest.mark.parametrize("why", ["merged", "no parts", "no grant"])
def test_rows_that_cannot_be_told_from_the_old_are_kept_with_them(pg, full_ch, why):
    ch = full_ch
    create(ch, "Log" if why == "no parts" else "MergeTree ORDER BY id")
    statements = ["INSERT INTO t VALUES (9, 'theirs')"] + ["OPTIMIZE TABLE t FINAL"] * (why == "merged")
    with Relay(
        as_user(ch) if why == "no grant" else ch, before(b"EXCHANGE TABLES", lambda: ch.sql(*statements))
    ) as relay:
        result = report("copy", pg, relay, *REPLACE, status=1)
    kept = re.search(r"is kept as (\S+),", result["error"])[1]
    assert (result["rows_written"], content(ch), content(ch, kept)) == (1, ["new"], ["old", "old", "theirs"])
