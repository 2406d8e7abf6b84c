/* What the steps of engine/design/carry.h share. */
#pragma once

#include "engine/design/record.h"
#include "engine/plan/plan.h"
#include "sql/ddl.h"

/* A default or a comment that a user has changed. */
typedef struct hr_edit {
    const char *column; /* NULL for the table's comment */
    const char *text;   /* NULL where it was removed */
    bool is_default;
    bool is_peculiar; /* the text does not tell all of it */
} hr_edit;

typedef struct hr_mirrored {
    hr_transfer *transfer;
    const hr_design *design;     /* the source's */
    const hr_design_record *old; /* NULL where the mirror has not seen the target's table */
    hr_design_record record;     /* as it is to be after this run */
    const char **key_obstacles;  /* for each of the source's foreign keys: why it is left out, or NULL */
    hr_texts restored;           /* statements that give a rebuilt table what others had given the old one */
    HR_LIST(hr_edit) edits;      /* of a rebuilt table */
} hr_mirrored;

typedef struct hr_target_schema {
    const char *name;
    hr_design_records records;
    hr_text_map records_by_target;
    hr_text_map names; /* of its tables, indexes and keys, in lower case */
} hr_target_schema;

typedef struct hr_carrier {
    hr_run *run;
    const hr_source *source;
    const hr_sink *sink;
    const hr_ddl *ddl;
    const hr_designs *designs;
    hr_copy_plan *plan;
    const char *location;        /* as in a record */
    HR_LIST(hr_mirrored) tables; /* in the order of the designs */
    HR_LIST(hr_target_schema) schemas;
} hr_carrier;

/* The table of the run to which a key refers, or NULL. */
static inline hr_mirrored *hr_carrier_parent(const hr_carrier *self, const hr_foreign_key *key)
{
    const hr_design *design = hr_designs_find(self->designs, key->parent_schema, key->parent_name);
    return design ? &self->tables.items[design - self->designs->items] : NULL;
}

/* NULL until its records are read. */
static inline hr_target_schema *hr_carrier_schema(const hr_carrier *self, const hr_mirrored *table)
{
    HR_EACH (schema, &self->schemas)
        if (hr_text_equal(schema->name, table->transfer->writing.target.table.schema))
            return schema;
    return NULL;
}

static inline hr_ddl_builder hr_carrier_builder(const hr_carrier *self, const hr_mirrored *table)
{
    return (hr_ddl_builder){&self->run->arena, self->sink->connector->dialect, self->ddl, &table->transfer->writing};
}

/* `table` is the source's, and may be NULL. */
static inline void hr_carrier_omit(const hr_carrier *self, const hr_table *table, const char *kind, const char *name,
                                   const char *reason)
{
    *HR_PUSH(&self->run->arena, &self->plan->omissions) =
        (hr_omission){kind, name, table ? table->label : NULL, reason};
}

/* The reason for all that the target cannot have. */
static inline const char *hr_carrier_lack(const hr_carrier *self)
{
    if (self->ddl->has_only_primary_keys)
        return "this target gets only the primary key";
    return hr_format(&self->run->arena, "%s has no such thing", self->sink->connector->name);
}
