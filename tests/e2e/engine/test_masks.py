"""--mask: joins and uniqueness hold, and no real value gets out."""

import hashlib
import hmac
import json

import pytest
from support import copy, headrace, refusal

import headrace as library

KEY = "0123456789abcdef-test"
ENV = {"HEADRACE_MASK_KEY": KEY}
OTHER_KEY = {"HEADRACE_MASK_KEY": KEY + "2"}
SECRET = "ada@example.com"


def masks(*rules):
    return [word for rule in rules for word in ("--mask", rule)]


def hashed(text):
    return hmac.new(KEY.encode(), text.encode(), hashlib.sha256).hexdigest()[:32]


@pytest.fixture
def people(pg):
    pg.sql(
        "CREATE TABLE people (id int PRIMARY KEY, email varchar(20), born date, score int, at int);"
        f"INSERT INTO people VALUES (1, '{SECRET}', '1815-12-10', 70000, 1), (2, NULL, NULL, 5, 2)"
    )
    return pg


@pytest.mark.parametrize("kind", ["pg2", "ch", "lite"])
def test_the_rules(people, kind, request):
    target = request.getfixturevalue(kind)
    copy(people, target, "--table", "people", *masks("EMAIL=hash", "people.born=null", "sc*=constant(7)"), env=ENV)
    rows = target.rows("SELECT coalesce(email, 'none'), CAST(born IS NULL AS int), score FROM people ORDER BY id")
    assert rows == [[hashed(SECRET), "1", "7"], ["none", "1", "7"]]


def test_null_makes_a_new_column_nullable(ch, ch2):
    ch.sql("CREATE TABLE t ENGINE = MergeTree ORDER BY id AS SELECT 1 AS id, 'a' AS s")
    copy(ch, ch2, "--table", "t", "--mask", "s=null")
    assert ch2.rows("SELECT * FROM t") == [["1", r"\N"]]


@pytest.mark.postgres_only
def test_joins_and_keys_hold_across_types(pg, pg2):
    values = "SELECT i, 'c' || i, md5(i::text)::uuid FROM generate_series(-300, 3000) i"
    pg.sql(
        "CREATE TABLE a (id smallint PRIMARY KEY, code char(6) UNIQUE, u uuid);"
        "CREATE TABLE b (id bigint, code text, u text); CREATE TABLE c (id numeric(4), code varchar(5), u uuid);"
        f"INSERT INTO a {values}; INSERT INTO b {values}; INSERT INTO c {values}"
    )
    copy(pg, pg2, "--table", "*", *masks("id=hash", "code=scramble", "u=hash"), env=ENV)
    joined = "a JOIN b ON (a.id, a.code::text, a.u::text) = (b.id, b.code, b.u) JOIN c ON (a.id, a.u) = (c.id, c.u)"
    assert pg2.rows(f"SELECT count(*), count(DISTINCT c.code), count(DISTINCT c.u) FROM {joined}") == [["3301"] * 3]
    assert pg2.sql("SELECT pg_typeof(id) || ' ' || pg_typeof(u) FROM a LIMIT 1") == "smallint uuid"
    assert pg2.sql("SELECT count(*) FROM pg_constraint WHERE conrelid = 'a'::regclass AND contype = 'p'") == "1"
    assert pg2.sql("SELECT count(*) FROM a WHERE u = md5(id::text)::uuid") == "0"


def test_a_number_changes_and_stays_within_its_type(pg, pg2):
    ends = [-(2**63), -(2**31) - 1, -(2**31), -129, -128, 127, 128, 2**31 - 1, 2**31, 2**63 - 1]
    pg.sql(f"CREATE TABLE t AS SELECT n, n AS was FROM unnest(ARRAY{[*ends, *range(-20, 120)]}::bigint[]) n")
    copy(pg, pg2, "--table", "t", "--mask", "n=hash", env=ENV)
    for new, old in ((int(n), int(was)) for n, was in pg2.rows("TABLE t")):
        assert new != old
        assert len(str(new)) == len(str(old))
        assert all((-(2**bits) <= new < 2**bits) == (-(2**bits) <= old < 2**bits) for bits in (7, 15, 31))


def test_results_never_change(tmp_path):
    """Users keep them, and join them with those of later releases."""
    (tmp_path / "t.csv").write_text("n,text\n123456,Ab-12 é Жук 北京\n")
    out = headrace("copy", tmp_path / "t.csv", "print:", *masks("n=hash", "text=scramble"), env=ENV).stdout
    assert out == "838395\tIk-02 ô юец 猴氩\n"


def test_scramble_keeps_the_shape_and_ignores_case(pg, pg2):
    pg.sql("CREATE TABLE t (i int, s varchar(9)); INSERT INTO t VALUES (1, 'Ab.c-12é🙂'), (2, 'aB.C-12é🙂'), (3, '')")
    copy(pg, pg2, "--table", "t", "--mask", "s=scramble", env=ENV)
    (first,), (second,), (empty,) = pg2.rows("SELECT '>' || s FROM t ORDER BY i")
    assert (first[:8].swapcase(), len(first), empty) == (second[:8], 10, ">")
    assert (first[1].isupper(), first[3], first[5], first[6:8].isdigit()) == (True, ".", "-", True)
    assert first[:8] != ">Ab.c-12"


def test_null_and_constant_take_any_type(pg, pg2):
    pg.sql("CREATE TABLE t AS SELECT '{{1},{2}}'::int[] AS a, point(1, 2) AS p, '{\"a\": 1}'::jsonb AS j, now() AS at")
    pg.sql("ALTER TABLE t ALTER a SET NOT NULL, ALTER at SET NOT NULL")
    copy(pg, pg2, "--table", "t", *masks("*=null", "t.j=constant({})", "t.p=constant('(0,0)')"))
    assert pg2.rows("SELECT pg_typeof(a), a IS NULL, p, j, at IS NULL FROM t") == [
        ["integer[]", "t", "(0,0)", "{}", "t"]
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (masks("emial=hash"), "--mask emial matches no column of the source; did you mean"),
        (masks("orders.email=hash"), "matches no column"),
        (masks("email=md5"), "the rule is hash, scramble, null or constant"),
        (masks("born=scramble"), "use null or constant"),
        (masks("born=constant(soon)"), "is no value of its type"),
        ([*masks("at=hash"), "--cursor", "at"], "is the cursor"),
        ([*masks("id=hash"), "--split-by", "id"], "--split-by"),
        ([*masks("email=hash"), "--columns", "email", "--verify"], "--verify"),
        ([*masks("id=constant(1)"), "--mode", "upsert", "--key", "id"], "different rows would become one"),
    ],
)
def test_refusals(people, pg2, options, message):
    assert message in refusal(people, pg2, "--table", "people", *options, status=2, env=ENV)
    assert pg2.tables() == []


@pytest.mark.parametrize("rules", [["email=scramble"], ["email=scramble", "id=hash"]])
@pytest.mark.postgres_only
def test_verify_compares_the_other_columns(people, pg2, rules):
    job = ("--table", "people", *masks(*rules), "--verify", "--mode", "replace")
    copy(people, pg2, *job, env=ENV)
    headrace("mirror", people, pg2, *masks(*rules), "--verify", "--take-over", env=ENV)
    pg2.sql("""CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN new.score = 1; RETURN new; END';
               CREATE TRIGGER spoil BEFORE INSERT ON people FOR EACH ROW EXECUTE FUNCTION spoil()""")
    assert SECRET not in refusal(people, pg2, *job, status=4, env=ENV)
    # The source gives other rows when it is read again.
    query = ("--query", "SELECT *, random() FROM people", "--into", "other", *masks(*rules), "--verify")
    message = refusal(people, pg2, *query, status=4, env=ENV)
    assert "differ from" in message
    assert SECRET not in message


def test_verify_shows_no_masked_value_of_a_file(tmp_path, lite):
    (tmp_path / "t.csv").write_text(f"email,n\n{SECRET},1\n")
    result = headrace("copy", tmp_path / "t.csv", lite, *masks("email=hash"), "--verify", "--verbose", env=ENV)
    assert "checks passed: verify" in result.stderr
    assert SECRET not in result.stderr


def test_a_key_is_needed(people, pg2):
    options = ("--table", "people", "--mask", "email=hash")
    assert "HEADRACE_MASK_KEY" in refusal(people, pg2, *options, status=2, env={"HEADRACE_MASK_KEY": "short"})


def test_a_hash_is_not_cut(people, pg2):
    pg2.sql("CREATE TABLE people (id int, email varchar(20), born date NOT NULL, score int, at int)")
    assert "use scramble" in refusal(people, pg2, "--table", "people", "--mask", "email=hash", status=2, env=ENV)
    assert "NOT NULL" in refusal(people, pg2, "--table", "people", "--mask", "born=null", status=2)


@pytest.mark.postgres_only
def test_a_column_that_is_computed_from_a_masked_one(people, pg2):
    people.sql("ALTER TABLE people ADD loud text GENERATED ALWAYS AS (upper(email)) STORED")
    assert '"loud"' in refusal(people, pg2, "--table", "people", "--mask", "email=null", status=2)
    copy(people, pg2, "--table", "people", "--mask", "born=null")


@pytest.mark.postgres_only
def test_a_mirror_keeps_its_keys_and_moves_its_sequences(pg, pg2):
    pg.sql(
        "CREATE TABLE p (id serial PRIMARY KEY, n int GENERATED ALWAYS AS IDENTITY, mail text UNIQUE);"
        "CREATE TABLE k (id int REFERENCES p); INSERT INTO p (mail) SELECT i FROM generate_series(1, 300) i;"
        "INSERT INTO k SELECT id FROM p"
    )
    headrace("mirror", pg, pg2, *masks("id=hash", "n=hash", "mail=hash"), env=ENV)
    assert pg2.sql(f"SELECT count(*) FROM p JOIN k USING (id) WHERE mail = '{hashed('7')}'") == "1"
    assert pg2.rows("SELECT nextval('p_id_seq') > max(id), nextval('p_n_seq') > max(n) FROM p") == [["t", "t"]]


def test_python_takes_a_dict(people, pg2, monkeypatch):
    monkeypatch.setenv("HEADRACE_MASK_KEY", KEY)
    people.sql("CREATE TABLE bad AS SELECT 1 AS n")
    pg2.sql("CREATE TABLE bad (other int)")
    tables = ["bad", {"table": "people", "mask": {"born": None}}]
    with pytest.raises(library.PartialError) as failure:
        library.copy(people.url, pg2.url, tables=tables, mask={"email": "hash"}, keep_going=True)
    assert [table["target"] for table in failure.value.result.failed_tables] == ["public.bad"]
    assert pg2.rows("SELECT email, born IS NULL FROM people WHERE id = 1") == [[hashed(SECRET), "t"]]


def test_both_ends_of_a_foreign_key_are_masked_alike(people, pg2):
    people.sql("CREATE TABLE orders (buyer int REFERENCES people); INSERT INTO orders VALUES (1)")
    assert "give both the rule hash" in refusal(people, pg2, "--table", "*", "--mask", "id=hash", status=2, env=ENV)
    copy(people, pg2, "--table", "*", *masks("id=hash", "buyer=hash"), env=ENV)
    assert pg2.sql("SELECT email FROM orders JOIN people ON id = buyer") == SECRET


@pytest.mark.parametrize(
    "fault",
    [("--type", "score=smallint"), ("--check", "not_null=born"), ("--transform", "email=parse(integer)")],
    ids=["cast", "check", "transform"],
)
@pytest.mark.parametrize("rejects", [False, True])
def test_no_message_or_reject_shows_a_value(people, pg2, tmp_path, fault, rejects):
    people.sql("UPDATE people SET born = NULL")
    file = tmp_path / "rejects.jsonl"
    options = ("--table", "people", "--mask", "email=hash", *fault, *(("--rejects", file) if rejects else ()))
    status = 0 if rejects else 4 if "--check" in fault else 3
    result = headrace("copy", people, pg2, *options, "--verbose", "--json", status=status, env=ENV)
    assert "ada" not in result.stdout + result.stderr
    if rejects:
        assert "ada" not in file.read_text()
        assert json.loads(file.read_text().splitlines()[0])["row"]["email"] == "(masked)"


@pytest.mark.parametrize("line", [f"x,{SECRET}", f"1,{SECRET},3", f'1,"{SECRET}"x'])
def test_a_line_that_cannot_be_read_is_not_shown(pg2, tmp_path, line):
    source, file = tmp_path / "t.csv", tmp_path / "rejects.jsonl"
    source.write_text(f"id,email\n1,a\n{line}\n")
    pg2.sql("CREATE TABLE t (id int, email text)")
    assert "ada" not in refusal(source, pg2, "--mask", "email=hash", env=ENV)
    copy(source, pg2, "--mask", "email=hash", "--rejects", file, env=ENV)
    assert file.read_text()
    assert "ada" not in file.read_text()


def test_a_failure_of_the_source_shows_no_value(people, pg2):
    query = ("--query", "SELECT email, email::int AS n FROM people", "--into", "t")
    assert "ada" not in refusal(people, pg2, *query, "--mask", "t.email=null", status=1)


def test_an_increment_follows_a_new_mask_and_refuses_a_new_key(people, pg2):
    increment = ("--table", "people", "--cursor", "at")
    people.sql("INSERT INTO people (id, at) VALUES (3, 3)")
    copy(people, pg2, *increment, "--type", "email=text")
    copy(people, pg2, *increment, "--mask", "email=hash", env=ENV)
    assert pg2.sql("SELECT email FROM people WHERE id = 1") == hashed(SECRET)
    assert copy(people, pg2, *increment, "--mask", "email=hash", env=ENV)["rows_written"] == 0
    state = pg2.sql("TABLE _headrace_state")
    assert SECRET not in state
    assert KEY not in state
    copy(people, pg2, *increment, "--mask", "id=hash", "--mode", "replace", env=ENV)
    assert "another --mask or HEADRACE_MASK_KEY" in refusal(
        people, pg2, *increment, "--mask", "id=hash", status=2, env=OTHER_KEY
    )


def test_the_masks_of_a_job_file_add_up(people, pg2, tmp_path):
    people.sql("CREATE TABLE others AS TABLE people")
    job = tmp_path / "job.yaml"
    job.write_text(
        f"defaults: {{source: '{people.url}', target: '{pg2.url}', mask: {{email: hash}}}}\n"
        "tables:\n"
        "  - mask: [at=constant(0)]\n"
        "    tables: ['*', {table: people, mask: {born: null}}]\n"
    )
    headrace("run", job, "--mask", "score=constant(1)", env=ENV)
    shown = "SELECT email, at, score, born IS NULL FROM {} WHERE id = 1"
    assert pg2.rows(shown.format("people")) == [[hashed(SECRET), "0", "1", "t"]]
    assert pg2.rows(shown.format("others")) == [[hashed(SECRET), "0", "1", "f"]]


@pytest.mark.parametrize("kind", ["ch2", "maria"])
def test_no_slice_shows_a_masked_key(pg, kind, request):
    source = request.getfixturevalue(kind)
    pg.sql("CREATE TABLE t (id bigint PRIMARY KEY); INSERT INTO t SELECT 918273645000 + generate_series(1, 900)")
    copy(pg, source, "--table", "t", *(("--partition-by", "intDiv(id, 500)") if kind == "ch2" else ()))
    job = ("copy", source, pg, "--table", "t", "--mode", "replace", "--jobs", "3", "--verbose")
    for rules, is_cut in (((), True), (masks("id=hash"), False)):
        result = headrace(*job, *rules, "--json", env=ENV)
        shown = result.stdout + result.stderr
        assert any(bound in shown for bound in ("918273645", b"918273645".hex(), "183654729")) == is_cut


@pytest.mark.postgres_only
@pytest.mark.parametrize("masked", ["people", "chiefs"])
def test_a_table_and_its_heirs_are_masked_alike(people, pg2, masked):
    people.sql("CREATE TABLE staff () INHERITS (people); CREATE TABLE chiefs () INHERITS (staff)")
    people.sql("INSERT INTO chiefs TABLE people")
    tables = ("--table", "people", "--table", "chiefs")
    assert "share rows" in refusal(people, pg2, *tables, "--mask", f"{masked}.email=null", status=2)
    headrace("mirror", people, pg2, "--mask", "email=null")
    assert pg2.rows("SELECT count(*), count(email) FROM people") == [["4", "0"]]


@pytest.mark.postgres_only
def test_the_foreign_key_of_a_partition_counts(people, pg2):
    people.sql("CREATE TABLE orders (at int, buyer int) PARTITION BY RANGE (at)")
    people.sql("CREATE TABLE all_orders PARTITION OF orders (FOREIGN KEY (buyer) REFERENCES people) DEFAULT")
    assert '"buyer" of public.orders' in refusal(people, pg2, "--table", "*", "--mask", "id=hash", status=2, env=ENV)


@pytest.mark.postgres_only
def test_a_masked_column_is_widened(people, pg2):
    job = ("--table", "people", "--mode", "replace", *masks("id=hash", "email=scramble"))
    copy(people, pg2, *job, env=ENV)
    people.sql("ALTER TABLE people ALTER id TYPE bigint, ALTER email TYPE varchar(30)")
    people.sql("INSERT INTO people VALUES (5000000000, repeat('a', 30))")
    copy(people, pg2, *job, env=ENV)
    assert pg2.rows("SELECT length(max(id)::text), max(length(email)) FROM people") == [["10", "30"]]
