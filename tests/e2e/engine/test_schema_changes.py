"""A source's columns change between two loads."""

import pytest
from mirrors import dump
from postgres_support import as_role, snapshot, temporary_role
from support import copy, headrace, refusal

T = ("--table", "t")
REPLACE = (*T, "--mode", "replace")
NARROW = """CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL, name varchar(3) NOT NULL, price numeric(5,2) NOT NULL);
            INSERT INTO t VALUES (1, 1, 'one', 1.25)"""
GROW = """ALTER TABLE t ALTER n TYPE bigint, ALTER name TYPE varchar(30), ALTER name DROP NOT NULL,
                        ALTER price TYPE numeric(45,20);
          INSERT INTO t VALUES (2, 5000000000, 'a much longer name', 1234567.125), (3, 3, NULL, 3)"""
GROWN = [["1", "1", "one"], ["2", "5000000000", "a much longer name"], ["3", "3", r"\N"]]
SELECT = "SELECT id, n, name FROM t ORDER BY id"


def types(database):
    return database.sql("""SELECT string_agg(format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
                           FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum > 0 AND NOT attisdropped""")


def advice(message):
    return message.partition("run: ")[2]


@pytest.mark.parametrize(
    ("fixture", "options"),
    [
        *((target, "--mode replace") for target in ("pg2", "ch", "lite", "bend", "mssql")),
        *((target, "--mode upsert --key id") for target in ("pg2", "ch", "lite")),
        *((target, "--mode append --where id>1") for target in ("pg2", "ch")),
        *((target, "--mode replace --direct") for target in ("pg2", "ch")),
        ("pg2", "--mode replace --in-place"),
        ("pg2", "--mode replace-where --scope id>0"),
    ],
)
def test_a_table_of_ours_is_widened(request, pg, fixture, options):
    target = request.getfixturevalue(fixture)
    pg.sql(NARROW.replace("(5,2)", "(5,2)" if fixture in ("pg2", "ch") else "(7,3)"))
    copy(pg, target, *T)
    pg.sql(GROW if fixture in ("pg2", "ch") else GROW.replace("(45,20)", "(14,3)"))
    if fixture == "mssql" and target.is_babelfish:
        assert "Babelfish cannot make a column allow NULL" in refusal(pg, target, *REPLACE)
        return
    (table,) = copy(pg, target, *T, *options.split())["tables"]
    assert {"name", "price"} <= {column["column"] for column in table["widened"]} or fixture == "bend"
    assert target.rows(SELECT) == GROWN
    assert target.sql("SELECT id FROM t WHERE price * 8 = 9876537") == "2"
    assert copy(pg, target, *REPLACE)["tables"][0]["widened"] == []


def test_a_column_of_sql_server_keeps_its_not_null(pg, mssql):
    pg.sql(NARROW)
    copy(pg, mssql, *T)
    pg.sql("""ALTER TABLE t ALTER n TYPE bigint, ALTER name TYPE varchar(30);
              INSERT INTO t VALUES (2, 5000000000, 'a much longer name', 1)""")
    copy(pg, mssql, *REPLACE)
    assert mssql.rows(SELECT) == GROWN[:2]
    assert mssql.values("SELECT name FROM sys.columns WHERE object_id = object_id('t') AND is_nullable = 1") == []


@pytest.mark.parametrize("fixture", ["pg2", "ch", "lite"])
def test_another_table_needs_add_columns(request, pg, fixture):
    target = request.getfixturevalue(fixture)
    pg.sql(NARROW)
    target.sql(
        {
            "pg2": """CREATE TABLE t (id int, n int, name varchar(3) COLLATE "C" NOT NULL, price numeric)""",
            "ch": """CREATE TABLE t (id Int32, n Int32, name LowCardinality(String), price Decimal(60, 20))
                     ENGINE = MergeTree ORDER BY id""",
            "lite": "CREATE TABLE t (id INTEGER, n INTEGER,\nname text not null, price TEXT)",
        }[fixture]
    )
    copy(pg, target, *T)
    pg.sql(GROW)
    assert "widen it with --add-columns, or run: ALTER TABLE" in refusal(pg, target, *REPLACE)
    copy(pg, target, *REPLACE, "--add-columns")
    assert target.rows(SELECT) == GROWN
    if fixture == "pg2":
        assert target.sql("SELECT pg_collation_for(name) FROM t LIMIT 1") == '"C"'
    if fixture == "ch":
        assert target.sql("SELECT toTypeName(name) FROM t LIMIT 1") == "LowCardinality(Nullable(String))"


@pytest.mark.parametrize("fixture", ["pg2", "ch", "lite"])
@pytest.mark.parametrize(
    "change", ["ALTER n TYPE text", "ALTER n TYPE float8", "DROP n", "ADD more int"], ids=lambda text: text
)
def test_any_other_change_is_refused_with_its_statement(request, pg, fixture, change):
    target = request.getfixturevalue(fixture)
    pg.sql(NARROW)
    copy(pg, target, *T)
    pg.sql(f"ALTER TABLE t {change}")
    status = 2 if "ADD" in change else 3
    message = refusal(pg, target, *REPLACE, status=status)
    assert refusal(pg, target, *REPLACE, status=status) == message
    target.sql(advice(message))
    copy(pg, target, *REPLACE, "--verify")


@pytest.mark.postgres_only
def test_a_target_that_was_always_different_stays(pg, pg2):
    pg.sql("CREATE TABLE t (id bigint, name text, day text, n int); INSERT INTO t VALUES (1, 'a', '2024-01-01', 1)")
    pg2.sql("CREATE TABLE t (id smallint NOT NULL, name varchar(3), day date, n text)")
    copy(pg, pg2, *T)
    pg.sql("ALTER TABLE t ALTER id TYPE numeric, ALTER n TYPE bigint")
    copy(pg, pg2, *REPLACE, "--add-columns")
    assert types(pg2) == "smallint, character varying(3), date, text"
    pg.sql("UPDATE t SET name = 'too long'")
    assert "too long" in refusal(pg, pg2, *REPLACE, "--add-columns")


@pytest.mark.postgres_only
def test_a_change_can_be_declined(pg, pg2):
    pg.sql(NARROW)
    copy(pg, pg2, *T)
    pg.sql("ALTER TABLE t ALTER n TYPE bigint, ALTER id TYPE text, DROP price")
    pg2.sql("ALTER TABLE t ALTER price DROP NOT NULL")
    copy(pg, pg2, *REPLACE, "--type", "n=integer", "--type", "id=integer", "--columns", "id,n,name")
    copy(pg, pg2, *REPLACE)
    assert types(pg2) == "integer, integer, character varying(3), numeric(5,2)"


def test_a_plan_and_a_failed_run_widen_nothing(pg, pg2):
    pg.sql(NARROW)
    copy(pg, pg2, *T)
    before = types(pg2)
    pg.sql(GROW)
    plan = headrace("plan", pg, pg2, *REPLACE, "--in-place").stdout
    assert "(widened from integer)" in plan
    assert 'ALTER COLUMN "n" TYPE bigint' in plan
    refusal(pg, pg2, *REPLACE, "--in-place", "--post-sql", "SELECT 1 / 0")
    assert types(pg2) == before
    copy(pg, pg2, *REPLACE)
    assert types(pg2) == types(pg)


@pytest.mark.postgres_only
def test_an_older_snapshot_never_sees_the_rewritten_table_empty(pg, pg2):
    pg.sql(NARROW)
    copy(pg, pg2, *T)
    pg.sql(GROW)
    with snapshot(pg2.url) as ask:
        message = refusal(pg, pg2, *T, "--mode", "upsert", status=1)
        assert ask("SELECT count(*) FROM t") == "1"
    pg2.sql(advice(message))
    copy(pg, pg2, *T, "--mode", "upsert")
    assert pg2.rows(SELECT) == GROWN


@pytest.mark.parametrize("mode", ["replace", "upsert"])
@pytest.mark.parametrize("fixture", ["pg2", "ch"])
def test_an_enum_gains_labels_in_their_order(request, pg, fixture, mode):
    target = request.getfixturevalue(fixture)
    create = "CREATE TYPE mood AS ENUM ('sad', 'glad')"
    pg.sql(
        f"{create}; CREATE TABLE t (id int PRIMARY KEY, m mood, all_m mood[]); INSERT INTO t VALUES (1, 'glad', '{{sad}}')"
    )
    if fixture == "pg2":
        target.sql(create)
    copy(pg, target, *T)
    pg.sql("ALTER TYPE mood ADD VALUE 'so''so' BEFORE 'glad'")
    pg.sql("ALTER TYPE mood ADD VALUE 'wild'")
    pg.sql("INSERT INTO t VALUES (2, 'wild', '{wild}'), (3, 'so''so', '{}'), (4, 'sad', '{}')")
    copy(pg, target, *T, "--mode", mode, "--key", "id")
    assert target.sql("SELECT id FROM t ORDER BY m").split() == ["4", "3", "1", "2"]
    assert target.sql("SELECT all_m[1] FROM t WHERE id = 2") == "wild"


@pytest.mark.postgres_only
def test_the_key_of_clickhouse_widens_in_a_replace(pg, ch):
    pg.sql(NARROW)
    copy(pg, ch, *T)
    ch.sql("ALTER TABLE t COMMENT COLUMN id 'kept'")
    pg.sql("ALTER TABLE t ALTER id TYPE bigint; UPDATE t SET id = 5000000000")
    assert "load all rows once with --mode replace" in refusal(pg, ch, *T, "--mode", "append")
    copy(pg, ch, *REPLACE)
    assert ch.sql("SELECT id FROM t") == "5000000000"
    assert ch.rows("DESCRIBE t")[0][:5] == ["id", "Int64", "", "", "kept"]


@pytest.mark.parametrize("fixture", ["pg2", "ch"])
def test_an_increment_goes_on_over_a_widened_column(request, pg, fixture):
    target = request.getfixturevalue(fixture)
    increment = (*T, "--mode", "append", "--cursor", "n")
    pg.sql(NARROW)
    copy(pg, target, *increment)
    pg.sql(GROW)
    copy(pg, target, *increment)
    assert target.rows(SELECT) == GROWN


@pytest.mark.postgres_only
def test_no_load_fails_for_the_record(pg, pg2):
    pg.sql(NARROW)
    pg2.sql("""CREATE FUNCTION no() RETURNS event_trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'no comments'; END$$;
               CREATE EVENT TRIGGER no ON ddl_command_start WHEN TAG IN ('COMMENT') EXECUTE FUNCTION no()""")
    copy(pg, pg2, *T)
    pg.sql(GROW)
    refusal(pg, pg2, *REPLACE)
    assert pg2.rows(SELECT) == GROWN[:1]


@pytest.mark.postgres_only
@pytest.mark.parametrize("others", [0, 100])
def test_the_record_adds_no_object_and_goes_with_its_table(pg, pg2, others):
    more = "".join(f"CREATE TABLE t{number} (id int);" for number in range(others))
    pg.sql(f"CREATE SCHEMA s; SET search_path = s; {more} {NARROW}")
    everything = ("--table", "s.*", "--into", "*.*", "--mode", "replace")
    copy(pg, pg2, *everything)
    assert not [line for line in dump(pg2) if "headrace" in line or "COMMENT" in line]
    one = ("--table", "s.t", *everything[2:])
    copy(pg, pg2, *one)
    pg.sql(f"SET search_path = s; {GROW}")
    assert copy(pg, pg2, *one)["rows_written"] == 3

    # A table of the user's under that name is not ours to widen.
    pg2.sql("ALTER TABLE s.t RENAME TO old; CREATE TABLE s.t (LIKE s.old); DROP TABLE s.old")
    copy(pg, pg2, *one)
    pg.sql("ALTER TABLE s.t ALTER name TYPE varchar(40)")
    assert "--add-columns" in refusal(pg, pg2, *one)


@pytest.mark.postgres_only
def test_a_user_who_does_not_own_the_table_notices_a_change(pg, pg2, postgres_url):
    pg.sql(NARROW)
    with temporary_role(postgres_url, pg2) as role:
        pg2.sql(f"{NARROW}; GRANT ALL ON t TO {role}; GRANT CREATE ON SCHEMA public TO {role}")
        loader = as_role(pg2, role)
        copy(pg, loader, *REPLACE)
        pg.sql("ALTER TABLE t DROP price")
        assert "is gone from the source" in refusal(pg, loader, *REPLACE)
