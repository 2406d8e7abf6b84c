"""A mirror from PostgreSQL to PostgreSQL whose tables fail, or have options that pg_dump's definitions cannot serve."""

import json

import pytest
from mirrors import assert_equal, dump, mirror, refused
from support import headrace

pytestmark = pytest.mark.postgres_only

SHOP = """
    CREATE TYPE mood AS ENUM ('sad', 'glad');
    CREATE TABLE people (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, mood mood, whole float8, kept text,
                         twice int GENERATED ALWAYS AS (id * 2) STORED);
    CREATE TABLE orders (id int PRIMARY KEY, buyer int REFERENCES people) PARTITION BY RANGE (id);
    CREATE TABLE all_orders PARTITION OF orders DEFAULT;
    CREATE TABLE notes (id int PRIMARY KEY, note varchar(3));
    CREATE VIEW buyers AS SELECT mood FROM people JOIN orders ON buyer = people.id;
    CREATE SEQUENCE tickets;
    INSERT INTO people (mood, whole, kept) VALUES ('glad', 0.1::float8 + 0.2, ' "a", ');
    INSERT INTO orders VALUES (1, 1);
    INSERT INTO notes VALUES (1, 'one')
"""
SPOIL = "INSERT INTO people (mood) VALUES (NULL); INSERT INTO orders VALUES (2, 2); INSERT INTO notes VALUES (2, 'two')"


def run_job(tmp_path, source, target, tables, *options, status=0):
    entry = {"source": source.url, "target": target.url, "mirror": True, "tables": ["*.*", *tables]}
    (tmp_path / "job.yaml").write_text(json.dumps({"tables": [entry]}))
    result = headrace("run", tmp_path / "job.yaml", *options, status=status)
    return result.stdout + result.stderr


def test_a_table_that_fails_keeps_its_old_rows(pg, pg2, tmp_path):
    checked = [{"table": "people", "check": ["not_null=mood"]}]
    pg.sql(SHOP)
    mirror(pg, pg2)
    people = pg2.rows("TABLE people")
    pg.sql(f"ALTER TYPE mood ADD VALUE 'wild' BEFORE 'sad'; {SPOIL}")
    assert "public.orders: held back" in run_job(tmp_path, pg, pg2, checked, "--keep-going", status=6)
    assert (pg2.rows("TABLE people"), pg2.rows("TABLE orders"), pg2.sql("TABLE buyers")) == (
        people,
        [["1", "1"]],
        "glad",
    )
    assert pg2.sql("SELECT count(*) || ' ' || enum_first(NULL::mood) FROM notes") == "2 wild"

    before = dump(pg2)
    pg.sql("ALTER TABLE people DROP kept; CREATE TABLE more (id int)")
    assert "cannot keep the old rows of public.people" in run_job(tmp_path, pg, pg2, checked, "--keep-going", status=2)
    assert dump(pg2) == before
    mirror(pg, pg2, "--keep-going")
    assert_equal(pg, pg2)


def test_a_new_table_that_fails_is_left_out(pg, pg2, tmp_path):
    pg.sql(f"{SHOP}; {SPOIL}")
    run_job(tmp_path, pg, pg2, [{"table": "people", "check": ["not_null=mood"]}], "--keep-going", status=6)
    assert pg2.sql("SELECT string_agg(tablename, ' ') FROM pg_tables WHERE schemaname = 'public'") == "notes"


def test_a_cursor_makes_it_go_by_tables(pg, pg2, tmp_path):
    by_cursor = [{"table": "notes", "cursor": "id"}]
    pg.sql(SHOP)
    output = run_job(tmp_path, pg, pg2, by_cursor)
    assert all(words in output for words in ("goes by tables", "Not carried", "buyers", "tickets"))
    pg.sql("ALTER TABLE notes ALTER note TYPE varchar(9); INSERT INTO notes VALUES (2, 'longer')")
    assert "widened" in run_job(tmp_path, pg, pg2, by_cursor)
    assert pg2.rows("TABLE notes ORDER BY 1") == [["1", "one"], ["2", "longer"]]

    # One run without the cursor follows any change, and the increments can then go on.
    pg.sql("ALTER TABLE notes DROP note")
    assert 'column "note" is gone' in run_job(tmp_path, pg, pg2, by_cursor, status=3)
    assert "not_carried" in mirror(pg, pg2)
    pg.sql("INSERT INTO notes VALUES (3)")
    run_job(tmp_path, pg, pg2, by_cursor)
    assert pg2.rows("TABLE notes ORDER BY 1") == [["1"], ["2"], ["3"]]

    mirror(pg, pg2, "--take-over")
    mirror(pg, pg2)
    assert pg2.sql("TABLE buyers") == "glad"
    assert "has a mirror of the whole database" in run_job(tmp_path, pg, pg2, by_cursor, status=2)


def test_into_names_other_tables(pg, pg2):
    pg.sql(SHOP)
    pg2.sql("CREATE SCHEMA archive")
    assert "because of --into" in refused(pg, pg2, "--into", "archive.*", "--grants")
    for _ in range(2):
        mirror(pg, pg2, "--into", "archive.*")
        mirror(pg, pg2)
    assert pg2.sql("SELECT mood FROM archive.people JOIN archive.orders ON buyer = people.id") == "glad"
    assert pg2.sql("TABLE buyers") == "glad"


def test_no_table_is_dropped_unasked_or_unnamed(pg, pg2):
    pg.sql(SHOP)
    mirror(pg, pg2)
    assert "public.people" in refused(pg, pg2, "--table", "notes")
    assert pg2.sql("TABLE buyers") == "glad"
    pg.sql("DROP TABLE orders CASCADE")
    notes = "\n".join(mirror(pg, pg2, "--exclude", "people")["notes"])
    assert "now left out: public.people" in notes
    assert "has left the source: public." in notes


def test_a_masked_mirror_can_leave_out_all_tables_of_a_schema(pg, pg2):
    pg.sql("CREATE SCHEMA audit; CREATE TABLE audit.log (id serial); CREATE TABLE t AS SELECT 'a'::text AS name")
    mirror(pg, pg2, "--exclude", "audit.*", "--mask", "name=constant(b)")
    assert pg2.rows("SELECT name, to_regclass('audit.log') IS NULL FROM t") == [["b", "t"]]


def test_a_computed_column_is_masked_by_its_inputs(pg, pg2):
    pg.sql(
        "CREATE TABLE t (name text, loud_name text GENERATED ALWAYS AS (upper(name)) STORED); INSERT INTO t VALUES ('a')"
    )
    key = {"HEADRACE_MASK_KEY": "0123456789abcdef"}
    assert "that it is computed from" in refused(pg, pg2, "--mask", "*name=hash", env=key)
    mirror(pg, pg2, "--mask", "name=constant(b)")
    assert pg2.rows("TABLE t") == [["b", "B"]]
