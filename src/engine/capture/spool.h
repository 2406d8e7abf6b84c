/* The changes of one round. They wait in temporary files, so that a transaction of any size takes the same memory. */
#pragma once

#include "connector/log.h"
#include "io/sorter.h"

/* About a batch of rows. Each is a 32-bit size, a byte that is 1 for a delete, its cells, and then its hr_stamp if it
 * has one. */
typedef struct hr_chunk {
    uint64_t offset;
    size_t size;
} hr_chunk;

enum { HR_CHUNK_ROW_HEADER = 5 };

typedef struct hr_change_counts {
    uint64_t inserts, updates, deletes;
} hr_change_counts;

/* One table's. Starts zeroed but for the first four members. */
typedef struct hr_table_changes {
    size_t columns;
    HR_LIST(size_t) key;
    hr_change_style style;
    const bool *is_unread; /* for each column, whether the target does without it; or NULL */

    hr_change_counts counts;     /* since `truncated_at` */
    uint64_t truncated_at;       /* the number of the last TRUNCATE that is applied, or 0 */
    HR_LIST(hr_stamp) truncates; /* those that are marked or appended */
    bool has_deletes;            /* among its stamped rows */

    /* Once the spool is sealed. */
    HR_LIST(hr_chunk) chunks;
    uint64_t rows, bytes;
    bool lacks_large_value; /* of a stamped row: the log has left it out, and the source no longer has it */
} hr_table_changes;

static inline bool hr_has_stamps(const hr_table_changes *table)
{
    return table->style != HR_CHANGES_APPLY || !table->key.count;
}

/* Starts zeroed but for the first three members. */
typedef struct hr_change_spool {
    hr_arena *arena;
    hr_table_changes *tables;
    uint64_t last_number; /* the stamps' numbers follow it */

    uint64_t changes;
    int64_t last_commit;
    hr_sorter sorter;
    hr_buffer identity, old_identity;
    hr_spill_file file;
    uint64_t file_size;
    hr_table_changes *sealed; /* whose chunk is being written */
    hr_buffer chunk;
} hr_change_spool;

/* Any thread may call it. */
hr_status hr_change_spool_read(const hr_change_spool *self, const hr_chunk *chunk, hr_buffer *rows, hr_error *err)
    HR_MUST_CHECK;

void hr_change_spool_cleanup(hr_change_spool *self);

/* A change is added to the sorter by its row's identity: its table and its key. */
hr_span hr_change_spool_identify(const hr_change_spool *self, size_t table, hr_span row, hr_buffer *identity);
hr_status hr_change_spool_add(hr_change_spool *self, const hr_sorter_row *row, hr_error *err) HR_MUST_CHECK;
hr_table_changes *hr_change_spool_table_of(const hr_change_spool *self, hr_span identity);

/* The sorted rows then go into chunks. `more` bytes will follow the cells. */
hr_status hr_change_spool_make_room(hr_change_spool *self, hr_table_changes *table, hr_error *err) HR_MUST_CHECK;
void hr_chunk_put_row(hr_buffer *chunk, hr_span cells, size_t more, bool is_delete);
hr_status hr_change_spool_end_chunk(hr_change_spool *self, hr_error *err) HR_MUST_CHECK;

/* Makes room for a row with a stamp, and puts it. */
hr_status hr_change_spool_put(hr_change_spool *self, hr_table_changes *table, hr_span cells, const hr_stamp *stamp,
                              hr_error *err) HR_MUST_CHECK;
