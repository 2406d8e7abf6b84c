/* How a target stores exact numbers, so that its own sums, products and ratios of them are right. */
#pragma once

#include "connector/table.h"
#include "connector/writing.h"
#include "core/casts/extent.h"

typedef struct hr_decimal_rule {
    const hr_family *family; /* columns from this family keep their types */
    bool sizes_members;      /* the numbers in an array, a map or a tuple have types of their own */

    /* Optional: whether the type to create depends on the column's values. If so, the engine reads them first. */
    bool (*follows_data)(const hr_type *number);
    /* Optional: chooses the type to create. If none holds all values it gives the nearest, and the cast refuses the
     * rest. `data` is NULL where the values were not measured. */
    const hr_type *(*fit)(hr_arena *arena, const hr_type *number, const hr_extent *data);
    /* Optional: whether all decimal columns of a table, which together need these digits, should get the same type. */
    bool (*shares_type)(hr_extent all);

    /* For messages. */
    const char *text_type; /* for --type, to keep any number as its text */
    hr_extent outdated;    /* the digits of a type in which the server computes wrongly */
    const char *mistake;   /* for the warning about an existing column of that type */
} hr_decimal_rule;

/* The type of `digits` digits that has this scale, or as much of it as the whole digits leave. */
static inline const hr_type *hr_decimal_within(hr_arena *arena, int digits, int whole, int scale)
{
    return hr_type_decimal(arena, digits, HR_MAX(HR_MIN(scale, digits - whole), 0));
}
