"""What a load's scenario needs of a source or a target."""

import enum
import random
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import ClassVar

from campaign.databases import Database
from campaign.load.model import MODES
from campaign.load.schema import Column, Design, Row, Rows, Table, row_of
from campaign.load.values import ONLY_IN_POSTGRES, VALUES, Value, cell_of, family

Reader = Callable[[Table], Rows | None]


class Step(enum.IntEnum):
    """How much of a publish a reader sees at once. The guarantees list it under "What a reader sees"."""

    ROW = enum.auto()
    PARTITION = enum.auto()
    TABLE = enum.auto()
    ALL_TABLES = enum.auto()


class Store:
    modes: ClassVar[Sequence[str]] = MODES
    types: ClassVar[Sequence[str]] = tuple(VALUES)  # that it has as a source
    lacks: ClassVar[set[Value]] = ONLY_IN_POSTGRES
    never_gains: ClassVar[Sequence[str]] = ()  # a column of these types
    barred_from_names = ""
    has_sql = False
    takes_writers = False  # and new columns, and tables that are made beforehand
    takes_partition_by = False
    can_widen = True
    has_indexes = False  # and with them, primary keys
    folds_text = False  # in a column that headrace creates, unless it knows that for a key
    loses_track_of_appends = False  # of one that was killed as it published, if others write too
    shows_new_table_empty = False

    def __init__(self, database: Database) -> None:
        self.database = database

    def holds(self, type: str, cell: str) -> bool:
        return cell in VALUES[type] and (family(type), cell) not in self.lacks

    def step(self, mode: str, is_new: bool) -> Step:
        return Step.TABLE

    # In a command.

    def as_source(self, url: str, tables: Sequence[Table]) -> list[str]:
        """The address, and any options that go with it."""
        return [url]

    def as_target(self, url: str) -> str:
        return url

    def name(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    # Writing.

    def create(self, table: Table, design: Design) -> None:
        """A file is made when it is filled."""

    def fill(self, table: Table, rows: Rows) -> None:
        """In place of all that it had."""
        raise NotImplementedError

    def insert(self, table: Table, rows: Rows) -> None:
        raise NotImplementedError

    def add_column(self, table: Table, column: Column) -> None:
        """A file gains it when it is filled."""

    def widen(self, table: Table, column: Column) -> None:
        """To the type that the column now has."""

    def multiply(self, table: Table, row: Row, count: int) -> None:
        """Fills the table with copies of the row that have the keys from 0 on. The count is a power of two."""
        raise NotImplementedError

    # Reading.

    def read(self, table: Table) -> Rows | None:
        raise NotImplementedError

    def count(self, table: Table) -> int:
        raise NotImplementedError

    def snapshot(self, tables: Sequence[Table]) -> AbstractContextManager[Reader] | None:
        """A reader that keeps to the present moment, if the system has such."""
        return None

    def has_columns(self, table: Table) -> bool:
        """Under their very names."""
        raise NotImplementedError

    def leftovers(self, tables: Sequence[Table]) -> set[str]:
        """Stages, and the like."""
        return set()

    # What a load must leave as it is.

    def adorn(self, table: Table, chance: random.Random, next_stamp: int) -> None:
        """Gives a table what its owner might: a view, a grant, an index, a default, a counter for the stamp."""

    def identity(self, table: Table) -> set[str]:
        """Facts about all that."""
        return set()

    def next_stamp(self, table: Table) -> int | None:
        """By its counter."""
        return None

    def exposed(self) -> set[str]:
        """What shows an outsider more than the adorned tables do."""
        return set()


def rows_of(table: Table, records: Iterable[Iterable[object]]) -> Rows:
    """A record lacks the last columns if its table has yet to gain them."""
    types = [column.type for column in table.columns]
    return Rows(row_of(map(cell_of, types, record)) for record in records)
