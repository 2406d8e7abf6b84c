"""Plain loads by copy and mirror, between any two connectors and in every mode."""

from campaign.load import memory
from campaign.load.attempts import Attempts
from campaign.load.history import History
from campaign.load.model import MODES
from campaign.load.series import Series
from campaign.load.stores import STORES, open_store
from campaign.scenario import Kind, Scenario

# A name is chosen as often as it is listed. A run on Databend costs ten times as much as one on the others.
WEIGHTS = {"postgres": 12, "mysql": 6, "mariadb": 6, "clickhouse": 6, "sqlite": 6, "databend": 1}
CONNECTORS = tuple(name for name in STORES for _ in range(WEIGHTS.get(name, 3)))
CHOICES = {
    "source": CONNECTORS,
    "target": CONNECTORS,
    "command": (*["copy"] * 5, "mirror"),
    "mode": MODES,
    "size": (*["small"] * 59, "large"),
}


def choose(scenario: Scenario) -> None:
    """Later choices narrow to what the earlier ones allow, but never beyond what a filter asks for."""

    def among(name: str, values: list[str]) -> str:
        return scenario.choose(name, values if scenario.allowed(name, values) else CHOICES[name])

    is_mirror = among("command", list(CHOICES["command"])) == "mirror"
    fitting = [name for name in CONNECTORS if STORES[name].has_sql or not is_mirror]
    target = among("target", [name for name in fitting if scenario.allowed("mode", STORES[name].modes)])
    # One set of variables leads to one bucket's server.
    source = among("source", [name for name in fitting if not (name.startswith("s3-") and target.startswith("s3-"))])
    if not (STORES[source].has_sql and STORES[target].has_sql):
        scenario.chosen["command"] = "copy"
    scenario.choose("size", CHOICES["size"])


def play(scenario: Scenario) -> None:
    choose(scenario)
    with open_store(scenario, "source") as source, open_store(scenario, "target") as target:
        if scenario.chosen["size"] == "large":
            memory.play(scenario, source, target)
            return
        history = History(scenario, source, target)
        with Attempts(scenario, source, target, history.tables) as attempts:
            Series(history, attempts).play()


KIND = Kind(play, CHOICES)
