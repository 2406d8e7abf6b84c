/* What a connector supplies to be written. A copy calls claim, describe and prepare, then creates, fills, seals and
 * finishes the stages, and then publishes them. */
#pragma once

#include "connector/endpoint.h"
#include "connector/rows.h"
#include "connector/writing.h"

/* What a new column should be like. */
typedef struct hr_column_spec {
    const char *name;
    const hr_field *source;
    bool nullable;            /* even if the source is not */
    const char *declared;     /* the user's choice of type, or NULL */
    const hr_field *untyped;  /* an existing column that takes any type, or NULL */
    const void *found;        /* what the sink's find_type has given, or NULL */
    bool has_few_values;      /* with `lays_out_tables`: it is text, and the same values come again and again */
    const hr_field *existing; /* the column whose type is to be widened, or NULL */
    bool is_native;           /* of a file: it may have a type that some readers of its format lack */
} hr_column_spec;

typedef HR_LIST(hr_column_spec) hr_column_specs;

/* A step for all tables of a run. A sink supplies `all` where it saves round trips by that, and else `each`. */
typedef struct hr_sink_step {
    hr_status (*all)(void *sink, const hr_writings *writings, hr_error *err);
    hr_writing_step *each;
} hr_sink_step;

/* A writer belongs to one worker. */
typedef struct hr_writer_ops {
    hr_status (*open)(void *sink, const hr_context *context, void **writer, hr_error *err);
    /* Starts a slice, by its number within the table. A retry (`attempt` > 0) needs HR_CAN_RETRY, and comes on a new
     * writer. However the earlier attempts ended, the stage must get the slice's rows exactly once. */
    hr_status (*begin)(void *writer, const hr_writing *writing, size_t slice, unsigned attempt, hr_error *err);
    /* Borrows the batch, which has rows, and whose values fit the writing's fields. */
    hr_status (*write)(void *writer, const hr_batch *batch, hr_error *err);
    /* Ends the slice, and returns once the server has confirmed every row of it. */
    hr_status (*commit)(void *writer, hr_error *err);
    void (*close)(void *writer);
    /* Optional: the source has fallen silent, perhaps for minutes. */
    hr_status (*pause)(void *writer, hr_error *err);
} hr_writer_ops;

typedef struct hr_stage_ops {
    /* Required. */
    hr_sink_step create;
    hr_sink_step seal; /* after the last commit. A stage then holds each loaded row once, or this fails. */

    /* Optional. */
    hr_sink_step finish; /* after the checks: all that can be done ahead of the publish, such as building indexes */
    /* Opens a source that can read the sealed stage, if a source for the target's address would not see it. */
    hr_status (*open)(void *sink, const hr_writing *writing, void **source, hr_error *err);
    /* For a sink without SQL: whether the target ends with the rows of the sealed stage. */
    hr_status (*ends_target)(void *sink, const hr_writing *writing, bool *does, hr_error *err);
    /* Drops the stages after the publish, ahead of close. Later calls on the sink cannot be interrupted. */
    void (*drop)(void *sink);
} hr_stage_ops;

/* A sink with SQL supplies both. */
typedef struct hr_sink_sql_ops {
    /* Runs a SELECT, which sees the sealed stages. */
    hr_status (*query)(void *sink, const char *sql, hr_rows *rows, hr_error *err);
    /* Removes the sealed stage's rows that meet a condition. */
    hr_status (*discard)(void *sink, const hr_writing *writing, const char *condition, hr_error *err);
} hr_sink_sql_ops;

/* For a sink that keeps state beside its tables; see sql/state_table.h. It must supply `read` and `write`. */
typedef struct hr_sink_state_ops {
    /* Reads the row of this kind and name, or all of the kind if `name` is NULL. Leaves `states` alone if there is
     * none. */
    hr_status (*read)(void *sink, const char *schema, const char *kind, const char *name, hr_rows *states,
                      hr_error *err);
    /* Stores the writing's states at once, with no publish. */
    hr_status (*write)(void *sink, const hr_writing *writing, hr_error *err);
    /* Identifies the server and database, where a table's label does not. It has no password. */
    const char *(*location)(void *sink);
    /* Its publish stores the optional rows among a writing's states, and cannot fail for them. Otherwise they are
     * written afterwards. */
    bool takes_optional_rows;
} hr_sink_state_ops;

/* With HR_CAN_DISTRIBUTE. A worker process only opens the sink, plans and writes. Several
 * processes may write the same slice. */
typedef struct hr_sink_distribution_ops {
    /* What a worker process needs to write to the stages, or NULL. */
    const char *(*share)(void *sink);
    /* Tells the sink which attempt at this slice counts. That attempt has committed rows. */
    void (*accept)(void *sink, hr_writing *writing, size_t slice, unsigned attempt);
} hr_sink_distribution_ops;

/* One state of a table that keeps its old ones. */
typedef struct hr_table_version {
    int64_t number;
    int64_t at;                     /* in microseconds since 1970 */
    const char *operation, *writer; /* either may be NULL */
    hr_amount rows;                 /* that were loaded */
} hr_table_version;

typedef HR_LIST(hr_table_version) hr_table_versions;

typedef struct hr_sink_ops {
    /* Required. Describing, designing and preparing change nothing. */
    hr_status (*open)(const hr_endpoint *endpoint, void **sink, hr_error *err);
    hr_sink_step describe; /* looks the target up, and fills in hr_target_info */
    /* Chooses a new column's type. The planner calls it, so it does no I/O. */
    hr_status (*design_column)(void *sink, const hr_column_spec *spec, hr_field *field, hr_remarks *remarks,
                               hr_error *err);
    hr_sink_step prepare; /* fills in hr_strategy, or refuses the mode */
    hr_stage_ops stage;
    const hr_writer_ops *writer;
    /* Moves the staged rows into the targets. A failure's message says what, if anything, has changed. */
    hr_status (*publish)(void *sink, hr_writing *const *writings, size_t count, hr_error *err);
    /* Ends the writers' queries, and drops every stage that is not to be kept. */
    void (*close)(void *sink);

    /* Optional. */
    size_t longest_name;  /* of a column, in bytes */
    bool lays_out_tables; /* it sorts and partitions new tables, as --order-by or the spec's design says */
    /* It has no SQL, and yet takes an upsert. Its publish then does what the spec says of repeated and deleted keys,
     * and counts those rows. */
    bool merges_rows;
    /* For such a sink, which also tests the staged rows against the spec's scope: how many of the target's lie in it.
     */
    hr_status (*count_scope)(void *sink, const hr_writing *writing, uint64_t *rows, hr_error *err);
    /* For a file that is appended to: the columns that it has. */
    hr_fields (*find_stored)(void *sink, const hr_writing *writing);
    /* Adds the last `most` versions of the target that the writing names, the newest first. */
    hr_status (*list_versions)(void *sink, const hr_writing *writing, size_t most, hr_table_versions *versions,
                               hr_error *err);
    const struct hr_ddl *(*ddl)(void *sink); /* for a mirror; see connector/ddl.h */
    size_t most_open_columns;                /* over all writers, unless --jobs asks for more */
    /* Asks the server what design_column must know of a new column, such as what a type's name means there. It sets
     * `found`. */
    hr_status (*find_type)(void *sink, hr_column_spec *spec, hr_error *err);
    /* Writes the SQL that gives an existing column its new type, or says why none can. It does no I/O. */
    hr_status (*alter_column)(void *sink, const hr_writing *writing, hr_column_change *change, hr_error *err);
    /* Locks these targets against other runs until close, and cleans up after runs that died. The writings only name
     * them, and may be in several schemas. Only a copy calls it, right after open. A schema that --into takes from the
     * source may be missing: the sink creates it here or later, and `describe` must accept it. */
    hr_status (*claim)(void *sink, const hr_writings *targets, hr_error *err);
    /* After a publish: drops the stages and forgets the targets' descriptions, but keeps the connection and the claim,
     * so that another load can start with describe. If it is missing or fails, the sink is closed instead. It is not
     * called after the user's SQL, or after a stage that is kept or named by the user. */
    hr_status (*reset)(void *sink, hr_error *err);
    hr_sink_sql_ops sql;
    hr_sink_state_ops state;
    hr_sink_distribution_ops distribution;
} hr_sink_ops;

/* Does nothing for a step that the sink lacks. */
static inline hr_status hr_sink_run_step(void *sink, hr_sink_step step, const hr_writings *writings, hr_error *err)
{
    if (step.all)
        return step.all(sink, writings, err);
    return step.each ? hr_writings_each(sink, writings, step.each, err) : HR_OK;
}
