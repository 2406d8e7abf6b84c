"""Each target takes a batch of a log's net changes, whatever its constraints would say to the steps in between."""

from dataclasses import dataclass

import pytest
from logs import capture
from support import GREENPLUM, Database

WITH_CONSTRAINTS = ["pg2", "my", "maria", "lite", "mssql"]
ENGINES = {"ch": " ENGINE = MergeTree ORDER BY id"}


@dataclass
class Pair:
    source: Database
    target: Database
    kind: str

    def define(self, *statements):
        """On both sides."""
        for statement in statements:
            self.source.sql(statement)
            self.target.sql(statement + ENGINES.get(self.kind, ""))

    def apply(self, changes, *options):
        """Returns why a table was read in full, if one was."""
        self.source.sql(changes)
        return capture(self.source, self.target, *options, table="*")

    def require(self, *queries):
        for query in queries:
            assert sorted(self.target.rows(query)) == sorted(self.source.rows(query))


@pytest.fixture
def pair(request, logged):
    return Pair(logged, request.getfixturevalue(request.param), request.param)


def targets(*kinds):
    return pytest.mark.parametrize("pair", kinds, indirect=True)


@targets(*WITH_CONSTRAINTS, "ch", "bend")
def test_deletes_pass_not_null_and_checks_and_an_emptied_table_goes_on(pair):
    pair.define("CREATE TABLE t (id int NOT NULL, note varchar(9) NOT NULL, amount decimal(9, 2) NOT NULL)")
    pair.source.sql("ALTER TABLE t ADD PRIMARY KEY (id)")
    options = "--check", "not_null", "--check", "uniq=id", "--mode", "replace"
    pair.apply("INSERT INTO t VALUES (1, 'a', 1.25), (2, 'b', 2.25), (3, 'c', 3.25)", *options)
    for changes in (
        "DELETE FROM t WHERE id = 2; UPDATE t SET note = 'z' WHERE id = 3; INSERT INTO t VALUES (4, 'd', 4.25)",
        "INSERT INTO t VALUES (5, 'e', 5.25); DELETE FROM t WHERE id = 5; UPDATE t SET id = 6 WHERE id = 1",
        "DELETE FROM t",
        "INSERT INTO t VALUES (7, 'g', 7.25)",
    ):
        assert pair.apply(changes, *options) == ""
        pair.require("SELECT id, note, amount FROM t")


def test_a_delta_table_takes_deletes_beside_required_columns(logged, delta):
    logged.sql("CREATE TABLE t (id numeric PRIMARY KEY, note text NOT NULL); INSERT INTO t VALUES (1, 'a'), (2.0, 'b')")
    capture(logged, delta)
    logged.sql("DELETE FROM t WHERE id = 1; UPDATE t SET id = 2.00, note = 'z'; INSERT INTO t VALUES (3, 'c')")
    assert capture(logged, delta) == ""
    assert delta.rows() == [(2, "z"), (3, "c")]


@targets("pg2", "ch", "lite")
def test_a_row_that_a_transform_now_drops_is_deleted(pair):
    pair.source.sql("CREATE TABLE t (id int PRIMARY KEY, note text NOT NULL)")
    options = "--transform", "note=drop_if(=, hidden)", "--meta", "row_hash"
    pair.apply("INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'hidden'), (4, 'd')", *options)
    hashes = pair.target.rows("SELECT row_hash FROM t WHERE id = 4")
    changes = (
        "UPDATE t SET note = CASE id WHEN 1 THEN 'hidden' WHEN 3 THEN 'c' ELSE note END; DELETE FROM t WHERE id = 2"
    )
    assert pair.apply(changes, *options) == ""
    assert pair.target.rows("SELECT id, note FROM t ORDER BY id") == [["3", "c"], ["4", "d"]]
    assert pair.target.rows("SELECT row_hash FROM t WHERE id = 4") == hashes


@targets(*WITH_CONSTRAINTS)
@pytest.mark.parametrize("has_own_column", [False, True])
def test_unique_values_change_hands(pair, has_own_column):
    if pair.kind == "mssql" and pair.target.is_babelfish:
        pytest.skip("unlike SQL Server, Babelfish checks a unique index after each row")
    if pair.kind == "pg2" and GREENPLUM:
        pytest.skip("Greenplum has no two unique keys that share no column")
    pair.define(
        "CREATE TABLE t (id int PRIMARY KEY, name varchar(9) NOT NULL UNIQUE)",
        "CREATE TABLE child (id int PRIMARY KEY, t int, FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE)",
    )
    pair.apply("INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd'); INSERT INTO child VALUES (1, 1), (2, 2)")
    if has_own_column:
        pair.target.sql("ALTER TABLE t ADD own int")
        pair.target.sql("UPDATE t SET own = id * 10")
    pair.apply(
        """UPDATE t SET name = '' WHERE id = 1; UPDATE t SET name = 'a' WHERE id = 2; UPDATE t SET name = 'b' WHERE id = 1;
        DELETE FROM t WHERE id = 3; INSERT INTO t VALUES (0, 'c');
        UPDATE t SET name = 'e' WHERE id = 4; INSERT INTO t VALUES (5, 'd')"""
    )
    pair.require("SELECT id, name FROM t", "SELECT id, t FROM child")
    if has_own_column:
        assert pair.target.sql("SELECT own FROM t WHERE own > 0 ORDER BY id").split() == ["10", "20", "40"]


@targets(*WITH_CONSTRAINTS)
@pytest.mark.parametrize("action", ["NO ACTION", "CASCADE"])
def test_parents_and_children_come_and_go_in_one_batch(pair, action):
    pair.define(
        "CREATE TABLE t (id int PRIMARY KEY, boss int, FOREIGN KEY (boss) REFERENCES t (id))",
        f"CREATE TABLE child (id int PRIMARY KEY, t int NOT NULL, FOREIGN KEY (t) REFERENCES t (id) ON DELETE {action})",
    )
    pair.apply(
        """INSERT INTO t VALUES (1, NULL), (2, 1), (3, 1), (4, NULL);
        INSERT INTO child VALUES (1, 1), (2, 2), (3, 3), (4, 4)"""
    )
    pair.apply(
        """INSERT INTO t VALUES (9, NULL), (8, 9); UPDATE t SET boss = 8 WHERE id = 3; INSERT INTO child VALUES (5, 8);
        UPDATE child SET t = 9 WHERE id = 1; DELETE FROM child WHERE id = 2; DELETE FROM t WHERE id IN (1, 2)"""
    )
    pair.require("SELECT id, boss FROM t", "SELECT id, t FROM child")


@targets("pg2", "my", "maria", "lite")
def test_new_rows_refer_to_each_other_in_a_circle(pair):
    tables = "CREATE TABLE t (id int PRIMARY KEY, head int)", "CREATE TABLE staff (id int PRIMARY KEY, t int)"
    keys = "FOREIGN KEY (head) REFERENCES staff (id)", "FOREIGN KEY (t) REFERENCES t (id)"
    apart = [*tables, f"ALTER TABLE t ADD {keys[0]}", f"ALTER TABLE staff ADD {keys[1]}"]
    inline = [f"{table[:-1]}, {key})" for table, key in zip(tables, keys, strict=True)]
    pair.source.sql(";".join(apart))
    pair.target.sql(";".join(inline if pair.kind == "lite" else apart))
    pair.apply("INSERT INTO t VALUES (1, NULL); INSERT INTO staff VALUES (1, 1)")
    for changes in (
        "INSERT INTO t VALUES (2, NULL); INSERT INTO staff VALUES (2, 2); UPDATE t SET head = id",
        "UPDATE t SET head = NULL WHERE id = 1; DELETE FROM staff WHERE id = 1; DELETE FROM t WHERE id = 1",
    ):
        pair.apply(changes)
        pair.require("SELECT id, head FROM t", "SELECT id, t FROM staff")


@targets(*WITH_CONSTRAINTS)
def test_no_delete_cascades_to_a_table_that_only_the_target_has(pair):
    pair.define("CREATE TABLE t (id int PRIMARY KEY)")
    pair.apply("INSERT INTO t VALUES (1), (2)")
    pair.target.sql("CREATE TABLE notes (t int, FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE)")
    pair.target.sql("INSERT INTO notes VALUES (1)")
    pair.apply("DELETE FROM t WHERE id = 2")
    pair.source.sql("DELETE FROM t")
    assert "foreign key" in capture(pair.source, pair.target, table="*", status=3)
    assert pair.target.rows("SELECT id FROM t JOIN notes ON notes.t = id") == [["1"]]


@targets("my", "maria", "mssql", "pg2")
def test_a_key_changes_only_its_case_where_the_target_ignores_that(pair):
    kind = {"pg2": "citext", "mssql": "varchar(9)"}.get(pair.kind, "varchar(9) COLLATE utf8mb4_general_ci")
    if pair.kind == "pg2":
        pair.target.sql("CREATE EXTENSION citext")
    pair.source.sql("CREATE TABLE t (id varchar(9) PRIMARY KEY, n int)")
    pair.target.sql(f"CREATE TABLE t (id {kind} PRIMARY KEY, n int)")
    pair.apply("INSERT INTO t VALUES ('a', 1), ('B', 2)")
    pair.target.sql(f"CREATE TABLE notes (t {kind}, FOREIGN KEY (t) REFERENCES t (id))")
    pair.target.sql("INSERT INTO notes VALUES ('a')")
    pair.apply("UPDATE t SET id = translate(id, 'aB', 'Ab')")
    pair.require("SELECT id, n FROM t")
