/* Chooses the types of the columns that we create, and refuses those that cannot be loaded. */
#include "connectors/sqlserver/sink.h"
#include "connectors/sqlserver/types.h"

/* Not for a query's varchar, whose code page is unknown, nor for json, which few servers have. */
static bool keeps_own_type(const hr_field *source)
{
    if (source->family != &hr_sqlserver_family)
        return false;
    const hr_ms_column *column = hr_ms_column_of(source);
    return (column->base->kind != HR_MS_TEXT || column->collation) && !hr_text_equal(column->base->name, "json");
}

hr_status hr_ms_find_type(void *handle, hr_column_spec *spec, hr_error *err)
{
    hr_ms_sink *self = handle;
    if (!spec->declared && !keeps_own_type(spec->source))
        return HR_OK;
    hr_ms_column *column = HR_NEW(self->ms.arena, hr_ms_column, 1);
    spec->found = column;
    if (!spec->declared) {
        *column = *hr_ms_column_of(spec->source);
        column->identity = column->default_value = NULL;
    } else if (!hr_ms_column_parse(self->ms.arena, spec->declared, column)) {
        return hr_fail(err, HR_ERR_USAGE,
                       "that is not one of SQL Server's own types, with at most COLLATE or IDENTITY after it");
    }
    if (column->base->kind != HR_MS_TEXT || column->code_page)
        return HR_OK;
    const char *collation = column->collation ? column->collation : self->database.collation;
    HR_TRY(hr_ms_find_code_page(&self->ms, collation, &column->code_page, err));
    if (!column->code_page)
        return hr_fail(err, HR_ERR_USAGE, "column \"%s\": the target has no code page for the collation %s", spec->name,
                       collation);
    return HR_OK;
}

hr_status hr_ms_design_column(void *handle, const hr_column_spec *spec, hr_field *field, hr_remarks *remarks,
                              hr_error *err)
{
    (void)remarks;
    (void)err;
    hr_ms_sink *self = handle;
    hr_arena *arena = self->ms.arena;
    const hr_field *source = spec->source;
    hr_ms_column column;
    if (spec->found) {
        column = *(const hr_ms_column *)spec->found;
    } else {
        hr_ms_column_parse(arena, hr_ms_declare(arena, source), &column);
        column.is_our_choice = true;
    }
    /* The staging database may have another default collation. */
    if (self->staging != &self->ms && !column.collation && !column.base->carrier &&
        (column.base->kind == HR_MS_TEXT || column.base->kind == HR_MS_UNICODE))
        column.collation = self->database.collation;
    *field =
        hr_ms_make_field(arena, spec->name, &column, !column.identity && (source->type->nullable || spec->nullable));
    return HR_OK;
}

/* There ALTER COLUMN takes only a type. The column keeps its NOT NULL, and gets the database's collation. */
static const char *find_babelfish_obstacle(const hr_ms_database *database, const hr_column_change *change)
{
    const char *collation = hr_ms_column_of(&change->new)->collation;
    if (change->new.type->nullable != change->old.type->nullable)
        return "Babelfish cannot make a column allow NULL";
    if (collation && !hr_same_word(collation, database->collation))
        return "Babelfish cannot alter a column and keep its collation";
    return NULL;
}

/* ALTER COLUMN states the collation and NOT NULL anew. */
hr_status hr_ms_alter_column(void *handle, const hr_writing *writing, hr_column_change *change, hr_error *err)
{
    (void)err;
    const hr_ms_sink *self = handle;
    hr_arena *arena = self->ms.arena;
    const hr_ms_column *old = hr_ms_column_of(&change->old);
    hr_ms_column column = *hr_ms_column_of(&change->new);
    if (column.base->kind == HR_MS_TEXT || column.base->kind == HR_MS_UNICODE)
        column.collation = old->collation;
    column.identity = old->identity;
    column.default_value = old->default_value;
    change->new = hr_ms_make_field(arena, change->old.name, &column, change->new.type->nullable);
    const char *clauses = "";
    if (self->database.is_babelfish)
        change->obstacle = find_babelfish_obstacle(&self->database, change);
    else
        clauses = hr_format(arena, "%s%s%s", column.collation ? " COLLATE " : "",
                            column.collation ? column.collation : "", change->new.type->nullable ? "" : " NOT NULL");
    if (hr_texts_contain(&writing->target.table.key, change->old.name))
        change->obstacle = "SQL Server alters no column of a primary key";
    hr_texts_add(arena, &change->actions, "ALTER COLUMN %s %s%s", hr_sql_name(arena, &hr_ms_dialect, change->old.name),
                 change->new.declared, clauses);
    return HR_OK;
}

static bool is_in_any_key(const hr_writing *writing, const char *name)
{
    bool is = hr_texts_contain(&writing->spec.key, name) || hr_texts_contain(&writing->target.table.key, name);
    HR_EACH (index, &writing->spec.design.indexes)
        is |= index->is_unique && hr_texts_contain(&index->columns, name);
    HR_EACH (key, &writing->spec.design.foreign_keys)
        is |= hr_texts_contain(&key->columns, name);
    return is;
}

static void design_key_columns(hr_arena *arena, const hr_writing *writing, hr_fields *fields)
{
    HR_EACH (field, fields) {
        hr_ms_column *column = hr_arena_copy(arena, field->detail, sizeof *column);
        const hr_column_design *design = hr_design_column(&writing->spec.design, field->name);
        if (is_in_any_key(writing, field->name) && column->is_our_choice && column->base->kind == HR_MS_UNICODE)
            column->collation = HR_MS_EXACT_COLLATION;
        if (design && design->next_number)
            column->identity = hr_format(arena, "IDENTITY(%s, 1)", design->next_number);
        field->detail = column;
    }
}

/* A new table's text key gets a collation that tells cases apart. An (n)varchar(max) cannot be a primary key. */
static void design_key(hr_arena *arena, hr_writing *writing)
{
    hr_table *table = &writing->target.table;
    design_key_columns(arena, writing, &table->fields);
    design_key_columns(arena, writing, &writing->spec.fields);
    HR_EACH (name, &table->key) {
        const hr_field *field = hr_fields_find(&table->fields, *name);
        const hr_ms_column *column = hr_ms_column_of(field);
        if (table->key_is_unique && column->base->kind >= HR_MS_TEXT && !column->length)
            hr_texts_add(arena, &writing->strategy.remarks.warnings,
                         "%s gets no primary key, since \"%s\" is %s; give it a length, as in --type '%s=%s(450)'",
                         table->label, *name, field->declared, *name,
                         field->type->kind == HR_TEXT ? "nvarchar" : "varbinary");
        table->key_is_unique &= !field->type->nullable && (column->base->kind < HR_MS_TEXT || column->length);
    }
}

hr_status hr_ms_prepare_columns(hr_arena *arena, hr_writing *writing, hr_error *err)
{
    HR_EACH (field, &writing->spec.fields) {
        const hr_ms_column *column = hr_ms_column_of(field);
        if (column->base->kind == HR_MS_UNKNOWN)
            return hr_fail(err, HR_ERR_DATA, "column \"%s\" is %s, which cannot be loaded; leave it out with --columns",
                           field->name, field->declared);
        if (column->identity && writing->spec.mode == HR_MODE_UPSERT &&
            !hr_texts_contain(&writing->spec.key, field->name))
            return hr_fail(err, HR_ERR_USAGE,
                           "an upsert cannot change the identity column \"%s\"; make it part of --key, or leave it out "
                           "with --columns",
                           field->name);
    }
    if (!writing->target.exists)
        design_key(arena, writing);
    /* Keys that differ in the source may be one under the target's collation. */
    HR_EACH (name, &writing->spec.key)
        writing->spec.may_repeat_keys |=
            writing->spec.mode == HR_MODE_UPSERT && hr_fields_find(&writing->spec.fields, *name)->type->kind == HR_TEXT;
    return HR_OK;
}
