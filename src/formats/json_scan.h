/* Finds the values of a JSON text where they stand, and checks that they are valid. It converts none of them, so each
 * keeps its bytes. */
#pragma once

#include "core/json_reader.h"
#include "core/text.h"

/* One that is zeroed stands for a missing value, and counts as null. */
typedef struct hr_json_value {
    hr_span text; /* a string's has its quotes */
    hr_token_kind kind;
    bool is_plain; /* it has no escapes, and no spaces outside its strings */
} hr_json_value;

typedef struct hr_json_walk {
    const uint8_t *at, *end;
    bool is_broken;   /* every step then fails */
    bool has_entered; /* the last step took an opening bracket */
    size_t oddities;  /* the escapes and spaces so far */
} hr_json_walk;

static inline hr_json_walk hr_json_walk_of(hr_span text)
{
    return (hr_json_walk){text.data, text.size ? text.data + text.size : text.data};
}

/* Takes this opening bracket, if it comes next. */
bool hr_json_enter(hr_json_walk *walk, char bracket);

/* False after taking the closing bracket. Otherwise a value comes next, which the caller takes or enters. */
bool hr_json_next_key(hr_json_walk *walk, hr_json_value *key);
hr_json_value hr_json_take(hr_json_walk *walk);

/* Both in one step. */
bool hr_json_next_member(hr_json_walk *walk, hr_json_value *key, hr_json_value *value);

/* Whether all was valid, and nothing is left. */
bool hr_json_finish(hr_json_walk *walk);

/* A string's text between its quotes, escapes and all. */
static inline hr_span hr_json_inside(hr_json_value string)
{
    return (hr_span){string.text.data + 1, string.text.size - 2};
}

/* The rest is for small documents. A value of the wrong kind has no members, no items and no text. */

/* Missing unless the text is one valid document. */
hr_json_value hr_json_document(hr_span text);

typedef struct hr_json_part {
    const char *name; /* NULL in an array */
    hr_json_value key, value;
} hr_json_part;

typedef HR_LIST(hr_json_part) hr_json_parts;

hr_json_parts hr_json_members(hr_arena *arena, hr_json_value object);
hr_json_parts hr_json_items(hr_arena *arena, hr_json_value array);
hr_json_value hr_json_member(hr_json_value object, const char *name);
hr_json_value hr_json_at(hr_json_value value, const hr_texts *path);

/* Unescaped. One that no C string can hold, with a NUL or half a surrogate pair, keeps its escapes. */
const char *hr_json_string(hr_arena *arena, hr_json_value string);

bool hr_json_is_escaped(hr_json_value string, const char *text);

static inline __attribute__((always_inline)) bool hr_json_is(hr_json_value string, const char *text)
{
    if (string.kind != HR_TOKEN_STRING || !string.is_plain)
        return hr_json_is_escaped(string, text);
    size_t size = strlen(text);
    return string.text.size == size + 2 && memcmp(string.text.data + 1, text, size) == 0;
}

static inline bool hr_json_is_true(hr_json_value value)
{
    return value.kind == HR_TOKEN_BOOL && value.text.data[0] == 't';
}

/* As the functions of json_writer.h, with the value's own bytes. */
void hr_json_copy(hr_buffer *out, const char *key, hr_json_value value);
