"""Runs the commands that the README and docs/ show: those of a page in order, on databases and files of its own.

The guides have their own test, which also compares the output.
"""

import gzip
import json
import os
import re
import signal
import subprocess
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import pytest
from support import HEADRACE, ROOT, postgres_database, wait_until

from testbed import airbyte

REFERENCE = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES = [*REFERENCE, *sorted((ROOT / "docs").glob("*/*.md"))]
# An indented line or one after a prompt, with what continues it after a backslash or inside quotes.
COMMAND = re.compile(r"^(?:    |\$ )((?:headrace|printf) (?:\\\n|'[^']*'|[^\n'])*)", re.M)
SHOP = """
CREATE SCHEMA sales;
CREATE TABLE sales.visits AS SELECT 1 AS id;
CREATE TABLE customers AS SELECT 1 AS id;
CREATE TABLE people AS SELECT 'a@b' AS mail, 30 AS age;
CREATE TABLE exports (at timestamptz, count bigint);
CREATE TABLE orders (id int PRIMARY KEY, amount numeric(12, 2), region text, updated_at timestamptz, is_deleted boolean,
                     paid boolean, sent boolean);
INSERT INTO orders VALUES (1, 9.5, 'eu', '2024-05-01', false, true, false);
CREATE TABLE totals (total int);
"""
KEYS = "".join(
    f"ALTER TABLE {table} REPLICA IDENTITY FULL;"
    for table in ("sales.visits", "customers", "people", "exports", "totals")
)
TOTALS = "CREATE TABLE totals ENGINE = Log AS SELECT 1 AS total"
PEOPLE = (
    "CREATE TABLE people ENGINE = MergeTree ORDER BY person_id AS "
    "SELECT 1 AS person_id, 'a@b' AS email, 1 AS active, now() AS updated_at, 0 AS is_deleted"
)


class Stage:
    """What the commands of a page take for granted. A server is started only for a page that names it."""

    def __init__(self, request, page, folder):
        self.fixture, self.page, self.folder = request.getfixturevalue, page, folder
        self.follows_log = page.name.startswith("cdc")
        self.shop = self.fixture("logged" if self.follows_log else "pg")
        self.shop.sql(SHOP + KEYS * self.follows_log)
        self.databases = ExitStack()
        request.addfinalizer(self.databases.close)

    @cached_property
    def mirror(self):
        return self.fixture("pg2").url

    @cached_property
    def staging(self):
        return self.databases.enter_context(postgres_database(self.fixture("postgres_url"))).url

    @cached_property
    def analytics(self):
        self.fixture("ch").sql(TOTALS, PEOPLE)
        return self.fixture("ch").url

    @cached_property
    def mysql(self):
        database = self.fixture("my" if self.follows_log else "maria")
        database.sql("CREATE TABLE stores (id int PRIMARY KEY); INSERT INTO stores VALUES (1)")
        return database.server.url(database.name)

    def graph_server(self, command):
        return self.fixture("falkordb").url() if command.startswith("headrace graph") else ""

    def localised(self, text):
        """Each address becomes one of the tests' own."""
        places = {
            r"postgres://me@db/shop|\$(PG|EU|US)": lambda: self.shop.url,
            r"postgres://me@mirror/shop": lambda: self.mirror,
            r"postgres://me@staging/shop": lambda: self.staging,
            r"clickhouse://loader@ch/analytics": lambda: self.analytics.replace(":ch-secret", ""),
            r"clickhouse://ch(:8123)?/analytics|\$CH\b": lambda: self.analytics,
            r"mysql://me@db/shop": lambda: self.mysql,
            r"sqlserver://me@db[^']*": lambda: self.fixture("tds").url,
            r"databend://\w+@[^']*": lambda: self.fixture("bend").url,
            r"\$CLICKHOUSE_URL": lambda: f"http://127.0.0.1:{self.fixture('clickhouse').port}",
            r"user: default, .* database: shop": lambda: f"user: default, database: {self.analytics.split('/')[-1]}",
            r"s3://lake/": lambda: self.fixture("bucket").url(),
            r"falkor://localhost:6379": lambda: self.fixture("falkordb").url(),
            r"graph: shop": lambda: f"graph: {self.fixture('graph').name}",
            r"airbyte:source-faker": lambda: json.dumps(airbyte.address("faker")),
            r"127\.0\.0\.1:9\d{3}\b(?!\d)": lambda: "127.0.0.1:0",
        }
        for pattern, place in places.items():
            text = re.sub(pattern, lambda _, place=place: place(), text)
        assert all("127.0.0.1" in url for url in re.findall(r"\w(?<!s3)://\S+", text)), text
        return text

    def lay_out(self, command):
        """Writes the files that a command reads."""
        files = {
            "orders.csv": lambda: b"id,amount,paid\n1,9.50,true\n",
            "exports/*.jsonl.gz": lambda: gzip.compress(b'{"id": 1}\n'),
            "faker.json": lambda: b'{"count": 3}',
            "job.json": (ROOT / "examples/datax.json").read_bytes,
            "job.yaml": lambda: self.example("jobs.md"),
            "shop.yaml": lambda: self.example("graph.md"),
            "source.yaml": lambda: self.example("graph.md").partition(b"mappings:")[0],
        }
        (self.folder / "follows.csv").write_text("fan_id,idol_id\n1,1\n")
        (self.folder / "dumps").mkdir(exist_ok=True)
        for name, content in files.items():
            path = self.folder / name.replace("*", "1")
            if name in command and f"--output {name}" not in command and not path.exists():
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(content())

    def example(self, page):
        return self.localised(re.search(r"```\w+\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)[1]).encode()

    def run(self, command):
        self.lay_out(command)
        variables = {"PATH": f"{Path(HEADRACE).parent}:{os.environ['PATH']}", "REGION": "eu"}
        variables["HEADRACE_MASK_KEY"] = "a key for the manual"
        variables |= {"WAREHOUSE_PASSWORD": "ch-secret", "FALKORDB_ENDPOINT": self.graph_server(command)}
        # With no address, the graph command would serve its metrics on every interface.
        is_loud = command.startswith("headrace graph") and "--metrics" not in command
        shell = ["bash", "-c", f"exec {self.localised(command)}{' --metrics off' * is_loud}"]
        log = self.folder / "log"
        with log.open("w") as output:
            process = subprocess.Popen(shell, cwd=self.folder, env=os.environ | variables, stdout=output, stderr=output)
        try:
            if re.search("--every|--daemon", command):
                wait_until(lambda: process.poll() is not None or re.search(r"\d s\b", log.read_text()))
                process.send_signal(signal.SIGTERM)
            if "--follow" in command:
                wait_until(lambda: process.poll() is not None or "following:" in log.read_text())
                process.send_signal(signal.SIGTERM)
            assert process.wait(120) == (128 + signal.SIGTERM) * ("--follow" in command), log.read_text()
        finally:
            process.kill()


def commands(page):
    # A synopsis has its meaning beside it. For images there is no container engine; test_airbyte.py has a stand-in.
    return [command for command in COMMAND.findall(page.read_text()) if not re.search(r"\S  +[a-z]|\+docker:", command)]


@pytest.mark.parametrize("page", list(filter(commands, REFERENCE)), ids=lambda page: page.name)
def test_the_commands_of_a_page_succeed(request, page, tmp_path):
    stage = Stage(request, page, tmp_path)
    for command in commands(page):
        stage.run(command)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_command_stands_where_no_test_runs_it(page):
    prefixes = set(
        re.findall(
            r"^( *(?:\$ )?)headrace (?:copy|mirror|plan|diff|inspect|state|history|run|graph) ", page.read_text(), re.M
        )
    )
    if page in REFERENCE:
        assert prefixes <= {"    ", "$ "}
    elif page.parent.name == "guides":
        assert prefixes <= {"$ "}
    else:
        assert not prefixes


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], path
