/* The lines of a stream's records, on disk until they are published. Places count from the stream's first byte. */
#pragma once

#include "core/buffer.h"

typedef struct hr_airbyte_place {
    uint64_t bytes, records;
} hr_airbyte_place;

/* Starts zeroed. */
typedef struct hr_airbyte_spool {
    hr_airbyte_place start, end; /* what is before the start is gone */
    hr_buffer unwritten;
    bool is_open;
    int file;
    uint64_t file_start;
} hr_airbyte_spool;

hr_status hr_airbyte_spool_add(hr_airbyte_spool *spool, hr_span line, hr_error *err) HR_MUST_CHECK;

/* Writes all, and frees the memory. Any thread may then read. */
hr_status hr_airbyte_spool_settle(hr_airbyte_spool *spool, hr_error *err) HR_MUST_CHECK;

/* Appends these bytes. */
hr_status hr_airbyte_spool_read(const hr_airbyte_spool *spool, uint64_t from, size_t size, hr_buffer *out,
                                hr_error *err) HR_MUST_CHECK;

/* Gives the disk back what is before this place. */
void hr_airbyte_spool_forget(hr_airbyte_spool *spool, hr_airbyte_place place);
void hr_airbyte_spool_cleanup(hr_airbyte_spool *spool);
