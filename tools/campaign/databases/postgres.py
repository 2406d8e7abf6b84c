"""PostgreSQL, through psql."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from campaign.databases.base import SessionDatabase
from testbed import Postgres, ServerError
from testbed.postgres import psql_command

SETTINGS = {
    "fsync": "off",
    "wal_level": "logical",
    "deadlock_timeout": "100ms",
    "authentication_timeout": "10s",  # a crash waits so long for a connection whose first request a relay holds back
}


class PostgresDatabase(SessionDatabase):
    server: Postgres
    milestones = (b"COMMIT", b"COMMIT", b"COPY", b"_headrace_state", b"replication_slot", b"PUBLICATION")
    list_tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    url_options = "?sslmode=disable"

    def client_command(self) -> Sequence[str | Path]:
        return psql_command(self.url)

    def slots(self) -> list[str]:
        return self.sql(f"SELECT slot_name FROM pg_replication_slots WHERE database = '{self.name}'").split()

    def drop(self) -> None:
        self.sessions.close()
        # This fails while a killed run's session still has its slot. The server is thrown away in the end.
        with contextlib.suppress(ServerError):
            self.server.sql(f"DROP DATABASE {self.name} WITH (FORCE)")
