"""Tables in memory, and what a statement may see of them and do to them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from testbed.tds import tokens
from testbed.tds.columns import Column
from testbed.tds.packets import require
from testbed.tds.tokens import Row

NAME = r'(?:"(?:[^"]|"")*"|\[(?:[^]]|]])*]|\w+)'
RELATION = rf"{NAME}(?:\.{NAME})*"
LITERAL = r"N'(?:[^']|'')*'"
TYPE = r"\w+(?: ?\([\w, ]+\))?"


class SqlError(Exception):
    def __init__(self, number: int, message: str) -> None:
        self.number, self.message = number, message


def unquoted(word: str) -> str:
    word = word[1:] if word.startswith("N'") else word
    return word[1:-1].replace(word[-1] * 2, word[-1]) if word[-1] in "\"]'" else word


def names_in(text: str) -> list[str]:
    """The last part of each name in a list."""
    return [unquoted(re.findall(NAME, relation)[-1]) for relation in re.findall(RELATION, text)]


@dataclass(frozen=True)
class Table:
    columns: tuple[Column, ...]
    rows: tuple[Row, ...] = ()

    def place(self, name: str) -> int:
        places = [index for index, column in enumerate(self.columns) if column.name == name]
        if not places:
            raise SqlError(207, f"Invalid column name '{name}'.")
        return places[0]

    def only(self, names: Sequence[str]) -> "Table":
        places = [self.place(name) for name in names]
        rows = (tuple(row[place] for place in places) for row in self.rows)
        return Table(tuple(self.columns[place] for place in places), tuple(rows))

    def plus(self, names: Sequence[str], more: "Table") -> "Table":
        """Values are not converted, so each must come in its column's very type."""
        for name, column in zip(names, more.columns, strict=True):
            wanted = self.columns[self.place(name)].type
            require(column.type == wanted, f"{name} is {wanted}, but comes as {column.type}")
        named = (dict(zip(names, row, strict=True)) for row in more.rows)
        return replace(self, rows=self.rows + tuple(tuple(row.get(c.name) for c in self.columns) for row in named))

    def values(self) -> list[tuple[object, ...]]:
        return [tuple(c.type.meaning(value) for c, value in zip(self.columns, row, strict=True)) for row in self.rows]


class Tables(dict[str, Table]):
    """Of the one schema, dbo."""

    def __missing__(self, name: str) -> Table:
        raise SqlError(208, f"Invalid object name '{name}'.")


Change = Callable[[Tables], object]


@dataclass
class Effect:
    """What a statement answers, and what it does once it commits."""

    reply: bytes = b""
    count: int | None = None
    change: Change | None = None


@dataclass
class Trigger:
    """Runs in place of an INSERT, and gets the change that this would have made."""

    table: str
    body: Callable[[Tables, Change], object]
    is_disabled: bool = False


@dataclass
class Database:
    """All but the tables, which a test sets directly. None of it rolls back."""

    name: str
    allows_snapshots: bool = False
    is_replica: bool = False
    views: set[str] = field(default_factory=set)  # tables that pass for such
    in_memory: set[str] = field(default_factory=set)
    cascades: dict[str, str] = field(default_factory=dict)  # each child's parent
    triggers: dict[str, Trigger] = field(default_factory=dict)
    sequences: dict[str, int] = field(default_factory=dict)  # the next value of each

    # What the user may do.
    is_owner: bool = True
    may_own: bool = True
    may_keep_state: bool = True
    may_view_definitions: bool = True
    elsewhere: set[str] = field(default_factory=set)  # tables that a view finds in the database "other"
    masked: set[tuple[str, str]] = field(default_factory=set)  # each table and column whose true values it does not get
    invisible: set[str] = field(default_factory=set)  # tables and sequences on which it has no permission
    denied: set[str] = field(default_factory=set)  # tables that others may not read


@dataclass
class Scope:
    """What a statement sees."""

    database: Database
    tables: Tables = field(default_factory=Tables)
    last_count: int = 0

    def table(self, relation: str) -> Table:
        return self.tables[names_in(relation)[0]]


Handler = Callable[..., Effect]


class Repertoire:
    """Statements by their patterns. A handler gets the scope and the pattern's groups."""

    def __init__(self) -> None:
        self.handlers: list[tuple[re.Pattern[str], Handler]] = []

    def __call__(self, pattern: str) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self.handlers.append((re.compile(pattern, re.DOTALL | re.IGNORECASE), handler))
            return handler

        return register


def answer(width: int, rows: Sequence[Sequence[object]]) -> Effect:
    return Effect(tokens.text_result(width, rows), len(rows))
