/* A publish that keeps the target's table, in terms that let a later run finish it. */
#pragma once

#include "connectors/clickhouse/sink.h"
#include "connectors/clickhouse/twin.h"

/* How far the target has grown, for telling afterwards what became of an append. */
typedef struct hr_ch_extent {
    uint64_t rows;
    uint64_t blocks; /* only where merges change the number of rows */
} hr_ch_extent;

typedef struct hr_ch_change {
    hr_ch_sink *sink;
    const hr_table *target;
    const char *rows; /* the bare name of the table that has the new ones */
    hr_texts columns; /* those that both store */
    hr_mode mode;
    hr_texts key;
    const char *scope;
    hr_ch_extent before;

    /* The journal has none of these. */
    const hr_ch_recipe *recipe; /* of `rows`, where that is made from the stage and the target; or NULL */
    bool was_begun;             /* the target may have changed */
    bool is_journalled;
} hr_ch_change;

static inline const char *hr_ch_change_rows(const hr_ch_change *change)
{
    return hr_ch_relation(&change->sink->client, change->target->schema, change->rows);
}

/* Comes before the first statement that changes the target. A change of several steps enters the journal. */
hr_status hr_ch_change_begin(hr_ch_change *change, bool is_one_step, hr_error *err) HR_MUST_CHECK;
hr_status hr_ch_change_end(hr_ch_change *change, hr_error *err) HR_MUST_CHECK;

typedef HR_LIST(hr_ch_change) hr_ch_changes;

/* Those in the journal for the sink's targets, once their runs' statements have ended. */
hr_status hr_ch_find_interrupted(hr_ch_sink *sink, hr_ch_changes *changes, hr_error *err) HR_MUST_CHECK;
