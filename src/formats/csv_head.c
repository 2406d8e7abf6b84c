/* Finds a file's delimiter and its header, from the shape of its first records. */
#include "core/bounds.h"
#include "formats/csv.h"

enum { RECORDS_LOOKED_AT = 200, MOST_TITLE_LINES = 20 };

typedef struct shape {
    size_t width;  /* the commonest */
    size_t votes;  /* the records that have it, and are quoted as this delimiter wants them to be */
    size_t voters; /* those that are not blank */
} shape;

static bool is_well_quoted(hr_csv_records *records, size_t record)
{
    hr_span text;
    for (size_t field = 0; field < hr_csv_width(records, record); field++)
        if (hr_csv_field(records, record, field, &text) == HR_CSV_BADLY_QUOTED)
            return false;
    return true;
}

static shape measure(hr_csv_records *records)
{
    size_t widths[RECORDS_LOOKED_AT];
    shape best = {1};
    for (size_t record = 0; record < records->count && best.voters < RECORDS_LOOKED_AT; record++)
        if (hr_csv_filled(records, record))
            widths[best.voters++] = is_well_quoted(records, record) ? hr_csv_width(records, record) : 0;
    for (size_t i = 0; i < best.voters; i++) {
        size_t votes = 0;
        for (size_t other = 0; other < best.voters; other++)
            votes += widths[other] == widths[i];
        if (widths[i] > 1 && votes > best.votes)
            best = (shape){widths[i], votes, best.voters};
    }
    /* A header with no rows under it, or under a few lines of title, is still one. */
    bool is_a_table = 2 * best.votes >= best.voters || (best.votes && widths[0] == best.width) ||
                      (best.votes > 1 && widths[best.voters - 1] == best.width);
    return is_a_table ? best : (shape){1, 0, best.voters};
}

static size_t count_quoted(hr_csv_records *records)
{
    size_t count = 0;
    hr_span text;
    for (size_t record = 0; record < HR_MIN(records->count, RECORDS_LOOKED_AT); record++)
        for (size_t field = 0; field < hr_csv_width(records, record); field++)
            count += hr_csv_field(records, record, field, &text) == HR_CSV_QUOTED;
    return count;
}

/* The comma comes last, since a file with another delimiter may well have as many commas on each line. */
static uint8_t find_delimiter(hr_csv_records *records, hr_span text)
{
    static const uint8_t candidates[] = {'\t', ';', '|', ','};
    uint8_t best = ',';
    size_t most_votes = 0, most_quoted = 0;
    for (size_t i = 0; i < HR_COUNT(candidates); i++) {
        records->dialect.delimiter = candidates[i];
        hr_csv_split(records, text);
        size_t votes = measure(records).votes, quoted = count_quoted(records);
        if (votes > most_votes || (votes && votes == most_votes && quoted > most_quoted)) {
            most_quoted = quoted;
            most_votes = votes;
            best = candidates[i];
        }
    }
    return best;
}

/* It is narrower than the table, as are the lines under it, down to a blank one. */
static bool is_set_apart(const hr_csv_records *records, size_t record, size_t width)
{
    for (; record < HR_MIN(records->count, MOST_TITLE_LINES); record++) {
        if (!hr_csv_filled(records, record))
            return record + 1 < records->count;
        if (hr_csv_width(records, record) >= width)
            break;
    }
    return false;
}

/* Text in the first field and in few others, where a later line has more. */
static bool is_title(hr_csv_records *records, size_t record, size_t width)
{
    hr_span first;
    size_t filled = hr_csv_filled(records, record);
    hr_csv_field(records, record, 0, &first);
    if (width == 1 || record >= MOST_TITLE_LINES || !first.size || filled > HR_MAX(width / 2, 1))
        return false;
    for (size_t later = record + 1; later < HR_MIN(records->count, MOST_TITLE_LINES + 1); later++)
        if (hr_csv_filled(records, later) > filled)
            return true;
    return false;
}

/* Excel's own way to name the delimiter. Returns the size of that line, or 0. */
static size_t read_sep_line(hr_span text, hr_csv_dialect *dialect)
{
    enum { SIZE = sizeof "sep=;" - 1 };
    if (text.size <= SIZE || memcmp(text.data, "sep=", SIZE - 1) != 0 || !text.data[SIZE] ||
        !strchr("\r\n", text.data[SIZE]) || strchr("\"\r\n", text.data[SIZE - 1]))
        return 0;
    dialect->delimiter = dialect->delimiter ? dialect->delimiter : text.data[SIZE - 1];
    return text.size > SIZE + 1 && text.data[SIZE] == '\r' && text.data[SIZE + 1] == '\n' ? SIZE + 2 : SIZE + 1;
}

/* An old Macintosh ends its lines in a carriage return alone, and then the first line does. */
static uint8_t find_line_end(hr_span text, uint8_t quote)
{
    bool in_quotes = false;
    for (size_t at = 0; at < text.size; at++) {
        in_quotes ^= quote && text.data[at] == quote;
        if (!in_quotes && text.data[at] == '\n')
            break;
        if (!in_quotes && text.data[at] == '\r' && at + 1 < text.size && !strchr("\r\n", text.data[at + 1]))
            return '\r';
    }
    return '\n';
}

static size_t find_used_width(hr_csv_records *records, size_t first, size_t width)
{
    size_t used = 0;
    hr_span text;
    for (size_t record = first; record < records->count; record++)
        for (size_t field = used; field < HR_MIN(width, hr_csv_width(records, record)); field++)
            if (hr_csv_field(records, record, field, &text) != HR_CSV_BARE || text.size)
                used = field + 1;
    return used;
}

static bool is_spaced(hr_csv_records *records, size_t record)
{
    hr_span text;
    for (size_t field = 1; field < hr_csv_width(records, record); field++)
        if (hr_csv_field(records, record, field, &text) != HR_CSV_BARE || !text.size || text.data[0] != ' ')
            return false;
    return hr_csv_width(records, record) > 1;
}

void hr_csv_read_head(hr_arena *arena, hr_span text, bool is_all, bool is_exact, hr_csv_head *head)
{
    hr_csv_dialect *dialect = &head->dialect;
    size_t skipped = is_exact ? 0 : read_sep_line(text, dialect);
    text = (hr_span){text.data + skipped, text.size - skipped};
    dialect->quote = dialect->quote || head->ignores_quotes ? dialect->quote : '"';
    dialect->line_end = dialect->line_end ? dialect->line_end : find_line_end(text, dialect->quote);
    HR_AUTO(hr_buffer) ended = {0};
    if (is_all && text.size && text.data[text.size - 1] != dialect->line_end) {
        hr_buffer_append(&ended, text.data, text.size);
        hr_buffer_put(&ended, dialect->line_end);
        text = hr_buffer_span(&ended);
    }

    HR_AUTO(hr_csv_records) records = {*dialect};
    dialect->delimiter = records.dialect.delimiter =
        dialect->delimiter ? dialect->delimiter : find_delimiter(&records, text);
    hr_csv_split(&records, text);
    size_t width = measure(&records).width, first = 0;
    for (; !is_exact && first < records.count; first++) {
        bool is_blank = !hr_csv_filled(&records, first);
        if (!is_blank && !is_title(&records, first, width) && !is_set_apart(&records, first, width))
            break;
        head->title_lines += !is_blank;
    }
    head->start = skipped + records.text.size;
    if (first == records.count)
        return;
    head->start = skipped + (size_t)(hr_csv_record(&records, first).data - text.data);
    size_t end =
        first + 1 < records.count ? (size_t)(hr_csv_record(&records, first + 1).data - text.data) : records.text.size;
    head->size = skipped + end - head->start;
    head->width = hr_csv_width(&records, first);
    head->used_width = find_used_width(&records, first + 1, head->width);
    head->is_spaced = first + 1 < records.count && is_spaced(&records, first) && is_spaced(&records, first + 1);
    for (size_t field = 0; head->width <= HR_MAX_COLUMNS && field < head->width; field++) {
        hr_span name;
        hr_csv_field(&records, first, field, &name);
        name = hr_trimmed(name);
        *HR_PUSH(arena, &head->names) = hr_arena_copy(arena, name.data, name.size);
    }
}
