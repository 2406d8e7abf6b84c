/* A column at a time. The everyday notations of the everyday types are read here, and all else by hr_cells. */
#include "core/base/bounds.h"
#include "core/base/utf8.h"
#include "formats/cells/plain_cells.h"
#include "formats/csv/fields.h"

typedef struct pass {
    hr_csv_decoder *decoder;
    hr_cells *cells;
    hr_batch *batch;
    bool is_clean; /* all of the text is UTF-8, with no NUL */
} pass;

/* Marks on the record of a row: it is wrong as a whole, or it lacks its last fields. */
static const uint32_t FAULTY = UINT32_C(1) << 31, SHORT = UINT32_C(1) << 30;

typedef bool fast_reader(const hr_cell_column *column, hr_span text, hr_column *out);

static void read_slowly(const pass *self, size_t column, uint32_t record, fast_reader *read)
{
    hr_csv_decoder *decoder = self->decoder;
    const hr_cell_column *described = &self->cells->columns[column];
    hr_column *out = &self->batch->columns[column];
    hr_span text = {0};
    size_t field = decoder->fields[column];
    hr_csv_quoting quoting = HR_CSV_BARE;
    record &= ~SHORT;
    bool is_absent = record & FAULTY || field >= hr_csv_width(&decoder->records, record);
    if (!is_absent)
        quoting = hr_csv_field(&decoder->records, record, field, &text);
    if (is_absent || (quoting == HR_CSV_BARE && hr_span_is(text, decoder->null)))
        hr_column_append_null(out, described->type);
    else if (quoting == HR_CSV_BADLY_QUOTED)
        hr_cells_refuse(self->cells, self->batch, column, text,
                        "has text after its closing quote; double a quote inside quotes, or make all quotes text with "
                        "--ignore-quotes");
    else if (!text.size || !read(described, text, out))
        hr_cells_put_field(self->cells, self->batch, column, text, quoting == HR_CSV_BARE);
}

static inline __attribute__((always_inline)) void read_column(const pass *self, size_t column, fast_reader *read)
{
    const hr_csv_decoder *decoder = self->decoder;
    const hr_csv_records *records = &decoder->records;
    const hr_cell_column described = self->cells->columns[column];
    const uint32_t *rows = (const uint32_t *)decoder->rows.data, *firsts = (const uint32_t *)records->firsts.data,
                   *ends = (const uint32_t *)records->ends.data + decoder->fields[column];
    const uint8_t *data = records->text.data, quote = records->dialect.quote;
    const size_t null_size = strlen(decoder->null), count = self->batch->rows;
    const bool is_last = decoder->fields[column] + 1 == decoder->width;
    hr_column *out = &self->batch->columns[column];
    for (size_t row = 0; row < count; row++) {
        hr_span text = {data, 0};
        if (!(rows[row] & (FAULTY | SHORT))) {
            const uint32_t *before = ends + firsts[rows[row]];
            text = (hr_span){data + (uint32_t)(before[0] + 1), before[1] - before[0] - 1};
            if (is_last && data[before[1]] == '\n')
                text = hr_csv_without_returns(text);
        }
        if (!text.size || text.size == null_size || text.data[0] == quote || !read(&described, text, out))
            read_slowly(self, column, rows[row], read);
    }
}

static void decode_column(const pass *self, size_t column)
{
    hr_fast_path path = self->cells->columns[column].fast_path;
    if (path == HR_PLAIN_COUNTED)
        read_column(self, column, hr_put_plain_counted);
    else if (path == HR_PLAIN_DATE)
        read_column(self, column, hr_put_plain_date);
    else if (path == HR_PLAIN_TIMESTAMP)
        read_column(self, column, hr_put_plain_timestamp);
    else if (path == HR_PLAIN_TEXT && self->is_clean)
        read_column(self, column, hr_put_plain_text);
    else
        read_column(self, column, hr_put_plain);
}

/* Only the user can settle this, so --rejects does not take it. */
static uint32_t refuse_ambiguous(hr_cells *cells, size_t row, const char *reason)
{
    hr_cells_fault(cells, row, reason);
    if (!cells->ambiguous)
        cells->ambiguous =
            hr_arena_copy(&cells->batch_arena, &cells->faults.items[cells->faults.count - 1], sizeof(hr_fault));
    return FAULTY;
}

static const char *advise_on_width(const hr_csv_decoder *decoder, size_t record, hr_arena *arena)
{
    const hr_csv_records *records = &decoder->records;
    if (hr_csv_width(records, record) > decoder->width)
        return decoder->width == 1
                   ? hr_format(arena, "if each line is one value, add --delimiter %s", "none")
                   : hr_format(arena, "quote a value that has the delimiter, or set such rows aside with --rejects");
    if (hr_count_byte(hr_csv_record(records, record), records->dialect.delimiter) + 1 == decoder->width)
        return hr_format(arena, "if its quotes are plain text, add --ignore-quotes; else add --fill-short-rows");
    if (hr_csv_width(records, record) == 1)
        return hr_format(arena,
                         "to make the missing ones NULL, add --fill-short-rows; if each line is one value, add "
                         "--delimiter %s",
                         "none");
    return hr_format(arena, "to make the missing ones NULL, add --fill-short-rows");
}

/* Returns the marks of a record whose width is not the table's. */
static uint32_t judge_width(hr_csv_decoder *decoder, size_t record, hr_cells *cells, size_t row)
{
    hr_arena *arena = &cells->batch_arena;
    size_t width = hr_csv_width(&decoder->records, record), used = hr_csv_used_width(&decoder->records, record);
    if (width < decoder->width && decoder->fills_short_rows)
        return SHORT;
    /* Where only this row has a delimiter too many, that may as well be in one of its values. */
    bool is_as_others = width <= decoder->header_width || width == decoder->padded_width;
    if (width > decoder->width && used <= decoder->width && is_as_others)
        return 0;
    if (used > decoder->width && used <= decoder->header_width) {
        cells->has_doubt = true;
        hr_cells_fault(cells, row,
                       "the row has a value in a column with no name, which the first rows left empty; "
                       "name it in the header");
        return FAULTY;
    }
    hr_cells_fault(cells, row,
                   hr_format(arena, "the row has %s, and the table %zu; %s", hr_format_counted(arena, width, "field"),
                             decoder->width, advise_on_width(decoder, record, arena)));
    return FAULTY;
}

static bool is_blank(const hr_csv_records *records, size_t record)
{
    uint8_t first = hr_csv_record(records, record).data[0];
    return (first <= ' ' || first == records->dialect.delimiter) && !hr_csv_filled(records, record);
}

/* Whether some record has several lines. Most text has no quote at all, and that is the quickest to see. */
static bool has_quoted_line_end(const hr_csv_records *records)
{
    hr_span text = records->text;
    return records->dialect.quote && memchr(text.data, records->dialect.quote, text.size) &&
           hr_count_byte(text, records->dialect.line_end) > records->count;
}

static void choose_rows(hr_csv_decoder *decoder, hr_cells *cells, hr_batch *batch)
{
    const hr_csv_records *records = &decoder->records;
    const bool doubts_quotes = !decoder->trusts_quotes && has_quoted_line_end(records);
    decoder->rows.size = 0;
    uint32_t *rows = hr_buffer_extend(&decoder->rows, records->count * sizeof *rows);
    for (uint32_t record = 0, marked = 0; record < records->count; record++) {
        if (marked * cells->count > HR_MOST_CELLS_A_BATCH) {
            batch->source_bytes = (size_t)(hr_csv_record(records, record).data - records->text.data);
            return;
        }
        size_t width = hr_csv_width(records, record);
        bool blank = is_blank(records, record);
        bool may_be_row = width == decoder->width || (width > decoder->width && width <= decoder->header_width);
        if (blank && (!may_be_row || decoder->blank_rows == HR_CSV_SKIP))
            continue;
        bool is_header =
            decoder->repeated_headers != HR_CSV_KEEP && hr_csv_repeats_header(records, record, decoder->header);
        if ((is_header && decoder->repeated_headers == HR_CSV_SKIP) ||
            (decoder->totals == HR_CSV_SKIP && hr_csv_is_total(&decoder->records, record)))
            continue;
        uint32_t marks = 0;
        /* In a file of one column, a blank line is the only path to write a NULL. */
        if (blank && decoder->width > 1 && decoder->blank_rows == HR_CSV_REFUSE)
            marks = refuse_ambiguous(cells, batch->rows,
                                     hr_format(&cells->batch_arena,
                                               "the line has only delimiters; if it is a row of NULLs, add "
                                               "--keep-blank-rows, and if it is none, --skip-blank-rows"));
        else if (is_header)
            marks = refuse_ambiguous(cells, batch->rows,
                                     hr_format(&cells->batch_arena,
                                               "the line repeats the header; to leave out such lines, add "
                                               "--repeated-headers skip, and if it is a row, --repeated-headers keep"));
        else if (doubts_quotes && hr_csv_hides_rows(records, record, decoder->header_width))
            marks = refuse_ambiguous(cells, batch->rows, hr_csv_hidden_rows_advice(&cells->batch_arena));
        else if (width != decoder->width)
            marks = judge_width(decoder, record, cells, batch->rows);
        marked += marks != 0;
        rows[batch->rows++] = record | marks;
    }
}

void hr_csv_decode(hr_csv_decoder *decoder, hr_span text, hr_cells *cells, hr_batch *batch)
{
    hr_csv_split(&decoder->records, text);
    text = decoder->records.text;
    batch->source_bytes = text.size;
    choose_rows(decoder, cells, batch);
    const pass self = {decoder, cells, batch, !memchr(text.data, 0, text.size) && hr_utf8_valid(text.data, text.size)};
    for (size_t column = 0; batch->rows && column < cells->count; column++)
        decode_column(&self, column);
    if (batch->rows && decoder->totals == HR_CSV_REFUSE) {
        uint32_t last = ((const uint32_t *)decoder->rows.data)[batch->rows - 1];
        decoder->ends_with_total = !(last & FAULTY) && hr_csv_is_total(&decoder->records, last & ~SHORT);
    }
}

hr_span hr_csv_row(const hr_csv_decoder *decoder, size_t row)
{
    return hr_csv_record(&decoder->records, ((const uint32_t *)decoder->rows.data)[row] & ~(FAULTY | SHORT));
}

void hr_csv_decoder_cleanup(hr_csv_decoder *decoder)
{
    hr_csv_records_cleanup(&decoder->records);
    hr_buffer_cleanup(&decoder->rows);
}
