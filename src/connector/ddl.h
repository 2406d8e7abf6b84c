/* What a target can keep of another database's design, and how it writes that. sql/ddl.h builds the statements. */
#pragma once

#include "connector/design.h"

/* A hook that is NULL says that the target cannot have such a thing. */
typedef struct hr_ddl {
    /* Definitions can stand in the publish's transaction. Otherwise they run before and after it, and the sink itself
     * puts the new table in the place of a target that `is_rebuilt`. */
    bool is_transactional;

    const char *now, *today; /* as defaults */
    bool booleans_are_numbers;
    bool defaults_come_later; /* by ALTER TABLE; otherwise the sink's CREATE TABLE takes them from the design */

    bool comments_are_inline; /* the sink's CREATE TABLE takes them from the design */
    /* Otherwise the statement that sets one. `column` is NULL for the table's, and `text` is a literal. */
    const char *(*comment)(hr_arena *arena, const hr_table *table, const char *column, const char *text);

    size_t longest_name; /* of an index or a key, in bytes */
    bool (*can_index)(const hr_field *field);
    bool
        has_only_primary_keys; /* of indexes, foreign keys and counters, it gets none but the key that the sink makes */
    bool builds_indexes;       /* the sink builds those of the design itself */
    bool unique_nulls_collide; /* so a unique index must leave out the rows with a NULL */
    bool keeps_own_collations; /* a column from the same kind of database gets the collation that it had */

    /* Whether a foreign key can lead from one column to the other. */
    bool (*can_refer)(const hr_field *child, const hr_field *parent);
    bool foreign_keys_are_inline; /* only CREATE TABLE can give one */
    bool lacks_key_actions;
    bool renews_foreign_keys; /* a replace cannot work around them, so each publish drops and adds them */
    /* Optional, in place of DROP CONSTRAINT IF EXISTS. */
    const char *(*drop_foreign_key)(hr_arena *arena, const hr_table *table, const char *name);

    /* Adds the statements that make an integer column count on from `next`, or past its values. With `is_new`, the
     * table has just been created, with the design at hand. */
    void (*count)(hr_arena *arena, const hr_table *table, const hr_column_design *column, bool is_new,
                  hr_texts *statements);
    bool counts_only_keys; /* the column must be the whole primary key */

    const char *generated_key; /* a column that the server may add itself, as a primary key; or NULL */

    /* A query for all that hangs on a table, which may be missing, and would go with it or keep it from being dropped:
     * its kind, its name, and a statement that gives it to a new table of that name, or NULL. */
    const char *(*find_attached)(hr_arena *arena, const hr_table *table);
    /* Optional. The name by which that query lists an index or a foreign key that was given this one. */
    const char *(*listed_name)(hr_arena *arena, const hr_table *table, const char *name, bool is_index);
    /* Required. A query for each column's name, default and comment. A row with no name has the table's comment. */
    const char *(*find_columns)(hr_arena *arena, const hr_table *table);
    /* Optional, where no query gives a default as SQL. The catalog may also garble all of it that is not ASCII. */
    const char *(*default_of)(const hr_field *field, bool *is_unsure);
} hr_ddl;

/* For `can_index` and `can_refer`. */
static inline bool hr_field_has_order(const hr_field *field)
{
    return field->type->kind != HR_JSON && !hr_type_is_nested(field->type);
}
