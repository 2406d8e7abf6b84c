"""Delta tables in a load, through delta-rs."""

import contextlib
import random
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from deltalake.exceptions import DeltaError, TableNotFoundError

from campaign.databases import Bucket, Folder
from campaign.load.schema import PART, Design, Row, Rows, Table
from campaign.load.stores.arrow import copies, from_arrow, to_arrow
from campaign.load.stores.base import Reader, Store
from campaign.load.values import NUL, ONLY_IN_POSTGRES
from testbed import ServerError


def content(delta: DeltaTable) -> Any:
    return pa.table(QueryBuilder().register("t", delta).execute("SELECT * FROM t").read_all())


class DeltaStore(Store):
    database: Folder
    lacks = ONLY_IN_POSTGRES | NUL
    never_gains = ("timestamp",)  # a new table feature would shut older readers out
    barred_from_names = "\\?[%"  # patterns, and what delta-rs takes for a part of a URL
    takes_writers = takes_partition_by = True

    def as_source(self, url: str, tables: Sequence[Table]) -> list[str]:
        return [f"delta:{url}/{tables[0].name}"]

    def as_target(self, url: str) -> str:
        return f"delta:{url}/*"

    def url(self, table: Table) -> str:
        return f"{self.database.url}/{table.name}"

    def options(self) -> dict[str, str]:
        if not isinstance(self.database, Bucket):
            return {}
        return self.database.server.environment() | {"AWS_ALLOW_HTTP": "true", "max_retries": "0"}

    def open(self, table: Table) -> DeltaTable:
        return DeltaTable(self.url(table), storage_options=self.options())

    def write(self, table: Table, rows: Any, **how: Any) -> None:
        write_deltalake(self.url(table), rows, storage_options=self.options(), **how)

    def create(self, table: Table, design: Design) -> None:
        self.write(table, to_arrow(table, Rows()), partition_by=[table.columns[PART].name] * design.is_partitioned)

    def fill(self, table: Table, rows: Rows) -> None:
        self.write(table, to_arrow(table, rows), mode="overwrite", schema_mode="overwrite")

    def multiply(self, table: Table, row: Row, count: int) -> None:
        self.write(table, copies(table, row, count), mode="overwrite")

    def insert(self, table: Table, rows: Rows) -> None:
        delta = self.open(table)
        schema, given = pa.schema(delta.schema().to_arrow()), to_arrow(table, rows)
        columns = [pa.array(given[field.name].to_pylist(), field.type) for field in schema]
        try:
            write_deltalake(delta, pa.table(columns, schema), mode="append")
        except DeltaError as error:
            raise ServerError(str(error)) from error

    def read(self, table: Table) -> Rows | None:
        try:
            return from_arrow(table, content(self.open(table)))
        except TableNotFoundError:
            return None
        except Exception as error:  # delta-rs raises that very class too
            raise ServerError(str(error)) from error

    def count(self, table: Table) -> int:
        return len(content(self.open(table)))

    @contextlib.contextmanager
    def snapshot(self, tables: Sequence[Table]) -> Iterator[Reader]:
        versions = {table: self.open(table) for table in tables}
        yield lambda table: from_arrow(table, content(versions[table]))

    def has_columns(self, table: Table) -> bool:
        return {field.name for field in self.open(table).schema().fields} == {column.name for column in table.columns}

    def adorn(self, table: Table, chance: random.Random, next_stamp: int) -> None:
        delta = self.open(table)
        delta.alter.set_table_description("it's ours")
        delta.alter.set_table_properties({"delta.checkpointInterval": str(chance.choice([2, 100]))})

    def identity(self, table: Table) -> set[str]:
        about = self.open(table).metadata()
        return set(map(str, [about.id, about.description, about.partition_columns, *about.configuration.items()]))
