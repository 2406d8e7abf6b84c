"""What the hooks do to a column, on Arrow's arrays, and the file of _save_csv."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow
from pyarrow import compute

from headrace import DataError, quote
from headrace._rows import spell
from headrace.dagster.frames import read_table

# The original's column that is 0 in the rows which hold no placeholder for a tab or a line break.
REPLACEMENT_FLAG = "should_process_replacements"

Change = tuple[str, Callable[[Any], Any]]
"""A column, and what makes a new one of it. Only the column's type decides the new type, and whether it is given back."""


def with_changes(table: Any, changes: dict[str, Change]) -> Any:
    """Replaces or adds the columns of these names. Each change is given the column as it was."""
    columns = dict(zip(table.column_names, table.columns, strict=True))
    arrays = {name: change(columns[source]) for name, (source, change) in changes.items()}
    for name, array in arrays.items():
        if name not in columns:
            table = table.append_column(name, array)
        elif array is not columns[name]:
            table = table.set_column(table.column_names.index(name), name, array)
    return table


def as_text(array: Any) -> Any:
    """None for an array of anything else."""
    kind = array.type.value_type if pyarrow.types.is_dictionary(array.type) else array.type
    if kind not in (pyarrow.string(), pyarrow.large_string(), pyarrow.string_view()):
        return None
    if kind != array.type:
        array = array.cast(pyarrow.dictionary(array.type.index_type, pyarrow.large_string()))
    return array.cast(pyarrow.large_string())


def replace_words(text: Any, words: tuple[str, ...], value: str | None) -> Any:
    return compute.if_else(compute.is_in(text, pyarrow.array(words, text.type)), pyarrow.scalar(value, text.type), text)


def replace_parts(text: Any, replacements: dict[str, str]) -> Any:
    for old, new in replacements.items():
        text = compute.replace_substring(text, old, new)
    return text


def from_hex(text: Any, column: str) -> Any:
    def decode(row: int, digits: str | None) -> bytes | None:
        try:
            return None if digits is None else bytes.fromhex(digits.removeprefix("0x"))
        except ValueError:
            raise DataError(f'row {row:,}, column "{column}": {str(digits)[:40]!r} is not hex digits') from None

    return pyarrow.array(map(decode, range(1, len(text) + 1), text.to_pylist()), pyarrow.large_binary())


def _field(value: object) -> str:
    spelled = spell(value) or ""
    text = spelled.hex() if isinstance(spelled, bytes) else spelled
    if any(mark in text for mark in "\t\r\n"):
        raise DataError(f"the file of _save_csv cannot hold the tab or line break in {text[:40]!r}")
    return text


def write_file(table: Any, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        print(*map(_field, table.column_names), sep="\t", file=file)
        for batch in table.to_batches(10_000):
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                print(*map(_field, row), sep="\t", file=file)


def read_file(path: Path, columns: list[str]) -> Any:
    """Tabs and no quotes, as bcp was given it, or else ordinary CSV."""
    with path.open("rb") as file:
        header = file.readline()
    has_tabs = b"\t" in header or len(columns) == 1
    if REPLACEMENT_FLAG.encode() in header and REPLACEMENT_FLAG not in columns:
        columns = [*columns, REPLACEMENT_FLAG]
    layout = {"delimiter": "\t", "ignore_quotes": True} if has_tabs else {}
    types = [f"{quote(column)}=text" for column in columns]
    all_rows = {"keep_blank_rows": True, "totals": "keep", "repeated_headers": "keep"}
    return read_table(path, format="csv", header=True, skip_lines=0, columns=columns, type=types, **all_rows, **layout)
