"""Answers to what the connector and the driver ask about a database."""

import re
import struct

from testbed.tds import tokens
from testbed.tds.columns import COLLATION, COLLATION_NAME, MAX, Column, Type
from testbed.tds.packets import utf16
from testbed.tds.tables import LITERAL, NAME, RELATION, Effect, Repertoire, Scope, answer, names_in, unquoted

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
    database = scope.database
    access = "READ_ONLY" if database.is_replica else "READ_WRITE"
    return answer(7, [[database.name, COLLATION_NAME, int(database.allows_snapshots), "dbo", "dbo", access, None]])


@query(rf"SELECT schema_name\(o.schema_id\), o.name, .* FROM sys.objects .* o.name (=|LIKE|NOT LIKE) ({LITERAL}).*")
def list_tables(scope: Scope, operator: str, literal: str) -> Effect:
    wanted = unquoted(literal)
    stem = wanted.replace("\\", "").removesuffix("%")
    like = [name for name in scope.tables if name.startswith(stem)]
    found = {"=": scope.tables.keys() & {wanted}, "LIKE": like, "NOT LIKE": scope.tables.keys() - like}[operator]
    special = dict.fromkeys(scope.database.views, "V") | dict.fromkeys(scope.database.in_memory, "M")
    kinds = {name: special.get(name, "U") for name in sorted(found)}
    return answer(4, [["dbo", name, kind, len(scope.tables[name].rows)] for name, kind in kinds.items()])


@query(rf"SELECT c.name, c.is_nullable, .* FROM sys.columns AS c WHERE c.object_id = object_id\(({LITERAL})\).*")
def list_columns(scope: Scope, literal: str) -> Effect:
    def row(column: Column) -> list[object]:
        collation = [COLLATION_NAME, 1252] if "char" in column.type.name else [None, None]
        return [
            column.name,
            int(column.nullable),
            0,
            0,
            0,
            column.type.scale,
            *collation,
            column.default if scope.database.may_view_definitions else column.default and "",
            column.type.name,
            None,
        ]

    return answer(11, [row(column) for column in scope.table(unquoted(literal)).columns])


@query(r"SELECT CAST\(collationproperty\(.*")
def give_code_page(scope: Scope) -> Effect:
    return answer(1, [[1252]])


def table_in(literal: str) -> str:
    return names_in(unquoted(literal))[0]


@query(rf"SELECT .* FROM sys.foreign_keys .*? object_id\(({LITERAL})\)(.*)")
def list_foreign_keys(scope: Scope, literal: str, rest: str) -> Effect:
    """A key belongs to its child, so only those who have a permission on that see it. The parent's property shows."""
    database = scope.database
    children = [child for child, parent in database.cascades.items() if parent == table_in(literal)]
    keys: list[list[object]] = [
        [f"fk_{child}", "dbo", child, 1] for child in children if child not in database.invisible
    ]
    doubts = "TableHasForeignRef" in rest and children and database.invisible
    return answer(4, keys + ([[None, None, None, 1]] if doubts else []))


@query(rf"SELECT name FROM sys.triggers .* object_id\(({LITERAL})\)")
def list_triggers(scope: Scope, literal: str) -> Effect:
    triggers = scope.database.triggers.items()
    return answer(1, [[name] for name, own in triggers if own.table == table_in(literal) and not own.is_disabled])


@query(
    rf"SELECT .* FROM sys.sequences WHERE object_id = object_id\(({LITERAL})\).*max\(({NAME})\).* FROM ({RELATION})\).*"
)
def find_sequence_behind(scope: Scope, literal: str, column: str, stage: str) -> Effect:
    name = table_in(literal)
    highest = max(int(str(value)) for (value,) in scope.table(stage).only(names_in(column)).values())
    return answer(3, [["dbo", name, highest + 1]] if highest >= scope.database.sequences[name] else [])


@query(rf"SELECT .* FROM sys.database_permissions .*?(object|schema)_id\(({LITERAL})\).*")
def find_restriction(scope: Scope, kind: str, literal: str) -> Effect:
    sees, denied = scope.database.may_view_definitions, scope.database.denied
    found = denied if kind == "schema" else denied & {table_in(literal)}
    return answer(2, [[len(found) if sees else 0, int(sees)]])


@query(r"SELECT user_name\(\), .* FROM sys.schemas .*")
def find_ownership(scope: Scope) -> Effect:
    return answer(2, [] if scope.database.is_owner else [["loader", int(scope.database.may_own)]])


@query(r"SELECT .* FROM sys.columns WHERE is_masked = 1 (.*)")
def list_masks(scope: Scope, rest: str) -> Effect:
    database = scope.database
    unseen = database.invisible | database.elsewhere
    masks: list[list[object]] = [["dbo", *mask] for mask in sorted(database.masked) if mask[0] not in unseen]
    views = sorted(database.views) if "sys.objects" in rest and not database.may_view_definitions else []
    return answer(3, [*masks, *(["dbo", view, None] for view in views)])


@query(r'SELECT .* FROM "other".sys.columns WHERE is_masked = 1')
def list_masks_elsewhere(scope: Scope) -> Effect:
    return answer(3, [["dbo", *mask] for mask in sorted(scope.database.masked) if mask[0] in scope.database.elsewhere])


@query(rf"SELECT .* FROM sys.dm_exec_describe_first_result_set\(({LITERAL}), NULL, 1\) .*")
def list_origins(scope: Scope, literal: str) -> Effect:
    """A view's column shows that of the first table that has its name. All else is an expression."""
    database, view = scope.database, re.fullmatch(rf"SELECT \* FROM ({RELATION})", unquoted(literal))
    tables = [(name, table) for name, table in scope.tables.items() if name not in database.views]
    origins = {column.name: name for name, table in tables[::-1] for column in table.columns}

    def origin(column: str, table: str) -> list[object]:
        other = "other" if table in database.elsewhere else None
        return ["dbo", table, column, 0, column, other, 0, int(table not in database.invisible)]

    columns = scope.table(view[1]).columns if view else []
    return answer(8, [origin(each.name, origins[each.name]) for each in columns if each.name in origins])


@query(r"SELECT min\(coalesce\(.* has_perms_by_name\(.*")
def may_keep_state(scope: Scope) -> Effect:
    return answer(1, [[int(scope.database.may_keep_state)]])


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
