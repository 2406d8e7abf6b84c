"""The floor: the CPU time that the servers need for a job's bare work, spread evenly over the cores."""

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

from measure import Measurement, measure, server_cpu_seconds
from rig import CORES, Command, Job, Rig

# ClickHouse gathers smaller blocks up to about this size before it writes them, which is work that can be spared.
NATIVE_BLOCK_ROWS = 1_048_576


def exports(rig: Rig, job: Job) -> list[Command]:
    source = job.source
    if source.engine == "ch":
        return [rig.select(source, f"SELECT * FROM {source.name} FORMAT Native")]
    pages = int(rig.sql(source, f"SELECT relpages FROM pg_class WHERE oid = '{source.name}'::regclass"))
    starts = [pages * core // CORES for core in range(CORES + 1)]
    slices = [f"ctid >= '({start},0)' AND ctid < '({end},0)'" for start, end in pairwise(starts)]
    return [rig.psql(source, f"COPY (SELECT * FROM {source.name} WHERE {rows}) TO STDOUT BINARY") for rows in slices]


def ready_made_rows(rig: Rig, job: Job) -> Path:
    """A file of the rows in the target's binary form."""
    copy = job.copy_on(job.target.engine)
    file = rig.scratch / f"{copy.engine}-{copy.database}-{copy.table}"
    if not file.exists():
        blocks = f"max_threads = 1, max_block_size = {NATIVE_BLOCK_ROWS}, preferred_block_size_bytes = 0"
        native = rig.select(copy, f"SELECT * FROM {copy.name} SETTINGS {blocks} FORMAT Native")
        binary = rig.psql(copy, f"COPY {copy.name} TO STDOUT BINARY")
        measure(rig, native if copy.engine == "ch" else binary, stdout=file)
    return file


def floor(rig: Rig, job: Job) -> Measurement:
    target, rows, readers = job.target, ready_made_rows(rig, job), exports(rig, job)
    if target.engine == "ch":
        writer = rig.insert(target, "Native")
    else:
        key = rig.key(job.copy_on("pg"))
        writer = rig.psql(target, f"COPY {target.name} FROM STDIN BINARY; ALTER TABLE {target.name} ADD {key}")
    rig.reset(job, with_primary_key=False)

    before = server_cpu_seconds(rig)
    with ThreadPoolExecutor(len(readers)) as pool:
        list(pool.map(lambda reader: measure(rig, reader, stdout=Path(os.devnull)), readers))
    measure(rig, writer, stdin=rows)
    cpu_seconds = server_cpu_seconds(rig) - before
    return Measurement(cpu_seconds / CORES, cpu_seconds)
