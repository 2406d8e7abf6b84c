#include "engine/plan.h"

typedef struct planner {
    hr_run *run;
    const hr_sink *sink;
    bool same_family;
    hr_texts used_types; /* the --type options that found their column */
} planner;

/* The type that --type gives a column, under its name on either side; NULL where none does. */
static const char *chosen_type(planner *self, const hr_field *source, const char *name)
{
    hr_arena *arena = &self->run->arena;
    hr_fields both = {(hr_field[]){{.name = name}, {.name = source->name}}, hr_text_equal(name, source->name) ? 1 : 2};
    HR_EACH (option, &self->run->request->types) {
        const char *column = hr_split(arena, *option, '=').items[0];
        if (!hr_fields_match(&both, hr_unquote(arena, column)))
            continue;
        *HR_PUSH(arena, &self->used_types) = *option;
        return strchr(strstr(*option, column) + strlen(column), '=') + 1;
    }
    return NULL;
}

static hr_status design_column(planner *self, hr_transfer *transfer, const hr_field *source, const char *name,
                               hr_field *target, hr_error *err)
{
    hr_run *run = self->run;
    hr_writing *writing = &transfer->writing;
    const hr_sink_ops *ops = self->sink->connector->sink;
    /* The rows that a table already has get NULL in a new column. */
    hr_column_wish wish = {name, source, self->same_family, .nullable = writing->exists,
                           chosen_type(self, source, name)};
    HR_TRY(ops->design_column(self->sink->handle, &wish, target, &writing->remarks, err));
    if (run->rules.unfit != HR_UNFIT_NULL || target->type->nullable ||
        hr_texts_contain(&transfer->reading.table->key, source->name))
        return HR_OK;
    /* --unfit null needs room for its NULLs. */
    hr_field from = *source, to = *target;
    hr_agree_on_form(&run->arena, &from, &to, self->same_family, true);
    const hr_cast *cast = hr_cast_choose(&run->arena, from.type, to.type, &run->rules);
    wish.nullable = true;
    return cast && cast->may_refuse ? ops->design_column(self->sink->handle, &wish, target, &(hr_remarks){0}, err)
                                    : HR_OK;
}

static hr_status fail_no_column(hr_arena *arena, const hr_table *target, const char *name, hr_error *err)
{
    hr_texts names = hr_fields_names(arena, &target->fields);
    const char *nearest = hr_nearest(name, &names);
    return hr_fail(
        err, HR_ERR_USAGE,
        "the target %s has no column \"%s\"%s; choose or rename columns with --columns, or add it with --add-columns",
        target->label, name, nearest ? hr_format(arena, " (but it has \"%s\")", nearest) : "");
}

static hr_status find_target_column(planner *self, hr_transfer *transfer, const hr_field *source, const hr_texts *names,
                                    const char *name, hr_field *target, hr_error *err)
{
    hr_arena *arena = &self->run->arena;
    hr_writing *writing = &transfer->writing;
    const hr_field *existing = writing->exists ? hr_fields_match(&writing->table.fields, name) : NULL;
    /* A name in another case is no match where the target's column has one of its own. */
    if (existing && (hr_text_equal(existing->name, name) || !hr_texts_contain(names, existing->name))) {
        *target = *existing;
        if (chosen_type(self, source, name))
            hr_texts_add(arena, &writing->remarks.notes, "--type does not apply to column \"%s\", which exists already",
                         name);
        return HR_OK;
    }
    if (writing->exists && !self->run->request->add_columns)
        return fail_no_column(arena, &writing->table, name, err);
    HR_TRY(design_column(self, transfer, source, name, target, err));
    *HR_PUSH(arena, writing->exists ? &writing->added : &writing->table.fields) = *target;
    return HR_OK;
}

/* A key is carried over whole or not at all. */
static void carry_key(hr_arena *arena, hr_transfer *transfer)
{
    const hr_reading *reading = &transfer->reading;
    hr_table *target = &transfer->writing.table;
    hr_texts key = {0};
    HR_EACH (name, &reading->table->key) {
        const hr_field *field = hr_fields_find(&reading->fields, *name);
        if (!field)
            return;
        *HR_PUSH(arena, &key) = transfer->writing.fields.items[field - reading->fields.items].name;
    }
    target->key = key;
    target->key_is_unique = reading->table->key_is_unique;
}

static hr_status match_columns(planner *self, hr_transfer *transfer, const hr_texts *names, hr_error *err)
{
    hr_arena *arena = &self->run->arena;
    hr_reading *reading = &transfer->reading;
    hr_writing *writing = &transfer->writing;
    hr_fields offered = reading->fields;
    reading->fields.count = 0;
    transfer->casts = HR_NEW(arena, const hr_cast *, offered.count);
    transfer->losses = HR_NEW(arena, hr_losses, offered.count);
    for (size_t i = 0; i < offered.count; i++) {
        hr_field from = offered.items[i], to;
        HR_TRY(find_target_column(self, transfer, &from, names, names->items[i], &to, err));
        if (to.computed) {
            hr_texts_add(arena, &writing->remarks.notes, "column \"%s\" is computed by the target, so it is not read",
                         to.name);
            continue;
        }
        hr_agree_on_form(arena, &from, &to, self->same_family, true);
        const hr_cast *cast = transfer->casts[reading->fields.count] =
            hr_cast_choose(arena, from.type, to.type, &self->run->rules);
        if (!cast)
            return hr_fail(
                err, HR_ERR_DATA,
                "column \"%s\": no value of %s fits %s; convert it in a --query, or leave it out with --columns",
                from.name, from.declared, to.declared);
        *HR_PUSH(arena, &reading->fields) = from;
        *HR_PUSH(arena, &writing->fields) = to;
    }
    if (!writing->fields.count)
        return hr_fail(err, HR_ERR_USAGE, "the target %s computes every column that the source has",
                       writing->table.label);
    HR_EACH (field, &writing->table.fields)
        if (!field->computed && !hr_fields_find(&writing->fields, field->name))
            hr_texts_add(arena, &writing->remarks.notes, "column \"%s\" is not in the source, so it gets its default",
                         field->name);
    if (!writing->exists)
        carry_key(arena, transfer);
    return HR_OK;
}

static hr_status plan_transfer(planner *self, const hr_table *table, hr_transfer *transfer, hr_error *err)
{
    const hr_request *request = self->run->request;
    const hr_sink_ops *ops = self->sink->connector->sink;
    hr_writing *writing = &transfer->writing;
    hr_texts names = {0};
    HR_TRY(hr_select_columns(self->run, table, self->sink->connector, &transfer->reading, &names, err));
    HR_TRY(ops->describe(self->sink->handle, request->into, table->name, writing, err));
    if (request->mode == HR_MODE_UNSET && writing->exists && !writing->is_empty)
        return hr_fail(err, HR_ERR_USAGE,
                       "the target %s already has rows; say what becomes of them with --mode append or --mode replace",
                       writing->table.label);
    writing->mode = request->mode == HR_MODE_UNSET ? HR_MODE_APPEND : request->mode;
    writing->may_round = request->round;
    HR_TRY(match_columns(self, transfer, &names, err));
    return ops->prepare(self->sink->handle, writing, err);
}

static hr_status check_distinct_target(const hr_copy_plan *plan, const hr_transfer *transfer, hr_error *err)
{
    for (const hr_transfer *other = plan->transfers.items; other < transfer; other++)
        if (hr_text_equal(other->writing.table.relation, transfer->writing.table.relation))
            return hr_fail(err, HR_ERR_USAGE,
                           "%s and %s would both be loaded into %s; copy them separately, or keep their names with "
                           "--into 'schema.*'",
                           other->reading.table->label, transfer->reading.table->label, transfer->writing.table.label);
    return HR_OK;
}

hr_status hr_plan_copy(hr_run *run, const hr_source *source, const hr_sink *sink, hr_copy_plan *plan, hr_error *err)
{
    hr_arena *arena = &run->arena;
    planner self = {run, sink, .same_family = source->connector == sink->connector};
    hr_tables tables = {0};
    HR_TRY(hr_select_tables(run, source, &tables, err));
    HR_EACH (table, &tables) {
        hr_transfer *transfer = HR_PUSH(arena, &plan->transfers);
        if (plan_transfer(&self, table, transfer, err) != HR_OK)
            return tables.count > 1 ? hr_error_prepend(err, "%s: ", table->label) : err->status;
        HR_TRY(check_distinct_target(plan, transfer, err));
    }
    HR_EACH (option, &run->request->types)
        if (!hr_texts_contain(&self.used_types, *option))
            return hr_fail(err, HR_ERR_USAGE, "--type %s names no column that is copied, or names one twice", *option);
    if (tables.count > 1 && !(sink->connector->capabilities & HR_CAN_PUBLISH_ALL))
        hr_texts_add(arena, &plan->remarks.warnings,
                     "all tables are loaded first, but this target then publishes them one after another");
    HR_EACH (transfer, &plan->transfers)
        *HR_PUSH(arena, &plan->readings) = &transfer->reading;
    return hr_slice_readings(run, source, &plan->readings, &plan->workers, err);
}

const char *hr_transfer_action(const hr_transfer *transfer)
{
    return !transfer->writing.exists ? "create" : transfer->writing.mode == HR_MODE_REPLACE ? "replace" : "append";
}

hr_texts hr_plan_warnings(hr_arena *arena, const hr_copy_plan *plan)
{
    hr_texts warnings = {0};
    HR_EACH (transfer, &plan->transfers) {
        hr_texts_extend(arena, &warnings, &transfer->reading.remarks.warnings);
        hr_texts_extend(arena, &warnings, &transfer->writing.remarks.warnings);
    }
    hr_texts_extend(arena, &warnings, &plan->remarks.warnings);
    return warnings;
}
