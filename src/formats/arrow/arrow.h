/* Arrow's arrays to and from columns. */
#pragma once

#include "core/base/text.h"
#include "core/types/column.h"
#include "formats/arrow/abi.h"

#define HR_ARROW_EXTENSION "ARROW:extension:name"

/* Keys of metadata. A column of bytes with the first holds text of that type. A schema with the second has no names. */
#define HR_ARROW_AS_TEXT "headrace:type"
#define HR_ARROW_NAMELESS "headrace:nameless"
/* Of a frame's unnamed index: "positions" if it is 0, 1, 2 and so on, and else "labels". */
#define HR_ARROW_INDEX "headrace:index"

typedef enum hr_arrow_shape {
    HR_ARROW_NULLS,
    HR_ARROW_BITS, /* or bytes, with a width */
    HR_ARROW_FIXED,
    HR_ARROW_DURATION,
    HR_ARROW_INTERVAL,
    HR_ARROW_BYTES,
    HR_ARROW_VIEWS,
    HR_ARROW_LIST,
    HR_ARROW_STRUCT,
    HR_ARROW_DICTIONARY,
} hr_arrow_shape;

/* How a foreign column is laid out. */
typedef struct hr_arrow_type {
    hr_arrow_shape shape;
    const hr_type *core;
    size_t
        width; /* of a value, an offset or an index. Where there are no offsets it is 0, and each row has `length`. */
    size_t length;
    int scale; /* of a duration */
    HR_LIST(const struct hr_arrow_type *) children;
} hr_arrow_type;

/* NULL where the key is missing. */
const char *hr_arrow_metadata(hr_arena *arena, const struct ArrowSchema *schema, const char *key);

hr_status hr_arrow_read_type(hr_arena *arena, const struct ArrowSchema *schema, const hr_arrow_type **type,
                             hr_error *err) HR_MUST_CHECK;

/* Appends these rows. They are foreign, so each value is held to its type. */
hr_status hr_arrow_import(const hr_arrow_type *type, const struct ArrowArray *array, size_t start, size_t count,
                          hr_column *out, hr_error *err) HR_MUST_CHECK;

/* The type closest to this one that Arrow has. Only such types can be exported. */
const hr_type *hr_arrow_nearest_type(hr_arena *arena, const hr_type *type);

/* All three give the caller something to release. The last takes the column's buffers. */
void hr_arrow_export_schema(const char *name, const hr_type *type, struct ArrowSchema *out);
void hr_arrow_copy_schema(const struct ArrowSchema *schema, struct ArrowSchema *out);
void hr_arrow_export_column(const hr_type *type, hr_column *column, struct ArrowArray *out);

/* For a schema that we have exported, and that has no metadata yet. */
void hr_arrow_set_metadata(struct ArrowSchema *schema, const char *key, const char *value);
