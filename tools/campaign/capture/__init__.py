"""Change capture: a target follows a busy source through faults, and must equal it whenever the writers rest."""

import functools
import random
import re
import time
from collections.abc import Callable, Iterable

from campaign.background import repeating
from campaign.capture.bank import RIGHT_TOTALS, TOTALS, Bank
from campaign.capture.styles import STYLES
from campaign.comparison import find_difference
from campaign.databases import NULL, Database, DeltaFolder, PostgresDatabase
from campaign.faults import HANG_SECONDS, Runs
from campaign.promises import Promise, Violation
from campaign.scenario import Kind, Scenario
from testbed import ServerError

CHOICES = {
    "source": ("postgres", "mysql", "mariadb"),
    "target": ("postgres", "clickhouse", "clickhouse-25.8", "mysql", "sqlite", "delta"),
    "changes": tuple(STYLES),
    "command": ("copy", "mirror"),
    "pace": ("runs", "follow"),
}
PHASES, FAULTS_A_PHASE, SCHEMA_CHANGES_A_PHASE, WRITERS = 3, 5, 6, 2

# A target with no transactions can be left with half a round, and these tables can then not be told from the log.
AFTER_HALF_A_ROUND = (
    "it has no key, and its last publish was interrupted",
    "the log was read without it",
    "its target has lost the rows of the last run",  # by a TRUNCATE, whose position was not stored
)


def eventually(find_fault: Callable[[], str | None]) -> None:
    deadline = time.monotonic() + HANG_SECONDS
    while fault := find_fault():
        if time.monotonic() > deadline:
            raise Violation(Promise.NO_ROW_LEFT, fault)
        time.sleep(0.2)


class Capture:
    def __init__(self, scenario: Scenario, source: Database, target: Database, runs: Runs) -> None:
        self.scenario, self.source, self.target, self.runs = scenario, source, target, runs
        self.bank = Bank(source)
        self.style = STYLES[scenario.chosen["changes"]](target)
        self.is_archive = scenario.chosen["changes"] != "apply"
        is_copy = scenario.chosen["command"] == "copy"
        self.once = ["copy", "--cdc", "--table", "*", *self.style.options] if is_copy else ["mirror", "--cdc"]
        # Between PostgreSQL databases, a mirror takes any new definition by a refresh of all tables.
        self.is_whole_mirror = not is_copy and self.bank.is_postgres and isinstance(target, PostgresDatabase)
        self.follows = scenario.chosen["pace"] == "follow"
        self.has_been_read = False

    def read_as_a_user(self) -> None:
        """With transactions, the money adds up at any time. Without, a round may show an account twice, but never lacks one."""
        try:
            if self.target.has_transactions and not self.is_archive:
                seen, right = self.target.rows(TOTALS), [RIGHT_TOTALS]
            else:
                seen, right = sorted(set(self.target.select("checking", "id")) - {(NULL,)}), self.accounts
        except ServerError as error:
            if self.has_been_read and re.search("not exist|doesn't exist|no such table|UNKNOWN_TABLE", str(error)):
                raise Violation(Promise.ALL_OR_NOTHING, f"a reader has missed a table: {error}") from None
            return
        self.has_been_read = True
        if seen != right:
            self.scenario.note(f"a reader sees {seen}")
            raise Violation(Promise.ALL_OR_NOTHING, f"a reader has seen {seen} in place of {right}")

    def find_difference(self, tables: Iterable[str]) -> str | None:
        for table in sorted(tables):
            try:
                theirs = self.source.content(table)
                ours = self.style.live_rows(table, self.bank.columns(table))
            except ServerError as error:
                return f"{table} cannot be read: {error}"
            if difference := find_difference(f"the target's {table}", theirs, ours):
                return difference
        return None

    def find_spare_slots(self) -> str | None:
        slots = self.source.slots() if isinstance(self.source, PostgresDatabase) else []
        return f"the source is left with the slots {slots}" if len(slots) > 1 else None

    def check_messages(self) -> None:
        for line in self.runs.said:
            if "all tables are read in full" in line:
                raise Violation(Promise.RECOVERY, f"a run has lost the log: {line}")
            if self.follows and "the next run goes on after" in line and "interrupted" not in line:
                raise Violation(Promise.RECOVERY, f"a follower that was under way has given up: {line}")
            if found := re.search(r"reading all of (?:\S+\.)?(\w+), since (.*)", line):
                table, reason = found.groups()
                is_half_a_round = not self.target.has_transactions and reason in AFTER_HALF_A_ROUND
                # From MySQL, a column can be added just as the run describes its table.
                raced_ddl = table == "items" and reason == "it has had other columns meanwhile"
                if table not in self.bank.comparable and not is_half_a_round and not raced_ddl:
                    raise Violation(
                        Promise.RECOVERY, f"nothing has happened to {table} that the log does not tell: {line}"
                    )
        self.runs.said.clear()
        self.bank.forget_changes()

    def catch_up(self, old_tables: set[str]) -> None:
        """A follower that has lived must get there by itself. It may take ten seconds to notice a new table."""
        if self.follows:
            eventually(lambda: self.find_difference(old_tables) if self.runs.is_running() else None)
            self.runs.terminate()
        self.runs.finish()
        self.runs.start(self.once)
        self.runs.finish()

    def check_at_rest(self) -> None:
        tables = self.source.tables() - self.style.excluded
        if difference := self.find_difference(tables):
            raise Violation(Promise.NO_ROW_LEFT, difference)
        for table in tables:
            self.style.check_kept(table)
        if left := self.target.tables() - tables:
            raise Violation(Promise.RECOVERY, f"the target is left with {sorted(left)}")
        if isinstance(self.target, DeltaFolder):
            self.bank.comparable.add("tags")  # without SQL, it cannot find a deleted row that has no key
        if self.is_whole_mirror and self.bank.has_redefined():
            self.bank.comparable |= tables
        self.check_messages()
        eventually(self.find_spare_slots)

    def change_schema(self, chance: random.Random, phase: int) -> None:
        """They are limited, since each new table makes a slow run slower, and so leaves time for more."""
        if self.bank.names < (phase + 1) * SCHEMA_CHANGES_A_PHASE:
            self.scenario.note(self.bank.change_schema(chance))

    def play_phase(self, phase: int) -> None:
        scenario, bank = self.scenario, self.bank
        faults, schema = scenario.random(f"faults {phase}"), scenario.random(f"schema {phase}")
        old_tables = self.source.tables() - self.style.excluded
        writers = [functools.partial(bank.write, scenario.random(f"writer {phase} {n}")) for n in range(WRITERS)]
        changer = (schema.choice([0.3, 1, 3]), functools.partial(self.change_schema, schema, phase))
        with repeating((0.1, self.read_as_a_user)):
            with repeating(changer, *((0.1, writer) for writer in writers)):
                for _ in range(FAULTS_A_PHASE):
                    self.runs.inject(self.runs.choose_trap(faults), self.once + ["--follow"] * self.follows)
            scenario.note("the writers rest")
            self.catch_up(old_tables)
        self.check_at_rest()

    def play(self) -> None:
        self.bank.create(logs_large_values=self.is_archive)
        self.accounts = sorted(self.source.rows("SELECT id FROM checking"))
        for phase in range(PHASES):
            self.play_phase(phase)
        if not self.has_been_read:
            raise Violation(Promise.ALL_OR_NOTHING, "the reader could never read the target")


def play(scenario: Scenario) -> None:
    source_system, target_system = (scenario.choose(side, CHOICES[side]) for side in ("source", "target"))
    # A mirror only applies changes, and only to a database.
    styles = STYLES if scenario.allowed("command", ["copy"]) else ["apply"]
    changes = scenario.choose("changes", ["apply", *styles])
    if target_system == "delta" or changes != "apply":
        scenario.chosen["command"] = "copy"
    else:
        scenario.choose("command", CHOICES["command"])
    scenario.choose("pace", CHOICES["pace"])
    with (
        scenario.servers.database(source_system, "source", scenario.folder) as source,
        scenario.servers.database(target_system, "target", scenario.folder) as target,
        Runs(scenario, source, target) as runs,
    ):
        Capture(scenario, source, target, runs).play()


KIND = Kind(play, CHOICES)
