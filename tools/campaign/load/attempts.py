"""Single runs of a load, each with at most one fault."""

import json
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from campaign.faults import FAULTS, HANG_SECONDS, Runs, Trap
from campaign.load.schema import Table
from campaign.load.secrecy import Secrets
from campaign.load.stores import Store
from campaign.scenario import Scenario
from testbed.relay import Traffic

# Starting a server again costs as much as dozens of runs.
WEIGHTS = dict(zip(FAULTS, (60, 20, 12, 24, 1, 2), strict=True))
REFUSALS = (1, 2, 3)


@dataclass(frozen=True)
class Outcome:
    status: int
    faults: set[str]
    is_excused: bool  # by those
    report: dict[str, Any]  # empty for a run that was killed

    @property
    def error(self) -> str:
        return self.report.get("error") or ""


def command(words: Sequence[str], source: Sequence[str], target: str) -> list[str]:
    return [words[0], source[0], target, *source[1:], *words[1:]]


class Attempts(Runs):
    def __init__(self, scenario: Scenario, source: Store, target: Store, tables: Sequence[Table]) -> None:
        super().__init__(scenario, source.database, target.database)
        self.source, self.target, self.tables = source, target, tables
        self.secrets = Secrets(self.sides)
        self.requests: list[tuple[str, bytes]] = []  # of this run, each with its side
        self.usual_requests = [(side, b"") for side in self.sides for _ in range(10)]  # of the last whole run
        self.usual_seconds = 0.05
        self.at_request: Callable[[str, bool], None] | None = None  # is told the side, and if the fault strikes there

    def arguments(self, words: Sequence[str]) -> list[str]:
        source = self.source.as_source(self.urls["source"], self.tables)
        return command(words, source, self.target.as_target(self.urls["target"]))

    def is_excused(self, status: int) -> bool:
        """The model judges a refusal."""
        return status in REFUSALS or super().is_excused(status)

    def watch(self, side: str, is_reply: bool, traffic: Traffic, piece: bytes) -> bytes:
        if not is_reply:
            self.requests.append((side, piece))
            self.secrets.watch_request(side, piece)
            # Once the run itself connects. The pg_dump of a killed mirror may still be talking to the source.
            is_own = side == "target" or not self.target.database.server
            if is_own and traffic.sent == piece and (process := self.process):
                self.secrets.watch_process(process.pid)
            if at_request := self.at_request:
                trap = self.trap
                at_request(side, trap is not None and (trap.side, trap.skip) == (side, 0) and trap.word in piece)
        return super().watch(side, is_reply, traffic, piece)

    def aim(self, chance: random.Random) -> Trap:
        """At a point that the run is likely to reach, and rather a late one, where it publishes."""
        trap = self.choose_trap(chance, WEIGHTS)
        share = chance.triangular(0, 1, 0.9)
        pieces = [piece for side, piece in self.usual_requests if side == trap.side]
        if not any(trap.word in piece for piece in pieces):
            trap.word = b""
        trap.skip = int(share * sum(trap.word in piece for piece in pieces))
        trap.delay = min(trap.delay, chance.uniform(0, self.usual_seconds / 4))
        # No traffic shows how far the work on a local target has got.
        if not trap.side or (not self.target.database.server and "-" not in trap.fault and chance.random() < 0.6):
            trap.side, trap.delay = "", share * self.usual_seconds
        return trap

    def await_fault(self, trap: Trap) -> None:
        """Or the end of the run."""
        if not trap.side:
            self.strike_by_the_clock(trap)
        deadline = time.monotonic() + HANG_SECONDS
        while self.is_running() and not trap.has_struck.wait(0.01) and time.monotonic() < deadline:
            pass
        with self.lock:
            self.trap = None
        if trap.is_taken:
            trap.has_struck.wait()
            self.recover(trap)

    def attempt(self, words: Sequence[str], trap: Trap | None) -> Outcome:
        began, self.trap = time.monotonic(), trap
        self.said.clear()
        self.requests = []
        self.start(words)
        if trap:
            self.await_fault(trap)
        self.finish()
        if not self.status and not self.suffered:
            self.usual_requests, self.usual_seconds = self.requests, min(time.monotonic() - began, 0.5)
        self.secrets.check(self.said)
        reports = [json.loads(line) for line in self.said if line.startswith('{"status"') and line.endswith("}")]
        return Outcome(self.status, self.suffered, super().is_excused(self.status), reports[-1] if reports else {})
