#include "formats/json_scan.h"

#include "core/json_writer.h"
#include "core/utf8.h"
#include "core/value_parse.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { DEEPEST = 999 }; /* as for hr_json_read */

#define ALWAYS_INLINE static inline __attribute__((always_inline))

static bool fail(hr_json_walk *walk)
{
    walk->is_broken = true;
    walk->at = walk->end;
    return false;
}

static uint8_t skip_spaces(hr_json_walk *walk)
{
    for (; walk->at < walk->end; walk->at++, walk->oddities++)
        if (*walk->at != ' ' && *walk->at != '\t' && *walk->at != '\r' && *walk->at != '\n')
            return *walk->at;
    return 0;
}

/* The next byte that is no space; 0 at the end. */
ALWAYS_INLINE uint8_t peek(hr_json_walk *walk)
{
    return __builtin_expect(walk->at < walk->end && *walk->at > ' ', 1) ? *walk->at : skip_spaces(walk);
}

/* The first quote, backslash, control character or byte past ASCII. */
ALWAYS_INLINE const uint8_t *find_special(const uint8_t *at, const uint8_t *end)
{
#ifdef __SSE2__
    for (; end - at >= 16; at += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)at);
        __m128i marks =
            _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')), _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')));
        int found = _mm_movemask_epi8(_mm_or_si128(marks, _mm_cmplt_epi8(bytes, _mm_set1_epi8(' '))));
        if (found)
            return at + __builtin_ctz((unsigned)found);
    }
#endif
    while (at < end && *at != '"' && *at != '\\' && *at >= ' ' && *at < 0x80)
        at++;
    return at;
}

/* 0 where it is not valid. */
static size_t measure_special(hr_json_walk *walk, const uint8_t *at)
{
    size_t left = (size_t)(walk->end - at);
    if (left < 2 || *at < ' ')
        return 0;
    if (*at != '\\')
        return hr_utf8_character(at, left);
    walk->oddities++;
    if (at[1] != 'u')
        return at[1] && strchr("\"\\/bfnrt", at[1]) ? 2 : 0;
    for (size_t i = 2; i < 6; i++)
        if (i == left || hr_hex_digit(at[i]) < 0)
            return 0;
    return 6;
}

ALWAYS_INLINE bool skip_string(hr_json_walk *walk)
{
    const uint8_t *at = find_special(walk->at + 1, walk->end);
    while (__builtin_expect(at == walk->end || *at != '"', 0)) {
        size_t size = measure_special(walk, at);
        if (!size)
            return fail(walk);
        at = find_special(at + size, walk->end);
    }
    walk->at = at + 1;
    return true;
}

ALWAYS_INLINE bool skip_digits(const uint8_t **at, const uint8_t *end)
{
    const uint8_t *start = *at;
    while (*at < end && (uint8_t)(**at - '0') < 10)
        ++*at;
    return *at > start;
}

static bool skip_number(hr_json_walk *walk)
{
    const uint8_t *end = walk->end, *whole = walk->at + (*walk->at == '-'), *at = whole;
    if (!skip_digits(&at, end) || (*whole == '0' && at > whole + 1))
        return fail(walk);
    if (at < end && *at == '.') {
        at++;
        if (!skip_digits(&at, end))
            return fail(walk);
    }
    if (at < end && (*at | 0x20) == 'e') {
        at += 1 + (at + 1 < end && (at[1] == '+' || at[1] == '-'));
        if (!skip_digits(&at, end))
            return fail(walk);
    }
    walk->at = at;
    return true;
}

ALWAYS_INLINE bool skip_word(hr_json_walk *walk, const char *word)
{
    size_t size = strlen(word);
    if ((size_t)(walk->end - walk->at) < size || memcmp(walk->at, word, size) != 0)
        return fail(walk);
    walk->at += size;
    return true;
}

bool hr_json_enter(hr_json_walk *walk, char bracket)
{
    if (peek(walk) != (uint8_t)bracket)
        return false;
    walk->at++;
    return walk->has_entered = true;
}

ALWAYS_INLINE bool goes_on(hr_json_walk *walk, uint8_t closing)
{
    uint8_t next = peek(walk);
    bool is_first = walk->has_entered;
    walk->has_entered = false;
    if (next == closing || (next == ',' && !is_first)) {
        walk->at++;
        return next == ',';
    }
    return is_first || fail(walk);
}

ALWAYS_INLINE bool next_key(hr_json_walk *walk, hr_json_value *key)
{
    if (!goes_on(walk, '}'))
        return false;
    if (peek(walk) != '"')
        return fail(walk);
    const uint8_t *start = walk->at;
    size_t oddities = walk->oddities;
    skip_string(walk);
    *key = (hr_json_value){{start, (size_t)(walk->at - start)}, HR_TOKEN_STRING, walk->oddities == oddities};
    if (peek(walk) != ':')
        return fail(walk);
    walk->at++;
    return true;
}

bool hr_json_next_key(hr_json_walk *walk, hr_json_value *key)
{
    return next_key(walk, key);
}

bool hr_json_next_item(hr_json_walk *walk)
{
    return goes_on(walk, ']');
}

static void skip_nested(hr_json_walk *walk, int depth);

ALWAYS_INLINE hr_token_kind skip_value(hr_json_walk *walk, uint8_t first, int depth)
{
    if (first == '"') {
        skip_string(walk);
        return HR_TOKEN_STRING;
    }
    if (first == '-' || (uint8_t)(first - '0') < 10) {
        skip_number(walk);
        return HR_TOKEN_NUMBER;
    }
    if (first == '{' || first == '[') {
        skip_nested(walk, depth + 1);
        return first == '{' ? HR_TOKEN_OBJECT : HR_TOKEN_ARRAY;
    }
    if (first == 'n') {
        skip_word(walk, "null");
        return HR_TOKEN_NULL;
    }
    (void)(first == 't' ? skip_word(walk, "true") : skip_word(walk, "false"));
    return HR_TOKEN_BOOL;
}

static void skip_nested(hr_json_walk *walk, int depth)
{
    hr_json_value key;
    bool is_object = *walk->at++ == '{';
    walk->has_entered = depth <= DEEPEST || fail(walk);
    while (is_object ? next_key(walk, &key) : goes_on(walk, ']'))
        skip_value(walk, peek(walk), depth);
}

hr_json_value hr_json_take(hr_json_walk *walk)
{
    uint8_t first = peek(walk);
    const uint8_t *start = walk->at;
    size_t oddities = walk->oddities;
    hr_token_kind kind = skip_value(walk, first, 0);
    return walk->is_broken ? (hr_json_value){0}
                           : (hr_json_value){{start, (size_t)(walk->at - start)}, kind, walk->oddities == oddities};
}

bool hr_json_finish(hr_json_walk *walk)
{
    peek(walk);
    return !walk->is_broken && walk->at == walk->end;
}

hr_json_value hr_json_document(hr_span text)
{
    hr_json_walk walk = hr_json_walk_of(text);
    hr_json_value value = hr_json_take(&walk);
    return hr_json_finish(&walk) ? value : (hr_json_value){0};
}

hr_json_parts hr_json_members(hr_arena *arena, hr_json_value object)
{
    hr_json_parts members = {0};
    hr_json_walk walk = hr_json_walk_of(object.text);
    hr_json_value key;
    for (bool is_object = hr_json_enter(&walk, '{'); is_object && hr_json_next_key(&walk, &key);) {
        hr_json_part member = {hr_json_string(arena, key), key, hr_json_take(&walk)};
        *HR_PUSH(arena, &members) = member;
    }
    return members;
}

hr_json_parts hr_json_items(hr_arena *arena, hr_json_value array)
{
    hr_json_parts items = {0};
    hr_json_walk walk = hr_json_walk_of(array.text);
    for (bool is_array = hr_json_enter(&walk, '['); is_array && hr_json_next_item(&walk);)
        HR_PUSH(arena, &items)->value = hr_json_take(&walk);
    return items;
}

hr_json_value hr_json_member(hr_json_value object, const char *name)
{
    hr_json_walk walk = hr_json_walk_of(object.text);
    hr_json_value key;
    for (bool is_object = hr_json_enter(&walk, '{'); is_object && hr_json_next_key(&walk, &key);) {
        hr_json_value value = hr_json_take(&walk);
        if (hr_json_is(key, name))
            return value;
    }
    return (hr_json_value){0};
}

const char *hr_json_string(hr_arena *arena, hr_json_value string)
{
    if (string.kind != HR_TOKEN_STRING)
        return NULL;
    HR_AUTO(hr_parser) parser = {0};
    const hr_token *token = string.is_plain ? NULL : hr_parser_read_json(&parser, string.text);
    hr_span text =
        token && !memchr(token->text, 0, token->size) ? (hr_span){token->text, token->size} : hr_json_inside(string);
    return hr_arena_copy(arena, text.data, text.size);
}

bool hr_json_is_escaped(hr_json_value string, const char *text)
{
    HR_AUTO(hr_arena) arena = {0};
    return hr_text_equal(hr_json_string(&arena, string), text);
}

void hr_json_copy(hr_buffer *out, const char *key, hr_json_value value)
{
    hr_span text = value.text.data ? value.text : hr_span_of("null");
    hr_json_key(out, key);
    hr_buffer_append(out, text.data, text.size);
}
