"""Times one transfer by a Python library, inside that library's own environment.

call_library.py PEER TIMINGS_FILE ARGUMENT...
"""

import atexit
import json
import logging
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from urllib.parse import urlsplit

Transfer = Callable[..., object]


def login(url: str) -> dict[str, object]:
    parts = urlsplit(url)
    address = {"host": parts.hostname, "port": parts.port, "dbname": parts.path[1:]}
    return {**address, "user": parts.username, "password": parts.password}


def import_apitap() -> Transfer:
    apitap = import_module("apitap")
    return lambda source, target, table, into: apitap.transfer(source, target, table=table, dest_table=into)


def import_quickhouse() -> Transfer:
    quickhouse = import_module("quickhouse")

    def transfer(source: str, target: str, table: str, into: str) -> None:
        to = urlsplit(target)
        address = f"http://{to.hostname}:{to.port}"
        writer = quickhouse.ClickHouse(address, database=to.path[1:], user=to.username, password=to.password)
        quickhouse.sync(quickhouse.Postgres(source), writer, source_table=table, dest_table=into, mode="full")

    return transfer


def import_dbhose() -> Transfer:
    pgpack, native = import_module("pgpack_dumper"), import_module("native_dumper")
    # Their own loggers would write files beside this script.
    logger = logging.getLogger("DBHose")

    def transfer(source: str, target: str, table: str, into: str) -> None:
        reader = pgpack.PGPackDumper(pgpack.PGConnector(**login(source)), logger=logger)
        writer = native.NativeDumper(native.CHConnector(**login(target)), logger=logger)
        writer.write_between(table_dest=into, table_src=table, dumper_src=reader)

    return transfer


def import_duckdb() -> Transfer:
    database = import_module("duckdb").connect(config={"autoinstall_known_extensions": False})

    def transfer(csv: str, parquet: str, types: str) -> None:
        database.execute("CREATE TABLE t AS FROM read_csv(?, header = true, columns = ?)", [csv, json.loads(types)])
        atexit.register(database.table("t").write_parquet, parquet)

    return transfer


IMPORTS = {"apitap": import_apitap, "quickhouse": import_quickhouse, "DBHose": import_dbhose, "DuckDB": import_duckdb}


def main() -> None:
    peer, timings_file, *arguments = sys.argv[1:]
    transfer = IMPORTS[peer]()
    wall_before, cpu_before = time.perf_counter(), time.process_time()
    transfer(*arguments)
    Path(timings_file).write_text(json.dumps([time.perf_counter() - wall_before, time.process_time() - cpu_before]))


if __name__ == "__main__":
    main()
