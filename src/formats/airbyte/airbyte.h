/* Airbyte's protocol: the lines that a source prints, the streams of its catalog, and its records as rows. */
#pragma once

#include "formats/json/rows.h"

typedef enum hr_airbyte_kind {
    HR_AIRBYTE_RECORD,
    HR_AIRBYTE_STATE,
    HR_AIRBYTE_LOG,
    HR_AIRBYTE_TRACE,
    HR_AIRBYTE_CONTROL,
    HR_AIRBYTE_SPEC,
    HR_AIRBYTE_STATUS,
    HR_AIRBYTE_CATALOG,
    HR_AIRBYTE_NOISE,  /* no message that we know */
    HR_AIRBYTE_BROKEN, /* a message that cannot be read, so something would be lost */
} hr_airbyte_kind;

typedef struct hr_airbyte_message {
    hr_airbyte_kind kind;
    hr_span line;
    hr_json_value stream; /* a record's name for it */
    hr_json_value body; /* the object under the envelope's key; missing for a record that comes from hr_airbyte_peek */
} hr_airbyte_message;

hr_airbyte_message hr_airbyte_read(hr_span line);

/* The same for an output's last line, which may have been cut before any sign of what it is. */
hr_airbyte_message hr_airbyte_read_last(hr_span line);

/* As hr_airbyte_read, but it may stop at a record's stream, and leave the rest for hr_airbyte_decode to examine. */
hr_airbyte_message hr_airbyte_peek(hr_span line);

static inline hr_json_value hr_airbyte_record_data(hr_json_value message)
{
    return hr_json_member(hr_json_member(message, "record"), "data");
}

/* Where a column's values come from. */
typedef enum hr_airbyte_origin {
    HR_AIRBYTE_FIELD,      /* the key of the data that has the column's name */
    HR_AIRBYTE_PATH,       /* a value further down; with an empty path, the data itself */
    HR_AIRBYTE_EMITTED_AT, /* a timestamp in microseconds */
    HR_AIRBYTE_ID,         /* text that the decoder makes up */
    HR_AIRBYTE_EXTRA,      /* an object of the fields that the schema lacks */
} hr_airbyte_origin;

typedef struct hr_airbyte_column {
    const char *name;
    const hr_type *type;
    hr_airbyte_origin origin;
    hr_texts path;
    bool refuses_codes; /* the schema has text where the target has numbers, which would make "007" and "7" one */
} hr_airbyte_column;

typedef HR_LIST(hr_airbyte_column) hr_airbyte_columns;
typedef HR_LIST(hr_texts) hr_airbyte_paths;

typedef struct hr_airbyte_stream {
    const char *name, *namespace; /* the second may be NULL */
    hr_json_value whole, schema;
    hr_airbyte_columns columns;
    bool can_be_incremental, can_be_refreshed, defines_cursor;
    hr_texts cursor;
    hr_airbyte_paths key;
} hr_airbyte_stream;

typedef HR_LIST(hr_airbyte_stream) hr_airbyte_streams;

/* The streams point into the catalog's text. */
hr_status hr_airbyte_read_catalog(hr_arena *arena, hr_json_value catalog, hr_airbyte_streams *streams, hr_error *err)
    HR_MUST_CHECK;

/* The column for the value at a path, which the stream gains if that is nested. NULL where the schema lacks it. It
 * lasts until the next call. */
hr_airbyte_column *hr_airbyte_column_at(hr_arena *arena, hr_airbyte_stream *stream, const hr_texts *path);

#define HR_AIRBYTE_DELETED_AT "_ab_cdc_deleted_at"

#define HR_AIRBYTE_RAW_PREFIX "_airbyte_raw_"
#define HR_AIRBYTE_RAW_ID "_airbyte_ab_id"
#define HR_AIRBYTE_RAW_DATA "_airbyte_data"
#define HR_AIRBYTE_RAW_TIME "_airbyte_emitted_at"

hr_airbyte_columns hr_airbyte_raw_columns(hr_arena *arena);

/* The column of HR_AIRBYTE_EXTRA, under a name that none of the stream's has. */
hr_airbyte_column hr_airbyte_extra_column(hr_arena *arena, const hr_airbyte_stream *stream);

/* Writes an object of the data's fields that are not null and that the stream's schema lacks. False if there are none.
 */
bool hr_airbyte_find_extra(const hr_airbyte_stream *stream, hr_json_value data, hr_buffer *out);

/* What is the same in the ids of a run. Each is a UUID of version 7, and they sort as the records came. */
typedef struct hr_airbyte_id_prefix {
    char text[sizeof "01234567-89ab-7def-8123-"];
} hr_airbyte_id_prefix;

hr_airbyte_id_prefix hr_airbyte_id_prefix_of(int64_t microseconds, uint16_t random);

/* Starts zeroed. The caller sets the first group of fields, and of the JSON decoder its unread keys. */
typedef struct hr_airbyte_decoder {
    const hr_airbyte_column *columns; /* in the order of the cells' */
    hr_airbyte_id_prefix id_prefix;
    bool reads_fields; /* some column is an HR_AIRBYTE_FIELD */
    hr_json_decoder json;
    const hr_airbyte_stream *stream; /* NULL to pass over the fields that its schema lacks */

    hr_json_value changes; /* the last list of values that the source itself has nulled or cut */
    bool has_met_extra;
    hr_buffer extra;
} hr_airbyte_decoder;

void hr_airbyte_decoder_cleanup(hr_airbyte_decoder *decoder);

/* Appends the row of a record's line, which lies in an hr_buffer. `offset` grows from each record to the next. A value
 * that is missing or null is a fault in a column that is not nullable. */
void hr_airbyte_decode(hr_airbyte_decoder *decoder, hr_span line, uint64_t offset, hr_cells *cells, hr_batch *batch);
