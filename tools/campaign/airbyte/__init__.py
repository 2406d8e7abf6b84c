"""Airbyte: a source that may itself crash is synced through faults. Its stored state is never ahead of its rows."""

import json
import random
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from campaign.airbyte import source
from campaign.airbyte.source import CRASHES, STREAMS, key_of
from campaign.comparison import find_difference
from campaign.databases import Database, Rows
from campaign.faults import Runs
from campaign.promises import Promise, Violation
from campaign.scenario import Kind, Scenario

CHOICES = {
    "source": ("airbyte",),
    "target": ("postgres", "mysql", "mariadb", "clickhouse", "clickhouse-25.8", "sqlite", "delta"),
    "mode": ("append", "upsert"),
    "protocol": ("stream", "global", "legacy"),
}
PHASES, FAULTS_A_PHASE, RECORDS_A_RUN = 4, 6, 6


class Source(Database):
    system = "airbyte"

    def __init__(self, folder: Path) -> None:
        self.url = f"airbyte:{shlex.join([sys.executable, '-IS', source.__file__, str(folder)])}"


class Syncs(Runs):
    """The source has new records for each run, but few after a failed one, lest they pile up."""

    end = 0
    next_crash: tuple[str, str, int] | None = None  # how, in which stream, and how many records before the end

    def start(self, words: Sequence[str]) -> None:
        self.end += RECORDS_A_RUN if self.next_crash or not self.status else 1
        how, stream, before = self.next_crash or (None, None, 0)
        plan = {
            "end": self.end,
            "state": self.scenario.chosen["protocol"],
            "crash": how,
            "crash_at": [stream, self.end - before],
        }
        # A killed run's source may still be reading the old plan.
        (self.scenario.folder / "plan.new").write_text(json.dumps(plan))
        (self.scenario.folder / "plan.new").rename(self.scenario.folder / "plan.json")
        super().start(words)

    def crash_source(self, chance: random.Random, words: Sequence[str]) -> None:
        self.finish()
        self.next_crash = chance.choice(CRASHES), chance.choice(STREAMS), chance.randrange(RECORDS_A_RUN)
        self.scenario.note(f"the source will crash: {self.next_crash}")
        self.start(words)
        self.next_crash = None
        self.suffered.add("crash-source")
        self.finish()
        if not self.status:
            raise Violation(Promise.NO_ROW_LEFT, "a run has succeeded though its source crashed")
        self.scenario.faults["crash-source", Source.system] += 1


class Airbyte:
    def __init__(self, scenario: Scenario, target: Database, runs: Syncs) -> None:
        self.scenario, self.target, self.runs = scenario, target, runs
        self.is_upsert = scenario.chosen["mode"] == "upsert"
        checkpoint = scenario.random("checkpoint").choice(["0", "5m"])
        self.words = ["copy", "--incremental", "--mode", scenario.chosen["mode"], "--checkpoint", checkpoint]

    def model(self, end: int) -> Rows:
        """A stream's table once it has the records up to this one."""
        rows: Rows = [(str(key_of(number)), str(number)) for number in range(1, end + 1)]
        return list({row[0]: row for row in rows}.values()) if self.is_upsert else rows

    def check_state(self) -> None:
        """The source will never send again what lies before the state that it was last given."""
        given = self.scenario.folder / "given"
        lines = given.read_text().splitlines() if given.exists() else []
        for stream, position in json.loads(lines[-1] if lines else "{}").items():
            found = sorted(self.target.content(stream) if position else [], key=lambda row: int(row[1]))
            newest = {key: int(number) for key, number in found}
            if lost := [number for key, number in self.model(position) if newest.get(key, 0) < int(number)]:
                raise Violation(Promise.NO_ROW_LEFT, f"the state of {stream} is at {position}, without {lost[:5]}")

    def check_at_rest(self) -> None:
        self.runs.finish()
        self.runs.start(self.words)
        self.runs.finish()
        for stream in STREAMS:
            if difference := find_difference(stream, self.model(self.runs.end), self.target.content(stream)):
                raise Violation(Promise.NO_ROW_LEFT, difference)
        if left := self.target.tables() - set(STREAMS):
            raise Violation(Promise.RECOVERY, f"the target is left with {sorted(left)}")

    def play(self) -> None:
        may_crash = bool(self.scenario.allowed("fault", ["crash-source"]))
        for phase in range(PHASES):
            chance = self.scenario.random(f"faults {phase}")
            for _ in range(FAULTS_A_PHASE):
                if may_crash and chance.random() < 0.25:
                    self.runs.crash_source(chance, self.words)
                else:
                    self.runs.inject(self.runs.choose_trap(chance), self.words)
                self.check_state()
            self.check_at_rest()


def play(scenario: Scenario) -> None:
    system, mode = (scenario.choose(name, CHOICES[name]) for name in ("target", "mode"))
    with scenario.servers.database(system, "target", scenario.folder) as target:
        # A fault between two tables' publishes sets a shared state back, and an append is then rightly refused.
        if mode == "append" and not target.has_transactions:
            scenario.chosen["protocol"] = "stream"
        else:
            scenario.choose("protocol", CHOICES["protocol"])
        with Syncs(scenario, Source(scenario.folder), target) as runs:
            Airbyte(scenario, target, runs).play()


KIND = Kind(play, CHOICES)
