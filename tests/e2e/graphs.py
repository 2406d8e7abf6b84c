"""A graph of a test's own, read with redis-cli."""

from support import unique_name


class Graph:
    def __init__(self, server, folder):
        self.server, self.folder, self.name = server, folder, unique_name()
        self.url = server.url()

    def rows(self, cypher):
        return self.server.query(self.name, cypher)
