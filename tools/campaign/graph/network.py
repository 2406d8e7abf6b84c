"""People who follow each other: their tables, the mappings that make a graph of them, and that graph."""

import random
from typing import Any

from campaign.databases import NULL, Database, PostgresDatabase, Rows
from campaign.increment.stamped import GONE, Clock, StampedTable

PEOPLE, FOLLOWS = 40, 100

# One query, so that it shows the graph at one moment.
CONTENT = """MATCH (n) RETURN 'person' AS kind, n.id AS id, n.amount AS amount, NULL AS fan, NULL AS idol UNION ALL
             MATCH (a)-[e]->(b) RETURN 'follow' AS kind, e.id AS id, e.amount AS amount, a.id AS fan, b.id AS idol"""


class Follows(StampedTable):
    """Only the log can tell that an edge has moved, so without it each keeps its ends."""

    def __init__(self, database: Database, clock: Clock, *, moves: bool) -> None:
        super().__init__(database, "follows", clock, keys=FOLLOWS)
        self.columns += ["fan", "idol"]
        self.moves = moves

    def row(self, chance: random.Random, key: int, tick: int, *, is_gone: bool = False) -> dict[str, object]:
        ends = chance if self.moves and chance.random() < 0.5 else random.Random(key)
        row = super().row(chance, key, tick, is_gone=is_gone)
        return row | {"fan": ends.randrange(PEOPLE), "idol": ends.randrange(PEOPLE)}


class Network:
    """`mode` is that of the mappings. A row is deleted if they follow the log, and else marked as gone."""

    def __init__(self, database: Database, cursor: str, mode: str) -> None:
        self.database, self.mode = database, mode
        clock = Clock(cursor)
        self.people = StampedTable(database, "people", clock, keys=PEOPLE)
        self.follows = Follows(database, clock, moves=mode == "cdc")

    def create(self, chance: random.Random) -> None:
        self.people.create(chance)
        self.follows.create(chance)
        if isinstance(self.database, PostgresDatabase):
            self.database.sql("ALTER TABLE follows REPLICA IDENTITY FULL")

    def change(self, chance: random.Random, writer: int) -> str:
        table = chance.choice([self.people, self.follows])
        key = table.choose_key(chance, writer, lowest=2)  # no table is ever empty
        # A person who comes back has all edges read again, which would hide a lost one if it happened often.
        is_gone = chance.random() < (0.05 if table is self.people else 0.2)
        return table.delete(key) if is_gone and self.mode == "cdc" else table.put(chance, key, is_gone=is_gone)

    def write(self, chance: random.Random, writer: int) -> None:
        self.people.commit(chance, [self.change(chance, writer) for _ in range(chance.randint(1, 3))])

    def mappings(self) -> list[dict[str, Any]]:
        shared: dict[str, Any] = {"mode": self.mode, "key": {"column": "id", "property": "id"}}
        shared["properties"] = {"amount": {"column": "amount"}}
        if self.mode != "cdc":
            shared["delta"] = {"updated_at_column": "stamp", "deleted_flag_column": "gone", "deleted_flag_value": 1}
        people = {"type": "node", "name": "people", "source": {"table": "people"}, "labels": ["Person"]}
        follows = {"type": "edge", "name": "follows", "source": {"table": "follows"}, "relationship": "FOLLOWS"}
        ends = {
            end: {"node_mapping": "people", "match_on": [{"column": column, "property": "id"}]}
            for end, column in (("from", "fan"), ("to", "idol"))
        }
        return [shared | people, shared | follows | ends]

    def graph(self) -> Rows:
        """What CONTENT must give. An edge is there while both of its ends are."""
        people, follows = ([row for row in table.newest() if row[GONE] == "0"] for table in (self.people, self.follows))
        amounts = {key: amount for key, _, _, amount in people}
        nodes = [("person", key, amount, NULL, NULL) for key, amount in amounts.items()]
        edges = [("follow", key, amount, fan, idol) for key, _, _, amount, fan, idol in follows]
        return [*nodes, *(edge for edge in edges if edge[-2] in amounts and edge[-1] in amounts)]
