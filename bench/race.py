"""Runs movers against each other on one job, and checks what each delivers."""

import sys
from dataclasses import dataclass, field

from content import ContentCheck
from measure import Measurement, MoverError
from movers import Mover
from rig import Job, Rig
from testbed import ServerError


@dataclass
class Outcome:
    """What one mover did in all rounds."""

    measurements: list[Measurement] = field(default_factory=list)
    flaws: list[str] = field(default_factory=list)
    failure: str = ""


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def run_once(rig: Rig, check: ContentCheck, job: Job, mover: Mover) -> tuple[Measurement, list[str]]:
    """Returns the measurement, and what is wrong with the target afterwards."""
    rig.reset(job)
    key = rig.key(job.target)
    measurement = mover.move(rig, job)
    flaws = [difference] if (difference := check.difference(job, job.target)) else []
    if (kept := rig.key(job.target)) != key:
        flaws.append("the target lost its key" if not kept else f"the target's key became {kept}")
    if flaws and not mover.is_peer:
        raise MoverError(f"{mover.name}, {job.route}, {job.table}: {'; '.join(flaws)}")
    return measurement, flaws


def race(rig: Rig, check: ContentCheck, job: Job, movers: list[Mover], rounds: int) -> dict[str, Outcome]:
    outcomes = {mover.name: Outcome() for mover in movers}
    # Round 0 is the warm-up: one load fills the servers' caches and grows their memory and logs.
    schedule = [(0, movers[0])]
    for number in range(rounds):
        first = number % len(movers)
        schedule += [(number + 1, mover) for mover in movers[first:] + movers[:first]]

    for number, mover in schedule:
        outcome = outcomes[mover.name]
        if outcome.failure:
            continue
        label = f"{job.route} {job.table}, {f'round {number}' if number else 'warm-up'}: {mover.name}"
        try:
            measurement, flaws = run_once(rig, check, job, mover)
        except (MoverError, ServerError) as error:
            progress(f"{label} failed")
            if not mover.is_peer:
                raise
            progress(str(error))
            outcome.failure = str(error)
            continue
        progress(f"{label} {measurement.wall_seconds:.2f} s {'; '.join(flaws)}".rstrip())
        outcome.flaws += [flaw for flaw in flaws if flaw not in outcome.flaws]
        if number:
            outcome.measurements.append(measurement)
    return outcomes
