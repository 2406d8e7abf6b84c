/* Shares the files out among slices. Only a pass from its start can tell whether a line break of a file lies inside
 * quotes, so the parts of a large one are cut by such a pass, which keeps just ahead of the readers. */
#pragma once

#include "connectors/file/format_reader.h"

/* Whole files, or a part of one. A reading's detail is an array of these. */
typedef struct hr_file_range {
    size_t first_file, file_count;
    uint64_t limit; /* of a part: it ends with the last record before this offset; else 0 */
    uint64_t after; /* the limit of the part before it */

    /* Of a part, once it is cut. */
    bool is_cut;
    uint64_t start, end, line, next_line;
    hr_input *bytes; /* of a remote one, until its reader takes them, so that they are downloaded once */
} hr_file_range;

hr_status hr_file_slice(void *handle, hr_reading *reading, size_t wanted, hr_error *err);

/* Finds where a part starts and ends. For any thread. */
hr_status hr_file_cut(hr_file_source *source, hr_file_range *part, const hr_context *context, hr_error *err)
    HR_MUST_CHECK;
