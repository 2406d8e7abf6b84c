/* The spool's rows for a table whose changes do not simply collapse to the last one of each key: one with --changes
 * mark or append, or with no key. Each row has a stamp, and those of a key are sealed from the oldest on. */
#pragma once

#include "engine/capture/spool.h"

hr_status hr_stamped_take(hr_change_spool *spool, const hr_row_change *change, hr_error *err) HR_MUST_CHECK;

/* Adds the row that stands for an archive's missing changes. */
hr_status hr_stamped_add_gap(hr_change_spool *spool, size_t table, int64_t time, hr_error *err) HR_MUST_CHECK;

/* What the changes of one key have come to so far. Starts zeroed. */
typedef struct hr_key_history {
    hr_table_changes *table; /* NULL between two keys */
    hr_buffer identity, row, spare;
    hr_stamp stamp;
    bool has_unchanged; /* the row has unchanged cells, which the source must supply */
} hr_key_history;

/* Takes the sorter's next row. */
hr_status hr_stamped_seal_row(hr_change_spool *spool, hr_key_history *key, hr_table_changes *table,
                              const hr_sorter_row *row, hr_error *err) HR_MUST_CHECK;
hr_status hr_stamped_end_key(hr_change_spool *spool, hr_key_history *key, hr_error *err) HR_MUST_CHECK;
void hr_key_history_cleanup(hr_key_history *key);
