"""PostgreSQL in a load."""

import contextlib
import random
from collections.abc import Callable, Iterable, Iterator, Sequence

from campaign.databases import PostgresDatabase
from campaign.load.schema import PART, PARTS, STAMP, Column, Design, Table
from campaign.load.stores.base import Reader, rows_of
from campaign.load.stores.sql import SqlStore, fields_of, lines_of
from campaign.load.values import NUL

FACTS = """
    SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = {table}
    UNION SELECT conname || ' ' || pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = {table}
    UNION SELECT pg_get_triggerdef(oid) || tgenabled::text FROM pg_trigger WHERE tgrelid = {table}
    UNION SELECT 'default ' || pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = {table}
    UNION SELECT concat_ws(' ', relkind, relpersistence, relacl, obj_description(oid)) FROM pg_class WHERE oid = {table}"""
ROLES = """
    DO $$ BEGIN CREATE ROLE colleague; CREATE ROLE outsider; EXCEPTION WHEN duplicate_object THEN END $$;
    ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO outsider;
    CREATE OR REPLACE FUNCTION own_function() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'"""


class PostgresStore(SqlStore):
    database: PostgresDatabase
    lacks = NUL
    has_indexes = True

    def literal(self, type: str, cell: str) -> str:
        return f"'\\x{cell}'" if type == "bytea" else "'" + cell.replace("'", "''") + "'"

    def oid(self, table: Table) -> str:
        return f"{self.literal('text', self.name(table.name))}::regclass"

    def table_options(self, table: Table, design: Design) -> str:
        return f"PARTITION BY LIST ({self.name(table.columns[PART].name)})" if design.is_partitioned else ""

    def create(self, table: Table, design: Design) -> None:
        super().create(table, design)
        for part in range(PARTS if design.is_partitioned else 0):
            self.sql(
                f"CREATE TABLE p_{table.number}_{part} PARTITION OF {self.name(table.name)} FOR VALUES IN ({part})"
            )

    def widen(self, table: Table, column: Column) -> None:
        self.sql(f"ALTER TABLE {self.name(table.name)} ALTER {self.name(column.name)} TYPE {column.type}")

    def records(self, table: Table, sql: Callable[[str], str] | None = None) -> Iterable[Iterable[object]]:
        return map(fields_of, lines_of((sql or self.sql)(f"COPY (TABLE {self.name(table.name)}) TO STDOUT")))

    @contextlib.contextmanager
    def snapshot(self, tables: Sequence[Table]) -> Iterator[Reader]:
        with self.database.sessions.lend() as session:
            session.sql("BEGIN ISOLATION LEVEL REPEATABLE READ")
            yield lambda table: rows_of(table, self.records(table, session.sql))
            session.sql("COMMIT")

    def adorn(self, table: Table, chance: random.Random, next_stamp: int) -> None:
        name, part, stamp = (self.name(named.name) for named in (table, table.columns[PART], table.columns[STAMP]))
        sequence = f"own_sequence_{table.number}"
        self.add_index(table, f"own_index_{table.number}")
        self.sql(f"""{ROLES};
            CREATE SEQUENCE {sequence} START {next_stamp} OWNED BY {chance.choice([f"{name}.{stamp}", "NONE"])};
            ALTER TABLE {name} ALTER {stamp} SET DEFAULT nextval('{sequence}'), ALTER {part} SET DEFAULT 1,
                ADD CONSTRAINT own_check CHECK ({part} >= 0);
            COMMENT ON TABLE {name} IS 'it''s ours';
            GRANT SELECT ON {name} TO colleague""")
        if chance.random() < 0.5:
            self.add_view(table)
        if chance.random() < 0.3:
            self.sql(f"CREATE TRIGGER own BEFORE INSERT ON {name} FOR EACH ROW EXECUTE FUNCTION own_function()")

    def identity(self, table: Table) -> set[str]:
        facts = set(lines_of(self.sql(FACTS.format(table=self.oid(table)))))
        has_view = self.sql(f"SELECT to_regclass('own_view_{table.number}') IS NOT NULL") == "t"
        return facts | {self.view_fact(table)} if has_view else facts

    def next_stamp(self, table: Table) -> int:
        return int(self.sql(f"SELECT last_value + is_called::int FROM own_sequence_{table.number}"))

    def exposed(self) -> set[str]:
        """The outsider may read every table that is made from now on, unless its maker says otherwise."""
        return set(
            self.sql(r"""SELECT relname FROM pg_class WHERE relname LIKE '\_headrace%' AND relkind IN ('r', 'p')
                         AND has_table_privilege('outsider', oid, 'SELECT')""").split()
        )
