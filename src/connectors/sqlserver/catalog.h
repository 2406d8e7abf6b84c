/* Every question that we put to the catalog. */
#pragma once

#include "connectors/sqlserver/connection.h"

/* Where a bare name is looked for after the user's own schema. */
#define HR_MS_LAST_SCHEMA "dbo"

/* The kind of a table that takes no locks, and only its own isolation. */
#define HR_MS_IN_MEMORY "memory-optimized table"

typedef struct hr_ms_database {
    const char *name, *collation;
    const char *schema; /* the one that was asked for, if it exists, and else the login's own */
    bool has_schema, has_snapshots;
    bool is_babelfish;
    bool ignores_locks; /* as Babelfish and a readable replica do */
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

/* Gives a row for each column of each enabled foreign key that refers to the table, in order. */
enum {
    HR_MS_LINK_KEY,
    HR_MS_LINK_CHILD,
    HR_MS_LINK_CASCADES,
    HR_MS_LINK_IS_OWN,
    HR_MS_LINK_COLUMN,
    HR_MS_LINK_PARENT_COLUMN
};
hr_status hr_ms_find_links(hr_ms *ms, const hr_table *table, hr_rows *links, hr_error *err) HR_MUST_CHECK;

/* Gives a row for each enabled foreign key that refers to the table. A row with no names means that there may be
 * others, which the user cannot see. */
enum { HR_MS_KEY_NAME, HR_MS_CHILD_SCHEMA, HR_MS_CHILD_NAME, HR_MS_KEY_CASCADES };
hr_status hr_ms_find_children(hr_ms *ms, const hr_table *table, hr_rows *keys, hr_error *err) HR_MUST_CHECK;

/* The quoted names of those that are switched on. */
hr_status hr_ms_find_triggers(hr_ms *ms, const hr_table *table, hr_texts *names, hr_error *err) HR_MUST_CHECK;

typedef enum hr_ms_restriction {
    HR_MS_UNRESTRICTED,
    HR_MS_CANNOT_TELL, /* others' permissions and the policies show only to one who may view the definitions */
    HR_MS_RESTRICTED,
} hr_ms_restriction;

/* Whether a DENY, a security policy or a mask hides some of the table; if that has no name, of any in its schema. */
hr_status hr_ms_find_restriction(hr_ms *ms, const hr_table *table, hr_ms_restriction *restriction, hr_error *err)
    HR_MUST_CHECK;

/* Lists the columns that are masked for this user. `with_views`, and if some may be hidden, the views and functions
 * that could lead to them follow, each with NULL for its column. The second lists the masked columns that show in
 * another database. */
enum { HR_MS_MASK_SCHEMA, HR_MS_MASK_TABLE, HR_MS_MASK_COLUMN };
hr_status hr_ms_find_masks(hr_ms *ms, bool with_views, hr_rows *masks, hr_error *err) HR_MUST_CHECK;
hr_status hr_ms_find_masks_in(hr_ms *ms, const char *database, hr_rows *masks, hr_error *err) HR_MUST_CHECK;

/* Lists a query's columns. Each starts as a mask does, with the column that it comes from, or NULLs for an expression.
 */
enum {
    HR_MS_IS_COMPUTED = HR_MS_MASK_COLUMN + 1,
    HR_MS_RESULT_COLUMN,
    HR_MS_OTHER_DATABASE,
    HR_MS_MAY_UNMASK,
    HR_MS_IS_VISIBLE
};
hr_status hr_ms_find_origins(hr_ms *ms, const char *select, hr_rows *origins, hr_error *err) HR_MUST_CHECK;

/* Whether the user may change the table's rows, or else create it. */
hr_status hr_ms_may_write(hr_ms *ms, const char *schema, const char *name, bool *may, hr_error *err) HR_MUST_CHECK;

typedef struct hr_ms_ownership {
    const char *user; /* the session's, or NULL if it is dbo or owns the schema, and so owns each new table there */
    bool can_own;
} hr_ms_ownership;

hr_status hr_ms_find_ownership(hr_ms *ms, const char *schema, hr_ms_ownership *ownership, hr_error *err) HR_MUST_CHECK;
