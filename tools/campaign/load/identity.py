"""What the target's tables have besides their rows."""

import random
from collections.abc import Sequence

from campaign.load.model import Content
from campaign.load.schema import STAMP, Column, Table
from campaign.load.stores import Store
from campaign.promises import Promise, Violation


class Identity:
    def __init__(self, target: Store) -> None:
        self.target = target
        self.facts: dict[Table, set[str]] = {}
        self.late_indexes: list[tuple[Table, str]] = []

    def adorn(self, tables: Sequence[Table], chance: random.Random, next_stamp: int) -> None:
        for table in tables:
            self.target.adorn(table, chance, next_stamp)
        self.facts = {table: self.target.identity(table) for table in tables}

    def forget(self, column: Column) -> None:
        """Since its type may now change."""
        for table, facts in self.facts.items():
            self.facts[table] = {fact for fact in facts if column.name.split()[0] not in fact}

    def check(self, content: Content) -> None:
        for table, facts in self.facts.items():
            found = self.target.identity(table)
            lost = facts - found
            lost |= {name for owner, name in self.late_indexes if owner is table and name not in str(found)}
            if lost:
                raise Violation(Promise.IDENTITY, f"{table.name} has lost {lost}, and has gained {found - facts}")
            highest = max((int(row[STAMP] or 0) for row in content[table] or ()), default=0)
            if (next_stamp := self.target.next_stamp(table)) is not None and next_stamp <= highest:
                raise Violation(Promise.IDENTITY, f"{table.name} has {highest}, but its counter is at {next_stamp}")
