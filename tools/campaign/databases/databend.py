"""Databend's engine, through its HTTP interface."""

from campaign.databases.base import NULL, Database
from testbed import Databend


class DatabendDatabase(Database):
    server: Databend
    survives_crash = False  # the embedded engine keeps its catalog in memory
    milestones = (b"COMMIT", b"COMMIT", b"BEGIN", b"RENAME", b"DROP", b"_headrace_state")
    list_tables = "SHOW TABLES"

    def __init__(self, server: Databend, name: str) -> None:
        self.server, self.name, self.url = server, name, server.url(name)
        server.sql(f"CREATE DATABASE {name}")

    def sql(self, sql: str) -> str:
        rows = self.server.sql(sql, self.name)
        return "\n".join("\t".join(NULL if cell is None else cell for cell in row) for row in rows)

    def drop(self) -> None:
        self.server.sql(f"DROP DATABASE {self.name}")
        self.server.behave()  # forgets the requests that it has recorded
