"""Databend in a load."""

import random
from collections.abc import Iterable
from typing import ClassVar

from campaign.databases import DatabendDatabase
from campaign.load.model import MODES
from campaign.load.schema import KEY, Design, Table
from campaign.load.stores.base import Step
from campaign.load.stores.sql import SqlStore, lines_of
from campaign.load.values import LAST_TIMESTAMP, ONLY_IN_POSTGRES, family


class DatabendStore(SqlStore):
    database: DatabendDatabase
    modes = tuple(mode for mode in MODES if mode != "replace-partitions")
    lacks = ONLY_IN_POSTGRES | LAST_TIMESTAMP
    spellings: ClassVar = {
        "numeric(9,2)": "decimal(9,2)",
        "numeric(30,10)": "decimal(30,10)",
        "double precision": "double",
        "varchar(40)": "string",
        "bytea": "binary",
        "uuid": "string",
    }
    barred_from_names = "\\"
    commits_tables_together = False  # our client keeps no session

    def step(self, mode: str, is_new: bool) -> Step:
        return Step.TABLE if is_new or mode == "mirror" else Step.ALL_TABLES

    def literal(self, type: str, cell: str) -> str:
        if family(type) == "text":
            return f"from_hex('{cell.encode().hex()}')::string"
        return f"from_hex('{cell}')" if type == "bytea" else cell if type == "boolean" else f"'{cell}'"

    def key_clause(self, table: Table) -> str:
        return ""

    def table_options(self, table: Table, design: Design) -> str:
        return "STORAGE_FORMAT = 'parquet'"

    def records(self, table: Table) -> Iterable[Iterable[object]]:
        return self.database.server.sql(f"SELECT * FROM {self.name(table.name)}", self.database.name)

    def adorn(self, table: Table, chance: random.Random, next_stamp: int) -> None:
        self.sql(f"ALTER TABLE {self.name(table.name)} COMMENT = 'ours'")
        self.sql(f"ALTER TABLE {self.name(table.name)} CLUSTER BY ({self.name(table.columns[KEY].name)})")

    def identity(self, table: Table) -> set[str]:
        return {line.strip(" ,") for line in lines_of(self.sql(f"SHOW CREATE TABLE {self.name(table.name)}"))}
