/* Tables as plain data, in the arena of a plan. Connectors fill these in, and the engine reasons about them. */
#pragma once

#include "core/text.h"
#include "core/type.h"

/* How a column's values travel. */
typedef enum hr_form {
    HR_FORM_TYPED,  /* as the core type that corresponds to the column's */
    HR_FORM_TEXT,   /* as text that the server itself writes or reads */
    HR_FORM_OPAQUE, /* as they are on the wire */
} hr_form;

typedef struct hr_field {
    const char *name;
    const char *declared; /* its type, in its database's words */
    const hr_type *type;  /* of the values in a batch; it follows the form */
    hr_form form;         /* a connector gives TYPED where it can; the plan may choose another */

    /* Between fields of one family and one signature, values can travel opaque. NULL where they never can. */
    const char *signature;
    bool speaks_text;   /* HR_FORM_TEXT is possible */
    bool computed;      /* the server makes its values, and takes none */
    bool implicit;      /* not part of SELECT *, so read only when asked for */
    const void *detail; /* the connector's own */
} hr_field;

typedef HR_LIST(hr_field) hr_fields;

typedef struct hr_table {
    const char *schema, *name; /* bare; both NULL for a query */
    const char *label;         /* for people */
    const char *relation;      /* what follows FROM: the quoted name, or the query in brackets */
    const char *kind;          /* for people: "view", "MergeTree" */
    uint64_t rows, bytes;      /* estimates; 0 when there is none */

    hr_fields fields;
    hr_texts key;
    bool key_is_unique;
    const void *detail;
} hr_table;

typedef HR_LIST(hr_table) hr_tables;

/* What the user should know about a part of a plan. A warning is also logged by a run. */
typedef struct hr_remarks {
    hr_texts notes, warnings;
} hr_remarks;

/* What is read from a table. */
typedef struct hr_reading {
    const hr_table *table;
    hr_fields fields; /* in the order of a batch's columns */
    const char *where;
    const hr_field *split_by;
    bool final;

    /* The connector fills in these. Each slice is a statement; together they give each row once. */
    hr_texts slices;
    hr_remarks remarks;
} hr_reading;

/* The same rows, with no fields and no slices yet. */
static inline hr_reading hr_reading_again(const hr_reading *reading)
{
    return (hr_reading){reading->table, .where = reading->where, .split_by = reading->split_by,
                        .final = reading->final};
}

typedef enum hr_mode { HR_MODE_UNSET, HR_MODE_APPEND, HR_MODE_REPLACE } hr_mode;

/* What is written to a table. */
typedef struct hr_writing {
    hr_table table; /* a missing one has the fields and the key that it will get */
    bool exists, is_empty;
    hr_mode mode;
    bool may_round;
    hr_fields fields; /* in the order of a batch's columns */
    hr_fields added;  /* those of them that an existing table will gain */

    /* The connector fills in these. The statements are shown by `plan`. */
    const char *stage; /* a name that the same connector's source can find */
    hr_texts before_load, after_load, publish;
    bool publishes_at_once;
    hr_remarks remarks;
    void *detail;
} hr_writing;

/* NULL when there is none. */
const hr_field *hr_fields_find(const hr_fields *fields, const char *name);

/* Also finds a name in another case, if only one field has it. */
const hr_field *hr_fields_match(const hr_fields *fields, const char *name);

hr_texts hr_fields_names(hr_arena *arena, const hr_fields *fields);

/* Switches the form, and the type with it. */
void hr_field_set_form(hr_arena *arena, hr_field *field, hr_form form);
