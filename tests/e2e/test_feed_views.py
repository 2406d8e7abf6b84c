"""--feed-views."""

import pytest
from support import copy, refusal, report

NEW_ROW = ("--query", "SELECT 1 AS k, 30 AS v", "--into", "t", "--feed-views")


def prepare(ch, engine="MergeTree", seen="v"):
    ch.sql(
        f"CREATE TABLE t (k Int32, v Int32) ENGINE = {engine} PARTITION BY k ORDER BY k",
        "INSERT INTO t VALUES (1, 10), (2, 20)",
        "CREATE TABLE seen (v Int32) ENGINE = Memory",
        f"CREATE MATERIALIZED VIEW feeder TO seen AS SELECT {seen} AS v FROM t",
    )


@pytest.mark.parametrize(
    ("mode", "rows"), [("replace", "30"), ("replace-keys --key=k", "20 30"), ("replace-where --scope=k=1", "20 30")]
)
def test_a_view_sees_each_new_row_once(pg, ch, mode, rows):
    prepare(ch)
    job = (pg, ch, *NEW_ROW, "--mode", *mode.split())
    assert not report("plan", *job)["tables"][0]["publishes_in_one_step"]
    for seen in "30", "30 30":
        assert "old rows beside the new" in copy(*job)["warnings"][0]
        assert ch.sql("SELECT v FROM t ORDER BY v").split() == rows.split()
        assert ch.sql("SELECT v FROM seen").split() == seen.split()
    assert ch.tables() == ["feeder", "seen", "t"]


def test_a_view_that_fails_costs_no_old_row(pg, ch):
    prepare(ch, seen="throwIf(k = 1)")
    assert "throwIf" in refusal(pg, ch, *NEW_ROW, "--mode", "replace", status=1)
    assert ch.sql("SELECT v FROM t WHERE v < 30 ORDER BY v").split() == ["10", "20"]


def test_it_is_refused_where_the_inserted_rows_could_stay(pg, ch):
    prepare(ch, "SummingMergeTree")
    assert "could merge" in refusal(pg, ch, *NEW_ROW, "--mode=replace-keys", "--key=v", status=2)
    assert "upsert" in refusal(pg, ch, *NEW_ROW, "--mode=upsert", status=2)
