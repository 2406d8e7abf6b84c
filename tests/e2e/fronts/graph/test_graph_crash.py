"""FalkorDB saves a snapshot now and then, and comes back from a crash with that. The state file is then ahead of it."""

import pytest
from graphs import Graph, counts, delta, nodes

from testbed import FalkorDB


@pytest.fixture
def graph(tmp_path):
    with FalkorDB() as server:
        yield Graph(server, tmp_path)


def ids(graph):
    return sorted(graph.values("MATCH (n) RETURN n.id"))


def test_an_increment_reads_the_lost_rows_again(graph, lite):
    lite.sql(
        "CREATE TABLE people (id int PRIMARY KEY, at int, gone int); INSERT INTO people VALUES (1, 1, 0), (2, 2, 0)"
    )
    graph.configure(nodes("people", "people", **delta()), database=lite)
    graph.load()
    with graph.forgetting():
        lite.sql("REPLACE INTO people VALUES (1, 3, 1), (3, 4, 0)")
        graph.load()
    assert "the graph is older than the state file" in graph.load()["warnings"][0]
    assert ids(graph) == [2, 3]
    assert counts(graph.load(), "fetched") == {"people": [0]}


@pytest.mark.parametrize("lost_flags", [(), ("--purge-graph",)])
def test_the_log_asks_for_a_purge_if_changes_were_lost(graph, logged, lost_flags):
    logged.sql("CREATE TABLE people (id int PRIMARY KEY); INSERT INTO people VALUES (1), (2)")
    graph.configure(nodes("people", "people", mode="cdc"), database=logged)
    graph.load()
    with graph.forgetting():
        graph.load()
    with graph.forgetting():
        logged.sql("UPDATE people SET id = 3 WHERE id = 1")
        graph.load(*lost_flags)
    assert "as after a crash of its server; run this once with --purge-mapping people" in graph.refusal()
    graph.load("--purge-mapping", "people")
    graph.load()
    assert ids(graph) == [2, 3]
