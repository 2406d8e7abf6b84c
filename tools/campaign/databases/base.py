"""What every database of a scenario can do."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from campaign.databases.sessions import Sessions
from testbed.process import Server

Rows = list[tuple[str, ...]]
NULL = r"\N"


class Database:
    system: str  # its name in the filters and the summary
    url: str
    server: Server | None = None
    has_transactions = True
    survives_crash = True
    # Words in the requests around which a fault is most likely to do harm.
    milestones: Sequence[bytes] = ()
    list_tables: str

    @property
    def endpoint(self) -> str:
        """The URL of its server, for which a relay can stand in."""
        return self.url

    def reached_at(self, endpoint: str) -> tuple[str, dict[str, str]]:
        """The address and the variables that lead headrace to it by this endpoint."""
        return endpoint, {}

    def sql(self, sql: str) -> str:
        raise NotImplementedError

    def rows(self, sql: str) -> Rows:
        return [tuple(line.split("\t")) for line in self.sql(sql).splitlines()]

    def select(self, table: str, columns: str) -> Rows:
        return self.rows(f"SELECT {columns} FROM {table}")

    def content(self, table: str) -> Rows:
        return self.select(table, "*")

    def tables(self) -> set[str]:
        """All but the one for headrace's state, so a stage that was left behind shows."""
        return set(self.sql(self.list_tables).split()) - {"_headrace_state"}

    def recover(self) -> None:
        """After a crash."""
        assert self.server
        self.server.restart()

    def drop(self) -> None:
        """A file goes with the scenario's folder."""


class SqlServer(Protocol):
    def url(self, database: str) -> str: ...
    def sql(self, sql: str, database: str = ...) -> str: ...


class ServedDatabase(Database):
    """One of the many that a server gets in the course of a campaign."""

    url_options = ""

    def __init__(self, server: SqlServer, name: str) -> None:
        assert isinstance(server, Server)
        self.server, self.client, self.name = server, server, name
        self.url = server.url(name) + self.url_options
        server.sql(f"CREATE DATABASE {name}")

    def sql(self, sql: str) -> str:
        return self.client.sql(sql, self.name)


class SessionDatabase(ServedDatabase):
    """Its client is a program."""

    def __init__(self, server: SqlServer, name: str) -> None:
        super().__init__(server, name)
        self.sessions = Sessions(self.client_command())

    def client_command(self) -> Sequence[str | Path]:
        raise NotImplementedError

    def sql(self, sql: str) -> str:
        return self.sessions.sql(sql)

    def recover(self) -> None:
        super().recover()
        self.sessions.close()
