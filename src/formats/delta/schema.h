/* The schema of a Delta table, which its log has as JSON. */
#pragma once

#include "core/types/calendar.h"
#include "core/types/column.h"
#include "formats/json/scan.h"

typedef struct hr_delta_schema {
    const hr_type *row; /* a struct */
    const char *rule;   /* what a column has that a writer must compute or enforce, for a message; or NULL */
} hr_delta_schema;

/* The types are those that Parquet's codec has for the same values. With `is_written`, text must be clean. */
hr_status hr_delta_read_schema(hr_arena *arena, const char *json, bool is_written, hr_delta_schema *schema,
                               hr_error *err) HR_MUST_CHECK;

/* The schema `old`, which may be NULL, with these columns added, or in new types. Those that it has come first, in its
 * order. Their types are those of hr_delta_nearest_type. */
const char *hr_delta_extend_schema(hr_arena *arena, const char *old, const hr_member *columns, size_t count);

/* The type in which a new column keeps such values. It takes NULL at every level, but for a map's keys. */
const hr_type *hr_delta_nearest_type(hr_arena *arena, const hr_type *type);

/* "long", "decimal(9,2)", "array". */
const char *hr_delta_type_name(hr_arena *arena, const hr_type *type);

bool hr_delta_has_local_timestamp(const hr_type *type);

/* A value as the log has it for a partition, where NULL and the empty text both stand for NULL. The first appends it to
 * a column, and the second spells it in the one way that we write. Both fail for one that Delta cannot have. */
bool hr_delta_read_partition_value(const hr_type *type, const char *text, const hr_zone *zone, hr_column *out);
bool hr_delta_respell_partition_value(hr_arena *arena, const hr_type *type, const hr_zone *zone, const char **text);

/* The text of a scalar that is not NULL. False for a time outside the years 1 to 9999. */
bool hr_delta_format_value(hr_buffer *out, const hr_type *type, const hr_column *column, size_t row);
