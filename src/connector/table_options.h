/* The options that can differ between the tables of one run, as the user gave them. Zero is each one's default. */
#pragma once

#include "connector/options.h"
#include "core/casts/cast.h"

typedef enum hr_mode {
    HR_MODE_UNSET,
    HR_MODE_APPEND,
    HR_MODE_REPLACE,
    HR_MODE_REPLACE_PARTITIONS,
    HR_MODE_REPLACE_KEYS,
    HR_MODE_REPLACE_WHERE,
    HR_MODE_UPSERT,
    HR_MODE_SYNC,
    HR_MODE_CUSTOM,
    HR_MODE_AUTO,
} hr_mode;

/* By hr_mode; NULL ends them. */
extern const char *const hr_mode_names[];

typedef enum hr_triggers { HR_TRIGGERS_UNSET, HR_TRIGGERS_ON, HR_TRIGGERS_OFF } hr_triggers;

/* What --cdc makes of a change. */
typedef enum hr_change_style { HR_CHANGES_APPLY, HR_CHANGES_MARK, HR_CHANGES_APPEND } hr_change_style;

/* What an upsert does to the target's rows whose keys the source lacks. */
typedef enum hr_missing_rows { HR_MISSING_UNSET, HR_MISSING_KEEP, HR_MISSING_DELETE } hr_missing_rows;

typedef enum hr_check_kind {
    /* On single values, in flight. */
    HR_CHECK_FUTURE,
    HR_CHECK_INFINITY,
    HR_CHECK_NAN,
    HR_CHECK_NOT_NULL,

    /* On the whole set, once it is staged. */
    HR_CHECK_EMPTY,
    HR_CHECK_SHRINK,
    HR_CHECK_TOTAL,
    HR_CHECK_SUM,
    HR_CHECK_UNIQ,
    HR_CHECK_SQL,
    HR_CHECK_VERIFY,
} hr_check_kind;

/* By hr_check_kind. */
extern const char *const hr_check_names[];

typedef struct hr_check_spec {
    hr_check_kind kind;
    hr_texts columns; /* as the user wrote them; none means all */
    hr_amount tolerance;
    const char *sql, *file;
    bool has_verdicts; /* if the query has a column "result", that marks the failing rows */
} hr_check_spec;

typedef HR_LIST(hr_check_spec) hr_check_specs;

/* --lookback. A number with no unit means seconds for a time, and itself for a numeric cursor. */
typedef struct hr_lookback {
    hr_amount seconds;
    const char *number; /* NULL where it has a unit */
} hr_lookback;

/* What --round and --unfit say of all columns, and of those that they name. */
typedef struct hr_round_spec {
    bool all;
    hr_texts columns;
} hr_round_spec;

typedef struct hr_unfit_spec {
    hr_unfit all;
    hr_column_unfits columns;
} hr_unfit_spec;

typedef struct hr_table_options hr_table_options;
struct hr_step;

/* For a front that wants more than exact casts. Fills in a step (engine/values/step.h) that converts a column towards
 * its target's type, or returns false if the cast can do the rest. */
typedef bool hr_conversion_maker(hr_arena *arena, const hr_table_options *options, const hr_type *target, bool is_first,
                                 struct hr_step *step);

struct hr_table_options {
    hr_texts tables, excluded;
    const char *query, *where, *columns, *split_by, *declare;

    const char *into, *into_columns, *meta;
    hr_texts types;
    const char *order_by, *partition_by, *engine;
    bool add_columns, by_position;

    hr_mode mode;
    const char *key, *scope, *publish_sql, *pre_sql, *post_sql, *stage;
    bool allow_empty, in_place, keep_stage, reuse_stage;
    hr_triggers triggers;

    const char *cursor, *since, *deleted_when, *state_name;
    hr_change_style changes;
    hr_lookback lookback;
    hr_amount recheck; /* in seconds; infinite for never */

    hr_check_specs checks;
    const char *check_exclude, *compare_with, *compare_columns, *compare_by;
    bool verify;

    hr_calls transforms;
    hr_texts date_patterns;
    hr_round_spec round;
    hr_unfit_spec unfit;
    bool round_times, round_unless_integer, as_text;

    /* Those that connectors and fronts declare, and what their `apply` sets. */
    hr_option_values groups;
    hr_conversion_maker *convert;
    bool source_keeps_position; /* it reads only what is new, and the target's state stores how far it has got */

    /* Set by a source that has started over, and gives an upsert all its rows. Those win over the target's, whatever
     * their cursors. */
    hr_missing_rows missing_rows;

    /* The table follows its source's log. The rows of an upsert are then a batch of changes: see hr_load_spec. */
    bool applies_changes;

    /* Each --next-table adds an entry to this list. An entry can cover many tables, by a list or a pattern. */
    size_t number;
    hr_table_options *next;
};

/* The struct of a group that is per table. For NULL it gives the defaults. */
static inline const void *hr_table_options_get(const hr_table_options *options, const hr_option_group *group)
{
    return options ? hr_option_values_get(&options->groups, group) : group->defaults;
}

/* The run's rules for casts, with what these options allow. `options` may be NULL. */
static inline hr_cast_rules hr_table_rules(const hr_cast_rules *run, const hr_table_options *options)
{
    if (!options)
        return *run;
    return (hr_cast_rules){
        options->round.all,     options->unfit.all,    run->zone, options->round_times, options->round_unless_integer,
        options->round.columns, options->unfit.columns};
}

static inline bool hr_asks_for_check(const hr_table_options *options, hr_check_kind kind)
{
    HR_EACH (spec, &options->checks)
        if (spec->kind == kind)
            return true;
    return false;
}

/* Whether a stage that runs no SQL is read back before its publish. */
static inline bool hr_checks_read_stage(const hr_table_options *options)
{
    return options->verify || hr_asks_for_check(options, HR_CHECK_SUM) || hr_asks_for_check(options, HR_CHECK_UNIQ);
}

static inline bool hr_compares_with_source(const hr_table_options *options)
{
    return options->verify || (hr_asks_for_check(options, HR_CHECK_SUM) && !options->compare_with);
}

static inline bool hr_is_incremental(const hr_table_options *options)
{
    return options->cursor || options->source_keeps_position;
}
