/* What the parts of the PostgreSQL sink share. */
#pragma once

#include "connectors/postgres/catalog.h"

/* Whatever the user's default: each statement must see what was committed before its lock was granted. */
#define HR_PG_WRITING "ISOLATION LEVEL READ COMMITTED"

typedef struct hr_pg_sink {
    hr_pg_catalog catalog;
    hr_texts leftovers; /* tables of ours that may exist */
} hr_pg_sink;

/* The detail of a writing. */
typedef struct hr_pg_load {
    const char *stage_name; /* bare */
    /* Where COPY goes: the stage, or a table beside it that holds the columns which the server must cast. */
    const char *inbox;
    bool stage_is_logged;
    const char *twin_of; /* where the stage is a twin of the target: the target's definition when it was made */
    uint64_t rows;
} hr_pg_load;

/* An existing target, as far as publishing cares. */
typedef struct hr_pg_index {
    const char *name;
    const char *constraint; /* the definition of the constraint that it serves, or NULL */
    const char *definition; /* of a plain index, from USING on */
    bool is_unique;
} hr_pg_index;

typedef struct hr_pg_sequence {
    const char *column, *relation, *name, *type;
    bool is_identity, descends;
} hr_pg_sequence;

typedef struct hr_pg_target {
    const char *owner, *comment, *options;
    const char *greenplum_layout; /* the storage and the distribution, as CREATE TABLE takes them */
    bool is_unlogged, may_truncate, has_triggers;
    HR_LIST(hr_pg_index) indexes;
    HR_LIST(hr_pg_sequence) sequences;
    hr_texts references; /* the tables that its foreign keys point to */
    /* All that a twin takes over, as one text. */
    const char *definition;
    /* Something that hangs on the table and that a twin could not take over; NULL when there is nothing. */
    const char *obstacle;
} hr_pg_target;

hr_status hr_pg_examine_target(hr_pg *pg, const hr_table *table, hr_pg_target *target, hr_error *err) HR_MUST_CHECK;

hr_status hr_pg_find_is_empty(hr_pg *pg, hr_writing *writing, hr_error *err) HR_MUST_CHECK;

/* The statements that make the stage's privileges the target's. */
hr_status hr_pg_add_grants(hr_pg *pg, const hr_writing *writing, hr_texts *statements, hr_error *err) HR_MUST_CHECK;

/* The statements that take off the foreign keys which point to a table, and that put them back. */
hr_status hr_pg_add_incoming_keys(hr_pg *pg, const hr_table *table, hr_texts *drops, hr_texts *adds, hr_error *err)
    HR_MUST_CHECK;

/* The prepare and publish functions of hr_sink_ops. */
hr_status hr_pg_prepare(void *handle, hr_writing *writing, hr_error *err);
hr_status hr_pg_publish(void *handle, hr_writing *const *writings, size_t count, hr_error *err);

/* The statements of one transaction that publishes several tables, in the order in which they run. */
typedef struct hr_pg_script {
    hr_texts unlink; /* foreign keys that would stand in the way */
    hr_texts body;
    hr_texts relink;
} hr_pg_script;

/* Adds a table's statements, for the target as it is now. */
hr_status hr_pg_script_table(hr_pg *pg, const hr_writing *writing, const hr_pg_target *target, hr_pg_script *script,
                             hr_error *err) HR_MUST_CHECK;

/* "a integer NOT NULL, b text", each behind the prefix. */
const char *hr_pg_column_definitions(hr_pg *pg, const hr_fields *fields, const char *prefix);
const char *hr_pg_index_name(hr_pg *pg, const hr_pg_load *load, size_t index);
