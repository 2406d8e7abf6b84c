"""mirror --cdc between PostgreSQL databases: the whole mirror, and then the log."""

import re

import pytest
from logs import OWN_SLOTS, logged_database
from support import headrace, start, wait_until

from testbed.postgres import installed_programs
from testbed.process import run

SHOP = """
CREATE SCHEMA shop; CREATE TYPE shop.mood AS ENUM ('glad');
CREATE TABLE shop.people (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name varchar(9) UNIQUE, mood shop.mood,
    loud text GENERATED ALWAYS AS (upper(name)) STORED);
CREATE TABLE orders (id serial, person int REFERENCES shop.people ON DELETE CASCADE, day int, PRIMARY KEY (id, day))
    PARTITION BY RANGE (day);
CREATE TABLE early PARTITION OF orders FOR VALUES FROM (0) TO (10);
CREATE TABLE late PARTITION OF orders FOR VALUES FROM (10) TO (20);
CREATE TABLE audit (what varchar(9)); ALTER TABLE audit REPLICA IDENTITY FULL;
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.audit VALUES (TG_OP); RETURN NULL; END';
CREATE TRIGGER noted AFTER INSERT OR UPDATE OR DELETE ON shop.people FOR EACH ROW EXECUTE FUNCTION note();
CREATE TRIGGER noted AFTER INSERT OR UPDATE OR DELETE ON orders FOR EACH ROW EXECUTE FUNCTION note();
CREATE VIEW buyers AS SELECT p.id FROM shop.people p JOIN orders ON person = p.id;
CREATE SEQUENCE tickets;
INSERT INTO shop.people (name) VALUES ('ann'), ('bob'); INSERT INTO orders (person, day) VALUES (1, 1), (2, 11)
"""
CHANGES = """
INSERT INTO shop.people (name) VALUES ('cy'); INSERT INTO orders (person, day) VALUES (3, 2); SELECT nextval('tickets');
UPDATE orders SET day = 12 WHERE person = 1; DELETE FROM shop.people WHERE name = 'bob';
UPDATE shop.people SET name = 'bob' WHERE id = 1; DELETE FROM audit WHERE ctid = (SELECT min(ctid) FROM audit)
"""


def dump(database):
    """Its lines in sorted order, without what headrace keeps for itself."""
    options = [
        "--exclude-schema=_headrace_mirror",
        "--exclude-table=*._headrace_state",
        "--no-owner",
        "--no-privileges",
    ]
    lines = run([installed_programs() / "pg_dump", *options, "--no-publications", database.url]).splitlines()
    return sorted(line for line in lines if "restrict " not in line)


def mirror(source, target, *options):
    """Returns whether the tables were made anew."""
    identity = "SELECT to_regclass('audit')::oid"
    before = target.sql(identity)
    headrace("mirror", source, target, *options)
    assert dump(target) == dump(source)
    return target.sql(identity) != before


@pytest.fixture
def shop(logged):
    logged.sql(SHOP)
    return logged


@pytest.mark.postgres_only
def test_the_log_keeps_a_whole_mirror_equal(shop, pg):
    assert mirror(shop, pg, "--cdc")
    assert pg.sql("SELECT count(*) FROM pg_publication") == "0"
    for statements in (CHANGES, "TRUNCATE audit; INSERT INTO audit VALUES ('x')", "SELECT 1"):
        shop.sql(statements)
        assert not mirror(shop, pg, "--cdc")
    assert mirror(shop, pg)


@pytest.mark.postgres_only
def test_a_new_definition_refreshes_it(shop, pg):
    mirror(shop, pg, "--cdc")
    for statements in (
        "ALTER TABLE shop.people ADD age int; UPDATE shop.people SET age = 3",
        "ALTER TABLE audit ALTER what TYPE varchar(20)",
        "CREATE TABLE shop.more (id int PRIMARY KEY); INSERT INTO shop.more VALUES (1)",
        "CREATE TABLE later PARTITION OF orders DEFAULT; INSERT INTO orders (day) VALUES (50)",
        "ALTER TYPE shop.mood ADD VALUE 'sad'",
        "DROP TABLE shop.more",
    ):
        shop.sql(statements)
        assert mirror(shop, pg, "--cdc"), statements
    shop.sql(CHANGES)
    assert not mirror(shop, pg, "--cdc")
    shop.sql(f"SELECT pg_drop_replication_slot(slot_name) FROM {OWN_SLOTS}; DELETE FROM orders WHERE day = 50")
    assert mirror(shop, pg, "--cdc")


@pytest.mark.parametrize("target", ["pg", "lite"])
@pytest.mark.parametrize("statement", ["TRUNCATE t", "DROP TABLE t"])
def test_a_source_that_may_be_another_empties_no_table(request, logged, target, statement):
    target = request.getfixturevalue(target)
    logged.sql("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO t VALUES (1)")
    headrace("mirror", logged, target, "--cdc")
    logged.sql(f"SELECT pg_drop_replication_slot(slot_name) FROM {OWN_SLOTS}; {statement}; INSERT INTO u VALUES (2)")
    for _ in range(2):
        assert "--allow-empty" in headrace("mirror", logged, target, "--cdc", status=4).stderr
        assert target.rows("SELECT * FROM t UNION ALL SELECT * FROM u") == [["1"]]
    headrace("mirror", logged, target, "--cdc", "--allow-empty")
    assert target.rows("SELECT * FROM u") == [["2"]]

    # While the log goes on, the source is the same, also where a table is read in full.
    logged.sql("TRUNCATE u; ALTER TABLE u ADD note text DEFAULT 'a'")
    headrace("mirror", logged, target, "--cdc")
    assert target.rows("SELECT note FROM u") == []


@pytest.mark.postgres_only
def test_it_goes_on_from_a_plain_mirror_and_applies_nothing_twice(shop, pg):
    mirror(shop, pg)
    mirror(shop, pg, "--cdc")
    shop.sql(CHANGES)
    mirror(shop, pg)
    assert mirror(shop, pg, "--cdc")


def test_it_follows_into_a_database_of_the_same_server(shop, logging_postgres):
    with (
        logged_database(logging_postgres(None)) as target,
        start("mirror", shop, target, "--cdc", "--follow") as process,
    ):
        try:
            wait_until(lambda: target.sql("SELECT to_regclass('buyers')"))
            shop.sql(f"{CHANGES}; ALTER TABLE shop.people ADD age int")
            shop.sql("UPDATE shop.people SET age = 3")
            wait_until(lambda: process.poll() is not None or dump(target) == dump(shop), pause=0.3)
            assert process.poll() is None, process.stderr.read()
        finally:
            process.kill()


@pytest.mark.postgres_only
def test_a_plan_changes_nothing(shop, pg):
    empty = dump(pg)
    assert "pg_dump" in headrace("plan", shop, pg, "--mirror", "--cdc").stdout
    assert dump(pg) == empty
    mirror(shop, pg, "--cdc")
    assert "pg_dump" not in headrace("plan", shop, pg, "--mirror", "--cdc").stdout


def test_a_rule_makes_it_go_by_tables(shop, pg):
    shop.sql("CREATE RULE quiet AS ON DELETE TO audit DO INSTEAD NOTHING")
    assert re.search("by tables.*rules of public.audit", headrace("mirror", shop, pg, "--cdc").stderr)


@pytest.mark.postgres_only
def test_large_objects_are_not_silently_left_behind(logged, pg):
    logged.sql("CREATE TABLE documents (id int PRIMARY KEY, body oid)")
    headrace("mirror", logged, pg, "--cdc")
    logged.sql("INSERT INTO documents VALUES (1, lo_from_bytea(101, 'new'))")
    assert "--skip-large-objects" in headrace("mirror", logged, pg, "--cdc", status=2).stderr
    assert pg.sql("SELECT count(*) FROM documents") == "0"
    headrace("mirror", logged, pg)
    headrace("mirror", logged, pg, "--cdc", "--skip-large-objects")
    assert pg.sql("SELECT encode(lo_get(body), 'escape') FROM documents") == "new"
