"""The random course of a scenario: its tables, and for each load the source's rows, the mode and the options."""

import itertools
import random
from collections.abc import Sequence

from campaign.load.model import KEYED_MODES, WHOLE_MODES, Content, Load, Moment, Unfit, is_in_scope
from campaign.load.schema import (
    KEY,
    LOADED_PARTS,
    NAMES,
    PART,
    PARTS_IN_SCOPE,
    STAMP,
    Column,
    Design,
    Row,
    Rows,
    Table,
    narrow_some_columns,
    padded,
    random_column,
    random_tables,
    row_of,
)
from campaign.load.stores import Store
from campaign.load.values import VALUES, WIDER, Cell
from campaign.scenario import Scenario

STAMPS_A_LOAD = 1000


class History:
    def __init__(self, scenario: Scenario, source: Store, target: Store) -> None:
        self.scenario, self.source, self.target = scenario, source, target
        self.is_mirror = scenario.chosen["command"] == "mirror"
        chance = scenario.random("schema")
        barred = set(source.barred_from_names + target.barred_from_names)
        self.names = [name for name in NAMES if not barred & set(name)]
        self.tables = random_tables(
            chance, chance.choice([1, 1, 2, 3]) if source.has_sql else 1, self.names, source.types
        )
        self.size = chance.choice([5] * 4 + [30] * 15 + [1500])
        self.is_made_by_hand = target.takes_writers and not self.is_mirror and chance.random() < 0.5
        can_partition = "replace-partitions" in target.modes and (self.is_made_by_hand or target.takes_partition_by)
        self.is_partitioned = can_partition and not self.is_mirror and chance.random() < 0.5
        self.fresh_keys = itertools.count(2 * self.size)
        self.stamp = 0
        self.has_changed_schema = False
        self.may_fold_keys = False  # a column of the target may take 'a' and 'A' for one

    def create_tables(self) -> None:
        chance = self.scenario.random("designs")
        for table in self.tables:
            has_key = chance.random() < 0.7
            self.source.create(table, Design(has_key))
            if self.target.folds_text and table.columns[KEY].type != "bigint" and not self.is_made_by_hand:
                self.may_fold_keys |= not (has_key and self.source.has_indexes)
            if self.is_made_by_hand:
                narrow_some_columns(chance, table)
                has_key = not self.is_partitioned and chance.random() < 0.7
                self.target.create(table.in_target(), Design(has_key, self.is_partitioned))
            self.scenario.note(f"{table}")

    def read_target(self) -> Content:
        return {table: self.target.read(table) for table in self.tables}

    # Rows.

    def source_values(self, column: Column, fit: bool) -> list[str]:
        """Those that the target surely holds, or the others."""
        held = (cell for cell in VALUES[column.type] if self.source.holds(column.type, cell))
        return [cell for cell in held if self.target.holds(column.target_type, cell) == fit]

    def new_rows(self, chance: random.Random, table: Table, places: Sequence[tuple[str, Cell]]) -> list[Row]:
        """One for each key and part."""
        choices: list[list[Cell]] = [[None, *self.source_values(c, fit=True)] for c in table.columns[STAMP + 1 :]]
        return [row_of([*place, str(self.stamp), *map(chance.choice, choices)]) for place in places]

    def fresh_rows(self, chance: random.Random, table: Table, parts: Sequence[int], count: int) -> Rows:
        places = [(table.key(next(self.fresh_keys)), str(chance.choice(parts))) for _ in range(count)]
        return Rows(self.new_rows(chance, table, places))

    def source_rows(self, chance: random.Random, table: Table, mode: str, old: Rows) -> Rows:
        """Some of the target's rows as they are, some changed, and some new."""
        parts = chance.sample(range(LOADED_PARTS), chance.randint(1, LOADED_PARTS))
        count = 0 if chance.random() < 0.04 else chance.randint(1, self.size)
        if mode == "append":
            return self.fresh_rows(chance, table, parts, count)
        known = {row[KEY]: row for row in old}
        keys = [table.key(number) for number in chance.sample(range(2 * self.size), count)]
        places: list[tuple[str, Cell]] = [(key, str(chance.choice(parts))) for key in keys]
        if mode not in KEYED_MODES + WHOLE_MODES:  # a key that moved to another part would be there twice
            places = [(key, known[key][PART] if key in known else part) for key, part in places]
        rows = self.new_rows(chance, table, places)
        rows = [known[row[KEY]] if self.may_stay(table, known.get(row[KEY]), chance) else row for row in rows]
        if mode == "replace-where" and not self.source.has_sql:
            rows = [row for row in rows if is_in_scope(row)]
        return Rows(rows)

    def may_stay(self, table: Table, row: Row | None, chance: random.Random) -> bool:
        """Not with an unfit value that has arrived after all, since that might be refused this time."""
        if chance.random() < 0.6 or row is None:
            return False
        cells = zip(table.columns[STAMP + 1 :], row[STAMP + 1 :], strict=False)
        return all(cell is None or self.target.holds(column.target_type, cell) for column, cell in cells)

    def add_unfit_row(self, chance: random.Random, moment: Moment) -> Unfit | None:
        candidates = [
            (table, position, cell)
            for table in self.tables
            for position, column in enumerate(table.columns)
            if position > STAMP
            for cell in self.source_values(column, fit=False)
        ]
        if not candidates:
            return None
        table, position, cell = chance.choice(candidates)
        [row] = self.fresh_rows(chance, table, [0], 1)
        cells = list(padded(row, len(table.columns)))
        cells[position] = cell
        moment[table][row_of(cells)] = 1
        self.scenario.note(f"the target may refuse {cell[:50]!r} in {table.columns[position].name}")
        return Unfit(table, table.columns[position], row_of(cells))

    # Changes of the schema.

    def new_column(self, chance: random.Random) -> tuple[Table, Column]:
        """The model has it from now on."""
        table = chance.choice(self.tables)
        types = [type for type in self.source.types if type not in self.target.never_gains]
        table.columns.append(random_column(chance, len(table.columns), self.names, types))
        self.has_changed_schema = True
        return table, table.columns[-1]

    def change_schema(self, chance: random.Random) -> Column:
        narrow = [(table, c) for table in self.tables for c in table.columns[STAMP + 1 :] if c.type in WIDER]
        if narrow and self.source.can_widen and chance.random() < 0.5:
            table, column = chance.choice(narrow)
            column.type, self.has_changed_schema = WIDER[column.type], True
            self.source.widen(table, column)
        else:
            table, column = self.new_column(chance)
            self.source.add_column(table, column)
        self.scenario.note(f"the source's {table.name} now has {column}")
        return column

    # Commands.

    def choose_mode(self, chance: random.Random, old: Content) -> str:
        if self.is_mirror:
            return "mirror"
        modes = [mode for mode in self.target.modes if mode != "replace-partitions" or self.is_partitioned]
        modes += ["append", *["replace-partitions"] * self.is_partitioned]
        if any(old.values()):
            modes.remove("create")
        elif chance.random() < 0.3:
            modes = ["create"]
        return chance.choice(self.scenario.allowed("mode", modes) or ["replace"])

    def options(self, chance: random.Random, mode: str, number: int) -> list[str]:
        key, part = (column.name for column in self.tables[0].columns[:STAMP])
        # Each with its probability.
        options: list[tuple[float, list[str]]] = [
            (self.source.has_sql and not self.is_mirror, ["--table", "*"]),
            (mode in KEYED_MODES, ["--key", Store.name(self.source, key)]),
            (mode == "replace-where", ["--scope", f"{self.target.name(part)} < {PARTS_IN_SCOPE}"]),
            (
                mode == "replace-where" and self.source.has_sql,
                ["--where", f"{self.source.name(part)} < {PARTS_IN_SCOPE}"],
            ),
            (self.is_partitioned and not self.is_made_by_hand, ["--partition-by", self.target.name(part)]),
            ({"append": 0.5, "mirror": 0}.get(mode, 0.1), ["--run-id", f"it's load {number}"]),
            (0.5, ["--jobs", str(chance.randint(1, 3))]),
            (0.2 * (self.source.has_sql and not self.is_mirror), ["--split-by", Store.name(self.source, part)]),
            (0.1, ["--verbose"]),
        ]
        return [word for probability, words in options if chance.random() < probability for word in words]

    def next_load(self, number: int, old: Content) -> Load:
        """Gives the source its rows."""
        chance = self.scenario.random(f"load {number}")
        self.stamp = (number + 1) * STAMPS_A_LOAD
        mode = self.choose_mode(chance, old)
        moment = {table: self.source_rows(chance, table, mode, old[table] or Rows()) for table in self.tables}
        load = Load(mode, self.options(chance, mode, number), old, [moment])
        if chance.random() < 0.15:
            load.unfit = self.add_unfit_row(chance, moment)
        if load.unfit and chance.random() < 0.4:
            load.options += ["--rejects", str(self.scenario.folder / "rejects.jsonl")]
        if mode in WHOLE_MODES and (load.may_reject or not all(moment.values())):
            load.options.append("--allow-empty")
        for table, rows in moment.items():
            self.source.fill(table, rows)
        return load
