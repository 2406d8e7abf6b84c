"""SQLite, through its shell."""

from pathlib import Path

from campaign.databases.base import NULL, Database
from testbed.process import run


class SqliteDatabase(Database):
    list_tables = "SELECT name FROM sqlite_schema WHERE type = 'table'"

    def __init__(self, path: Path) -> None:
        self.url = str(path.with_suffix(".sqlite"))

    def sql(self, sql: str) -> str:
        return run(["sqlite3", "-bail", "-tabs", "-nullvalue", NULL, "-cmd", ".timeout 10000", self.url], stdin=sql)
