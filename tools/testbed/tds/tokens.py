"""The tokens of a reply, and those of a client's bulk stream."""

import struct
from collections.abc import Iterable, Sequence

from testbed.tds.columns import MAX, Column, Type, Value, read_type
from testbed.tds.packets import Reader, require, utf16

METADATA, ROW, DONE, DONE_PROCEDURE, DONE_IN_PROCEDURE = 0x81, 0xD1, 0xFD, 0xFE, 0xFF
ERROR, LOGIN_ACK, FEATURE_ACK, ENVIRONMENT, RETURN_STATUS = 0xAA, 0xAD, 0xAE, 0xE3, 0x79
MORE, FAILED, COUNTED, ATTENTION = 0x01, 0x02, 0x10, 0x20
Row = tuple[Value, ...]


def sized(token: int, body: bytes) -> bytes:
    return struct.pack("<BH", token, len(body)) + body


def short_text(text: str) -> bytes:
    return bytes([len(text)]) + utf16(text)


def done(status: int = 0, count: int | None = None, token: int = DONE) -> bytes:
    select = 0xC1
    return struct.pack("<BHHQ", token, status | (0 if count is None else COUNTED), select, count or 0)


def error(number: int, message: str) -> bytes:
    state, severity, text = 1, 16, utf16(message)
    return sized(ERROR, struct.pack("<IBBH", number, state, severity, len(text) // 2) + text + bytes(6))


def environment(kind: int, new: bytes, old: bytes = b"\0") -> bytes:
    return sized(ENVIRONMENT, bytes([kind]) + new + old)


def result(columns: Sequence[Column], rows: Iterable[Row]) -> bytes:
    head = struct.pack("<BH", METADATA, len(columns)) + b"".join(column.metadata() for column in columns)
    return head + b"".join(
        bytes([ROW]) + b"".join(column.type.frame(value) for column, value in zip(columns, row, strict=True))
        for row in rows
    )


def text_result(width: int, rows: Iterable[Sequence[object]]) -> bytes:
    columns = [Column(f"c{index}", Type("nvarchar", MAX)) for index in range(width)]
    return result(columns, (tuple(None if cell is None else utf16(str(cell)) for cell in row) for row in rows))


def read_bulk(message: bytes) -> tuple[list[Column], list[Row]]:
    reader = Reader(message)
    require(reader.number(1) == METADATA, "a bulk stream starts without its columns")
    columns, read_values = [], []
    for _ in range(reader.number(2)):
        _user_type, flags = reader.fields("<IH")
        kind, read_value = read_type(reader)
        columns.append(Column(reader.text(1), kind, nullable=bool(flags & 1)))
        read_values.append(read_value)
    rows = []
    while (token := reader.number(1)) == ROW:
        rows.append(tuple([read_value() for read_value in read_values]))
    require(token == DONE and len(reader.rest()) == len(done()) - 1, "a bulk stream does not end with DONE")
    return columns, rows


def read_call(reader: Reader) -> str:
    """A remote procedure call, as the statement that means the same."""
    name, arguments = reader.text(2), []
    _flags = reader.take(2)
    while reader:
        _name, _status = reader.text(1), reader.take(1)
        kind, read_value = read_type(reader)
        value = kind.meaning(read_value())
        arguments.append("N'{}'".format(value.replace("'", "''")) if isinstance(value, str) else str(value))
    return f"EXEC {name} {', '.join(arguments)}"
