/* What fields look like, and what their quotes say: the evidence from which a CSV file's layout is decided. */
#pragma once

#include "formats/csv/csv.h"

/* Bits, so that the kinds of a column make a set. */
typedef enum hr_field_kind {
    HR_FIELD_BLANK = 1 << 0,
    HR_FIELD_MISSING = 1 << 1, /* NA, NULL and the like */
    HR_FIELD_WORD = 1 << 2,
    HR_FIELD_NUMBER = 1 << 3,
    HR_FIELD_YEAR = 1 << 4,
    HR_FIELD_DATE = 1 << 5,
    HR_FIELD_CODE = 1 << 6, /* any other that is no name: 10:15, $5, true, a UUID, an address */
    HR_FIELD_NUMERIC = HR_FIELD_NUMBER | HR_FIELD_YEAR,
    HR_FIELD_VALUE = HR_FIELD_NUMERIC | HR_FIELD_DATE | HR_FIELD_CODE,
} hr_field_kind;

hr_field_kind hr_field_kind_of(hr_span text);

/* Text that a reader would take for another type, unless it is quoted: a number, date or time; true, NaN or a UUID. */
bool hr_looks_like_figure(hr_span text, hr_buffer *spare);
bool hr_is_typed_word(hr_span text);

/* A field that the record lacks is blank. */
hr_field_kind hr_csv_kind(hr_csv_records *records, size_t record, size_t field);

/* The width that occurs most often, the first of several such, or 0 if there are none; and how often it does. */
size_t hr_commonest_width(const size_t *widths, size_t count, size_t *votes);

/* Whether it has a space after each delimiter, as a sentence has. */
bool hr_csv_is_spaced(hr_csv_records *records, size_t record);

/* Whether it has the word Total or its like, and after that only figures. */
bool hr_csv_is_total(hr_csv_records *records, size_t record);

/* Never so in a file of one column, whose name may well be one of its values. */
bool hr_csv_repeats_header(const hr_csv_records *records, size_t record, hr_span header);

bool hr_csv_is_well_quoted(hr_csv_records *records, size_t record);

/* Whether a quoted field would have done without its quotes. */
bool hr_csv_quotes_are_needless(const hr_csv_dialect *dialect, hr_span text);

typedef struct hr_csv_quote_use {
    bool escapes;    /* some quotes hold a delimiter or a doubled quote, so they are no plain text */
    bool marks_text; /* plain words stand bare, so a needless quote says that its field is text */
} hr_csv_quote_use;

hr_csv_quote_use hr_csv_find_quote_use(hr_csv_records *records, size_t first, size_t end);

/* Whether the lines of a record would be rows of `width` fields if its quotes were plain text. */
bool hr_csv_hides_rows(const hr_csv_records *records, size_t record, size_t width);

/* What to tell the user then, after the record's file and line. */
const char *hr_csv_hidden_rows_advice(hr_arena *arena);
