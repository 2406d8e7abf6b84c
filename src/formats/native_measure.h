/* Finds where a Native column ends, and proves every length in it. The format states no sizes, so this takes a walk. */
#pragma once

#include "formats/native.h"

/* After a failure or a lack of input, every call does nothing and reads zeros. */
typedef struct hr_native_cursor {
    const uint8_t *at, *end;
    size_t max_value_bytes;
    size_t missing;     /* at least this many more bytes are needed */
    const char *damage; /* why no more bytes would help */
    size_t oversized;   /* the size of a value past the limit */
} hr_native_cursor;

static inline bool hr_native_cursor_ok(const hr_native_cursor *in)
{
    return !in->missing && !in->damage && !in->oversized;
}

uint64_t hr_native_take_varint(hr_native_cursor *in);
hr_span hr_native_take_string(hr_native_cursor *in);

/* Moves past a column's prefix and data, and says where the data starts. */
const uint8_t *hr_native_measure(hr_native_cursor *in, const hr_native_type *type, size_t rows);
