/* What the parts of the SQL Server sink share. */
#pragma once

#include "connectors/sqlserver/catalog.h"
#include "sql/sink.h"

typedef struct hr_ms_sink {
    hr_sql_sink sql;
    hr_ms ms;
    hr_ms *staging; /* `ms`, or `staging_session` with a staging database */
    hr_ms staging_session;
    hr_ms_database database; /* the target's */
} hr_ms_sink;

static inline hr_ms *hr_ms_of(void *sink)
{
    return &((hr_ms_sink *)sink)->ms;
}

/* A writing's detail. */
/* A foreign key that refers to a target. */
typedef struct hr_ms_child {
    const char *key_name, *relation;
    bool cascades, is_target;
    hr_texts matches; /* the conditions on a `child` row to refer to a `target` row */
} hr_ms_child;

typedef struct hr_ms_load {
    hr_table stage; /* as the staging database names it */
    bool lacks_schema;
    bool is_babelfish;
    hr_texts triggers;             /* the target's */
    HR_LIST(hr_ms_child) children; /* for a batch of changes */
} hr_ms_load;

static inline hr_ms_load *hr_ms_load_of(const hr_writing *writing)
{
    return writing->detail;
}

extern const hr_sql_ops hr_ms_sql_ops;
extern const hr_dml hr_ms_dml;
extern const hr_trigger_ops hr_ms_trigger_ops;
extern const hr_lock_ops hr_ms_lock_ops;

/* Functions of hr_sink_ops. */
const struct hr_ddl *hr_ms_ddl(void *sink);
hr_status hr_ms_find_type(void *handle, hr_column_spec *spec, hr_error *err);
hr_status hr_ms_alter_column(void *handle, const hr_writing *writing, hr_column_change *change, hr_error *err);
hr_status hr_ms_design_column(void *handle, const hr_column_spec *spec, hr_field *field, hr_remarks *remarks,
                              hr_error *err);

/* Refuses a column that cannot be loaded, and fits the key to the server's collations. */
hr_status hr_ms_prepare_columns(hr_arena *arena, hr_writing *writing, hr_error *err) HR_MUST_CHECK;

/* The field as which a column is bulk-copied, which is nearly always its own. */
hr_field hr_ms_bulk_field(hr_arena *arena, const hr_writing *writing, const hr_field *field);

void hr_ms_script_stage(const hr_builder *self);
void hr_ms_script_publish(const hr_builder *self);

/* Finds the target's triggers, and whether they will fire. */
hr_status hr_ms_examine_triggers(hr_ms *ms, hr_writing *writing, hr_error *err) HR_MUST_CHECK;

/* Finds the targets' parents, and refuses a mode whose DELETE would cascade to a table that is not replaced. */
hr_status hr_ms_examine_foreign_keys(hr_publish *publish, hr_error *err) HR_MUST_CHECK;

/* Adds the statements that keep others from reading the stage. */
hr_status hr_ms_plan_hidden_stage(hr_ms_sink *self, hr_writing *writing, hr_error *err) HR_MUST_CHECK;

/* Keeps others from the state table, if it is to hold values of a target that is hidden from some. */
hr_status hr_ms_hide_state(hr_ms_sink *self, const hr_writing *writing, const char *relation, hr_error *err)
    HR_MUST_CHECK;

/* Moves each sequence that feeds a loaded column past the staged values. */
hr_status hr_ms_advance_sequences(hr_ms *ms, const hr_writing *writing, hr_error *err) HR_MUST_CHECK;

extern const hr_writer_ops hr_ms_writer_ops;
