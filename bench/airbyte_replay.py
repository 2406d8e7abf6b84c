"""Replays what Airbyte's faker source has printed into ClickHouse, beside a Python loop that only parses the lines."""

import json
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from statistics import median

from measure import Measurement, MoverError, measure
from race import progress
from report import figure, print_table
from rig import Place, Rig
from testbed import airbyte
from testbed.process import run

ROUTE = "airbyte-ch"
RECORDED = 10_000
TARGET = Place("ch", "airbyte", "users")
PARSING = "import json, sys\nfor line in sys.stdin.buffer: json.loads(line)"
# Its own time is noted, since it is the source's and not ours.
REPLAY = """cd "$(dirname "$0")"
if [ "$1" = discover ]; then exec cat catalog.jsonl; fi
exec /usr/bin/time --format='%U %S' --output=replay.usage cat stream.jsonl
"""


def install() -> None:
    run([Path(__file__).parent.parent / "tools/setup", "source-faker"])


def record(folder: Path, repeats: int) -> dict[str, dict[str, str]]:
    """Makes the source's files, with its records repeated. Returns the schema's properties."""
    config, catalog = folder / "config.json", folder / "configured.json"
    config.write_text(json.dumps({"count": RECORDED, "seed": 1, "parallelism": 1}))
    answer = run([*airbyte.command("faker"), "discover", "--config", config])
    (folder / "catalog.jsonl").write_text(answer + "\n")
    streams = next(line for line in map(json.loads, answer.splitlines()) if "catalog" in line)["catalog"]["streams"]
    users = next(stream for stream in streams if stream["name"] == TARGET.table)
    chosen = {"stream": users, "sync_mode": "full_refresh", "destination_sync_mode": "overwrite"}
    catalog.write_text(json.dumps({"streams": [chosen]}))
    printed = run([*airbyte.command("faker"), "read", "--config", config, "--catalog", catalog]) + "\n"
    records = "".join(line + "\n" for line in printed.split("\n") if line.startswith('{"type":"RECORD"'))
    (folder / "records.jsonl").write_text(records)
    with (folder / "stream.jsonl").open("w") as stream:
        stream.writelines([*[records] * (repeats - 1), printed])
    (folder / "replay").write_text(REPLAY)
    return dict(users["json_schema"]["properties"])


def check(rig: Rig, folder: Path, properties: dict[str, dict[str, str]], repeats: int) -> None:
    """Compares the table with what ClickHouse itself reads in the recording."""

    def extracted(name: str) -> str:
        where = f"(json, 'record', 'data', '{name}')"
        if properties[name].get("format") == "date-time":
            return f"parseDateTime64BestEffort(JSONExtractString{where}, 6, 'UTC')"
        return f"JSONExtract{'String' if properties[name]['type'] == 'string' else 'Raw'}{where}"

    def digest(values: list[str], source: str, times: int) -> str:
        row = ", ".join(f"toString({value})" for value in values)
        return rig.sql(TARGET, f"SELECT count() * {times}, sum(cityHash64({row})) * {times} FROM {source}")

    recording = f"file('{folder / 'records.jsonl'}', JSONAsString)"
    if digest(list(properties), TARGET.name, 1) != digest(list(map(extracted, properties)), recording, repeats):
        raise MoverError(f"headrace, {ROUTE}: the table differs from the recording")


def load(rig: Rig, program: Path, folder: Path) -> Measurement:
    rig.sql(TARGET, f"DROP TABLE IF EXISTS {TARGET.name} SYNC")
    source = f"airbyte:sh {shlex.quote(str(folder / 'replay'))}"
    whole = measure(rig, [str(program), "copy", source, rig.url(TARGET), "--table", TARGET.table, "--quiet"])
    replay_seconds = sum(map(float, (folder / "replay.usage").read_text().split()))
    return replace(whole, mover_cpu_seconds=(whole.mover_cpu_seconds or 0) - replay_seconds)


def cells(runs: list[Measurement], records: int) -> list[str]:
    cpu_seconds = median(each.mover_cpu_seconds or 0 for each in runs)
    return [
        figure(median(each.wall_seconds for each in runs)),
        figure(cpu_seconds),
        f"{records / max(cpu_seconds, 0.01):,.0f}",
        figure(max(each.peak_megabytes or 0 for each in runs), 0),
    ]


def race(rig: Rig, program: Path, records: int, rounds: int) -> None:
    folder, repeats = rig.scratch / ROUTE, max(records // RECORDED, 1)
    folder.mkdir()
    progress(f"{ROUTE}: recording the faker source")
    properties = record(folder, repeats)
    rig.clickhouse.sql(f"CREATE DATABASE {TARGET.database}")
    ours, loop = [], []
    for number in range(rounds):
        progress(f"{ROUTE}, round {number + 1}")
        ours.append(load(rig, program, folder))
        check(rig, folder, properties, repeats)
        loop.append(measure(rig, [sys.executable, "-c", PARSING], stdin=folder / "stream.jsonl"))
    records, megabytes = repeats * RECORDED, (folder / "stream.jsonl").stat().st_size / 1e6
    print_table(
        f"Airbyte to ClickHouse: faker's users, {records:,} records in {megabytes:,.0f} MB",
        ["Mover", "Wall", "Mover's CPU", "Records a CPU second", "Peak MB", "Result"],
        [["headrace", *cells(ours, records), "exact"], ["Python's json.loads", *cells(loop, records), "only parses"]],
    )
