/* Rows as JSON objects: one on each line, or as the items of an array. */
#pragma once

#include "core/text.h"
#include "formats/cells.h"

typedef enum hr_json_framing {
    HR_JSON_LINES,
    HR_JSON_SEQUENCE, /* objects that follow one another, over any number of lines */
    HR_JSON_BEFORE_ARRAY,
    HR_JSON_AT_ARRAY_START,
    HR_JSON_AFTER_ITEM,
    HR_JSON_AFTER_COMMA,
    HR_JSON_AFTER_ARRAY,
} hr_json_framing;

/* Moves input past the next whole row, or as far as it can if there is none, and then *row has no data. False if what
 * stands there cannot. The framing moves on with it. */
bool hr_json_next_row(hr_json_framing *framing, hr_span *input, hr_span *row);

/* For a row that is not valid: a colon and the usual mistake that it shows, or "". */
const char *hr_json_likely_cause(hr_span row);

/* Starts zeroed but for the first two fields. */
typedef struct hr_json_decoder {
    const hr_texts *unread_keys; /* that are known, but in no column */
    bool ignores_new_keys;

    hr_parser parser;
    hr_buffer values;
} hr_json_decoder;

/* Appends one row to the batch. A key that it lacks is NULL. */
void hr_json_decode_row(hr_json_decoder *decoder, hr_span row, hr_cells *cells, hr_batch *batch);
void hr_json_decoder_cleanup(hr_json_decoder *decoder);

/* `before` and `after` stand around each row. */
hr_misfit hr_json_encode(const hr_texts *names, const hr_type *const *types, const hr_batch *batch, const char *before,
                         const char *after, hr_buffer *out);
