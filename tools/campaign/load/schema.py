"""Tables with odd names and random columns, and their rows."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from campaign.load.values import NARROWER, Cell

# A row has no NULLs at its end, so it stays the same row when its table gains a column.
Row = tuple[Cell, ...]
Rows = Counter[Row]

# Each table starts with these columns. The stamp tells which write has made the row.
KEY, PART, STAMP = 0, 1, 2
PARTS = 4
LOADED_PARTS = 3  # the last is left to the target's other writers
PARTS_IN_SCOPE = 2

NAMES = (
    *("plain", "order", "Mixed Case", "it's", 'say "hi"', "back`tick", "a;b --", "Größe ✓", "{stage}", "100%s"),
    *("a.b", "back\\slash", "$$", "why?", "[a], (b)", "x=1&y"),
)
# A case-blind or padding collation would take these for one key.
KEY_SPELLINGS = ("it's {}", "IT'S {}", "it's {} ", "ít's {}")


@dataclass
class Column:
    name: str
    type: str
    target_type: str  # narrower, where the target was made so or the source's has grown since


@dataclass(eq=False)
class Table:
    number: int
    name: str
    columns: list[Column]

    def key(self, number: int) -> str:
        if self.columns[KEY].type == "bigint":
            return str({0: -(2**63), 1: 2**63 - 1}.get(number, number))
        return KEY_SPELLINGS[number % len(KEY_SPELLINGS)].format(number // len(KEY_SPELLINGS))

    def in_target(self) -> "Table":
        return replace(self, columns=[replace(column, type=column.target_type) for column in self.columns])


@dataclass(frozen=True)
class Design:
    """Of a table that the campaign creates."""

    has_key: bool = False
    is_partitioned: bool = False


def row_of(cells: Iterable[Cell]) -> Row:
    row = list(cells)
    while row and row[-1] is None:
        row.pop()
    return tuple(row)


def padded(row: Row, width: int) -> Row:
    return row + (None,) * (width - len(row))


def tag(position: int) -> str:
    """How the name of a column after the stamp starts."""
    return f"col{position} "


def random_column(chance: random.Random, position: int, names: Sequence[str], types: Sequence[str]) -> Column:
    type = chance.choice(types)
    return Column(tag(position) + chance.choice(names), type, type)


def random_tables(chance: random.Random, count: int, names: Sequence[str], types: Sequence[str]) -> list[Table]:
    """They agree in the names of their first columns, so that one --key or --scope fits all."""
    first_names = chance.sample(names, STAMP + 1)
    tables = []
    for number, name in enumerate(chance.sample(names, count)):
        first_types = (chance.choice(["bigint", "varchar(40)"]), "smallint", "bigint")
        columns = [Column(name, type, type) for name, type in zip(first_names, first_types, strict=True)]
        columns += [random_column(chance, STAMP + n, names, types) for n in range(1, chance.randint(2, 6))]
        tables.append(Table(number, name, columns))
    return tables


def narrow_some_columns(chance: random.Random, table: Table) -> None:
    for column in table.columns[STAMP + 1 :]:
        if column.type in NARROWER and chance.random() < 0.5:
            column.target_type = NARROWER[column.type]
