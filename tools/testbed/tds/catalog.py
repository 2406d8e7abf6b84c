"""Answers to what the connector and the driver ask about a database."""

import struct

from testbed.tds import tokens
from testbed.tds.columns import COLLATION, COLLATION_NAME, MAX, Column, Type
from testbed.tds.packets import utf16
from testbed.tds.tables import LITERAL, Effect, Repertoire, Scope, answer, unquoted

TEXT = "nvarchar(256)"
# The types of the columns of sp_describe_first_result_set.
DESCRIPTION = [
    *("bit", "int", TEXT, "bit", "int", TEXT, "smallint", "tinyint", "tinyint", TEXT),
    *(["int", *[TEXT] * 4, "int", *[TEXT] * 3] + ["bit"] * 3 + [TEXT] * 5 + ["bit"] * 5 + ["smallint"] * 3),
    *("int", "int", "int", "tinyint"),
]
query = Repertoire()


@query(r"SELECT name, collation_name, snapshot_isolation_state, .* FROM sys.databases .*")
def describe_database(scope: Scope) -> Effect:
    return answer(5, [[scope.database, COLLATION_NAME, 0, "dbo", "dbo"]])


@query(rf"SELECT schema_name\(o.schema_id\), o.name, .* FROM sys.objects .* o.name (=|LIKE|NOT LIKE) ({LITERAL}).*")
def list_tables(scope: Scope, operator: str, literal: str) -> Effect:
    wanted = unquoted(literal)
    stem = wanted.replace("\\", "").removesuffix("%")
    like = [name for name in scope.tables if name.startswith(stem)]
    found = {"=": scope.tables.keys() & {wanted}, "LIKE": like, "NOT LIKE": scope.tables.keys() - like}[operator]
    return answer(4, [["dbo", name, "U", len(scope.tables[name].rows)] for name in found])


@query(rf"SELECT c.name, c.is_nullable, .* FROM sys.columns AS c WHERE c.object_id = object_id\(({LITERAL})\).*")
def list_columns(scope: Scope, literal: str) -> Effect:
    def row(column: Column) -> list[object]:
        collation = [COLLATION_NAME, 1252] if "char" in column.type.name else [None, None]
        return [column.name, int(column.nullable), 0, 0, 0, column.type.scale, *collation, None, None]

    return answer(10, [row(column) for column in scope.table(unquoted(literal)).columns])


@query(r"SELECT CAST\(collationproperty\(.*")
def give_code_page(scope: Scope) -> Effect:
    return answer(1, [[1252]])


@query(r"SELECT .* FROM sys.foreign_keys .*")
def list_foreign_keys(scope: Scope) -> Effect:
    return answer(4, [])


@query(rf"EXEC sp_describe_first_result_set ({LITERAL})")
def describe_for_bulk_copy(scope: Scope, literal: str) -> Effect:
    def cells(number: int, column: Column) -> list[int | str | None]:
        kind, info = column.type, column.type.info()
        size = -1 if kind.size == MAX else kind.size or max(kind.lengths())
        collation = struct.unpack("<IB", COLLATION) if "char" in kind.name else (None, None)
        known: dict[int, int | str | None] = {1: number, 2: column.name, 3: column.nullable}
        known |= {5: kind.name, 6: size, 7: kind.precision, 8: kind.scale}
        known |= {29: True, 35: info[0], 36: size, 37: collation[0], 38: collation[1]}
        return [known.get(place, 0 if name == "bit" else None) for place, name in enumerate(DESCRIPTION)]

    def stored(kind: Type, cell: int | str | None) -> bytes | None:
        if isinstance(cell, int):
            return cell.to_bytes(max(kind.lengths()), "little", signed=cell < 0)
        return None if cell is None else utf16(cell)

    table = scope.table(unquoted(literal).removeprefix("select * from "))
    head = [Column(f"c{place}", Type.parse(name)) for place, name in enumerate(DESCRIPTION)]
    rows = (cells(number, column) for number, column in enumerate(table.columns, 1))
    return Effect(tokens.result(head, (tuple(map(stored, (c.type for c in head), row)) for row in rows)))
