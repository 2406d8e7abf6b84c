"""The model's rows as Arrow tables, and back."""

from decimal import Decimal
from typing import Any

import pyarrow as pa

from campaign.load.schema import Row, Rows, Table, padded
from campaign.load.stores.base import rows_of
from campaign.load.values import Cell, family

TYPES = {
    "smallint": pa.int16(),
    "bigint": pa.int64(),
    "numeric(9,2)": pa.decimal128(9, 2),
    "numeric(30,10)": pa.decimal128(30, 10),
    "double precision": pa.float64(),
    "boolean": pa.bool_(),
    "bytea": pa.binary(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
}


def array_of(type: str, cells: list[Cell]) -> Any:
    arrow_type = TYPES.get(type, pa.string())
    if parse := {"bytea": bytes.fromhex, "numeric": Decimal}.get(family(type)):
        return pa.array([None if cell is None else parse(cell) for cell in cells], arrow_type)  # type: ignore[operator]
    return pa.array(cells, pa.string()).cast(arrow_type)


def to_arrow(table: Table, rows: Rows) -> Any:
    whole = [padded(row, len(table.columns)) for row in rows.elements()]
    columns = enumerate(table.columns)
    return pa.table({column.name: array_of(column.type, [row[n] for row in whole]) for n, column in columns})


def copies(table: Table, row: Row, count: int) -> Any:
    rows = to_arrow(table, Rows([row])).take(pa.repeat(0, count))
    return rows.set_column(0, rows.field(0), pa.array(range(count)))


def from_arrow(table: Table, rows: Any) -> Rows:
    columns = [rows[column.name].to_pylist() for column in table.columns if column.name in rows.column_names]
    return rows_of(table, zip(*columns, strict=True))
