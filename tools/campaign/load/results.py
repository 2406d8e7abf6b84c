"""Judges how a run has ended, by its report and by what the target then holds."""

from collections.abc import Mapping
from typing import Any

from campaign.load.attempts import Outcome
from campaign.load.model import Content, Load
from campaign.load.schema import KEY, Rows, Table
from campaign.load.sightings import name_breach
from campaign.promises import Promise, Violation

Entry = Mapping[str, Any]  # of a table in the report


def entry_of(outcome: Outcome, table: Table) -> Entry:
    """The report quotes names as each database does, so they are told apart by their plain characters."""

    def plain(name: str) -> str:
        return "".join(character for character in name if character not in '\\"`')

    entries: list[Entry] = outcome.report["tables"]
    found = [entry for entry in entries if len(entries) == 1 or plain(entry["source"]).endswith(plain(table.name))]
    if len(found) != 1:
        raise Violation(Promise.TEXT, f"the report has {len(found)} tables named {table.name}")
    return found[0]


def is_repeat(entry: Entry) -> bool:
    return bool(entry["action"] == "already published")


def sync_counts(old: Rows, new: Rows) -> dict[str, int]:
    old_keys, new_keys = {row[KEY] for row in old}, {row[KEY] for row in new}
    return {
        "rows_inserted": len(new_keys - old_keys),
        "rows_deleted": len(old_keys - new_keys),
        "rows_updated": len(old_keys & new_keys) - len(old & new),
        "rows_unchanged": len(old & new),
    }


def expected_counts(load: Load, table: Table, number: int, entry: Entry, is_undisturbed: bool) -> dict[str, int]:
    """If the rows of this number in `load.loaded` were published."""
    loaded = load.loaded(table)[number]
    read = load.loaded(table)[number % len(load.moments)].total()
    counts = {"rows_read": read, "rows_rejected": read - loaded.total()}
    if "rows_unchanged" not in entry:
        return counts | {"rows_written": loaded.total()}
    counts["rows_written"] = loaded.total() - entry["rows_unchanged"] + entry["rows_deleting"]
    return counts | sync_counts(load.old[table] or Rows(), loaded) if is_undisturbed else counts


def check_success(load: Load, outcome: Outcome, content: Content, first_moment: int, is_undisturbed: bool) -> None:
    """All tables that this run has published are of one moment, which is not from before its start."""
    common = set(range(first_moment, len(load.loaded(next(iter(content))))))
    for table, rows in content.items():
        seen, outcomes, entry = load.without_guests(table, rows), load.outcomes(table), entry_of(outcome, table)
        numbers = {number for number, rows in enumerate(outcomes) if rows == (seen or Rows())}
        if not numbers:
            raise name_breach(load, table, seen, outcomes)
        if is_repeat(entry):
            continue
        if not numbers & common:
            evidence = f"{table.name} is of the moments {numbers}, but the run and its other tables of {common}"
            raise Violation(Promise.ONE_MOMENT, evidence)
        expected = {n: expected_counts(load, table, n, entry, is_undisturbed) for n in numbers & common}
        common = {number for number, counts in expected.items() if counts.items() <= entry.items()}
        if not common:
            raise Violation(Promise.COUNTED, f"{table.name} should have {list(expected.values())}, but has {entry}")


def check_failure(load: Load, outcome: Outcome, before: Content, after: Content) -> None:
    """A run that says it has written nothing has changed nothing."""
    if outcome.report.get("rows_written") == 0 and "may have" not in outcome.error:
        for table in before:
            old, new = (load.without_guests(table, content[table]) or Rows() for content in (before, after))
            if new - old:
                raise Violation(Promise.COUNTED, f"a failed run reports no rows, but {table.name} has got some")


def check_refusal_of_value(load: Load, outcome: Outcome, content: Content) -> None:
    assert load.unfit
    if load.unfit.column.name.split()[0] not in outcome.error:
        raise Violation(Promise.EXACT, f"a refusal does not name {load.unfit.column.name}: {outcome.error}")
    for table, rows in content.items():
        if rows != load.old[table]:
            raise Violation(Promise.ALL_OR_NOTHING, f"a refused load has changed {table.name}")
