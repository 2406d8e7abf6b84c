"""Increments: runs with a cursor follow a busy source through faults. No row may be lost, and none may come twice."""

import functools
import random

from campaign.background import repeating
from campaign.comparison import find_difference
from campaign.databases import Database, DeltaFolder
from campaign.faults import Runs
from campaign.increment.stamped import CURSORS, GONE, ID, WRITERS, Clock, StampedTable, normalize
from campaign.promises import Promise, Violation
from campaign.scenario import Kind, Scenario
from campaign.writers import attempt

CHOICES = {
    "source": ("postgres", "mysql", "mariadb", "clickhouse", "sqlite"),
    "target": ("postgres", "mysql", "mariadb", "clickhouse", "clickhouse-25.8", "sqlite", "delta"),
    "mode": ("append", "upsert"),
    "cursor": CURSORS,
    "state": ("target", "file"),
}
PHASES, FAULTS_A_PHASE = 4, 6
KEYS, PURGED_KEYS = 400, 20  # the lowest keys are never changed, but may be deleted on either side


class IncrementRuns(Runs):
    may_refuse_late_rows = False

    def is_excused(self, status: int) -> bool:
        return (self.may_refuse_late_rows and "cannot tell them from" in self.said[-1]) or super().is_excused(status)


class Increment:
    def __init__(self, scenario: Scenario, source: Database, target: Database, runs: IncrementRuns) -> None:
        self.scenario, self.target, self.runs = scenario, target, runs
        chance = scenario.random("options")
        self.is_upsert = scenario.chosen["mode"] == "upsert"
        self.marks_deletes = self.is_upsert and chance.random() < 0.5
        # An append to Delta cannot compare rows with its target, and must refuse a late one. That comes at the end.
        self.clock = Clock(scenario.chosen["cursor"], isinstance(target, DeltaFolder) and not self.is_upsert)
        # A late row among those that a target has purged could be missed, so none goes back that far.
        self.purges_target = not self.marks_deletes and not isinstance(target, DeltaFolder) and chance.random() < 0.5
        self.clock.earliest = 80 if self.purges_target else 0
        has_key = self.is_upsert or chance.random() < 0.5
        self.table = StampedTable(source, "events", self.clock, keys=KEYS, has_key=has_key)
        self.words = ["copy", "--table", "events", "--cursor", "stamp", "--add-columns"]
        self.words += ["--mode", "upsert", "--key", "id"] if self.is_upsert else ["--mode", "append"]
        self.words += ["--deleted-when", "gone=1"] if self.marks_deletes else []
        self.words += ["--state", str(scenario.folder / "state.json")] if scenario.chosen["state"] == "file" else []
        self.new_columns: list[str] = []

    def change(self, chance: random.Random, writer: int) -> str:
        if not self.table.has_versions and not self.clock.is_punctual and chance.random() < 0.05:
            return self.table.delete(chance.randrange(PURGED_KEYS))
        if not self.is_upsert:
            return self.table.add(chance, writer)
        key = self.table.choose_key(chance, writer, lowest=PURGED_KEYS)
        return self.table.put(chance, key, is_gone=self.marks_deletes and chance.random() < 0.3)

    def write(self, chance: random.Random, writer: int) -> None:
        self.table.commit(chance, [self.change(chance, writer) for _ in range(chance.randint(1, 3))])

    def add_column(self, chance: random.Random, name: str) -> None:
        """An append is refused if the column has values behind the watermark. So it gets some once the target has it."""
        default = "DEFAULT 7" if self.is_upsert and chance.random() < 0.5 else ""
        statement = f"ALTER TABLE events ADD COLUMN {name} {self.table.type('number')} {default}"
        self.scenario.note(statement)
        if attempt(self.table.database, statement):
            (self.table.columns if self.is_upsert else self.new_columns).append(name)

    def check_rows(self) -> None:
        """The target has the source's rows. It may have or lack one that was purged, but not have it twice."""
        right = self.table.newest() if self.is_upsert else self.table.content()
        right = [row for row in right if row[GONE] == "0"]
        found = normalize(self.target.content("events"))
        oldest = {str(key) for key in range(PURGED_KEYS)}
        right = [row for row in right if not (self.purges_target and row[ID] in oldest)]
        purged = oldest - {row[ID] for row in right}
        right += {row[ID]: row for row in found if row[ID] in purged}.values()
        if difference := find_difference("the target", right, found):
            raise Violation(Promise.NO_ROW_LEFT, difference)

    def play_phase(self, phase: int) -> None:
        scenario, runs = self.scenario, self.runs
        faults, schema = scenario.random(f"faults {phase}"), scenario.random(f"schema {phase}")
        writers = range(1 if self.clock.is_punctual else WRITERS)
        tasks = [functools.partial(self.write, scenario.random(f"writer {phase} {n}"), n) for n in writers]
        with repeating(*((0.1, task) for task in tasks)):
            for fault in range(FAULTS_A_PHASE):
                if schema.random() < 0.1:
                    self.add_column(schema, f"added_{phase}_{fault}")
                runs.inject(runs.choose_trap(faults), self.words)
        scenario.note("the writers rest")
        runs.finish()
        runs.start(self.words)
        runs.finish()
        self.check_rows()
        self.table.columns += self.new_columns
        self.new_columns.clear()
        if self.purges_target:
            self.target.sql(f"DELETE FROM events WHERE id < {PURGED_KEYS}")

    def check_late_row(self) -> None:
        """For a target that cannot take one: the run must fail, and not pass it over."""
        self.table.database.sql(self.table.insert([self.table.row(self.scenario.random("late"), KEYS, 2)]))
        self.runs.may_refuse_late_rows = True
        self.runs.start(self.words)
        self.runs.finish()
        if not self.runs.status:
            self.check_rows()

    def play(self) -> None:
        self.table.create(self.scenario.random("rows"))
        for phase in range(PHASES):
            self.play_phase(phase)
        if left := self.target.tables() - {"events"}:
            raise Violation(Promise.RECOVERY, f"the target is left with {sorted(left)}")
        if self.clock.is_punctual:
            self.check_late_row()


def play(scenario: Scenario) -> None:
    for name, values in CHOICES.items():
        scenario.choose(name, values)
    with (
        scenario.servers.database(scenario.chosen["source"], "source", scenario.folder) as source,
        scenario.servers.database(scenario.chosen["target"], "target", scenario.folder) as target,
        IncrementRuns(scenario, source, target) as runs,
    ):
        Increment(scenario, source, target, runs).play()


KIND = Kind(play, CHOICES)
