#include "formats/csv/fields.h"

#include <ctype.h>

#include "formats/cells/guess.h"

static bool is_any_of(hr_span text, const char *const *words)
{
    while (*words && !hr_span_is(text, *words))
        words++;
    return *words != NULL;
}

/* Digits and signs, such as 10:15, 12% and €5. */
static bool is_figure(hr_span text)
{
    size_t digits = 0, foreign_bytes = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (isalpha(text.data[i]))
            return false;
        digits += isdigit(text.data[i]) != 0;
        foreign_bytes += text.data[i] >= 0x80;
    }
    return digits && (!foreign_bytes || (foreign_bytes == strlen("€") && memmem(text.data, text.size, "€", 3)) ||
                      (foreign_bytes == strlen("£") && memmem(text.data, text.size, "£", 2)));
}

static bool is_uuid(hr_span text)
{
    return text.size == 36 && text.data[8] == '-' && text.data[13] == '-' && text.data[23] == '-';
}

static bool is_identifier(hr_span text)
{
    const uint8_t *at = memchr(text.data, '@', text.size);
    bool is_email = at && at > text.data && memchr(at, '.', (size_t)(text.data + text.size - at));
    return !memchr(text.data, ' ', text.size) && (is_uuid(text) || is_email || memmem(text.data, text.size, "://", 3));
}

static bool is_year(hr_span text)
{
    return text.size == 4 && (memcmp(text.data, "19", 2) == 0 || memcmp(text.data, "20", 2) == 0) &&
           isdigit(text.data[2]) && isdigit(text.data[3]);
}

hr_field_kind hr_field_kind_of(hr_span text)
{
    static const char *const missing[] = {"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "None", "-", "?", ".", NULL};
    text = hr_trimmed(text);
    if (!text.size)
        return HR_FIELD_BLANK;
    if (hr_is_null_word(text) || is_any_of(text, missing))
        return HR_FIELD_MISSING;
    HR_AUTO(hr_buffer) spare = {0};
    if (hr_normalise_number(text, HR_MARK_POINT, &spare) || hr_normalise_number(text, HR_MARK_COMMA, &spare))
        return is_year(text) ? HR_FIELD_YEAR : HR_FIELD_NUMBER;
    if (hr_normalise_datetime(text, HR_DAY_FIRST, &spare) || hr_normalise_datetime(text, HR_MONTH_FIRST, &spare) ||
        hr_has_short_year(text))
        return HR_FIELD_DATE;
    bool is_truth = hr_span_is_word(text, "true") || hr_span_is_word(text, "false");
    return is_truth || is_figure(text) || is_identifier(text) || hr_normalise_time(text, &spare) ? HR_FIELD_CODE
                                                                                                 : HR_FIELD_WORD;
}

hr_field_kind hr_csv_kind(hr_csv_records *records, size_t record, size_t field)
{
    hr_span text;
    if (field >= hr_csv_width(records, record))
        return HR_FIELD_BLANK;
    hr_csv_field(records, record, field, &text);
    return hr_field_kind_of(text);
}

size_t hr_commonest_width(const size_t *widths, size_t count, size_t *votes)
{
    size_t commonest = *votes = 0;
    for (size_t i = 0; i + *votes < count; i++) {
        size_t same = 0;
        for (size_t other = i; other < count; other++)
            same += widths[other] == widths[i];
        if (same > *votes) {
            *votes = same;
            commonest = widths[i];
        }
    }
    return commonest;
}

bool hr_csv_is_spaced(hr_csv_records *records, size_t record)
{
    hr_span text;
    for (size_t field = 1; field < hr_csv_width(records, record); field++)
        if (hr_csv_field(records, record, field, &text) != HR_CSV_BARE || !text.size || text.data[0] != ' ')
            return false;
    return hr_csv_width(records, record) > 1;
}

static bool is_total_word(hr_span text)
{
    static const char *const words[] = {"total",  "totals",      "grand total",    "subtotal", "sum",   "summe",
                                        "gesamt", "gesamtsumme", "gesamtergebnis", "totale",   "totaal"};
    text.size -= text.data[text.size - 1] == ':';
    for (size_t i = 0; i < HR_COUNT(words); i++)
        if (hr_span_is_word(text, words[i]))
            return true;
    return false;
}

bool hr_csv_is_total(hr_csv_records *records, size_t record)
{
    size_t filled = 0;
    for (size_t field = 0; field < hr_csv_width(records, record); field++) {
        hr_span text;
        hr_csv_field(records, record, field, &text);
        text = hr_trimmed(text);
        if (!text.size)
            continue;
        if (filled ? !is_figure(text) || hr_field_kind_of(text) == HR_FIELD_DATE : !is_total_word(text))
            return false;
        filled++;
    }
    return filled > 1;
}

bool hr_csv_repeats_header(const hr_csv_records *records, size_t record, hr_span header)
{
    hr_span text = hr_csv_record(records, record);
    /* Each of several joined files may have brought its byte order mark. */
    if (text.size == header.size + 3 && memcmp(text.data, "\xEF\xBB\xBF", 3) == 0)
        text = (hr_span){text.data + 3, header.size};
    return text.size == header.size && hr_csv_width(records, record) > 1 && hr_span_compare(text, header) == 0;
}

bool hr_csv_is_well_quoted(hr_csv_records *records, size_t record)
{
    hr_span text;
    for (size_t field = 0; field < hr_csv_width(records, record); field++)
        if (hr_csv_field(records, record, field, &text) == HR_CSV_BADLY_QUOTED)
            return false;
    return true;
}

bool hr_csv_quotes_are_needless(const hr_csv_dialect *dialect, hr_span text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] == dialect->delimiter || text.data[i] == dialect->quote || text.data[i] == '\n')
            return false;
    return true;
}

/* Whether the first word has two letters and a digit, as a hash or a code has, and no number, date or time. */
static bool starts_like_code(hr_span text)
{
    size_t letters = 0, digits = 0;
    for (size_t i = 0; i < text.size && !(letters >= 2 && digits); i++) {
        bool is_letter = (uint8_t)((text.data[i] | ' ') - 'a') < 26, is_digit = (uint8_t)(text.data[i] - '0') < 10;
        if (!is_letter && !is_digit)
            return false;
        letters += is_letter;
        digits += is_digit;
    }
    return letters >= 2 && digits;
}

bool hr_looks_like_figure(hr_span text, hr_buffer *spare)
{
    enum { LONGEST_MOMENT = 64 };
    if (!text.size || (text.size > LONGEST_MOMENT && isalpha(text.data[0])))
        return false;
    /* Most text has a word at each end. A date that starts with its month ends in a digit, or has a time. */
    uint8_t last = text.data[text.size - 1];
    if ((isalpha(text.data[0]) && !isdigit(last) && !memchr(text.data, ':', text.size)) || starts_like_code(text))
        return false;
    return is_figure(text) || hr_normalise_number(text, HR_MARK_POINT, spare) ||
           hr_normalise_number(text, HR_MARK_COMMA, spare) || hr_normalise_datetime(text, HR_DAY_FIRST, spare) ||
           hr_normalise_datetime(text, HR_MONTH_FIRST, spare) || hr_normalise_time(text, spare);
}

bool hr_is_typed_word(hr_span text)
{
    static const char *const floats[] = {"NaN", "nan", "inf", "-inf", "Infinity", "-Infinity", NULL};
    if (text.size > strlen("-Infinity"))
        return is_uuid(text);
    if (text.size == 1)
        return text.data[0] == 't' || text.data[0] == 'f';
    return text.size && strchr("tTfFyYnNiI-", text.data[0]) &&
           (hr_span_is_word(text, "true") || hr_span_is_word(text, "false") || hr_span_is_word(text, "yes") ||
            hr_span_is_word(text, "no") || is_any_of(text, floats));
}

/* Or several: SQLite's shell and PHP quote all that has a space, and so each timestamp. */
static bool is_plain_word(hr_span text)
{
    for (size_t i = 0; i < text.size; i++)
        if (!isalnum(text.data[i]) && text.data[i] != '_' && text.data[i] != ' ' && text.data[i] < 0x80)
            return false;
    if (hr_trimmed(text).size < text.size)
        return false;
    return hr_field_kind_of(text) == HR_FIELD_WORD && !hr_is_typed_word(text);
}

hr_csv_quote_use hr_csv_find_quote_use(hr_csv_records *records, size_t first, size_t end)
{
    const hr_csv_dialect *dialect = &records->dialect;
    hr_csv_quote_use use = {0};
    bool has_bare = false, quotes_words = false;
    for (size_t record = first; record < end; record++) {
        for (size_t field = 0; field < hr_csv_width(records, record); field++) {
            hr_span text;
            if (hr_csv_field(records, record, field, &text) != HR_CSV_QUOTED) {
                has_bare |= text.size > 0;
                continue;
            }
            bool is_one_line = !memchr(text.data, dialect->line_end, text.size);
            use.escapes |= memchr(text.data, dialect->quote, text.size) ||
                           (is_one_line && memchr(text.data, dialect->delimiter, text.size));
            quotes_words = quotes_words || (is_plain_word(text) && hr_csv_quotes_are_needless(dialect, text));
        }
    }
    use.marks_text = has_bare && !quotes_words;
    return use;
}

/* A row has values in most of the columns where the first has them. */
static bool is_like_first(hr_csv_records *lines, size_t line)
{
    size_t alike = 0, unlike = 0;
    for (size_t field = 0; field < hr_csv_width(lines, 0); field++) {
        if (hr_csv_kind(lines, 0, field) & HR_FIELD_VALUE) {
            bool is_word = hr_csv_kind(lines, line, field) == HR_FIELD_WORD;
            alike += !is_word;
            unlike += is_word;
        }
    }
    return unlike <= alike && (!hr_csv_is_spaced(lines, line) || hr_csv_is_spaced(lines, 0));
}

bool hr_csv_hides_rows(const hr_csv_records *records, size_t record, size_t width)
{
    const hr_csv_dialect *dialect = &records->dialect;
    hr_span text = hr_csv_record(records, record);
    const uint8_t *last_end = memrchr(text.data, dialect->line_end, text.size);
    /* Any line is a row of one column, so there the format decides: TSV is often written with no thought of quotes. */
    if (!last_end || (width == 1 && dialect->delimiter != '\t'))
        return false;
    /* This clears nearly every true value of several lines, with no need to split it. */
    hr_span last_line = {last_end + 1, (size_t)(text.data + text.size - last_end - 1)};
    if (hr_count_byte(last_line, dialect->delimiter) + 1 != width)
        return false;
    HR_AUTO(hr_buffer) ended = {0};
    hr_buffer_append(&ended, text.data, text.size);
    hr_buffer_put(&ended, dialect->line_end);
    HR_AUTO(hr_csv_records) lines = {{dialect->delimiter, 0, dialect->line_end}};
    hr_csv_split(&lines, hr_buffer_span(&ended));
    if (hr_csv_width(&lines, 0) != width)
        return false;
    size_t rows = 0, others = 0;
    for (size_t line = 1; line < lines.count; line++) {
        bool is_row = hr_csv_width(&lines, line) == width && is_like_first(&lines, line);
        rows += is_row;
        others += !is_row && hr_csv_filled(&lines, line);
    }
    return rows && rows >= others;
}

const char *hr_csv_hidden_rows_advice(hr_arena *arena)
{
    return hr_format(arena, "a quote spans lines that look like rows; if they are rows, add --ignore-quotes, and if "
                            "they are one value, --trust-quotes");
}
