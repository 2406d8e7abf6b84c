"""Mappings with mode cdc. A graph that has followed the log must equal one that is loaded anew."""

import urllib.request

import pytest
from graphs import counts, edges, nodes, pair
from logs import made_on_source
from relay import Loss, Relay
from support import finish, start, wait_until

TABLES = """
CREATE TABLE people (id int PRIMARY KEY, name text NOT NULL, boss int);
ALTER TABLE people REPLICA IDENTITY FULL;
CREATE TABLE knows (a int, b int, since int NOT NULL, PRIMARY KEY (a, b));
INSERT INTO people VALUES (1, 'a', NULL), (2, 'b', 1), (3, 'c', 1), (4, 'd', 2);
INSERT INTO knows VALUES (1, 2, 2001), (2, 3, 2002), (3, 4, 2003), (4, 9, 2004)
"""


def mappings(mode="cdc"):
    reports = edges("reports", "people", "people", "people", mode=mode)
    reports["from"]["match_on"], reports["to"]["match_on"] = [pair("id")], [pair("boss", "id")]
    knows = edges("knows", "knows", "people", "people", "since", mode=mode, options={"check": "not_null"})
    return [nodes("people", "people", "name", mode=mode), knows, reports]


@pytest.fixture
def loaded(graph, logged):
    logged.sql(TABLES)
    graph.configure(*mappings(), database=logged)
    assert graph.load()["method"] == "bulk"
    return graph


def assert_exact(graph, database):
    anew = graph.sibling()
    anew.configure(*mappings("full"), database=database)
    anew.load()
    assert graph.content() == anew.content()


def test_nodes_and_edges_follow_the_log(loaded, logged):
    assert counts(loaded.load(), "fetched") == {"people": [0], "knows": [0], "reports": [0]}
    logged.sql("""
        UPDATE people SET name = 'B', boss = 3 WHERE id = 2; DELETE FROM people WHERE id = 4;
        INSERT INTO people VALUES (5, 'e', 2); DELETE FROM knows WHERE a = 1; UPDATE knows SET b = 5 WHERE a = 2
    """)
    assert counts(loaded.load(), "written", "deleted") == {"people": [2, 1], "knows": [1, 2], "reports": [2, 2]}
    assert sorted(loaded.rows("MATCH (a)-[:REPORTS]->(b) RETURN a.id, b.id")) == [[2, 3], [3, 1], [5, 2]]
    for statement in (
        "INSERT INTO people VALUES (4, 'back', NULL)",
        "UPDATE people SET id = 9, boss = NULL WHERE id = 3",
        "ALTER TABLE people ADD unmapped text; UPDATE people SET name = 'x', unmapped = 'y'",
    ):
        logged.sql(statement)
        loaded.load()
        assert_exact(loaded, logged)
    assert len(made_on_source(logged)) == 2


def test_the_daemon_follows_and_serves_the_lag(loaded, logged):
    with start("graph", "--config", loaded.config, "--every", "0.1s", "--metrics", "127.0.0.1:0") as process:
        try:
            url = process.stderr.readline().split()[-1]
            logged.sql("DELETE FROM people WHERE id = 4")
            wait_until(lambda: loaded.values("MATCH (n) RETURN count(n)") == [3])
            wait_until(lambda: b"headrace_log_retained_bytes " in urllib.request.urlopen(url).read())
        finally:
            process.terminate()
        finish(process)


def test_a_run_that_fails_halfway_is_repeated(loaded, logged):
    logged.sql("INSERT INTO people VALUES (7, 'brief', 1); DELETE FROM knows WHERE a = 1")
    missing = edges("more", loaded.folder / "missing.csv", "people", "people")
    loaded.configure(*mappings(), missing, database=logged)
    assert "missing.csv" in loaded.refusal()
    assert loaded.values("MATCH (n {id: 7}) RETURN n.name") == ["brief"]
    logged.sql("DELETE FROM people WHERE id = 7")
    loaded.configure(*mappings(), database=logged)
    loaded.load()
    assert_exact(loaded, logged)


def test_a_first_run_that_ends_just_after_its_swap_is_continued(graph, logged):
    logged.sql(TABLES)
    loss = Loss("reply", lambda traffic, piece: b"RENAME" in piece)
    with Relay(graph, loss.on_request, loss.on_reply) as relay:
        graph.configure(*mappings(), database=logged, falkordb={"endpoint": relay.url})
        graph.refusal()
        logged.sql("DELETE FROM people WHERE id = 4")
        assert graph.load()["method"] == "merge"
    assert_exact(graph, logged)


def test_mappings_come_and_go(graph, logged):
    logged.sql(TABLES)
    graph.configure(*mappings()[:1], database=logged)
    graph.load()
    logged.sql("DELETE FROM people WHERE id = 4")
    graph.configure(*mappings(), database=logged)
    graph.load()
    logged.sql("DELETE FROM knows WHERE a = 1; UPDATE people SET boss = 2 WHERE id = 3")
    graph.load()
    assert_exact(graph, logged)
    graph.configure(*mappings("full"), database=logged)
    graph.load()
    assert made_on_source(logged) == []
    assert "headrace_" not in graph.state.read_text()
    graph.configure(*mappings(), database=logged)
    assert "--purge-mapping people --purge-mapping reports," in graph.refusal()


@pytest.mark.parametrize(
    ("statement", "reason", "flags"),
    [
        ("TRUNCATE knows; INSERT INTO knows VALUES (2, 1, 0)", "truncated", "--purge-mapping knows"),
        ("SELECT pg_drop_replication_slot('{}'); DELETE FROM knows WHERE a = 1", "is gone", "--purge-graph"),
    ],
)
def test_what_the_log_lacks_is_never_skipped(loaded, logged, statement, reason, flags):
    logged.sql(statement.format(made_on_source(logged)[0]) + "; DELETE FROM people WHERE id = 3")
    for _ in range(2):
        refusal = loaded.refusal()
        assert reason in refusal
        assert flags in refusal
    loaded.load(*flags.split())
    logged.sql("DELETE FROM knows WHERE a = 2; DELETE FROM people WHERE id = 4")
    loaded.load()
    assert_exact(loaded, logged)


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("ALTER TABLE people REPLICA IDENTITY DEFAULT", "REPLICA IDENTITY FULL"),
        ("ALTER TABLE knows DROP CONSTRAINT knows_pkey, ADD id serial PRIMARY KEY", "have the key of public.knows"),
        ("ALTER TABLE knows DROP since", '"since"'),
    ],
)
def test_a_first_run_that_fails_leaves_no_slot(graph, logged, statement, reason):
    logged.sql(f"{TABLES}; {statement}")
    graph.configure(*mappings(), database=logged)
    assert reason in graph.refusal()
    assert made_on_source(logged) == []


def test_deleted_mappings_leave_no_slot_behind(loaded, logged):
    other = nodes("others", {"table": "people"})
    loaded.configure(other, database=logged)
    assert "the source keeps its log in headrace_" in loaded.refusal()
    loaded.configure(*mappings("full")[:1], database=logged)
    loaded.load()
    assert made_on_source(logged) == []
    loaded.configure(other, database=logged)
    loaded.load()


def test_a_config_that_cannot_follow(graph, logged):
    graph.configure(nodes("people", {"table": "people", "where": "id > 1"}, mode="cdc"), database=logged)
    assert "takes no where" in graph.refusal()
    graph.configure(*mappings(), database=logged, state={"backend": "none"})
    assert "backend: file" in graph.refusal()


def test_the_binary_log(graph, any_my):
    with any_my.setting("binlog_format", "ROW"):
        any_my.sql(TABLES.replace("ALTER TABLE people REPLICA IDENTITY FULL;", ""))
        graph.configure(*mappings(), database=any_my)
        graph.load()
        any_my.sql("UPDATE people SET boss = 3 WHERE id = 2; DELETE FROM people WHERE id = 4; DELETE FROM knows")
        assert counts(graph.load(), "deleted") == {"people": [1], "knows": [4], "reports": [2]}
    assert_exact(graph, any_my)
