"""What Greenplum 6 does differently from PostgreSQL: on the cluster of HEADRACE_TEST_GREENPLUM, or on the stand-in."""

from urllib.parse import urlsplit

import pytest
from postgres_support import digest, fill, open_transaction, snapshot
from support import GREENPLUM, copy, headrace, postgres_database, refusal, report, wait_until

from testbed.greenplum import RELEASES, DressedPostgres, RecordingProxy, to_postgres

needs_cluster = pytest.mark.skipif(not GREENPLUM, reason="the stand-in has no segments")

T = ("--table", "t")
STORAGES = {
    "heap": "WITH (appendonly=false)",
    "rows": "WITH (appendonly=true)",
    "columns": "WITH (appendonly=true, orientation=column, compresstype=zlib)",
}
every_storage = pytest.mark.parametrize("storage", STORAGES.values(), ids=STORAGES)


@pytest.fixture(scope="module")
def server_url():
    if GREENPLUM:
        yield GREENPLUM
        return
    with DressedPostgres(RELEASES["greenplum6"]) as server, RecordingProxy(server.port, to_postgres) as proxy:
        yield server.url().replace(f":{server.port}/", f":{proxy.port}/") + "?sslmode=disable"


@pytest.fixture
def gp(server_url):
    with postgres_database(server_url) as database:
        yield database


def load(gp, query, *options, into="t", run=copy, **expected):
    return run(gp, gp, "--query", query, "--into", into, *options, **expected)


def rows(gp, table="t"):
    return gp.sql(f"SELECT * FROM {table} ORDER BY 1, 2").replace("\t", " ").splitlines()


def create_partitioned(gp, storage=""):
    """t, by `part` into t_1_prt_low for 0 to 9 and t_1_prt_high for 10 to 19."""
    table = "CREATE TABLE t (id int, part int, v text, kept text DEFAULT 'default')"
    if GREENPLUM:
        bounds = "PARTITION low START (0) END (10), PARTITION high START (10) END (20)"
        gp.sql(f"{table} {storage} DISTRIBUTED BY (id) PARTITION BY RANGE (part) ({bounds})")
        return
    gp.sql(f"""{table}; INSERT INTO pg_partition VALUES ('t'::regclass, '2');
        CREATE TABLE t_1_prt_low (CHECK (part < 10)) INHERITS (t);
        CREATE TABLE t_1_prt_high (CHECK (part >= 10)) INHERITS (t);
        CREATE FUNCTION route() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            EXECUTE format('INSERT INTO t_1_prt_%s SELECT $1.*', CASE WHEN NEW.part < 10 THEN 'low' ELSE 'high' END)
            USING NEW; DELETE FROM ONLY t; RETURN NULL; END $$;
        CREATE TRIGGER route AFTER INSERT ON t FOR EACH ROW EXECUTE PROCEDURE route()""")


def test_an_append_by_cursor_is_not_held_back_by_its_own_segment_processes(gp):
    gp.sql("CREATE TABLE s (id serial, v text)")
    for total in 3, 6:
        gp.sql("INSERT INTO s (v) VALUES ('a'), ('b'), ('c')")
        copy(gp, gp, "--table", "s", "--into", "t", "--cursor", "id", "--mode", "append")
        assert gp.sql("SELECT count(*), max(id) FROM t") == f"{total}\t{total}"


@every_storage
def test_a_target_gains_a_column(gp, storage):
    gp.sql(f"CREATE TABLE t (id int, v text) {storage}; INSERT INTO t VALUES (1, 'old')")
    load(gp, "SELECT 2 AS id, 'new'::text AS v, 7 AS n", "--mode", "append", "--add-columns")
    assert rows(gp) == [r"1 old \N", "2 new 7"]


@every_storage
def test_marked_rows_delete_their_keys(gp, storage):
    gp.sql(f"CREATE TABLE t (id int, v text) {storage}; INSERT INTO t VALUES (1, 'old'), (2, 'old')")
    query = "SELECT id, 'new'::text AS v, id = 1 AS gone FROM generate_series(1, 3) AS id"
    load(gp, query, "--mode", "upsert", "--key", "id", "--deleted-when", "gone=true")
    assert rows(gp) == ["2 new", "3 new"]


@pytest.mark.parametrize("default", ["appendonly=true", "appendonly=true,orientation=column,compresstype=zlib"])
@pytest.mark.parametrize("options", [(), ("--direct",), ("--cursor", "id"), ("--keep-stage",)], ids=str)
def test_keys_where_tables_are_append_optimized_by_default(gp, default, options):
    fill(gp, "s", 100)
    gp.sql(f"ALTER DATABASE {urlsplit(gp.url).path[1:]} SET gp_default_storage_options = '{default}'")
    copy(gp, gp, "--table", "s", "--into", "t", *options)
    copy(gp, gp, "--table", "s", "--into", "t", "--mode", "replace", *options)
    assert digest(gp) == digest(gp, "s")
    assert gp.sql("SELECT contype FROM pg_constraint WHERE conrelid = 't'::regclass") == "p"


@every_storage
def test_an_upsert_of_some_columns_moves_a_row_to_another_partition(gp, storage):
    create_partitioned(gp, storage)
    gp.sql("INSERT INTO t VALUES (1, 1, 'old', 'a'), (2, 2, 'old', 'b'), (3, 3, 'old', 'c'), (NULL, 4, 'old', 'd')")
    query = "SELECT *, 'new'::text AS v FROM (VALUES (1, 11), (2, 2), (4, 14), (NULL, 15)) AS new (id, part)"
    assert load(gp, query, "--mode", "upsert", "--key", "id", "--columns", "id,part,v")["rows_written"] == 4
    assert rows(gp, "t_1_prt_low") == ["2 2 new b", "3 3 old c"]
    assert rows(gp, "t_1_prt_high") == ["1 11 new a", "4 14 new default", r"\N 15 new d"]
    assert gp.tables() == ["t", "t_1_prt_high", "t_1_prt_low"]


@every_storage
def test_an_upsert_of_some_columns_moves_a_row_to_another_segment(gp, storage):
    gp.sql(f"CREATE TABLE t (id int, n int, kept int) {storage} DISTRIBUTED BY (n)")
    gp.sql("INSERT INTO t SELECT i, i, i FROM generate_series(1, 20) AS i")
    query = "SELECT id, id + 100 AS n FROM generate_series(1, 20) AS id"
    load(gp, query, "--mode", "upsert", "--key", "id", "--columns", "id,n")
    assert rows(gp) == [f"{i} {i + 100} {i}" for i in range(1, 21)]


def test_a_partition_in_the_middle_is_refused_before_the_load(gp):
    if GREENPLUM:
        gp.sql("""CREATE TABLE t (id int, part int) DISTRIBUTED BY (id) PARTITION BY LIST (part)
                  SUBPARTITION BY LIST (id) (PARTITION a VALUES (1) (SUBPARTITION b VALUES (1)))""")
    else:
        gp.sql("""CREATE TABLE t (id int, part int); INSERT INTO pg_partition VALUES ('t'::regclass, '2');
                  CREATE TABLE t_1_prt_a () INHERITS (t); CREATE TABLE t_1_prt_a_2_prt_b () INHERITS (t_1_prt_a);
                  INSERT INTO pg_partition_rule SELECT p.oid, inhrelid FROM pg_partition p, pg_inherits""")
    query = "SELECT 1 AS id, 1 AS part"
    assert "load into t," in load(gp, query, into="t_1_prt_a", run=refusal, status=2)
    report("plan", gp, gp, "--query", query, "--into", "t_1_prt_a", status=2)
    load(gp, query, into="t_1_prt_a_2_prt_b")
    copy(gp, gp, "--table", "t_1_prt_a", "--into", "u")
    assert rows(gp, "u") == ["1 1"]


@needs_cluster
@pytest.mark.parametrize("options", [(), ("--direct",)], ids=str)
def test_values_that_analyze_cannot_read_back_under_the_servers_settings(gp, options):
    name = urlsplit(gp.url).path[1:]
    gp.sql(f"ALTER DATABASE {name} SET DateStyle = 'SQL, DMY'; ALTER DATABASE {name} SET TimeZone = 'Europe/Rome'")
    query = "SELECT 1.7976931348623157e308::float8 AS x, 3.4028235e38::float4 AS y, '1800-01-01Z'::timestamptz AS at"
    for mode in "append", "append", "replace", "upsert --key=x,at":
        if mode in ("append", "replace") or not options:
            assert "analysed" not in str(load(gp, query, "--mode", *mode.split(), *options)["warnings"])
    assert rows(gp) == ["1.79769313486231571e+308 3.40282347e+38 1800-01-01 00:00:00+00"]


@pytest.mark.parametrize(
    ("query", "ids"),
    [
        ("SELECT * FROM t ORDER BY id DESC -- no limit", range(50, 0, -1)),
        ("WITH few AS (TABLE t LIMIT 50) SELECT * FROM few ORDER BY id;", range(1, 51)),
        ("(TABLE t) UNION (TABLE t) order  by id", range(1, 51)),
        ("TABLE t ORDER BY id OFFSET 10", range(11, 51)),
        ("TABLE t ORDER BY id LIMIT 20", range(1, 21)),
        ("TABLE t ORDER BY id FETCH FIRST 20 ROWS ONLY", range(1, 21)),
    ],
)
def test_a_query_keeps_its_order(gp, tmp_path, query, ids):
    gp.sql("CREATE TABLE t AS SELECT generate_series(1, 50) AS id")
    copy(gp, tmp_path / "t.csv", "--query", query, "--where", "id > 0")
    assert (tmp_path / "t.csv").read_text().split() == ["id", *map(str, ids)]


def test_only_a_column_outside_every_index_is_widened(gp):
    gp.sql("CREATE TABLE s (id int NOT NULL, n int, free int); INSERT INTO s VALUES (1, 1, 1)")
    job = (gp, gp, "--table", "s", "--into", "t", "--mode", "upsert", "--key", "id")
    copy(*job)
    gp.sql("CREATE INDEX ON t ((n + 1)); ALTER TABLE s ALTER free TYPE bigint; UPDATE s SET free = 5000000000")
    copy(*job)
    for column in "id", "n":
        gp.sql(f"ALTER TABLE s ALTER {column} TYPE bigint")
        assert "Greenplum 6 alters no type in a key" in refusal(*job)
        gp.sql(f"ALTER TABLE s ALTER {column} TYPE int")
    assert rows(gp) == ["1 1 5000000000"]


def test_a_mirror_into_it_lists_large_objects_and_offers_no_other_kind(postgres, gp):
    with postgres_database(postgres.url()) as source:
        source.sql("CREATE TABLE t AS SELECT 1 AS id, lo_from_bytea(101, 'body') AS body")
        for _ in range(2):
            said = headrace("mirror", source, gp).stderr
            assert "large objects (the tables have only their OIDs" in said
            assert "--take-over" not in said
    assert rows(gp) == ["1 101"]


def test_a_mirror_into_it_has_the_primary_key_and_lists_the_rest(lite, gp):
    lite.sql("CREATE TABLE t (id integer PRIMARY KEY AUTOINCREMENT, v text); CREATE INDEX by_v ON t (v)")
    assert sorted(each["name"] for each in report("mirror", lite, gp)["not_carried"]) == ["by_v", "id"]
    assert gp.sql("SELECT contype FROM pg_constraint WHERE conrelid = 't'::regclass") == "p"


def test_a_mirror_from_it_has_the_design(gp, lite):
    gp.sql("""CREATE TABLE t (id serial PRIMARY KEY, v varchar(9) DEFAULT 'it''s', n int DEFAULT -1);
              CREATE INDEX by_v ON t (v DESC); CREATE VIEW seen AS TABLE t; INSERT INTO t (v) VALUES ('a')""")
    assert [each["name"] for each in report("mirror", gp, lite)["not_carried"]] == ["seen"]
    assert lite.sql("INSERT INTO t DEFAULT VALUES RETURNING id > 1, v, n") == "1\tit's\t-1"
    assert lite.sql("SELECT sql FROM sqlite_schema WHERE name = 't_by_v'").endswith('("v" DESC)')


def test_a_primary_key_does_not_cover_a_table_that_inherits(gp):
    gp.sql("""CREATE TABLE s (id int PRIMARY KEY, v text); CREATE TABLE heir () INHERITS (s);
              INSERT INTO s VALUES (1, 'a'); INSERT INTO heir VALUES (1, 'b')""")
    copy(gp, gp, "--table", "s", "--into", "t")
    assert rows(gp) == ["1 a", "1 b"]


@every_storage
@pytest.mark.parametrize("mode", ["replace", "replace-partitions"])
def test_readers_keep_their_rows_through_a_replace(gp, storage, mode):
    create_partitioned(gp, storage)
    gp.sql("INSERT INTO t SELECT i, 1, 'old' FROM generate_series(1, 100) AS i")
    query = "SELECT id, 1 AS part, 'new'::text AS v, NULL::text AS kept FROM generate_series(1, 50) AS id"
    summary = "SELECT count(*), min(v) FROM t"
    with snapshot(gp.url) as earlier:
        with open_transaction(gp, summary):
            assert load(gp, query, "--mode", mode)["warnings"] == []
        assert load(gp, query, "--mode", mode)["warnings"] == []
        assert earlier(summary) == "100|old"
    assert gp.sql(summary) == "50\tnew"


@needs_cluster
@every_storage
def test_replacing_does_not_grow_a_table(gp, storage):
    gp.sql(f"CREATE TABLE t (id int, v text) {storage}")

    def replace():
        load(gp, "SELECT id, md5(id::text) AS v FROM generate_series(1, 20000) AS id", "--mode", "replace")
        return int(gp.sql("SELECT pg_relation_size('t')"))

    sizes = [replace() for _ in range(5)]
    # A snapshot in any database of the cluster holds VACUUM back for a while, and other tests take some.
    wait_until(lambda: replace() < 3 * sizes[0])


@pytest.fixture
def linked(gp):
    """t points to parent. Its row 9 was an orphan before any load."""
    gp.sql("""CREATE TABLE parent (id int PRIMARY KEY, v text); INSERT INTO parent VALUES (1, 'old'), (2, 'old');
              CREATE TABLE t (id int, parent int DEFAULT 8 REFERENCES parent ON DELETE CASCADE, v text);
              INSERT INTO t VALUES (1, 1, 'old'), (9, 9, 'old')""")
    return gp


@pytest.mark.parametrize(
    "options",
    [
        ("--mode=append",),
        ("--mode=replace",),
        ("--mode=upsert", "--key=id"),
        ("--mode=replace-keys", "--key=id"),
        ("--mode=replace-where", "--scope=id<5"),
        ("--mode=custom", "--publish-sql=INSERT INTO {target} SELECT * FROM {stage}"),
        ("--mode=append", "--columns=id,v"),
    ],
    ids=lambda options: " ".join(options)[7:30],
)
def test_a_new_row_without_its_parent_is_refused(linked, options):
    query = "SELECT 3 AS id, {}::int AS parent, 'new'::text AS v"
    message = load(linked, query.format(8), *options, run=refusal)
    assert '"t_parent_fkey" (parent) of t: (8) would not be in parent' in message
    assert (rows(linked), linked.tables()) == (["1 1 old", "9 9 old"], ["parent", "t"])
    linked.sql("INSERT INTO parent VALUES (8)")
    for parent in 8, "NULL":
        load(linked, query.format(parent), *options)
    assert linked.tables() == ["parent", "t"]


@pytest.mark.parametrize(
    "options",
    [
        ("--mode=replace", "--where=id=2"),
        ("--mode=replace-where", "--scope=id<5", "--where=id=2"),
        ("--mode=upsert", "--deleted-when=gone=true"),
    ],
    ids=lambda options: options[0][7:],
)
def test_a_parent_that_is_in_use_stays(linked, options):
    query = "SELECT id, 'new'::text AS v, id = 1 AS gone FROM generate_series(1, 2) AS id"
    options += ("--columns=id,v",) * ("--mode=upsert" not in options)
    assert "(1) would not be in parent" in load(linked, query, *options, into="parent", run=refusal)
    assert rows(linked, "parent") == ["1 old", "2 old"]
    linked.sql("UPDATE t SET parent = 2 WHERE id = 1")
    load(linked, query, *options, into="parent")
    assert (rows(linked, "parent"), rows(linked)) == (["2 new"], ["1 2 old", "9 9 old"])


def test_parent_and_child_change_together(linked):
    linked.sql("""CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 5 AS id, 6 AS parent, 'new'::text AS v;
                  CREATE TABLE s.parent AS SELECT 6 AS id, 'new'::text AS v""")
    copy(linked, linked, "--table", "s.t", "--table", "s.parent", "--into", "public.*", "--mode", "replace")
    assert (rows(linked), rows(linked, "parent")) == (["5 6 new"], ["6 new"])


@pytest.mark.parametrize(("match", "status"), [("SIMPLE", 0), ("FULL", 3)])
def test_a_key_of_two_columns_with_one_null(gp, match, status):
    gp.sql(f"""CREATE TABLE parent (a int, b int, PRIMARY KEY (a, b));
               CREATE TABLE t (a int, b int, FOREIGN KEY (a, b) REFERENCES parent MATCH {match})""")
    report("copy", gp, gp, "--query", "SELECT 1 AS a, NULL::int AS b", "--into", "t", status=status)
    assert len(rows(gp)) == (status == 0)
