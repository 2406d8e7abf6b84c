#include "connectors/postgres/sink/widen.h"

#include "connectors/postgres/common/types.h"

enum { FIRST_USER_OID = 10000 };

/* The first of the enum's labels that follows this one in the source; or NULL. */
static const hr_label *find_successor(const hr_type *old, const hr_type *needed, const hr_label *label)
{
    const hr_label *next = NULL;
    HR_EACH (other, &needed->labels)
        if (other->code > label->code && (!next || other->code < next->code) && hr_type_find_label(old, other->text))
            next = other;
    return next;
}

static const char *label_literal(hr_pg *pg, const hr_label *label)
{
    return hr_pg_literal(pg, hr_arena_copy(pg->arena, label->text.data, label->text.size));
}

/* The column keeps its enum, which gains the labels in the source's order. */
static void add_labels(hr_pg *pg, hr_column_change *change)
{
    const hr_type *old = hr_type_leaf(change->old.type), *needed = hr_type_leaf(change->needed);
    const char *type = change->old.declared;
    int type_length = (int)(strlen(type) - (change->old.type->kind == HR_LIST ? strlen("[]") : 0));
    for (size_t rank = 0; rank <= needed->labels.count; rank++)
        HR_EACH (label, &needed->labels) {
            if (HR_MIN((size_t)label->code, needed->labels.count) != rank || hr_type_find_label(old, label->text))
                continue;
            const hr_label *next = find_successor(old, needed, label);
            hr_texts_add(pg->arena, &change->statements, "ALTER TYPE %.*s ADD VALUE IF NOT EXISTS %s%s%s", type_length,
                         type, label_literal(pg, label), next ? " BEFORE " : "", next ? label_literal(pg, next) : "");
        }
    change->new = change->old;
    change->new.type = change->needed;
    change->new.signature = NULL;
}

/* Without it, the column would get its new type's default. */
static const char *collation_clause(const hr_writing *writing, const hr_column_change *change)
{
    HR_EACH (column, &hr_pg_load_of(writing)->target.columns)
        if (hr_text_equal(column->name, change->old.name) && column->collation &&
            hr_type_leaf(change->new.type)->kind == HR_TEXT)
            return column->collation;
    return "";
}

/* A new column gets text in place of another database's varchar(n), but one that had a limit keeps one. */
static hr_status keep_length(hr_pg *pg, hr_column_change *change, hr_error *err)
{
    const hr_type *leaf = hr_type_leaf(change->needed);
    if (leaf->kind != HR_TEXT || !leaf->length)
        return HR_OK;
    const char *declared = hr_format(pg->arena, "character%s(%zu)%s", leaf->padded ? "" : " varying", leaf->length,
                                     change->needed->kind == HR_LIST ? "[]" : "");
    const hr_pg_type *type;
    HR_TRY(hr_pg_find_declared(pg, declared, &type, err));
    change->new = hr_pg_make_field(pg, change->old.name, type, change->new.type->nullable, 0);
    return HR_OK;
}

static void change_type(hr_pg *pg, const hr_writing *writing, hr_column_change *change)
{
    const char *name = hr_pg_name(pg, change->old.name), *type = change->new.declared, *conversion = "";
    bool has_labels = hr_type_leaf(change->old.type)->labels.count > 0;
    if (!change->is_advice && !has_labels && ((const hr_pg_type *)change->old.detail)->oid >= FIRST_USER_OID)
        change->obstacle = "another type would lack the constraints of its domain";
    if (change->converts)
        conversion = hr_format(pg->arena, " USING %s::text::%s", name, type);
    hr_texts_add(pg->arena, &change->actions, "ALTER COLUMN %s TYPE %s%s%s", name, type,
                 collation_clause(writing, change), conversion);
}

/* Its own refusal would come only after the load. */
static hr_status find_greenplum6_obstacle(hr_pg *pg, const hr_writing *writing, hr_column_change *change, hr_error *err)
{
    static const char index_query[] =
        "SELECT 1 FROM pg_attribute JOIN pg_index ON indrelid = attrelid WHERE attrelid = {table} AND attname = {name} "
        "AND (attnum = ANY (indkey) OR indexrelid IN (SELECT objid FROM pg_depend "
        "WHERE classid = 'pg_class'::regclass AND refobjid = attrelid AND refobjsubid = attnum))";
    const hr_pg_target *target = &hr_pg_load_of(writing)->target;
    hr_rows indexes;
    HR_TRY(hr_pg_query(pg,
                       HR_PG_SQL(pg, index_query, "table", target->oid, "name", hr_pg_literal(pg, change->old.name)),
                       &indexes, err));
    if (indexes.count || hr_texts_contain(&target->greenplum.partition_key, change->old.name))
        change->obstacle = "Greenplum 6 alters no type in a key, an index or a partition key";
    return HR_OK;
}

hr_status hr_pg_alter_column(void *handle, const hr_writing *writing, hr_column_change *change, hr_error *err)
{
    hr_pg *pg = hr_pg_of(handle);
    bool stays_enum =
        !change->converts && hr_type_leaf(change->old.type)->labels.count && hr_type_leaf(change->needed)->labels.count;
    if (!change->keeps_type && stays_enum) {
        add_labels(pg, change);
    } else if (!change->keeps_type) {
        HR_TRY(keep_length(pg, change, err));
        change_type(pg, writing, change);
        if (hr_pg_is_greenplum6(pg))
            HR_TRY(find_greenplum6_obstacle(pg, writing, change, err));
    }
    if (change->old.type->nullable || !change->new.type->nullable)
        return HR_OK;
    if (hr_texts_contain(&writing->target.table.key, change->old.name))
        change->obstacle = "a primary key takes no NULL";
    hr_texts_add(pg->arena, &change->actions, "ALTER COLUMN %s DROP NOT NULL", hr_pg_name(pg, change->old.name));
    return HR_OK;
}

bool hr_pg_script_widening(const hr_builder *self, hr_phase phase, const char *relation)
{
    const char *sql = hr_column_changes_at_once(self->arena, relation, &self->writing->spec.widened);
    if (sql)
        hr_script_add(self->arena, self->script, phase, sql);
    return sql != NULL;
}

void hr_pg_script_new_labels(const hr_builder *self)
{
    HR_EACH (change, &self->writing->spec.widened)
        HR_EACH (statement, &change->statements)
            hr_script_add(self->arena, self->script, HR_PHASE_STAGE, *statement)->timing = HR_BEFORE_TRANSACTION;
}
