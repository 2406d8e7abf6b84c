"""What a load must leave in its target."""

from collections import Counter
from dataclasses import dataclass, field

from campaign.load.schema import KEY, PART, PARTS_IN_SCOPE, Column, Row, Rows, Table

# "create" is a copy with no mode, and "mirror" the command of that name.
WHOLE_MODES = ("create", "replace", "sync", "mirror")
KEYED_MODES = ("upsert", "replace-keys", "sync")
MODES = ("create", "append", "replace", "upsert", "replace-keys", "replace-where", "replace-partitions", "sync")

Moment = dict[Table, Rows]
Content = dict[Table, Rows | None]  # None for a table that is missing


def is_in_scope(row: Row) -> bool:
    return int(row[PART] or 0) < PARTS_IN_SCOPE


@dataclass(frozen=True)
class Unfit:
    """A row of the source with a value that the target may be unable to hold."""

    table: Table
    column: Column
    row: Row


@dataclass
class Load:
    """One command, which is run until it succeeds or is rightly refused."""

    mode: str
    options: list[str]
    old: Content
    moments: list[Moment]  # the source before the load, and after each commit of its writer
    unfit: Unfit | None = None
    guests: dict[Table, Rows] = field(default_factory=dict)  # the rows that others have added to the target meanwhile

    def words(self) -> list[str]:
        command = {"create": ["copy"], "mirror": ["mirror"]}.get(self.mode, ["copy", "--mode", self.mode])
        return [*command, *self.options, "--json"]

    @property
    def is_repeatable(self) -> bool:
        return self.mode != "append" or "--run-id" in self.options

    @property
    def may_reject(self) -> bool:
        return self.unfit is not None and "--rejects" in self.options

    def loaded(self, table: Table) -> list[Rows]:
        """The rows that a run may bring, for each moment."""
        sets = [moment[table] for moment in self.moments]
        if self.mode == "replace-where":
            sets = [Counter(filter(is_in_scope, rows.elements())) for rows in sets]
        if self.unfit and self.may_reject:
            sets += [rows - Counter([self.unfit.row] if table is self.unfit.table else []) for rows in sets]
        return sets

    def untouched(self, table: Table, loaded: Rows) -> Rows:
        """The old rows that the mode does not name."""
        old = self.old[table] or Rows()
        if self.mode in WHOLE_MODES:
            return Rows()
        if self.mode == "append":
            return old
        if self.mode == "replace-where":
            return Counter(row for row in old.elements() if not is_in_scope(row))
        position = PART if self.mode == "replace-partitions" else KEY
        named = {row[position] for row in loaded}
        return Counter(row for row in old.elements() if row[position] not in named)

    def outcomes(self, table: Table) -> list[Rows]:
        """The table after the publish, for each moment."""
        return [self.untouched(table, loaded) + loaded for loaded in self.loaded(table)]

    def versions(self, table: Table) -> list[Rows | None]:
        """All that the table can be between publishes, in their order."""
        return [self.old[table], *self.outcomes(table)]

    def is_published(self, content: Content) -> bool:
        return all(
            (self.without_guests(table, rows) or Rows()) in self.outcomes(table) for table, rows in content.items()
        )

    def without_guests(self, table: Table, rows: Rows | None) -> Rows | None:
        return None if rows is None else rows - self.guests.get(table, Rows())
