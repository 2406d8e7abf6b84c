"""The reference page is held to the library's option table."""

import subprocess

from support import ROOT


def test_the_page_lists_every_option_as_the_table_has_it():
    made = subprocess.run([ROOT / "tools/reference"], capture_output=True, encoding="utf-8", check=True).stdout
    assert made == (ROOT / "docs/commands.md").read_text(), "run `tools/reference --write`"
