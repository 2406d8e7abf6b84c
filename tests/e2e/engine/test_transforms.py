"""The generator, shards, transforms and rate limits, from the command line and from our own job files."""

import hashlib
import json
import signal

import pytest
from support import copy, finish, headrace, refusal, start, wait_until

ONES = ["--generate", "n=constant(int, 1)"]


def test_the_generator_fills_a_new_table_with_its_types(pg):
    columns = [
        "a=constant(text, 'it''s, (x)')",
        '"b c"=random(numeric(3,1), -0.1, 0.1)',
        "d=random(date, 2024-02-28, 2024-03-01)",
    ]
    result = copy("generate:", pg, "--rows", 1001, "--jobs", 3, *(f"--generate={column}" for column in columns))
    assert (result["rows_written"], result["jobs"]) == (1001, 3)
    query = 'SELECT count(*), min(a), array_agg(DISTINCT "b c"), count(DISTINCT d), pg_typeof(min(d)) FROM generated'
    assert pg.rows(query) == [["1001", "it's, (x)", "{-0.1,0.0,0.1}", "3", "date"]]


def test_rows_are_printed_or_discarded(pg):
    query = ["--query", "SELECT 1, NULL, ARRAY[1], timestamp '2024-01-31 10:00:00.5' AS at", "--by-position"]
    assert headrace("copy", pg, "print:?delimiter=%7C", *query).stdout == "1|null|[1]|2024-01-31 10:00:00.5\n"
    assert copy(pg, "discard:", *query)["rows_read"] == 1


def test_a_job_file_masks_and_filters_and_the_counts_add_up(pg, ch, tmp_path):
    pg.sql("CREATE TABLE people AS SELECT n AS id, 'p' || n AS mail, n * 11 AS pin FROM generate_series(1, 10) n")
    (tmp_path / "job.yaml").write_text(f"""
tables:
  - source: {pg.url}
    target: {ch.url}
    table: people
    check: [total]
    rejects: {tmp_path}/rejects
    rows-per-second: 1000000
    transform:
      - id: drop_if(<, 9)
      - mail: digest(md5, lower)
      - pin: substr(3, 1)
      - pin: pad(left, 2, '0')
""")
    (table,) = json.loads(headrace("run", tmp_path / "job.yaml", "--json").stdout)["entries"][0]["tables"]
    assert (table["rows_read"], table["rows_written"], table["rows_rejected"]) == (10, 1, 1)
    assert table["transformed"] == {"passed": 9, "failed": 1, "filtered": 8}
    assert ch.rows("SELECT * FROM people") == [["10", hashlib.md5(b"p10").hexdigest(), "00"]]
    assert json.loads((tmp_path / "rejects").read_text())["row"] == {"id": 9, "mail": "p9", "pin": 99}


def test_a_digest_keeps_the_key_of_a_new_table_and_a_substring_does_not(pg):
    pg.sql("CREATE TABLE t (id text PRIMARY KEY); INSERT INTO t VALUES ('a1'), ('b1')")
    copy(pg, pg, "--table", "t", "--into", "digested", "--transform", "id=digest(md5, lower)")
    copy(pg, pg, "--table", "t", "--into", "cut", "--transform", "id=substr(1, 1)")
    keyed = "SELECT conrelid::regclass FROM pg_constraint WHERE contype = 'p' AND conrelid IN (%s, %s)"
    assert pg.rows(keyed % ("'digested'::regclass", "'cut'::regclass")) == [["digested"]]


def test_a_transform_gets_the_text_of_a_file_and_a_filtered_row_fails_no_cast(pg, tmp_path):
    (tmp_path / "in.csv").write_text("price,n,day\n1.5,1,31.01.24\n2.25,99999,x\n")
    pg.sql("CREATE TABLE t (price text, n smallint, day date)")
    steps = ["price=pad(right, 5, _)", "n=drop_if(>, 100)", "#2=parse(timestamp, dd.MM.yy)"]
    copy(tmp_path / "in.csv", pg, "--into", "t", *(f"--transform={step}" for step in steps))
    assert pg.rows("SELECT * FROM t") == [["1.5__", "1", "2024-01-31"]]


def test_a_key_that_a_transform_has_changed_is_no_longer_taken_to_be_unique(pg, ch):
    pg.sql("CREATE TABLE t (id text PRIMARY KEY, n int); INSERT INTO t VALUES ('a1', 1), ('a2', 2)")
    assert "key" in refusal(pg, ch, "--table", "t", "--mode", "upsert", "--key", "id", "--transform", "id=substr(0, 1)")
    assert ch.tables() == []


def test_a_row_hash_is_that_of_the_transformed_values(pg):
    copy(pg, pg, "--query", "SELECT 'abc' AS s", "--into", "a", "--meta", "row_hash", "--transform", "s=substr(0, 1)")
    copy(pg, pg, "--query", "SELECT 'a' AS s", "--into", "b", "--meta", "row_hash")
    assert pg.rows("SELECT * FROM a") == pg.rows("SELECT * FROM b")


def test_shards_of_two_databases_are_published_as_one_table(pg, pg2, ch):
    shards = [f"--shard=t=read('{each.url}', 'SELECT {n} AS n')" for n, each in enumerate([pg, pg2])]
    copy("shards:", ch, *shards)
    assert ch.rows("SELECT n FROM t ORDER BY n") == [["0"], ["1"]]


@pytest.mark.parametrize("limit", [["--rows-per-second", "1"], ["--bytes-per-second", "4B"]])
def test_a_rate_limit_holds_the_rows_back_and_yields_to_a_signal(pg, limit):
    process = start("copy", "generate:", pg, *ONES, "--rows", 1000, *limit)
    wait_until(pg.tables)
    copy("generate:", "discard:", *ONES, "--rows", 10, "--rows-per-second", 20)
    process.send_signal(signal.SIGTERM)
    finish(process, 143)
    assert pg.tables() == []


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (["--transform", "n"], 2, "is not of the form COLUMN=STEP(...)"),
        (["--transform", "n=substring(1, 2)"], 2, "is not one of substr"),
        (["--transform", "n=pad(left, 2)"], 2, "write pad(left|right, LENGTH, TEXT)"),
        (["--transform", "m=substr(0, 1)"], 2, 'there is no column "m"'),
        (["--transform", "n=substr(0, 1)", "--verify"], 2, "cannot compare"),
        (["--transform", "n=substr(2, 1)"], 3, 'column "n": substr: 1 ends before the start'),
        (["--generate", "s=constant(text, 😀)", "--transform", "s=substr(0, 1)"], 3, "middle of a character"),
        (["--transform", "n=parse(boolean)", "--log-rejects", "0", "--max-reject-share", "0.5"], 3, "1 of 1 rows"),
        (["--generate", "m=random(int, 2, 1)"], 2, "no range to draw from"),
        (["--generate", "m=random(uuid, 1, 2)"], 2, "random makes integers"),
        (["--generate", "m=constant(smallint, 99999)"], 2, '"99999" is not a value of smallint'),
        (["--rows-per-second", "0"], 2, "above zero"),
    ],
)
def test_what_cannot_be_done_is_named(options, status, words):
    assert words in refusal("generate:", "discard:", *ONES, "--rows", 1, *options, status=status)
