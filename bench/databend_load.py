"""orders from PostgreSQL into a table of Databend, beside a baseline that loads it in DataX's way."""

import sys
from pathlib import Path
from statistics import median

import report
from measure import Measurement, MoverError, measure
from race import progress
from rig import Command, Job, Place, Rig
from testbed import Databend
from testbed.process import run

ROUTE = "pg-databend"
TOOLS = Path(__file__).parent.parent / "tools"
CREATE = """CREATE OR REPLACE TABLE orders (id BIGINT NOT NULL, customer_id INT, amount DECIMAL(12, 2),
    created_at TIMESTAMP, status STRING, is_gift BOOLEAN, score DOUBLE) STORAGE_FORMAT = 'parquet'"""
AS_CSV = """COPY (SELECT id, customer_id, amount, created_at, status, is_gift::int, score FROM bench.orders)
    TO STDOUT (FORMAT csv, NULL '\\N')"""
TOTALS = """SELECT count(*), sum(id), sum(customer_id), sum(amount), sum({microseconds} % 1000003), sum(length(status)),
    count(CASE WHEN is_gift THEN 1 END), count(score), sum(CAST(floor(score * 1000) AS BIGINT)) FROM {table}"""


def install() -> None:
    run([TOOLS / "setup", "databend"])


def load(rig: Rig, server: Databend, source: Place, *pipeline: Command) -> Measurement:
    server.sql(CREATE)
    measurement = measure(rig, *pipeline, environment={"PYTHONPATH": str(TOOLS)})
    in_postgres = TOTALS.format(microseconds="(extract(epoch FROM created_at) * 1000000)::bigint", table=source.name)
    [arrived] = server.sql(TOTALS.format(microseconds="to_int64(created_at)", table="orders"))
    if arrived != (expected := rig.sql(source, in_postgres).split("\t")):
        raise MoverError(f"{ROUTE}: the target's totals are {arrived}, and the source's {expected}")
    return measurement


def race(rig: Rig, program: Path, rows: int, rounds: int) -> None:
    source = Job("pg-pg", "orders", rows).source
    with Databend() as server:
        copy = [str(program), "copy", rig.url(source), server.url(), "--table", source.name, "--quiet"]
        progress(f"{ROUTE}: headrace")
        ours = [load(rig, server, source, copy) for _ in range(rounds)]
        progress(f"{ROUTE}: the baseline, once")
        batches = [sys.executable, str(Path(__file__).with_name("databend_baseline.py")), server.url(), "orders"]
        baseline = load(rig, server, source, rig.psql(source, AS_CSV), batches)

    def line(name: str, runs: list[Measurement]) -> list[str]:
        seconds = median(each.wall_seconds for each in runs)
        cpu_seconds = median(each.mover_cpu_seconds or 0 for each in runs)
        megabytes = max(each.peak_megabytes or 0 for each in runs)
        return [name, *map(report.figure, (seconds, cpu_seconds, megabytes, baseline.wall_seconds / seconds))]

    report.print_table(
        f"PostgreSQL to Databend: orders, {rows:,} rows",
        ["Mover", "Wall", "Mover CPU", "Peak MB", "Times as fast"],
        [line("headrace", ours), line("2,048 rows at a time", [baseline])],
    )
