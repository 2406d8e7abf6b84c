/* Parts of the queries that check a stage, and samples of what they find. */
#pragma once

#include "engine/plan/plan.h"

enum { HR_SAMPLE_ROWS = 3 };

/* A list for GROUP BY, which tells any two rows apart that differ in these columns. */
const char *hr_grouping_columns(hr_arena *arena, const hr_dialect *dialect, const hr_transfer *transfer,
                                const hr_indexes *columns);

/* The same for PARTITION BY. */
const char *hr_partitioning_columns(hr_arena *arena, const hr_dialect *dialect, const hr_transfer *transfer,
                                    const hr_indexes *columns);

/* The values that such a group has, one for each column. */
const char *hr_groupable_columns(hr_arena *arena, const hr_dialect *dialect, const hr_transfer *transfer,
                                 const hr_indexes *columns);

/* "target.a = staged.a AND ..." */
const char *hr_same_values(hr_arena *arena, const hr_dialect *dialect, const hr_texts *columns);

/* "a = 1, b = NULL; a = 2, b = x". Cells past the last name stand alone. */
const char *hr_sample_rows(hr_arena *arena, const hr_texts *names, const hr_rows *rows);
