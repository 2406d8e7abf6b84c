/* CSV, with any delimiter. A bare empty field is NULL, and a quoted one the empty text. */
#pragma once

#include "core/base/text.h"
#include "formats/cells/cells.h"
#include "formats/csv/scan.h"

/* The delimiter of a file whose lines are not split. */
enum { HR_NO_DELIMITER = '\n' };

/* Records that have been scanned. Starts zeroed but for the dialect. */
typedef struct hr_csv_records {
    hr_csv_dialect dialect;
    hr_span text; /* of all of them */
    size_t count;
    hr_buffer ends;   /* uint32_t: a -1, and then where each field ends */
    hr_buffer firsts; /* uint32_t: for each record and one more, the index of the end before its first field */
    hr_buffer unquoted;
} hr_csv_records;

/* Takes the whole records at the start of text, which must stay in place. */
void hr_csv_split(hr_csv_records *records, hr_span text);
void hr_csv_records_cleanup(hr_csv_records *records);

size_t hr_csv_width(const hr_csv_records *records, size_t record);
hr_span hr_csv_record(const hr_csv_records *records, size_t record); /* without its line end */

/* Drops the carriage returns before a line feed. On Windows, a program that writes CR LF as text gives two. */
static inline hr_span hr_csv_without_returns(hr_span text)
{
    while (text.size && text.data[text.size - 1] == '\r')
        text.size--;
    return text;
}

/* How many of its fields have more than spaces. */
size_t hr_csv_filled(const hr_csv_records *records, size_t record);

typedef enum hr_csv_quoting { HR_CSV_BARE, HR_CSV_QUOTED, HR_CSV_BADLY_QUOTED } hr_csv_quoting;

/* The text lasts until the next call. */
hr_csv_quoting hr_csv_field(hr_csv_records *records, size_t record, size_t field, hr_span *text);

/* Up to its last field that has more than white space, or is the empty text in quotes. */
size_t hr_csv_used_width(hr_csv_records *records, size_t record);

/* It starts with # and a space, or with ##. */
bool hr_csv_is_comment(const hr_csv_records *records, size_t record);

/* What becomes of lines that are as wide as a row, but may be none. */
typedef enum hr_csv_choice { HR_CSV_REFUSE, HR_CSV_KEEP, HR_CSV_SKIP } hr_csv_choice;

/* Starts zeroed but for the records' dialect and the fields before `rows`. */
typedef struct hr_csv_decoder {
    hr_csv_records records;
    size_t width;
    const size_t *fields; /* for each of the batch's columns, its index in a record */
    const char *null;     /* the bare text of a NULL */
    size_t header_width;  /* more than the width where it ends in columns that had neither a name nor a value */
    size_t padded_width;  /* of most of the first rows */
    hr_span header;       /* as the file has it; empty if there is none */
    hr_csv_choice blank_rows, totals, repeated_headers;
    bool fills_short_rows, trusts_quotes;

    hr_buffer rows;       /* uint32_t: the record of each of the batch's rows */
    bool ends_with_total; /* the last row so far looks like one */
} hr_csv_decoder;

/* Fills a batch that hr_cells_begin_batch has emptied, from the whole records at the start of text, which lies in an
 * hr_buffer. The batch's source_bytes are their size. */
void hr_csv_decode(hr_csv_decoder *decoder, hr_span text, hr_cells *cells, hr_batch *batch);
hr_span hr_csv_row(const hr_csv_decoder *decoder, size_t row);
void hr_csv_decoder_cleanup(hr_csv_decoder *decoder);

typedef struct hr_csv_style {
    uint8_t delimiter;
    const char *null;
    bool escapes_formulas;
    bool is_postgres; /* t and f, and arrays in braces */
} hr_csv_style;

void hr_csv_encode_header(const hr_csv_style *style, const hr_texts *names, hr_buffer *out);

/* *has_blank_row is set by a row of several columns that are all NULL. */
hr_misfit hr_csv_encode(const hr_csv_style *style, const hr_type *const *types, const hr_batch *batch, hr_buffer *out,
                        bool *has_blank_row);
