"""SQLite in a load, through its library."""

import contextlib
import random
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar

from campaign.databases import Database
from campaign.load.model import MODES
from campaign.load.schema import PART, STAMP, Table
from campaign.load.stores.base import Reader, rows_of
from campaign.load.stores.sql import SqlStore
from campaign.load.values import LONG_DECIMAL, NAN_AND_NEGATIVE_ZERO, ONLY_IN_POSTGRES, VALUES, family
from testbed import ServerError


class SqliteStore(SqlStore):
    modes = tuple(mode for mode in MODES if mode != "replace-partitions")
    types = tuple(type for type in VALUES if type not in ("smallint", "varchar(40)"))  # it has no limits for them
    lacks = ONLY_IN_POSTGRES | NAN_AND_NEGATIVE_ZERO | LONG_DECIMAL
    spellings: ClassVar = {"bytea": "blob", "double precision": "real"}
    has_indexes = True
    can_widen = False

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self.sql("PRAGMA user_version = 0")

    @contextlib.contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        try:
            with contextlib.closing(sqlite3.connect(self.database.url, 20, isolation_level=None)) as connection:
                connection.execute("PRAGMA synchronous = OFF")
                yield connection
        except sqlite3.Error as error:
            raise ServerError(str(error)) from error

    def query(self, sql: str) -> list[Any]:
        with self.connection() as connection:
            return connection.execute(sql).fetchall()

    def sql(self, sql: str) -> str:
        if sql.startswith("SELECT"):
            return "\n".join(str(row[0]) for row in self.query(sql))
        with self.connection() as connection:
            connection.executescript(sql)
        return ""

    def literal(self, type: str, cell: str) -> str:
        if family(type) == "text":
            return f"CAST(x'{cell.encode().hex()}' AS text)"
        if type == "double precision":
            return cell.replace("inf", "9e999")
        return f"x'{cell}'" if type == "bytea" else f"'{cell}'"

    def records(self, table: Table) -> Iterable[Iterable[object]]:
        return self.query(f"SELECT * FROM {self.name(table.name)}")

    @contextlib.contextmanager
    def snapshot(self, tables: Sequence[Table]) -> Iterator[Reader]:
        with self.connection() as connection:
            connection.executescript("BEGIN; SELECT count(*) FROM sqlite_schema")
            yield lambda table: rows_of(table, connection.execute(f"SELECT * FROM {self.name(table.name)}"))

    def leftovers(self, tables: Sequence[Table]) -> set[str]:
        return set(self.sql(self.database.list_tables).split("\n")) - {"_headrace_state", "", *(t.name for t in tables)}

    def adorn(self, table: Table, chance: random.Random, next_stamp: int) -> None:
        name, part, stamp = (self.name(named.name) for named in (table, table.columns[PART], table.columns[STAMP]))
        self.sql(f"PRAGMA journal_mode = {chance.choice(['WAL', 'DELETE'])}")
        self.add_view(table)
        self.sql(f"CREATE INDEX own_index_{table.number} ON {name} ({stamp}) WHERE {part} > 0")
        if chance.random() < 0.3:
            self.sql(f"CREATE TRIGGER own_{table.number} AFTER INSERT ON {name} BEGIN SELECT 1; END")

    def identity(self, table: Table) -> set[str]:
        name = self.literal("text", table.name)
        objects = self.query(f"SELECT name, sql FROM sqlite_schema WHERE tbl_name = {name} AND type <> 'table'")
        columns = self.query(f'SELECT name, "notnull", dflt_value, pk FROM pragma_table_info({name})')
        return {*map(str, objects + columns), self.view_fact(table)}
