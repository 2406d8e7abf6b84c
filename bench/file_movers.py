"""Who races on the routes from and to files. What each wrote is loaded afterwards, untimed, for the content check."""

import json
import shutil
import struct
from collections.abc import Callable
from pathlib import Path

import peers
from measure import Measurement, measure
from rig import Job, Rig

Move = Callable[[Rig, Job], Measurement]


def csv_of(rig: Rig, job: Job) -> Path:
    file = rig.scratch / f"{job.source.database}-{job.table}.csv"
    if not file.exists():
        measure(rig, rig.psql(job.source, f"COPY {job.source.name} TO STDOUT CSV HEADER"), stdout=file)
    return file


def fresh(rig: Rig, name: str) -> Path:
    (rig.scratch / name).unlink(missing_ok=True)
    return rig.scratch / name


def restore(rig: Rig, job: Job, frames: Path) -> None:
    measure(rig, ["zstd", "-dc"], rig.psql(job.target, f"COPY {job.target.name} FROM STDIN BINARY"), stdin=frames)


def headrace(rig: Rig, job: Job, program: Path, options: list[str]) -> Measurement:
    copy = [str(program), "copy", "--quiet", *options]
    if job.route == "csv-pg":
        return measure(
            rig, [*copy, str(csv_of(rig, job)), rig.url(job.target), "--into", job.target.name, "--mode", "replace"]
        )
    if job.route == "csv-native":
        native = fresh(rig, "out.native")
        result = measure(rig, [*copy, str(csv_of(rig, job)), str(native)])
        measure(rig, rig.insert(job.target, "Native"), stdin=native)
        return result
    dump, frames = fresh(rig, "out.pgpack"), fresh(rig, "frames")
    result = measure(rig, [*copy, rig.url(job.source), str(dump), "--table", job.source.name])
    with dump.open("rb") as whole, frames.open("wb") as payload:
        (description_size,) = struct.unpack(">12xI", whole.read(16))
        whole.read(description_size + 17)
        shutil.copyfileobj(whole, payload)
    restore(rig, job, frames)
    return result


def clickhouse_file(rig: Rig, job: Job) -> Measurement:
    """In the running server, so that its start is not counted. It is told the types."""
    native = fresh(rig, "out.native")
    columns = ", ".join(
        " ".join(line.split("\t")[:2]) for line in rig.sql(job.target, f"DESCRIBE {job.table}").splitlines()
    )
    rows = f"SELECT * FROM file('{csv_of(rig, job)}', CSVWithNames, '{columns}')"
    result = measure(rig, rig.select(job.target, f"INSERT INTO FUNCTION file('{native}', Native) {rows}"))
    measure(rig, rig.insert(job.target, "Native"), stdin=native)
    return result


def duckdb(rig: Rig, job: Job) -> Measurement:
    """It cannot write Native, so it only reads the file into memory. It is told the types."""
    parquet = fresh(rig, "out.parquet")
    types = rig.column_types(job, with_modifiers=True)
    result = peers.time_library("DuckDB", rig, str(csv_of(rig, job)), str(parquet), json.dumps(types))
    measure(rig, rig.insert(job.target, "Parquet"), stdin=parquet)
    return result


def psql_copy(rig: Rig, job: Job) -> Measurement:
    return measure(rig, rig.psql(job.target, rf"\copy {job.target.name} FROM '{csv_of(rig, job)}' CSV HEADER"))


def psql_to_zstd(rig: Rig, job: Job) -> Measurement:
    frames = fresh(rig, "frames")
    result = measure(rig, rig.psql(job.source, f"COPY {job.source.name} TO STDOUT BINARY"), ["zstd"], stdout=frames)
    restore(rig, job, frames)
    return result


PEERS: dict[str, dict[str, Move]] = {
    "csv-native": {"ClickHouse's file()": clickhouse_file, "DuckDB": duckdb},
    "csv-pg": {r"\copy": psql_copy},
    "pg-dump": {"psql | zstd (binary)": psql_to_zstd},
}
