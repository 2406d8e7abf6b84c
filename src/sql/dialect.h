/* What differs between the SQL of databases, and the quoting and naming that build on it. */
#pragma once

#include "connector/rows.h"
#include "connector/writing.h"
#include "core/base/random.h"

/* The SQL for an increment's cursor. `name` is its quoted column, and `value` is what `comparable` made of that. */
typedef struct hr_cursor_dialect {
    bool reads_text; /* a text column can be a cursor, and holds times */
    const char *(*comparable)(hr_arena *arena, const hr_field *field, const char *name); /* may be NULL */
    /* To text and back, exactly. The second also takes what hr_value_format gives. */
    const char *(*as_text)(hr_arena *arena, const hr_field *field, const char *value);
    const char *(*literal)(hr_arena *arena, const hr_field *field, const char *text);
    const char *(*earlier)(hr_arena *arena, const char *time, uint64_t seconds);
    /* Optional: the condition for a value that cannot be ordered, such as NaN. Returns NULL if the type has none. */
    const char *(*is_unordered)(hr_arena *arena, const hr_field *field, const char *value);
    /* The condition for a value to be finite and not in the future, in any zone. Returns NULL if all values are. */
    const char *(*is_plausible)(hr_arena *arena, const hr_field *field, const char *value);
    const char *(*digestible)(hr_arena *arena, const hr_field *field, const char *name); /* may be NULL */
    const char *(*digest)(hr_arena *arena, const hr_texts *columns); /* a hash of all rows, in any order */
    /* Both optional: a cheaper digest of the cursor alone, and a query for an id that changes when the table is
     * recreated. If a table's `rows` are only an estimate, that query's second column counts the rows ever inserted. */
    const char *(*quick_digest)(hr_arena *arena, const hr_field *field, const char *name);
    const char *(*identity)(hr_arena *arena, const hr_table *table);
} hr_cursor_dialect;

typedef struct hr_dialect {
    char name_quote;
    bool backslash_escapes;     /* in quoted names, and in literals without a prefix */
    bool literals_have_escapes; /* only there, and not in names */
    bool pipes_mean_or;         /* so texts are joined by CONCAT */
    bool plain_literals;        /* a backslash is never more than itself */
    bool folds_names;           /* to lower case, unless they are quoted */
    /* Whether the database takes two quoted names for the same. NULL if it compares their bytes. */
    bool (*is_same_name)(const char *a, const char *b);
    bool folds_text;          /* by default, = or LIKE takes 'a' for 'A' */
    bool takes_whole_scripts; /* the user's SQL is sent unsplit, as variables span statements */

    /* Departures from standard SQL. A NULL text or function means the standard's. */
    bool bracket_names;    /* [name] */
    bool hash_comments;    /* from # to the end of the line */
    bool nulls_are_lowest; /* in ORDER BY, which has no NULLS LAST */
    bool lacks_row_values; /* as in (a, b) IN (...) */
    bool lacks_schemas;    /* all tables are in one */
    bool bare_savepoints;  /* ROLLBACK TRANSACTION name, with no TO */
    bool alters_singly;    /* an ALTER TABLE changes one column, and takes no list of actions */
    const char *count;     /* count(*) in 64 bits */
    const char *now;       /* CURRENT_TIMESTAMP */
    const char *(*literal)(hr_arena *arena, const char *text);
    const char *(*limit)(hr_arena *arena, int rows, const char *select);
    const char *(*as_text)(hr_arena *arena, const char *value); /* of any type */

    /* Expressions over a column, given its field as described and its quoted name. Where one is NULL, the name will do.
     */
    const char *(*groupable)(hr_arena *arena, const hr_field *field, const char *name); /* for GROUP BY, of any type */
    /* A hash for a GROUP BY or PARTITION BY of the column, if the server would compare only the start of its
     * values there. Gives NULL for a column that needs none. */
    const char *(*group_hash)(hr_arena *arena, const hr_field *field, const char *name);
    const char *(*summable)(hr_arena *arena, const hr_field *field, const char *name); /* so wide that no sum wraps */
    /* A timestamp as 2024-01-31 23:59:59.500000, in UTC if it has a zone. */
    const char *(*timestamp_as_text)(hr_arena *arena, const hr_field *field, const char *name);
    const char *sum; /* the aggregate that adds exactly, where sum() does not */

    const hr_cursor_dialect *cursor;
    bool needs_tuples;  /* the subquery of (a, b) IN has one column, (a, b) */
    bool boolean_words; /* a boolean equals 'true', and is no match for '1' */

    /* Whether this text, which ends in a semicolon, is a whole statement. NULL if the first semicolon always ends
     * one. */
    bool (*is_complete)(const char *statement);
} hr_dialect;

/* Doubles each quote in the text, and each backslash if asked. */
const char *hr_sql_quote(hr_arena *arena, const char *prefix, char quote, bool escape_backslashes, const char *text);

const char *hr_sql_name(hr_arena *arena, const hr_dialect *dialect, const char *name);
const char *hr_sql_literal(hr_arena *arena, const hr_dialect *dialect, const char *text);
const char *hr_sql_names(hr_arena *arena, const hr_dialect *dialect, const hr_texts *names);
const char *hr_sql_field_names(hr_arena *arena, const hr_dialect *dialect, const hr_fields *fields);

/* Sets the table's schema, name, label and relation. */
void hr_sql_name_table(hr_arena *arena, const hr_dialect *dialect, const char *schema, const char *name,
                       hr_table *table);

/* A table's name as a user wrote it. Each part comes bare, and as a pattern for LIKE in which * has become %. */
typedef struct hr_table_name {
    const char *schema, *schema_pattern; /* NULL where none was given */
    const char *name, *name_pattern;
    bool has_wildcard, schema_has_wildcard;
} hr_table_name;

hr_status hr_sql_parse_name(hr_arena *arena, const hr_dialect *dialect, const char *text, hr_table_name *out,
                            hr_error *err) HR_MUST_CHECK;

/* The same for a writing's target. `schema_has_wildcard` then says that the schema is the source's. */
hr_status hr_sql_parse_target(hr_arena *arena, const hr_dialect *dialect, const hr_writing *writing, hr_table_name *out,
                              hr_error *err) HR_MUST_CHECK;

/* Fails for a name that found no table, and suggests one of `all`. */
hr_status hr_sql_fail_no_table(hr_arena *arena, const char *role, const char *text, const hr_table_name *name,
                               const hr_tables *all, hr_error *err);

/* The user's query in brackets, for a FROM clause. */
const char *hr_sql_subquery(hr_arena *arena, const char *query);

/* What stands for a column in PARTITION BY: its group_hash alone if it has one, or else `value`. MariaDB 10.11.18
 * can give each long value a partition of its own. */
const char *hr_sql_partition_term(hr_arena *arena, const hr_dialect *dialect, const hr_field *field, const char *value);

/* `list` is for GROUP BY, and has these columns among `fields`. Puts their group_hash before it. */
const char *hr_sql_grouping(hr_arena *arena, const hr_dialect *dialect, const hr_fields *fields, const hr_texts *names,
                            const char *list);

/* The first rows of a statement that starts with "SELECT " or "SELECT DISTINCT ". */
const char *hr_sql_limit(hr_arena *arena, const hr_dialect *dialect, int rows, const char *select);

/* The number of rows, in 64 bits. */
const char *hr_sql_count(const hr_dialect *dialect);

/* " WHERE (a) AND (b)" for those of the two that are not NULL, or "". */
const char *hr_sql_where(hr_arena *arena, const char *users, const char *ours);

/* Every table that we name starts with HR_OWN_PREFIX. One that ends with its run starts with HR_STAGE_PREFIX, the run's
 * nonce and an underscore. */
#define HR_OWN_PREFIX "_headrace_"
#define HR_STAGE_PREFIX HR_OWN_PREFIX "stage_"
#define HR_KEPT_PREFIX HR_OWN_PREFIX "kept_"
#define HR_STATE_TABLE HR_OWN_PREFIX "state"

/* For a table that has the name which --stage gives. */
hr_status hr_sql_fail_stage_exists(const hr_writing *writing, hr_error *err);

hr_status hr_sql_confirm_rows(const char *where, uint64_t sent, uint64_t confirmed, hr_error *err) HR_MUST_CHECK;
