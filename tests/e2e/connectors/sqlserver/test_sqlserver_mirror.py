"""A mirror into SQL Server, and from it."""

import pytest
from support import headrace, report

pytestmark = pytest.mark.postgres_only

SHOP = r"""
    CREATE TABLE store (id serial PRIMARY KEY, manager int, name varchar(20) NOT NULL DEFAULT 'it''s \ né',
                        opened timestamp NOT NULL DEFAULT now(), is_open boolean DEFAULT true);
    CREATE TABLE staff (id int PRIMARY KEY, store int REFERENCES store ON DELETE CASCADE,
                        mail varchar(30) NOT NULL UNIQUE, pay numeric(6, 2) DEFAULT -1.5, hired date DEFAULT current_date);
    CREATE SCHEMA past; CREATE TABLE past.empty (note text);
    CREATE INDEX "By_pay_and_with_a_name_that_is_rather_long" ON staff (store, pay DESC);
    COMMENT ON TABLE store IS 'Our ''shops''';
    COMMENT ON COLUMN staff.pay IS 'By the hour';
    INSERT INTO store (manager) VALUES (1), (2);
    INSERT INTO staff (id, store, mail) VALUES (1, 1, 'a'), (2, 2, 'A');
    ALTER TABLE store ADD FOREIGN KEY (manager) REFERENCES staff;
    SELECT setval('store_id_seq', 40)"""


def mirror(source, target, *options):
    """What was done to each table, and what was left out."""
    result = report("mirror", source, target, *options)
    actions = {table["target"].split(".")[-1]: table["action"] for table in result["tables"]}
    return actions, sorted(each["kind"] for each in result["not_carried"])


def require_design(mssql, next_id):
    with pytest.raises(Exception, match=r"(?i)duplicate key"):
        mssql.sql("INSERT INTO staff (id, mail) VALUES (1, 'z')")
    with pytest.raises(Exception, match=r"(?i)duplicate key"):
        mssql.sql("INSERT INTO staff (id, mail) VALUES (9, 'a')")
    with pytest.raises(Exception, match=r"(?i)foreign key"):
        mssql.sql("INSERT INTO staff (id, store, mail) VALUES (9, 9, 'z')")
    with pytest.raises(Exception, match=r"(?i)foreign key"):
        mssql.sql("UPDATE store SET manager = 9")
    assert "staff_by_pay" in mssql.sql("SELECT name FROM sys.indexes WHERE object_id = object_id('staff')").lower()
    mssql.sql("INSERT INTO store (manager) VALUES (NULL)", "INSERT INTO staff (id, mail) VALUES (9, 'z')")
    new = "SELECT name, is_open FROM store WHERE manager IS NULL AND opened > '2020-01-01'"
    # A new identity that has been given values counts its first number as used.
    assert mssql.values(f"{new} AND id - {next_id} IN (0, 1)") == [("it's \\ né", True)]
    assert mssql.sql("SELECT id FROM staff WHERE mail = 'z' AND pay = -1.5 AND hired > '2020-01-01'") == "9"
    comments = mssql.values("SELECT CAST(value AS nvarchar(99)) FROM sys.extended_properties")
    assert sorted(comments) == [("By the hour",), ("Our 'shops'",)]


def test_the_design_arrives_and_outlasts_a_refresh(pg, mssql):
    pg.sql(SHOP)
    assert mirror(pg, mssql) == (dict.fromkeys(["empty", "staff", "store"], "create"), ["foreign key action"])
    require_design(mssql, 41)
    pg.sql("UPDATE store SET manager = 3 - manager; SELECT setval('store_id_seq', 70)")
    assert set(mirror(pg, mssql)[0].values()) == {"replace"}
    assert mssql.values("SELECT id, manager FROM store ORDER BY id") == [(1, 2), (2, 1)]
    require_design(mssql, 71)


def test_a_refresh_follows_a_changed_schema(pg, mssql):
    pg.sql(f"{SHOP}; CREATE TABLE gone (id int)")
    mirror(pg, mssql)
    pg.sql("""DROP TABLE gone; CREATE TABLE fresh AS SELECT 1 AS id; ALTER TABLE store ADD city text;
              UPDATE store SET city = 'Oslo'; ALTER TABLE staff ALTER pay TYPE numeric(12, 4);
              UPDATE staff SET pay = 12345678.1234""")
    assert mirror(pg, mssql)[0] == {"empty": "replace", "fresh": "create", "store": "replace", "staff": "rebuild"}
    assert mssql.tables() == ["empty", "fresh", "staff", "store"]
    assert mssql.sql("SELECT DISTINCT city, pay FROM store, staff") == "Oslo\t12345678.1234"
    require_design(mssql, 41)
    pg.sql("ALTER TABLE store ALTER name TYPE varchar(40)")
    assert mirror(pg, mssql)[0]["store"] == "rebuild"
    require_design(mssql, 41)
    mssql.sql("CREATE INDEX mine ON staff (hired)")
    pg.sql("ALTER TABLE staff ALTER pay TYPE numeric(14, 4)")
    assert "index mine" in headrace("mirror", pg, mssql, status=2).stderr


def test_a_mirror_from_it_has_the_design(mssql, pg):
    mssql.sql(
        "CREATE TABLE store (id int IDENTITY(40, 1) PRIMARY KEY, name nvarchar(20) NOT NULL DEFAULT N'it''s', "
        "opened datetime2 DEFAULT sysdatetime(), is_open bit DEFAULT 1)",
        "CREATE TABLE staff (id int PRIMARY KEY, store int REFERENCES store (id) ON DELETE CASCADE, "
        "mail varchar(30) NOT NULL UNIQUE, pay decimal(6, 2) DEFAULT -1.5 CHECK (pay < 99))",
        "CREATE INDEX by_pay ON staff (store, pay DESC)",
        "CREATE VIEW names AS SELECT name FROM store",
        "EXEC sp_addextendedproperty 'MS_Description', 'By the hour', 'SCHEMA', 'dbo', 'TABLE', 'staff', 'COLUMN', 'pay'",
        "INSERT INTO store (name) VALUES ('a'); INSERT INTO staff (id, store, mail) VALUES (1, 40, 'a')",
    )
    for action in "create", "replace":
        actions, left_out = mirror(mssql, pg)
        assert actions == {"staff": action, "store": action}
    # Babelfish lists the sequence behind an identity.
    assert set(left_out) - {"sequence"} == {"check constraint", "index collation", "view"}
    assert pg.sql("INSERT INTO store DEFAULT VALUES RETURNING id, name, opened IS NULL, is_open") == "41\tit's\tf\tt"
    assert pg.sql("INSERT INTO staff (id, mail) VALUES (2, 'b') RETURNING pay") == "-1.50"
    assert pg.sql("SELECT col_description('staff'::regclass, 4)") == "By the hour"
    assert pg.sql("SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE contype = 'f'").endswith("DELETE CASCADE")
    indexes = pg.sql("SELECT indexdef FROM pg_indexes WHERE tablename = 'staff'")
    assert "(store, pay DESC)" in indexes
    assert indexes.count("UNIQUE") == 2
