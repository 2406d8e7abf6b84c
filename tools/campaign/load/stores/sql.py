"""What the stores with SQL share."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import ClassVar

from campaign.load.schema import KEY, STAMP, Column, Design, Row, Rows, Table, padded
from campaign.load.stores.base import Step, Store, rows_of
from campaign.load.values import Cell
from testbed import ServerError

MISSING_TABLE = re.compile("does not exist|doesn't exist|no such table|UNKNOWN_TABLE|Unknown table")
ESCAPES = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v", "0": "\0"}


def fields_of(line: str) -> list[str | None]:
    """Of tab-separated text with backslash escapes."""
    unescape: Callable[[re.Match[str]], str] = lambda found: ESCAPES.get(found[1], found[1])  # noqa: E731
    return [None if field == r"\N" else re.sub(r"\\(.)", unescape, field) for field in line.split("\t")]


def lines_of(text: str) -> list[str]:
    return text.split("\n") if text else []


class SqlStore(Store):
    has_sql = takes_writers = True
    spellings: ClassVar[Mapping[str, str]] = {}  # of the types that it names otherwise than PostgreSQL
    commits_tables_together = True

    def sql(self, sql: str) -> str:
        return self.database.sql(sql)

    def step(self, mode: str, is_new: bool) -> Step:
        return Step.ALL_TABLES

    def names(self, columns: Iterable[Column]) -> str:
        return ", ".join(self.name(column.name) for column in columns)

    def literal(self, type: str, cell: str) -> str:
        raise NotImplementedError

    def type(self, column: Column) -> str:
        return self.spellings.get(column.type, column.type)

    def definition(self, column: Column, allows_null: bool = True) -> str:
        return f"{self.name(column.name)} {self.type(column)} {'NULL' if allows_null else 'NOT NULL'}"

    def key_clause(self, table: Table) -> str:
        return f", PRIMARY KEY ({self.name(table.columns[KEY].name)})"

    def table_options(self, table: Table, design: Design) -> str:
        return ""

    def create(self, table: Table, design: Design) -> None:
        columns = ", ".join(self.definition(column, n > STAMP) for n, column in enumerate(table.columns))
        key = self.key_clause(table) if design.has_key else ""
        self.sql(f"CREATE TABLE {self.name(table.name)} ({columns}{key}) {self.table_options(table, design)}")

    def insertion(self, table: Table, rows: Rows) -> str:
        columns = table.columns[: max(map(len, rows))]

        def literal(column: Column, cell: Cell) -> str:
            return "NULL" if cell is None else self.literal(column.type, cell)

        tuples = (", ".join(map(literal, columns, padded(row, len(columns)))) for row in rows.elements())
        return f"INSERT INTO {self.name(table.name)} ({self.names(columns)}) VALUES ({'), ('.join(tuples)})"

    def insert(self, table: Table, rows: Rows) -> None:
        self.sql(self.insertion(table, rows))

    def empty(self, table: Table) -> None:
        self.sql(f"DELETE FROM {self.name(table.name)}")

    def fill(self, table: Table, rows: Rows) -> None:
        self.empty(table)
        if rows:
            self.insert(table, rows)

    def restamp_and_insert(self, additions: Mapping[Table, Rows], stamp: int) -> None:
        """One transaction gives all rows of these tables the stamp, and adds some."""
        statements = ["BEGIN"]
        for table, rows in additions.items():
            statements.append(f"UPDATE {self.name(table.name)} SET {self.name(table.columns[STAMP].name)} = {stamp}")
            statements.append(self.insertion(table, rows))
        self.sql(";\n".join([*statements, "COMMIT"]))

    def add_column(self, table: Table, column: Column) -> None:
        self.sql(f"ALTER TABLE {self.name(table.name)} ADD COLUMN {self.definition(column)}")

    def widen(self, table: Table, column: Column) -> None:
        self.sql(f"ALTER TABLE {self.name(table.name)} MODIFY COLUMN {self.definition(column)}")

    def add_index(self, table: Table, name: str) -> None:
        self.sql(f"CREATE INDEX {name} ON {self.name(table.name)} ({self.name(table.columns[STAMP].name)})")

    def multiply(self, table: Table, row: Row, count: int) -> None:
        name, key, others = self.name(table.name), self.names(table.columns[:1]), self.names(table.columns[1:])
        self.fill(table, Rows([("0", *row[1:])]))
        for power in range(count.bit_length() - 1):
            self.sql(f"INSERT INTO {name} SELECT {key} + {2**power}, {others} FROM {name}")

    def records(self, table: Table) -> Iterable[Iterable[object]]:
        raise NotImplementedError

    def read(self, table: Table) -> Rows | None:
        try:
            return rows_of(table, self.records(table))
        except ServerError as error:
            if MISSING_TABLE.search(str(error)):
                return None
            raise

    def count(self, table: Table) -> int:
        return int(self.sql(f"SELECT count(*) FROM {self.name(table.name)}"))

    def has_columns(self, table: Table) -> bool:
        columns = ", ".join(f"t.{self.name(column.name)}" for column in table.columns)
        try:
            self.sql(f"SELECT {columns} FROM {self.name(table.name)} AS t LIMIT 0")
        except ServerError:
            return False
        return True

    def leftovers(self, tables: Sequence[Table]) -> set[str]:
        return {name for name in self.database.tables() if name.startswith("_headrace")}

    def add_view(self, table: Table) -> None:
        key = self.name(table.columns[KEY].name)
        self.sql(f"CREATE VIEW own_view_{table.number} AS SELECT {key} AS k FROM {self.name(table.name)}")

    def view_fact(self, table: Table) -> str:
        try:
            shown = int(self.sql(f"SELECT count(*) FROM own_view_{table.number}"))
        except ServerError as error:
            return f"its view fails: {error}"
        return f"its view lacks {self.count(table) - shown} rows"
