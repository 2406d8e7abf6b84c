"""ClickHouse in a load."""

import contextlib
import random
import struct
from collections.abc import Iterable, Sequence
from typing import ClassVar

from campaign.databases import ClickHouseDatabase
from campaign.load.model import KEYED_MODES
from campaign.load.schema import KEY, PART, STAMP, Column, Design, Table
from campaign.load.stores.base import Step
from campaign.load.stores.sql import SqlStore, fields_of, lines_of
from campaign.load.values import FAR_DAYS, ONLY_IN_POSTGRES, VALUES
from testbed import ServerError
from testbed.clickhouse import FULL_VERSIONS, PASSWORD


class ClickHouseStore(SqlStore):
    database: ClickHouseDatabase
    types = tuple(type for type in VALUES if type != "bytea")  # its strings are read as text
    lacks = ONLY_IN_POSTGRES | FAR_DAYS
    spellings: ClassVar = {
        "smallint": "Int16",
        "bigint": "Int64",
        "double precision": "Float64",
        "varchar(40)": "String",
        "text": "String",
        "bytea": "String",
        "date": "Date32",
        "timestamp": "DateTime64(6, 'UTC')",
        "uuid": "UUID",
    }
    takes_partition_by = loses_track_of_appends = True
    commits_tables_together = False

    def step(self, mode: str, is_new: bool) -> Step:
        if mode in (*KEYED_MODES, "replace-where"):
            return Step.ROW
        return Step.PARTITION if mode == "replace-partitions" else Step.TABLE

    def name(self, name: str) -> str:
        return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"

    def literal(self, type: str, cell: str) -> str:
        if type == "double precision":
            # The parsers of VALUES can miss the last digit, or refuse the smallest numbers.
            return f"reinterpretAsFloat64(unhex('{struct.pack('<d', float(cell)).hex()}'))"
        if self.spellings.get(type) == "String":
            content = bytes.fromhex(cell) if type == "bytea" else cell.encode()
            return "'" + "".join(f"\\x{byte:02x}" for byte in content) + "'"
        return f"'{cell}'" if type in ("date", "timestamp", "uuid") else cell

    def definition(self, column: Column, allows_null: bool = True) -> str:
        return f"{self.name(column.name)} {f'Nullable({self.type(column)})' if allows_null else self.type(column)}"

    def key_clause(self, table: Table) -> str:
        return ""

    def table_options(self, table: Table, design: Design) -> str:
        order = self.name(table.columns[KEY].name) if design.has_key else "tuple()"
        partitions = f"PARTITION BY {self.name(table.columns[PART].name)}" if design.is_partitioned else ""
        return f"ENGINE = MergeTree {partitions} ORDER BY {order}"

    def empty(self, table: Table) -> None:
        self.sql(f"TRUNCATE TABLE {self.name(table.name)}")

    def records(self, table: Table) -> Iterable[Iterable[object]]:
        for line in lines_of(self.sql(f"SELECT * FROM {self.name(table.name)}")):
            yield [None if field is None else field.encode(errors="surrogateescape") for field in fields_of(line)]

    def leftovers(self, tables: Sequence[Table]) -> set[str]:
        """It keeps the rows of an interrupted publish that it cannot finish."""
        return {name for name in super().leftovers(tables) if not name.startswith("_headrace_kept_")}

    @property
    def has_users(self) -> bool:
        return self.database.server.version in FULL_VERSIONS

    def adorn(self, table: Table, chance: random.Random, next_stamp: int) -> None:
        name, key, stamp = (self.name(named.name) for named in (table, table.columns[KEY], table.columns[STAMP]))
        self.add_view(table)
        self.sql(f"""ALTER TABLE {name} ADD INDEX own_index {key} TYPE minmax GRANULARITY 1,
                     MODIFY COLUMN {stamp} DEFAULT 1, ADD CONSTRAINT own_check CHECK {stamp} > 0""")
        self.sql(f"ALTER TABLE {name} MODIFY COMMENT 'it''s ours'")
        if self.has_users:
            self.sql(f"CREATE USER IF NOT EXISTS outsider IDENTIFIED BY '{PASSWORD}'")
            self.sql(f"GRANT SELECT ON {self.database.name}.* TO outsider")
            self.sql(f"CREATE ROW POLICY own_policy ON {name} USING 0 TO outsider")

    def identity(self, table: Table) -> set[str]:
        definition = self.sql(f"SHOW CREATE TABLE {self.name(table.name)} FORMAT TSVRaw")
        return {*(line.strip(" ,") for line in lines_of(definition)), self.view_fact(table)}

    def exposed(self) -> set[str]:
        """The outsider may read the whole database, but a policy hides the rows of each target."""
        shown = set()
        for name in self.leftovers([]) if self.has_users else ():
            with contextlib.suppress(ServerError):  # it is gone
                if self.database.server.sql(f"SELECT 1 FROM {name} LIMIT 1", self.database.name, "outsider"):
                    shown.add(name)
        return shown
