"""An increment that finds nothing new, beside the server's own client asking for the same rows."""

from pathlib import Path
from statistics import median

import report
from measure import MoverError, measure
from race import progress
from rig import Job, Rig

ROUTE = "increment"
ROUNDS_EACH = 5


def time_route(rig: Rig, job: Job, program: Path, rounds: int) -> list[str]:
    rig.reset(job)
    copy = [str(program), "copy", rig.url(job.source), rig.url(job.target), "--table", job.source.name]
    copy += ["--into", job.target.name, "--cursor", "id", "--quiet"]
    new_rows = f"SELECT * FROM {job.source.name} WHERE id > {job.rows}"
    client = (rig.psql if job.source.engine == "pg" else rig.select)(job.source, new_rows)
    progress(f"{ROUTE} {job.route}")
    measure(rig, copy)
    pairs = [(measure(rig, copy), measure(rig, client)) for _ in range(rounds * ROUNDS_EACH)]
    if rig.count(job.target) != job.rows:
        raise MoverError(f"{ROUTE}, {job.route}: the target has other rows than the source")
    ours, theirs = ([run.wall_seconds for run in runs] for runs in zip(*pairs, strict=True))
    figures = (median(ours), max(ours), median(theirs))
    return [
        report.route_name(job.route),
        *(report.figure(seconds, 3) for seconds in figures),
        report.figure(median(theirs) / median(ours)),
    ]


def benchmark(rig: Rig, program: Path, rows: int, rounds: int) -> None:
    report.print_table(
        f"An increment with nothing new: orders, {rows:,} rows, by its primary key",
        ["Route", "Wall", "Slowest", "One query by psql or curl", "Ratio"],
        [
            time_route(rig, Job(route, "orders", rows), program, rounds)
            for route in ("pg-ch", "pg-pg", "ch-pg", "ch-ch")
        ],
    )
