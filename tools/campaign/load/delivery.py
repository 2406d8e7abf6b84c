"""Runs one load again and again, through faults, until it has succeeded or was rightly refused."""

import random

from campaign.faults import Trap
from campaign.load import results
from campaign.load.attempts import Attempts, Outcome
from campaign.load.bystanders import Bystanders
from campaign.load.history import History
from campaign.load.identity import Identity
from campaign.load.model import KEYED_MODES, Load
from campaign.load.schema import Rows
from campaign.load.sightings import check_sighting, name_breach
from campaign.promises import Promise, Violation

FEWEST_FAULTS, MOST_FAULTS = 4, 8  # unless a run succeeds in spite of one


class Delivery:
    def __init__(self, history: History, attempts: Attempts, identity: Identity, load: Load) -> None:
        self.history, self.attempts, self.identity, self.load = history, attempts, identity, load
        self.content = load.old  # as it was last read
        self.runs = 0
        self.is_settled = True  # no server can still be at work for an earlier run

    def words(self) -> list[str]:
        return self.load.words() + ["--add-columns"] * (self.history.has_changed_schema and not self.history.is_mirror)

    def run(self, trap: Trap | None, chance: random.Random) -> tuple[Outcome, Bystanders]:
        """Once, among bystanders. Judges all that they have seen, and the target afterwards."""
        self.runs += 1
        others = Bystanders(self.history, self.load, self.identity, chance, trap)
        words = self.words()
        with others.around(self.attempts):
            outcome = self.attempts.attempt(words, trap)
        self.content = dict(others.sightings[-1].tables)
        for sighting in others.sightings:
            check_sighting(self.load, self.history.target, sighting)
        return outcome, others

    def run_alone(self) -> Outcome:
        outcome = self.attempts.attempt(self.words(), None)
        self.content = self.history.read_target()
        return outcome

    def repeat_with_id(self) -> None:
        before = self.content
        outcome = self.run_alone()
        if outcome.status or self.content != before:
            raise Violation(Promise.ALL_OR_NOTHING, f"a repeat with the same --run-id has acted: {outcome.report}")

    def may_have_finished(self, trap: Trap | None, others: Bystanders) -> bool:
        """Not if it was killed at the very request that published its rows."""
        is_prompt_kill = trap is not None and (trap.fault, trap.side, trap.delay) == ("kill", "target", 0)
        if is_prompt_kill and others.last_before_fault:
            return self.load.is_published(dict(others.last_before_fault.tables))
        return self.load.is_published(self.content)

    def repeat_finished_append(self) -> Outcome:
        """Only a run that died in the instant before its exit makes its repeat a second load."""
        load, outcome = self.load, self.run_alone()
        for table, rows in self.content.items():
            once = load.outcomes(table)
            twice = [published + loaded for published, loaded in zip(once, load.loaded(table), strict=True)]
            if (seen := load.without_guests(table, rows) or Rows()) not in once + twice:
                raise name_breach(load, table, seen, once + twice)
        return outcome

    def is_rightly_refused(self, outcome: Outcome) -> bool:
        load = self.load
        if outcome.status == 3 and self.history.may_fold_keys and "collation" in outcome.error:
            return load.mode in KEYED_MODES
        if outcome.status == 3 and load.unfit:
            results.check_refusal_of_value(load, outcome, self.content)
            return True
        # The run cannot tell whether it would repeat one that was killed.
        if load.mode != "append" or self.runs == 1 or "--run-id" not in outcome.error:
            return False
        return not load.is_repeatable or (bool(load.guests) and self.history.target.loses_track_of_appends)

    def has_filled_target(self, outcome: Outcome) -> bool:
        """Whether a copy with no mode is refused since an earlier run of it has published."""
        return self.load.mode == "create" and self.runs > 1 and any(self.content.values()) and "--mode" in outcome.error

    def attempt(self, trap: Trap | None, chance: random.Random) -> Outcome | None:
        """None if the load needs another run."""
        load, before, first_moment = self.load, self.content, len(self.load.moments) - 1
        outcome, others = self.run(trap, chance)
        if outcome.status == 0:
            is_undisturbed = self.runs == 1 and not (load.guests or outcome.faults or self.history.has_changed_schema)
            results.check_success(load, outcome, self.content, first_moment, is_undisturbed)
            if "--run-id" in load.options and not others.has_changed_schema and chance.random() < 0.5:
                self.repeat_with_id()
            return outcome
        if self.is_settled:
            results.check_failure(load, outcome, before, self.content)
        self.is_settled &= outcome.faults <= {"terminate", "cut-source"}
        if self.is_rightly_refused(outcome):
            return outcome
        if self.has_filled_target(outcome):
            load.mode = "replace"
            load.options += ["--allow-empty"] * ("--allow-empty" not in load.options)
        elif not outcome.is_excused and not others.has_changed_schema:
            promise = Promise.EXACT if outcome.status == 3 else Promise.RECOVERY
            raise Violation(promise, f"a run ended with status {outcome.status} for no cause: {outcome.error}")
        if not load.is_repeatable and self.may_have_finished(trap, others):
            return self.repeat_finished_append()
        return None

    def carry_out(self, number: int) -> Outcome:
        """Returns that of the last run."""
        scenario = self.history.scenario
        faults = scenario.random(f"faults {number}").randint(FEWEST_FAULTS, MOST_FAULTS)
        while True:
            chance = scenario.random(f"run {number} {self.runs}")
            if outcome := self.attempt(self.attempts.aim(chance) if self.runs < faults else None, chance):
                return outcome
