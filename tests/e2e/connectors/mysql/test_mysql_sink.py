"""A publish is one step, and the target keeps all that hangs on it."""

import re

import pytest
from mysqls import mysql_database
from relay import Relay
from support import copy, headrace, refusal, start

T = ("--table", "t")
REPLACE = (*T, "--mode", "replace")
OLD, NEW = [["1", "old"], ["9", "old"]], [["1", "new"], ["2", "new"]]
PLAIN = "CREATE TABLE t (id int PRIMARY KEY, v varchar(9)); INSERT INTO t VALUES (1, 'old'), (9, 'old');"


@pytest.fixture
def source(lite):
    lite.sql("CREATE TABLE t (id INTEGER NOT NULL PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'new'), (2, 'new')")
    return lite


def rows(database, table="t"):
    return database.rows(f"SELECT id, v FROM {table} ORDER BY 1, 2")


def is_renamed(source, target, *options):
    with Relay(target) as relay:
        copy(source, relay, *options)
    return b"AS staged" not in relay.sent


def test_a_new_table_is_its_stage(any_my, source):
    assert "RENAME TABLE" in headrace("plan", source, any_my, *T).stdout
    assert is_renamed(source, any_my, *T, "--cursor", "id")
    source.sql("INSERT INTO t VALUES (3, 'next')")
    assert copy(source, any_my, *T, "--cursor", "id")["rows_written"] == 1
    assert (rows(any_my), any_my.tables()) == ([*NEW, ["3", "next"]], ["t"])


def test_a_renamed_stage_is_all_that_the_target_was(any_my, pg):
    any_my.sql("""CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, v varchar(9) COLLATE utf8mb4_bin COMMENT 'a, b',
            d int DEFAULT 7, g int AS (d * 2) VIRTUAL, UNIQUE KEY u (id, v), KEY `by v, d` (v(3), d), KEY by_g (g))
            COMMENT 'ours' ROW_FORMAT = COMPACT;
        INSERT INTO t (id, v) VALUES (900, 'old'); CREATE VIEW seen AS SELECT * FROM t""")
    before = any_my.sql("SHOW CREATE TABLE t")
    job = ("--query", "SELECT n AS id, 'new' AS v FROM generate_series(0, 1) AS n", "--into", "t", "--mode", "replace")
    assert "DROP KEY `by v, d`" in headrace("plan", pg, any_my, *job).stdout
    with any_my.user("SELECT ON {}.t") as reader:
        assert is_renamed(pg, any_my, *job)
        assert headrace("copy", reader, "-", *T, "--format", "csv").stdout.split()[1:] == ["0,new,7,14", "1,new,7,14"]
    assert any_my.sql("SHOW CREATE TABLE t") == before
    assert any_my.sql("INSERT INTO t (v) VALUES ('own'); SELECT max(id) FROM seen") == "901"
    assert any_my.tables() == ["t"]


@pytest.mark.parametrize(
    "first", ["START TRANSACTION WITH CONSISTENT SNAPSHOT; SELECT 1", "BEGIN; SELECT count(*) FROM t"]
)
def test_an_older_transaction_keeps_its_rows(any_my, source, first):
    any_my.sql(PLAIN)
    with any_my.session() as ask:
        ask(first)
        copy(source, any_my, *REPLACE)
        assert ask("SELECT group_concat(v) FROM t") == "old,old"
    assert rows(any_my) == NEW


def test_a_rename_does_not_queue_behind_a_reader(maria, source):
    maria.sql(PLAIN)
    with maria.session() as ask:
        ask("SET TRANSACTION ISOLATION LEVEL READ COMMITTED; BEGIN; SELECT count(*) FROM t")
        assert "another session is using" in str(copy(source, maria, *REPLACE)["notes"])
    assert (rows(maria), maria.tables()) == (NEW, ["t"])


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ("ALTER TABLE t ADD KEY late (v)", 0),
        ("CREATE TRIGGER late AFTER INSERT ON t FOR EACH ROW SET @a = 1", 0),
        ("ALTER TABLE t MODIFY v varchar(3)", 2),
    ],
)
def test_a_change_during_the_load_is_not_undone(maria, source, change, status):
    maria.sql(PLAIN)
    shown, seen = "SHOW CREATE TABLE t; SHOW TRIGGERS", []

    def interfere(traffic, piece):
        if b"LOAD DATA" in piece:
            seen.append(maria.sql(f"{change}; {shown}"))
        return piece

    with Relay(maria, interfere) as relay:
        headrace("copy", source, relay, *REPLACE, status=status)
    assert [maria.sql(shown)] == seen
    assert rows(maria) == (OLD if status else NEW)


def test_triggers_stay_and_their_work_is_checked(any_my, source):
    any_my.sql(f"""{PLAIN} CREATE TABLE stock (n int); INSERT INTO stock VALUES (100);
        CREATE TRIGGER a BEFORE INSERT ON t FOR EACH ROW SET NEW.v = upper(NEW.v);
        CREATE TRIGGER b AFTER INSERT ON t FOR EACH ROW UPDATE stock SET n = n - 1""")
    source.sql("CREATE TABLE stock (n INTEGER); INSERT INTO stock VALUES (85)")
    assert "new" in refusal(source, any_my, *REPLACE, "--verify", status=4)
    assert "cannot switch off" in refusal(source, any_my, *REPLACE, "--triggers", "off", status=2)
    assert "which this command loads too" in refusal(
        source, any_my, "--table", "*", "--mode", "append", "--where", "rowid <> 1", status=2
    )
    assert rows(any_my) == OLD
    # This user cannot see the triggers.
    with any_my.user(
        "SELECT, INSERT, DELETE, UPDATE, CREATE, DROP, ALTER ON {}.*", "REFERENCES, PROCESS ON *.*"
    ) as url:
        copy(source, url, *REPLACE)
    assert (rows(any_my), any_my.sql("SELECT n FROM stock")) == ([["1", "NEW"], ["2", "NEW"]], "98")


def test_children_outlast_a_replace_of_their_parents(any_my, source):
    any_my.sql(f"""{PLAIN} CREATE TABLE c (id int, v text, CONSTRAINT up FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE);
        INSERT INTO c VALUES (1, 'child'), (9, 'child')""")
    assert re.search(r"foreign key up.* 9$", refusal(source, any_my, *REPLACE))
    assert rows(any_my) == OLD
    any_my.sql("DELETE FROM c WHERE id = 9")
    copy(source, any_my, *REPLACE)
    assert (rows(any_my), rows(any_my, "c")) == (NEW, [["1", "child"]])
    source.sql("CREATE TABLE c (id INTEGER, v TEXT); INSERT INTO c VALUES (3, 'new')")
    assert "foreign key" in refusal(source, any_my, "--table", "*", "--mode", "replace")
    source.sql("INSERT INTO t VALUES (3, 'new')")
    copy(source, any_my, "--table", "*", "--mode", "replace")
    any_my.sql("DELETE FROM t")
    assert rows(any_my, "c") == []


@pytest.mark.parametrize("action", ["CASCADE", "SET NULL"])
def test_a_child_that_the_user_cannot_see_is_orphaned_only_by_choice(any_my, source, action):
    any_my.sql(PLAIN)
    with mysql_database(any_my.server) as other, any_my.user("ALL ON {}.*") as url:
        other.sql(
            f"CREATE TABLE c (id int, FOREIGN KEY (id) REFERENCES {any_my.name}.t (id) ON DELETE {action});"
            "INSERT INTO c VALUES (1), (9)"
        )
        for mode in "replace", "sync":
            message = refusal(source, url, *T, "--mode", mode)
            assert "GRANT REFERENCES ON *.*" in message
            assert "--allow-orphans" in message
            assert (rows(any_my), other.sql("SELECT * FROM c ORDER BY 1").split()) == (OLD, ["1", "9"])
        copy(source, url, *REPLACE, "--allow-orphans")
        assert (rows(any_my), other.sql("SELECT * FROM c ORDER BY 1").split()) == (NEW, ["1", "9"])
        assert "`t` (`id`)" in other.sql("SHOW CREATE TABLE c")


def test_a_table_that_is_nobodys_parent_needs_no_global_grant(any_my, source):
    any_my.sql(PLAIN + "ALTER TABLE t ADD twice int AS (id * 2), ADD INDEX (v)")
    with any_my.user("ALL ON {}.*") as url:
        copy(source, url, *REPLACE)
    assert any_my.rows("SELECT id, v FROM t ORDER BY id") == NEW


UNIQUE = "CREATE TABLE t (id int PRIMARY KEY, v varchar(9) UNIQUE); INSERT INTO t VALUES (1, 'old');"
CHILD = "CREATE TABLE c (v varchar(9), FOREIGN KEY (v) REFERENCES {}.t (v) ON UPDATE {}); INSERT INTO c VALUES ('old')"
UPSERT_ONE = ["--table", "t", "--mode", "upsert", "--where", "id = 1"]


def test_an_upsert_cascades_to_no_child(any_my, source):
    any_my.sql(UNIQUE + CHILD.format(any_my.name, "CASCADE"))
    assert "would refer to a row" in refusal(source, any_my, *UPSERT_ONE)
    assert any_my.sql("SELECT v FROM c") == "old"
    any_my.sql("DELETE FROM c")
    copy(source, any_my, *UPSERT_ONE)
    assert rows(any_my) == [["1", "new"]]


def test_an_upsert_changes_no_child_that_the_user_cannot_see(maria, maria2, source):
    maria.sql(UNIQUE)
    with maria.user("ALL ON {}.*") as url:
        maria2.sql(CHILD.format(maria.name, "RESTRICT"))
        assert "foreign key" in refusal(source, url, *UPSERT_ONE)
        maria2.sql("DROP TABLE c; " + CHILD.format(maria.name, "SET NULL"))
        assert "--allow-orphans" in refusal(source, url, *UPSERT_ONE)
        copy(source, url, *UPSERT_ONE, "--allow-orphans")
    assert (rows(maria), maria2.sql("SELECT v FROM c")) == ([["1", "new"]], "old")


@pytest.mark.parametrize(
    "mode",
    [
        ("--mode", "replace"),
        ("--mode", "replace-where", "--scope", "id < 10"),
        ("--mode", "replace-keys", "--key", "v"),
        ("--mode", "upsert", "--key", "id", "--deleted-when", "v=gone"),
    ],
)
def test_a_child_that_the_user_cannot_see_is_not_orphaned(any_my, source, mode):
    any_my.sql(f"{PLAIN} CREATE TABLE seen (id int, FOREIGN KEY (id) REFERENCES t (id)); INSERT INTO seen VALUES (1)")
    source.sql("UPDATE t SET v = 'old'" + "; INSERT INTO t VALUES (9, 'gone')" * ("upsert" in mode))
    with mysql_database(any_my.server) as other, any_my.user("ALL ON {}.*") as url:
        other.sql(
            f"CREATE TABLE c (id int, FOREIGN KEY (id) REFERENCES {any_my.name}.t (id)); INSERT INTO c VALUES (1), (9)"
        )
        assert "foreign key" in refusal(source, url, *T, *mode, "--allow-orphans")
        assert rows(any_my) == OLD
        other.sql("DELETE FROM c WHERE id = 9")
        copy(source, url, *T, *mode, "--allow-orphans")
        assert (rows(any_my), other.sql("SELECT * FROM c")) == ([["1", "old"], ["2", "old"]], "1")


@pytest.mark.parametrize(("last", "repeat_loads"), [(b"RENAME TABLE", True), (b"REPLACE INTO", False)])
def test_a_run_id_counts_from_the_rename_on(any_my, source, last, repeat_loads):
    any_my.sql(PLAIN)
    job, started = (*REPLACE, "--run-id", "tonight"), []

    def kill(traffic, piece):
        if last in piece:
            started[0].kill()
            return b""
        return piece

    with Relay(any_my, kill) as relay:
        started.append(start("copy", source, relay, *job))
        started[0].communicate()
    assert (started[0].returncode, rows(any_my)) == (-9, OLD if repeat_loads else NEW)
    for loads in repeat_loads, False:
        any_my.sql("INSERT INTO t VALUES (5, 'own') ON DUPLICATE KEY UPDATE v = v")
        copy(source, any_my, *job)
        assert (rows(any_my), any_my.tables()) == (NEW if loads else [*NEW, ["5", "own"]], ["t"])


def test_a_mirror_follows_keyless_tables_where_the_server_adds_primary_keys(my, pg):
    pg.sql("CREATE TABLE a AS SELECT 1 AS id, 2 AS x; CREATE TABLE b AS SELECT 1 AS id; CREATE TABLE gone (id int)")
    with my.setting("sql_generate_invisible_primary_key", 1):
        headrace("mirror", pg, my)
        pg.sql("ALTER TABLE a DROP x; UPDATE b SET id = 2; DROP TABLE gone")
        headrace("mirror", pg, my)
    assert (my.tables(), my.rows("SELECT *, a.my_row_id FROM a, b")) == (["a", "b"], [["1", "2", "1"]])


def test_a_trigger_leaves_no_orphan(any_my, source):
    any_my.sql(f"""{PLAIN} CREATE TABLE p (id int PRIMARY KEY); INSERT INTO p VALUES (1);
        CREATE TABLE c (id int, CONSTRAINT up FOREIGN KEY (id) REFERENCES p (id) ON DELETE CASCADE); INSERT INTO c VALUES (1);
        CREATE TRIGGER a AFTER DELETE ON t FOR EACH ROW DELETE FROM `p` WHERE id = OLD.id""")
    with any_my.user("ALL ON {}.*") as url:
        assert "foreign key up" in refusal(source, url, *REPLACE, "--allow-orphans")
    assert rows(any_my) == OLD
    copy(source, any_my, *REPLACE)
    assert (rows(any_my), any_my.rows("SELECT * FROM c")) == (NEW, [])


def test_a_delete_leaves_the_checks_as_the_user_set_them(maria, source):
    maria.sql(f"""{PLAIN} CREATE TABLE p (id int PRIMARY KEY); INSERT INTO p VALUES (1), (9);
        ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES p (id); CREATE TABLE c (id int, FOREIGN KEY (id) REFERENCES t (id))""")
    assert "foreign key" in refusal(source, maria, *REPLACE)
    copy(source, maria, *REPLACE, "--pre-sql", "SET foreign_key_checks = 0")
    assert rows(maria) == NEW


def test_the_users_sql_cannot_change_how_values_are_stored(any_my, source):
    any_my.sql("CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, v text)")
    source.sql("UPDATE t SET id = 0 WHERE id = 1")
    assert "must stay in UTC" in refusal(source, any_my, *T, "--pre-sql", "SET time_zone = '+08:00'", status=2)
    copy(source, any_my, *T, "--pre-sql", "SET sql_mode = 'ANSI'")
    assert rows(any_my) == [["0", "new"], ["2", "new"]]


def test_long_values_differ_by_their_ends(any_my, lite):
    def add(*ends):
        for end, at in ends:
            lite.sql(f"INSERT INTO t VALUES ('{'x' * 3000}{end}', {at})")

    def ends(table):
        return any_my.sql(f"SELECT group_concat(right(id, 1), at ORDER BY right(id, 1), at) FROM {table}")

    lite.sql("CREATE TABLE t (id TEXT, at INTEGER)")
    add(("a", 1), ("b", 2), ("c", 3), ("a", 3))
    increment = (*T, "--into", "log", "--mode", "append", "--cursor", "at")
    copy(lite, any_my, *increment)
    copy(lite, any_my, *T, "--mode", "upsert", "--key", "id", "--cursor", "at")
    any_my.sql("CREATE TABLE own (id longtext, at bigint)")
    copy(lite, any_my, *T, "--into", "own", "--mode", "upsert", "--key", "id", "--cursor", "at")
    assert ends("t") == ends("own") == "a3,b2,c3"
    add(("b", 3), ("d", 3))
    copy(lite, any_my, *increment)
    assert ends("log") == "a1,a3,b2,b3,c3,d3"


def test_a_large_document_is_sorted(my, my2):
    my.sql(
        "CREATE TABLE t (id int, v json); INSERT INTO t SELECT 1, json_array(repeat('x', 400000)); INSERT INTO t SELECT * FROM t"
    )
    copy(my, my2, *T, "--mode", "upsert", "--key", "id")
    assert my2.sql("SELECT count(*) FROM t") == "1"


def test_a_server_that_adds_primary_keys(my, lite):
    lite.sql("CREATE TABLE t (my_row_id INTEGER, v TEXT); INSERT INTO t VALUES (7, 'new')")
    with my.setting("sql_generate_invisible_primary_key", 1):
        my.sql("CREATE TABLE t (v text)")
        copy(lite, my, *T, "--mode", "append")
    assert my.rows("SELECT my_row_id, v FROM t") == [["7", "new"]]


def test_a_table_that_refers_to_itself(maria, lite):
    maria.sql("CREATE TABLE t (id int PRIMARY KEY, v int, FOREIGN KEY (v) REFERENCES t (id))")
    lite.sql("CREATE TABLE t (id INTEGER, v INTEGER); INSERT INTO t VALUES (1, 2), (2, 3)")
    assert refusal(lite, maria, *T).endswith(" 3")
    lite.sql("INSERT INTO t VALUES (3, NULL)")
    assert copy(lite, maria, *T)["rows_written"] == 3


def test_a_failed_publish_leaves_no_table_and_no_column(any_my, source):
    any_my.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (2)")
    source.sql("CREATE TABLE a (id INTEGER); INSERT INTO a VALUES (1)")
    assert "Duplicate" in refusal(source, any_my, "--table", "*", "--mode", "append", "--add-columns")
    assert (any_my.tables(), any_my.rows("SELECT * FROM t")) == (["t"], [["2"]])


@pytest.mark.parametrize("mode", ["upsert", "replace-keys"])
@pytest.mark.parametrize("other", ["A", "á", "a "])
def test_keys_that_a_collation_merges_are_refused(maria, lite, mode, other):
    maria.sql("CREATE TABLE t (id varchar(5) PRIMARY KEY, v text); INSERT INTO t VALUES ('a', 'old')")
    lite.sql(f"CREATE TABLE t (id TEXT, v TEXT); INSERT INTO t VALUES ('{other}', 'new')")
    assert "are one under" in refusal(lite, maria, *T, "--mode", mode, "--key", "id")
    assert rows(maria) == [["a", "old"]]
    maria.sql("DELETE FROM t")
    lite.sql("INSERT INTO t VALUES ('a', 'new')")
    refusal(lite, maria, *T, "--mode", mode, "--key", "id")
    for _ in range(2):
        copy(lite, maria, *T, "--into", "made", "--mode", mode, "--key", "id")
    assert maria.sql("SELECT count(*) FROM made") == "2"


def test_an_upsert_takes_the_newest_rows_and_deletes(any_my, lite):
    any_my.sql("""CREATE TABLE t (id int, v text, at int, gone int);
        INSERT INTO t VALUES (1, 'newer', 9, 0), (2, 'old', 1, 0), (3, 'old', 1, 0), (NULL, 'old', 1, 0), (2, 'twin', 1, 0)""")
    lite.sql("""CREATE TABLE t (id INTEGER, v TEXT, at INTEGER, gone INTEGER);
        INSERT INTO t VALUES (1, 'late', 5, 0), (2, 'first', 2, 0), (2, 'new', 3, 0), (3, '', 2, 1), (NULL, 'new', 2, 0)""")
    copy(
        lite,
        any_my,
        *T,
        "--mode",
        "upsert",
        "--key",
        "id",
        "--cursor",
        "at",
        "--since",
        "0",
        "--deleted-when",
        "gone=1",
    )
    assert rows(any_my) == [[r"\N", "new"], ["1", "newer"], ["2", "new"]]


@pytest.mark.parametrize("key", ["int NOT NULL", "int NULL", "text NULL"])
def test_a_key_without_an_index_does_not_compare_each_row_with_each(any_my, pg, key):
    def rows_read():
        return sum(int(count) for _, count in any_my.rows("SHOW GLOBAL STATUS LIKE 'Handler%read%next'"))

    any_my.sql(f"CREATE TABLE t (id {key}, v text); INSERT INTO t SELECT n, 'old' FROM {any_my.numbers(500)}")
    for word, mode, repeats in ("a", "upsert", 0), ("b", "upsert", 1), ("c", "replace-keys", 0):
        query = f"SELECT n % 700 AS id, '{word}' AS v FROM generate_series(1, {700 + repeats}) AS n"
        before = rows_read()
        copy(pg, any_my, "--query", query, "--into", "t", "--mode", mode, "--key", "id")
        assert rows_read() - before < 50_000, word
        assert any_my.rows("SELECT count(*), min(v), max(v) FROM t") == [["700", word, word]]
    assert any_my.tables() == ["t"]


@pytest.mark.parametrize("mode", [("--mode", "replace"), ("--mode", "replace-keys", "--key", "k")])
def test_the_search_for_rows_that_are_gone_does_not_compare_each_row_with_each(any_my, pg, mode):
    def rows_read():
        return sum(int(count) for _, count in any_my.rows("SHOW GLOBAL STATUS LIKE 'Handler%read%next'"))

    any_my.sql(f"""CREATE TABLE t (id int PRIMARY KEY, v varchar(200) UNIQUE, k int);
        INSERT INTO t SELECT n, n, n % 500 FROM {any_my.numbers(1000)}""")
    query = "SELECT n AS id, n::text AS v, n % 500 AS k FROM generate_series(300, 1299) AS n"
    before = rows_read()
    with any_my.user("ALL ON {}.*") as url:
        copy(pg, url, "--query", query, "--into", "t", *mode, "--allow-orphans")
    assert rows_read() - before < 100_000
    assert any_my.rows("SELECT count(*), min(id) FROM t") == [["1000", "300"]]


def test_replace_partitions(any_my, source):
    any_my.sql("""CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id)
            (PARTITION low VALUES LESS THAN (5), PARTITION high VALUES LESS THAN (10));
        INSERT INTO t VALUES (4, 'old'), (9, 'old'); CREATE TABLE h (id int, v text) PARTITION BY HASH (id)""")
    copy(source, any_my, *T, "--mode", "auto")
    assert rows(any_my) == [*NEW, ["9", "old"]]
    source.sql("INSERT INTO t VALUES (10, 'beyond')")
    assert "no partition" in refusal(source, any_my, *T, "--mode", "replace-partitions")
    assert "HASH" in refusal(source, any_my, *T, "--into", "h", "--mode", "replace-partitions", status=2)


def test_an_upsert_moves_a_row_to_a_later_partition_once(any_my, source):
    source.sql("REPLACE INTO t SELECT value, 'z' FROM generate_series(1, 9)")
    any_my.sql("""CREATE TABLE t (id int NOT NULL, v varchar(9)) PARTITION BY RANGE COLUMNS (v)
            (PARTITION low VALUES LESS THAN ('m'), PARTITION high VALUES LESS THAN (MAXVALUE));
        INSERT INTO t VALUES (1, 'a'), (2, 'a'); CREATE TABLE updated (id int);
        CREATE TRIGGER noted AFTER UPDATE ON t FOR EACH ROW INSERT INTO updated VALUES (NEW.id)""")
    copy(source, any_my, *T, "--mode", "upsert", "--key", "id")
    assert rows(any_my) == [[str(n), "z"] for n in range(1, 10)]
    assert any_my.rows("SELECT id FROM updated ORDER BY id") == [["1"], ["2"]]


def test_the_users_sql(maria, source):
    maria.sql(PLAIN)
    append = (*T, "--mode", "append")
    refusal(source, maria, *append, "--pre-sql", "DELETE FROM t", "--post-sql", "SELECT nope", status=1)
    assert "commits" in refusal(source, maria, *T, "--mode", "custom", "--publish-sql", "TRUNCATE t", status=2)
    for early in "TRUNCATE {target}", "CREATE TABLE x (n int); DELETE FROM t", "DROP TABLE IF EXISTS `t`":
        assert "ahead of the publish" in refusal(source, maria, *append, "--pre-sql", early, status=2)
    assert rows(maria) == OLD
    job = (
        *REPLACE,
        "--pre-sql",
        "CREATE TABLE backup AS SELECT * FROM t",
        "--post-sql",
        "CREATE INDEX made ON {target} (v)",
    )
    assert "not in one step" in headrace("plan", source, maria, *job).stdout
    copy(source, maria, *job)
    assert rows(maria) == NEW
    assert "made" in maria.sql("SHOW INDEX FROM t")


def test_a_scope_sees_the_defaults_of_unloaded_columns(any_my, source):
    any_my.sql("CREATE TABLE t (id int, v text, k varchar(9) DEFAULT 'it''s', e varchar(9) DEFAULT (concat('a', 'b')))")
    copy(source, any_my, *T, "--mode", "replace-where", "--scope", "k = 'it''s' AND e = 'ab'")
    assert rows(any_my) == NEW


@pytest.mark.postgres_only
def test_a_column_is_widened_with_all_its_attributes(any_my, pg):
    pg.sql("CREATE TABLE t (id int PRIMARY KEY, v varchar(3)); INSERT INTO t VALUES (1, 'old')")
    copy(pg, any_my, *T)
    any_my.sql(
        "ALTER TABLE t MODIFY id int AUTO_INCREMENT, MODIFY v varchar(3) COLLATE utf8mb4_bin DEFAULT 'x' COMMENT 'it''s'"
    )
    before = any_my.sql("SHOW CREATE TABLE t")
    pg.sql("ALTER TABLE t ALTER id TYPE bigint, ALTER v TYPE varchar(9); UPDATE t SET v = 'longer'")
    copy(pg, any_my, *REPLACE)
    after = any_my.sql("SHOW CREATE TABLE t")
    assert after.replace("bigint", "int").replace("(20)", "(11)").replace("(9)", "(3)") == before != after
    assert rows(any_my) == [["1", "longer"]]


def test_a_server_that_demands_primary_keys(my, source):
    my.sql(PLAIN)
    with my.setting("sql_require_primary_key", 1):
        copy(source, my, *T, "--mode", "upsert", "--verify")
    assert rows(my) == [*NEW, OLD[1]]


def test_odd_names_under_a_servers_odd_modes(any_my, lite):
    lite.sql(
        """CREATE TABLE "a`'\\b" ("k, `\\" INTEGER PRIMARY KEY, "v""(?" TEXT); INSERT INTO "a`'\\b" VALUES (1, '')"""
    )
    with any_my.setting("sql_mode", "'ANSI,NO_BACKSLASH_ESCAPES,ONLY_FULL_GROUP_BY'"):
        for mode in "append", "replace", "upsert":
            copy(lite, any_my.server.url(), "--table", "*", "--into", f"{any_my.name}.*", "--mode", mode, "--verify")
    assert any_my.rows("SELECT * FROM `a``'\\b`") == [["1", ""]]


def test_what_cannot_be_a_target(maria, source):
    maria.sql("CREATE TABLE t (id int, v text) ENGINE = MyISAM; CREATE VIEW w AS SELECT * FROM t")
    assert "ENGINE = InnoDB" in refusal(source, maria, *T, status=2)
    assert "is a view" in refusal(source, maria, *T, "--into", "w", status=2)


SHOP = """CREATE TABLE a (id serial PRIMARY KEY, code varchar(9) UNIQUE, note text DEFAULT 'it''s', ok boolean DEFAULT true,
        at timestamp(0) DEFAULT now());
    COMMENT ON TABLE a IS 'of a'; COMMENT ON COLUMN a.note IS 'of note'; CREATE INDEX by_note ON a (note);
    INSERT INTO a (code) VALUES ('x'), ('X'); SELECT setval('a_id_seq', 40);
    CREATE TABLE b (id int REFERENCES a); INSERT INTO b VALUES (1)"""


@pytest.mark.postgres_only
def test_a_mirror_carries_the_design_and_follows_its_changes(any_my, pg):
    pg.sql(SHOP)
    any_my.sql("CREATE TABLE b (id int); INSERT INTO b VALUES (7)")
    assert "--take-over" in headrace("mirror", pg, any_my, status=2).stderr
    headrace("mirror", pg, any_my, "--take-over")
    for _ in range(2):
        definition = any_my.sql("SHOW CREATE TABLE a")
        assert all(words in definition for words in ("'of a'", "'of note'", "UNIQUE KEY `a_code_key`"))
        headrace("mirror", pg, any_my)
    any_my.sql("INSERT INTO a (code) VALUES ('own')")
    assert any_my.rows("SELECT id, note, ok, at IS NOT NULL FROM a WHERE code = 'own'") == [["41", "it's", "1", "1"]]

    pg.sql("ALTER TABLE a DROP COLUMN ok; DROP TABLE b")
    with any_my.user("ALL ON {}.*") as url:
        assert "drop the table" in headrace("mirror", pg, url, status=2).stderr
    headrace("mirror", pg, any_my)
    assert ("`ok`" not in any_my.sql("SHOW CREATE TABLE a"), any_my.tables()) == (True, ["a"])


@pytest.mark.postgres_only
def test_a_mirror_is_refreshed_by_rows_for_a_user_of_one_database(maria, pg):
    pg.sql(SHOP)
    with maria.user("ALL ON {}.*") as url:
        headrace("mirror", pg, url)
        pg.sql("INSERT INTO b VALUES (2); CREATE TABLE c (id serial PRIMARY KEY, v int UNIQUE)")
        assert "--allow-orphans" in headrace("mirror", pg, url, status=3).stderr
        headrace("mirror", pg, url, "--allow-orphans")
    assert maria.sql("SELECT sum(id) FROM b") == "3"
    assert re.search("AUTO_INCREMENT.*UNIQUE KEY", maria.sql("SHOW CREATE TABLE c"), re.S)
