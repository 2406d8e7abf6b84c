"""A mirror of MySQL or MariaDB in another database."""

import pytest
from support import headrace, report

SHOP = r"""
    CREATE TABLE store (id bigint unsigned AUTO_INCREMENT PRIMARY KEY, name varchar(255) DEFAULT 'it''s \\ new',
                        about text DEFAULT ('a''b'), is_open bit(1) DEFAULT b'1', size enum('s', 'l') DEFAULT 'l',
                        smile varchar(9) DEFAULT '😀', pay decimal(6, 2) DEFAULT -1.5 COMMENT 'By the hour',
                        changed timestamp(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3) ON UPDATE CURRENT_TIMESTAMP(3),
                        hash bigint unsigned, KEY by_name (name(191), pay DESC), KEY by_about (about(9)),
                        CONSTRAINT is_paid CHECK (pay <> 0)) CHARSET utf8mb4 COMMENT 'Our ''shops''';
    CREATE TABLE staff (id int unsigned AUTO_INCREMENT PRIMARY KEY, store bigint unsigned, mail varchar(50) UNIQUE,
                        CONSTRAINT works_at FOREIGN KEY (store) REFERENCES store (id) ON DELETE CASCADE);
    CREATE VIEW names AS SELECT name FROM store;
    CREATE TRIGGER lower_mail BEFORE INSERT ON staff FOR EACH ROW SET NEW.mail = LOWER(NEW.mail);
    CREATE PROCEDURE tidy() DELETE FROM staff;
    INSERT INTO store (id, hash) VALUES (1, 18446744073709551615), (40, 0); DELETE FROM store WHERE id = 40;
    INSERT INTO staff (store, mail) VALUES (1, 'a'), (NULL, NULL)"""


def left_out(result):
    return {(each["kind"], each["name"]) for each in result["not_carried"]}


@pytest.mark.postgres_only
def test_postgres_gets_the_design(any_my, pg):
    any_my.sql(SHOP)
    assert left_out(report("mirror", any_my, pg)) == {
        ("index collation", "mail"),
        *(("view", "names"), ("trigger", "lower_mail"), ("procedure", "tidy"), ("check constraint", "is_paid")),
        *(("ON UPDATE clause", "changed"), ("index", "by_about"), ("default", "smile")),
    }
    assert pg.rows("SELECT pg_typeof(id), hash FROM store") == [["bigint", "18446744073709551615"]]
    pg.sql("INSERT INTO store DEFAULT VALUES")
    new = "SELECT id, about, is_open, size, pay, changed > now() - interval '1 hour' FROM store WHERE id > 1"
    assert pg.rows(f"{new} AND name = (SELECT name FROM store WHERE id = 1)") == [["41", "a'b", "t", "l", "-1.50", "t"]]
    assert pg.rows("SELECT obj_description('store'::regclass), col_description('store'::regclass, 7)") == [
        ["Our 'shops'", "By the hour"]
    ]
    assert pg.rows("SELECT indexdef FROM pg_indexes WHERE indexname ~ '^st' AND indexname !~ 'pkey' ORDER BY 1") == [
        ["CREATE INDEX staff_works_at ON public.staff USING btree (store)"],
        ["CREATE INDEX store_by_name ON public.store USING btree (name, pay DESC)"],
        ["CREATE UNIQUE INDEX staff_mail ON public.staff USING btree (mail)"],
    ]
    assert pg.sql("SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE contype = 'f'").startswith(
        "FOREIGN KEY (store) REFERENCES store(id) ON "
    )

    # MySQL would answer from the statistics that the first run has made it cache.
    any_my.sql("INSERT INTO store (id) VALUES (70), (90); DELETE FROM store WHERE id = 90")
    assert {table["action"] for table in report("mirror", any_my, pg)["tables"]} == {"replace"}
    pg.sql("INSERT INTO store DEFAULT VALUES; DELETE FROM store WHERE id = 1")
    assert pg.rows("SELECT id FROM store UNION ALL SELECT id FROM staff ORDER BY 1") == [["2"], ["70"], ["91"]]


def test_a_counter_beyond_bigint_keeps_its_values(my, pg):
    my.sql("CREATE TABLE t (id serial PRIMARY KEY); INSERT INTO t VALUES (9223372036854775808)")
    assert ("counter", "id") in left_out(report("mirror", my, pg))
    assert pg.sql("SELECT id FROM t") == "9223372036854775808"


@pytest.mark.postgres_only
def test_a_foreign_key_that_holds_only_by_its_collation_is_left_out(any_my, pg):
    any_my.sql("""CREATE TABLE land (code varchar(2) PRIMARY KEY);
                  CREATE TABLE town (land varchar(2), CONSTRAINT lies_in FOREIGN KEY (land) REFERENCES land (code));
                  INSERT INTO land VALUES ('no'); INSERT INTO town VALUES ('NO')""")
    assert left_out(report("mirror", any_my, pg)) == {("foreign key", "lies_in"), ("index collation", "PRIMARY")}
    any_my.sql("UPDATE town SET land = 'no'")
    assert left_out(report("mirror", any_my, pg)) == {("index collation", "PRIMARY")}


def test_clickhouse_gets_keys_defaults_and_comments(any_my, ch):
    any_my.sql(SHOP)
    report("mirror", any_my, ch)
    ch.sql("INSERT INTO store (id) VALUES (2)")
    assert (
        ch.sql("SELECT uniqExact(name, about, is_open, size, pay), count(), toTypeName(any(id)) FROM store")
        == "1\t2\tUInt64"
    )
    assert (
        ch.sql(
            f"SELECT sorting_key, comment = 'Our ''shops''' FROM system.tables WHERE database = '{ch.name}' AND name = 'store'"
        )
        == "id\t1"
    )


@pytest.mark.parametrize(
    ("by", "bounds", "function"),
    [
        ("(YEAR(day))", ["2023", "2024"], "toYear"),
        ("(TO_DAYS(day))", ["0", "TO_DAYS('2023-02-01')", "TO_DAYS('2023-03-01')"], "toYYYYMM"),
        ("COLUMNS (day)", ["'2023-01-01'", "'2023-02-01'"], "toYYYYMM"),
    ],
)
def test_clickhouse_gets_time_partitions(any_my, ch, by, bounds, function):
    parts = (f"PARTITION p{n} VALUES LESS THAN ({bound})" for n, bound in enumerate([*bounds, "MAXVALUE"]))
    any_my.sql(f"CREATE TABLE t (id int, day date NOT NULL) PARTITION BY RANGE {by} ({', '.join(parts)})")
    headrace("mirror", any_my, ch)
    assert f"PARTITION BY {function}(day)" in ch.sql("SHOW CREATE TABLE t")


@pytest.mark.postgres_only
def test_a_reader_with_only_select_mirrors_zero_dates_as_null(any_my, pg):
    any_my.sql("CREATE TABLE t (id serial PRIMARY KEY, day date NOT NULL); INSERT INTO t VALUES (1, '0000-00-00')")
    with any_my.user("SELECT ON {}.*") as url:
        assert "zero_dates can only be null" in headrace("mirror", f"{url}&zero_dates=no", pg, status=2).stderr
        headrace("mirror", f"{url}&zero_dates=null", pg)
    pg.sql("INSERT INTO t (day) VALUES ('2024-05-01')")
    assert pg.rows("SELECT id, day IS NULL FROM t ORDER BY id") == [["1", "t"], ["2", "f"]]
