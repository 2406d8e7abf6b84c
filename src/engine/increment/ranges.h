/* Finds rows that have appeared behind the watermark. The loaded rows are divided into ranges of the cursor, narrow
 * near the watermark and wider further back, and a bookmark has a summary of each. The recent ranges are compared in
 * every run. */
#pragma once

#include "engine/increment/cursor.h"

/* How a set of rows differs from its summary. */
typedef enum hr_difference {
    HR_INTACT,     /* it is the same, or is known to have only lost rows */
    HR_SAME_COUNT, /* nothing else can be compared */
    HR_SHRUNK,     /* it has fewer rows, which may hide a new one */
    HR_EDITED,     /* it has no more rows, and some were written anew */
    HR_GAINED,     /* it has a row with a cursor that it lacked, or more rows */
} hr_difference;

/* Whether a stored summary's hashes and write numbers can be compared with a new one's. */
typedef struct hr_trust {
    bool hashes, writes;
} hr_trust;

hr_difference hr_summary_compare(const hr_summary *then, const hr_summary *now, hr_trust trust);

/* Whether a new row may hide among these: they are fewer, or as many with hashes that are of other columns. */
bool hr_difference_is_doubtful(hr_difference change, hr_trust trust);

/* Keeps the stored horizon if no row was written since, so that a run with nothing new writes no state. */
void hr_summary_keep(const hr_summary *then, hr_summary *now, hr_trust trust);

typedef struct hr_compared_range {
    const char *from, *below;
    hr_summary then, now;
    hr_difference change;
    bool was_compared;
} hr_compared_range;

typedef struct hr_range_comparison {
    const hr_cursor *cursor;
    hr_trust trust;
    uint64_t recent_rows;
    HR_LIST(hr_compared_range)
    ranges; /* lowest first: the old watermark's, then those of the new rows */
    size_t old_count;
} hr_range_comparison;

/* Compares the old watermark's recent ranges, and adds ranges for the new rows from `passed_from` to below `safe`. */
hr_status hr_range_comparison_start(hr_range_comparison *self, const hr_table *table, const hr_watermark *old,
                                    const char *passed_from, const char *safe, hr_error *err) HR_MUST_CHECK;

/* Compares the older ranges too, which takes a pass over the table. */
hr_status hr_range_comparison_finish(hr_range_comparison *self, hr_error *err) HR_MUST_CHECK;

/* The rows of all ranges, as far as is known. */
uint64_t hr_range_comparison_rows(const hr_range_comparison *self);

/* The ranges to store in the new watermark. Older ones are merged. */
hr_ranges hr_range_comparison_ranges(const hr_range_comparison *self);
