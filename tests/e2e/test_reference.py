"""The reference page and the JSON Schema are held to the library's option table."""

import json
import subprocess

from support import ROOT, headrace


def test_the_page_lists_every_option_as_the_table_has_it():
    made = subprocess.run([ROOT / "tools/reference"], capture_output=True, encoding="utf-8", check=True).stdout
    assert made == (ROOT / "docs/commands.md").read_text(), "run `tools/reference --write`"


def test_the_schema_is_the_one_that_the_command_makes():
    published = json.loads((ROOT / "docs/job.schema.json").read_text())
    assert json.loads(headrace("run", "--schema").stdout) == published, "run `tools/reference --write`"
