"""pip gives a typed package and the command, which work outside the checkout. Built unoptimised, to save minutes."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

from testbed.airflow import Airflow
from testbed.process import cache_folder

pytestmark = pytest.mark.xdist_group("wheel")

OLDEST_PYTHON = cache_folder() / "python-3.10/bin/python"
COPY = "import sys, headrace; print(headrace.copy(*sys.argv[1:], table='t', into='by_package').rows_written)"
# What every Linux has, by the manylinux standard.
SYSTEM_LIBRARIES = r"lib(c|m|dl|pthread|resolv|gcc_s|stdc\+\+|z)\.so.*"


def run(*command, status=0, cwd="/"):
    environment = {**os.environ, "SKBUILD_CMAKE_BUILD_TYPE": "Unoptimised", "PYTHONPATH": ""}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def install(python, home, *what):
    """Into a new environment, which is returned."""
    run(python, "-m", "venv", "--without-pip", home)
    run(cache_folder() / "wheel/bin/pip", "--python", home, "install", "--disable-pip-version-check", *what)
    return home


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run("make", "-C", ROOT, "wheel", f"DIST={folder}")
    (wheel,) = folder.glob("headrace-*-cp310-abi3-manylinux_*.whl")
    return install(OLDEST_PYTHON, folder / "environment", "--no-index", wheel)


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    """pip clones the last commit and installs that folder, as `pip install .` in a clone does."""
    pinned = "--build-constraint", ROOT / "tools/wheel.txt"
    return install(sys.executable, tmp_path_factory.mktemp("git"), *pinned, f"git+{ROOT.as_uri()}")


@pytest.fixture(params=["from_wheel", "from_git"])
def home(request):
    return request.getfixturevalue(request.param)


def packages(home):
    (folder,) = home.glob("lib/python3.??/site-packages")
    return folder


def test_package_and_command_copy(home, pg, ch):
    pg.sql("CREATE TABLE t AS SELECT generate_series(1, 100) AS id")
    assert run(home / "bin/python", "-c", COPY, pg.url, ch.url) == "100\n"
    run(home / "bin/headrace", "copy", pg.url, ch.url, "--table", "t", "--into", "by_command")
    assert [ch.sql(f"SELECT sum(id) FROM {table}") for table in ("by_package", "by_command")] == ["5050", "5050"]
    run(home / "bin/python", "-c", "from headrace.dbhose import DBHose")


def test_the_wheel_logs_in_to_mysql_with_its_own_plugin(from_wheel, my):
    trace = "env", "LD_DEBUG=files", "sh", "-c", '"$@" 2>&1', "sh"
    for command in (
        ("bin/headrace", "inspect"),
        ("bin/python", "-c", "import sys, headrace; headrace.inspect(sys.argv[1])"),
    ):
        loaded = run(*trace, from_wheel / command[0], *command[1:], my.server.url(my.name))
        assert "/headrace/mariadb/caching_sha2_password.so" in loaded
        assert "file=libmariadb.so" not in loaded


def test_the_wheel_copies_from_mysql_to_s3_and_mirrors(from_wheel, my, pg, pg2, bucket):
    command = from_wheel / "bin/headrace"
    my.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    run(command, "copy", my.url, pg.url, "--table", "t")
    run(command, "mirror", pg.url, pg2.url)
    run(command, "copy", pg2.url, bucket.url("t.parquet"), "--table", "t")
    assert sorted(bucket.table("t.parquet")["id"].to_pylist()) == [1, 2]


def test_package_is_typed(home, tmp_path):
    program = "import headrace; reveal_type(headrace.copy('a', 'b').rows_written)"
    mypy = sys.executable, "-m", "mypy", "--strict", "--python-executable", home / "bin/python"
    assert re.search(r'Revealed type is "(builtins\.)?int"', run(*mypy, "-c", program, cwd=tmp_path))


def test_wheel_carries_its_libraries(from_wheel):
    folder = packages(from_wheel)
    for binary in (next(folder.glob("headrace/*.so")), folder / "headrace.scripts/headrace"):
        found = dict(re.findall(r"(\S+) => (\S+)", run("ldd", binary)))
        outside = [name for name, path in found.items() if not Path(path).resolve().is_relative_to(folder)]
        assert [name for name in outside if not re.fullmatch(SYSTEM_LIBRARIES, name)] == []
        assert any(name.startswith("libpq") for name in found)


@pytest.mark.parametrize("version", [2, 3])
def test_airflow_lists_the_provider(from_wheel, version, tmp_path):
    environment = {"PYTHONPATH": str(packages(from_wheel))}
    airflow = Airflow(version, tmp_path, f"sqlite:///{tmp_path}/unused.db", environment)
    assert '"package_name": "headrace"' in airflow.run("airflow", "providers", "list", "--output=json")
