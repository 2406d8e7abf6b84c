"""A series of loads into one target. Each is run through faults until it has succeeded or was rightly refused."""

import itertools
import random

from campaign.faults import Trap
from campaign.load import results
from campaign.load.attempts import Attempts, Outcome
from campaign.load.bystanders import Bystanders
from campaign.load.history import STAMPS_A_LOAD, History
from campaign.load.identity import Identity
from campaign.load.model import KEYED_MODES, Content, Load
from campaign.load.schema import Rows
from campaign.load.sightings import check_sighting, name_breach
from campaign.promises import Promise, Violation

LOADS, MOST_FAULTS_A_LOAD, VISITS_A_RUN = 6, 8, 2


class Series:
    def __init__(self, history: History, attempts: Attempts) -> None:
        self.history, self.attempts = history, attempts
        self.scenario, self.target = history.scenario, history.target
        self.identity = Identity(self.target)
        self.content: Content = {}  # as it was last read

    def look(self) -> None:
        self.content = {table: self.target.read(table) for table in self.history.tables}

    def run(self, load: Load, trap: Trap | None, chance: random.Random) -> tuple[Outcome, Bystanders]:
        """Once, among bystanders. Judges all that they have seen, and the target afterwards."""
        others = Bystanders(self.history, load, chance, has_crash=trap is not None and "crash" in trap.fault)
        actions = others.actions(is_adorned=bool(self.identity.facts))
        rate = VISITS_A_RUN / max(len(self.attempts.usual_requests), 10)

        def at_request(is_fatal: bool) -> None:
            if is_fatal and not load.is_repeatable:
                others.visit(others.read_before_fault)
            elif chance.random() < rate:
                others.visit(chance.choice(actions))

        adds_columns = self.history.has_changed_schema and load.mode != "mirror"
        self.attempts.at_request = at_request
        try:
            if others.take_snapshot in actions and chance.random() < 0.05:
                others.visit(others.take_snapshot)
            outcome = self.attempts.attempt(load.words() + ["--add-columns"] * adds_columns, trap)
        finally:
            others.leave()
        self.identity.late_indexes += others.indexes
        if self.identity.facts:
            others.pry()
        if others.exposed:
            raise Violation(Promise.OTHERS_ROWS, f"an outsider can read {sorted(others.exposed)}")
        others.has_crash = False
        others.read()
        self.content = dict(others.sightings[-1].tables)
        for sighting in others.sightings:
            check_sighting(load, self.target, sighting)
        return outcome, others

    def has_published(self, load: Load) -> list[bool]:
        """For each table."""
        return [(load.without_guests(t, rows) or Rows()) in load.outcomes(t) for t, rows in self.content.items()]

    def died_unaware(self, load: Load, trap: Trap | None, others: Bystanders) -> bool:
        """Whether the run was killed at the very request that published its rows."""
        if not trap or (trap.fault, trap.side, trap.delay) != ("kill", "target", 0) or not others.last_before_fault:
            return False
        return any(
            (load.without_guests(table, rows) or Rows()) not in load.outcomes(table)
            for table, rows in others.last_before_fault.tables
        )

    def repeat_finished_append(self, load: Load) -> None:
        """The run may have been at its very end, and then its repeat is a second load."""
        self.attempts.attempt(load.words() + ["--add-columns"] * self.history.has_changed_schema, None)
        self.look()
        for table, rows in self.content.items():
            once = load.outcomes(table)
            allowed = once + [outcome + loaded for outcome, loaded in zip(once, load.loaded(table), strict=True)]
            if (seen := load.without_guests(table, rows) or Rows()) not in allowed:
                raise name_breach(load, table, seen, allowed)

    def repeat_with_id(self, load: Load) -> None:
        before = self.content
        outcome = self.attempts.attempt(load.words(), None)
        self.look()
        if outcome.status or self.content != before:
            raise Violation(Promise.ALL_OR_NOTHING, f"a load with a --run-id was not left at that: {outcome.report}")

    def is_rightly_refused(self, load: Load, outcome: Outcome, is_first: bool) -> bool:
        if load.unfit and outcome.status == 3:
            results.check_refusal_of_value(load, outcome, self.content)
            return True
        if self.history.may_fold_keys and load.mode in KEYED_MODES and outcome.status == 3:
            return "collation" in outcome.error
        # It cannot tell whether it would repeat an earlier run.
        return not load.is_repeatable and not is_first and "--run-id" in outcome.error

    def carry_out(self, load: Load, number: int) -> bool:
        """Returns whether the last run has succeeded with no fault."""
        faults = self.scenario.random(f"faults {number}").randint(MOST_FAULTS_A_LOAD // 2, MOST_FAULTS_A_LOAD)
        is_settled = True  # no server can still be at work for an earlier run
        for attempt in itertools.count():
            chance = self.scenario.random(f"run {number} {attempt}")
            trap = self.attempts.aim(chance) if attempt < faults else None
            before, first_moment = self.content, len(load.moments) - 1
            outcome, others = self.run(load, trap, chance)
            if outcome.status == 0:
                is_undisturbed = attempt == 0 and not (load.guests or outcome.faults or self.history.has_changed_schema)
                results.check_success(load, outcome, self.content, first_moment, is_undisturbed)
                if "--run-id" in load.options and not others.has_changed_schema and chance.random() < 0.5:
                    self.repeat_with_id(load)
                return not outcome.faults
            if is_settled:
                results.check_failure(load, outcome, before, self.content)
            is_settled = is_settled and outcome.faults <= {"terminate", "cut-source"}
            if self.is_rightly_refused(load, outcome, is_first=attempt == 0):
                return False
            if load.mode == "create" and attempt and any(self.content.values()) and "--mode" in outcome.error:
                load.mode = "replace"
                load.options += ["--allow-empty"] * ("--allow-empty" not in load.options)
            elif not outcome.is_excused and not others.has_changed_schema:
                promise = Promise.EXACT if outcome.status == 3 else Promise.RECOVERY
                raise Violation(promise, f"a run ended with status {outcome.status} for no cause: {outcome.error}")
            if not load.is_repeatable and all(self.has_published(load)) and not self.died_unaware(load, trap, others):
                self.repeat_finished_append(load)
                return False
        raise AssertionError

    def check_at_rest(self) -> None:
        """After a load that met no fault."""
        tables = self.history.tables
        if left := self.target.leftovers(tables):
            raise Violation(Promise.RECOVERY, f"the target is left with {sorted(left)}")
        if not self.history.has_changed_schema:
            for table in tables:
                if self.content[table] is not None and not self.target.has_columns(table):
                    raise Violation(Promise.TEXT, f"the columns of {table.name} have other names than the source's")

    def play(self) -> None:
        history, chance = self.history, self.scenario.random("series")
        history.create_tables()
        self.look()
        for number in range(LOADS):
            exists = None not in self.content.values()
            if exists and not self.identity.facts and not history.is_mirror:
                self.identity.adorn(history.tables, chance, next_stamp=(number + 1) * STAMPS_A_LOAD)
            if exists and number and self.target.takes_writers and chance.random() < 0.15:
                self.identity.forget(history.change_schema(chance))
            if self.carry_out(history.next_load(number, self.content), number):
                self.check_at_rest()
            self.identity.check(self.content)
        self.attempts.secrets.check(files=self.scenario.folder.rglob("*"))
