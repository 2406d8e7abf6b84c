#include "formats/csv/names.h"

#include <ctype.h>

#include "core/base/bounds.h"

/* What a field can have. A name differs from its column's values in one of these. */
enum {
    HAS_DIGIT = 1 << 0,
    HAS_UNDERSCORE = 1 << 1,
    HAS_UPPER_CASE = 1 << 2,
    HAS_LOWER_CASE = 1 << 3,
    HAS_SPACE = 1 << 4,
    ALL_TRAITS = (1 << 5) - 1,
};

/* Among fewer values, one may be the odd one by chance. */
enum { ENOUGH_VALUES = 8 };

/* Words that often name a column and are seldom a value. */
static bool is_column_word(hr_span word)
{
    static const char words[] =
        " account address amount author brand category city code col color colour column comment company country "
        "county currency customer date day department desc description domain email field filename firstname gender "
        "genre group id item key kind label lang language lastname level location message name nickname note number "
        "owner path phone price product quantity question region role sku source state status street subject surname "
        "tag target text time title total type url user username uuid val value vendor version word year zip "
        "adresse bezeichnung categoria ciudad codigo nom nombre nome ort pais pays stadt ville vorname ";
    char wanted[16] = " ";
    if (!word.size || word.size > sizeof wanted - 3)
        return false;
    for (size_t i = 0; i < word.size; i++)
        wanted[i + 1] = (char)tolower(word.data[i]);
    wanted[word.size + 1] = ' ';
    if (strstr(words, wanted))
        return true;
    bool is_plural = word.size > 2 && wanted[word.size] == 's';
    return is_plural && is_column_word((hr_span){word.data, word.size - 1});
}

/* Such a word is a part of it, as of home_city, homeCity or Home city. */
static bool has_column_word(hr_span text)
{
    for (size_t start = 0, end; start < text.size; start = HR_MAX(end, start + 1)) {
        for (end = start; end < text.size && (isalpha(text.data[end]) || text.data[end] >= 0x80); end++)
            if (end > start && isupper(text.data[end]) && islower(text.data[end - 1]))
                break;
        if (is_column_word((hr_span){text.data + start, end - start}))
            return true;
    }
    return false;
}

static unsigned traits_of(hr_span text)
{
    unsigned traits = 0;
    for (const uint8_t *byte = text.data; byte < text.data + text.size; byte++)
        traits |= (isdigit(*byte) ? HAS_DIGIT : 0) | (*byte == '_' ? HAS_UNDERSCORE : 0) |
                  (isupper(*byte) ? HAS_UPPER_CASE : 0) | (islower(*byte) ? HAS_LOWER_CASE : 0) |
                  (*byte == ' ' ? HAS_SPACE : 0);
    return traits;
}

/* The text lasts until the next call. */
static hr_span field_of(hr_csv_records *records, size_t record, size_t field)
{
    hr_span text = hr_span_of("");
    if (field < hr_csv_width(records, record))
        hr_csv_field(records, record, field, &text);
    return hr_trimmed(text);
}

typedef enum sign { NO_SIGN, HINT, PLAIN_NAME } sign;

static sign weigh_column(hr_csv_records *records, const size_t *lines, size_t count, size_t field)
{
    hr_span first = field_of(records, lines[0], field);
    unsigned own = traits_of(first), in_all = ALL_TRAITS, in_any = 0;
    bool has_word = has_column_word(first), is_letter = first.size == 1 && isalpha(*first.data);
    size_t values = 0, with_word = 0, shortest = SIZE_MAX, longest = 0;
    for (size_t line = 1; line < count; line++) {
        hr_span value = field_of(records, lines[line], field);
        if (!value.size || hr_span_compare(hr_csv_record(records, lines[line]), hr_csv_record(records, lines[0])) == 0)
            continue;
        values++;
        with_word += has_word && !(traits_of(value) & HAS_SPACE) && has_column_word(value);
        in_all &= traits_of(value);
        in_any |= traits_of(value);
        shortest = HR_MIN(shortest, value.size);
        longest = HR_MAX(longest, value.size);
    }
    /* A phrase with such a word may well be a value, as Kansas City is. */
    if (has_word && 2 * with_word <= values)
        return own & HAS_SPACE ? HINT : PLAIN_NAME;
    if (is_letter && shortest > 1)
        return HINT;
    bool is_odd =
        (in_all & ~own) || (own & ~in_any & ~(unsigned)HAS_SPACE) || (shortest == longest && first.size != longest);
    return values >= ENOUGH_VALUES && is_odd ? HINT : NO_SIGN;
}

/* a, b, c or x, y, z. */
static bool are_letters_in_order(hr_csv_records *records, size_t record)
{
    int first = 0;
    for (size_t field = 0; field < hr_csv_width(records, record); field++) {
        hr_span name = field_of(records, record, field);
        if (name.size > 1 || (name.size && field && tolower(*name.data) != first + (int)field))
            return false;
        if (name.size && !field)
            first = tolower(*name.data);
    }
    return first == 'a' || first == 'x';
}

bool hr_csv_reads_as_names(hr_csv_records *records, const size_t *lines, size_t count)
{
    size_t hints = 0;
    for (size_t field = 0; field < HR_MIN(hr_csv_width(records, lines[0]), HR_MAX_COLUMNS); field++) {
        if (!field_of(records, lines[0], field).size)
            continue;
        sign found = weigh_column(records, lines, count, field);
        if (found == PLAIN_NAME)
            return true;
        hints += found == HINT;
    }
    /* A row can be odd in one column. A header is odd in most. */
    return 2 * hints > hr_csv_filled(records, lines[0]) || are_letters_in_order(records, lines[0]);
}
