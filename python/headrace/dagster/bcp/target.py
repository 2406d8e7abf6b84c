"""The table that is loaded, and the job that loads it."""

import hashlib
from dataclasses import dataclass
from typing import Any

from headrace import UsageError
from headrace.dagster.bcp.asset_schema import (
    BINARIES,
    DECIMALS,
    NUMBERS,
    SHAPES,
    STAGED_AS_BYTES,
    TEXTS,
    AssetSchema,
    Column,
    kind_of,
    name_of,
    type_of,
)
from headrace.dagster.dialects import SQL_SERVER
from headrace.dagster.frames import read_table

CATALOG_QUERY = """
SELECT server.is_babelfish, listed.COLUMN_NAME AS name, listed.DATA_TYPE AS type,
    listed.CHARACTER_MAXIMUM_LENGTH AS length, listed.NUMERIC_PRECISION AS digits, listed.NUMERIC_SCALE AS scale,
    listed.DATETIME_PRECISION AS time_scale, listed.ORDINAL_POSITION AS place, own.is_identity, own.is_computed
FROM (SELECT CASE WHEN @@VERSION LIKE 'Babelfish%' THEN 1 ELSE 0 END AS is_babelfish) AS server
LEFT JOIN INFORMATION_SCHEMA.COLUMNS AS listed ON listed.TABLE_SCHEMA = {schema} AND listed.TABLE_NAME = {table}
LEFT JOIN sys.columns AS own ON own.object_id = OBJECT_ID({relation}) AND own.name = listed.COLUMN_NAME
"""
# An index with IGNORE_DUP_KEY drops rows in silence.
CONFIRM_COUNT = (
    "DECLARE @inserted BIGINT = ROWCOUNT_BIG()",
    "IF @inserted <> (SELECT COUNT_BIG(*) FROM {stage}) THROW 50000, 'the table did not take every row', 1",
)


def offset_columns(asset_schema: AssetSchema) -> dict[str, str]:
    """The engine carries an instant without its offset, so that is staged beside it."""
    names = asset_schema.names_of_kinds(("DATETIMEOFFSET",))
    return {name: f"_headrace_offset_{number}" for number, name in enumerate(names)}


def _staged(asset_schema: AssetSchema, name: str) -> str:
    offset, quoted = offset_columns(asset_schema).get(name), SQL_SERVER.name(name)
    return f"SWITCHOFFSET({quoted}, {offset})" if offset else quoted


def _column_of(row: dict[str, Any]) -> Column:
    column, kind = {"name": row["name"], "type": row["type"].upper()}, row["type"].upper()
    if kind in (*TEXTS, *BINARIES, "CHAR", "NCHAR") and row["length"] != -1:
        column["length"] = row["length"]
    if kind in DECIMALS:
        column |= {"precision": row["digits"], "scale": row["scale"]}
    if kind in ("TIME", "DATETIME2", "DATETIMEOFFSET") and row["time_scale"] != 7:
        column["scale"] = row["time_scale"]
    return column | ({"identity": True} if row["is_identity"] or row["is_computed"] else {})


def _declared(column: Column) -> str:
    """Also for the types that a table may have and an asset_schema may not."""
    size = column.get("length", column.get("scale"))
    return type_of(column) if size is None or kind_of(column) in DECIMALS else f"{kind_of(column)}({size})"


@dataclass(frozen=True)
class Target:
    schema: str
    table: str
    columns: list[Column]
    """Those that it has; none if it is missing."""
    is_babelfish: bool = False

    @classmethod
    def find(cls, url: str, schema: str, table: str, options: dict[str, Any]) -> "Target":
        names = {"schema": schema, "table": table, "relation": SQL_SERVER.relation(schema, table)}
        query = CATALOG_QUERY.format(**{part: SQL_SERVER.text(name) for part, name in names.items()})
        rows = read_table(url, query=query, **options).sort_by("place").to_pylist()
        return cls(schema, table, [_column_of(row) for row in rows if row["name"]], bool(rows[0]["is_babelfish"]))

    @property
    def relation(self) -> str:
        return SQL_SERVER.relation(self.schema, self.table)

    @property
    def types(self) -> dict[str, str]:
        return {column["name"]: _declared(column) for column in self.columns}

    def column(self, name: str) -> Column | None:
        return next((column for column in self.columns if column["name"].lower() == name.lower()), None)

    def _hash(self, asset_schema: AssetSchema, hash_column: str) -> str:
        names = [_staged(asset_schema, name) for name in asset_schema.get_hash_columns() if name != hash_column]
        text = " + ".join(f"COALESCE(CAST({name} AS NVARCHAR(MAX)), '')" for name in names) or "N''"
        if self.is_babelfish:
            # Its CONVERT ignores the style, and would store the bytes as if they were text.
            return f"UPPER(pg_catalog.md5({text}))"
        return f"CONVERT(NVARCHAR(32), HASHBYTES('MD5', {text}), 2)"

    def _value(self, asset_schema: AssetSchema, column: Column) -> str:
        name, kind = _staged(asset_schema, name_of(column)), kind_of(column)
        if kind in SHAPES:
            return f"{kind.lower()}::STGeomFromWKB({name}, {column.get('srid', 4326)})"
        if kind == "XML":
            return f"CAST(CAST({name} AS NVARCHAR(MAX)) AS XML)" if self.is_babelfish else f"CAST({name} AS XML)"
        return name

    def _fit_checks(self, asset_schema: AssetSchema) -> list[str]:
        """Where the table has another type than the asset_schema, the server would round or replace in silence."""
        checks = []
        for column in asset_schema.loaded:
            held, name, staged = self.column(name_of(column)), SQL_SERVER.name(name_of(column)), type_of(column)
            if not held or column.get("may_round"):
                continue
            if _declared(held) != staged and not {kind_of(column), kind_of(held)} & {*STAGED_AS_BYTES}:
                back = f"CAST(CAST({name} AS {_declared(held)}) AS {staged})"
                # Babelfish keeps all digits through a cast between decimals.
                if kind_of(held) in DECIMALS and kind_of(column) in NUMBERS:
                    back = f"ROUND({name}, {held['scale']})"
                # Most collations see no change where a code page puts a look-alike for a character that it lacks.
                if kind_of(held) in ("CHAR", "VARCHAR", "TEXT") and kind_of(column) == "NVARCHAR":
                    back += f" COLLATE {SQL_SERVER.exact_collation}"
                column_name, fault = map(SQL_SERVER.text, (held["name"], f"does not fit {_declared(held)}"))
                # A check is a subquery, whose columns SQL Server wants named.
                shown = f"{column_name} AS name, {name} AS staged, {fault} AS fault"
                checks.append(f"SELECT {shown} FROM {{stage}} WHERE {back} <> {name}")
        return checks

    def job(self, asset_schema: AssetSchema, hash_column: str | None, replaced: str | None) -> dict[str, Any]:
        """The options of a copy that first deletes the rows which meet `replaced`, if that is given.

        The hash depends on the stage's types, which must be the asset_schema's and not the table's. So the copy goes
        into a table that lives only within the publish. Its name is fixed, so that loads of one table take turns.
        """
        for name in (self.schema, self.table, *asset_schema.get_columns(include_identity=True)):
            if "{stage}" in name or "{target}" in name:
                raise UsageError(f"the name {name} holds {{stage}} or {{target}}, which a publish would fill in")
        if self.columns and (lacking := [name for name in asset_schema.get_columns() if not self.column(name)]):
            raise UsageError(f"the table {self.schema}.{self.table} lacks the columns {', '.join(lacking)}; add them")

        names = ", ".join(map(SQL_SERVER.name, asset_schema.get_columns()))
        values = ", ".join(
            self._hash(asset_schema, hash_column)
            if name_of(column) == hash_column
            else self._value(asset_schema, column)
            for column in asset_schema.loaded
        )
        create = f"CREATE TABLE {self.relation} ({', '.join(asset_schema.get_sql_columns())})"
        statements = [f"IF OBJECT_ID({SQL_SERVER.text(self.relation)}) IS NULL {create}"]
        if replaced is not None:
            # Under locks on single rows, a reader could see old ones and then new ones.
            statements.append(
                f"DELETE FROM {self.relation} WITH (TABLOCKX)" + (f" WHERE {replaced}" if replaced else "")
            )
        statements += [
            f"INSERT INTO {self.relation} ({names}) SELECT {values} FROM {{stage}}",
            *CONFIRM_COUNT,
            "DROP TABLE {target}",
        ]
        types = {name_of(column): type_of(column, staging=True) for column in asset_schema.loaded}
        digest = hashlib.sha256(self.table.lower().encode()).hexdigest()[:16]
        return {
            "into": SQL_SERVER.relation(self.schema, f"_headrace_bcp_{digest}"),
            "type": types | dict.fromkeys(offset_columns(asset_schema).values(), "INT"),
            "check_sql": self._fit_checks(asset_schema),
            "mode": "custom",
            "publish_sql": ";\n".join(statements),
        }
