"""A mirror between different databases: what it carries beyond the rows, and how it follows a changed schema."""

import subprocess

import pytest
from support import headrace, report, unique_name

SHOP = r"""
    CREATE TYPE size AS ENUM ('small', 'large');
    CREATE TABLE store (id serial PRIMARY KEY, manager int NOT NULL, name varchar(20) NOT NULL DEFAULT 'it''s \ new',
                        opened timestamp NOT NULL DEFAULT now(), is_open boolean DEFAULT true, CHECK (id > 0));
    CREATE TABLE staff (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, store int REFERENCES store ON DELETE CASCADE,
                        mail text UNIQUE, pay numeric(6, 2) DEFAULT -1.5, shirt size DEFAULT 'large',
                        luck float8 DEFAULT random());
    CREATE TABLE empty (note text);
    CREATE INDEX by_pay ON staff (store, pay DESC);
    CREATE INDEX by_lower_mail ON staff (lower(mail));
    CREATE VIEW managers AS SELECT manager FROM store;
    COMMENT ON TABLE store IS 'Our ''shops''';
    COMMENT ON COLUMN staff.pay IS 'By the hour';
    INSERT INTO store (manager) VALUES (1), (2);
    INSERT INTO staff (store, mail) VALUES (1, 'a'), (2, NULL), (2, NULL);
    ALTER TABLE store ADD FOREIGN KEY (manager) REFERENCES staff;
    SELECT setval('store_id_seq', 40)"""

LITE_SHOP = """
    CREATE TABLE store (id INTEGER PRIMARY KEY AUTOINCREMENT, manager INTEGER REFERENCES Staff, name TEXT DEFAULT 'x''y',
                        opened DATETIME DEFAULT CURRENT_TIMESTAMP);
    CREATE TABLE staff (id INTEGER PRIMARY KEY, store INTEGER NOT NULL REFERENCES store (ID) ON DELETE CASCADE,
                        mail TEXT UNIQUE, pay INTEGER DEFAULT (7));
    CREATE INDEX by_pay ON staff (pay DESC);
    INSERT INTO store (id, manager) VALUES (1, 1), (2, 2), (40, NULL); DELETE FROM store WHERE id = 40;
    INSERT INTO staff (store, mail) VALUES (1, 'a'), (2, NULL);"""

KEYS = "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE contype = 'f' ORDER BY 1"
LITE_KEYS = [
    ["FOREIGN KEY (manager) REFERENCES staff(id)"],
    ["FOREIGN KEY (store) REFERENCES store(id) ON DELETE CASCADE"],
]


def mirror(source, target, *options):
    return report("mirror", source, target, *options)


def refusal(source, target, *options):
    return headrace("mirror", source, target, *options, status=2).stderr


def actions(result):
    return {table["target"].split(".")[-1]: table["action"] for table in result["tables"]}


def left_out(result, kind):
    return {each["name"]: each["reason"] for each in result["not_carried"] if each["kind"] == kind}


def own_tables(database):
    return [name for name in database.tables() if not name.startswith(("_headrace_state", "sqlite_"))]


@pytest.fixture(params=["ch", "lite", "bend"])
def target(request):
    return request.getfixturevalue(request.param)


@pytest.mark.postgres_only
def test_every_table_arrives_with_its_defaults_and_the_rest_is_listed(pg, target):
    pg.sql(SHOP)
    result = mirror(pg, target)
    assert own_tables(target) == ["empty", "staff", "store"]
    target.sql("INSERT INTO store (id, manager) VALUES (9, 1)")
    target.sql("INSERT INTO staff (id) VALUES (9)")
    new = "SELECT count(*) FROM store WHERE id = 9 AND is_open AND opened > '2020-01-01 00:00:00' AND name = "
    assert target.sql(f"{new} (SELECT name FROM store WHERE id = 1)") == "1"
    assert target.sql("SELECT count(*) FROM staff WHERE id = 9 AND pay = -1.5 AND shirt = 'large'") == "1"
    assert list(left_out(result, "default")) == ["luck"]
    assert list(left_out(result, "view")) == ["managers"]
    assert list(left_out(result, "check constraint")) == ["store_id_check"]
    assert "by_lower_mail" in left_out(result, "index")
    assert "  view (it is in the source's own SQL): managers\n" in headrace("mirror", pg, target).stderr


@pytest.mark.postgres_only
def test_a_refresh_follows_a_changed_schema(pg, target):
    pg.sql(SHOP)
    mirror(pg, target)
    target.sql("CREATE TABLE mine (id int)" + (" ORDER BY id" if "clickhouse" in str(target.url) else ""))
    assert set(actions(mirror(pg, target)).values()) == {"replace"}
    pg.sql("""DROP TABLE empty; CREATE TABLE fresh AS SELECT 1 AS id; ALTER TABLE store ADD city text;
              UPDATE store SET city = 'Oslo'; ALTER TABLE staff DROP luck, ALTER pay TYPE numeric(12, 4);
              ALTER TABLE staff RENAME mail TO address; ALTER TYPE size ADD VALUE 'medium' BEFORE 'large';
              UPDATE staff SET pay = 12345678.1234, shirt = 'medium'""")
    assert "empty: drop" in headrace("plan", pg, target, "--mirror").stdout
    result = mirror(pg, target)
    assert actions(result) == {"fresh": "create", "store": "replace", "staff": "rebuild"}
    assert own_tables(target) == ["fresh", "mine", "staff", "store"]
    assert target.sql("SELECT address, pay, shirt FROM staff WHERE id = 1") == "a\t12345678.1234\tmedium"
    assert target.sql("SELECT DISTINCT city FROM store") == "Oslo"
    again = mirror(pg, target)
    assert (set(actions(again).values()), again["dropped"]) == ({"replace"}, [])


@pytest.mark.postgres_only
def test_comments_arrive_and_come_back(pg, ch, bend, pg2):
    pg.sql(SHOP)
    for middle in ch, bend:
        mirror(pg, middle)
        mirror(middle, pg2, "--take-over")
        comments = "SELECT obj_description('store'::regclass), col_description('staff'::regclass, 4)"
        assert pg2.sql(comments) == "Our 'shops'\tBy the hour"
        pg2.sql("DROP TABLE store, staff")


@pytest.mark.postgres_only
def test_sqlite_gets_indexes_foreign_keys_and_counters(pg, lite):
    pg.sql(SHOP)
    for next_id in 41, 71:
        mirror(pg, lite)
        assert lite.sql("INSERT INTO store (manager) VALUES (1) RETURNING id") == str(next_id)
        pg.sql("SELECT setval('store_id_seq', 70)")
    assert lite.sql("SELECT sql FROM sqlite_schema WHERE name = 'staff_by_pay'").endswith('("store", "pay" DESC)')
    assert lite.sql("SELECT \"table\", on_delete FROM pragma_foreign_key_list('staff')") == "store\tCASCADE"
    with pytest.raises(subprocess.CalledProcessError):
        lite.sql("INSERT INTO staff (mail) VALUES ('a')")


@pytest.mark.parametrize("more_rows", [0, 12000])
@pytest.mark.postgres_only
def test_postgres_gets_them_and_keeps_them_through_refreshes(lite, pg, more_rows):
    lite.sql(
        f"{LITE_SHOP} INSERT INTO staff (store, mail) SELECT 1, value FROM generate_series(1, {more_rows}) WHERE {more_rows}"
    )
    indexes = (
        "SELECT replace(indexdef, 'public.', '') FROM pg_indexes WHERE tablename = 'staff' AND indexname !~ 'pkey'"
    )
    for change in (
        "",
        "UPDATE store SET manager = 3 - manager",
        "ALTER TABLE store DROP name",
        "ALTER TABLE staff ADD n INT DEFAULT 1",
    ):
        lite.sql(change)
        assert mirror(lite, pg)["not_carried"] == []
        assert pg.rows(KEYS) == LITE_KEYS
        assert pg.rows(f"{indexes} ORDER BY 1") == [
            ["CREATE INDEX staff_by_pay ON staff USING btree (pay DESC)"],
            ["CREATE UNIQUE INDEX unique_staff_1 ON staff USING btree (mail)"],
        ]
        assert pg.sql("SELECT id, manager FROM store ORDER BY id") == lite.sql("SELECT id, manager FROM store")
        assert pg.sql("INSERT INTO store DEFAULT VALUES RETURNING id > 40, opened IS NOT NULL") == "t\tt"
        assert pg.sql("INSERT INTO staff (store) VALUES (1) RETURNING pay") == "7"


@pytest.mark.postgres_only
def test_a_foreign_key_that_the_rows_may_break_is_left_out_until_they_meet_it(lite, pg):
    lite.sql(LITE_SHOP)
    mirror(lite, pg)
    lite.sql("UPDATE store SET manager = 99")
    assert left_out(mirror(lite, pg), "foreign key") == {"manager": "rows of the source have no parent"}
    assert pg.rows(KEYS) == LITE_KEYS[1:]
    lite.sql("UPDATE store SET manager = 1")
    mirror(lite, pg)
    assert pg.rows(KEYS) == LITE_KEYS
    assert len(left_out(mirror(lite, pg, "--where", "id = 2"), "foreign key")) == 2
    assert pg.rows(KEYS) == []


@pytest.mark.postgres_only
def test_a_unique_index_that_no_longer_ignores_case_is_listed(lite, lite2, pg):
    lite.sql("""CREATE TABLE t (mail TEXT COLLATE nocase, code TEXT); CREATE UNIQUE INDEX by_mail ON t (mail);
                CREATE UNIQUE INDEX by_code ON t (code); CREATE INDEX by_both ON t (code, mail)""")
    assert list(left_out(mirror(lite, pg), "index collation")) == ["by_mail"]
    pg.sql("CREATE EXTENSION citext; CREATE TABLE users (mail citext PRIMARY KEY)")
    assert list(left_out(mirror(pg, lite2), "index collation")) == ["users_pkey"]


@pytest.mark.postgres_only
def test_a_rebuild_keeps_grants_and_never_drops_what_others_made(lite, pg):
    lite.sql(LITE_SHOP)
    mirror(lite, pg)
    pg.sql("""GRANT SELECT ON store TO PUBLIC; CREATE VIEW names AS SELECT name FROM store;
              CREATE INDEX mine ON store (name); ALTER TABLE store ADD own int, ENABLE ROW LEVEL SECURITY;
              ALTER DEFAULT PRIVILEGES GRANT INSERT ON TABLES TO PUBLIC""")
    lite.sql("ALTER TABLE store DROP opened")
    message = refusal(lite, pg, "--take-over")
    assert all(what in message for what in ["the view names", "the index mine", "the column own", "row security"])
    pg.sql("DROP VIEW names; DROP INDEX mine; ALTER TABLE store DROP own, DISABLE ROW LEVEL SECURITY")
    assert actions(mirror(lite, pg))["store"] == "rebuild"
    may = "has_table_privilege('public', 'store', '{}')".format
    assert pg.sql(f"SELECT {may('SELECT')}, {may('INSERT')}") == "t\tf"


@pytest.mark.postgres_only
def test_masked_keys_keep_their_indexes_and_foreign_keys(pg, lite):
    pg.sql("""CREATE TABLE a (mail text PRIMARY KEY, tax text UNIQUE DEFAULT 'secret'); CREATE TABLE b (mail text REFERENCES a);
              INSERT INTO a VALUES ('x', 'x'), ('y', 'y'); INSERT INTO b VALUES ('x')""")
    masks = ["--mask", "mail=hash", "--mask", "tax=constant(0)"]
    result = report("mirror", pg, lite, *masks, env={"HEADRACE_MASK_KEY": "k" * 32})
    assert [(each["kind"], each["name"]) for each in result["not_carried"]] == [
        ("default", "tax"),
        ("index", "a_tax_key"),
    ]
    assert lite.sql("SELECT \"table\" FROM pragma_foreign_key_list('b'); PRAGMA foreign_key_check") == "a"


def test_a_table_with_an_index_of_the_users_stays_in_clickhouse(lite, ch):
    lite.sql(
        "CREATE TABLE a (id INTEGER, x TEXT DEFAULT ' TTL '); CREATE TABLE b (id INTEGER); CREATE TABLE c (id INTEGER)"
    )
    mirror(lite, ch)
    ch.sql("ALTER TABLE b ADD INDEX mine id TYPE minmax")
    lite.sql("ALTER TABLE b RENAME id TO n")
    assert "the index mine" in refusal(lite, ch)
    lite.sql("DROP TABLE b; ALTER TABLE a DROP id")
    assert "stays" in mirror(lite, ch)["warnings"][-1]
    assert ch.tables() == ["a", "b", "c"]


def test_a_failed_rebuild_changes_nothing(pg, target):
    pg.sql("CREATE TABLE t AS SELECT 1 AS id, 1 AS x; CREATE TABLE gone AS SELECT 1 AS id")
    mirror(pg, target)
    pg.sql("DROP TABLE gone; ALTER TABLE t DROP x; INSERT INTO t VALUES (NULL)")
    headrace("mirror", pg, target, "--check", "not_null", status=4)
    assert (own_tables(target), target.sql("SELECT * FROM t")) == (["gone", "t"], "1\t1")


def test_rows_of_others_are_replaced_only_on_request(pg, pg2, lite):
    pg.sql("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE u (id int); INSERT INTO t VALUES (1)")
    pg2.sql("CREATE TABLE t AS SELECT 5 AS id")
    lite.sql("CREATE TABLE t (old TEXT); INSERT INTO t VALUES ('mine')")
    assert "--take-over" in refusal(pg, lite)
    assert actions(mirror(pg, lite, "--take-over"))["t"] == "rebuild"
    assert "another source" in refusal(pg2, lite)
    assert mirror(pg2, lite, "--take-over")["dropped"] == []
    assert (own_tables(lite), lite.sql("SELECT id FROM t")) == (["t", "u"], "5")


def test_an_empty_table_of_the_users_is_filled_and_never_dropped(pg, ch):
    pg.sql("CREATE TABLE t AS SELECT 1 AS id; CREATE TABLE u (id int)")
    ch.sql("CREATE TABLE t (id Int64) ENGINE = ReplacingMergeTree ORDER BY id")
    for _ in range(2):
        assert actions(mirror(pg, ch))["t"] == "replace"
    pg.sql("DROP TABLE t")
    mirror(pg, ch)
    assert ch.sql("SELECT id, toTypeName(id) FROM t") == "1\tInt64"


@pytest.mark.postgres_only
def test_a_table_that_is_only_left_out_stays(pg, lite):
    pg.sql(SHOP)
    mirror(pg, lite)
    assert mirror(pg, lite, "--exclude", "empty")["dropped"] == []
    assert own_tables(lite) == ["empty", "staff", "store"]


def test_an_increment_is_never_rebuilt_from_its_new_rows(pg, ch):
    pg.sql("CREATE TABLE t (id int PRIMARY KEY, x int); INSERT INTO t VALUES (1, 1)")
    mirror(pg, ch, "--cursor", "id")
    pg.sql("ALTER TABLE t ADD y int, ALTER x SET DEFAULT 5; INSERT INTO t VALUES (2, 2, 2)")
    assert actions(mirror(pg, ch, "--cursor", "id")) == {"t": "upsert"}
    assert ch.sql("SELECT id, y FROM t ORDER BY id") == "1\t\\N\n2\t2"


def test_other_schemas_become_databases(pg, ch):
    other = f"{ch.name}_sales"
    pg.sql(f"CREATE TABLE t (id int); CREATE SCHEMA {other}; CREATE TABLE {other}.t AS SELECT 1 AS id, 2 AS x")
    mirror(pg, ch)
    pg.sql(f"ALTER TABLE {other}.t DROP x")
    assert sorted(table["action"] for table in mirror(pg, ch)["tables"]) == ["rebuild", "replace"]
    assert ch.sql(f"SELECT * FROM {other}.t") == "1"
    ch.sql(f"DROP DATABASE {other}")


@pytest.fixture(params=["pg2", "ch", "bend", "my", "maria"])
def edited(request, pg):
    """A mirror of the table t, into a target that can change defaults and comments."""
    pg.sql("""CREATE TABLE t (id int NOT NULL, a int DEFAULT 1, b int DEFAULT 1, c int DEFAULT 1, x int);
              COMMENT ON TABLE t IS 'old'; COMMENT ON COLUMN t.a IS 'old'; COMMENT ON COLUMN t.b IS 'old'""")
    target = request.getfixturevalue(request.param)
    options = ["--into", "*"]  # which makes a mirror within PostgreSQL go by tables too
    mirror(pg, target, *options)
    return request.param, target, options


def edit(kind, target, column, default, comment):
    if kind == "pg2":
        target.sql(f"ALTER TABLE t ALTER {column} SET DEFAULT {default}; COMMENT ON COLUMN t.{column} IS '{comment}'")
    else:
        integer = "Nullable(Int32)" if kind == "ch" else "int"
        target.sql(f"ALTER TABLE t MODIFY COLUMN {column} {integer} DEFAULT {default} COMMENT '{comment}'")


def comments(kind, target):
    """The table's, and those of the columns a and b."""
    if kind == "pg2":
        return target.sql(
            "SELECT obj_description(t), col_description(t, 2), col_description(t, 3) FROM to_regclass('t') t"
        )
    if kind in ("my", "maria"):
        where = "WHERE table_schema = database() AND table_name = 't'"
        table = f"SELECT table_comment FROM information_schema.tables {where}"
        columns = f"SELECT column_comment FROM information_schema.columns {where} ORDER BY ordinal_position"
    else:
        table = f"SELECT comment FROM system.tables WHERE database = '{target.name}' AND name = 't'"
        columns = f"SELECT comment FROM system.columns WHERE database = '{target.name}' AND `table` = 't'"
    return "\t".join([target.sql(table), *target.sql(columns).split()])


def test_a_rebuild_keeps_the_users_defaults_and_comments_and_follows_the_rest(pg, edited):
    kind, target, options = edited
    edit(kind, target, "a", "7", "mine")
    table = {"pg2": "COMMENT ON TABLE t IS", "bend": "COMMENT ON TABLE t IS", "ch": "ALTER TABLE t MODIFY COMMENT"}
    target.sql(f"{table.get(kind, 'ALTER TABLE t COMMENT')} 'my_table'")
    for number in 2, 3:
        pg.sql(f"""ALTER TABLE t ALTER a SET DEFAULT {number}, ALTER b SET DEFAULT {number}, ALTER id SET DEFAULT {number};
                   COMMENT ON COLUMN t.a IS 'new'; COMMENT ON COLUMN t.b IS 'new{number}'""")
        assert actions(mirror(pg, target, *options)) == {"t": "rebuild"}
        target.sql("INSERT INTO t (x) VALUES (0)")
        assert target.sql("SELECT id, a, b, c FROM t") == f"{number}\t7\t{number}\t1"
        assert comments(kind, target) == f"my_table\tmine\tnew{number}"

    edit(kind, target, "x", "7", "mine")
    edit(kind, target, "c", "(floor(rand()))" if kind != "pg2" else "random()", "")
    pg.sql("ALTER TABLE t RENAME x TO y")
    message = refusal(pg, target, *options)
    assert all(what in message for what in ["comment of the column x", "default of the column c", "--take-over"])
    mirror(pg, target, *options, "--take-over")
    assert comments(kind, target) == "old\tnew\tnew3"


@pytest.mark.parametrize("kind", ["pg2", "ch", "bend", "my", "maria", "lite"])
def test_the_mirrors_own_defaults_and_comments_are_not_taken_for_the_users(pg, kind, request):
    target = request.getfixturevalue(kind)
    columns = {
        "serial PRIMARY KEY": None,
        "int NOT NULL": None,
        "text NOT NULL": None,
        "jsonb": """'{"a": 1}'""",
        "text": r"E'it''s \\ \n\t ü?'",
        "char(3)": "'a'",
        "numeric(6, 2)": "-1.5",
        "bigint": "-5",
        "float4": "0.1",
        "float8": "2",
        "boolean": "true",
        "uuid": "'00000000-0000-0000-0000-000000000001'",
        "date": "'2020-01-02'",
        "date NOT NULL": "CURRENT_DATE",
        "date NULL": "CURRENT_DATE",
        "time": "'01:02:03'",
        "timestamp": "'2020-01-02 03:04:05.5'",
        "timestamp(0)": "now()",
        "timestamptz": "now()",
    }
    defined = [f"c{n} {type} {f'DEFAULT {value}' if value else ''}" for n, (type, value) in enumerate(columns.items())]
    pg.sql(rf"CREATE TABLE t ({', '.join(defined)}); COMMENT ON COLUMN t.c5 IS E'it''s \\ \n ü'")
    mirror(pg, target, "--into", "*")
    # What is taken for the user's cannot be kept on a column that is gone.
    pg.sql("DROP TABLE t; CREATE TABLE t (other int)")
    assert actions(mirror(pg, target, "--into", "*")) == {"t": "rebuild"}


def test_a_rebuild_in_databend_keeps_grants_and_never_drops_what_others_made(pg, bend):
    pg.sql("CREATE TABLE t AS SELECT 1 AS id, 'a' AS word, 1 AS x")
    mirror(pg, bend)
    reader, owner, user = (f"{bend.name}_{each}" for each in ("reader", "owner", "user"))
    bend.sql(f"CREATE ROLE {reader}", f"CREATE ROLE {owner}", f"CREATE USER {user} IDENTIFIED BY 'x'")
    bend.sql(
        f"GRANT ALL ON t TO ROLE {reader}",
        f"GRANT ROLE {reader} TO {user}",
        f"GRANT SELECT, INSERT ON t TO {user}",
        f"GRANT OWNERSHIP ON {bend.name}.t TO ROLE {owner}",
    )
    asks = [f"ROLE {reader}", f"ROLE {owner}", user]

    def grants():
        """Those on a dropped table are still listed under its name."""
        id = bend.sql(f"SELECT table_id FROM system.tables WHERE database = '{bend.name}' AND name = 't'")
        return [sorted(row[0] for row in bend.rows(f"SHOW GRANTS FOR {each}") if row[2] == id) for each in asks]

    pg.sql("ALTER TABLE t DROP x")
    assert actions(mirror(pg, bend)) == {"t": "rebuild"}
    assert (bend.tables(), bend.sql("SELECT * FROM t")) == (["t"], "1\ta")
    bend.sql(f"REVOKE ROLE {reader} FROM {user}")
    assert grants() == [["ALL"], ["OWNERSHIP"], ["SELECT,INSERT"]]
    bend.sql(
        "ALTER TABLE t CLUSTER BY (id)",
        "CREATE INVERTED INDEX mine ON t (word)",
        "ALTER TABLE t ADD CONSTRAINT positive CHECK (id > 0)",
        "ALTER TABLE t SET OPTIONS (row_per_block = 1000)",
    )
    pg.sql("ALTER TABLE t ALTER id TYPE bigint")
    message = refusal(pg, bend)
    assert all(what in message for what in ["index mine", "constraint positive", "cluster key", "ROW_PER_BLOCK"])
    bend.sql(f"DROP USER {user}", f"DROP ROLE {reader}", f"DROP ROLE {owner}")


def test_a_rebuild_drops_no_codec_check_or_on_update_clause(pg, ch, any_my):
    pg.sql("CREATE TABLE t (id int, at timestamp(0), doc json, x int)")
    for target in ch, any_my:
        mirror(pg, target)
    ch.sql("ALTER TABLE t MODIFY COLUMN id CODEC(ZSTD)")
    any_my.sql("ALTER TABLE t ADD CONSTRAINT positive CHECK (id > 0), MODIFY at datetime ON UPDATE CURRENT_TIMESTAMP")
    pg.sql("ALTER TABLE t DROP x")
    assert "the codec ZSTD" in refusal(pg, ch)
    assert "make: the ON UPDATE clause of at, the constraint positive;" in refusal(pg, any_my)


@pytest.mark.postgres_only
def test_a_rebuild_in_postgres_keeps_the_owner_and_the_settings(pg, pg2):
    pg.sql("CREATE TABLE t (id serial PRIMARY KEY, word text UNIQUE, x int)")
    mirror(pg, pg2, "--into", "*")
    owner = unique_name()
    pg2.sql(f"""CREATE ROLE {owner}; ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {owner}; GRANT SELECT ON t TO PUBLIC;
        ALTER TABLE t OWNER TO {owner}, REPLICA IDENTITY FULL, SET (fillfactor = 50, autovacuum_vacuum_scale_factor = 0.01)""")
    shown = """SELECT relowner::regrole, relacl, relreplident, reloptions @> '{fillfactor=50}', cardinality(reloptions)
               FROM pg_class WHERE oid = 't'::regclass"""
    before = pg2.sql(shown)
    pg.sql("ALTER TABLE t DROP x")
    assert actions(mirror(pg, pg2, "--into", "*")) == {"t": "rebuild"}
    assert pg2.sql(shown) == before


@pytest.mark.parametrize("kind", [pytest.param("pg2", marks=pytest.mark.postgres_only), "my", "lite"])
@pytest.mark.parametrize("rows", [2, 100_000])
def test_a_table_with_a_counter_is_made_anew(pg, kind, rows, request):
    target = request.getfixturevalue(kind)
    pg.sql(f"CREATE TABLE t (id serial PRIMARY KEY, x int, y int); INSERT INTO t (x) SELECT generate_series(1, {rows})")
    mirror(pg, target, "--into", "*")
    pg.sql("ALTER TABLE t DROP y")
    assert actions(mirror(pg, target, "--into", "*")) == {"t": "rebuild"}
    target.sql("INSERT INTO t (x) VALUES (0)")
    assert target.sql("SELECT id FROM t WHERE x = 0") == str(rows + 1)


def test_a_default_of_midnight_does_not_become_the_current_time(pg, lite):
    pg.sql("CREATE TABLE t (id int, midnight timestamp DEFAULT now()::date, today date DEFAULT now()::date)")
    assert "midnight" in headrace("mirror", pg, lite).stderr
    assert lite.sql("SELECT name FROM pragma_table_info('t') WHERE dflt_value IS NOT NULL") == "today"


def test_a_default_is_carried_only_if_its_casts_change_nothing(pg, lite):
    changed = [
        "numeric(6, 2) DEFAULT 1.26::numeric(2, 1)",
        "numeric(6, 2) DEFAULT 1.6::int",
        "numeric(6, 0) DEFAULT 126::numeric(3, -1)",
        "numeric(2, 1) DEFAULT 1.26",
        "float8 DEFAULT 0.1::real",
        "int DEFAULT 5::boolean::int",
        "text DEFAULT 'abcdef'::varchar(3)",
        "text DEFAULT 'ab '::bpchar",
        "text DEFAULT true",
        "time DEFAULT '01:02:03.6'::time(0)",
        "timestamp DEFAULT '2020-01-02 03:04:05.6'::timestamp(0)",
        "timestamp(0) DEFAULT '2020-01-02 03:04:05.6'",
        "timestamp DEFAULT '2020-01-02 03:04:05+02'::timestamptz",
        "timestamp DEFAULT '2020-01-02 03:04:05'::timestamp::date",
        "timestamp DEFAULT now()::timestamp(0)",
        "timestamp DEFAULT CURRENT_TIMESTAMP(0)",
    ]
    kept = {
        "numeric(6, 2) DEFAULT 1.5::numeric(2, 1)": "1.5",
        "numeric DEFAULT 7::numeric(10, 2)": "7",
        "bigint DEFAULT 5::bigint": "5",
        "float8 DEFAULT 2::real": "2.0",
        "text DEFAULT 'a::b'::varchar(9)": "a::b",
        "varchar(5) DEFAULT 'ab '": "ab ",
        "char(2) DEFAULT 'a '": "a ",
    }
    columns = [f"c{n} {column}" for n, column in enumerate([*kept, *changed])]
    pg.sql(f"CREATE TABLE t (id int, {', '.join(columns)})")
    omitted = left_out(mirror(pg, lite), "default")
    assert [column for column in columns if column.split()[0] in omitted] == columns[len(kept) :]
    lite.sql("INSERT INTO t (id) VALUES (1)")
    same = " AND ".join(f"c{n} = '{value}'" for n, value in enumerate(kept.values()))
    assert lite.sql(f"SELECT count(*) FROM t WHERE {same}") == "1"


@pytest.mark.parametrize("options", [(), ("--check-sql", "SELECT 1 FROM {stage} WHERE false")], ids=["held", "staged"])
def test_a_rebuilt_tables_key_keeps_its_name(lite, pg, options):
    lite.sql("CREATE TABLE t (id integer PRIMARY KEY, a int); INSERT INTO t VALUES (1, 1)")
    mirror(lite, pg, *options)
    lite.sql("ALTER TABLE t RENAME a TO b")
    assert actions(mirror(lite, pg, *options)) == {"t": "rebuild"}
    assert pg.sql("SELECT conname FROM pg_constraint WHERE conrelid = 't'::regclass AND contype = 'p'") == "t_pkey"
