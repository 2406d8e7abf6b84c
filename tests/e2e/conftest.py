"""Real servers for the whole run, and a database of its own on them for each test.

HEADRACE names the command under test; by default it is build/headrace.
HEADRACE_TEST_CLICKHOUSE_VERSION, such as 24.8, runs the tests of the newest ClickHouse on that one.
"""

import contextlib
import functools
import os

import pytest
from airbytes import Source
from bends import databend_database
from buckets import bucket, minio, no_aws  # noqa: F401
from deltas import delta, load_delta  # noqa: F401
from files import SqliteDatabase
from graphs import Graph
from logs import logged, logging_postgres  # noqa: F401
from mysqls import any_my, maria, maria2, mariadb, my, my2, mysql  # noqa: F401
from relay import TlsRelay
from routes import Route
from scenes import Scene
from sqlservers import mssql, mssql2  # noqa: F401
from support import ROOT, clickhouse_database, postgres_database

from testbed import ClickHouse, Databend, FalkorDB, Postgres
from testbed.clickhouse import FULL_VERSIONS, NEWEST, OLD_VERSIONS
from testbed.tds import TdsServer

# Far from UTC and from each other, so that a result which depends on a server's zone is a wrong one.
POSTGRES_SETTINGS = {"fsync": "off", "timezone": "America/Los_Angeles", "datestyle": "SQL, DMY"}
CLICKHOUSE_ZONE = "Asia/Kathmandu"
DATABEND_ZONE = "Pacific/Chatham"


@pytest.fixture(scope="session", autouse=True)
def own_history(tmp_path_factory):
    """Keeps the tests' runs out of the user's history."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def postgres():
    with Postgres(POSTGRES_SETTINGS, tls=True) as server:
        yield server


@pytest.fixture(scope="session")
def clickhouse_of():
    """Gives the server of a version, which is started when it is first asked for."""
    with contextlib.ExitStack() as servers:
        yield functools.cache(
            lambda version: servers.enter_context(ClickHouse(version=version, timezone=CLICKHOUSE_ZONE))
        )


@pytest.fixture(scope="session")
def clickhouse(clickhouse_of):
    return clickhouse_of(os.environ.get("HEADRACE_TEST_CLICKHOUSE_VERSION", NEWEST))


@pytest.fixture(params=[*OLD_VERSIONS, NEWEST])
def any_ch(request, clickhouse_of):
    """A database on each version in turn."""
    with clickhouse_database(clickhouse_of(request.param)) as database:
        yield database


@pytest.fixture
def full_ch(clickhouse_of):
    """A database on a server that has users, grants and a Keeper."""
    with clickhouse_database(clickhouse_of(FULL_VERSIONS[-1])) as database:
        yield database


@pytest.fixture(scope="session")
def falkordb():
    with FalkorDB(tls=True) as server:
        yield server


@pytest.fixture(scope="session")
def postgres_url(request):
    """Where the PostgreSQL suite runs: HEADRACE_TEST_GREENPLUM, or our own server without encryption."""
    return os.environ.get("HEADRACE_TEST_GREENPLUM") or request.getfixturevalue("postgres").url() + "?sslmode=disable"


@pytest.fixture
def pg(postgres_url):
    with postgres_database(postgres_url) as database:
        yield database


@pytest.fixture
def pg2(postgres_url):
    with postgres_database(postgres_url) as database:
        yield database


@pytest.fixture
def ch(clickhouse):
    with clickhouse_database(clickhouse) as database:
        yield database


@pytest.fixture
def ch2(clickhouse):
    with clickhouse_database(clickhouse) as database:
        yield database


@pytest.fixture(scope="session")
def databend():
    with Databend(timezone=DATABEND_ZONE) as server:
        yield server


@pytest.fixture(scope="session")
def databend_url(request):
    return os.environ.get("HEADRACE_TEST_DATABEND") or request.getfixturevalue("databend").url()


@pytest.fixture
def bend(databend_url):
    with databend_database(databend_url) as database:
        yield database


@pytest.fixture
def bend2(databend_url):
    with databend_database(databend_url) as database:
        yield database


@pytest.fixture
def tds(tmp_path, monkeypatch):
    monkeypatch.setenv("TSAN_OPTIONS", f"suppressions={ROOT / 'tests/e2e/helpers/driver_races.txt'}")
    with TdsServer(tmp_path) as server:
        yield server


@pytest.fixture
def front(request, bend):
    """The server of `bend`, for a test that orders faults or reads the requests."""
    if os.environ.get("HEADRACE_TEST_DATABEND"):
        pytest.skip("needs the tests' own front")
    server = request.getfixturevalue("databend")
    server.behave()
    yield server
    server.behave()


@pytest.fixture
def lite(tmp_path_factory):
    return SqliteDatabase(tmp_path_factory.mktemp("sqlite") / "test.db")


@pytest.fixture
def scripted(tmp_path):
    return Source(tmp_path / "a source")


@pytest.fixture
def lite2(tmp_path_factory):
    return SqliteDatabase(tmp_path_factory.mktemp("sqlite") / "test.db")


@pytest.fixture
def graph(falkordb, tmp_path):
    return Graph(falkordb, tmp_path)


@pytest.fixture
def route(request):
    source, target = request.param.split("-")
    return Route(request.getfixturevalue(source), request.getfixturevalue(f"{target}2"))


@pytest.fixture
def scene(request, pg):
    target, mode, shape = request.param.split()
    return Scene(pg, request.getfixturevalue(target), mode, shape)


@pytest.fixture
def tls_relay(ch, tmp_path):
    with TlsRelay(ch, tmp_path) as relay:
        yield relay


def pytest_itemcollected(item):
    """Marks the tests that use a real SQL Server: by a fixture, or by a parameter that names one."""
    parameters = item.name.partition("[")[2]
    if "mssql" in item.fixturenames or "mssql" in parameters or "sqlserver" in parameters:
        item.add_marker("real_sqlserver")


def pytest_collection_modifyitems(items):
    if os.environ.get("HEADRACE_TEST_GREENPLUM"):
        for item in items:
            if item.get_closest_marker("postgres_only"):
                item.add_marker(pytest.mark.skip(reason="needs a feature that Greenplum lacks"))
