"""Job files: their keys, their parameters, YAML's traps, the line that a mistake gets, and their JSON Schema."""

import json
import signal
from functools import partial
from urllib.parse import urlsplit

import jsonschema
import pytest
import yaml
from files import pipe, save
from support import ROOT, finish, headrace, report, start, unique_name, wait_until

SECRET = "hunter2"
SCHEMA = jsonschema.Draft7Validator(json.loads((ROOT / "docs/job.schema.json").read_text()))
HEAD = "defaults: {source: people.csv, target: out.db}\ntables:\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, lite):
    """The working directory, with a source, and with the target out.db that `lite` reads."""
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "people.csv", "id,name\n1,Ann\n2,Bob\n3,Cy\n")
    lite.url = tmp_path / "out.db"
    return tmp_path


@pytest.fixture
def job(folder):
    return lambda text, name="job.yaml": save(folder / name, text).name


def mistake(*words, env=None):
    (line,) = headrace("run", *words, status=2, env=env).stderr.splitlines()
    assert SECRET not in line
    return line.removeprefix("headrace: ")


def test_the_example(pg, ch):
    pg.sql("""CREATE TABLE customers AS SELECT 7 AS id, 'Ann' AS name;
              CREATE TABLE orders (id int PRIMARY KEY, customer_id int, amount numeric(9, 2), region text);
              INSERT INTO orders VALUES (1, 7, 1.25, 'eu'), (2, 7, 2.5, 'eu'), (3, 7, 4, 'us')""")
    password = urlsplit(ch.url).password
    env = {"SHOP_URL": pg.url, "WAREHOUSE_URL": ch.url.replace(f":{password}", ""), "WAREHOUSE_PASSWORD": password}
    words = ROOT / "examples/job.yaml", "--param", "REGION=eu"
    SCHEMA.validate(yaml.safe_load(words[0].read_text()))

    planned = headrace("plan", *words, env=env).stdout
    assert [line for line in planned.splitlines() if line.startswith("==")] == [
        "== customers",
        "== orders",
        "== revenue",
    ]
    assert [entry["tables"][0]["target"] for entry in report("plan", *words, env=env)["entries"]] == [
        f"{ch.name}.{table}" for table in ("customers", "orders", "revenue")
    ]
    assert ch.tables() == []

    for _ in range(2):
        result = report("run", *words, env=env)
        assert (result["status"], result["error"], result["rows_read"], result["rows_written"]) == ("ok", None, 5, 5)
    assert ["total" in [check["name"] for check in entry["checks"]] for entry in result["entries"]] == [
        True,
        True,
        False,
    ]
    assert ch.rows("SELECT * FROM customers") == [["7", "Ann"]]
    assert ch.rows("SELECT id, total FROM orders ORDER BY id") == [["1", "1.25"], ["2", "2.5"]]
    assert ch.rows("SELECT * FROM revenue ORDER BY region") == [["eu", "3.75"], ["us", "4"]]
    assert "Decimal(18, 2)" in ch.sql("SHOW CREATE revenue")


@pytest.mark.parametrize("place", ["{user}@{host}/{database}?", "{host}/{database}?user={user}&"])
def test_a_password_needs_no_escapes_and_is_never_shown(pg, lite, job, place):
    user, password, parts = unique_name(), f"{SECRET} @/:?#%41&$$é", urlsplit(pg.url)
    pg.sql(f"CREATE ROLE {user} LOGIN PASSWORD '{password}'")
    place = place.format(user=user, host=f"{parts.hostname}:{parts.port}", database=parts.path[1:])
    file = job(f"""
connections:
  db:
    url: postgres://{place}sslmode=disable
    password: ${{PASSWORD}}
tables:
  - {{source: db, target: out.db, query: SELECT current_user::text, into: who}}""")
    good = headrace("run", file, "--verbose", "--json", env={"PASSWORD": password})
    assert lite.sql("SELECT * FROM who") == user
    bad = headrace("run", file, "--verbose", "--json", env={"PASSWORD": password + "x"}, status=1)
    assert "authentication failed" in bad.stderr
    assert SECRET not in good.stdout + good.stderr + bad.stdout + bad.stderr
    overridden = mistake(file, env={"PASSWORD": password, "HEADRACE_SOURCE_PASSWORD": SECRET})
    assert "HEADRACE_SOURCE_PASSWORD would override the password of the connection db" in overridden


def test_a_failure_does_not_stop_the_others_and_the_first_gives_the_status(lite, job):
    lite.sql("CREATE TABLE narrow (id INTEGER, name INTEGER) STRICT")
    file = job(HEAD + "  - into: first\n  - into: narrow\n  - {into: lost, source: no.csv}\n  - into: last\n")
    done = headrace("run", file, "--json", status=3)
    result = json.loads(done.stdout)
    assert (result["status"], result["error"], result["rows_written"]) == ("refused", "2 of 4 failed: narrow, lost", 6)
    outcomes = [(entry["name"], entry["status"], entry["rows_written"]) for entry in result["entries"]]
    assert outcomes == [("first", "ok", 3), ("narrow", "refused", 0), ("lost", "usage_error", 0), ("last", "ok", 3)]
    assert f"headrace: narrow: {result['entries'][1]['error']}\n" in done.stderr
    assert lite.tables() == ["first", "last", "narrow"]


def test_a_signal_ends_all_entries(pg, lite, job):
    file = job(
        HEAD + f"  - into: a\n  - {{into: b, source: '{pg.url}', query: 'SELECT 1 FROM pg_sleep(60)'}}\n  - into: c\n"
    )
    process = start("run", file, "--json")
    wait_until(pg.sleepers)
    process.send_signal(signal.SIGTERM)
    result = json.loads(finish(process, 143).stdout)
    assert [entry["status"] for entry in [result, *result["entries"]]] == ["interrupted", "ok", "interrupted"]
    assert lite.tables() == ["a"]


def test_lists_and_maps(lite, job, folder):
    save(folder / "odd.csv", 'id,"a, ""b""",c:d\n1,007,x\n')
    text = """
defaults: {source: odd.csv, target: out.db, check: [total, uniq=id], add_columns: true}
tables:
  - into: listed
    columns: ['a, "b"', 'c:d', id: "n:o"]
    check: []
  - into: mapped
    columns: {id: id, 'c:d': e}
    declare: {id: text, 'a, "b"': text, 'c:d': text}
    type: {e: VARCHAR(3)}
    meta: {row_hash: h}
    header: true
  - {into: worded, columns: "id:n", check: ~}
"""
    SCHEMA.validate(yaml.safe_load(text))
    entries = report("run", job(text))["entries"]
    assert [{"total", "uniq"} <= {check["name"] for check in entry["checks"]} for entry in entries] == [
        False,
        True,
        False,
    ]
    assert lite.rows("SELECT name FROM pragma_table_info('listed')") == [['a, "b"'], ["c:d"], ["n:o"]]
    assert lite.rows("SELECT name FROM pragma_table_info('mapped')") == [["id"], ["e"], ["h"]]
    assert lite.rows("SELECT type FROM pragma_table_info('mapped') LIMIT 2") == [["TEXT"], ["VARCHAR(3)"]]
    assert lite.sql("SELECT sum(n) FROM worded") == "1"


def test_compare_on_takes_a_connection(lite, job):
    lite.sql("CREATE TABLE two AS SELECT 1 AS id UNION SELECT 2")
    file = job("connections: {other: out.db}\n" + HEAD + "  - {check: total, compare-with: two, compare-on: other}")
    assert report("run", file, status=4)["entries"][0]["status"] == "check_failed"


def test_anchors_and_merge_keys(lite, job):
    text = "x-a: &a {columns: &id [id], into: a}\nx-b: &b {columns: [name], into: b}\n" + HEAD
    text += "  - *a\n  - {into: own, <<: *b}\n  - {<<: [*a, *b], into: earlier}\n  - {into: alias, columns: *id}\n"
    SCHEMA.validate(yaml.safe_load(text))
    headrace("run", job(text))
    firsts = {table: lite.sql(f"SELECT * FROM {table} LIMIT 1") for table in lite.tables()}
    assert firsts == {"a": "1", "own": "Ann", "earlier": "1", "alias": "1"}


def test_values_stay_the_text_that_was_written(lite, job):
    words = ["no", "on", "010", "1e3", "12:30", "0x1F", "1.10", "NULL", ".inf", "2024-01-02", "1_000", "True", "a$$b$c"]
    headrace(
        "run", job(HEAD + "".join(f"  - columns:\n      id: {word}\n    into: t{i}\n" for i, word in enumerate(words)))
    )
    assert [lite.sql(f"SELECT name FROM pragma_table_info('t{i}')") for i in range(len(words))] == words


@pytest.mark.parametrize(
    ("written", "value", "meant"),
    [
        ("${V}", "a\n  - into: other", "a\n  - into: other"),
        ("${V}", "null", "null"),
        ("${V}${V}", "${HOME}", "${HOME}${HOME}"),
        ("'[${V}] $${V} $$${V} $$ $1 {V}'", "x", "[x] ${V} $x $$ $1 {V}"),
        ("a${V}b", "", "ab"),
    ],
)
def test_parameters(job, written, value, meant):
    file = job(HEAD + f"  - mode: replace\n    name: {written}\n")
    assert [entry["name"] for entry in report("run", file, env={"V": value})["entries"]] == [meant]
    assert report("run", file, "--param", f"V={value}", env={"V": "loses"})["entries"][0]["name"] == meant


PLAIN = {"defaults": {"source": "people.csv", "target": "out.db"}, "tables": [{"columns": {"name": "é😀/"}, "jobs": 1}]}
BLOCK = yaml.safe_dump(PLAIN, allow_unicode=True)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("job.json", json.dumps(PLAIN)),
        ("job.json", "\ufeff" + json.dumps(PLAIN, indent="\t").replace("\n", "\r\n").replace("/", "\\/")),
        ("job", json.dumps(PLAIN, indent="\t")),
        ("job.yml", "\ufeff" + BLOCK.replace("\n", "\r\n")),
        ("job.yaml", f"# A comment\n---\n{BLOCK}\n\n---\n"),
        ("job.yaml", BLOCK.rstrip()),
        ("job.yaml", BLOCK.encode("utf-16")),
    ],
    ids=["json", "json of windows", "json with no ending", "yaml of windows", "markers", "no last line end", "utf-16"],
)
def test_ways_to_save_a_file(lite, job, name, text):
    headrace("run", job(text, name))
    assert lite.sql('SELECT group_concat("é😀/") FROM people') == "Ann,Bob,Cy"
    assert lite.sql("SELECT name FROM pragma_table_info('people')") == "é😀/"


@pytest.mark.parametrize(
    "dump",
    [
        *(partial(yaml.safe_dump, default_style=style, width=20) for style in (None, "'", '"', "|", ">")),
        partial(json.dumps, ensure_ascii=False),
        json.dumps,
    ],
)
def test_quotes_escapes_and_folded_lines_keep_their_text(job, dump):
    names = ["note <> '' AND b", "word word word \\b \\\\ud83d c", "a\n\n  b \t\n", "\x7f\x85 \u2028\ufeff😀é"]
    file = job(dump({**PLAIN, "tables": [{"name": name} for name in names]}))
    assert [entry["name"] for entry in report("plan", file)["entries"]] == names


def test_a_file_from_standard_input(lite):
    pipe(BLOCK.encode(), "run", "-")
    assert lite.tables() == ["people"]


def test_paths_start_in_the_working_directory(lite, job, folder):
    (folder / "jobs").mkdir()
    job(BLOCK, "jobs/job.yaml")
    headrace("run", "jobs/job.yaml")
    assert lite.tables() == ["people"]


def test_names_and_only(lite, job):
    file = job(HEAD + "  - {into: t, target: other.db}\n  - into: t\n  - {into: u, name: t}\n  - {}\n")
    assert [entry["name"] for entry in report("plan", file)["entries"]] == ["t#2", "t#3", "t", "people.csv"]
    headrace("run", file, "--only", "t", "--only", "people.csv")
    assert lite.tables() == ["people", "u"]


def test_a_flag_replaces_the_key_in_every_entry(lite, job):
    file = job(HEAD + "  - {into: a, mode: replace, check: [uniq=nothing]}\n  - into: b\n")
    for _ in range(2):
        headrace("run", file, "--mode", "append", "--check", "total")
    assert lite.rows("SELECT count(*) FROM a UNION ALL SELECT count(*) FROM b") == [["6"], ["6"]]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--table a", "--table does not go with a job file"),
        ("--into a", "--into does not go with a job file"),
        ("--mode apend", '--mode: "apend" is not one of'),
        ("--mode", "--mode needs a value"),
        ("--only c", '--only: no entry is called "c"; the entries are a, b'),
        (f"--param {SECRET}", "--param takes NAME=VALUE"),
        (f"--param DYA={SECRET}", "--param DYA: the job file has no ${DYA}"),
        ("--rejects bad.jsonl", "job.yaml, line 4: an earlier entry writes its rejects to bad.jsonl too"),
    ],
)
def test_wrong_flags(job, flags, message):
    assert mistake(job(HEAD + "  - into: a\n  - into: b\n"), *flags.split()).startswith(message)


# The line, the message, and whether the schema finds it too. Lines 1 to 3 are a good entry, which must not run.
MISTAKES = [
    ("  - into: a\n    mdoe: append", 5, 'there is no key "mdoe"; did you mean mode?', True),
    ("  - split_bye: a", 4, "did you mean split-by?", True),
    ("  - sorce: a.csv", 4, "did you mean source?", True),
    ("conections: {}", 4, "did you mean connections?", True),
    ("mode: append", 4, "mode belongs under defaults", True),
    ("version: 2\nlater: key", 4, "version 1 only", True),
    ("  - into: a\n    mode: apend", 5, "did you mean append?", True),
    ("  - jobs: many", 4, "not a number from 1 to 256", True),
    ("  - verify: maybe", 4, "verify takes true or false", True),
    ("  - where: [a, b]", 4, "where takes one value", True),
    ("  - key: {a: b}", 4, "key takes no map", True),
    ("  - key:\n    - a\n    - [b]", 6, "a list or a map cannot stand here", True),
    ("  - key: [a, null]", 4, "put quotes around null", True),
    ("  - [a]", 4, "an entry of tables is", True),
    ("connections: [a]", 4, "connections takes a map", True),
    (f"connections:\n  a: {{url: 'x://h', pasword: {SECRET}}}", 5, "did you mean password?", True),
    (f"connections:\n  a: {{url: 'x://h', password: a,{SECRET}}}", 5, "no keys but url and password", True),
    (f"connections:\n  a: {{password: {SECRET}}}", 5, "a connection is an address", True),
    (f"  - {{source:postgres://me:{SECRET}@h/db}}", 4, "put a space after a key's colon", True),
    ("  - check:\n    - total\n    - unique", 6, "did you mean uniq?", False),
    ("  - columns: []", 4, "columns is empty", False),
    ("  - into: a\n    where:\n    mode: append", 5, "where has no value", False),
    ("  - null: null", 4, "write null: 'null' for that word", False),
    ("  - into: a\n    into: b", 5, 'the key "into" is given twice', False),
    ("  - split-by: a\n    split_by: b", 5, 'the key "split-by" is given twice', False),
    ("  - name: a\n  - name: a", 5, 'another entry has the name "a"', False),
    ("  - target: null", 4, "this entry has no target", False),
    ("  - mode: replace-keys", 4, "needs `key: ...`", False),
    ("  - source: other.db", 4, "`table: ...` or `query: ...`", False),
    (f"  - target: postgress://me:{SECRET}@h/db", 4, "did you mean postgres://?", False),
    ("  - target: shpo\nconnections: {shop: a.db}", 4, 'no connection "shpo"; did you mean shop?', False),
    (f"connections:\n  a: {{url: 'x://u:{SECRET}@h', password: b}}", 5, "the url has a password too", False),
    (f"connections:\n  a: {{url: a.db, password: {SECRET}}}", 5, "a password needs a url", False),
    ("  - source: '-'\n  - source: '-'", 5, "reads standard input too", False),
    ("  - into: a\n    where: ${NOT_SET}", 5, "${NOT_SET} is not set", False),
    (f"  - where: ${{A:-{SECRET}}}", 4, "write ${NAME}", False),
    (f"  - where: !{SECRET} a", 4, "tags are not taken", False),
    (f"  - where: *{SECRET}", 4, "this alias has no complete anchor", False),
    ("x-a: &a [*a]", 4, "this alias has no complete anchor", False),
    ("  - <<: text", 4, "<< takes a map", False),
    ("  - {[a]: b}", 4, "a key must be text", False),
    ('  - where: "a\\0b"', 4, "an escape stands for NUL", False),
    ("  - into: a\0", 4, "not UTF-8", False),
    (f"  - into: a\n    where: {SECRET}: b\n    mode: append", 5, "the syntax is wrong", False),
    ("  - into: a\n  mode: append", 5, "must start in the same column", False),
    ("  - into:\u00a0a\n    mode: append", 5, "no-break space", False),
    ("```", 4, "remove the lines of ```", False),
    ("  - // why\n    mode: append", 5, "a comment starts with #", False),
    ("---\ntables: [a]", 5, "a second document", False),
]


@pytest.mark.parametrize(("text", "line", "message", "schema_knows"), MISTAKES, ids=[case[2] for case in MISTAKES])
def test_a_mistake_gets_its_line_before_anything_runs(job, lite, text, line, message, schema_knows):
    text = f"{HEAD}  - into: good\n{text}\n"
    said = mistake(job(text))
    assert said.startswith(f"job.yaml, line {line}: ")
    assert message in said
    assert not lite.url.exists()
    if schema_knows:
        assert not SCHEMA.is_valid(yaml.safe_load(text))


BOMB = "x-0: &0 [a, a]\n" + "".join(f"x-{i + 1}: &{i + 1} [{f'*{i}, ' * 9}]\n" for i in range(12))
CHAIN = "x-0: &0 []\n" + "".join(f"x-{i + 1}: &{i + 1} [*{i}]\n" for i in range(40))
WRONG_FILES = {
    "line 1: the file is empty": "# nothing\n",
    "line 1: a job file is a map": "id,name\n1,Ann\n",
    "tables needs a list": "tables: []",
    "a name belongs to one entry": "defaults: {name: a}",
    "save the file as UTF-8": "tables: [café]".encode("latin-1"),
    "job.yaml is past the limit of 16 MiB": b"#" * (2**24 + 1),
    "line 7: with aliases and parameters written out": BOMB,
    "line 1: the nesting is past the limit of 32": "[" * 100_000,
    "line 32: the nesting is past the limit of 32": CHAIN,
    "with the defaults written out": f"defaults: {{source: a.db, target: b.db, where: {'x' * 10**5}}}\ntables: [{'t,' * 200}]",
    "the entries are past the limit of 10000": f"tables: [{'t,' * 10_001}]",
}


@pytest.mark.parametrize("message", WRONG_FILES)
def test_wrong_files_and_limits(job, message):
    assert message in mistake(job(WRONG_FILES[message]))


def test_a_mistake_in_json_gets_its_line(job):
    file = job('{\n "tables": [\n  {"mdoe": "append"}\n ]\n}', "job.json")
    assert report("run", file, status=2)["error"] == 'job.json, line 3: there is no key "mdoe"; did you mean mode?'
    file = job('{\n "tables": [\n  {"mode" "append"}\n ]\n}', "job.json")
    assert mistake(file).startswith("job.json, line 3: the syntax is wrong")


def test_the_schema_has_every_option_of_copy_in_both_spellings():
    SCHEMA.check_schema(SCHEMA.schema)
    flags = {
        line.split()[0][2:] for line in headrace("run", "--help", "all").stdout.splitlines() if line.startswith("  --")
    }
    options = flags - {"json", "quiet", "verbose", "every", "metrics", "param", "only", "schema"}
    options -= {"params", "jvm", "jobid", "loglevel", "next-table"}
    keys = options | {option.replace("-", "_") for option in options} | {"name", "source", "target", "tables"}
    assert set(SCHEMA.schema["definitions"]["entry"]["properties"]) == keys
    SCHEMA.validate({"tables": [{"mode": "${M}", "jobs": "${N}", "verify": "${V}", "dump_version": 0.1}]})
