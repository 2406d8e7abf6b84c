#include "formats/csv/layout.h"

#include <ctype.h>
#include <inttypes.h>

#include "core/base/bounds.h"
#include "core/base/utf8.h"
#include "formats/csv/fields.h"
#include "formats/csv/names.h"

/* Fewer may be alike by chance. */
enum { ENOUGH_LINES = 10 };

/* The start of a file. Its lines are the records that are not blank. */
typedef struct head {
    hr_arena *arena;
    const hr_csv_known *known;
    hr_csv_records *records;
    size_t lines[HR_CSV_RECORDS_LOOKED_AT];
    size_t count;
} head;

/* How a line stands to the columns under it. Each is a count of its fields. */
typedef struct evidence {
    size_t names;   /* that their column does not have the like of, as a word over numbers */
    size_t values;  /* numbers, dates and the like */
    size_t rowlike; /* values over others of their kind */
    size_t gaps;    /* where a row would lack a value */
} evidence;

static size_t width_of(const head *self, size_t line)
{
    return hr_csv_width(self->records, self->lines[line]);
}

static size_t filled_of(const head *self, size_t line)
{
    return hr_csv_filled(self->records, self->lines[line]);
}

static hr_span text_of(const head *self, size_t line)
{
    return hr_csv_record(self->records, self->lines[line]);
}

static bool follows_blank_line(const head *self, size_t line)
{
    return self->lines[line] > self->lines[line - 1] + 1;
}

/* Stops at the first word. */
static unsigned kinds_under(const head *self, size_t line, size_t field)
{
    unsigned kinds = 0;
    for (size_t row = line + 1; row < self->count && !(kinds & HR_FIELD_WORD); row++)
        kinds |= hr_csv_kind(self->records, self->lines[row], field);
    return kinds & (HR_FIELD_WORD | HR_FIELD_VALUE);
}

/* "2024" over bare values is a name: its writer has quoted it to say so. */
static hr_field_kind kind_as_name(const head *self, size_t line, size_t field)
{
    hr_span name, below;
    bool is_quoted = hr_csv_field(self->records, self->lines[line], field, &name) == HR_CSV_QUOTED;
    hr_field_kind kind = hr_field_kind_of(name);
    if (!is_quoted || !(kind & HR_FIELD_VALUE) || !hr_csv_quotes_are_needless(&self->records->dialect, name) ||
        line + 1 == self->count || field >= width_of(self, line + 1))
        return kind;
    bool is_over_bare = hr_csv_field(self->records, self->lines[line + 1], field, &below) == HR_CSV_BARE;
    return is_over_bare && hr_field_kind_of(below) & HR_FIELD_VALUE ? HR_FIELD_WORD : kind;
}

static evidence weigh(const head *self, size_t line)
{
    evidence found = {0};
    /* pandas and R give the first columns, those of the index, no names. */
    bool is_past_index = false;
    for (size_t field = 0; field < HR_MIN(width_of(self, line), HR_MAX_COLUMNS); field++) {
        hr_field_kind kind = kind_as_name(self, line, field);
        unsigned under = kinds_under(self, line, field);
        bool is_over_values = under && !(under & HR_FIELD_WORD),
             is_over_numbers = under && !(under & ~(unsigned)HR_FIELD_NUMERIC);
        is_past_index |= kind != HR_FIELD_BLANK;
        found.gaps += kind == HR_FIELD_MISSING || (kind == HR_FIELD_BLANK && is_past_index && is_over_values);
        found.values += (kind & HR_FIELD_VALUE) != 0;
        if (kind == HR_FIELD_WORD)
            found.names += is_over_values;
        else if (kind == HR_FIELD_YEAR)
            found.rowlike += under & HR_FIELD_YEAR && !(under & HR_FIELD_NUMBER);
        else if (kind == HR_FIELD_NUMBER)
            found.rowlike += (under & HR_FIELD_NUMERIC) != 0;
        else if (kind & HR_FIELD_VALUE && is_over_numbers)
            found.names++;
        else
            found.rowlike += (under & kind) != 0;
    }
    return found;
}

/* Words alone can be a header. With anything else, the columns have to show that the line is no row. */
static bool is_header(evidence found)
{
    return found.names > found.rowlike || (!found.values && !found.gaps);
}

static bool is_yes_or_no(hr_span text)
{
    return hr_span_is_word(text, "yes") || hr_span_is_word(text, "no");
}

/* The same but for their numbers, as 5kg and 12kg, or SKU-1 and SKU-2. */
static bool differ_in_digits_only(hr_span a, hr_span b)
{
    size_t i = 0, j = 0;
    while (i < a.size && j < b.size) {
        if (!isdigit(a.data[i]) || !isdigit(b.data[j])) {
            if (a.data[i++] != b.data[j++])
                return false;
            continue;
        }
        while (i < a.size && isdigit(a.data[i]))
            i++;
        while (j < b.size && isdigit(b.data[j]))
            j++;
    }
    return i == a.size && j == b.size;
}

/* The field lasts as long as the arena. */
static hr_span copy_field(const head *self, size_t line, size_t field, hr_arena *arena)
{
    hr_span text;
    hr_csv_field(self->records, self->lines[line], field, &text);
    return (hr_span){hr_arena_copy(arena, text.data, text.size), text.size};
}

/* Whether a field of the first line, or its like, comes again in its column. A repeat of the whole line is a header's.
 */
static bool recurs(const head *self, size_t field)
{
    HR_AUTO(hr_arena) arena = {0};
    hr_span word = copy_field(self, 0, field, &arena), below;
    for (size_t row = 1; row < self->count; row++) {
        if (field >= width_of(self, row) || hr_span_compare(text_of(self, row), text_of(self, 0)) == 0 ||
            hr_csv_repeats_header(self->records, self->lines[row], text_of(self, 0)))
            continue;
        hr_csv_field(self->records, self->lines[row], field, &below);
        if (differ_in_digits_only(word, below) || (is_yes_or_no(word) && is_yes_or_no(below)))
            return true;
    }
    return false;
}

static bool first_line_recurs(const head *self)
{
    for (size_t field = 0; field < HR_MIN(width_of(self, 0), HR_MAX_COLUMNS); field++)
        if (hr_csv_kind(self->records, self->lines[0], field) != HR_FIELD_BLANK && recurs(self, field))
            return true;
    return false;
}

/* Years, wavelengths and doses can name columns, and may repeat. They are of one kind, and not all 0. */
static bool may_be_labels(const head *self)
{
    bool all_are_zero = true;
    unsigned kinds = 0;
    for (size_t field = 0; field < width_of(self, 0); field++) {
        hr_span text;
        /* A writer quotes a number to say that it is a name. */
        bool is_quoted = hr_csv_field(self->records, self->lines[0], field, &text) == HR_CSV_QUOTED;
        hr_field_kind kind = hr_field_kind_of(text);
        if (is_quoted && kind & HR_FIELD_VALUE)
            return true;
        all_are_zero &= hr_span_is(hr_trimmed(text), "0");
        /* The corner above the rows' own labels may hold any word. */
        if (field || kind != HR_FIELD_WORD)
            kinds |= kind == HR_FIELD_YEAR ? HR_FIELD_NUMBER : kind & (HR_FIELD_VALUE | HR_FIELD_WORD);
    }
    return !(kinds & (kinds - 1)) && !(all_are_zero && width_of(self, 0) > 1);
}

static bool first_line_is_row(const head *self)
{
    if (self->known->has_header || self->count < ENOUGH_LINES || width_of(self, 0) > HR_MAX_COLUMNS)
        return false;
    evidence found = weigh(self, 0);
    if (found.names || !found.values || found.rowlike < found.values || may_be_labels(self))
        return false;
    for (size_t field = 0; field < width_of(self, 0); field++)
        if (!recurs(self, field))
            return false;
    return true;
}

static bool first_line_may_be_row(const head *self)
{
    evidence found = weigh(self, 0);
    return !is_header(found) || (!found.names && !self->known->has_start && first_line_recurs(self));
}

/* Whether most lines under this one have something past its last field. */
static bool is_too_narrow(const head *self, size_t line)
{
    size_t wider = 0;
    for (size_t row = line + 1; row < self->count; row++)
        wider += hr_csv_used_width(self->records, self->lines[row]) > width_of(self, line);
    return 2 * wider > self->count - line - 1;
}

/* Whether most lines under `header` have more than the first line, by that measure. */
static bool rows_exceed_first(const head *self, size_t header, size_t (*measure)(const head *, size_t))
{
    size_t larger = 0, first = measure(self, 0);
    for (size_t row = header + 1; row < self->count; row++)
        larger += measure(self, row) > first;
    return 2 * larger > self->count - header - 1;
}

/* The commonest width of the lines, without their empty ends. */
static size_t usual_width(const head *self, size_t first)
{
    size_t widths[HR_CSV_RECORDS_LOOKED_AT], votes;
    for (size_t line = first; line < self->count; line++)
        widths[line] = hr_csv_used_width(self->records, self->lines[line]);
    return hr_commonest_width(widths + first, self->count - first, &votes);
}

static size_t greatest_width(const head *self)
{
    size_t width = 0;
    for (size_t line = 0; line < self->count; line++)
        width = HR_MAX(width, hr_csv_used_width(self->records, self->lines[line]));
    return width;
}

/* A header that is one field short starts with a series, as s1, s2 and s3. That fits the columns of values, and not the
 * column of words before those. */
static bool lacks_first_name(const head *self)
{
    enum { SHORTEST_SERIES = 3 };
    HR_AUTO(hr_arena) arena = {0};
    size_t width = width_of(self, 0), field = 0;
    if (width >= HR_MAX_COLUMNS || self->known->fills_short_rows || !is_too_narrow(self, 0))
        return false;
    for (size_t row = 1; row < self->count; row++)
        if (width_of(self, row) != width + 1 || hr_csv_kind(self->records, self->lines[row], 0) != HR_FIELD_WORD)
            return false;
    for (hr_span first = copy_field(self, 0, 0, &arena); field < width; field++) {
        if (!differ_in_digits_only(first, copy_field(self, 0, field, &arena)))
            break;
        unsigned under = kinds_under(self, 0, field + 1);
        if (!under || under & HR_FIELD_WORD)
            return false;
    }
    return field >= SHORTEST_SERIES && hr_csv_kind(self->records, self->lines[0], 0) == HR_FIELD_WORD;
}

/* The width that most lines from this one on have, with their empty ends; or 0. */
static size_t agreed_width(const head *self, size_t first)
{
    size_t widths[HR_CSV_RECORDS_LOOKED_AT], votes;
    for (size_t line = first; line < self->count; line++)
        widths[line] = width_of(self, line);
    size_t width = hr_commonest_width(widths + first, self->count - first, &votes);
    return 2 * votes > self->count - first ? width : 0;
}

/* A comment, or a sentence whose commas are no delimiters. */
static bool is_remark(const head *self, size_t line, size_t header)
{
    return hr_csv_is_comment(self->records, self->lines[line]) ||
           (text_of(self, line).data[0] == '#' && width_of(self, line) == 1) ||
           (hr_csv_is_spaced(self->records, self->lines[line]) &&
            !hr_csv_is_spaced(self->records, self->lines[header]));
}

static bool may_be_title(const head *self, size_t header)
{
    size_t filled = filled_of(self, header);
    for (size_t line = 0; line < header; line++) {
        hr_span text = text_of(self, line);
        bool is_phrase = width_of(self, line) == 1 && memchr(text.data, ' ', text.size);
        if (filled_of(self, line) >= filled && !is_phrase && text.data[0] != '#' && !is_remark(self, line, header))
            return false;
    }
    return true;
}

/* Where all is text, only the shape of the first line can speak against it. */
static bool first_line_is_poor_header(const head *self, size_t rival)
{
    return is_remark(self, 0, rival) || (rival == 1 && follows_blank_line(self, 1)) ||
           (width_of(self, 0) < width_of(self, rival) && rows_exceed_first(self, rival, width_of)) ||
           (2 * filled_of(self, 0) <= filled_of(self, rival) && rows_exceed_first(self, rival, filled_of));
}

static bool repeats_a_field(const head *self, size_t line)
{
    HR_AUTO(hr_arena) arena = {0};
    hr_texts seen = {0};
    for (size_t field = 0; field < HR_MIN(width_of(self, line), HR_MAX_COLUMNS); field++) {
        hr_span text;
        hr_csv_field(self->records, self->lines[line], field, &text);
        const char *word = hr_arena_copy(&arena, text.data, text.size);
        if (hr_texts_contain(&seen, word))
            return true;
        *HR_PUSH(&arena, &seen) = word;
    }
    return false;
}

/* A first line that is as full as the second is doubted only if that is plainly a header too. */
static bool second_line_is_header(const head *self, evidence found)
{
    if (!found.names || found.values || repeats_a_field(self, 1))
        return false;
    return found.names > 1 || follows_blank_line(self, 1) || (width_of(self, 1) == 1 && self->count > 3);
}

/* A later line that may be the header, with a title above it; or 0. */
static size_t find_rival_header(const head *self)
{
    /* Further under a plausible header, a better one is that of a second table, and the lines between are rows. */
    enum { NEAR = 3 };
    size_t unproven = 0;
    for (size_t line = 1; line < HR_MIN(self->count, unproven ? unproven + NEAR : HR_CSV_RECORDS_LOOKED_AT / 2);
         line++) {
        bool is_under_title = may_be_title(self, line);
        if ((line > 1 && !is_under_title) || is_too_narrow(self, line))
            continue;
        evidence found = weigh(self, line);
        if (found.rowlike || (found.values && !is_header(found)))
            continue;
        if (is_under_title ? found.names > 0 : second_line_is_header(self, found))
            return line;
        if (!unproven && is_under_title && !hr_csv_is_comment(self->records, self->lines[line]) &&
            first_line_is_poor_header(self, line))
            unproven = line;
    }
    return unproven;
}

/* Whether the lines above `header` cannot be a part of the table, be it of this one or of one with one column. */
static bool title_is_certain(const head *self, size_t header)
{
    size_t width = width_of(self, header), plain = 0, padded = 0, others = 0;
    for (size_t line = 0; line < header; line++) {
        if (hr_csv_is_comment(self->records, self->lines[line]) && width_of(self, line) != width)
            continue;
        if (filled_of(self, line) > 1 && width_of(self, line) >= width)
            return false;
        *(width_of(self, line) == 1 ? &plain : filled_of(self, line) == 1 ? &padded : &others) += 1;
    }
    if (width == 1 || others > 1)
        return false;
    size_t names = weigh(self, header).names;
    bool is_set_apart = follows_blank_line(self, header);
    /* Otherwise the header would have one name, and the first row different words over several columns of values. */
    bool is_lone_cell = header == 1 && padded && names > 1 && filled_of(self, 1) == width && !repeats_a_field(self, 1);
    if (padded || others)
        return names && (is_set_apart || is_lone_cell);
    /* In a file of one column, a writer quotes only the delimiter that it was given. */
    bool writer_knew_delimiter =
        self->known->dialect.delimiter || self->known->is_tsv ||
        (self->records->dialect.delimiter == ',' && !hr_csv_is_spaced(self->records, self->lines[header]));
    return !plain || names + is_set_apart + writer_knew_delimiter >= 2;
}

static uint64_t lines_above(const head *self, size_t line)
{
    hr_span above = {self->records->text.data, (size_t)(text_of(self, line).data - self->records->text.data)};
    return self->known->lines_above + hr_count_byte(above, self->records->dialect.line_end);
}

static const char *show(const head *self, size_t line)
{
    char text[80];
    hr_utf8_one_line(text, sizeof text, (const char *)text_of(self, line).data, text_of(self, line).size);
    return hr_format(self->arena, "line %" PRIu64 " (%s)", lines_above(self, line) + 1, text);
}

/* Whether the text alone shows that this line, if it heads the table, is no row. */
static bool has_names(const head *self, size_t line)
{
    return self->known->has_header || weigh(self, line).names ||
           hr_csv_reads_as_names(self->records, self->lines + line, self->count - line);
}

/* The options under which this line is the header. */
static const char *advise_header(const head *self, size_t line)
{
    return hr_format(self->arena, "--skip-lines %" PRIu64 "%s", lines_above(self, line),
                     has_names(self, line) ? "" : " --header yes");
}

/* The options under which the first line is the header. */
static const char *advise_first_line(const head *self)
{
    uint64_t above = lines_above(self, 0);
    bool is_one_column = width_of(self, 0) == 1 && greatest_width(self) > 1;
    if (!is_one_column && !is_too_narrow(self, 0))
        return hr_format(self->arena, "if it is the header, add %s", advise_header(self, 0));
    const char *advice =
        is_one_column
            ? hr_format(self->arena, "if it is the header of one column, add --skip-lines %" PRIu64 " --delimiter %s",
                        above, "none")
            : hr_format(self->arena,
                        "if it is a header that lacks its last names, add --skip-lines %" PRIu64 " --fill-short-rows",
                        above);
    bool is_quoted = text_of(self, 0).data[0] == self->records->dialect.quote;
    if (usual_width(self, 1) != width_of(self, 0) + 1 || (is_one_column && !is_quoted))
        return advice;
    return hr_format(self->arena,
                     "%s; if it has no name for the first column, as R writes it, add --skip-lines %" PRIu64
                     " --row-names",
                     advice, above);
}

/* A line of names between the first line and its rival, which may then be the header of a second table. */
static const char *advise_line_between(const head *self, size_t rival)
{
    for (size_t line = 1; line + 1 < rival; line++)
        if (filled_of(self, line) > filled_of(self, 0) && !weigh(self, line).values)
            return hr_format(self->arena, "; if the header is %s, add %s", show(self, line), advise_header(self, line));
    return "";
}

static hr_status refuse_two_headers(const head *self, size_t rival, hr_error *err)
{
    return hr_fail(err, HR_ERR_DATA, "%s may be a title above the header in %s; if so, add %s; %s%s", show(self, 0),
                   show(self, rival), advise_header(self, rival), advise_first_line(self),
                   advise_line_between(self, rival));
}

static hr_status refuse_hidden_rows(const head *self, size_t line, hr_error *err)
{
    return hr_fail(err, HR_ERR_DATA, "%s: %s", show(self, line), hr_csv_hidden_rows_advice(self->arena));
}

static hr_status refuse_narrow_header(const head *self, hr_error *err)
{
    /* Two rows that a stray quote has joined are wider than their header too. */
    for (size_t line = 1; line < self->count && !self->known->trusts_quotes; line++)
        if (hr_csv_hides_rows(self->records, self->lines[line], width_of(self, line - 1)))
            return refuse_hidden_rows(self, line, err);
    size_t top = 1;
    while (top + 1 < self->count && (is_too_narrow(self, top) || width_of(self, top) <= width_of(self, 0)))
        top++;
    return hr_fail(err, HR_ERR_DATA,
                   "%s has fewer fields than the rows under it; %s; if it is a title over rows that start with %s, add "
                   "--skip-lines %" PRIu64 " --header no",
                   show(self, 0), advise_first_line(self), show(self, top), lines_above(self, top));
}

static const char *doubt_header(const head *self, size_t line)
{
    return hr_format(self->arena,
                     "%s may be a row; if so, add --header no%s; if it is the header, add --header yes; a title is "
                     "left out with --skip-lines",
                     show(self, line),
                     line ? hr_format(self->arena, " --skip-lines %" PRIu64, lines_above(self, line)) : "");
}

/* Sets *header to its line. */
static hr_status find_header(const head *self, size_t *header, hr_error *err)
{
    *header = self->known->has_start ? 0 : find_rival_header(self);
    if (*header)
        return title_is_certain(self, *header) ? HR_OK : refuse_two_headers(self, *header, err);
    /* A short first row is not to be advised away as a title. */
    bool may_be_row = !self->known->has_header && first_line_may_be_row(self);
    bool is_explained = self->known->has_row_names ||
                        (self->known->fills_short_rows && (width_of(self, 0) > 1 || self->known->has_start));
    if (!may_be_row && !is_explained && is_too_narrow(self, 0))
        return refuse_narrow_header(self, err);
    if (!may_be_row)
        return HR_OK;
    return hr_fail(err, HR_ERR_DATA, "%s", doubt_header(self, 0));
}

hr_texts hr_csv_number_names(hr_arena *arena, const hr_texts *written)
{
    hr_texts names = {0};
    for (size_t i = 0; i < written->count; i++) {
        const char *name = written->items[i], *stem = *name ? name : hr_format(arena, "column%zu", i + 1);
        size_t number = 1;
        for (size_t before = 0; *name && before < i; before++)
            number += hr_text_equal(written->items[before], name);
        if (!*name || number > 1) {
            do
                name = number > 1 ? hr_format(arena, "%s_%zu", stem, number) : stem;
            while (number++, hr_texts_contain(written, name) || hr_texts_contain(&names, name));
        }
        *HR_PUSH(arena, &names) = name;
    }
    return names;
}

static hr_status read_names(const head *self, size_t record, hr_csv_layout *layout, hr_error *err)
{
    hr_texts written = {0};
    if (self->known->has_row_names)
        *HR_PUSH(self->arena, &written) = "";
    for (size_t field = 0; written.count < layout->width; field++) {
        hr_span name = hr_span_of("");
        bool is_marked = field < hr_csv_width(self->records, record) &&
                         hr_csv_field(self->records, record, field, &name) == HR_CSV_QUOTED &&
                         layout->quotes_mark_text && hr_csv_quotes_are_needless(&layout->dialect, name);
        name = is_marked ? name : hr_trimmed(name);
        if (!hr_utf8_valid(name.data, name.size))
            return hr_fail(err, HR_ERR_DATA, "its header is not UTF-8; name its character set with --encoding");
        *HR_PUSH(self->arena, &written) = hr_arena_copy(self->arena, name.data, name.size);
        layout->named_width = name.size || !field ? written.count : layout->named_width;
    }
    layout->names = hr_csv_number_names(self->arena, &written);
    return HR_OK;
}

static hr_status lay_out_under_header(const head *self, hr_csv_layout *layout, hr_error *err)
{
    hr_csv_records *records = self->records;
    size_t line = 0;
    HR_TRY(find_header(self, &line, err));
    size_t record = self->lines[line];
    hr_csv_quote_use use = hr_csv_find_quote_use(records, record, self->lines[self->count - 1] + 1);
    hr_span header = text_of(self, line);
    layout->header = (hr_span){hr_arena_copy(self->arena, header.data, header.size), header.size};
    layout->title_lines = line;
    if (!has_names(self, line))
        layout->header_doubt = doubt_header(self, line);
    layout->start = record + 1 < records->count ? (size_t)(hr_csv_record(records, record + 1).data - records->text.data)
                                                : records->text.size;
    layout->width = width_of(self, line) + self->known->has_row_names;
    layout->padded_width = agreed_width(self, line + 1);
    if (self->known->fills_short_rows && is_too_narrow(self, line))
        layout->width = HR_MAX(layout->width, usual_width(self, line + 1));
    layout->trusts_quotes |= use.escapes;
    layout->quotes_mark_text = use.marks_text;
    layout->is_spaced =
        line + 1 < self->count && hr_csv_is_spaced(records, record) && hr_csv_is_spaced(records, self->lines[line + 1]);
    for (size_t above = 0; above <= line; above++) {
        hr_span text = text_of(self, above);
        if (!layout->trusts_quotes && hr_csv_hides_rows(records, self->lines[above], layout->width))
            return refuse_hidden_rows(self, above, err);
        if (memchr(text.data, layout->dialect.line_end, text.size) &&
            !hr_csv_is_well_quoted(records, self->lines[above]))
            return hr_fail(err, HR_ERR_DATA,
                           "%s leaves a quote open; if its quotes are plain text, add --ignore-quotes",
                           show(self, above));
    }
    return layout->width > HR_MAX_COLUMNS ? HR_OK : read_names(self, record, layout, err);
}

static void lay_out_without_header(const head *self, hr_csv_layout *layout)
{
    size_t first = self->count ? width_of(self, 0) : hr_csv_width(self->records, 0);
    size_t later = self->known->fills_short_rows ? greatest_width(self) : usual_width(self, 0);
    layout->named_width = layout->width = HR_MAX(first, later);
    layout->padded_width = agreed_width(self, 0);
    layout->lacks_header = true;
    hr_csv_quote_use use = hr_csv_find_quote_use(self->records, 0, self->count ? self->lines[self->count - 1] + 1 : 0);
    layout->trusts_quotes |= use.escapes;
    layout->quotes_mark_text = use.marks_text;
    for (size_t field = 0; layout->width <= HR_MAX_COLUMNS && field < layout->width; field++)
        hr_texts_add(self->arena, &layout->names, "column%zu", field + 1);
}

hr_status hr_csv_decide(hr_arena *arena, hr_span text, const hr_csv_known *known, hr_csv_layout *layout, hr_error *err)
{
    *layout = (hr_csv_layout){known->dialect, .trusts_quotes = known->trusts_quotes};
    if (!layout->dialect.delimiter)
        HR_TRY(hr_csv_find_delimiter(text, known, &layout->dialect.delimiter, err));
    if (layout->dialect.delimiter == HR_NO_DELIMITER)
        layout->dialect.delimiter = layout->dialect.line_end;
    HR_AUTO(hr_csv_records) records = {layout->dialect};
    hr_csv_split(&records, text);
    head self = {arena, known, &records};
    for (size_t record = 0; record < records.count && self.count < HR_COUNT(self.lines); record++) {
        bool is_blank_header =
            known->has_start && !known->lacks_header && !self.count && hr_csv_width(&records, record) > 1;
        if (is_blank_header || hr_csv_filled(&records, record))
            self.lines[self.count++] = record;
    }
    if ((known->lacks_header && records.count) || first_line_is_row(&self)) {
        lay_out_without_header(&self, layout);
        return HR_OK;
    }
    if (!self.count) {
        layout->start = records.text.size;
        return HR_OK;
    }
    if (memchr(text_of(&self, 0).data, 0, text_of(&self, 0).size))
        return hr_fail(err, HR_ERR_DATA,
                       "its header has NUL bytes; if it is text, name its character set, as with --encoding UTF-16LE");
    hr_csv_known shown = *known;
    if (lacks_first_name(&self))
        shown.has_start = shown.has_header = shown.has_row_names = true;
    self.known = &shown;
    return lay_out_under_header(&self, layout, err);
}

/* An old Macintosh ends its lines in a carriage return alone, and then the first line does. */
static uint8_t find_line_end(hr_span text, uint8_t quote)
{
    bool in_quotes = false;
    for (size_t at = 0; at < text.size; at++) {
        in_quotes ^= quote && text.data[at] == quote;
        if (!in_quotes && text.data[at] == '\n')
            return '\n';
        if (!in_quotes && text.data[at] == '\r' && at + 1 < text.size && !strchr("\r\n", text.data[at + 1]))
            return '\r';
    }
    return !memchr(text.data, '\n', text.size) && memchr(text.data, '\r', text.size) ? '\r' : '\n';
}

bool hr_csv_read_first_line(hr_span text, hr_csv_known *known)
{
    enum { SIZE = sizeof "sep=;" - 1 };
    hr_csv_dialect *dialect = &known->dialect;
    dialect->line_end = find_line_end(text, dialect->quote);
    if (text.size <= SIZE || memcmp(text.data, "sep=", SIZE - 1) != 0 ||
        (text.data[SIZE] != '\r' && text.data[SIZE] != '\n'))
        return false;
    uint8_t named = text.data[SIZE - 1];
    if (isalnum(named) || named >= 0x80 || strchr("\"\r\n", named))
        return false;
    dialect->delimiter = dialect->delimiter ? dialect->delimiter : named;
    return true;
}
