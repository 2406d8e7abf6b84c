"""A graph in FalkorDB, through redis-cli."""

from campaign.databases.base import NULL, Database, Rows
from testbed import FalkorDB, ServerError


class Graph(Database):
    server: FalkorDB
    has_transactions = False
    milestones = (b"GRAPH.BULK", b"UNWIND", b"UNWIND", b"MULTI", b"DELETE", b"headrace:")

    def __init__(self, server: FalkorDB, name: str) -> None:
        self.server, self.name, self.url = server, name, server.url()

    def rows(self, sql: str) -> Rows:
        """Of a query in Cypher. A graph that is missing has none."""
        try:
            reply = self.server.command("GRAPH.RO_QUERY", self.name, sql)
        except ServerError as error:
            if "empty key" in str(error):
                return []
            raise
        return [tuple(NULL if value is None else str(value) for value in row) for row in reply[1]]

    def tables(self) -> set[str]:
        return set(self.server.command("GRAPH.LIST"))

    def save(self) -> None:
        """As the server does now and then by default. After a crash, it comes back with its last snapshot."""
        self.server.command("SAVE")

    def drop(self) -> None:
        self.server.command("FLUSHALL")
        self.save()
