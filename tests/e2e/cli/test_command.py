"""The command line: help, reports, progress, and the one line that a mistake gets."""

import contextlib
import json
import os
import pty
import re
import socket
from urllib.parse import urlsplit

import pytest
from relay import Relay
from support import copy, finish, headrace, refusal, report, start

from testbed.process import HOST

SECRET = "hunter2"


@pytest.fixture
def orders(pg):
    pg.sql("""CREATE TABLE orders (id int PRIMARY KEY, amount numeric, note text);
              INSERT INTO orders SELECT i, i / 4.0, 'note ' || i FROM generate_series(1, 1000) i; ANALYZE orders""")
    return pg


@pytest.fixture
def closed_port():
    """Held, so that nothing else can listen on it."""
    with socket.socket() as holder:
        holder.bind((HOST, 0))
        yield holder.getsockname()[1]


def with_password(database, password):
    parts = urlsplit(database.url)
    user = parts.username if password is None else f"{parts.username}:{password}"
    return parts._replace(netloc=f"{user}@{parts.hostname}:{parts.port}").geturl()


@pytest.mark.parametrize("words", [["--help"], ["-h"], ["help"]])
def test_help_has_every_command_with_an_example(words):
    text = headrace(*words).stdout
    for command in ("copy", "plan", "diff", "inspect"):
        assert f"headrace {command} postgres://" in text
    assert "Exit status" in headrace(*words, "status").stdout


@pytest.mark.parametrize(
    ("command", "own", "foreign"),
    [
        ("inspect", "--table", "--mode"),
        ("diff", "--key", "--mode"),
        ("state", "--state-name", "--table"),
        ("copy", "--every", "--param"),
    ],
)
def test_help_of_a_command_has_its_own_options(command, own, foreign):
    text = headrace(command, "--help").stdout
    assert f"\n  {own} " in text
    assert f"\n  {foreign} " not in text


@pytest.mark.parametrize("command", ["copy", "mirror", "plan", "run", "diff"])
def test_help_fits_a_screen_and_its_topics_have_the_rest(command):
    def flags(*topic):
        return re.findall(r"^  (--[\w-]+)", headrace(command, "--help", *topic).stdout, re.M)

    text = headrace(command, "--help").stdout
    assert len(text.splitlines()) <= 42
    *topics, everything = re.findall(r"[\w-]+", text.rpartition(":\n")[2])
    assert sorted(flag for topic in topics for flag in flags(topic)) == sorted(flags(everything))
    assert "did you mean files?" in headrace(command, "--help", "flies", status=2).stderr


def test_version():
    assert re.fullmatch(r"headrace \d+\.\d+\.\d+\n", headrace("--version").stdout)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "give a command"),
        ("cpoy PG CH", "did you mean copy?"),
        ("PG CH", "is not one of the commands"),
        ("copy PG --table t", "a source and a target"),
        ("copy PG CH CH --table t", "more than two addresses"),
        ("copy PG CH", "--table or --query"),
        ("copy PG CH --tabel t", "did you mean --table?"),
        ("copy PG CH --table", "--table needs a value"),
        ("copy PG CH --table --mode append", "--table needs a value"),
        ("copy PG CH --table t --query q --into t", "not both"),
        ("copy PG CH --query q", "--into"),
        ("copy PG CH --table t --mode apend", "did you mean append?"),
        ("copy PG CH --table t --jobs 0", "from 1 to 256"),
        ("copy PG CH --table t --jobs -1", "from 1 to 256"),
        ("copy PG CH --table t --timeout soon", "not a duration"),
        ("copy PG CH --table t --max-row-bytes 2GiB", "up to 1GiB"),
        ("copy PG CH --table t --compression brotli", "auto, none, lz4, zstd"),
        ("copy PG CH --table t --compression zstd:99", "1 to 19"),
        ("copy PG CH --table t --timezone Mars/Olympus", "not a zone"),
        ("copy PG CH --table t --type id", "COLUMN=TYPE"),
        ("copy PG CH --table t --verify=maybe", "true or false"),
        ("copy PG CH --table t --final", "--final does not apply"),
        ("copy PG CH --table t --rows 3", "are for the source generate:"),
        ("copy PG CH --table t --shard t=read(a)", "is for the source shards:"),
        ("diff PG CH --table t --mode append", "diff does not take --mode"),
        ("copy PG --table t --mode CH", "--mode needs a value"),
        ("copy --table t --jobs PG CH", "--jobs needs a value"),
        ("copy PG --table t --CH", "there is no option"),
        ("inspect PG CH", "no target"),
        ("run", "run takes one job file"),
        ("run PG", "run takes one job file"),
        ("run PG CH", "run takes one job file"),
        ("run no-such.yaml", "cannot read no-such.yaml"),
        ("plan shop.db --table t", "a source and a target"),
        ("plan orders.csv", "a source and a target"),
        ("plan PG", "a source and a target"),
        ("plan PG CH --table t --param A=b", "--param is for a job file"),
        ("plan PG CH --table t --every 1s", "--every is for copy, run and graph"),
        ("copy PG CH --table t --evry 1s", "did you mean --every?"),
        ("copy PG CH --table t --every 0", "a duration above zero"),
        ("copy PG --table t --every CH", "a duration above zero"),
        ("copy PG CH --every 1s", "--table or --query"),
        ("copy - CH --every 1s", "cannot read standard input again"),
        ("copy PG CH --table t --metrics 127.0.0.1:0", "--metrics needs --every"),
        ("copy PG CH --table t --every 1s --metrics 9464", "takes HOST:PORT"),
        ("copy PG CH --table t --every 1s --metrics 127.0.0.1:65536", "takes HOST:PORT"),
        ("copy PG CH --table t --every 1s --metrics PG", "takes HOST:PORT"),
        ("stat show CH", "did you mean state?"),
        ("state CH", "write `state show TARGET` or"),
        ("state show", "state show needs the address of a target"),
        ("history PG CH", "history takes a target and no source"),
        ("history job.yaml", "not a job file"),
        ("copy job.yaml", "give a job file to `headrace run`"),
        ("inspect https://127.0.0.1/shop", "write clickhouse://"),
        ("state reset PG CH --into t", "state reset takes a target and no source"),
        ("state reset CH", "state reset needs --into"),
        ("state show CH --mode append", "state show does not take --mode"),
    ],
)
def test_wrong_usage(closed_port, words, message):
    address = f"me:{SECRET}@{HOST}:{closed_port}/db"
    words = words.replace("PG", f"postgres://{address}").replace("CH", f"clickhouse://{address}").split()
    result = headrace(*words, "--json", status=2)
    (line,) = result.stderr.splitlines()
    assert message in line
    assert SECRET not in line
    printed = json.loads(result.stdout)
    assert (printed["status"], f"headrace: {printed['error']}") == ("usage_error", line)


@pytest.mark.parametrize(
    ("url", "status", "message"),
    [
        ("postgres://me:{secret}@{at}/db", 1, "check the host and the port"),
        ("clickhouse://me:{secret}@{at}/db", 1, "check the host and the port"),
        ("clickhouse://{at}/db?user=me&password={secret}", 1, "check the host and the port"),
        ("clickhose://me:{secret}@{at}/db", 2, "did you mean clickhouse://?"),
        ("me:{secret}@{at}/db", 2, "or a URL that starts with"),
        ("postgres://me:{secret}@{at}/rest@{at}/db", 2, "%40"),
        ("clickhouse://{at}/{secret}@{at}/db", 2, "%2F"),
        ("postgres://me:{secret}%zz@{at}/db", 2, "not valid"),
        ("postgres://me:{secret}@{at}/db?colour=red", 2, "colour"),
        ("clickhouse://me:{secret}@{at}/db#more", 2, "not valid"),
        ("clickhouse://me:{secret}@{at}/db?sslmode=require", 2, "clickhouses://"),
        ("clickhouses://me:{secret}@{at}/db?sslmode=maybe", 2, "verify-full"),
    ],
)
def test_wrong_url(closed_port, url, status, message):
    result = headrace("inspect", url.format(secret=SECRET, at=f"{HOST}:{closed_port}"), status=status)
    (line,) = result.stderr.splitlines()
    assert message in line
    assert SECRET not in line


@pytest.mark.postgres_only
@pytest.mark.parametrize("side", ["SOURCE", "TARGET"])
def test_wrong_password_and_the_variable_that_mends_it(orders, ch, side):
    right = orders if side == "SOURCE" else ch
    ends = [with_password(end, SECRET) if end is right else end for end in (orders, ch)]
    line = refusal(*ends, "--table", "orders", status=1)
    assert "authentication failed" in line
    assert f"HEADRACE_{side}_PASSWORD" in line
    assert SECRET not in headrace("copy", *ends, "--table", "orders", "--verbose", status=1).stderr
    assert ch.tables() == []

    copy(*ends, "--table", "orders", env={f"HEADRACE_{side}_PASSWORD": urlsplit(right.url).password})
    assert ch.sql("SELECT count() FROM orders") == "1000"


@pytest.mark.postgres_only
def test_verbose_shows_statements_and_no_password(orders, ch):
    result = headrace("copy", orders, ch, "--table", "orders", "--verbose", "--json")
    assert "COPY (" in result.stderr
    assert "INSERT INTO" in result.stderr
    for database in (orders, ch):
        assert urlsplit(database.url).password not in result.stdout + result.stderr


def test_unknown_database(orders, ch):
    missing = urlsplit(orders.url)._replace(path="/absent").geturl()
    assert "absent" in refusal(missing, ch, "--table", "orders", status=2)
    assert "absent" in refusal(orders, ch.server.url("absent"), "--table", "orders", status=2)
    assert "absent" in refusal(orders, ch, "--table", "orders", "--into", "absent.orders", status=2)
    assert "colour" in refusal(orders, f"{ch.url}?colour=red", "--table", "orders", status=2)
    assert ch.tables() == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--table", "ordres"], "did you mean public.orders?"),
        (["--table", "orders", "--columns", "id,amuont"], "did you mean amount?"),
        (["--table", "orders", "--split-by", "nothing"], 'no column "nothing"'),
        (["--table", "orders", "--where", "colour = 1"], "colour"),
        (["--query", "SELEC 1", "--into", "t"], "syntax error"),
        (["--table", "orders", "--type", "id=Int33"], "--type id=Int33"),
    ],
)
def test_unknown_names(orders, ch, options, message):
    assert message in refusal(orders, ch, *options, status=2)
    assert ch.tables() == []


@pytest.mark.postgres_only
def test_the_port_of_another_kind_of_server(postgres, clickhouse, tls_relay):
    result = headrace("inspect", f"clickhouse://me@{HOST}:{postgres.port}/db", status=1)
    assert "HTTP port" in result.stderr
    result = headrace("inspect", f"clickhouse://me@{HOST}:{tls_relay.port}/db", status=1)
    assert "clickhouses://" in result.stderr
    result = headrace("inspect", f"clickhouses://me@{HOST}:{clickhouse.port}/db", "--timeout", "3", status=1)
    assert "clickhouse://" in result.stderr or "timed out" in result.stderr


def test_summary_and_quiet(orders, ch):
    result = headrace("copy", orders, ch, "--table", "orders")
    assert result.stdout == ""
    assert "Copied 1,000 rows" in result.stderr
    result = headrace("copy", orders, ch, "--table=orders", "--mode=append", "--quiet")
    assert (result.stdout, result.stderr) == ("", "")


def test_json_report(orders, ch):
    result = copy(orders, ch, "--table", "orders", "--check", "empty")
    assert (result["status"], result["error"]) == ("ok", None)
    assert (result["rows_read"], result["rows_written"], result["rows_rejected"]) == (1000, 1000, 0)
    assert isinstance(result["seconds"], float)
    assert result["checks"] == [{"name": "empty", "table": f"{ch.name}.orders", "result": "passed"}]


@pytest.mark.parametrize(
    ("options", "status", "word"),
    [
        (["--where", "1 / (id - 500) < 9"], 1, "server_error"),
        (["--columns", "nothing"], 2, "usage_error"),
        (["--type", "id=Int8"], 3, "refused"),
        (["--where", "false", "--check", "empty"], 4, "check_failed"),
    ],
)
def test_json_report_of_a_failure(orders, ch, options, status, word):
    result = report("copy", orders, ch, "--table", "orders", *options, status=status)
    assert (result["status"], result["rows_written"]) == (word, 0)
    assert result["error"]
    assert ch.tables() == []


def test_plan_changes_nothing(orders, ch):
    (table,) = report("plan", orders, ch, "--table", "orders")["tables"]
    assert table["action"] == "create"
    assert [(column["target"], column["target_type"], column["can_refuse"]) for column in table["columns"]] == [
        ("id", "Int32", False),
        ("amount", "Nullable(Decimal(76, 10))", True),
        ("note", "Nullable(String)", False),
    ]
    assert ch.tables() == []

    ch.sql("CREATE TABLE orders ENGINE = MergeTree ORDER BY id AS SELECT 1 AS id")
    text = headrace("plan", orders, ch, "--table", "orders", "--mode", "replace", "--add-columns").stdout
    for words in ("can refuse a value", "(new column)", "EXCHANGE TABLES", "Nothing was changed"):
        assert words in text
    assert (ch.tables(), ch.sql("SELECT * FROM orders")) == (["orders"], "1")


def test_inspect_postgres(orders):
    assert "public.orders" in headrace("inspect", orders).stdout
    (table,) = report("inspect", orders, "--table", "orders")["tables"]
    assert (table["key"], table["key_is_unique"]) == (["id"], True)
    assert [(column["name"], column["type"], column["nullable"]) for column in table["columns"]] == [
        ("id", "integer", False),
        ("amount", "numeric", True),
        ("note", "text", True),
    ]


def test_inspect_clickhouse(ch):
    assert headrace("inspect", ch).stdout == "There are no tables.\n"
    ch.sql(
        "CREATE TABLE t (a UInt8, b Nullable(String)) ENGINE = MergeTree ORDER BY a", "INSERT INTO t VALUES (1, 'x')"
    )
    (table,) = report("inspect", ch, "--table", "t")["tables"]
    assert (table["key"], table["key_is_unique"], table["estimated_rows"]) == (["a"], False, 1)
    assert [column["type"] for column in table["columns"]] == ["UInt8", "Nullable(String)"]


@pytest.mark.postgres_only
def test_progress_bar_on_a_terminal_only(orders, ch):
    ours, theirs = pty.openpty()
    process = start("copy", orders, ch, "--table", "orders", stderr=theirs)
    os.close(theirs)
    screen = b""
    # A terminal's end shows as an error.
    with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):  # noqa: PTH123 - a descriptor
        while piece := terminal.read(4096):
            screen += piece
    finish(process)
    assert re.search(rb"\rloading \[#+\] 100% 1,000 rows", screen)
    assert re.search(rb"\r +\rRun .*\r\npublic.orders -> ", screen)
    assert "[#" not in headrace("copy", orders, ch, "--table", "orders", "--mode", "append").stderr


def test_timeout_on_a_silent_source(pg, ch):
    query = "SELECT 1 AS n FROM pg_sleep(600)"
    assert "raise --timeout" in refusal(pg, ch, "--query", query, "--into", "t", "--timeout", "3s", status=1)
    assert ch.tables() == []


def test_timeout_on_a_silent_target(orders, ch):
    with Relay(ch, on_reply=lambda traffic, piece: b"" if b"FORMAT Native" in traffic.sent else piece) as relay:
        line = refusal(orders, relay, "--table", "orders", "--timeout", "3s", status=1)
    assert "timed out: ClickHouse" in line
    assert ch.tables() == []


@pytest.mark.parametrize(
    ("source", "query"),
    [
        ("pg", "SELECT repeat('x', 100000) AS wide"),
        ("ch2", "SELECT repeat('x', 100000) AS wide"),
        ("ch2", "SELECT range(toUInt32(100000)) AS wide"),
        ("ch2", "SELECT repeat('x', 50000) AS a, repeat('y', 50000) AS b"),
    ],
)
def test_max_row_bytes(request, ch, source, query):
    job = (request.getfixturevalue(source), ch, "--query", query, "--into", "t")
    assert "--max-row-bytes" in refusal(*job, "--max-row-bytes", "64KiB")
    assert ch.tables() == []
    assert copy(*job, "--max-row-bytes", "1MiB")["rows_written"] == 1


def test_an_unset_variable_and_a_list_of_tables_are_explained(lite):
    assert "the source is empty" in headrace("inspect", "", status=2).stderr
    lite.sql("CREATE TABLE orders (id int)")
    assert "--table once for each" in headrace("inspect", lite, "--table", "orders,customers", status=2).stderr
