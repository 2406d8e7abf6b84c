/* A column at a time. The everyday spellings of the everyday types are read here, and all else by hr_cells. */
#include "core/bounds.h"
#include "core/utf8.h"
#include "formats/csv.h"

typedef struct pass {
    hr_csv_decoder *decoder;
    hr_cells *cells;
    hr_batch *batch;
    bool is_clean; /* all of the text is UTF-8, with no NUL */
} pass;

/* What stands for the record of a row that is wrong as a whole. */
static const uint32_t FAULTY = UINT32_C(1) << 31;

typedef bool short_way(const hr_cell_column *column, hr_span text, hr_column *out);

static inline bool take_digits(const uint8_t **at, const uint8_t *end, uint64_t *value)
{
    const uint8_t *start = *at;
    for (; *at < end && (uint8_t)(**at - '0') < 10; ++*at)
        *value = *value * 10 + (uint8_t)(**at - '0');
    return *at > start;
}

static inline bool append_in_range(const hr_type *type, int64_t value, hr_column *out)
{
    if (value < type->min || value > type->max)
        return false;
    hr_column_append_counted(out, type, value);
    return true;
}

static inline bool read_counted(const hr_cell_column *column, hr_span text, hr_column *out)
{
    enum { MOST_DIGITS = 18 };
    static const int64_t powers[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000, 1000000000};
    static const uint8_t marks[] = {[HR_MARK_POINT] = '.', [HR_MARK_COMMA] = ',', [HR_MARK_PRESUMED_POINT] = '.'};
    const uint8_t *end = text.data + text.size, *whole = text.data + (text.data[0] == '-'), *at = whole;
    uint64_t digits = 0;
    ptrdiff_t missing = column->type->scale;
    /* 007 may be a code, and -0 a float. */
    if (!take_digits(&at, end, &digits) || (*whole == '0' && at > whole + 1) || at - whole + missing > MOST_DIGITS)
        return false;
    if (at < end) {
        const uint8_t *fraction = at + 1;
        if (!*at || *at != marks[column->spelling.mark])
            return false;
        at = fraction;
        if (!take_digits(&at, end, &digits) || at < end)
            return false;
        missing -= at - fraction;
    }
    if ((size_t)missing >= HR_COUNT(powers) || (!digits && whole > text.data))
        return false;
    int64_t value = (int64_t)digits * powers[missing];
    return append_in_range(column->type, whole > text.data ? -value : value, out);
}

/* Of exactly this many digits; or else a number above any that they could spell. */
static inline unsigned fixed_number(const uint8_t *at, size_t count)
{
    unsigned value = 0, wrong = 0;
    for (size_t i = 0; i < count; i++) {
        wrong |= (uint8_t)(at[i] - '0') > 9;
        value = value * 10 + (uint8_t)(at[i] - '0');
    }
    return wrong ? 10000 : value;
}

enum { DATE_SIZE = sizeof "2024-01-31" - 1, TIMESTAMP_SIZE = sizeof "2024-01-31 23:59:59" - 1 };

/* The 29th of February takes the slow way. */
static inline bool read_days(const uint8_t *at, int64_t *days)
{
    static const uint16_t days_before[] = {0, 0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    enum { DAYS_BEFORE_1970 = 719162 };
    unsigned year = fixed_number(at, 4), month = fixed_number(at + 5, 2), day = fixed_number(at + 8, 2);
    if (at[4] != '-' || at[7] != '-' || year - 1 >= 9999 || month - 1 >= 12 ||
        day - 1 >= (unsigned)(days_before[month + 1] - days_before[month]))
        return false;
    unsigned leaping = year - (month <= 2);
    *days = (int64_t)((year - 1) * 365 + leaping / 4 - leaping / 100 + leaping / 400 + days_before[month] + day - 1) -
            DAYS_BEFORE_1970;
    return true;
}

static inline bool read_date(const hr_cell_column *column, hr_span text, hr_column *out)
{
    int64_t days;
    return text.size == DATE_SIZE && read_days(text.data, &days) && append_in_range(column->type, days, out);
}

/* Under --timezone, this is not used. */
static inline bool read_timestamp(const hr_cell_column *column, hr_span text, hr_column *out)
{
    const hr_type *type = column->type;
    const uint8_t *clock = text.data + DATE_SIZE + 1, *end = text.data + text.size, *at = text.data + TIMESTAMP_SIZE;
    int64_t days;
    if (text.size < TIMESTAMP_SIZE || !read_days(text.data, &days) || (clock[-1] != ' ' && clock[-1] != 'T') ||
        clock[2] != ':' || clock[5] != ':')
        return false;
    unsigned hours = fixed_number(clock, 2), minutes = fixed_number(clock + 3, 2), seconds = fixed_number(clock + 6, 2);
    uint64_t ticks = (uint64_t)(days * HR_SECONDS_A_DAY + hours * 3600 + minutes * 60 + seconds);
    ptrdiff_t missing = type->scale;
    if (at < end && *at == '.') {
        const uint8_t *fraction = ++at;
        if (!take_digits(&at, end, &ticks))
            return false;
        missing -= at - fraction;
    }
    hr_span zone = {at, (size_t)(end - at)};
    bool is_utc = hr_span_is(zone, "+00") || hr_span_is(zone, "Z") || hr_span_is(zone, "+00:00");
    if (hours > 23 || minutes > 59 || seconds > 59 || missing < 0 || (zone.size && !is_utc) ||
        (column->is_guessed && is_utc != type->zoned))
        return false;
    for (; missing > 0; missing--)
        ticks *= 10;
    return append_in_range(type, (int64_t)ticks, out);
}

static inline bool read_text(const hr_cell_column *column, hr_span text, hr_column *out)
{
    if (column->type->length && text.size > column->type->length)
        return false;
    hr_copy_value(hr_buffer_extend(&out->values, text.size), text.data, text.size);
    hr_column_end_row(out, out->values.size);
    return true;
}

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
    const hr_type *type = self->cells->columns[column].type;
    if ((type->kind == HR_INTEGER || type->kind == HR_DECIMAL) && hr_type_is_narrow(type))
        read_column(self, column, read_counted);
    else if (type->kind == HR_DATE)
        read_column(self, column, read_date);
    else if (type->kind == HR_TIMESTAMP && type->scale <= 6 && !self->cells->rules.zone)
        read_column(self, column, read_timestamp);
    else if (type->kind == HR_TEXT && self->is_clean && !type->padded && !type->labels.count)
        read_column(self, column, read_text);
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
