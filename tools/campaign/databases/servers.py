"""The servers of a campaign, which its scenarios use one after another."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from campaign.databases import mysql, postgres
from campaign.databases.base import Database
from campaign.databases.clickhouse import ClickHouseDatabase
from campaign.databases.databend import DatabendDatabase
from campaign.databases.delta import DeltaFolder
from campaign.databases.falkordb import Graph
from campaign.databases.folders import Bucket, Folder
from campaign.databases.sqlite import SqliteDatabase
from testbed import ClickHouse, Databend, FalkorDB, MariaDB, MinIO, MySQL, Postgres
from testbed.process import Server

# How the server of each system starts, and how it gets a database with a given name.
SERVED: dict[str, tuple[Callable[[], Server], Callable[[Any, str], Database]]] = {
    "postgres": (lambda: Postgres(postgres.SETTINGS), postgres.PostgresDatabase),
    "mysql": (lambda: MySQL(mysql.MYSQL_SETTINGS), mysql.MySqlDatabase),
    "mariadb": (lambda: MariaDB(mysql.MARIADB_SETTINGS), mysql.MySqlDatabase),
    "clickhouse": (ClickHouse, ClickHouseDatabase),
    "clickhouse-25.8": (lambda: ClickHouse(version="25.8"), ClickHouseDatabase),
    "databend": (Databend, DatabendDatabase),
    "falkordb": (FalkorDB, Graph),
    "minio": (MinIO, Bucket),
}
LOCAL: dict[str, Callable[[Path], Database]] = {"sqlite": SqliteDatabase, "delta": DeltaFolder, "folder": Folder}


class Servers(contextlib.ExitStack):
    """Starts each server when it is first needed. A source and a target never share one, so each can crash alone."""

    def __init__(self) -> None:
        super().__init__()
        self.started: dict[tuple[str, str], Server] = {}
        self.names = (f"campaign_{number}" for number in itertools.count())

    def create(self, system: str, side: str, folder: Path) -> Database:
        if system in LOCAL:
            return LOCAL[system](folder / side)
        start, create = SERVED[system]
        if (system, side) not in self.started:
            self.started[system, side] = self.enter_context(start())
        return create(self.started[system, side], next(self.names))

    @contextlib.contextmanager
    def database(self, system: str, side: str, folder: Path) -> Iterator[Database]:
        database = self.create(system, side, folder)
        database.system = system
        try:
            yield database
        finally:
            database.drop()
