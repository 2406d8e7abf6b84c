#include "engine/capture/due.h"

#include "engine/capture/styles.h"

hr_change_spool hr_capture_new_spool(hr_arena *arena, const hr_capture_survey *survey)
{
    hr_change_spool spool = {arena, HR_NEW(arena, hr_table_changes, survey->tables.count)};
    hr_table_changes *changes = spool.tables;
    HR_EACH (table, &survey->tables) {
        const hr_fields *fields = &table->logged->table.fields;
        *changes = (hr_table_changes){fields->count, .style = hr_style_of(table), .is_unread = table->is_unread};
        HR_EACH (name, &table->key)
            *HR_PUSH(arena, &changes->key) = (size_t)(hr_fields_find(fields, *name) - fields->items);
        changes++;
    }
    return spool;
}

hr_mode hr_capture_load_mode(const hr_captured_table *table)
{
    hr_mode given = table->logged->table.options->mode;
    if (hr_style_of(table) == HR_CHANGES_APPEND)
        return HR_MODE_APPEND;
    bool replaces = given == HR_MODE_REPLACE && hr_style_of(table) == HR_CHANGES_APPLY;
    return replaces || !table->target_has_rows ? HR_MODE_REPLACE : HR_MODE_SYNC;
}

/* A sync reads the rows that the changes delete from the target. A transform may turn any change into a delete. */
static hr_mode choose_change_mode(const hr_table_changes *changes, const hr_table_options *options)
{
    if (changes->style == HR_CHANGES_APPEND)
        return HR_MODE_APPEND;
    if (changes->truncated_at)
        return HR_MODE_REPLACE;
    if (changes->has_deletes || (changes->style == HR_CHANGES_MARK && options->transforms.count))
        return HR_MODE_SYNC;
    return changes->key.count ? HR_MODE_UPSERT : HR_MODE_APPEND;
}

/* Only a log that goes on shows that the source is still the same. Otherwise an empty table may be another server's. */
static bool may_be_empty(const hr_capture_survey *survey, const hr_captured_table *table)
{
    return !table->target_has_rows || (survey->start && (table->is_ours || survey->run->request->mirror));
}

/* Gives *table options of its own, and returns them. */
static hr_table_options *prepare(hr_arena *arena, const hr_capture_survey *survey, const hr_captured_table *captured,
                                 hr_mode mode, hr_table *table)
{
    *table = captured->logged->table;
    hr_table_options *options = hr_arena_copy(arena, table->options, sizeof *options);
    table->options = options;
    table->is_described = options->applies_changes = true;
    options->mode = mode;
    options->allow_empty |= may_be_empty(survey, captured);
    options->add_columns |= captured->is_ours && !options->by_position && !options->into_columns;
    bool goes_by_key = captured->key.count && mode != HR_MODE_REPLACE && mode != HR_MODE_APPEND;
    options->key = goes_by_key ? hr_sql_names(arena, survey->source.connector->dialect, &captured->key) : NULL;
    if (hr_style_of(captured) == HR_CHANGES_APPEND)
        hr_style_loosen_table(arena, table);
    return options;
}

hr_table hr_due_load(hr_arena *arena, const hr_capture_survey *survey, const hr_captured_table *captured,
                     hr_stamp stamp)
{
    hr_table table;
    prepare(arena, survey, captured, hr_capture_load_mode(captured), &table);
    table.stamp = stamp;
    return table;
}

hr_table hr_due_changes(hr_arena *arena, const hr_capture_survey *survey, const hr_captured_table *captured,
                        const hr_change_supply *supply, hr_stamp stamp)
{
    const hr_table_changes *changes = supply->changes;
    hr_mode mode = choose_change_mode(changes, captured->logged->table.options);
    hr_table table;
    hr_table_options *options = prepare(arena, survey, captured, mode, &table);
    table.stamp = changes->truncates.count ? changes->truncates.items[0] : stamp;
    /* The source's triggers have done their work, and the mirror knows its tables by their identity. */
    if (survey->run->mirrors_natively) {
        options->triggers = HR_TRIGGERS_OFF;
        options->in_place = true;
    }
    options->deleted_when = mode == HR_MODE_UPSERT ? HR_DELETE_MARK : NULL;
    hr_change_supply_adapt(arena, options);
    hr_change_supply_attach(arena, supply, &table);
    return table;
}
