"""What a database has already."""

from typing import Any

import headrace
from headrace.dagster.dialects import Dialect
from headrace.dagster.frames import read_table

# Those of a copy's options that every other command needs too.
SHARED_OPTIONS = ("timeout", "format", "delimiter", "null")


def shared(options: dict[str, Any]) -> dict[str, Any]:
    return {name: options[name] for name in SHARED_OPTIONS if name in options}


def column_types(url: str, table: str | None, options: dict[str, Any]) -> dict[str, str]:
    found = headrace.inspect(url, table=table, **shared(options)).tables[0]
    return {column["name"]: column["type"] for column in found["columns"]}


def ensure_schema(url: str, dialect: Dialect, schema: str, options: dict[str, Any]) -> None:
    def exists() -> bool:
        query = f"SELECT 1 AS found FROM information_schema.schemata WHERE schema_name = {dialect.text(schema)}"
        return bool(read_table(url, query=query, **shared(options)).num_rows)

    # Even IF NOT EXISTS needs the right to create one.
    if not dialect.schema_word or exists():
        return
    try:
        query = f"CREATE {dialect.schema_word} IF NOT EXISTS {dialect.name(schema)}; SELECT 1 AS done"
        read_table(url, query=query, statements=True, **shared(options))
    except headrace.Error:
        # Steps that run side by side all find it missing.
        if not exists():
            raise
