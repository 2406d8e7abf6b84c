/* One table of a job with --cdc, as a survey has found it. */
#pragma once

#include "engine/capture/position.h"

static inline hr_tables hr_logged_tables_list(hr_arena *arena, const hr_logged_tables *logged)
{
    hr_tables tables = {0};
    HR_EACH (each, logged)
        *HR_PUSH(arena, &tables) = each->table;
    return tables;
}

typedef struct hr_captured_table {
    hr_logged_table *logged;
    const char *bookmark, *target; /* the name of the one, and the label of the other */
    bool target_has_rows;
    hr_change_style target_style;
    bool is_ours;             /* the target's rows are from an earlier run of this job */
    bool was_interrupted;     /* so it may have some rows of a later position */
    hr_log_position position; /* as the target has it; zeroed for none */
    hr_arena position_arena;

    const char *options_hash;
    hr_texts key;
    const bool *is_unread; /* for each field, whether no loaded value depends on it; NULL if all are needed */
    bool needs_load;
    const char *reason; /* for that, where it is not the table's first */
} hr_captured_table;

/* Whether its target's definition may have to change. */
static inline bool hr_is_redefined(const hr_captured_table *table)
{
    return table->needs_load || !hr_text_equal(table->logged->definition, table->position.definition);
}
