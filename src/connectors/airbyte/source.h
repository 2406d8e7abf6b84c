/* What the parts of the connector share. */
#pragma once

#include "connectors/airbyte/options.h"
#include "connectors/airbyte/program.h"
#include "connectors/airbyte/spool.h"

typedef enum hr_airbyte_state_kind {
    HR_AIRBYTE_NO_STATE,
    HR_AIRBYTE_STREAM_STATE,
    HR_AIRBYTE_GLOBAL_STATE,
    HR_AIRBYTE_LEGACY_STATE,
} hr_airbyte_state_kind;

/* Starts zeroed. */
typedef struct hr_airbyte_state {
    hr_airbyte_state_kind kind;
    hr_buffer text; /* the source's own bytes: of stream_state, global or data */
} hr_airbyte_state;

/* A stream of the catalog, and how this run syncs it. */
typedef struct hr_airbyte_sync {
    hr_airbyte_stream stream;
    const char *label;
    bool shares_name; /* with a stream of another namespace */

    bool is_selected, is_incremental;
    const char *obstacle; /* why it cannot be read in increments, if that was asked for; or NULL */
    bool reports_deletes; /* from a log, so a read from its start does not bring the earlier ones */
    hr_table_options options, raw_options;
    hr_texts key;       /* its columns */
    const char *cursor; /* its path, with dots; NULL where there is none, or only the source knows it */

    hr_airbyte_spool spool;
    hr_airbyte_state state;
    hr_airbyte_location at_state;  /* the end of the records that the state covers */
    hr_airbyte_location due_until; /* the end of those that the round publishes */
    bool has_new_state, is_due, was_due, is_complete, is_incomplete;
    bool had_rows; /* in the target, at the start */
    bool has_extra_column;
    atomic_bool needs_extra_column, warned_of_changes;
} hr_airbyte_sync;

/* A table's detail. A field's is its hr_airbyte_column. */
typedef struct hr_airbyte_table {
    hr_airbyte_sync *sync;
    bool is_raw;
} hr_airbyte_table;

typedef struct hr_airbyte_source {
    hr_endpoint endpoint;
    const hr_airbyte_options *options;
    hr_airbyte_program program;
    HR_LIST(hr_airbyte_sync) syncs;
    bool has_catalog;
    hr_airbyte_id_prefix id_prefix;
    hr_airbyte_spool_file spool_file;

    const hr_followed_tables *tables;
    hr_airbyte_sync *last_sync;    /* of the latest record */
    hr_airbyte_state shared_state; /* global or legacy */
    uint64_t sequence;             /* of the newest bookmark */
    double round_ended_at;
    bool sends_statuses, is_in_round, has_claimed_slot;
    hr_changes_progress progress;
    hr_arena round_arena; /* freed when a round is acknowledged */
} hr_airbyte_source;

static inline hr_airbyte_sync *hr_airbyte_sync_of(const hr_table *table)
{
    return ((const hr_airbyte_table *)table->detail)->sync;
}

static inline bool hr_airbyte_is_raw(const hr_table *table)
{
    return ((const hr_airbyte_table *)table->detail)->is_raw;
}
