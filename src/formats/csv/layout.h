/* The one decision on how a CSV file is read: its delimiter, where its table starts, and whether that has a header.
 * A reading is taken only when no other is plausible. Otherwise the error names the options that choose one. No I/O. */
#pragma once

#include "core/base/error.h"
#include "formats/csv/csv.h"

/* The decision looks no further into a file. */
enum { HR_CSV_RECORDS_LOOKED_AT = 200 };

/* What the user, the file's name or a dump has said. */
typedef struct hr_csv_known {
    hr_csv_dialect dialect; /* a delimiter of 0 is to be found */
    bool is_tsv;
    bool has_start;                /* the table starts on the first line */
    bool has_header, lacks_header; /* at most one */
    bool has_row_names;            /* in a first column that the header has no field for */
    bool fills_short_rows, trusts_quotes;
    uint64_t lines_above; /* that were skipped before the text */
} hr_csv_known;

typedef struct hr_csv_layout {
    hr_csv_dialect dialect;
    size_t title_lines;  /* left out, and not blank */
    size_t start;        /* of the first row */
    size_t width;        /* 0 if the text has no table */
    size_t named_width;  /* up to the last column that has a name */
    size_t padded_width; /* of most rows, which may end in delimiters that the header lacks */
    bool lacks_header;
    /* Where nothing in the text shows that the header is no row: the refusal, unless its names are known elsewhere. */
    const char *header_doubt;
    hr_span header;
    hr_texts names;     /* all different; none if the width is past the limit on columns */
    bool trusts_quotes; /* they cannot be plain text */
    bool quotes_mark_text;
    bool is_spaced; /* the header and the first row have a space after each delimiter */
} hr_csv_layout;

/* Sets the line end, and the delimiter if the first line is Excel's `sep=;`. Returns whether it is. */
bool hr_csv_read_first_line(hr_span text, hr_csv_known *known);

/* `text` is the start of the file, or all of it with a last line end. */
hr_status hr_csv_decide(hr_arena *arena, hr_span text, const hr_csv_known *known, hr_csv_layout *layout, hr_error *err)
    HR_MUST_CHECK;

/* The first step of hr_csv_decide. */
hr_status hr_csv_find_delimiter(hr_span text, const hr_csv_known *known, uint8_t *delimiter, hr_error *err)
    HR_MUST_CHECK;

/* A blank name becomes column3, and the second `a` becomes a_2. No other name changes. */
hr_texts hr_csv_number_names(hr_arena *arena, const hr_texts *written);
