"""MySQL and MariaDB, through MariaDB's client."""

import re
from collections.abc import Sequence

from campaign.databases.base import NULL, SessionDatabase
from testbed.mysql import MySqlServer

# A crash here ends the server and not the machine. So a commit must have reached the kernel, but need not be on disk.
SETTINGS = {
    # The server does not see a deadlock of two writers through DDL that waits between them.
    "innodb-lock-wait-timeout": "5",
    "innodb-flush-log-at-trx-commit": "1",
    "innodb-flush-method": "nosync",
    "innodb-buffer-pool-size": "32M",
    "character-set-server": "utf8mb4",
    "local-infile": "ON",
    "performance-schema": "OFF",
}
MYSQL_SETTINGS = SETTINGS | {"innodb-redo-log-capacity": "32M"}
MARIADB_SETTINGS = SETTINGS | {"log-bin": "log", "binlog-format": "ROW", "innodb-log-file-size": "32M"}


class MySqlDatabase(SessionDatabase):
    server: MySqlServer
    milestones = (b"COMMIT", b"COMMIT", b"LOAD DATA", b"_headrace_state", b"RENAME", b"LOCK TABLES")
    list_tables = "SHOW TABLES"
    url_options = "?ssl-mode=disabled"

    def client_command(self) -> Sequence[str]:
        return [*self.server.client(self.name), "--binary-mode"]

    def sql(self, sql: str) -> str:
        return re.sub(r"(?<![^\t\n])NULL(?![^\t\n])", lambda _: NULL, super().sql(sql))

    def drop(self) -> None:
        self.sessions.close()
        self.server.sql(f"DROP DATABASE {self.name}")
