"""A mirror from PostgreSQL to PostgreSQL: what it carries, and how a refresh follows the source."""

from pathlib import Path

import pytest
from mirrors import assert_equal, dump, mirror, refused, schemas
from postgres_support import temporary_role
from support import headrace, postgres_database, report

import headrace as package
from testbed import Postgres
from testbed.postgres import installed_programs, old_programs

pytestmark = pytest.mark.postgres_only

EVERYTHING = Path(__file__).with_name("everything.sql").read_text()
CHANGES = """
    DROP EVENT TRIGGER no_schemas;
    ALTER TYPE mood ADD VALUE 'wild' BEFORE 'sad';
    ALTER TABLE people ADD nick text DEFAULT 'none', DROP born;
    INSERT INTO people (email, name) VALUES ('cy@x', 'Cy');
    DROP DOMAIN year;
    DROP INDEX people_name;
    DROP EXTENSION pg_trgm;
    DROP SCHEMA unused;
    DROP TABLE birds, no_columns;
    DROP PUBLICATION some_tables;
    ALTER TABLE empty RENAME TO renamed;
    ALTER TABLE notes DISABLE ROW LEVEL SECURITY;
    ALTER SERVER files VERSION '2';
    COMMENT ON COLLATION sales.plain IS 'New';
    CREATE SCHEMA more;
    CREATE TABLE more.things AS SELECT 1 AS one;
    CREATE OR REPLACE FUNCTION tools.factor() RETURNS integer IMMUTABLE LANGUAGE sql AS 'SELECT 3';
    UPDATE sales.orders SET amount = amount + 1;
    REFRESH MATERIALIZED VIEW sales.best;
    REFRESH MATERIALIZED VIEW names;
"""


def test_every_kind_of_object_arrives_and_a_refresh_follows_changes(pg, pg2):
    pg.sql(EVERYTHING)
    for change in "", "", CHANGES:
        pg.sql(change)
        assert mirror(pg, pg2)["warnings"] == []
        assert_equal(pg, pg2)
        for view in "sales.best", "names":
            assert sorted(pg2.rows(f"TABLE {view}")) == sorted(pg.rows(f"TABLE {view}"))
    assert schemas(pg2) == sorted([*schemas(pg), "_headrace_mirror"])
    assert pg2.sql("SELECT bool_and(convalidated) FROM pg_constraint WHERE conrelid = 'sales.orders'::regclass") == "t"
    assert pg2.sql("SELECT count(*) > 0 FROM pg_stats WHERE tablename = 'orders'") == "t"


@pytest.mark.parametrize(("old", "new"), [("12", "12"), ("13", "18"), ("18", "18")])
def test_other_versions(old, new, monkeypatch):
    monkeypatch.setenv("HEADRACE_PG_DUMP", str(old_programs(new) / "pg_dump"))
    with (
        Postgres({"fsync": "off"}, programs=old_programs(old)) as first,
        Postgres({"fsync": "off"}, programs=old_programs(new)) as second,
        postgres_database(first.url()) as source,
        postgres_database(second.url()) as target,
    ):
        source.sql(f"{EVERYTHING}; SELECT lo_from_bytea(7, 'large')")
        for _ in range(2):
            mirror(source, target)
        assert target.sql("SELECT encode(lo_get(7), 'escape')") == "large"
        if old == new:
            assert_equal(source, target, programs=old_programs(new))
        assert target.sql("SELECT sum(total) FROM sales.best") == source.sql("SELECT sum(amount) FROM sales.orders")


def test_a_materialized_view_never_gets_old_rows_through_a_function(pg, pg2):
    pg.sql(
        """CREATE TABLE t AS SELECT 1 AS n;
        CREATE FUNCTION bare() RETURNS bigint LANGUAGE sql AS 'SELECT sum(n) FROM t';
        CREATE FUNCTION atomic() RETURNS bigint BEGIN ATOMIC SELECT 0; SELECT sum(n) FROM t; END;
        CREATE MATERIALIZED VIEW plain AS SELECT bare(), atomic()"""
    )
    mirror(pg, pg2)
    pg.sql("INSERT INTO t VALUES (2)")
    mirror(pg, pg2)
    assert pg2.rows("TABLE plain") == [["3", "3"]]
    pg.sql(
        """INSERT INTO t VALUES (4);
        CREATE FUNCTION dynamic(OUT n bigint) LANGUAGE plpgsql
            AS $$ BEGIN EXECUTE 'SELECT sum(n) FROM pub' || 'lic.t' INTO n; END $$;
        CREATE MATERIALIZED VIEW hidden AS SELECT dynamic()"""
    )
    mirror(pg, pg2)
    assert pg2.rows("SELECT * FROM plain, hidden") == [["7", "7", "7"]]


def test_an_unchanged_type_keeps_its_oid(pg, pg2):
    pg.sql("CREATE TYPE size AS ENUM ('s'); COMMENT ON TYPE size IS 'Old'; CREATE TABLE t AS SELECT 's'::size")
    mirror(pg, pg2)
    before = pg2.sql("SELECT 'size'::regtype::oid")
    pg.sql("COMMENT ON TYPE size IS NULL")
    mirror(pg, pg2)
    assert pg2.sql("SELECT 'size'::regtype::oid") == before
    assert_equal(pg, pg2)


def test_owners_and_grants_come_only_on_request(postgres_url, pg, pg2):
    with temporary_role(postgres_url, pg, pg2) as role:
        pg.sql(
            f"""CREATE SCHEMA s AUTHORIZATION {role};
            CREATE TYPE s.size AS ENUM ('s');
            CREATE TABLE s.owned (id serial, size s.size);
            CREATE TABLE granted (a serial, b int);
            CREATE FUNCTION f() RETURNS int RETURN 1;
            ALTER TABLE s.owned OWNER TO {role};
            ALTER TYPE s.size OWNER TO {role};
            GRANT SELECT (a), INSERT ON granted TO {role} WITH GRANT OPTION;
            GRANT USAGE ON granted_a_seq TO {role};
            REVOKE ALL ON FUNCTION f FROM PUBLIC;
            ALTER DEFAULT PRIVILEGES GRANT DELETE ON TABLES TO {role}"""
        )
        mirror(pg, pg2)
        assert (
            pg2.sql(f"SELECT count(*) FROM pg_class WHERE relowner = '{role}'::regrole OR relacl::text ~ '{role}'")
            == "0"
        )
        for change in "", f"REVOKE INSERT ON granted FROM {role}":
            pg.sql(change)
            mirror(pg, pg2, "--owners", "--grants")
            assert_equal(pg, pg2, with_rights=True)


def test_the_owner_of_a_database_needs_no_more_rights(postgres_url, pg, pg2):
    with temporary_role(postgres_url, pg, pg2) as role:
        pg.sql(
            f"""CREATE EXTENSION hstore; CREATE TYPE size AS ENUM ('s');
            CREATE TABLE t (id serial PRIMARY KEY, size size, tags hstore); INSERT INTO t DEFAULT VALUES;
            CREATE VIEW v AS TABLE t;
            GRANT SELECT ON t, t_id_seq TO {role};
            CREATE TABLE secret (id int PRIMARY KEY); ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES secret NOT VALID"""
        )
        name = pg2.sql("SELECT current_database()")
        pg2.sql(f"CREATE EXTENSION hstore; ALTER DATABASE {name} OWNER TO {role}")
        try:
            urls = [database.url.replace("postgres:pg-secret", f"{role}:role-secret") for database in (pg, pg2)]
            for _ in range(2):
                mirror(*urls, "--exclude", "secret")
        finally:
            pg2.sql(f"ALTER DATABASE {name} OWNER TO postgres")
        assert pg2.sql("SELECT id FROM v") == "1"


def test_an_excluded_table_takes_along_what_needs_it(pg, pg2):
    pg.sql(
        """CREATE TABLE people (id serial PRIMARY KEY); INSERT INTO people DEFAULT VALUES;
        CREATE TABLE orders (person int REFERENCES people); INSERT INTO orders VALUES (1);
        CREATE TABLE secret_orders () INHERITS (orders); INSERT INTO secret_orders VALUES (7);
        CREATE VIEW v AS TABLE people; CREATE VIEW w AS TABLE v; COMMENT ON VIEW w IS 'Gone too'"""
    )
    mirror(pg, pg2)
    log = headrace("mirror", pg, pg2, "--exclude", "people", "--exclude", "secret*").stderr
    assert "leaving out the view public.w, which needs the view public.v" in log
    assert "leaving out the table constraint orders_person_fkey on public.orders" in log
    assert pg2.rows("SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace") == [["orders"]]
    assert pg2.sql("TABLE orders") == "1"
    assert "needs the table public.orders, which is left out" in refused(pg, pg2, "--exclude", "orders")


def test_a_run_that_fails_does_not_say_that_it_leaves_something_out(pg, pg2):
    pg.sql("CREATE TABLE a (x int NOT NULL); CREATE TABLE b (y int); CREATE VIEW v AS TABLE a")
    assert "leaving out" not in headrace("mirror", pg, pg2, "--mask", "x=null", status=2).stderr
    assert "leaving out the view" in headrace("mirror", pg, pg2, "--mask", "x=null", "--keep-going", status=6).stderr


def test_each_table_can_have_options_of_its_own(pg, pg2, tmp_path):
    pg.sql(
        """CREATE TABLE people (id int PRIMARY KEY, name text, note text DEFAULT 'none');
        INSERT INTO people VALUES (1, 'Ann', 'x'), (2, 'Bob', 'y');
        CREATE MATERIALIZED VIEW names AS SELECT name FROM people;
        CREATE TABLE other AS SELECT 5 AS n"""
    )
    job = tmp_path / "job.yaml"
    job.write_text(
        f"""tables:
          - source: {pg.url}
            target: {pg2.url}
            mirror: true
            tables:
              - table: '*.*'
                verify: true
              - {{table: people, where: id = 1, columns: 'id,name', transform: 'name=substr(0, 1)'}}"""
    )
    headrace("run", job)
    assert pg2.rows("SELECT * FROM people, names, other") == [["1", "A", "none", "A", "5"]]


def test_masked_values_reach_no_table_index_or_view(pg, pg2):
    pg.sql(
        """CREATE TABLE people (email text PRIMARY KEY, shouted text GENERATED ALWAYS AS (upper(email)) STORED);
        CREATE TABLE orders (email text REFERENCES people) PARTITION BY HASH (email);
        CREATE TABLE all_orders PARTITION OF orders FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        INSERT INTO people VALUES ('ann@real'); INSERT INTO orders VALUES ('ann@real');
        CREATE MATERIALIZED VIEW joined AS SELECT shouted FROM people JOIN orders USING (email)"""
    )
    key = {"HEADRACE_MASK_KEY": "k" * 32}
    mirror(pg, pg2, "--mask", "email=hash", env=key)
    assert "@real" not in str(dump(pg2)).lower()
    assert pg2.sql("SELECT length(shouted) FROM joined") == "32"
    # The target would compute the real value again.
    assert "shouted" in refused(pg, pg2, "--mask", "shouted=hash", env=key)


def test_python_has_it_too(pg, pg2):
    pg.sql("CREATE TABLE t AS SELECT 1 AS n; CREATE VIEW v AS TABLE t")
    assert package.mirror(pg.url, pg2.url, grants=True).rows_written == 1
    assert pg2.sql("TABLE v") == "1"


def test_a_plan_changes_nothing(pg, pg2):
    pg.sql("CREATE EXTENSION hstore; CREATE SCHEMA s; CREATE TABLE s.t (tags hstore)")
    assert [table["target"] for table in report("plan", pg, pg2, "--mirror")["tables"]] == ["s.t"]
    assert schemas(pg2) == ["public"]
    assert pg2.sql("SELECT count(*) FROM pg_extension") == "1"


def test_what_cannot_be_carried_is_refused(pg, pg2):
    assert "has no tables" in refused(pg, pg2)
    pg.sql("CREATE SCHEMA s; CREATE TABLE s.t (r regclass)")
    assert "same database" in refused(pg, pg)
    assert "does not take --run-id" in refused(pg, pg2, "--run-id", "a")
    mirror(pg, pg2)
    pg.sql("INSERT INTO s.t VALUES ('s.t')")
    assert 'column "r" of s.t names an object of the mirror' in refused(pg, pg2, status=3)


def test_pg_dump_must_be_there_and_new_enough(pg, pg2, tmp_path):
    pg.sql("CREATE TABLE t (n int)")
    missing = refused(pg, pg2, env={"HEADRACE_PG_DUMP": str(tmp_path / "none")})
    assert "No such file" in missing
    assert "install the client programs of PostgreSQL" in missing
    old = refused(pg, pg2, env={"HEADRACE_PG_DUMP": str(old_programs("12") / "pg_dump")})
    assert "is of version 12." in old
    assert "too old for the source" in old


def test_pg_dump_gets_the_snapshot_and_no_password_among_its_words(pg, pg2, tmp_path):
    pg.sql("CREATE TABLE t (n int)")
    wrapper = tmp_path / "pg_dump"
    programs = installed_programs()
    wrapper.write_text(
        f"""#!/bin/sh
        echo "$@" >{tmp_path}/words
        {programs}/psql -Xq '{pg.url}' -c 'CREATE TABLE too_late (n int); INSERT INTO t VALUES (1)'
        exec {programs}/pg_dump "$@"
        """
    )
    wrapper.chmod(0o755)
    mirror(f"{pg.url}&sslpassword=key-secret", pg2, env={"HEADRACE_PG_DUMP": str(wrapper)})
    assert "secret" not in (tmp_path / "words").read_text()
    assert pg2.rows("SELECT to_regclass('too_late'), count(*) FROM t") == [["\\N", "0"]]
