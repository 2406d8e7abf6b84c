/* What a table's definition says beyond its columns' types, in words that all databases share. */
#pragma once

#include "connector/rows.h"
#include "connector/table.h"
#include "core/base/text_map.h"

typedef struct hr_column_design {
    const char *name;
    const char *default_sql, *comment; /* NULL where there is none */
    /* For an identity, serial or auto-increment column that counts up by one: the next number is at least this, and
     * above all values. Else NULL. */
    const char *next_number;
    bool default_is_unsure; /* the catalog may show it wrongly */
} hr_column_design;

typedef struct hr_index {
    const char *name;    /* NULL where the database gives it none */
    hr_texts columns;    /* names, or expressions */
    hr_texts descending; /* those of them that sort downwards */
    bool is_unique;      /* not partial; NULLs may repeat */
    bool is_primary;
    bool ignores_case;       /* in one of its columns */
    const char *peculiarity; /* why a list of columns does not describe it, as in "it is partial"; or NULL */
} hr_index;

typedef struct hr_foreign_key {
    const char *name; /* NULL where the database gives it none */
    hr_texts columns;
    const char *parent_schema, *parent_name;
    hr_texts parent_columns;           /* none for its primary key */
    const char *on_delete, *on_update; /* CASCADE, SET NULL, SET DEFAULT or RESTRICT; NULL for no action */
    bool is_checked;                   /* the server vouches that each row has its parent */
} hr_foreign_key;

typedef enum hr_period { HR_DAY, HR_WEEK, HR_MONTH, HR_QUARTER, HR_YEAR } hr_period;

typedef struct hr_design {
    const hr_table *table;
    const char *comment;
    HR_LIST(hr_column_design) columns;
    HR_LIST(hr_index) indexes; /* the primary one first */
    HR_LIST(hr_foreign_key) foreign_keys;
    const char *partition_column; /* a date or a timestamp, with a partition for each period; or NULL */
    hr_period period;
    /* For a table that stores several versions of a row: a FROM clause that shows only the current ones. Else NULL. */
    const char *merged;
} hr_design;

/* Something that only its own database can express. */
typedef struct hr_other_object {
    const char *kind, *name; /* "trigger", "view" */
    const hr_table *table;   /* on which it hangs; or NULL */
    const char *reason;      /* why it is not carried, if not for its SQL */
} hr_other_object;

/* Each part is read by one catalog query for all tables. Its rows start with a table's schema and name, and go on as
 * said below. Rows of tables that were not asked for are ignored. */
typedef enum hr_design_part {
    /* A column's name, default, comment and next number. With no name, the comment is the table's. */
    HR_DESIGN_COLUMNS,
    /* For each column of an index, grouped and in order, and the primary index first: the index's id and name, the
     * column, whether it descends, whether the index is unique, whether it is primary, its peculiarity, and
     * whether it ignores the case of this column. */
    HR_DESIGN_INDEXES,
    /* For each column of a foreign key, grouped and in order: the key's id and name, the column, the parent's schema,
     * name and column, the actions on delete and on update, and whether the key is checked. */
    HR_DESIGN_FOREIGN_KEYS,
    /* The column by whose time the table is partitioned, and the usual number of days in a partition. */
    HR_DESIGN_PARTITIONS,
    /* An object's kind and name. The table's name is NULL for one that hangs on no table. */
    HR_DESIGN_OTHERS,
    HR_DESIGN_PARTS
} hr_design_part;

enum { HR_WHOLE_DESIGN = (1 << HR_DESIGN_PARTS) - 1 };

typedef struct hr_designs {
    hr_arena *arena;
    unsigned parts;   /* a bit for each hr_design_part that is wanted */
    hr_design *items; /* one for each table */
    size_t count;
    HR_LIST(hr_other_object) others;
    hr_text_map by_name;
} hr_designs;

/* For described tables. Each design starts with the names of its table's columns. */
hr_designs hr_designs_new(hr_arena *arena, const hr_tables *tables, unsigned parts);

/* NULL where there is none. */
hr_design *hr_designs_find(const hr_designs *designs, const char *schema, const char *name);
hr_column_design *hr_design_column(const hr_design *design, const char *name);

/* Runs the queries of the wanted parts, and takes their rows. A query is NULL where a database lacks that part. */
typedef hr_status hr_catalog_query(void *source, const char *sql, hr_rows *rows, hr_error *err);
hr_status hr_designs_read(hr_designs *designs, const char *const queries[HR_DESIGN_PARTS], hr_catalog_query *run,
                          void *source, hr_error *err) HR_MUST_CHECK;

/* For a database in which the primary key has no name. Does nothing for one with no columns. */
void hr_design_add_primary_key(hr_arena *arena, hr_design *design, const hr_texts *columns, bool is_unique);
