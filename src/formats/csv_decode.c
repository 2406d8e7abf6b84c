/* A column at a time. The everyday spellings of the everyday types are read here, and all else by hr_cells. */
#include "core/bounds.h"
#include "core/utf8.h"
#include "formats/csv.h"
#include "formats/plain_cells.h"

typedef struct pass {
    hr_csv_decoder *decoder;
    hr_cells *cells;
    hr_batch *batch;
    bool is_clean; /* all of the text is UTF-8, with no NUL */
} pass;

/* What stands for the record of a row that is wrong as a whole. */
static const uint32_t FAULTY = UINT32_C(1) << 31;

typedef bool short_way(const hr_cell_column *column, hr_span text, hr_column *out);

static inline bool read_nothing(const hr_cell_column *column, hr_span text, hr_column *out)
{
    (void)column;
    (void)text;
    (void)out;
    return false;
}

static void read_with_care(const pass *self, size_t column, uint32_t record, short_way *read)
{
    hr_csv_decoder *decoder = self->decoder;
    const hr_cell_column *described = &self->cells->columns[column];
    hr_column *out = &self->batch->columns[column];
    hr_span text = {0};
    size_t field = decoder->fields[column];
    hr_csv_quoting quoting = HR_CSV_BARE;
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

static inline __attribute__((always_inline)) void read_column(const pass *self, size_t column, short_way *read)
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
        if (!(rows[row] & FAULTY)) {
            const uint32_t *before = ends + firsts[rows[row]];
            text = (hr_span){data + (uint32_t)(before[0] + 1), before[1] - before[0] - 1};
            if (is_last && data[before[1]] == '\n')
                text = hr_csv_without_returns(text);
        }
        if (!text.size || text.size == null_size || text.data[0] == quote || !read(&described, text, out))
            read_with_care(self, column, rows[row], read);
    }
}

static void decode_column(const pass *self, size_t column)
{
    hr_plain_way way = self->cells->columns[column].plain_way;
    if (way == HR_PLAIN_COUNTED)
        read_column(self, column, hr_put_plain_counted);
    else if (way == HR_PLAIN_DATE)
        read_column(self, column, hr_put_plain_date);
    else if (way == HR_PLAIN_TIMESTAMP)
        read_column(self, column, hr_put_plain_timestamp);
    else if (way == HR_PLAIN_TEXT && self->is_clean)
        read_column(self, column, hr_put_plain_text);
    else
        read_column(self, column, read_nothing);
}

/* A delimiter too many at the end of a line loses nothing. */
static bool has_right_width(hr_csv_decoder *decoder, size_t record)
{
    hr_span text;
    size_t width = hr_csv_width(&decoder->records, record);
    while (width > decoder->width && hr_csv_field(&decoder->records, record, width - 1, &text) == HR_CSV_BARE &&
           !text.size)
        width--;
    return width == decoder->width;
}

/* In a file of one column, a blank line is a NULL. */
static bool is_left_out(hr_csv_decoder *decoder, size_t record)
{
    const hr_csv_records *records = &decoder->records;
    hr_span text = hr_csv_record(records, record);
    uint8_t first = text.data[0];
    if (decoder->width == 1 || (first > ' ' && first != records->dialect.delimiter) || hr_csv_filled(records, record))
        return false;
    if (hr_csv_width(records, record) != decoder->width)
        return true;
    if (decoder->keeps_blank_rows || *decoder->null)
        return !decoder->keeps_blank_rows;
    decoder->first_blank = decoder->first_blank.data ? decoder->first_blank : text;
    return true;
}

static void choose_rows(hr_csv_decoder *decoder, hr_cells *cells, hr_batch *batch)
{
    decoder->rows.size = 0;
    decoder->first_blank = (hr_span){0};
    uint32_t *rows = hr_buffer_extend(&decoder->rows, decoder->records.count * sizeof *rows);
    for (uint32_t record = 0; record < decoder->records.count; record++) {
        if (cells->faults.count * cells->count > HR_MOST_CELLS_A_BATCH) {
            batch->source_bytes = (size_t)(hr_csv_record(&decoder->records, record).data - decoder->records.text.data);
            return;
        }
        if (is_left_out(decoder, record))
            continue;
        bool fits = has_right_width(decoder, record);
        if (!fits)
            hr_cells_fault(
                cells, batch->rows,
                hr_format(&cells->batch_arena, "the row has %s, and the first has %zu",
                          hr_format_counted(&cells->batch_arena, hr_csv_width(&decoder->records, record), "field"),
                          decoder->width));
        rows[batch->rows++] = record | (fits ? 0 : FAULTY);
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
}

hr_span hr_csv_row(const hr_csv_decoder *decoder, size_t row)
{
    return hr_csv_record(&decoder->records, ((const uint32_t *)decoder->rows.data)[row] & ~FAULTY);
}

void hr_csv_decoder_cleanup(hr_csv_decoder *decoder)
{
    hr_csv_records_cleanup(&decoder->records);
    hr_buffer_cleanup(&decoder->rows);
}
