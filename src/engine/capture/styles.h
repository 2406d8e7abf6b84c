/* What --changes asks of a table and its target. A target's own columns say which kind it is, so that holds even after
 * its state is lost. */
#pragma once

#include "engine/capture/table.h"

static inline hr_change_style hr_style_of(const hr_captured_table *table)
{
    return table->logged->table.options->changes;
}

/* The kind that a described target has by its columns. */
hr_change_style hr_style_of_target(const hr_writing *target);

/* Refuses a style that would lose some of what the target has kept, or that the table cannot have. */
hr_status hr_style_check(hr_arena *arena, const hr_captured_table *table, hr_error *err) HR_MUST_CHECK;

/* For each field, whether --columns has no need of it, so that its large values may be lost. NULL if all are needed. */
const bool *hr_style_find_unread(hr_arena *arena, const hr_table *table);

/* An archive has many rows of a key, and rows with few of their values. */
void hr_style_loosen_table(hr_arena *arena, hr_table *table);

/* For changes that lack a large value. With a --mode the table becomes stale, and otherwise this fails. */
hr_status hr_style_give_up_changes(const hr_captured_table *table, hr_error *err) HR_MUST_CHECK;

/* For a table that is about to be loaded in full, a warning that it could come to that. Else NULL. */
const char *hr_style_warning(hr_arena *arena, const hr_captured_table *table);
