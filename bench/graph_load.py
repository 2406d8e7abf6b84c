"""Loads and syncs a graph from ClickHouse, beside the queries of the loader that headrace replaces and beside FalkorDB's
own bulk loader."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import graph_baseline
import peers
from graph_source import EDGES_A_NODE, PARTS, TOTALS, Source
from measure import Measurement, MoverError, family_cpu_seconds, measure
from race import progress
from report import figure, print_table
from rig import Command, Rig
from testbed import FalkorDB
from testbed.process import run

ROUTE = "ch-graph"
HEADRACE, BASELINE, BULK_LOADER = "headrace", "baseline", "falkordb-bulk-loader"
CSV_HEADS = {
    "people": "id:ID,name:STRING,score:DOUBLE,updated_at:STRING",
    "follows": ":START_ID,:END_ID,weight:INT,updated_at:STRING",
}
LEGEND = f"""
The {BASELINE} is the time of the servers alone for the queries of the ClickHouse-to-FalkorDB loader: MERGE, with
{graph_baseline.BATCH:,} rows as literals. Its first load runs once. The time of {BULK_LOADER} leaves out the
export of its CSV files, and the building of the index, for which it does not wait."""

Runs = dict[str, list[Measurement]]


def install() -> None:
    run([Path(__file__).parent.parent / "tools/setup", "graph-server"])
    peers.install(BULK_LOADER)


def mapping(table: str, properties: list[str], **rest: object) -> dict[str, object]:
    increments = {"mode": "incremental", "delta": {"updated_at_column": "updated_at"}}
    columns = {name: {"column": name} for name in [*properties, "updated_at"]}
    return {"name": table, "source": {"table": table}, **increments, "properties": columns, **rest}


def mappings() -> list[dict[str, object]]:
    ends = {
        end: {"node_mapping": "people", "match_on": [{"column": f"{end}_id", "property": "id"}]}
        for end in ("from", "to")
    }
    return [
        mapping("people", ["name", "score"], type="node", labels=["Person"], key={"column": "id", "property": "id"}),
        mapping("follows", ["weight"], type="edge", relationship="FOLLOWS", **ends),
    ]


@dataclass
class Course:
    """Each mover loads a graph that has its name."""

    source: Source
    server: FalkorDB
    program: Path

    @property
    def state(self) -> Path:
        return self.source.rig.scratch / "graph-state.json"

    def command(self) -> Command:
        rig, config = self.source.rig, self.state.with_name("graph.json")
        settings = {
            "clickhouse": {"url": rig.clickhouse.http_url(self.source.place.database)},
            "falkordb": {"endpoint": self.server.url(), "graph": HEADRACE},
            "state": {"backend": "file", "file_path": str(self.state)},
            "mappings": mappings(),
        }
        config.write_text(json.dumps(settings))
        return [str(self.program), "graph", "--config", str(config), "--metrics", "off"]

    def headrace(self) -> Measurement:
        return measure(self.source.rig, [*self.command(), "--quiet"])

    def baseline(self) -> Measurement:
        return graph_baseline.load(self.source, self.server, BASELINE)

    def bulk_loader(self) -> Measurement:
        rig = self.source.rig
        for table, head in CSV_HEADS.items():
            (rig.scratch / f"{table}.csv").write_text(
                f"{head}\n{self.source.sql(f'SELECT * FROM {table} FORMAT CSV')}\n"
            )
        return peers.run_program(
            rig,
            *(peers.home(BULK_LOADER) / "bin/falkordb-bulk-insert", BULK_LOADER),
            *("--server-url", self.server.url().replace("falkor", "redis", 1), "--index", "Person:id"),
            *("--enforce-schema", "--id-type", "INTEGER"),
            *("--nodes-with-label", "Person", rig.scratch / "people.csv"),
            *("--relations-with-type", "FOLLOWS", rig.scratch / "follows.csv"),
        )

    def forget(self, mover: str) -> None:
        if mover in self.server.command("GRAPH.LIST"):
            self.server.command("GRAPH.DELETE", mover)
        if mover == HEADRACE:
            self.state.unlink(missing_ok=True)

    def time(self, mover: str, label: str) -> Measurement:
        moves: dict[str, Callable[[], Measurement]] = {
            HEADRACE: self.headrace,
            BASELINE: self.baseline,
            BULK_LOADER: self.bulk_loader,
        }
        before = family_cpu_seconds(self.server.pid)
        measurement = replace(moves[mover](), server_cpu_seconds=family_cpu_seconds(self.server.pid) - before)
        progress(f"{ROUTE}, {label}: {mover} {measurement.wall_seconds:.2f} s")
        return measurement


def prove_that_the_check_can_fail(course: Course) -> None:
    for change in ("MATCH (x:Person) WITH x LIMIT 1 SET x.score", "MATCH ()-[x]->() WITH x LIMIT 1 SET x.weight"):
        course.forget(HEADRACE)
        course.time(HEADRACE, "warm-up")
        course.server.query(HEADRACE, f"{change} = -1")
        if course.source.is_in(course.server, HEADRACE):
            raise MoverError(f"{ROUTE}: the check missed a changed value")


def take_turns(movers: list[str], number: int) -> list[str]:
    return movers[:: -1 if number % 2 else 1]


def first_loads(course: Course, rounds: int) -> Runs:
    runs: Runs = {HEADRACE: [], BULK_LOADER: [], BASELINE: []}
    for number in range(rounds):
        for mover in take_turns([HEADRACE, BULK_LOADER, *([] if number else [BASELINE])], number):
            course.forget(mover)
            runs[mover].append(course.time(mover, f"first load {number + 1}"))
            course.source.check(course.server, mover)
    course.forget(BULK_LOADER)
    return runs


def increments(course: Course, rounds: int) -> Runs:
    runs: Runs = {HEADRACE: [], BASELINE: []}
    for number in range(rounds):
        course.source.grow()
        for mover in take_turns(list(runs), number):
            runs[mover].append(course.time(mover, f"increment {number + 1}"))
            course.source.check(course.server, mover)
    course.forget(BASELINE)
    return runs


def peak(runs: list[Measurement]) -> float | None:
    return max(filter(None, (each.peak_megabytes for each in runs)), default=None)


def print_runs(title: str, runs: Runs) -> None:
    def cells(own: list[Measurement]) -> list[str]:
        walls = [each.wall_seconds for each in own]
        cpu = [each.mover_cpu_seconds for each in own if each.mover_cpu_seconds is not None]
        return [
            figure(median(walls)),
            f"{figure(min(walls))} to {figure(max(walls))}",
            figure(median(walls) / median(each.wall_seconds for each in runs[HEADRACE])),
            figure(median(cpu) if cpu else None),
            figure(median(each.server_cpu_seconds for each in own)),
            figure(peak(own), 0),
        ]

    heads = ["Mover", "Wall", "Range", "Ratio", "Mover's CPU", "FalkorDB's CPU", "Peak MB", "Result"]
    print_table(title, heads, [[mover, *cells(own), "exact"] for mover, own in runs.items()])


def print_key_map(course: Course, small_runs: list[Measurement]) -> None:
    """Its own count of its bytes, and beside it what the whole process gains, buffers that fill up included."""
    small, large = course.source, Source(course.source.rig, 10 * course.source.nodes)
    large.create()
    course.forget(HEADRACE)
    log = small.rig.scratch / "graph.log"
    logged = ["sh", "-c", 'exec "$@" 2>"$0"', str(log), *replace(course, source=large).command(), "--verbose"]
    large_run = measure(small.rig, logged)
    large.check(course.server, HEADRACE, TOTALS)
    counted = re.search(rf"the key map has {large.nodes} keys in (\d+) bytes", log.read_text())
    if not counted:
        raise MoverError(f"{ROUTE}: --verbose did not report a key map of {large.nodes} keys")
    small_peak, large_peak = median(each.peak_megabytes or 0 for each in small_runs), large_run.peak_megabytes or 0
    gain = (large_peak - small_peak) * 1e6 / (large.nodes - small.nodes)
    figures = large_run.wall_seconds, int(counted[1]) / large.nodes, large_peak, small_peak, gain
    print_table(
        f"The key map: a first load of {large.nodes:,} nodes and {EDGES_A_NODE * large.nodes:,} edges",
        ["Wall", "Its bytes a node", "Peak MB", "Peak MB at a tenth", "Peak's bytes a further node", "Result"],
        [[*(figure(value, 1) for value in figures), "counts and sums agree"]],
    )


def race(rig: Rig, program: Path, nodes: int, rounds: int) -> None:
    source = Source(rig, nodes)
    source.create()
    with FalkorDB() as server:
        course = Course(source, server, program)
        prove_that_the_check_can_fail(course)
        first = first_loads(course, rounds)
        print_runs(f"ClickHouse to FalkorDB, a first load: {nodes:,} nodes and {EDGES_A_NODE * nodes:,} edges", first)
        print(LEGEND)
        touched = 2 * (nodes // PARTS)
        title = f"An increment: {touched:,} nodes and {EDGES_A_NODE * touched:,} edges, half new and half changed"
        print_runs(title, increments(course, rounds))
        print_key_map(course, first[HEADRACE])
