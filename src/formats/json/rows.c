#include "formats/json/rows.h"

#include <ctype.h>

#include "core/base/json_writer.h"
#include "core/base/utf8.h"
#include "core/text/value_format.h"

static void advance(hr_span *input, size_t size)
{
    *input = (hr_span){input->data + size, input->size - size};
}

/* The size of the object that text starts with, or 0 if it does not end there. Its validity is the parser's to judge.
 */
static size_t measure_object(hr_span text)
{
    size_t depth = 0;
    bool in_string = false;
    for (size_t at = 0; at < text.size; at++) {
        uint8_t byte = text.data[at];
        if (byte == '"')
            in_string = !in_string;
        else if (in_string)
            at += byte == '\\';
        else if (byte == '{')
            depth++;
        else if (byte == '}' && !--depth)
            return at + 1;
    }
    return 0;
}

/* Takes the bracket or the comma, if it may stand here. */
static bool take_punctuation(hr_json_framing *framing, uint8_t byte)
{
    hr_json_framing was = *framing;
    if (byte == '[' && was == HR_JSON_BEFORE_ARRAY)
        *framing = HR_JSON_AT_ARRAY_START;
    else if (byte == ',' && was == HR_JSON_AFTER_ITEM)
        *framing = HR_JSON_AFTER_COMMA;
    else if (byte == ']' && (was == HR_JSON_AT_ARRAY_START || was == HR_JSON_AFTER_ITEM))
        *framing = HR_JSON_AFTER_ARRAY;
    return *framing != was;
}

bool hr_json_next_row(hr_json_framing *framing, hr_span *input, hr_span *row)
{
    *row = (hr_span){0};
    while (input->size &&
           ((input->data[0] && strchr(" \t\r\n", input->data[0])) || take_punctuation(framing, input->data[0])))
        advance(input, 1);
    if (!input->size)
        return true;
    size_t size;
    if (*framing == HR_JSON_LINES) {
        const uint8_t *end = memchr(input->data, '\n', input->size);
        size = end ? (size_t)(end - input->data) : 0;
    } else if (input->data[0] == '{' && (*framing == HR_JSON_SEQUENCE || *framing == HR_JSON_AT_ARRAY_START ||
                                         *framing == HR_JSON_AFTER_COMMA)) {
        size = measure_object(*input);
        *framing = size && *framing != HR_JSON_SEQUENCE ? HR_JSON_AFTER_ITEM : *framing;
    } else {
        return false;
    }
    *row = size ? (hr_span){input->data, size} : *row;
    advance(input, size);
    return true;
}

const char *hr_json_likely_cause(hr_span row)
{
    if (!hr_utf8_valid(row.data, row.size))
        return ": it is not UTF-8; name the file's character set with --encoding";
    bool in_string = false;
    uint8_t previous = 0;
    for (size_t at = 0; at < row.size; at++) {
        uint8_t byte = row.data[at];
        hr_span start = {row.data + at, HR_MIN(row.size - at, strlen("NaN"))};
        in_string ^= byte == '"';
        at += in_string && byte == '\\';
        if (!in_string && (hr_span_is(start, "NaN") || hr_span_is(start, "Inf")))
            return ": JSON has no bare NaN or Infinity; put them in quotes, or write null";
        if (!in_string && byte == '\'')
            return ": JSON's strings are in double quotes";
        if (in_string || isspace(byte))
            continue;
        if (byte == '/' || byte == '#' || byte == '`')
            return ": JSON has no comments or code fences; remove them";
        if (previous == ',' && (byte == '}' || byte == ']'))
            return ": JSON has no comma after a last item";
        previous = byte;
    }
    if (previous == ',')
        return ": JSON Lines have no comma at their ends";
    return "";
}

/* A document's line breaks are never inside its strings. */
static void flatten(uint8_t *document, size_t size)
{
    for (size_t i = 0; i < size; i++)
        document[i] = document[i] == '\n' || document[i] == '\r' ? ' ' : document[i];
}

hr_misfit hr_json_encode(const hr_texts *names, const hr_type *const *types, const hr_batch *batch, const char *before,
                         const char *after, hr_buffer *out)
{
    /* For each column, what stands before its value. */
    HR_AUTO(hr_column) keys = {0};
    hr_column_reset(&keys, &(hr_type){.kind = HR_TEXT});
    for (size_t i = 0; i < batch->column_count; i++) {
        hr_buffer_puts(&keys.values, i ? "," : "");
        hr_json_quote(&keys.values, hr_span_of(names->items[i]));
        hr_buffer_put(&keys.values, ':');
        hr_column_end_row(&keys, keys.values.size);
    }
    for (size_t row = 0; row < batch->rows; row++) {
        hr_buffer_puts(out, before);
        hr_buffer_put(out, '{');
        for (size_t i = 0; i < batch->column_count; i++) {
            hr_span key = hr_column_bytes(&keys, i);
            hr_copy_value(hr_buffer_extend(out, key.size), key.data, key.size);
            size_t start = out->size;
            HR_TRY_FIT(hr_value_format_json(out, types[i], &batch->columns[i], row));
            if (types[i]->kind >= HR_JSON)
                flatten(out->data + start, out->size - start);
        }
        hr_buffer_put(out, '}');
        hr_buffer_puts(out, after);
    }
    return HR_FITS;
}
