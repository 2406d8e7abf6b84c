"""People who follow each other: the tables in ClickHouse, and whether a graph holds just their rows."""

import json
from dataclasses import dataclass
from typing import Any

from measure import MoverError
from rig import Place, Rig
from testbed import FalkorDB

EDGES_A_NODE = 2
# An increment adds one part in this many, and changes as many again.
PARTS = 20
ROWS_A_SECOND = 100

NEWEST = "ORDER BY updated_at DESC LIMIT 1 BY"
# For nodes and then for edges: what FalkorDB holds, and what ClickHouse says that it should. Only a float prints as
# text once it is multiplied, and the count of properties shows any that should not be there.
CONTENT = (
    (
        "MATCH (n) RETURN labels(n)[0], n.id, n.name, n.score * 4, n.updated_at, size(keys(n))",
        f"SELECT 'Person', id, name, toString(toInt64(score * 4)), updated_at, 4 FROM people {NEWEST} id",
    ),
    (
        "MATCH (a)-[e]->(b) RETURN type(e), a.id, b.id, e.weight, e.updated_at, size(keys(e))",
        f"SELECT 'FOLLOWS', from_id, to_id, weight, updated_at, 2 FROM follows {NEWEST} from_id, to_id",
    ),
)
TOTALS = (
    ("MATCH (n) RETURN count(n), toInteger(sum(n.id % 1000))", "SELECT count(), sum(id % 1000) FROM people"),
    (
        "MATCH (a)-[e]->(b) RETURN count(e), toInteger(sum(a.id % 1000 * (b.id % 1000) * e.weight))",
        "SELECT count(), sum(from_id % 1000 * (to_id % 1000) * weight) FROM follows",
    ),
)


@dataclass
class Source:
    rig: Rig
    nodes: int
    increments: int = 0

    @property
    def place(self) -> Place:
        return Place("ch", f"graph_{self.nodes}", "people")

    def sql(self, sql: str) -> str:
        return self.rig.sql(self.place, sql)

    def day(self) -> str:
        """The start of the time in which the latest rows were written."""
        return f"toDateTime('2020-01-01', 'UTC') + toIntervalMonth({self.increments})"

    def create(self) -> None:
        self.rig.clickhouse.sql(f"CREATE DATABASE {self.place.database}")
        ending = "updated_at DateTime('UTC')) ENGINE = MergeTree ORDER BY updated_at"
        self.sql(f"CREATE TABLE people (id Int64, name String, score Float64, {ending}")
        self.sql(f"CREATE TABLE follows (from_id Int64, to_id Int64, weight Int32, {ending}")
        self.insert(f"SELECT number AS person, number AS turn FROM numbers({self.nodes})")

    def grow(self) -> None:
        part = self.nodes // PARTS
        new = f"{self.nodes + self.increments * part} + intDiv(number, 2)"
        changed = f"intDiv(number, 2) * {PARTS} + {self.increments % PARTS}"
        self.increments += 1
        self.insert(f"SELECT if(number % 2, {new}, {changed}) AS person, number AS turn FROM numbers({2 * part})")

    def insert(self, people: str) -> None:
        """Ids are sparse and out of order, so that no key map can be an array. Each edge has a pair of its own."""

        def id_of(person: str) -> str:
            return f"({person}) * 2654435761 % 4294967291"

        def hashed(salt: str) -> str:
            return f"cityHash64(person, {salt}, {self.increments})"

        time, span = f"{self.day()} + intDiv(turn, {ROWS_A_SECOND})", self.nodes // EDGES_A_NODE
        person = f"{id_of('person')}, 'Person ' || hex({hashed('0')}), {hashed('1')} % 1000 + 0.25"
        self.sql(f"INSERT INTO people SELECT {person}, {time} FROM ({people})")
        followed = id_of(f"nth * {span} + cityHash64(person, nth) % {span}")
        self.sql(
            f"INSERT INTO follows SELECT {id_of('person')}, {followed}, {hashed('nth')} % 100, {time} "
            f"FROM ({people}) ARRAY JOIN range({EDGES_A_NODE}) AS nth"
        )
        # Leaves no merge to run during a measurement.
        for table in ("people", "follows"):
            self.sql(f"OPTIMIZE TABLE {table} FINAL")

    def rows(self, sql: str) -> list[list[Any]]:
        answer = self.sql(f"{sql} SETTINGS output_format_json_quote_64bit_integers = 0 FORMAT JSONCompact")
        return list(json.loads(answer)["data"])

    def is_in(self, server: FalkorDB, graph: str, questions: tuple[tuple[str, str], ...] = CONTENT) -> bool:
        return all(
            sorted(map(repr, server.query(graph, cypher))) == sorted(map(repr, self.rows(sql)))
            for cypher, sql in questions
        )

    def check(self, server: FalkorDB, graph: str, questions: tuple[tuple[str, str], ...] = CONTENT) -> None:
        if not self.is_in(server, graph, questions):
            raise MoverError(f"the graph that {graph} loaded differs from the source")
        if server.query(graph, "CALL db.indexes() YIELD label WHERE label = 'Person' RETURN count(*)") != [[1]]:
            raise MoverError(f"the graph that {graph} loaded has no index")
