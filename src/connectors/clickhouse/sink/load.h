/* What the parts of the sink share: the sink itself, and what it knows of each table's load. */
#pragma once

#include "connectors/clickhouse/common/options.h"
#include "connectors/clickhouse/sink/lease.h"
#include "connectors/clickhouse/sink/privacy.h"
#include "connectors/common/change_batch.h"

/* See bookmarks.h. Starts zeroed. */
typedef struct hr_ch_state_cache {
    unsigned reads;
    bool is_filled;
    hr_text_map rows; /* by kind and name */
} hr_ch_state_cache;

/* A database with targets. Each has a state table of its own, which only a claim opens. */
typedef struct hr_ch_database {
    const char *name;
    hr_ch_state state;
    hr_ch_state_cache cache;
    hr_ch_lease lease;
    hr_ch_privacy privacy;
    bool has_named_stage;
    bool may_have_stages; /* to drop at the end */
} hr_ch_database;

/* The client comes first, so that functions which need no more can take the sink's handle for it. */
typedef struct hr_ch_sink {
    hr_ch_client client;
    HR_LIST(hr_ch_database *) databases;
    hr_presence presence;
    hr_texts checked_grants;         /* other than those on a target */
    const char *const *cluster_size; /* of a Replicated database, once it was needed */
    bool is_cleaned_up;
    bool is_shared;         /* with other processes, whose INSERTs would hold up a DROP */
    bool has_pre_sql;       /* which may change any of the targets and stages */
    hr_texts stranded_rows; /* what the run must end with; see publish/other_writers.h */

    pthread_mutex_t lock; /* over the loads' slice tables, and this arena for their names */
    hr_arena slice_arena;
} hr_ch_sink;

/* Adds it, the first time. */
static inline hr_ch_database *hr_ch_database_named(hr_ch_sink *sink, const char *name)
{
    HR_EACH (each, &sink->databases)
        if (hr_text_equal((*each)->name, name))
            return *each;
    hr_ch_database *database = HR_NEW(sink->client.arena, hr_ch_database, 1);
    database->name = name;
    return *HR_PUSH(sink->client.arena, &sink->databases) = database;
}

static inline hr_ch_database *hr_ch_database_of(hr_ch_sink *sink, const hr_writing *writing)
{
    return hr_ch_database_named(sink, writing->target.table.schema);
}

/* How a load is published. */
typedef enum hr_ch_method {
    HR_CH_DIRECT,     /* it was written into the target */
    HR_CH_RENAME,     /* a table with the new rows becomes the missing target */
    HR_CH_EXCHANGE,   /* such a table is swapped with the target */
    HR_CH_ATTACH,     /* the stage's parts are added to the target */
    HR_CH_INSERT,     /* its rows are copied there */
    HR_CH_PARTITIONS, /* see publish/partitions.h */
    HR_CH_IN_PLACE,   /* see publish/in_place.h */
    HR_CH_CUSTOM,     /* by --publish-sql */
} hr_ch_method;

/* The detail of a writing. */
typedef struct hr_ch_load {
    hr_ch_method method;
    const char *prefix; /* the stage's own bare name, with which those of the load's other tables start */
    hr_texts stored;    /* the columns that the target will store */
    bool stage_has_parts;
    bool stage_was_mutated;  /* the mutation stays in its history, so it should not become the target */
    bool target_has_changed; /* since it was described */

    /* The table that an EXCHANGE replaces, as it was just before. */
    struct {
        const struct hr_ch_table *detail;
        uint64_t rows;
        bool is_busy; /* it has changed during the load */
    } old;

    /* An INSERT that is cut off is not rolled back. So each attempt at a slice fills a table of its own, and the stage
     * gathers those that were confirmed. The first attempt at an only slice fills the stage itself. If that fails, the
     * stage is abandoned, and the confirmed slice table becomes the stage. */
    bool uses_slice_tables, has_abandoned_stage;
    hr_texts slice_tables; /* the confirmed ones, bare */
    atomic_size_t sent_bytes;

    /* Of a batch of changes: for SQL, a table of the keys that it deletes. The stage has only its other rows. */
    const char *deleted_keys;
} hr_ch_load;

static inline hr_ch_load *hr_ch_load_of(const hr_writing *writing)
{
    return writing->detail;
}

static inline hr_fields hr_ch_staged_fields(hr_arena *arena, const hr_writing *writing)
{
    const hr_load_spec *spec = &writing->spec;
    return hr_ch_load_of(writing)->deleted_keys ? hr_change_part_fields(arena, spec, HR_NEW_ROWS) : spec->fields;
}

/* The load as its stage has it. Not for workers, since they change its result. */
static inline hr_writing hr_ch_as_staged(hr_arena *arena, const hr_writing *writing)
{
    hr_writing staged = *writing;
    if (hr_ch_load_of(writing)->deleted_keys) {
        staged.spec.fields = hr_ch_staged_fields(arena, writing);
        staged.spec.deleted = NULL;
        staged.result = (hr_load_result){.rows = hr_writing_new_rows(writing)};
    }
    return staged;
}

static inline const hr_ch_options *hr_ch_load_options(const hr_writing *writing)
{
    return hr_ch_options_of(writing->spec.options);
}

/* For SQL: a table in the target's database. */
static inline const char *hr_ch_beside_target(hr_ch_client *client, const hr_writing *writing, const char *name)
{
    return hr_ch_relation(client, writing->target.table.schema, name);
}
