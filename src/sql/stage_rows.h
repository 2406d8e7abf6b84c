/* Subqueries for the rows of a stage that a publish takes. */
#pragma once

#include "sql/dialect.h"

/* What follows FROM, before its alias, for the rows to publish: the stage, or one row for each key of it. */
const char *hr_sql_new_rows(hr_arena *arena, const hr_dialect *dialect, const hr_writing *writing);

/* The same for the rows that delete their keys. */
const char *hr_sql_deleted_rows(hr_arena *arena, const hr_dialect *dialect, const hr_writing *writing);

/* What follows FROM, for the target's rows whose keys occur in `keys`. `match` compares `target` with `staged`. */
const char *hr_sql_rows_with_keys(hr_arena *arena, const hr_writing *writing, const char *keys, const char *match);

/* The load's key, as a list for GROUP BY, and for PARTITION BY. */
const char *hr_sql_key_grouping(hr_arena *arena, const hr_dialect *dialect, const hr_writing *writing);
const char *hr_sql_key_partitioning(hr_arena *arena, const hr_dialect *dialect, const hr_writing *writing);
