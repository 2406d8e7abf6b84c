"""What all kinds of scenario share."""

import random
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from campaign.databases import Servers


@dataclass
class Scenario:
    """The seed fixes every choice. The timing of the processes is left to the machine."""

    seed: int
    filters: Mapping[str, Sequence[str]]
    servers: Servers
    folder: Path
    chosen: dict[str, str] = field(default_factory=dict)
    faults: Counter[tuple[str, str]] = field(default_factory=Counter)  # those that struck, by kind and system
    diary: list[str] = field(default_factory=list)
    began: float = field(default_factory=time.monotonic)

    def random(self, purpose: str) -> random.Random:
        """Each purpose has its own numbers, so that one thread's pace does not change another's choices."""
        return random.Random(f"{self.seed} {purpose}")

    def allowed(self, name: str, values: Sequence[str]) -> list[str]:
        """Those of the values that pass the filter of this name."""
        return [value for value in values if value in self.filters.get(name, values)]

    def choose(self, name: str, values: Sequence[str]) -> str:
        if not (allowed := self.allowed(name, values)):
            raise SystemExit(f"With the other filters, --{name} must have one of: {', '.join(values)}")
        self.chosen[name] = self.random(name).choice(allowed)
        return self.chosen[name]

    def note(self, text: str) -> None:
        self.diary.append(f"{time.monotonic() - self.began:7.3f} {text}")


@dataclass(frozen=True)
class Kind:
    play: Callable[[Scenario], None]  # raises a Violation
    choices: Mapping[str, Sequence[str]]  # each is a filter of the command

    def passes(self, filters: Mapping[str, Sequence[str]]) -> bool:
        """Whether it has one of the values of each filter."""
        own = {name: values for name, values in filters.items() if name not in ("kind", "fault")}
        return all(set(values) & set(self.choices.get(name, ())) for name, values in own.items())
