#include "engine/design/carry.h"

#include "engine/design/changes.h"
#include "engine/design/edits.h"
#include "engine/design/translate.h"
#include "engine/failures.h"

bool hr_run_carries_design(const hr_run *run, const hr_sink *sink)
{
    return run->request->mirror && !run->mirrors_natively && !run->plan_cache && sink->connector->sink->ddl;
}

static hr_status find_record(hr_carrier *self, hr_mirrored *table, hr_error *err)
{
    hr_arena *arena = &self->run->arena;
    const hr_target_info *target = &table->transfer->writing.target;
    hr_target_schema *schema = hr_carrier_schema(self, table);
    if (!schema) {
        schema = HR_PUSH(arena, &self->schemas);
        *schema = (hr_target_schema){target->table.schema};
        HR_TRY(hr_design_records_read(arena, self->sink, schema->name, &schema->records, err));
        HR_EACH (record, &schema->records)
            hr_text_map_add(arena, &schema->records_by_target, record->target, record);
    }
    table->old = hr_text_map_get(&schema->records_by_target, target->table.name);
    return HR_OK;
}

hr_status hr_carry_review(hr_run *run, const hr_source *source, const hr_sink *sink, const hr_designs *designs,
                          hr_copy_plan *plan, hr_carrier **carrier, hr_error *err)
{
    hr_arena *arena = &run->arena;
    *carrier = NULL;
    if (!hr_run_carries_design(run, sink))
        return HR_OK;
    hr_carrier *self = *carrier = HR_NEW(arena, hr_carrier, 1);
    *self = (hr_carrier){run, source, sink, sink->connector->sink->ddl(sink->handle), designs, plan};
    self->location = hr_design_record_source(arena, source);
    for (size_t i = 0; i < designs->count; i++)
        *HR_PUSH(arena, &self->tables) = (hr_mirrored){&plan->transfers.items[i], &designs->items[i]};
    bool has_failed = false;
    HR_EACH (table, &self->tables) {
        const hr_table *source_table = table->design->table;
        HR_TRY(find_record(self, table, err));
        if (table->transfer->was_published ||
            (hr_translate_check_keys(self, table, err) == HR_OK && hr_changes_review(self, table, err) == HR_OK))
            continue;
        if (!hr_failures_note(run, source_table, source_table->label, err))
            return err->status;
        has_failed = true;
    }
    return has_failed ? hr_failures_sum_up(run, err) : HR_OK;
}

/* A key is dropped and added again whenever one of its tables is made anew. */
static void script_foreign_keys(const hr_carrier *self, hr_mirrored *table)
{
    hr_arena *arena = &self->run->arena;
    const hr_ddl_builder builder = hr_carrier_builder(self, table);
    const hr_writing *writing = builder.writing;
    hr_texts old = {0}, staying = {0};
    if (table->old && (writing->target.exists || writing->target.is_rebuilt))
        old = table->old->foreign_keys;
    HR_EACH (key, &writing->spec.design.foreign_keys) {
        const hr_writing *parent = &hr_carrier_parent(self, key)->transfer->writing;
        bool replaces = writing->spec.mode == HR_MODE_REPLACE || parent->spec.mode == HR_MODE_REPLACE;
        if (writing->target.exists && parent->target.exists && hr_texts_contain(&old, key->name) &&
            !(replaces && self->ddl->renews_foreign_keys))
            *HR_PUSH(arena, &staying) = key->name;
        else
            hr_ddl_add_foreign_key(&builder, key, &parent->target.table);
        *HR_PUSH(arena, &table->record.foreign_keys) = key->name;
    }
    HR_EACH (name, &old)
        if (!hr_texts_contain(&staying, *name))
            hr_ddl_drop_foreign_key(&builder, &writing->target.table, *name);
}

static void script_table(const hr_carrier *self, hr_mirrored *table)
{
    hr_arena *arena = &self->run->arena;
    const hr_ddl_builder builder = hr_carrier_builder(self, table);
    const hr_writing *writing = builder.writing;
    if (writing->target.is_rebuilt)
        hr_ddl_rebuild(&builder, &table->restored);
    if (writing->target.exists) {
        table->record.indexes = table->old->indexes;
        hr_texts_extend(arena, &table->record.columns, &table->old->columns);
    } else {
        hr_ddl_complete_table(&builder);
        HR_EACH (index, &writing->spec.design.indexes)
            *HR_PUSH(arena, &table->record.indexes) = index->name;
    }
    HR_EACH (field, writing->target.exists ? &writing->spec.added : &writing->target.table.fields)
        hr_texts_add_once(arena, &table->record.columns, field->name);
    if (!writing->target.exists || !hr_is_incremental(&table->transfer->options))
        hr_ddl_set_counters(&builder);
    script_foreign_keys(self, table);
}

static void note_record(const hr_carrier *self, const hr_mirrored *table)
{
    hr_arena *arena = &self->run->arena;
    const char *document = hr_design_record_format(arena, &table->record),
               *old = table->old ? table->old->stored : NULL;
    if (!hr_text_equal(document, old))
        *HR_PUSH(arena, &table->transfer->design_records) =
            (hr_state_row){HR_DESIGN_KIND, table->record.target, document, old};
}

static bool is_ours(const hr_mirrored *table)
{
    return !table->transfer->was_published && table->record.definition;
}

/* The record gets the source's design, so that the user's edits still differ from it at the next rebuild. */
static hr_status design_table(const hr_carrier *self, hr_mirrored *table, hr_error *err)
{
    const hr_writing *writing = &table->transfer->writing;
    hr_translate_table(self, table);
    const hr_design *made = writing->target.exists ? &table->old->design : &writing->spec.design;
    table->record.design.comment = made->comment;
    HR_EACH (column, &made->columns)
        *HR_PUSH(&self->run->arena, &table->record.design.columns) = *column;
    return hr_edits_apply(self, table, err);
}

hr_status hr_carry_plan(hr_carrier *self, hr_error *err)
{
    if (!self)
        return HR_OK;
    hr_arena *arena = &self->run->arena;
    bool has_failed = false;
    HR_EACH (table, &self->tables) {
        if (!is_ours(table) || design_table(self, table, err) == HR_OK)
            continue;
        if (!hr_failures_note(self->run, table->design->table, table->design->table->label, err))
            return err->status;
        has_failed = true;
    }
    if (has_failed)
        return hr_failures_sum_up(self->run, err);
    HR_EACH (table, &self->tables) {
        if (is_ours(table)) {
            hr_translate_foreign_keys(self, table);
            script_table(self, table);
        } else if (!table->transfer->was_published) {
            hr_carrier_omit(self, table->design->table, "table definition", NULL,
                            "the table was there before, so it is only filled");
        }
        if (!table->transfer->was_published)
            note_record(self, table);
    }
    HR_EACH (other, &self->designs->others)
        hr_carrier_omit(self, other->table, other->kind, other->name,
                        other->reason ? other->reason : "it is in the source's own SQL");
    HR_TRY(hr_changes_drop_gone(self, err));
    HR_EACH (transfer, &self->plan->transfers)
        HR_EACH (row, &transfer->design_records)
            if (self->ddl->is_transactional)
                *HR_PUSH(arena, &transfer->writing.states) = *row;
    return HR_OK;
}

/* The record of a table that is about to be published for the first time. It matches no definition, so if the run dies
 * before it stores the true one, the next makes the table anew, and does not take it for someone else's. */
static const char *provisional(hr_arena *arena, const char *document)
{
    static const char key[] = "\"definition\":\"";
    const char *found = strstr(document, key);
    size_t size = found ? (size_t)(found - document) + strlen(key) : strlen(document);
    return hr_format(arena, "%.*s%s%s", (int)size, document, found ? "provisional " : "", document + size);
}

/* One write for each schema. */
static hr_status store(hr_run *run, const hr_sink *sink, const hr_copy_plan *plan, bool is_ahead, hr_error *err)
{
    hr_arena *arena = &run->arena;
    HR_LIST(hr_writing) schemas = {0};
    if (!hr_run_carries_design(run, sink) || sink->connector->sink->ddl(sink->handle)->is_transactional)
        return HR_OK;
    HR_EACH (transfer, &plan->transfers) {
        const hr_writing *writing = &transfer->writing;
        hr_writing *shared = NULL;
        HR_EACH (other, &schemas)
            if (hr_text_equal(other->target.table.schema, writing->target.table.schema))
                shared = other;
        if (!shared) {
            shared = HR_PUSH(arena, &schemas);
            *shared = *writing;
            shared->states = (hr_state_rows){0};
        }
        HR_EACH (row, &transfer->design_records) {
            const char *first = row->old_value ? row->old_value : provisional(arena, row->value);
            if (is_ahead && !row->old_value)
                *HR_PUSH(arena, &shared->states) = (hr_state_row){row->kind, row->name, first};
            if (!is_ahead && writing->result.is_published)
                *HR_PUSH(arena, &shared->states) = (hr_state_row){row->kind, row->name, row->value, first};
        }
    }
    HR_EACH (shared, &schemas)
        if (shared->states.count)
            HR_TRY(sink->connector->sink->state.write(sink->handle, shared, err));
    return HR_OK;
}

hr_status hr_carry_begin_publish(hr_run *run, const hr_sink *sink, const hr_copy_plan *plan, hr_error *err)
{
    return store(run, sink, plan, true, err);
}

void hr_carry_end_publish(hr_run *run, const hr_sink *sink, const hr_copy_plan *plan)
{
    hr_error err;
    if (store(run, sink, plan, false, &err) != HR_OK)
        hr_log(&run->context, HR_LEVEL_WARNING,
               "the mirror's records could not be stored, so the next run makes the changed tables anew: %s",
               err.message);
}
