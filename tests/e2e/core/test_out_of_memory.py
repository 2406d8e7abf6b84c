"""Memory follows the largest row, and a lack of it fails the job and nothing else."""

import json
import resource
import subprocess
import sys

import pytest
from support import IS_SANITIZED, ROOT, finish, start

MEGABYTE = 1 << 20

pytestmark = pytest.mark.skipif(IS_SANITIZED, reason="sanitizers need all addresses")

VALUES = {
    "numbers": lambda size: "[" + "1," * (size // 2) + "1]",
    "spaced objects": lambda size: "[" + '{"a": "\\n", "b": 2}, ' * (size // 21) + "{}]",
    "escapes": lambda size: '"' + "caf\\u00e9\\n" * (size // 11) + '"',
}


def save_row(path, kind, megabytes):
    value = VALUES[kind](megabytes * MEGABYTE)
    path.write_text(f'{{"id": 1, "v": {value}}}\n')
    return path


def capped(megabytes, *arguments):
    """Starts the command as under ulimit -v."""
    size = megabytes * MEGABYTE
    return start(*arguments, "--quiet", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (size, size)))


@pytest.mark.parametrize("kind", VALUES)
def test_a_line_of_100_megabytes_takes_a_few_times_that(tmp_path, kind):
    source, target = save_row(tmp_path / "t.jsonl", kind, 100), tmp_path / "u.jsonl"
    finish(capped(1000, "copy", source, target, "--verify"))
    size = {"numbers": 100, "spaced objects": 81, "escapes": 63}[kind]
    assert abs(target.stat().st_size / MEGABYTE - size) < 1
    source.unlink()
    target.unlink()


def least_to_start():
    return next(
        size for size in range(32, 1000, 8) if capped(size, "--version").communicate()[0].startswith("headrace")
    )


@pytest.mark.parametrize("target", ["file", "lite", "pg", "ch"])
def test_the_command_succeeds_or_says_that_memory_ran_out(request, tmp_path, target):
    source = save_row(tmp_path / "t.jsonl", "escapes", 8)
    text = json.loads(source.read_text())["v"]
    place = tmp_path / "u.csv.zst" if target == "file" else request.getfixturevalue(target)
    least, failures = least_to_start(), []
    for size in range(least, least + 1000, 4):
        process = capped(size, "copy", source, place, "--jobs=2")
        message = process.communicate()[1]
        if process.returncode == 0:
            break
        assert process.returncode == 1, (size, message)
        assert "memory" in message, (size, message)
        failures.append(message)
        assert list(tmp_path.glob("*u.csv*")) == [] if target == "file" else "t" not in place.tables()
    assert process.returncode == 0
    assert any("out of memory" in message for message in failures)
    if target != "file":
        length = {"lite": "length(CAST(v AS BLOB))", "pg": "octet_length(v)", "ch": "length(v)"}[target]
        assert place.rows(f"SELECT {length} FROM t") == [[str(len(text.encode()))]]


HOST = """
import json, resource, sys
import headrace

def size():
    return int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()

source = sys.argv[1] if sys.argv[3] == "file" else [{"id": 1, "v": "x" * (8 << 20)}]
outcomes = []
for room in range(0, 600 << 20, 3 << 20):
    resource.setrlimit(resource.RLIMIT_AS, (size() + room, resource.RLIM_INFINITY))
    try:
        outcome = headrace.copy(source, sys.argv[2], mode="replace").rows_written
    except (headrace.ServerError, MemoryError, RuntimeError) as failure:
        outcome = failure
    resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    outcomes.append(repr(outcome))
    if outcome == 1:
        break
print(json.dumps(outcomes))
"""


@pytest.mark.parametrize("source", ["file", "rows"])
def test_python_goes_on_after_memory_ran_out(tmp_path, source):
    file, target = save_row(tmp_path / "t.jsonl", "numbers", 8), tmp_path / "u.jsonl"
    command = [sys.executable, "-c", HOST, file, target, source]
    host = subprocess.run(command, capture_output=True, text=True, check=False, cwd=ROOT / "python", timeout=120)
    assert host.returncode == 0, host.stderr
    *failures, last = json.loads(host.stdout)
    assert any(failure.startswith("ServerError") and "out of memory" in failure for failure in failures)
    assert last == "1"
    assert len(json.loads(target.read_text())["v"]) > 4 * MEGABYTE
