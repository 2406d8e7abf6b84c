/* A Delta table at one version: what the actions of its log add up to. An action is a JSON object, and is kept as that,
 * so that a checkpoint passes on all that other writers have put into it. */
#pragma once

#include "core/base/text_map.h"
#include "core/types/calendar.h"
#include "formats/json/scan.h"

typedef struct hr_delta_file {
    const char *name;     /* its path within the table's folder, decoded */
    hr_json_value action; /* the last add or remove */
    bool is_removed;
    uint64_t size;
    int64_t filled_in; /* the version that brought its rows; -1 if a checkpoint or a compaction did */
    /* Of its partition's timestamps that name none, once the table's reader has found it. NULL is UTC. */
    const hr_zone *zone;
    bool has_zone;
} hr_delta_file;

typedef HR_LIST(hr_delta_file *) hr_delta_files;

/* A txn or a domainMetadata. */
typedef struct hr_delta_entry {
    const char *kind;
    hr_json_value action;
} hr_delta_entry;

/* It starts with an arena and the version -1. */
typedef struct hr_delta_snapshot {
    hr_arena *arena;
    int64_t version;
    hr_json_value protocol, metadata;
    hr_delta_files files; /* in the order of their arrival, and with the removed ones */
    HR_LIST(hr_delta_entry *) entries;
    hr_text_map files_by_key, entries_by_key;
} hr_delta_snapshot;

/* Copies what it keeps of an action. `version` is -1 for one from a checkpoint. */
hr_status hr_delta_apply(hr_delta_snapshot *self, const char *kind, hr_json_value action, int64_t version,
                         hr_error *err) HR_MUST_CHECK;

/* Applies the lines of the next version's commit. */
hr_status hr_delta_apply_commit(hr_delta_snapshot *self, hr_span commit, hr_error *err) HR_MUST_CHECK;

/* Takes the next line off a commit, and gives its action. The kind is NULL at the end. */
hr_status hr_delta_next_action(hr_arena *arena, hr_span *commit, hr_json_part *action, hr_error *err) HR_MUST_CHECK;

/* Those that are not removed. */
hr_delta_files hr_delta_live_files(const hr_delta_snapshot *self);

/* False unless the statistics of each file tell its rows. */
bool hr_delta_count_rows(const hr_delta_files *files, uint64_t *rows);

/* NULL where the table has none. */
const char *hr_delta_schema_text(const hr_delta_snapshot *self);
const char *hr_delta_property(const hr_delta_snapshot *self, const char *name);

hr_texts hr_delta_partition_columns(const hr_delta_snapshot *self);

/* NULL for NULL. */
const char *hr_delta_partition_value(hr_arena *arena, const hr_delta_file *file, const char *column);

/* The version of an application's last txn, or 0. */
int64_t hr_delta_transaction(const hr_delta_snapshot *self, const char *application);

/* A member that is an integer, or 0. */
int64_t hr_delta_integer(hr_json_value object, const char *key);
