"""ClickHouse, through its HTTP interface."""

import time

from campaign.databases.base import ServedDatabase
from testbed import ClickHouse


class ClickHouseDatabase(ServedDatabase):
    server: ClickHouse
    has_transactions = False
    milestones = (b"INSERT", b"ALTER", b"EXCHANGE", b"DELETE", b"DROP", b"_headrace_state")
    list_tables = "SHOW TABLES"

    def recover(self) -> None:
        """At its start, 25.8 drops an emptied part before the older ones that it hides. If it crashed again before
        it had removed those too, deleted rows would come back."""
        super().recover()
        if self.server.version == "25.8":
            time.sleep(3)

    def drop(self) -> None:
        self.server.sql(f"DROP DATABASE {self.name} SYNC")
