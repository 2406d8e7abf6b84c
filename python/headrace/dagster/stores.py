"""Where an asset's rows are kept: in a table, or in a file for each partition."""

from collections.abc import Sized
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote
from zoneinfo import ZoneInfo

import pyarrow
from dagster import InputContext, OutputContext

import headrace
from headrace import UsageError
from headrace._pandas import own_columns
from headrace._repeats import with_run_id
from headrace.dagster import catalog, frames, metadata, partitions, run_ids
from headrace.dagster.dialects import Dialect, dialect_of

# The others could remove rows of other partitions.
PARTITION_MODES = ("replace", "append", "upsert", "sync")


@dataclass(frozen=True)
class Table:
    url: str
    dialect: Dialect
    schema: str | None
    name: str
    partition_columns: object
    options: dict[str, Any]

    @property
    def relation(self) -> str:
        return self.dialect.relation(self.schema, self.name)

    def _types(self) -> dict[str, str]:
        return catalog.column_types(self.url, self.relation, self.options)

    def _condition(self, context: InputContext | OutputContext, types: dict[str, str]) -> str:
        test = partitions.by_type(self.dialect, ZoneInfo(self.options.get("timezone", "UTC")))
        return partitions.condition(context, self.partition_columns, types, test)

    def _planned_types(self, batches: Any, options: dict[str, Any]) -> dict[str, str]:
        plan = headrace.plan(batches.schema.empty_table(), self.url, **options)
        return {column["target"]: column["target_type"] for column in plan.tables[0]["columns"]}

    def write(self, context: OutputContext, frame: object) -> dict[str, Any]:
        options = {**self.options, "into": self.relation}
        rows = frames.batches_of(frame)
        if self.schema:
            catalog.ensure_schema(self.url, self.dialect, self.schema, options)
        types = {}
        with suppress(UsageError):
            types = self._types()
        # With no values to go by, a frame's types are mere guesses.
        if isinstance(frame, Sized) and not len(frame) and (types or not rows.schema.names):
            if not types:
                return {"rows_written": 0}
            rows, options = [], {**options, "columns": None, "type": None, "meta": None}
        if context.has_asset_partitions:
            if options["mode"] not in PARTITION_MODES:
                raise UsageError(
                    f"the mode of a partition is one of {', '.join(PARTITION_MODES)}, not {options['mode']}"
                )
            if options["mode"] in ("replace", "sync"):
                scope = self._condition(context, types or self._planned_types(rows, options))
                mode = "sync" if options["mode"] == "sync" else "replace-where"
                # The scope is written for this zone, so the rows and their partition agree in any server's.
                options = {"timezone": "UTC", **options, "mode": mode, "scope": scope}
        result = headrace.copy(rows, self.url, **with_run_id(options, run_ids.of_output(context)))
        shown = {"dagster/table_name": result.tables[0]["target"], **metadata.column_schema(self._types())}
        return shown | _outcome(context, result, self.options)

    def read(self, context: InputContext, options: dict[str, Any]) -> Any:
        conditions = [options["where"]] if "where" in options else []
        if context.has_asset_partitions:
            conditions.append(self._condition(context, self._types()))
        where = " AND ".join(f"({condition}\n)" for condition in conditions) or None
        return frames.read_table(self.url, **{**options, "table": self.relation, "where": where})


@dataclass(frozen=True)
class Files:
    pattern: str
    name: str
    options: dict[str, Any]

    def _paths(self, context: InputContext | OutputContext) -> list[str]:
        if self.pattern.count("*") != 1:
            raise UsageError(f"the url {self.pattern} needs one *, which stands for each asset's name")
        if not context.has_asset_partitions:
            return [self.pattern.replace("*", _file_name(self.name))]
        names = (f"{_file_name(self.name)}@{_file_name(key)}" for key in context.asset_partition_keys)
        return [self.pattern.replace("*", name) for name in names]

    def write(self, context: OutputContext, frame: object) -> dict[str, Any]:
        path, *others = self._paths(context)
        if others:
            raise UsageError("each partition has a file of its own, so a run can write only one")
        rows = frames.batches_of(frame)
        types = {field.name: str(field.type) for field in own_columns(rows.schema)}
        shown = {"path": path, **metadata.column_schema(types)}
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        result = headrace.copy(rows, path, **with_run_id(self.options, run_ids.of_output(context)))
        return shown | _outcome(context, result, self.options)

    def read(self, context: InputContext, options: dict[str, Any]) -> Any:
        # We wrote these files, so nothing in a CSV need be doubted.
        options = {"header": self.options.get("header", True), "totals": "keep", "repeated_headers": "keep", **options}
        tables = [frames.read_table(path, **options) for path in self._paths(context)]
        # An empty file of text has no types to agree on.
        tables = [table for table in tables if table.num_rows] or tables[:1]
        return pyarrow.concat_tables(tables, promote_options="permissive") if tables else pyarrow.table({})


def _file_name(text: str) -> str:
    return quote(text, safe="").replace(".", "%2E")


def _outcome(context: OutputContext, result: headrace.Result, options: dict[str, Any]) -> dict[str, Any]:
    metadata.log_warnings(result)
    # Dagster's own names mean all rows of the table or the partition.
    total = "dagster/partition_row_count" if context.has_asset_partitions else "dagster/row_count"
    return metadata.summary(result) | ({total: result.rows_written} if options["mode"] == "replace" else {})


def store_at(
    url: str, schema: str | None, name: str, partition_columns: object, options: dict[str, Any]
) -> Table | Files:
    dialect = dialect_of(url)
    if schema and not (dialect and dialect.has_schemas):
        schema, name = None, f"{schema}__{name}"
    return Table(url, dialect, schema, name, partition_columns, options) if dialect else Files(url, name, options)
