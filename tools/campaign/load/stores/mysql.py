"""MySQL and MariaDB in a load."""

import contextlib
import random
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import ClassVar

from campaign.databases import NULL, MySqlDatabase
from campaign.load.schema import PART, PARTS, STAMP, Column, Design, Table
from campaign.load.stores.base import Reader, rows_of
from campaign.load.stores.sql import SqlStore, lines_of
from campaign.load.values import INFINITIES, NAN_AND_NEGATIVE_ZERO, ONLY_IN_POSTGRES, family

COUNTER = re.compile(r" AUTO_INCREMENT=(\d+)")


def value_of(field: str) -> bytes | str | None:
    if field.startswith("x"):
        return bytes.fromhex(field[1:])
    return None if field in ("NULL", NULL) else field


class MySqlStore(SqlStore):
    database: MySqlDatabase
    lacks = ONLY_IN_POSTGRES | NAN_AND_NEGATIVE_ZERO | INFINITIES
    spellings: ClassVar = {"bytea": "blob", "timestamp": "datetime(6)", "uuid": "char(36)"}
    has_indexes = folds_text = shows_new_table_empty = True

    def name(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def literal(self, type: str, cell: str) -> str:
        if family(type) == "text":
            return f"_utf8mb4 x'{cell.encode().hex()}'"
        return f"x'{cell}'" if type == "bytea" else f"'{cell}'"

    def type(self, column: Column) -> str:
        collation = "utf8mb4_0900_bin" if self.database.system == "mysql" else "utf8mb4_nopad_bin"
        return super().type(column) + (f" COLLATE {collation}" if family(column.type) == "text" else "")

    def table_options(self, table: Table, design: Design) -> str:
        partitions = ", ".join(f"PARTITION p{part} VALUES IN ({part})" for part in range(PARTS))
        return f"PARTITION BY LIST ({self.name(table.columns[PART].name)}) ({partitions})" * design.is_partitioned

    def records(self, table: Table, sql: Callable[[str], str] | None = None) -> Iterable[Iterable[object]]:
        """Text comes in hex, since the client prints the word NULL as it prints NULL. The join supplies any column that the
        table has yet to gain."""
        cells = ", ".join(
            f"concat('x', hex({self.name(column.name)}))"
            if family(column.type) in ("text", "bytea")
            else self.name(column.name)
            for column in table.columns
        )
        nulls = ", ".join(f"NULL AS {self.name(column.name)}" for column in table.columns[STAMP + 1 :])
        text = (sql or self.sql)(f"SELECT {cells} FROM {self.name(table.name)} NATURAL LEFT JOIN (SELECT {nulls}) AS n")
        return (map(value_of, line.split("\t")) for line in lines_of(text))

    @contextlib.contextmanager
    def snapshot(self, tables: Sequence[Table]) -> Iterator[Reader]:
        with self.database.sessions.lend() as session:
            session.sql("START TRANSACTION WITH CONSISTENT SNAPSHOT")
            yield lambda table: rows_of(table, self.records(table, session.sql))
            session.sql("COMMIT")

    def adorn(self, table: Table, chance: random.Random, next_stamp: int) -> None:
        name, part, stamp = (self.name(named.name) for named in (table, table.columns[PART], table.columns[STAMP]))
        self.add_view(table)
        self.sql(f"""
            ALTER TABLE {name} ADD INDEX own_index ({stamp}), MODIFY {stamp} bigint NOT NULL AUTO_INCREMENT,
                ALTER {part} SET DEFAULT 1, ADD CONSTRAINT own_check_{table.number} CHECK ({part} >= 0),
                AUTO_INCREMENT = {next_stamp}, COMMENT 'it''s ours'""")
        if chance.random() < 0.3:
            self.sql(f"CREATE TRIGGER own_{table.number} BEFORE INSERT ON {name} FOR EACH ROW SET @fired = 1")

    def show(self, table: Table) -> str:
        return self.sql(f"SHOW CREATE TABLE {self.name(table.name)}")

    def identity(self, table: Table) -> set[str]:
        definition = {line.strip(" ,") for line in lines_of(COUNTER.sub("", self.show(table)))}
        triggers = {" ".join(row[:3]) for row in self.database.rows("SHOW TRIGGERS")}
        return definition | triggers | {self.view_fact(table)}

    def next_stamp(self, table: Table) -> int:
        found = COUNTER.search(self.show(table))
        return int(found[1]) if found else 1
