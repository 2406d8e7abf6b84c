/* Columns and tables as plain data, in the arena of a plan. Connectors fill these in, and the engine plans by them. */
#pragma once

#include "connector/stamp.h"
#include "connector/table_options.h"
#include "core/types/column.h"

/* How a column's values travel. */
typedef enum hr_form {
    HR_FORM_TYPED,  /* as the core type that corresponds to the column's */
    HR_FORM_TEXT,   /* as text that the server itself writes or reads */
    HR_FORM_OPAQUE, /* as they are on the wire */
} hr_form;

/* For a column that its owner may not mean to load, such as a frame's unnamed index. A target that has columns gets it
 * only if it is one of them. */
typedef enum hr_spare {
    HR_NOT_SPARE,
    HR_SPARE_LABELS,    /* they may be data, so a new target gets them */
    HR_SPARE_POSITIONS, /* 0, 1, 2 and so on, which a new target does not get */
} hr_spare;

/* Whose type names a field's `declared` and `signature` use. A connector defines one, and families compare by address.
 * A dump has the family of the database that it is for. */
typedef struct hr_family {
    bool has_unstable_bytes; /* equal opaque values may differ on the wire, so they cannot be compared */
} hr_family;

typedef struct hr_field {
    const char *name;
    const char *declared; /* its type as its database writes it */
    const hr_type *type;  /* of the values in a batch; it follows the form */
    hr_form form;         /* a connector gives TYPED where it can; the plan may choose another */

    /* Between fields of one family and one signature, values can travel opaque. NULL where they never can. */
    const hr_family *family;
    const char *signature;
    bool has_text_form;   /* HR_FORM_TEXT is possible */
    bool pads_float_text; /* that text gives a float more digits than it needs */
    bool computed;        /* the server makes its values, and takes none */
    bool implicit;        /* not part of SELECT *, so read only when asked for */
    hr_spare spare;
    bool untyped;            /* of a target: it takes any type, so design_column picks one */
    const char *default_sql; /* its SQL, any text for an identity, or NULL */
    bool defaults_to_zero;   /* it takes no NULL and has no default, yet the server fills it */

    /* A loose field, as of CSV, has no firm type and can be read as any. It is adopted once it has its target's
     * type. */
    bool is_loose, is_adopted;
    bool has_bracketed_lists;
    bool is_mixed;           /* it holds text beside numbers or bytes, and as text 5 and '5' would be one value */
    bool is_masked;          /* its real values must be shown nowhere */
    const char *source_name; /* of a target: the source column that fills it */
    const char *server_zone; /* the zone in which the server shows its instants, or NULL */
    /* Optional, for a target that refuses some values of its type. Returns the first such row from `row` on, or the
     * column's length. The writer fails for that row too, so only a run with --rejects calls this. */
    size_t (*find_unfit)(const struct hr_field *field, const hr_column *column, size_t row, hr_buffer *reason);
    bool has_offsets; /* each instant has its own offset from UTC, which only the opaque form keeps */
    /* Optional: shows an opaque value in a message, in place of its bytes. */
    void (*show_opaque)(hr_buffer *out, hr_span value);
    const void *detail; /* the connector's own */
} hr_field;

typedef HR_LIST(hr_field) hr_fields;

typedef struct hr_table {
    const char *schema, *name; /* bare; both NULL for a query */
    const char *label;         /* for people */
    const char *relation;      /* what follows FROM: the quoted name, or the query in brackets */
    const char *kind;          /* for people: "view", "MergeTree" */
    const char *identity;      /* as hr_cursor_dialect.identity, if known already; or NULL */
    const char *state_name;    /* of a target whose state a file keeps under another name than its label; or NULL */
    uint64_t rows, bytes;      /* estimates; 0 when there is none */
    const char *file_name;     /* where --table has chosen it in a folder; a second name for it */
    bool has_implied_schema;   /* its database has no other, so the name means nothing to a target */

    hr_fields fields;
    hr_texts key;
    bool key_is_unique;
    hr_texts heirs;     /* the relations of all tables that inherit its columns, and whose rows it shows as its own */
    const char *cursor; /* for `inspect`: the cursor that the source itself uses */
    bool lacks_columns; /* it has no column names until it takes the target's */
    bool is_empty_text; /* that is so because the file has no line */
    /* Where its names may be a row of values: the refusal, unless the target or an option has one of them. */
    const char *header_doubt;
    bool is_read_once;
    bool is_small;                   /* known to be about one batch, not merely estimated */
    bool may_repeat_names;           /* its columns are matched by position */
    bool is_described;               /* ahead of the plan, and at a moment that must be kept */
    const hr_table_options *options; /* set by the engine, unless the source's find has given it its own */
    const struct hr_supply *supply;  /* set by the engine where the rows do not come from the source */
    hr_stamp stamp;                  /* under --cdc: of its full load, or of a TRUNCATE that its supplied rows follow */
    const void *detail;
} hr_table;

typedef HR_LIST(hr_table) hr_tables;

/* What the user should know about a part of a plan. A warning is also logged by a run. */
typedef struct hr_remarks {
    hr_texts notes, warnings;
} hr_remarks;

/* NULL when there is none. */
const hr_field *hr_fields_find(const hr_fields *fields, const char *name);

/* Also finds a name in another case, if only one field has it. */
const hr_field *hr_fields_match(const hr_fields *fields, const char *name);

bool hr_fields_have_masks(const hr_fields *fields);

/* The first column of the key, by which a source may cut slices. NULL if there is none, or if it is masked: the bounds
 * are real values, and plans and logs show them. */
const hr_field *hr_table_slicing_key(const hr_table *table);

hr_texts hr_fields_names(hr_arena *arena, const hr_fields *fields);

/* Switches the form, and the type with it. */
void hr_field_set_form(hr_arena *arena, hr_field *field, hr_form form);

/* Gives a loose field the type of its target's. */
void hr_field_adopt(hr_arena *arena, hr_field *field, const hr_field *target);

static inline bool hr_fields_have_one_family(const hr_field *a, const hr_field *b)
{
    return a->family && a->family == b->family;
}

static inline bool hr_fields_have_one_type(const hr_field *a, const hr_field *b)
{
    return hr_fields_have_one_family(a, b) && a->signature && hr_text_equal(a->signature, b->signature);
}
