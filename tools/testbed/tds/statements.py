"""The few statements that the server carries out. It is no SQL engine, and refuses all others."""

import re
from collections.abc import Sequence

from testbed.tds import catalog, tokens
from testbed.tds.columns import Column, Type
from testbed.tds.packets import require
from testbed.tds.tables import (
    LITERAL,
    NAME,
    RELATION,
    TYPE,
    Effect,
    Repertoire,
    Scope,
    SqlError,
    Table,
    answer,
    names_in,
    unquoted,
)

statement = Repertoire()


def carry_out(scope: Scope, sql: str) -> Effect:
    for pattern, handler in catalog.query.handlers + statement.handlers:
        if match := pattern.fullmatch(sql):
            return handler(scope, *match.groups())
    raise SqlError(102, f"this server was never taught: {sql}")


@statement(r"SET [A-Z_ ]+\d*|DECLARE @result int|EXEC @result = sp_getapplock .*")
def accept(scope: Scope) -> Effect:
    return Effect()


@statement(r"SELECT @result")
def grant_lock(scope: Scope) -> Effect:
    return answer(1, [[0]])


@statement(r"SELECT rowcount_big\(\)")
def give_last_count(scope: Scope) -> Effect:
    return answer(1, [[scope.last_count]])


@statement(rf"SELECT TOP \(0\) \* FROM ({RELATION})")
def describe_table(scope: Scope, relation: str) -> Effect:
    return Effect(tokens.result(scope.table(relation).columns, []), 0)


@statement(rf"SELECT count_big\(\*\) FROM ({RELATION})")
def count_rows(scope: Scope, relation: str) -> Effect:
    return answer(1, [[len(scope.table(relation).rows)]])


@statement(rf"SELECT TOP \(1\) 1 FROM ({RELATION})(?: WITH \([A-Z, ]+\))?")
def find_a_row(scope: Scope, relation: str) -> Effect:
    return answer(1, [[1] for _ in scope.table(relation).rows[:1]])


@statement(rf"SELECT ({NAME}(?:, {NAME})*) FROM ({RELATION})(?: WITH \([A-Z, ]+\))?")
def select(scope: Scope, columns: str, relation: str) -> Effect:
    table = scope.table(relation).only(names_in(columns))
    return Effect(tokens.result(table.columns, table.rows), len(table.rows))


@statement(rf"(?:IF object_id\({LITERAL}\) IS NULL )?CREATE TABLE ({RELATION}) \((.*)\)")
def create_table(scope: Scope, relation: str, body: str) -> Effect:
    definition = re.compile(rf"({NAME}) ({TYPE})(?: COLLATE \w+)?( NOT)?(?: NULL)?(?:, |$)")
    body = re.sub(r", PRIMARY KEY \(.*\)$", "", body)
    require(not definition.sub("", body), f"the columns {body}")
    columns = (Column(unquoted(name), Type.parse(kind), not never) for name, kind, never in definition.findall(body))
    table = Table(tuple(columns))
    return Effect(change=lambda tables: tables.setdefault(names_in(relation)[0], table))


@statement(rf"DROP TABLE IF EXISTS ({RELATION})")
def drop_table(scope: Scope, relation: str) -> Effect:
    return Effect(change=lambda tables: tables.pop(names_in(relation)[0], None))


@statement(rf"(?:TRUNCATE TABLE|DELETE FROM) ({RELATION})")
def empty_table(scope: Scope, relation: str) -> Effect:
    emptied = Table(scope.table(relation).columns)
    return Effect(change=lambda tables: tables.update({names_in(relation)[0]: emptied}))


def insert(relation: str, names: Sequence[str], rows: Table) -> Effect:
    (name,) = names_in(relation)
    return Effect(count=len(rows.rows), change=lambda tables: tables.update({name: tables[name].plus(names, rows)}))


@statement(rf"INSERT INTO ({RELATION}) WITH \(TABLOCK\) \((.*)\) SELECT (.*) FROM ({RELATION}) AS staged")
def insert_from_table(scope: Scope, target: str, columns: str, values: str, source: str) -> Effect:
    return insert(target, names_in(columns), scope.table(source).only(names_in(values)))
