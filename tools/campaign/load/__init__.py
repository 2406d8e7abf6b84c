"""Plain loads by copy and mirror, between any two connectors and in every mode."""

from campaign.load import memory, series
from campaign.load.attempts import Attempts
from campaign.load.history import History
from campaign.load.model import MODES
from campaign.load.stores import STORES, open_store
from campaign.scenario import Kind, Scenario

# A name is chosen as often as it is listed. A run on Databend costs ten times as much as one on the others.
WEIGHTS = {"postgres": 12, "mysql": 6, "mariadb": 6, "clickhouse": 6, "sqlite": 6, "databend": 1}
CONNECTORS = tuple(name for name in STORES for _ in range(WEIGHTS.get(name, 3)))
CHOICES = {
    "source": CONNECTORS,
    "target": CONNECTORS,
    "command": (*["copy"] * 4, "mirror"),
    "mode": MODES,
    "size": (*["small"] * 59, "large"),
}
MOST_DRAWS = 10_000


def can_play(scenario: Scenario, source: str, target: str, command: str, size: str) -> bool:
    if size == "large" and "databend" in (source, target):
        return False  # all its rows pass through a front in Python
    if command == "mirror":
        is_plain = "mode" not in scenario.filters and size == "small"
        return is_plain and STORES[source].has_sql and STORES[target].has_sql
    has_two_buckets = source.startswith("s3-") and target.startswith("s3-")  # the variables lead to only one server
    return not has_two_buckets and bool(scenario.allowed("mode", STORES[target].modes))


def choose(scenario: Scenario) -> None:
    chance = scenario.random("route")
    for _ in range(MOST_DRAWS):
        route = {
            name: chance.choice(scenario.allowed(name, CHOICES[name]))
            for name in ("source", "target", "command", "size")
        }
        if can_play(scenario, **route):
            scenario.chosen.update(route)
            return
    raise SystemExit("No load passes all of these filters.")


def play(scenario: Scenario) -> None:
    choose(scenario)
    with open_store(scenario, "source") as source, open_store(scenario, "target") as target:
        if scenario.chosen["size"] == "large":
            memory.play(scenario, source, target)
            return
        history = History(scenario, source, target)
        with Attempts(scenario, source, target, history.tables) as attempts:
            series.play(history, attempts)


KIND = Kind(play, CHOICES)
