"""The properties that the campaign checks. The numbered ones are those of docs/guarantees.md."""

import enum


class Promise(enum.Enum):
    EXACT = "1, exact or refused"
    ALL_OR_NOTHING = "2, all or nothing"
    OTHERS_ROWS = "3, other people's rows are safe"
    ONE_MOMENT = "4, one moment"
    COUNTED = "5, counted"
    NO_ROW_LEFT = "6, no row is left behind"
    IDENTITY = "7, the target keeps its identity"
    FLAT_MEMORY = "8, flat memory"
    TEXT = "9, text stays text"
    RECOVERY = "of recovery: a run ends, fails only for a cause, and clears up after those before it"


class Violation(Exception):
    """headrace has broken a promise."""

    def __init__(self, promise: Promise, evidence: str) -> None:
        super().__init__(f"promise {promise.value}: {evidence}")
        self.promise = promise
