"""The reference page is held to the library's option table."""

import ctypes

from support import ROOT

COMMANDS = {"copy": 1, "plan": 2, "diff": 8, "inspect": 4}


class Option(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("argument", ctypes.c_char_p),
        ("help", ctypes.c_char_p),
        ("commands", ctypes.c_uint),
        ("repeatable", ctypes.c_bool),
    )


def option_rows():
    option_at = ctypes.CDLL(str(ROOT / "build/libheadrace.so")).hr_option_at
    option_at.argtypes, option_at.restype = [ctypes.c_size_t], ctypes.POINTER(Option)
    rows = []
    while found := option_at(len(rows)):
        option = found.contents
        flag = b" ".join(filter(None, [option.name, option.argument])).decode()
        commands = ", ".join(name for name, bit in COMMANDS.items() if option.commands & bit)
        meaning = option.help.decode().replace("*", "\\*") + (" (repeatable)" if option.repeatable else "")
        rows.append(f"| `--{flag}` | {commands} | {meaning} |")
    return rows


def test_the_page_lists_every_option_as_the_table_has_it():
    page = (ROOT / "docs/commands.md").read_text()
    listed = [line for line in page.splitlines() if line.startswith("| `--") and "| all |" not in line]
    assert [line for line in listed if not line.startswith("| `--mode` |")] == option_rows()
