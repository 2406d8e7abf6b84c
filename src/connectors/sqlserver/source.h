/* What the parts of the SQL Server source share. */
#pragma once

#include "connectors/sqlserver/moment.h"

typedef struct hr_ms_source {
    hr_ms ms; /* first, for hr_ms_location */
    hr_ms_moment moment;
    const char *with;      /* the WITH clause of the user's query, which cannot be in a subquery; or "" */
    const hr_table *stage; /* the one table of a source that a sink has opened */
    hr_rows masks;         /* see hr_ms_find_masks */
    bool traces_masks;     /* through its views and queries */
} hr_ms_source;

/* Opens a source on the session's database that finds only this table. */
hr_status hr_ms_open_stage(const hr_ms *ms, const hr_table *stage, void **source, hr_error *err) HR_MUST_CHECK;

/* Runs a SELECT that need not see the snapshot, and so does not start it. */
hr_status hr_ms_source_probe(hr_ms_source *origin, const char *sql, hr_rows *rows, hr_error *err) HR_MUST_CHECK;

hr_status hr_ms_look_for_masks(hr_ms_source *self, const hr_tables *tables, hr_error *err) HR_MUST_CHECK;

/* Fails if a column that is read may be masked. */
hr_status hr_ms_refuse_masked(hr_ms_source *self, const hr_reading *reading, hr_error *err) HR_MUST_CHECK;

/* Functions of hr_source_ops. */
hr_status hr_ms_find_design(void *handle, hr_designs *designs, hr_error *err);
hr_status hr_ms_slice(void *handle, hr_reading *reading, size_t wanted, hr_error *err);
extern const hr_reader_ops hr_ms_reader_ops;

/* A query's detail. */
typedef struct hr_ms_users_query {
    const char *text;     /* as it was written */
    const char *subquery; /* with its alias, and without its WITH */
} hr_ms_users_query;
