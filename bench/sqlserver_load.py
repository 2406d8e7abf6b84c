"""The mover's CPU time for `orders` into SQL Server, beside the driver's bare bulk calls.

The server is HEADRACE_TEST_SQLSERVER, or else the tests' own TDS server, which is too slow for wall times to count.
"""

import contextlib
import csv
import os
import struct
from collections.abc import Callable, Iterator
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from statistics import median
from urllib.parse import parse_qsl, unquote, urlsplit

import peers
import report
from measure import measure
from movers import HEADRACE
from race import progress
from rig import Job, Rig
from testbed.process import run
from testbed.tds import TdsServer

ROUTE = "pg-sqlserver"
REAL_SERVER = os.environ.get("HEADRACE_TEST_SQLSERVER")
TABLE = "headrace_bench"
TYPES = ["--type=created_at=datetime2(6)", "--type=status=nvarchar(8)"]
BARE_LOOP = "a bare bcp_sendrow loop"
# struct order of bcp_peers.c
ORDER = struct.Struct("<qiBbB16shHHHHHI16s?dii")
NULL_SIZE = -1


def install() -> None:
    run([Path(__file__).parent.parent / "tools/setup", "dev"])
    peers.install(peers.OUR_PACKAGE)


@contextlib.contextmanager
def server_url(rig: Rig) -> Iterator[str]:
    if REAL_SERVER:
        yield REAL_SERVER
    else:
        with TdsServer(rig.scratch) as server:
            yield server.url


def driver_and_connection(url: str) -> list[str]:
    parts = urlsplit(url)
    keywords = {"Server": f"{parts.hostname},{parts.port or 1433}", "Database": parts.path[1:]}
    keywords |= {
        "UID": unquote(parts.username or ""),
        "PWD": unquote(parts.password or ""),
        **dict(parse_qsl(parts.query)),
    }
    return [keywords["Driver"], ";".join(f"{name}={{{value.replace('}', '}}')}}}" for name, value in keywords.items())]


def pack_rows(text: Path, packed: Path) -> None:
    with text.open() as lines, packed.open("wb") as output:
        for row in csv.DictReader(lines):
            cents = int(Decimal(row["amount"]) * 100).to_bytes(16, "little")
            moment = datetime.strptime(row["created_at"], "%Y-%m-%d %H:%M:%S.%f")
            status, score = row["status"].encode("utf-16-le"), row["score"]
            numbers = (int(row["id"]), int(row["customer_id"]), 12, 2, 1, cents)
            rest = (status, row["is_gift"] == "true", float(score or 0), len(status), 8 if score else NULL_SIZE)
            output.write(ORDER.pack(*numbers, *moment.timetuple()[:6], moment.microsecond * 1000, *rest))


def race(rig: Rig, program: Path, rows: int, rounds: int) -> None:
    source = Job("pg-ch", "orders", rows).source
    here, postgres = Path(__file__).parent, [rig.url(source), "--table", source.name]
    bare, text, packed, tabbed = (rig.scratch / name for name in ("bcp_peers", "orders.csv", "packed", "tabbed"))
    run(["cc", "-O2", here / "bcp_peers.c", "-lodbc", "-o", bare])
    moment = "to_char(created_at, 'YYYY-MM-DD HH24:MI:SS.US') AS created_at"
    query = f"SELECT id, customer_id, amount, {moment}, status, is_gift::text, score FROM {source.name}"
    measure(rig, rig.psql(source, f"COPY ({query}) TO STDOUT CSV HEADER"), stdout=text)
    pack_rows(text, packed)

    with server_url(rig) as url:
        peaks: dict[str, float] = {}

        def ours(command: str, *options: str) -> list[str]:
            return [str(program), command, postgres[0], url, *postgres[1:], "--into", TABLE, "--quiet", *options]

        def empty(*options: str) -> None:
            nothing = ["--query", f"TABLE {source.name} LIMIT 0", "--mode=replace", "--allow-empty", *TYPES]
            run([program, "copy", postgres[0], url, "--into", TABLE, *nothing, *options])

        def by_headrace(*options: str) -> float:
            measurement = measure(rig, ours("copy", "--jobs=2", *options))
            peaks[" ".join(options)] = measurement.peak_megabytes or 0
            return measurement.mover_cpu_seconds or 0

        def by_driver(form: str, path: Path) -> float:
            return float(run([bare, *driver_and_connection(url), form, path]))

        def by_text_file(library: str) -> float:
            python = peers.home(peers.OUR_PACKAGE) / "bin/python"
            return float(run([python, here / "bcp_frames.py", library, text, tabbed])) + by_driver("text", tabbed)

        movers: dict[str, Callable[[], float]] = {
            HEADRACE: by_headrace,
            BARE_LOOP: lambda: by_driver("rows", packed),
            "pandas, a text file and bcp_exec": lambda: by_text_file("pandas"),
            "polars, a text file and bcp_exec": lambda: by_text_file("polars"),
        }
        seconds: dict[str, list[float]] = {name: [] for name in movers}
        for number in range(rounds):
            for name, move in movers.items():
                progress(f"{ROUTE}, round {number + 1}: {name}")
                empty()
                seconds[name].append(move())
                if not number:
                    run(ours("diff", "--jobs=1"))
        empty()
        by_headrace(f"--where=id <= {rows // 10}")
        if REAL_SERVER:
            empty("--post-sql=DROP TABLE IF EXISTS {target}")

    whole, tenth = peaks.values()
    report.print_table(
        f"PostgreSQL to SQL Server: orders, {rows:,} rows; headrace's peak is {whole:.0f} MB, and {tenth:.0f} at a tenth",
        ["Mover", "Its CPU time for a row, in µs", "Ratio"],
        (
            [name, report.figure(median(times) / rows * 1e6), report.figure(median(times) / median(seconds[HEADRACE]))]
            for name, times in seconds.items()
        ),
    )
