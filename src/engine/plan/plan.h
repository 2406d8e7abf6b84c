/* What a copy will do, as plain data. */
#pragma once

#include "engine/plan/column_record.h"
#include "engine/plan/selection.h"
#include "engine/state/state.h"
#include "engine/values/step.h"

/* The columns that we add to the source's. */
typedef enum hr_extra {
    HR_EXTRA_ROW_HASH,
    HR_EXTRA_LOAD_UUID,
    HR_EXTRA_LOAD_DATETIME,
    HR_EXTRA_ORDER,
    HR_EXTRA_DELETED_AT, /* of --changes mark */
    HR_EXTRA_CHANGE,     /* and these three of --changes append */
    HR_EXTRA_CHANGED_AT,
    HR_EXTRA_CHANGE_NUMBER,
} hr_extra;

typedef enum hr_verdict { HR_NOT_RUN, HR_PASSED, HR_FAILED, HR_SKIPPED } hr_verdict;

typedef HR_LIST(size_t) hr_indexes;

typedef struct hr_check {
    const hr_check_spec *spec;
    hr_indexes columns;

    hr_verdict verdict;
    const char *detail; /* why it failed or was skipped */
    uint64_t rejected;
} hr_check;

/* How one column gets from the source to the target. */
typedef struct hr_column_mapping {
    hr_field source, target; /* as described, whatever form the values then travel in */
    const hr_type *arriving; /* in a batch, before the cast */
    const hr_cast *cast;
    hr_extra extra; /* of one that is not read */
    bool is_only_staged;
    bool is_absent_from_deletes; /* of a batch of changes */
    bool has_chosen_type;        /* by --type */
    hr_losses losses;
} hr_column_mapping;

typedef HR_LIST(hr_column_mapping) hr_column_mappings;

/* The rows that went through all of --transform, that one of its steps rejected, and that drop_if left out. */
typedef struct hr_transformed {
    uint64_t passed, failed, filtered;
} hr_transformed;

static inline void hr_transformed_add(hr_transformed *sum, const hr_transformed *more)
{
    *sum = (hr_transformed){sum->passed + more->passed, sum->failed + more->failed, sum->filtered + more->filtered};
}

/* The digits that the values of a new column were found to need. */
typedef struct hr_column_extent {
    const char *name; /* in the target */
    hr_extent extent;
} hr_column_extent;

/* What a staged row of a sync does. */
typedef enum hr_sync_change { HR_SYNC_INSERT, HR_SYNC_UPDATE, HR_SYNC_DELETE } hr_sync_change;

typedef struct hr_sync_counts {
    uint64_t rows; /* of the source, that were neither rejected nor filtered */
    uint64_t inserted, updated, deleted, unchanged;
} hr_sync_counts;

/* Why a sync under --cdc stages rows that it has read from the target. */
typedef enum hr_recall {
    HR_RECALL_NONE,
    HR_RECALL_TO_MARK,  /* a deleted row is written again, with its mark */
    HR_RECALL_TO_COUNT, /* with no key, the rows that share some values with a change are written again, less the
                           deleted */
} hr_recall;

/* See engine/sync/sync.h. */
typedef struct hr_sync {
    bool compares;        /* otherwise the target is empty, and all rows are staged as they come */
    size_t change_column; /* the last mapping, which holds an hr_sync_change */
    size_t mark_column;   /* of --deleted-when, */
    const char *mark;     /* and its value, or NULL for any */
    hr_recall recall;
    size_t deleted_at_column; /* of HR_RECALL_TO_MARK */
    const char *obstacle;     /* why HR_RECALL_TO_COUNT cannot be done, so that the table must be read in full */
    struct hr_sync_sides *sides;
    hr_sync_counts counts;
} hr_sync;

/* What a table's plan depends on among the other tables of its run. */
typedef struct hr_peers {
    size_t in_run, with_same_options; /* both count the table itself */
    /* Of the tables that have the same --pre-sql, it is the first; of those with the same --post-sql, the last. */
    bool is_first, is_last;
    bool any_has_users_sql;
} hr_peers;

/* The plan for one table, and its outcome. The mappings stand in the order of the writing's fields: the reading's, and
 * then the extras. */
typedef struct hr_transfer {
    hr_table_options options; /* a copy of its table's */
    hr_reading reading;
    hr_cast_rules rules;
    hr_peers peers;
    hr_column_mappings mappings;
    hr_steps steps; /* between the reading's fields and the mappings' sources */
    HR_LIST(hr_column_extent) extents;
    hr_texts repetitive; /* the new columns that were found to have few values */
    hr_fields stored;    /* the columns of a file that is appended to, if there are numbers to fit to them */
    HR_LIST(hr_check) checks;
    hr_writing writing;
    uint64_t rejected;
    hr_transformed transformed;
    hr_sync sync;
    bool has_transforms, has_asked_checks; /* for the report, since a sum of rounds keeps no options */

    hr_column_record last_columns, next_columns;

    /* Of an increment. */
    hr_state_update state_update;
    struct hr_increment *increment;
    const char *held_back; /* why the source's newest rows must wait; or NULL */
    bool is_partial;       /* it goes on from an earlier load, so its checks do not cover that one's rows */
    bool has_nothing_new;
    bool starts_over;      /* the source's cursor was reset, so new rows win over the target's higher ones */
    bool skips_known_rows; /* it appends only the staged rows that the target lacks, */
    uint64_t known_rows;   /* and leaves out so many */

    hr_state_update record; /* of its publish; it has no name where none is kept */
    bool was_published;     /* by an earlier run, so not by this one */

    hr_state_rows design_records; /* of a mirror: those that change with this table's publish */
} hr_transfer;

/* A part of the source's design that a mirror does not carry. */
typedef struct hr_omission {
    const char *kind, *name, *table; /* one of the last two may be NULL */
    const char *reason;
} hr_omission;

typedef struct hr_copy_plan {
    HR_LIST(hr_transfer) transfers; /* largest first */
    HR_LIST(hr_transfer) idle;      /* those that need neither a stage nor a publish */
    hr_readings readings;           /* the transfers' own */
    size_t workers;
    hr_remarks remarks;
    HR_LIST(hr_omission) omissions;
    hr_texts dropped; /* the labels of a mirror's tables that have left the source */

    /* Optional: runs once all stages have passed their checks. */
    hr_guarded *before_publish;
    void *user;

    /* In a worker process: the one slice to load. The leading process decides on retries. */
    size_t slice;
    unsigned attempt;
} hr_copy_plan;

/* What lasts while the tables of a run are planned. */
typedef struct hr_planner {
    hr_run *run;
    const hr_connector *source;
    const hr_sink *sink;
    hr_texts used_types; /* the --type options that found their column */
} hr_planner;

/* The mappings that a user's words name, by the target's names or else by the source's. `option` is for the message. */
hr_status hr_transfer_find_columns(hr_run *run, const hr_transfer *transfer, const hr_texts *words, const char *option,
                                   hr_indexes *columns, hr_error *err) HR_MUST_CHECK;

bool hr_indexes_contain(const hr_indexes *indexes, size_t index);

/* The source's rows that were neither rejected nor filtered. A sync stages only some of them. */
static inline uint64_t hr_transfer_rows(const hr_transfer *transfer)
{
    return transfer->writing.spec.is_sync ? transfer->sync.counts.rows : transfer->writing.result.rows;
}

/* NULL where none is kept. */
static inline const char *hr_kept_stage(const hr_writing *writing)
{
    return !writing->spec.keep_stage      ? NULL
           : writing->strategy.kept_stage ? writing->strategy.kept_stage
                                          : writing->strategy.stage;
}

/* The mode's name, or "create" for a missing target. */
const char *hr_transfer_action(const hr_transfer *transfer);

/* Those of the plan and of all its parts. */
hr_texts hr_plan_warnings(hr_arena *arena, const hr_copy_plan *plan);
