"""Runs headrace behind relays, and injects faults at chosen points of its traffic."""

import contextlib
import functools
import os
import random
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

from campaign.databases import Database
from campaign.promises import Promise, Violation
from campaign.scenario import Scenario
from testbed.relay import Cut, Relay, Traffic

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = os.environ.get("HEADRACE", str(ROOT / "build/headrace"))
FAULTS = ("kill", "terminate", "cut-source", "cut-target", "crash-source", "crash-target")
WEIGHTS = dict(zip(FAULTS, (8, 3, 3, 5, 1, 1), strict=True))  # a restart takes seconds
SIGNALS = {"kill": signal.SIGKILL, "terminate": signal.SIGTERM}
MILESTONE_SECONDS = 1  # after which any request will do
SLOW_SECONDS = 10  # after which the very next one will do
HANG_SECONDS = 30


@dataclass
class Trap:
    """Springs at a request that has the word, once `skip` others have passed; or at the reply to that request.

    A trap with no side needs no traffic: its delay begins with the run."""

    fault: str
    side: str
    word: bytes
    skip: int
    at_reply: bool
    delay: float  # the way to hit work on a file, which has no traffic
    share: float  # of the piece, which still gets through a cut
    awaited: Traffic | None = None
    is_taken: bool = False
    has_struck: threading.Event = field(default_factory=threading.Event)

    def is_due(self, side: str, is_reply: bool, traffic: Traffic, piece: bytes) -> bool:
        if self.is_taken or side != self.side:
            return False
        if is_reply:
            return traffic is self.awaited
        self.skip -= self.word in piece
        if self.skip >= 0:
            return False
        self.awaited = traffic
        return not self.at_reply

    def share_of(self, piece: bytes) -> bytes:
        """Never half the head of an HTTP request: ClickHouse 26.7 aborts when it cannot send its complaint about that."""
        share = piece[: int(len(piece) * self.share)]
        return b"" if piece.startswith((b"POST ", b"GET ")) and b"\r\n\r\n" not in share else share


class Runs(contextlib.ExitStack):
    """One run of headrace at a time. It is a Violation if one fails with no fault, or for another cause than a server."""

    def __init__(self, scenario: Scenario, source: Database, target: Database) -> None:
        super().__init__()
        self.scenario, self.sides = scenario, {"source": source, "target": target}
        self.variables = {"XDG_STATE_HOME": str(scenario.folder), "TMPDIR": str(scenario.folder)}
        self.urls = {side: self.relay(side) if end.server else end.url for side, end in self.sides.items()}
        self.process: subprocess.Popen[str] | None = None
        self.suffered: set[str] = set()  # by this process
        self.said: list[str] = []  # by all
        self.status = 0  # of the last one that has ended
        self.trap: Trap | None = None
        self.lock = threading.Lock()
        self.callback(self.abandon)

    def relay(self, side: str) -> str:
        filters = (functools.partial(self.watch, side, is_reply) for is_reply in (False, True))
        relay = self.enter_context(Relay(SimpleNamespace(url=self.sides[side].endpoint), *filters))
        url, variables = self.sides[side].reached_at(relay.url)
        self.variables |= variables
        return url

    def watch(self, side: str, is_reply: bool, traffic: Traffic, piece: bytes) -> bytes:
        with self.lock:
            trap = self.trap
            if not trap or not trap.is_due(side, is_reply, traffic, piece):
                return piece
            trap.is_taken = True
        self.scenario.note(
            f"{trap.fault} after {trap.delay:.3f} s, at the {side}'s {'reply' if is_reply else 'request'} {piece[:150]!r}"
        )
        if trap.delay:
            threading.Timer(trap.delay, self.strike, [trap]).start()
        else:
            self.strike(trap)
        if trap.fault.startswith("cut"):
            raise Cut(trap.share_of(piece))
        return piece

    def strike(self, trap: Trap) -> None:
        action, _, side = trap.fault.partition("-")
        self.suffered.add(trap.fault)
        if self.process and self.is_running():
            self.scenario.faults[trap.fault, self.sides[side or "target"].system] += 1
            if action in SIGNALS:
                self.process.send_signal(SIGNALS[action])
        if action == "crash" and (server := self.sides[side].server):
            server.crash()
        trap.has_struck.set()

    def strike_by_the_clock(self, trap: Trap) -> None:
        """Unless the run ends first."""
        assert self.process
        try:
            self.process.wait(trap.delay)
        except subprocess.TimeoutExpired:
            self.scenario.note(f"{trap.fault} after {trap.delay:.3f} s")
            trap.is_taken = True
            self.strike(trap)

    def choose_trap(self, chance: random.Random, weights: Mapping[str, int] = WEIGHTS) -> Trap:
        served = [side for side, database in self.sides.items() if database.server]
        faults = [fault for fault in self.scenario.allowed("fault", FAULTS) if fault.partition("-")[2] in ("", *served)]
        lasting = [f"crash-{side}" for side in served if self.sides[side].survives_crash]
        faults = [fault for fault in faults if not fault.startswith("crash") or fault in lasting] or ["kill"]
        fault = chance.choices(faults, [weights[fault] for fault in faults])[0]
        if not served:
            return Trap(fault, "", b"", 0, False, chance.uniform(0.001, chance.choice([0.03, 0.1, 0.3])), 0)
        is_cut = fault.startswith("cut")
        side = fault.partition("-")[2] if is_cut else chance.choice([*served, served[-1]])
        word = chance.choice(self.sides[side].milestones) if chance.random() < 0.5 else b""
        skip = chance.randrange(4 if word else 80)
        is_delayed = not is_cut and chance.random() < (0.3 if "target" in served else 0.8)
        delay = chance.uniform(0, chance.choice([0.005, 0.05, 0.2])) if is_delayed else 0
        return Trap(fault, side, word, skip, chance.random() < 0.5, delay, chance.choice([0, chance.random(), 1]))

    def arguments(self, words: Sequence[str]) -> list[str]:
        """The first word is the command, which the addresses follow."""
        return [words[0], *self.urls.values(), *words[1:]]

    def start(self, words: Sequence[str]) -> None:
        self.scenario.note(f"headrace {' '.join(words)}")
        self.suffered = set()
        self.process = subprocess.Popen(
            [PROGRAM, *self.arguments(words)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | self.variables,
            errors="replace",
        )
        self.listener = threading.Thread(target=self.listen, args=[self.process])
        self.listener.start()

    def listen(self, process: "subprocess.Popen[str]") -> None:
        assert process.stdout
        with process.stdout:
            for line in process.stdout:
                self.said.append(line.rstrip())
                self.scenario.note(f"  {line.rstrip()}")

    def is_running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def is_excused(self, status: int) -> bool:
        excused = {"kill": [-signal.SIGKILL], "terminate": [-signal.SIGTERM, 128 + signal.SIGTERM]}
        return any(status in excused.get(fault, [1]) for fault in self.suffered)

    def finish(self) -> None:
        """Waits for the run, if there is one, and judges how it ended."""
        if not self.process:
            return
        try:
            status = self.process.wait(HANG_SECONDS)
        except subprocess.TimeoutExpired:
            raise Violation(Promise.RECOVERY, f"a run hangs, after {sorted(self.suffered) or 'no fault'}") from None
        self.listener.join()
        self.process = None
        self.scenario.note(f"  status {status}")
        self.status = status
        if status and not self.is_excused(status):
            last = self.said[-1] if self.said else ""
            raise Violation(
                Promise.RECOVERY,
                f"a run ended with status {status}, after {sorted(self.suffered) or 'no fault'}: {last}",
            )

    def terminate(self) -> None:
        if self.process:
            self.suffered.add("terminate")
            self.process.terminate()
        self.finish()

    def abandon(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
            self.listener.join()

    def inject(self, trap: Trap, words: Sequence[str]) -> None:
        """Keeps headrace running until the trap has sprung. A run that lives through the fault is left running."""
        began, self.trap = time.monotonic(), trap
        try:
            while not trap.has_struck.wait(0.005):
                if not self.is_running() and not trap.is_taken:
                    self.finish()
                    self.start(words)
                if not trap.side and not trap.is_taken:
                    self.strike_by_the_clock(trap)
                    trap.delay *= 0.7  # so that it falls within a run in the end
                if time.monotonic() > began + MILESTONE_SECONDS:
                    trap.word = b""
                if time.monotonic() > began + SLOW_SECONDS:
                    trap.skip = 0
                if time.monotonic() > began + HANG_SECONDS:
                    raise Violation(Promise.RECOVERY, f"a run has stopped talking to the {trap.side}")
        finally:
            with self.lock:
                self.trap = None
            if trap.is_taken:
                trap.has_struck.wait()
                self.recover(trap)
        if trap.fault in SIGNALS:
            self.finish()

    def recover(self, trap: Trap) -> None:
        action, _, side = trap.fault.partition("-")
        if action == "crash":
            self.sides[side].recover()
            self.scenario.note(f"the {side} is back")
