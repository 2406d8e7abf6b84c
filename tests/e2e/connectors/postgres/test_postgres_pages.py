"""When a table is read by pages and when by SQL. test_postgres_pages_property.py compares the rows of the two."""

import random
import re

import pytest
from histories import OPAQUE_SCALARS, SCALARS, TYPES_SQL, Column
from postgres_support import as_role, digest, open_transaction, sessions_waiting, temporary_role
from relay import Relay
from support import ROOT, copy, finish, headrace, postgres_database, refusal, report, start, wait_until

from testbed import Postgres
from testbed.postgres import Standby, old_programs

pytestmark = pytest.mark.postgres_only

# A little over the 8 MB from which pages are chosen, in few rows.
LARGE = """
CREATE TABLE t (id int, v text) WITH (fillfactor = 10, autovacuum_enabled = off);
INSERT INTO t SELECT i, repeat('x', 300) || i FROM generate_series(1, 2400) AS i;
"""


@pytest.fixture
def source(pg):
    pg.sql("CREATE EXTENSION pageinspect")
    return pg


def notes(source, target, *options, table="t"):
    return " ".join(report("plan", source, target, "--table", table, *options)["tables"][0]["notes"])


def counted_copy(source, target, *options):
    """Copies t by pages. Returns how many rows were decoded, and how many were left to SQL."""
    log = headrace("copy", source, target, "--table", "t", "--read", "pages", "--verbose", *options).stderr
    counts = re.findall(r"(\d+) rows were decoded from pages, and (\d+) read by SQL", log)
    return tuple(sum(map(int, column)) for column in zip(*counts, strict=True))


def test_a_large_table_is_read_by_pages_and_a_small_one_by_sql(source, pg2):
    source.sql(f"{LARGE} CREATE TABLE small AS SELECT * FROM t LIMIT 10")
    assert "it is read by pages, through public.get_raw_page" in notes(source, pg2)
    assert "pages" not in notes(source, pg2, "--read", "sql") + notes(source, pg2, table="small")
    assert "get_raw_page" not in headrace("copy", source, pg2, "--table", "small", "--verbose").stderr
    assert "2400 rows were decoded" in headrace("copy", source, pg2, "--table", "t", "--verbose").stderr
    assert digest(pg2) == digest(source)


@pytest.mark.parametrize("is_array", [False, True], ids=["single", "arrays"])
def test_each_type_is_decoded_with_no_help_from_sql(source, pg2, tmp_path, is_array):
    """A decoder that gave up would pass any comparison, so the rows are counted."""
    source.sql(TYPES_SQL)
    pg2.sql(TYPES_SQL)
    rng = random.Random(1)
    for number, element in enumerate(SCALARS | OPAQUE_SCALARS):
        column = Column("v", element, is_array, element in OPAQUE_SCALARS, 0.1)
        values = [value for value in (column.literal(rng) for _ in range(40)) if len(value) < 1000]
        source.sql(f"CREATE TABLE t{number} AS SELECT * FROM (VALUES ({'), ('.join(values)})) AS v")
    log = headrace("copy", source, pg2, "--table", "t*", "--read", "pages", "--verbose").stderr
    assert re.findall(r"decoded from pages, and (\d+) read", log) == ["0"] * len(source.tables())
    contents = ";".join(f"SELECT string_agg(t::text, ' ' ORDER BY t::text) FROM {name} t" for name in source.tables())
    assert pg2.sql(contents) == source.sql(contents)

    typed = [f"--table=t{number}" for number in range(len(SCALARS))]
    for way in ("sql", "pages"):
        (tmp_path / way).mkdir()
        log = headrace("copy", source, f"{tmp_path}/{way}/*.jsonl", *typed, "--read", way, "--verbose")
    assert re.findall(r"decoded from pages, and (\d+) read", log.stderr) == ["0"] * len(SCALARS)
    by_sql, by_pages = ({f.name: f.read_text() for f in (tmp_path / way).iterdir()} for way in ("sql", "pages"))
    assert by_pages == by_sql


@pytest.mark.parametrize("method", ["pglz", "lz4"])
def test_only_the_rows_with_values_out_of_line_are_left_to_sql(source, pg2, method):
    source.sql(f"""
        CREATE TABLE t (id int, v text COMPRESSION {method}, j jsonb COMPRESSION {method});
        INSERT INTO t SELECT i, repeat(md5(i::text), 300), to_jsonb(array_fill(i, '{{900}}')) FROM generate_series(1, 90) i;
        INSERT INTO t SELECT 0, string_agg(md5(i::text), '') FROM generate_series(1, 500) AS i""")
    assert source.sql("SELECT DISTINCT pg_column_compression(v), pg_column_compression(j) FROM t WHERE id > 0") == (
        f"{method}\t{method}"
    )
    assert counted_copy(source, pg2) == (90, 1)
    assert digest(pg2) == digest(source)
    assert counted_copy(source, pg2, "--columns", "id,j", "--into", "narrow") == (91, 0)


def test_a_table_with_no_hint_bits_is_decoded_all_the_same(source, pg2):
    """It has more pages that wait for the commit log than a reader holds at once."""
    source.sql(f"""{LARGE}
        UPDATE t SET v = 'new' WHERE id < 20;
        BEGIN; DELETE FROM t WHERE id < 40; ROLLBACK;
        DO $$ BEGIN FOR i IN 1..1500 LOOP INSERT INTO t VALUES (-i, repeat('y', 700)); COMMIT; END LOOP; END $$""")
    with open_transaction(source, "SAVEPOINT s; INSERT INTO t SELECT 0, repeat('z', 700) FROM generate_series(1, 9)"):
        assert counted_copy(source, pg2, "--jobs", "1") == (3900, 0)
        assert digest(pg2) == digest(source)


def test_a_subtransaction_that_commits_after_the_snapshot_stays_unseen(source, pg2):
    """The snapshot's text does not list it, and a later transaction that committed in time looks just the same."""
    source.sql("""
        CREATE TABLE t AS SELECT 1 AS id;
        CREATE FUNCTION headrace_page(relation text, page bigint) RETURNS bytea SECURITY DEFINER LANGUAGE sql
            AS 'SELECT get_raw_page(relation, page) FROM pg_advisory_xact_lock_shared(1)';
        GRANT SELECT ON t TO PUBLIC""")
    with temporary_role(source.url, source) as role:
        late = "SELECT pg_advisory_xact_lock(1); SAVEPOINT s; INSERT INTO t VALUES (2); DELETE FROM t WHERE id = 1"
        with open_transaction(source, late):
            source.sql("INSERT INTO t VALUES (3)")
            process = start("copy", as_role(source, role), pg2, "--table", "t", "--read", "pages")
            wait_until(lambda: sessions_waiting(source))
        finish(process)
    assert pg2.sql("SELECT string_agg(id::text, ' ' ORDER BY id) FROM t") == "1 3"


def test_the_pages_of_a_table_that_takes_the_name_are_not_taken(source, pg2):
    """No lock keeps a schema from being renamed."""
    source.sql("""CREATE SCHEMA live; CREATE TABLE live.t AS SELECT 1 AS id;
                  CREATE SCHEMA next; CREATE TABLE next.t AS SELECT 'other' AS id""")

    def on_request(traffic, piece):
        if b"generate_series" in piece:
            source.sql("ALTER SCHEMA live RENAME TO old; ALTER SCHEMA next RENAME TO live")
        return piece

    with Relay(source, on_request) as relay:
        assert "renamed" in refusal(relay, pg2, "--table", "live.t", "--into", "t", "--read", "pages", status=1)
    assert not pg2.tables()


def test_more_doubts_than_one_statement_takes(source, pg2):
    """Each row was updated while another transaction held a lock on its key, which leaves a multixact."""
    source.sql("CREATE TABLE t AS SELECT i AS id, 0 AS v FROM generate_series(1, 40000) AS i")
    with open_transaction(source, "SELECT count(*) FROM (SELECT FROM t FOR KEY SHARE) AS locked"):
        source.sql("BEGIN; UPDATE t SET v = 1; ROLLBACK")
        assert counted_copy(source, pg2) == (0, 40000)
    assert digest(pg2) == digest(source)


def test_partitions_with_their_own_order_of_columns(source, pg2):
    source.sql("""
        CREATE TABLE t (id int, v text) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (50);
        CREATE TABLE empty PARTITION OF t FOR VALUES FROM (200) TO (300);
        CREATE TABLE "high ' one" (v text, gone uuid, id int);
        ALTER TABLE "high ' one" DROP gone;
        ALTER TABLE t ATTACH PARTITION "high ' one" FOR VALUES FROM (50) TO (200);
        INSERT INTO t SELECT i, md5(i::text) FROM generate_series(1, 100) AS i;
        ALTER TABLE t ADD added numeric DEFAULT 1.50""")
    assert counted_copy(source, pg2) == (100, 0)
    assert digest(pg2) == digest(source)


def test_the_manual_s_wrapper_allows_chosen_tables_with_no_superuser(pg, pg2):
    manual = (ROOT / "docs/postgresql-pages.md").read_text()
    wrapper = re.search(r"```sql\n(CREATE SCHEMA heap_pages.*?)```", manual, re.DOTALL).group(1)
    pg.sql(f"{LARGE} CREATE TABLE orders AS TABLE t; CREATE TABLE events AS TABLE t; ALTER TABLE t RENAME TO other")
    pg.sql("INSERT INTO orders SELECT o.* FROM orders o, generate_series(1, 10)")
    with temporary_role(pg.url, pg) as role:
        pg.sql(f"GRANT SELECT ON orders, other TO {role}")
        user = as_role(pg, role)
        assert "by SQL, because this user has no function that gives pages" in notes(user, pg2, table="orders")
        assert pg.sql("SELECT count(*) FROM pg_extension WHERE extname = 'pageinspect'") == "0"
        pg.sql(wrapper.replace("loader", role))
        assert "by pages, through heap_pages.headrace_page" in notes(user, pg2, table="orders")
        assert "by SQL, because heap_pages.headrace_page does not allow this table" in notes(user, pg2, table="other")
        copy(user, pg2, "--table", "orders", "--table", "other")
    assert (digest(pg2, "orders"), digest(pg2, "other")) == (digest(pg, "orders"), digest(pg, "other"))


WRAPPER = "CREATE FUNCTION headrace_page(text, bigint) RETURNS bytea SECURITY DEFINER LANGUAGE sql AS"
ALLOWED = f"{WRAPPER} 'SELECT get_raw_page($1, $2)'; GRANT SELECT ON t TO PUBLIC"
OBSTACLES = {
    "no grant": ("GRANT SELECT ON t TO PUBLIC", (), "only a superuser may call pageinspect"),
    "a wrapper of no superuser": (f"{ALLOWED}; ALTER FUNCTION headrace_page OWNER TO {{role}}", (), "only a superuser"),
    "a wrapper that fails": (f"{WRAPPER} $$SELECT get_raw_page($1, -1)$$; GRANT SELECT ON t TO PUBLIC", (), "failed"),
    "another layout": (f"{WRAPPER} $$SELECT repeat('a', 8192)::bytea$$; GRANT SELECT ON t TO PUBLIC", (), "laid out"),
    "column grants": (f"{ALLOWED}; REVOKE SELECT ON t FROM PUBLIC; GRANT SELECT (id, v) ON t TO PUBLIC", (), "columns"),
    "another type": (f"{ALLOWED}; ALTER TABLE t ADD r int4range", (), 'column "r", of type int4range'),
    "text": (f"{ALLOWED}; ALTER TABLE t ADD a int[]", ("--type", "a=text"), "the text that the server writes"),
    "where": (ALLOWED, ("--where", "id > 0"), "a condition selects its rows"),
    "split-by": (ALLOWED, ("--split-by", "id"), "--split-by"),
    "read-committed": (ALLOWED, ("--isolation", "read-committed"), "one snapshot"),
}


@pytest.mark.parametrize("case", OBSTACLES)
def test_sql_takes_over_and_plan_says_why(source, pg2, case):
    setup, options, reason = OBSTACLES[case]
    with temporary_role(source.url, source) as role:
        source.sql(LARGE + setup.format(role=role))
        user = as_role(source, role)
        assert re.search(f"it is read by SQL, because .*{re.escape(reason)}", notes(user, pg2, *options))
        assert "pages" in refusal(user, pg2, "--table", "t", "--read", "pages", *options, status=2)
        copy(user, pg2, "--table", "t", *options)
    assert digest(pg2) == digest(source)


def test_sql_is_chosen_where_pages_would_bring_mostly_unwanted_bytes(source, pg2):
    source.sql("CREATE TABLE t AS SELECT i AS id, repeat('x', 1000) AS v FROM generate_series(1, 9000) AS i; ANALYZE t")
    assert "by pages" in notes(source, pg2)
    assert "only a small part of its pages" in notes(source, pg2, "--columns", "id")
    source.sql("UPDATE t SET v = (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 900) i) WHERE id <= 500")
    assert "large values, which lie outside its pages" in notes(source, pg2)


def test_increments_checks_and_diff_under_read_pages(source, pg2):
    source.sql(LARGE)
    for _ in range(2):
        copy(source, pg2, "--table", "t", "--read", "pages", "--cursor", "id", "--check", "sum")
        source.sql("INSERT INTO t SELECT max(id) + 1, 'new' FROM t")
    assert counted_copy(source, pg2, "--mode", "replace", "--verify")[0] >= 2402
    pg2.sql("CREATE EXTENSION pageinspect")
    headrace("diff", source, pg2, "--table", "t", "--key", "id", "--read", "pages")


def test_pages_never_get_round_a_row_policy(source, pg2):
    source.sql(f"{LARGE} {ALLOWED}; ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (id = 1)")
    with temporary_role(source.url, source) as role:
        assert "row-level security" in refusal(as_role(source, role), pg2, "--table", "t", status=1)
        # Beside a query, the policy is in force and no error.
        copy(as_role(source, role), pg2, "--table", "t", "--next-table", "--query", "SELECT 1 AS a", "--into", "q")
    assert pg2.sql("SELECT id FROM t") == "1"


def test_a_view_and_another_encoding(source, pg2, postgres_url):
    source.sql("CREATE VIEW v AS SELECT 1 AS a")
    assert "stores no rows of its own" in refusal(source, pg2, "--table", "v", "--read", "pages", status=2)
    with postgres_database(postgres_url, "ENCODING LATIN1 TEMPLATE template0") as latin:
        latin.sql(f"CREATE EXTENSION pageinspect; {LARGE}")
        assert "encoding is LATIN1" in notes(latin, pg2)


def test_a_standby_and_a_virtual_column(pg2):
    with Postgres({"fsync": "off"}, programs=old_programs("18")) as primary:
        primary.sql(f"CREATE EXTENSION pageinspect; {LARGE} ALTER TABLE t ADD twice int GENERATED ALWAYS AS (2 * id)")
        assert 'column "twice" is virtual' in notes(primary.url(), pg2)
        assert "by pages" in notes(primary.url(), pg2, "--columns", "id,v")
        with Standby(primary) as standby:
            assert "the server is a standby" in notes(standby.url(), pg2, "--columns", "id,v")


def test_an_unknown_version(pg2):
    with Postgres({"fsync": "off"}, programs=old_programs("12")) as old:
        old.sql(f"CREATE EXTENSION pageinspect; {LARGE}")
        assert "only the pages of PostgreSQL 13 to 18 are known" in notes(old.url(), pg2)


def test_pages_over_tls(source, pg2):
    source.sql(
        f"{LARGE} UPDATE t SET v = (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 500) i) WHERE id = 1"
    )
    assert counted_copy(source.url.replace("disable", "require"), pg2, "--jobs", "2") == (2399, 1)
    assert digest(pg2) == digest(source)


def test_a_row_past_the_limit_is_refused_as_by_sql(source, tmp_path):
    source.sql("CREATE TABLE t AS SELECT repeat('x', 100000) AS v")
    options = "--table", "t", "--read", "pages", "--max-row-bytes", "50000"
    assert "--max-row-bytes" in refusal(source, tmp_path / "t.csv", *options)
