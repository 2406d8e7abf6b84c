#include "engine/design/changes.h"

#include "core/base/json_writer.h"
#include "engine/design/edits.h"
#include "engine/lookup/target.h"
#include "engine/plan/masks.h"

static void describe_column(hr_buffer *out, const hr_ddl *ddl, const hr_field *field, const hr_column_design *column)
{
    const hr_type *type = field->type, *leaf = hr_type_leaf(type);
    hr_json_text(out, field->name, field->declared);
    hr_buffer_printf(out, "%d %d %zu %d %d %zu %d", type->nullable, leaf->kind, leaf->width, leaf->precision,
                     leaf->scale, leaf->length, column->next_number && ddl->count);
    HR_EACH (label, &leaf->labels) {
        hr_json_quote(out, label->text);
        hr_buffer_printf(out, "%d", label->code);
    }
    hr_json_text(out, NULL, column->default_sql);
    hr_json_text(out, NULL, ddl->comment || ddl->comments_are_inline ? column->comment : NULL);
}

static void describe_keys(hr_buffer *out, const hr_ddl *ddl, const hr_mirrored *table)
{
    const hr_design *design = table->design;
    hr_json_texts(out, design->table->key_is_unique ? "unique" : "key", &design->table->key);
    for (size_t i = 0; ddl->can_index && i < design->indexes.count; i++) {
        const hr_index *index = &design->indexes.items[i];
        if (index->peculiarity || index->is_primary)
            continue;
        hr_json_texts(out, index->name, &index->columns);
        hr_json_texts(out, index->is_unique ? "unique" : "index", &index->descending);
    }
    for (size_t i = 0; ddl->can_refer && i < design->foreign_keys.count; i++) {
        const hr_foreign_key *key = &design->foreign_keys.items[i];
        if (ddl->foreign_keys_are_inline && table->key_obstacles[i])
            continue;
        hr_json_texts(out, key->name, &key->columns);
        hr_json_texts(out, key->parent_name, &key->parent_columns);
        hr_json_texts(out, key->parent_schema, &HR_ARGUMENTS(key->on_delete, key->on_update));
    }
}

/* A hash of all that the target's table is made from, as if the source had only its first `columns` columns. Records
 * store it, so any change here makes all mirrored tables anew. */
static const char *hash_definition(const hr_carrier *self, const hr_mirrored *table, size_t columns)
{
    hr_arena *arena = &self->run->arena;
    const hr_design *design = table->design;
    const hr_table_options *options = design->table->options;
    HR_AUTO(hr_buffer) out = {0};
    for (size_t i = 0; i < columns; i++) {
        const hr_call *mask = hr_mask_of(self->run, design->table, design->columns.items[i].name);
        describe_column(&out, self->ddl, &design->table->fields.items[i], &design->columns.items[i]);
        hr_json_text(&out, NULL, mask ? mask->name : NULL);
    }
    describe_keys(&out, self->ddl, table);
    if (self->sink->connector->sink->lays_out_tables)
        hr_buffer_printf(&out, "%s %d", design->partition_column ? design->partition_column : "", design->period);
    hr_json_texts(&out, NULL,
                  &HR_ARGUMENTS(design->comment, options->columns, options->meta, options->order_by,
                                options->partition_by, options->engine));
    hr_json_texts(&out, NULL, &options->types);
    HR_EACH (call, &options->transforms)
        if (hr_fields_match(&design->table->fields, call->subject))
            hr_json_text(&out, call->subject, call->name);
    return hr_text_hash(arena, hr_text_from(arena, &out));
}

/* Whether ADD COLUMN is all that the target needs. */
static bool has_only_gained_columns(const hr_carrier *self, const hr_mirrored *table)
{
    const hr_fields *fields = &table->design->table->fields;
    size_t before = table->old->source_columns;
    for (size_t i = before; i < fields->count; i++) {
        const hr_column_design *column = &table->design->columns.items[i];
        if (!fields->items[i].type->nullable || column->default_sql || column->comment || column->next_number)
            return false;
    }
    return before < fields->count && hr_text_equal(hash_definition(self, table, before), table->old->definition);
}

static bool is_among(const hr_carrier *self, const hr_table *target, const hr_texts *made, bool are_indexes,
                     const char *listed)
{
    const hr_ddl *ddl = self->ddl;
    HR_EACH (name, made)
        if (hr_text_equal(listed,
                          ddl->listed_name ? ddl->listed_name(&self->run->arena, target, *name, are_indexes) : *name))
            return true;
    return false;
}

/* Adds what the mirror did not make to `others`, or to `restored` if a statement can give it to a new table. */
static hr_status find_attached(const hr_carrier *self, const hr_table *target, const hr_design_record *old,
                               hr_texts *others, hr_texts *restored, hr_error *err)
{
    enum { KIND, NAME, STATEMENT };
    hr_arena *arena = &self->run->arena;
    hr_rows rows = {0};
    if (self->ddl->find_attached)
        HR_TRY(hr_sink_query(self->sink, self->ddl->find_attached(arena, target), &rows, err));
    HR_EACH_ROW (row, &rows) {
        if (row[STATEMENT])
            *HR_PUSH(arena, restored) = row[STATEMENT];
        else if (!old || !(is_among(self, target, &old->indexes, true, row[NAME]) ||
                           is_among(self, target, &old->foreign_keys, false, row[NAME])))
            hr_texts_add(arena, others, "the %s %s", row[KIND], row[NAME]);
    }
    return HR_OK;
}

static bool is_users_column(const hr_carrier *self, const hr_table *target, const hr_design_record *record,
                            const char *name)
{
    bool is_generated = hr_text_equal(name, self->ddl->generated_key) && hr_texts_contain(&target->key, name);
    return !is_generated && !hr_texts_contain(&record->columns, name);
}

static hr_status rebuild(const hr_carrier *self, hr_mirrored *table, hr_error *err)
{
    hr_arena *arena = &self->run->arena;
    hr_target_info *target = &table->transfer->writing.target;
    const hr_table old = target->table;
    hr_texts others = {0};
    if (self->run->request->direct)
        return hr_fail(err, HR_ERR_USAGE, "%s must be made anew, which takes a stage; leave out --direct", old.label);
    HR_TRY(find_attached(self, &old, table->old, &others, &table->restored, err));
    HR_EACH (field, &old.fields)
        if (table->old && is_users_column(self, &old, table->old, field->name) &&
            !hr_fields_find(&table->design->table->fields, field->name))
            hr_texts_add(arena, &others, "the column %s", field->name);
    /* Any other table is rebuilt only under --take-over. */
    if (others.count && table->old && table->old->definition)
        return hr_fail(err, HR_ERR_USAGE,
                       "its definition has changed, so %s must be made anew, and that would drop what the mirror did "
                       "not make: %s; remove that first, and create it again afterwards",
                       old.label, hr_join(arena, &others, ", "));
    if (table->old && !self->run->request->take_over)
        HR_TRY(hr_edits_find(self, table, &old, err));
    *target = (hr_target_info){
        .table = {old.schema, old.name, old.label, old.relation},
        .is_rebuilt = true,
        .is_overwritten = !target->is_empty,
        .remedy = HR_REMEDY_REPLACE_KEYS,
        .decimals = target->decimals,
    };
    return HR_OK;
}

static hr_status check_is_ours(const hr_carrier *self, const hr_mirrored *table, hr_error *err)
{
    const hr_target_info *target = &table->transfer->writing.target;
    if (target->is_empty || (table->old && hr_text_equal(table->old->source, self->location)))
        return HR_OK;
    return hr_fail(err, HR_ERR_USAGE,
                   "%s has rows that %s; mirror into an empty database, leave the table out with --exclude, or replace "
                   "it with --take-over",
                   target->table.label, table->old ? "are a mirror of another source" : "no mirror has put there");
}

hr_status hr_changes_review(hr_carrier *self, hr_mirrored *table, hr_error *err)
{
    const hr_table *source = table->design->table;
    const hr_target_info *target = &table->transfer->writing.target;
    const hr_design_record *old = table->old;
    bool takes_over = self->run->request->take_over;
    table->record = (hr_design_record){
        .target = target->table.name,
        .source = self->location,
        .source_schema = source->schema,
        .source_name = source->name,
        .definition = hash_definition(self, table, source->fields.count),
        .source_columns = source->fields.count,
    };
    if (!target->exists)
        return HR_OK;
    bool is_ours = old && old->definition;
    /* The rows of an increment, or of any other mode, are not all that the table is to have. */
    bool replaces = source->options->mode == HR_MODE_REPLACE && !hr_is_incremental(source->options);
    if (replaces && !takes_over)
        HR_TRY(check_is_ours(self, table, err));
    if (replaces && !is_ours && takes_over)
        return rebuild(self, table, err);
    table->transfer->options.add_columns |= is_ours;
    if (!is_ours || !replaces) {
        table->record.definition = is_ours ? old->definition : NULL;
        table->record.source_columns = is_ours ? old->source_columns : 0;
        return HR_OK;
    }
    hr_texts columns = hr_fields_names(&self->run->arena, &target->table.fields);
    bool fits = hr_text_equal(table->record.definition, old->definition) || has_only_gained_columns(self, table);
    return fits && hr_texts_contain_all(&columns, &old->columns) ? HR_OK : rebuild(self, table, err);
}

/* Only a schema that the source still lists can show that a table has left it. */
static bool has_left(const hr_design_record *record, const hr_tables *all)
{
    bool has_schema = false;
    HR_EACH (table, all) {
        if (!hr_text_equal(table->schema, record->source_schema))
            continue;
        if (hr_text_equal(table->name, record->source_name))
            return false;
        has_schema = true;
    }
    return has_schema && record->source_name;
}

/* The publish of `last` carries the statements. */
static hr_status drop(const hr_carrier *self, const hr_design_record *record, hr_mirrored *last, hr_error *err)
{
    hr_arena *arena = &self->run->arena;
    const hr_ddl_builder builder = hr_carrier_builder(self, last);
    hr_table gone = {0};
    hr_texts others = {0};
    hr_sql_name_table(arena, builder.dialect, builder.writing->target.table.schema, record->target, &gone);
    hr_writing lookup = {.into = gone.relation};
    HR_TRY(hr_describe_targets(self->sink, &(hr_writings){(hr_writing *[]){&lookup}, 1}, err));
    if (lookup.target.exists) {
        HR_TRY(find_attached(self, &gone, record, &others, &(hr_texts){0}, err));
        HR_EACH (field, &lookup.target.table.fields)
            if (is_users_column(self, &lookup.target.table, record, field->name))
                hr_texts_add(arena, &others, "the column %s", field->name);
        HR_EACH (name, &record->foreign_keys)
            hr_ddl_drop_foreign_key(&builder, &gone, *name);
    }
    if (others.count) {
        hr_texts_add(arena, &self->plan->remarks.warnings,
                     "%s has left the source, but stays for what the mirror did not make: %s", gone.label,
                     hr_join(arena, &others, ", "));
        return HR_OK;
    }
    if (lookup.target.exists) {
        hr_ddl_drop_table(&builder, &gone);
        *HR_PUSH(arena, &self->plan->dropped) = gone.label;
    }
    *HR_PUSH(arena, &last->transfer->design_records) =
        (hr_state_row){HR_DESIGN_KIND, record->target, "", record->stored};
    return HR_OK;
}

hr_status hr_changes_drop_gone(hr_carrier *self, hr_error *err)
{
    hr_tables all = {0};
    HR_EACH (schema, &self->schemas) {
        hr_text_map loaded = {0};
        hr_mirrored *last = NULL;
        HR_EACH (table, &self->tables) {
            if (hr_carrier_schema(self, table) != schema)
                continue;
            hr_text_map_add(&self->run->arena, &loaded, table->transfer->writing.target.table.name, table);
            if (!table->transfer->was_published)
                last = table;
        }
        HR_EACH (record, &schema->records) {
            if (!last || !record->definition || !hr_text_equal(record->source, self->location) ||
                hr_text_map_get(&loaded, record->target))
                continue;
            if (!all.count)
                HR_TRY(self->source->connector->source->find(self->source->handle, NULL, &all, err));
            if (has_left(record, &all))
                HR_TRY(drop(self, record, last, err));
        }
    }
    return HR_OK;
}
