"""The queries that the ClickHouse-to-FalkorDB loader sends. They are made before the clock starts, so the baseline has
only the servers' time: no loader that sends them can be faster."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from graph_source import Source
from measure import Measurement, measure
from testbed import FalkorDB
from testbed.falkordb import PASSWORD
from testbed.process import HOST

BATCH = 1000
MERGE_NODES = "MERGE (n:Person { id: row.key }) SET n += row.props"
MERGE_EDGES = (
    "MATCH (src:Person) MATCH (tgt:Person) WHERE src.`id` = row.from.`id` AND tgt.`id` = row.to.`id` "
    "MERGE (src)-[r:FOLLOWS]->(tgt) SET r += row.props"
)


def literal(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"`{key}`: {literal(item)}" for key, item in value.items()) + "}"
    return json.dumps(value)


def batches(rows: list[str], merge: str) -> Iterator[str]:
    for start in range(0, len(rows), BATCH):
        yield f"UNWIND [{', '.join(rows[start : start + BATCH])}] AS row {merge}"


def queries(people: Path, follows: Path) -> Iterator[str]:
    yield "CREATE INDEX ON :Person(id)"
    rows = map(json.loads, people.read_text().splitlines())
    yield from batches([literal({"key": row["id"], "props": row}) for row in rows], MERGE_NODES)
    rows = map(json.loads, follows.read_text().splitlines())
    edges = ({"from": {"id": row.pop("from_id")}, "to": {"id": row.pop("to_id")}, "props": row} for row in rows)
    yield from batches(list(map(literal, edges)), MERGE_EDGES)


def load(source: Source, server: FalkorDB, graph: str) -> Measurement:
    """Sends the rows that the source gained last."""
    rig, fetch_seconds = source.rig, 0.0
    people, follows, script = (rig.scratch / name for name in ("people", "follows", "queries"))
    for file in (people, follows):
        form = "SETTINGS output_format_json_quote_64bit_integers = 0 FORMAT JSONEachRow"
        fetch = rig.select(source.place, f"SELECT * FROM {file.name} WHERE updated_at >= {source.day()} {form}")
        fetch_seconds += measure(rig, fetch, stdout=file).wall_seconds
    script.write_text("".join(f"GRAPH.QUERY {graph} {json.dumps(query)}\n" for query in queries(people, follows)))
    client = [str(server.programs / "redis-cli"), "-h", HOST, "-p", str(server.port)]
    sent = measure(rig, client, stdin=script, environment={"REDISCLI_AUTH": PASSWORD})
    return replace(sent, wall_seconds=sent.wall_seconds + fetch_seconds, mover_cpu_seconds=None, peak_megabytes=None)
