"""A source's table with a cursor, and random statements that put rows at, behind and beside the watermark."""

import datetime
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass

from campaign.databases import NULL, ClickHouseDatabase, Database, MySqlDatabase, Rows, SqliteDatabase
from campaign.writers import attempt, pause

WRITERS = 2
CURSORS = ("number", "time", "date")
ID, STAMP, GONE = range(3)  # the first columns


@dataclass
class Clock:
    """Counts in ticks, of which 0 stands for NULL. Writers get even ones, so the odd ones are those of the first rows."""

    cursor: str
    is_punctual: bool = False  # each tick is higher than all before it
    now: int = 200
    earliest: int = 0  # of a late row

    def read(self, chance: random.Random) -> int:
        if self.is_punctual or chance.random() < 0.3:
            self.now += 2
        late = self.now - 2 * chance.randrange(chance.choice([5, (self.now - self.earliest) // 2]))
        return self.now if self.is_punctual else chance.choices([self.now, late, 0], [7, 2, 1])[0]

    def literal(self, tick: int) -> str:
        start = datetime.datetime.fromisoformat("2001-01-01")
        spellings = {
            "number": str(tick),
            "time": f"'{start + datetime.timedelta(seconds=tick)}'",
            "date": f"'{start.date() + datetime.timedelta(days=tick)}'",
        }
        return spellings[self.cursor] if tick else "NULL"


def normalize(rows: Rows) -> Rows:
    """Clients differ in a time's fraction and zone. A column with no values yet may reach the target only with its first."""
    lines = (re.sub(r"\.0+\b|\+00(:00)?", "", "\t".join(row)) for row in rows)
    return [tuple(re.sub(rf"(\t{re.escape(NULL)})+$", "", line).split("\t")) for line in lines]


class StampedTable:
    """Each writer has keys of its own. In ClickHouse, a key's changes are further rows with higher cursors."""

    def __init__(self, database: Database, name: str, clock: Clock, *, keys: int, has_key: bool = True) -> None:
        self.database, self.name, self.clock, self.keys = database, name, clock, keys
        self.has_versions = isinstance(database, ClickHouseDatabase)
        self.has_key = has_key and not self.has_versions
        self.columns = ["amount"]  # those after the first three that writers fill
        self.ticks: dict[int, int] = {}  # the highest that each key may have
        self.last_inserts: dict[int, str] = {}  # of each writer

    def type(self, kind: str) -> str:
        if self.has_versions:
            return f"Nullable({ {'number': 'Int32', 'time': 'DateTime64(3)', 'date': 'Date32'}[kind] })"
        time = "datetime" if isinstance(self.database, MySqlDatabase) else "timestamp"
        return {"number": "int", "time": time, "date": "date"}[kind]

    def create(self, chance: random.Random) -> None:
        """Half of the keys get a row."""
        columns = [f"id int {'PRIMARY KEY' if self.has_key else 'NOT NULL'}", f"stamp {self.type(self.clock.cursor)}"]
        columns += ["gone int NOT NULL", *(f"{column} {self.type('number')}" for column in self.columns)]
        engine = "ENGINE = MergeTree ORDER BY id" if self.has_versions else ""
        self.database.sql(f"CREATE TABLE {self.name} ({', '.join(columns)}) {engine}")
        self.ticks = {key: 1 + 2 * (key * self.clock.now // self.keys) for key in range(self.keys // 2)}
        self.database.sql(self.insert([self.row(chance, key, tick) for key, tick in self.ticks.items()]))

    def row(self, chance: random.Random, key: int, tick: int, *, is_gone: bool = False) -> dict[str, object]:
        values = {column: chance.randrange(10**6) for column in self.columns}
        return {"id": key, "stamp": self.clock.literal(tick), "gone": int(is_gone), **values}

    def insert(self, rows: Sequence[dict[str, object]]) -> str:
        values = ", ".join(f"({', '.join(map(str, row.values()))})" for row in rows)
        return f"INSERT INTO {self.name} ({', '.join(rows[0])}) VALUES {values}"

    def add(self, chance: random.Random, writer: int) -> str:
        """A row with a new key. Where no key forbids it, now and then the twin of the writer's last one."""
        if self.has_key or self.clock.is_punctual or writer not in self.last_inserts or chance.random() < 0.8:
            key = chance.randrange(self.keys, 10**9)
            self.last_inserts[writer] = self.insert([self.row(chance, key, self.clock.read(chance))])
        return self.last_inserts[writer]

    def choose_key(self, chance: random.Random, writer: int, lowest: int = 0) -> int:
        return chance.randrange(lowest + writer, self.keys, WRITERS)

    def put(self, chance: random.Random, key: int, *, is_gone: bool = False) -> str:
        """Inserts or changes a row. Its cursor may stay, but never falls: the target would rightly keep the higher."""
        lowest = self.ticks[key] + self.has_versions if key in self.ticks else 0
        self.ticks[key] = max(self.clock.read(chance), lowest)
        row = self.row(chance, key, self.ticks[key], is_gone=is_gone)
        if self.has_versions:
            return self.insert([row])
        is_mysql = isinstance(self.database, MySqlDatabase)
        clause = "ON DUPLICATE KEY UPDATE" if is_mysql else "ON CONFLICT (id) DO UPDATE SET"
        return f"{self.insert([row])} {clause} {', '.join(f'{column} = {value}' for column, value in row.items())}"

    def delete(self, key: int) -> str:
        return f"DELETE FROM {self.name} WHERE id = {key}"

    def commit(self, chance: random.Random, statements: list[str]) -> None:
        """Some transactions stay open while a run passes their cursors, and a few for longer than it waits."""
        if self.has_versions:
            for statement in statements:
                attempt(self.database, statement)
            return
        if not isinstance(self.database, SqliteDatabase) and chance.random() < 0.5:
            statements = [*statements, pause(self.database, chance, chance.choices([0.1, 2], [30, 1])[0])]
        attempt(self.database, ";\n".join(["BEGIN", *statements, "ROLLBACK" if chance.random() < 0.1 else "COMMIT"]))

    def content(self) -> Rows:
        return normalize(self.database.content(self.name))

    def newest(self) -> Rows:
        """The row of each key with the highest cursor."""
        rows = self.database.rows(f"SELECT * FROM {self.name} ORDER BY stamp IS NOT NULL, stamp")
        return normalize(list({row[ID]: row for row in rows}.values()))
