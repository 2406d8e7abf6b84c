/* Conditions on a source's cursor, and questions about its rows. A condition that is NULL holds for all. */
#pragma once

#include "engine/selection.h"

typedef struct hr_cursor {
    hr_arena *arena;
    const hr_source *source;
    const hr_cursor_dialect *dialect;
    const hr_field *field;
    bool is_time;
    const char *value;  /* the expression that is compared */
    const char *rows;   /* what follows FROM */
    const char *digest; /* an aggregate over the columns that are read */
} hr_cursor;

/* For a table that this source has described. */
hr_status hr_cursor_open(hr_run *run, const hr_source *source, const hr_table *table, hr_cursor *cursor, hr_error *err)
    HR_MUST_CHECK;

/* Spells a user's value as the source would. */
hr_status hr_cursor_read_value(const hr_run *run, const hr_cursor *cursor, const char **value, hr_error *err)
    HR_MUST_CHECK;

/* "value >= bound", and the like. With no bound, NULL. */
const char *hr_cursor_is(const hr_cursor *cursor, const char *relation, const char *bound);
const char *hr_cursor_is_behind(const hr_cursor *cursor, const char *bound, const hr_lookback *lookback);
const char *hr_cursor_both(const hr_cursor *cursor, const char *a, const char *b);
const char *hr_cursor_or_missing(const hr_cursor *cursor, const char *condition);
const char *hr_cursor_is_missing(const hr_cursor *cursor);

/* Leaves *highest alone where no row has a cursor and meets the condition. */
hr_status hr_cursor_find_highest(const hr_cursor *cursor, const char *condition, const char **highest, hr_error *err)
    HR_MUST_CHECK;

/* *digest changes whenever such a row does. It is NULL where they are too many to be worth that. */
hr_status hr_cursor_digest(const hr_cursor *cursor, const char *condition, uint64_t *rows, const char **digest,
                           hr_error *err) HR_MUST_CHECK;
