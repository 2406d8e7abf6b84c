"""An Airbyte source with two streams of numbered records: source.py FOLDER COMMAND [--NAME FILE]...

FOLDER/plan.json says how far the records go, and where the source crashes. Each read notes its state in FOLDER/given.
"""

# ruff: noqa: PTH123 - importing pathlib would double the cost of each start

import json
import os
import sys

STREAMS = ("north", "south")
RECORDS_A_STATE = 4
CRASHES = ("signal", "error", "half a line")

Positions = dict[str, int]  # the number of each stream's last record


def key_of(number: int) -> int:
    """Every third record is a new version of an older one."""
    return number - 7 if number % 3 == 0 else number


def send(kind: str, body: object) -> None:
    print(json.dumps({"type": kind.upper(), kind: body}), flush=True)


def describe(name: str) -> dict[str, object]:
    return {
        "name": name,
        "json_schema": {"type": "object", "properties": {"id": {"type": "integer"}, "number": {"type": "integer"}}},
        "supported_sync_modes": ["full_refresh", "incremental"],
        "default_cursor_field": ["number"],
        "source_defined_primary_key": [["id"]],
    }


def send_state(form: str, name: str, positions: Positions) -> None:
    own = {"stream_descriptor": {"name": name}, "stream_state": {name: positions[name]}}
    every = [{"stream_descriptor": {"name": each}, "stream_state": {}} for each in STREAMS]
    bodies = {
        "stream": {"type": "STREAM", "stream": own},
        "global": {"type": "GLOBAL", "global": {"shared_state": positions, "stream_states": every}},
        "legacy": {"data": positions},
    }
    send("state", bodies[form])


def read_state(path: str | None) -> Positions:
    positions = dict.fromkeys(STREAMS, 0)
    if not path:
        return positions
    with open(path) as file:
        state = json.load(file)
    if isinstance(state, dict):
        return positions | state
    for part in state:
        positions |= part["global"]["shared_state"] if "global" in part else part["stream"]["stream_state"]
    return positions


def crash(how: str) -> None:
    if how == "error":
        send("trace", {"type": "ERROR", "emitted_at": 0, "error": {"message": "the source has crashed"}})
        sys.exit(1)
    if how == "half a line":
        print('{"type": "RECORD", "record": {"stream": "north", "data": {"id": 1', end="", flush=True)
    os.kill(os.getpid(), 9)


def read(folder: str, state_path: str | None) -> None:
    with open(f"{folder}/plan.json") as file:
        plan = json.load(file)
    positions = read_state(state_path)
    with open(f"{folder}/given", "a") as file:
        file.write(json.dumps(positions) + "\n")
    for number in range(min(positions.values()) + 1, plan["end"] + 1):
        for name in (name for name in STREAMS if positions[name] < number):
            send("record", {"stream": name, "data": {"id": key_of(number), "number": number}, "emitted_at": 0})
            positions[name] = number
            if plan["crash_at"] == [name, number]:
                crash(plan["crash"])
            if number == plan["end"] or (number + STREAMS.index(name)) % RECORDS_A_STATE == 0:
                send_state(plan["state"], name, positions)


def main(folder: str, command: str, *flags: str) -> None:
    if command == "read":
        read(folder, dict(zip(flags[::2], flags[1::2], strict=True)).get("--state"))
    elif command == "discover":
        send("catalog", {"streams": [describe(name) for name in STREAMS]})
    else:
        send("spec", {"connectionSpecification": {}})


if __name__ == "__main__":
    main(*sys.argv[1:])
