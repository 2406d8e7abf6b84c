"""A PostgreSQL target keeps working after a load: its sequences, its subscribers and the names of its constraints."""

import contextlib
from urllib.parse import urlsplit

import pytest
from postgres_support import HELD_OR_STAGED, as_role, brief, loading, paused_copy, temporary_role
from support import PostgresDatabase, copy, finish, postgres_database, refusal, report, wait_until

from testbed import Postgres
from testbed.postgres import old_programs

postgres_only = pytest.mark.postgres_only
ROWS = "INSERT INTO t VALUES (1, 'old'), (2, 'old');"
PLAIN = f"CREATE TABLE t (id int PRIMARY KEY, v text); {ROWS}"


@pytest.mark.parametrize("mode", ["replace", "replace --in-place", "upsert --key id"])
@pytest.mark.parametrize(
    ("schema", "value", "expected"),
    [
        ("CREATE TABLE t (id int DEFAULT nextval('s'))", "41", "42"),
        ("CREATE TABLE t (id int DEFAULT nextval('s') + 10)", "41", "42"),
        ("CREATE TABLE t (id text DEFAULT 'INV-' || lpad(nextval('s')::text, 5, '0'))", "'INV-00041'::text", "42"),
        ("CREATE DOMAIN d AS int DEFAULT nextval('s'); CREATE TABLE t (id d)", "41", "42"),
        (
            "CREATE TABLE o (id int); ALTER SEQUENCE s OWNED BY o.id; CREATE TABLE t (id int DEFAULT nextval('s'))",
            "41",
            "42",
        ),
        pytest.param("CREATE TABLE t (id int DEFAULT nextval('s'::text))", "41", "42", marks=postgres_only),
        ("CREATE TABLE t (id bigint DEFAULT (txid_current() << 10 | nextval('s') % 1024))", "41", "1"),
        ("ALTER SEQUENCE s MAXVALUE 40; CREATE TABLE t (id int DEFAULT nextval('s'))", "41", "1"),
        pytest.param(
            """CREATE TABLE p (id int GENERATED ALWAYS AS IDENTITY) PARTITION BY LIST (id); DROP SEQUENCE s;
               ALTER SEQUENCE p_id_seq RENAME TO s; CREATE TABLE t PARTITION OF p DEFAULT""",
            "41",
            "42",
            marks=postgres_only,
        ),
    ],
    ids=["shared", "offset", "text", "domain", "another's", "by name", "unrelated", "out of reach", "parent's"],
)
def test_every_sequence_that_feeds_a_column_moves_past_its_values(pg, schema, value, expected, mode):
    pg.sql(f"CREATE SEQUENCE s; {schema}")
    owner = "SELECT refobjid FROM pg_depend WHERE objid = 's'::regclass AND deptype = 'a'"
    before = pg.sql(owner)
    copy(pg, pg, "--query", f"SELECT {value} AS id", "--into", "t", "--mode", *mode.split())
    assert (pg.sql("SELECT nextval('s')"), pg.sql(owner)) == (expected, before)


NEXT_ID = "CREATE FUNCTION next_id() RETURNS bigint LANGUAGE {};"


def triggered(code, argument=""):
    return f"""CREATE TABLE t (id bigint, other bigint);
        CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {code}; RETURN NEW; END $$;
        CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW EXECUTE PROCEDURE f({argument})"""


@postgres_only
@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        (triggered("IF NEW.id IS NULL THEN NEW.id := nextval('s'); END IF"), "42"),
        (triggered("IF NEW.id = 0 THEN\n new.ID = NEXTVAL('public.S'); END IF"), "42"),
        (triggered("""NEW."id" := coalesce(NEW.id, nextval('"s"'::regclass))"""), "42"),
        (triggered("IF NEW.id = 0 THEN SELECT nextval('s') INTO NEW.id; END IF"), "42"),
        (triggered("IF NEW.id IS NULL THEN SELECT INTO NEW.id nextval('s'); END IF"), "42"),
        (triggered("IF NEW.id IS NULL THEN NEW.id := nextval(TG_ARGV[0]); END IF", "'s'"), "42"),
        (NEXT_ID.format("sql AS $$ SELECT nextval('s') $$") + triggered("NEW.id := coalesce(NEW.id, next_id())"), "42"),
        (NEXT_ID.format("sql RETURN nextval('s')") + "CREATE TABLE t (id bigint DEFAULT next_id())", "42"),
        (
            NEXT_ID.format("plpgsql AS $$ BEGIN RETURN nextval('s') + 1; END $$")
            + "CREATE DOMAIN d AS bigint DEFAULT public.next_id(); CREATE TABLE t (id d)",
            "42",
        ),
        (triggered("IF NEW.id IS NULL THEN NEW.other := nextval('s'); END IF"), "1"),
        (triggered("IF NEW.id IS NULL THEN NEW.id := txid_current() << 10 | nextval('s') % 1024; END IF"), "1"),
        (triggered("IF NEW.id IS NULL THEN NEW.id := nextval('no.such.thing.here'); END IF"), "1"),
    ],
    ids=lambda value: "moves" if value == "42" else "stays" if value == "1" else "code",
)
def test_a_sequence_in_a_trigger_or_a_function_moves_past_the_values(pg, schema, expected):
    pg.sql(f"CREATE SEQUENCE s; {schema}")
    copy(pg, pg, "--query", "SELECT 41 AS id", "--into", "t", "--mode", "append")
    assert (pg.sql("SELECT id FROM t"), pg.sql("SELECT nextval('s')")) == ("41", expected)


def test_a_sequence_of_another_user_is_asked_for_before_the_load(postgres_url, pg):
    with temporary_role(postgres_url, pg) as name:
        pg.sql(f"""CREATE SEQUENCE s; CREATE TABLE t (id int DEFAULT nextval('s'), v text);
                   GRANT CREATE ON SCHEMA public TO {name}; ALTER TABLE t OWNER TO {name}""")
        assert "GRANT SELECT ON public.s" in report("plan", *loading(as_role(pg, name), "7"), status=1)["error"]


@pytest.mark.parametrize("grant", ["USAGE", "SELECT"])
@postgres_only
def test_a_sequence_that_is_ahead_need_not_be_movable(postgres_url, pg, grant):
    with temporary_role(postgres_url, pg) as name:
        pg.sql(f"""CREATE SEQUENCE s; SELECT setval('s', 7); CREATE TABLE t (id int DEFAULT nextval('s'), v text);
                   GRANT CREATE ON SCHEMA public TO {name}; GRANT ALL ON t TO {name}; GRANT {grant} ON s TO {name}""")
        copy(*loading(as_role(pg, name), "7"))
        assert "GRANT SELECT, UPDATE ON public.s" in refusal(*loading(as_role(pg, name), "8", "--mode", "append"))
        assert (pg.sql(brief()), pg.sql("SELECT nextval('s')")) == ("7n", "8")


@pytest.mark.parametrize("mode", ["replace", "append", "upsert"])
@pytest.mark.parametrize("change", ["ALTER n TYPE numeric(10,1)", "ALTER n TYPE int"])
@postgres_only
def test_a_column_that_is_altered_during_the_load(pg, pg2, mode, change):
    pg.sql("CREATE TABLE t AS SELECT 1 AS id, 1.25 AS n")
    pg2.sql("CREATE TABLE t (id int PRIMARY KEY, n numeric(10,2)); INSERT INTO t VALUES (2, 2)")
    with paused_copy(pg, pg2, "--table", "t", "--mode", mode) as process:
        pg2.sql(f"ALTER TABLE t {change}")
    assert "changed during the load" in finish(process, 2).stderr
    assert pg2.sql("SELECT id FROM t") == "2"


def test_pre_sql_may_alter_a_column_if_that_changes_no_value(pg):
    pg.sql("CREATE TABLE t (n numeric(10,2))")
    job = (pg, pg, "--query", "SELECT 1.25 AS n", "--into", "t", "--mode", "replace", "--pre-sql")
    assert "1.25" in refusal(*job, "ALTER TABLE t ALTER n TYPE numeric(10,1)")
    copy(*job, "ALTER TABLE t ALTER n TYPE numeric(12,3)")
    assert pg.sql("TABLE t") == "1.250"


@postgres_only
def test_a_replace_does_not_wipe_a_column_that_was_added_during_the_load(pg, pg2):
    pg.sql(PLAIN)
    pg2.sql(PLAIN)
    with paused_copy(pg, pg2, "--table", "t", "--mode", "replace") as process:
        pg2.sql("ALTER TABLE t ADD n int; UPDATE t SET n = id")
    assert 'gained the column "n"' in finish(process, 2).stderr
    assert pg2.sql("SELECT sum(n) FROM t") == "3"


@pytest.mark.parametrize("more", ["", "CREATE VIEW seen AS SELECT * FROM t"], ids=["swap", "in place"])
@pytest.mark.parametrize("options", [(), ("--pre-sql", "SELECT 1")], ids=["", "pre-sql"])
@postgres_only
def test_with_no_mode_the_target_must_still_be_empty(pg, pg2, more, options):
    pg.sql(PLAIN)
    pg2.sql(f"CREATE TABLE t (id int, v text); {more}")
    with paused_copy(pg, pg2, "--table", "t", *options) as process:
        pg2.sql("INSERT INTO t VALUES (9, 'other')")
    assert "--mode" in finish(process, 2).stderr
    assert pg2.sql(brief()) == "9o"


@pytest.fixture(scope="module")
def logical():
    with Postgres({"fsync": "off", "wal_level": "logical"}) as server:
        yield server


@contextlib.contextmanager
def replication(logical, subscriber, schema, tables):
    name = urlsplit(subscriber.url).path[1:]
    with postgres_database(logical.url()) as publisher:
        publisher.sql(f"{schema} {ROWS} CREATE PUBLICATION p FOR {tables}")
        subscriber.sql(f"{schema} CREATE SUBSCRIPTION {name} CONNECTION '{publisher.url}' PUBLICATION p")
        try:
            wait_until(lambda: subscriber.sql("SELECT DISTINCT srsubstate FROM pg_subscription_rel") in ("r", "s"))
            yield publisher
        finally:
            subscriber.sql(f"DROP SUBSCRIPTION {name}")


def require_rows(subscriber, expected):
    wait_until(lambda: subscriber.sql(brief()) == expected)


@postgres_only
@pytest.mark.parametrize("tables", ["TABLE t", "ALL TABLES", "TABLES IN SCHEMA public"])
def test_subscribers_get_the_rows_of_every_mode(logical, pg, pg2, tables, tmp_path):
    with replication(logical, pg, "CREATE TABLE t (id int PRIMARY KEY, v text);", tables) as publisher:
        for ids, options, expected in [
            ("2, 3", "replace", "2n 3n"),
            ("4", "upsert --verify", "2n 3n 4n"),
            ("5", "append", "2n 3n 4n 5n"),
            ("6", "append --run-id monday", "2n 3n 4n 5n 6n"),
            ("6", "append --run-id monday", "2n 3n 4n 5n 6n"),
            ("7", "replace-where --scope id>3", "2n 3n 7n"),
            ("8", "replace-keys --key id --keep-stage", "2n 3n 7n 8n"),
            ("9", "custom --publish-sql INSERT/**/INTO/**/t(TABLE/**/{stage})", "2n 3n 7n 8n 9n"),
        ]:
            copy(*loading(publisher, ids, "--mode", *options.split()))
            require_rows(pg, expected)
        increment = loading(publisher, "10", "--mode", "upsert", "--cursor", "id", source=pg2)
        if tables != "TABLE t":
            assert "--state" in refusal(*increment, status=2)
            increment += ("--state", tmp_path / "state")
        copy(*increment)
        require_rows(pg, "2n 3n 7n 8n 9n 10n")


@postgres_only
@pytest.mark.parametrize(
    ("key", "tables"),
    [
        ("", "ALL TABLES"),
        ("PRIMARY KEY", "TABLE t WITH (publish = 'insert, truncate')"),
        ("PRIMARY KEY", "TABLE t WITH (publish = 'insert, delete')"),
    ],
    ids=["no key", "no delete", "no truncate"],
)
def test_a_replace_reaches_subscribers_by_whatever_the_publication_passes_on(logical, pg, key, tables):
    with replication(logical, pg, f"CREATE TABLE t (id int {key}, v text);", tables) as publisher:
        copy(*loading(publisher, "2, 3", "--mode", "replace"))
        require_rows(pg, "2n 3n")


@postgres_only
@HELD_OR_STAGED
def test_constraints_have_the_names_that_create_table_gives_on_18(way):
    names = "SELECT conname FROM pg_constraint WHERE connamespace = '{}'::regnamespace ORDER BY 1"
    long = "x" * 50
    with Postgres({"fsync": "off"}, programs=old_programs("18")) as server:
        pg = PostgresDatabase(server.url())
        pg.sql(f"""CREATE SCHEMA a; CREATE SCHEMA b;
                   CREATE TABLE a.t (id int PRIMARY KEY, "V v" text NOT NULL, n int);
                   CREATE TABLE a.{long} ({long}1 int NOT NULL, {long}2 int NOT NULL, {"я" * 20} int NOT NULL);
                   INSERT INTO a.t VALUES (1, ''); INSERT INTO a.{long} VALUES (1, 1, 1)""")
        for _ in range(2):
            copy(pg, pg, "--table", "a.*", "--into", "b.*", "--mode", "replace", *way)
            assert pg.sql(names.format("b")) == pg.sql(names.format("a"))
