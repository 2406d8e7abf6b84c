"""Large objects keep their OIDs, and change with the tables in one step."""

import pytest
from mirrors import assert_equal, mirror, refused, schemas
from support import headrace, unique_name

pytestmark = pytest.mark.postgres_only

DOCUMENTS = """
    CREATE TABLE documents (id int PRIMARY KEY, body oid);
    INSERT INTO documents VALUES (1, lo_from_bytea(101, 'small')), (2, lo_create(102)), (3, lo_from_bytea(103, 'to go')),
        (4, lo_from_bytea(4000000000, (SELECT string_agg(sha256(n::text::bytea), '') FROM generate_series(1, 20000) n)));
    COMMENT ON LARGE OBJECT 101 IS 'it''s small'"""


@pytest.fixture
def source(pg):
    pg.sql(DOCUMENTS)
    return pg


def test_they_arrive_and_follow_the_source(source, pg2):
    mirror(source, pg2)
    assert_equal(source, pg2)
    source.sql("""SELECT lo_put(4000000000, 300000, 'changed'), lo_truncate(lo_open(101, 131072), 2), lo_unlink(103),
                  lo_put(102, 600000, 'past a hole'), lo_from_bytea(104, 'new'); COMMENT ON LARGE OBJECT 101 IS NULL""")
    before = pg2.sql("SELECT oid, md5(lo_get(oid)) FROM pg_largeobject_metadata ORDER BY 1")
    headrace("mirror", source, pg2, "--post-sql", "SELECT 1 / 0", status=3)
    assert pg2.sql("SELECT oid, md5(lo_get(oid)) FROM pg_largeobject_metadata ORDER BY 1") == before
    mirror(source, pg2)
    assert_equal(source, pg2)
    assert schemas(pg2) == ["_headrace_mirror", "public"]


def test_those_of_the_user_are_left_alone(source, pg2):
    pg2.sql("SELECT lo_from_bytea(101, 'my own, and longer'), lo_from_bytea(7, 'mine')")
    assert "large object 101" in refused(source, pg2)
    mirror(source, pg2, "--take-over")
    assert pg2.sql("SELECT encode(lo_get(101), 'escape')") == "small"
    source.sql("SELECT lo_unlink(oid) FROM pg_largeobject_metadata; SELECT lo_create(9)")
    mirror(source, pg2, "--skip-large-objects")
    assert pg2.sql("SELECT count(*) FROM pg_largeobject_metadata") == "5"
    source.sql("SELECT lo_unlink(9)")
    mirror(source, pg2)
    assert pg2.sql("SELECT oid FROM pg_largeobject_metadata") == "7"


def test_more_of_them_than_the_server_has_locks(source, pg2):
    many = "SELECT count(lo_create(n)) FROM generate_series(1000, 21000) n"
    source.sql(many)
    mirror(source, pg2)
    assert pg2.sql("SELECT count(*) FROM pg_largeobject_metadata") == "20005"
    source.sql("DELETE FROM pg_largeobject_metadata WHERE oid BETWEEN 1000 AND 21000")
    mirror(source, pg2)
    assert_equal(source, pg2)


def test_owners_and_grants_on_request(source, pg2):
    role = unique_name()
    source.sql(
        f"CREATE ROLE {role}; ALTER LARGE OBJECT 101 OWNER TO {role}; GRANT SELECT ON LARGE OBJECT 102 TO PUBLIC"
    )
    for change in (
        "",
        f"ALTER LARGE OBJECT 103 OWNER TO {role}; GRANT ALL ON LARGE OBJECT 102 TO {role} WITH GRANT OPTION",
    ):
        source.sql(f"{change}; SELECT 1")
        mirror(source, pg2, "--owners", "--grants")
        assert_equal(source, pg2, with_rights=True)
        pg2.sql("GRANT UPDATE ON LARGE OBJECT 102 TO PUBLIC")


@pytest.mark.parametrize("options", [("--mask", "id=null"), ("--exclude", "documents"), ("--where", "id = 1")])
def test_they_do_not_show_what_is_held_back(source, pg2, options):
    source.sql("CREATE TABLE other (id int)")
    assert "--skip-large-objects" in refused(source, pg2, *options)
    mirror(source, pg2, "--exclude", "other")
    pg2.sql("SELECT lo_create(7)")
    mirror(source, pg2, *(("--mask", "body=null") if "--mask" in options else options), "--skip-large-objects")
    assert pg2.sql("SELECT oid FROM pg_largeobject_metadata") == "7"
