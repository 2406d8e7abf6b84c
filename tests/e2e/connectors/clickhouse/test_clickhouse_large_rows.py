"""ClickHouse sizes its blocks by rows. Our memory must follow the largest row all the same."""

import math
import subprocess
import sys

import pytest
from relay import Cut, Relay
from support import HEADRACE, IS_SANITIZED, copy, refusal

from testbed.clickhouse import READ_ONLY_USER

MOST_MEGABYTES = math.inf if IS_SANITIZED else 100  # a sanitizer holds on to what is freed
# A child starts with the peak of its parent, so the parent must be small.
MEASURE = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)"""


def peak_megabytes(*arguments):
    command = [sys.executable, "-c", MEASURE, HEADRACE, "copy", *arguments, "--quiet"]
    return int(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def content(database, rows):
    return database.sql(f"SELECT count(), sum(cityHash64(formatRow('JSONCompactEachRow', *))) FROM {rows}")


@pytest.mark.parametrize(
    ("value", "rows", "user"),
    [
        ("repeat('x', 40000)", 8000, "loader"),
        ("if(number BETWEEN 100 AND 160, repeat(repeat('y', 999), 2000), toString(number))", 3000, READ_ONLY_USER),
        ("range(number, number + 10000)", 1000, READ_ONLY_USER),
        ("toLowCardinality(repeat(toString(number % 2), 50000))", 3000, "loader"),
    ],
    ids=["text", "a few huge", "arrays", "dictionary"],
)
def test_memory_follows_the_largest_row(ch, ch2, value, rows, user):
    query = f"SELECT number AS id, {value} AS v FROM numbers({rows})"
    # The check decodes the values, and reads them from a table too.
    job = "--query", query, "--into=t", "--verify"
    assert peak_megabytes(ch.server.url(ch.name, user), ch2.url, *job) < MOST_MEGABYTES
    summary = "SELECT count(), sum(cityHash64(id, v)) FROM"
    assert ch2.sql(f"{summary} t") == ch.sql(f"{summary} ({query})")


PADDING = "repeat('p', if(number % 7, 10, 30000)) AS padding"
VALUES = [
    "nullIf(number % 5, 0)",
    "toLowCardinality(nullIf(toString(number % 300), '7'))",
    "toLowCardinality(toFixedString(toString(number % 3), 2))",
    "arrayMap(i -> toLowCardinality(toString(number + i)), range(number % 3))",
    "arrayMap(i -> arrayMap(j -> nullIf(repeat('z', j * 100), ''), range(i)), range(number % 4))",
    "CAST(number % 2 AS Enum8('no' = 0, 'yes' = 1))",
    "map(toString(number), (number, [toDate(number)]))",
    "multiIf(number % 3 = 0, NULL, number % 3 = 1, number::Variant(String, UInt64), 'a'::Variant(String, UInt64))",
    "if(number % 2, number::Dynamic, [toString(number)]::Dynamic)",
    """concat('{"k', toString(number % 9), '": [1], "n": ', toString(number), '}')::JSON(max_dynamic_paths=4)""",
]


def test_each_layout_in_a_large_block(ch, ch2, tmp_path):
    columns = ", ".join(f"{value} AS c{place}" for place, value in enumerate(VALUES))
    query = f"SELECT {columns}, {PADDING} FROM numbers(3000)"
    copy(ch, ch2, "--query", query, "--into=t")
    assert content(ch2, "t") == content(ch, f"({query})")

    copy(ch, tmp_path / "large.jsonl", "--query", query)
    copy(ch, tmp_path / "small.jsonl", "--query", f"{query} SETTINGS max_block_size = 100")
    assert (tmp_path / "large.jsonl").read_bytes() == (tmp_path / "small.jsonl").read_bytes()


def test_a_row_past_the_limit_in_a_large_block(ch, ch2):
    query = "SELECT range(if(number = 2999, 300000, 1000)) AS v FROM numbers(3000)"
    assert "--max-row-bytes" in refusal(ch, ch2, "--query", query, "--into=t", "--max-row-bytes=1MiB")


def test_no_room_for_a_large_block(ch, ch2, tmp_path):
    job = "--query", f"SELECT {PADDING} FROM numbers(3000)", "--into=t"
    assert "TMPDIR" in refusal(ch, ch2, *job, status=1, env={"TMPDIR": str(tmp_path / "missing")})


def test_no_rows_in_a_message_about_the_reply(ch, ch2):
    def hide_header(traffic, piece):
        is_read = b"default_format=Native" in traffic.sent
        return piece.replace(b"X-ClickHouse-Query-Id", b"X-ClickHouse-Query-No") if is_read else piece

    def cut(traffic, piece):
        if b"default_format=Native" in traffic.sent and len(traffic.received) > 100_000:
            raise Cut
        return piece

    ch.sql("CREATE VIEW t AS SELECT 'Code: 1. DB::Exception: private' AS v FROM numbers(100000)")
    for damage, words in (hide_header, "not as ClickHouse does"), (cut, "broke"):
        with Relay(ch, on_reply=damage) as relay:
            message = refusal(relay, ch2, "--table=t", "--retries=0", status=1)
        assert words in message
        assert "private" not in message
