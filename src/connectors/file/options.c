#include "connectors/file/options.h"

#include "connector/connector.h"
#include "connectors/file/formats.h"

static const char *const headers[] = {[HR_HEADER_LIKELY] = "", [HR_HEADER_YES] = "yes", [HR_HEADER_NO] = "no", NULL};
static const char *const marks[] = {[HR_MARK_UNKNOWN] = "", [HR_MARK_POINT] = "point", [HR_MARK_COMMA] = "comma", NULL};
static const char *const orders[] = {[HR_ORDER_UNKNOWN] = "", [HR_DAY_FIRST] = "dmy", [HR_MONTH_FIRST] = "mdy", NULL};
static const char *const calendars[] = {
    [HR_PQ_REFUSE_DOUBTFUL] = "", [HR_PQ_ASSUME_GREGORIAN] = "gregorian", [HR_PQ_ASSUME_JULIAN] = "julian", NULL};
static const char *const choices[] = {[HR_CSV_REFUSE] = "", [HR_CSV_KEEP] = "keep", [HR_CSV_SKIP] = "skip", NULL};
static const char *const dump_versions[] = {[HR_DUMP_0_2] = "0.2", [HR_DUMP_0_1] = "0.1", NULL};

static hr_status read_delimiter(const hr_option_input *in, hr_error *err)
{
    uint8_t *delimiter = in->field;
    if (hr_same_word(in->text, "none"))
        *delimiter = HR_NO_DELIMITER;
    else if (hr_same_word(in->text, "tab") || hr_text_equal(in->text, "\\t"))
        *delimiter = '\t';
    else if (strlen(in->text) == 1 && !(*in->text & 0x80) && !strchr("\"\r\n", *in->text))
        *delimiter = (uint8_t)*in->text;
    else
        return hr_fail(err, HR_ERR_USAGE,
                       "give one ASCII character that is no quote and no line end, or the word tab or none");
    return HR_OK;
}

static const hr_option_spec options[] = {
    HR_OPTION(hr_file_options, format, "format", "FORMAT", HR_ANY_SOURCE,
              "of a file whose name does not say: csv, tsv, jsonl, json, parquet, native, pgcopy, pgpack or csvpack",
              hr_read_choice, hr_format_names),
    HR_OPTION(hr_file_options, encoding, "encoding", "NAME", HR_ANY_SOURCE,
              "the character set of a file that is read; by default UTF-8", hr_read_text),
    HR_OPTION(
        hr_file_options, delimiter, "delimiter", "CHAR", HR_ANY_SOURCE,
        "between the fields of CSV, or tab, or none; by default the file's own, and a comma in one that is written",
        read_delimiter),
    HR_OPTION(hr_file_options, ignore_quotes, "ignore-quotes", NULL, HR_ANY_SOURCE,
              "read the quotes of CSV or TSV as plain text", hr_read_switch),
    HR_OPTION(hr_file_options, trust_quotes, "trust-quotes", NULL, HR_ANY_SOURCE,
              "read quoted lines of CSV as one value, even if they look like rows", hr_read_switch),
    HR_OPTION(hr_file_options, header, "header", "yes|no", HR_ANY_SOURCE,
              "whether CSV starts with the names of its columns; by default as the file or the target shows",
              hr_read_choice, headers),
    HR_OPTION(hr_file_options, skip_lines, "skip-lines", "N", HR_ANY_SOURCE,
              "the lines above the table in CSV; by default those that can only be a title", hr_read_count),
    HR_OPTION(hr_file_options, null, "null", "TEXT", HR_ANY_SOURCE,
              "the bare field of CSV that is NULL; by default the empty one", hr_read_text),
    HR_OPTION(hr_file_options, decimal, "decimal", "point|comma", HR_ANY_SOURCE,
              "the decimal mark of a column that does not show it", hr_read_choice, marks),
    HR_OPTION(hr_file_options, date_order, "date-order", "dmy|mdy", HR_ANY_SOURCE,
              "what 03/04/2024 is in a column that does not show it", hr_read_choice, orders),
    HR_OPTION(hr_file_options, calendar, "calendar", "julian|gregorian", HR_ANY_SOURCE,
              "of the dates before 1582 in Parquet of Hive or Spark that does not say", hr_read_choice, calendars),
    HR_OPTION(hr_file_options, keep_blank_rows, "keep-blank-rows", NULL, HR_ANY_SOURCE,
              "read a line of CSV that has only delimiters as a row of NULLs", hr_read_switch),
    HR_OPTION(hr_file_options, skip_blank_rows, "skip-blank-rows", NULL, HR_ANY_SOURCE,
              "leave out such lines, and the blank lines of a file of one column", hr_read_switch),
    HR_OPTION(hr_file_options, totals, "totals", "keep|skip", HR_ANY_SOURCE,
              "lines of CSV that have the word Total and figures; by default a last one is refused", hr_read_choice,
              choices),
    HR_OPTION(hr_file_options, repeated_headers, "repeated-headers", "keep|skip", HR_ANY_SOURCE,
              "lines of CSV that are the header again, as in joined files; by default they are refused", hr_read_choice,
              choices),
    HR_OPTION(hr_file_options, fill_short_rows, "fill-short-rows", NULL, HR_ANY_SOURCE,
              "read the fields that a row of CSV lacks at its end as NULL", hr_read_switch),
    HR_OPTION(hr_file_options, row_names, "row-names", NULL, HR_ANY_SOURCE,
              "the header of CSV has no field for its first column, as R writes it", hr_read_switch),
    HR_OPTION(hr_file_options, escape_formulas, "escape-formulas", NULL, HR_WRITING,
              "write a ' before text of CSV that a spreadsheet would take for a formula", hr_read_switch),
    HR_OPTION(hr_file_options, max_file_bytes, "max-file-bytes", "SIZE", HR_WRITING,
              "the largest file that a folder of Parquet files gets; by default 256MiB", hr_read_size),
    HR_OPTION(hr_file_options, native_types, "native-types", NULL, HR_WRITING,
              "write Parquet's own UUIDs, times, nanoseconds and decimals past 38 digits, which Spark cannot read",
              hr_read_switch),
    HR_OPTION(hr_file_options, dump_version, "dump-version", "0.1|0.2", HR_WRITING,
              "the DBHose that is to read a PGPack; by default 0.2", hr_read_choice, dump_versions),
};

static hr_status check(const void *values, const hr_option_context *context, hr_error *err)
{
    const hr_file_options *given = values;
    if (given->encoding && !(context->source->capabilities & HR_IS_ONE_TABLE) && context->command != HR_DIFF)
        return hr_fail(err, HR_ERR_USAGE, "--encoding is for a file that is read; files are always written in UTF-8");
    return HR_OK;
}

const hr_option_group hr_file_option_group = {HR_OPTION_GROUP("Files", hr_file_options, options), .check = check};

hr_file_options hr_file_options_of(const hr_endpoint *endpoint)
{
    hr_file_options given = *(const hr_file_options *)hr_option_values_get(&endpoint->options, &hr_file_option_group);
    given.declare = endpoint->table_options->declare;
    return given;
}
