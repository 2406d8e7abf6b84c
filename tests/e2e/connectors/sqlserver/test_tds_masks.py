"""Dynamic data masking in a source, on the stand-in."""

import pytest
from support import copy, refusal


@pytest.fixture(autouse=True)
def people(tds, pg):
    pg.sql("CREATE TABLE people AS SELECT 1 AS id, 0 AS salary, 2 AS doubled")
    copy(pg, tds, "--table", "people", "--columns", "id,salary")
    copy(pg, tds, "--table", "people", "--into", "shown")
    copy(pg, tds, "--table", "people", "--into", "unrelated", "--columns", "salary")
    tds.database.views, tds.database.masked = {"shown"}, {("people", "salary")}


@pytest.mark.parametrize(("table", "column"), [("people", "salary"), ("shown", "salary"), ("shown", "doubled")])
def test_a_masked_column_is_copied_only_by_choice(tds, pg, table, column):
    job = [tds, pg, "--table", table, "--into", "copied", "--columns", f"id,{column}"]
    message = refusal(*job, status=2)
    assert all(words in message for words in (f'"{column}"', "dbo.people.salary", "GRANT UNMASK", "--allow-masked"))
    assert pg.tables() == ["people"]
    copy(*job, "--allow-masked")
    assert pg.sql("SELECT id FROM copied") == "1"


def test_other_columns_and_tables_are_copied(tds, pg):
    copy(tds, pg, "--table", "people", "--into", "a", "--columns", "id")
    copy(tds, pg, "--table", "shown", "--into", "b", "--columns", "id")
    copy(tds, pg, "--table", "unrelated")
    assert pg.rows("SELECT * FROM a, b, unrelated") == [["1", "1", "0"]]


@pytest.mark.parametrize(("column", "through"), [("salary", "dbo.people"), ("doubled", "dbo.shown")])
def test_a_view_of_a_table_that_the_user_cannot_see_is_copied_only_by_choice(tds, pg, column, through):
    tds.database.invisible, tds.database.may_view_definitions = {"people"}, False
    job = [tds, pg, "--table", "shown", "--columns", column]
    message = refusal(*job, status=2)
    assert all(words in message for words in (f'"{column}"', through, "GRANT VIEW DEFINITION", "--allow-masked"))
    copy(tds, pg, "--table", "unrelated")
    copy(*job, "--allow-masked")
    assert pg.tables() == ["people", "shown", "unrelated"]


def test_a_mask_in_another_database_is_found(tds, pg):
    tds.database.elsewhere = {"people"}
    assert "dbo.people.salary" in refusal(tds, pg, "--table", "shown", "--columns", "id,salary", status=2)
    copy(tds, pg, "--table", "shown", "--columns", "id")
    assert pg.sql("SELECT * FROM shown") == "1"
