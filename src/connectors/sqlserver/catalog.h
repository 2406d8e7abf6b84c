/* Every question that we put to the catalog. */
#pragma once

#include "connectors/sqlserver/connection.h"

/* Where a bare name is looked for after the user's own schema. */
#define HR_MS_LAST_SCHEMA "dbo"

typedef struct hr_ms_database {
    const char *name, *collation;
    const char *schema; /* the one that was asked for, if it exists, and else the login's own */
    bool has_schema, has_snapshots;
} hr_ms_database;

/* `schema` may be NULL. */
hr_status hr_ms_find_database(hr_ms *ms, const char *schema, hr_ms_database *database, hr_error *err) HR_MUST_CHECK;

/* Each adds tables, views and synonyms, without their fields. A pattern matches only the user's own tables, and NULL
 * their views too. */
hr_status hr_ms_find_tables(hr_ms *ms, const hr_table_name *name, hr_tables *tables, hr_error *err) HR_MUST_CHECK;
hr_status hr_ms_find_sized_tables(hr_ms *ms, const hr_table_name *name, hr_tables *tables, hr_error *err) HR_MUST_CHECK;
hr_status hr_ms_find_stages(hr_ms *ms, hr_tables *tables, hr_error *err) HR_MUST_CHECK;

/* Fills in the fields of a statement's result. */
hr_status hr_ms_describe_result(hr_ms *ms, const char *select, hr_fields *fields, hr_error *err) HR_MUST_CHECK;

/* Fills in the fields and the key. */
hr_status hr_ms_describe_table(hr_ms *ms, hr_table *table, hr_error *err) HR_MUST_CHECK;

hr_status hr_ms_find_code_page(hr_ms *ms, const char *collation, int *code_page, hr_error *err) HR_MUST_CHECK;

/* Gives a row for each foreign key that is switched on and refers to the table. */
enum { HR_MS_KEY_NAME, HR_MS_CHILD_SCHEMA, HR_MS_CHILD_NAME, HR_MS_KEY_CASCADES };
hr_status hr_ms_find_children(hr_ms *ms, const hr_table *table, hr_rows *keys, hr_error *err) HR_MUST_CHECK;
