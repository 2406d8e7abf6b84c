/* Databend's types: their names in a result's schema, their SQL, and the core types that hold their values. */
#pragma once

#include "core/text.h"
#include "core/type.h"

typedef enum hr_bend_class {
    HR_BEND_ORDINARY,
    HR_BEND_WITH_OFFSET, /* TIMESTAMP_TZ, of which the core type keeps the instant */
    HR_BEND_VECTOR,
    HR_BEND_SHAPE, /* GEOMETRY and GEOGRAPHY, as EWKT */
    HR_BEND_BITMAP,
    HR_BEND_UNSUPPORTED,
} hr_bend_class;

typedef struct hr_bend_type {
    const hr_type *core;
    hr_bend_class class;
    const char *sql;      /* without its own NULL or NOT NULL */
    const char *portable; /* the same shape, with leaves that survive a cast to VARIANT */
} hr_bend_type;

/* `name` is as a schema has it, which leaves out the names of a tuple's members. Those come from `described`, the same
 * type as DESC or a user spells it, which may be NULL. What is not understood is HR_BEND_UNSUPPORTED, and text. */
hr_bend_type hr_bend_parse_type(hr_arena *arena, const char *name, const char *described);

/* The type that a column is created with, to hold the values of a core type. */
hr_bend_type hr_bend_choose_type(hr_arena *arena, const hr_type *type);

/* With NULL or NOT NULL. */
const char *hr_bend_type_sql(hr_arena *arena, const hr_bend_type *type);

/* The expression whose result hr_bend_decode reads. */
const char *hr_bend_readable(hr_arena *arena, const hr_bend_type *type, const char *value);

/* A string expression, which is equal for equal values. */
const char *hr_bend_as_string(hr_arena *arena, const hr_bend_type *type, const char *value);
