"""Graphs: FalkorDB is loaded through faults, in bulk, by merges, by increments or from the source's log."""

import contextlib
import functools
import json
import random
from collections.abc import Sequence

from campaign.background import repeating
from campaign.comparison import find_difference
from campaign.databases import Database, Graph, Rows
from campaign.faults import Runs
from campaign.graph.network import CONTENT, Network
from campaign.increment.stamped import WRITERS
from campaign.promises import Promise, Violation
from campaign.scenario import Kind, Scenario
from testbed import ServerError

MAPPING_MODES = {"bulk": "full", "merge": "full", "increment": "incremental", "cdc": "cdc"}
LOGGED_SOURCES = ("postgres", "mysql", "mariadb")
CHOICES = {
    "source": (*LOGGED_SOURCES, "clickhouse", "sqlite"),
    "target": ("falkordb",),
    "method": tuple(MAPPING_MODES),
    "cursor": ("number", "time"),
}
PHASES, FAULTS_A_PHASE = 4, 6


class GraphRuns(Runs):
    """A crash sets the graph back to a snapshot. The log has gone on, so a run that follows it must ask for a purge."""

    may_need_purge = False
    needs_purge = False

    def arguments(self, words: Sequence[str]) -> list[str]:
        return ["graph", "--config", str(self.scenario.folder / "graph.json"), *words]

    def start(self, words: Sequence[str]) -> None:
        super().start(["--purge-graph"] if self.needs_purge else words)

    def is_excused(self, status: int) -> bool:
        if self.may_need_purge and status == 1 and "--purge-graph" in self.said[-1]:
            self.needs_purge = True
            return True
        return super().is_excused(status)

    def finish(self) -> None:
        if self.process:
            self.may_need_purge |= "crash-target" in self.suffered
            super().finish()
            if not self.status and "crash-target" not in self.suffered:
                self.may_need_purge = self.needs_purge = False

    def succeed(self, words: Sequence[str]) -> None:
        self.finish()
        self.start(words)
        self.finish()
        if self.status:
            self.start(words)
            self.finish()


class GraphLoads:
    def __init__(self, scenario: Scenario, source: Database, target: Graph, runs: GraphRuns) -> None:
        self.scenario, self.target, self.runs = scenario, target, runs
        self.is_bulk = scenario.chosen["method"] == "bulk"
        self.network = Network(source, scenario.chosen["cursor"], MAPPING_MODES[scenario.chosen["method"]])
        self.words = ["--purge-graph"] if self.is_bulk else []

    def configure(self) -> None:
        folder, urls = self.scenario.folder, self.runs.urls
        batch = self.scenario.random("batch").choice([7, 5000])
        config = {
            "source": {"url": urls["source"]},
            "falkordb": {"endpoint": urls["target"], "graph": self.target.name, "max_unwind_batch_size": batch},
            "state": {"backend": "file", "file_path": str(folder / "state.json")},
            "mappings": self.network.mappings(),
        }
        (folder / "graph.json").write_text(json.dumps(config))

    def read_as_a_user(self, old: Rows, new: Rows) -> None:
        with contextlib.suppress(ServerError):  # while it is down
            seen = self.target.rows(CONTENT)
            if sorted(seen) not in (sorted(old), sorted(new)):
                difference = find_difference("against the new one, it", new, seen)
                raise Violation(Promise.ALL_OR_NOTHING, f"a reader has seen neither graph: {difference}")

    def strike_bulk_load(self, chance: random.Random) -> None:
        old = self.target.rows(CONTENT)
        self.target.save()
        self.network.write(chance, chance.randrange(WRITERS))
        look = functools.partial(self.read_as_a_user, old, self.network.graph())
        with repeating((0.1, look)):
            self.runs.inject(self.runs.choose_trap(chance), self.words)
            self.runs.finish()
        look()

    def strike_merges(self, chance: random.Random, phase: int) -> None:
        randoms = [self.scenario.random(f"writer {phase} {n}") for n in range(WRITERS)]
        with repeating(*((0.1, functools.partial(self.network.write, own, n)) for n, own in enumerate(randoms))):
            for _ in range(FAULTS_A_PHASE):
                if chance.random() < 0.3:
                    self.scenario.note("the target takes a snapshot")
                    self.target.save()
                self.runs.inject(self.runs.choose_trap(chance), self.words)

    def check_at_rest(self) -> None:
        self.scenario.note("the writers rest")
        self.runs.succeed(self.words)
        if difference := find_difference("the graph", self.network.graph(), self.target.rows(CONTENT)):
            raise Violation(Promise.NO_ROW_LEFT, difference)
        if left := self.target.tables() - {self.target.name}:
            raise Violation(Promise.RECOVERY, f"the target is left with {sorted(left)}")

    def play(self) -> None:
        self.network.create(self.scenario.random("rows"))
        self.configure()
        for phase in range(PHASES):
            chance = self.scenario.random(f"faults {phase}")
            if self.is_bulk:
                for _ in range(FAULTS_A_PHASE):
                    self.strike_bulk_load(chance)
            else:
                self.strike_merges(chance, phase)
            self.check_at_rest()


def play(scenario: Scenario) -> None:
    has_logs = bool(scenario.allowed("source", LOGGED_SOURCES))
    method = scenario.choose("method", [method for method in MAPPING_MODES if has_logs or method != "cdc"])
    system = scenario.choose("source", LOGGED_SOURCES if method == "cdc" else CHOICES["source"])
    scenario.choose("cursor", CHOICES["cursor"])
    with (
        scenario.servers.database(system, "source", scenario.folder) as source,
        scenario.servers.database("falkordb", "target", scenario.folder) as target,
        GraphRuns(scenario, source, target) as runs,
    ):
        assert isinstance(target, Graph)
        GraphLoads(scenario, source, target, runs).play()


KIND = Kind(play, CHOICES)
