"""The values of --changes: how the source's rows are found in each kind of target, and what that must never lose."""

from collections import Counter

from campaign.capture.bank import KEYLESS, key_size
from campaign.databases import NULL, Database, Rows
from campaign.promises import Promise, Violation


class Applied:
    """The target has the source's rows and no others."""

    options: tuple[str, ...] = ()
    excluded: frozenset[str] = frozenset()

    def __init__(self, target: Database) -> None:
        self.target = target
        self.kept: dict[str, set[tuple[str, ...]]] = {}

    def live_rows(self, table: str, columns: str) -> Rows:
        return self.target.content(table)

    def lasting(self, table: str) -> Rows:
        """What no run may remove."""
        return []

    def check_kept(self, table: str) -> None:
        now = set(self.lasting(table))
        if lost := self.kept.get(table, set()) - now:
            raise Violation(Promise.NO_ROW_LEFT, f"the target's {table} no longer has {sorted(lost)[:3]}")
        self.kept[table] = now


class Marked(Applied):
    """A deleted row stays, with the time of its delete. That takes a key."""

    excluded = KEYLESS
    options = ("--changes", "mark", *(word for table in sorted(KEYLESS) for word in ("--exclude", table)))

    def live_rows(self, table: str, columns: str) -> Rows:
        return [row[1:] for row in self.target.select(table, f"_deleted_at, {columns}") if row[0] == NULL]

    def lasting(self, table: str) -> Rows:
        keys = self.target.select(table, "region, id" if key_size(table) == 2 else "id")
        if twice := [key for key, count in Counter(keys).items() if count > 1]:
            raise Violation(Promise.NO_ROW_LEFT, f"the target's {table} has {twice[:3]} twice")
        return keys


class Appended(Applied):
    """Each change is a row. Played in order they give the source's rows, and one that is lost or repeated does not fit."""

    options = ("--changes", "append")

    def live_rows(self, table: str, columns: str) -> Rows:
        changes = self.target.select(table, f"_change_number, _change, {columns}")
        versions: dict[tuple[str, ...], Rows] = {}  # several only where there is no key
        for number, change, *cells in sorted(changes, key=lambda row: int(row[0])):
            if change in ("truncate", "gap"):
                versions.clear()
                continue
            rows = versions.setdefault(tuple(cells[: key_size(table)]), [])
            removes, adds = change in ("update", "delete"), change != "delete"
            if bool(rows) != removes and (removes or table not in KEYLESS):
                raise Violation(Promise.NO_ROW_LEFT, f"change {number} of {table} does not fit: {change} {cells[:2]}")
            if removes:
                rows.pop()
            if adds:
                rows.append(tuple(cells))
        return [row for rows in versions.values() for row in rows]

    def lasting(self, table: str) -> Rows:
        return self.target.select(table, "_change_number, _change")


STYLES = {"apply": Applied, "mark": Marked, "append": Appended}
