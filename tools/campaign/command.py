"""Plays seeded random scenarios with faults against real servers, and checks headrace's promises."""

import argparse
import itertools
import random
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from campaign import airbyte, capture, graph, increment, load
from campaign.databases import Servers
from campaign.faults import FAULTS, ROOT
from campaign.promises import Violation
from campaign.scenario import Scenario

KINDS = {
    "load": load.KIND,
    "increment": increment.KIND,
    "capture": capture.KIND,
    "graph": graph.KIND,
    "airbyte": airbyte.KIND,
}


def all_choices() -> dict[str, list[str]]:
    choices = {"kind": list(KINDS), "fault": list(FAULTS)}
    for kind in KINDS.values():
        for name, values in kind.choices.items():
            choices[name] = list(dict.fromkeys([*choices.get(name, []), *values]))
    return choices


def kinds_for(filters: Mapping[str, Sequence[str]]) -> list[str]:
    return [name for name in filters.get("kind", KINDS) if KINDS[name].passes(filters)]


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/campaign", description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**9), help="of the first scenario")
    parser.add_argument("--diaries", type=Path, default=ROOT / "build/campaign", help="the folder for those that fail")
    parser.add_argument("--keep-going", action="store_true", help="go on after a scenario has failed")
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--scenarios", type=int, default=1, help="play this many (default: 1)")
    length.add_argument("--seconds", type=float, help="start scenarios for this long")
    length.add_argument("--faults", type=int, help="start scenarios until this many faults were injected")
    filters = parser.add_argument_group("filters")
    for name, values in all_choices().items():
        filters.add_argument(f"--{name}", nargs="+", choices=values, metavar="NAME", help=", ".join(values))
    return parser.parse_args(arguments)


def is_over(options: argparse.Namespace, scenarios: int, seconds: float, faults: int) -> bool:
    if options.seconds is not None:
        return bool(seconds >= options.seconds)
    return bool(scenarios >= options.scenarios if options.faults is None else faults >= options.faults)


def repeating(scenario: Scenario) -> str:
    filters: Mapping[str, Sequence[str]] = {**scenario.filters, **{name: [v] for name, v in scenario.chosen.items()}}
    return " ".join([f"--seed {scenario.seed}", *(f"--{name} {' '.join(values)}" for name, values in filters.items())])


def play(scenario: Scenario, diaries: Path) -> bool:
    """Says how it went, and returns whether all promises were kept."""
    try:
        KINDS[scenario.choose("kind", kinds_for(scenario.filters))].play(scenario)
    except Violation as violation:
        diaries.mkdir(parents=True, exist_ok=True)
        diary = diaries / f"{scenario.seed}.txt"
        diary.write_text("\n".join([*scenario.diary, str(violation), ""]), errors="backslashreplace")
        print(f"FAILED: {violation}\n  diary: {diary}\n  repeat it with: {repeating(scenario)}", flush=True)
        return False
    except Exception:
        print(f"The campaign itself has failed, with: {repeating(scenario)}", flush=True)
        raise
    print(f"ok {scenario.seed}: {' '.join(scenario.chosen.values())}, {scenario.faults.total()} faults", flush=True)
    return True


def tally(names: Iterable[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in sorted(Counter(names).items()))


def main(arguments: Sequence[str] | None = None) -> int:
    options = parse(arguments)
    filters = {name: values for name in all_choices() if (values := getattr(options, name))}
    if not kinds_for(filters):
        raise SystemExit("No kind of scenario passes all of these filters.")
    faults: Counter[tuple[str, str]] = Counter()
    began, failures = time.monotonic(), 0
    with Servers() as servers:
        for played in itertools.count(1):
            with tempfile.TemporaryDirectory(prefix="headrace-campaign-") as folder:
                scenario = Scenario(options.seed + played - 1, filters, servers, Path(folder))
                failures += not play(scenario, options.diaries)
            faults += scenario.faults
            if (failures and not options.keep_going) or is_over(
                options, played, time.monotonic() - began, faults.total()
            ):
                break
    print(f"{played} scenarios, {failures} failed, with {faults.total()} faults")
    print(f"  by kind: {tally(fault for fault, _ in faults.elements())}")
    print(f"  by connector: {tally(system for _, system in faults.elements())}")
    return 1 if failures else 0
