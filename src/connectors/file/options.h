/* What a job says about its files. Zero is each option's default. */
#pragma once

#include "connector/endpoint.h"
#include "formats/cells/normalise.h"
#include "formats/csv/csv.h"
#include "formats/parquet/julian.h"

typedef enum hr_header_spec { HR_HEADER_LIKELY, HR_HEADER_YES, HR_HEADER_NO } hr_header_spec;
typedef enum hr_dump_version { HR_DUMP_0_2, HR_DUMP_0_1 } hr_dump_version;

typedef struct hr_file_options {
    unsigned format; /* for hr_file_format_at */
    const char *declare, *encoding, *null;
    uint8_t delimiter;
    hr_header_spec header;
    hr_amount skip_lines;
    hr_decimal_mark decimal;
    hr_date_order date_order;
    hr_parquet_calendar_choice calendar;
    bool ignore_quotes, trust_quotes, keep_blank_rows, skip_blank_rows, fill_short_rows, row_names, escape_formulas;
    hr_csv_choice totals, repeated_headers;
    hr_dump_version dump_version;
    size_t max_file_bytes;
    bool native_types;
} hr_file_options;

extern const hr_option_group hr_file_option_group;

hr_file_options hr_file_options_of(const hr_endpoint *endpoint);
