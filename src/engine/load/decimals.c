#include "engine/load/decimals.h"

#include <float.h>

#include "engine/load/measure.h"
#include "engine/lookup/tables.h"
#include "engine/plan/decimal_types.h"
#include "engine/plan/transforms.h"
#include "sql/dialect.h"

static const hr_type unbounded = {.kind = HR_NUMBER};

static void add_column(hr_arena *arena, const hr_transfer *transfer, size_t index, hr_field field,
                       hr_measurement *columns)
{
    hr_measured *column = HR_PUSH(arena, columns);
    *column = (hr_measured){field};
    HR_EACH (step, &transfer->steps)
        if (step->column == index && !step->only_filters)
            *HR_PUSH(arena, &column->steps) = *step;
}

static void find_stored(const hr_sink *sink, hr_transfer *transfer, const hr_fields *offered)
{
    const hr_sink_ops *ops = sink->connector->sink;
    HR_EACH (field, offered) {
        const hr_decimal_rule *rule = hr_decimal_rule_for(&transfer->writing, field);
        if (rule && ops->find_stored && hr_type_is_exact_number(hr_type_leaf(field->type))) {
            transfer->stored = ops->find_stored(sink->handle, &transfer->writing);
            return;
        }
    }
}

hr_status hr_decimals_measure(hr_run *run, const hr_source *source, const hr_sink *sink, hr_transfer *transfer,
                              const hr_fields *offered, const hr_texts *names, hr_error *err)
{
    const hr_reading *reading = &transfer->reading;
    find_stored(sink, transfer, offered);
    /* A worker process gets the extents in its ticket. */
    if (run->is_remote_slice || reading->table->is_read_once)
        return HR_OK;
    hr_measurement columns = {0};
    hr_texts measured = {0};
    for (size_t i = 0; i < offered->count; i++) {
        const hr_decimal_rule *rule = hr_decimal_rule_for(&transfer->writing, &offered->items[i]);
        if (!names->items[i] || !rule || !hr_decimals_follow_data(rule, offered->items[i].type) ||
            hr_decimals_stored(transfer, names->items[i]))
            continue;
        add_column(&run->arena, transfer, i, reading->fields.items[i], &columns);
        *HR_PUSH(&run->arena, &measured) = names->items[i];
    }
    if (!columns.count)
        return HR_OK;
    HR_TRY(hr_measure(run, source, reading, &columns, err));
    hr_extent all = {0};
    HR_EACH (column, &columns)
        all = hr_extent_union(all, column->extent);
    const hr_decimal_rule *rule = transfer->writing.target.decimals;
    bool shares_type = rule->shares_type && rule->shares_type(all);
    for (size_t i = 0; i < columns.count; i++)
        *HR_PUSH(&run->arena, &transfer->extents) =
            (hr_column_extent){measured.items[i], shares_type ? all : columns.items[i].extent};
    hr_texts_add(&run->arena, &transfer->reading.remarks.notes,
                 "a first pass reads the values of \"%s\", to choose the scale; --type spares it",
                 hr_join(&run->arena, &measured, "\", \""));
    return HR_OK;
}

static bool is_decimal(const hr_type *type)
{
    return type->kind == HR_DECIMAL || type->kind == HR_NUMBER;
}

/* Whether a later load may bring more digits than the first. */
static bool has_free_scale(const hr_transfer *transfer, const hr_column_mapping *mapping)
{
    const hr_type *number = hr_type_leaf(mapping->source.type);
    const hr_decimal_rule *rule = hr_decimal_rule_for(&transfer->writing, &mapping->source);
    return mapping->source.is_adopted || hr_type_is_unbounded(number) ||
           (rule && hr_decimals_follow_data(rule, number));
}

/* The target's column as we would create it for these values. False where that would not hold them. */
static bool redesign(hr_run *run, const hr_sink *sink, const hr_writing *writing, const hr_field *target,
                     hr_extent data, hr_field *field)
{
    const hr_decimal_rule *rule = writing->target.decimals;
    const hr_type *number = rule->fit ? rule->fit(&run->arena, &unbounded, &data) : &unbounded;
    hr_field model = {target->name, target->declared, hr_decimals_replace(&run->arena, target->type, number)};
    hr_error ignored;
    return (hr_type_is_unbounded(number) || hr_extent_holds(hr_extent_of_type(number), data)) &&
           sink->connector->sink->design_column(sink->handle, &(hr_column_spec){target->name, &model}, field,
                                                &(hr_remarks){0}, &ignored) == HR_OK;
}

static bool is_outdated(const hr_transfer *transfer, const hr_column_mapping *mapping)
{
    const hr_writing *writing = &transfer->writing;
    const hr_type *number = hr_type_leaf(mapping->target.type);
    hr_extent has = hr_extent_of_type(number), outdated = writing->target.decimals->outdated;
    return number->kind == HR_DECIMAL && has.whole == outdated.whole && has.scale == outdated.scale &&
           hr_fields_find(&writing->target.table.fields, mapping->target.name) &&
           (mapping->source.is_adopted || hr_type_is_unbounded(hr_type_leaf(mapping->source.type)));
}

static hr_status measure_target(hr_run *run, const hr_writing *writing, const hr_fields *fields,
                                hr_measurement *columns, hr_error *err)
{
    HR_AUTO(hr_source) target = {0};
    hr_tables tables = {0};
    HR_TRY(hr_source_open(run, HR_TARGET_SIDE, &target, err));
    HR_TRY(target.connector->source->find(target.handle, writing->target.table.relation, &tables, err));
    HR_TRY(hr_describe_tables(&target, &tables, err));
    HR_EACH (field, fields) {
        const hr_field *read;
        HR_TRY(hr_select_field(run, &tables.items->fields, field->name, writing->target.table.label, &read, err));
        *HR_PUSH(&run->arena, columns) = (hr_measured){*read};
    }
    return hr_measure(run, &target, &(hr_reading){tables.items}, columns, err);
}

/* The SQL by which the user gives the target's columns these types, or NULL if one of them cannot change. */
static const char *write_alter(hr_arena *arena, const hr_sink *sink, const hr_writing *writing, const hr_fields *fields)
{
    const hr_sink_ops *ops = sink->connector->sink;
    const hr_table *target = &writing->target.table;
    hr_column_changes changes = {0};
    hr_texts statements = {0};
    HR_EACH (field, fields) {
        const hr_field *old = hr_fields_find(&target->fields, field->name);
        if (!old || !ops->alter_column || !sink->connector->dialect)
            return NULL;
        hr_column_change *change = HR_PUSH(arena, &changes);
        *change = (hr_column_change){*old, *field, field->type, .is_advice = true};
        if (ops->alter_column(sink->handle, writing, change, &(hr_error){0}) != HR_OK || change->obstacle)
            return NULL;
        hr_texts own = hr_column_change_statements(arena, target->relation, change);
        hr_texts_extend(arena, &statements, &own);
    }
    const char *at_once = hr_column_changes_at_once(arena, target->relation, &changes);
    return at_once && !sink->connector->dialect->alters_singly ? at_once : hr_join(arena, &statements, "; ");
}

static const char *const RECREATE = "drop the table and load it again";

hr_status hr_decimals_review(hr_run *run, const hr_sink *sink, hr_transfer *transfer, hr_error *err)
{
    hr_arena *arena = &run->arena;
    hr_writing *writing = &transfer->writing;
    const hr_decimal_rule *rule = writing->target.decimals;
    if (!writing->target.exists || !rule || !rule->mistake)
        return HR_OK;
    hr_fields outdated = {0}, better = {0};
    HR_EACH (mapping, &transfer->mappings)
        if (is_outdated(transfer, mapping) && !hr_texts_contain(&writing->target.table.key, mapping->target.name))
            *HR_PUSH(arena, &outdated) = mapping->target;
    if (!outdated.count)
        return HR_OK;
    const char *mend = "`headrace plan` gives the ALTER that mends it";
    if (run->only_plans) {
        hr_measurement columns = {0};
        HR_TRY(measure_target(run, writing, &outdated, &columns, err));
        for (size_t i = 0; i < outdated.count; i++) {
            hr_field *field = HR_PUSH(arena, &better);
            if (!redesign(run, sink, writing, &outdated.items[i], columns.items[i].extent, field))
                return HR_OK;
        }
        const char *sql = write_alter(arena, sink, writing, &better);
        mend = sql ? hr_format(arena, "this mends it and keeps every digit: %s", sql) : RECREATE;
    }
    hr_texts names = hr_fields_names(arena, &outdated);
    hr_texts_add(arena, &writing->strategy.remarks.warnings, "%s has \"%s\" as %s, in which %s; %s",
                 writing->target.table.label, hr_join(arena, &names, "\", \""), outdated.items->declared, rule->mistake,
                 mend);
    return HR_OK;
}

/* Measures all columns that may be too narrow, if the source can be read again, so that one ALTER is enough. */
static void measure_again(hr_run *run, const hr_source *source, const hr_transfer *transfer, hr_indexes *indexes,
                          hr_measurement *columns)
{
    hr_arena *arena = &run->arena;
    const hr_reading *reading = &transfer->reading;
    for (size_t i = 0; i < reading->fields.count; i++) {
        const hr_column_mapping *mapping = &transfer->mappings.items[i];
        hr_field field = reading->fields.items[i];
        if (!is_decimal(hr_type_leaf(mapping->target.type)) || !has_free_scale(transfer, mapping))
            continue;
        if (field.is_adopted && !hr_column_has_steps(transfer, i))
            field.type = hr_decimals_replace(arena, field.type, &unbounded);
        add_column(arena, transfer, i, field, columns);
        *HR_PUSH(arena, indexes) = i;
    }
    hr_error ignored;
    if (columns->count && !reading->table->is_read_once && hr_measure(run, source, reading, columns, &ignored) != HR_OK)
        hr_log(&run->context, HR_LEVEL_DEBUG, "cannot measure the decimals: %s", ignored.message);
}

static bool machine_number_holds(hr_extent value)
{
    enum { INTEGER_DIGITS = 18 };
    return value.whole + value.scale <= (value.scale ? DBL_DIG : INTEGER_DIGITS);
}

/* An ALTER for as many of the columns as fit in the message, since a truncated one would be useless. */
static const char *alter_within(hr_arena *arena, const hr_sink *sink, const hr_writing *writing, hr_fields wider,
                                size_t room)
{
    const char *sql = write_alter(arena, sink, writing, &wider);
    while (sql && strlen(sql) > room && --wider.count)
        sql = write_alter(arena, sink, writing, &wider);
    return sql;
}

static void advise_alter(hr_arena *arena, const hr_sink *sink, const hr_writing *writing, hr_fields wider,
                         hr_error *err)
{
    enum { ROOM_FOR_WORDS = 400 };
    size_t taken = HR_MIN(strlen(err->message) + ROOM_FOR_WORDS, sizeof err->message);
    const hr_field *first = wider.items;
    const char *sql = alter_within(arena, sink, writing, wider, sizeof err->message - taken);
    if (sql)
        hr_error_append(err, "; or make room for it, and run again: %s", sql);
    else if (!sink->connector->dialect && sink->connector->sink->alter_column && hr_type_is_exact_number(first->type))
        hr_error_append(
            err, "; or make room for it with --add-columns --type %s",
            hr_column_argument(arena, first->name, first->type->kind == HR_INTEGER ? "bigint" : first->declared));
    else if (!sink->connector->dialect)
        hr_error_append(err, "; or %s", RECREATE);
    else
        hr_error_append(err, "; or %s, since the type of its key cannot be changed", RECREATE);
}

/* For a source column whose declared type has grown past the target's. The new type must hold the old rows too. */
static void advise_for_grown_type(hr_run *run, const hr_sink *sink, const hr_writing *writing,
                                  const hr_column_mapping *mapping, hr_error *err)
{
    hr_arena *arena = &run->arena;
    const hr_type *from = mapping->source.type, *to = mapping->target.type, *wider = from;
    if (!sink->connector->sink->alter_column || !hr_type_is_exact_number(from) || !hr_type_is_exact_number(to))
        return;
    hr_extent both = hr_extent_union(hr_extent_of_type(from), hr_extent_of_type(to));
    if (both.whole + both.scale > HR_WIDE_DIGITS || hr_extent_holds(hr_extent_of_type(to), both))
        return;
    if (to->kind != HR_INTEGER || (from->is_unsigned && !to->is_unsigned))
        wider = hr_type_decimal(arena, both.whole + both.scale, both.scale);
    hr_field model = {mapping->target.name, mapping->target.declared, hr_type_with_nulls(arena, wider, to->nullable)};
    hr_field field;
    hr_error ignored;
    if (sink->connector->sink->design_column(sink->handle, &(hr_column_spec){model.name, &model}, &field,
                                             &(hr_remarks){0}, &ignored) == HR_OK &&
        hr_type_is_exact_number(field.type) && hr_extent_holds(hr_extent_of_type(field.type), both))
        advise_alter(arena, sink, writing, (hr_fields){&field, 1}, err);
}

void hr_decimals_advise(hr_run *run, const hr_source *source, const hr_sink *sink, const hr_transfer *transfer,
                        const char *column, hr_extent refused, hr_error *err)
{
    hr_arena *arena = &run->arena;
    const hr_writing *writing = &transfer->writing;
    const hr_decimal_rule *rule = writing->target.decimals;
    const hr_column_mapping *failed = NULL;
    HR_EACH (mapping, &transfer->mappings)
        failed = hr_text_equal(mapping->source.name, column) ? mapping : failed;
    if (!rule || !failed)
        return;
    if (hr_decimals_stored(transfer, failed->target.name)) {
        hr_error_append(err, "; or write another file, since the rows of this one have that type");
        return;
    }
    bool is_new = !writing->target.exists || hr_fields_find(&writing->spec.added, failed->target.name);
    if (!is_new && !has_free_scale(transfer, failed)) {
        advise_for_grown_type(run, sink, writing, failed, err);
        return;
    }
    if (!is_decimal(hr_type_leaf(failed->target.type)))
        return;

    hr_indexes indexes = {0};
    hr_measurement columns = {0};
    hr_fields wider = {0};
    bool is_mended = false;
    measure_again(run, source, transfer, &indexes, &columns);
    for (size_t i = 0; i < indexes.count; i++) {
        const hr_column_mapping *mapping = &transfer->mappings.items[indexes.items[i]];
        const hr_type *number = hr_type_leaf(mapping->target.type);
        hr_extent has = hr_extent_of_type(number), data = columns.items[i].extent;
        bool fits = hr_type_is_unbounded(number) || hr_extent_holds(has, data);
        if (mapping != failed && (is_new || fits || hr_fields_find(&writing->spec.added, mapping->target.name)))
            continue;
        /* The rows that are there must keep their digits. */
        data = hr_extent_union(data, mapping == failed ? refused : data);
        bool keeps_scale = !is_new && data.scale < has.scale;
        hr_field field;
        if (!redesign(run, sink, writing, &mapping->target, keeps_scale ? (hr_extent){data.whole, has.scale} : data,
                      &field) ||
            (field.type->is_machine_number && !machine_number_holds(refused)))
            continue;
        *HR_PUSH(arena, &wider) = field;
        is_mended |= mapping == failed;
    }

    if (!is_mended && rule->text_type && !hr_type_is_nested(failed->target.type))
        hr_error_append(err, "; no number of the target has room for it, but text has: %s--type %s",
                        is_new ? "" : hr_format(arena, "%s with ", RECREATE),
                        hr_column_argument(arena, failed->target.name, rule->text_type));
    if (!is_mended)
        return;
    if (is_new)
        hr_error_append(err, "; or make room for it with --type %s",
                        hr_column_argument(arena, failed->target.name, wider.items->declared));
    else
        advise_alter(arena, sink, writing, wider, err);
}
