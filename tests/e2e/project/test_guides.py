"""Follows each guide of docs/guides/ on real servers, and holds the output that it shows to the real one.

In a `console` block, a command starts with `$ ` and its output follows. There `...` stands for any text, `^C` stops the
command, and a long line may be wrapped. A command must succeed unless its output ends in an error. A block whose first
line is a comment with a file's name is saved as that file; one from examples/ must equal it.

After a change of the output, HEADRACE_WRITE_GUIDES=1 puts the real one into the guides.
"""

import os
import re
import shlex
import signal
import subprocess
import sys
import textwrap
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from support import HEADRACE, ROOT, postgres_database, wait_until

GUIDES = sorted((ROOT / "docs/guides").glob("*.md"))
SAMPLES = ROOT / "examples/guides"
IS_WRITING = "HEADRACE_WRITE_GUIDES" in os.environ

FILE = r"^```\w+\n# (?P<name>[\w/]+\.\w+)\n(?P<content>(?s:.*?))```"
STEP = r"^\$ (?P<command>(?:.*\\\n)*.*)\n(?P<output>(?:(?!\$ |```).*\n)*)"
# What differs from run to run. The samples' own times are in 2024, and are compared.
VARYING = {
    "time": r"(?!2024)\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?",
    "id": r"(?<![0-9a-f])[0-9a-f]{8}((-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{8})?\b",
    "position": r"position: .*?publication \d+",
    "duration": r"\b[\d.]+ m?s\b",
    "size": r"\b[\d.,]+ ([kMG]?B|bytes|rows?/s)\b",
}
ERROR = r"^headrace: (?!warning)"
PROGRESS = r"^headrace: (?!following)[a-z ]+: [\d,]+ rows?  .*\n"


def replaced(text, names):
    for old, new in names.items():
        text = text.replace(old, new)
    return text


def steady(output):
    output = " ".join(output.split())
    for name, pattern in VARYING.items():
        output = re.sub(pattern, f"<{name}>", output)
    return output


def agrees(shown, real):
    pattern = ".*".join(map(re.escape, re.split(r" ?\.\.\. ?", steady(shown))))
    return re.fullmatch(pattern, steady(real))


def wrapped(output):
    options = {"subsequent_indent": "    ", "break_on_hyphens": False, "break_long_words": False}
    return "".join(textwrap.fill(line, 110, **options) + "\n" for line in output.rstrip().splitlines())


class Reader:
    """One who follows a guide, with the sample databases and a folder of their own. Only the servers it names start."""

    def __init__(self, request, guide, folder):
        self.fixture, self.folder = request.getfixturevalue, folder
        self.databases = ExitStack()
        request.addfinalizer(self.databases.close)
        self.status = 0
        self.in_commands, self.in_output = {}, {}  # what is replaced there, between the guide's names and ours
        self.variables = {
            "PATH": os.pathsep.join([str(Path(HEADRACE).parent), str(Path(sys.executable).parent), os.environ["PATH"]]),
            "PYTHONPATH": str(ROOT / "python"),
            "PSQLRC": os.devnull,
            "HEADRACE_MASK_KEY": "a key for the manual",
            "XDG_STATE_HOME": str(folder),
            "DAGSTER_HOME": str(folder),
            "DAGSTER_DISABLE_TELEMETRY": "yes",
        }
        (folder / "dagster.yaml").write_text("telemetry: {enabled: false}\n")
        self.provide(guide)

    def provide(self, guide):
        places = {
            "PG": ("shop", lambda: self.shop("logged" if "cdc: true" in guide else "pg")),
            "CH": ("analytics", lambda: self.fixture("ch").url),
            "MYSQL": ("shop", self.old_shop),
            "NEW": ("shop", self.empty_postgres),
            "STAGING": ("shop", self.empty_postgres),
        }
        for variable, (name, make) in places.items():
            if re.search(rf'(\$|\${{|"){variable}\b', guide):
                self.variables[variable] = make()
                self.in_output[urlsplit(self.variables[variable]).path[1:]] = name
        if "s3://lake/" in guide:
            self.in_commands["s3://lake/"] = self.fixture("bucket").url()
            self.in_output[self.fixture("bucket").name] = "lake"

    def shop(self, fixture):
        self.fixture(fixture).sql((SAMPLES / "shop.sql").read_text())
        return self.fixture(fixture).url

    def old_shop(self):
        database = self.fixture("my")
        database.sql((SAMPLES / "shop-mysql.sql").read_text())
        self.in_commands["mysql shop"] = shlex.join(database.server.client(database.name))
        return database.server.url(database.name)

    def empty_postgres(self):
        return self.databases.enter_context(postgres_database(self.fixture("postgres_url"))).url

    def run(self, command, stop_after):
        """Returns the output. With `stop_after`, presses Ctrl-C once it has that text."""
        log = self.folder / ".output"
        shell = ["bash", "-c", f"(exit {self.status}); {replaced(command, self.in_commands)}"]
        options = {"cwd": self.folder, "env": os.environ | self.variables, "start_new_session": True}
        with log.open("w") as output:
            process = subprocess.Popen(shell, stdout=output, stderr=output, **options)
        try:
            if stop_after:
                wait_until(lambda: process.poll() is not None or stop_after in log.read_text(), seconds=60)
                os.killpg(process.pid, signal.SIGINT)
            self.status = process.wait(120)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        return replaced(log.read_text(), self.in_output)

    def save(self, name, content):
        if name.startswith("examples/"):
            assert content == (ROOT / name).read_text()
        else:
            (self.folder / name).write_text(content)

    def follow(self, step):
        """Takes one step, and returns its text as it should be."""
        if step["name"]:
            self.save(step["name"], step["content"])
            return step[0]
        command, shown = step["command"], step["output"]
        real = self.run(command, stop_after="following:" if "^C" in shown else None)
        assert (self.status != 0) == bool(re.search(ERROR, shown, re.M)), f"{command}\n{real}"
        real = re.sub(PROGRESS, "", real, flags=re.M)
        real = re.sub(r"^.*following:.*\n", r"\g<0>^C\n", real, flags=re.M)
        if not shown.startswith("Run "):
            real = re.sub(r"^Run .*\n", "", real, flags=re.M)
        return step[0] if agrees(shown, real) else f"$ {command}\n{wrapped(real)}"


@pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.stem)
@pytest.mark.postgres_only
def test_a_guide_shows_what_its_commands_print(request, guide, tmp_path):
    text = guide.read_text()
    assert re.search(STEP, text, re.M)
    real = re.sub(f"{FILE}|{STEP}", Reader(request, text, tmp_path).follow, text, flags=re.M)
    if IS_WRITING:
        guide.write_text(real)
    else:
        assert text == real
