"""The columns that an asset promises."""

from collections.abc import Iterable, Mapping
from typing import Any

from headrace import UsageError
from headrace.dagster.dialects import SQL_SERVER

Column = dict[str, Any]

TEXTS = ("VARCHAR", "NVARCHAR")
BINARIES = ("BINARY", "VARBINARY")
DECIMALS = ("NUMERIC", "DECIMAL")
NUMBERS = ("BIGINT", "INT", "SMALLINT", "FLOAT", "MONEY", *DECIMALS)
TIMES = ("DATE", "TIME", "DATETIME", "DATETIME2", "DATETIMEOFFSET")
SHAPES = ("GEOGRAPHY", "GEOMETRY")
STAGED_AS_BYTES = ("XML", *SHAPES)
TYPES = (*TEXTS, "BIT", *NUMBERS, *TIMES, *BINARIES, *STAGED_AS_BYTES)


def name_of(column: Column) -> str:
    return str(column.get("alias") or column["name"])


def kind_of(column: Column) -> str:
    return str(column["type"]).upper()


def type_of(column: Column, staging: bool | None = False) -> str:
    kind = kind_of(column)
    if staging and kind in STAGED_AS_BYTES:
        return "VARBINARY(MAX)"
    if kind in TEXTS + BINARIES:
        return f"{kind}({column.get('length', 'MAX')})"
    return f"{kind}({column.get('precision', 18)}, {column.get('scale', 0)})" if kind in DECIMALS else kind


def _check(column: Column) -> None:
    if not column.get("name"):
        raise UsageError(f"asset_schema: Column name not provided for column: {column}")
    if not column.get("type"):
        raise UsageError(f"asset_schema: Column type not provided for column: {column['name']}")
    if kind_of(column) not in TYPES:
        raise UsageError(f"asset_schema: Invalid data type: {column['type']}; use one of {', '.join(TYPES)}")
    for key in ("length", "precision", "scale", "srid"):
        size = str(column.get(key, 0))
        if not (size.isascii() and size.isdigit()) and (key, size.upper()) != ("length", "MAX"):
            raise UsageError(f"asset_schema: the {key} of {column['name']} is {size!r}, which is no whole number")


class AssetSchema:
    """Each entry has a name and a type, and may have alias, length, precision, scale, hash, identity and srid."""

    def __init__(self, schema: "Iterable[Mapping[str, Any]] | AssetSchema") -> None:
        entries = schema.schema if isinstance(schema, AssetSchema) else schema
        self.schema: list[Column] = [dict(column) for column in entries]
        self.validate_asset_schema()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AssetSchema) and sorted(self.schema, key=name_of) == sorted(other.schema, key=name_of)

    __hash__ = None  # type: ignore[assignment]

    def validate_asset_schema(self) -> None:
        seen = set()
        for column in self.schema:
            _check(column)
            if name_of(column) in seen:
                alias = f" alias as {column['alias']}" if column.get("alias") else ""
                raise UsageError(f"asset_schema: Duplicate column name: {column['name']}{alias}")
            seen.add(name_of(column))

    def add_column(self, column: Mapping[str, Any]) -> None:
        self.schema = AssetSchema([*self.schema, column]).schema

    @property
    def loaded(self) -> list[Column]:
        return [column for column in self.schema if not column.get("identity")]

    def names_of_kinds(self, kinds: tuple[str, ...]) -> list[str]:
        return [name_of(column) for column in self.loaded if kind_of(column) in kinds]

    def get_columns(self, include_identity: bool = False) -> list[str]:
        return list(map(name_of, self.schema if include_identity else self.loaded))

    def get_rename_dict(self) -> dict[str, str]:
        return {column["name"]: name_of(column) for column in self.schema}

    def get_hash_columns(self) -> list[str]:
        return [name_of(column) for column in self.loaded if column.get("hash", True)]

    def get_identity_columns(self) -> list[str]:
        return [name_of(column) for column in self.schema if column.get("identity")]

    def get_numeric_columns(self) -> list[str]:
        return self.names_of_kinds(NUMBERS)

    def get_datetime_columns(self) -> list[str]:
        return self.names_of_kinds(TIMES)

    def get_sql_columns_as_dict(self, staging: bool | None = None) -> list[dict[str, str]]:
        return [
            {
                "name": name_of(column),
                "type": type_of(column, staging) + " IDENTITY(1,1)" * bool(column.get("identity")),
            }
            for column in self.schema
        ]

    def get_sql_columns(self, staging: bool | None = None) -> list[str]:
        return [
            f"{SQL_SERVER.name(column['name'])} {column['type']}" for column in self.get_sql_columns_as_dict(staging)
        ]
