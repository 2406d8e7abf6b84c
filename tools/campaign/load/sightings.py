"""Judges what a reader has seen of the target during a load."""

from collections.abc import Sequence
from dataclasses import dataclass

from campaign.load.model import WHOLE_MODES, Load
from campaign.load.schema import KEY, PART, STAMP, Rows, Table
from campaign.load.stores import Step, Store
from campaign.promises import Promise, Violation


@dataclass(frozen=True)
class Sighting:
    tables: Sequence[tuple[Table, Rows | None]]  # in the order in which they were read
    guests: dict[Table, Rows]  # those that the target had confirmed before
    is_snapshot: bool = False


def examples(rows: Rows) -> str:
    shown = [[cell and cell[:40] for cell in row] for row in list(rows)[:3]]
    return f"{rows.total()} rows, such as {shown}" if rows else "no rows"


def name_breach(
    load: Load, table: Table, seen: Rows | None, versions: Sequence[Rows | None], where: str = ""
) -> Violation:
    """For rows that are none of these versions."""
    if seen is None:
        return Violation(Promise.ALL_OR_NOTHING, f"{where}{table.name} is missing")
    nearest = min((rows or Rows() for rows in versions), key=lambda rows: ((rows - seen) + (seen - rows)).total())
    lacking, extra = nearest - seen, seen - nearest
    promise = Promise.ALL_OR_NOTHING
    if {row[: STAMP + 1] for row in lacking} & {row[: STAMP + 1] for row in extra}:
        promise = Promise.EXACT
    elif lacking & load.untouched(table, load.loaded(table)[-1]):
        promise = Promise.OTHERS_ROWS
    elif len(load.moments) > 1 and all(any(row in rows for rows in load.outcomes(table)) for row in seen):
        promise = Promise.ONE_MOMENT
    return Violation(promise, f"{where}{table.name} lacks {examples(lacking)}, and wrongly has {examples(extra)}")


def in_part(rows: Rows | None, part: str | None) -> Rows:
    return Rows(row for row in (rows or Rows()).elements() if row[PART] == part)


def is_between(seen: Rows, versions: Sequence[Rows | None], step: Step) -> bool:
    """Whether a publish that takes several steps can show these rows on its way."""
    tables = [rows or Rows() for rows in versions]
    if step == Step.PARTITION:
        parts = {row[PART] for rows in (seen, *tables) for row in rows}
        return all(any(in_part(seen, part) == in_part(rows, part) for rows in tables) for part in parts)
    lasting_keys = set.intersection(*({row[KEY] for row in rows} for rows in tables))
    known: Rows = sum(tables, Rows())
    return step == Step.ROW and not seen - known and lasting_keys <= {row[KEY] for row in seen}


def check_guests(load: Load, table: Table, rows: Rows | None, guests: Rows) -> None:
    if load.mode not in WHOLE_MODES and (lost := guests - (rows or Rows())):
        raise Violation(Promise.OTHERS_ROWS, f"{table.name} has lost another writer's {examples(lost)}")


def check_sighting(load: Load, target: Store, sighting: Sighting) -> None:
    """Each table is old or new. Where they are published together, none is older than one that was read before it."""
    step = target.step(load.mode, is_new=None in load.old.values())
    earliest = 0
    for table, rows in sighting.tables:
        check_guests(load, table, rows, sighting.guests.get(table, Rows()))
        seen, versions = load.without_guests(table, rows), load.versions(table)
        if target.shows_new_table_empty and load.old[table] is None and seen == Rows():
            continue
        matches = [number for number, version in enumerate(versions) if version == seen]
        if not matches and not is_between(seen or Rows(), versions, step):
            raise name_breach(load, table, seen, versions, "to an old snapshot, " * sighting.is_snapshot)
        if step == Step.ALL_TABLES:
            if max(matches) < earliest:
                promise = Promise.ONE_MOMENT if max(matches) else Promise.ALL_OR_NOTHING
                raise Violation(promise, f"{table.name} is older than a table that was read before it")
            earliest = min(number for number in matches if number >= earliest)
