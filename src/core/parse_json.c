/* JSON documents into values: the way back from hr_value_format_json. */
#include <stdlib.h>

#include "core/digits.h"
#include "core/float_text.h"
#include "core/json_writer.h"
#include "core/value_parse.h"

static hr_misfit from_token(hr_parser *parser, const hr_type *type, const hr_token *token, hr_column *out);

static hr_span text_of(const hr_token *token)
{
    return (hr_span){token->text, token->size};
}

static const hr_token *next_sibling(const hr_token *token)
{
    return token + token->extent;
}

const hr_token *hr_parser_read_json(hr_parser *parser, hr_span text)
{
    if (!parser->json)
        parser->json = hr_json_reader_new();
    return hr_json_read(parser->json, text.data, text.size);
}

void hr_token_write(hr_buffer *out, const hr_token *token)
{
    bool is_object = token->kind == HR_TOKEN_OBJECT;
    if (token->kind == HR_TOKEN_STRING) {
        hr_json_quote(out, text_of(token));
    } else if (is_object || token->kind == HR_TOKEN_ARRAY) {
        hr_buffer_put(out, is_object ? '{' : '[');
        size_t position = 0;
        for (const hr_token *part = token + 1; part < next_sibling(token); part = next_sibling(part), position++) {
            if (position)
                hr_buffer_put(out, is_object && position % 2 ? ':' : ',');
            hr_token_write(out, part);
        }
        hr_buffer_put(out, is_object ? '}' : ']');
    } else {
        hr_buffer_append(out, token->text, token->size);
    }
}

hr_misfit hr_append_hex(hr_span text, hr_column *out)
{
    if (text.size % 2)
        return HR_MISFIT_MALFORMED;
    for (size_t at = 0; at < text.size; at += 2) {
        int high = hr_hex_digit(text.data[at]), low = hr_hex_digit(text.data[at + 1]);
        if (high < 0 || low < 0)
            return HR_MISFIT_MALFORMED;
        hr_buffer_put(&out->values, (uint8_t)(high << 4 | low));
    }
    hr_column_end_row(out, out->values.size);
    return HR_FITS;
}

static hr_misfit binary_from_hex(const hr_type *type, hr_span text, hr_column *out)
{
    if (text.size < 2 || text.size % 2 || memcmp(text.data, "\\x", 2) != 0)
        return HR_MISFIT_MALFORMED;
    if (type->length && text.size / 2 - 1 != type->length)
        return HR_MISFIT_LENGTH;
    return hr_append_hex((hr_span){text.data + 2, text.size - 2}, out);
}

static hr_misfit map_key(hr_parser *parser, const hr_type *type, const hr_token *key, hr_column *out)
{
    if (!hr_type_is_nested(type))
        return from_token(parser, type, key, out);
    /* Such a key is a document inside a string, and our reader is busy with the outer one. */
    HR_AUTO(hr_parser) inner = {.rounding = parser->rounding, .zone = parser->zone};
    return hr_parse_json(&inner, type, text_of(key), out);
}

static hr_misfit sequence_from(hr_parser *parser, const hr_type *type, const hr_token *token, hr_column *out)
{
    if (token->kind != (type->kind == HR_MAP ? HR_TOKEN_OBJECT : HR_TOKEN_ARRAY))
        return HR_MISFIT_SHAPE;
    const hr_type *element = hr_type_child(type, 0);
    hr_column *elements = out->children;
    for (const hr_token *item = token + 1; item < next_sibling(token); item = next_sibling(item)) {
        if (type->kind == HR_MAP) {
            HR_TRY_FIT(map_key(parser, hr_type_child(element, 0), item++, &elements->children[0]));
            HR_TRY_FIT(from_token(parser, hr_type_child(element, 1), item, &elements->children[1]));
            elements->length++;
        } else {
            HR_TRY_FIT(from_token(parser, element, item, elements));
        }
    }
    hr_column_end_row(out, elements->length);
    return HR_FITS;
}

static const hr_token *find_member(const hr_token *object, const char *name)
{
    for (const hr_token *key = object + 1; name && key < next_sibling(object); key = next_sibling(key + 1))
        if (hr_span_is(text_of(key), name))
            return key + 1;
    return NULL;
}

static hr_misfit struct_from(hr_parser *parser, const hr_type *type, const hr_token *token, hr_column *out)
{
    if (token->kind < HR_TOKEN_ARRAY || token->count != type->members.count)
        return HR_MISFIT_SHAPE;
    const hr_token *item = token + 1;
    for (size_t i = 0; i < type->members.count; i++, item = next_sibling(item)) {
        if (token->kind == HR_TOKEN_OBJECT)
            item = find_member(token, type->members.items[i].name);
        if (!item)
            return HR_MISFIT_SHAPE;
        HR_TRY_FIT(from_token(parser, hr_type_child(type, i), item, &out->children[i]));
    }
    out->length++;
    return HR_FITS;
}

/* The order in which a union's members are offered a token; 0 for a member that would misread it. A string that spells
 * a date or a UUID stays a string wherever the union has room for one. */
static int member_rank(const hr_type *member, const hr_token *token)
{
    switch (token->kind) {
    case HR_TOKEN_BOOL:
        return member->kind == HR_BOOL;
    case HR_TOKEN_NUMBER:
        return member->kind == HR_INTEGER ? 1 : member->kind != HR_BOOL && hr_type_is_numeric(member) ? 2 : 0;
    case HR_TOKEN_STRING:
        return member->kind == HR_TEXT ? 1 : member->kind > HR_INTEGER ? 2 : 0;
    default:
        return hr_type_is_nested(member) ? 1 : member->kind == HR_JSON ? 2 : 0;
    }
}

static hr_misfit union_from(hr_parser *parser, const hr_type *type, const hr_token *token, hr_column *out)
{
    size_t length = out->length;
    for (int rank = 1; rank <= 2; rank++)
        for (size_t i = 0; i < type->members.count; i++) {
            const hr_type *member = hr_type_child(type, i);
            if (member_rank(member, token) != rank)
                continue;
            hr_rounding before = parser->rounding;
            parser->rounding.allowed = parser->rounding.allowed_in_seconds = false;
            hr_column_begin_member(out, i);
            hr_misfit misfit = from_token(parser, member, token, &out->children[i]);
            parser->rounding = before;
            if (misfit == HR_FITS)
                return HR_FITS;
            hr_column_truncate(out, type, length);
        }
    return HR_MISFIT_MALFORMED;
}

static int compare_keys(const void *a, const void *b)
{
    return hr_span_compare(*(const hr_span *)a, *(const hr_span *)b);
}

static bool repeats_a_key(hr_buffer *scratch, const hr_token *object)
{
    scratch->size = 0;
    hr_span *keys = hr_buffer_extend(scratch, object->count * sizeof *keys);
    const hr_token *key = object + 1;
    for (size_t i = 0; i < object->count; i++, key = next_sibling(key + 1))
        keys[i] = text_of(key);
    qsort(keys, object->count, sizeof *keys, compare_keys);
    for (size_t i = 1; i < object->count; i++)
        if (compare_keys(&keys[i - 1], &keys[i]) == 0)
            return true;
    return false;
}

static bool fits_64_bits(hr_span number)
{
    hr_digits digits;
    double value;
    if (!hr_digits_read(number, &digits))
        return false;
    if (!digits.fraction.size && !digits.exponent && digits.whole.size <= 20) {
        hr_int128 integer = 0;
        for (int place = digits.high; place >= 0; place--)
            integer = integer * 10 + hr_digits_at(&digits, place);
        return digits.negative ? -integer >= INT64_MIN : integer <= UINT64_MAX;
    }
    return hr_float_read((const char *)number.data, number.size, false, &value) && hr_float_prints_as(value, number);
}

static bool survives_as_paths(const hr_token *token)
{
    if (token->kind == HR_TOKEN_NUMBER)
        return fits_64_bits(text_of(token));
    for (const hr_token *key = token + 1; token->kind == HR_TOKEN_OBJECT && key < next_sibling(token);
         key = next_sibling(key + 1)) {
        const hr_token *value = key + 1;
        if (!key->size || memchr(key->text, '.', key->size) || value->kind == HR_TOKEN_NULL ||
            (value->kind == HR_TOKEN_OBJECT && !value->count))
            return false;
    }
    return true;
}

static hr_misfit tokens_fit(hr_parser *parser, hr_json_storage storage, const hr_token *root)
{
    if (storage == HR_JSON_AS_PATHS && root->kind != HR_TOKEN_OBJECT)
        return HR_MISFIT_SHAPE;
    for (const hr_token *token = root; storage != HR_JSON_AS_TEXT && token < next_sibling(root); token++) {
        if (token->kind == HR_TOKEN_OBJECT && token->count > 1 && repeats_a_key(&parser->scratch, token))
            return HR_MISFIT_REPEATED_KEY;
        if (storage == HR_JSON_AS_TREE && token->kind == HR_TOKEN_STRING && memchr(token->text, 0, token->size))
            return HR_MISFIT_NUL_BYTE;
        if (storage == HR_JSON_AS_PATHS && !survives_as_paths(token))
            return HR_MISFIT_JSON_PATHS;
    }
    return HR_FITS;
}

hr_misfit hr_json_fits(hr_parser *parser, hr_json_storage storage, hr_span text)
{
    const hr_token *root = hr_parser_read_json(parser, text);
    return root ? tokens_fit(parser, storage, root) : HR_MISFIT_MALFORMED;
}

static hr_misfit from_token(hr_parser *parser, const hr_type *type, const hr_token *token, hr_column *out)
{
    if (token->kind == HR_TOKEN_NULL) {
        if (!type->nullable)
            return HR_MISFIT_NULL;
        hr_column_append_null(out, type);
        return HR_FITS;
    }
    switch (type->kind) {
    case HR_LIST:
    case HR_MAP:
        return sequence_from(parser, type, token, out);
    case HR_STRUCT:
        return struct_from(parser, type, token, out);
    case HR_UNION:
        return union_from(parser, type, token, out);
    case HR_JSON:
        HR_TRY_FIT(tokens_fit(parser, type->json_storage, token));
        hr_token_write(&out->values, token);
        hr_column_end_row(out, out->values.size);
        return HR_FITS;
    case HR_BINARY:
        return token->kind == HR_TOKEN_STRING ? binary_from_hex(type, text_of(token), out) : HR_MISFIT_SHAPE;
    case HR_FLOAT:
        return token->kind >= HR_TOKEN_ARRAY ? HR_MISFIT_SHAPE : hr_parse_json_float(parser, type, text_of(token), out);
    default:
        return token->kind >= HR_TOKEN_ARRAY ? HR_MISFIT_SHAPE : hr_value_parse(parser, type, text_of(token), out);
    }
}

hr_misfit hr_parse_json(hr_parser *parser, const hr_type *type, hr_span text, hr_column *out)
{
    const hr_token *root = hr_parser_read_json(parser, text);
    return root ? from_token(parser, type, root, out) : HR_MISFIT_MALFORMED;
}
