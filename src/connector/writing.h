/* One table's load into its target. Each part has one owner, who fills it in; the others only read it. */
#pragma once

#include "connector/column_change.h"
#include "connector/design.h"
#include "connector/script.h"

/* How a target can take rows that it may have already, as after an interrupted append. */
typedef enum hr_remedy {
    HR_REMEDY_NONE,
    HR_REMEDY_REPLACE_KEYS, /* by HR_MODE_REPLACE_KEYS */
    HR_REMEDY_APPEND,       /* the table itself keeps one row for a key */
} hr_remedy;

/* What the target is. The sink's describe fills it in. */
typedef struct hr_target_info {
    hr_table table; /* for a missing one, the planner then adds the fields and the key that it will have */
    bool exists, is_empty, is_partitioned;
    bool has_exact_rows; /* the table's `rows` are no estimate; for a sink that has no SQL to count them */
    bool is_overwritten; /* a file with rows; `exists` is false, as its columns do not bind us */
    bool is_rebuilt;     /* a mirror's table, which gives way to a new one; `exists` is false, as for a missing one */
    bool is_stream;      /* it keeps no rows */
    bool cannot_be_read; /* --verify cannot read its stage */
    const char *record_file; /* holds its publish records if it has no state table; or NULL */
    hr_texts upsert_key;     /* its unique key, or the key by which it merges rows */
    hr_remedy remedy;
    /* For a target that keeps the last row written for each key and does not store the cursor: that key. */
    hr_texts unversioned_key;
    bool starts_from_now;       /* its increments skip the rows from before the first run */
    const char *restart_option; /* for messages, in place of --mode replace */
    /* For a table that merges or expires rows, whose count proves nothing: a query whose result changes with each
     * insert. */
    const char *turnover_query;
    const struct hr_decimal_rule *decimals; /* NULL where numbers need no fixed scale */
} hr_target_info;

/* The checks run on the stage, but the target's triggers and rules can still skip or change rows. If it has any, the
 * sink compares the target with the stage before the commit, and calls `run` with the outcome. */
typedef struct hr_recheck {
    hr_texts columns; /* those whose values a check has passed */
    /* Also reads the result's `skipped_rows`. `altered` shows a row that changed in these columns, or is NULL. */
    hr_status (*run)(void *context, const char *altered, hr_error *err);
    void *context;
} hr_recheck;

/* A change to the state that a target keeps; see sql/state_table.h. */
typedef struct hr_state_row {
    const char *kind, *name;
    const char *value;     /* "" removes the row */
    const char *old_value; /* as it was read; NULL where there was none */
    const char *table;     /* the bare name of the target, in a row of HR_COLUMNS_KIND */
} hr_state_row;

typedef HR_LIST(hr_state_row) hr_state_rows;

/* What is to be loaded, and how. The planner fills it in. */
typedef struct hr_load_spec {
    hr_mode mode;              /* never UNSET, SYNC or AUTO */
    hr_fields fields;          /* in the order of a batch's columns */
    hr_fields added;           /* those of them that an existing table will gain */
    hr_column_changes widened; /* those that it has in a narrower type */
    hr_texts columns;          /* the fields that are published; the others are only staged */
    hr_texts key;              /* of REPLACE_KEYS and UPSERT. NULL matches NULL. */
    const char *scope;
    size_t group;       /* the loads of one group are published together */
    bool must_be_empty; /* there is no --mode, so the publish must find it empty */
    bool in_place;
    const hr_table_options *options; /* for those that the sink has declared */
    hr_triggers triggers;            /* when UNSET they fire, but may change no other target of the run */
    hr_recheck recheck;
    hr_design design;      /* what the target is to have beyond its columns and key, in its own names and SQL */
    hr_texts constraints;  /* of that design: those that go into CREATE TABLE */
    hr_script definitions; /* and the statements for the rest, which the publish's script must include */

    /* As the user wrote them. The last two run before and after the publish. */
    const char *publish_sql, *pre_sql, *post_sql;
    bool run_has_users_sql; /* for this table or another */

    const char *stage_name; /* bare */
    bool stage_is_named;    /* by the user, so its name does not show that it is ours */
    bool keep_stage;
    bool reuses_stage; /* --reuse-stage: first drop a kept stage of that name */
    bool direct;       /* APPEND or REPLACE, with the target itself as the stage */
    /* The table is small or a batch of changes, and only the publish would read its stage. So the sink may hold the
     * rows until then. */
    bool may_skip_stage;
    /* The same holds for a large append, which can be read again from the start. So the sink may write the rows into
     * the target at once, in a transaction that it keeps open until the publish. */
    bool may_append_at_once;

    bool whole_rows;  /* as in the reading */
    bool keeps_order; /* the source's slices have one */
    bool is_small;    /* as the source's table */
    bool is_large;    /* the source's table is known to have 8 MB or more */

    /* An upsert publishes one row for each key: that with the highest `cursor`, and then the highest `order`, which
     * only the stage has. Either may be NULL. The engine makes sure that rows which tie are equal. Where there is an
     * `order`, a delete whose cursor is NULL supersedes all earlier rows of its key, and the target's. */
    bool may_repeat_keys;
    const char *cursor, *order;
    const char *cursor_order; /* for ORDER BY, with the highest `cursor` first */
    const char *deleted;      /* SQL that is true for a row that deletes its key; or NULL */
    /* The same without SQL: a row deletes its key if it has this value, or with NULL any, in that column. */
    const char *deleted_column, *deleted_value;
    bool overrides_newer_rows; /* otherwise a row of the target with a higher `cursor` stays */

    /* An upsert that deletes all other rows is a REPLACE. It has its key here, and chooses its rows as above. */
    hr_texts deduplication_key;

    /* The upsert's rows are the net changes of a log. No key repeats, and a row that deletes its key has NULL in all
     * other columns, so those of `fields` take NULL. Once all tables have their batch, the source's constraints hold.
     * Only the publish reads the stage, and if it is interrupted, the next run sends the same keys again. */
    bool is_change_batch;

    /* Only for the engine: the upsert is that of --mode sync, for the target's rows that meet this SQL, or for all. */
    bool is_sync;
    const char *sync_scope;
} hr_load_spec;

/* How the sink will stage and publish it. The sink's prepare fills it in, and `plan` prints it. */
typedef struct hr_strategy {
    const char *stage;      /* its name in SQL, which the source's `find` also accepts */
    const char *kept_stage; /* its name after the publish, where that is another */
    hr_script script;
    const char *reason, *locks; /* why it is published in this way, and whom that blocks; either may be NULL */
    hr_texts emptied;           /* the tables that --direct empties, as find_read identifies them */
    const char *partition_key;  /* for REPLACE_PARTITIONS: SQL that names the columns which choose a row's partition */
    bool fires_triggers;        /* under the statements of its mode */
    bool stores_rows_as_given;  /* it is known that no trigger, rule or merge changes them */
    bool publishes_at_once, has_one_writer;
    bool shares_processors;    /* the server runs on this machine */
    bool cannot_repeat_slices; /* so a transient failure restarts the copy */
    uint64_t slice_bytes;      /* for the reading */
    hr_remarks remarks;
} hr_strategy;

/* How the load has gone so far. The engine fills in the first four, and the sink's publish the others. */
typedef struct hr_load_result {
    bool has_one_slice;     /* known before the first row is written */
    uint64_t rows;          /* that were staged */
    uint64_t repeated_rows; /* those that a newer row of their key supersedes */
    uint64_t deleted_rows;  /* and the ones that delete their keys */
    uint64_t skipped_rows;  /* the new rows that a trigger or a rule kept out */
    bool is_published;      /* set by a publish that can fail after the target has all the rows */
    bool must_load_again;   /* set by a publish that has failed and lost the rows */
} hr_load_result;

typedef struct hr_writing {
    size_t number; /* among those of its run */
    /* The user's name for the target. If it is NULL or ends in *, the table's name is `source_name`. If it starts
     * with "*.", the schema is `source_schema`, or the target's default where that is NULL. */
    const char *into, *source_name, *source_schema;

    hr_target_info target;
    hr_load_spec spec;
    hr_strategy strategy;
    hr_load_result result;
    hr_state_rows states; /* to be stored with the rows */
    void *detail;         /* the sink's own */
} hr_writing;

typedef HR_LIST(hr_writing *) hr_writings;

/* One that only names the table's target. */
static inline hr_writing hr_writing_for(const hr_table *table)
{
    return (hr_writing){.into = table->options->into,
                        .source_name = table->name,
                        .source_schema = table->has_implied_schema ? NULL : table->schema};
}

/* Returns the error's status. If there are several tables, it first puts the failed one's name in the message. */
hr_status hr_writings_prefix_error(const hr_writings *all, const hr_writing *failed, hr_error *err);

/* For a sink that gains nothing from taking its tables together. */
typedef hr_status hr_writing_step(void *sink, hr_writing *writing, hr_error *err);
hr_status hr_writings_each(void *sink, const hr_writings *all, hr_writing_step *step, hr_error *err) HR_MUST_CHECK;

static inline bool hr_writing_has_rows(const hr_writing *writing)
{
    return writing->target.exists ? !writing->target.is_empty : writing->target.is_overwritten;
}

/* The condition on the target's rows that the load may delete, or NULL. */
static inline const char *hr_writing_scope(const hr_writing *writing)
{
    return writing->spec.is_sync ? writing->spec.sync_scope : writing->spec.scope;
}

/* Whether the target will hold the rows of this load's source and no others. */
static inline bool hr_writing_leaves_no_others(const hr_writing *writing)
{
    return writing->spec.mode == HR_MODE_REPLACE || (writing->spec.is_sync && !writing->spec.sync_scope);
}

/* The columns by which staged rows supersede each other. */
static inline const hr_texts *hr_writing_row_key(const hr_writing *writing)
{
    return writing->spec.deduplication_key.count ? &writing->spec.deduplication_key : &writing->spec.key;
}

/* Those of the staged rows that the target gets. */
static inline uint64_t hr_writing_new_rows(const hr_writing *writing)
{
    return writing->result.rows - writing->result.repeated_rows - writing->result.deleted_rows;
}

/* Whether the target gets all of the stage, each row and each column. */
static inline bool hr_writing_publishes_stage(const hr_writing *writing)
{
    return hr_writing_new_rows(writing) == writing->result.rows &&
           writing->spec.columns.count == writing->spec.fields.count;
}

static inline bool hr_writing_needs_database(const hr_writing *writing)
{
    return writing->spec.direct || writing->spec.keep_stage || writing->spec.stage_is_named || writing->spec.pre_sql ||
           writing->spec.post_sql || writing->spec.in_place;
}
