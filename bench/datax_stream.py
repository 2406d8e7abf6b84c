"""DataX's streamreader into its streamwriter with printing off, which leaves the engine's own work."""

import json
from pathlib import Path
from statistics import median

import report
from measure import MoverError, measure
from race import progress
from rig import CORES, Rig

ROUTE = "datax-stream"
CONSTANTS = [
    {"type": "string", "value": "DataX"},
    {"type": "long", "value": 19880808},
    {"type": "date", "value": "1988-08-08 08:08:08"},
    {"type": "bool", "value": True},
    {"type": "bytes", "value": "test"},
]
RANDOM = [
    {"type": "string", "random": "5,15"},
    {"type": "long", "random": "0,1000000"},
    {"type": "date", "random": "2000-01-01 00:00:00,2030-01-01 00:00:00"},
    {"type": "bool", "random": "1,2"},
    {"type": "double", "random": "0,1000"},
]


def time_job(rig: Rig, program: Path, columns: object, channels: int, rows: int, rounds: int) -> list[str]:
    rows -= rows % channels
    reader = {"name": "streamreader", "parameter": {"column": columns, "sliceRecordCount": rows // channels}}
    content = {"reader": reader, "writer": {"name": "streamwriter", "parameter": {"print": False}}}
    job, result = rig.scratch / "datax.json", rig.scratch / "datax-result.json"
    job.write_text(json.dumps({"job": {"content": [content], "setting": {"speed": {"channel": channels}}}}))
    runs = []
    for _ in range(rounds):
        runs.append(measure(rig, [str(program), "run", str(job), "--json"], stdout=result))
        if json.loads(result.read_text())["rows_written"] != rows:
            raise MoverError(f"{ROUTE}: the writer did not get {rows:,} rows")
    wall = median(run.wall_seconds for run in runs)
    peak = max(run.peak_megabytes or 0 for run in runs)
    return [str(channels), report.figure(wall), report.figure(rows / wall / 1e6, 1), report.figure(peak, 0)]


def race(rig: Rig, program: Path, rows: int, rounds: int) -> None:
    progress(ROUTE)
    report.print_table(
        f"DataX's streamreader to streamwriter, not printed: {rows:,} rows of five columns",
        ["Values", "Channels", "Wall", "Million rows a second", "Peak MB"],
        [
            [name, *time_job(rig, program, columns, channels, rows, rounds)]
            for name, columns in {"constant": CONSTANTS, "random": RANDOM}.items()
            for channels in sorted({1, CORES})
        ],
    )
